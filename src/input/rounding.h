// Dropping the nanoseconds that Hudi cannot store.

#pragma once

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

/// Rounds times and timestamps down, so that none moves to another day. Types stay as they are.
Result<BatchPtr> RoundedToMicroseconds(const BatchPtr& batch);

}  // namespace parka
