// Whatever depends on a time zone or a date pattern. DuckDB settles the hours of a clock change
// otherwise than Java, so it only ever computes with local times.

#include <array>

#include "base/host.h"
#include "base/text.h"
#include "sql/engine/scalar_function.h"
#include "types/spark_date_pattern.h"
#include "types/value_text.h"

namespace parka::sql {
namespace {

using spark::AddMicros, spark::CivilDate, spark::CivilTime, spark::DatePattern, spark::WrittenTime,
    spark::Zone, spark::kMicrosPerDay, spark::kMicrosPerSecond;

Zone& SessionZone(const RowCall& call) { return Zone::Named(call.context().time_zone); }

DatePattern CompiledPattern(std::string_view pattern) { return DatePattern(pattern); }

const DatePattern& PatternOf(const RowCall& call) {
  return Remembered<DatePattern, CompiledPattern>(call.Text(1));
}

std::optional<int64_t> InstantOfWritten(WrittenTime written, const RowCall& call) {
  Zone& zone = written.zone ? *written.zone : SessionZone(call);
  if (!written.has_date)
    written.time.date = CivilTime::Of(zone.LocalOf(SystemHost()->NowMs() * 1000)).date;
  const auto local = written.time.Local();
  return local ? std::optional(zone.InstantOf(*local)) : std::nullopt;
}

void ToInstant(RowCall& call) {
  const auto written = spark::ParseTime(call.Text(0));
  call.GiveConverted(written ? InstantOfWritten(*written, call) : std::nullopt);
}

void ToLocal(RowCall& call) {
  const auto written = spark::ParseTime(call.Text(0));
  call.GiveConverted(written && written->has_date ? written->time.Local() : std::nullopt);
}

WrittenTime ParsedByPattern(const RowCall& call) {
  auto written = PatternOf(call).Parse(call.Text(0));
  if (!written) FailQuery("'{:.200}' is no time of the form {}", call.Text(0), call.Text(1));
  return *std::move(written);
}

// Whole days follow the calendar across a clock change, and the rest is elapsed time.
void AddDayTime(RowCall& call) {
  Zone& zone = SessionZone(call);
  const int64_t start = call.Long(0);
  const int64_t rest = call.Long(1) % kMicrosPerDay;
  const int64_t local = AddMicros(zone.LocalOf(start), call.Long(1) - rest);
  call.Give(AddMicros(zone.InstantOf(local, start), rest));
}

// Takes a start, an end, and a step in months or else in microseconds. `zone` is null for local
// times. Each time is counted from the start, so that the end of a short month is not kept.
void TimeSequence(RowCall& call, Zone* zone) {
  constexpr size_t kMaxTimes = 10'000'000;
  const int64_t start = call.Long(0);
  const int64_t end = call.Long(1);
  const int64_t step = call.Long(2);
  const bool in_months = call.Text(3) == "months";
  if (start != end && (step == 0 || (step > 0) != (start < end)))
    FailQuery("the step of a sequence must lead to its end");
  const CivilTime first = CivilTime::Of(zone != nullptr ? zone->LocalOf(start) : start);
  std::vector<std::string> times = {std::to_string(start)};
  for (int64_t moved = step; start != end; moved = AddMicros(moved, step)) {
    const int64_t rest = in_months ? 0 : std::ssize(times) * (step % kMicrosPerDay);
    CivilTime day = first;
    if (in_months) {
      const int64_t month = (first.date.year * 12) + first.date.month - 1 + moved;
      day.date.year = FloorDivide(month, int64_t{12});
      day.date.month = month - (day.date.year * 12) + 1;
      while (day.date.day > 28 && !day.date.Days()) --day.date.day;
    }
    if (!day.Local()) FailQuery("the time is out of range");
    const int64_t local = AddMicros(*day.Local(), in_months ? 0 : moved - rest);
    const int64_t time = AddMicros(zone != nullptr ? zone->InstantOf(local, start) : local, rest);
    if (step > 0 ? time > end : time < end) break;
    if (times.size() == kMaxTimes) FailQuery("a sequence has at most {} times", kMaxTimes);
    times.push_back(std::to_string(time));
  }
  call.Give(times);
}

// Takes the year, the month, the day, the hour, the minute, and the microseconds as text.
void MakeLocal(RowCall& call) {
  const int64_t micros = ParseInt(call.Text(5)).value();
  const CivilTime time{{call.Int(0), call.Int(1), call.Int(2)}, call.Int(3), call.Int(4)};
  const auto minute = time.hour >= 0 && time.minute >= 0 ? time.Local() : std::nullopt;
  if (!minute || micros < 0 || micros > 60 * kMicrosPerSecond) {
    FailQuery("there is no time {}-{}-{} {}:{}:{}", time.date.year, time.date.month, time.date.day,
              time.hour, time.minute, static_cast<double>(micros) / kMicrosPerSecond);
  }
  call.Give(AddMicros(*minute, micros));
}

void TryParseInstant(RowCall& call) {
  const auto written = PatternOf(call).Parse(call.Text(0));
  call.Give(written ? InstantOfWritten(*written, call) : std::nullopt);
}

// The whole months from one local time to another. The end of a short month completes none.
void MonthsApart(RowCall& call) {
  const int64_t start = FloorDivide(call.Long(0), kMicrosPerDay);
  const int64_t days = (__int128_t{call.Long(1)} - call.Long(0)) / kMicrosPerDay;
  const auto packed = [](const CivilDate& date) {
    return (((date.year * 12) + date.month) * 32) + date.day;
  };
  call.Give((packed(CivilDate::Of(start + days)) - packed(CivilDate::Of(start))) / 32);
}

// Takes months or microseconds, and the first and last field: 0 is YEAR, and 5 is SECOND.
void IntervalText(RowCall& call) {
  constexpr auto kNames = std::to_array({"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"});
  constexpr auto kSizes = std::to_array<uint64_t>(
      {12, 1, kMicrosPerDay, 3600 * kMicrosPerSecond, 60 * kMicrosPerSecond, kMicrosPerSecond});
  const int first = call.Int(1);
  const int last = call.Int(2);
  auto rest = static_cast<uint64_t>(call.Long(0));
  std::string text = call.Long(0) < 0 ? "-" : "";
  if (call.Long(0) < 0) rest = -rest;
  for (int field = first; field <= last; ++field) {
    if (field > first) text += " -  ::"[field];
    text += fmt::format("{:0{}}", rest / kSizes[field], field > 2 ? 2 : 1);
    rest %= kSizes[field];
  }
  std::string fraction = fmt::format(".{:06}", last == 5 ? rest : 0);
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  call.Give(fmt::format("INTERVAL '{}{}' {}{}{}", text, fraction, kNames[first],
                        first == last ? "" : " TO ", first == last ? "" : kNames[last]));
}

constexpr auto kTimeFunctions = std::to_array<ScalarFunction>({
    {"local", "T", 'L', [](RowCall& call) { call.Give(SessionZone(call).LocalOf(call.Long(0))); }},
    {"instant", "L", 'T',
     [](RowCall& call) { call.Give(SessionZone(call).InstantOf(call.Long(0))); }},
    {"instant_near", "LT", 'T',
     [](RowCall& call) { call.Give(SessionZone(call).InstantOf(call.Long(0), call.Long(1))); }},
    {"from_utc", "Ts", 'T',
     [](RowCall& call) { call.Give(Zone::Named(call.Text(1)).LocalOf(call.Long(0))); }},
    {"to_utc", "Ts", 'T',
     [](RowCall& call) { call.Give(Zone::Named(call.Text(1)).InstantOf(call.Long(0))); }},
    {"add_day_time", "Tl", 'T', AddDayTime},
    {"instant_sequence", "llls", 'S',
     [](RowCall& call) { TimeSequence(call, &SessionZone(call)); }},
    {"local_sequence", "llls", 'S', [](RowCall& call) { TimeSequence(call, nullptr); }},
    {"make_local", "iiiiis", 'L', MakeLocal},
    {"try_parse_instant", "ss", 'T', TryParseInstant},
    {"months_apart", "LL", 'l', MonthsApart},
    {"to_date", "ss", 'D',
     [](RowCall& call) { call.GiveConverted(spark::ParseDate(call.Text(0))); }},
    {"to_instant", "ss", 'T', ToInstant},
    {"to_local", "ss", 'L', ToLocal},
    {"date_text", "D", 's', [](RowCall& call) { call.Give(spark::DateText(call.Int(0))); }},
    {"time_text", "L", 's', [](RowCall& call) { call.Give(spark::TimeText(call.Long(0))); }},
    {"interval_text", "lii", 's', IntervalText},
    {"format_instant", "Ts", 's',
     [](RowCall& call) { call.Give(PatternOf(call).Format(call.Long(0), &SessionZone(call))); }},
    {"format_local", "Ls", 's',
     [](RowCall& call) { call.Give(PatternOf(call).Format(call.Long(0), nullptr)); }},
    {"parse_instant", "ss", 'T',
     [](RowCall& call) { call.Give(InstantOfWritten(ParsedByPattern(call), call)); }},
    {"parse_local", "ss", 'L',
     [](RowCall& call) { call.Give(ParsedByPattern(call).time.Local()); }},
});

}  // namespace

std::span<const ScalarFunction> TimeFunctions() { return kTimeFunctions; }

}  // namespace parka::sql
