// ALTER TABLE and TRUNCATE.

#include <arrow/api.h>

#include <filesystem>

#include "catalog/entries.h"
#include "format/hudi/properties.h"
#include "parka/table.h"
#include "sql/statements/definitions.h"
#include "sql/statements/writing.h"
#include "txn/locked_timeline.h"

namespace parka::sql {
namespace {

Rows NoRows() {
  return Must(arrow::RecordBatchReader::Make({}, arrow::schema(arrow::FieldVector())));
}

void DropPartitions(const OpenedTable& table, const std::vector<Assignments>& clauses,
                    bool may_miss, Execution& run) {
  Evaluation evaluation(run.session);
  std::set<std::string> paths;
  for (const Assignments& clause : clauses) {
    for (const Assignment& part : clause) {
      if (!part.value) Fail(part.column.at, "{} needs a value, or '*' for all", part.column.text());
    }
    const Names matched = MatchPartitions(table, clause, evaluation, /*wildcards=*/true);
    if (matched.empty() && !may_miss) run.session.Warn("no partition has these values");
    paths.insert(matched.begin(), matched.end());
  }
  WriteStream(table, {Operation::kDropPartitions, {paths.begin(), paths.end()}}, NoRows(), run);
}

void Rename(const OpenedTable& table, const Name& name, Session& session) {
  Warehouse& warehouse = session.warehouse();
  const TableEntry& old = table.entry;
  const Name full = name.parts.size() == 1 ? Name{{old.database, name.parts[0]}, name.at} : name;
  const TableEntry draft = warehouse.Draft(full);
  if (draft.database.empty()) Fail(name.at, "a table cannot be renamed to a path");
  if (warehouse.Find(full))
    Must(AlreadyExists("there is already a table {}", name.text()), name.at);
  TableEntry renamed = old;
  renamed.database = draft.database;
  renamed.name = draft.name;
  renamed.registered = false;
  const StringMap sync = warehouse.SyncSettings(draft.database, draft.name);
  if (sync.empty() && table.target.settings.Bool(kSyncSwitch))
    Refuse(name.at, "renaming a table that syncs, in a session without --catalog,");
  if (!sync.empty() && CatalogNameOf(table.target) != old.name)
    Fail(name.at, "{} is synced as {}, so rename that", old.name, CatalogNameOf(table.target));
  // A table that stayed in the folder of its old name would go on answering to it.
  const bool moves = sync.empty() &&
                     old.location == warehouse.Draft({{old.database, old.name}}).location &&
                     (old.managed || !old.registered);
  if (moves && !table.target.storage().traits().is_file_system)
    Refuse(name.at, "renaming a table without a LOCATION in an object store");
  if (moves && !Must(Must(OpenStorage(draft.location))->List("")).empty())
    Fail(name.at, "the folder {} holds other files", draft.location);
  {
    const auto locked = Must(LockedTimeline::Acquire(table.target));
    StringMap properties = Must(LoadTableConfig(table.target.storage())).value().properties;
    properties["hoodie.table.name"] = renamed.name;
    if (properties.contains("hoodie.database.name"))
      properties["hoodie.database.name"] = renamed.database;
    AddChecksum(properties);
    Must(table.target.storage().Put(".hoodie/hoodie.properties",
                                    FormatProperties(properties, "Hudi table renamed by parka"),
                                    Durability::kSynced));
  }
  if (moves) {
    std::filesystem::create_directories(ParentPath(draft.location));
    std::filesystem::rename(old.location, draft.location);
    renamed.location = draft.location;
  }
  if (!sync.empty())
    Must(session.MakeHandle(old.location, {})->AsTable().Configure({sync.begin(), sync.end()}));
  warehouse.Save(renamed);
  warehouse.Forget(old);
}

void NeedName(const AlterTable& alter, const TableEntry& entry) {
  if (!entry.database.empty()) return;
  Fail(alter.table.at,
       "this needs a table with a name; give it one with CREATE TABLE ... LOCATION");
}

// The table keeps its settings, and the warehouse the other properties.
void ChangeProperties(const AlterTable& alter, const OpenedTable& table, Session& session) {
  const bool sets = alter.action == AlterTable::Action::kSetProperties;
  const StringMap known = table.properties();
  TableEntry entry = table.entry;
  StringMap set;
  Names unset;
  for (const auto& [name, value] : WithFullNames(alter.properties)) {
    const std::string key = Settings::CurrentName(name);
    const bool is_kept = IsKeptByTable(table.target.config(), name, value);
    if (!sets && !is_kept && IsShapeSetting(key)) {
      Fail(alter.table.at, "{} is fixed when a table is created", name);
    }
    if (!sets && !known.contains(is_kept ? key : name)) {
      if (alter.if_exists) continue;
      Fail(alter.table.at, "{} has no property {}", entry.name, name);
    }
    if (sets) set[name] = value;
    if (!sets && is_kept) unset.push_back(key);
    entry.properties.erase(name);
    if (sets && !Settings::IsKnown(key)) entry.properties[name] = value;
  }
  if (entry.properties != table.entry.properties) NeedName(alter, entry);
  set = session.TableSettingsIn(set);
  Must(table.handle->AsTable().Configure({set.begin(), set.end()}, unset));
  if (!entry.database.empty()) session.warehouse().Save(entry);
}

}  // namespace

void Execute(const AlterTable& alter, Execution& run) {
  using Action = AlterTable::Action;
  const OpenedTable table = run.session.OpenForWriting(TargetNamed(alter.table, run.session),
                                                       SettingsFor(InsertChoice()));
  if (alter.action == Action::kDropPartitions)
    return DropPartitions(table, alter.partitions, alter.if_exists, run);
  if (alter.action == Action::kColumns) return AlterColumns(alter, table, run);
  if (alter.action != Action::kRename) return ChangeProperties(alter, table, run.session);
  NeedName(alter, table.entry);
  Rename(table, alter.new_name, run.session);
}

void Execute(const Truncate& truncate, Execution& run) {
  const OpenedTable table = run.session.OpenForWriting(TargetNamed(truncate.table, run.session),
                                                       SettingsFor(InsertChoice()));
  if (!truncate.partition.empty()) return DropPartitions(table, {truncate.partition}, false, run);
  WriteStream(table, {Operation::kOverwriteTable}, NoRows(), run);
}

}  // namespace parka::sql
