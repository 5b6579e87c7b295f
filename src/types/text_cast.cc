#include "types/text_cast.h"

#include <arrow/api.h>

#include <algorithm>

#include "base/encodings.h"
#include "base/text.h"
#include "types/conversion.h"
#include "types/type_words.h"

namespace parka {
namespace {

template <typename Builder, typename T>
Status AppendAs(arrow::ArrayBuilder& builder, T value) {
  return static_cast<Builder&>(builder).Append(value);
}

}  // namespace

TextCast::TextCast(TypePtr type, TextRules rules)
    : type_(std::move(type)), rules_(std::move(rules)) {
  rules_.counts_time &= NanosPerTick(*type_) > 0;
  const bool is_instant = type_->id() == arrow::Type::TIMESTAMP &&
                          !static_cast<const arrow::TimestampType&>(*type_).timezone().empty();
  if (!is_instant) rules_.zone.reset();
}

Status TextCast::Append(std::string_view text, bool is_json_number, arrow::ArrayBuilder& builder) {
  using arrow::Type;
  const Type::type id = type_->id();
  if (id == Type::STRING) return AppendAs<arrow::StringBuilder>(builder, text);
  text = TrimPadding(text);
  if ((text.empty() && id != Type::BINARY) ||
      std::ranges::find(rules_.null_values, text) != rules_.null_values.end()) {
    return builder.AppendNull();
  }
  if (rules_.counts_time && is_json_number) return AppendTicks(text, builder);
  switch (id) {
    case Type::BOOL:
      return AppendBoolean(text, builder);
    case Type::DATE32:
    case Type::TIMESTAMP:
      return AppendDate(text, builder);
    case Type::TIME32:
    case Type::TIME64:
      return AppendTime(text, builder);
    case Type::BINARY:
    case Type::FIXED_SIZE_BINARY:
      return AppendBytes(text, builder);
    default:
      return AppendNumber(text, is_json_number, builder);
  }
}

Status TextCast::IsNot(std::string_view wanted, std::string_view text) const {
  if (rules_.column.empty() || !IsLikelyNull(text)) return Invalid("is not {}", wanted);
  return Invalid("is not {}; if it stands for null, pass --null-value '{}'{}", wanted, text,
                 rules_.is_inferred
                     ? fmt::format(", and if it is text, --column-type {}=string", rules_.column)
                     : "");
}

Status TextCast::NeedsDeclaring(std::string_view fault) const {
  if (rules_.column.empty()) return Invalid("{}; if that is meant, cast the column first", fault);
  return Invalid("{}; if that is meant, pass --column-type '{}={}'", fault, rules_.column,
                 TypeWord(*type_));
}

Status TextCast::AppendBoolean(std::string_view text, arrow::ArrayBuilder& builder) const {
  constexpr std::pair<std::string_view, std::string_view> kWords[] = {
      {"true", "false"}, {"1", "0"}, {"t", "f"}, {"yes", "no"}, {"y", "n"}};
  for (const auto& [yes, no] : kWords) {
    const bool value = EqualsIgnoreCase(text, yes);
    if (value || EqualsIgnoreCase(text, no)) return AppendAs<arrow::BooleanBuilder>(builder, value);
  }
  return IsNot("true or false", text);
}

Status TextCast::DoesNotFit() const {
  return Invalid("does not fit {} exactly", type_->ToString());
}

Status TextCast::CheckPrecision(int64_t nanos) const {
  const int64_t tick = NanosPerTick(*type_);
  if (nanos % tick == 0) return Status::OK();
  if (nanos % tick >= 1000) return DoesNotFit();
  if (rules_.rounds_times) return Status::OK();
  return Invalid("{}{}", DoesNotFit().message(), rules_.column.empty() ? "" : kRoundingHint);
}

Result<const NumberText*> TextCast::ReadNumber(std::string_view text, bool is_json_number) {
  using Fit = NumberReader::Fit;
  using Mark = Spelling::Mark;
  const Fit fit = reader_.Read(text);
  if (fit == Fit::kNone) return IsNot("a number", text);
  if (fit == Fit::kAny || is_json_number) return &reader_.Under('.');
  // Nothing says what the commas in a program's strings mean.
  const bool is_doubtful =
      rules_.column.empty() && fit == Fit::kAmbiguous && text.find(',') != text.npos;
  if (rules_.spelling.mark == Mark::kPoint && fit != Fit::kComma && !is_doubtful) {
    return &reader_.Under('.');
  }
  if (rules_.spelling.mark == Mark::kComma && fit != Fit::kPoint) return &reader_.Under(',');
  if (rules_.spelling.mark == Mark::kMixed) {
    if (fit == Fit::kPoint) return &reader_.Under('.');
    return Invalid("is in a column that has both decimal points and decimal commas; use one");
  }
  if (rules_.column.empty()) return Invalid("is not a number as programs write them");
  if (fit != Fit::kAmbiguous) return Invalid("is not a number under this --decimal-mark");
  return Invalid("is ambiguous: pass --decimal-mark . to read {}, or --decimal-mark , to read {}",
                 reader_.Under('.').plain, reader_.Under(',').plain);
}

Status TextCast::AppendNumber(std::string_view text, bool is_json_number,
                              arrow::ArrayBuilder& builder) {
  using arrow::Type;
  const Type::type id = type_->id();
  if (arrow::is_floating(id) && !IsAsciiDigit(text.back())) {
    if (const auto value = ReadNonFinite(text)) {
      return id == Type::FLOAT ? AppendAs<arrow::FloatBuilder>(builder, static_cast<float>(*value))
                               : AppendAs<arrow::DoubleBuilder>(builder, *value);
    }
  }
  PARKA_ASSIGN(const NumberText* number, ReadNumber(text, is_json_number));
  if (!rules_.is_declared && !is_json_number &&
      (IsCode(text, *number) ||
       (rules_.is_key && !arrow::is_floating(id) && text.find_first_of("eE(") != text.npos))) {
    return NeedsDeclaring(
        fmt::format("may be a code, which the column of {} would not keep as it "
                    "is written",
                    TypeWord(*type_)));
  }
  const auto append_nearest = [&]<typename T>(T value) {
    if (!rules_.is_declared && !number->IsKeptBy(value)) return NeedsDeclaring("would be rounded");
    return AppendAs<typename arrow::CTypeTraits<T>::BuilderType>(builder, value);
  };
  if (id == Type::DOUBLE) {
    if (const auto value = number->ToDouble()) return append_nearest(*value);
  } else if (id == Type::FLOAT) {
    if (const auto value = number->ToFloat()) return append_nearest(*value);
  } else if (id == Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(*type_);
    if (const auto value = number->Unscaled(decimal.precision(), decimal.scale())) {
      return AppendAs<arrow::Decimal128Builder>(builder, AsDecimal128(*value));
    }
  } else if (const auto value = number->ToInt64()) {
    if (id == Type::INT64) return AppendAs<arrow::Int64Builder>(builder, *value);
    if (id == Type::INT32 && std::in_range<int32_t>(*value)) {
      return AppendAs<arrow::Int32Builder>(builder, static_cast<int32_t>(*value));
    }
    if (id == Type::INT8 && std::in_range<int8_t>(*value)) {
      return AppendAs<arrow::Int8Builder>(builder, static_cast<int8_t>(*value));
    }
  }
  if (rules_.column.empty()) return DoesNotFit();
  return Invalid("does not fit {} exactly; --evolve widens a column where Hudi allows it",
                 type_->ToString());
}

Result<int32_t> TextCast::ReadDay(const DateText& date) const {
  using enum Spelling::Order;
  if (date.day_first == date.month_first) return *date.day_first;
  if (rules_.column.empty()) {
    if (date.day_first && date.month_first) return Invalid("is ambiguous; write it as 2024-01-31");
    return date.day_first ? *date.day_first : *date.month_first;
  }
  if (rules_.spelling.order == kUnknown) {
    return Invalid("is ambiguous: pass --date-order dmy if the day comes first, or else mdy");
  }
  if (rules_.spelling.order == kMixed) {
    return Invalid("is in a column where some dates have the day first and some the month");
  }
  const auto day = rules_.spelling.order == kDayFirst ? date.day_first : date.month_first;
  if (!day) return Invalid("is not a date under this --date-order");
  return *day;
}

Status TextCast::AppendDate(std::string_view text, arrow::ArrayBuilder& builder) {
  const bool is_date = type_->id() == arrow::Type::DATE32;
  const auto date = ReadDate(text);
  if (!date) {
    return IsNot(is_date ? "a date such as 2024-01-31" : "a timestamp such as 2024-01-31T09:30:00Z",
                 text);
  }
  PARKA_ASSIGN(const int32_t day, ReadDay(*date));
  if (is_date) {
    if (date->nanos != 0) return Invalid("has a time of day, but the column holds dates");
    return AppendAs<arrow::Date32Builder>(builder, day);
  }
  const int64_t tick = NanosPerTick(*type_);
  int64_t offset = date->offset_seconds;
  if (rules_.zone && !date->has_offset) {
    const int64_t local = day * kMillisPerDay + date->nanos / 1'000'000;
    offset = (local - rules_.zone->ToUtcLeniently(local)) / 1000;
  }
  const Int128 ticks =
      Int128{int64_t{day} * 86'400 - offset} * (1'000'000'000 / tick) + date->nanos / tick;
  PARKA_TRY(CheckPrecision(date->nanos));
  if (ticks < INT64_MIN || ticks > INT64_MAX) return DoesNotFit();
  return AppendAs<arrow::TimestampBuilder>(builder, static_cast<int64_t>(ticks));
}

Status TextCast::AppendTime(std::string_view text, arrow::ArrayBuilder& builder) const {
  const auto nanos = ReadTimeOfDay(text);
  if (!nanos) return IsNot("a time such as 09:30:00", text);
  const int64_t tick = NanosPerTick(*type_);
  PARKA_TRY(CheckPrecision(*nanos));
  return type_->id() == arrow::Type::TIME32
             ? AppendAs<arrow::Time32Builder>(builder, static_cast<int32_t>(*nanos / tick))
             : AppendAs<arrow::Time64Builder>(builder, *nanos / tick);
}

Status TextCast::AppendTicks(std::string_view text, arrow::ArrayBuilder& builder) const {
  const auto ticks = ParseInt(text);
  if (!ticks || (type_->bit_width() == 32 && !std::in_range<int32_t>(*ticks))) return DoesNotFit();
  PARKA_ASSIGN(const auto value, arrow::MakeScalar(type_, *ticks));
  return builder.AppendScalar(*value);
}

Status TextCast::AppendBytes(std::string_view text, arrow::ArrayBuilder& builder) const {
  const auto bytes = BytesOfHex(text);
  if (!bytes) return IsNot("binary data in hex", text);
  if (type_->id() == arrow::Type::BINARY) return AppendAs<arrow::BinaryBuilder>(builder, *bytes);
  if (std::ssize(*bytes) != type_->byte_width()) return DoesNotFit();
  return AppendAs<arrow::FixedSizeBinaryBuilder>(builder, *bytes);
}

Conversion TextConversion(const ConversionSpec& spec) {
  using arrow::Type;
  const Type::type to = spec.to->id();
  const bool is_spelled = to == Type::BOOL || arrow::is_numeric(to) || to == Type::DECIMAL128 ||
                          NanosPerTick(*spec.to) > 0;
  if (!spec.is_input() || !IsTextType(*spec.from) || !is_spelled) return {};
  return [spec, to_plain = BytesConversion({spec.from, arrow::utf8(), spec.source, spec.path})](
             const DataPtr& data) -> Result<DataPtr> {
    PARKA_ASSIGN(const DataPtr plain, to_plain(data));
    TextCast cast(spec.to,
                  {.spelling = {.mark = Spelling::Mark::kPoint}, .is_declared = spec.is_declared});
    return FromEachText<arrow::ArrayBuilder>(plain, spec, [&](auto text, auto& builder) {
      const Status fault = cast.Append(text, false, builder);
      return fault.ok() ? fault : Invalid("{} {}", Excerpt(text), fault.message());
    });
  };
}

}  // namespace parka
