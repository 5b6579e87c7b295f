// Bringing a table's catalogs in line with it.

#pragma once

#include <string>
#include <vector>

#include "merge/table_state.h"
#include "parka/results.h"

namespace parka {

struct SyncRequest {
  /// Compares every partition, and not only those that commits have changed since the last sync.
  bool full = false;
  bool dry_run = false;
  /// The write that has just completed, if any.
  std::string commit;
};

/// Does nothing if sync is off. Any failure is kSyncFailed.
Result<std::vector<CatalogChange>> SyncCatalogs(const TableState& table,
                                                const SyncRequest& request);

/// Hive's statements for all that a first sync would register. It asks no catalog.
Result<std::vector<std::string>> RegisteringStatements(const TableState& table);

}  // namespace parka
