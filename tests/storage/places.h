#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <thread>

#include "storage/storage.h"
#include "support/check.h"
#include "support/stores.h"

namespace parka::test {

inline constexpr Durability kSynced = Durability::kSynced;

/// A suite that runs in an empty folder on disk and in each store.
class InEachPlace : public testing::TestWithParam<std::string> {
 protected:
  TempFolder folder_;
  const std::string uri_ = GetParam() == "Disk" ? folder_ / "table" : FreshUri(GetParam());
  const StoragePtr storage_ = Must(OpenStorage(uri_));
};

inline std::vector<std::string> Places() {
  std::vector<std::string> places = Stores();
  places.emplace_back("Disk");
  return places;
}

#define PARKA_IN(suite, places)                                \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(places), \
                           [](const auto& place) { return place.param; })

inline void OnThreads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&work, i] { EXPECT_NO_THROW(work(i)); });
  }
}

/// Runs `work` in a child process, which exits with 1 if it throws.
inline pid_t InChild(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    work();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    _exit(1);
  }
  _exit(0);
}

/// The exit code, or minus the signal.
inline int WaitFor(pid_t child) {
  int status = 0;
  if (waitpid(child, &status, 0) != child) throw std::runtime_error("no such child");
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/// Bytes that differ with their offset.
inline std::string Pattern(size_t size) {
  std::string block;
  for (int i = 0; i < 10'007; ++i) block += static_cast<char>(i * 31 + i / 251);
  std::string bytes;
  while (bytes.size() < size) bytes += block;
  bytes.resize(size);
  return bytes;
}

}  // namespace parka::test
