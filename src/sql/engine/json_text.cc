#include "sql/engine/json_text.h"

#include <cmath>

#include <fmt/format.h>

#include "base/encodings.h"
#include "sql/engine/digits.h"
#include "types/text_cursor.h"

namespace parka::sql {
namespace {

constexpr int kMaxJsonDepth = 1000;
constexpr std::string_view kJsonBlanks = " \t\r\n";
constexpr std::string_view kJsonEscapes = "\"\\bfnrt/'";
constexpr std::string_view kJsonEscaped = "\"\\\b\f\n\r\t/'";

class JsonReader : private TextCursor {
 public:
  using TextCursor::TextCursor;

  bool Read(JsonValue& value, int depth) {
    using enum JsonValue::Is;
    if (depth > kMaxJsonDepth) return false;
    TakeAll(kJsonBlanks);
    if (const char bracket = TakeOneOf("[{")) {
      value.is = bracket == '[' ? kArray : kObject;
      return ReadMembers(value, bracket == '[' ? ']' : '}', depth);
    }
    if (rest().starts_with('"') || rest().starts_with('\'')) {
      value.is = kString;
      return ReadString(value.text);
    }
    for (const std::string_view word : {"null", "true", "false"}) {
      if (!rest().starts_with(word)) continue;
      value.is = word == "null" ? kNull : kBoolean;
      value.text = TakeBytes(word.size());
      return done() || (std::isalnum(static_cast<uint8_t>(rest()[0])) == 0 && rest()[0] != '_');
    }
    value.is = kNumber;
    return ReadNumber(value.text) && (depth > 0 || done() || TakeOneOf(kJsonBlanks));
  }

 private:
  bool Accept(char c) {
    TakeAll(kJsonBlanks);
    return Take(c);
  }

  bool AcceptDigits() { return !TakeBytes(DigitsAhead()).empty(); }

  bool ReadMembers(JsonValue& value, char end, int depth) {
    if (Accept(end)) return true;
    do {
      JsonValue& member = value.members.emplace_back();
      if (end == '}' && !(ReadString(member.key) && Accept(':'))) return false;
      if (!Read(member, depth + 1)) return false;
    } while (Accept(','));
    return Accept(end);
  }

  bool ReadNumber(std::string& text) {
    const std::string_view start = rest();
    Take('-');
    if (Take('0') ? AcceptDigits() : !AcceptDigits()) return false;
    if (Take('.') && !AcceptDigits()) return false;
    if (TakeOneOf("eE")) {
      TakeOneOf("+-");
      if (!AcceptDigits()) return false;
    }
    text = start.substr(0, start.size() - rest().size());
    return true;
  }

  // A run of \u escapes, which may hold surrogate pairs.
  bool ReadUnits(std::string& text) {
    std::u16string units;
    while (rest().starts_with("\\u")) {
      const auto unit = CodeAt(TakeBytes(6).substr(2), 4);
      if (!unit) return false;
      units += static_cast<char16_t>(*unit);
    }
    text += ToUtf8(units);
    return !units.empty();
  }

  bool ReadString(std::string& text) {
    TakeAll(kJsonBlanks);
    const std::string stops = {TakeOneOf("\"'"), '\\'};
    while (stops[0] != 0 && !done()) {
      text += TakeBytes(rest().find_first_of(stops));
      if (Take(stops[0])) return true;
      const size_t known =
          rest().size() > 1 ? kJsonEscapes.find(rest()[1]) : std::string_view::npos;
      if (known != std::string_view::npos) {
        text += kJsonEscaped[known];
        TakeBytes(2);
      } else if (!ReadUnits(text)) {
        return false;
      }
    }
    return false;
  }
};

// Where Jackson writes bytes, it escapes the characters beyond U+FFFF.
void AppendQuoted(std::string_view text, bool escapes_pairs, std::string& out) {
  out += '"';
  for (size_t at = 0; at < text.size(); ++at) {
    const auto c = static_cast<uint8_t>(text[at]);
    if (const size_t known = kJsonEscaped.find(text[at]); known < kJsonEscaped.find('/')) {
      out.append({'\\', kJsonEscapes[known]});
    } else if (c < ' ' || (c >= 0xf0 && escapes_pairs)) {
      std::u16string units;
      ToUtf16(text.substr(at, c < ' ' ? 1 : 4), units);
      for (const char16_t unit : units) out += fmt::format("\\u{:04X}", static_cast<int>(unit));
      at += c < ' ' ? 0 : 3;
    } else {
      out += text[at];
    }
  }
  out += '"';
}

void AppendJson(const JsonValue& value, bool escapes_pairs, std::string& out) {
  using enum JsonValue::Is;
  if (value.is == kString) return AppendQuoted(value.text, escapes_pairs, out);
  if (value.is == kNumber && value.text.find_first_of(".eE") != std::string::npos) {
    const double number = std::strtod(value.text.c_str(), nullptr);
    out += std::isfinite(number) ? JavaText(number) : QuoteJson(JavaText(number));
  } else if (value.is < kArray) {
    out += value.text == "-0" ? "0" : value.text;
  } else {
    out += value.is == kArray ? '[' : '{';
    for (const JsonValue& member : value.members) {
      if (&member != value.members.data()) out += ',';
      if (value.is == kObject) AppendQuoted(member.key, escapes_pairs, out);
      if (value.is == kObject) out += ':';
      AppendJson(member, escapes_pairs, out);
    }
    out += value.is == kArray ? ']' : '}';
  }
}

}  // namespace

std::optional<JsonValue> ParseJson(std::string_view text) {
  JsonValue value;
  return JsonReader(text).Read(value, 0) ? std::optional(std::move(value)) : std::nullopt;
}

std::string JsonText(const JsonValue& value, bool escapes_pairs) {
  std::string text;
  AppendJson(value, escapes_pairs, text);
  return text;
}

std::string QuoteJson(std::string_view text) {
  std::string quoted;
  AppendQuoted(text, false, quoted);
  return quoted;
}

}  // namespace parka::sql
