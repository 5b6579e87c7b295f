// Gathers a shuffle's batches in runs, so that each bucket gets one piece of many.

#include <arrow/api.h>

#include <algorithm>

#include "base/encoded_arrays.h"
#include "base/gather.h"
#include "base/shuffle.h"
#include "base/shuffle_resident.h"

namespace parka {
namespace {

// A run's pieces may be smaller, since the alternative spills its rows twice.
constexpr int64_t kRowsWorthAPieceOfRun = 64;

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

}  // namespace parka
