#include "base/shuffle.h"

#include <arrow/api.h>

#include <algorithm>
#include <unordered_map>

#include "base/shuffle_resident.h"

namespace parka {
namespace {

// Spilling and reading a piece costs about as much as moving this many rows once more.
constexpr int64_t kRowsWorthAPiece = 256;

constexpr size_t kSpread = 1024;

// Below kSpread, and far apart for neighbours, so that threads at work on them take different
// lanes.
size_t Spread(Shuffle::Bucket bucket) {
  return (static_cast<uint64_t>(bucket) * 0x9e3779b97f4a7c15ULL) >> 54;
}

}  // namespace

Shuffle::Shuffle(RuntimePtr runtime, SchemaPtr schema, int64_t most_plain_bytes)
    : runtime_(std::move(runtime)),
      schema_(std::move(schema)),
      most_plain_bytes_(most_plain_bytes),
      packing_gain_(most_plain_bytes / 256) {}

Status Shuffle::Add(Bucket bucket, int64_t order, const BatchPtr& batch) {
  if (batch->num_rows() == 0) return Status::OK();
  return Store(order, {batch, {{bucket, 0, batch->num_rows()}}});
}

Status Shuffle::Scatter(int64_t order, const BatchPtr& batch,
                        std::span<const Bucket> bucket_of_row) {
  PARKA_ASSIGN(const Sorted sorted, Sort(batch, bucket_of_row));
  return sorted.stretches.empty() ? Status::OK() : Store(order, sorted);
}

size_t Shuffle::LaneOf(Bucket bucket) { return Spread(bucket) * kLanes / kSpread; }

Result<Shuffle::Sorted> Shuffle::Sort(const BatchPtr& batch,
                                      std::span<const Bucket> bucket_of_row) {
  // A counting sort, so that the rows are copied once however many buckets there are. The small
  // cache in front of the map answers for nearly every row.
  std::vector<Stretch> stretches;
  std::unordered_map<Bucket, int32_t> stretch_of_bucket;
  std::vector<std::pair<Bucket, int32_t>> recent(kSpread, {-1, -1});
  std::vector<int32_t> stretch_of_row(bucket_of_row.size(), -1);
  for (size_t row = 0; row < bucket_of_row.size(); ++row) {
    const Bucket bucket = bucket_of_row[row];
    if (bucket < 0) continue;
    auto& cached = recent[Spread(bucket)];
    if (cached.first != bucket) {
      const auto [entry, added] = stretch_of_bucket.try_emplace(bucket, stretches.size());
      if (added) stretches.push_back({bucket, 0, 0});
      cached = *entry;
    }
    stretch_of_row[row] = cached.second;
    ++stretches[cached.second].rows;
  }
  if (stretches.empty() || stretches[0].rows == batch->num_rows()) {
    return Sorted{batch, std::move(stretches)};
  }

  std::ranges::stable_sort(stretches, {}, [](const Stretch& each) { return LaneOf(each.bucket); });
  std::vector<int64_t> next(stretches.size());
  int64_t total = 0;
  for (Stretch& stretch : stretches) {
    next[stretch_of_bucket[stretch.bucket]] = stretch.offset = total;
    total += stretch.rows;
  }
  std::vector<int32_t> rows(total);
  for (size_t row = 0; row < stretch_of_row.size(); ++row) {
    if (stretch_of_row[row] >= 0) rows[next[stretch_of_row[row]]++] = static_cast<int32_t>(row);
  }
  PARKA_ASSIGN(BatchPtr sorted, TakeRows(*batch, rows));
  return Sorted{std::move(sorted), std::move(stretches)};
}

Status Shuffle::Store(int64_t order, const Sorted& sorted) {
  const int64_t rows = sorted.rows->num_rows();
  const int64_t bytes = ByteSize(*sorted.rows);
  std::unique_lock lock(mutex_);
  const Turn turn{order, additions_++};
  for (const Stretch& stretch : sorted.stretches) {
    Size& size = buckets_[stretch.bucket].size;
    size.rows += stretch.rows;
    size.bytes += bytes * stretch.rows / rows;
  }
  const bool is_large = (added_bytes_ += bytes) > RunBytes();
  lock.unlock();
  const bool crumbles = sorted.stretches.size() > 2 * kLanes &&
                        rows < std::ssize(sorted.stretches) * kRowsWorthAPiece;
  if (!crumbles) return StoreInBuckets(turn, sorted, TryToKeepPlain(sorted.rows));
  const auto resident = is_large ? nullptr : TryToKeep(sorted.rows, RunBytes());
  return resident ? StoreInBuckets(turn, sorted, resident) : StoreInRun(turn, sorted);
}

// Half of what the budget has for waiting rows.
int64_t Shuffle::RunBytes() const {
  constexpr int64_t kMostBytes = 256 << 20;
  return std::min(2 * runtime_->memory->task_bytes() * runtime_->executor->threads(), kMostBytes);
}

int64_t Shuffle::MostBuckets(Size sample) const {
  const int64_t rows = RunBytes() / (1 + (sample.bytes / std::max<int64_t>(1, sample.rows)));
  return std::max<int64_t>(rows / kRowsWorthAPiece, 2 * kLanes);
}

std::vector<Shuffle::Bucket> Shuffle::Buckets(Bucket begin, Bucket end) const {
  const std::lock_guard lock(mutex_);
  std::vector<Bucket> found;
  for (auto at = buckets_.lower_bound(begin * width_);
       at != buckets_.end() && at->first / width_ < end; ++at) {
    if (found.empty() || found.back() != at->first / width_) found.push_back(at->first / width_);
  }
  return found;
}

Shuffle::Size Shuffle::SizeOf(Bucket begin, Bucket end) const {
  const std::lock_guard lock(mutex_);
  Size size;
  for (auto at = buckets_.lower_bound(begin * width_);
       at != buckets_.end() && at->first / width_ < end; ++at) {
    size.rows += at->second.size.rows;
    size.bytes += at->second.size.bytes;
  }
  return size;
}

Status Shuffle::Read(Bucket bucket, const BatchVisitor& visit, int64_t begin, int64_t end) const {
  for (int64_t part = 0; part < width_; ++part) {
    PARKA_TRY(ReadNarrow((bucket * width_) + part, visit, begin, end));
  }
  return Status::OK();
}

Status Shuffle::ReadNarrow(Bucket bucket, const BatchVisitor& visit, int64_t& begin,
                           int64_t& end) const {
  PARKA_TRY(SettleLaneOf(bucket));
  std::unique_lock lock(mutex_);
  const auto found = buckets_.find(bucket);
  if (found == buckets_.end()) return Status::OK();
  lock.unlock();

  // An addition that came late belongs between the rows that a run has joined.
  struct Segment {
    Turn turn;
    const Piece* piece;
    int64_t offset;
    int64_t rows;
  };
  std::vector<Segment> segments;
  for (const Piece& piece : found->second.pieces) {
    if (!piece.turns) segments.push_back({piece.turn, &piece, 0, piece.rows});
    int64_t offset = 0;
    for (size_t i = 0; i < piece.rows_of_turn.size(); offset += piece.rows_of_turn[i++]) {
      if (piece.rows_of_turn[i] == 0) continue;
      segments.push_back({(*piece.turns)[i], &piece, offset, piece.rows_of_turn[i]});
    }
  }
  if (!std::ranges::is_sorted(segments, {}, &Segment::turn)) {
    std::ranges::sort(segments, {}, &Segment::turn);
  }

  PARKA_ASSIGN(int64_t passed, ReadParcels(found->second.parcels, visit, begin, end));
  std::map<const Piece*, BatchPtr> loaded;
  for (auto at = segments.begin(); at != segments.end();) {
    Segment segment = *at;
    for (++at; at != segments.end() && at->piece == segment.piece; ++at) segment.rows += at->rows;
    const Piece& piece = *segment.piece;
    const int64_t first = std::exchange(passed, passed + segment.rows);
    const int64_t from = std::max(begin, first);
    const int64_t rows = std::min(end, passed) - from;
    if (rows <= 0) continue;
    PARKA_TRY(runtime_->CheckStop());
    BatchPtr batch = std::exchange(loaded[&piece], nullptr);
    if (!batch) PARKA_TRY(Load(piece).Value(&batch));
    if (segment.offset + segment.rows < piece.rows) loaded[&piece] = batch;
    const int64_t offset =
        (piece.resident ? piece.extent.offset : 0) + segment.offset + from - first;
    PARKA_TRY(visit(rows == batch->num_rows() ? batch : SliceRows(*batch, offset, rows)));
  }
  begin -= passed;
  end -= passed;
  return Status::OK();
}

Result<BatchPtr> Shuffle::ReadWhole(Bucket bucket) const {
  std::vector<BatchPtr> batches;
  PARKA_TRY(Read(bucket, [&](const BatchPtr& batch) {
    batches.push_back(batch);
    return Status::OK();
  }));
  return ConcatRows(schema_, batches);
}

void Shuffle::Drop(Bucket bucket) {
  for (int64_t part = 0; part < width_; ++part) {
    std::unique_lock lock(mutex_);
    const auto freed_outside_the_lock = buckets_.extract((bucket * width_) + part);
    lock.unlock();
  }
}

}  // namespace parka
