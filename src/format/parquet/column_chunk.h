// Parquet columns as encoded bytes, which pass from file to file without being decoded.

#pragma once

#include <parquet/type_fwd.h>

#include <memory>
#include <vector>

#include "base/arrow_types.h"

namespace parka {

/// The compressed pages of one Parquet leaf column, with the footer that describes them. They can
/// go into another file as they are.
struct ColumnChunk {
  std::shared_ptr<const parquet::FileMetaData> footer;
  int row_group = 0;
  int leaf = 0;
  BufferPtr bytes;
};

/// A top-level column of one row group: a chunk for each of its leaves.
using EncodedColumn = std::vector<ColumnChunk>;

struct ByteRange {
  int64_t offset = 0;
  int64_t size = 0;
};

/// Where the chunk lies in the file that `footer` describes.
ByteRange ChunkRange(const parquet::FileMetaData& footer, int row_group, int leaf);
/// Those of a file that holds one column of one row group.
EncodedColumn ChunksOf(const std::shared_ptr<const parquet::FileMetaData>& footer,
                       const BufferPtr& file);

}  // namespace parka
