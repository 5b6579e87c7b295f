#include "txn/rollback.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include <array>
#include <ranges>

#include "format/hudi/log_block.h"
#include "locate/key_map_files.h"
#include "metadata_write/index_builder.h"
#include "metadata_write/index_undo.h"
#include "timeline/deferred_files.h"
#include "timeline/lost_commits.h"
#include "txn/rollback_planner.h"
#include "txn/transaction.h"

namespace parka {
namespace {

Result<std::pair<std::string, int64_t>> WriteRollbackBlock(Storage& storage,
                                                           const RollbackPlan::LogRequest& request,
                                                           const std::string& target,
                                                           const std::string& undoing) {
  DataFileName name{DataFileName::Kind::kLog, request.group.file_id, request.base_instant, "1-0-1",
                    1};
  PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(request.group.partition));
  for (const FileInfo& file : files) {
    const auto other = ParseDataFileName(file.name);
    if (other && other->file_id == name.file_id && other->instant == name.instant) {
      name.log_version = std::max(name.log_version, other->log_version + 1);
    }
  }
  PARKA_ASSIGN(const auto out, arrow::io::BufferOutputStream::Create());
  PARKA_TRY(WriteLogBlock(*out, LogBlockType::kCommand,
                          {{LogHeader::kInstantTime, undoing},
                           {LogHeader::kTargetInstantTime, target},
                           {LogHeader::kCommandBlockType, "0"}},
                          {}));
  PARKA_ASSIGN(const BufferPtr block, out->Finish());
  const std::string path = JoinPath(request.group.partition, name.ToString());
  PARKA_TRY(storage.Put(path, std::string_view(*block), Durability::kSynced));
  return std::pair(path, block->size());
}

Status RunRollback(LockedTimeline& locked, Instant rollback, const RollbackPlan& plan,
                   bool keep_plan) {
  const TableState& target = locked.target();
  PARKA_ASSIGN(const PlanUris uris, PlanUris::Of(*target.meta, locked.timeline()));
  // Readers may have seen a write that had completed, so its time is kept for CheckNotUndone.
  const Instant* write = locked.timeline().Find(plan.target);
  std::string seen_from = write != nullptr ? "never completed" : "";
  if (write != nullptr && write->is_completed()) {
    seen_from = write->completion_in_name ? write->completed : write->requested;
  }
  PARKA_TRY(MarkInflight(*target.meta, rollback, seen_from));
  PARKA_ASSIGN(const auto command_logs, UndoWrite(locked, plan, rollback.requested, keep_plan));
  PARKA_ASSIGN(const std::string content,
               EncodeRollbackMetadata(rollback.requested, plan, command_logs, uris));
  PARKA_TRY(locked.Complete(rollback, content));
  return locked.Reload();
}

Result<bool> IsPendingService(const LockedTimeline& locked, const std::string& time) {
  PARKA_ASSIGN(const auto services, locked.target().meta->PendingServices(locked.timeline()));
  return std::ranges::any_of(
      services, [&](const PendingService& service) { return service.instant.requested == time; });
}

// Every writer in such a mode keeps a heartbeat, and Spark deletes it when its write fails. The
// mode must be stated: parka's default says nothing of a Spark job.
bool AllWritersKeepHeartbeats(const Settings& settings) {
  constexpr const char* kMode = "hoodie.write.concurrency.mode";
  return settings.Has(kMode) && settings.Text(kMode) != "SINGLE_WRITER";
}

// parka keeps a heartbeat for as long as its requested file exists, so the heartbeat is looked for
// first. Without that file, the write has been undone, and a stalled writer brought the rest back.
Result<bool> IsUnseenWrite(const LockedTimeline& locked, const Instant& write) {
  if (!write.is_write() || AllWritersKeepHeartbeats(locked.target().settings)) return false;
  const MetaClient& meta = *locked.target().meta;
  PARKA_ASSIGN(const bool has_heartbeat, HasHeartbeat(meta.storage(), write.requested));
  if (has_heartbeat) return false;
  PARKA_ASSIGN(const auto request, meta.storage().Stat(meta.PathOf(write, State::kRequested)));
  if (!request) return false;
  PARKA_ASSIGN(const bool is_service, IsPendingService(locked, write.requested));
  return !is_service;
}

// What a writer leaves when it dies after committing, or goes on after it was rolled back.
Status ClearLeftovers(const LockedTimeline& locked) {
  const TableState& target = locked.target();
  const Timeline& timeline = locked.timeline();
  PARKA_ASSIGN(const auto marked, InstantsWithMarkers(target.storage()));
  for (const std::string& time : marked) {
    const Instant* instant = timeline.Find(time);
    if (instant != nullptr && !instant->is_completed()) continue;
    PARKA_ASSIGN(const bool runs, IsRunning(target, time));
    if (runs) continue;
    // A cluster's task was still uploading an index's file when its job ended: see AttemptFiles.
    PARKA_ASSIGN(const std::vector<Marker> markers, ReadMarkers(target.storage(), time));
    if (!markers.empty() && markers[0].path.starts_with(kMetadataFolder + '/')) {
      WarnOfRebuild(target, Corrupt("{} landed after its job had ended", markers[0].path));
      PARKA_TRY(IndexCatalog::Unbuild(target.storage()));
    }
    if (instant == nullptr && time > timeline.first_write()) {
      PARKA_ASSIGN(const RollbackPlan plan, PlanRollbackOfPending(target, timeline, {time}));
      PARKA_TRY(DropKeyMaps(target.storage(), plan.files));
      PARKA_TRY(DeleteFiles(target, plan.files));
    }
    PARKA_TRY(DeleteMarkers(target.storage(), time));
  }
  PARKA_ASSIGN(const auto heartbeats, target.storage().List(kHeartbeatFolder));
  for (const FileInfo& heartbeat : heartbeats) {
    const Instant* instant = timeline.Find(heartbeat.name);
    if (!ParseInt(heartbeat.name) || (instant != nullptr && !instant->is_completed())) continue;
    PARKA_ASSIGN(const bool runs, IsRunning(target, heartbeat.name));
    if (!runs) PARKA_TRY(DeleteHeartbeat(target.storage(), heartbeat.name));
  }
  return Status::OK();
}

}  // namespace

