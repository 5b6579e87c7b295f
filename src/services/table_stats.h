// How many rows a table has, and how far back it can be read.

#pragma once

#include <string>

#include "merge/table_state.h"
#include "parka/results.h"

namespace parka {

Result<TableStats> MeasureTable(const TableState& target);

/// The first write from which on every state of the table can be read. Empty if there is none.
Result<std::string> EarliestReadableTime(const Snapshot& snapshot);

}  // namespace parka
