#include "services/clustering.h"

#include "locate/buckets.h"

namespace parka {
namespace {

// The plan's instant fixes the columns that it writes, which would lose those of a later version.
Status CheckNoNewerColumns(const JobTable& table, const std::string& instant,
                           const std::vector<ClusteringGroup>& groups) {
  const Snapshot& snapshot = table.snapshot;
  const SchemaHistoryPtr& history = table.schema->history;
  if (!history) return Status::OK();
  std::set<FileGroupId> planned;
  for (const ClusteringGroup& group : groups) {
    for (const PlannedSlice& slice : group.slices) planned.insert(slice.group);
  }
  const auto is_planned = [&](const WriteStat& stat) { return planned.contains(stat.group); };
  for (size_t i = 0; i < snapshot.writes().size(); ++i) {
    const std::string& write = snapshot.writes()[i].requested;
    if (write > instant && history->At(write).id != history->current.id &&
        std::ranges::any_of(snapshot.commits()[i]->stats, is_planned)) {
      return Invalid(
          "{} wrote other columns to the files of clustering {}; drop the plan with `parka "
          "rollback`",
          write, instant);
    }
  }
  return Status::OK();
}

// Gives the tasks of these numbers their groups' slices as they are now, with whatever a writer has
// added despite the plan. Empties those groups.
Status TakePlannedSlices(const Snapshot& snapshot, const std::vector<size_t>& numbers,
                         std::vector<ClusteringGroup>& groups, std::vector<RewriteTask>& tasks) {
  std::set<std::string> partitions;
  for (const size_t number : numbers) {
    for (const PlannedSlice& slice : groups[number].slices)
      partitions.insert(slice.group.partition);
  }
  PARKA_ASSIGN(const auto listing, snapshot.List({partitions.begin(), partitions.end()}));
  PARKA_ASSIGN(std::vector<FileSlice> slices, snapshot.LatestSlices(listing));
  std::map<FileGroupId, FileSlice*> live;
  for (FileSlice& slice : slices) live[slice.group] = &slice;
  for (const size_t number : numbers) {
    const std::vector<PlannedSlice> planned = std::exchange(groups[number].slices, {});
    for (const PlannedSlice& each : planned) {
      FileSlice* slice = std::exchange(live[each.group], nullptr);
      if (slice == nullptr) continue;
      if (each.group.partition != planned[0].group.partition) {
        return Unsupported("a clustering group that spans partitions is not supported");
      }
      tasks[number].slices.push_back(std::move(*slice));
    }
  }
  return Status::OK();
}

}  // namespace

Status CheckCanCluster(const TableState& target, const Snapshot& snapshot) {
  PARKA_ASSIGN(const bool bucketed, IsBucketed(snapshot, target.settings));
  if (!bucketed) return Status::OK();
  return Unsupported("a bucketed table cannot be clustered: each key must stay in its bucket");
}

Result<RewriteWork> ClusteringTasks(const JobTable& table, const Instant& instant) {
  const TableState& target = table.state;
  PARKA_TRY(CheckCanCluster(target, table.snapshot));
  PARKA_ASSIGN(auto plan, target.meta->Read(instant, State::kRequested, DecodeClusteringPlan));
  if (!plan) return Corrupt("{} holds no clustering plan", instant.requested);
  PARKA_TRY(CheckExecutionStrategy(plan->strategy));
  RewriteWork work{.sort_columns = SplitList(Lookup(plan->parameters, kSortColumnsSetting))};
  // Copied as they are, the few rows of each commit would stay a row group for ever.
  constexpr int64_t kRowsWorthARowGroup = 1 << 15;
  if (plan->parameters.contains(kJoinsStreamParameter))
    work.least_copied_rows = kRowsWorthARowGroup;
  std::string layout = Lookup(plan->parameters, kLayoutSetting);
  if (layout.empty()) layout = target.settings.Text(kLayoutSetting);
  if (layout != "LINEAR" && work.sort_columns.size() > 1) {
    work.layout = layout == "HILBERT" ? Layout::kHilbert : Layout::kZOrder;
  }

  PARKA_TRY(CheckNoNewerColumns(table, instant.requested, plan->groups));
  // A part of the plan at a time, since its groups, their listing and their slices each take as
  // much memory as the tasks do.
  constexpr size_t kPartitionsAtOnce = 256;
  std::map<std::string, std::vector<size_t>> groups_of_partition;
  for (size_t i = 0; i < plan->groups.size(); ++i) {
    const std::vector<PlannedSlice>& slices = plan->groups[i].slices;
    if (slices.empty()) continue;
    groups_of_partition[slices[0].group.partition].push_back(i);
  }
  work.tasks.resize(plan->groups.size());
  while (!groups_of_partition.empty()) {
    std::vector<size_t> numbers;
    for (size_t i = 0; i < kPartitionsAtOnce && !groups_of_partition.empty(); ++i) {
      const auto next = groups_of_partition.extract(groups_of_partition.begin());
      numbers.insert(numbers.end(), next.mapped().begin(), next.mapped().end());
    }
    PARKA_TRY(TakePlannedSlices(table.snapshot, numbers, plan->groups, work.tasks));
  }
  for (size_t i = 0, number = 0; i < work.tasks.size(); ++i) {
    if (work.tasks[i].slices.empty()) continue;
    for (int64_t output = 0; output < plan->groups[i].outputs; ++output) {
      work.tasks[i].outputs.push_back({.file_id = NewFileId(*target.runtime().host),
                                       .instant = instant.requested,
                                       .write_token = fmt::format("{}-0-0", number)});
    }
    ++number;
  }
  std::erase_if(work.tasks, [](const RewriteTask& task) { return task.slices.empty(); });
  return work;
}

}  // namespace parka
