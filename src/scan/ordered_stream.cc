#include "scan/ordered_stream.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "base/process_limits.h"
#include "storage/store_waits.h"

namespace parka {
namespace {

class ThreadedStream final : public OrderedStream {
 public:
  ThreadedStream(RuntimePtr runtime, SchemaPtr schema, std::vector<StreamPart> parts)
      : runtime_(std::move(runtime)), schema_(std::move(schema)), parts_(std::move(parts)) {
    for (const StreamPart& part : parts_) slots_.push_back({part});
  }

  ~ThreadedStream() override {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    changed_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  SchemaPtr schema() const override { return schema_; }
  OrderedStreamPtr Again() const override { return MakeOrderedStream(runtime_, schema_, parts_); }

  Status ReadNext(BatchPtr* batch) override {
    PARKA_TRY(runtime_->CheckStop());
    std::unique_lock lock(mutex_);
    if (workers_.empty()) job_ = runtime_->memory->CountJob();
    while (std::ssize(workers_) < runtime_->executor->threads()) {
      workers_.emplace_back([this] { Work(); });
    }
    *batch = nullptr;
    while (!slots_.empty()) {
      Slot& head = slots_.front();
      changed_.wait(lock, [&] { return head.done || !head.batches.empty(); });
      if (!head.batches.empty()) {
        *batch = std::move(head.batches.front().first);
        head.bytes -= head.batches.front().second;
        head.batches.pop_front();
        changed_.notify_all();
        break;
      }
      // A listing of damaged files must not outlast their repair.
      if (!head.status.ok()) runtime_->cache->Clear();
      PARKA_TRY(head.status);
      slots_.pop_front();
      changed_.notify_all();
    }
    if (slots_.empty()) job_.reset();
    return Status::OK();
  }

 private:
  struct Slot {
    StreamPart part;
    bool claimed = false;
    bool done = false;
    /// Its worker has emitted a batch, and waits to go on.
    bool paused = false;
    Status status;
    std::deque<std::pair<BatchPtr, int64_t>> batches;
    int64_t bytes = 0;
  };

  // Always the earliest free part, so that the one the reader waits for is being produced.
  std::list<Slot>::iterator FirstUnclaimed() {
    auto slot = slots_.begin();
    for (size_t i = 0; i < workers_.size() * 2 && slot != slots_.end(); ++i, ++slot) {
      if (!slot->claimed) return slot;
    }
    return slots_.end();
  }

  bool HasRoom(const Slot& slot) const { return slot.bytes < runtime_->memory->task_bytes(); }

  // Workers beyond the cores are there to wait for a store. If all decoded at once, the part that
  // the reader needs would come late, and the others' rows would pile up in memory.
  bool HasTurn(const Slot& slot) const {
    static const int cores = AvailableResources().cores;
    if (std::ssize(workers_) <= cores || &slot == &slots_.front()) return true;
    int ahead = decoding_;
    for (auto other = slots_.begin(); &*other != &slot; ++other) {
      if (other->paused && HasRoom(*other)) ++ahead;
    }
    return ahead < cores;
  }

  void Work() {
    const StoreWaitObserver observer([this](bool is_waiting) {
      const std::lock_guard lock(mutex_);
      decoding_ += is_waiting ? -1 : 1;
      if (is_waiting) changed_.notify_all();
    });
    std::unique_lock lock(mutex_);
    while (!closed_) {
      const auto slot = FirstUnclaimed();
      if (slot == slots_.end()) {
        changed_.wait(lock);
        continue;
      }
      slot->claimed = true;
      ++decoding_;
      lock.unlock();
      std::vector<StreamPart> next;
      const Status status = Guarded([&] {
        return std::exchange(slot->part, {})
            .produce([&](const BatchPtr& batch) { return Emit(*slot, batch); })
            .Value(&next);
      });
      lock.lock();
      --decoding_;
      const auto after = std::next(slot);
      for (StreamPart& part : next) slots_.insert(after, {std::move(part)});
      slot->status = status;
      slot->done = true;
      changed_.notify_all();
    }
  }

  Status Emit(Slot& slot, const BatchPtr& batch) {
    if (batch->num_rows() == 0) return Status::OK();
    const int64_t bytes = HeldBytes(*batch);
    std::unique_lock lock(mutex_);
    slot.batches.emplace_back(batch, bytes);
    slot.bytes += bytes;
    slot.paused = true;
    --decoding_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return closed_ || (HasRoom(slot) && HasTurn(slot)); });
    slot.paused = false;
    ++decoding_;
    return closed_ ? Cancelled("the reader was closed") : Status::OK();
  }

  const RuntimePtr runtime_;
  const SchemaPtr schema_;
  const std::vector<StreamPart> parts_;
  std::shared_ptr<void> job_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Slot> slots_;
  std::vector<std::thread> workers_;
  /// The workers that are neither paused nor waiting for a store.
  int decoding_ = 0;
  bool closed_ = false;
};

class LimitedStream final : public OrderedStream {
 public:
  LimitedStream(OrderedStreamPtr rows, int64_t limit) : rows_(std::move(rows)), limit_(limit) {}

  SchemaPtr schema() const override { return rows_->schema(); }
  OrderedStreamPtr Again() const override { return FirstRowsOf(rows_->Again(), limit_); }

  Status ReadNext(BatchPtr* batch) override {
    *batch = nullptr;
    if (given_ == limit_) return Status::OK();
    PARKA_TRY(rows_->ReadNext(batch));
    if (!*batch) return Status::OK();
    *batch = SliceRows(**batch, 0, std::min((*batch)->num_rows(), limit_ - given_));
    given_ += (*batch)->num_rows();
    return Status::OK();
  }

 private:
  const OrderedStreamPtr rows_;
  const int64_t limit_;
  int64_t given_ = 0;
};

}  // namespace

OrderedStreamPtr FirstRowsOf(OrderedStreamPtr rows, int64_t limit) {
  return std::make_shared<LimitedStream>(std::move(rows), limit);
}

OrderedStreamPtr MakeOrderedStream(RuntimePtr runtime, SchemaPtr schema,
                                   std::vector<StreamPart> parts) {
  return std::make_shared<ThreadedStream>(std::move(runtime), std::move(schema), std::move(parts));
}

}  // namespace parka
