#include "types/text_order.h"

#include <arrow/array/array_binary.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "types/date_text.h"
#include "types/number_text.h"
#include "types/spelling.h"
#include "types/time_zone.h"

namespace parka {
namespace {

/// With 9 for each digit, as in "9999-99-99".
bool StartsWithShape(std::string_view text, std::string_view shape) {
  return text.size() >= shape.size() &&
         std::ranges::equal(text.substr(0, shape.size()), shape, [](char c, char wanted) {
           return wanted == '9' ? IsAsciiDigit(c) : wanted == '-' ? !IsAsciiDigit(c) : c == wanted;
         });
}

bool HasMeridiem(std::string_view text) { return text.ends_with('M') || text.ends_with('m'); }

/// Such as 1/5/24, 31-JAN-24 and "Wed, 31 Jan 2024", which ReadDate does not take.
bool LooksLikeDate(std::string_view text) {
  std::string shape;
  for (const char c : ToLower(text.substr(0, 32))) {
    shape += IsAsciiDigit(c) ? '9' : c >= 'a' && c <= 'z' ? 'a' : '-';
  }
  // A name such as bin-000012 has the shape of a month and a day.
  if (std::ranges::count(shape, '9') < 4 || (shape[0] == 'a' && text[3] == '-')) return false;
  constexpr auto kStarts =
      std::to_array<std::string_view>({"9-9", "99-9", "9-aaa", "99-aaa", "aaa-9-", "aaa-99-",
                                       "aaa--9", "aaa-aaa-", "99aaa99", "9999-aaa", "9999-9-"});
  return std::ranges::any_of(kStarts, [&](auto start) { return shape.starts_with(start); });
}

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";

/// A hash or a UUID, which may by chance look like a number or a date.
bool IsHex(std::string_view text) {
  const bool is_uuid = text.size() == 36 && text[8] == '-' && text[13] == '-' && text[23] == '-';
  return is_uuid || (text.size() >= 8 && text.size() % 2 == 0 &&
                     text.find_first_not_of("0123456789abcdefABCDEF") == text.npos &&
                     text.find_first_not_of(kDigits) != text.npos);
}

/// Such as jan-2024, "march 24" and apr2024, in lower case.
bool StartsWithMonth(std::string_view text) {
  const std::string_view word = text.substr(0, text.find_first_not_of(kLetters));
  const std::string_view rest = text.substr(word.size());
  const bool ends_word =
      rest.empty() || !IsAsciiDigit(rest[0]) || (rest.size() == 4 && StartsWithShape(rest, "2099"));
  return word.size() >= 3 && ends_word && std::ranges::any_of(kMonthNames, [&](auto month) {
           return EqualsIgnoreCase(month.substr(0, word.size()), word);
         });
}

/// Such as v9, rev-12 and 1.9.0, in lower case. Their numbers grow longer.
bool IsVersion(std::string_view text) {
  const std::string_view word = text.substr(0, text.find_first_not_of(kLetters));
  text.remove_prefix(word.size());
  if (!word.empty() && text.find_first_of(" ._-") == 0) text.remove_prefix(1);
  const std::string_view number = text.substr(0, text.find_first_not_of(kDigits));
  if (number.empty() || number.size() >= 8 || (number.size() > 1 && number[0] == '0')) return false;
  const std::string_view rest = text.substr(number.size());
  if (word.empty()) return StartsWithShape(rest, ".9") && std::ranges::count(rest, '.') >= 2;
  constexpr auto kWords = std::to_array<std::string_view>({"v", "ver", "version", "rev"});
  return std::ranges::count(kWords, word) > 0 && (rest.empty() || rest[0] == '.');
}

/// Such as q4-2024, "week 05 2024" and 4q24, in lower case. Their year comes last.
bool IsPeriodOfYear(std::string_view text) {
  if (text.size() <= 7 && (StartsWithShape(text, "9q-9") || StartsWithShape(text, "9q99")))
    return true;
  const std::string_view word = text.substr(0, text.find_first_not_of(kLetters));
  constexpr auto kWords =
      std::to_array<std::string_view>({"q", "h", "w", "cw", "kw", "wk", "week", "quarter"});
  const size_t period = std::min(text.find_first_of(kDigits), text.size());
  const size_t end = std::min(text.find_first_not_of(kDigits, period), text.size());
  return std::ranges::count(kWords, word) > 0 && period <= word.size() + 1 && end - period <= 2 &&
         text.size() >= end + 3 && text.size() <= end + 7 &&
         IsAllDigits(text.substr(text.size() - 2));
}

/// With one 9 for each run of digits.
std::string WithoutNumbers(std::string_view text) {
  std::string shape;
  for (const char c : text) {
    if (!IsAsciiDigit(c) || !shape.ends_with('9')) shape += IsAsciiDigit(c) ? '9' : c;
  }
  return shape;
}

// Shapes that WithoutNumbers never gives.
constexpr std::string_view kWrongShape = "99";
constexpr std::string_view kWholeShape = "99 whole";
constexpr std::string_view kTimeShape = "99 time";
constexpr std::string_view kZuluShape = "99 zulu";

bool HaveSameWidths(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](char x, char y) { return x == y || (IsAsciiDigit(x) && IsAsciiDigit(y)); });
}

