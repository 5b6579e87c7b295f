// A batch as few bytes, for rows that wait between stages. The form never outlives the process.

#pragma once

#include <string_view>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

enum class Packing {
  /// Compresses only what shrinks a lot, which is also what compresses fast.
  kQuick,
  kTight,
};

/// Numbers and lengths take the bytes that their range needs, a column that is the same array as an
/// earlier one takes none, UUIDs and repeated text have short forms, and LZ4 does the rest.
Result<BufferPtr> PackRows(const arrow::RecordBatch& batch, Packing packing);
Result<BatchPtr> UnpackRows(std::string_view packed, const SchemaPtr& schema);

}  // namespace parka
