// The one commit path, for writes and for the table services that write files.

#pragma once

#include <future>

#include "metadata_write/index_update.h"
#include "storage/heartbeat.h"
#include "timeline/markers.h"
#include "txn/locked_timeline.h"

namespace parka {

/// Dropping it before it has committed removes what it wrote.
class Transaction {
 public:
  /// Requests a new instant. It disappears again if the transaction fails.
  static Result<std::unique_ptr<Transaction>> Begin(LockedTimeline& locked, Action action,
                                                    std::string_view plan);
  /// The same for the table's kind of commit that replaces no file group.
  static Result<std::unique_ptr<Transaction>> BeginPlainWrite(LockedTimeline& locked);
  /// Requests that and unlocks while the caller goes on. It may only read until WaitUntilRequested.
  static std::unique_ptr<Transaction> BeginPlainWriteAndUnlock(LockPtr locked);
  /// Takes up a pending plan and clears away any earlier attempt at it. The plan stays if the
  /// transaction fails. Null if another process is running it.
  static Result<std::unique_ptr<Transaction>> Resume(LockedTimeline& locked, const Instant& plan);

  Transaction(const TableState& target, Instant instant, bool owns_plan);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  const Instant& instant() const { return instant_; }
  MarkerWriter& markers() { return markers_; }

  Status WaitUntilRequested() { return requesting_.valid() ? requesting_.get() : Status::OK(); }
  /// kConflict once others may have taken this process for dead.
  Status ConfirmAlive() { return heartbeat_->Confirm(); }
  /// One of these must precede the first marker. A write tells what it will change.
  Status Start() { return MarkInflight(*target_.meta, instant_); }
  Status Start(const CommitMetadata& profile);
  /// The same beside the first markers, which must follow, even if there are none.
  void StartWithMarkers(CommitMetadata profile);
  /// Lets go of the lock, in order to read rows. `setbacks` counts how often other writers have
  /// just made the caller do that again. After some, the transaction takes precedence, which the
  /// caller must have waited for. Only after more, from writers that ignore it, is the lock kept.
  Status Unlock(LockPtr& locked, int setbacks);
  static constexpr int kSetbacksForPrecedence = 2;
  /// For a table's first write: builds its empty indexes and unlocks while the caller goes on.
  void UnlockAfterBuilding(LockPtr& locked);
  /// Takes the lock again, or if it was kept, brings its timeline up to date.
  Status Lock(LockPtr& locked);

  /// Where that pays, opens the metadata table meanwhile for the next GatherIndexUpdate, which must
  /// be given the same timeline.
  void OpenIndexesSoon(const Timeline& timeline);
  /// Reads what the indexes need of the written files. They build on `timeline`.
  Status GatherIndexUpdate(const Timeline& timeline, const CommitMetadata& metadata);
  /// Whether that must be done again once another writer has changed one of the same file groups.
  bool indexes_rows() const { return index_update_ && index_update_->indexes_rows(); }
  /// The caller has checked for conflicts under the same lock. With `settings`, the commit also
  /// changes the table's. Empty if the indexes have changed: it has then unlocked and gathered
  /// again, and the caller must lock and check once more.
  Result<std::optional<Instant>> Commit(LockPtr& locked, const CommitMetadata& metadata,
                                        const TableSettings* settings = nullptr);
  /// After a commit: unlocks and clears up, and runs `beside`, if it can meanwhile.
  void Finish(LockPtr& locked, const std::function<void()>& beside = {});

 private:
  Status StartHeartbeat();
  Status Request(std::string_view plan);
  Status CheckCanCommit(LockedTimeline& locked);
  Status Abort();
  void WarnOfLeftovers(const Status& status) const;

  const TableState target_;
  Instant instant_;
  const bool owns_plan_;
  MarkerWriter markers_;
  std::unique_ptr<Heartbeat> heartbeat_;
  std::unique_ptr<IndexUpdate> index_update_;
  std::future<Status> requesting_;
  std::future<Result<MetadataTablePtr>> opening_;
  std::shared_future<Result<std::string>> unlocking_;
  int setbacks_ = 0;
  bool touched_indexes_ = false;
  bool may_have_committed_ = false;
  bool committed_ = false;
};

}  // namespace parka