/// Texts of one shape sort rightly if their numbers have the same widths. Empty if it always does.
std::string ShapeOf(std::string_view text) {
  const auto wrong_if = [](bool is_wrong) { return std::string(is_wrong ? kWrongShape : ""); };
  if (IsHex(text)) return "";
  if (IsAllDigits(text)) return std::string(kWholeShape);
  if (StartsWithShape(text, "9999-99-99")) {
    const auto date = ReadDate(text);
    if (!date || !date->has_time) return "";
    if (date->offset_seconds != 0 || HasMeridiem(text) || !StartsWithShape(text, "9999-99-99-99:"))
      return wrong_if(true);
    return std::string(text.ends_with('Z') ? kZuluShape : kTimeShape);
  }
  if (StartsWithShape(text, "99:99")) return wrong_if(HasMeridiem(text));
  NumberReader reader;
  if (NumberText number; ReadPlainNumber(text, number)) {
    const bool is_padded = number.whole.size() > 1 && number.whole[0] == '0';
    const bool keeps_width =
        !number.negative && number.exponent == 0 && (is_padded || number.whole.size() >= 8);
    return wrong_if(!keeps_width);
  }
  const std::string lower = ToLower(text.substr(0, 32));
  const bool has_meaning = reader.Read(text) != NumberReader::Fit::kNone || ReadDate(text) ||
                           ReadTimeOfDay(text) || LooksLikeDate(text) || StartsWithMonth(lower) ||
                           IsVersion(lower) || IsPeriodOfYear(lower);
  if (has_meaning || text.find_first_of(kDigits) == text.npos) return wrong_if(has_meaning);
  return WithoutNumbers(text);
}

}  // namespace

void TextSamples::Add(const arrow::StringArray& values) {
  std::string_view last;
  for (const auto text : values) {
    if (!text || text->empty()) continue;
    // Most values differ from the one before only in digits that have no bearing on their shape.
    const bool may_have_offset = text->find_first_of("+-", 11) != text->npos;
    if (!may_have_offset && HaveSameWidths(*text, last) && (*text)[0] == last[0]) continue;
    last = *text;
    Add(last);
  }
}

void TextSamples::Add(std::string_view value) {
  const std::string shape = ShapeOf(value);
  if (shape.empty()) return;
  if (by_shape.size() >= kMaxShapes && !shape.starts_with("99") && !by_shape.contains(shape))
    return;
  std::set<std::string>& kept = by_shape[shape];
  // Fractions of a second may come and go, but what parts the day from the time may not.
  const size_t length = shape == kTimeShape ? 11 : value.npos;
  const auto alike = std::ranges::find_if(kept, [&](std::string_view other) {
    return HaveSameWidths(other.substr(0, length), value.substr(0, length));
  });
  // The least is kept, which is a padded one if there is any.
  if (alike == kept.end() ? kept.size() > 1 : *alike <= value) return;
  if (alike != kept.end()) kept.erase(alike);
  kept.emplace(value);
}

std::string TextSamples::Misordered() const {
  for (const auto& [shape, values] : by_shape) {
    const std::string& least = *values.begin();
    if (values.size() > 1 && shape != kWrongShape)
      return fmt::format("{} beside {}", Excerpt(least), Excerpt(*values.rbegin()));
    const bool may_grow = least.size() == 1 || (least.size() < 8 && least[0] != '0');
    if (shape == kWrongShape || (shape == kWholeShape && may_grow)) return Excerpt(least);
  }
  return "";
}

}  // namespace parka
