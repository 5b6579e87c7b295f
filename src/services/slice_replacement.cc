#include "services/slice_replacement.h"

#include <algorithm>

#include "metadata/index_catalog.h"
#include "services/cleaning.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "txn/conflicts.h"
#include "txn/rollback.h"

namespace parka {
namespace {

Status CheckNoWriteIsRunning(const TableState& target, const Timeline& timeline) {
  for (const Instant& pending : timeline.Pending()) {
    PARKA_ASSIGN(const bool runs,
                 pending.is_write() ? IsRunning(target, pending.requested) : false);
    if (runs) return Conflict("{} {} is running", ActionName(pending.action), pending.requested);
  }
  return Status::OK();
}

Status RunOrAwaitPlan(const TableState& target, const PendingService& service) {
  const std::string& time = service.instant.requested;
  ServiceResult ignored{std::string(ActionName(service.kind))};
  if (service.kind != Action::kLogCompaction) {
    PARKA_ASSIGN(
        const bool done,
        ExecutePlan(target, service.kind == Action::kCompaction ? kCompaction : kClustering, time,
                    /*spares_unseen=*/true, ignored));
    if (done) return Status::OK();
  }
  PARKA_ASSIGN(const bool runs, IsRunning(target, time));
  if (!runs) {
    return Conflict(
        "Hudi has started {} {}; let it finish, or if its job has stopped, run `parka rollback`",
        ignored.service, time);
  }
  const auto ended = [&](const Timeline& timeline) {
    const Instant* plan = timeline.Find(time);
    PARKA_ASSIGN(const bool alive, plan && !plan->is_completed() ? IsRunning(target, time) : false);
    return alive ? Conflict("{} {} is running", ignored.service, time) : Status::OK();
  };
  return LockedTimeline::AcquireWhen(target, ended).status();
}

Status CheckNothingHappened(const Snapshot& before, const Snapshot& now) {
  PARKA_TRY(CheckNoneUndone(before, now));
  for (const Instant& instant : now.timeline().instants()) {
    const std::string& time = instant.requested;
    const bool is_new_write =
        instant.is_write() && instant.is_completed() && !before.visibility().Sees(time);
    const bool is_new_savepoint = instant.action == Action::kSavepoint &&
                                  std::ranges::count(before.timeline().instants(), instant) == 0;
    if (is_new_write || is_new_savepoint) {
      return Conflict("{} {} came between", ActionName(instant.action), time);
    }
  }
  if (now.pending_services().empty()) return Status::OK();
  const PendingService& service = now.pending_services()[0];
  return Conflict("{} {} came between", ActionName(service.kind), service.instant.requested);
}

Status CheckSameTable(const LockedTimeline& locked) {
  const TableState& target = locked.target();
  PARKA_TRY(locked.ConfirmSettings());
  PARKA_ASSIGN(const TableConfig config, CurrentConfig(target.storage()));
  if (SameButForIndexes(config.properties, target.config().properties)) return Status::OK();
  return Conflict("another writer changed the table's properties");
}

Result<WriteResult> AttemptNewSlices(LockPtr first_lock, int lost_attempts,
                                     const SliceWriting& write) {
  // The lock goes first, so that no one waits while the transaction clears up.
  std::unique_ptr<Transaction> transaction;
  LockPtr locked = std::move(first_lock);
  PARKA_ASSIGN(const SnapshotPtr snapshot, locked->TakeSnapshot());
  PARKA_TRY(CheckWritable(*snapshot));
  PARKA_ASSIGN(transaction, Transaction::BeginPlainWrite(*locked));
  PARKA_TRY(transaction->Unlock(locked, lost_attempts));
  const Result<CommitMetadata> metadata = write(snapshot, *transaction);
  if (IsDamage(metadata.status())) {
    // Other writers may have committed, and cleaned a file away.
    PARKA_ASSIGN(const SnapshotPtr now, Snapshot::Latest(snapshot->shared_meta()));
    PARKA_TRY(CheckNothingHappened(*snapshot, *now));
  }
  PARKA_TRY(metadata.status());
  const bool commits = !metadata->operation.empty();
  if (commits) PARKA_TRY(transaction->GatherIndexUpdate(snapshot->timeline(), *metadata));
  std::optional<Instant> completed;
  while (!completed) {
    PARKA_TRY(transaction->Lock(locked));
    PARKA_TRY(CheckSameTable(*locked));
    PARKA_ASSIGN(const SnapshotPtr now, locked->TakeSnapshot());
    PARKA_TRY(CheckNothingHappened(*snapshot, *now));
    if (!commits) return WriteResult();
    PARKA_ASSIGN(completed, transaction->Commit(locked, *metadata));
  }
  WriteResult result{.instant = completed->requested, .completed = completed->completed};
  for (const WriteStat& stat : metadata->stats) {
    result.inserted += stat.inserts;
    result.updated += stat.updates;
    result.deleted += stat.deletes;
    result.bytes_written += stat.write_bytes;
    ++result.files_written;
  }
  return result;
}

}  // namespace

Result<LockPtr> LockWithoutPlans(const TableState& target, bool waits_for_writes) {
  constexpr int kMostRounds = 100;
  for (int round = 0; round < kMostRounds; ++round) {
    PARKA_ASSIGN(LockPtr locked, LockedTimeline::AcquireWhen(target, [&](const Timeline& now) {
                   return waits_for_writes ? CheckNoWriteIsRunning(target, now)
                                           : CheckNoPrecedence(target, now);
                 }));
    PARKA_TRY(RollBackFailedWrites(*locked));
    PARKA_ASSIGN(const auto services, target.meta->PendingServices(locked->timeline()));
    const std::vector<Instant> pending = locked->timeline().Pending();
    const bool cleans = std::ranges::count(pending, Action::kClean, &Instant::action) > 0;
    if (services.empty() && !cleans) return locked;
    locked.reset();
    if (cleans) PARKA_TRY(RunClean(target, ServiceStep::kExecuteOnly));
    for (const PendingService& service : services) PARKA_TRY(RunOrAwaitPlan(target, service));
  }
  return Conflict("other writers keep planning table services");
}

Result<WriteResult> CommitNewSlices(const TableState& target, const SliceWriting& write) {
  const int64_t retries = target.settings.Integer("hoodie.write.num.retries.on.conflict.failures");
  for (int number = 1;; ++number) {
    PARKA_ASSIGN(LockPtr locked, LockWithoutPlans(target, /*waits_for_writes=*/false));
    PARKA_TRY(CheckSameTable(*locked));
    Result<WriteResult> result = AttemptNewSlices(std::move(locked), number - 1, write);
    if (result.ok()) result->attempts = number;
    if (!Is(result.status(), ErrorKind::kConflict)) return result;
    if (number > retries) {
      return Conflict("gave up after {} attempt{}, and wrote nothing: {}", number,
                      number == 1 ? "" : "s", result.status().message());
    }
  }
}

Status StartReplacing(Transaction& transaction, const std::string& operation,
                      const std::vector<FileSlice>& slices) {
  CommitMetadata profile{.operation = operation};
  for (const FileSlice& slice : slices) {
    profile.stats.emplace_back(slice.group).prev_commit = slice.base_instant;
  }
  return transaction.Start(profile);
}

NextBaseFile::NextBaseFile(FileSlice of, const std::string& instant, int64_t task)
    : slice(std::move(of)),
      name{.file_id = slice.group.file_id,
           .instant = instant,
           .write_token = fmt::format("{}-0-0", task)} {}

Marker NextBaseFile::marker() const {
  return {JoinPath(slice.group.partition, name.ToString()),
          starts_group() ? MarkerType::kCreate : MarkerType::kMerge};
}

Result<WriteStat> NextBaseFile::Finish(BaseFileWriter& writer) const {
  PARKA_ASSIGN(WriteStat stat, writer.Finish());
  if (!starts_group()) stat.prev_commit = slice.base_instant;
  if (slice.base) stat.prev_base_file = slice.base->name;
  return stat;
}

}  // namespace parka
