// The stage that reduces a write's rows to one change for each key, and routes each change.

#pragma once

#include "locate/key_locator.h"
#include "locate/placement.h"
#include "merge/positioned_changes.h"

namespace parka {

/// What a write does with a key that the table already holds.
enum class OnStoredKey { kMerge, kDelete, kDrop, kFail };

struct TagPolicy {
  OnStoredKey on_stored = OnStoredKey::kMerge;
  /// Under a global index, whether a row follows its partition value.
  bool moves_rows = true;
  /// Gives the partition of a row that was combined from several.
  KeyGeneratorPtr keys;
  /// If not empty, a key that meets itself in another partition is refused with this advice.
  /// Without `moves_rows` keys are known to be global, and that holds only for a row that would
  /// move.
  std::string partition_doubt;
  /// The columns and struct fields that the rows lack, which keep their stored values. The stored
  /// rows must hold them.
  std::vector<std::string> kept;

  auto Fields() { return std::tie(on_stored, moves_rows, partition_doubt, kept); }
};

/// What a write does to one file slice.
struct SliceTally {
  int64_t updates = 0;
  int64_t deletes = 0;
  /// Keys that the slice's logs had deleted.
  int64_t revivals = 0;
  /// A log entry would not give the intended row.
  bool needs_base_file = false;
  /// Some of the changed rows have no position in the base file.
  bool has_log_only_keys = false;
  /// The slice holds one of the write's keys, so the outcome depends on it.
  bool consulted = false;

  bool is_changed() const { return updates + deletes + revivals > 0 || needs_base_file; }
};

/// By key, where the tallies count by stored row.
struct KeyCounts {
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
};

/// Where each of a write's rows goes.
struct Routes {
  /// On threads. A cluster's wait in `changes` by slice, each with its position as extra column,
  /// until the task that writes the slice sorts them into ranges of its own.
  std::shared_ptr<PositionedChanges> updates;
  ShufflePtr changes;
  /// Keyed rows, by their place.
  ShufflePtr inserts;
  std::vector<SliceTally> slices;
  KeyCounts counts;
};

/// How many positions a range of updates spans, for rows of this size.
int64_t RangeRowsFor(const Runtime& runtime, Shuffle::Size size);

struct TagRequest {
  ShardedRows rows;
  StoredRows stored;
  TagPolicy policy;
  Placement placement;
  /// Bound to the table's columns.
  MergeRulePtr rule;

  auto Fields() { return std::tie(rows, stored, policy, placement); }
};

/// Routes each key's change to the stored rows of that key, or to the inserts. Changes that lose to
/// a stored row are dropped here.
Result<Routes> TagRows(Job& job, const JobTable& table, const TagRequest& request,
                       const std::vector<FileSlice>& slices, PartitionIds& partitions);

}  // namespace parka
