#include <ranges>

#include "services/compaction.h"

namespace parka {
namespace {

using Slices = std::vector<FileSlice>;

void KeepPartitions(Slices& slices, const std::set<std::string>& kept) {
  std::erase_if(slices, [&](const auto& slice) { return !kept.contains(slice.group.partition); });
}

// The slice that crosses the budget is still taken, so that none is left out for ever.
void CutToIoBudget(const Settings& settings, Slices& slices) {
  int64_t left_mb = settings.Integer("hoodie.compaction.target.io");
  size_t taken = 0;
  for (; taken < slices.size() && (taken == 0 || left_mb > 0); ++taken) {
    left_mb -= ((2 * slices[taken].base_size()) + slices[taken].log_size()) >> 20;
  }
  slices.resize(taken);
}

void OrderByBacklog(Slices& slices, int64_t least, int64_t (*backlog)(const FileSlice&)) {
  std::erase_if(slices, [&](const FileSlice& slice) { return backlog(slice) < least; });
  std::ranges::stable_sort(slices, std::greater(), backlog);
}

Status ApplyStrategy(const std::string& name, const Settings& settings,
                     const std::vector<std::string>& partitions, Slices& slices) {
  const std::string strategy = SimpleClassName(name);
  if (strategy == "UnBoundedCompactionStrategy") return Status::OK();
  if (strategy == "LogFileSizeBasedCompactionStrategy") {
    OrderByBacklog(slices, settings.Integer("hoodie.compaction.logfile.size.threshold"),
                   [](const FileSlice& slice) { return slice.log_size(); });
  } else if (strategy == "LogFileNumBasedCompactionStrategy") {
    OrderByBacklog(slices, settings.Integer("hoodie.compaction.logfile.num.threshold"),
                   [](const FileSlice& slice) -> int64_t { return std::ssize(slice.logs); });
  } else if (strategy == "DayBasedCompactionStrategy") {
    const auto days = settings.Integer("hoodie.compaction.daybased.target.partitions");
    std::set<std::string> latest(partitions.begin(), partitions.end());
    while (std::ssize(latest) > days) latest.erase(latest.begin());
    KeepPartitions(slices, latest);
    std::ranges::reverse(slices);
  } else if (strategy == "PartitionRegexBasedCompactionStrategy") {
    PARKA_ASSIGN(const auto matching, PartitionsMatching(partitions, settings,
                                                         "hoodie.compaction.partition.path.regex"));
    KeepPartitions(slices, matching);
    return Status::OK();
  } else if (strategy != "BoundedIOCompactionStrategy") {
    return Unsupported("the compaction strategy {} is not supported", name);
  }
  CutToIoBudget(settings, slices);
  return Status::OK();
}

}  // namespace

Result<bool> IsCompactionDue(const TableState& target, const Snapshot& snapshot) {
  const Settings& settings = target.settings;
  const std::string trigger = settings.Text("hoodie.compact.inline.trigger.strategy");
  // Scheduling alone would otherwise fire again at every commit until the plan has run.
  const bool counts_from_request = trigger == "NUM_COMMITS_AFTER_LAST_REQUEST" ||
                                   settings.Bool("hoodie.compact.schedule.inline");
  int64_t commits = 0;
  std::string since;
  for (const Instant& instant : std::views::reverse(snapshot.timeline().instants())) {
    const bool compacts = CompletedAction(instant.action) == Action::kCommit &&
                          (instant.is_completed() || counts_from_request);
    const bool counts = instant.action == Action::kDeltaCommit && instant.is_completed();
    if (compacts || counts) since = instant.requested;
    if (compacts) break;
    commits += counts ? 1 : 0;
  }
  if (commits == 0) return false;
  const int64_t now = target.runtime().host->NowMs();
  const int64_t elapsed_ms = now - ParseInstantTime(since, target.config().zone).value_or(now);
  const bool by_time =
      elapsed_ms / 1000 >= settings.Integer("hoodie.compact.inline.max.delta.seconds");
  const bool by_count = commits >= settings.Integer("hoodie.compact.inline.max.delta.commits");
  if (trigger == "TIME_ELAPSED") return by_time;
  if (trigger == "NUM_AND_TIME") return by_count && by_time;
  return by_count || (trigger == "NUM_OR_TIME" && by_time);
}

Status CheckCanPlanCompaction(const Snapshot& snapshot) {
  // A version 6 log is named after its slice, so a running write's would miss the new one.
  if (!snapshot.meta().config().version.names_logs_by_slice()) return Status::OK();
  for (const Instant& pending : snapshot.timeline().Pending()) {
    if (pending.action != Action::kDeltaCommit) continue;
    return Conflict("on table version 6, compaction must wait for the running write {}",
                    pending.requested);
  }
  return Status::OK();
}

Result<std::optional<RewritePlan>> PlanCompaction(const TableState& target,
                                                  const Snapshot& snapshot) {
  if (target.config().type != TableType::kMergeOnRead) return std::nullopt;
  const std::set<FileGroupId> busy = BusyGroups(snapshot);
  PARKA_TRY(CheckCanPlanCompaction(snapshot));
  PARKA_ASSIGN(const PartitionListing listing, snapshot.ListAll());
  PARKA_ASSIGN(Slices slices, snapshot.LatestSlices(listing));
  const std::vector<std::string> partitions = PartitionsOf(slices);
  std::erase_if(slices, [](const FileSlice& slice) { return slice.logs.empty(); });
  std::map<std::string, int64_t> backlog;
  for (const FileSlice& slice : slices) ++backlog[slice.group.partition];
  std::erase_if(slices, [&](const FileSlice& slice) { return busy.contains(slice.group); });
  for (const std::string& name : SplitList(target.settings.Text("hoodie.compaction.strategy"))) {
    PARKA_TRY(ApplyStrategy(name, target.settings, partitions, slices));
  }
  if (slices.empty()) return std::nullopt;

  RewritePlan plan;
  for (const FileSlice& slice : slices) {
    plan.groups.push_back(slice.group);
    --backlog[slice.group.partition];
  }
  std::set<std::string> postponed;
  for (const auto& [partition, left] : backlog) {
    if (left > 0) postponed.insert(partition);
  }
  PARKA_ASSIGN(plan.content, EncodeCompactionPlan(slices, postponed));
  return plan;
}

}  // namespace parka
