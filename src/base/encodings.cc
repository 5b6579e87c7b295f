#include "base/encodings.h"

// Only its macros, which need no library.
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <charconv>
#include <cstdint>

namespace parka {

void ToUtf16(std::string_view text, std::u16string& units) {
  units.resize(text.size());
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  size_t length = 0;
  for (size_t at = 0; at < text.size();) {
    UChar32 code = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): ICU's own macro.
    U8_NEXT_OR_FFFD(bytes, at, text.size(), code);
    U16_APPEND_UNSAFE(units, length, code);
  }
  units.resize(length);
}

std::string ToUtf8(std::u16string_view units, char32_t for_half_pair) {
  std::string text(units.size() * 3, '\0');
  size_t length = 0;
  for (size_t at = 0; at < units.size();) {
    char32_t code = 0;
    U16_NEXT(units, at, units.size(), code);
    U8_APPEND_UNSAFE(text, length, U_IS_SURROGATE(code) ? for_half_pair : code);
  }
  text.resize(length);
  return text;
}

std::optional<char32_t> CodeAt(std::string_view text, size_t digits, int base) {
  if (text.size() < digits) return std::nullopt;
  uint32_t code = 0;
  const char* end = text.data() + digits;
  const bool is_whole = std::from_chars(text.data(), end, code, base).ptr == end;
  return is_whole ? std::optional(code) : std::nullopt;
}

std::optional<std::string> BytesOfHex(std::string_view hex) {
  std::string bytes;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    const auto byte = CodeAt(hex, 2);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

}  // namespace parka
