#include "txn/conflicts.h"

#include "job/job.h"
#include "metadata/index_catalog.h"

#include <set>

namespace parka {
namespace {

using Groups = std::set<FileGroupId>;

// Two writers may each create a file group for one bucket, so the bucket stands for the group.
FileGroupId Contended(const WritePlan& plan, FileGroupId group) {
  const auto bucket = plan.buckets ? BucketOfFileId(group.file_id) : std::nullopt;
  if (bucket) group.file_id = fmt::format("{:08}", *bucket);
  return group;
}

struct Footprint {
  /// Written or replaced.
  Groups changed;
  /// They hold keys of the input, changed or not.
  Groups consulted;
  Groups rewritten;
  /// The buckets that it writes a base file to.
  Groups claimed;
  /// A compaction that began later would lose these changes, or hide them from Hudi's indexes.
  Groups unfit_for_compaction;
};

Footprint FootprintOf(const WritePlan& plan, const TableConfig& config) {
  Footprint footprint;
  footprint.changed.insert(plan.replaced.begin(), plan.replaced.end());
  for (const WriteTask& task : plan.tasks) {
    footprint.changed.insert(task.slice.group);
    if (plan.buckets && !task.is_log()) footprint.claimed.insert(Contended(plan, task.slice.group));
    if (!task.is_log()) footprint.rewritten.insert(task.slice.group);
    if (!task.is_log() || task.tally.revivals > 0 || config.version.names_logs_by_slice()) {
      footprint.unfit_for_compaction.insert(task.slice.group);
    }
  }
  for (size_t i = 0; i < plan.routes.slices.size(); ++i) {
    if (plan.routes.slices[i].consulted) footprint.consulted.insert(plan.slices[i].group);
  }
  return footprint;
}

// Oldest first, so that a clustering precedes the writes to its file groups.
Result<std::vector<Instant>> CompletedSince(const Snapshot& before, const Snapshot& now) {
  std::vector<Instant> writes;
  std::ranges::copy_if(now.writes(), std::back_inserter(writes), [&](const Instant& write) {
    return !before.visibility().visible.contains(write.requested);
  });
  for (const std::string& pending : before.visibility().hidden) {
    if (now.timeline().Find(pending) != nullptr || !now.visibility().Sees(pending)) continue;
    PARKA_ASSIGN(const auto* history, now.History());
    const auto archived = std::ranges::find(*history, pending, &Instant::requested);
    if (archived != history->end()) writes.push_back(*archived);
  }
  std::ranges::sort(writes, {}, &Instant::requested);
  return writes;
}

Status Overlap(const Instant& other, std::string_view verb, const FileGroupId& group) {
  return Conflict("{} {} {} file group {}", ActionName(other.action), other.requested, verb,
                  JoinPath(group.partition, group.file_id));
}

class ConflictCheck {
 public:
  ConflictCheck(const TableState& target, const Snapshot& before, const WriteRequest& request,
                const InputBuffer& input, const WritePlan& plan)
      : before_(before),
        request_(request),
        input_(input),
        plan_(plan),
        own_(FootprintOf(plan, target.config())) {}

  Status AgainstPlan(const PendingService& service) const {
    for (const PlannedSlice& slice : service.slices) {
      if (GroupsAtRisk(service.kind, service.instant).contains(slice.group)) {
        return Overlap(service.instant, "is about to rewrite", slice.group);
      }
    }
    return Status::OK();
  }

  Status AgainstCommit(const Instant& other, const CommitMetadata& commit) {
    const bool compacts = commit.operation == "COMPACT" || commit.operation == "LOG_COMPACT";
    const Action kind =
        commit.operation == "COMPACT" ? Action::kCompaction : Action::kLogCompaction;
    const Groups& at_risk = compacts ? GroupsAtRisk(kind, other) : own_.changed;
    const auto check = [&](const FileGroupId& group) {
      const bool is_replaced =
          request_.operation == Operation::kOverwriteTable || input_.rewrites_all ||
          std::ranges::binary_search(plan_.replaced_partitions, group.partition);
      const bool overlaps = at_risk.contains(group) || (is_replaced && !compacts) ||
                            (commit.changes_rows() && own_.consulted.contains(group));
      return overlaps ? Overlap(other, "changed", group) : Status::OK();
    };
    for (const FileGroupId& group : commit.replaced) PARKA_TRY(check(group));
    for (const WriteStat& stat : commit.stats) {
      if (!compacts && own_.claimed.contains(Contended(plan_, stat.group))) {
        return Overlap(other, "changed", stat.group);
      }
      if (plan_.buckets && plan_.buckets->non_blocking && own_.changed.contains(stat.group)) {
        overlaps_.in_own_groups.push_back(other.requested);
      }
      // Readers merge the logs of non-blocking writers, in any order of completion.
      if (plan_.buckets && plan_.buckets->non_blocking && stat.is_log() && !compacts &&
          !input_.rewrites_all) {
        continue;
      }
      PARKA_TRY(check(stat.group));
      if (commit.changes_rows() && stat.inserts > 0) NoteInserts(other, stat);
    }
    FollowConsultedRows(commit);
    return Status::OK();
  }

