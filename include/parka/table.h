// Writing, reading and maintaining a table.

#pragma once

#include <arrow/record_batch.h>
#include <arrow/result.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "parka/error.h"
#include "parka/options.h"
#include "parka/results.h"

namespace parka {

class TableHandle;

/// A Hudi table at a local path or a URI in S3, Azure or GCS.
///
/// Every call sees the table as it is then, and the process remembers what it has read of it, so
/// opening it again is cheap. Calls are thread-safe. A write reads its stream once and commits all
/// of it or nothing; KindOf tells its errors apart.
class Table {
 public:
  using Rows = std::shared_ptr<arrow::RecordBatchReader>;

  /// Fails with kNotFound if there is no table.
  static arrow::Result<Table> Open(const std::string& uri, const Options& options = {});
  /// If there is no table, the first write creates it with the schema of its rows.
  static arrow::Result<Table> OpenOrCreate(const std::string& uri, const Options& options = {});
  /// Both fail with kAlreadyExists if there is a table.
  static arrow::Result<Table> Create(const std::string& uri, const arrow::Schema& schema,
                                     const Options& options = {});
  static arrow::Result<Table> CreateFromAvro(const std::string& uri, const std::string& avro_schema,
                                             const Options& options = {});

  /// Merges each row with the stored row of its key, by the table's merge mode.
  arrow::Result<WriteResult> Upsert(const Rows& rows, const WriteOptions& options = {}) const;
  /// Appends without looking keys up, filling small files first.
  arrow::Result<WriteResult> Insert(const Rows& rows, const WriteOptions& options = {}) const;
  /// Appends without looking keys up, into new files.
  arrow::Result<WriteResult> BulkInsert(const Rows& rows, const WriteOptions& options = {}) const;
  /// Deletes by key, whatever the ordering values. The rows need only the key columns, or
  /// `_hoodie_record_key`; without the partition columns, every partition is searched.
  arrow::Result<WriteResult> Delete(const Rows& keys, const WriteOptions& options = {}) const;
  /// Replaces all of the table's rows.
  arrow::Result<WriteResult> Overwrite(const Rows& rows, const WriteOptions& options = {}) const;
  /// Replaces the partitions with these paths, or with none given, those that the rows fall in.
  arrow::Result<WriteResult> OverwritePartitions(const Rows& rows,
                                                 const std::vector<std::string>& partitions = {},
                                                 const WriteOptions& options = {}) const;
  arrow::Result<WriteResult> DropPartitions(const std::vector<std::string>& partitions,
                                            const WriteOptions& options = {}) const;

  /// Streams rows in file order, decoding ahead on all threads. The reader may outlive the table.
  /// It gives the rows as of this call, or fails if their files have been cleaned away since.
  arrow::Result<Rows> Read(const ReadOptions& options = {}) const;

  arrow::Result<TableInfo> Info() const;
  /// Unlike Info, it lists the table's files, and reads the slices that have logs.
  arrow::Result<TableStats> Stats() const;
  /// Oldest first.
  arrow::Result<std::vector<InstantInfo>> Timeline(bool include_archived = false) const;
  /// An instant, active or archived, by its requested or completion time. "latest" is the last
  /// write that is no table service.
  arrow::Result<CommitInfo> Show(const std::string& instant) const;
  /// The highest committed run of each job, or of the one named, with the watermark of the highest
  /// run that has one. With `run`, only that run, if it has finished in this table.
  arrow::Result<std::vector<JobInfo>> Jobs(const std::string& job = "",
                                           std::optional<int64_t> run = {}) const;
  /// The latest slice of each live file group.
  arrow::Result<std::vector<FileSliceInfo>> Files(const std::string& as_of = "") const;

  /// Every setting that a call runs under, by name.
  arrow::Result<std::vector<SettingInfo>> Config() const;
  /// Changes the table's own settings, which bind every writer, with a commit. Returns those named.
  arrow::Result<std::vector<SettingInfo>> Configure(
      const std::map<std::string, std::string>& set,
      const std::vector<std::string>& unset = {}) const;
  /// Checks the options of the job that writes the table against it, and stores them with a commit.
  /// What they leave out has Hudi's default. Returns each convention with its evidence.
  arrow::Result<std::vector<SettingInfo>> Adopt(
      const std::map<std::string, std::string>& job_options, bool dry_run = false) const;

  /// The partitions of the metadata table.
  arrow::Result<std::vector<IndexInfo>> Indexes() const;
  /// Builds "files", "column_stats" (of `columns`, if any), "partition_stats", "bloom_filters" or
  /// "record_index", or under any other name a secondary index on one column, with the indexes that
  /// it needs. Every later write maintains it.
  arrow::Result<ServiceResult> CreateIndex(const std::string& name,
                                           const std::vector<std::string>& columns = {}) const;
  /// "all" drops the metadata table.
  arrow::Result<ServiceResult> DropIndex(const std::string& name) const;
  /// Builds every index afresh from the data.
  arrow::Result<ServiceResult> RebuildIndexes() const;

  /// Compares all of the table with its catalog, and brings that in line. The table remembers a
  /// catalog that the options name, with a commit.
  arrow::Result<std::vector<CatalogChange>> Sync(bool dry_run = false) const;
  /// The statements that register the table by hand, in Hive or Athena. It asks no catalog.
  arrow::Result<std::vector<std::string>> SyncStatements() const;

  /// Reads every live file, and tells what is wrong with the table.
  arrow::Result<Verification> Verify() const;
  /// One self-contained HTML page on the table's health.
  arrow::Result<std::string> Report() const;
  /// The same findings as a JSON object.
  arrow::Result<std::string> ReportAsJson() const;

  /// Table services also run by themselves after writes. Called directly, they ignore triggers.
  arrow::Result<ServiceResult> Compact(ServiceStep step = ServiceStep::kRun) const;
  arrow::Result<ServiceResult> Cluster(const ClusterOptions& options = {},
                                       ServiceStep step = ServiceStep::kRun) const;
  arrow::Result<ServiceResult> Clean(ServiceStep step = ServiceStep::kRun) const;
  arrow::Result<ServiceResult> Archive(bool dry_run = false) const;

  /// Keeps the files of the table as of a completed write, until the savepoint is released.
  arrow::Result<ServiceResult> Savepoint(const std::string& instant, bool dry_run = false) const;
  arrow::Result<ServiceResult> ReleaseSavepoint(const std::string& instant,
                                                bool dry_run = false) const;
  /// Undoes every write after a savepoint, and deletes their files.
  arrow::Result<ServiceResult> Restore(const std::string& savepoint, bool dry_run = false) const;
  /// Undoes the latest write, a failed one or a pending plan, and deletes its files.
  arrow::Result<ServiceResult> Rollback(const std::string& instant, bool dry_run = false) const;

  /// Gives the table the rows that it had at `time`, by a new commit. No history is lost.
  arrow::Result<WriteResult> Revert(const std::string& time, bool dry_run = false,
                                    const JobRun& job = {}) const;
  /// Removes the rows for good, from every file of the table, at the cost of its history. After a
  /// failure, the same call finishes the work.
  arrow::Result<EraseResult> Erase(const Filter& where, const EraseOptions& options = {}) const;

  /// Takes the table to version 6, 8 or 9, for good, or finishes an upgrade that was interrupted.
  /// The result's items are the old version and the new, or none if there was nothing to do.
  arrow::Result<ServiceResult> Upgrade(int version, bool dry_run = false) const;

 private:
  friend class TableHandle;
  explicit Table(std::shared_ptr<const TableHandle> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<const TableHandle> handle_;
};

}  // namespace parka
