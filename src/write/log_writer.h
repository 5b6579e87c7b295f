// Writes a merge-on-read table's log files.

#pragma once

#include "write/write_plan.h"

namespace parka {

/// Writes a task's changes, which may be null, and its rows among `inserts` as one new log file.
Result<WriteStat> WriteLogFile(const WriteContext& context, const WriteTask& task,
                               const PositionedChanges* changes, const Shuffle& inserts);

}  // namespace parka
