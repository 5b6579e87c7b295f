#include "types/spark_date_pattern.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "types/spark_values.h"
#include "types/text_cursor.h"

namespace parka::spark {
namespace {

constexpr size_t kAnyWidth = 18;
// The letters that are supported, and how often each may repeat.
constexpr std::string_view kPatternLetters = "GyMLdDEFQqahHkKmsSVXxZO";
constexpr std::string_view kMostRepeats = "46442341441222222925554";

// The words of a part that is no number, for its values from FirstValueOf.
std::vector<std::string_view> WordsOf(char letter, size_t count) {
  if (letter == 'a') return {"AM", "PM"};
  if (letter == 'G' && count == 4) return {"Before Christ", "Anno Domini"};
  if (letter == 'G') return {"BC", "AD"};
  if (letter == 'Q' && count == 4)
    return {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"};
  if (letter == 'Q') return {"Q1", "Q2", "Q3", "Q4"};
  std::vector<std::string_view> words(kMonthNames.begin(), kMonthNames.end());
  if (letter == 'E') words.assign(kWeekdayNames.begin(), kWeekdayNames.end());
  for (std::string_view& word : words) word = word.substr(0, count == 4 ? word.size() : 3);
  return words;
}

int FirstValueOf(char letter) { return letter == 'a' || letter == 'G' ? 0 : 1; }

bool IsOffsetLetter(char letter) {
  return std::string_view("XxZO").find(letter) != std::string_view::npos;
}

std::string FormatOffset(char letter, size_t count, int64_t offset) {
  std::string text = OffsetText(offset);
  if (letter == 'O' || (letter == 'Z' && count == 4)) {
    if (count == 1 && text.substr(3) == ":00") text.resize(3);
    if (count == 1 && text[1] == '0') text.erase(1, 1);
    return offset == 0 ? "GMT" : "GMT" + text;
  }
  if (offset == 0 && (letter == 'X' || (letter == 'Z' && count == 5))) return "Z";
  if (letter == 'Z' && count < 4) count = 2;
  if (count < 4) text.resize(count == 1 && text.substr(4, 2) == "00" ? 3 : 6);
  if (count != 3 && count != 5) std::erase(text, ':');
  return text;
}

int64_t FieldOfTime(char letter, const CivilTime& time) {
  if (letter == 'G') return time.date.year > 0 ? 1 : 0;
  if (letter == 'F') return ((time.date.day - 1) % 7) + 1;
  return letter == 'Q' ? (time.date.month + 2) / 3 : time.Field(letter);
}

}  // namespace

std::pair<size_t, size_t> DatePattern::Part::Widths() const {
  if (letter == 'y') return {count, count == 2 ? 2 : kAnyWidth};
  if (letter == 'D' && count > 1) return {count, 3};
  if (std::string_view("MdDFQhHkKms").find(letter) == std::string_view::npos || count > 2)
    return {};
  return {count, count == 1 ? kAnyWidth : 2};
}

void DatePattern::AddLetters(char letter, size_t count) {
  const size_t known = kPatternLetters.find(letter);
  if (known == std::string_view::npos || count > static_cast<size_t>(kMostRepeats[known] - '0') ||
      (letter == 'V' && count == 1) || (letter == 'O' && count % 3 != 1)) {
    FailQuery("'{}' in a date pattern is not supported", std::string(count, letter));
  }
  has_era_ |= letter == 'G';
  parts_.push_back({letter == 'L' ? 'M' : letter == 'q' ? 'Q' : letter, count});
}

DatePattern::DatePattern(std::string_view pattern) {
  int depth = 0;
  for (size_t at = 0; at < pattern.size();) {
    const char c = pattern[at];
    size_t end = at + 1;
    if (std::isalpha(static_cast<unsigned char>(c)) != 0) {
      end = std::min(pattern.find_first_not_of(c, at), pattern.size());
      AddLetters(c, end - at);
    } else if (c == '\'') {
      std::string& text = parts_.emplace_back().literal;
      for (; end < pattern.size() && (pattern[end] != c || pattern.substr(end, 2) == "''"); ++end)
        text += pattern[pattern[end] == c ? end++ : end];
      if (end++ == pattern.size()) FailQuery("a quote in the date pattern is never closed");
      if (text.empty()) text = "'";
    } else if (c == '[' || c == ']') {
      parts_.push_back({c});
      depth += c == '[' ? 1 : -1;
    } else {
      parts_.push_back({.literal = std::string(1, c)});
    }
    if (depth < 0 || depth > 20 || c == '{' || c == '}' || c == '#')
      FailQuery("{} cannot stand here in a date pattern", c);
    at = end;
  }
}

std::string DatePattern::Format(int64_t time, Zone* zone) const {
  const int64_t local = zone == nullptr ? time : zone->LocalOf(time);
  const CivilTime civil = CivilTime::Of(local);
  std::string text;
  for (const Part& part : parts_) {
    const auto& [letter, count, literal] = part;
    if (count == 0) {
      text += literal;
    } else if (letter == 'y') {
      const int64_t year = has_era_ && civil.date.year < 1 ? 1 - civil.date.year : civil.date.year;
      const std::string digits =
          fmt::format("{:0{}}", count == 2 ? std::abs(year) % 100 : std::abs(year), count);
      text += count == 2 ? "" : year < 0 ? "-" : count >= 4 && digits.size() > count ? "+" : "";
      text += digits;
    } else if (letter == 'S') {
      text += fmt::format("{:06}000", civil.micros).substr(0, count);
    } else if (letter == 'V' || IsOffsetLetter(letter)) {
      if (zone == nullptr) FailQuery("a zoneless time has no {}", letter);
      text += letter == 'V' ? zone->id() : FormatOffset(letter, count, local - time);
    } else {
      const int64_t value = FieldOfTime(letter, civil);
      text += part.Widths().first > 0 ? fmt::format("{:0{}}", value, count)
                                      : WordsOf(letter, count)[value - FirstValueOf(letter)];
    }
  }
  return text;
}

class DatePattern::Reader {
 public:
  Reader(const DatePattern& pattern, std::string_view text)
      : parts_(pattern.parts_), has_era_(pattern.has_era_), in_(text) {}

