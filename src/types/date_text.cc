#include "types/date_text.h"

#include <utility>

#include "types/spark_calendar.h"
#include "types/text_cursor.h"

namespace parka {
namespace {

std::optional<int32_t> EpochDay(int year, int month, int day) {
  const auto days = spark::CivilDate{year, month, day}.Days();
  return days && std::in_range<int32_t>(*days) ? days : std::nullopt;
}

class DateScanner : public TextCursor {
 public:
  using TextCursor::TextCursor;

  bool Date(DateText& date) {
    int year = 0;
    int month = 0;
    int day = 0;
    const char sign = TakeOneOf("-+");
    if (sign != 0 || DigitsAhead() == 4) {
      if (!TakeNumber(4, 7, year)) return false;
      const char separator = TakeOneOf("-/.");
      if (separator == 0 || !(TakeNumber(1, 2, month) || MonthName(month)) || !Take(separator) ||
          !TakeNumber(1, 2, day)) {
        return false;
      }
    } else if (MonthName(month)) {
      Take('.');
      if (!Take(' ') || !TakeNumber(1, 2, day)) return false;
      Take(',');
      if (!Take(' ') || !TakeNumber(4, 4, year)) return false;
    } else {
      if (!TakeNumber(1, 2, day)) return false;
      const char separator = TakeOneOf("-/. ");
      const bool named = MonthName(month);
      if (separator == 0 || (!named && (separator == ' ' || !TakeNumber(1, 2, month))) ||
          !Take(separator) || !TakeNumber(4, 4, year)) {
        return false;
      }
      if (!named) {
        const int first = day;
        const int second = month;
        date.day_first = EpochDay(year, second, first);
        date.month_first = EpochDay(year, first, second);
        return date.day_first || date.month_first;
      }
    }
    date.day_first = date.month_first = EpochDay(sign == '-' ? -year : year, month, day);
    return date.day_first.has_value();
  }

  bool Time(int64_t& nanos) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    int fraction = 0;
    if (!TakeNumber(1, 2, hour) || !Take(':') || !TakeNumber(2, 2, minute)) return false;
    if (Take(':')) {
      if (!TakeNumber(2, 2, second)) return false;
      if (TakeOneOf(".,") && TakeFraction(9, fraction) == 0) return false;
    }
    SkipSpace();
    if (const bool afternoon = TakeWord("pm"); afternoon || TakeWord("am")) {
      if (hour < 1 || hour > 12) return false;
      hour = hour % 12 + (afternoon ? 12 : 0);
    }
    nanos = (hour * 3600 + minute * 60 + second) * int64_t{1'000'000'000} + fraction;
    return hour < 24 && minute < 60 && second < 60;
  }

  /// An absent offset is zero.
  bool Offset(int& seconds) {
    SkipSpace();
    if (TakeWord("z")) return true;
    if (!TakeWord("utc")) TakeWord("gmt");
    const char sign = TakeOneOf("+-");
    if (sign == 0) return true;
    int hours = 0;
    int minutes = 0;
    if (TakeNumber(4, 4, hours)) {
      minutes = hours % 100;
      hours /= 100;
    } else if (!TakeNumber(1, 2, hours) || (Take(':') && !TakeNumber(2, 2, minutes))) {
      return false;
    }
    seconds = (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
    return hours <= 18 && minutes < 60;
  }

 private:
  // Newer formatters put a narrow no-break space before AM and PM.
  void SkipSpace() {
    if (!Take(' ')) TakeWord("\u202F");
  }

  bool MonthName(int& month) {
    if (done() || IsAsciiDigit(rest()[0])) return false;
    for (month = 1; month <= 12; ++month) {
      const std::string_view name = kMonthNames[month - 1];
      if (TakeWord(name) || (month == 9 && TakeWord("sept")) || TakeWord(name.substr(0, 3)))
        return true;
    }
    return false;
  }
};

}  // namespace

[[gnu::flatten]] std::optional<DateText> ReadDate(std::string_view text) {
  DateScanner scanner(text);
  DateText date;
  if (!scanner.Date(date)) return std::nullopt;
  if (scanner.done()) return date;
  if (!scanner.Take('T')) {
    scanner.Take(',');
    if (!scanner.Take(' ')) return std::nullopt;
  }
  date.has_time = true;
  if (!scanner.Time(date.nanos)) return std::nullopt;
  date.has_offset = !scanner.done();
  if (!scanner.Offset(date.offset_seconds) || !scanner.done()) return std::nullopt;
  return date;
}

std::optional<int64_t> ReadTimeOfDay(std::string_view text) {
  DateScanner scanner(text);
  int64_t nanos = 0;
  if (!scanner.Time(nanos) || !scanner.done()) return std::nullopt;
  return nanos;
}

}  // namespace parka
