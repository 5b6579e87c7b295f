// Measures of a table's files, and which service would improve them.

#pragma once

#include "merge/table_state.h"
#include "parka/results.h"

namespace parka {

struct PartitionHealth {
  std::string path;
  /// Of each live file group, largest first.
  std::vector<int64_t> base_sizes;
  int64_t base_bytes = 0;
  int64_t small_files = 0;
  int64_t log_files = 0;
  int64_t log_bytes = 0;
};

/// How well row groups' statistics tell one column's values apart.
struct ColumnClustering {
  std::string column;
  /// The share of its partition's row groups that a row group's range overlaps, itself aside, on
  /// average: 0 when sorted, 1 when every filter must read them all.
  double overlap = 0;
};

struct Advice {
  /// What follows `parka`, with TABLE for the table.
  std::string command;
  std::string reason;
};

struct TableHealth {
  std::vector<PartitionHealth> partitions;
  /// Of all partitions together.
  PartitionHealth total;
  int64_t small_file_bytes = 0;
  /// Empty if no partition has two row groups.
  std::vector<ColumnClustering> clustering;
  /// The base files whose footers were read for that.
  int64_t sampled_files = 0;
  std::vector<Advice> advice;
};

/// From the timeline, the listings and some footers. No rows are read.
Result<TableHealth> AssessHealth(const TableState& target);

}  // namespace parka
