#include "types/spark_calendar.h"

#include <fmt/compile.h>

#include "base/text.h"
#include "types/spark_values.h"
#include "types/text_cursor.h"
#include "types/value_text.h"

namespace parka::spark {
namespace {

// The calendar repeats itself after 400 years.
constexpr int64_t kDaysPerCycle = 146'097;

std::string_view WithoutAbbreviation(std::string_view name) {
  static const StringMap regions = {{"ACT", "Australia/Darwin"},
                                    {"AET", "Australia/Sydney"},
                                    {"AGT", "America/Argentina/Buenos_Aires"},
                                    {"ART", "Africa/Cairo"},
                                    {"AST", "America/Anchorage"},
                                    {"BET", "America/Sao_Paulo"},
                                    {"BST", "Asia/Dhaka"},
                                    {"CAT", "Africa/Harare"},
                                    {"CNT", "America/St_Johns"},
                                    {"CST", "America/Chicago"},
                                    {"CTT", "Asia/Shanghai"},
                                    {"EAT", "Africa/Addis_Ababa"},
                                    {"ECT", "Europe/Paris"},
                                    {"IET", "America/Indiana/Indianapolis"},
                                    {"IST", "Asia/Kolkata"},
                                    {"JST", "Asia/Tokyo"},
                                    {"MIT", "Pacific/Apia"},
                                    {"NET", "Asia/Yerevan"},
                                    {"NST", "Pacific/Auckland"},
                                    {"PLT", "Asia/Karachi"},
                                    {"PNT", "America/Phoenix"},
                                    {"PRT", "America/Puerto_Rico"},
                                    {"PST", "America/Los_Angeles"},
                                    {"SST", "Pacific/Guadalcanal"},
                                    {"VST", "Asia/Ho_Chi_Minh"},
                                    {"EST", "-05:00"},
                                    {"MST", "-07:00"},
                                    {"HST", "-10:00"}};
  const auto found = regions.find(name);
  return found == regions.end() ? name : found->second;
}

// A date may end after its year or its month.
bool TakeDate(TextCursor& in, int year_digits, CivilDate& date) {
  const bool is_negative = in.TakeOneOf("+-") == '-';
  if (!in.TakeNumber(4, year_digits, date.year)) return false;
  if (is_negative) date.year = -date.year;
  for (int64_t* part : {&date.month, &date.day}) {
    if (!in.done() && !(in.Take('-') && in.TakeNumber(1, 2, *part))) return false;
  }
  return true;
}

// +h, +hh, +h:m, +hh:mm:ss, +hhmm or +hhmmss.
std::optional<int64_t> ParseZoneOffset(std::string_view text) {
  TextCursor in(text.substr(1));
  int64_t hours = 0;
  int64_t minutes = 0;
  int64_t seconds = 0;
  if (in.DigitsAhead() == 4 || in.DigitsAhead() == 6) {
    for (int64_t* part : {&hours, &minutes, &seconds}) in.TakeDigits(2, *part);
  } else if (!in.TakeNumber(1, 2, hours) ||
             (in.Take(':') && (!in.TakeNumber(in.rest().size() == 1 ? 1 : 2, 2, minutes) ||
                               (in.Take(':') && !in.TakeNumber(2, 2, seconds))))) {
    return std::nullopt;
  }
  const int64_t total = (hours * 3600) + (minutes * 60) + seconds;
  if (!in.done() || minutes > 59 || seconds > 59 || total > 18 * 3600) return std::nullopt;
  return (text[0] == '-' ? -total : total) * kMicrosPerSecond;
}

Zone KnownZone(std::string_view name) {
  auto zone = Zone::Find(name);
  if (!zone) FailQuery("there is no time zone '{:.200}'; write it as +05:30 or Asia/Kolkata", name);
  return *std::move(zone);
}

}  // namespace

CivilDate CivilDate::Of(int64_t days) {
  const int64_t cycles = FloorDivide(days, kDaysPerCycle);
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(days - (cycles * kDaysPerCycle)))};
  return {static_cast<int>(date.year()) + (cycles * 400), static_cast<unsigned>(date.month()),
          static_cast<unsigned>(date.day())};
}

std::optional<int64_t> CivilDate::Days() const {
  if (month < 1 || month > 12 || day < 1 || day > 31 || std::abs(year) > 999'999'999)
    return std::nullopt;
  const auto date = std::chrono::year(static_cast<int>(year % 400)) / static_cast<int>(month) /
                    static_cast<int>(day);
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() + (year / 400 * kDaysPerCycle);
}

CivilTime CivilTime::Of(int64_t local) {
  const int64_t micros = ((local % kMicrosPerDay) + kMicrosPerDay) % kMicrosPerDay;
  const int64_t seconds = micros / kMicrosPerSecond;
  return {CivilDate::Of(FloorDivide(local, kMicrosPerDay)), seconds / 3600, seconds / 60 % 60,
          seconds % 60, micros % kMicrosPerSecond};
}

std::optional<int64_t> CivilTime::Local() const {
  const auto days = date.Days();
  if (!days || std::abs(*days) >= INT64_MAX / kMicrosPerDay || hour > 23 || minute > 59 ||
      second > 59) {
    return std::nullopt;
  }
  return (*days * kMicrosPerDay) + (((hour * 3600) + (minute * 60) + second) * kMicrosPerSecond) +
         micros;
}

