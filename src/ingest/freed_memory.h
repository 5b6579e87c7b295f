// Giving memory that a long job has freed back to the system.

#pragma once

#include <chrono>

namespace parka {

/// The allocators keep what a compaction or a large round has freed, ready for the next, so a job
/// would stay at its peak. Part of that is kept for each thread, and only it can let that go.
void ReturnFreedMemory();

/// For a loop: does so at most once a second, and in at most a hundredth of the time.
class FreedMemoryTimer {
 public:
  void ReturnIfDue();

 private:
  std::chrono::steady_clock::time_point due_;
};

}  // namespace parka
