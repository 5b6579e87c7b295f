// Taking memory from the system and giving it back, where the heap would hold on to too much.

#pragma once

#include <arrow/type_fwd.h>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

/// A copy that will be kept for long. A large one lies outside the heap, whose free room it would
/// cut up.
Result<BufferPtr> LastingCopy(const arrow::Buffer& bytes);

/// For the end of a large stage, since the next needs other sizes and on other threads. It takes
/// milliseconds.
void ReturnFreedMemory();

}  // namespace parka
