// Replication from PostgreSQL as ingestion's options name it: which tables, where to, and how.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingest/postgres/exclusions.h"
#include "ingest/postgres/slot_feed.h"
#include "ingest/sources/source.h"

namespace parka::postgres {

/// A table of the database, and the table that copies it.
struct Replica {
  std::string target;
  /// As in "postgresql://host:5432/shop/public.orders".
  std::string source_name;
  std::shared_ptr<SlotFeed> feed;
  SlotFeed::Member* member = nullptr;
  /// Null for a job of one table.
  std::shared_ptr<FolderExclusions> exclusions;
};

/// Connects, but changes nothing.
Result<std::vector<Replica>> PlanReplicas(const IngestOptions& options);

/// The stored source that is the same table of the same database, at any address.
std::optional<size_t> FindSameTable(const std::string& source_name, const StoredSources& stored);

/// Refuses what would make the table anything but a copy, and tells its key.
Result<SourcePtr> OpenReplica(const Replica& replica, const SourcePosition& stored,
                              const Properties& properties, const IngestOptions& options,
                              std::vector<std::string>& key);

}  // namespace parka::postgres
