// The one place where an operation's name becomes a call of Table, for the command line and Python.

#pragma once

#include <variant>

#include "input/input.h"
#include "parka/table.h"

namespace parka {

/// An operation with its arguments. Each takes those that its method of Table does.
struct TableCall {
  /// A command's name, such as "bulk-insert", or one of "overwrite-partitions", "release",
  /// "indexes", "create-index", "drop-index", "rebuild-indexes", "configure", "jobs" and
  /// "sync-statements".
  std::string operation;

  /// A write or a new table takes files, or else rows.
  std::vector<std::string> files;
  Table::Rows rows;
  InputOptions input;
  bool allow_empty = false;
  JobRun job;
  std::vector<std::string> partitions;
  /// For a new table: its schema, in place of those; or that the rows' types were stated.
  std::string avro_schema;
  bool declares_types = false;

  std::string as_of;
  bool archived = false;

  /// Any operation with a dry run takes kDryRun.
  ServiceStep step = ServiceStep::kRun;
  ClusterOptions cluster;
  std::string instant;
  Filter where;
  EraseOptions erase;
  int version = 0;
  std::string index;
  std::vector<std::string> index_columns;

  /// To be set, or a job's options.
  std::map<std::string, std::string> settings;
  std::vector<std::string> unset;
};

/// What `info` shows. The sizes take listing the table.
struct TableSummary {
  TableInfo info;
  std::string latest_commit;
  int64_t partitions = 0;
  int64_t file_groups = 0;
  int64_t base_size = 0;
  int64_t log_size = 0;
  TableStats stats;
};

using Outcome =
    std::variant<WriteResult, EraseResult, CommitInfo, std::vector<JobInfo>, ServiceResult,
                 TableInfo, TableSummary, std::vector<InstantInfo>, std::vector<FileSliceInfo>,
                 std::vector<IndexInfo>, std::vector<SettingInfo>, Verification, std::string,
                 std::vector<CatalogChange>, std::vector<std::string>>;

/// `options` are those that the table was opened with.
Result<Outcome> RunOperation(const Table& table, const TableCall& call, const Options& options);

Result<Table> CreateFromCall(const std::string& uri, const TableCall& call, Options options);

}  // namespace parka
