// Clustering: rewrites file groups into others of the right size and order.

#pragma once

#include "services/rewrite_service.h"

namespace parka {

inline constexpr const char* kSortColumnsSetting = "hoodie.clustering.plan.strategy.sort.columns";
inline constexpr const char* kLayoutSetting = "hoodie.layout.optimize.strategy";

/// Whether hoodie.clustering.inline.max.commits writes have followed the last clustering.
bool IsClusteringDue(const TableState& target, const Snapshot& snapshot);

Status CheckCanCluster(const TableState& target, const Snapshot& snapshot);
Result<std::optional<RewritePlan>> PlanClustering(const TableState& target,
                                                  const Snapshot& snapshot);
Result<RewriteWork> ClusteringTasks(const JobTable& table, const Instant& instant);

inline constexpr RewriteService kClustering{Action::kClustering, IsClusteringDue, PlanClustering,
                                            ClusteringTasks};

/// Whether parka can run a plan that names this execution class.
Status CheckExecutionStrategy(const std::string& class_name);

}  // namespace parka
