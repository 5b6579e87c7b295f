#include "txn/transaction.h"

#include "metadata_write/index_undo.h"
#include "txn/rollback.h"
#include "txn/schema_commit.h"

namespace parka {

constexpr int kSetbacksForKeepingLock = 5;

Transaction::Transaction(const TableState& target, Instant instant, bool owns_plan)
    : target_(target),
      instant_(std::move(instant)),
      owns_plan_(owns_plan),
      markers_(target.meta->shared_storage(), instant_.requested) {}

Status Transaction::StartHeartbeat() {
  return Heartbeat::Start(target_.meta->shared_storage(), target_.runtime().host,
                          instant_.requested, HeartbeatPolicyOf(target_.settings))
      .Value(&heartbeat_);
}

Result<std::unique_ptr<Transaction>> Transaction::Begin(LockedTimeline& locked, Action action,
                                                        std::string_view plan) {
  auto transaction = std::make_unique<Transaction>(
      locked.target(), Instant{.requested = locked.NewTime(), .action = action}, true);
  // Without a heartbeat, the requested instant would count as a failed write.
  PARKA_TRY(transaction->StartHeartbeat());
  PARKA_TRY(locked.target().meta->Publish(transaction->instant_, plan));
  return transaction;
}

Result<std::unique_ptr<Transaction>> Transaction::BeginPlainWrite(LockedTimeline& locked) {
  const bool copies = locked.target().config().type == TableType::kCopyOnWrite;
  return Begin(locked, copies ? Action::kCommit : Action::kDeltaCommit, "");
}

Result<std::unique_ptr<Transaction>> Transaction::Resume(LockedTimeline& locked,
                                                         const Instant& plan) {
  auto transaction = std::make_unique<Transaction>(locked.target(), plan, false);
  const Status claimed = transaction->StartHeartbeat();
  if (Is(claimed, ErrorKind::kConflict)) return nullptr;
  PARKA_TRY(claimed);
  if (plan.state == State::kInflight) {
    const Status cleared = DeleteServiceOutput(locked.target(), plan);
    if (!cleared.ok()) std::exchange(transaction->heartbeat_, nullptr)->Abandon();
    PARKA_TRY(cleared);
  }
  return transaction;
}

Status Transaction::Start(const CommitMetadata& profile) {
  PARKA_ASSIGN(const std::string content,
               EncodeCommitMetadata(profile, Action::kCommit, target_.config().version));
  return MarkInflight(*target_.meta, instant_, content);
}

Status Transaction::Unlock(LockPtr& locked, int setbacks) {
  const int before = std::exchange(setbacks_, setbacks_ + setbacks);
  if (before < kSetbacksForPrecedence && setbacks_ >= kSetbacksForPrecedence) {
    PARKA_TRY(locked->GivePrecedence(instant_.requested));
  }
  if (setbacks_ < kSetbacksForKeepingLock) locked.reset();
  return Status::OK();
}

Status Transaction::Lock(LockPtr& locked) const {
  if (locked) return locked->Reload();
  return LockedTimeline::Acquire(target_, instant_.requested).Value(&locked);
}

Status Transaction::GatherIndexUpdate(const Timeline& timeline, const CommitMetadata& metadata) {
  index_update_.reset();
  Result<TableConfig> config = setbacks_ > 0 ? CurrentConfig(target_.storage()) : target_.config();
  PARKA_TRY(config.status());
  return IndexUpdate::Gather(target_, *config, timeline, instant_.requested, metadata)
      .Value(&index_update_);
}

Status Transaction::CheckCanCommit(LockedTimeline& locked) {
  PARKA_TRY(target_.runtime().CheckStop());
  PARKA_TRY(CheckNoUnseenWriter(locked, instant_.requested));
  const Instant* own = locked.timeline().Find(instant_.requested);
  if (own != nullptr && own->is_completed()) {
    return Conflict("another process completed {} first", instant_.requested);
  }
  if (own == nullptr || own->state != State::kInflight) {
    return Conflict("another process rolled {} back", instant_.requested);
  }
  for (const Instant& pending : locked.timeline().Pending()) {
    if (pending.action == Action::kRestore) return Conflict("the table is being restored");
    if (pending.action != Action::kRollback) continue;
    PARKA_ASSIGN(const RollbackPlan plan, ReadRollbackPlan(*target_.meta, pending));
    if (plan.target == instant_.requested) {
      return Conflict("another process is rolling {} back", instant_.requested);
    }
  }
  return heartbeat_->Confirm();
}

Result<std::optional<Instant>> Transaction::Commit(LockPtr& locked, const CommitMetadata& metadata,
                                                   const TableSettings* settings) {
  PARKA_TRY(CheckCanCommit(*locked));
  PARKA_ASSIGN(const std::string content,
               EncodeCommitMetadata(metadata, instant_.action, target_.config().version));
  bool rebuilds_statistics = false;
  if (metadata.schema && metadata.schema->history) {
    PARKA_ASSIGN(rebuilds_statistics,
                 PrepareSchemaCommit(*locked, instant_.requested, *metadata.schema));
  }
  touched_indexes_ = true;
  // Statistics that were just unlisted must stay so until the commit.
  const bool may_gather = setbacks_ >= kSetbacksForKeepingLock || rebuilds_statistics ||
                          (metadata.stats.empty() && metadata.replaced.empty());
  PARKA_ASSIGN(const bool indexed,
               IndexUpdate::Commit(std::move(index_update_), locked->ForIndexes(),
                                   instant_.requested, metadata, may_gather));
  if (!indexed) {
    // Any times that the metadata table's services took must have passed.
    locked->NewTime();
    const Timeline timeline = locked->timeline();
    PARKA_TRY(Unlock(locked, 1));
    PARKA_TRY(GatherIndexUpdate(timeline, metadata));
    return std::nullopt;
  }
  if (settings != nullptr) {
    PARKA_TRY(StageTableSettings(target_.storage(), target_.stored, *settings, instant_.requested));
  }
  Result<Instant> completed = locked->Complete(instant_, content);
  // They count as staged, too, and the next write saves them.
  if (settings != nullptr && completed.ok() && locked->Confirm().ok()) {
    std::ignore = SaveTableSettings(target_.storage(), *settings);
  }
  committed_ = completed.ok();
  may_have_committed_ = committed_ || Is(completed.status(), ErrorKind::kOutcomeUnknown);
  if (committed_ && rebuilds_statistics) RebuildStatistics(*locked, *metadata.schema);
  return completed;
}

// The instant goes last: while it is pending, whatever is left of its files stays invisible.
Status Transaction::Abort() {
  Storage& storage = target_.storage();
  for (const Marker& marker : markers_.announced()) {
    PARKA_TRY(storage.Delete(marker.path, Durability::kSynced));
  }
  // Another process may have taken the plan over, and the markers are then its own.
  if (!instant_.is_plain_write()) PARKA_TRY(ConfirmAlive());
  // The metadata table trusts a deltacommit that the timeline does not know.
  if (touched_indexes_) {
    PARKA_ASSIGN(const Timeline now, target_.meta->LoadTimeline());
    const Instant* own = now.Find(instant_.requested);
    if (own == nullptr || !own->is_completed()) {
      PARKA_TRY(UndoInIndexes(*target_.meta, instant_.requested));
    }
  }
  PARKA_TRY(DeleteMarkers(storage, instant_.requested));
  if (instant_.state == State::kInflight) {
    PARKA_TRY(DeleteInstantFile(*target_.meta, instant_, State::kInflight));
  }
  return owns_plan_ ? DeleteInstantFile(*target_.meta, instant_, State::kRequested) : Status::OK();
}

Transaction::~Transaction() {
  if (!heartbeat_) return;
  Status status;
  if (committed_) status = DeleteMarkers(target_.storage(), instant_.requested);
  if (!may_have_committed_) status = Abort();
  if (!committed_ && (may_have_committed_ || !status.ok())) heartbeat_->Abandon();
  if (!status.ok()) {
    target_.runtime().Warn(fmt::format("the next write will clear up after {}: {}",
                                       instant_.requested, status.message()));
  }
}

}  // namespace parka
