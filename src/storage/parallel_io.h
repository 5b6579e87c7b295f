// Calls that mostly wait for storage, made at once whatever the number of cores.

#pragma once

#include <functional>
#include <initializer_list>

#include "base/runtime.h"
#include "storage/storage.h"

namespace parka {

/// Runs tasks that hold little memory and make a request or a few each. In an object store up to
/// 64 run at once, on threads that only wait; on disk they are a stage on the runtime's threads.
/// As with Executor::Run, none starts after a failure, the error is that of the lowest index, and
/// a task may call this again.
Status ForEachRequest(const Storage& storage, const Runtime& runtime, size_t count,
                      const Executor::Task& task);

/// The same for a few steps of which none depends on another. On disk they run in turn. A stop
/// does not keep them from running.
Status Together(const Storage& storage, std::initializer_list<std::function<Status()>> steps);

/// Together for steps that sync: they overlap on disk too, unless the runtime has one thread.
Status SyncTogether(const Storage& storage, const Runtime& runtime,
                    std::initializer_list<std::function<Status()>> steps);

/// What these do in an object store.
Status RunWaiting(size_t count, const Executor::Task& task);

}  // namespace parka
