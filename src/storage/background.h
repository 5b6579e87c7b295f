// Transfers that go on while their caller works, within the process's allowance for them.

#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/runtime.h"
#include "storage/storage.h"

namespace parka {

/// Runs work that returns a Status or a Result on a thread that only waits. Dropping the future
/// waits for it.
template <typename Work>
auto InBackground(Work work) {
  return std::async([work = std::move(work)]() mutable {
    std::optional<decltype(work())> result;
    const Status thrown = Guarded([&] {
      result.emplace(work());
      return Status::OK();
    });
    return result ? *std::move(result) : thrown;
  });
}

/// Sets how many bytes the process may hold for reads ahead and for uploads that are under way.
void LimitTransfers(int64_t bytes);
/// A share of that, for as long as the result lives. Null if there is no room, and the caller must
/// then do the transfer itself, when it is due.
std::shared_ptr<void> TryReserveTransfer(int64_t bytes);

/// Closes new files in the background, so that their syncs or uploads overlap each other and the
/// next task. Thread-safe. Dropping it waits, and closes any later file at once.
class BackgroundCloser {
 public:
  using Stream = std::shared_ptr<arrow::io::OutputStream>;
  using Creator = std::function<Result<Stream>(const std::string& path)>;

  /// On disk, a runtime of one thread closes each file at once.
  BackgroundCloser(const Storage& storage, const Runtime& runtime);
  BackgroundCloser(const BackgroundCloser&) = delete;
  BackgroundCloser& operator=(const BackgroundCloser&) = delete;
  ~BackgroundCloser() { std::ignore = Wait(); }

  /// The files of the result are neither durable nor readable until Wait has succeeded.
  Creator Around(Creator create) const;
  /// The first failure of any Close.
  Status Wait();

 private:
  struct Queue;
  class Output;

  std::shared_ptr<Queue> queue_;
};

}  // namespace parka
