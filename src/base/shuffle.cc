#include "base/shuffle.h"

#include <arrow/api.h>

#include <algorithm>
#include <future>
#include <set>
#include <unordered_map>

#include "base/encoded_arrays.h"
#include "base/gather.h"
#include "base/packed_rows.h"

namespace parka {
namespace {

// Spilling and reading a piece costs about as much as moving this many rows once more.
constexpr int64_t kRowsWorthAPiece = 256;
// A run's pieces may be smaller, since the alternative spills its rows twice.
constexpr int64_t kRowsWorthAPieceOfRun = 64;

constexpr size_t kSpread = 1024;

// Below kSpread, and far apart for neighbours, so that threads at work on them take different
// lanes.
size_t Spread(Shuffle::Bucket bucket) {
  return (static_cast<uint64_t>(bucket) * 0x9e3779b97f4a7c15ULL) >> 54;
}

// Slicing and concatenating would cost more for each stretch than copying its rows.
Result<BatchPtr> GatherRows(const SchemaPtr& schema,
                            std::span<const arrow::RecordBatch* const> sources,
                            std::span<const RowRef> rows) {
  const Gather gather(rows);
  std::vector<std::vector<const arrow::ArrayData*>> data(schema->num_fields());
  arrow::ArrayVector columns(data.size());
  for (size_t i = 0; i < data.size(); ++i) {
    for (const auto* source : sources) data[i].push_back(source->column_data()[i].get());
    const TypePtr& type = data[i][0]->type;
    const size_t first =
        type->id() == arrow::Type::STRING ? std::ranges::find(data, data[i]) - data.begin() : i;
    PARKA_ASSIGN(columns[i], first < i ? columns[first] : gather.Copy(type, data[i]));
  }
  return arrow::RecordBatch::Make(schema, std::ssize(rows), std::move(columns));
}

}  // namespace

struct Shuffle::Resident {
  Resident(BatchPtr batch, BufferPtr packed, int64_t bytes, std::shared_ptr<MemoryBudget> budget)
      : batch(std::move(batch)),
        packed(std::move(packed)),
        bytes(bytes),
        budget(std::move(budget)) {}
  ~Resident() { budget->Release(bytes); }

  /// One of the two.
  BatchPtr batch;
  BufferPtr packed;
  int64_t bytes;
  std::shared_ptr<MemoryBudget> budget;
};

struct Shuffle::Run {
  struct Addition {
    Turn turn;
    Sorted sorted;
    std::shared_ptr<const Resident> reservation;
  };
  /// A bucket's stretch in each addition, or null.
  using Part = std::pair<Bucket, std::vector<const Stretch*>>;

  /// No more is added after this.
  void Divide(bool is_last) {
    std::ranges::sort(additions, {}, &Addition::turn);
    std::map<Bucket, std::vector<const Stretch*>> stretches;
    std::vector<Turn> own_turns;
    int64_t rows = 0;
    for (const Addition& addition : additions) {
      for (const Stretch& stretch : addition.sorted.stretches) {
        auto& of_bucket = stretches.try_emplace(stretch.bucket, additions.size()).first->second;
        of_bucket[own_turns.size()] = &stretch;
      }
      own_turns.push_back(addition.turn);
      rows += addition.sorted.rows->num_rows();
    }
    // Gathering takes plain columns.
    const bool is_plain =
        std::ranges::none_of(additions[0].sorted.rows->schema()->fields(),
                             [](const FieldPtr& field) { return IsEncoded(*field->type()); });
    if (is_plain && (is_last || rows >= std::ssize(stretches) * kRowsWorthAPieceOfRun)) {
      for (auto& [bucket, own] : stretches) parts.emplace_back(bucket, std::move(own));
    }
    turns = std::make_shared<const std::vector<Turn>>(std::move(own_turns));
  }

