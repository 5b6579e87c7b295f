// Taking memory from the system and giving it back, where the heap would hold on to too much.

#pragma once

#include <arrow/type_fwd.h>

#include <chrono>
#include <mutex>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

/// A copy that will be kept for long. A large one lies outside the heap, whose free room it would
/// cut up.
Result<BufferPtr> LastingCopy(const arrow::Buffer& bytes);

/// The allocators keep what a large stage has freed, so a job would stay at its peak. Part of that
/// is kept for each thread, and only it can let that go. It takes milliseconds.
void ReturnFreedMemory();

/// Keeps the free room that small blocks pin in the heap from taking a job past its memory. That
/// room grows with the input where large aligned buffers come and go. Thread-safe.
class HeapWatch {
 public:
  /// How far the process may grow from the first check.
  explicit HeapWatch(int64_t most_growth) : most_growth_(most_growth) {}

  /// Cheap enough for every task.
  void Check();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kPeriod = std::chrono::milliseconds(5);

  const int64_t most_growth_;
  std::mutex mutex_;
  Clock::time_point due_;
  int64_t first_bytes_ = 0;
};

}  // namespace parka
