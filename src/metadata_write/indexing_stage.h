// The stage that reads the files of a commit or of the whole table, and makes their index records.

#pragma once

#include "job/job.h"
#include "metadata_write/expression_update.h"
#include "metadata_write/row_indexer.h"

namespace parka {

struct IndexingFiles {
  static constexpr std::string_view kName = "indexing files";
  /// What happens to one file group.
  struct Task {
    std::vector<IndexedFile> files;
    /// As in RowIndexer::Index. Neither is given if the indexes of rows stay as they are.
    std::optional<FileSlice> before;
    std::optional<FileSlice> after;
    /// A worker's time zone may not be the driver's.
    int64_t instant_ms = 0;
  };
  struct Report {
    /// For partition statistics and for each expression index.
    std::map<std::string, StatsByPartition> bounds;
    bool repeats_keys = false;

    void Widen(const std::string& index, const std::string& partition,
               std::vector<ColumnStats> stats);
  };

  /// Its ready indexes are those to make records for.
  IndexCatalog catalog;
  IndexDefinition column_stats;
  ExpressionIndexes expressions;
  /// Null on a worker, which has the next three in place of this and of `expressions`.
  IndexChanges* changes = nullptr;
  IndexChanges::Routes routes;
  ShufflePtr records;
  std::map<std::string, std::vector<std::string>> zones;

  RuntimePtr runtime;
  FileIndexer files;
  RowIndexer rows;

  auto Fields() { return std::tie(catalog, column_stats, routes, zones); }
  auto Shuffles() { return std::array{&records}; }
  static int64_t Weight(const Task& task);
  Status Bind(const JobTable& table);
  Result<Report> Run(std::span<const Task> tasks) const;

  /// Runs the bound stage on the job of `changes`.
  Result<Report> RunAll(const JobTable& table, std::span<const Task> tasks);
};

}  // namespace parka
