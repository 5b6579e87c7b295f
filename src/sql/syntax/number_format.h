// The formats of to_number and to_char, such as '$9,999.00S'.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace parka::sql {

struct NumberFormat {
  enum class Sign {
    kNone,
    kAlways,    ///< S
    kMinus,     ///< MI
    kBrackets,  ///< PR
  };
  /// The digits between two thousands separators.
  struct Group {
    int size = 0;
    bool has_zeros = false;
  };

  /// Empty if Spark refuses it.
  static std::optional<NumberFormat> Parse(std::string_view spelling);

  /// The number as plain digits, or nothing if the text has another form, or "" if it must have
  /// digits and has none. Digits and blanks must be ASCII.
  std::optional<std::string> Read(std::string_view text) const;
  /// `number` is a decimal without an exponent.
  std::string Write(std::string_view number) const;

  Sign before = Sign::kNone;
  bool has_dollar = false;
  std::vector<Group> groups;
  bool has_point = false;
  Sign after = Sign::kNone;
  int precision = 0;
  int scale = 0;
};

}  // namespace parka::sql
