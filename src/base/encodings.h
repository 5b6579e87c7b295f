// Text as the UTF-16 of Java's strings, and bytes as hexadecimal digits.

#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace parka {

/// As Java converts: bad bytes become U+FFFD, and half a surrogate pair a question mark.
void ToUtf16(std::string_view text, std::u16string& units);
std::string ToUtf8(std::u16string_view units, char32_t for_half_pair = '?');

/// Empty unless the text is pairs of hexadecimal digits.
std::optional<std::string> BytesOfHex(std::string_view hex);
/// The number in exactly the first `digits` digits.
std::optional<char32_t> CodeAt(std::string_view text, size_t digits, int base = 16);

}  // namespace parka
