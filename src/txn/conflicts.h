// Whether what other writers and services did during a write keeps it from committing.

#pragma once

#include "write/write_plan.h"

namespace parka {

Status CheckNoneUndone(const Snapshot& before, const Snapshot& now);

/// The pending clustering that would lose some of the plan's changes, or null.
const PendingService* ClusteringInTheWay(const Snapshot& snapshot, const WritePlan& plan);

/// What other writers did that is no conflict yet, and takes reading rows.
struct Overlaps {
  /// Their files with inserts, where the write's keys could be. Each is a slice by itself.
  std::vector<FileSlice> with_inserts;
  /// Those of their instants that added files to a non-blocking write's own file groups.
  std::vector<std::string> in_own_groups;
};

/// kConflict unless committing a write that was planned on `before` gives the table that running it
/// on `now` would, provided that CheckNewKeys passes too.
Result<Overlaps> CheckConflicts(const TableState& target, const Snapshot& before,
                                const SnapshotPtr& now, const WriteRequest& request,
                                const InputBuffer& input, const WritePlan& plan);

/// kConflict if one of the slices has a key of the input. Hudi lets two writers insert one key into
/// two file groups.
Status CheckNewKeys(const TableState& target, const Snapshot& now, const InputBuffer& input,
                    const std::vector<FileSlice>& with_inserts);

}  // namespace parka
