#include "txn/write_commit.h"

#include "locate/buckets.h"
#include "storage/kept_footers.h"
#include "timeline/archived_files.h"
#include "timeline/committed_schema.h"
#include "timeline/deferred_files.h"
#include "timeline/lost_commits.h"
#include "txn/conflicts.h"
#include "txn/job_runs.h"
#include "txn/rollback.h"
#include "txn/transaction.h"
#include "write/write_tasks.h"

namespace parka {
namespace {

// Hudi's services read it to see which file groups an inflight write will change.
CommitMetadata WorkloadProfile(const WritePlan& plan, Operation operation) {
  CommitMetadata profile{.operation = OperationName(operation)};
  if (ReplacesGroups(operation)) profile.extra[kKeepsHeartbeatMark] = "true";
  for (const WriteTask& task : plan.tasks) {
    WriteStat& stat = profile.stats.emplace_back(task.slice.group);
    stat.inserts = task.insert_end - task.insert_begin;
    stat.updates = task.tally.updates;
    if (task.slice_index >= 0) stat.prev_commit = task.slice.base_instant;
  }
  return profile;
}

WriteResult Summarize(const InputBuffer& input, const WritePlan& plan,
                      const std::vector<WriteStat>& stats) {
  const KeyCounts& counts = plan.routes.counts;
  WriteResult result{
      .inserted = counts.inserted, .updated = counts.updated, .deleted = counts.deleted};
  result.duplicates = plan.duplicates - result.updated - result.deleted;
  for (const SliceTally& tally : plan.routes.slices) {
    result.duplicates += tally.updates + tally.deletes;
  }
  result.ignored = input.rows - result.inserted - result.updated - result.deleted;
  result.files_written = std::ssize(stats);
  for (const WriteStat& stat : stats) result.bytes_written += stat.write_bytes;
  result.file_groups_replaced = std::ssize(plan.replaced);
  return result;
}

class WriteAttempt {
 public:
  WriteAttempt(TableDraft& target, const WriteRequest& request, std::unique_ptr<InputBuffer>& input)
      : target_(target), request_(request), input_(input) {}

  /// Set after a conflict with a pending clustering.
  std::optional<Instant> clustering;
  /// False if the lock itself could not be had, which has already been waited for.
  bool worth_retrying = true;
  /// Set once another process turns out to have committed the same run of the job.
  std::string repeat_of;
  bool has_committed = false;

  Result<WriteResult> Run(int lost_attempts) {
    PARKA_TRY(Begin(lost_attempts));
    if (builds_beside_) {
      transaction_->UnlockAfterBuilding(locked_);
    } else {
      PARKA_TRY(transaction_->Unlock(locked_, lost_attempts));
      transaction_->OpenIndexesSoon(snapshot_->timeline());
    }
    Result<WriteResult> result = Write();
    // A file of the snapshot can vanish when other writers commit and clean meanwhile.
    if (IsDamage(result.status())) {
      PARKA_ASSIGN(const Timeline now, target_.meta->LoadTimeline());
      if (now.latest_time() > transaction_->instant().requested) {
        return Conflict("{}", result.status().message());
      }
    }
    return result;
  }

  /// Follows a Run that has committed.
  void Finish(const std::function<void()>& beside) { transaction_->Finish(locked_, beside); }

 private:
  Status Waited(Status for_lock) {
    worth_retrying = for_lock.ok();
    return for_lock;
  }

  Status CheckNoRepeat(const Snapshot& snapshot) {
    PARKA_ASSIGN(repeat_of, FindCommitOfRun(snapshot, request_));
    return repeat_of.empty() ? Status::OK() : Conflict("commit {} holds this run", repeat_of);
  }

