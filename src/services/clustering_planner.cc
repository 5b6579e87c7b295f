#include <ranges>

#include <fmt/ranges.h>

#include "services/clustering.h"
#include "services/sort_keys.h"

namespace parka {
namespace {

std::string StrategyKey(std::string_view name) {
  return fmt::format("hoodie.clustering.plan.strategy.{}", name);
}

class ClusteringPlanner {
 public:
  ClusteringPlanner(const TableState& target, const Snapshot& snapshot)
      : target_(target), settings_(target.settings), snapshot_(snapshot) {}

  Result<ClusteringPlan> Run() {
    PARKA_TRY(ChooseStrategy());
    PARKA_ASSIGN(std::vector<FileSlice> slices, AllSlices());
    const std::set<FileGroupId> busy = BusyGroups(snapshot_);
    const std::vector<std::string> partitions = PartitionsOf(slices);
    PARKA_ASSIGN(const std::set<std::string> chosen,
                 FilterPartitions({partitions.begin(), partitions.end()}));
    const int64_t small = settings_.Integer(StrategyKey("small.file.limit"));
    for (auto slice = slices.begin(); slice != slices.end();) {
      const std::string partition = slice->group.partition;
      std::vector<FileSlice> candidates;
      for (; slice != slices.end() && slice->group.partition == partition; ++slice) {
        if (busy.contains(slice->group)) {
          plan_.postponed.insert(partition);
        } else if (slice->base_size() < small) {
          candidates.push_back(std::move(*slice));
        }
      }
      if (chosen.contains(partition)) {
        Pack(std::move(candidates));
      } else if (!candidates.empty()) {
        plan_.postponed.insert(partition);
      }
    }
    CutToGroupLimit();
    return std::move(plan_);
  }

 private:
  // By partition.
  Result<std::vector<FileSlice>> AllSlices() const {
    PARKA_ASSIGN(const PartitionListing listing, snapshot_.ListAll());
    return snapshot_.LatestSlices(listing);
  }

  Status ChooseStrategy() {
    const std::string name = settings_.Text(StrategyKey("class"));
    const std::string strategy = SimpleClassName(name);
    one_by_one_ = strategy == "SparkSingleFileSortPlanStrategy";
    if (!one_by_one_ && !strategy.ends_with("SizeBasedClusteringPlanStrategy")) {
      return Unsupported("the clustering plan strategy {} is not supported", name);
    }
    PARKA_TRY(CheckExecutionStrategy(settings_.Text("hoodie.clustering.execution.strategy.class")));
    plan_.strategy = ExecutionClass(one_by_one_ ? "SingleFileSort" : "SortAndSize");

    const std::vector<std::string> columns = SplitList(settings_.Text(kSortColumnsSetting));
    PARKA_ASSIGN(const TableSchemaPtr schema, snapshot_.Schema());
    sorts_ = !columns.empty() && schema;
    if (!sorts_) {
      const bool needs_columns = one_by_one_ || settings_.Text(kLayoutSetting) != "LINEAR";
      return needs_columns && schema ? Usage("this clustering needs --sort-by") : Status::OK();
    }
    PARKA_ASSIGN(const SortKeys keys, SortKeys::Bind(*schema->arrow, columns));
    plan_.parameters[kSortColumnsSetting] = fmt::format("{}", fmt::join(keys.names(), ","));
    // Spark takes the layout from its own settings; parka takes it from here.
    if (settings_.Has(kLayoutSetting)) {
      plan_.parameters[kLayoutSetting] = settings_.Text(kLayoutSetting);
    }
    return Status::OK();
  }

  Result<std::set<std::string>> FilterPartitions(std::set<std::string> partitions) const {
    const auto selected = SplitList(settings_.Text(StrategyKey("partition.selected")));
    if (!selected.empty()) {
      for (const std::string& path : selected) {
        if (!partitions.contains(path)) target_.runtime().Warn("there is no partition " + path);
      }
      partitions = {selected.begin(), selected.end()};
    } else if (const auto key = StrategyKey("partition.regex.pattern"); settings_.Has(key)) {
      PARKA_ASSIGN(partitions,
                   PartitionsMatching({partitions.begin(), partitions.end()}, settings_, key));
    }

    const std::string mode = settings_.Text("hoodie.clustering.plan.partition.filter.mode");
    const std::string begin = settings_.Text(StrategyKey("cluster.begin.partition"));
    const std::string end = settings_.Text(StrategyKey("cluster.end.partition"));
    const int64_t skipped = settings_.Integer(StrategyKey("daybased.skipfromlatest.partitions"));
    const int64_t recent = settings_.Integer(StrategyKey("daybased.lookback.partitions"));
    const int64_t hour = target_.runtime().host->NowMs() / 3'600'000 % 24;
    std::set<std::string> chosen;
    int64_t index = 0;
    for (const std::string& path : partitions) {
      const int64_t age = std::ssize(partitions) - 1 - index;
      if (mode == "NONE" || (mode == "DAY_ROLLING" && index % 24 == hour) ||
          (mode == "RECENT_DAYS" && age >= skipped && (recent == 0 || age - skipped < recent)) ||
          (mode == "SELECTED_PARTITIONS" && path >= begin && (end.empty() || path <= end))) {
        chosen.insert(path);
      }
      ++index;
    }
    return chosen;
  }

