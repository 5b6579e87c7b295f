#include "format/hudi/properties.h"

#include <algorithm>

#include "base/encodings.h"

namespace parka {
namespace {

constexpr std::string_view kPropertyBlanks = " \t\f";
constexpr std::string_view kEscapeLetters = "tnrf";
constexpr std::string_view kEscapedControls = "\t\n\r\f";

std::string_view WithoutLeadingBlanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kPropertyBlanks), text.size()));
}

/// Takes a line off `text`, joined with those that continue it. A comment gives "".
std::string TakeLogicalLine(std::string_view& text) {
  std::string joined;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = WithoutLeadingBlanks(text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
    if (joined.empty() && (line.starts_with('#') || line.starts_with('!'))) break;
    joined += line;
    const size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
    if (backslashes % 2 == 0) break;
    joined.pop_back();
  }
  return joined;
}

Result<std::string> UnescapeProperty(std::string_view text) {
  std::u16string units;
  for (size_t i = 0; i < text.size(); ++i) {
    uint16_t unit = static_cast<uint8_t>(text[i]);
    if (unit == '\\' && i + 1 < text.size()) {
      unit = static_cast<uint8_t>(text[++i]);
      if (const size_t letter = kEscapeLetters.find(text[i]); letter != std::string_view::npos) {
        unit = static_cast<uint8_t>(kEscapedControls[letter]);
      } else if (unit == 'u') {
        const auto code = CodeAt(text.substr(i + 1), 4);
        if (!code) return Corrupt("a \\u escape lacks its four digits");
        unit = *code;
        i += 4;
      }
    }
    units.push_back(unit);
  }
  return ToUtf8(units, /*for_half_pair=*/0xFFFD);
}

enum class PropertyPart { kKey, kValue, kComment };

void AppendEscapedProperty(std::string_view text, PropertyPart part, std::string& out) {
  std::u16string units;
  ToUtf16(text, units);
  for (size_t i = 0; i < units.size(); ++i) {
    const int code = units[i];
    const auto ascii = static_cast<char>(code);
    if (code < ' ' && kEscapedControls.find(ascii) != std::string_view::npos) {
      out += {'\\', kEscapeLetters[kEscapedControls.find(ascii)]};
    } else if (code < ' ' || code > '~') {
      out += fmt::format("\\u{:04X}", code);
    } else {
      const bool special = ascii == ' '
                               ? i == 0 || part == PropertyPart::kKey
                               : std::string_view("\\:=#!").find(ascii) != std::string_view::npos;
      if (special && part != PropertyPart::kComment) out += '\\';
      out += ascii;
    }
  }
}

}  // namespace

Result<StringMap> ParseProperties(std::string_view text) {
  StringMap properties;
  while (!text.empty()) {
    const std::string joined = TakeLogicalLine(text);
    const std::string_view line = joined;
    if (line.empty()) continue;
    size_t end = 0;
    while (end < line.size() && std::string_view("=: \t\f").find(line[end]) == std::string::npos) {
      end = std::min(end + (line[end] == '\\' ? 2 : 1), line.size());
    }
    std::string_view value = WithoutLeadingBlanks(line.substr(end));
    if (value.starts_with('=') || value.starts_with(':')) {
      value = WithoutLeadingBlanks(value.substr(1));
    }
    PARKA_ASSIGN(const std::string key, UnescapeProperty(line.substr(0, end)));
    auto unescaped = UnescapeProperty(value);
    if (!unescaped.ok()) return Annotate(unescaped.status(), key);
    properties[key] = std::move(*unescaped);
  }
  return properties;
}

std::string FormatProperties(const StringMap& properties, std::string_view comment) {
  std::string out = "#";
  AppendEscapedProperty(comment, PropertyPart::kComment, out);
  out += '\n';
  for (const auto& [key, value] : properties) {
    AppendEscapedProperty(key, PropertyPart::kKey, out);
    out += '=';
    AppendEscapedProperty(value, PropertyPart::kValue, out);
    out += '\n';
  }
  return out;
}

}  // namespace parka
