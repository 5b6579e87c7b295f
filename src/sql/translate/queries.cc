// SELECT, VALUES and set operations.

#include <algorithm>
#include <utility>

#include "sql/translate/casts.h"
#include "sql/translate/ordering.h"
#include "sql/translate/translator.h"

namespace parka::sql {
namespace {

// The zero-based item that a bare integer stands for in GROUP BY and ORDER BY.
std::optional<size_t> OrdinalOf(const Expr& expr, size_t items) {
  if (expr.form != Expr::Form::kLiteral || expr.type.kind != Kind::kInt) return std::nullopt;
  const int64_t number = *ParseInt(expr.text);
  if (number < 1 || number > static_cast<int64_t>(items))
    Fail(expr.at, "the SELECT list has no item {}", number);
  return number - 1;
}

// Casts each column of the rows to its common type.
void UnifyColumns(std::vector<Values>& rows, Position at) {
  for (const Values& row : rows) {
    if (row.size() != rows[0].size())
      Fail(at, "some rows have {} columns and some {}", rows[0].size(), row.size());
  }
  for (size_t i = 0; i < rows[0].size(); ++i) {
    Values column;
    column.reserve(rows.size());
    for (Values& row : rows) column.push_back(std::move(row[i]));
    auto cells = column[0].respelled_cells;
    for (Value& value : column) cells.merge(value.respelled_cells);
    Unify(column, at);
    for (size_t row = 0; row < rows.size(); ++row) rows[row][i] = std::move(column[row]);
    rows[0][i].respelled_cells = std::move(cells);
  }
}

}  // namespace

void RenameColumns(Columns& columns, const Names& names, Position at) {
  const size_t count =
      columns.size() - std::ranges::count(columns, kInputFileColumn, &Column::name);
  if (!names.empty() && names.size() != count)
    Fail(at, "there are {} names for {} columns", names.size(), count);
  for (size_t i = 0; i < names.size(); ++i) columns[i].name = names[i];
}

void ForgetOrigins(Columns& columns) {
  for (Column& column : columns) column.value.origin = {};
}

Relation Translator::Nest(const Selection& selection, const std::string& qualifier) {
  const int alias = next_alias_++;
  Relation relation{fmt::format("({}) r{}", selection.sql, alias)};
  for (const Column& column : selection.columns) {
    const Value value{.sql = fmt::format("r{}.c{}", alias, relation.columns.size()),
                      .type = column.value.type,
                      .origin = column.value.origin,
                      .respelled_cells = column.value.respelled_cells};
    relation.columns.push_back({column.name, value, qualifier, column.name == kInputFileColumn});
  }
  return relation;
}

Selection Translator::TranslateQuery(const Query& query, Scope* outer) {
  const size_t visible = common_tables_.size();
  Values definitions;
  for (const CommonTable& table : query.with) {
    Selection selection = TranslateQuery(*table.query, outer);
    RenameColumns(selection.columns, table.columns, table.name.at);
    // Its scans serve every use of it.
    ForgetOrigins(selection.columns);
    const int alias = next_alias_++;
    definitions.push_back({fmt::format("w{} AS ({})", alias, selection.sql)});
    selection.sql = fmt::format("SELECT * FROM w{}", alias);
    common_tables_.push_back({table.name.text(), std::move(selection)});
  }
  Selection selection = query.form == Query::Form::kSelect   ? TranslateSelect(query, outer)
                        : query.form == Query::Form::kValues ? TranslateValues(query, outer)
                                                             : TranslateSet(query, outer);
  if (query.limit || query.offset) ForgetOrigins(selection.columns);
  if (!definitions.empty()) selection.sql = "WITH " + JoinSql(definitions) + " " + selection.sql;
  common_tables_.resize(visible);
  CheckSize(selection.sql, query.at);
  return selection;
}

Selection Translator::TranslateValues(const Query& query, Scope* outer) {
  if (auto literals = LiteralRows(query.rows, Kind::kNull, query.at))
    return SelectColumns(std::move(literals->columns), "FROM " + literals->sql);
  const Columns none;
  Scope scope{none, outer};
  std::vector<Values> rows;
  rows.reserve(query.rows.size());
  for (const std::vector<ExprPtr>& row : query.rows) rows.push_back(BindAll(row, scope));
  UnifyColumns(rows, query.at);
  Values tuples;
  for (const Values& row : rows) tuples.push_back({"(" + JoinSql(row) + ")"});
  Columns columns;
  for (const Value& value : rows[0]) {
    const size_t index = columns.size();
    columns.push_back(
        {fmt::format("col{}", index + 1), {fmt::format("v.col{}", index), value.type}});
  }
  return SelectColumns(std::move(columns), "FROM (VALUES " + JoinSql(tuples) + ") v");
}

Selection Translator::TranslateSet(const Query& query, Scope* outer) {
  std::vector<Relation> operands;
  std::vector<Values> rows;
  for (const QueryPtr& operand : query.operands) {
    Values& row = rows.emplace_back();
    for (const Column& column :
         operands.emplace_back(Nest(TranslateQuery(*operand, outer))).columns) {
      row.push_back(column.value);
    }
  }
  UnifyColumns(rows, query.at);
  Selection all;
  for (size_t i = 0; i < operands.size(); ++i) {
    Columns& columns = operands[i].columns;
    for (size_t column = 0; column < columns.size(); ++column)
      columns[column].value = rows[i][column];
    if (i > 0) all.sql += " " + query.operation + " ";
    all.sql += SelectColumns(columns, "FROM " + operands[i].sql).sql;
  }
  all.columns = operands[0].columns;
  ForgetOrigins(all.columns);
  const Relation relation = Nest(all);
  Scope scope{.columns = relation.columns, .outer = outer, .items = relation.columns};
  return SelectColumns(relation.columns, "FROM " + relation.sql + BindOrderAndLimit(query, scope));
}

Value Translator::BindGroupKey(const Expr& key, const Query& query, Scope& scope) {
  if (key.form == Expr::Form::kLiteral) {
    Columns items;
    std::vector<const Expr*> exprs;
    for (const SelectItem& item : query.items) {
      const bool is_star = item.value->form == Expr::Form::kStar;
      for (const Column& column : is_star ? ExpandStar(*item.value, scope) : Columns(1)) {
        items.push_back(column);
        exprs.push_back(is_star ? nullptr : item.value.get());
      }
    }
    if (const auto index = OrdinalOf(key, items.size())) {
      return exprs[*index] == nullptr ? items[*index].value : BindExpr(*exprs[*index], scope);
    }
  }
  if (key.form == Expr::Form::kColumn && key.names.size() == 1 &&
      std::ranges::none_of(scope.columns, [&](const Column& column) {
        return EqualsIgnoreCase(column.name, key.names[0]);
      })) {
    for (const SelectItem& item : query.items) {
      if (EqualsIgnoreCase(item.alias, key.names[0])) return BindExpr(*item.value, scope);
    }
  }
  return BindExpr(key, scope);
}

std::string Translator::BindGroups(const Query& query, Scope& scope) {
  Values keys;
  for (const ExprPtr& key : query.group_by) keys.push_back(BindGroupKey(*key, query, scope));
  for (size_t i = 0; query.grouping == "ALL" && i < query.items.size(); ++i) {
    Scope trial{
        .columns = scope.columns, .outer = scope.outer, .query = &query, .allows_aggregates = true};
    Value item = BindExpr(*query.items[i].value, trial);
    if (trial.aggregates + trial.windows == 0) keys.push_back(std::move(item));
  }
  for (const Value& key : keys) scope.group_keys.push_back(key.sql);
  if (query.grouping == "GROUPING SETS") {
    Values sets;
    for (const std::vector<size_t>& set : query.grouping_sets) {
      Values members;
      for (const size_t key : set) members.push_back(keys[key]);
      sets.push_back({"(" + JoinSql(members) + ")"});
    }
    keys = std::move(sets);
  }
  if (keys.empty()) return "";
  if (query.grouping.empty() || query.grouping == "ALL") return " GROUP BY " + JoinSql(keys);
  return fmt::format(" GROUP BY {} ({})", query.grouping, JoinSql(keys));
}

void Translator::BindItems(const Query& query, Scope& scope) {
  bool has_generator = false;
  for (const SelectItem& item : query.items) {
    const Expr& expr = *item.value;
    Columns columns;
    if (expr.form == Expr::Form::kStar) columns = ExpandStar(expr, scope);
    if (expr.form == Expr::Form::kCall && IsGenerator(expr.text)) {
      if (std::exchange(has_generator, true))
        Fail(expr.at, "a SELECT list takes only one generator");
      columns = Generate({expr.text, expr.at, BindAll(expr.args, scope)});
    }
    if (columns.empty()) columns = {{DefaultName(expr), BindExpr(expr, scope)}};
    RenameColumns(columns, item.aliases, expr.at);
    if (!item.alias.empty()) RenameColumns(columns, {item.alias}, expr.at);
    scope.items.insert(scope.items.end(), columns.begin(), columns.end());
  }
}

std::string Translator::BindOrderAndLimit(const Query& query, Scope& scope) {
  scope.prefers_items = true;
  const auto item_key = [&](size_t index) {
    const Value& item = scope.items[index].value;
    return item.type.is_nested() ? SortKeyOf(item, query.at).sql : std::to_string(index + 1);
  };
  Values keys;
  for (const SortKey& key : query.order_by) {
    const Expr& expr = *key.value;
    if (expr.form == Expr::Form::kColumn && EqualsIgnoreCase(Name{expr.names}.text(), "all")) {
      for (size_t i = 0; i < scope.items.size(); ++i)
        keys.push_back({item_key(i) + SortDirection(key)});
      continue;
    }
    std::optional<size_t> index = OrdinalOf(expr, scope.items.size());
    const Value value = index ? Value() : BindExpr(expr, scope);
    for (size_t i = 0; !index && i < scope.items.size(); ++i) {
      if (scope.items[i].value.sql == value.sql) index = i;
    }
    if (!index && query.distinct)
      Fail(expr.at, "with DISTINCT, ORDER BY takes only selected values");
    keys.push_back(
        {(index ? item_key(*index) : SortKeyOf(value, expr.at).sql) + SortDirection(key)});
  }
  std::string sql = keys.empty() ? "" : " ORDER BY " + JoinSql(keys);
  for (const auto& [word, count] :
       {std::pair{" LIMIT ", query.limit}, {" OFFSET ", query.offset}}) {
    if (!count) continue;
    const int64_t rows = ParseInt(Evaluate(*count).value_or("")).value_or(-1);
    if (rows < 0) Fail(count->at, "a count of rows is a whole number, 0 or more");
    sql += word + std::to_string(rows);
  }
  return sql;
}

Selection Translator::TranslateSelect(const Query& query, Scope* outer) {
  const bool outer_names_files = std::exchange(names_files_, query.names_files);
  const Relation from = query.from ? TranslateSource(*query.from, outer) : Relation();
  names_files_ = outer_names_files;
  Scope scope{from.columns, outer, &query};
  std::string rest = query.from ? "FROM " + from.sql : "";
  if (query.where) {
    const Value condition = BindTest(*query.where, scope);
    Prune(condition);
    rest += " WHERE " + condition.sql;
  }
  const std::string groups = BindGroups(query, scope);
  rest += groups;
  scope.ungrouped.clear();
  scope.allows_aggregates = true;
  BindItems(query, scope);
  if (query.having) {
    // A group key outranks an alias of its name.
    const Columns items = scope.items;
    for (const Column& column : from.columns) {
      if (std::ranges::count(scope.group_keys, column.value.sql) == 0) continue;
      std::erase_if(scope.items,
                    [&](const Column& item) { return EqualsIgnoreCase(item.name, column.name); });
    }
    scope.prefers_items = true;
    rest += " HAVING " + BindTest(*query.having, scope).sql;
    scope.items = items;
  }
  if (query.qualify) {
    scope.prefers_items = false;
    rest += " QUALIFY " + BindTest(*query.qualify, scope).sql;
    if (scope.windows == 0) Fail(query.qualify->at, "QUALIFY needs a window function");
  }
  rest += BindOrderAndLimit(query, scope);
  const bool is_grouped = scope.aggregates > 0 || !groups.empty() || query.having;
  if (is_grouped && !scope.ungrouped.empty()) {
    const Name& column = scope.ungrouped[0];
    Fail(column.at, "the column {} must be in GROUP BY or inside an aggregate", column.text());
  }
  if (is_grouped || scope.windows > 0) ForgetOrigins(scope.items);
  return SelectColumns(std::move(scope.items), rest, query.distinct);
}

}  // namespace parka::sql
