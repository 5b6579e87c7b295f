// The rows that a table has lost between two of its snapshots.

#pragma once

#include "ingest/round.h"

namespace parka {

struct TableDifference {
  SnapshotPtr before;
  SnapshotPtr after;
  /// Those that the writes between them wrote or replaced.
  std::set<FileGroupId> groups;
  /// A row that a write with one of these times has replaced counts as lost, too.
  std::set<std::string, std::less<>> replacing;
  /// No other row does.
  bool only_replaced = false;
};

/// The rows as they were, with their meta columns. Fails if they have been cleaned away.
Result<RowStream> LostRows(const TableState& table, const TableDifference& difference);

}  // namespace parka