  Status Begin(int lost_attempts) {
    // A write may start beside one that has precedence, unless it is about to take that itself.
    auto lock = lost_attempts < Transaction::kSetbacksForPrecedence
                    ? LockedTimeline::AcquireWhen(target_, nullptr)
                    : LockedTimeline::Acquire(target_);
    PARKA_TRY(Waited(std::move(lock).Value(&locked_)));
    // A new table has nothing to roll back, and its indexes take many requests but read no rows.
    builds_beside_ = lost_attempts == 0 && !target_.runtime().cluster &&
                     target_.storage().traits().has_slow_requests &&
                     locked_->timeline().instants().empty() &&
                     !IndexCatalog::ListedIn(target_.config()).unbuilt.empty();
    if (!builds_beside_) PARKA_TRY(RollBackFailedWrites(*locked_));
    PARKA_ASSIGN(snapshot_, locked_->TakeSnapshot());
    PARKA_TRY(CheckWritable(*snapshot_));
    PARKA_TRY(CheckNoRepeat(*snapshot_));
    for_planning_.emplace(target_.meta->shared_storage(),
                          std::vector<std::string>{kArchivedFilesPath},
                          std::vector<std::string>{kBucketIndexFolder});
    if (ReplacesGroups(request_.operation)) {
      PARKA_ASSIGN(const std::string plan, EncodeReplaceRequest());
      return Transaction::Begin(*locked_, Action::kReplaceCommit, plan).Value(&transaction_);
    }
    if (lost_attempts == 0 && !request_.compute_rows &&
        WorksDuringSyncs(target_.storage(), target_.runtime())) {
      transaction_ = Transaction::BeginPlainWriteAndUnlock(std::move(locked_));
      return Status::OK();
    }
    return Transaction::BeginPlainWrite(*locked_).Value(&transaction_);
  }

  Result<WriteResult> Write() {
    // A name of a committed file, or of this attempt, never gets other content.
    const KeptFooters footers(
        target_.storage(), target_.runtime().memory->cache_bytes() / 2,
        [snapshot = snapshot_, own = transaction_->instant().requested](std::string_view name) {
          const auto file = ParseDataFileName(name);
          return file && (file->instant == own || snapshot->visibility().Sees(file->instant));
        });
    if (request_.compute_rows) {
      input_.reset();
      PARKA_ASSIGN(const auto rows,
                   request_.compute_rows(snapshot_, transaction_->instant().requested));
      PARKA_ASSIGN(input_, InputBuffer::Read(target_, *snapshot_, request_, *rows));
    }
    PARKA_ASSIGN(const bool fits, input_->Fits(target_, *snapshot_));
    if (!fits) {
      PARKA_ASSIGN(input_, input_->Reread(target_, *snapshot_, request_));
    }
    const Instant& instant = transaction_->instant();
    DeferredFiles files(target_.storage(), target_.runtime());
    JobTable table{target_, *snapshot_, input_->schema};
    table.create = files.Around(table.create);
    PARKA_ASSIGN(const WriteContextPtr context, WriteContext::Make(table, instant.requested));
    PARKA_ASSIGN(const WritePlan plan, PlanWrite(table, context, request_, *input_));
    for_planning_.reset();
    PARKA_TRY(transaction_->WaitUntilRequested());
    if (plan.tasks.empty() && plan.replaced.empty() && !input_->changes_schema() &&
        !request_.always_commits()) {
      return Summarize(*input_, plan, {});
    }
    PARKA_TRY(CheckClustering(*snapshot_, plan));
    transaction_->StartWithMarkers(WorkloadProfile(plan, request_.operation));
    CommitMetadata metadata{.operation = OperationName(request_.operation),
                            .replaced = plan.replaced};
    RecordSchema(input_->schema, instant.requested, metadata);
    PARKA_ASSIGN(metadata.stats,
                 WriteFiles(table, context, *input_, plan, transaction_->markers(), files));
    PARKA_TRY(files.WaitUntilReadable());
    PARKA_TRY(transaction_->GatherIndexUpdate(snapshot_->timeline(), metadata));
    PARKA_TRY(files.Wait());
    WriteResult result = Summarize(*input_, plan, metadata.stats);
    PARKA_ASSIGN(const Instant completed, Commit(plan, metadata));
    result.instant = completed.requested;
    result.completed = completed.completed;
    result.schema_changes = input_->schema_changes();
    return result;
  }

