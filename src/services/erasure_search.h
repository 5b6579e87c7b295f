// Finds every data file of a table, live or not, that holds something of the rows to erase.

#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "services/erased_rows.h"

namespace parka {

struct ErasureFindings {
  /// Null if the table has none.
  TableSchemaPtr schema;
  ErasedRows test;
  /// Live ones.
  int64_t rows = 0;
  /// The paths of the files with any version of a matching row.
  std::set<std::string> holding;
  /// The live slices of those files' groups.
  std::vector<FileSlice> to_rewrite;
  /// Those that keep one of the files.
  std::vector<std::string> savepoints;
};

Result<ErasureFindings> SearchForErasure(const TableState& target, const Snapshot& snapshot,
                                         const ErasedRowsBinder& bind);

/// The data files that neither one of `live` nor a savepoint has, with their bytes.
Result<std::pair<FilesByPartition, int64_t>> FilesOfHistory(const Snapshot& snapshot,
                                                            const PartitionListing& listing,
                                                            const std::vector<FileSlice>& live);

}  // namespace parka
