// What parka's own decoders of a row group's column have in common.

#pragma once

#include <cstdint>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

class ColumnDecoder {
 public:
  virtual ~ColumnDecoder() = default;

  /// How large a dictionary may make a row. Nothing else makes a batch larger than its pages.
  virtual int64_t hidden_row_bytes() const = 0;
  /// Just that many rows. It may throw.
  virtual Result<ArrayPtr> Next(int64_t rows) = 0;
};

}  // namespace parka
