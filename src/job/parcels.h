// A cluster's shuffle: each attempt at a task leaves its rows in one file of the job's folder.
// Only the file of the attempt that reports is ever read, so attempts need not agree.

#pragma once

#include "base/shuffle.h"
#include "storage/storage.h"

namespace parka {

using Parcels = std::vector<Shuffle::Parcel>;

/// Stores the rows that were added to the shuffles, any of which may be null, and lists them for
/// each.
Result<std::vector<Parcels>> SendParcels(Storage& storage, const std::string& folder,
                                         int64_t task_bytes, std::span<const ShufflePtr> shuffles);
/// Puts such lists at the end of the shuffles' buckets, without reading them.
void ReceiveParcels(const StoragePtr& storage, const std::string& folder,
                    const std::vector<Parcels>& parcels, std::span<const ShufflePtr> shuffles);

Result<std::string> PackSchema(const arrow::Schema& schema);
Result<SchemaPtr> UnpackSchema(const std::string& bytes);

}  // namespace parka
