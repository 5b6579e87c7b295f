// Functions of intervals, which compute on their count of months or microseconds.

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

using enum Kind;

Value IntervalOfCount(const std::string& count, const Type& type) {
  return {type.kind == kMonths ? "to_months(" + Typed(count, kInt).sql + ")"
                               : "to_microseconds(" + Typed(count, kLong).sql + ")",
          type};
}

Type WithAllFields(const Type& interval) {
  return interval.kind == kMonths ? Type::Interval(0, 1) : Type::Interval(2, 5);
}

// Fractions round half up.
Value ScaledInterval(const Application& call) {
  const Value count = CountOfInterval(call.args[0]);
  const Value factor = call.args[1].type.is_numeric() ? call.args[1] : call.As(1, kDouble);
  std::string sql;
  if (factor.type.is_floating()) {
    sql = "round(" + Apply(call.name, call.at, {count, factor}).sql + ")";
  } else {
    const std::string exact = fmt::format(
        "parka_{}({}, {}, {})", call.name == "*" ? "multiply" : "divide",
        Typed(count.sql, kString).sql, Typed(factor.sql, kString).sql, call.name == "*" ? 0 : 1);
    sql = Typed(exact, Type::Decimal(kMaxPrecision, 0)).sql;
    if (call.name == "/") {
      sql = fmt::format("CASE WHEN {} = 0 AND {} IS NOT NULL THEN {} ELSE {} END", factor.sql,
                        count.sql, Raise("division by zero"), sql);
    }
  }
  return IntervalOfCount(sql, WithAllFields(call.args[0].type));
}

Value FieldOfInterval(const Application& call) {
  struct Field {
    std::string_view names;
    std::string_view sql;
    Kind kind;
  };
  constexpr auto kFields = std::to_array<Field>({
      {"year y years yr yrs", "// 12", kInt},
      {"month mon mons months", "% 12", kByte},
      {"day d days", "// 86400000000", kInt},
      {"hour h hours hr hrs", "// 3600000000 % 24", kByte},
      {"minute m min mins minutes", "// 60000000 % 60", kByte},
      {"second s sec seconds secs", "% 60000000 * 0.000001", kDecimal},
  });
  const Type& type = call.args[1].type;
  for (int i = type.precision; i <= type.scale; ++i) {
    const Field& field = kFields[i];
    if (!IsAmong(ToLower(call.Literal(0)), field.names)) continue;
    return Typed(fmt::format("{} {}", CountOfInterval(call.args[1]).sql, field.sql),
                 field.kind == kDecimal ? Type::Decimal(8, 6) : Type(field.kind));
  }
  Fail(call.at, "{} has no field {}", SparkName(type), call.Literal(0));
}

Value AggregateOfIntervals(Application call) {
  const Type type = call.args[0].type;
  call.args[0] = CountOfInterval(call.args[0]);
  if (call.name == "sum") return IntervalOfCount(Apply(call).sql, type);
  if (call.name == "avg") {
    call.name = "sum";
    const Value total = IntervalOfCount(Apply(call).sql, type);
    call.name = "count";
    return Apply("try_divide", call.at, {total, Apply(call)});
  }
  // Spark cuts off the fraction of a percentile.
  const auto cut = [&](const Values& number, size_t) {
    return IntervalOfCount("trunc(" + number[0].sql + ")", WithAllFields(type));
  };
  const Value found = Apply(call);
  return found.type.is_nested() ? WithMembers(found, cut) : cut({found}, 0);
}

// Each argument is a number of some unit, of which `sizes` gives the months or microseconds.
Value SumOfUnits(const Application& call, std::initializer_list<int64_t> sizes, const Type& type) {
  call.RequireCount(0, sizes.size());
  std::string sql = "0";
  for (size_t i = 0; i < call.args.size(); ++i) {
    const int64_t size = sizes.begin()[i];
    const Type part = size == 1'000'000 ? Type::Decimal(18, 6) : Type(kInt);
    sql += fmt::format(" + CAST({} * {} AS BIGINT)",
                       Typed(call.As(i, part).sql, Type::Decimal(kMaxPrecision, 6)).sql, size);
  }
  return IntervalOfCount(sql, type);
}

