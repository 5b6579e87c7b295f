// The table's lock, and the steps on the timeline that need it.

#pragma once

#include <future>
#include <optional>

#include "merge/table_state.h"
#include "metadata_write/metadata_writer.h"
#include "storage/read_ahead.h"
#include "storage/table_lock.h"

namespace parka {

/// Refuses, by name, a table that a write or a service would harm.
Status CheckWritable(const Snapshot& snapshot);

/// Whether a pending instant's writer may be alive.
Result<bool> IsRunning(const TableState& target, const std::string& instant);

/// kConflict while a running write other than `own` has precedence. One that keeps losing takes
/// that, so that parka's other writers change nothing until it has ended.
Status CheckNoPrecedence(const TableState& target, const Timeline& timeline,
                         std::string_view own = "");

class LockedTimeline;
using LockPtr = std::unique_ptr<LockedTimeline>;

/// The table's lock, and the timeline as it stands under it. Every instant is requested and
/// completed through this. Dropping it unlocks, once the times made here have passed on every
/// writer's clock.
class LockedTimeline {
 public:
  /// Waits for the lock, and for any write but `own` that has precedence.
  /// `left_at` is what ReleaseSoon gave the caller, if anything.
  static Result<LockPtr> Acquire(const TableState& target, std::string_view own = "",
                                 const std::string& left_at = "");
  /// Takes the lock at a moment when `obstacle`, which may be null, gives no kConflict.
  static Result<LockPtr> AcquireWhen(const TableState& target,
                                     const std::function<Status(const Timeline&)>& obstacle);
  /// Unlocks while the caller goes on, if asked after BuildIndexes. The result is a `left_at`.
  static std::future<Result<std::string>> ReleaseSoon(LockPtr locked, bool builds_indexes = false);
  ~LockedTimeline() { Release(); }

  const TableState& target() const { return target_; }
  const Timeline& timeline() const { return timeline_; }
  Status Reload();
  Result<SnapshotPtr> TakeSnapshot() const { return Snapshot::Load(target_.meta, timeline_); }

  /// A time later than every time on the timeline, and than any that another writer will make.
  std::string NewTime();
  /// kConflict if the lock has been lost.
  Status Confirm() { return lock_->Confirm(); }
  /// The table's settings now. kConflict if they are no longer those that the target has.
  Result<TableSettings> ConfirmSettings() const;

  /// It lasts as long as the heartbeat of the pending `instant`.
  Status GivePrecedence(const std::string& instant);

  /// Publishes a new instant with its plan.
  Result<Instant> Request(Action action, std::string_view plan);
  /// Publishes the completed file. Any error but kOutcomeUnknown means that it did not land.
  Result<Instant> Complete(Instant instant, std::string_view content);

  /// For changing the metadata table. Its times count as made here.
  IndexLock ForIndexes();
  /// Builds the indexes that are listed as unbuilt, and any that the settings ask for.
  Status BuildIndexes();

 private:
  static Result<LockPtr> Await(const TableState& target,
                               const std::function<Status(const Timeline&)>& obstacle,
                               std::string_view own, std::string left_at);
  Status Lock(std::string_view own, const std::string& left_at);
  void ReadGuardedFiles(std::string_view own);
  Status ListTimeline();
  std::string Release();

  TableState target_;
  std::unique_ptr<TableLock> lock_;
  std::optional<ReadAhead> guarded_files_;
  Timeline timeline_;
  std::string latest_time_;
  /// When the lock may be released, by this machine's clock.
  int64_t times_pass_ms_ = 0;
};

/// How long a time must lie in the past before the lock is released.
int64_t ClockSkewMs(const TableState& target);
inline constexpr std::string_view kClockSkewSetting =
    "hoodie.time.generator.max_expected_clock_skew_ms";

/// Moves a requested instant to inflight, unless it is there already.
Status MarkInflight(const MetaClient& meta, Instant& instant, std::string_view content = "");

/// Deletes one state's file of an instant, durably.
Status DeleteInstantFile(const MetaClient& meta, const Instant& instant, State state);

}  // namespace parka