Status DeleteFiles(const TableState& target, const std::vector<std::string>& paths,
                   const std::string& stage) {
  const Runtime& runtime = target.runtime();
  Storage& storage = target.storage();
  // A folder's last file goes after the others, and its sync serves them all.
  std::array<std::vector<const std::string*>, 2> rounds;
  std::set<std::string_view> folders;
  for (const std::string& path : std::views::reverse(paths)) {
    const bool is_last = folders.insert(ParentPath(path)).second;
    rounds[is_last && !storage.traits().has_slow_requests ? 1 : 0].push_back(&path);
  }
  std::atomic<int64_t> done = 0;
  for (const Durability durability : {Durability::kUnsynced, Durability::kSynced}) {
    const auto& round = rounds[durability == Durability::kSynced ? 1 : 0];
    PARKA_TRY(ForEachDeletion(storage, runtime, round.size(), [&](size_t i) {
      PARKA_TRY(storage.Delete(*round[i], durability));
      if (runtime.on_progress && !stage.empty()) {
        runtime.on_progress(stage, ++done, std::ssize(paths));
      }
      return Status::OK();
    }));
  }
  return Status::OK();
}

Result<RollbackPlan> ReadRollbackPlan(const MetaClient& meta, const Instant& rollback) {
  return meta.Read(rollback, State::kRequested, [&](std::string_view content) {
    return DecodeRollbackPlan(content, meta.storage());
  });
}

Result<std::map<std::string, int64_t>> UndoWrite(LockedTimeline& locked, const RollbackPlan& plan,
                                                 const std::string& undoing, bool keep_plan) {
  const TableState& target = locked.target();
  const Instant* write = locked.timeline().Find(plan.target);
  PARKA_TRY(locked.Confirm());
  PARKA_TRY(PrepareIndexesForUndo(*target.meta, locked.timeline(), plan));
  if (write != nullptr && write->is_completed()) {
    PARKA_TRY(DeleteInstantFile(*target.meta, *write, State::kCompleted));
  }
  PARKA_TRY(UndoInIndexes(*target.meta, plan.target));
  PARKA_TRY(DropKeyMaps(target.storage(), plan.files));
  PARKA_TRY(DeleteFiles(target, plan.files));
  std::map<std::string, int64_t> command_logs;
  for (const RollbackPlan::LogRequest& request : plan.logs) {
    PARKA_ASSIGN(const auto log,
                 WriteRollbackBlock(target.storage(), request, plan.target, undoing));
    command_logs.insert(log);
  }
  PARKA_TRY(DeleteMarkers(target.storage(), plan.target));
  PARKA_TRY(DeleteHeartbeat(target.storage(), plan.target));
  if (write != nullptr) {
    PARKA_TRY(DeleteInstantFile(*target.meta, *write, State::kInflight));
    if (!keep_plan) PARKA_TRY(DeleteInstantFile(*target.meta, *write, State::kRequested));
  }
  return command_logs;
}

