// Reverting a table, and erasing rows from it and from its error tables.

#include <algorithm>

#include "engine/table_handle.h"
#include "parka/table.h"
#include "scan/read_range.h"
#include "services/automatic_services.h"
#include "services/erasure.h"
#include "services/revert.h"

namespace parka {
namespace {

Result<WriteResult> RevertAndMaintain(const TableState& target, const std::string& time,
                                      bool dry_run, const JobRun& job) {
  PARKA_ASSIGN(WriteResult result, RevertTable(target, time, dry_run, job));
  if (!result.instant.empty()) result.services = RunAutomaticServices(target);
  return result;
}

// An error table that has gone, or never got a record, holds nothing.
Result<std::vector<TableState>> OpenErrorTables(const TableHandle& table, const Snapshot& snapshot,
                                                const std::vector<std::string>& named) {
  PARKA_ASSIGN(std::vector<std::string> uris, ErrorTablesOf(snapshot));
  uris.insert(uris.end(), named.begin(), named.end());
  std::vector<TableState> tables;
  for (const std::string& uri : uris) {
    PARKA_ASSIGN(StoragePtr storage, OpenStorage(uri));
    const auto is_same = [&](const TableState& other) {
      return other.storage().root() == storage->root();
    };
    if (std::ranges::any_of(tables, is_same)) continue;
    PARKA_ASSIGN(const auto handle, TableHandle::Make(std::move(storage), table.runtime(),
                                                      {.stop = table.runtime()->stop}, false));
    Result<TableDraft> loaded = handle->Load();
    if (Is(loaded.status(), ErrorKind::kNotFound) && std::ranges::count(named, uri) == 0) continue;
    PARKA_ASSIGN(tables.emplace_back(), std::move(loaded));
  }
  return tables;
}

Result<EraseResult> EraseEverywhere(const TableHandle& table, const Filter& where,
                                    const EraseOptions& options) {
  PARKA_TRY(where.status());
  if (where.empty()) return Usage("an erase needs a condition that names its rows");
  const auto job = table.runtime()->memory->CountJob();
  PARKA_ASSIGN(const TableState target, table.Load());
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(*snapshot));
  PARKA_ASSIGN(const NamedValues values, schema ? ValuesNamedBy(where, *schema) : NamedValues());
  std::vector<TableState> error_tables;
  if (!options.keeps_bad_records) {
    PARKA_ASSIGN(error_tables, OpenErrorTables(table, *snapshot, options.error_tables));
  }
  if (values.empty() && !error_tables.empty()) {
    return Invalid(
        "the error table {} keeps records as text, in which only values named with = or IN can be "
        "found; name the rows that way, or pass --keep-bad-records and erase those by themselves",
        error_tables[0].storage().root());
  }
  PARKA_ASSIGN(EraseResult result,
               EraseRows(target, RowsMatching(where, target.config()), options.dry_run));
  for (const TableState& errors : error_tables) {
    const std::string& root = errors.storage().root();
    const auto erased = EraseRows(errors, BadRecordsHolding(values), options.dry_run);
    PARKA_TRY(Annotate(erased.status(), "the error table " + root));
    result.error_tables.push_back(root);
    result.bad_records += erased->rows;
    for (const std::string& time : erased->savepoints) {
      result.savepoints.push_back(fmt::format("{} of {}", time, root));
    }
  }
  return result;
}

}  // namespace

Result<WriteResult> Table::Revert(const std::string& time, bool dry_run, const JobRun& job) const {
  PARKA_ASSIGN(WriteResult result, handle_->Run(RevertAndMaintain, time, dry_run, job));
  if (!dry_run) PARKA_TRY(handle_->Sync({.commit = result.instant}));
  return result;
}

Result<EraseResult> Table::Erase(const Filter& where, const EraseOptions& options) const {
  PARKA_ASSIGN(EraseResult result,
               GuardedResult([&] { return EraseEverywhere(*handle_, where, options); }));
  // No commit tells of the partitions that have gone.
  if (!options.dry_run) PARKA_TRY(handle_->Sync({.full = true}));
  return result;
}

}  // namespace parka
