// Undoes writes, and clears up after those whose writers have died.

#pragma once

#include "txn/locked_timeline.h"

namespace parka {

/// Readies the table for a new instant: finishes interrupted rollbacks, rolls back the writes whose
/// writers have died, clears up after them, and builds any unbuilt index. Refuses while a restore
/// is pending, and unless the user is about to undo writes, as CheckNoUnseenWriter does.
Status RollBackFailedWrites(LockedTimeline& locked, bool user_undoes = false);

/// Takes the lock, and does that.
Result<LockPtr> LockAndRollBack(const TableState& target);

/// Refuses while a write is pending with no heartbeat. By default a Hudi job keeps none and takes
/// no lock, so nothing tells whether it has died or is about to commit.
Status CheckNoUnseenWriter(LockedTimeline& locked, const std::string& own = "");

/// Undoes one write under a rollback instant of its own.
Status RollBack(LockedTimeline& locked, const RollbackPlan& plan);

/// Takes a write off the timeline and deletes its files, under `undoing`, a rollback or restore.
/// Returns the sizes of the logs of rollback blocks that it wrote.
Result<std::map<std::string, int64_t>> UndoWrite(LockedTimeline& locked, const RollbackPlan& plan,
                                                 const std::string& undoing, bool keep_plan);

/// The paths of an instant's base files in these partitions.
Result<std::vector<std::string>> BaseFilesOf(Storage& storage, const std::string& instant,
                                             const std::vector<std::string>& partitions);
/// Deletes the base files that an attempt at a compaction or clustering left.
Status DeleteServiceOutput(const TableState& target, const Instant& plan);

Result<RollbackPlan> ReadRollbackPlan(const MetaClient& meta, const Instant& rollback);

/// Deletes files in parallel.
Status DeleteFiles(const TableState& target, const std::vector<std::string>& paths,
                   const std::string& stage = "");

}  // namespace parka
