// ALTER TABLE's changes of columns.

#pragma once

#include <vector>

#include "merge/table_state.h"
#include "types/column_change.h"
#include "write/write_request.h"

namespace parka {

/// Applies the changes in order, as one commit that rewrites no data file. Those that names alone
/// cannot carry put the table under schema-on-read. `request` gives the job and the statement.
Status ChangeColumns(const TableState& target, const std::vector<ColumnChange>& changes,
                     const WriteRequest& request = {});

}  // namespace parka
