// Encodes columns straight to Avro records, by a plan compiled once. Thread-safe.

#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "base/arrow_types.h"
#include "format/avro/avro_plan.h"

namespace parka {

class AvroEncoder {
 public:
  using SymbolIndexes = std::unordered_map<std::string_view, int32_t>;

  static Result<std::shared_ptr<const AvroEncoder>> Compile(const AvroSchemaPtr& record);

  /// Appends each row as a big-endian int32 length and the record, as a data block holds them.
  /// The batch's leading columns have the types of ToArrowSchema(record); later ones are ignored.
  /// A value that cannot be stored is a RowError, and leaves `out` as it was.
  Status AppendFramed(const arrow::RecordBatch& batch, std::string& out) const;

 private:
  AvroPlan plan_;
  SchemaPtr schema_;
  std::unordered_map<int32_t, SymbolIndexes> enums_;  ///< By step.
};
using AvroEncoderPtr = std::shared_ptr<const AvroEncoder>;

}  // namespace parka
