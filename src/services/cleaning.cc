#include "services/cleaning.h"

#include "conventions/retention.h"
#include "locate/key_map_files.h"
#include "metadata_write/index_update.h"
#include "txn/rollback.h"

namespace parka {
namespace {

// Only while no write is pending: one that has seen the partition would not create it again.
Status DeleteEmptyPartitions(const LockedTimeline& locked, CleanPlan& plan) {
  Storage& storage = locked.target().storage();
  const bool is_quiet = std::ranges::none_of(locked.timeline().Pending(), &Instant::is_write);
  for (const std::string& partition : std::exchange(plan.partitions, {})) {
    if (!is_quiet || partition.empty()) continue;
    PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(partition));
    if (files.size() > 1 || (files.size() == 1 && !IsPartition(files))) continue;
    PARKA_TRY(storage.DeleteFolder(partition));
    plan.partitions.push_back(partition);
  }
  return Status::OK();
}

Result<std::string> RequestOf(const LockedTimeline& locked, const CleanPlan& plan) {
  PARKA_ASSIGN(const PlanUris uris, PlanUris::Of(*locked.target().meta, locked.timeline()));
  return EncodeCleanPlan(plan, uris);
}

// Deleting twice does no harm, so a clean needs no heartbeat.
Status ExecuteClean(LockPtr locked, Instant clean, CleanPlan plan, std::string_view request,
                    ServiceResult& result) {
  const TableState target = locked->target();
  PARKA_TRY(MarkInflight(*target.meta, clean, request));
  locked.reset();
  const std::vector<std::string> paths = PathsOf(plan.files);
  PARKA_TRY(DeleteFiles(target, paths, "cleaning"));

  PARKA_ASSIGN(locked, LockedTimeline::Acquire(target));
  const Instant* current = locked->timeline().Find(clean.requested);
  if (current == nullptr || current->is_completed()) return Status::OK();
  PARKA_TRY(DeleteEmptyPartitions(*locked, plan));
  PARKA_ASSIGN(const std::string content, EncodeCleanMetadata(clean.requested, plan));
  // The metadata table comes first, or a crash would leave the deleted files listed for good.
  PARKA_TRY(CommitCleanToIndexes(locked->ForIndexes(), clean.requested, plan));
  PARKA_TRY(locked->Complete(clean, content));
  result.completed.push_back(clean.requested);
  result.items.insert(result.items.end(), paths.begin(), paths.end());
  result.files_deleted += std::ssize(paths);
  return Status::OK();
}

Status ResumeClean(const TableState& target, const std::string& time, ServiceResult& result) {
  PARKA_ASSIGN(auto locked, LockedTimeline::Acquire(target));
  const Instant* current = locked->timeline().Find(time);
  if (current == nullptr || current->is_completed()) return Status::OK();
  PARKA_ASSIGN(CleanPlan plan, target.meta->ReadClean(*current));
  PARKA_ASSIGN(const std::string request, RequestOf(*locked, plan));
  return ExecuteClean(std::move(locked), *current, std::move(plan), request, result);
}

Status ScheduleClean(const TableState& target, const Snapshot& seen, CleanPlan plan, bool executes,
                     bool automatic, ServiceResult& result) {
  PARKA_ASSIGN(auto locked, LockedTimeline::Acquire(target));
  PARKA_TRY(locked->ConfirmSettings());
  PARKA_TRY(RollBackFailedWrites(*locked));
  if (locked->timeline().instants() != seen.timeline().instants()) {
    PARKA_ASSIGN(const SnapshotPtr now, locked->TakeSnapshot());
    PARKA_ASSIGN(plan, PlanClean(target, *now, automatic));
  }
  const std::vector<Instant> pending = locked->timeline().Pending();
  if (plan.files.empty() || std::ranges::count(pending, Action::kClean, &Instant::action) > 0) {
    return Status::OK();
  }
  PARKA_ASSIGN(const std::string request, RequestOf(*locked, plan));
  PARKA_ASSIGN(const Instant clean, locked->Request(Action::kClean, request));
  result.scheduled.push_back(clean.requested);
  if (executes) return ExecuteClean(std::move(locked), clean, std::move(plan), request, result);
  result.items = PathsOf(plan.files);
  return Status::OK();
}

}  // namespace

Status CleanByPlan(LockPtr locked, CleanPlan plan) {
  PARKA_ASSIGN(const std::string request, RequestOf(*locked, plan));
  PARKA_ASSIGN(const Instant clean, locked->Request(Action::kClean, request));
  ServiceResult ignored{"clean"};
  return ExecuteClean(std::move(locked), clean, std::move(plan), request, ignored);
}

Result<ServiceResult> RunClean(const TableState& table, ServiceStep step, bool automatic,
                               SnapshotPtr latest) {
  ServiceResult result{"clean"};
  TableDraft target{table, table.stored};
  PARKA_ASSIGN(const SnapshotPtr snapshot,
               latest ? std::move(latest) : Snapshot::Latest(target.meta));
  if (!automatic) PARKA_TRY(CheckWritable(*snapshot));
  std::set<std::string> would_delete;
  for (const Instant& clean : snapshot->timeline().Of(Action::kClean)) {
    if (clean.is_completed()) continue;
    if (step == ServiceStep::kScheduleOnly) {
      target.runtime().Warn(fmt::format("clean {} is already scheduled", clean.requested));
    } else if (step == ServiceStep::kDryRun) {
      PARKA_ASSIGN(const CleanPlan plan, target.meta->ReadClean(clean));
      for (std::string& path : PathsOf(plan.files)) would_delete.insert(std::move(path));
    } else {
      PARKA_TRY(ResumeClean(target, clean.requested, result));
    }
  }
  if (step == ServiceStep::kExecuteOnly) {
    PARKA_TRY(SweepKeyMapsOfCleaned(*snapshot, result.items));
    return result;
  }
  PARKA_TRY(FindRetention(target, *snapshot));
  if (!KnowsRetention(target)) WarnOfUnknownRetention(target.runtime());
  PARKA_ASSIGN(CleanPlan plan, PlanClean(target, *snapshot, automatic));
  if (step == ServiceStep::kDryRun) {
    for (std::string& path : PathsOf(plan.files)) would_delete.insert(std::move(path));
    result.items = {would_delete.begin(), would_delete.end()};
    result.files_deleted = std::ssize(would_delete);
  } else if (!plan.files.empty() || !automatic) {
    // A dead write would hold the horizon back, so a user's clean always rolls those back first.
    PARKA_TRY(ScheduleClean(target, *snapshot, std::move(plan), step == ServiceStep::kRun,
                            automatic, result));
  }
  if (step == ServiceStep::kRun) {
    PARKA_TRY(automatic ? SweepKeyMapsOfCleaned(*snapshot, result.items) : SweepKeyMaps(*snapshot));
  }
  return result;
}

}  // namespace parka