  std::vector<Addition> additions;
  int64_t bytes = 0;
  /// Null until it is divided.
  std::shared_ptr<const std::vector<Turn>> turns;
  /// Empty if they would be tiny. The additions are then stored one by one.
  std::vector<Part> parts;
  std::atomic<size_t> next = 0;
  int helpers = 0;
};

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

std::shared_ptr<const Shuffle::Resident> Shuffle::TryToKeep(const BatchPtr& batch,
                                                            int64_t spare) const {
  const int64_t held = HeldBytes(*batch);
  if (!runtime_->memory->TryReserve(held + spare)) return nullptr;
  runtime_->memory->Release(spare);
  return std::make_shared<Resident>(batch, nullptr, held, runtime_->memory);
}

std::shared_ptr<const Shuffle::Resident> Shuffle::TryToKeepPlain(const BatchPtr& batch) const {
  if (plain_bytes_ > most_plain_bytes_ && packing_gain_ >= 0) return nullptr;
  auto resident = TryToKeep(batch, RunBytes());
  if (resident) plain_bytes_ += resident->bytes;
  return resident;
}

Status Shuffle::Pack(const arrow::RecordBatch& rows, Piece& piece) const {
  MemoryBudget& budget = *runtime_->memory;
  const int64_t plain = ByteSize(rows);
  const int64_t spare = RunBytes();
  if (plain_bytes_ <= most_plain_bytes_ || !budget.TryReserve(plain + spare)) {
    PARKA_ASSIGN(SpillFile * file, spill_file());
    return file->Write(rows).Value(&piece.extent);
  }
  budget.Release(plain + spare);
  PARKA_ASSIGN(BufferPtr packed, PackRows(rows, Packing::kQuick));
  const int64_t size = packed->size();
  packing_gain_ += (plain / 2) - size;
  // The copy has no unused room at its end.
  PARKA_ASSIGN(packed, packed->CopySlice(0, size));
  const int64_t reserved = budget.TryReserve(size) ? size : 0;
  piece.resident =
      std::make_shared<Resident>(nullptr, std::move(packed), reserved, runtime_->memory);
  return Status::OK();
}

void Shuffle::Place(Bucket bucket, Piece piece) const {
  const std::lock_guard lock(mutex_);
  const auto found = buckets_.find(bucket);
  // A run or a lane may hold rows of a bucket that was dropped unread.
  if (found == buckets_.end()) return;
  std::vector<Piece>& pieces = found->second.pieces;
  pieces.insert(std::ranges::upper_bound(pieces, piece.turn, {}, &Piece::turn), std::move(piece));
}

Status Shuffle::StoreInBuckets(Turn turn, const Sorted& sorted,
                               const std::shared_ptr<const Resident>& resident) const {
  for (const Stretch& stretch : sorted.stretches) {
    Piece piece{turn, stretch.rows, resident, {resident ? stretch.offset : 0, 0}};
    if (!resident) PARKA_TRY(Pack(*SliceRows(*sorted.rows, stretch.offset, stretch.rows), piece));
    Place(stretch.bucket, std::move(piece));
  }
  return Status::OK();
}

Status Shuffle::StoreInRun(Turn turn, const Sorted& sorted) const {
  std::unique_lock lock(run_mutex_);
  while (run_ && run_->turns) PARKA_TRY(FinishRun(lock, false));
  if (!run_) run_ = std::make_shared<Run>();
  auto reservation = TryToKeep(sorted.rows, 0);
  if (reservation) run_->bytes += reservation->bytes;
  const bool has_room = reservation && run_->bytes < RunBytes();
  run_->additions.push_back({turn, sorted, std::move(reservation)});
  return has_room ? Status::OK() : FinishRun(lock, false);
}

Status Shuffle::FinishRun(std::unique_lock<std::mutex>& lock, bool is_last) const {
  const std::shared_ptr<Run> run = run_;
  if (!run->turns) run->Divide(is_last);
  const size_t parts = run->parts.empty() ? run->additions.size() : run->parts.size();
  ++run->helpers;
  lock.unlock();
  const Status status = Guarded([&] {
    for (size_t part = run->next++; part < parts; part = run->next++) {
      PARKA_TRY(StorePartOf(*run, part));
    }
    return Status::OK();
  });
  lock.lock();
  // A run that failed halfway must fail every later read too, or rows would go missing.
  run_failure_ &= status;
  if (--run->helpers == 0) {
    // The next run needs their share of the budget at once.
    run->additions.clear();
    run_ = nullptr;
    run_stored_.notify_all();
  }
  run_stored_.wait(lock, [&] { return run_ != run; });
  return run_failure_;
}

Status Shuffle::StorePartOf(const Run& run, size_t part) const {
  if (run.parts.empty()) {
    const auto& [turn, sorted, reservation] = run.additions[part];
    const auto resident = TryToKeep(sorted.rows, RunBytes());
    return resident ? StoreInBuckets(turn, sorted, resident) : StoreInLanes(turn, sorted);
  }
  const auto& [bucket, stretches] = run.parts[part];
  Piece piece{.turn = run.turns->front(), .rows = 0, .turns = run.turns};
  piece.rows_of_turn.resize(stretches.size());
  std::vector<const arrow::RecordBatch*> sources;
  std::vector<RowRef> references;
  for (size_t i = 0; i < stretches.size(); ++i) {
    if (stretches[i] == nullptr) continue;
    const auto& [own, offset, count] = *stretches[i];
    for (int64_t row = offset; row < offset + count; ++row) {
      references.push_back({static_cast<uint32_t>(sources.size()), static_cast<uint32_t>(row)});
    }
    sources.push_back(run.additions[i].sorted.rows.get());
    piece.rows += piece.rows_of_turn[i] = static_cast<int32_t>(count);
  }
  PARKA_ASSIGN(const BatchPtr rows, GatherRows(schema_, sources, references));
  piece.resident = TryToKeepPlain(rows);
  if (!piece.resident) PARKA_TRY(Pack(*rows, piece));
  Place(bucket, std::move(piece));
  return Status::OK();
}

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
      bytes += piece->extent.size;
    } while (++piece != pieces.end() && bytes < runtime_->memory->task_bytes() / 4 &&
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

void Shuffle::Receive(std::span<const Parcel> parcels, ParcelReader read) {
  const std::lock_guard lock(mutex_);
  read_parcel_ = std::move(read);
  for (const Parcel& parcel : parcels) {
    Content& content = buckets_[parcel.bucket];
    content.parcels.push_back(parcel);
    content.size.rows += parcel.size.rows;
    content.size.bytes += parcel.size.bytes;
  }
}

std::optional<std::vector<Shuffle::Parcel>> Shuffle::ParcelsOf(const Range& range) const {
  const std::lock_guard lock(mutex_);
  std::vector<Parcel> found;
  for (auto at = buckets_.lower_bound(range.begin); at != buckets_.end() && at->first < range.end;
       ++at) {
    int64_t rows = 0;
    for (const Parcel& parcel : at->second.parcels) {
      const int64_t first = std::exchange(rows, rows + parcel.size.rows);
      if (rows <= range.first_row || first >= range.end_row) continue;
      // One that is never read stands for those left out, so that rows keep their numbers.
      if (first > 0 && first <= range.first_row) found.push_back({at->first, {first, 0}});
      found.push_back(parcel);
    }
    if (rows != at->second.size.rows) return std::nullopt;
  }
  return found;
}

Result<int64_t> Shuffle::ReadParcels(std::span<const Parcel> parcels, const BatchVisitor& visit,
                                     int64_t begin, int64_t end) const {
  // Each is a request to an object store, whose latency would otherwise add up.
  constexpr size_t kMostAhead = 16;
  struct Fetch {
    std::future<Result<BatchPtr>> batch;
    int64_t offset;
    int64_t rows;
  };
  int64_t total = 0;
  for (size_t next = 0; next < parcels.size();) {
    PARKA_TRY(runtime_->CheckStop());
    std::vector<Fetch> ahead;
    for (int64_t bytes = 0; next < parcels.size() && ahead.size() < kMostAhead &&
                            bytes < runtime_->memory->task_bytes() / 2;) {
      const Parcel& parcel = parcels[next++];
      const int64_t first = std::exchange(total, total + parcel.size.rows);
      const int64_t from = std::max(begin, first);
      const int64_t rows = std::min(end, total) - from;
      if (rows <= 0) continue;
      ahead.push_back({std::async(std::launch::async, read_parcel_, parcel), from - first, rows});
      bytes += parcel.size.bytes;
    }
    for (Fetch& fetch : ahead) {
      PARKA_ASSIGN(const BatchPtr batch, fetch.batch.get());
      PARKA_TRY(visit(SliceRows(*batch, fetch.offset, fetch.rows)));
    }
  }
  return total;
}

Result<SpillFile*> Shuffle::spill_file() const {
  const std::lock_guard lock(mutex_);
  if (!spill_file_) {
    PARKA_ASSIGN(spill_file_, SpillFile::Create(runtime_->spill_folder));
  }
  return spill_file_.get();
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

Result<BatchPtr> Shuffle::Load(const Piece& piece) const {
  if (!piece.resident) {
    PARKA_ASSIGN(const SpillFile* file, spill_file());
    return file->Read(piece.extent, schema_);
  }
  if (piece.resident->batch) return piece.resident->batch;
  return UnpackRows(std::string_view(*piece.resident->packed), schema_);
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
