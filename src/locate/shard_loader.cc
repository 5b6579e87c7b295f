#include "locate/shard_loader.h"

#include <algorithm>
#include <bit>

namespace parka {

Status ShardLoader::Add(int64_t order, const BatchPtr& batch) {
  if (batch->num_rows() == 0) return Status::OK();
  std::unique_lock lock(mutex_);
  if (narrow_) {
    lock.unlock();
    return narrow_->Add(order, batch);
  }
  bytes_ += ByteSize(*batch);
  PARKA_TRY(whole_.Add(order, 0, batch));
  if (bytes_ <= runtime_->memory->limit() / 5) return Status::OK();

  const int64_t most_bytes = runtime_->memory->task_bytes();
  narrow_ = {std::make_shared<Shuffle>(runtime_, whole_.schema()), 1, scoped_,
             std::make_shared<KeyFilter>(most_bytes, most_bytes)};
  // Which of the later batches have come depends on the threads.
  const Shuffle::Size first = whole_.SizeOf(whole_.Buckets().front());
  const auto most = static_cast<uint64_t>(narrow_->rows->MostBuckets(first));
  narrow_->shards = static_cast<int64_t>(std::bit_floor(most));
  lock.unlock();
  for (const Shuffle::Bucket first_row : whole_.Buckets()) {
    PARKA_ASSIGN(const BatchPtr rows, whole_.ReadWhole(first_row));
    whole_.Drop(first_row);
    PARKA_TRY(narrow_->Add(first_row, rows));
  }
  return Status::OK();
}

Result<ShardedRows> ShardLoader::Finish() {
  if (!narrow_) return ShardedRows::Make(runtime_, whole_, scoped_);
  const auto fitting = static_cast<int64_t>(std::bit_ceil(
      static_cast<uint64_t>(1 + (narrow_->size().bytes / (runtime_->memory->task_bytes() / 2)))));
  if (fitting > narrow_->shards) return ShardedRows::Make(runtime_, *narrow_->rows, scoped_);
  narrow_->rows->Widen(narrow_->shards / fitting);
  narrow_->shards = fitting;
  return *narrow_;
}

}  // namespace parka
