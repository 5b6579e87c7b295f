// Decoding one row group of a Parquet file.

#pragma once

#include <parquet/type_fwd.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "format/parquet/column_decoder.h"
#include "types/legacy_calendar.h"

namespace parka {

/// Reads the columns of one row group with parka's own decoders where it can, and else with
/// Arrow's general reader. Like that reader, it may throw. Dates and timestamps come in the
/// Gregorian calendar, whichever the file is in.
class RowGroupReader {
 public:
  /// `columns` are top-level ones, in the file's order. `file` must outlive the reader, serve no
  /// other meanwhile, and do no buffering ahead of its own.
  static Result<RowGroupReader> Open(parquet::arrow::FileReader& file, int row_group,
                                     std::span<const int> columns, int64_t first_row = 0);

  /// At most that many rows, and about that many bytes where a dictionary hides how long values
  /// are. Null at the end.
  Result<BatchPtr> Next(int64_t rows, int64_t bytes = int64_t{32} << 20);

 private:
  /// Null without general columns.
  Result<BatchPtr> NextGeneral(int64_t rows);

  parquet::arrow::FileReader* file_ = nullptr;
  SchemaPtr schema_;
  int64_t rows_left_ = 0;
  /// The sum over `own_`.
  int64_t hidden_row_bytes_ = 0;
  /// General columns of text are measured as they are read, from a small first batch.
  int64_t general_rows_ = INT64_MAX;
  int64_t general_row_bytes_ = 0;
  /// Null for the columns of `general_`.
  std::vector<std::unique_ptr<ColumnDecoder>> own_;
  std::shared_ptr<arrow::RecordBatchReader> general_;
  std::optional<LegacyCalendar> calendar_;
  std::vector<bool> int96_leaves_;
};

}  // namespace parka
