// Taking memory from the system and giving it back, where the heap would hold on to too much.

#pragma once

#include <arrow/type_fwd.h>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

/// A copy that will be kept for long. A large one lies outside the heap, whose free room it would
/// cut up.
Result<BufferPtr> LastingCopy(const arrow::Buffer& bytes);

/// The allocators keep what a large stage has freed, so a job would stay at its peak. Part of that
/// is kept for each thread, and only it can let that go. It takes milliseconds.
void ReturnFreedMemory();

}  // namespace parka
