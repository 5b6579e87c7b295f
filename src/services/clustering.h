// Clustering: rewrites file groups into others of the right size and order.

#pragma once

#include "services/rewrite_service.h"

namespace parka {

inline constexpr const char* kSortColumnsSetting = "hoodie.clustering.plan.strategy.sort.columns";
inline constexpr const char* kLayoutSetting = "hoodie.layout.optimize.strategy";
/// Among the parameters of a plan that joins the small files of a stream.
inline constexpr const char* kJoinsStreamParameter = "parka.joins.stream";

/// Whether hoodie.clustering.inline.max.commits writes have followed the last clustering.
Result<bool> IsClusteringDue(const TableState& target, const Snapshot& snapshot);

Status CheckCanCluster(const TableState& target, const Snapshot& snapshot);
Result<std::optional<RewritePlan>> PlanClustering(const TableState& target,
                                                  const Snapshot& snapshot);
Result<RewriteWork> ClusteringTasks(const JobTable& table, const Instant& instant);

inline constexpr RewriteService kClustering{Action::kClustering, IsClusteringDue, PlanClustering,
                                            ClusteringTasks};

void AddToGroup(const FileSlice& slice, ClusteringGroup& group);
/// Empty if it has no group.
Result<std::optional<RewritePlan>> RewritePlanOf(const Snapshot& snapshot,
                                                 const ClusteringPlan& clustering);

/// The full name of one of Spark's execution strategies, such as "SortAndSize".
std::string ExecutionClass(std::string_view kind);
/// Whether parka can run a plan that names this execution class.
Status CheckExecutionStrategy(const std::string& class_name);

}  // namespace parka