  void Pack(std::vector<FileSlice> slices) {
    const auto bytes_of = [](const FileSlice& slice) {
      return slice.base ? slice.base_size() : slice.log_size();
    };
    std::ranges::stable_sort(slices, std::greater(), bytes_of);
    const int64_t limit = settings_.Integer(StrategyKey("max.bytes.per.group"));
    for (size_t next = 0; next < slices.size();) {
      ClusteringGroup group;
      int64_t bytes = 0;
      do {
        const FileSlice& slice = slices[next++];
        AddToGroup(slice, group);
        bytes += bytes_of(slice);
      } while (!one_by_one_ && next < slices.size() && bytes + bytes_of(slices[next]) <= limit);
      const int64_t target =
          std::max<int64_t>(1, settings_.Integer(StrategyKey("target.file.max.bytes")));
      if (!one_by_one_) group.outputs = std::max<int64_t>(1, ((bytes - 1) / target) + 1);
      if (IsWorthRewriting(group)) plan_.groups.push_back(std::move(group));
    }
  }

  bool IsWorthRewriting(const ClusteringGroup& group) const {
    if (group.slices.size() > 1 || group.outputs > 1 || one_by_one_) return true;
    return (sorts_ || group.log_bytes > 0) &&
           settings_.Bool(StrategyKey("single.group.clustering.enabled"));
  }

  void CutToGroupLimit() {
    const std::string key = StrategyKey("max.num.groups");
    const auto limit = static_cast<size_t>(settings_.Integer(key));
    if (plan_.groups.size() <= limit) return;
    // The groups that remove the most files go first, so that repeated runs reach them all.
    std::ranges::stable_sort(plan_.groups, std::greater(), [](const ClusteringGroup& group) {
      return std::ssize(group.slices) - group.outputs;
    });
    target_.runtime().Warn(fmt::format("planning {} of {} clustering groups; {} sets the limit",
                                       limit, plan_.groups.size(), key));
    for (const ClusteringGroup& group : std::span(plan_.groups).subspan(limit)) {
      plan_.postponed.insert(group.slices[0].group.partition);
    }
    plan_.groups.resize(limit);
  }

  const TableState& target_;
  const Settings& settings_;
  const Snapshot& snapshot_;
  ClusteringPlan plan_;
  bool one_by_one_ = false;
  bool sorts_ = false;
};

}  // namespace

std::string ExecutionClass(std::string_view kind) {
  return fmt::format("org.apache.hudi.client.clustering.run.strategy.Spark{}ExecutionStrategy",
                     kind);
}

Status CheckExecutionStrategy(const std::string& class_name) {
  for (const char* known :
       {"SortAndSize", "SingleFileSort", "BinaryCopyClustering", "StreamCopyClustering"}) {
    if (class_name.ends_with(fmt::format("{}ExecutionStrategy", known))) return Status::OK();
  }
  if (class_name.empty()) return Status::OK();
  return Unsupported("the clustering execution strategy {} is not supported", class_name);
}

Result<bool> IsClusteringDue(const TableState& target, const Snapshot& snapshot) {
  std::string last;
  for (const PendingService& service : snapshot.pending_services()) {
    const bool counts = target.settings.Bool("hoodie.clustering.schedule.inline");
    if (counts && service.kind == Action::kClustering) last = service.instant.requested;
  }
  int64_t commits = 0;
  for (size_t i = snapshot.writes().size(); i-- > 0;) {
    if (snapshot.commits()[i]->operation == "CLUSTER" || snapshot.writes()[i].requested < last)
      break;
    commits += snapshot.commits()[i]->changes_rows() ? 1 : 0;
  }
  return commits >= target.settings.Integer("hoodie.clustering.inline.max.commits");
}

Result<std::optional<RewritePlan>> PlanClustering(const TableState& target,
                                                  const Snapshot& snapshot) {
  PARKA_TRY(CheckCanCluster(target, snapshot));
  PARKA_ASSIGN(const ClusteringPlan clustering, ClusteringPlanner(target, snapshot).Run());
  return RewritePlanOf(snapshot, clustering);
}

void AddToGroup(const FileSlice& slice, ClusteringGroup& group) {
  PlannedSlice& planned = group.slices.emplace_back(slice.group, slice.base_instant,
                                                    slice.base ? slice.base->name : "");
  for (const DataFile& log : slice.logs) planned.log_files.push_back(log.name);
  group.base_bytes += slice.base_size();
  group.log_bytes += slice.log_size();
}

Result<std::optional<RewritePlan>> RewritePlanOf(const Snapshot& snapshot,
                                                 const ClusteringPlan& clustering) {
  if (clustering.groups.empty()) return std::nullopt;
  RewritePlan plan;
  for (const ClusteringGroup& group : clustering.groups) {
    for (const PlannedSlice& slice : group.slices) plan.groups.push_back(slice.group);
  }
  PARKA_ASSIGN(const PlanUris uris, PlanUris::Of(snapshot.meta(), snapshot.timeline()));
  PARKA_ASSIGN(plan.content, EncodeClusteringPlan(clustering, uris));
  return plan;
}

}  // namespace parka
