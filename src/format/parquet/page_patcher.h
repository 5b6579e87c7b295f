// Changing some rows of an encoded leaf. Pages in which no value changes keep their bytes.

#pragma once

#include <span>

#include "format/parquet/column_encoder.h"
#include "format/parquet/encoded_leaf.h"

namespace parka {

/// `stored` with the rows of `values`, a leaf of plain and uncompressed pages, in place of `rows`,
/// which ascend. Statistics and bounds are those of the new values, and a replaced value stays
/// neither in them nor in the dictionary. Null if the leaf is better encoded anew: its dictionary
/// or a page would grow too large, or its pages are of version 2. It may throw.
Result<EncodedLeafPtr> PatchLeaf(const parquet::ColumnDescriptor& column,
                                 const ParquetOptions& options, const EncodedLeafPtr& stored,
                                 std::span<const int64_t> rows, const EncodedLeaf& values);

}  // namespace parka
