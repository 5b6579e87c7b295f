// Reads a leaf of INT96 timestamps as Spark does. Arrow's reader takes the days of distant years
// for unsigned, and drops nanoseconds. Like that reader, it may throw.

#pragma once

#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <deque>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

class Int96Column {
 public:
  /// `file` must outlive the reader.
  Int96Column(parquet::ParquetFileReader& file, const parquet::arrow::SchemaField& leaf,
              bool rounds)
      : file_(file), leaf_(leaf), rounds_(rounds) {}

  /// The microseconds of the leaf array's next slots, null ones too.
  Result<BufferPtr> Next(int64_t slots);

 private:
  Status ReadMore();

  parquet::ParquetFileReader& file_;
  const parquet::arrow::SchemaField& leaf_;
  const bool rounds_;
  std::shared_ptr<parquet::ColumnReader> chunk_;
  int next_group_ = 0;
  int64_t rows_ = 0;
  std::deque<int64_t> ready_;
};

}  // namespace parka
