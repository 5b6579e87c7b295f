// Pinning a commit, going back to one, and undoing a single write.

#pragma once

#include "merge/table_state.h"
#include "parka/results.h"

namespace parka {

/// kConflict for a pending instant whose writer may be alive.
Status CheckNotRunning(const TableState& target, const Instant& instant);

// Each of the rest takes an instant as the user typed it.

Result<ServiceResult> CreateSavepoint(const TableState& target, const std::string& instant,
                                      bool dry_run);
Result<ServiceResult> ReleaseSavepoint(const TableState& target, const std::string& instant,
                                       bool dry_run);
/// Resumes an interrupted restore to the same savepoint.
Result<ServiceResult> RestoreSavepoint(const TableState& target, const std::string& instant,
                                       bool dry_run);
/// With `only_if_pending`, an instant that has completed or gone is left alone.
Result<ServiceResult> RollBackInstant(const TableState& target, const std::string& instant,
                                      bool dry_run, bool only_if_pending);

}  // namespace parka
