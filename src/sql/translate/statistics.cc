// The aggregates that a row of the function table cannot describe.

#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

using enum Kind;

// The mean of one argument, over the rows that have both.
Value MeanOfPairs(Application call) {
  call.RequireCount(2, 2);
  const size_t wanted = call.name == "regr_avgx" ? 1 : 0;
  Value value = call.args[wanted];
  value.sql =
      fmt::format("CASE WHEN {} IS NOT NULL THEN {} END", call.args[1 - wanted].sql, value.sql);
  call.name = "avg";
  call.args = {value};
  return Apply(call);
}

// From the deviations, because DuckDB's sums of powers lose the digits of close values.
Value StandardMoment(Application call) {
  call.RequireCount(1, 1);
  const bool is_third = call.name == "skewness";
  call.name = "collect_list";
  call.args[0] = call.As(0, kDouble);
  const auto sum = [](int power) {
    return fmt::format("list_sum(list_transform(d, lambda e: pow(e, {})))", power);
  };
  const std::string moment =
      is_third ? fmt::format("sqrt(len(d)) * {} / sqrt(pow({}, 3))", sum(3), sum(2))
               : fmt::format("len(d) * {} / pow({}, 2) - 3", sum(4), sum(2));
  return Typed(fmt::format("list_transform([{}], lambda l: CASE WHEN list_min(l) < list_max(l) OR "
                           "NOT isfinite(l[1]) THEN list_transform([list_transform([list_avg(l)], "
                           "lambda m: list_transform(l, lambda e: e - m))[1]], lambda d: {})[1] "
                           "END)[1]",
                           Apply(call).sql, moment),
               kDouble);
}

}  // namespace

std::optional<Value> ApplyStatistic(Application& call) {
  if (IsAmong(call.name, "regr_avgx regr_avgy")) return MeanOfPairs(call);
  if (IsAmong(call.name, "skewness kurtosis")) return StandardMoment(call);
  return std::nullopt;
}

}  // namespace parka::sql
