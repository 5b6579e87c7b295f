// zstd with a context that each thread keeps. Arrow makes one for every page, which costs as much
// as a short page does.

#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string_view>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

Status CompressZstd(std::string_view bytes, int level, arrow::ResizableBuffer& out);
/// kCorrupt unless that gives just `size` bytes.
Result<BufferPtr> DecompressZstd(std::string_view bytes, int64_t size);

}  // namespace parka
