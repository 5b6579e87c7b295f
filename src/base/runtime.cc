#include "base/runtime.h"

#include <algorithm>
#include <cstdlib>

#include "base/process_limits.h"

namespace parka {
namespace {

constexpr int64_t kMiB = 1 << 20;

// What a thread needs besides its rows: codec state, pages and a part of an upload.
constexpr int64_t kOverheadPerThread = 24 * kMiB;
constexpr int64_t kUnaccountedBytes = 192 * kMiB;

}  // namespace

// The upper bound keeps a task's string columns far from Arrow's 2 GiB offsets.
int64_t MemoryBudget::task_bytes() const {
  const int64_t tasks = int64_t{threads_} * std::max(1, use_->jobs.load());
  return std::clamp<int64_t>(for_rows() / (tasks * 10), 1024, 128 * kMiB);
}

int64_t MemoryBudget::cache_bytes() const { return std::clamp(limit_ / 16, 4 * kMiB, 256 * kMiB); }

std::shared_ptr<void> MemoryBudget::Count(std::atomic<int> MemoryUse::* counter) {
  ++(*use_.*counter);
  return {use_.get(), [use = use_, counter](void*) { --(*use.*counter); }};
}

bool MemoryBudget::TryReserve(int64_t bytes) {
  if (use_->reserved.fetch_add(bytes) + bytes <= for_rows() / 5 * 2) return true;
  Release(bytes);
  return false;
}

Status Runtime::CheckStop() const {
  // Every long loop comes by here.
  memory->heap().Check();
  return stop.IsStopRequested() ? Cancelled("interrupted") : Status::OK();
}

void Runtime::Warn(const std::string& message) const {
  if (on_warning) on_warning(message);
}

Status Runtime::RunStage(const std::string& name, size_t count, const Executor::Task& task) const {
  std::atomic<int64_t> done = 0;
  return executor->Run(count, [&](size_t index) {
    PARKA_TRY(CheckStop());
    PARKA_TRY(task(index));
    if (on_progress && !name.empty()) on_progress(name, ++done, static_cast<int64_t>(count));
    return Status::OK();
  });
}

Result<RuntimePtr> MakeRuntime(const Options& options, std::shared_ptr<Host> host,
                               const Resources& resources) {
  if (options.threads < 0 || options.memory_bytes < 0) {
    return Usage("threads and memory must not be negative");
  }
  const ProcessLimits available = AvailableResources();
  const int64_t limit =
      options.memory_bytes > 0 ? options.memory_bytes : available.memory_bytes / 2;
  const auto threads =
      static_cast<int>(std::min<int64_t>(options.threads > 0 ? options.threads : available.cores,
                                         (limit / 4 + kUnaccountedBytes) / kOverheadPerThread));
  std::string spill_folder = options.spill_folder;
  if (spill_folder.empty()) {
    const char* temporary = std::getenv("TMPDIR");
    spill_folder = temporary != nullptr && *temporary != '\0' ? temporary : "/tmp";
  }
  return std::make_shared<const Runtime>(
      Runtime{std::move(host), MakeThreadExecutor(threads, resources.threads),
              std::make_shared<MemoryBudget>(limit, threads, resources.memory), resources.cache,
              std::move(spill_folder), options.stop, options.on_warning, options.on_progress});
}

}  // namespace parka
