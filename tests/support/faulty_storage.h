#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "storage/storage.h"

namespace parka::test {

enum class Fault {
  kFailBefore,  ///< The call fails and has no effect.
  kFailAfter,   ///< The call takes effect, then reports failure.
  kCrash,       ///< The call and all later ones fail and have no effect.
};

struct StorageCall {
  /// A method of Storage; or "Write", "Close" or "ReadAt" of one of its files.
  std::string operation;
  std::string path;

  bool changes_storage() const;
};

/// Counts the calls to a Storage, from 0, and injects kIo errors. Create it with make_shared.
/// Every Write and Close of an output stream is a call, and so is every read of an open file.
class FaultyStorage final : public Storage, public std::enable_shared_from_this<FaultyStorage> {
 public:
  using Matcher = std::function<bool(const StorageCall&)>;

  explicit FaultyStorage(StoragePtr inner) : inner_(std::move(inner)) {}

  void FailAt(int64_t call, Fault fault);
  /// At the first later call that matches.
  void FailAt(Matcher matches, Fault fault);
  /// Runs `hook` once, on the caller's thread, before the call. The hook may use this storage.
  void Before(int64_t call, std::function<void()> hook);
  void Before(Matcher matches, std::function<void()> hook);
  /// All later calls fail.
  void Crash();

  /// Matches calls of `operation` whose path holds `path_part`.
  static Matcher Call(std::string operation, std::string path_part = "");

  int64_t call_count() const;
  std::vector<StorageCall> calls() const;
  /// Whether any call has been made to fail.
  bool fired() const;

  const std::string& root() const override { return inner_->root(); }
  const StorageTraits& traits() const override { return inner_->traits(); }
  Result<std::vector<FileInfo>> List(const std::string& folder) override;
  Result<std::vector<FileInfo>> ListSparingly(const std::string& folder,
                                              const NameFilter& needs_details) override;
  Result<std::optional<FileInfo>> Stat(const std::string& path) override;
  Result<VersionedFile> Read(const std::string& path) override;
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path,
                                                            int64_t size) override;
  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path) override;
  Status Put(const std::string& path, std::string_view content, Durability durability) override;
  Result<std::string> PutIfAbsent(const std::string& path, std::string_view content,
                                  Durability durability) override;
  Result<std::string> PutIfMatch(const std::string& path, std::string_view content,
                                 const std::string& version) override;
  Status Delete(const std::string& path, Durability durability) override;
  Status DeleteIfMatch(const std::string& path, const std::string& version) override;
  Status DeleteFolder(const std::string& folder) override;
  Status CreateFolder(const std::string& folder) override;

 private:
  class Input;
  class Output;
  struct Trigger {
    int64_t call = -1;
    Matcher matches;
    std::optional<Fault> fault;
    std::function<void()> hook;
  };

  void Add(Trigger trigger);
  /// Records the call, runs its hooks and returns its fault.
  std::optional<Fault> Enter(const StorageCall& call);
  template <typename Action>
  auto Run(const char* operation, const std::string& path, Action action) -> decltype(action());

  const StoragePtr inner_;
  mutable std::mutex mutex_;
  std::vector<StorageCall> calls_;
  std::vector<Trigger> triggers_;
  bool crashed_ = false;
  bool fired_ = false;
};

}  // namespace parka::test
