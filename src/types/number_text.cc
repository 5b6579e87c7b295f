#include "types/number_text.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/text.h"

namespace parka {
namespace {

std::string_view TakeDigitRun(std::string_view& text) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  size_t count = 0;
  for (uint64_t word = 0; count + sizeof(word) <= text.size(); count += sizeof(word)) {
    std::memcpy(&word, text.data() + count, sizeof(word));
    // A digit becomes 0 to 9, which alone stay below 128 when 118 is added.
    word ^= kEachByte * '0';
    const uint64_t others = (word | (word + (kEachByte * 118))) & (kEachByte * 128);
    if (others == 0) continue;
    count += std::countr_zero(others) / 8;
    break;
  }
  while (count < text.size() && IsAsciiDigit(text[count])) ++count;
  const std::string_view digits(text.data(), count);
  text.remove_prefix(count);
  return digits;
}

bool TakeNumberPrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool TakeMinus(std::string_view& text) {
  if (TakeNumberPrefix(text, "-") || TakeNumberPrefix(text, "\u2212")) return true;
  if (text.size() > 2 && text.front() == '(' && text.back() == ')') {
    text = text.substr(1, text.size() - 2);
    return true;
  }
  if (TakeNumberPrefix(text, "+") || !text.ends_with('-')) return false;
  text.remove_suffix(1);
  return true;
}

std::string_view GroupSeparatorAt(std::string_view text, char mark) {
  for (const std::string_view separator :
       {mark == ',' ? "." : ",", " ", "'", "\u00A0", "\u202F", "\u2019"}) {
    if (text.starts_with(separator)) return separator;
  }
  return {};
}

/// Rewrites a number whose decimal mark is `mark` into `plain`, and reads that.
bool ReadLocalNumber(std::string_view text, char mark, std::string& plain, NumberText& number) {
  plain.assign(TakeMinus(text) ? "-" : "");
  const std::string_view lead = TakeDigitRun(text);
  plain += lead;
  if (const std::string_view separator = GroupSeparatorAt(text, mark); !separator.empty()) {
    if (lead.empty() || lead.size() > 3 || lead[0] == '0') return false;
    while (TakeNumberPrefix(text, separator)) {
      const std::string_view group = TakeDigitRun(text);
      if (group.size() != 3) return false;
      plain += group;
    }
  }
  if (text.starts_with(mark)) {
    plain.append(".").append(text.substr(1));
  } else if (text.empty() || text[0] == 'e' || text[0] == 'E') {
    plain += text;
  } else {
    return false;
  }
  return ReadPlainNumber(plain, number);
}

/// The digits of `whole` and `fraction` as one run, without its zeros at either end.
struct SignificantDigits {
  explicit SignificantDigits(const NumberText& number)
      : number(number), end(number.whole.size() + number.fraction.size()) {
    while (begin < end && At(begin) == 0) ++begin;
    while (end > begin && At(end - 1) == 0) --end;
  }
  int At(int i) const {
    const int whole = number.whole.size();
    return (i < whole ? number.whole[i] : number.fraction[i - whole]) - '0';
  }
  int count() const { return end - begin; }
  /// The power of ten of the last digit.
  int power() const {
    return count() == 0 ? 0 : static_cast<int>(number.whole.size()) - end + number.exponent;
  }

  const NumberText& number;
  int begin = 0;
  int end;
};

/// Whether std::to_chars gives these digits for the value, in the form that `form` asks for.
bool PrintsDigits(const SignificantDigits& digits, auto value, auto... form) {
  char text[800];
  NumberText printed;
  ReadPlainNumber({text, std::to_chars(text, std::end(text), value, form...).ptr}, printed);
  const SignificantDigits others(printed);
  if (others.count() != digits.count() || others.power() != digits.power()) return false;
  for (int i = 0; i < digits.count(); ++i) {
    if (others.At(others.begin + i) != digits.At(digits.begin + i)) return false;
  }
  return true;
}

template <typename T>
std::optional<T> NearestFloating(const NumberText& number) {
  const auto value = ParseAs<T>(number.plain);
  if (!value || !number.is_integer || number.whole.size() <= std::numeric_limits<T>::digits10)
    return value;
  // An integer is the value itself, or its shortest digits padded with zeros as JavaScript writes.
  const SignificantDigits digits(number);
  const bool is_kept = PrintsDigits(digits, *value, std::chars_format::fixed, 0) ||
                       PrintsDigits(digits, *value, std::chars_format::scientific);
  return is_kept ? value : std::nullopt;
}

/// Whether the value gives the number's digits, in its shortest form or when printed to as many.
bool PrintsAs(const NumberText& number, auto value) {
  const SignificantDigits digits(number);
  // No double has more digits than this.
  if (digits.count() == 0 || digits.count() > 770) return digits.count() == 0;
  return PrintsDigits(digits, value, std::chars_format::scientific) ||
         PrintsDigits(digits, value, std::chars_format::scientific, digits.count() - 1);
}

}  // namespace

