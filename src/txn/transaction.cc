#include "txn/transaction.h"

#include <array>
#include <chrono>

#include "base/system_memory.h"
#include "locate/key_map_files.h"
#include "metadata_write/index_undo.h"
#include "storage/background.h"
#include "storage/parallel_io.h"
#include "timeline/deferred_files.h"
#include "txn/rollback.h"
#include "txn/schema_commit.h"

namespace parka {

namespace {

constexpr int kSetbacksForKeepingLock = 5;

Action ActionOfPlainWrite(const TableState& target) {
  return target.config().type == TableType::kCopyOnWrite ? Action::kCommit : Action::kDeltaCommit;
}

}  // namespace

Transaction::Transaction(const TableState& target, Instant instant, bool owns_plan)
    : target_(target),
      instant_(std::move(instant)),
      owns_plan_(owns_plan),
      markers_(target.meta->shared_storage(), target.meta->shared_runtime(), instant_.requested) {}

Status Transaction::StartHeartbeat() {
  return Heartbeat::Start(target_.meta->shared_storage(), target_.runtime().host,
                          instant_.requested, HeartbeatPolicyOf(target_.settings))
      .Value(&heartbeat_);
}

Status Transaction::Request(std::string_view plan) {
  // Without a heartbeat, the requested instant would count as a failed write.
  PARKA_TRY(StartHeartbeat());
  return target_.meta->Publish(instant_, plan);
}

Result<std::unique_ptr<Transaction>> Transaction::Begin(LockedTimeline& locked, Action action,
                                                        std::string_view plan) {
  auto transaction = std::make_unique<Transaction>(
      locked.target(), Instant{.requested = locked.NewTime(), .action = action}, true);
  PARKA_TRY(transaction->Request(plan));
  return transaction;
}

Result<std::unique_ptr<Transaction>> Transaction::BeginPlainWrite(LockedTimeline& locked) {
  return Begin(locked, ActionOfPlainWrite(locked.target()), "");
}

std::unique_ptr<Transaction> Transaction::BeginPlainWriteAndUnlock(LockPtr locked) {
  const TableState& target = locked->target();
  auto transaction = std::make_unique<Transaction>(
      target, Instant{.requested = locked->NewTime(), .action = ActionOfPlainWrite(target)}, true);
  std::future<Status>& requesting = transaction->requesting_;
  requesting = InBackground([self = transaction.get(), held = std::move(locked)]() mutable {
    const LockPtr until_requested = std::move(held);
    return self->Request("");
  });
  // Without a thread for it, the lock would be kept while the caller reads.
  if (requesting.wait_for(std::chrono::seconds(0)) == std::future_status::deferred) {
    requesting.wait();
  }
  return transaction;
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

void Transaction::StartWithMarkers(CommitMetadata profile) {
  markers_.Accompany([this, profile = std::move(profile)] { return Start(profile); });
}

Status Transaction::Unlock(LockPtr& locked, int setbacks) {
  const int before = std::exchange(setbacks_, setbacks_ + setbacks);
  if (before < kSetbacksForPrecedence && setbacks_ >= kSetbacksForPrecedence) {
    PARKA_TRY(locked->GivePrecedence(instant_.requested));
  }
  if (setbacks_ >= kSetbacksForKeepingLock) return Status::OK();
  if (locked && target_.storage().traits().has_slow_requests) {
    unlocking_ = LockedTimeline::ReleaseSoon(std::move(locked));
  }
  locked = nullptr;
  return Status::OK();
}

void Transaction::UnlockAfterBuilding(LockPtr& locked) {
  unlocking_ = LockedTimeline::ReleaseSoon(std::move(locked), /*builds_indexes=*/true);
  opening_ = InBackground([target = target_, built = unlocking_]() -> Result<MetadataTablePtr> {
    PARKA_TRY(built.get());
    PARKA_ASSIGN(const TableConfig config, CurrentConfig(target.storage()));
    return IndexUpdate::OpenForGathering(target, config, Timeline());
  });
}

Status Transaction::Lock(LockPtr& locked) {
  if (locked) return locked->Reload();
  std::string left_at;
  if (unlocking_.valid()) {
    const auto released = std::exchange(unlocking_, {});
    PARKA_ASSIGN(left_at, released.get());
  }
  return LockedTimeline::Acquire(target_, instant_.requested, left_at).Value(&locked);
}

void Transaction::OpenIndexesSoon(const Timeline& timeline) {
  const bool pays = target_.storage().traits().has_slow_requests ||
                    WorksDuringSyncs(target_.storage(), target_.runtime());
  if (setbacks_ > 0 || !pays) return;
  opening_ = InBackground([target = target_, timeline] {
    return IndexUpdate::OpenForGathering(target, target.config(), timeline);
  });
}

Status Transaction::GatherIndexUpdate(const Timeline& timeline, const CommitMetadata& metadata) {
  index_update_.reset();
  if (opening_.valid()) {
    PARKA_ASSIGN(const MetadataTablePtr table, opening_.get());
    return IndexUpdate::Gather(target_, table, instant_.requested, metadata).Value(&index_update_);
  }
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
  const auto encode = [&] {
    return EncodeCommitMetadata(metadata, instant_.action, target_.config().version);
  };
  // Encoding a large commit beside the metadata table's would add to the peak of memory.
  constexpr size_t kFewFiles = 256;
  const bool encodes_beside =
      metadata.stats.size() <= kFewFiles && WorksDuringSyncs(target_.storage(), target_.runtime());
  auto encoded = encodes_beside ? InBackground(encode) : std::async(std::launch::deferred, encode);
  if (!encodes_beside) encoded.wait();
  if (metadata.stats.size() > kFewFiles) ReturnFreedMemory();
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
    const Timeline timeline = locked->timeline();
    PARKA_TRY(Unlock(locked, 1));
    PARKA_TRY(GatherIndexUpdate(timeline, metadata));
    return std::nullopt;
  }
  PARKA_ASSIGN(const std::string content, encoded.get());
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
  std::vector<std::string> created;
  for (const Marker& marker : markers_.announced()) {
    PARKA_TRY(storage.Delete(marker.path, Durability::kSynced));
    if (marker.type == MarkerType::kCreate) created.push_back(marker.path);
  }
  std::ignore = DropKeyMaps(storage, created);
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

void Transaction::Finish(LockPtr& locked, const std::function<void()>& beside) {
  Storage& storage = target_.storage();
  Status unmarked;
  const std::array<std::function<void()>, 4> steps = {
      [&] { locked.reset(); }, [&] { unmarked = DeleteMarkers(storage, instant_.requested); },
      [&] { heartbeat_.reset(); }, beside};
  const auto run = [&](size_t i) {
    if (steps[i]) steps[i]();
    return Status::OK();
  };
  // Without the heartbeat, the markers of a cluster's index files would pass for late ones.
  if ((storage.traits().has_slow_requests && !target_.runtime().cluster) ||
      WorksDuringSyncs(storage, target_.runtime())) {
    ReadAhead::Discard();
    WarnOfLeftovers(RunWaiting(steps.size(), run));
  } else {
    for (size_t i = 0; i < steps.size(); ++i) WarnOfLeftovers(Guarded([&] { return run(i); }));
  }
  WarnOfLeftovers(unmarked);
}

void Transaction::WarnOfLeftovers(const Status& status) const {
  if (status.ok()) return;
  target_.runtime().Warn(fmt::format("the next write will clear up after {}: {}",
                                     instant_.requested, status.message()));
}

Transaction::~Transaction() {
  if (requesting_.valid()) requesting_.wait();
  if (!heartbeat_) return;
  if (committed_) {
    LockPtr none;
    Finish(none);
    return;
  }
  if (unlocking_.valid()) unlocking_.wait();
  const Status status = may_have_committed_ ? Status::OK() : Guarded([&] { return Abort(); });
  if (may_have_committed_ || !status.ok()) heartbeat_->Abandon();
  WarnOfLeftovers(status);
}

}  // namespace parka
