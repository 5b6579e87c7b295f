// What a database's changes leave out, and where to find it.
//
// PostgreSQL does not log a large value that an update leaves alone, and Debezium sends a stand-in.
// Snapshots and deletes may come without their ordering value. Both are taken from the row's
// earlier version before anything is stored, so that every reader of the table sees whole rows.

#pragma once

#include "ingest/round.h"

namespace parka {

inline constexpr std::string_view kUnsentValue = "__debezium_unavailable_value";

/// Tells the rows that hold the stand-in, in whatever form their type gives it. Null if the type
/// has none.
RowTest UnsentTest(const ArrayPtr& values);

struct MissingValues {
  bool is_postgres = false;
  /// For most arrays the stand-in is null. Where the array was long, that is to be refused, or the
  /// old value kept, or null stored: "refuse", "keep" or "null".
  std::string null_arrays;
};

/// A row whose value is nowhere is a bad record. Null if no rows are left.
Result<RowStream> FillMissingValues(const MissingValues& settings, const RowStream& rows,
                                    Round& round);

/// Makes bad records of the rows from whose stand-in `transform` would compute something. Null if
/// no rows are left.
Result<RowStream> GuardMissingValues(const RowStream& rows, Round& round,
                                     const std::function<Result<RowStream>(RowStream)>& transform);

}  // namespace parka
