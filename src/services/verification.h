// The checks of `parka verify`.

#pragma once

#include "conventions/table_draft.h"
#include "parka/results.h"

namespace parka {

/// Reads the timeline, the listings and every live row, and changes nothing.
Result<Verification> VerifyTable(const TableDraft& target);

/// The pending instants that no process is working on, with what to do about each.
Result<std::vector<Fault>> FindStuckInstants(const TableState& target, const Snapshot& snapshot);

}  // namespace parka
