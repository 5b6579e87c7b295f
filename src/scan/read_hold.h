// How a read that lasts keeps the cleaner from its files.

#pragma once

#include <optional>
#include <string>

#include "merge/table_state.h"
#include "scan/ordered_stream.h"
#include "scan/read_range.h"

namespace parka {

/// The same stream. Once it has been open for parka.read.hold.after.ms, it keeps a lease on the
/// table as of its snapshot, or with `reads_changes` as of its first write, until it ends. A reader
/// that may not write to the table goes on without one.
OrderedStreamPtr WithReadHold(OrderedStreamPtr rows, const TableState& table,
                              const ReadRange& range, bool reads_changes = false);

/// The earliest time that a running read holds. Removes the holds that have lapsed.
Result<std::optional<std::string>> EarliestReadHold(const MetaClient& meta);

}  // namespace parka
