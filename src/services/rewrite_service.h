// What compaction and clustering share: scheduling a plan, running it and committing it.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "merge/table_state.h"
#include "parka/results.h"
#include "services/rewrite_task.h"

namespace parka {

struct RewritePlan {
  /// The requested file.
  std::string content;
  std::vector<FileGroupId> groups;
};

/// A table service that rewrites file slices: compaction or clustering.
struct RewriteService {
  Action kind;
  /// Whether it should follow the write that has just been made.
  Result<bool> (*is_due)(const TableState& target, const Snapshot& snapshot);
  /// Empty if there is nothing to do.
  Result<std::optional<RewritePlan>> (*plan)(const TableState& target, const Snapshot& snapshot);
  /// The tasks of a pending plan, which will write in the table's `schema`.
  Result<RewriteWork> (*tasks)(const JobTable& table, const Instant& instant);
};

/// A plan that another process is running is left to it. Except under kExecuteOnly, so is one that
/// Hudi has started, since Hudi may run it without a heartbeat.
Result<ServiceResult> RunRewriteService(const TableState& target, const RewriteService& service,
                                        ServiceStep step, bool automatic = false);

/// Executes one pending plan, adding to `result`. False if another process is running it.
Result<bool> ExecutePlan(const TableState& target, const RewriteService& service,
                         const std::string& instant, bool spares_unseen, ServiceResult& result);

/// Those that a pending plan will rewrite.
std::set<FileGroupId> BusyGroups(const Snapshot& snapshot);
/// The last part of a Java class name.
std::string SimpleClassName(std::string_view name);

/// The partitions whose whole path matches the regular expression in setting `key`.
Result<std::set<std::string>> PartitionsMatching(const std::vector<std::string>& partitions,
                                                 const Settings& settings, std::string_view key);

}  // namespace parka