  std::optional<WrittenTime> Run() {
    size_t at = 0;
    if (!ReadSection(at) || !in_.done()) return std::nullopt;
    const auto date = Date();
    const auto hour = Hour();
    if (!date || !hour) return std::nullopt;
    const CivilTime time{*date, *hour, Field('m').value_or(0), Field('s').value_or(0),
                         Field('S').value_or(0)};
    return time.Local() ? std::optional(WrittenTime{time, true, zone_}) : std::nullopt;
  }

 private:
  static constexpr std::string_view kFields = "GyMdDahHkKmsS";

  std::optional<int64_t>& Field(char letter) { return fields_[kFields.find(letter)]; }

  bool Set(char letter, int64_t value) {
    return std::exchange(Field(letter), value).value_or(value) == value;
  }

  // Leaves `at` on the bracket that ends the section. An optional one is read whole or not at all.
  bool ReadSection(size_t& at) {
    bool fits = true;
    for (; at < parts_.size() && parts_[at].letter != ']'; ++at) {
      if (parts_[at].letter != '[') {
        fits = fits && ReadPart(at);
        continue;
      }
      const auto before = std::tuple(in_, fields_, zone_);
      if (!ReadSection(++at)) std::tie(in_, fields_, zone_) = before;
    }
    return fits;
  }

  bool ReadPart(size_t at) {
    const auto& [letter, count, literal] = parts_[at];
    if (letter == 0) return in_.TakeWord(literal);
    if (IsOffsetLetter(letter) && letter != 'O' && (letter != 'Z' || count != 4))
      return ReadOffset(letter, count);
    if (kFields.find(letter) == std::string_view::npos)
      FailQuery("parsing '{}' in a date pattern is not supported", std::string(count, letter));
    if (parts_[at].Widths().first > 0) return ReadNumber(at);
    if (letter == 'S') {
      int64_t micros = 0;
      return TextCursor(in_.TakeBytes(std::min(count, in_.DigitsAhead()))).TakeFraction(6, micros) >
                 0 &&
             Set(letter, micros);
    }
    int64_t value = FirstValueOf(letter);
    for (const std::string_view word : WordsOf(letter, count)) {
      if (in_.TakeWord(word)) return Set(letter, value);
      ++value;
    }
    return false;
  }

