// What revert and erase share: a commit that gives file groups new base files, whatever the merge
// rule says of their rows.

#pragma once

#include <functional>
#include <vector>

#include "parka/results.h"
#include "txn/transaction.h"
#include "write/base_file_writer.h"

namespace parka {

/// Takes the lock when no compaction, clustering or clean is pending, and finishes those that are.
/// With `waits_for_writes`, no write is pending either.
Result<LockPtr> LockWithoutPlans(const TableState& target, bool waits_for_writes);

/// Writes the files of a commit that builds on `snapshot`. It gives no operation to commit nothing.
using SliceWriting =
    std::function<Result<CommitMetadata>(const SnapshotPtr& snapshot, Transaction& transaction)>;

/// Commits as if no other writer ran beside it: if one completes first, it starts again, and soon
/// takes precedence. The result's counts are those of the commit's files.
Result<WriteResult> CommitNewSlices(const TableState& target, const SliceWriting& write);

/// Moves the transaction to inflight, saying which slices it may replace.
Status StartReplacing(Transaction& transaction, const std::string& operation,
                      const std::vector<FileSlice>& slices);

/// The next base file of a slice's group. A slice without files stands for a new group.
struct NextBaseFile {
  NextBaseFile(FileSlice of, const std::string& instant, int64_t task);

  Marker marker() const;
  /// Closes the file, and says what it follows.
  Result<WriteStat> Finish(BaseFileWriter& writer) const;
  bool starts_group() const { return !slice.base && slice.logs.empty(); }

  FileSlice slice;
  DataFileName name;
};

}  // namespace parka
