// The clustering that follows writes by default: it joins the small files that a stream leaves.

#pragma once

#include "services/clustering.h"

namespace parka {

/// Whether the table's shape and settings allow it. The two others take that for granted.
bool MayJoinFiles(const TableState& target);
/// Makes no request unless there are files to join, or a clustering is pending.
Result<bool> HasFilesToJoin(const TableState& target, const Snapshot& snapshot);
Result<std::optional<RewritePlan>> PlanJoin(const TableState& target, const Snapshot& snapshot);

inline constexpr RewriteService kJoining{Action::kClustering, HasFilesToJoin, PlanJoin,
                                         ClusteringTasks};

}  // namespace parka
