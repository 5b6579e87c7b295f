#include "services/savepoints.h"

#include <ranges>

#include "metadata/index_catalog.h"
#include "timeline/lost_commits.h"
#include "txn/rollback.h"
#include "txn/rollback_planner.h"
#include "txn/transaction.h"

namespace parka {
namespace {

// The table as a command finds it, and its lock unless the command is a dry run.
struct Standing {
  std::unique_ptr<LockedTimeline> locked;
  SnapshotPtr snapshot;

  const Timeline& timeline() const { return snapshot->timeline(); }
};

Result<Standing> TakeStanding(const TableState& target, bool dry_run, bool rolls_back = true) {
  Standing standing;
  PARKA_ASSIGN(standing.snapshot, Snapshot::Latest(target.meta));
  PARKA_TRY(CheckWritable(*standing.snapshot));
  if (dry_run) return standing;
  PARKA_ASSIGN(standing.locked, LockedTimeline::Acquire(target));
  if (rolls_back) PARKA_TRY(RollBackFailedWrites(*standing.locked, /*user_undoes=*/true));
  PARKA_ASSIGN(standing.snapshot, standing.locked->TakeSnapshot());
  return standing;
}

// Either of an instant's two times names it.
Result<Instant> FindWrite(const Timeline& timeline, const std::string& time) {
  for (const Instant& instant : timeline.instants()) {
    const bool named =
        instant.requested == time || (instant.completion_in_name && instant.completed == time);
    if (!named || instant.action == Action::kSavepoint) continue;
    if (instant.is_write()) return instant;
    return Invalid("{} is a {}, not a write", time, ActionName(instant.action));
  }
  return Invalid("there is no instant {} on the active timeline; `parka timeline` lists them",
                 time);
}

std::optional<Instant> FindSavepoint(const Timeline& timeline, const std::string& time) {
  for (const Instant& savepoint : timeline.Of(Action::kSavepoint)) {
    if (savepoint.requested == time) return savepoint;
  }
  return std::nullopt;
}

Result<Instant> RequireSavepoint(const Timeline& timeline, const std::string& time) {
  PARKA_ASSIGN(const Instant write, FindWrite(timeline, time));
  if (const auto savepoint = FindSavepoint(timeline, write.requested)) return *savepoint;
  return Invalid("{} has no savepoint; make one with `parka savepoint`", time);
}

// Fails if any file of the table as of then is gone, or about to go.
Result<FilesByPartition> FilesAsOf(const MetaClientPtr& meta, const Timeline& timeline,
                                   const std::string& time) {
  PARKA_ASSIGN(const SnapshotPtr then, Snapshot::Load(meta, timeline, {.requested = time}));
  PARKA_ASSIGN(const PartitionListing listing, then->ListIntact());
  PARKA_ASSIGN(const std::vector<FileSlice> slices, then->LatestSlices(listing));
  FilesByPartition files;
  for (const FileSlice& slice : slices) {
    if (!slice.logs.empty() && time < meta->config().Get(kOldRuleUntilProperty)) {
      return Unsupported(
          "as of {}, {} follows the merge rule that the table had before its upgrade", time,
          slice.PathOf(slice.logs[0]));
    }
    std::set<std::string>& names = files[slice.group.partition];
    if (slice.base) names.insert(slice.base->name);
    for (const DataFile& log : slice.logs) names.insert(log.name);
  }
  return files;
}

Result<std::vector<RollbackPlan>> PlanUndoing(const TableState& target, const Timeline& timeline,
                                              const std::vector<Instant>& writes,
                                              ServiceResult& result) {
  for (const Instant& write : writes) {
    if (FindSavepoint(timeline, write.requested)) {
      return Invalid(
          "{0} has a savepoint; release it first with `parka savepoint TABLE {0} --release`",
          write.requested);
    }
    PARKA_TRY(CheckNotRunning(target, write));
  }
  PARKA_ASSIGN(const PartitionListing listing, ListPartitions(target.storage(), target.runtime()));
  PARKA_ASSIGN(auto plans, PlanRollbacks(target, timeline, writes, listing));
  for (size_t i = 0; i < writes.size(); ++i) {
    std::string what = fmt::format("pending {}", ActionName(writes[i].action));
    if (writes[i].is_completed()) {
      PARKA_ASSIGN(const CommitMetadataPtr commit, target.meta->Commit(writes[i]));
      what = ToLower(commit->operation);
    }
    result.items.push_back(
        fmt::format("{} {}, files: {}", writes[i].requested, what, plans[i].files.size()));
    result.files_deleted += std::ssize(plans[i].files);
  }
  return plans;
}

Status CheckCanUndoCompleted(const Snapshot& snapshot, const Instant& write) {
  for (const Instant& other : snapshot.timeline().instants()) {
    const bool is_later = other.requested > write.requested ||
                          (other.completion_in_name && other.completed > write.completed);
    if (other.is_write() && is_later) {
      return Invalid(
          "only the latest write can be rolled back, and {} {} follows {}; to go "
          "further back, use `parka savepoint` and `parka restore`",
          ActionName(other.action), other.requested, write.requested);
    }
  }
  const std::vector<Instant>& writes = snapshot.writes();
  if (writes.size() > 1) {
    return Annotate(
        FilesAsOf(snapshot.shared_meta(), snapshot.timeline(), writes[writes.size() - 2].requested)
            .status(),
        "cannot roll back " + write.requested);
  }
  PARKA_ASSIGN(const auto* history, snapshot.History());
  if (std::ranges::none_of(*history, &Instant::is_write)) return Status::OK();
  return Invalid("cannot roll back {}: the writes before it are archived", write.requested);
}

// Everything else refuses a table with such a write, so it takes a way of its own. Returns whether
// `instant` is one.
Result<bool> GiveUpLostCommit(const TableState& target, const std::string& instant, bool dry_run,
                              ServiceResult& result) {
  std::unique_ptr<LockedTimeline> locked;
  PARKA_ASSIGN(Timeline timeline, target.meta->LoadTimeline());
  for (const bool takes_lock : {false, !dry_run}) {
    if (takes_lock) {
      PARKA_ASSIGN(locked, LockedTimeline::Acquire(target));
      timeline = locked->timeline();
    }
    const Instant* write = timeline.Find(instant);
    if (write == nullptr) return false;
    PARKA_ASSIGN(const bool is_lost, HadCompleted(*target.meta, timeline, *write));
    if (!is_lost) return false;
  }
  PARKA_ASSIGN(const auto plans, PlanUndoing(target, timeline, {*timeline.Find(instant)}, result));
  if (dry_run) return true;
  // The indexes have long taken it in.
  PARKA_TRY(IndexCatalog::Unbuild(target.storage()));
  PARKA_TRY(RollBack(*locked, plans[0]));
  result.completed = {locked->timeline().Of(Action::kRollback).back().requested};
  if (CheckNoCommitIsLost(*target.meta, locked->timeline()).ok()) PARKA_TRY(locked->BuildIndexes());
  return true;
}

}  // namespace

Status CheckNotRunning(const TableState& target, const Instant& instant) {
  PARKA_ASSIGN(const bool runs,
               instant.is_completed() ? false : IsRunning(target, instant.requested));
  if (!runs) return Status::OK();
  return Conflict("{} {} is still running", ActionName(instant.action), instant.requested);
}

Result<ServiceResult> CreateSavepoint(const TableState& target, const std::string& instant,
                                      bool dry_run) {
  PARKA_ASSIGN(const Standing table, TakeStanding(target, dry_run));
  PARKA_ASSIGN(const Instant write, FindWrite(table.timeline(), instant));
  for (const Instant& pending : table.timeline().Pending()) {
    const bool adds_rows = pending.is_plain_write() && pending.requested < write.requested;
    if (adds_rows || pending == write) {
      return Conflict("{} {} has not completed", ActionName(pending.action), pending.requested);
    }
  }
  PARKA_ASSIGN(const FilesByPartition files,
               FilesAsOf(target.meta, table.timeline(), write.requested));
  ServiceResult result{.service = "savepoint", .items = PathsOf(files)};
  if (dry_run) return result;
  result.completed = {write.requested};
  const auto existing = FindSavepoint(table.timeline(), write.requested);
  if (existing && existing->is_completed()) return result;
  // Hudi's savepoint takes its commit's time, and has no requested file.
  Instant savepoint{.requested = write.requested, .action = Action::kSavepoint};
  PARKA_TRY(MarkInflight(*target.meta, savepoint));
  PARKA_ASSIGN(const std::string content, EncodeSavepoint(files, target.runtime().host->NowMs()));
  PARKA_TRY(table.locked->Complete(savepoint, content));
  return result;
}

Result<ServiceResult> ReleaseSavepoint(const TableState& target, const std::string& instant,
                                       bool dry_run) {
  PARKA_ASSIGN(const Standing table, TakeStanding(target, dry_run));
  PARKA_ASSIGN(const Instant savepoint, RequireSavepoint(table.timeline(), instant));
  ServiceResult result{.service = "release", .items = {savepoint.requested}};
  if (dry_run) return result;
  // In this order, an interrupted release leaves a whole savepoint, and not a pending one.
  PARKA_TRY(DeleteInstantFile(*target.meta, savepoint, State::kInflight));
  PARKA_TRY(DeleteInstantFile(*target.meta, savepoint, State::kCompleted));
  return result;
}

Result<ServiceResult> RestoreSavepoint(const TableState& target, const std::string& instant,
                                       bool dry_run) {
  PARKA_ASSIGN(const Standing table, TakeStanding(target, dry_run, /*rolls_back=*/false));
  PARKA_ASSIGN(const Instant savepoint, RequireSavepoint(table.timeline(), instant));
  const std::string& time = savepoint.requested;
  if (!savepoint.is_completed())
    return Invalid("the savepoint of {} is unfinished; make it again", time);
  std::optional<Instant> restore;
  for (const Instant& earlier : table.timeline().Of(Action::kRestore)) {
    if (earlier.is_completed()) continue;
    PARKA_ASSIGN(const RestorePlan plan,
                 target.meta->Read(earlier, State::kRequested, DecodeRestorePlan));
    if (!plan.savepoint.empty() && plan.savepoint != time) {
      return Invalid("the restore to {} is unfinished; run that one again first", plan.savepoint);
    }
    restore = earlier;
  }
  PARKA_TRY(FilesAsOf(target.meta, table.timeline(), time));
  std::vector<Instant> writes;
  for (const Instant& write : std::views::reverse(table.timeline().instants())) {
    if (write.is_write() && write.requested > time) writes.push_back(write);
  }
  ServiceResult result{"restore"};
  PARKA_ASSIGN(const auto plans, PlanUndoing(target, table.timeline(), writes, result));
  if (dry_run || (plans.empty() && !restore)) return result;

  LockedTimeline& locked = *table.locked;
  PARKA_ASSIGN(const PlanUris uris, PlanUris::Of(*target.meta, locked.timeline()));
  const bool resumes = restore.has_value();
  if (resumes) {
    // Hudi restores its indexes last, so they may still hold writes that have left the timeline.
    PARKA_TRY(IndexCatalog::Unbuild(target.storage()));
  } else {
    PARKA_ASSIGN(const std::string plan, EncodeRestorePlan(time, plans));
    PARKA_ASSIGN(restore, locked.Request(Action::kRestore, plan));
  }
  PARKA_TRY(MarkInflight(*target.meta, *restore));
  std::vector<std::map<std::string, int64_t>> command_logs;
  for (const RollbackPlan& plan : plans) {
    PARKA_ASSIGN(command_logs.emplace_back(), UndoWrite(locked, plan, restore->requested, false));
    const auto& progress = target.runtime().on_progress;
    if (progress) progress("restoring", std::ssize(command_logs), std::ssize(plans));
  }
  PARKA_ASSIGN(const std::string content,
               EncodeRestoreMetadata(restore->requested, plans, command_logs, uris));
  PARKA_TRY(locked.Complete(*restore, content));
  PARKA_TRY(locked.Reload());
  // Hudi's restore also leaves a pending rollback for each write that it has undone.
  PARKA_TRY(resumes ? RollBackFailedWrites(locked, /*user_undoes=*/true) : locked.BuildIndexes());
  result.completed = {restore->requested};
  return result;
}

Result<ServiceResult> RollBackInstant(const TableState& target, const std::string& instant,
                                      bool dry_run, bool only_if_pending) {
  ServiceResult result{"rollback"};
  if (!only_if_pending) {
    PARKA_ASSIGN(const bool was_lost, GiveUpLostCommit(target, instant, dry_run, result));
    if (was_lost) return result;
  }
  PARKA_ASSIGN(const Standing before, TakeStanding(target, /*dry_run=*/true));
  if (only_if_pending && before.timeline().Find(instant) == nullptr) return result;
  PARKA_ASSIGN(const Instant write, FindWrite(before.timeline(), instant));
  PARKA_ASSIGN(const Standing table, TakeStanding(target, dry_run));
  const Instant* current = table.timeline().Find(write.requested);
  if (current == nullptr) {
    // Taking the lock has rolled it back, as it does every failed write.
    result.items = {fmt::format("{} pending {}", write.requested, ActionName(write.action))};
    return result;
  }
  if (current->is_completed() && only_if_pending) return result;
  if (current->is_completed()) PARKA_TRY(CheckCanUndoCompleted(*table.snapshot, *current));
  for (const Instant& later : table.timeline().Of(Action::kDeltaCommit)) {
    if (target.config().version.names_logs_by_slice() && current->action == Action::kCompaction &&
        later.requested > current->requested) {
      return Invalid(
          "later logs belong to compaction {}; finish it with `parka compact "
          "--execute-only`",
          current->requested);
    }
  }
  PARKA_ASSIGN(const auto plans, PlanUndoing(target, table.timeline(), {*current}, result));
  if (dry_run) return result;
  PARKA_TRY(RollBack(*table.locked, plans[0]));
  PARKA_TRY(table.locked->BuildIndexes());
  result.completed = {table.locked->timeline().Of(Action::kRollback).back().requested};
  return result;
}

}  // namespace parka