  // Whatever takes reading rows is done without the lock, and then the write looks again for what
  // has come since.
  Result<Instant> Commit(const WritePlan& plan, CommitMetadata& metadata) {
    const StringMap own_extra = metadata.extra;
    std::set<std::string> compared;
    std::vector<std::string> indexed_beside;
    while (true) {
      PARKA_TRY(Waited(transaction_->Lock(locked_)));
      PARKA_ASSIGN(const TableSettings current, locked_->ConfirmSettings());
      PARKA_ASSIGN(const SnapshotPtr now, locked_->TakeSnapshot());
      PARKA_TRY(CheckNoRepeat(*now));
      PARKA_TRY(CheckClustering(*now, plan));
      PARKA_ASSIGN(Overlaps others,
                   CheckConflicts(target_, *snapshot_, now, request_, *input_, plan));
      std::erase_if(others.with_inserts, [&](const FileSlice& slice) {
        const DataFile& file = slice.base ? *slice.base : slice.logs[0];
        return !compared.insert(slice.base_instant + slice.PathOf(file)).second;
      });
      // What the indexes lose depends on the rows that the file groups hold now.
      const bool gathers = transaction_->indexes_rows() && others.in_own_groups != indexed_beside;
      if (gathers || !others.with_inserts.empty()) {
        PARKA_TRY(transaction_->Unlock(locked_, 1));
        PARKA_TRY(CheckNewKeys(target_, *now, *input_, others.with_inserts));
        if (gathers) PARKA_TRY(transaction_->GatherIndexUpdate(now->timeline(), metadata));
        if (gathers) indexed_beside = std::move(others.in_own_groups);
        continue;
      }
      if (request_.extra_metadata) {
        PARKA_ASSIGN(StringMap extra, request_.extra_metadata(*now));
        (metadata.extra = own_extra).merge(extra);
      }
      PARKA_TRY(NoteRequest(*now, request_, metadata.extra));
      TableSettings next = target_.next.Following(current, transaction_->instant().requested);
      PARKA_ASSIGN(const auto completed,
                   transaction_->Commit(locked_, metadata, next == current ? nullptr : &next));
      if (!completed) continue;
      has_committed = true;
      target_.stored = std::move(next);
      return *completed;
    }
  }

  Status CheckClustering(const Snapshot& snapshot, const WritePlan& plan) {
    const PendingService* service = ClusteringInTheWay(snapshot, plan);
    if (service == nullptr) return Status::OK();
    clustering = service->instant;
    return Conflict(
        "clustering {} is about to rewrite files that this write changes; finish it "
        "with `parka cluster --execute-only`, or drop it with `parka rollback`",
        clustering->requested);
  }

  TableDraft& target_;
  const WriteRequest& request_;
  std::unique_ptr<InputBuffer>& input_;
  std::unique_ptr<Transaction> transaction_;
  /// It goes first, so that no one waits while the transaction clears up.
  LockPtr locked_;
  SnapshotPtr snapshot_;
  std::optional<ReadAhead> for_planning_;
  bool builds_beside_ = false;
};

}  // namespace

Result<WriteResult> CommitWrite(TableDraft& target, const WriteRequest& request,
                                std::unique_ptr<InputBuffer> input, const WriteHooks& hooks) {
  const bool replaces =
      request.operation == Operation::kOverwriteTable || !request.partitions.empty();
  if (input && input->rows == 0 && !replaces && !request.always_commits()) return WriteResult();
  const int64_t retries = target.settings.Integer("hoodie.write.num.retries.on.conflict.failures");
  for (int number = 1;; ++number) {
    std::optional<WriteAttempt> attempt(std::in_place, target, request, input);
    Result<WriteResult> result = attempt->Run(number - 1);
    if (!attempt->repeat_of.empty()) return WriteResult{.repeat_of = attempt->repeat_of};
    if (result.ok()) result->attempts = number;
    if (result.ok() && attempt->has_committed) attempt->Finish(hooks.look_ahead);
    if (Is(result.status(), ErrorKind::kInvalid)) {
      attempt.reset();
      PARKA_ASSIGN(const bool settled, hooks.settle_doubt(target, result.status()));
      if (settled) continue;
    }
    if (!Is(result.status(), ErrorKind::kConflict) || !attempt->worth_retrying) return result;
    if (number > retries) {
      return Conflict("gave up after {} attempt{}, and wrote nothing: {}", number,
                      number == 1 ? "" : "s", result.status().message());
    }
    const std::optional<Instant> clustering = attempt->clustering;
    attempt.reset();
    if (clustering) {
      const Status settled = hooks.settle_clustering(target, *clustering);
      if (Is(settled, ErrorKind::kConflict)) return result;
      PARKA_TRY(settled);
    }
    PARKA_ASSIGN(target, hooks.reload());
  }
}

}  // namespace parka
