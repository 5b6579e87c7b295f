// The table's lock, in the forms that Hudi's own writers take too.

#pragma once

#include <arrow/util/cancel.h>

#include <memory>

#include "base/host.h"
#include "base/text.h"
#include "storage/lease.h"

namespace parka {

/// A held table lock. Dropping it releases it.
struct TableLock {
  /// Proves against storage that the lock is still held and extends its lease; kConflict if it
  /// was lost. Called right before publishing.
  Status Confirm() {
    for (const auto& lease : leases) PARKA_TRY(lease->Renew());
    return Status::OK();
  }

  std::vector<std::unique_ptr<Lease>> leases;
};

/// Waits for the table's lock: Hudi's file-system lock on local disk and its storage-based lock
/// in an object store, unless the `hoodie.write.lock.*` entries of `settings` choose otherwise. It
/// excludes other threads, processes and machines. kConflict when the wait runs out.
Result<std::unique_ptr<TableLock>> AcquireTableLock(const StoragePtr& storage,
                                                    const StringMap& settings,
                                                    const std::shared_ptr<Host>& host,
                                                    const arrow::StopToken& stop);

}  // namespace parka
