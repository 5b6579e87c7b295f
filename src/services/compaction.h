// Compaction: merges the logs of file slices into new base files.

#pragma once

#include "services/rewrite_service.h"

namespace parka {

/// Whether hoodie.compact.inline.trigger.strategy fires.
bool IsCompactionDue(const TableState& target, const Snapshot& snapshot);

Result<std::optional<RewritePlan>> PlanCompaction(const TableState& target,
                                                  const Snapshot& snapshot);
Result<RewriteWork> CompactionTasks(const JobTable& table, const Instant& instant);

inline constexpr RewriteService kCompaction{Action::kCompaction, IsCompactionDue, PlanCompaction,
                                            CompactionTasks};

}  // namespace parka
