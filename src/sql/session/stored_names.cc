// Reading what a warehouse names beside Hudi tables: permanent views and Parquet tables.

#include <algorithm>
#include <tuple>
#include <utility>

#include "sql/session/evaluation.h"
#include "sql/syntax/parser.h"
#include "sql/translate/casts.h"

namespace parka::sql {
namespace {

// The conversions that Spark makes when the columns beneath a view have changed.
bool WidensTo(const Type& from, const Type& to) {
  if (from.kind == Kind::kNull || from == to) return true;
  if (from.is_nested() || to.is_nested()) {
    const bool is_reordered =
        std::ranges::is_permutation(from.field_names, to.field_names, EqualsIgnoreCase) &&
        !std::ranges::equal(from.field_names, to.field_names, EqualsIgnoreCase);
    return from.kind == to.kind && !is_reordered &&
           std::ranges::equal(from.children, to.children, WidensTo);
  }
  if (to.kind == Kind::kString) return true;
  if (from.is_datetime() && to.is_datetime()) return to.kind != Kind::kDate;
  if (!from.is_numeric() || !to.is_numeric()) return false;
  if (from.kind != Kind::kDecimal && to.kind != Kind::kDecimal) return to.comes_after(from);
  if (from.is_floating() || to.is_floating()) return false;
  const Type narrow = AsDecimal(from);
  const Type wide = AsDecimal(to);
  const int spare = (wide.precision - wide.scale) - (narrow.precision - narrow.scale);
  return wide.scale >= narrow.scale && spare >= (to.is_integral() ? 1 : 0);
}

Column AsStored(Column column, const std::string& stored, const TableEntry& view, Position at) {
  const Type now = column.value.type;
  if (QuotedSparkName(now) == stored) return column;
  // A type that cannot be declared, such as an interval, stays void, to which nothing widens.
  Type type;
  std::ignore = Caught(at, [&] { type = Parser({"c " + stored, at}).ReadSchema().children[0]; });
  if (type.kind == Kind::kNull || !WidensTo(now, type)) {
    Fail(at, "the column {} of the view {} was {}, but its query now gives {}; create it again",
         column.name, view.name, type.kind == Kind::kNull ? stored : SparkName(type),
         SparkName(now));
  }
  const auto cells = column.value.respelled_cells;
  column.value = Cast(column.value, type, at, CastMode::kExplicit);
  column.value.respelled_cells = cells;
  return column;
}

// A * in the view's text keeps standing for the columns that it had.
Columns ColumnsAsStored(Columns given, const TableEntry& view, Position at) {
  Columns columns;
  for (size_t i = 0; view.definition.contains(fmt::format("source.{}", i)); ++i) {
    const std::string source = Lookup(view.definition, fmt::format("source.{}", i));
    const auto found = FindNamed(given, source, &Column::name);
    if (found == given.end())
      Fail(at, "the view {} has lost its column {}; create it again", view.name, source);
    columns.push_back(AsStored({Lookup(view.definition, fmt::format("column.{}", i)), found->value},
                               Lookup(view.definition, fmt::format("type.{}", i)), view, at));
    given.erase(found);
  }
  return columns;
}

bool HoldsAnyOf(std::string_view text, std::string_view parts) {
  return std::ranges::any_of(SplitList(parts), [&](const std::string& part) {
    return text.find(part) != std::string_view::npos;
  });
}

// It errs on the side of yes. Each of parka's functions that reads the session's zone has one of
// these in its name, and times in text files and after AS OF are in that zone too.
bool DependsOnZone(std::string_view query, std::string_view sql) {
  return HoldsAnyOf(sql, "_instant, parka_local(, parka_add_day_time(") ||
         HoldsAnyOf(ToLower(query), "as of, hudi_table_changes, current_timezone") ||
         (HoldsAnyOf(ToLower(query), "csv., json.") && HoldsAnyOf(sql, "TIMESTAMPTZ"));
}

}  // namespace

Selection Evaluation::OpenStoredView(const TableEntry& view, Position at) {
  views_read_.insert(view.full_name());
  Warehouse& warehouse = session_.warehouse();
  const std::string text = Lookup(view.definition, "query");
  const Statement statement = ParseStatement({text, at});
  const auto* select = std::get_if<Select>(&statement.body);
  if (select == nullptr) Fail(at, "the view {} holds no query", view.name);

  // Its names mean what they did when it was created.
  const std::string database = warehouse.DatabaseNamed({});
  warehouse.Use({{Lookup(view.definition, "database")}, at});
  const bool was_within = std::exchange(is_within_view_, true);
  Selection selection;
  const Status status = Caught(at, [&] {
    selection = translator_.TranslateView({.view = {{view.name}, at}, .query = select->query}, at);
  });
  is_within_view_ = was_within;
  warehouse.Use({{database}, at});
  Must(status);

  const Relation rows = translator_.Nest(selection);
  selection = SelectColumns(ColumnsAsStored(rows.columns, view, at), "FROM " + rows.sql);
  if (const std::string zone = Lookup(view.definition, "zone");
      zone != time_zone() && DependsOnZone(text, selection.sql)) {
    Fail(at, "the view {} computes times in the zone {}; SET TIME ZONE to that, or create it again",
         view.name, zone);
  }
  return selection;
}

Selection Evaluation::OpenParquetTable(const TableEntry& table, Position at, bool names_files) {
  const std::string schema = Lookup(table.definition, "columns");
  const Selection files =
      OpenFiles("parquet", {{"path", table.location}}, at,
                {.names_files = names_files, .keeps_folder_text = !schema.empty()});
  if (schema.empty()) return files;
  const Type declared = Parser({schema, at}).ReadSchema();
  const Relation rows = translator_.Nest(files);
  Columns columns;
  for (size_t i = 0; i < declared.children.size(); ++i) {
    const std::string& name = declared.field_names[i];
    const Type& type = declared.children[i];
    const auto found = FindNamed(rows.columns, name, &Column::name);
    const Value stored = found == rows.columns.end() ? Typed("NULL", type) : found->value;
    const Value value = InFieldOrderOf(stored, type);
    const bool is_folder_text = value.type.kind == Kind::kString && !type.is_nested();
    const bool widens = value.type.is_numeric() && CommonType(value.type, type) == type;
    if (!is_folder_text && !widens && !EqualsIgnoreCase(SparkName(value.type), SparkName(type))) {
      Fail(at, "the column {} of {} is {}, but its files hold {}", name, table.name,
           SparkName(type), SparkName(stored.type));
    }
    columns.push_back({name, Cast(value, type, at)});
  }
  if (names_files) columns.push_back(rows.columns.back());
  return SelectColumns(std::move(columns), "FROM " + rows.sql);
}

}  // namespace parka::sql
