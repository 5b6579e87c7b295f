// Passing a source's deletes on: from what a round knows of them to rows that delete stored ones.

#pragma once

#include "ingest/sources/source.h"

namespace parka {

/// Of the stored rows that the round's removals pick, and of `retracted`, whose streams may be
/// null, the columns that a delete needs. Null if there are no such rows.
Result<RowBufferPtr> FindRemovedRows(std::vector<RowStream> retracted, const Round& round);

/// The old versions whose key `rows` has, but only in other partitions. Null if there are none.
/// `rows` may be null, and can be read again afterwards.
Result<RowStream> MovedRows(arrow::RecordBatchReader& superseded, RowStream& rows,
                            const Fetched& fetched, const Round& round);

struct Twins {
  /// The columns that a delete needs, of those that no other source wrote.
  RowBufferPtr own;
  /// One of the others. Null if there are none.
  BatchPtr foreign;
};
/// The stored rows whose key `rows` brings to a partition that lacks it, and not to their own.
Result<Twins> FindTwins(RowBuffer& rows, const Round& round);
/// The `stored` rows whose key and partition `rows`, which may be null, do not have.
Result<RowBufferPtr> RowsMissingFrom(const RowBufferPtr& stored, RowStream rows,
                                     const Round& round);

/// One stream for an upsert: the deletes, and then `rows`, which may be null.
Result<RowStream> WithRemovals(RowBuffer& removed, RowStream rows, Round& round);

/// The removed rows whose key comes back in `rows` with a lower ordering value.
Result<RowBufferPtr> OutrankingRows(RowBuffer& removed, RowBuffer& rows, const Round& round);

}  // namespace parka