Status RollBack(LockedTimeline& locked, const RollbackPlan& plan) {
  PARKA_ASSIGN(const PlanUris uris, PlanUris::Of(*locked.target().meta, locked.timeline()));
  PARKA_ASSIGN(const std::string content, EncodeRollbackPlan(plan, uris));
  PARKA_ASSIGN(const Instant rollback, locked.Request(Action::kRollback, content));
  return RunRollback(locked, rollback, plan, /*keep_plan=*/false);
}

Status CheckNoUnseenWriter(LockedTimeline& locked, const std::string& own) {
  for (const Instant& write : locked.timeline().Pending()) {
    if (write.requested == own) continue;
    PARKA_ASSIGN(const bool is_unseen, IsUnseenWrite(locked, write));
    if (!is_unseen) continue;
    // A job that has just committed has no heartbeat either.
    PARKA_TRY(locked.Reload());
    if (const Instant* now = locked.timeline().Find(write.requested); now && !now->is_completed()) {
      return Invalid(
          "{0} {1} is pending with no heartbeat, so its Spark job may still be running. Wait for "
          "it, or if it has stopped, run `parka rollback {2} {1} --yes`. If every job sets "
          "hoodie.write.concurrency.mode, store that with `parka config`, and parka will do so",
          ActionName(write.action), write.requested, locked.target().storage().root());
    }
  }
  return Status::OK();
}

Status RollBackFailedWrites(LockedTimeline& locked, bool user_undoes) {
  const TableState& target = locked.target();
  for (const Instant& pending : locked.timeline().Pending()) {
    if (pending.action == Action::kRestore) {
      return Invalid("restore {} is unfinished; run `parka restore` with its savepoint again",
                     pending.requested);
    }
  }
  for (const Instant& pending : locked.timeline().Pending()) {
    if (pending.action != Action::kRollback) continue;
    PARKA_ASSIGN(const RollbackPlan plan, ReadRollbackPlan(*target.meta, pending));
    const Instant* write = locked.timeline().Find(plan.target);
    // Hudi undoes an attempt at a service this way, and its plan must then stay.
    PARKA_ASSIGN(const bool is_service, IsPendingService(locked, plan.target));
    const bool keep_plan = is_service && write->action == plan.target_action;
    PARKA_TRY(RunRollback(locked, pending, plan, keep_plan));
  }
  PARKA_TRY(CheckNoCommitIsLost(*target.meta, locked.timeline()));
  if (!user_undoes) PARKA_TRY(CheckNoUnseenWriter(locked));
  const std::vector<Instant> pending = locked.timeline().Pending();
  for (const Instant& write : std::views::reverse(pending)) {
    if (!write.is_write()) continue;
    PARKA_ASSIGN(const bool is_service, IsPendingService(locked, write.requested));
    if (is_service) continue;
    PARKA_ASSIGN(const bool runs, IsRunning(target, write.requested));
    if (runs) continue;
    PARKA_ASSIGN(const bool is_unseen, IsUnseenWrite(locked, write));
    if (is_unseen) continue;
    // It may have just committed, or removed itself.
    PARKA_TRY(locked.Reload());
    const Instant* now = locked.timeline().Find(write.requested);
    if (now == nullptr || now->is_completed()) continue;
    PARKA_ASSIGN(const RollbackPlan plan, PlanRollbackOfPending(target, locked.timeline(), write));
    PARKA_TRY(RollBack(locked, plan));
  }
  PARKA_TRY(ClearLeftovers(locked));
  return locked.BuildIndexes();
}

Result<LockPtr> LockAndRollBack(const TableState& target) {
  PARKA_ASSIGN(LockPtr locked, LockedTimeline::Acquire(target));
  PARKA_TRY(RollBackFailedWrites(*locked));
  return locked;
}

Result<std::vector<std::string>> BaseFilesOf(Storage& storage, const std::string& instant,
                                             const std::vector<std::string>& partitions) {
  std::vector<std::string> paths;
  for (const std::string& partition : partitions) {
    PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(partition));
    for (const FileInfo& file : files) {
      const auto name = ParseDataFileName(file.name);
      if (name && name->kind == DataFileName::Kind::kBase && name->instant == instant) {
        paths.push_back(JoinPath(partition, file.name));
      }
    }
  }
  return paths;
}

Status DeleteServiceOutput(const TableState& target, const Instant& plan) {
  PARKA_ASSIGN(const auto service, target.meta->ReadService(plan));
  const auto partitions = PartitionsOf(service.value_or(PendingService()).slices);
  PARKA_ASSIGN(const auto paths, BaseFilesOf(target.storage(), plan.requested, partitions));
  PARKA_TRY(DeleteFiles(target, paths));
  return DeleteMarkers(target.storage(), plan.requested);
}

}  // namespace parka
