#include "timeline/deferred_files.h"

#include <arrow/io/interfaces.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "storage/parallel_io.h"

namespace parka {

class DeferredFiles::Queue {
 public:
  struct File {
    Creator create;
    std::string path;
    std::string content;
  };

  /// Set before any other thread knows of the queue.
  std::shared_future<Status> first_step;

  Status AwaitFirstStep() const {
    const std::shared_future<Status> step = first_step;
    return step.valid() ? step.get() : Status::OK();
  }

  /// False if the caller must store the file itself.
  Result<bool> Take(File& file) {
    constexpr size_t kMostWaiting = 16;
    constexpr size_t kMostWorkers = 16;
    const std::scoped_lock guard(mutex_);
    PARKA_TRY(status_);
    if (is_ending_ || waiting_.size() >= kMostWaiting) return false;
    try {
      if (unfinished_ >= workers_.size() && workers_.size() < kMostWorkers) {
        workers_.emplace_back([this] { Work(); });
      }
    } catch (const std::system_error&) {
      if (workers_.empty()) return false;
    }
    waiting_.push_back(std::move(file));
    ++unreadable_;
    ++unfinished_;
    has_work_.notify_one();
    return true;
  }

  Status WaitUntilReadable() {
    PARKA_TRY(AwaitFirstStep());
    std::unique_lock guard(mutex_);
    is_ending_ = true;
    has_work_.notify_all();
    is_readable_.wait(guard, [this] { return unreadable_ == 0; });
    return status_;
  }

  Status Wait() {
    const Status readable = WaitUntilReadable();
    std::unique_lock guard(mutex_);
    is_ending_ = true;
    has_work_.notify_all();
    std::vector<std::thread> workers = std::exchange(workers_, {});
    guard.unlock();
    for (std::thread& worker : workers) worker.join();
    guard.lock();
    return readable & status_;
  }

 private:
  void Work() {
    std::unique_lock guard(mutex_);
    while (true) {
      has_work_.wait(guard, [this] { return is_ending_ || !waiting_.empty(); });
      if (waiting_.empty()) return;
      const File file = std::move(waiting_.front());
      waiting_.pop_front();
      guard.unlock();
      BackgroundCloser::Stream out;
      Status status = Guarded([&] {
        PARKA_TRY(AwaitFirstStep());
        PARKA_ASSIGN(out, file.create(file.path));
        PARKA_TRY(out->Write(file.content));
        return out->Flush();
      });
      guard.lock();
      status_ &= status;
      if (--unreadable_ == 0) is_readable_.notify_all();
      guard.unlock();
      if (status.ok()) status = Guarded([&] { return out->Close(); });
      out = nullptr;
      guard.lock();
      status_ &= status;
      --unfinished_;
    }
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_readable_;
  std::deque<File> waiting_;
  std::vector<std::thread> workers_;
  size_t unreadable_ = 0;
  size_t unfinished_ = 0;
  bool is_ending_ = false;
  Status status_;
};

class DeferredFiles::Output final : public arrow::io::OutputStream {
 public:
  Output(std::shared_ptr<Queue> queue, Queue::File file, Creator create_now)
      : queue_(std::move(queue)), file_(std::move(file)), create_now_(std::move(create_now)) {}

  bool closed() const override { return is_closed_; }
  Result<int64_t> Tell() const override { return position_; }
  Status Flush() override { return inner_ ? inner_->Flush() : status_; }

  Status Abort() override {
    if (std::exchange(is_closed_, true)) return Status::OK();
    status_ &= IoError("the write of {} was aborted", file_.path);
    return inner_ ? inner_->Abort() : Status::OK();
  }

  Status Write(const void* data, int64_t length) override {
    constexpr int64_t kMostHeldBytes = 128 << 10;
    if (is_closed_) return InternalError("a file was written after it had been closed");
    position_ += length;
    if (status_.ok() && !inner_ && position_ > kMostHeldBytes) status_ = CreateNow();
    PARKA_TRY(status_);
    if (inner_) return inner_->Write(data, length);
    file_.content.append(static_cast<const char*>(data), length);
    return Status::OK();
  }

  Status Close() override {
    if (!std::exchange(is_closed_, true) && status_.ok()) status_ = HandOver();
    return status_;
  }

 private:
  Status CreateNow() {
    PARKA_TRY(queue_->AwaitFirstStep());
    PARKA_ASSIGN(inner_, create_now_(file_.path));
    return inner_->Write(std::exchange(file_.content, {}));
  }

  Status HandOver() {
    if (!inner_) {
      PARKA_ASSIGN(const bool is_taken, queue_->Take(file_));
      if (is_taken) return Status::OK();
      PARKA_TRY(CreateNow());
    }
    return inner_->Close();
  }

  const std::shared_ptr<Queue> queue_;
  Queue::File file_;
  const Creator create_now_;
  BackgroundCloser::Stream inner_;
  int64_t position_ = 0;
  bool is_closed_ = false;
  /// The first failure sticks, so that a file with a hole in it never closes cleanly.
  Status status_;
};

bool WorksDuringSyncs(const Storage& storage, const Runtime& runtime) {
  // A cluster's workers create files of their own, and rely on the heartbeat.
  return !storage.traits().has_slow_requests && runtime.executor->threads() > 1 && !runtime.cluster;
}

Status ForEachDeletion(const Storage& storage, const Runtime& runtime, size_t count,
                       const Executor::Task& task) {
  if (!WorksDuringSyncs(storage, runtime)) return ForEachRequest(storage, runtime, count, task);
  const size_t lanes = std::min<size_t>(count, 8);
  return RunWaiting(lanes, [&](size_t lane) {
    for (size_t i = lane; i < count; i += lanes) {
      PARKA_TRY(runtime.CheckStop());
      PARKA_TRY(task(i));
    }
    return Status::OK();
  });
}

DeferredFiles::DeferredFiles(const Storage& storage, const Runtime& runtime)
    : closer_(storage, runtime),
      queue_(WorksDuringSyncs(storage, runtime) ? std::make_shared<Queue>() : nullptr) {}

Status DeferredFiles::After(std::function<Status()> step) {
  if (!queue_) return step();
  queue_->first_step = InBackground(std::move(step));
  return Status::OK();
}

DeferredFiles::Creator DeferredFiles::Around(Creator create) const {
  Creator create_now = closer_.Around(create);
  if (!queue_) return create_now;
  return [queue = queue_, create = std::move(create), create_now = std::move(create_now)](
             const std::string& path) -> Result<BackgroundCloser::Stream> {
    return std::make_shared<Output>(queue, Queue::File{create, path}, create_now);
  };
}

Status DeferredFiles::WaitUntilReadable() {
  const Status closed = closer_.Wait();
  return queue_ ? queue_->WaitUntilReadable() & closed : closed;
}

Status DeferredFiles::Wait() {
  const Status closed = closer_.Wait();
  return queue_ ? queue_->Wait() & closed : closed;
}

}  // namespace parka