int64_t CivilTime::Field(char letter) const {
  switch (letter) {
    case 'M':
      return date.month;
    case 'd':
      return date.day;
    case 'D':
      return *date.Days() - *CivilDate{date.year}.Days() + 1;
    case 'E':
      return (((*date.Days() % 7) + 10) % 7) + 1;
    case 'a':
      return hour / 12;
    case 'h':
      return ((hour + 11) % 12) + 1;
    case 'H':
      return hour;
    case 'k':
      return ((hour + 23) % 24) + 1;
    case 'K':
      return hour % 12;
    case 'm':
      return minute;
    default:
      return second;
  }
}

std::optional<Zone> Zone::Find(std::string_view name) {
  Zone zone;
  name = zone.id_ = WithoutAbbreviation(name);
  const std::string prefix(name.substr(0, name.find_first_of("+-")));
  if (name == "Z") return zone;
  if (!name.empty() && (prefix.empty() || prefix == "UTC" || prefix == "GMT" || prefix == "UT")) {
    const auto offset = name == prefix ? 0 : ParseZoneOffset(name.substr(prefix.size()));
    if (!offset) return std::nullopt;
    zone.fixed_offset_ = *offset;
    zone.id_ = prefix + (*offset != 0 ? OffsetText(*offset) : prefix.empty() ? "Z" : "");
    return zone;
  }
  const Result<TimeZone> region = TimeZone::Find(name);
  if (!region.ok()) return std::nullopt;
  zone.region_ = *region;
  return zone;
}

Zone& Zone::Named(std::string_view name) { return Remembered<Zone, KnownZone>(name); }

int64_t Zone::OffsetAt(int64_t instant) {
  if (!region_) return fixed_offset_;
  // No zone changed before the year 1570, and each has its last rules by 2370.
  constexpr int64_t kCycle = kDaysPerCycle * kMicrosPerDay;
  instant = instant > kCycle ? kCycle + (instant % kCycle) : std::max(instant, -kCycle);
  return region_->At(FloorDivide<int64_t>(instant, 1000)).offset_millis * 1000;
}

int64_t Zone::LocalOf(int64_t instant) { return AddMicros(instant, OffsetAt(instant)); }

int64_t Zone::InstantOf(int64_t local) {
  const int64_t before = OffsetAt(AddMicros(local, -kMicrosPerDay));
  const int64_t after = OffsetAt(AddMicros(local, kMicrosPerDay));
  const bool is_after = OffsetAt(local - before) != before && OffsetAt(local - after) == after;
  return local - (is_after ? after : before);
}

int64_t Zone::InstantOf(int64_t local, int64_t near) {
  const int64_t offset = OffsetAt(near);
  return OffsetAt(AddMicros(local, -offset)) == offset ? local - offset : InstantOf(local);
}

int64_t AddMicros(int64_t time, int64_t micros) {
  int64_t sum = 0;
  // DuckDB takes the ends of the range for infinities.
  if (__builtin_add_overflow(time, micros, &sum) || sum == INT64_MAX || sum <= -INT64_MAX)
    FailQuery("the time is out of range");
  return sum;
}

std::string OffsetText(int64_t offset) {
  const int64_t seconds = std::abs(offset) / kMicrosPerSecond;
  const std::string text =
      fmt::format("{}{:02}:{:02}", offset < 0 ? '-' : '+', seconds / 3600, seconds / 60 % 60);
  return seconds % 60 == 0 ? text : fmt::format("{}:{:02}", text, seconds % 60);
}

std::string DateText(int64_t days) {
  const auto [year, month, day] = CivilDate::Of(days);
  const std::string_view sign = year < 0 ? "-" : year > 9999 ? "+" : "";
  return fmt::format(FMT_COMPILE("{}{:04}-{:02}-{:02}"), sign, std::abs(year), month, day);
}

std::string TimeText(int64_t local) {
  const CivilTime time = CivilTime::Of(local);
  std::string fraction = fmt::format(".{:06}", time.micros);
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  return fmt::format("{} {:02}:{:02}:{:02}{}", DateText(FloorDivide(local, kMicrosPerDay)),
                     time.hour, time.minute, time.second, fraction);
}

std::optional<int32_t> ParseDate(std::string_view text) {
  TextCursor in(TrimControls(text));
  CivilDate date;
  if (!TakeDate(in, 7, date) || !(in.done() || in.TakeOneOf(" T"))) return std::nullopt;
  const auto days = date.Days();
  if (!days || std::abs(*days) >= INT32_MAX) return std::nullopt;
  return static_cast<int32_t>(*days);
}

std::optional<WrittenTime> ParseTime(std::string_view text) {
  text = TrimControls(text);
  TextCursor in(text);
  WrittenTime written;
  CivilTime& time = written.time;
  written.has_date = !in.Take('T') && text.find(':') > 2;
  if (written.has_date) {
    if (!TakeDate(in, 6, time.date)) return std::nullopt;
    if (in.done()) return written;
    if (!in.TakeOneOf(" T")) return std::nullopt;
  }
  if (!in.TakeNumber(1, 2, time.hour)) return std::nullopt;
  for (int64_t* part : {&time.minute, &time.second}) {
    if (in.done()) return written;
    if (!in.Take(':') || !in.TakeNumber(1, 2, *part)) return std::nullopt;
  }
  if (in.Take('.')) {
    in.TakeFraction(6, time.micros);
    in.TakeBytes(in.DigitsAhead());
  }
  if (in.done()) return written;
  written.zone = Remembered<std::optional<Zone>, Zone::Find>(TrimControls(in.rest()));
  return written.zone ? std::optional(std::move(written)) : std::nullopt;
}

}  // namespace parka::spark
