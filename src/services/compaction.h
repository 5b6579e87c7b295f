// Compaction: merges the logs of file slices into new base files.

#pragma once

#include "services/rewrite_service.h"

namespace parka {

/// Whether hoodie.compact.inline.trigger.strategy fires.
Result<bool> IsCompactionDue(const TableState& target, const Snapshot& snapshot);

/// kConflict if a plan must wait for a running write.
Status CheckCanPlanCompaction(const Snapshot& snapshot);
Result<std::optional<RewritePlan>> PlanCompaction(const TableState& target,
                                                  const Snapshot& snapshot);
Result<RewriteWork> CompactionTasks(const JobTable& table, const Instant& instant);

inline constexpr RewriteService kCompaction{Action::kCompaction, IsCompactionDue, PlanCompaction,
                                            CompactionTasks};

}  // namespace parka
