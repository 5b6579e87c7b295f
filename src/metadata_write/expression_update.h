// Keeps a table's expression indexes up, builds them and checks them.

#pragma once

#include "metadata_write/expression_index.h"

namespace parka {

using ExpressionIndexes = std::vector<ExpressionIndex>;

/// The ready ones, for a write that leaves the table with `schema`. Refuses if one cannot follow.
Result<ExpressionIndexes> ExpressionsForWrite(const TableState& target, const Snapshot& snapshot,
                                              const TableSchemaPtr& schema,
                                              const MetadataTable& table);
/// The unbuilt ones. Precedes the deletion of their old entries, which may tell Spark's time zone.
Result<ExpressionIndexes> ExpressionsForBuild(const TableState& target, const Snapshot& snapshot,
                                              const IndexCatalog& catalog);

/// Of some files together: for each partition, a record for each column.
using StatsByPartition = std::map<std::string, std::vector<ColumnStats>>;

/// Adds the records of the partitions of new files, widened by what `stored` holds. That is null
/// for an index that starts afresh. The caller holds the lock.
Status AddExpressionPartitions(const ExpressionIndex& index, const MetadataTable* stored,
                               StatsByPartition bounds, IndexChanges& changes);

/// Adds, by index, the removal of the records of what a clean deletes.
void RemoveFromExpressionIndexes(const IndexCatalog& catalog, const CleanPlan& plan,
                                 std::map<std::string, RecordList>& records);

/// Reports each live file or partition whose rows Hudi could miss through a ready index.
Status CheckExpressionIndexes(
    const TableState& target, const Snapshot& snapshot, const MetadataTable& table,
    const std::function<void(const std::string& index, std::string_view fault)>& report);

}  // namespace parka
