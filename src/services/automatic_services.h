// The table services that a write runs by itself.

#pragma once

#include "merge/table_state.h"
#include "parka/results.h"

namespace parka {

/// Runs the services that are due after a commit, and returns those that did something. A failure
/// is only a warning, since the commit stands. `latest`, if given, sees the commit.
std::vector<ServiceResult> RunAutomaticServices(const TableState& target,
                                                SnapshotPtr latest = nullptr);

/// Executes a pending clustering that blocks a write, or waits for the process that is doing so.
/// kConflict if the write should give up instead.
Status SettleClustering(const TableState& target, const Instant& plan);

}  // namespace parka
