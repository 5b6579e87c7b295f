// How values are spelled in CSV and JSON output.

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/arrow_types.h"

namespace parka {

/// Appends the value at a row of the array that it was made for, which it keeps alive.
using CellWriter = std::function<void(int64_t row, std::string& out)>;

/// For rows that are not null. Strings are bare, decimals keep their scale, timestamps are UTC
/// without a zone, binary is hex, and nested values are JSON.
CellWriter TextCellWriter(const ArrayPtr& values);

/// The same spellings as JSON values, nulls too.
CellWriter JsonCellWriter(const ArrayPtr& values);

/// Writes each row of the columns as an object.
CellWriter JsonObjectWriter(const arrow::FieldVector& fields, const arrow::ArrayVector& columns);

std::string TextOf(const CellWriter& write, int64_t row);
std::string JsonOfRow(const arrow::RecordBatch& rows, int64_t row);

}  // namespace parka
