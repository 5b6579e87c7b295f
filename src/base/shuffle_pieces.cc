// Keeps each piece of a shuffle as it is, packed in memory, or spilled.

#include <algorithm>

#include "base/packed_rows.h"
#include "base/shuffle.h"
#include "base/shuffle_resident.h"
#include "base/system_memory.h"

namespace parka {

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
  PARKA_TRY(runtime_->CheckStop());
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
  packing_gain_ += (plain / 3) - size;
  PARKA_ASSIGN(packed, LastingCopy(*packed));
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

Result<BatchPtr> Shuffle::Load(const Piece& piece) const {
  if (!piece.resident) {
    PARKA_ASSIGN(const SpillFile* file, spill_file());
    return file->Read(piece.extent, schema_);
  }
  if (piece.resident->batch) return piece.resident->batch;
  return UnpackRows(std::string_view(*piece.resident->packed), schema_);
}

Result<SpillFile*> Shuffle::spill_file() const {
  const std::lock_guard lock(mutex_);
  if (!spill_file_) {
    PARKA_ASSIGN(spill_file_, SpillFile::Create(runtime_->spill_folder));
  }
  return spill_file_.get();
}

}  // namespace parka
