// Between Arrow's values and the bounds that the metadata table stores.

#pragma once

#include <map>
#include <optional>

#include "base/arrow_types.h"
#include "expr/predicate.h"
#include "metadata/records.h"

namespace parka {

/// In Arrow's units. NaN is the greatest number. Long text is cut to bounds that still enclose it.
ColumnRange RangeOf(const arrow::Array& values);

/// What a log's writer saw of its records, so that indexing need not read the file again.
struct FileSummary {
  std::map<std::string, ColumnRange> columns;

  /// Only the columns that are likely to be indexed.
  void Add(const arrow::RecordBatch& stored_rows);
};
inline constexpr int kDefaultStatsColumns = 32;

/// Empty for a type that an index of that version cannot describe.
std::optional<BoundType> BoundTypeOf(const arrow::DataType& type, int index_version);

/// `range` is in Arrow's units. The type must have a BoundTypeOf.
ColumnStats StatsOf(std::string file, std::string column, ColumnRange range,
                    const arrow::DataType& type, int index_version);

/// Whether the record's bounds are in the units of `expected`, and so can be joined with others.
bool HasBoundsOf(const ColumnStats& stats, const BoundType& expected);

/// Joins the records of several files. Bounds in other units than `into`'s make them unknown.
void Widen(ColumnStats& into, const ColumnStats& stats);

/// Whether the bounds of `outer` enclose those of `inner`.
bool Encloses(const ColumnRange& outer, const ColumnRange& inner);
/// False for bounds of text that Java and Parquet would order differently. Readers ignore those.
bool HasPlainOrder(const ColumnRange& range);

/// What can be relied on, of some records together, to skip rows of a column whose type is now
/// `type`.
ColumnBounds DependableBounds(std::span<const ColumnStats> parts, const TypePtr& type);

}  // namespace parka
