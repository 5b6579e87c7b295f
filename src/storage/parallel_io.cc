#include "storage/parallel_io.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace parka {
namespace {

constexpr size_t kMostRequestsAtOnce = 64;

// The threads that a task may have for requests of its own, so that nesting does not multiply them.
thread_local size_t request_lanes = 2 * kMostRequestsAtOnce;

}  // namespace

Status RunWaiting(size_t count, const Executor::Task& task) {
  const size_t own_lanes = request_lanes;
  const size_t width = std::clamp<size_t>(count, 1, std::min(own_lanes, kMostRequestsAtOnce));
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t failed_index = count;
  Status failure;
  const auto work = [&] {
    request_lanes = own_lanes / width;
    for (size_t i = next++; i < count; i = next++) {
      Status status = Guarded([&] { return task(i); });
      if (status.ok()) continue;
      next = count;
      const std::scoped_lock guard(mutex);
      if (i < failed_index) failure = std::move(status);
      failed_index = std::min(failed_index, i);
    }
  };
  std::vector<std::thread> helpers;
  helpers.reserve(width);
  try {
    while (helpers.size() + 1 < width && next < count) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
  work();
  request_lanes = own_lanes;
  for (std::thread& helper : helpers) helper.join();
  return failure;
}

Status ForEachRequest(const Storage& storage, const Runtime& runtime, size_t count,
                      const Executor::Task& task) {
  if (!storage.traits().has_slow_requests) return runtime.RunStage("", count, task);
  return RunWaiting(count, [&](size_t i) {
    PARKA_TRY(runtime.CheckStop());
    return task(i);
  });
}

Status Together(const Storage& storage, std::initializer_list<std::function<Status()>> steps) {
  if (storage.traits().has_slow_requests) {
    return RunWaiting(steps.size(), [&](size_t i) { return steps.begin()[i](); });
  }
  for (const auto& step : steps) PARKA_TRY(step());
  return Status::OK();
}

Status SyncTogether(const Storage& storage, const Runtime& runtime,
                    std::initializer_list<std::function<Status()>> steps) {
  if (runtime.executor->threads() == 1) return Together(storage, steps);
  return RunWaiting(steps.size(), [&](size_t i) { return steps.begin()[i](); });
}

}  // namespace parka
