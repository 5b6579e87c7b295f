// Finds the files that undoing a write must delete or append to.

#pragma once

#include "merge/table_state.h"
#include "timeline/partition_listing.h"
#include "timeline/rollback_plan.h"

namespace parka {

/// A plan for each write, in the same order, from the files in `listing`. A version 6 log is
/// deleted if it holds nothing else and no other pending plan names it; otherwise it gets a
/// rollback block. `announced` are files that the one write being undone is known to have made.
Result<std::vector<RollbackPlan>> PlanRollbacks(const TableState& target, const Timeline& timeline,
                                                const std::vector<Instant>& writes,
                                                const PartitionListing& listing,
                                                const std::set<std::string>& announced = {});

/// The same for a pending write, from its markers where it has any.
Result<RollbackPlan> PlanRollbackOfPending(const TableState& target, const Timeline& timeline,
                                           const Instant& write);

}  // namespace parka
