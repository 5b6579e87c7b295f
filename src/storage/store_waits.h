// Tells a thread's owner while the thread waits for an object store, and so leaves its core free.

#pragma once

#include <functional>
#include <utility>

namespace parka {

/// While it lives, `notice` is called on this thread as each of its waits begins and ends.
class StoreWaitObserver {
 public:
  explicit StoreWaitObserver(std::function<void(bool is_waiting)> notice)
      : notice_(std::move(notice)), outer_(std::exchange(current_, this)) {}
  StoreWaitObserver(const StoreWaitObserver&) = delete;
  StoreWaitObserver& operator=(const StoreWaitObserver&) = delete;
  ~StoreWaitObserver() { current_ = outer_; }

 private:
  friend class StoreWait;
  static inline thread_local const StoreWaitObserver* current_ = nullptr;

  const std::function<void(bool)> notice_;
  const StoreWaitObserver* const outer_;
};

/// Lives for as long as its thread waits. One within another is not told.
class StoreWait {
 public:
  StoreWait() : observer_(std::exchange(StoreWaitObserver::current_, nullptr)) {
    if (observer_ != nullptr) observer_->notice_(true);
  }
  StoreWait(const StoreWait&) = delete;
  StoreWait& operator=(const StoreWait&) = delete;
  ~StoreWait() {
    if (observer_ != nullptr) observer_->notice_(false);
    StoreWaitObserver::current_ = observer_;
  }

 private:
  const StoreWaitObserver* const observer_;
};

}  // namespace parka
