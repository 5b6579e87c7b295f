#include "ingest/freed_memory.h"

#include <arrow/memory_pool.h>
#include <malloc.h>

#include <algorithm>

namespace parka {

void ReturnFreedMemory() {
  arrow::default_memory_pool()->ReleaseUnused();
  malloc_trim(0);
}

void FreedMemoryTimer::ReturnIfDue() {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  if (start < due_) return;
  ReturnFreedMemory();
  // The heap may be that of a large Python program.
  due_ = start + std::max<Clock::duration>(std::chrono::seconds(1), 100 * (Clock::now() - start));
}

}  // namespace parka
