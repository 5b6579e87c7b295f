#include "format/parquet/zstd_pages.h"

#include <arrow/buffer.h>
#include <zstd.h>

#include <memory>

namespace parka {

Status CompressZstd(std::string_view bytes, int level, arrow::ResizableBuffer& out) {
  thread_local std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(nullptr, ZSTD_freeCCtx);
  if (!context) context.reset(ZSTD_createCCtx());
  if (!context) return Status::OutOfMemory("no room to compress a page");
  const size_t room = ZSTD_compressBound(bytes.size());
  PARKA_TRY(out.Resize(static_cast<int64_t>(room), /*shrink_to_fit=*/false));
  const size_t size =
      ZSTD_compressCCtx(context.get(), out.mutable_data(), room, bytes.data(), bytes.size(), level);
  if (ZSTD_isError(size) != 0) {
    return InternalError(ZSTD_getErrorName(size));
  }
  return out.Resize(static_cast<int64_t>(size), /*shrink_to_fit=*/false);
}

Result<BufferPtr> DecompressZstd(std::string_view bytes, int64_t size) {
  thread_local std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(nullptr, ZSTD_freeDCtx);
  if (!context) context.reset(ZSTD_createDCtx());
  if (!context) return Status::OutOfMemory("no room to decompress a page");
  PARKA_ASSIGN(BufferPtr out, arrow::AllocateBuffer(size));
  const size_t made =
      ZSTD_decompressDCtx(context.get(), out->mutable_data(), size, bytes.data(), bytes.size());
  if (ZSTD_isError(made) != 0) return Corrupt("a page is damaged: {}", ZSTD_getErrorName(made));
  if (made != static_cast<size_t>(size)) return Corrupt("a page is shorter than its header says");
  return out;
}

}  // namespace parka
