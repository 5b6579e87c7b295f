// A new table's retention: some days of history, within a number of commits and a size.

#pragma once

#include <optional>

#include "base/settings.h"
#include "timeline/snapshot.h"

namespace parka {

/// Whether parka.clean.days.retained is in force, which any of Hudi's retention settings ends.
bool KeepsRecentDays(const Settings& settings);

/// Positions are among the snapshot's writes: that of the oldest one that stays readable.
class CleanWindow {
 public:
  CleanWindow(const Settings& settings, const Snapshot& snapshot);

  /// Hudi's ten commits stay whatever the limits. 0 if the table has no more.
  size_t floor() const { return floor_; }
  /// By age and count.
  size_t Start() const;
  /// Archival stays behind the batches in which cleaning catches up.
  size_t StartForArchival() const;

  // An automatic clean decides from the commits alone, given where the last one stopped.

  /// Empty until a batch of commits has left the window.
  std::optional<size_t> StartIfDue(size_t cleaned) const;
  /// Whether the latest commits call for a look at the table's size, which takes a listing.
  bool MayBeTooLarge(size_t cleaned) const;

  /// By size. With `makes_room`, the table may then grow for a while.
  Result<size_t> StartBySize(const PartitionListing& all, bool makes_room) const;

 private:
  size_t LastWriteBefore(int64_t days_ago) const;
  size_t LastWrites(int64_t count) const;
  int64_t RoomForHistory(int64_t live_bytes) const;

  const Snapshot& snapshot_;
  const int64_t days_;
  const int64_t most_commits_;
  const int64_t allowance_;
  const size_t floor_;
};

}  // namespace parka
