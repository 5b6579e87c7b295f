// Erase, which leaves nothing of some rows in any file of a table.

#pragma once

#include <string>
#include <vector>

#include "parka/results.h"
#include "services/erased_rows.h"

namespace parka {

/// Rewrites the live slices without the rows, deletes the table's history if any file held them,
/// and removes their traces. It stores nothing of the rows, and finishes an interrupted erase.
Result<EraseResult> EraseRows(const TableState& target, const ErasedRowsBinder& rows, bool dry_run);

/// Whether an erase has begun to change the table, and has not ended.
Result<bool> IsEraseUnfinished(Storage& storage);

/// Those that ingestion into this table has used.
Result<std::vector<std::string>> ErrorTablesOf(const Snapshot& snapshot);

}  // namespace parka
