// The stages that encode a write's rows: a sample for the plan, and then the plan's files.

#pragma once

#include "timeline/deferred_files.h"
#include "write/write_plan.h"

namespace parka {

/// The expected size of a base file.
struct FileSizeModel {
  double fixed_bytes = 0;
  /// For each byte of keyed rows in memory.
  double ratio = 1;
};

/// Encodes a sample of the keyed rows, of which there must be some.
Result<FileSizeModel> MeasureFiles(Job& job, const JobTable& table, const WriteContextPtr& context,
                                   const ShufflePtr& rows);

/// Announces the plan's files, writes them, and returns a stat for each. `context` creates them
/// through `files`.
Result<std::vector<WriteStat>> WriteFiles(const JobTable& table, const WriteContextPtr& context,
                                          const InputBuffer& input, const WritePlan& plan,
                                          MarkerWriter& markers, DeferredFiles& files);

}  // namespace parka
