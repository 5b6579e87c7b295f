// Names and calls within a SELECT.

#include <algorithm>
#include <utility>

#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/ordering.h"
#include "sql/translate/translator.h"

namespace parka::sql {
namespace {

Value LiteralValue(const Expr& expr) {
  const Type& type = expr.type;
  if (type.kind == Kind::kNull) return {"CAST(NULL AS INTEGER)", type};
  if (type.is_datetime()) return Cast(TextValue(expr.text), type, expr.at);
  if (type.kind == Kind::kBinary) return {"unhex('" + expr.text + "')", type};
  if (type.is_interval()) {
    // Days follow the calendar across a clock change, and the rest is elapsed time.
    constexpr int64_t kDayMicros = 86'400'000'000;
    const int64_t count = *ParseInt(expr.text);
    if (type.kind == Kind::kMonths) return {fmt::format("to_months({})", count), type};
    return {
        fmt::format("(to_days({}) + to_microseconds({}))", count / kDayMicros, count % kDayMicros),
        type};
  }
  Value value =
      type.kind == Kind::kString ? TextValue(expr.text) : Typed("'" + expr.text + "'", type);
  value.literal = expr.text;
  return value;
}

// The column that the first parts of a dotted name stand for, and how many they are.
std::pair<const Column*, size_t> MatchColumn(const Columns& columns, const Expr& expr) {
  const Names& parts = expr.names;
  for (size_t used = std::min<size_t>(parts.size(), 3); used > 0; --used) {
    const Column* found = nullptr;
    for (const Column& column : columns) {
      if (!EqualsIgnoreCase(column.name, parts[used - 1]) ||
          (used == 1 ? column.hidden : !EqualsIgnoreCase(column.qualifier, parts[used - 2]))) {
        continue;
      }
      if (found != nullptr && found->value.sql != column.value.sql) {
        Fail(expr.at, "the column {} is ambiguous", Name{parts}.text());
      }
      found = &column;
    }
    if (found != nullptr) return {found, used};
  }
  return {nullptr, 0};
}

Value FieldNamed(const Value& value, const std::string& name, Position at) {
  const Type& type = value.type;
  if (type.kind == Kind::kMap) return Apply("[]", at, {value, TextValue(name)});
  if (type.kind != Kind::kArray) return FieldOf(value, FindField(type, name, at));
  const Value field = FieldOf({"f", type.children[0]}, FindField(type.children[0], name, at));
  return {fmt::format("list_transform({}, lambda f: {})", value.sql, field.sql),
          Type::Array(field.type)};
}

[[noreturn]] void NoSuchColumn(const Expr& expr, const Columns& columns) {
  Values known;
  for (const Column& column : columns) {
    if (!column.hidden && !column.name.starts_with("_hoodie_") && known.size() < 30)
      known.push_back({column.name});
  }
  Fail(expr.at, "there is no column {}{}{}", Name{expr.names}.text(),
       known.empty() ? "" : " among ", JoinSql(known));
}

void DropExcepted(const Expr& star, Columns& columns) {
  for (const ExprPtr& name : star.args) {
    const auto [column, parts] = MatchColumn(columns, *name);
    if (column == nullptr) NoSuchColumn(*name, columns);
    if (parts < name->names.size()) Refuse(name->at, "a nested field after EXCEPT");
    columns.erase(columns.begin() + (column - columns.data()));
  }
  if (columns.empty()) Fail(star.at, "EXCEPT leaves no column");
}

bool IsCallOf(const Expr& expr, std::string_view name) {
  return expr.form == Expr::Form::kCall && expr.text == name;
}

}  // namespace

void Translator::CheckSize(std::string_view sql, Position at) const {
  // Quoted text costs far less than the expressions around it.
  constexpr int64_t kQuotedBytesPerByte = 32;
  const int64_t limit = environment_.size_limit();
  if (std::ssize(sql) <= limit) return;
  int64_t size = std::ssize(sql) / kQuotedBytesPerByte;
  bool is_quoted = false;
  for (const char c : sql) size += (is_quoted ^= c == '\'') ? 0 : 1;
  if (size <= limit) return;
  Fail(at,
       "the statement is too complex: written out, it passes {}. Simplify it, keep long lists to "
       "plain literals, or pass a higher --memory",
       FormatBytes(limit));
}

std::string SortDirection(const SortKey& key) {
  return fmt::format(" {} NULLS {}", key.descending ? "DESC" : "ASC",
                     key.nulls_first ? "FIRST" : "LAST");
}

Value Translator::Bind(const Expr& expr, const Columns& columns) {
  Scope scope{columns};
  return BindExpr(expr, scope);
}

Value Translator::BindCondition(const Expr& expr, const Columns& columns) {
  Scope scope{columns};
  return BindTest(expr, scope);
}

void Translator::Prune(const Value& condition) {
  for (const ScanFilter& filter : condition.filters) {
    if (filter.when) environment_.AddFilter(filter);
  }
}

std::optional<std::string> Translator::Evaluate(const Expr& expr) {
  return Evaluate(Bind(expr, {}), expr.at);
}

std::optional<std::string> Translator::Evaluate(const Value& value, Position at) {
  if (!value.constant) Fail(at, "this must be a constant");
  if (value.literal) return value.literal;
  return environment_.Evaluate(Cast(value, Kind::kString, at).sql);
}

Value Translator::BindTest(const Expr& expr, Scope& scope) {
  Value value = BindExpr(expr, scope);
  if (value.type.kind != Kind::kBoolean && value.type.kind != Kind::kNull) {
    Fail(expr.at, "a condition must be boolean, not {}", SparkName(value.type));
  }
  return Cast(value, Kind::kBoolean, expr.at);
}

Values Translator::BindAll(const std::vector<ExprPtr>& exprs, Scope& scope) {
  Values values;
  values.reserve(exprs.size());
  for (const ExprPtr& expr : exprs) values.push_back(BindExpr(*expr, scope));
  return values;
}

Value Translator::BindExpr(const Expr& expr, Scope& scope) {
  if (const auto subject = subjects_.find(&expr); subject != subjects_.end()) {
    if (!subject->second.constant) ++varying_parts_;
    return subject->second;
  }
  const int64_t varying = varying_parts_;
  const size_t ungrouped = scope.ungrouped.size();
  Value value = BindForm(expr, scope);
  CheckSize(value.sql, expr.at);
  value.constant = varying_parts_ == varying;
  if (std::ranges::count(scope.group_keys, value.sql) > 0) scope.ungrouped.resize(ungrouped);
  return value;
}

Value Translator::BindForm(const Expr& expr, Scope& scope) {
  switch (expr.form) {
    case Expr::Form::kLiteral:
      return LiteralValue(expr);
    case Expr::Form::kColumn:
      return BindColumn(expr, scope);
    case Expr::Form::kCall:
      return expr.subject ? BindWithSubject(expr, scope) : BindCall(expr, scope);
    case Expr::Form::kCast: {
      Value value = Cast(BindExpr(*expr.args[0], scope), expr.type, expr.at,
                         expr.text == "cast" ? CastMode::kExplicit : CastMode::kTry);
      value.respelled_cells.clear();
      return value;
    }
    case Expr::Form::kField:
      return FieldNamed(BindExpr(*expr.args[0], scope), expr.text, expr.at);
    case Expr::Form::kSubquery:
      return BindSubquery(expr, scope);
    default:
      Fail(expr.at, "{} cannot stand here", expr.form == Expr::Form::kStar ? "*" : "a lambda");
  }
}

Value Translator::BindColumn(const Expr& expr, Scope& scope) {
  ++varying_parts_;
  auto match = MatchColumn(scope.lambda_variables, expr);
  bool is_own = false;
  if (match.first == nullptr) {
    const bool prefers_items = scope.prefers_items && !scope.in_aggregate;
    if (prefers_items) match = MatchColumn(scope.items, expr);
    if (match.first == nullptr) {
      match = MatchColumn(scope.columns, expr);
      is_own = match.first != nullptr;
    }
    if (match.first == nullptr) match = MatchColumn(scope.items, expr);
    // It would be evaluated anew. ORDER BY finds the item by its text.
    if (match.first != nullptr && !is_own && !scope.prefers_items && IsRandom(match.first->value))
      Refuse(expr.at, "using a random item of the same SELECT list");
  }
  for (const Scope* outer = scope.outer; match.first == nullptr; outer = outer->outer) {
    if (outer == nullptr) NoSuchColumn(expr, scope.columns);
    match = MatchColumn(outer->columns, expr);
  }
  Value value{match.first->value.sql, match.first->value.type};
  value.respelled_cells = match.first->value.respelled_cells;
  if (is_own) value.origin = match.first->value.origin;
  if (is_own && std::ranges::count(scope.used, value.sql) == 0) scope.used.push_back(value.sql);
  if (is_own && !scope.in_aggregate && std::ranges::count(scope.group_keys, value.sql) == 0) {
    scope.ungrouped.push_back({expr.names, expr.at});
  }
  for (size_t i = match.second; i < expr.names.size(); ++i) {
    value = FieldNamed(value, expr.names[i], expr.at);
  }
  return value;
}

Columns Translator::ExpandStar(const Expr& star, Scope& scope) {
  ++varying_parts_;
  Columns columns;
  for (const Column& column : scope.columns) {
    if (column.name != kInputFileColumn &&
        (star.names.empty() ? !column.hidden
                            : EqualsIgnoreCase(column.qualifier, star.names.back()))) {
      columns.push_back({column.name, column.value, column.qualifier});
    }
  }
  if (!columns.empty()) {
    DropExcepted(star, columns);
    for (Column& column : columns) {
      column.qualifier.clear();
      if (!scope.in_aggregate && std::ranges::count(scope.group_keys, column.value.sql) == 0)
        scope.ungrouped.push_back({{column.name}, star.at});
    }
    return columns;
  }
  if (star.names.empty()) Fail(star.at, "* needs a FROM clause");
  const Value row = BindColumn(star, scope);
  if (row.type.kind != Kind::kStruct)
    Fail(star.at, "{} is neither a table nor a struct", star.names.back());
  for (size_t i = 0; i < row.type.children.size(); ++i) {
    columns.push_back({row.type.field_names[i], FieldOf(row, i)});
  }
  DropExcepted(star, columns);
  return columns;
}

Value Translator::BindSubquery(const Expr& expr, Scope& scope) {
  ++varying_parts_;
  const Selection selection = TranslateQuery(*expr.query, &scope);
  if (expr.text == "exists") return {"EXISTS (" + selection.sql + ")", Kind::kBoolean};
  const bool is_row =
      expr.text == "in" && selection.columns.size() > 1 && expr.args[0]->text == "struct";
  Values tested = BindAll(is_row ? expr.args[0]->args : expr.args, scope);
  if (selection.columns.size() != (is_row ? tested.size() : 1)) {
    Fail(expr.at, "the subquery gives {} columns", selection.columns.size());
  }
  if (const Value& only = selection.columns[0].value; expr.text == "scalar")
    return {.sql = "(" + selection.sql + ")",
            .type = only.type,
            .respelled_cells = only.respelled_cells};
  Relation rows = Nest(selection);
  Values equalities;
  for (size_t i = 0; i < tested.size(); ++i) {
    Values pair = {tested[i], rows.columns[i].value};
    Unify(pair, expr.at);
    tested[i] = pair[0];
    rows.columns[i].value = pair[1];
    equalities.push_back({JoinSql(pair, " = ")});
  }
  if (!is_row) {
    return {fmt::format("({} IN ({}))", tested[0].sql,
                        SelectColumns(rows.columns, "FROM " + rows.sql).sql),
            Kind::kBoolean};
  }
  // DuckDB would take the nulls within two rows for equal.
  return {fmt::format("CASE WHEN EXISTS (FROM {0} WHERE {1}) THEN true WHEN NOT EXISTS (FROM {0} "
                      "WHERE ({1}) IS NULL) THEN false END",
                      rows.sql, JoinSql(equalities, " AND ")),
          Kind::kBoolean};
}

Value Translator::BindWithSubject(const Expr& expr, Scope& scope) {
  // The rest of the call may hold what DuckDB does not take within a lambda.
  constexpr size_t kShortSubjectBytes = 3000;
  return Once(
      {BindExpr(*expr.subject, scope)},
      [&](const Values& subject) {
        // MERGE goes on after a fault.
        const auto entry = subjects_.emplace(expr.subject.get(), subject[0]).first;
        const std::shared_ptr<void> forget(nullptr, [&](void*) { subjects_.erase(entry); });
        return BindCall(expr, scope);
      },
      kShortSubjectBytes);
}

std::optional<Value> Translator::BindSessionValue(const Expr& expr, Scope& scope) {
  const std::string& name = expr.text;
  if (!expr.args.empty()) return std::nullopt;
  const auto now = [&] {
    return Value{fmt::format("make_timestamptz({})", environment_.ReadClock()), Kind::kTimestamp};
  };
  if (name == "now" || name == "current_timestamp") return now();
  if (name == "current_date" || name == "curdate") return Cast(now(), Kind::kDate, expr.at);
  if (name == "localtimestamp") return Cast(now(), Kind::kTimestampNtz, expr.at);
  if (name == "unix_timestamp") return Apply(name, expr.at, {now()});
  if (name == "current_catalog") return TextValue("spark_catalog");
  if (name == "current_timezone") return TextValue(environment_.time_zone());
  if (name == "current_database" || name == "current_schema")
    return TextValue(environment_.current_database());
  if (name != "input_file_name") return std::nullopt;
  if (scope.query != nullptr && !scope.query->from) return TextValue("");
  if (std::ranges::count(scope.columns, kInputFileColumn, &Column::name) != 1) {
    Fail(expr.at,
         "input_file_name needs plain files, once, in the FROM clause of its own SELECT; a Hudi "
         "table has the column _hoodie_file_name");
  }
  const Column& file = *std::ranges::find(scope.columns, kInputFileColumn, &Column::name);
  ++varying_parts_;
  if (!scope.in_aggregate) scope.ungrouped.push_back({{"input_file_name()"}, expr.at});
  return file.value;
}

Value Translator::BindCall(const Expr& expr, Scope& scope) {
  const FunctionClass kind = ClassOf(expr.text);
  if (kind != FunctionClass::kScalar) ++varying_parts_;
  if (SpansRows(kind)) return BindAggregate(expr, kind, scope);
  const std::string& name = expr.text;
  const auto is_lambda = [](const ExprPtr& arg) { return arg->form == Expr::Form::kLambda; };
  if (std::ranges::any_of(expr.args, is_lambda)) return BindHigherOrder(expr, scope);
  if (name == "struct") return BindStruct(expr, scope);
  if (name == "in") {
    if (auto value = BindLongList(expr, scope)) return *std::move(value);
  }
  if (auto value = BindSessionValue(expr, scope)) return *std::move(value);
  if ((name == "+" || name == "-") && expr.args.size() == 2 &&
      IsCallOf(*expr.args[1], "make_interval")) {
    return MovedByCalendar(BindExpr(*expr.args[0], scope), name == "-",
                           {"make_interval", expr.at, BindAll(expr.args[1]->args, scope)});
  }
  if (name == "arrays_zip") {
    Names names;
    for (const ExprPtr& arg : expr.args) {
      names.push_back(arg->form == Expr::Form::kColumn  ? arg->names.back()
                      : arg->form == Expr::Form::kField ? arg->text
                                                        : "");
    }
    return Zipped({name, expr.at, BindAll(expr.args, scope)}, names);
  }
  const bool takes_star =
      std::ranges::count(SplitList("array,concat,concat_ws,hash,xxhash64"), name) > 0;
  const size_t options_index = name == "from_json" ? 2 : name == "to_json" ? 1 : SIZE_MAX;
  Values args;
  StringMap options;
  for (const ExprPtr& arg : expr.args) {
    if (args.size() == options_index && IsCallOf(*arg, "map") && arg->args.size() % 2 == 0) {
      for (size_t i = 0; i < arg->args.size(); i += 2)
        options[ToLower(Evaluate(*arg->args[i]).value_or(""))] =
            Evaluate(*arg->args[i + 1]).value_or("");
      continue;
    }
    if (!takes_star || arg->form != Expr::Form::kStar) {
      args.push_back(BindExpr(*arg, scope));
      continue;
    }
    for (const Column& column : ExpandStar(*arg, scope)) args.push_back(column.value);
  }
  if (name == "[]" && args.size() == 2 && args[0].type.kind == Kind::kStruct && args[1].literal) {
    return FieldNamed(args[0], *args[1].literal, expr.at);
  }
  Value value = Apply({.name = name, .at = expr.at, .args = std::move(args), .options = options});
  if (expr.window || expr.filter || expr.distinct || expr.ignores_nulls) {
    Fail(expr.at, "{} is not an aggregate or a window function", name);
  }
  return value;
}

Value Translator::BindStruct(const Expr& expr, Scope& scope) {
  Names names;
  Values fields;
  for (size_t i = 0; i < expr.args.size(); ++i) {
    const Expr& arg = *expr.args[i];
    std::string name = i < expr.names.size() ? expr.names[i] : "";
    if (name.empty() && arg.form == Expr::Form::kColumn) name = arg.names.back();
    if (name.empty()) name = fmt::format("col{}", fields.size() + 1);
    Columns own;
    if (arg.form == Expr::Form::kStar) {
      own = ExpandStar(arg, scope);
    } else {
      own.push_back({name, BindExpr(arg, scope)});
    }
    for (Column& field : own) {
      names.push_back(std::move(field.name));
      fields.push_back(std::move(field.value));
    }
  }
  if (fields.empty()) Refuse(expr.at, "a struct without fields");
  return MakeStruct(names, fields);
}

Value Translator::BindAggregate(const Expr& expr, FunctionClass kind, Scope& scope) {
  if (!scope.allows_aggregates || scope.in_aggregate)
    Fail(expr.at, "{} cannot be used here", expr.text);
  if (kind == FunctionClass::kWindow && !expr.window)
    Fail(expr.at, "{} needs an OVER clause", expr.text);
  ++(expr.window ? scope.windows : scope.aggregates);
  scope.in_aggregate = !expr.window;
  Application call{expr.text, expr.at, {}, expr.distinct, expr.ignores_nulls};
  if (expr.text == "count" && expr.args.size() == 1 && expr.args[0]->form == Expr::Form::kStar) {
    const bool counts_rows =
        !expr.distinct && expr.args[0]->names.empty() && expr.args[0]->args.empty();
    Columns counted = {{"", {"*"}}};
    if (!counts_rows) counted = ExpandStar(*expr.args[0], scope);
    for (const Column& column : counted) call.args.push_back(column.value);
  } else {
    call.args = BindAll(expr.args, scope);
  }
  if (CanonicalName(expr.text).starts_with("percentile") && call.args.size() > 1) {
    // DuckDB would count a negative one from the other end.
    Value least = call.args[1];
    if (least.type.kind == Kind::kArray) least = Apply("array_min", expr.at, {least});
    least.constant = call.args[1].constant;
    if (Evaluate(least, expr.at).value_or("").starts_with('-'))
      Fail(expr.at, "a percentile is from 0 to 1");
  }
  if (expr.text == "grouping_id") {
    Values keys;
    for (const std::string& key : scope.group_keys) {
      if (std::ranges::count(keys, key, &Value::sql) == 0) keys.push_back({key});
    }
    if (keys.empty() || (!call.args.empty() && JoinSql(call.args) != JoinSql(keys)))
      Fail(expr.at, "grouping_id takes no arguments, or just the keys of GROUP BY");
    call.args = std::move(keys);
  }
  Values tests;
  if (expr.filter) tests.push_back(BindTest(*expr.filter, scope));
  if (!scope.pivot_test.empty()) tests.push_back({scope.pivot_test});
  if (!tests.empty()) call.suffix = " FILTER (WHERE (" + JoinSql(tests, ") AND (") + "))";
  if (scope.pivot_skips_nulls && IsAmong(CanonicalName(expr.text), "first last")) {
    call.args.resize(std::min<size_t>(call.args.size(), 1));
    call.ignores_nulls = true;
  }
  scope.in_aggregate = false;
  if (expr.window) call.suffix += " OVER (" + BindWindow(expr, scope) + ")";
  return Apply(std::move(call));
}

std::string Translator::BindWindow(const Expr& call, Scope& scope) {
  const Window* window = call.window.get();
  if (!window->name.empty()) {
    const auto& named = scope.query->windows;
    const auto found = std::ranges::find_if(
        named, [&](const auto& entry) { return EqualsIgnoreCase(entry.first, window->name); });
    if (found == named.end() || !found->second.name.empty())
      Fail(call.at, "there is no window {}", window->name);
    window = &found->second;
  }
  // A named window could otherwise refer to itself.
  if (std::exchange(scope.in_window, true)) Fail(call.at, "{} cannot be used here", call.text);
  std::string sql;
  if (!window->partition_by.empty())
    sql = "PARTITION BY " + JoinSql(BindAll(window->partition_by, scope));
  Values keys;
  for (const SortKey& key : window->order_by)
    keys.push_back({SortKeyOf(BindExpr(*key.value, scope), call.at).sql + SortDirection(key)});
  if (!keys.empty()) sql += " ORDER BY " + JoinSql(keys);
  scope.in_window = false;
  if (window->unit.empty()) return sql;
  const auto bound = [&](const Window::Bound& edge) {
    return (edge.offset ? Bind(*edge.offset, {}).sql + " " : "") + edge.words;
  };
  return fmt::format("{} {} BETWEEN {} AND {}", sql, window->unit, bound(window->start),
                     bound(window->end));
}

}  // namespace parka::sql
