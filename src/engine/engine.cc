#include "engine/engine.h"

#include <unistd.h>

#include <algorithm>

#include "storage/background.h"

namespace parka {
namespace {

// A task that waits for a store leaves its core to another. More threads make each task's share of
// the memory smaller, so they come only where that stays ample.
int ThreadsForStore(const Runtime& by_cores) {
  constexpr int64_t kMostThreads = 16;
  constexpr int64_t kMemoryPerThread = 256 << 20;
  const int64_t affordable = std::min(kMostThreads, by_cores.memory->limit() / kMemoryPerThread);
  return std::max(by_cores.executor->threads(), static_cast<int>(affordable));
}

}  // namespace

struct Engine::ProcessResources : Resources {
  const pid_t owner = getpid();
};

Engine& Engine::OfProcess() {
  static auto* const engine = new Engine(SystemHost());
  return *engine;
}

Engine::Engine(std::shared_ptr<Host> host, StorageOpener open)
    : host_(std::move(host)), open_(std::move(open)), resources_(new ProcessResources) {}

Engine::~Engine() { delete resources_.load(); }

Result<RuntimePtr> Engine::RuntimeFor(const Options& options) {
  // A fork leaves the threads behind, and their locks held. So the child abandons what it has
  // inherited, without destroying it.
  if (ProcessResources* inherited = resources_; inherited->owner != getpid()) {
    auto* const own = new ProcessResources;
    if (!resources_.compare_exchange_strong(inherited, own)) delete own;
  }
  PARKA_ASSIGN(RuntimePtr runtime, MakeRuntime(options, host_, *resources_));
  LimitTransfers(runtime->memory->limit() / 16);
  return runtime;
}

Result<std::shared_ptr<TableHandle>> Engine::Open(const std::string& uri, const Options& options,
                                                  bool creates, std::shared_ptr<Cluster> cluster) {
  PARKA_ASSIGN(StoragePtr storage, StorageAt(uri));
  PARKA_ASSIGN(RuntimePtr share, RuntimeFor(options));
  if (storage->traits().has_slow_requests && options.threads == 0) {
    Options wider = options;
    wider.threads = ThreadsForStore(*share);
    PARKA_ASSIGN(share, RuntimeFor(wider));
  }
  auto runtime = std::make_shared<Runtime>(*share);
  runtime->cluster = std::move(cluster);
  return TableHandle::Make(std::move(storage), std::move(runtime), options, creates);
}

}  // namespace parka
