#include "sql/engine/digits.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "base/text.h"
#include "types/number_text.h"

namespace parka::sql {
namespace {

// A whole number of any size.
class Natural {
 public:
  explicit Natural(uint64_t value)
      : words_{static_cast<uint32_t>(value), static_cast<uint32_t>(value >> 32)} {}

  void Multiply(uint32_t factor) {
    uint64_t carry = 0;
    for (uint32_t& word : words_) {
      carry += uint64_t{word} * factor;
      word = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
    if (carry > 0) words_.push_back(static_cast<uint32_t>(carry));
  }

  /// `sign` is 1 or -1.
  void Add(const Natural& other, int64_t sign) {
    words_.resize(std::max(words_.size(), other.words_.size()));
    int64_t carry = 0;
    for (size_t i = 0; i < words_.size(); ++i) {
      carry += words_[i] + (sign * other.Word(i));
      words_[i] = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
    if (carry > 0) words_.push_back(1);
  }

  int Compare(const Natural& other) const {
    for (size_t i = std::max(words_.size(), other.words_.size()); i-- > 0;) {
      if (Word(i) != other.Word(i)) return Word(i) < other.Word(i) ? -1 : 1;
    }
    return 0;
  }

 private:
  uint32_t Word(size_t i) const { return i < words_.size() ? words_[i] : 0; }

  std::vector<uint32_t> words_;
};

// A factor times powers of two and five.
struct Product {
  uint64_t factor;
  int twos;
  int fives;

  int Bits() const { return twos + static_cast<int>(std::ceil(fives * 2.321928094887362)); }

  int64_t Small() const {
    uint64_t value = factor << twos;
    for (int i = 0; i < fives; ++i) value *= 5;
    return static_cast<int64_t>(value);
  }

  Natural Large() const {
    Natural value(factor);
    for (int left = twos; left > 0; left -= 31) value.Multiply(1U << std::min(left, 31));
    for (int i = 0; i < fives; ++i) value.Multiply(5);
    return value;
  }
};

// Long division of a rest by a unit, which ends once cutting off or rounding up stays within the
// margin: half the distance to the next number.
struct Division {
  int digit = 0;
  bool may_cut = false;
  bool may_round_up = false;
};

// Java divides in ints or longs where the operands fit, and lets their sums overflow.
template <typename Word>
struct SmallDivider {
  Word rest, unit, margin;

  static Word Wrapped(__int128_t value) { return static_cast<Word>(value); }

  Division Next(bool is_first) {
    const auto digit = static_cast<int>(rest / unit);
    rest = 10 * (rest % unit);
    margin = Wrapped(__int128_t{margin} * 10);
    if (margin <= 0 && !is_first) return {digit, true, true};
    return {digit, rest<margin, Wrapped(__int128_t{rest} + margin)> unit * 10};
  }

  int CompareRestWithHalf() const {
    const Word difference = Wrapped((__int128_t{rest} * 2) - (unit * 10));
    return difference < 0 ? -1 : difference > 0 ? 1 : 0;
  }
};

struct LargeDivider {
  Natural rest, unit, margin;

  int CompareWithTenUnits(const Natural& addend) const {
    Natural sum = rest;
    Natural ten = unit;
    sum.Add(addend, 1);
    ten.Multiply(10);
    return sum.Compare(ten);
  }

  Division Next(bool /*is_first*/) {
    int digit = 0;
    for (; rest.Compare(unit) >= 0; ++digit) rest.Add(unit, -1);
    rest.Multiply(10);
    margin.Multiply(10);
    return {digit, rest.Compare(margin) < 0, CompareWithTenUnits(margin) >= 0};
  }

  int CompareRestWithHalf() const { return CompareWithTenUnits(rest); }
};

void Increment(std::string& digits) {
  size_t at = digits.size();
  for (; at > 0 && digits[at - 1] == '9'; --at) digits[at - 1] = '0';
  at == 0 ? void(digits.insert(0, "1")) : void(++digits[at - 1]);
}

// `magnitude` is the power of ten of the first digit, or one more.
template <typename Divider>
Digits Divided(Divider divider, int magnitude) {
  Digits number{.exponent = magnitude};
  Division step = divider.Next(true);
  number.digits += static_cast<char>('0' + step.digit);
  if (step.digit == 0 && !step.may_round_up) --magnitude;
  // With an exponent, Java prints at least two digits.
  bool goes_on = magnitude < -3 || magnitude >= 8;
  for (; goes_on || !(step.may_cut || step.may_round_up); goes_on = false) {
    step = divider.Next(false);
    number.digits += static_cast<char>('0' + step.digit);
    --number.exponent;
  }
  const int side = step.may_cut ? divider.CompareRestWithHalf() : 1;
  if (step.may_round_up && (side > 0 || (side == 0 && step.digit % 2 == 1)))
    Increment(number.digits);
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  return number;
}

// `precision` is the number of bits that the type has for a value of this size.
Digits DigitsOfPositive(double value, int precision) {
  const int power = std::ilogb(value);
  const double mantissa = std::ldexp(value, -power);
  auto bits = static_cast<uint64_t>(std::ldexp(mantissa, 52));
  bits >>= std::countr_zero(bits);
  const auto width = static_cast<int>(std::bit_width(bits));
  if (power <= 62 && width <= power + 1) {
    // A whole number keeps all its digits but those that are far below its precision.
    const int dropped = std::max(0, static_cast<int>((power - precision - 1) * 0.30103));
    return Rounded({false, std::to_string(static_cast<uint64_t>(value))}, -dropped);
  }
  const auto magnitude = static_cast<int>(
      std::floor(((mantissa - 1.5) * 0.289529654) + 0.176091259 + (power * 0.301029995663981)));
  const int up = std::max(0, -magnitude);
  const int down = std::max(0, magnitude);
  Product rest{bits, up + power - width + 1, up};
  Product unit{1, down, down};
  // Below a power of two, the next number is half as far.
  Product margin{1, up + power - precision - (width == 1 ? 1 : 0), up};
  const int common = std::min(unit.twos, margin.twos);
  for (Product* product : {&rest, &unit, &margin}) product->twos -= common;
  const int size = std::max(width + rest.Bits(), Product{1, unit.twos + 1, unit.fives + 1}.Bits());
  if (size >= 64)
    return Divided(LargeDivider{rest.Large(), unit.Large(), margin.Large()}, magnitude);
  if (size >= 32)
    return Divided(SmallDivider<int64_t>{rest.Small(), unit.Small(), margin.Small()}, magnitude);
  const auto narrow = [](const Product& product) { return static_cast<int32_t>(product.Small()); };
  return Divided(SmallDivider<int32_t>{narrow(rest), narrow(unit), narrow(margin)}, magnitude);
}

template <typename Real>
Digits DigitsOfReal(Real value) {
  using Limits = std::numeric_limits<Real>;
  Digits number;
  if (value != 0) {
    const int lost = std::max(0, Limits::min_exponent - 1 - std::ilogb(value));
    number = DigitsOfPositive(std::abs(value), Limits::digits - lost);
  }
  number.negative = std::signbit(value);
  for (; number.digits.ends_with('0'); ++number.exponent) number.digits.pop_back();
  return number;
}

template <typename Real>
std::string TextOfReal(Real value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  Digits number = DigitsOfReal(value);
  const int64_t magnitude = std::ssize(number.digits) - 1 + number.exponent;
  if (magnitude >= -3 && magnitude < 7)
    return PlainText(number) + (number.exponent >= 0 ? ".0" : "");
  if (number.digits.size() == 1) number = Rounded(number, 1 - number.exponent);
  return ScientificText(number);
}

}  // namespace

std::optional<Digits> ParseDigits(std::string_view text) {
  NumberText number;
  if (!ReadJavaNumber(text, number)) return std::nullopt;
  // Java keeps the exponent in an int.
  const size_t mark = text.find_first_of("eE");
  const auto exponent =
      mark == text.npos ? 0 : ParseAs<int32_t>(text.substr(mark + (text[mark + 1] == '+' ? 2 : 1)));
  if (!exponent) return std::nullopt;
  std::string digits = std::string(number.whole).append(number.fraction);
  digits.erase(0, digits.find_first_not_of('0'));
  return Digits{number.negative, std::move(digits), *exponent - std::ssize(number.fraction)};
}

Digits JavaDigits(double value) { return DigitsOfReal(value); }
std::string JavaText(double value) { return TextOfReal(value); }
std::string JavaText(float value) { return TextOfReal(value); }

Digits Rounded(Digits number, int64_t scale, Ties ties) {
  std::string& digits = number.digits;
  const int64_t kept = std::ssize(digits) + number.exponent + scale;
  number.exponent = -scale;
  if (digits.empty() || kept < 0) return {number.negative, "", -scale};
  bool rounds_up = kept < std::ssize(digits) && digits[kept] >= '5';
  if (rounds_up && ties == Ties::kToEven && digits[kept] == '5' &&
      digits.find_first_not_of('0', kept + 1) == std::string::npos) {
    rounds_up = kept > 0 && digits[kept - 1] % 2 == 1;
  }
  digits.resize(kept, '0');
  if (rounds_up) Increment(digits);
  return number;
}

std::string PlainText(const Digits& number) {
  std::string text = number.digits;
  if (!text.empty()) text.append(std::max<int64_t>(0, number.exponent), '0');
  const int64_t scale = std::max<int64_t>(0, -number.exponent);
  text.insert(0, std::max<int64_t>(0, scale + 1 - std::ssize(text)), '0');
  if (scale > 0) text.insert(text.size() - scale, ".");
  return number.negative ? "-" + text : text;
}

std::string ScientificText(const Digits& number) {
  const int64_t rest = std::max<int64_t>(0, std::ssize(number.digits) - 1);
  return fmt::format("{}E{}", PlainText({number.negative, number.digits, -rest}),
                     number.exponent + rest);
}

}  // namespace parka::sql
