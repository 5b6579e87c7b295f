// What calls take.

#pragma once

#include <arrow/util/cancel.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "parka/filter.h"

namespace parka {

enum class TableType { kCopyOnWrite, kMergeOnRead };

/// How a Table is shaped and how its calls run.
struct Options {
  /// The shape of a new table. On an existing one these may be left out, and a contradiction is an
  /// error. With no key, keys are generated and the table takes inserts only.
  std::vector<std::string> key;
  std::vector<std::string> order_by;
  std::vector<std::string> partition_by;
  std::optional<TableType> type;
  std::optional<int> table_version;

  /// "glue" or "thrift://HOST:PORT", and a database in it. The table remembers them with its next
  /// commit, and from then on every commit syncs.
  std::string catalog;
  std::string database;

  /// Any setting, under Hudi's own name.
  std::map<std::string, std::string> settings;

  /// The calls of a process share one pool of threads and one memory budget. These two say how
  /// much of them a call may use. 0 means all the cores that the process may use.
  int threads = 0;
  /// Rows spill to disk once all calls together reach this. 0 means half the process's memory.
  int64_t memory_bytes = 0;
  /// Empty means the system's temporary folder.
  std::string spill_folder;

  /// Once stopped, a running write rolls back and calls fail with ErrorKind::kCancelled.
  arrow::StopToken stop = arrow::StopToken::Unstoppable();
  /// Both may be called from any thread.
  std::function<void(const std::string& message)> on_warning;
  std::function<void(const std::string& stage, int64_t done, int64_t total)> on_progress;
};

/// One run of a job. It is stored with the commit, and a repeat of a stored run writes nothing.
struct JobRun {
  /// Empty for a write that belongs to no job.
  std::string name;
  /// 0 or more. Runs may come in any order.
  std::optional<int64_t> run;
  /// Any text, which Table::Jobs reads back. Empty leaves the job's as it is.
  std::string watermark;
};

struct WriteOptions {
  /// Lets this write add columns, leave some out and promote types.
  bool evolve = false;
  /// Names the source of the stream's zero-based `row` in errors. The default is "row N".
  std::function<std::string(int64_t row)> describe_row;
  /// Lets an overwrite with no rows empty the table or the partitions.
  bool allow_empty = false;
  JobRun job;
};

/// A table service first puts a plan on the timeline, and then executes it.
enum class ServiceStep {
  kRun,           ///< Executes pending plans, then schedules and executes a new one.
  kScheduleOnly,  ///< Leaves the plan for a later call, or for Hudi.
  kExecuteOnly,   ///< Executes pending plans, whoever made them.
  kDryRun,        ///< Changes nothing, and tells what kRun would do.
};

struct ClusterOptions {
  /// Empty means the setting, and without that, rows keep their order.
  std::vector<std::string> sort_by;
  /// "linear", "z-order" or "hilbert". Empty means the setting.
  std::string layout;
};

struct EraseOptions {
  /// Changes nothing, and tells what the erase would cost.
  bool dry_run = false;
  /// To be searched besides those that the table's commits name.
  std::vector<std::string> error_tables;
  /// Leaves all error tables alone.
  bool keeps_bad_records = false;
};

/// A time is an instant (`yyyyMMddHHmmssSSS`), which stands for the commit of that name, or an ISO
/// date and time. That needs an offset unless this machine's zone is the timeline's.
struct ReadOptions {
  /// Empty means all.
  std::vector<std::string> columns;
  /// Text in SQL syntax, or built with Col. Partitions and row groups that cannot match are
  /// skipped.
  Filter where;
  /// Reads the table as the writes requested up to this time left it.
  std::string as_of;
  /// Reads only the rows that changed after `since` ("earliest" for all) and up to `until`. These
  /// are completion times, or requested times on table version 6.
  std::string since;
  std::string until;
  /// Reads base files and ignores logs.
  bool read_optimized = false;
  /// Includes the `_hoodie_*` columns.
  bool meta = false;
  /// Reads each change in the range rather than rows: `op` ("i", "u" or "d"), `ts_ms` (the
  /// commit's instant), and the structs `before` and `after`. The table must capture changes.
  bool cdc = false;
  /// Ends after this many rows. Which ones those are is not defined.
  std::optional<int64_t> limit;
};

}  // namespace parka
