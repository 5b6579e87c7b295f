// The stage that rewrites file slices, for compaction and clustering.

#pragma once

#include "services/external_sort.h"
#include "timeline/commit_metadata.h"
#include "timeline/markers.h"
#include "write/write_context.h"

namespace parka {

/// One slice to compact, or one clustering group, and the names of the files that it becomes. It
/// spreads the rows evenly over those, writing fewer only if rows are too few.
struct RewriteTask {
  /// Of one partition.
  std::vector<FileSlice> slices;
  std::vector<DataFileName> outputs;
};

/// What a compaction or clustering does.
struct RewriteWork {
  std::vector<RewriteTask> tasks;
  bool compacts = false;
  /// Empty to join files as they are.
  std::vector<std::string> sort_columns;
  Layout layout = Layout::kLinear;
  /// In joining, shorter row groups are decoded and written as one.
  int64_t least_copied_rows = 0;
};

/// Announces the outputs, and writes them on the runtime's cluster or else its threads.
Result<CommitMetadata> Rewrite(const JobTable& table, const std::string& instant,
                               const RewriteWork& work, MarkerWriter& markers);

}  // namespace parka
