// The log leaves out a large value that an update does not change. This finds it in the row's
// earlier version, in the same round or in the table.

#pragma once

#include <set>
#include <string>
#include <vector>

#include "ingest/round.h"

namespace parka::postgres {

/// The last byte of a row's gaps: whose earlier version has the values. A row whose key has changed
/// follows the delete of its old key, in the same batch.
inline constexpr char kFromSameKey = 's';
inline constexpr char kFromRowBefore = 'b';

/// The stored rows that have the database's values. Own rows are those that a round wrote last.
enum class StoredCells { kNone, kOwnRows, kAll };

/// `changes` end in kPurgeColumn and a column of gaps, which the result lacks. A row's gaps are
/// empty, or big-endian 16-bit positions among `columns`, and then one of the bytes above. Null if
/// a value is nowhere.
Result<RowStream> FillUnsentCells(const RowBufferPtr& changes, const std::vector<std::string>& key,
                                  const std::set<int>& columns, StoredCells stored,
                                  const Round& round);

}  // namespace parka::postgres
