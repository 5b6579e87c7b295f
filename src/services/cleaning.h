// Cleaning, which deletes the file slices that no retained commit needs.

#pragma once

#include "merge/table_state.h"
#include "parka/results.h"
#include "txn/locked_timeline.h"

namespace parka {

/// With `automatic`, only where a commit has superseded files since the last clean.
/// `latest` spares loading the snapshot again.
Result<ServiceResult> RunClean(const TableState& target, ServiceStep step, bool automatic = false,
                               SnapshotPtr latest = nullptr);

/// Requests and executes a clean of just these files.
Status CleanByPlan(LockPtr locked, CleanPlan plan);

/// What a clean would delete now.
Result<CleanPlan> PlanClean(const TableState& target, const Snapshot& snapshot, bool automatic);

/// hoodie.clean.policy, or the one that a lone retention setting implies.
std::string CleanPolicyOf(const Settings& settings);

/// The oldest commit that the policy keeps readable. Null if it keeps all, or goes by versions.
const Instant* EarliestCommitToRetain(const Settings& settings, const Snapshot& snapshot);

}  // namespace parka
