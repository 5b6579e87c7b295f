// Writes the metadata table's instants and files, under the data table's lock.

#pragma once

#include "metadata_write/index_changes.h"

namespace parka {

/// The data table's lock, under which alone its metadata table changes.
struct IndexLock {
  const TableState& target;
  /// The data table's.
  const Timeline& timeline;
  /// Later than every time on either timeline.
  std::function<std::string()> next_time;
  std::function<Status()> confirm;
};

/// The time for an instant that builds indexes. `is_first` if the metadata table is empty.
std::string TimeForBuild(const MetadataTable& table, const IndexLock& lock, bool is_first);

/// Requests an instant of the metadata table and moves it to inflight.
Status BeginMetadataInstant(const MetaClient& meta, const Instant& instant, std::string_view plan,
                            std::string_view inflight_content = "");
Status CompleteMetadataInstant(const MetaClient& meta, const IndexLock& lock, Instant instant,
                               std::string_view content);

struct DeltaCommit {
  std::string instant;
  /// Writes base files, for indexes that start afresh.
  bool builds = false;
  /// Whether keys are unique, unless the record index's changes show otherwise.
  bool unique_keys = false;
};

/// Writes the changes as one deltacommit. A cluster that made records also writes their files.
Status WriteDeltaCommit(const MetadataTable& table, const IndexLock& lock, IndexChanges& changes,
                        const DeltaCommit& commit);

/// Merges each slice into a base file, under a compaction that has begun, and completes that.
Status WriteCompaction(const MetadataTable& table, const IndexLock& lock, const Instant& instant,
                       const std::vector<FileSlice>& slices);

}  // namespace parka
