// Reading some rows of a row group, by way of only the pages that hold them.

#pragma once

#include <memory>
#include <span>

#include "format/parquet/page_index.h"

namespace parquet {
class ParquetFileReader;
}

namespace parka {

struct PickedRows {
  int row_group = 0;
  std::span<const int> leaves;
  /// Ascending, apart and not empty. They must outlive the reader.
  std::span<const RowRange> ranges;
  /// Up to this many bytes of pages are fetched ahead, in few requests.
  int64_t fetched_ahead = 0;
};

/// A file whose row group has just those rows in the pages of those leaves, so that any decoder
/// can read them. Null if a leaf has no offset index, or a rare encoding. It may throw.
Result<std::unique_ptr<parquet::ParquetFileReader>> OpenPickedRows(
    FilePtr file, const std::shared_ptr<parquet::FileMetaData>& footer, const PageIndex& index,
    const PickedRows& rows);

}  // namespace parka
