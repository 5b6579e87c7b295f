#include "services/clustering.h"

#include "locate/buckets.h"

namespace parka {
namespace {

// The plan's instant fixes the columns that it writes, which would lose those of a later version.
Status CheckNoNewerColumns(const JobTable& table, const std::string& instant,
                           const std::set<FileGroupId>& planned) {
  const Snapshot& snapshot = table.snapshot;
  const SchemaHistoryPtr& history = table.schema->history;
  if (!history) return Status::OK();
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

  std::set<FileGroupId> groups;
  for (const ClusteringGroup& group : plan->groups) {
    for (const PlannedSlice& slice : group.slices) groups.insert(slice.group);
  }
  PARKA_TRY(CheckNoNewerColumns(table, instant.requested, groups));
  // A planned group is taken as it is now, with whatever a writer has added despite the plan.
  PARKA_ASSIGN(const auto listing, table.snapshot.List(PartitionsOf(groups)));
  PARKA_ASSIGN(std::vector<FileSlice> slices, table.snapshot.LatestSlices(listing));
  std::map<FileGroupId, FileSlice*> live;
  for (FileSlice& slice : slices) live[slice.group] = &slice;

  for (const ClusteringGroup& group : plan->groups) {
    RewriteTask task;
    for (const PlannedSlice& planned : group.slices) {
      FileSlice* slice = std::exchange(live[planned.group], nullptr);
      if (slice == nullptr) continue;
      if (planned.group.partition != group.slices[0].group.partition) {
        return Unsupported("a clustering group that spans partitions is not supported");
      }
      task.slices.push_back(std::move(*slice));
    }
    if (task.slices.empty()) continue;
    for (int64_t output = 0; output < group.outputs; ++output) {
      task.outputs.push_back({.file_id = NewFileId(*target.runtime().host),
                              .instant = instant.requested,
                              .write_token = fmt::format("{}-0-0", work.tasks.size())});
    }
    work.tasks.push_back(std::move(task));
  }
  return work;
}

}  // namespace parka
