// The syncs that commits have made due, for a caller who must not fail halfway because of one.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "catalog/sync.h"

namespace parka {

class TableHandle;

/// Not thread-safe.
class DueSyncs {
 public:
  void Add(const std::shared_ptr<const TableHandle>& table, const SyncRequest& request);
  /// Those that fail stay due.
  Status Run();
  /// For a loop that goes on. After a failure, it leaves the catalog alone for a while.
  void RunOrWarn(const Runtime& runtime);
  void Clear() { due_.clear(); }

 private:
  std::map<std::string, std::pair<std::shared_ptr<const TableHandle>, SyncRequest>> due_;
  int64_t pause_ms_ = 0;
  int64_t resume_ms_ = 0;
};

}  // namespace parka
