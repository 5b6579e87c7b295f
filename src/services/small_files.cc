#include "services/small_files.h"

#include <algorithm>
#include <ranges>

#include "locate/buckets.h"
#include "services/backlog.h"
#include "txn/locked_timeline.h"

namespace parka {
namespace {

constexpr const char* kLeastFilesSetting = "parka.join.min.files";

// A write of Spark's that meets a clustering fails, where parka's tries again.
bool IsLeftToOtherWriters(const Settings& settings, const Snapshot& snapshot) {
  return !settings.Has(kLeastFilesSetting) &&
         !std::ranges::all_of(snapshot.commits(),
                              [](const CommitMetadataPtr& commit) { return IsByParka(*commit); });
}

class JoinRule {
 public:
  JoinRule(const Settings& settings, const Snapshot& snapshot)
      : full_bytes_(settings.Integer("hoodie.parquet.max.file.size")),
        small_bytes_(
            std::min(full_bytes_ / 4, settings.Integer("hoodie.parquet.small.file.limit"))),
        least_files_(std::max<int64_t>(2, settings.Integer(kLeastFilesSetting))) {
    // A running write may have to start again after a join, so it is given time to finish.
    constexpr int64_t kPatience = 4;
    if (std::ranges::any_of(snapshot.timeline().Pending(), &Instant::is_write)) {
      least_files_ *= kPatience;
    }
  }

  int64_t full_bytes() const { return full_bytes_; }

  /// How many of a partition's files to join, from the smallest. None is larger than the others
  /// together, so a row is rewritten only as often as its file can double.
  size_t Count(std::span<const int64_t> rising_sizes) const {
    size_t count = 0;
    int64_t total = 0;
    for (size_t i = 0; i < rising_sizes.size() && rising_sizes[i] < small_bytes_; ++i) {
      if (rising_sizes[i] <= total) count = i + 1;
      total += rising_sizes[i];
    }
    return std::cmp_less(count, least_files_) ? 0 : count;
  }

