// What a write is asked to do with its rows.

#pragma once

#include <array>

#include <functional>

#include "parka/options.h"
#include "timeline/snapshot.h"

namespace parka {

enum class Operation {
  kUpsert,
  kInsert,
  kBulkInsert,
  kDelete,
  kOverwriteTable,
  kOverwritePartitions,
  kDropPartitions,
};

/// As a commit records it.
inline std::string OperationName(Operation operation) {
  constexpr auto kNames = std::to_array<const char*>({"UPSERT", "INSERT", "BULK_INSERT", "DELETE",
                                                      "INSERT_OVERWRITE_TABLE", "INSERT_OVERWRITE",
                                                      "DELETE_PARTITION"});
  return kNames[static_cast<size_t>(operation)];
}

/// It commits as a replacecommit, which ends file groups.
inline bool ReplacesGroups(Operation operation) {
  return operation == Operation::kOverwriteTable || operation == Operation::kOverwritePartitions ||
         operation == Operation::kDropPartitions;
}
/// It adds its rows beside the stored ones, unless the policy on duplicates says otherwise.
inline bool Appends(Operation operation) {
  return operation == Operation::kInsert || operation == Operation::kBulkInsert;
}

/// The SQL statement that a write comes from.
struct StatementNote {
  /// Without its literals.
  std::string text;
  /// Under a job: what tells it from the other statements of its script, and the same for them all.
  std::string step;
  std::shared_ptr<const std::vector<std::string>> steps;
  /// A digest of its literals, where more of the script follows.
  std::string literals;
};

struct WriteRequest {
  Operation operation = Operation::kUpsert;
  /// The paths to overwrite or drop. For an overwrite, none means those that the rows fall in.
  std::vector<std::string> partitions;
  WriteOptions options;
  /// For rows that depend on the table. Each attempt computes them anew from its snapshot.
  std::function<Result<std::shared_ptr<arrow::RecordBatchReader>>(const SnapshotPtr& snapshot,
                                                                  const std::string& instant)>
      compute_rows;
  /// kConflict if `others`, the writes that completed during the attempt, touch what `compute_rows`
  /// read. Called under the lock.
  std::function<Status(const SnapshotPtr& now, const std::vector<Instant>& others)> check_reads;
  /// An upsert finds keys in every partition and moves their rows, whatever the index's scope.
  bool spans_partitions = false;
  /// An append counts the rows whose key is stored already.
  bool counts_duplicates = false;
  /// An overwrite also replaces the unlisted partitions that the rows fall in.
  bool adds_partitions = false;
  /// Takes a row that the table cannot, with its number in the stream, so that the write goes on.
  /// Called from several threads.
  std::function<Status(const arrow::RecordBatch& row, int64_t number, const std::string& reason)>
      reject;
  /// More entries for the commit, which then happens even without rows. Called under the lock.
  std::function<Result<StringMap>(const Snapshot& now)> extra_metadata;
  bool runs_services = true;
  /// Without `options.evolve`, the write still changes the schema where that loses nothing.
  bool evolves_unasked = false;
  /// An overwrite with no rows is refused if it would remove any.
  bool needs_rows = false;
  StatementNote statement;

  bool has_job() const { return !options.job.name.empty(); }
  /// Even if it changes no row.
  bool always_commits() const { return extra_metadata || has_job(); }
};

}  // namespace parka
