// ALTER TABLE, ALTER VIEW without a query, and TRUNCATE.

#include <arrow/api.h>

#include <set>

#include "parka/table.h"
#include "sql/statements/definitions.h"
#include "sql/statements/late_rows.h"
#include "sql/statements/writing.h"

namespace parka::sql {
namespace {

Rows NoRows() {
  return Must(arrow::RecordBatchReader::Make({}, arrow::schema(arrow::FieldVector())));
}

void DropPartitions(const OpenedTable& table, const Name& name,
                    const std::vector<Assignments>& clauses, bool may_miss, Execution& run) {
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
  const Names dropped(paths.begin(), paths.end());
  CheckSparesLateRows(table, {.name = name}, run, InPartitions(dropped));
  WriteStream(table, {Operation::kDropPartitions, dropped}, NoRows(), run);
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

// Of a view or a Parquet table, the warehouse keeps all but the rows.
void AlterOtherKind(const AlterTable& alter, TableEntry entry, Warehouse& warehouse) {
  using Action = AlterTable::Action;
  const Position at = alter.table.at;
  if (alter.action == Action::kRename) return RenameOtherKind(entry, alter.new_name, warehouse);
  const bool sets = alter.action == Action::kSetProperties;
  if (!sets && alter.action != Action::kUnsetProperties)
    Refuse(at, fmt::format("changing the columns or partitions of a {}", entry.noun()));
  for (const auto& [key, value] : alter.properties) {
    if (entry.properties.erase(key) == 0 && !sets && !alter.if_exists)
      Fail(at, "{} has no property {}", entry.name, key);
    if (sets && !Settings::IsSecret(key)) entry.properties[key] = value;
  }
  warehouse.Save(entry);
}

}  // namespace

void Execute(const AlterTable& alter, Execution& run) {
  using Action = AlterTable::Action;
  const Name& name = alter.table;
  if (run.session.views().contains(ToLower(name.text())))
    Refuse(name.at, "altering a temporary view");
  const TableEntry entry = run.session.warehouse().GetAny(name);
  if (alter.of_view != (entry.is == TableEntry::Is::kView)) {
    Fail(name.at, "{} is a {}, so write ALTER {}", name.text(), entry.noun(),
         alter.of_view ? "TABLE" : "VIEW");
  }
  if (entry.is != TableEntry::Is::kHudi)
    return AlterOtherKind(alter, entry, run.session.warehouse());
  const OpenedTable table = run.session.OpenForWriting(entry, SettingsFor(InsertChoice()));
  if (alter.action == Action::kDropPartitions)
    return DropPartitions(table, name, alter.partitions, alter.if_exists, run);
  if (alter.action == Action::kColumns) return AlterColumns(alter, table, run);
  if (alter.action != Action::kRename) return ChangeProperties(alter, table, run.session);
  NeedName(alter, table.entry);
  RenameHudiTable(table, alter.new_name, run.session);
}

void Execute(const Truncate& truncate, Execution& run) {
  if (truncate.partition.empty() && !run.session.views().contains(ToLower(truncate.table.text()))) {
    const TableEntry entry = run.session.warehouse().GetAny(truncate.table);
    if (entry.is == TableEntry::Is::kParquet) return TruncateParquetTable(entry, run);
  }
  const OpenedTable table = run.session.OpenForWriting(TargetNamed(truncate.table, run.session),
                                                       SettingsFor(InsertChoice()));
  if (!truncate.partition.empty())
    return DropPartitions(table, truncate.table, {truncate.partition}, false, run);
  CheckSparesLateRows(table, {.name = truncate.table}, run);
  WriteStream(table, {Operation::kOverwriteTable}, NoRows(), run);
}

}  // namespace parka::sql
