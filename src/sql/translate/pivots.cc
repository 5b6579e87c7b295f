// PIVOT and UNPIVOT.

#include <fmt/ranges.h>

#include <algorithm>

#include "sql/translate/casts.h"
#include "sql/translate/translator.h"

namespace parka::sql {
namespace {

Columns ColumnsBesides(Columns columns, const Names& used) {
  std::erase_if(columns, [&](const Column& column) {
    return column.hidden || std::ranges::count(used, column.value.sql) > 0;
  });
  return columns;
}

// An item of the IN list, as one expression for each column.
std::vector<ExprPtr> PartsOf(const SelectItem& item, size_t count) {
  const Expr& expr = *item.value;
  if (count == 1) return {item.value};
  if (expr.form != Expr::Form::kCall || expr.text != "struct" || expr.args.size() != count)
    Fail(expr.at, "this must be {} items in parentheses", count);
  return expr.args;
}

// Spark has a faster plan for these, in which even a count of no rows is null.
bool HasFixedWidth(const Column& aggregate) {
  return aggregate.value.type.is_numeric() || aggregate.value.type.kind == Kind::kBoolean;
}

}  // namespace

Relation Translator::TranslatePivot(const Source& source, Scope* outer) {
  const Position at = source.name.at;
  const Relation from = TranslateSource(*source.left, outer);
  const Query no_windows;
  Scope scope{from.columns, outer, &no_windows};
  const Values keys = BindAll(source.args, scope);
  scope.allows_aggregates = true;
  const auto bind_aggregates = [&] {
    Columns aggregates;
    for (const SelectItem& item : source.measures) {
      scope.ungrouped.clear();
      scope.aggregates = 0;
      aggregates.push_back({item.alias.empty() ? DefaultName(*item.value) : item.alias,
                            BindExpr(*item.value, scope)});
      if (scope.aggregates == 0 || scope.windows > 0 || !scope.ungrouped.empty())
        Fail(item.value->at, "PIVOT takes aggregates");
    }
    return aggregates;
  };
  const bool nulls_absent = std::ranges::all_of(bind_aggregates(), HasFixedWidth);
  scope.pivot_skips_nulls = !nulls_absent;
  Columns columns = ColumnsBesides(from.columns, scope.used);
  const Columns groups = columns;

  for (const SelectItem& item : source.cases) {
    const std::vector<ExprPtr> parts = PartsOf(item, keys.size());
    Values tests;
    Names texts;
    for (size_t i = 0; i < keys.size(); ++i) {
      const Value value = Bind(*parts[i], {});
      texts.push_back(Evaluate(Cast(value, Kind::kString, at, CastMode::kExplicit), parts[i]->at)
                          .value_or("null"));
      tests.push_back(
          Apply("<=>", at, {keys[i], Cast(value, keys[i].type, at, CastMode::kExplicit)}));
    }
    scope.pivot_test = JoinSql(tests, " AND ");
    const std::string label = !item.alias.empty() ? item.alias
                              : keys.size() == 1  ? texts[0]
                                                  : fmt::format("{{{}}}", fmt::join(texts, ", "));
    for (Column& column : bind_aggregates()) {
      column.name = source.measures.size() == 1 ? label : label + "_" + column.name;
      if (nulls_absent) {
        column.value.sql =
            fmt::format("CASE WHEN bool_or({}) THEN {} END", scope.pivot_test, column.value.sql);
      }
      columns.push_back(std::move(column));
    }
  }
  std::string rest = "FROM " + from.sql;
  for (size_t i = 0; i < groups.size(); ++i)
    rest += fmt::format("{}{}", i == 0 ? " GROUP BY " : ", ", i + 1);
  ForgetOrigins(columns);
  Relation rows = Nest(SelectColumns(std::move(columns), rest), source.alias);
  for (size_t i = 0; source.alias.empty() && i < groups.size(); ++i)
    rows.columns[i].qualifier = groups[i].qualifier;
  return rows;
}

Relation Translator::TranslateUnpivot(const Source& source, Scope* outer) {
  const Position at = source.name.at;
  const Relation from = TranslateSource(*source.left, outer);
  Scope scope{from.columns, outer};
  // The labels, and then the values of each new column.
  std::vector<Values> lists(source.column_aliases.size());
  for (const SelectItem& item : source.cases) {
    Names names;
    for (const ExprPtr& part : PartsOf(item, lists.size() - 1)) {
      if (part->form != Expr::Form::kColumn) Fail(part->at, "UNPIVOT takes columns");
      names.push_back(part->names.back());
      const Value& value = lists[names.size()].emplace_back(BindExpr(*part, scope));
      if (std::ranges::count(scope.used, value.sql) == 0)
        Fail(part->at, "UNPIVOT takes columns, not the fields of a struct");
    }
    lists[0].push_back(
        TextValue(item.alias.empty() ? fmt::format("{}", fmt::join(names, "_")) : item.alias));
  }
  Columns columns = ColumnsBesides(from.columns, scope.used);
  const Columns kept = columns;
  for (size_t i = 0; i < lists.size(); ++i) {
    const auto is_text = [](const Value& value) { return value.type.kind == Kind::kString; };
    const auto is_other = [&](const Value& value) {
      return !is_text(value) && value.type.kind != Kind::kNull;
    };
    if (std::ranges::any_of(lists[i], is_text) && std::ranges::any_of(lists[i], is_other))
      Fail(at, "the columns for {} mix text and other types", source.column_aliases[i]);
    const Value list = Apply("array", at, lists[i]);
    columns.push_back({source.column_aliases[i],
                       {.sql = "unnest(" + list.sql + ")",
                        .type = list.type.children[0],
                        .respelled_cells = list.respelled_cells}});
  }
  Relation rows = Nest(SelectColumns(std::move(columns), "FROM " + from.sql));
  Values present;
  for (size_t i = kept.size() + 1; i < rows.columns.size(); ++i)
    present.push_back({rows.columns[i].value.sql + " IS NOT NULL"});
  const std::string where = source.keeps_nulls ? "" : " WHERE " + JoinSql(present, " OR ");
  rows = Nest(SelectColumns(rows.columns, "FROM " + rows.sql + where), source.alias);
  for (size_t i = 0; source.alias.empty() && i < kept.size(); ++i)
    rows.columns[i].qualifier = kept[i].qualifier;
  return rows;
}

}  // namespace parka::sql
