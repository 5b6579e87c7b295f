// Storage in a bucket of S3, Azure or GCS.

#pragma once

#include "storage/paths.h"
#include "storage/storage.h"

namespace parka {

/// Sends no request.
Result<StoragePtr> OpenObjectStorage(const Location& location);

}  // namespace parka
