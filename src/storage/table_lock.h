// The table's lock, in the forms that Hudi's own writers take too.

#pragma once

#include <arrow/util/cancel.h>

#include <memory>
#include <string>
#include <vector>

#include "base/host.h"
#include "base/text.h"
#include "storage/lease.h"

namespace parka {

inline constexpr const char* kStorageLockPath = ".hoodie/.locks/table_lock.json";

/// A held table lock. Dropping it releases it.
struct TableLock {
  /// Proves against storage that the lock is still held, and for long; kConflict if it was lost.
  /// Called right before publishing.
  Status Confirm() {
    for (const auto& lease : leases) PARKA_TRY(lease->Confirm());
    return Status::OK();
  }
  /// The same for the steps before that, which need not repeat a proof that has just been given.
  Status ConfirmRecently() {
    for (const auto& lease : leases) {
      if (!lease->IsJustProven()) PARKA_TRY(lease->Confirm());
    }
    return Status::OK();
  }
  /// Returns what AcquireTableLock takes as `left_at`.
  std::string Release() {
    leases.resize(1);
    return leases[0]->Release();
  }

  std::vector<std::unique_ptr<Lease>> leases;
  /// By this machine's clock, a moment from which on no other writer has held the lock.
  int64_t taken_ms = 0;
};

/// Waits for the table's lock: Hudi's file-system lock on local disk and its storage-based lock
/// in an object store, unless the `hoodie.write.lock.*` entries of `settings` choose otherwise. It
/// excludes other threads, processes and machines. kConflict when the wait runs out. `left_at` is
/// how the caller left the lock, and saves a request if no one has taken it since.
Result<std::unique_ptr<TableLock>> AcquireTableLock(const StoragePtr& storage,
                                                    const StringMap& settings,
                                                    const std::shared_ptr<Host>& host,
                                                    const arrow::StopToken& stop,
                                                    const std::string& left_at = "");

}  // namespace parka
