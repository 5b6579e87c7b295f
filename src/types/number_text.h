// Reading numbers from users' text without losing a digit.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/value_text.h"

namespace parka {

/// A decimal number in parts, so that it can be converted exactly.
struct NumberText {
  /// As std::from_chars reads it.
  std::string_view plain;
  std::string_view whole;
  std::string_view fraction;
  int exponent = 0;
  bool negative = false;
  /// Spelled with neither a decimal mark nor an exponent.
  bool is_integer = false;

  /// The digits needed after and before the point.
  int Scale() const;
  int WholeDigits() const;
  /// The count of digits without the zeros at either end.
  int Precision() const;
  /// The value times 10^scale, if that is a whole number of at most `precision` (<= 38) digits.
  std::optional<Int128> Unscaled(int precision, int scale) const;
  std::optional<int64_t> ToInt64() const;
  /// The nearest value, unless that is out of range or changes an integer.
  std::optional<float> ToFloat() const;
  std::optional<double> ToDouble() const;
  /// Whether the nearest value still has the digits that were written. Seventeen digits pass as a
  /// double that a program printed, unless they reach down to the cents of an amount.
  bool IsKeptBy(double nearest) const {
    const bool is_usual = whole.size() < 12 && whole.size() + fraction.size() <= 17;
    return is_usual || HasDigitsOf(nearest);
  }
  bool IsKeptBy(float nearest) const;

 private:
  bool HasDigitsOf(double nearest) const;
};

/// Whether the spelling is part of the value, as in 007 and +15550100.
inline bool IsCode(std::string_view text, const NumberText& number) {
  return text.starts_with('+') || (number.whole.size() > 1 && number.whole[0] == '0');
}

/// Reads the spelling of programs: -12, 0.5, 1.5e-3.
bool ReadPlainNumber(std::string_view text, NumberText& number);

/// The same with a plus sign allowed, as Java's BigDecimal reads it.
bool ReadJavaNumber(std::string_view text, NumberText& number);

struct ScaledNumber {
  /// Stops a little beyond 38 digits.
  Int128 floor = 0;
  bool exact = true;
};

/// Such a number, times ten to the power of `scale`.
std::optional<ScaledNumber> ParseScaled(std::string_view text, int scale);

/// NaN and the infinities, in any letter case.
std::optional<double> ReadNonFinite(std::string_view text);

/// Reads numbers as people spell them too: 1,234.5, 1.234,5, 1 234, (12.50), 12-.
class NumberReader {
 public:
  /// The decimal marks under which a text is a number.
  enum class Fit {
    kNone,
    kAny,        ///< Both, with one value.
    kPoint,      ///< As 1.5.
    kComma,      ///< As 1,5.
    kAmbiguous,  ///< Both, with two values, as 1,234.
  };

  Fit Read(std::string_view text);
  /// The last text's value where `mark` is the decimal mark. Valid if it fits that mark.
  const NumberText& Under(char mark) const { return mark == ',' ? comma_ : point_; }

 private:
  NumberText point_;
  NumberText comma_;
  std::string point_text_;
  std::string comma_text_;
};

}  // namespace parka
