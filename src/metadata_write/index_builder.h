// Builds indexes from the table's files, and drops them.

#pragma once

#include "metadata_write/expression_update.h"
#include "metadata_write/metadata_writer.h"

namespace parka {

/// The indexes that the settings ask for, with those that they rest on. A new table gets unasked
/// those that Hudi would give it.
Result<std::set<std::string>> RequestedIndexes(const Settings& settings, const TableConfig& config,
                                               bool is_new_table);

/// Lists an index as unbuilt, with those that it rests on. `columns` are for statistics and for a
/// secondary index.
Status RequestIndex(const TableState& target, const Snapshot& snapshot, const std::string& index,
                    const std::vector<std::string>& columns, IndexCatalog& catalog);

/// Adds the records that `indexes` would hold of the snapshot's latest slices, which tasks read.
Status CollectIndexRecords(const TableState& target, const Snapshot& snapshot, IndexCatalog catalog,
                           const std::set<std::string>& indexes,
                           const ExpressionIndexes& expressions, IndexChanges& changes);

/// Builds the indexes that are listed as unbuilt, and any that the settings ask for. False if there
/// were none.
Result<bool> BuildIndexes(const IndexLock& lock);

void WarnOfRebuild(const TableState& target, const Status& damage);

/// Unlists indexes, and then deletes them. The caller holds the lock.
Status DropIndexes(Storage& storage, const std::set<std::string>& indexes);

}  // namespace parka
