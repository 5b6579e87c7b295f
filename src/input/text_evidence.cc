#include "input/text_evidence.h"

#include <arrow/type.h>

#include <algorithm>

#include "base/text.h"

namespace parka {
namespace {

constexpr int kMaxDecimalPrecision = 38;
/// After this many values, a type that one of them ruled out is not tried any more.
constexpr int64_t kTalliedValues = 1000;

bool IsNumberType(const arrow::DataType& type) {
  return arrow::is_numeric(type.id()) || arrow::is_decimal(type.id());
}

}  // namespace

void NumberRange::Add(const NumberText& number, bool track_float) {
  const int digits = number.WholeDigits();
  whole_digits = std::max(whole_digits, digits);
  spelled_as_integers &= number.is_integer;
  if (!number.is_integer) scale = std::max(scale, number.Scale());
  if (fits_long && (digits > 9 || !number.is_integer)) {
    const auto value = number.ToInt64();
    fits_long = value.has_value();
    fits_int &= fits_long && std::in_range<int32_t>(*value);
  }
  if (track_float && fits_float) {
    const auto nearest = number.ToFloat();
    fits_float = nearest && number.IsKeptBy(*nearest);
  }
  if (fits_double && (number.plain.size() > 15 || number.exponent != 0)) {
    const bool is_usual = !number.is_integer && number.exponent == 0 && digits < 12 &&
                          number.plain.size() < 300 && number.Precision() <= 17;
    const auto nearest = is_usual ? std::nullopt : number.ToDouble();
    fits_double = is_usual || (nearest && number.IsKeptBy(*nearest) &&
                               (number.Precision() <= 17 || number.exponent != 0));
  }
}

void NumberRange::Add(const NumberRange& other) {
  whole_digits = std::max(whole_digits, other.whole_digits);
  scale = std::max(scale, other.scale);
  spelled_as_integers &= other.spelled_as_integers;
  non_finite |= other.non_finite;
  fits_int &= other.fits_int;
  fits_long &= other.fits_long;
  fits_float &= other.fits_float;
  fits_double &= other.fits_double;
}

TextEvidence::TextEvidence(TypePtr known, const InputOptions& options)
    : known_(std::move(known)), options_(options) {}

void TextEvidence::Observe(const TextValue& value, const TextRow& row) {
  using Kind = TextValue::Kind;
  const std::string_view text = TrimPadding(value.text);
  const bool is_cell = value.kind == Kind::kCell;
  file_.semicolons = row.semicolons;
  if (known_ != nullptr) {
    if (IsNumberType(*known_)) ObserveNumber(text, value.kind == Kind::kNumber);
    if (known_->id() == arrow::Type::DATE32 || known_->id() == arrow::Type::TIMESTAMP) {
      ObserveDate(text, /*iso_only=*/false);
    }
    return;
  }
  // The first test spares most values the others.
  const bool is_word = text.empty() || !IsAsciiDigit(text.back()) || !options_.null_values.empty();
  const bool is_open =
      booleans_.exception.empty() || numbers_.exception.empty() || dates_.exception.empty();
  if (is_word && is_open && value.kind != Kind::kNumber && IsNull(text)) {
    has_blanks_ = true;
    // JSON spells these as strings.
    range_.non_finite |= ReadNonFinite(text).has_value();
    return;
  }
  has_cells_ |= is_cell;
  ++values_;
  const auto open = [&](const Tally& tally) {
    return tally.exception.empty() || values_ <= kTalliedValues;
  };
  if (open(booleans_)) {
    Count(booleans_,
          value.kind != Kind::kString &&
              (EqualsIgnoreCase(text, "true") || EqualsIgnoreCase(text, "false")),
          value, row);
  }
  if (open(numbers_)) {
    Count(numbers_, value.kind != Kind::kString && ObserveNumber(text, !is_cell), value, row);
  }
  if (open(dates_)) Count(dates_, ObserveDate(text, /*iso_only=*/!is_cell), value, row);
}

bool TextEvidence::IsNull(std::string_view text) const {
  return text.empty() || IsLikelyNull(text) || ReadNonFinite(text) ||
         std::ranges::find(options_.null_values, text) != options_.null_values.end();
}

void TextEvidence::Absorb(const TextEvidence& copy) {
  // The counts matter only up to kTalliedValues.
  values_ = std::max(values_, copy.values_);
  for (const auto tally :
       {&TextEvidence::booleans_, &TextEvidence::numbers_, &TextEvidence::dates_}) {
    Tally& own = this->*tally;
    own.matches = std::max(own.matches, (copy.*tally).matches);
    if (own.exception.empty()) own.exception = (copy.*tally).exception;
  }
  range_.Add(copy.range_);
  for (const auto flag :
       {&TextEvidence::has_finite_, &TextEvidence::has_cells_, &TextEvidence::has_blanks_,
        &TextEvidence::has_codes_, &TextEvidence::has_decimals_, &TextEvidence::has_time_,
        &TextEvidence::has_nanos_, &TextEvidence::has_last_zero_, &TextEvidence::has_exponent_}) {
    this->*flag |= copy.*flag;
  }
  shortest_fraction_ = std::min(shortest_fraction_, copy.shortest_fraction_);
  longest_fraction_ = std::max(longest_fraction_, copy.longest_fraction_);
  if (local_number_.empty()) local_number_ = copy.local_number_;
  for (const auto vote : std::initializer_list<bool FileVotes::*>{
           &FileVotes::day_first, &FileVotes::month_first, &FileVotes::point, &FileVotes::comma,
           &FileVotes::grouped_comma, &FileVotes::comma_decimals, &FileVotes::ambiguous_comma,
           &FileVotes::semicolons}) {
    file_.*vote |= copy.file_.*vote;
  }
  file_.if_point.Add(copy.file_.if_point);
  file_.if_comma.Add(copy.file_.if_comma);
}

void TextEvidence::Count(Tally& tally, bool matches, const TextValue& value, const TextRow& row) {
  if (matches) {
    ++tally.matches;
  } else if (tally.exception.empty()) {
    tally.exception = fmt::format("{} ({})", Excerpt(value.text), row.Where(value.offset));
  }
}

bool TextEvidence::ObserveNumber(std::string_view text, bool is_json_number) {
  using Fit = NumberReader::Fit;
  const bool needs_range = known_ == nullptr || options_.evolve;
  if (is_json_number && !needs_range) return true;
  const bool track_float = known_ != nullptr && known_->id() == arrow::Type::FLOAT;
  const Fit fit = reader_.Read(text);
  if (fit == Fit::kNone) {
    if (!ReadNonFinite(text)) return false;
    range_.non_finite = true;
    has_finite_ |= is_json_number;
    return true;
  }
  has_finite_ = true;
  const NumberText& number = reader_.Under(fit == Fit::kComma ? ',' : '.');
  if (is_json_number) {
    range_.Add(number, track_float);
    return true;
  }
  file_.point |= fit == Fit::kPoint;
  if (fit == Fit::kComma) {
    file_.comma = true;
    file_.grouped_comma |= text.find('.') != text.npos && text.find(',') != text.npos;
  }
  file_.ambiguous_comma |= fit == Fit::kAmbiguous && text.find(',') != text.npos;
  if (!needs_range) return true;

  if (fit == Fit::kAmbiguous) {
    file_.if_point.Add(number, track_float);
    file_.if_comma.Add(reader_.Under(','), track_float);
  } else {
    range_.Add(number, track_float);
    if (!number.fraction.empty())
      (fit == Fit::kComma ? file_.comma_decimals : has_decimals_) = true;
    if (local_number_.empty() && number.plain != text) {
      local_number_ = Excerpt(text);
      // No-break spaces and the like come from a program that formats numbers.
      has_decimals_ |= std::ranges::any_of(text, [](uint8_t byte) { return byte >= 0x80; });
    }
  }
  has_codes_ |= IsCode(text, number);
  if (!number.is_integer) {
    has_last_zero_ |= number.fraction.size() > 1 && number.fraction.back() == '0';
    shortest_fraction_ = std::min(shortest_fraction_, number.fraction.size());
    longest_fraction_ = std::max(longest_fraction_, number.fraction.size());
    has_exponent_ |= number.plain.size() > number.whole.size() + number.fraction.size() + 2 ||
                     number.exponent != 0;
  }
  return true;
}

bool TextEvidence::ObserveDate(std::string_view text, bool iso_only) {
  if (iso_only && (text.size() < 10 || text[4] != '-' || text[7] != '-')) return false;
  // What starts with the year has no bearing on the order.
  if (known_ != nullptr && text.size() > 4 && text[4] == '-' && IsAsciiDigit(text[2])) return true;
  const auto date = ReadDate(text);
  if (!date) return false;
  file_.day_first |= !date->month_first;
  file_.month_first |= !date->day_first;
  has_time_ |= date->has_time;
  has_nanos_ |= date->nanos % 1000 != 0;
  return true;
}

void TextEvidence::Vote(SpellingVotes& file) const {
  if (known_ != nullptr || dates_.exception.empty()) {
    file.day_first |= file_.day_first;
    file.month_first |= file_.month_first;
  }
  if (known_ != nullptr || (numbers_.exception.empty() && !has_codes_)) {
    file.point |= file_.point;
    // Between commas, "1,2" is as likely to be a list.
    file.comma |= file_.comma && (known_ != nullptr || file_.semicolons || file_.grouped_comma);
  }
}

Spelling TextEvidence::FinishFile(const SpellingVotes& others) {
  using enum Spelling::Order;
  using Mark = Spelling::Mark;
  const FileVotes votes = std::exchange(file_, {});
  Spelling spelling;
  if (!options_.date_order.empty()) {
    spelling.order = options_.date_order == "dmy" ? kDayFirst : kMonthFirst;
  } else if (votes.day_first) {
    spelling.order = votes.month_first ? kMixed : kDayFirst;
  } else if (votes.month_first) {
    spelling.order = kMonthFirst;
  } else if (others.day_first != others.month_first) {
    spelling.order = others.day_first ? kDayFirst : kMonthFirst;
  }
  if (!options_.decimal_mark.empty()) {
    spelling.mark = options_.decimal_mark == "," ? Mark::kComma : Mark::kPoint;
  } else if (votes.comma) {
    spelling.mark = votes.point ? Mark::kMixed : Mark::kComma;
  } else if (!votes.point && others.point != others.comma) {
    spelling.mark = others.point ? Mark::kPoint : Mark::kComma;
  } else if (votes.point || (!others.comma && !votes.semicolons && !votes.ambiguous_comma)) {
    spelling.mark = Mark::kPoint;
  }
  range_.Add(spelling.mark == Mark::kComma ? votes.if_comma : votes.if_point);
  has_decimals_ |= votes.comma_decimals && (votes.semicolons || others.comma);
  return spelling;
}

TypePtr TextEvidence::WidenedType() const {
  using arrow::Type;
  if (known_->id() == Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(*known_);
    const int scale = std::max(decimal.scale(), range_.scale);
    const int precision =
        scale + std::max(decimal.precision() - decimal.scale(), range_.whole_digits);
    return precision <= kMaxDecimalPrecision ? arrow::decimal128(precision, scale) : known_;
  }
  if (known_->id() == Type::FLOAT) return range_.fits_float ? known_ : arrow::float64();
  if (known_->id() != Type::INT32 && known_->id() != Type::INT64) return known_;
  constexpr int kLongDigits = 19;
  // Whole numbers of so many digits must stay exact beside the fractions.
  if (range_.scale > 0 && !range_.non_finite && (range_.whole_digits > 15 || !range_.fits_double)) {
    const int precision = std::max(range_.whole_digits, kLongDigits) + range_.scale;
    if (precision <= kMaxDecimalPrecision) return arrow::decimal128(precision, range_.scale);
  }
  if (range_.scale > 0 || range_.non_finite) return arrow::float64();
  return range_.fits_int ? known_ : arrow::int64();
}

TypePtr TextEvidence::NumberType() const {
  const bool integers = range_.spelled_as_integers && !range_.non_finite;
  if (integers && range_.fits_long) return arrow::int64();
  // So many digits in a cell are an identifier.
  if (integers && has_cells_) return nullptr;
  if (!integers && range_.fits_double) return arrow::float64();
  if (range_.non_finite || range_.whole_digits + range_.scale > kMaxDecimalPrecision)
    return nullptr;
  return arrow::decimal128(kMaxDecimalPrecision, range_.scale);
}

// As a number, 1.10 would replace 1.1; as text, it would not.
TypePtr TextEvidence::KeyType() const {
  if (has_exponent_ || range_.non_finite || (!local_number_.empty() && !has_decimals_)) {
    return arrow::utf8();
  }
  if (range_.scale == 0 && range_.fits_long) return arrow::int64();
  return has_last_zero_ && shortest_fraction_ != longest_fraction_ ? arrow::utf8() : nullptr;
}

TypePtr TextEvidence::Type(bool is_key, std::string& doubt) const {
  if (known_ != nullptr) return options_.evolve ? WidenedType() : known_;
  if (values_ == 0) return has_blanks_ ? arrow::utf8() : arrow::null();
  if (booleans_.exception.empty()) return arrow::boolean();
  if (dates_.exception.empty()) {
    if (!has_time_) return arrow::date32();
    if (!has_nanos_ || options_.round_timestamps)
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    doubt = "its times are finer than a microsecond (to round them, pass --round-timestamps)";
  } else if (numbers_.exception.empty()) {
    if (has_codes_ || !has_finite_) return arrow::utf8();
    if (is_key && has_cells_ && !range_.spelled_as_integers) {
      return KeyType();
    } else if (!local_number_.empty() && !has_decimals_ && options_.decimal_mark.empty()) {
      doubt = fmt::format("{} may not be a number (if it is, pass --decimal-mark)", local_number_);
    } else if (TypePtr type = NumberType()) {
      return type;
    } else {
      doubt = "its numbers have too many digits";
    }
  } else if (2 * dates_.matches >= std::min(values_, kTalliedValues)) {
    doubt = dates_.exception + " is not a date";
  } else if (2 * numbers_.matches >= std::min(values_, kTalliedValues) && !has_codes_) {
    doubt = numbers_.exception + " is not a number";
  }
  return arrow::utf8();
}

}  // namespace parka
