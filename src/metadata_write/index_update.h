// What a commit, a clean or an archival changes in the metadata table.

#pragma once

#include "metadata_write/indexing_stage.h"
#include "metadata_write/metadata_writer.h"

namespace parka {

/// What one write or table service changes in the metadata table. Whatever takes reading its
/// files is gathered without the table's lock, on the runtime's cluster if it has one.
class IndexUpdate {
 public:
  /// For the indexes that `config` lists. `timeline` is the state that the write builds on. Null if
  /// there is no metadata table.
  static Result<std::unique_ptr<IndexUpdate>> Gather(const TableState& target,
                                                     const TableConfig& config,
                                                     const Timeline& timeline,
                                                     const std::string& instant,
                                                     const CommitMetadata& commit);
  /// The two halves of that. The first needs nothing of the write. Both may give null.
  static Result<MetadataTablePtr> OpenForGathering(const TableState& target,
                                                   const TableConfig& config,
                                                   const Timeline& timeline);
  static Result<std::unique_ptr<IndexUpdate>> Gather(const TableState& target,
                                                     const MetadataTablePtr& table,
                                                     const std::string& instant,
                                                     const CommitMetadata& commit);

  /// Commits the metadata table's side of a pending instant. A damaged metadata table is built
  /// anew. If `gathered` is null or the indexes have changed since, this gathers again, or without
  /// `may_gather`, returns false.
  static Result<bool> Commit(std::unique_ptr<IndexUpdate> gathered, const IndexLock& lock,
                             const std::string& instant, const CommitMetadata& commit,
                             bool may_gather);

  explicit IndexUpdate(const MetadataTablePtr& table)
      : catalog_(table->catalog()), changes_(table) {}

  /// Whether it rests on the rows that its file groups held when it was gathered.
  bool indexes_rows() const { return !stage_.rows.empty(); }

 private:
  Status Index(const TableState& target, const MetadataTable& table, const std::string& instant,
               const CommitMetadata& commit);
  Status FollowSchema(const Snapshot& snapshot, const TableSchema& schema);
  Status CommitTo(const MetadataTablePtr& table, const IndexLock& lock, const std::string& instant,
                  const CommitMetadata& commit);
  Status AddPartitionStats(const MetadataTable& table, const IndexLock& lock,
                           const CommitMetadata& commit);
  Status Recount(const MetadataTable& table, const Snapshot& now, const std::string& partition,
                 const CommitMetadata& commit, std::vector<ColumnStats>& stats) const;

  const IndexCatalog catalog_;
  IndexChanges changes_;
  /// The catalog's, with any columns that the write adds.
  IndexDefinition column_stats_;
  bool adds_columns_ = false;
  IndexingFiles stage_;
  IndexingFiles::Report report_;
};

/// Commits the metadata table's side of a pending clean.
Status CommitCleanToIndexes(const IndexLock& lock, const std::string& instant,
                            const CleanPlan& plan);

/// The time from which on the data table's instants must stay active, or "~". The metadata table is
/// compacted if that lets `wanted` and all before it go.
Result<std::string> PrepareIndexesForArchival(const IndexLock& lock, const std::string& wanted);
/// What that would return, for a dry run.
Result<std::string> FirstTimeIndexesNeed(const Snapshot& snapshot);

}  // namespace parka
