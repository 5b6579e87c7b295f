#include "base/system_memory.h"

#include <arrow/buffer.h>
#include <arrow/memory_pool.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cstring>
#include <memory>

namespace parka {
namespace {

class MappedCopy final : public arrow::Buffer {
 public:
  MappedCopy(void* pages, const arrow::Buffer& bytes)
      : Buffer(static_cast<const uint8_t*>(pages), bytes.size()), pages_(pages) {
    std::memcpy(pages, bytes.data(), bytes.size());
  }
  ~MappedCopy() override { munmap(pages_, size()); }

 private:
  void* const pages_;
};

}  // namespace

Result<BufferPtr> LastingCopy(const arrow::Buffer& bytes) {
  constexpr int64_t kBytesWorthAMapping = 128 << 10;
  if (bytes.size() >= kBytesWorthAMapping) {
    void* pages = mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pages != MAP_FAILED) return std::make_shared<MappedCopy>(pages, bytes);
  }
  return bytes.CopySlice(0, bytes.size());
}

void ReturnFreedMemory() {
  arrow::default_memory_pool()->ReleaseUnused();
  malloc_trim(0);
}

}  // namespace parka
