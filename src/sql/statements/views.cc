// CREATE VIEW.

#include <algorithm>

#include "sql/statements/definitions.h"

namespace parka::sql {
namespace {

void CreateTemporaryView(const CreateView& create, Execution& run) {
  const Name& name = create.view;
  if (name.parts.size() > 1) Fail(name.at, "a temporary view belongs to no database");
  auto& views = run.session.views();
  if (!create.replaces && views.contains(ToLower(name.text())))
    Must(AlreadyExists("there is already a view {}", name.text()), name.at);
  const auto before = views;
  views.insert_or_assign(ToLower(name.text()), create);
  const Status status =
      Caught(run.at, [&] { Evaluation(run.session).translator().From({.name = name}); });
  if (!status.ok()) views = before;
  Must(status);
}

StringMap DefinitionOf(const CreateView& create, const TableEntry& entry, Session& session) {
  const Position at = create.view.at;
  Evaluation evaluation(session);
  const Columns sources = evaluation.translator().Translate(*create.query).columns;
  if (evaluation.reads_temporary_view())
    Fail(at, "a view that is not TEMPORARY cannot read one that is");
  if (evaluation.views_read().contains(entry.full_name()))
    Fail(at, "the view {} would refer to itself", entry.name);
  Columns columns = sources;
  RenameColumns(columns, create.columns, at);
  StringMap definition = {{"query", create.text},
                          {"database", evaluation.current_database()},
                          {"zone", evaluation.time_zone()}};
  for (size_t i = 0; i < columns.size(); ++i) {
    if (std::ranges::count_if(columns, [&](const Column& other) {
          return EqualsIgnoreCase(other.name, columns[i].name);
        }) > 1) {
      Fail(at, "the view would have two columns {}", columns[i].name);
    }
    definition[fmt::format("source.{}", i)] = sources[i].name;
    definition[fmt::format("column.{}", i)] = columns[i].name;
    definition[fmt::format("type.{}", i)] = QuotedSparkName(columns[i].value.type);
  }
  return definition;
}

}  // namespace

void Execute(const CreateView& create, Execution& run) {
  const Name& name = create.view;
  if (create.is_temporary || (create.alters && run.session.views().contains(ToLower(name.text()))))
    return CreateTemporaryView(create, run);
  Warehouse& warehouse = run.session.warehouse();
  TableEntry entry = DraftOfOtherKind(name, TableEntry::Is::kView, warehouse);
  const auto existing = warehouse.Find(name);
  if (existing && create.if_absent) return;
  if (existing && (!create.replaces || existing->is != TableEntry::Is::kView))
    Must(AlreadyExists("there is already a {} {}", existing->noun(), name.text()), name.at);
  if (!existing && create.alters) Must(NotFound("there is no view {}", name.text()), name.at);
  entry.registered = existing.has_value();
  entry.comment = create.alters ? existing->comment : create.comment;
  entry.column_comments = create.column_comments;
  entry.properties = create.alters ? existing->properties : create.properties;
  std::erase_if(entry.properties, [](const auto& one) { return Settings::IsSecret(one.first); });
  entry.definition = DefinitionOf(create, entry, run.session);
  warehouse.Save(entry);
}

}  // namespace parka::sql
