// New files that must follow their instant and markers, written while those are being synced.

#pragma once

#include <functional>
#include <memory>

#include "base/runtime.h"
#include "storage/background.h"
#include "storage/storage.h"

namespace parka {

/// Whether a commit goes on with its work while it waits for a disk.
bool WorksDuringSyncs(const Storage& storage, const Runtime& runtime);

/// ForEachRequest for deletions. On a disk they mostly wait too, while it frees the blocks.
Status ForEachDeletion(const Storage& storage, const Runtime& runtime, size_t count,
                       const Executor::Task& task);

/// Where WorksDuringSyncs, a small file stays in memory until it is closed, and is then created,
/// written and synced on a thread that only waits. Any other goes through a BackgroundCloser.
/// Thread-safe. Dropping it waits.
class DeferredFiles {
 public:
  using Creator = BackgroundCloser::Creator;

  DeferredFiles(const Storage& storage, const Runtime& runtime);
  DeferredFiles(const DeferredFiles&) = delete;
  DeferredFiles& operator=(const DeferredFiles&) = delete;
  ~DeferredFiles() { std::ignore = Wait(); }

  /// No file is created until `step` has succeeded. At most once, and before the first file.
  Status After(std::function<Status()> step);
  Creator Around(Creator create) const;

  /// Both give the first failure so far. After the second, the closed files are durable.
  Status WaitUntilReadable();
  Status Wait();

 private:
  class Queue;
  class Output;

  BackgroundCloser closer_;
  /// Null unless WorksDuringSyncs.
  std::shared_ptr<Queue> queue_;
};

}  // namespace parka