  // A number of any width leaves their digits to the fixed ones that follow it at once.
  size_t DigitsToLeave(size_t at) const {
    size_t count = 0;
    while (++at < parts_.size()) {
      auto [least, most] = parts_[at].Widths();
      if (parts_[at].letter == 'S' && parts_[at].count == 1) least = most = 1;
      if (least == 0 || least != most) break;
      count += least;
    }
    return count;
  }

  bool ReadNumber(size_t at) {
    const Part& part = parts_[at];
    const auto [least, most] = part.Widths();
    const bool is_padded_year = part.letter == 'y' && part.count >= 4;
    const bool is_negative = most == kAnyWidth && in_.TakeWord("-");
    const bool has_plus = is_padded_year && !is_negative && in_.TakeWord("+");
    const size_t ahead = in_.DigitsAhead();
    const size_t width = std::clamp(ahead - std::min(ahead, DigitsToLeave(at)), least, most);
    if (ahead < least || (is_padded_year && !is_negative && has_plus != (width > least)))
      return false;
    const int64_t value = *ParseInt(in_.TakeBytes(width));
    if (is_negative) return part.letter == 'y' && value != 0 && Set('y', -value);
    return Set(part.letter, part.letter == 'y' && part.count == 2 ? 2000 + value : value);
  }

  bool ReadOffset(char letter, size_t count) {
    std::string offset = "Z";
    const bool takes_z = letter == 'X' || (letter == 'Z' && count == 5);
    if (letter == 'Z' && count < 4) count = 2;
    if (!takes_z || !in_.TakeWord("Z")) {
      offset = in_.TakeBytes(1);
      const std::string_view separator = count == 3 || count == 5 ? ":" : "";
      for (size_t parts = 0; parts < (count < 4 ? 2U : 3U); ++parts) {
        const TextCursor before = in_;
        if ((parts == 0 || in_.TakeWord(separator)) && in_.DigitsAhead() >= 2) {
          offset += in_.TakeBytes(2);
          continue;
        }
        in_ = before;
        if (parts < (count == 1 ? 1U : 2U)) return false;
      }
      if (offset[0] != '+' && offset[0] != '-') return false;
    }
    zone_ = Zone::Find(offset);
    return zone_.has_value();
  }

  std::optional<CivilDate> Date() {
    int64_t year = Field('y').value_or(1970);
    if (has_era_ && (!Field('G') || !Field('y') || year < 1)) return std::nullopt;
    if (Field('G') == 0) year = 1 - year;
    const CivilDate given{year, Field('M').value_or(1), Field('d').value_or(1)};
    if (!Field('D') || !given.Days()) return given;
    const CivilDate date = CivilDate::Of(*CivilDate{year}.Days() + *Field('D') - 1);
    const bool agrees = date.year == year && Field('M').value_or(date.month) == date.month &&
                        Field('d').value_or(date.day) == date.day;
    return agrees ? std::optional(date) : std::nullopt;
  }

  std::optional<int64_t> Hour() {
    if (const auto k = Field('k'); k && (*k < 1 || *k > 24 || !Set('H', *k % 24)))
      return std::nullopt;
    if (const auto h = Field('h'); h && (*h < 1 || *h > 12 || !Set('K', *h % 12)))
      return std::nullopt;
    if (Field('K') > 11) return std::nullopt;
    const auto hour = Field('H');
    if (!hour) return Field('K').value_or(0) + (12 * Field('a').value_or(0));
    return Set('a', *hour / 12) && Set('K', *hour % 12) ? hour : std::nullopt;
  }

  const std::vector<Part>& parts_;
  const bool has_era_;
  TextCursor in_;
  std::array<std::optional<int64_t>, kFields.size()> fields_;
  std::optional<Zone> zone_;
};

std::optional<WrittenTime> DatePattern::Parse(std::string_view text) const {
  return Reader(*this, text).Run();
}

}  // namespace parka::spark
