// The stage that reads the table's keys and finds those that may be among a write's.

#pragma once

#include "locate/key_search.h"
#include "locate/partition_ids.h"
#include "locate/sharded_rows.h"
#include "merge/merged_rows.h"
#include "merge/slice_context.h"

namespace parka {

class Job;
struct JobTable;

/// What the logs have made of a stored row.
enum class StoredState : int8_t {
  kUnlogged,
  kLogOnly,  ///< The base file lacks its key.
  kLogged,   ///< A log record gives the row.
  kLogLost,  ///< A log entry for it lost to the base row.
  kDeleted,  ///< Its ordering value is what a new log record would have to beat.
};

/// Stored rows whose keys may be among a write's, by the write's shards: the simple index.
/// Each is a change batch of the context's rule, and then the columns below.
class StoredRows {
 public:
  /// Reads the keys of `slices`, or with `roles`, of the searched ones. `kept` names the columns
  /// and struct fields to read besides.
  static Result<StoredRows> Find(Job& job, const JobTable& table, std::vector<std::string> kept,
                                 const std::vector<FileSlice>& slices, const ShardedRows& wanted,
                                 PartitionIds& partitions, std::span<const SliceRole> roles = {});

  /// For the stages that hold one.
  auto Fields() { return std::tie(kept_); }
  Status Bind(const JobTable& table);

  const MergeRule& rule() const { return *rule_; }
  ShufflePtr& shuffle() { return shuffle_; }
  const ShufflePtr& shuffle() const { return shuffle_; }

  const arrow::StringArray& Keys(const arrow::RecordBatch& rows) const {
    return StringsOf(rows, rule_->key_column());
  }
  std::span<const int32_t> Slices(const arrow::RecordBatch& rows) const {
    return ValuesOf<int32_t>(rows, rule_->extra_column());
  }
  std::span<const int64_t> Positions(const arrow::RecordBatch& rows) const {
    return ValuesOf<int64_t>(rows, rule_->extra_column() + 1);
  }
  std::span<const StoredState> States(const arrow::RecordBatch& rows) const {
    return ValuesOf<StoredState>(rows, rule_->extra_column() + 2);
  }
  std::span<const int32_t> Partitions(const arrow::RecordBatch& rows) const {
    return ValuesOf<int32_t>(rows, rule_->extra_column() + 3);
  }

  struct Shared {
    /// One of the keys, whether or not a log has deleted it.
    std::optional<std::string> key;
    /// The wanted rows whose key is stored and not deleted.
    int64_t live_rows = 0;
  };
  /// What `slices` hold of the wanted keys.
  static Result<Shared> Compare(Job& job, const JobTable& table,
                                const std::vector<FileSlice>& slices, const ShardedRows& wanted,
                                PartitionIds& partitions);

 private:
  struct Finding;
  struct Comparing;

  std::vector<std::string> kept_;
  SliceContextPtr context_;
  MergeRulePtr rule_;
  ShufflePtr shuffle_;
};

}  // namespace parka
