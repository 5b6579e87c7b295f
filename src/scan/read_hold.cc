#include "scan/read_hold.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "storage/heartbeat.h"

namespace parka {
namespace {

// Each file is named TIME_ID.
constexpr const char* kReadHoldFolder = ".hoodie/.aux/.reads";

struct HoldTerms {
  MetaClientPtr meta;
  std::string time;
  int64_t delay_ms = 0;
  HeartbeatPolicy policy;
};

class ReadHold {
 public:
  explicit ReadHold(HoldTerms terms)
      : terms_(std::move(terms)), due_ms_(host().NowMs() + terms_.delay_ms) {
    if (terms_.delay_ms <= 0) Take();
    keeper_ = std::thread([this] { std::ignore = Guarded([this] { return Keep(); }); });
  }
  ReadHold(const ReadHold&) = delete;
  ReadHold& operator=(const ReadHold&) = delete;
  ~ReadHold() {
    {
      const std::lock_guard lock(mutex_);
      ended_ = true;
    }
    wake_.notify_all();
    keeper_.join();
  }

  void NoteProgress() { progressed_ = true; }

 private:
  Host& host() const { return *terms_.meta->runtime().host; }

  void Take() {
    const StoragePtr& storage = terms_.meta->shared_storage();
    // Writing would bring back the folder of a table that has been dropped.
    if (!storage->Stat(kPropertiesPath).ValueOr(std::nullopt)) return;
    const LeaseTerms lease{
        .path = fmt::format("{}/{}_{}", kReadHoldFolder, terms_.time, host().NewUuid()),
        .validity_ms = terms_.policy.interval_ms * terms_.policy.tolerable_misses,
        .renew_interval_ms = terms_.policy.interval_ms};
    lease_ =
        Lease::Take(storage, terms_.meta->runtime().host, lease, std::nullopt).ValueOr(nullptr);
  }

  // Like a lease, it waits in real time but asks the host whether the time has come.
  Status Keep() {
    const auto has_ended = [this] { return ended_; };
    std::unique_lock lock(mutex_);
    if (terms_.delay_ms > 0) {
      while (host().NowMs() < due_ms_) {
        if (wake_.wait_for(lock, std::chrono::milliseconds(terms_.delay_ms + 1), has_ended)) break;
      }
      if (!ended_) Take();
    }
    // A stream that was forgotten must not stop cleaning for as long as its process lives.
    while (!wake_.wait_for(lock, std::chrono::hours(24), has_ended) && progressed_) {
      progressed_ = false;
    }
    lease_.reset();
    return Status::OK();
  }

  const HoldTerms terms_;
  const int64_t due_ms_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool ended_ = false;
  std::atomic<bool> progressed_ = false;
  std::unique_ptr<Lease> lease_;
  std::thread keeper_;
};

class HeldStream final : public OrderedStream {
 public:
  HeldStream(OrderedStreamPtr rows, HoldTerms terms)
      : rows_(std::move(rows)),
        terms_(std::move(terms)),
        hold_(std::make_unique<ReadHold>(terms_)) {}
  HeldStream(const HeldStream&) = delete;
  HeldStream& operator=(const HeldStream&) = delete;
  ~HeldStream() override { Release(); }

  SchemaPtr schema() const override { return rows_->schema(); }

  OrderedStreamPtr Again() const override {
    // The new stream takes over, so that none is held for once it has been read.
    auto again = std::make_shared<HeldStream>(rows_->Again(), terms_);
    const std::lock_guard lock(mutex_);
    if (hold_ && process_ == getpid()) std::swap(hold_, again->hold_);
    Release();
    return again;
  }

  Status ReadNext(BatchPtr* batch) override {
    const Status status = rows_->ReadNext(batch);
    const std::lock_guard lock(mutex_);
    if (!status.ok() || !*batch) Release();
    if (hold_) hold_->NoteProgress();
    return status;
  }

 private:
  void Release() const {
    // A forked child has neither the hold's thread nor a right to its lease.
    if (process_ != getpid()) std::ignore = hold_.release();
    hold_.reset();
  }

  const OrderedStreamPtr rows_;
  const HoldTerms terms_;
  const pid_t process_ = getpid();
  mutable std::mutex mutex_;
  mutable std::unique_ptr<ReadHold> hold_;
};

}  // namespace

OrderedStreamPtr WithReadHold(OrderedStreamPtr rows, const TableState& table,
                              const ReadRange& range, bool reads_changes) {
  const Snapshot& snapshot = *range.snapshot;
  const Visibility& visibility = snapshot.visibility();
  std::string time =
      snapshot.writes().empty() ? visibility.archived_before : snapshot.writes().back().requested;
  if (time.empty()) return rows;
  // A write that the snapshot does not see may supersede its slices under an earlier time.
  if (!visibility.hidden.empty()) time = std::min(time, *visibility.hidden.begin());
  if (reads_changes) {
    for (const Instant& write : range.writes.value()) time = std::min(time, write.requested);
  }
  return std::make_shared<HeldStream>(
      std::move(rows),
      HoldTerms{table.meta, std::move(time), table.settings.Integer("parka.read.hold.after.ms"),
                HeartbeatPolicyOf(table.settings)});
}

Result<std::optional<std::string>> EarliestReadHold(const MetaClient& meta) {
  Storage& storage = meta.storage();
  PARKA_ASSIGN(const std::vector<FileInfo> holds, storage.List(kReadHoldFolder));
  for (const FileInfo& hold : holds) {
    const std::string path = JoinPath(kReadHoldFolder, hold.name);
    PARKA_ASSIGN(const auto file, storage.ReadIfPresent(path));
    if (!file) continue;
    const auto record = LeaseRecord::Parse(file->content);
    if (record && !LeaseIsOver(storage, path, *record, *meta.runtime().host, kClockDriftMs)) {
      return hold.name.substr(0, hold.name.find('_'));
    }
    // It may be another user's file.
    std::ignore = storage.DeleteIfMatch(path, file->version);
  }
  return std::nullopt;
}

}  // namespace parka
