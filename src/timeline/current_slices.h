// The latest slices of the partitions that a write goes to. In a stream of commits that only add
// files, they follow from those of the last write, and the folders are not listed again.

#pragma once

#include <string>
#include <vector>

#include "timeline/snapshot.h"

namespace parka {

struct CurrentSlices {
  /// As Snapshot::LatestSlices gives them.
  std::vector<FileSlice> slices;
  /// Of a folder that was not listed, it has only the file that makes it a partition.
  PartitionListing listing;
};

/// `snapshot` has no bound.
Result<CurrentSlices> CurrentSlicesOf(const Snapshot& snapshot,
                                      const std::vector<std::string>& partitions);

}  // namespace parka
