// Compares a partition's rows with those that it had, by key and value, and tells what each file
// group must change to have them back.

#pragma once

#include <vector>

#include "base/shuffle.h"
#include "merge/slice_reader.h"

namespace parka {

/// Slices as one snapshot sees them. Its payload is the carried columns.
struct PartitionVersion {
  SliceContextPtr context;
  std::vector<FileSlice> slices;
};

/// Groups are numbered: first those of `now`, and then any new ones.
class RevertDifference {
 public:
  enum Rows { kDeleted, kUpdatedFrom, kUpdatedTo, kInserted, kKinds };

  /// A row of slice i of `then` whose key is gone goes back to group `homes[i]`.
  RevertDifference(PartitionVersion then, PartitionVersion now, std::vector<int32_t> homes);
  Status Compute();

  int64_t Count(size_t group, Rows kind) const { return changes_.SizeOf(At(group, kind)).rows; }
  /// In the payload's columns. The two sides of the updates come in the same order.
  Status Read(size_t group, Rows kind, const BatchVisitor& visit, int64_t begin = 0,
              int64_t end = INT64_MAX) const {
    return changes_.Read(At(group, kind), visit, begin, end);
  }
  /// The rows of a slice of `now` that stay as they are.
  int64_t CountUnchanged(size_t group) const;
  Status ReadUnchanged(size_t group, const BatchVisitor& visit) const;

 private:
  static Shuffle::Bucket At(size_t group, Rows kind) {
    return (static_cast<int64_t>(group) * kKinds) + kind;
  }
  Result<int64_t> CountShards() const;
  Status Spread(int side, int32_t slice, int64_t shards, Shuffle& rows);
  Status CompareShard(int64_t shard, const arrow::RecordBatch& then, const arrow::RecordBatch& now);

  const PartitionVersion then_;
  const PartitionVersion now_;
  const std::vector<int32_t> homes_;
  /// Of slices with logs, whose rows may come in another order when they are opened again.
  std::vector<SliceReaderPtr> readers_;
  /// For each live row of `now`, in order. Bytes, since shards set them at once.
  std::vector<std::vector<uint8_t>> stays_;
  Shuffle changes_;
};

}  // namespace parka
