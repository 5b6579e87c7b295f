// Fetching parts of a file ahead, in few requests.

#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <vector>

#include "base/error.h"
#include "format/parquet/column_chunk.h"

namespace parka {

using FilePtr = std::shared_ptr<arrow::io::RandomAccessFile>;

/// A request to a store takes as long as the transfer of this much.
inline constexpr int64_t kHoleWorthARequest = 1 << 20;

/// The same file, with `ranges` in memory. Those at most `max_hole` apart are read as one.
Result<FilePtr> HoldRanges(FilePtr file, std::vector<ByteRange> ranges, int64_t max_hole);

/// All of the range, or kCorrupt.
Result<BufferPtr> ReadWholeRange(arrow::io::RandomAccessFile& file, ByteRange range);

}  // namespace parka
