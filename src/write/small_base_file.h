// The small base file that a stream of inserts into a merge-on-read table rewrites at each commit.

#pragma once

#include <optional>

#include "base/shuffle.h"
#include "timeline/commit_metadata.h"
#include "write/write_context.h"
#include "write/write_plan.h"

namespace parka {

/// Writes the task's base file if it is small and only gains rows, and otherwise gives nothing.
/// Its rows and key map stay in the cache, so that the next commit need not decode it.
Result<std::optional<WriteStat>> WriteSmallBaseFile(const WriteContext& context,
                                                    const WriteTask& task, const Shuffle& inserts);

}  // namespace parka
