// Which rows an erase is about: those of a predicate, or the bad records that hold its values.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "merge/table_state.h"
#include "parka/filter.h"

namespace parka {

struct ErasedRows {
  /// The stored columns that `find` reads.
  std::vector<std::string> columns;
  /// The matching rows of a batch that has those columns, in order. Thread-safe.
  std::function<Result<std::vector<int32_t>>(const arrow::RecordBatch& rows)> find;
  /// Record keys that are to go even where no row is left of them, as in a logged delete.
  std::vector<std::string> keys;
};
using ErasedRowsBinder = std::function<Result<ErasedRows>(const TableSchema& schema)>;

ErasedRowsBinder RowsMatching(const Filter& where, const TableConfig& config);

/// By column, the few values of which every matching row has one.
using NamedValues = std::map<std::string, std::vector<std::string>>;
Result<NamedValues> ValuesNamedBy(const Filter& where, const TableSchema& schema);

/// For an error table. A JSON record matches if it gives each column one of its values, at any
/// depth. Any other record does if it holds one value of each column as a whole word.
ErasedRowsBinder BadRecordsHolding(NamedValues values);

}  // namespace parka
