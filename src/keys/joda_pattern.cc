#include "keys/joda_pattern.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "types/spark_calendar.h"
#include "types/text_cursor.h"

namespace parka {
namespace {

using spark::CivilDate, spark::CivilTime;
using PatternToken = JodaPattern::Token;

constexpr std::array<std::string_view, 2> kHalfDayNames = {"AM", "PM"};

bool IsOneOf(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

bool PrintsNumber(const PatternToken& token) {
  return IsOneOf(token.letter, "yYxweDdKhHkmsS") || (token.letter == 'M' && token.width <= 2);
}

std::vector<PatternToken> SplitPattern(std::string_view pattern) {
  std::vector<PatternToken> tokens;
  bool quoted = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (c == '\'' && pattern.substr(at + 1, 1) != "'") {
      quoted = !quoted;
    } else if (!quoted && ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'))) {
      const size_t end = std::min(pattern.find_first_not_of(c, at), pattern.size());
      tokens.push_back({.letter = c, .width = static_cast<int>(end - at)});
      at = end - 1;
    } else {
      if (tokens.empty() || tokens.back().letter != 0) tokens.emplace_back();
      tokens.back().literal += c;
      if (c == '\'') ++at;
    }
  }
  for (size_t i = 1; i < tokens.size(); ++i) tokens[i - 1].before_number = PrintsNumber(tokens[i]);
  return tokens;
}

/// The number that a pattern letter stands for.
int64_t ValueOfLetter(char letter, const CivilTime& time) {
  if (letter == 'y' || letter == 'Y') return time.date.year;
  if (letter == 'S') return time.micros / 1000;
  if (letter != 'x' && letter != 'w') return time.Field(letter == 'e' ? 'E' : letter);
  // A week belongs to the year of its Thursday.
  const CivilTime thursday{CivilDate::Of(*time.date.Days() + 4 - time.Field('E'))};
  return letter == 'x' ? thursday.date.year : (thursday.Field('D') + 6) / 7;
}

std::string FormatLetter(const PatternToken& token, int64_t value) {
  if (token.letter == 'a') return std::string(kHalfDayNames[value]);
  if (!PrintsNumber(token)) {
    const auto name = token.letter == 'M' ? kMonthNames[value - 1] : kWeekdayNames[value - 1];
    return std::string(token.width >= 4 ? name : name.substr(0, 3));
  }
  if (token.letter == 'S') {
    std::string digits = fmt::format("{:03}", value);
    digits.resize(token.width, '0');
    return digits;
  }
  if (token.width == 2 && IsOneOf(token.letter, "yYx")) value %= 100;
  return fmt::format("{:0{}}", value, token.width);
}

/// Joda reads "yy" as the year from 80 before this one to 19 after it.
int ExpandYear(int two_digits) {
  using std::chrono::days, std::chrono::system_clock;
  static const int first =
      CivilDate::Of(floor<days>(system_clock::now()).time_since_epoch().count()).year - 80;
  return first + (two_digits - first % 100 + 100) % 100;
}

/// Reads one text by one pattern: first its shape, then whether the numbers make a time.
class TimeReader : private TextCursor {
 public:
  using TextCursor::TextCursor;

  bool Read(const std::vector<PatternToken>& tokens) {
    return std::ranges::all_of(tokens, [&](const auto& token) { return ReadToken(token); }) &&
           done();
  }

  std::optional<ParsedTime> Time() const {
    CivilTime time = time_;
    const int64_t year = time.date.year;
    if (year < 1 || year > 9999 || time.hour < 0) return std::nullopt;
    if (day_of_year_ && time.date.Days()) {
      time.date = CivilDate::Of(*CivilDate{year}.Days() + *day_of_year_ - 1);
    }
    if (twelve_hour_) time.hour += 12 * half_day_;
    const auto local = time.Local();
    if (!local || time.date.year != year || (weekday_ && *weekday_ + 1 != time.Field('E'))) {
      return std::nullopt;
    }
    return ParsedTime{(*local / 1000) + millis_, offset_};
  }

 private:
  bool ReadName(std::span<const std::string_view> names, int64_t& index) {
    for (index = 0; index < std::ssize(names); ++index) {
      if (TakeWord(names[index]) || TakeWord(names[index].substr(0, 3))) return true;
    }
    return false;
  }

  bool ReadYear(const PatternToken& token) {
    int year = 0;
    const int count = TakeDigits(token.before_number ? std::min(token.width, 9) : 9, year);
    time_.date.year = token.width == 2 && count == 2 ? ExpandYear(year) : year;
    return count > 0;
  }

