#include "storage/background.h"

#include <arrow/io/interfaces.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>

namespace parka {
namespace {

// Each may have a thread and a connection.
constexpr int64_t kMostTransfers = 96;
// Each keeps a file open.
constexpr size_t kMostClosing = 16;
// A stream of an object store holds no more than its last part.
constexpr int64_t kUnsentBytes = 8 << 20;

std::atomic<int64_t> transfer_limit = 32 << 20;
std::atomic<int64_t> transfer_bytes = 0;
std::atomic<int64_t> transfer_count = 0;

}  // namespace

void LimitTransfers(int64_t bytes) { transfer_limit = bytes; }

std::shared_ptr<void> TryReserveTransfer(int64_t bytes) {
  const int64_t held = transfer_bytes += bytes;
  const int64_t count = ++transfer_count;
  std::shared_ptr<void> share(&transfer_bytes, [bytes](void*) {
    transfer_bytes -= bytes;
    --transfer_count;
  });
  return held <= transfer_limit && count <= kMostTransfers ? share : nullptr;
}

struct BackgroundCloser::Queue {
  bool holds_bytes = false;
  bool is_open = false;
  std::mutex mutex;
  std::deque<std::future<Status>> closing;
  Status status;

  Status Close(const Stream& stream) {
    PARKA_ASSIGN(const int64_t size, stream->Tell());
    std::unique_lock guard(mutex);
    std::erase_if(closing, [this](std::future<Status>& one) {
      if (one.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) return false;
      status &= one.get();
      return true;
    });
    PARKA_TRY(status);
    auto share = is_open && closing.size() < kMostClosing
                     ? TryReserveTransfer(holds_bytes ? std::min(size, kUnsentBytes) : 0)
                     : nullptr;
    if (!share) {
      guard.unlock();
      return stream->Close();
    }
    closing.push_back(InBackground([stream, share = std::move(share)]() mutable {
      const auto until_closed = std::move(share);
      return stream->Close();
    }));
    return Status::OK();
  }
};

class BackgroundCloser::Output final : public arrow::io::OutputStream {
 public:
  Output(std::shared_ptr<Queue> queue, Stream inner)
      : queue_(std::move(queue)), inner_(std::move(inner)) {}

  bool closed() const override { return !inner_; }
  Result<int64_t> Tell() const override { return position_; }
  Status Flush() override { return inner_ ? inner_->Flush() : Status::OK(); }
  Status Abort() override { return inner_ ? inner_->Abort() : Status::OK(); }

  Status Write(const void* data, int64_t length) override {
    if (!inner_) return InternalError("a file was written after it had been closed");
    position_ += length;
    return inner_->Write(data, length);
  }

  Status Close() override {
    if (inner_) status_ = queue_->Close(std::exchange(inner_, nullptr));
    return status_;
  }

 private:
  const std::shared_ptr<Queue> queue_;
  Stream inner_;
  int64_t position_ = 0;
  Status status_;
};

BackgroundCloser::BackgroundCloser(const Storage& storage, const Runtime& runtime)
    : queue_(std::make_shared<Queue>()) {
  queue_->holds_bytes = storage.traits().has_slow_requests;
  queue_->is_open = queue_->holds_bytes || runtime.executor->threads() > 1;
}

BackgroundCloser::Creator BackgroundCloser::Around(Creator create) const {
  return [queue = queue_, create = std::move(create)](const std::string& path) -> Result<Stream> {
    PARKA_ASSIGN(Stream stream, create(path));
    return std::make_shared<Output>(queue, std::move(stream));
  };
}

Status BackgroundCloser::Wait() {
  const std::scoped_lock guard(queue_->mutex);
  queue_->is_open = false;
  for (auto& one : std::exchange(queue_->closing, {})) queue_->status &= one.get();
  return queue_->status;
}

}  // namespace parka
