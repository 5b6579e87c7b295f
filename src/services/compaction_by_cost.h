// The compaction that follows writes by default: of the groups whose logs cost readers too much.

#pragma once

#include "services/compaction.h"

namespace parka {

/// False once any of Hudi's settings for compaction is given, which then mean what they do there.
bool CompactsByCost(const Settings& settings);

/// Makes no request, unless another program has archived the table's commits.
Result<bool> HasCostlyLogs(const TableState& target, const Snapshot& snapshot);
Result<std::optional<RewritePlan>> PlanCompactionByCost(const TableState& target,
                                                        const Snapshot& snapshot);

inline constexpr RewriteService kCompactionByCost{Action::kCompaction, HasCostlyLogs,
                                                  PlanCompactionByCost, CompactionTasks};

}  // namespace parka
