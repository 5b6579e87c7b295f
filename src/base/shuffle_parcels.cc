// The rows of a shuffle that other processes have stored.

#include <algorithm>
#include <future>
#include <utility>

#include "base/shuffle.h"

namespace parka {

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

}  // namespace parka