 private:
  const int64_t full_bytes_;
  const int64_t small_bytes_;
  int64_t least_files_;
};

// Only those to which a recent write has added a file. Others were left as they are on purpose.
std::vector<std::string> CrowdedPartitions(const JoinRule& rule, const Snapshot& snapshot,
                                           const Backlog& backlog) {
  std::map<std::string_view, std::vector<int64_t>> sizes;
  for (const auto& [id, group] : backlog.groups) {
    if (group.is_new) sizes[id.partition];
  }
  const std::set<FileGroupId> busy = BusyGroups(snapshot);
  for (const auto& [id, group] : backlog.groups) {
    const auto own = sizes.find(id.partition);
    if (own != sizes.end() && group.is_known && !busy.contains(id)) {
      own->second.push_back(group.base_bytes + group.log_bytes);
    }
  }
  std::vector<std::string> crowded;
  for (auto& [partition, own] : sizes) {
    std::ranges::sort(own);
    if (rule.Count(own) > 0) crowded.emplace_back(partition);
  }
  return crowded;
}

int64_t BytesToJoin(const FileSlice& slice) { return slice.base_size() + slice.log_size(); }

// In the order of their age, so that the ranges of a joined file's row groups stay narrow.
void AddJoins(const JoinRule& rule, std::vector<FileSlice> slices, ClusteringPlan& plan) {
  std::ranges::stable_sort(slices, {}, BytesToJoin);
  std::vector<int64_t> sizes(slices.size());
  std::ranges::transform(slices, sizes.begin(), BytesToJoin);
  slices.resize(rule.Count(sizes));
  std::ranges::stable_sort(slices, {}, &FileSlice::base_instant);
  for (auto slice = slices.begin(); slice != slices.end();) {
    ClusteringGroup group;
    do {
      AddToGroup(*slice++, group);
    } while (slice != slices.end() &&
             group.base_bytes + group.log_bytes + BytesToJoin(*slice) <= rule.full_bytes());
    if (group.slices.size() > 1) plan.groups.push_back(std::move(group));
  }
}

bool HasPendingClustering(const Snapshot& snapshot) {
  return std::ranges::count(snapshot.pending_services(), Action::kClustering,
                            &PendingService::kind) > 0;
}

// A join that a crash left is finished. Any other plan is for whoever made it.
Result<bool> HasOnlyAbandonedJoins(const TableState& target, const Snapshot& snapshot) {
  for (const PendingService& service : snapshot.pending_services()) {
    if (service.kind != Action::kClustering) continue;
    const auto plan = target.meta->Read(service.instant, State::kRequested, DecodeClusteringPlan);
    if (Is(plan.status(), ErrorKind::kNotFound)) return false;
    PARKA_TRY(plan.status());
    if (!*plan || !(*plan)->parameters.contains(kJoinsStreamParameter)) return false;
    PARKA_ASSIGN(const bool runs, IsRunning(target, service.instant.requested));
    if (runs) return false;
  }
  return true;
}

}  // namespace

bool MayJoinFiles(const TableState& target) {
  const Settings& settings = target.settings;
  const TableConfig& config = target.config();
  // Without commit times in its rows, a joined file would look new to incremental readers.
  if (settings.Integer(kLeastFilesSetting) == 0 || !config.populate_meta_fields ||
      target.index_type().is_bucket()) {
    return false;
  }
  if (settings.Has(kLeastFilesSetting)) return true;
  // Daft, which reads only such tables, shows replaced files until they are cleaned.
  if (config.type == TableType::kCopyOnWrite && config.version.is_open_to_hudi_0x()) return false;
  // Archival waits for the clean of replaced files, and a write that meets a join must try again.
  return target.stored.made_by_parka && !HasSettingUnder(settings, "hoodie.clustering.") &&
         settings.Bool("hoodie.clean.automatic") &&
         settings.Integer("hoodie.write.num.retries.on.conflict.failures") > 0;
}

Result<bool> HasFilesToJoin(const TableState& target, const Snapshot& snapshot) {
  if (HasPendingClustering(snapshot)) return HasOnlyAbandonedJoins(target, snapshot);
  if (IsLeftToOtherWriters(target.settings, snapshot)) return false;
  const auto adds_group = [](const CommitMetadataPtr& commit) {
    return commit->changes_rows() && std::ranges::any_of(commit->stats, [](const WriteStat& stat) {
             return stat.prev_commit == "null";
           });
  };
  if (std::ranges::none_of(snapshot.commits(), adds_group)) return false;
  PARKA_ASSIGN(const Backlog backlog, RecordedBacklog(snapshot));
  if (CrowdedPartitions(JoinRule(target.settings, snapshot), snapshot, backlog).empty())
    return false;
  PARKA_ASSIGN(const bool bucketed, IsBucketed(snapshot, target.settings));
  return !bucketed;
}

Result<std::optional<RewritePlan>> PlanJoin(const TableState& target, const Snapshot& snapshot) {
  // The write waits for it, so a long backlog is spread over several.
  constexpr int64_t kMostFullFiles = 16;
  if (HasPendingClustering(snapshot) || IsLeftToOtherWriters(target.settings, snapshot))
    return std::nullopt;
  PARKA_TRY(CheckCanCluster(target, snapshot));
  const JoinRule rule(target.settings, snapshot);
  PARKA_ASSIGN(const Backlog backlog, RecordedBacklog(snapshot));
  PARKA_ASSIGN(const PartitionListing listing,
               snapshot.List(CrowdedPartitions(rule, snapshot, backlog)));
  PARKA_ASSIGN(std::vector<FileSlice> slices, snapshot.LatestSlices(listing));
  const std::set<FileGroupId> busy = BusyGroups(snapshot);
  std::map<std::string, std::vector<FileSlice>> by_partition;
  for (FileSlice& slice : slices) {
    if (!busy.contains(slice.group))
      by_partition[slice.group.partition].push_back(std::move(slice));
  }
  ClusteringPlan plan{.strategy = ExecutionClass("SortAndSize"),
                      .parameters = {{kJoinsStreamParameter, "true"}}};
  for (auto& [partition, own] : by_partition) AddJoins(rule, std::move(own), plan);
  int64_t bytes = 0;
  std::erase_if(plan.groups, [&](const ClusteringGroup& group) {
    bytes += group.base_bytes + group.log_bytes;
    return bytes / kMostFullFiles > rule.full_bytes();
  });
  // Spark's next clustering looks only at what was written since this one, and at these.
  for (const auto& [id, group] : backlog.groups) plan.postponed.insert(id.partition);
  return RewritePlanOf(snapshot, plan);
}

}  // namespace parka
