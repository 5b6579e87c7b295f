// The source of one replicated table: first all of its rows, and then its changes.

#pragma once

#include <memory>

#include "ingest/postgres/exclusions.h"
#include "ingest/postgres/slot_feed.h"
#include "ingest/sources/source.h"

namespace parka::postgres {

/// The entry of a position's state that names its slot.
inline constexpr const char* kSlotState = "slot";

struct ReplicaOptions {
  /// The first copy may take the place of rows that came from elsewhere.
  bool may_replace = false;
  /// A column may become a string.
  bool evolves = false;
  /// Null for a job of one table.
  std::shared_ptr<FolderExclusions> exclusions;
};

SourcePtr MakeReplicaSource(std::shared_ptr<SlotFeed> feed, SlotFeed::Member& member,
                            ReplicaOptions options);

}  // namespace parka::postgres