int NumberText::Scale() const { return std::max(0, -SignificantDigits(*this).power()); }

int NumberText::Precision() const { return SignificantDigits(*this).count(); }

int NumberText::WholeDigits() const {
  const SignificantDigits digits(*this);
  return std::max(0, digits.count() + digits.power());
}

std::optional<Int128> NumberText::Unscaled(int precision, int scale) const {
  const SignificantDigits digits(*this);
  if (digits.count() == 0) return 0;
  const int zeros = digits.power() + scale;
  if (zeros < 0 || digits.count() + zeros > precision) return std::nullopt;
  Int128 value = 0;
  for (int i = digits.begin; i < digits.end; ++i) value = value * 10 + digits.At(i);
  for (int i = 0; i < zeros; ++i) value *= 10;
  return negative ? -value : value;
}

std::optional<int64_t> NumberText::ToInt64() const {
  if (is_integer && whole.size() <= 18) {
    int64_t value = 0;
    for (const char digit : whole) value = value * 10 + (digit - '0');
    return negative ? -value : value;
  }
  const auto value = Unscaled(19, 0);
  if (!value || *value < INT64_MIN || *value > INT64_MAX) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::optional<float> NumberText::ToFloat() const { return NearestFloating<float>(*this); }
std::optional<double> NumberText::ToDouble() const { return NearestFloating<double>(*this); }

bool NumberText::IsKeptBy(float nearest) const {
  return is_integer || whole.size() + fraction.size() <= 6 || PrintsAs(*this, nearest);
}

bool NumberText::HasDigitsOf(double nearest) const {
  return is_integer || (WholeDigits() < 12 && Precision() <= 17) || PrintsAs(*this, nearest);
}

[[gnu::flatten]] bool ReadPlainNumber(std::string_view text, NumberText& number) {
  number.plain = text;
  number.negative = TakeNumberPrefix(text, "-");
  number.whole = TakeDigitRun(text);
  number.is_integer = text.empty();
  number.fraction = TakeNumberPrefix(text, ".") ? TakeDigitRun(text) : std::string_view();
  number.exponent = 0;
  if (number.whole.empty() && number.fraction.empty()) return false;
  if (text.empty()) return true;
  if (!TakeNumberPrefix(text, "e") && !TakeNumberPrefix(text, "E")) return false;
  const bool shrinks = TakeNumberPrefix(text, "-");
  if (!shrinks) TakeNumberPrefix(text, "+");
  const std::string_view digits = TakeDigitRun(text);
  // Beyond any row's count of digits, so that capping it changes no result.
  constexpr int kExponentCap = 100'000'000;
  for (const char digit : digits) {
    number.exponent = std::min(kExponentCap, number.exponent * 10 + (digit - '0'));
  }
  if (shrinks) number.exponent = -number.exponent;
  return !digits.empty() && text.empty();
}

bool ReadJavaNumber(std::string_view text, NumberText& number) {
  return !(TakeNumberPrefix(text, "+") && text.starts_with('-')) && ReadPlainNumber(text, number);
}

std::optional<ScaledNumber> ParseScaled(std::string_view text, int scale) {
  NumberText number;
  if (!ReadJavaNumber(text, number)) return std::nullopt;
  const SignificantDigits digits(number);
  const int64_t whole = digits.count() == 0 ? 0 : int64_t{scale} + digits.count() + digits.power();
  ScaledNumber scaled{whole > 38 ? PowerOfTen(38) : 0, whole >= digits.count()};
  for (int i = 0; i < whole && whole <= 38; ++i) {
    scaled.floor = (scaled.floor * 10) + (i < digits.count() ? digits.At(digits.begin + i) : 0);
  }
  if (number.negative) scaled.floor = -scaled.floor - (scaled.exact ? 0 : 1);
  return scaled;
}

std::optional<double> ReadNonFinite(std::string_view text) {
  const bool negative = TakeNumberPrefix(text, "-");
  if (!negative) TakeNumberPrefix(text, "+");
  if (EqualsIgnoreCase(text, "nan")) return std::numeric_limits<double>::quiet_NaN();
  if (!EqualsIgnoreCase(text, "inf") && !EqualsIgnoreCase(text, "infinity")) return std::nullopt;
  return negative ? -HUGE_VAL : HUGE_VAL;
}

NumberReader::Fit NumberReader::Read(std::string_view text) {
  if (ReadPlainNumber(text, point_)) {
    if (point_.is_integer) {
      comma_ = point_;
      return Fit::kAny;
    }
    if (!point_.fraction.empty() && point_.fraction.size() != 3) return Fit::kPoint;
  }
  const bool point = ReadLocalNumber(text, '.', point_text_, point_);
  const bool comma = ReadLocalNumber(text, ',', comma_text_, comma_);
  if (point && comma) return point_text_ == comma_text_ ? Fit::kAny : Fit::kAmbiguous;
  if (point) return Fit::kPoint;
  return comma ? Fit::kComma : Fit::kNone;
}

}  // namespace parka
