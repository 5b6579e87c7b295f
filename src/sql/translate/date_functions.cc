// The date functions whose meaning depends on a pattern or a unit.

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

using enum Kind;

Value AsIfInUtc(const Value& local) {
  return {"make_timestamptz(epoch_us(" + local.sql + "))", kTimestamp};
}

// `usual` is the pattern of a call that gives none. With neither, it is a cast.
Value ParsedTime(const Application& call, const Type& type, std::string_view usual = "") {
  call.RequireCount(1, 2);
  const Value& value = call.args[0];
  if (call.args.size() == 1 && usual.empty())
    return Cast(value, type, call.at, CastMode::kExplicit);
  const Value pattern = call.args.size() == 2 ? call.As(1, kString) : TextValue(usual);
  const bool is_local = type.kind == kTimestampNtz;
  // Spark takes a zoneless time for one in UTC here.
  const Value time =
      value.type.kind == kTimestampNtz && !is_local ? AsIfInUtc(value)
      : value.type.is_datetime()
          ? value
          : Value{fmt::format("parka_parse_{}({}, {})", is_local ? "local" : "instant",
                              MayFail(Cast(value, kString, call.at).sql), pattern.sql),
                  is_local ? kTimestampNtz : kTimestamp};
  if (is_local && time.type != type) Refuse(call.at, "a pattern for a time that is not text");
  return Cast(Cast(time, is_local ? type : kTimestamp, call.at), type, call.at);
}

Value FormattedTime(const Value& time, const Value& pattern, Position at) {
  return {fmt::format("parka_format_instant({}, {})", Cast(time, kTimestamp, at).sql,
                      MayFail(Cast(pattern, kString, at).sql)),
          kString};
}

// The wall clock at the instant that the value stands for.
Value LocalTimeOf(const Value& time, Position at) {
  return Cast(Cast(time, kTimestamp, at), kTimestampNtz, at);
}

// The first spelling in the list that holds the unit.
std::string UnitOf(const Application& call, size_t index,
                   std::initializer_list<std::string_view> lists) {
  const std::string unit = ToLower(call.Literal(index));
  for (const std::string_view list : lists) {
    if (IsAmong(unit, list)) return std::string(list.substr(0, list.find(' ')));
  }
  Refuse(call.at, fmt::format("the unit '{}' in {}", unit, call.name));
}

Value Extract(const Application& call) {
  call.RequireCount(2, 2);
  const std::string unit = UnitOf(
      call, 0,
      {"year y years yr yrs", "quarter qtr", "month mon mons months", "weekofyear week w weeks",
       "day d days", "dayofweek dow", "dayofyear doy", "yearofweek", "dayofweek_iso dow_iso",
       "hour h hours hr hrs", "minute m min mins minutes", "second s sec seconds secs"});
  if (unit == "yearofweek" || unit == "dayofweek_iso") {
    return Typed(fmt::format("iso{}({})", unit[0] == 'y' ? "year" : "dow", call.As(1, kDate).sql),
                 kInt);
  }
  if (unit != "second") return Apply(unit, call.at, {call.args[1]});
  const Value& time = call.args[1];
  return Typed(
      fmt::format("microsecond({}) * 0.000001",
                  (time.type.kind == kTimestampNtz ? time : LocalTimeOf(time, call.at)).sql),
      Type::Decimal(8, 6));
}

struct TimeUnit {
  std::string_view name;
  /// One of these is 0.
  int months;
  int64_t micros;
};

