// The first stage of a write: converts, checks and keys the input's rows, and puts them in a
// shuffle.

#pragma once

#include "job/job.h"
#include "job/stored_input.h"
#include "locate/placement.h"
#include "locate/shard_loader.h"
#include "write/row_preparer.h"
#include "write/schema_choice.h"
#include "write/write_request.h"

namespace parka {

struct LoadingRows {
  static constexpr std::string_view kName = "reading rows";
  using Task = StoredInput::File;
  struct Report {
    /// Of the rows in memory, once they have the table's types.
    Shuffle::Size size;
    int64_t marked_deleted = 0;
    RowFindings found;
    std::set<std::string> paths;
  };

  bool deletes = false;
  /// What the RowPreparer of the whole input says, and so must that of each file.
  bool knows_partitions = false;
  int width = 0;
  RowChecks checks;
  Placement placement;
  IdsByPath known_paths;
  /// Rows go to whichever of these is set, and are only counted if none is. In `buffered`, they
  /// wait by their place.
  ShardLoader* loader = nullptr;
  ShardedRows sharded;
  ShufflePtr buffered;
  MetaClientPtr meta;
  MergeRulePtr rule;

  auto Fields() {
    return std::tie(deletes, knows_partitions, width, checks, placement, known_paths, sharded);
  }
  auto Shuffles() { return std::array{&sharded.rows, &buffered}; }
  static int64_t Weight(const Task& file) { return file.size; }
  Status Bind(const JobTable& table);
  Result<Report> Run(std::span<const Task> files) const;

  /// What that does with each file, for any stream. `feed` runs on this thread, and a few of its
  /// batches at a time are prepared on all.
  Result<Report> Load(const RowPreparer& preparer,
                      const std::function<Status(const BatchVisitor&)>& feed, int64_t first_row,
                      const WriteRequest& request, PartitionIds& ids) const;
};

}  // namespace parka
