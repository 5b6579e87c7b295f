// Archival, which keeps the active timeline short.

#pragma once

#include "merge/table_state.h"
#include "parka/results.h"

namespace parka {

/// Moves the oldest instants to the history, once there are more than hoodie.keep.max.commits.
Result<ServiceResult> RunArchival(const TableState& target, bool dry_run,
                                  SnapshotPtr latest = nullptr);

Status CheckArchivalLimits(const Settings& settings);

}  // namespace parka
