// Rows on their way from one stage to the next, in memory, spilled, or stored by a cluster.

#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/batches.h"
#include "base/runtime.h"
#include "base/spill_file.h"

namespace parka {

/// Rows in numbered buckets. They stay in memory while the budget allows and spill otherwise. A
/// bucket reads back by the `order` of each addition, so thread timing never shows in the order of
/// rows. Thread-safe; read a bucket only after all additions to it and all scattering.
///
/// Batches that would be stored as many tiny pieces are first gathered in a *run*, which gives each
/// bucket one piece. If even those are tiny, a batch spills as one piece for each *lane* of
/// buckets, and the first read in a lane sorts them out. Otherwise pieces would grow as the square
/// of the rows.
class Shuffle {
 public:
  using Bucket = int64_t;
  struct Size {
    int64_t rows = 0;
    int64_t bytes = 0;
  };

  /// Rows of one bucket that another process has stored.
  struct Parcel {
    Bucket bucket = 0;
    Size size;
    uint64_t file = 0;
    SpillFile::Extent extent;
  };
  using ParcelReader = std::function<Result<BatchPtr>(const Parcel&)>;
  /// The buckets in [begin, end), and some rows of each.
  struct Range {
    Bucket begin = 0;
    Bucket end = INT64_MAX;
    int64_t first_row = 0;
    int64_t end_row = INT64_MAX;
  };

  /// Rows beyond `most_plain_bytes` are packed even in memory, for as long as that leaves a third.
  Shuffle(RuntimePtr runtime, SchemaPtr schema, int64_t most_plain_bytes = 64 << 20);

  const SchemaPtr& schema() const { return schema_; }

  Status Add(Bucket bucket, int64_t order, const BatchPtr& batch);
  /// Sends each row to its bucket, keeping their order. A negative bucket drops the row.
  Status Scatter(int64_t order, const BatchPtr& batch, std::span<const Bucket> bucket_of_row);

  /// How many buckets rows of this mean size can be scattered over, and still spill only once.
  int64_t MostBuckets(Size sample) const;
  /// Follows the last addition. Bucket n then reads as the `factor` buckets from n × `factor` did,
  /// one after the other.
  void Widen(int64_t factor) { width_ = factor; }

  /// A bucket's parcels come in the order of their receipt, before any rows that were added here.
  void Receive(std::span<const Parcel> parcels, ParcelReader read);
  /// What another process must receive to read the range as it is here. Empty if that holds rows
  /// that were added here.
  std::optional<std::vector<Parcel>> ParcelsOf(const Range& range) const;

  /// The buckets in [begin, end) that hold rows.
  std::vector<Bucket> Buckets(Bucket begin = 0, Bucket end = INT64_MAX) const;
  /// Of the buckets in [begin, end) together.
  Size SizeOf(Bucket begin, Bucket end) const;
  Size SizeOf(Bucket bucket) const { return SizeOf(bucket, bucket + 1); }

  /// Visits the bucket's rows from `begin` up to `end`.
  Status Read(Bucket bucket, const BatchVisitor& visit, int64_t begin = 0,
              int64_t end = INT64_MAX) const;
  /// A bucket that fits in memory, as one batch.
  Result<BatchPtr> ReadWhole(Bucket bucket) const;
  /// Frees a bucket that will not be read again.
  void Drop(Bucket bucket);

 private:
  static constexpr size_t kLanes = 32;

  struct Resident;
  struct Run;
  /// An addition's `order`, and then its number.
  using Turn = std::pair<int64_t, int64_t>;
  struct Piece {
    Turn turn;
    int64_t rows;
    std::shared_ptr<const Resident> resident;
    /// Bytes of the spill file, or when resident, the first row in `offset`.
    SpillFile::Extent extent;
    /// From a run: its turns, and how many of the rows each gave.
    std::shared_ptr<const std::vector<Turn>> turns;
    std::vector<int32_t> rows_of_turn;
  };
  struct Content {
    std::vector<Parcel> parcels;
    std::vector<Piece> pieces;
    Size size;
  };
  struct Stretch {
    Bucket bucket;
    int64_t offset;
    int64_t rows;
  };

  struct Lane {
    std::mutex mutex;
    /// Their rows end in a column that names their bucket.
    std::vector<Piece> pieces;
    /// Shared by the lanes, so that it goes when the last is sorted out.
    std::shared_ptr<SpillFile> file;
    Status failure;
  };
  struct Sorted {
    BatchPtr rows;
    /// Those of a lane are adjacent.
    std::vector<Stretch> stretches;
  };

  static size_t LaneOf(Bucket bucket);
  static Result<Sorted> Sort(const BatchPtr& batch, std::span<const Bucket> bucket_of_row);
  Status Store(int64_t order, const Sorted& sorted);
  int64_t RunBytes() const;
  /// Null unless that leaves `spare` bytes of the budget.
  std::shared_ptr<const Resident> TryToKeep(const BatchPtr& batch, int64_t spare) const;
  /// Null if the rows are better packed, or must spill.
  std::shared_ptr<const Resident> TryToKeepPlain(const BatchPtr& batch) const;
  Status Pack(const arrow::RecordBatch& rows, Piece& piece) const;
  void Place(Bucket bucket, Piece piece) const;
  Status StoreInBuckets(Turn turn, const Sorted& sorted,
                        const std::shared_ptr<const Resident>& resident) const;
  Status StoreInRun(Turn turn, const Sorted& sorted) const;
  /// Every thread that meets a full run helps to store it.
  Status FinishRun(std::unique_lock<std::mutex>& lock, bool is_last) const;
  Status StorePartOf(const Run& run, size_t part) const;
  Status StoreInLanes(Turn turn, const Sorted& sorted) const;
  Status SortOut(size_t number, std::vector<Piece> pieces, const SpillFile& file) const;
  Status SettleLaneOf(Bucket bucket) const;
  /// Of one bucket as it was added. Takes its rows off `begin` and `end`.
  Status ReadNarrow(Bucket bucket, const BatchVisitor& visit, int64_t& begin, int64_t& end) const;
  Result<BatchPtr> Load(const Piece& piece) const;
  /// Returns how many rows all of the parcels hold.
  Result<int64_t> ReadParcels(std::span<const Parcel> parcels, const BatchVisitor& visit,
                              int64_t begin, int64_t end) const;
  SchemaPtr LaneSchema() const;
  Result<SpillFile*> spill_file() const;

  const RuntimePtr runtime_;
  const SchemaPtr schema_;
  const int64_t most_plain_bytes_;
  mutable std::mutex mutex_;
  mutable std::map<Bucket, Content> buckets_;
  mutable std::array<Lane, kLanes> lanes_;
  mutable std::unique_ptr<SpillFile> spill_file_;
  mutable std::weak_ptr<SpillFile> lane_file_;
  mutable std::mutex run_mutex_;
  mutable std::condition_variable run_stored_;
  mutable std::shared_ptr<Run> run_;
  mutable Status run_failure_;
  /// Kept as they came.
  mutable std::atomic<int64_t> plain_bytes_ = 0;
  /// How much more packing in memory has saved than two thirds. Below zero, it stops.
  mutable std::atomic<int64_t> packing_gain_ = 0;
  int64_t additions_ = 0;
  int64_t added_bytes_ = 0;
  int64_t width_ = 1;
  ParcelReader read_parcel_;
};
using ShufflePtr = std::shared_ptr<Shuffle>;

}  // namespace parka
