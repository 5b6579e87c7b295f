// Which blocks of a slice's logs a snapshot sees, and in which order.

#pragma once

#include <vector>

#include "base/runtime.h"
#include "format/hudi/log_block.h"
#include "storage/storage.h"
#include "timeline/file_slice.h"

namespace parka {

/// A log file to read blocks from.
struct LogSource {
  std::string path;
  int64_t size = 0;
  /// The whole of a small file, fetched once.
  BufferPtr content;

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(Storage& storage) const;
};

struct SelectedBlock {
  std::shared_ptr<const LogSource> source;
  LogBlock block;
};

/// The data and delete blocks of a slice that count, in the order in which they apply. Bytes that
/// were committed and are now torn are an error; other torn blocks are skipped. Up to `cache_bytes`
/// of small or remote logs stay in memory. With a `runtime`, those are fetched at once.
Result<std::vector<SelectedBlock>> SelectLogBlocks(Storage& storage, const FileSlice& slice,
                                                   const Visibility& visibility,
                                                   int64_t cache_bytes,
                                                   const Runtime* runtime = nullptr);

}  // namespace parka