Value TimeSequenceOf(Application& call) {
  call.RequireCount(2, 3);
  Values ends = {call.args[0], call.args[1]};
  const Type type = Unify(ends, call.at);
  const bool has_step = call.args.size() == 3;
  if (!type.is_datetime() || (has_step && !call.args[2].type.is_interval())) call.Mismatch();
  const Kind unit = has_step ? call.args[2].type.kind : kDays;
  if (type.kind == kDate && unit == kDayTime)
    Refuse(call.at, "a sequence of dates by hours, minutes or seconds");
  const std::string step =
      has_step ? CountOfInterval(call.args[2]).sql
               : fmt::format("if({}, -86400000000, 86400000000)", JoinSql(ends, " > "));
  const bool is_instant = type.kind == kTimestamp;
  const std::string times =
      fmt::format("CAST(parka_{}_sequence(epoch_us({}), epoch_us({}), {}, {}) AS BIGINT[])",
                  is_instant ? "instant" : "local", ends[0].sql, ends[1].sql, step,
                  MayFail(unit == kMonths ? "'months'" : "'microseconds'"));
  return Typed(EachOf(times, kLong,
                      [&](const Value& micros) {
                        return fmt::format("make_timestamp{}({})", is_instant ? "tz" : "",
                                           micros.sql);
                      }),
               Type::Array(type));
}

}  // namespace

Value CountOfInterval(const Value& interval) {
  if (interval.type.kind != kMonths) return {"epoch_us(" + interval.sql + ")", kLong};
  return Typed(
      Let(interval,
          [](const Value& held) { return fmt::format("year({0}) * 12 + month({0})", held.sql); }),
      kLong);
}

Value MovedByCalendar(const Value& time, bool subtracts, const Application& interval) {
  interval.RequireCount(0, 7);
  const Position at = interval.at;
  const Value zero{"0", kInt, true};
  Values parts = interval.args;
  parts.resize(7, zero);
  const auto apply = [&](const char* name, Values args) {
    return Apply(name, at, std::move(args));
  };
  const auto signed_part = [&](const Value& part) {
    return subtracts ? apply("negative", {part}) : part;
  };
  const Value months = signed_part(apply("make_ym_interval", {parts[0], parts[1]}));
  const Value days = signed_part(
      IntervalOfCount(fmt::format("({} * 7 + {}) * 86400000000", Cast(parts[2], kInt, at).sql,
                                  Cast(parts[3], kInt, at).sql),
                      Type::Interval(2, 2)));
  const std::string micros =
      CountOfInterval(signed_part(apply("make_dt_interval", {zero, parts[4], parts[5], parts[6]})))
          .sql;
  if (!time.type.is_datetime()) Refuse(at, "adding make_interval to " + SparkName(time.type));
  const Value moved = apply("+", {apply("+", {time, months}), days});
  if (time.type.kind == kDate) {
    return {fmt::format("CASE WHEN {0} = 0 THEN {1} WHEN {0} <> 0 THEN {2} END", micros, moved.sql,
                        Raise("hours, minutes and seconds cannot be added to a date")),
            kDate};
  }
  return {fmt::format("make_timestamp{}(epoch_us({}) + {})",
                      time.type.kind == kTimestamp ? "tz" : "", moved.sql, micros),
          time.type};
}

std::optional<Value> ApplyIntervalFunction(Application& call) {
  const std::string& name = call.name;
  Values& args = call.args;
  if (name == "make_ym_interval") return SumOfUnits(call, {12, 1}, Type::Interval(0, 1));
  if (name == "make_dt_interval") {
    return SumOfUnits(call, {86'400'000'000, 3'600'000'000, 60'000'000, 1'000'000},
                      Type::Interval(2, 5));
  }
  if (name == "make_interval")
    Refuse(call.at, "make_interval, other than added to or subtracted from a time,");
  if (args.empty()) return std::nullopt;
  if (name == "sequence" && args[0].type.is_datetime()) return TimeSequenceOf(call);
  if (args.size() == 2 && args[1].type.is_interval()) {
    if (name == "extract") return FieldOfInterval(call);
    if (name == "*") std::swap(args[0], args[1]);
  }
  const Type type = args[0].type;
  if (!type.is_interval()) return std::nullopt;
  if (args.size() == 2 && IsAmong(name, "* /")) return ScaledInterval(call);
  if (IsAmong(name, "try_sum try_avg")) Refuse(call.at, name + " of intervals");
  if (IsAmong(name, "sum avg median percentile")) return AggregateOfIntervals(call);
  if (!IsAmong(name, "abs negative positive sign div width_bucket")) return std::nullopt;
  for (size_t i = 0; i < std::min<size_t>(args.size(), 3); ++i) {
    if (!args[i].type.is_interval() || !CommonType(type, args[i].type)) call.Mismatch();
  }
  for (Value& arg : args) arg = arg.type.is_interval() ? CountOfInterval(arg) : arg;
  const Value number = Apply(call);
  return IsAmong(name, "abs negative positive") ? IntervalOfCount(number.sql, type) : number;
}

}  // namespace parka::sql
