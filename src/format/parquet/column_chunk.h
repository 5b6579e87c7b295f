// Parquet columns as encoded bytes, which pass from file to file without being decoded.

#pragma once

#include <parquet/type_fwd.h>

#include <memory>
#include <vector>

#include "base/arrow_types.h"

namespace parka {

struct EncodedLeaf;
using EncodedLeafPtr = std::shared_ptr<const EncodedLeaf>;

/// A top-level column of one row group: a chunk for each of its leaves.
using EncodedColumn = std::vector<EncodedLeafPtr>;

struct ByteRange {
  int64_t offset = 0;
  int64_t size = 0;
};

/// Some rows of a row group.
struct RowRange {
  int64_t begin = 0;
  int64_t end = 0;
};

/// Where the chunk lies in the file that `footer` describes.
ByteRange ChunkRange(const parquet::FileMetaData& footer, int row_group, int leaf);

}  // namespace parka
