// One call's way to a table's timeline, and to what the engine remembers of the table.

#pragma once

#include <memory>

#include "base/runtime.h"
#include "timeline/commit_metadata.h"
#include "timeline/retention_plans.h"
#include "timeline/rewrite_plans.h"
#include "timeline/rollback_plan.h"
#include "timeline/timeline.h"

namespace parka {

/// A pending compaction, log compaction or clustering.
struct PendingService {
  Instant instant;
  /// kClustering also for version 6, which requests it as a replacecommit.
  Action kind;
  std::vector<PlannedSlice> slices;
};

/// Reads and writes one table's `.hoodie` folder. Immutable and thread-safe.
///
/// The timeline is always listed afresh, with the caller's own storage client. Everything else may
/// come from the cache, under a stamp that is derived from that listing.
class MetaClient {
 public:
  MetaClient(StoragePtr storage, RuntimePtr runtime, TableConfig config)
      : storage_(std::move(storage)), runtime_(std::move(runtime)), config_(std::move(config)) {}

  Storage& storage() const { return *storage_; }
  const StoragePtr& shared_storage() const { return storage_; }
  const Runtime& runtime() const { return *runtime_; }
  const RuntimePtr& shared_runtime() const { return runtime_; }
  const TableConfig& config() const { return config_; }

  Result<Timeline> LoadTimeline(const Timeline::Prefetch& prefetch = {}) const;
  std::string PathOf(const Instant& instant, State state) const;

  /// The metadata of completed writes, active or archived.
  Result<std::vector<CommitMetadataPtr>> Commits(const std::vector<Instant>& writes) const;
  Result<CommitMetadataPtr> Commit(const Instant& write) const;

  /// At least the instants that had been archived when `timeline` was loaded, by requested time.
  Result<std::shared_ptr<const std::vector<Instant>>> History(const Timeline& timeline) const;

  /// Empty if the instant is no compaction, log compaction or clustering.
  Result<std::optional<PendingService>> ReadService(const Instant& instant) const;
  Result<std::vector<PendingService>> PendingServices(const Timeline& timeline) const;

  /// What a clean deletes, whether or not it has completed.
  Result<CleanPlan> ReadClean(const Instant& clean) const;

  /// Decodes an instant's file, naming it in errors.
  template <typename Decode>
  auto Read(const Instant& instant, State state, Decode decode) const
      -> decltype(decode(std::string_view())) {
    const std::string path = PathOf(instant, state);
    PARKA_ASSIGN(const VersionedFile file, storage_->Read(path));
    return InFile(decode(file.content), storage_->PathOf(path));
  }

  /// Creates the file of the instant's state, which must not exist.
  Status Publish(const Instant& instant, std::string_view content) const;

  /// Null unless the cache holds the table's `name` under this stamp. Each name has one type.
  template <typename T>
  std::shared_ptr<const T> Recall(std::string_view name, Stamp stamp) const {
    return std::static_pointer_cast<const T>(runtime_->cache->Find(CacheName(name), stamp));
  }
  void Remember(std::string_view name, Stamp stamp, Cache::Value value, int64_t bytes) const;

  /// The two together. `load` returns a Result<T>, and `size` the bytes of a T. Errors are not
  /// kept.
  template <typename T, typename Load, typename Size>
  Result<std::shared_ptr<const T>> Cached(std::string_view name, Stamp stamp, const Load& load,
                                          const Size& size) const {
    if (auto known = Recall<T>(name, stamp)) return known;
    PARKA_ASSIGN(T loaded, load());
    const auto value = std::make_shared<const T>(std::move(loaded));
    Remember(name, stamp, value, size(*value));
    return value;
  }

 private:
  std::string CacheName(std::string_view name) const;

  const StoragePtr storage_;
  const RuntimePtr runtime_;
  const TableConfig config_;
};
using MetaClientPtr = std::shared_ptr<const MetaClient>;

}  // namespace parka
