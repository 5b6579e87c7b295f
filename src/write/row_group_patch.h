// The updates of one row group of a base file, applied a column at a time.

#pragma once

#include <vector>

#include "write/slice_copier.h"

namespace parka {

/// Merges only the rows that meet a change. No change may delete a row. Columns are carried ones.
class RowGroupPatch {
 public:
  RowGroupPatch(const WriteContext& context, const ParquetReader& file, int row_group)
      : context_(context), file_(file), row_group_(row_group) {}

  /// Applies the logs' changes, which may be null, and then a write's own.
  Status Merge(const PositionedChanges* logged, const CopyOptions& options);

  /// The column with its unchanged pages copied. Empty if it must be decoded. Thread-safe.
  Result<EncodedColumn> Copy(int column) const;
  /// Adds the new values of all rows to those columns of `parts`.
  Status Decode(const std::vector<int>& columns, std::vector<arrow::ArrayVector>& parts) const;

 private:
  /// The changes to a range of positions.
  struct Changes {
    BatchPtr logged;
    BatchPtr incoming;
    /// Of either, ascending.
    std::vector<int64_t> positions;
  };
  struct Merged {
    MergedRows rows;
    /// Of the rows that are no longer the stored ones.
    std::vector<Version> versions;
  };

  Result<std::vector<Changes>> Collect(const PositionedChanges* logged,
                                       const CopyOptions& options) const;
  std::vector<int> ColumnsToWeigh(const std::vector<Changes>& changes, bool captures) const;
  /// Columns other than these hold nulls.
  Result<BatchPtr> StoredRows(const std::vector<Changes>& changes,
                              const std::vector<int>& columns) const;
  Result<ParquetReader::Selection> Select(const std::vector<int>& columns) const;
  /// An update cannot change a key.
  bool IsKey(int column) const {
    return column == kRecordKey || column == context_.key_field_column;
  }
  Result<arrow::ArrayVector> NewValues(int column) const;

  const WriteContext& context_;
  const ParquetReader& file_;
  const int row_group_;
  std::vector<Merged> merged_;
  /// Those of all `versions`, within the row group.
  std::vector<int64_t> rows_;
};

}  // namespace parka
