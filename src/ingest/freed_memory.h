// Giving memory that a long job has freed back to the system.

#pragma once

#include <chrono>

namespace parka {

/// For a loop: calls ReturnFreedMemory at most once a second, and in at most a hundredth of the
/// time.
class FreedMemoryTimer {
 public:
  void ReturnIfDue();

 private:
  std::chrono::steady_clock::time_point due_;
};

}  // namespace parka
