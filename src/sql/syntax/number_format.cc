#include "sql/syntax/number_format.h"

#include <algorithm>

#include "base/text.h"
#include "sql/syntax/type.h"
#include "types/text_cursor.h"

namespace parka::sql {
namespace {

using Sign = NumberFormat::Sign;

Sign TakeSignMark(TextCursor& in) {
  if (in.Take('S')) return Sign::kAlways;
  return in.TakeWord("MI") ? Sign::kMinus : Sign::kNone;
}

int TakePlaces(TextCursor& in) {
  return static_cast<int>(in.TakeBytes(in.rest().find_first_not_of("09")).size());
}

bool TakeMinus(TextCursor& in, Sign sign) {
  if (sign == Sign::kAlways && in.Take('+')) return false;
  return (sign == Sign::kAlways || sign == Sign::kMinus) && in.Take('-');
}

// Adds the digits to `number`, and gives the size of each run between commas.
std::vector<int> TakeGroups(TextCursor& in, std::string& number) {
  std::vector<int> sizes = {0};
  while (const char c = in.TakeOneOf("0123456789, \t\n\v\f\r\x1c\x1d\x1e\x1f")) {
    if (c == ',') sizes.push_back(0);
    if (!IsAsciiDigit(c)) continue;
    number += c;
    ++sizes.back();
  }
  return sizes;
}

// A sign stays next to the first digit.
void AddBlank(std::string& text) { text.insert(text.find_last_not_of("+-<") + 1, " "); }

// And next to the last.
void AddSign(std::string& text, char sign) { text.insert(text.find_last_not_of(' ') + 1, 1, sign); }

void BlankLonePoint(std::string& text) {
  const size_t point = text.find('.');
  if (point != std::string::npos && (point + 1 == text.size() || text[point + 1] == ' '))
    text[point] = ' ';
}

void WriteSign(std::string& text, Sign sign, bool negative) {
  if (sign == Sign::kNone) return;
  if (negative || sign != Sign::kMinus) BlankLonePoint(text);
  if (negative) return AddSign(text, sign == Sign::kBrackets ? '>' : '-');
  if (sign == Sign::kAlways) return AddSign(text, '+');
  text += sign == Sign::kBrackets ? "  " : " ";
}

}  // namespace

std::optional<NumberFormat> NumberFormat::Parse(std::string_view spelling) {
  const std::string text = ToUpper(spelling);
  TextCursor in(text);
  NumberFormat format{.before = TakeSignMark(in), .has_dollar = in.Take('$')};
  for (bool more = in.rest().find_first_of("09") == 0; more; more = in.TakeOneOf(",G") != 0) {
    const bool has_zeros = in.rest().starts_with('0');
    const int size = TakePlaces(in);
    if (size == 0) return std::nullopt;
    format.groups.push_back({size, has_zeros});
    format.precision += size;
  }
  format.has_point = in.TakeOneOf(".D") != 0;
  format.scale = TakePlaces(in);
  format.precision += format.scale;
  format.after = in.TakeWord("PR") ? Sign::kBrackets : TakeSignMark(in);
  const bool repeats_sign = format.before != Sign::kNone && format.before == format.after;
  if (!in.done() || repeats_sign || format.precision == 0 || format.precision > kMaxPrecision)
    return std::nullopt;
  return format;
}

std::optional<std::string> NumberFormat::Read(std::string_view text) const {
  TextCursor in(text);
  const bool has_brackets = after == Sign::kBrackets && in.Take('<');
  bool negative = has_brackets != TakeMinus(in, before);
  if (has_dollar && !in.done() && !in.Take('$')) return std::nullopt;
  std::string number;
  if (!groups.empty()) {
    std::vector<int> sizes = TakeGroups(in, number);
    if (sizes.size() > groups.size()) return std::nullopt;
    sizes.insert(sizes.begin(), groups.size() - sizes.size(), 0);
    for (size_t i = 0; i < groups.size(); ++i) {
      if (groups[i].has_zeros ? sizes[i] != groups[i].size : sizes[i] > groups[i].size)
        return std::nullopt;
    }
  }
  if (has_point && in.Take('.')) number += '.';
  if (scale > 0) {
    const std::vector<int> sizes = TakeGroups(in, number);
    if (sizes.size() > 1 || sizes[0] > scale) return std::nullopt;
  }
  negative ^= TakeMinus(in, after);
  if ((has_brackets && !in.Take('>')) || !in.done()) return std::nullopt;
  // Spark 3.5 takes a text without digits for zero, but fails on it where the format has no
  // fraction.
  if (scale == 0 && (number.empty() || number == ".")) return "";
  return (negative ? "-0" : "0") + number + (number.ends_with('.') ? "0" : "");
}

std::string NumberFormat::Write(std::string_view number) const {
  const bool negative = number.starts_with('-');
  const size_t point = std::min(number.find('.'), number.size());
  std::string whole(number.substr(0, point));
  std::string fraction(number.substr(std::min(point + 1, number.size())));
  whole.erase(0, whole.find_first_not_of("-0"));
  fraction.erase(fraction.find_last_not_of('0') + 1);
  const int places = precision - scale;
  if (std::ssize(whole) > places || std::ssize(fraction) > scale) {
    whole.assign(places, '#');
    fraction.assign(scale, '#');
  }
  whole.insert(0, places - whole.size(), ' ');
  fraction.resize(scale, '0');

  std::string text = negative && after == Sign::kBrackets ? "<" : "";
  WriteSign(text, before, negative);
  if (has_dollar) text += '$';
  size_t next = 0;
  for (const Group& group : groups) {
    if (next > 0) IsAsciiDigit(text.back()) ? text.push_back(',') : AddBlank(text);
    for (const char c : whole.substr(next, group.size))
      c == ' ' && !group.has_zeros ? AddBlank(text) : text.push_back(c == ' ' ? '0' : c);
    next += group.size;
  }
  if (has_point && text.ends_with(' ')) text.back() = '0';
  if (has_point) text += '.' + fraction;
  WriteSign(text, after, negative);
  BlankLonePoint(text);
  return text;
}

}  // namespace parka::sql
