// The metadata table's own compaction, cleaning and archival.

#pragma once

#include "metadata_write/metadata_writer.h"

namespace parka {

/// Undoes the instants that dead writers left unfinished, and when enough deltacommits have
/// gathered, compacts, cleans and archives the metadata table. False if it changed nothing.
Result<bool> RunMetadataServices(const MetadataTable& table, const IndexLock& lock);

/// Compacts the metadata table now, if that is possible.
Status CompactMetadata(const MetadataTable& table, const IndexLock& lock);
bool CanCompactMetadata(const MetadataTable& table);

/// For either table: deletes the files of instants that are in its history.
Status RemoveFromTimeline(const MetaClient& meta, const std::vector<Instant>& archived);

}  // namespace parka
