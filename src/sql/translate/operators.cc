// Comparisons and logic, and what they tell a scan.

#include <algorithm>
#include <array>

#include "sql/translate/casts.h"
#include "sql/translate/functions.h"
#include "sql/translate/ordering.h"

namespace parka::sql {
namespace {

using enum Kind;

bool IsExact(const Type& type) { return type.is_numeric() && !type.is_floating(); }

// Whether comparing the column in type `common` is comparing its stored values.
bool Prunes(const Value& column, const Type& common) {
  return column.origin.scan >= 0 && SuitsFilter(common) &&
         (column.type == common || (IsExact(column.type) && IsExact(common)) ||
          (column.type.kind == kDate && common.is_datetime()));
}

// What a filter compares the column with, in place of `constant`. To a filter a date is its
// midnight in UTC, and to SQL the start of that day in the session's zone.
std::string ConstantFor(const Value& column, const Value& constant, Position at) {
  if (column.type.kind != kDate || constant.type.kind != kTimestamp) return constant.sql;
  const Value day = Cast(constant, kDate, at);
  const auto start = [&](int days) {
    return Cast(Typed(fmt::format("{} + ({})", day.sql, days), kDate), kTimestamp, at).sql;
  };
  // Clocks have skipped whole days, and gone back over midnight. Then the scan gets no filter.
  return fmt::format(
      "CASE WHEN {1} >= {0} OR {2} > {0} OR {3} <= {0} THEN {4} "
      "ELSE {5} + to_hours(CAST({2} < {0} AS BIGINT)) END",
      constant.sql, start(-1), start(0), start(1), Raise("the days are out of order"),
      Cast(day, kTimestampNtz, at).sql);
}

Filter Compared(const Operand& left, std::string_view name, const Operand& right) {
  if (name == "<") return left < right;
  if (name == "<=") return left <= right;
  if (name == ">") return left > right;
  if (name == ">=") return left >= right;
  return name == "<>" ? left != right : left == right;
}

Value Compare(Application& call) {
  const Values given = call.args;
  const Type common = Unify(call.args, call.at);
  if (common.kind == kMap) call.Mismatch();
  if (common.is_nested() && call.name != "=" && call.name != "<>" && call.name != "<=>") {
    for (Value& operand : call.args) operand = SortKeyOf(operand, call.at);
  }
  const std::string name = call.name == "<=>" ? "IS NOT DISTINCT FROM" : call.name;
  Value result{fmt::format("({} {} {})", call.args[0].sql, name, call.args[1].sql), kBoolean};
  for (const size_t side : {0, 1}) {
    const Value& other = call.args[1 - side];
    if (!other.constant || !Prunes(given[side], common)) continue;
    const auto build = [column = Operand(given[side].origin.path), name = call.name,
                        side](auto values) {
      if (name != "<=>")
        return side == 0 ? Compared(column, name, values[0]) : Compared(values[0], name, column);
      const bool is_null = std::holds_alternative<std::monostate>(values[0].value);
      return is_null ? column.IsNull() : column == values[0] && !column.IsNull();
    };
    result.filters =
        BothWays({given[side].origin.scan, {ConstantFor(given[side], other, call.at)}, build});
  }
  return result;
}

Value InList(Application& call) {
  call.RequireCount(2, SIZE_MAX);
  const Value column = call.args[0];
  const Type common = Unify(call.args, call.at);
  const Values items(call.args.begin() + 1, call.args.end());
  Value result{fmt::format("({} IN ({}))", call.args[0].sql, JoinSql(items)), kBoolean};
  if (Prunes(column, common) && std::ranges::all_of(items, &Value::constant)) {
    ScanFilter filter{column.origin.scan};
    for (const Value& item : items) filter.constants.push_back(ConstantFor(column, item, call.at));
    filter.build = [path = column.origin.path](auto values) {
      return Operand(path).In({values.begin(), values.end()});
    };
    result.filters = BothWays(filter);
  }
  return result;
}

// Joins those of `parts` that are on the scan of `like`, and for its truth value. Empty if there
// are none.
std::optional<ScanFilter> JoinFilters(std::vector<ScanFilter> parts, const ScanFilter& like,
                                      Filter (*join)(const std::vector<Filter>&)) {
  std::erase_if(parts, [&](const ScanFilter& part) {
    return part.scan != like.scan || part.when != like.when;
  });
  if (parts.empty()) return std::nullopt;
  ScanFilter joined{.scan = like.scan, .when = like.when};
  for (const ScanFilter& part : parts) {
    joined.constants.insert(joined.constants.end(), part.constants.begin(), part.constants.end());
  }
  joined.build = [parts = std::move(parts), join](std::span<const Operand> values) {
    std::vector<Filter> terms;
    for (const ScanFilter& part : parts) {
      terms.push_back(part.build(values.first(part.constants.size())));
      values = values.subspan(part.constants.size());
    }
    return join(terms);
  };
  return joined;
}

// A filter that holds whichever term has the truth value of `like`. Empty if one says nothing of
// it.
std::optional<ScanFilter> AnyOf(const Values& terms, const ScanFilter& like) {
  std::vector<ScanFilter> parts;
  for (const Value& term : terms) {
    auto all = JoinFilters(term.filters, like, Filter::AllOf);
    if (!all) return std::nullopt;
    parts.push_back(*std::move(all));
  }
  return JoinFilters(std::move(parts), like, Filter::AnyOf);
}

Value Junction(Application& call) {
  call.RequireCount(1, SIZE_MAX);
  for (Value& term : call.args) term = Cast(term, kBoolean, call.at);
  Value result{"(" + JoinSql(call.args, " " + call.name + " ") + ")", kBoolean};
  // If AND is true then so is each term, and if it is false then some term is. OR is the reverse.
  const bool of_each = call.name == "and";
  for (const Value& term : call.args) {
    std::ranges::copy_if(term.filters, std::back_inserter(result.filters),
                         [&](const ScanFilter& filter) { return filter.when == of_each; });
  }
  const auto first = std::ranges::find(call.args[0].filters, !of_each, &ScanFilter::when);
  if (first == call.args[0].filters.end()) return result;
  if (auto any = AnyOf(call.args, *first)) result.filters.push_back(*std::move(any));
  return result;
}

Value Like(Application& call) {
  call.RequireCount(2, 3);
  Value text = Cast(call.args[0], kString, call.at);
  Value pattern = Cast(call.args[1], kString, call.at);
  const std::string escape = call.args.size() == 3 ? call.Literal(2) : "\\";
  if (std::ranges::count_if(escape, [](char c) { return (c & 0xc0) != 0x80; }) != 1)
    Fail(call.at, "ESCAPE takes one character");
  // DuckDB has its fast paths only for patterns without an escape.
  const bool is_plain = pattern.literal && pattern.literal->find(escape) == std::string::npos;
  if (call.name == "ilike") {
    for (Value* operand : {&text, &pattern}) *operand = Apply("lower", call.at, {*operand});
  }
  Value result{is_plain ? fmt::format("({} LIKE {})", text.sql, pattern.sql)
                        : fmt::format(R"(({} LIKE parka_like_pattern({}, {}) ESCAPE '\'))",
                                      text.sql, MayFail(pattern.sql), QuoteText(escape)),
               kBoolean};
  if (is_plain && call.name == "like" && text.origin.scan >= 0) {
    result.filters =
        BothWays(FixedFilter(text.origin, Operand(text.origin.path).Like(*pattern.literal)));
  }
  return result;
}

Value Case(Application& call) {
  if (call.args.size() < 3 || call.args.size() % 2 == 0) call.Mismatch();
  Values results;
  for (size_t i = 1; i < call.args.size(); i += 2) results.push_back(call.args[i]);
  results.push_back(call.args.back());
  Value result{"CASE", Unify(results, call.at)};
  for (size_t i = 0; i + 1 < results.size(); ++i) {
    result.sql += fmt::format(" WHEN {} THEN {}", Cast(call.args[2 * i], kBoolean, call.at).sql,
                              results[i].sql);
  }
  result.sql += " ELSE " + results.back().sql + " END";
  return result;
}

}  // namespace

bool SuitsFilter(const Type& type) {
  return IsExact(type) || type.kind == kBoolean || type.kind == kDouble || type.kind == kString ||
         type.is_datetime();
}

bool IsOperator(std::string_view name) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"in", "and", "or", "like", "ilike", "case", "if", "isnull", "isnotnull"});
  return name.find_first_not_of("<=>") == std::string_view::npos ||
         std::ranges::count(kWords, name) > 0;
}

std::optional<Value> ApplyOperator(Application& call) {
  const std::string& name = call.name;
  if (name.find_first_not_of("<=>") == std::string::npos) {
    call.RequireCount(2, 2);
    return Compare(call);
  }
  if (name == "in") return InList(call);
  if (name == "and" || name == "or") return Junction(call);
  if (name == "like" || name == "ilike") return Like(call);
  if (name == "case" || name == "if") return Case(call);
  if (name != "isnull" && name != "isnotnull") return std::nullopt;
  call.RequireCount(1, 1);
  const Value& value = call.args[0];
  const char* test = name == "isnull" ? "IS NULL" : "IS NOT NULL";
  Value result{fmt::format("({} {})", value.sql, test), kBoolean};
  if (value.origin.scan >= 0) {
    const Filter is_null = Operand(value.origin.path).IsNull();
    result.filters = BothWays(FixedFilter(value.origin, name == "isnull" ? is_null : !is_null));
  }
  return result;
}

}  // namespace parka::sql
