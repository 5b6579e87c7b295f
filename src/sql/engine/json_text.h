// JSON as Spark's Jackson reads and writes it. Other parsers do not keep its numbers' digits or an
// object's repeated keys, and refuse its single quotes and raw control characters.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace parka::sql {

struct JsonValue {
  enum class Is { kNull, kBoolean, kNumber, kString, kArray, kObject };

  Is is = Is::kNull;
  /// A string's content, or how another flat value was written.
  std::string text;
  /// Its key, within an object.
  std::string key;
  std::vector<JsonValue> members;
};

/// The first value of the text, whatever follows it. Empty if that is malformed.
std::optional<JsonValue> ParseJson(std::string_view text);

/// Without blanks, and with fractions as Java prints doubles. With `escapes_pairs`, characters
/// beyond U+FFFF are escaped.
std::string JsonText(const JsonValue& value, bool escapes_pairs = true);
std::string QuoteJson(std::string_view text);

}  // namespace parka::sql