  bool ReadHour(char letter) {
    int hour = 0;
    if (TakeDigits(2, hour) == 0) return false;
    twelve_hour_ = letter == 'h' || letter == 'K';
    const int hours = twelve_hour_ ? 12 : 24;
    const int first = letter == 'h' || letter == 'k' ? 1 : 0;
    time_.hour = hour >= first && hour < first + hours ? hour % hours : -1;
    return true;
  }

  bool ReadOffset() {
    offset_ = 0;
    if (TakeWord("Z")) return true;
    const char sign = TakeOneOf("-+");
    int hours = 0;
    int minutes = 0;
    if (sign == 0 || TakeDigits(2, hours) != 2) return false;
    const bool colon = Take(':');
    const int count = TakeDigits(2, minutes);
    offset_ = (sign == '-' ? -1 : 1) * (hours * 60 + minutes) * kMillisPerMinute;
    return (count == 2 || (count == 0 && !colon)) && hours < 24 && minutes < 60;
  }

  bool ReadToken(const PatternToken& token) {
    switch (token.letter) {
      case 0:
        return TakeWord(token.literal);
      case 'y':
      case 'Y':
        return ReadYear(token);
      case 'M':
        if (token.width <= 2) return TakeDigits(2, time_.date.month) > 0;
        if (!ReadName(kMonthNames, time_.date.month)) return false;
        ++time_.date.month;
        return true;
      case 'd':
        return TakeDigits(2, time_.date.day) > 0;
      case 'D':
        return TakeDigits(3, day_of_year_.emplace()) > 0;
      case 'E':
        return ReadName(kWeekdayNames, weekday_.emplace());
      case 'a':
        return ReadName(kHalfDayNames, half_day_);
      case 'm':
        return TakeDigits(2, time_.minute) > 0;
      case 's':
        return TakeDigits(2, time_.second) > 0;
      case 'S': {
        // Joda reads finer digits, and drops them.
        const size_t digits =
            std::min<size_t>({DigitsAhead(), 12, static_cast<size_t>(token.width)});
        return TextCursor(TakeBytes(digits)).TakeFraction(3, millis_) > 0;
      }
      case 'Z':
        return ReadOffset();
      default:
        return ReadHour(token.letter);
    }
  }

  CivilTime time_;
  int millis_ = 0;
  int64_t half_day_ = 0;
  bool twelve_hour_ = true;
  std::optional<int> day_of_year_;
  std::optional<int64_t> weekday_;  ///< From 0 for Monday.
  std::optional<int64_t> offset_;
};

}  // namespace

Result<JodaPattern> JodaPattern::Compile(std::string_view pattern, Use use) {
  JodaPattern compiled;
  compiled.tokens_ = SplitPattern(pattern);
  if (compiled.tokens_.empty()) return Invalid("the date pattern is empty");
  const std::string_view known = use == Use::kParse ? "yYMdDEaKhHkmsSZ" : "yYMdDEaKhHkmsSZxwe";
  bool has_year = false;
  for (const Token& token : compiled.tokens_) {
    has_year = has_year || IsOneOf(token.letter, "yY");
    if (token.letter != 0 &&
        (!IsOneOf(token.letter, known) || (token.letter == 'Z' && token.width > 2))) {
      return Unsupported("{} in the date pattern {} is not supported; quote it if it is text",
                         std::string(token.width, token.letter), pattern);
    }
  }
  if (use == Use::kParse && !has_year) return Invalid("the date pattern {} has no year", pattern);
  return compiled;
}

std::optional<ParsedTime> JodaPattern::Parse(std::span<const JodaPattern> patterns,
                                             std::string_view text) {
  for (const JodaPattern& pattern : patterns) {
    if (TimeReader reader(text); reader.Read(pattern.tokens_)) return reader.Time();
  }
  return std::nullopt;
}

std::string JodaPattern::Format(ZonedTime time) const {
  const CivilTime civil = CivilTime::Of(time.local_millis * 1000);
  std::string text;
  for (const Token& token : tokens_) {
    if (token.letter == 0) {
      text += token.literal;
    } else if (token.letter == 'Z') {
      const int64_t minutes = std::abs(time.offset_millis) / kMillisPerMinute;
      text += fmt::format("{}{:02}{}{:02}", time.offset_millis < 0 ? '-' : '+', minutes / 60,
                          token.width == 2 ? ":" : "", minutes % 60);
    } else {
      text += FormatLetter(token, ValueOfLetter(token.letter, civil));
    }
  }
  return text;
}

int64_t JodaPattern::resolution_millis() const {
  const auto shows = [&](std::string_view letters) {
    return std::ranges::any_of(tokens_, [&](const Token& t) { return IsOneOf(t.letter, letters); });
  };
  if (shows("S")) return 1;
  if (shows("s")) return 1000;
  if (shows("m")) return kMillisPerMinute;
  return shows("aKhHk") ? kMillisPerHour : kMillisPerDay;
}

}  // namespace parka