  const Overlaps& overlaps() const { return overlaps_; }

 private:
  const Groups& GroupsAtRisk(Action service, const Instant& instant) const {
    static const Groups none;
    if (service == Action::kClustering) return own_.changed;
    if (service == Action::kLogCompaction) return own_.rewritten;
    const bool was_planned = before_.timeline().Find(instant.requested) != nullptr;
    return was_planned ? none : own_.unfit_for_compaction;
  }

  // Clustering changes no row, but later changes to its rows name the new file groups.
  void FollowConsultedRows(const CommitMetadata& commit) {
    const auto is_consulted = [&](const FileGroupId& group) {
      return own_.consulted.contains(group);
    };
    if (std::ranges::none_of(commit.replaced, is_consulted)) return;
    for (const WriteStat& stat : commit.stats) own_.consulted.insert(stat.group);
  }

  void NoteInserts(const Instant& other, const WriteStat& stat) {
    if (!input_.looks_keys_up || !input_.sharded ||
        (input_.sharded->scoped &&
         !std::ranges::binary_search(input_.paths, stat.group.partition))) {
      return;
    }
    FileSlice& slice = overlaps_.with_inserts.emplace_back(stat.group, other.requested);
    const DataFile file{std::string(BaseName(stat.path)), stat.file_size};
    if (stat.is_log()) {
      slice.logs.push_back(file);
    } else {
      slice.base = file;
    }
  }

  const Snapshot& before_;
  const WriteRequest& request_;
  const InputBuffer& input_;
  const WritePlan& plan_;
  Footprint own_;
  Overlaps overlaps_;
};

}  // namespace

Status CheckNoneUndone(const Snapshot& before, const Snapshot& now) {
  for (const Instant& write : before.writes()) {
    if (now.visibility().Sees(write.requested)) continue;
    return Conflict("{} {} was undone", ActionName(write.action), write.requested);
  }
  return Status::OK();
}

const PendingService* ClusteringInTheWay(const Snapshot& snapshot, const WritePlan& plan) {
  if (snapshot.pending_services().empty()) return nullptr;
  const Groups changed = FootprintOf(plan, snapshot.meta().config()).changed;
  for (const PendingService& service : snapshot.pending_services()) {
    const auto is_changed = [&](const PlannedSlice& slice) {
      return changed.contains(slice.group);
    };
    if (service.kind == Action::kClustering && std::ranges::any_of(service.slices, is_changed)) {
      return &service;
    }
  }
  return nullptr;
}

Result<Overlaps> CheckConflicts(const TableState& target, const Snapshot& before,
                                const SnapshotPtr& now, const WriteRequest& request,
                                const InputBuffer& input, const WritePlan& plan) {
  PARKA_ASSIGN(const auto config, LoadTableConfig(target.storage()));
  PARKA_ASSIGN(const bool fits, input.Fits(target, *now));
  if (!fits || !config || !SameButForIndexes(config->properties, target.config().properties)) {
    return Conflict("another writer changed the table's schema or properties");
  }
  PARKA_TRY(CheckNoneUndone(before, *now));
  ConflictCheck check(target, before, request, input, plan);
  for (const PendingService& service : now->pending_services())
    PARKA_TRY(check.AgainstPlan(service));
  PARKA_ASSIGN(const std::vector<Instant> others, CompletedSince(before, *now));
  for (const Instant& other : others) {
    PARKA_ASSIGN(const CommitMetadataPtr commit, target.meta->Commit(other));
    PARKA_TRY(check.AgainstCommit(other, *commit));
  }
  if (request.check_reads) PARKA_TRY(request.check_reads(now, others));
  return check.overlaps();
}

Status CheckNewKeys(const TableState& target, const Snapshot& now, const InputBuffer& input,
                    const std::vector<FileSlice>& with_inserts) {
  if (with_inserts.empty()) return Status::OK();
  const JobTable table{target, now, input.schema};
  const auto shared =
      StoredRows::Compare(input.job, table, with_inserts, *input.sharded, input.partitions);
  // Later commits have had the file cleaned away.
  if (Is(shared.status(), ErrorKind::kNotFound)) return Conflict("{}", shared.status().message());
  PARKA_TRY(shared.status());
  return shared->key ? Conflict("another writer inserted key {}", *shared->key) : Status::OK();
}

}  // namespace parka
