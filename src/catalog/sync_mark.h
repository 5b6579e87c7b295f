// How far a catalog's entry has followed the timeline, and which partitions it may lack since.

#pragma once

#include <optional>
#include <set>
#include <string>

#include "timeline/snapshot.h"

namespace parka {

/// The two times that Hudi keeps in an entry's properties.
struct SyncMark {
  std::string requested;
  std::string completed;

  static SyncMark Of(const Snapshot& snapshot);
  static SyncMark In(const StringMap& properties);
  void StoreIn(StringMap& properties) const;
  auto operator<=>(const SyncMark&) const = default;
};

using PartitionPaths = std::set<std::string>;

/// The partitions that may have appeared or gone since the mark, which takes no call to the
/// catalog. Nothing if the active timeline cannot tell.
Result<std::optional<PartitionPaths>> PartitionsChangedSince(const Snapshot& snapshot,
                                                             const SyncMark& mark);

/// Those that hold a live file group, of `among` or else of all.
Result<PartitionPaths> LivePartitions(const Snapshot& snapshot,
                                      const std::optional<PartitionPaths>& among = {});

}  // namespace parka
