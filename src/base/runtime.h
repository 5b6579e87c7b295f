// What one call runs on: its share of the threads, the memory and the cache, and its caller's
// hooks.

#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/cache.h"
#include "base/executor.h"
#include "base/host.h"
#include "base/system_memory.h"
#include "parka/options.h"

namespace parka {

class Cluster;

/// What the calls of a process hold between them.
struct MemoryUse {
  std::atomic<int64_t> reserved = 0;
  /// The writes, services and scans that are under way.
  std::atomic<int> jobs = 0;
  /// The SQL statements whose DuckDB is at work.
  std::atomic<int> queries = 0;
};

/// One call's limit on the memory that all calls use. While SQL statements run, their DuckDBs share
/// one half. Two fifths of what is left are for rows that wait between stages, and spill beyond
/// that. Each running task holds a few times `task_bytes`.
class MemoryBudget {
 public:
  MemoryBudget(int64_t limit, int threads, std::shared_ptr<MemoryUse> use)
      : limit_(limit), threads_(threads), use_(std::move(use)), heap_(limit + (64 << 20)) {}

  int64_t limit() const { return limit_; }
  /// How many bytes of rows a task should load at once. It shrinks while other jobs run.
  int64_t task_bytes() const;
  int64_t cache_bytes() const;
  /// What the DuckDB of one running statement may hold.
  int64_t query_bytes() const { return limit_ / 2 / std::max(1, use_->queries.load()); }

  /// Counts a job as under way for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> CountJob() { return Count(&MemoryUse::jobs); }
  [[nodiscard]] std::shared_ptr<void> CountQuery() { return Count(&MemoryUse::queries); }

  bool TryReserve(int64_t bytes);
  void Release(int64_t bytes) { use_->reserved -= bytes; }
  HeapWatch& heap() { return heap_; }

 private:
  std::shared_ptr<void> Count(std::atomic<int> MemoryUse::* counter);
  int64_t for_rows() const { return use_->queries > 0 ? limit_ / 2 : limit_; }

  const int64_t limit_;
  const int threads_;
  const std::shared_ptr<MemoryUse> use_;
  HeapWatch heap_;
};

/// What the runtimes of one engine share.
struct Resources {
  std::shared_ptr<ThreadPool> threads = MakeThreadPool();
  std::shared_ptr<MemoryUse> memory = std::make_shared<MemoryUse>();
  std::shared_ptr<Cache> cache = std::make_shared<Cache>();
};

/// Cheap to copy. The copies share their threads and memory.
struct Runtime {
  std::shared_ptr<Host> host;
  std::shared_ptr<Executor> executor;
  std::shared_ptr<MemoryBudget> memory;
  std::shared_ptr<Cache> cache;
  std::string spill_folder;
  arrow::StopToken stop;
  std::function<void(const std::string&)> on_warning;
  std::function<void(const std::string&, int64_t, int64_t)> on_progress;
  /// Where the tasks of a job run. Null means this process's threads.
  std::shared_ptr<Cluster> cluster;

  Status CheckStop() const;
  void Warn(const std::string& message) const;

  /// Runs tasks on the executor, stopping on request. A stage with a name reports its progress.
  Status RunStage(const std::string& name, size_t count, const Executor::Task& task) const;
};
using RuntimePtr = std::shared_ptr<const Runtime>;

/// Engine::RuntimeFor calls it with the resources of the process.
Result<RuntimePtr> MakeRuntime(const Options& options, std::shared_ptr<Host> host,
                               const Resources& resources = {});

}  // namespace parka
