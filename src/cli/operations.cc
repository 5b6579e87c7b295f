#include "cli/operations.h"

#include <arrow/type.h>

#include "input/table_input.h"
#include "txn/job_runs.h"
#include "types/type_words.h"

namespace parka {
namespace {

Result<TableSummary> SummaryOf(const Table& table) {
  TableSummary summary;
  PARKA_ASSIGN(summary.info, table.Info());
  PARKA_ASSIGN(const std::vector<FileSliceInfo> slices, table.Files());
  for (size_t i = 0; i < slices.size(); ++i) {
    if (i == 0 || slices[i].partition != slices[i - 1].partition) ++summary.partitions;
    ++summary.file_groups;
    summary.base_size += slices[i].base_size;
    summary.log_size += slices[i].log_size;
  }
  PARKA_ASSIGN(const std::vector<InstantInfo> timeline, table.Timeline());
  for (const InstantInfo& instant : timeline) {
    if (!instant.operation.empty()) summary.latest_commit = instant.requested;
  }
  PARKA_ASSIGN(summary.stats, table.Stats());
  return summary;
}

// A repeat needs no input, which may have been moved away since. The write itself has the last
// word, and reads this only if the run has been undone just now. Null unless it is a repeat.
Result<Table::Rows> RowsOfRepeat(const Table& table, const JobRun& job) {
  PARKA_TRY(CheckJobRun(job));
  if (job.name.empty()) return nullptr;
  const auto runs = table.Jobs(job.name, job.run);
  if (!Is(runs.status(), ErrorKind::kNotFound)) PARKA_TRY(runs.status());
  if (!runs.ok() || runs->empty()) return nullptr;
  return MakeRows(arrow::schema({}), []() -> Result<BatchPtr> {
    return Conflict("the commit of this run has just been undone; run it again");
  });
}

Result<WriteResult> WriteInput(const Table& table, const TableCall& call, const Options& options) {
  const std::string& name = call.operation;
  InputOptions input = call.input;
  input.replaces_rows = name == "upsert";
  WriteOptions write{.evolve = input.evolve, .allow_empty = call.allow_empty, .job = call.job};
  Table::Rows rows = call.rows;
  PARKA_ASSIGN(const Table::Rows unread, RowsOfRepeat(table, call.job));
  if (unread) {
    rows = unread;
  } else if (!call.files.empty()) {
    // A delete creates no table, so a wrong path need not wait for the files to be surveyed.
    if (name == "delete") PARKA_TRY(table.Info());
    PARKA_ASSIGN(const std::shared_ptr<Input> files,
                 OpenInputFor(&table, call.files, input, options));
    write.describe_row = [files](int64_t row) { return files->DescribeRow(row); };
    rows = files;
  } else if (rows) {
    PARKA_ASSIGN(rows, AdaptRows(rows, input));
  }
  if (name == "upsert") return table.Upsert(rows, write);
  if (name == "insert") return table.Insert(rows, write);
  if (name == "bulk-insert") return table.BulkInsert(rows, write);
  if (name == "delete") return table.Delete(rows, write);
  if (name == "overwrite") return table.Overwrite(rows, write);
  if (name == "overwrite-partitions")
    return table.OverwritePartitions(rows, call.partitions, write);
  return InternalError("there is no operation " + name);
}

}  // namespace

Result<Outcome> RunOperation(const Table& table, const TableCall& call, const Options& options) {
  const std::string& name = call.operation;
  const bool dry_run = call.step == ServiceStep::kDryRun;
  if (name == "info") return table.Info();
  if (name == "summary") return SummaryOf(table);
  if (name == "timeline") return table.Timeline(call.archived);
  if (name == "show") return table.Show(call.instant);
  if (name == "jobs") return table.Jobs(call.job.name, call.job.run);
  if (name == "files") return table.Files(call.as_of);
  if (name == "verify") return table.Verify();
  if (name == "report") return table.Report();
  if (name == "findings") return table.ReportAsJson();

  if (name == "config") return table.Config();
  if (name == "configure") return table.Configure(call.settings, call.unset);
  if (name == "adopt") return table.Adopt(call.settings, dry_run);

  if (name == "sync") return table.Sync(dry_run);
  if (name == "sync-statements") return table.SyncStatements();

  if (name == "indexes") return table.Indexes();
  if (name == "create-index") return table.CreateIndex(call.index, call.index_columns);
  if (name == "drop-index") return table.DropIndex(call.index);
  if (name == "rebuild-indexes") return table.RebuildIndexes();

  if (name == "compact") return table.Compact(call.step);
  if (name == "cluster") return table.Cluster(call.cluster, call.step);
  if (name == "clean") return table.Clean(call.step);
  if (name == "archive") return table.Archive(dry_run);
  if (name == "savepoint") return table.Savepoint(call.instant, dry_run);
  if (name == "release") return table.ReleaseSavepoint(call.instant, dry_run);
  if (name == "restore") return table.Restore(call.instant, dry_run);
  if (name == "rollback") return table.Rollback(call.instant, dry_run);
  if (name == "revert") return table.Revert(call.instant, dry_run, call.job);
  if (name == "erase") {
    return table.Erase(call.where,
                       {dry_run, call.erase.error_tables, call.erase.keeps_bad_records});
  }
  if (name == "upgrade") return table.Upgrade(call.version, dry_run);

  for (const auto& [key, value] : options.settings) {
    if (key.starts_with("parka.job.")) return Usage("{} is for SQL; pass --job and --run", key);
  }
  if (name == "drop-partition") return table.DropPartitions(call.partitions, {.job = call.job});
  return WriteInput(table, call, options);
}

Result<Table> CreateFromCall(const std::string& uri, const TableCall& call, Options options) {
  Table::Rows rows = call.rows;
  if (!call.files.empty()) {
    PARKA_ASSIGN(rows, OpenInputFor(nullptr, call.files, call.input, options));
  }
  if (!rows) return Table::CreateFromAvro(uri, call.avro_schema, options);
  if (!call.declares_types) options.settings.emplace(kDeclaredTypesKey, "false");
  return Table::Create(uri, *rows->schema(), options);
}

}  // namespace parka
