// Spills a shuffle's rows by lanes of buckets, and sorts a lane out when it is first read.

#include <arrow/api.h>

#include <algorithm>
#include <set>

#include "base/shuffle.h"

namespace parka {

SchemaPtr Shuffle::LaneSchema() const {
  arrow::FieldVector fields = schema_->fields();
  fields.push_back(arrow::field("#bucket", arrow::int64()));
  return arrow::schema(std::move(fields));
}

Status Shuffle::StoreInLanes(Turn turn, const Sorted& sorted) const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<SpillFile> file = lane_file_.lock();
  if (!file) {
    PARKA_ASSIGN(file, SpillFile::Create(runtime_->spill_folder));
    lane_file_ = file;
  }
  lock.unlock();

  std::vector<Bucket> buckets;
  std::array<int64_t, kLanes> rows_of_lane{};
  for (const Stretch& stretch : sorted.stretches) {
    buckets.insert(buckets.end(), stretch.rows, stretch.bucket);
    rows_of_lane[LaneOf(stretch.bucket)] += stretch.rows;
  }
  arrow::ArrayVector columns = sorted.rows->columns();
  columns.push_back(ToArray(std::move(buckets)));
  const BatchPtr labelled =
      arrow::RecordBatch::Make(LaneSchema(), sorted.rows->num_rows(), std::move(columns));
  int64_t offset = 0;
  for (size_t number = 0; number < kLanes; ++number) {
    Piece piece{turn, rows_of_lane[number], nullptr, {}};
    if (piece.rows == 0) continue;
    PARKA_ASSIGN(piece.extent, file->Write(*SliceRows(*labelled, offset, piece.rows)));
    offset += piece.rows;
    Lane& lane = lanes_[number];
    const std::lock_guard lane_lock(lane.mutex);
    lane.file = file;
    lane.pieces.push_back(std::move(piece));
  }
  return Status::OK();
}

Status Shuffle::SettleLaneOf(Bucket bucket) const {
  {
    std::unique_lock lock(run_mutex_);
    PARKA_TRY(run_ ? FinishRun(lock, true) : run_failure_);
  }
  const size_t number = LaneOf(bucket);
  Lane& lane = lanes_[number];
  const std::lock_guard lock(lane.mutex);
  if (const auto file = std::exchange(lane.file, nullptr)) {
    // A lane that failed halfway must fail every later read too, or rows would go missing.
    lane.failure = SortOut(number, std::exchange(lane.pieces, {}), *file);
  }
  return lane.failure;
}

Status Shuffle::SortOut(size_t number, std::vector<Piece> pieces, const SpillFile& file) const {
  std::ranges::sort(pieces, {}, &Piece::turn);
  // Pieces are not joined across one that went straight to its bucket, which comes between them.
  std::set<Turn> direct;
  std::unique_lock lock(mutex_);
  for (const auto& [bucket, content] : buckets_) {
    if (LaneOf(bucket) != number) continue;
    for (const Piece& piece : content.pieces) {
      direct.insert(piece.turn);
      if (piece.turns) direct.insert(piece.turns->begin(), piece.turns->end());
    }
  }
  lock.unlock();

  const SchemaPtr schema = LaneSchema();
  for (auto piece = pieces.begin(); piece != pieces.end();) {
    PARKA_TRY(runtime_->CheckStop());
    const Turn first = piece->turn;
    const auto barrier = direct.upper_bound(first);
    std::vector<BatchPtr> batches;
    int64_t bytes = 0;
    do {
      PARKA_ASSIGN(batches.emplace_back(), file.Read(piece->extent, schema));
      bytes += ByteSize(*batches.back());
    } while (++piece != pieces.end() && bytes < runtime_->memory->task_bytes() &&
             (barrier == direct.end() || piece->turn < *barrier));
    PARKA_ASSIGN(const BatchPtr labelled, ConcatRows(schema, std::exchange(batches, {})));
    const arrow::ArrayVector columns(labelled->columns().begin(), labelled->columns().end() - 1);
    PARKA_ASSIGN(const Sorted sorted,
                 Sort(arrow::RecordBatch::Make(schema_, labelled->num_rows(), columns),
                      ValuesOf<Bucket>(*labelled, schema_->num_fields())));
    PARKA_TRY(StoreInBuckets(first, sorted, TryToKeepPlain(sorted.rows)));
  }
  return Status::OK();
}

}  // namespace parka
