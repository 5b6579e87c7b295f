// Reading, writing and rounding numbers as Spark does. Decimals come and go as text.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/icu.h"
#include "base/text.h"
#include "sql/engine/digits.h"
#include "sql/engine/scalar_function.h"
#include "sql/syntax/number_format.h"
#include "types/value_text.h"

namespace parka::sql {
namespace {

constexpr int kMaxDecimalDigits = 38;

// Java's String.trim.
std::string_view TrimUpToSpace(std::string_view text) {
  while (!text.empty() && static_cast<uint8_t>(text.front()) <= ' ') text.remove_prefix(1);
  while (!text.empty() && static_cast<uint8_t>(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

Digits DecimalAt(const RowCall& call, size_t index) {
  return ParseDigits(call.Text(index)).value();
}

std::string DecimalText(Digits number) {
  number.negative &= !number.digits.empty();
  return PlainText(number);
}

void ToLong(RowCall& call) {
  std::string_view text = TrimControls(call.Text(0));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  call.GiveConverted(ParseInt(text));
}

void ToBoolean(RowCall& call) {
  const std::string text = ToLower(TrimControls(call.Text(0)));
  std::optional<bool> truth;
  if (text == "t" || text == "true" || text == "y" || text == "yes" || text == "1") truth = true;
  if (text == "f" || text == "false" || text == "n" || text == "no" || text == "0") truth = false;
  call.GiveConverted(truth);
}

// Java's Double.parseDouble, and Spark's words for what is not finite.
template <typename Real>
std::optional<Real> ParseReal(std::string_view text) {
  const bool is_signed = text.starts_with('-') || text.starts_with('+');
  const Real sign = text.starts_with('-') ? -1 : 1;
  std::string_view body = text.substr(is_signed ? 1 : 0);
  if (EqualsIgnoreCase(body, "inf") || EqualsIgnoreCase(body, "infinity")) return sign * INFINITY;
  if (body == "NaN" || EqualsIgnoreCase(text, "nan")) return NAN;
  if (body.find_last_of("dDfF") + 1 == body.size() && !body.empty()) body.remove_suffix(1);
  const bool is_hex = EqualsIgnoreCase(body.substr(0, 2), "0x");
  if (is_hex) body.remove_prefix(2);
  if (body.empty() || (is_hex && body.find_first_of("pP") == std::string_view::npos) ||
      (body[0] != '.' && std::isxdigit(static_cast<uint8_t>(body[0])) == 0)) {
    return std::nullopt;
  }
  Real value = 0;
  const auto [end, error] =
      std::from_chars(body.begin(), body.end(), value,
                      is_hex ? std::chars_format::hex : std::chars_format::general);
  if (end != body.end()) return std::nullopt;
  if (error != std::errc()) {
    const auto number = ParseDigits(body);
    const bool is_small = number ? std::ssize(number->digits) + number->exponent < 0
                                 : body.find('-') != std::string_view::npos;
    value = is_small ? 0 : INFINITY;
  }
  return sign * value;
}

template <typename Real>
void ToReal(RowCall& call) {
  call.GiveConverted(ParseReal<Real>(TrimUpToSpace(call.Text(0))));
}

bool IsWideBlank(char16_t unit) {
  return (unit >= 0x2000 && unit <= 0x200a && unit != 0x2007) ||
         std::u16string_view(u"\u1680\u2028\u2029\u205f\u3000").find(unit) !=
             std::u16string_view::npos;
}

// Java takes the digits of every script, and in a number format also their blanks.
std::string WithAsciiDigits(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; })) return std::string(text);
  std::u16string units;
  ToUtf16(text, units);
  for (char16_t& unit : units) {
    if (IsWideBlank(unit)) unit = u' ';
    if (const int digit = Icu().u_charDigitValue(unit); digit >= 0) unit = u'0' + digit;
  }
  return ToUtf8(units);
}

// Takes the text, the scale and the type's name.
void ToDecimal(RowCall& call) {
  const auto number = ParseDigits(WithAsciiDigits(TrimUpToSpace(call.Text(0))));
  const bool fits = number && std::ssize(number->digits) + number->exponent <= kMaxDecimalDigits;
  call.GiveConverted(fits ? std::optional(DecimalText(Rounded(*number, call.Int(1))))
                          : std::nullopt);
}

// As Java casts: NaN gives 0, and what is out of range the nearest long.
void Saturated(RowCall& call) {
  const double value = call.At<double>(0);
  call.Give<int64_t>(std::isnan(value)  ? 0
                     : value >= 0x1p63  ? INT64_MAX
                     : value <= -0x1p63 ? INT64_MIN
                                        : static_cast<int64_t>(value));
}

// Takes the number, the scale, and whether ties go to the even digit.
void RoundDouble(RowCall& call) {
  const double value = call.At<double>(0);
  if (!std::isfinite(value)) return call.Give(value);
  const Ties ties = call.At<bool>(2) ? Ties::kToEven : Ties::kAwayFromZero;
  call.Give(ParseReal<double>(DecimalText(Rounded(JavaDigits(value), call.Int(1), ties))));
}

// Takes the decimal, the scale, and "bround", "ceil" or "floor".
void RoundDecimal(RowCall& call) {
  Digits number = DecimalAt(call, 0);
  const int scale = call.Int(1);
  if (call.Text(2) == "bround")
    return call.Give(DecimalText(Rounded(number, scale, Ties::kToEven)));
  if (const int64_t dropped = -number.exponent - scale; dropped > 0) {
    const size_t kept = std::max<int64_t>(0, std::ssize(number.digits) - dropped);
    const bool grows = number.negative == (call.Text(2) == "floor") &&
                       number.digits.find_first_not_of('0', kept) != std::string::npos;
    number = {number.negative, number.digits.substr(0, kept) + (grows ? '9' : '0'), -scale - 1};
  }
  call.Give(DecimalText(Rounded(number, scale)));
}

NumberFormat CompiledNumberFormat(std::string_view format) {
  return NumberFormat::Parse(format).value();
}

const NumberFormat& NumberFormatOf(const RowCall& call) {
  return Remembered<NumberFormat, CompiledNumberFormat>(call.Text(1));
}

void ReadFormattedNumber(RowCall& call) {
  const auto number = NumberFormatOf(call).Read(WithAsciiDigits(call.Text(0)));
  if (number == "")
    FailQuery("'{:.200}' has no digits for the format {}", call.Text(0), call.Text(1));
  call.GiveConverted(number);
}

void LuhnCheck(RowCall& call) {
  const std::string digits = WithAsciiDigits(call.Text(0));
  if (!IsAllDigits(digits)) return call.Give(false);
  int sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    const int weighted = (digits[i] - '0') * ((digits.size() - i) % 2 == 0 ? 2 : 1);
    sum = (sum + (weighted / 10) + weighted) % 10;
  }
  call.Give(sum == 0);
}

// BigDecimal.toString.
void JavaDecimal(RowCall& call) {
  const Digits number = DecimalAt(call, 0);
  const bool is_plain = std::max<int64_t>(1, std::ssize(number.digits)) + number.exponent > -6;
  call.Give(is_plain ? PlainText(number) : ScientificText(number));
}

// Java's DecimalFormat writes no more fraction digits than this.
int FractionDigits(const RowCall& call) { return std::min(call.Int(1), 340); }

std::string Grouped(const Digits& number, int scale) {
  std::string text = PlainText(Rounded(number, scale, Ties::kToEven));
  const int64_t first = number.negative ? 1 : 0;
  for (auto at = static_cast<int64_t>(std::min(text.find('.'), text.size())) - 3; at > first;
       at -= 3)
    text.insert(at, ",");
  return text;
}

// The binary value decides the rounding, but digits beyond those that Java prints are zeros.
void GroupDouble(RowCall& call) {
  const double value = call.At<double>(0);
  if (!std::isfinite(value)) return call.Give(std::isnan(value) ? "NaN" : value < 0 ? "-∞" : "∞");
  const int scale = FractionDigits(call);
  Digits number = JavaDigits(value);
  if (-number.exponent > scale) number = ParseDigits(fmt::format("{:.{}f}", value, scale)).value();
  call.Give(Grouped(number, scale));
}

// Java's %f.
void FixedDouble(RowCall& call) {
  const double value = call.At<double>(0);
  call.Give(std::isfinite(value) ? PlainText(Rounded(JavaDigits(value), call.Int(1)))
                                 : JavaText(value));
}

// Takes two decimals and the sum's scale.
void AddDecimals(RowCall& call) {
  const int64_t exponent = std::min(DecimalAt(call, 0).exponent, DecimalAt(call, 1).exponent);
  arrow::Decimal256 sum;
  for (const Digits& term : {DecimalAt(call, 0), DecimalAt(call, 1)}) {
    arrow::Decimal256 unscaled("0" + Rounded(term, -exponent).digits);
    sum += term.negative ? unscaled.Negate() : unscaled;
  }
  Digits number = ParseDigits(sum.ToIntegerString()).value();
  number.exponent = exponent;
  call.Give(DecimalText(Rounded(number, call.Int(2))));
}

// Takes two decimals and the product's scale.
void MultiplyDecimals(RowCall& call) {
  const Digits a = DecimalAt(call, 0);
  const Digits b = DecimalAt(call, 1);
  // Two decimals of 38 digits have a product of at most 76.
  const arrow::Decimal256 product =
      arrow::Decimal256("0" + a.digits) * arrow::Decimal256("0" + b.digits);
  const std::string digits = product == 0 ? "" : product.ToIntegerString();
  call.Give(DecimalText(
      Rounded({a.negative != b.negative, digits, a.exponent + b.exponent}, call.Int(2))));
}

// The exact quotient, cut after the given number of fraction digits. Null for a divisor of 0.
void DivideDecimals(RowCall& call) {
  Digits dividend = DecimalAt(call, 0);
  const Digits divisor = DecimalAt(call, 1);
  const int64_t shift = dividend.exponent - divisor.exponent + call.Int(2);
  dividend.digits.resize(std::max<int64_t>(0, std::ssize(dividend.digits) + shift), '0');
  __uint128_t by = 0;
  for (const char c : divisor.digits) by = (by * 10) + (c - '0');
  if (by == 0) return call.GiveNull();
  __uint128_t rest = 0;
  std::string quotient;
  for (const char c : dividend.digits) {
    // Ten times the rest may not fit 128 bits, so it is added up.
    __uint128_t next = c - '0';
    char digit = '0';
    for (int i = 0; i < 10; ++i) {
      for (next += rest; next >= by; next -= by) ++digit;
    }
    rest = next;
    if (digit != '0' || !quotient.empty()) quotient += digit;
  }
  call.Give(DecimalText({dividend.negative != divisor.negative, quotient, -call.Int(2)}));
}

// Takes two decimals, and has the sign of the first. Null for a divisor of 0.
void RemainderOfDecimals(RowCall& call) {
  const Digits a = DecimalAt(call, 0);
  const Digits b = DecimalAt(call, 1);
  const int64_t exponent = std::min(a.exponent, b.exponent);
  const auto parts = arrow::Decimal256("0" + Rounded(a, -exponent).digits)
                         .Divide(arrow::Decimal256("0" + Rounded(b, -exponent).digits));
  if (!parts.ok()) return call.GiveNull();
  const std::string digits = parts->second == 0 ? "" : parts->second.ToIntegerString();
  call.Give(DecimalText({a.negative, digits, exponent}));
}

constexpr auto kNumberFunctions = std::to_array<ScalarFunction>({
    {"to_boolean", "ss", 'b', ToBoolean},
    {"to_long", "ss", 'l', ToLong},
    {"to_float", "ss", 'f', ToReal<float>},
    {"to_double", "ss", 'd', ToReal<double>},
    {"to_decimal", "sis", 's', ToDecimal},
    {"float_text", "f", 's', [](RowCall& call) { call.Give(JavaText(call.At<float>(0))); }},
    {"double_text", "d", 's', [](RowCall& call) { call.Give(JavaText(call.At<double>(0))); }},
    {"narrowed", "d", 'f',
     [](RowCall& call) { call.Give(static_cast<float>(call.At<double>(0))); }},
    {"saturated", "d", 'l', Saturated},
    {"floor_divide", "ll", 'l',
     [](RowCall& call) { call.Give(FloorDivide(call.Long(0), call.Long(1))); }},
    {"round", "dib", 'd', RoundDouble},
    {"round_decimal", "sis", 's', RoundDecimal},
    {"read_number", "sss", 's', ReadFormattedNumber},
    {"write_number", "ss", 's',
     [](RowCall& call) { call.Give(NumberFormatOf(call).Write(call.Text(0))); }},
    {"luhn_check", "s", 'b', LuhnCheck},
    {"add", "ssi", 's', AddDecimals},
    {"multiply", "ssi", 's', MultiplyDecimals},
    {"divide", "ssi", 's', DivideDecimals},
    {"remainder", "ss", 's', RemainderOfDecimals},
    {"java_decimal", "s", 's', JavaDecimal},
    {"group_exact", "si", 's',
     [](RowCall& call) { call.Give(Grouped(DecimalAt(call, 0), FractionDigits(call))); }},
    {"group_double", "di", 's', GroupDouble},
    {"fixed", "di", 's', FixedDouble},
});

}  // namespace

std::span<const ScalarFunction> NumberFunctions() { return kNumberFunctions; }

}  // namespace parka::sql