constexpr auto kTimeUnits = std::to_array<TimeUnit>({
    {"year", 12, 0},
    {"quarter", 3, 0},
    {"month", 1, 0},
    {"week", 0, 604'800'000'000},
    {"day", 0, 86'400'000'000},
    {"hour", 0, 3'600'000'000},
    {"minute", 0, 60'000'000},
    {"second", 0, 1'000'000},
    {"millisecond", 0, 1'000},
    {"microsecond", 0, 1},
});

Value TimeInUnits(Application& call) {
  call.RequireCount(3, 3);
  std::string name = ToLower(call.Literal(0));
  if (name == "dayofyear" && call.name == "timestampadd") name = "day";
  const auto* unit = std::ranges::find(kTimeUnits, name, &TimeUnit::name);
  if (unit == kTimeUnits.end())
    Refuse(call.at, fmt::format("the unit '{}' in {}", call.Literal(0), call.name));
  const Value& end = call.args[2];
  if (call.name == "timestampadd") {
    const std::string count = call.As(1, kInt).sql;
    const Value interval =
        unit->months > 0
            ? Value{fmt::format("to_months({} * {})", count, unit->months), Type::Interval(0, 1)}
            : Value{fmt::format("to_microseconds({} * {}::BIGINT)", count, unit->micros),
                    Type::Interval(2, 5)};
    const Kind kind = end.type.kind == kTimestampNtz ? kTimestampNtz : kTimestamp;
    return Apply("+", call.at, {Cast(end, kind, call.at), interval});
  }
  const std::string from = LocalTimeOf(call.args[1], call.at).sql;
  const std::string to = LocalTimeOf(end, call.at).sql;
  return Typed(unit->months > 0
                   ? fmt::format("parka_months_apart({}, {}) // {}", from, to, unit->months)
                   : fmt::format("(epoch_us({}) - epoch_us({})) // {}", to, from, unit->micros),
               kLong);
}

Value FromSeconds(const Application& call) {
  call.RequireCount(1, 1);
  const Value& given = call.args[0];
  const Value seconds = given.type.is_numeric() ? given : Cast(given, kDouble, call.at);
  Value time = Cast(seconds, kTimestamp, call.at,
                    seconds.type.is_floating() ? CastMode::kTry : CastMode::kExplicit);
  if (seconds.type.scale > 6) {
    time.sql = fmt::format("CASE WHEN round({0}, 6) <> {0} THEN {1} ELSE {2} END", seconds.sql,
                           Raise("a timestamp has no more than 6 fraction digits"), time.sql);
  }
  return time;
}

Value Truncated(const Application& call) {
  const std::string unit = UnitOf(call, 0,
                                  {"year yyyy yy", "quarter", "month mm mon", "week", "day dd",
                                   "hour", "minute", "second", "millisecond", "microsecond"});
  const Value time = call.As(1, kTimestamp);
  const std::string local =
      fmt::format("date_trunc('{}', {})", unit, Cast(time, kTimestampNtz, call.at).sql);
  // Within a day, the time keeps its side of a clock change.
  const bool is_near = std::ranges::find(kTimeUnits, unit, &TimeUnit::name) >= &kTimeUnits[4];
  return {is_near ? fmt::format("parka_instant_near({}, {})", local, time.sql)
                  : "parka_instant(" + local + ")",
          kTimestamp};
}

// Whole months where the days agree or both end their months, and otherwise months of 31 days.
Value MonthsBetween(const Application& call) {
  call.RequireCount(2, 3);
  const std::string end = call.As(0, kTimestamp).sql;
  const std::string start = call.As(1, kTimestamp).sql;
  const auto local = [](const std::string& time) { return "parka_local(" + time + ")"; };
  const auto difference = [&](std::string_view of) {
    return fmt::format("(({}) - ({}))", fmt::format(fmt::runtime(of), local(end), end),
                       fmt::format(fmt::runtime(of), local(start), start));
  };
  std::string months = fmt::format(
      "{0} + CASE WHEN day({1}) = day({2}) OR (day({1}) = day(last_day(CAST({1} AS DATE))) AND "
      "day({2}) = day(last_day(CAST({2} AS DATE)))) THEN 0 ELSE {3} / 2678400e0 END",
      difference("year({0}) * 12 + month({0})"), local(end), local(start),
      difference("day({0}) * 86400 + "
                 "(epoch_us({1}) - epoch_us(parka_instant(date_trunc('day', {0})))) // 1000000"));
  if (call.args.size() == 2 || call.Literal(2) == "true")
    months = "floor((" + months + ") * 1e8 + 0.5) / 1e8";
  return Typed(months, kDouble);
}

Value MadeTime(const Application& call) {
  const bool is_local = call.name.ends_with("_ntz");
  call.RequireCount(6, is_local ? 6 : 7);
  Values fields;
  for (size_t i = 0; i < 5; ++i) fields.push_back(call.As(i, kInt));
  const std::string micros = Typed(call.As(5, Type::Decimal(16, 6)).sql + " * 1000000", kLong).sql;
  const Value local{
      fmt::format("parka_make_local({}, {})", JoinSql(fields), MayFail(Typed(micros, kString).sql)),
      kTimestampNtz};
  if (call.args.size() == 7)
    return Apply("to_utc_timestamp", call.at, {AsIfInUtc(local), call.args[6]});
  return is_local ? local : Cast(local, kTimestamp, call.at);
}

Value InOtherZone(const Application& call) {
  call.RequireCount(2, 3);
  const size_t last = call.args.size() - 1;
  const Value local = call.As(last, kTimestampNtz);
  const Value instant = last == 1
                            ? Cast(local, kTimestamp, call.at)
                            : Apply("to_utc_timestamp", call.at, {AsIfInUtc(local), call.args[0]});
  const Value moved = Apply("from_utc_timestamp", call.at, {instant, call.args[last - 1]});
  return {"make_timestamp(epoch_us(" + moved.sql + "))", kTimestampNtz};
}

Value TriedTime(const Application& call) {
  call.RequireCount(1, 2);
  if (call.args.size() == 1) return Cast(call.args[0], kTimestamp, call.at, CastMode::kTry);
  if (call.args[0].type.is_datetime()) return ParsedTime(call, kTimestamp);
  return {fmt::format("parka_try_parse_instant({}, {})", call.As(0, kString).sql,
                      MayFail(call.As(1, kString).sql)),
          kTimestamp};
}

}  // namespace

std::optional<Value> ApplyDateFunction(Application& call) {
  constexpr std::string_view kUsualPattern = "yyyy-MM-dd HH:mm:ss";
  const std::string& name = call.name;
  if (name == "to_date") return ParsedTime(call, kDate);
  if (name == "to_timestamp") return ParsedTime(call, kTimestamp);
  if (name == "to_timestamp_ntz") return ParsedTime(call, kTimestampNtz);
  if (name == "unix_timestamp") {
    return Typed("epoch_us(" + ParsedTime(call, kTimestamp, kUsualPattern).sql + ") // 1000000",
                 kLong);
  }
  if (name == "try_to_timestamp") return TriedTime(call);
  if (name == "make_timestamp" || name == "make_timestamp_ntz") return MadeTime(call);
  if (name == "convert_timezone") return InOtherZone(call);
  if (name == "timestamp_seconds") return FromSeconds(call);
  if (name == "from_unixtime") {
    call.RequireCount(1, 2);
    const Value time = Cast(call.As(0, kLong), kTimestamp, call.at, CastMode::kExplicit);
    return FormattedTime(time, call.args.size() == 2 ? call.args[1] : TextValue(kUsualPattern),
                         call.at);
  }
  if (name == "months_between") return MonthsBetween(call);
  if (name == "extract") return Extract(call);
  if (name == "timestampadd" || name == "timestampdiff") return TimeInUnits(call);
  if (name != "date_format" && name != "trunc" && name != "date_trunc") return std::nullopt;
  call.RequireCount(2, 2);
  if (name == "date_format") return FormattedTime(call.args[0], call.args[1], call.at);
  if (name == "date_trunc") return Truncated(call);
  return Typed(fmt::format("date_trunc('{}', {})",
                           UnitOf(call, 1, {"year yyyy yy", "quarter", "month mm mon", "week"}),
                           call.As(0, kDate).sql),
               kDate);
}

}  // namespace parka::sql
