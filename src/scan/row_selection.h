// Chooses the rows of a row group that a read must decode.

#pragma once

#include <functional>
#include <vector>

#include "expr/predicate.h"
#include "merge/slice_context.h"

namespace parka {

/// Adds a later range, and joins it to one that it touches.
void AddRange(RowRange range, std::vector<RowRange>& ranges);

/// The rows whose pages' bounds pass `may_match`. Its paths are those of `schema`.
Result<std::vector<RowRange>> RowsInMatchingPages(
    const ParquetReader& file, int row_group, const arrow::Schema& schema,
    const std::function<bool(const BoundsOf&)>& may_match);

/// The rows of `ranges` that pass the predicate, found from its columns alone.
Result<std::vector<RowRange>> RowsThatPass(const SliceContext& context, const ParquetReader& file,
                                           int row_group, const std::vector<RowRange>& ranges,
                                           const Predicate& predicate);

/// Decodes those rows, of which there must be some.
Status ReadRanges(const SliceContext& context, const ParquetReader& file, int row_group,
                  const SchemaPtr& columns, const std::vector<RowRange>& ranges,
                  const BatchVisitor& visit);

}  // namespace parka
