// Plans one attempt at a write: every file that it makes, and the rows of each.

#pragma once

#include "locate/tagger.h"
#include "write/input_buffer.h"
#include "write/write_context.h"

namespace parka {

/// One file that a write makes.
struct WriteTask {
  /// Has neither base file nor logs for a new file group.
  FileSlice slice;
  /// Into the plan's slices, or -1 for a new file group.
  int32_t slice_index = -1;
  SliceTally tally;
  DataFileName name;
  /// Which of the inserts it takes. Those of a log may also be updates that went unread.
  Shuffle::Bucket place = 0;
  int64_t insert_begin = 0;
  int64_t insert_end = 0;
  bool appends_unread = false;
  /// Tells its rows from those of the write's other tasks.
  int64_t number = 0;
  /// On a cluster, the file groups that it goes on to if a file outgrows its estimate. Every
  /// attempt must choose the same, and only the driver announces files.
  std::vector<std::string> spare_ids;

  bool is_log() const { return name.kind == DataFileName::Kind::kLog; }
};

/// What one attempt at a write will do to a snapshot.
struct WritePlan {
  /// The latest slices of the partitions that matter.
  std::vector<FileSlice> slices;
  /// When rows are only appended, it has nothing but the inserts and their count.
  Routes routes;
  std::optional<BucketSpec> buckets;
  std::vector<WriteTask> tasks;
  std::vector<std::string> new_partitions;
  /// For an overwrite or a drop.
  std::vector<std::string> replaced_partitions;
  std::vector<FileGroupId> replaced;
  /// Appended rows whose key is stored already, if the request counts them.
  int64_t duplicates = 0;
};

/// Finds the stored rows of the input's keys, and assigns every row to a file.
Result<WritePlan> PlanWrite(const JobTable& table, const WriteContextPtr& context,
                            const WriteRequest& request, const InputBuffer& input);

}  // namespace parka
