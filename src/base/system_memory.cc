#include "base/system_memory.h"

#include <arrow/buffer.h>
#include <arrow/memory_pool.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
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

int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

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

void HeapWatch::Check() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  const Clock::time_point start = Clock::now();
  if (start < due_) return;
  const int64_t bytes = ResidentBytes();
  if (first_bytes_ == 0) first_bytes_ = bytes;
  if (bytes - first_bytes_ > most_growth_) malloc_trim(0);
  // The heap may be that of a large Python program.
  due_ = start + std::max<Clock::duration>(kPeriod, 5 * (Clock::now() - start));
}

}  // namespace parka
