// Opening a table, writing to it and reading it.

#include "parka/table.h"

#include <arrow/api.h>

#include "engine/engine.h"
#include "job/stored_input.h"
#include "txn/job_runs.h"
#include "types/avro_storable.h"

namespace parka {
namespace {

Result<Table> OpenTable(const std::string& uri, const Options& options, bool creates,
                        const std::function<Status(const TableHandle&)>& prepare) {
  return GuardedResult([&]() -> Result<Table> {
    PARKA_ASSIGN(const auto handle, Engine::OfProcess().Open(uri, options, creates));
    PARKA_TRY(prepare(*handle));
    return handle->AsTable();
  });
}

// Without a stream, the rows are the input of the handle's cluster.
Result<WriteResult> WriteTo(const TableHandle& handle, const WriteRequest& request,
                            const Table::Rows& rows) {
  if (!rows && !handle.runtime()->cluster) return Usage("the stream of rows is null");
  return GuardedResult([&]() -> Result<WriteResult> {
    if (rows) return handle.Write(request, *rows);
    PARKA_ASSIGN(auto stored,
                 StoredInput::Make(handle.storage(), handle.runtime(), handle.settings()));
    return handle.Write(request, RowSource(std::move(stored)));
  });
}

Result<std::vector<std::string>> CheckedPaths(std::vector<std::string> partitions) {
  for (std::string& path : partitions) {
    while (path.ends_with('/')) path.pop_back();
    const std::vector<std::string> segments = SplitList(path, '/');
    if (path.starts_with('/') || std::ranges::any_of(segments, [](const std::string& segment) {
          return segment == "." || segment == ".." || segment == ".hoodie";
        })) {
      return Usage("'{}' is not a partition path; `parka files` lists them", path);
    }
  }
  return partitions;
}

Result<std::vector<JobInfo>> ListJobs(const TableState& target, const std::string& job,
                                      std::optional<int64_t> run) {
  if (run && job.empty()) return Usage("a run number needs the job's name");
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  return FindJobs(*snapshot, job, run);
}

}  // namespace

Result<Table> Table::Open(const std::string& uri, const Options& options) {
  return OpenTable(uri, options, /*creates=*/false,
                   [](const TableHandle& table) { return table.Load().status(); });
}

Result<Table> Table::OpenOrCreate(const std::string& uri, const Options& options) {
  return OpenTable(uri, options, /*creates=*/true, [](const TableHandle&) { return Status::OK(); });
}

Result<Table> Table::Create(const std::string& uri, const arrow::Schema& schema,
                            const Options& options) {
  return OpenTable(uri, options, /*creates=*/false, [&](const TableHandle& table) {
    PARKA_ASSIGN(const TableSchemaPtr inferred, InferTableSchema(schema, table.name()));
    return table.Create(*inferred);
  });
}

Result<Table> Table::CreateFromAvro(const std::string& uri, const std::string& avro_schema,
                                    const Options& options) {
  return OpenTable(uri, options, /*creates=*/false, [&](const TableHandle& table) {
    const auto stated = ParseStatedSchema(avro_schema);
    if (Is(stated.status(), ErrorKind::kCorrupt)) return Invalid("{}", stated.status().message());
    return stated.ok() ? table.Create(**stated) : stated.status();
  });
}

Result<WriteResult> Table::Upsert(const Rows& rows, const WriteOptions& options) const {
  return WriteTo(*handle_, {Operation::kUpsert, {}, options}, rows);
}

Result<WriteResult> Table::Insert(const Rows& rows, const WriteOptions& options) const {
  return WriteTo(*handle_, {Operation::kInsert, {}, options}, rows);
}

Result<WriteResult> Table::BulkInsert(const Rows& rows, const WriteOptions& options) const {
  return WriteTo(*handle_, {Operation::kBulkInsert, {}, options}, rows);
}

Result<WriteResult> Table::Delete(const Rows& keys, const WriteOptions& options) const {
  return WriteTo(*handle_, {Operation::kDelete, {}, options}, keys);
}

Result<WriteResult> Table::Overwrite(const Rows& rows, const WriteOptions& options) const {
  return WriteTo(*handle_,
                 {.operation = Operation::kOverwriteTable,
                  .options = options,
                  .needs_rows = !options.allow_empty},
                 rows);
}

Result<WriteResult> Table::OverwritePartitions(const Rows& rows,
                                               const std::vector<std::string>& partitions,
                                               const WriteOptions& options) const {
  PARKA_ASSIGN(auto paths, CheckedPaths(partitions));
  return WriteTo(*handle_,
                 {.operation = Operation::kOverwritePartitions,
                  .partitions = std::move(paths),
                  .options = options,
                  .needs_rows = !options.allow_empty},
                 rows);
}

Result<WriteResult> Table::DropPartitions(const std::vector<std::string>& partitions,
                                          const WriteOptions& options) const {
  PARKA_ASSIGN(auto paths, CheckedPaths(partitions));
  PARKA_ASSIGN(const Rows none, arrow::RecordBatchReader::Make({}, arrow::schema({})));
  return WriteTo(*handle_, {Operation::kDropPartitions, std::move(paths), options}, none);
}

Result<std::vector<JobInfo>> Table::Jobs(const std::string& job, std::optional<int64_t> run) const {
  return handle_->Run(ListJobs, job, run);
}

Result<Table::Rows> Table::Read(const ReadOptions& options) const {
  return GuardedResult([&] { return handle_->Read(options); });
}

}  // namespace parka
