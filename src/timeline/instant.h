// One action on a timeline, and the names of its files.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "timeline/stamp.h"

namespace parka {

enum class Action {
  kCommit,
  kDeltaCommit,
  kReplaceCommit,
  kClustering,
  kCompaction,
  kLogCompaction,
  kClean,
  kRollback,
  kSavepoint,
  kRestore,
  kIndexing,
};

/// In the order in which an instant passes through them.
enum class State { kRequested, kInflight, kCompleted };

std::string_view ActionName(Action action);
std::optional<Action> ParseAction(std::string_view name);
std::string_view StateName(State state);

/// Compaction completes as a commit, clustering as a replacecommit, log compaction as a
/// deltacommit.
Action CompletedAction(Action action);

struct Instant {
  std::string requested;
  /// Empty while pending. Where file names hold none, the completed file's modification time.
  std::string completed;
  /// The action that was requested, as far as files still tell.
  Action action = Action::kCommit;
  State state = State::kRequested;
  bool completion_in_name = false;
  bool archived = false;
  /// Of its latest file as listed. A name alone does not tell the content: a table that is put back
  /// from a copy can take the same times again.
  Stamp stamp = kNoStamp;

  bool is_completed() const { return state == State::kCompleted; }
  /// Whether it adds or replaces data files.
  bool is_write() const {
    return is_plain_write() || action == Action::kReplaceCommit || action == Action::kClustering ||
           action == Action::kCompaction || action == Action::kLogCompaction;
  }
  /// A write that stores no plan and retires no file group.
  bool is_plain_write() const {
    return action == Action::kCommit || action == Action::kDeltaCommit;
  }
  std::string FileName(State of) const;
  bool operator==(const Instant&) const = default;
};

/// The one state that a file in the timeline folder stands for.
std::optional<Instant> ParseInstantFileName(std::string_view name);

}  // namespace parka
