#include "ingest/freed_memory.h"

#include <algorithm>

#include "base/system_memory.h"

namespace parka {

void FreedMemoryTimer::ReturnIfDue() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  if (start < due_) return;
  ReturnFreedMemory();
  // The heap may be that of a large Python program.
  due_ = start + std::max<Clock::duration>(std::chrono::seconds(1), 100 * (Clock::now() - start));
}

}  // namespace parka
