// The FROM clause.

#include <algorithm>
#include <ranges>
#include <utility>

#include "sql/translate/casts.h"
#include "sql/translate/translator.h"

namespace parka::sql {
namespace {

constexpr int kMaxViewDepth = 20;

Column* FindVisible(Columns& columns, const std::string& name) {
  const auto found = std::ranges::find_if(columns, [&](const Column& column) {
    return !column.hidden && EqualsIgnoreCase(column.name, name);
  });
  return found == columns.end() ? nullptr : &*found;
}

// Hides the columns that USING or NATURAL joins on, and returns what stands for each pair.
Columns JoinByName(const Source& join, Columns& left, Columns& right, Values& conditions) {
  Names names = join.using_columns;
  for (const Column& column : left) {
    if (join.natural && !column.hidden && FindVisible(right, column.name) != nullptr)
      names.push_back(column.name);
  }
  Columns shared;
  for (const std::string& name : names) {
    Column* a = FindVisible(left, name);
    Column* b = FindVisible(right, name);
    if (a == nullptr || b == nullptr)
      Fail(join.name.at, "the column {} is not on both sides of the join", name);
    conditions.push_back(Apply("=", join.name.at, {a->value, b->value}));
    shared.push_back({a->name, join.join == "RIGHT" ? b->value : a->value});
    if (join.join == "FULL")
      shared.back().value = Apply("coalesce", join.name.at, {a->value, b->value});
    a->hidden = b->hidden = true;
  }
  return shared;
}

}  // namespace

Selection Translator::TranslateView(const CreateView& view, Position at) {
  if (++view_depth_ > kMaxViewDepth)
    Fail(at, "the view {} refers to itself, or views are nested too deeply", view.view.text());
  auto enclosing = std::exchange(common_tables_, {});
  Selection selection = view.query
                            ? Translate(*view.query)
                            : environment_.OpenPath(view.format, view.options, at, names_files_);
  RenameColumns(selection.columns, view.columns, view.view.at);
  common_tables_ = std::move(enclosing);
  --view_depth_;
  return selection;
}

Selection Translator::TranslateTable(const Source& source) {
  const Name& name = source.name;
  const auto common = std::find_if(
      common_tables_.rbegin(), common_tables_.rend(),
      [&](const CommonSelection& table) { return EqualsIgnoreCase(table.name, name.text()); });
  const CreateView* view = environment_.FindView(name);
  if (common == common_tables_.rend() && view == nullptr) {
    Value time = source.as_of ? Bind(*source.as_of, {}) : TextValue("");
    if (time.type.kind == Kind::kTimestamp)
      time = {"parka_time_text(timezone('UTC', " + time.sql + ")) || 'Z'", Kind::kString,
              time.constant};
    const std::string as_of =
        Evaluate(time, source.as_of ? source.as_of->at : name.at).value_or("");
    if (source.as_of && as_of.empty()) Fail(source.as_of->at, "the time is empty");
    return environment_.OpenTable(name, as_of, names_files_);
  }
  if (source.as_of) Fail(name.at, "{} is not a table, so it has no history", name.text());
  return common != common_tables_.rend() ? common->selection : TranslateView(*view, name.at);
}

Selection Translator::TranslateTableFunction(const Source& source, Scope& scope) {
  const Name& name = source.name;
  const Application call{ToLower(name.text()), name.at, BindAll(source.args, scope)};
  if (Columns generated = Generate(call); !generated.empty())
    return SelectColumns(std::move(generated), "");
  if (source.form == Source::Form::kLateralView)
    Refuse(name.at, fmt::format("the generator {}", call.name));
  if (call.name == "range") {
    call.RequireCount(1, 4);
    Values bounds;
    for (size_t i = 0; i < std::min<size_t>(call.args.size(), 3); ++i)
      bounds.push_back(call.As(i, Kind::kLong));
    return SelectColumns({{"id", {"n.range", Kind::kLong}}},
                         "FROM range(" + JoinSql(bounds) + ") n");
  }
  Names args;
  for (const Value& arg : call.args) {
    // A query vector arrives as "[1.0, 2.5]".
    const auto text =
        arg.type.kind == Kind::kArray
            ? environment_.Evaluate(
                  Typed(Cast(arg, Type::Array(Kind::kDouble), name.at).sql, Kind::kString).sql)
            : Evaluate(arg, name.at);
    args.push_back(text.value_or(""));
  }
  return environment_.OpenFunction(name, args);
}

Relation Translator::TranslateJoin(const Source& source, Scope* outer) {
  if (source.left->lateral) Refuse(source.left->name.at, "LATERAL on the left of a JOIN");
  Relation left = TranslateSource(*source.left, outer);
  Relation right;
  const bool is_view = source.form == Source::Form::kLateralView;
  const bool is_lateral = is_view || source.right->lateral;
  if (is_lateral && (source.natural || !source.using_columns.empty() ||
                     (source.join != "INNER" && source.join != "LEFT"))) {
    Fail(source.name.at, "LATERAL needs an inner, left or cross join, without NATURAL or USING");
  }
  // Spark 3.5 drops the rows for which it gives nothing, unless there is an ON.
  if (is_lateral && !is_view && source.join == "LEFT" &&
      source.right->form == Source::Form::kFunction)
    Fail(source.name.at, "LEFT JOIN LATERAL takes no table function; write LATERAL VIEW OUTER");
  if (Scope scope{left.columns, outer}; is_view) {
    right = Nest(TranslateTableFunction(source, scope), source.alias);
    RenameColumns(right.columns, source.column_aliases, source.name.at);
  } else {
    right = TranslateSource(*source.right, is_lateral ? &scope : outer);
  }
  // DuckDB evaluates it once for all the rows that have the same values.
  if (is_lateral && IsRandom({right.sql}))
    Fail(source.name.at, "LATERAL takes no random value; compute that in a subquery before it");
  // A row that a scan left out would come back padded with nulls.
  const std::string& kind = source.join;
  if (kind == "LEFT" || kind == "FULL") ForgetOrigins(right.columns);
  if (kind == "RIGHT" || kind == "FULL") ForgetOrigins(left.columns);

  Values conditions;
  Columns columns = JoinByName(source, left.columns, right.columns, conditions);
  columns.insert(columns.end(), left.columns.begin(), left.columns.end());
  const size_t left_size = columns.size();
  columns.insert(columns.end(), right.columns.begin(), right.columns.end());
  if (source.on) {
    Scope scope{columns, outer};
    conditions.push_back(BindTest(*source.on, scope));
    if (kind == "INNER" || kind == "SEMI") Prune(conditions.back());
  }
  if (kind == "SEMI" || kind == "ANTI") columns.resize(left_size);
  return {fmt::format("({} {} JOIN {}{} ON {})", left.sql, kind, is_lateral ? "LATERAL " : "",
                      right.sql, conditions.empty() ? "true" : JoinSql(conditions, " AND ")),
          std::move(columns)};
}

Relation Translator::TranslateSource(const Source& source, Scope* outer) {
  if (source.form == Source::Form::kPivot) return TranslatePivot(source, outer);
  if (source.form == Source::Form::kUnpivot) return TranslateUnpivot(source, outer);
  if (source.left) return TranslateJoin(source, outer);
  const Columns none;
  Scope scope{none, outer};
  const bool is_table = source.form == Source::Form::kTable;
  const Selection selection = is_table       ? TranslateTable(source)
                              : source.query ? TranslateQuery(*source.query, outer)
                                             : TranslateTableFunction(source, scope);
  Relation relation =
      Nest(selection, source.alias.empty() && is_table ? source.name.parts.back() : source.alias);
  RenameColumns(relation.columns, source.column_aliases, source.name.at);
  return relation;
}

}  // namespace parka::sql
