// Numbers as decimal digits, which is how Java prints and rounds them.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace parka::sql {

/// The value is `digits`, which has no leading zero, times ten to the power of `exponent`.
struct Digits {
  bool negative = false;
  std::string digits;
  int64_t exponent = 0;
};

/// A number such as "-12.50" or "1E+3", as Java's BigDecimal reads it.
std::optional<Digits> ParseDigits(std::string_view text);

/// The digits that Java up to version 18, and so Spark 3.5, prints for a finite number. They always
/// read back as that number, but are not always the fewest that do.
Digits JavaDigits(double value);
/// Double.toString and Float.toString.
std::string JavaText(double value);
std::string JavaText(float value);

enum class Ties { kAwayFromZero, kToEven };

/// With an exponent of exactly -`scale`.
Digits Rounded(Digits number, int64_t scale, Ties ties = Ties::kAwayFromZero);

/// Without an exponent.
std::string PlainText(const Digits& number);
/// One digit before the point, and an exponent.
std::string ScientificText(const Digits& number);

}  // namespace parka::sql
