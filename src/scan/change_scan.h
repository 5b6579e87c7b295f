// Reads change data: each insert, update and delete, with the row before and after.

#pragma once

#include "merge/table_state.h"
#include "scan/ordered_stream.h"
#include "scan/read_range.h"

namespace parka {

/// Streams each change that the range's writes made, a write after the other.
Result<OrderedStreamPtr> ScanChanges(const TableState& table, const ReadRange& range,
                                     const ReadOptions& options);

}  // namespace parka
