// Revert, which makes a table as it was by a new commit.

#pragma once

#include <string>

#include "merge/table_state.h"
#include "parka/results.h"

namespace parka {

/// `time` is as the user typed it. Only the rows that differ get the new commit's time.
Result<WriteResult> RevertTable(const TableState& target, const std::string& time, bool dry_run,
                                const JobRun& job = {});

}  // namespace parka
