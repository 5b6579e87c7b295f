// Objects as Arrow's files and streams.

#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <string>

#include "storage/bucket_client.h"

namespace parka {

/// Serves small neighbouring reads from few requests. The ranges announced through WillNeed are
/// fetched in the background as far as TryReserveTransfer allows, and held until they are read.
/// A Parquet file's footer is fetched once, or comes from KeptFooters.
/// With a `version`, reading another one of the object is kConflict.
std::shared_ptr<arrow::io::RandomAccessFile> OpenObject(std::shared_ptr<BucketClient> bucket,
                                                        const std::string& key, int64_t size,
                                                        std::string version = "");

/// Holds one part in memory, and sends full ones in the background as far as TryReserveTransfer
/// allows; Flush waits for those. A file within one part is a single request. Unless Close
/// succeeds, the upload is aborted.
std::shared_ptr<arrow::io::OutputStream> CreateObject(std::shared_ptr<BucketClient> bucket,
                                                      const std::string& key);

}  // namespace parka
