// Decodes Avro records straight into columns, by a plan compiled once. Thread-safe.

#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_types.h"
#include "types/avro_types.h"

namespace parka {

class AvroDecoder {
 public:
  /// Keeps the top-level fields named in `columns` (in any letter case), in that order, and skips
  /// the rest. Names that the writer lacks are left out. Types are the writer's.
  static Result<std::shared_ptr<const AvroDecoder>> Compile(
      const AvroSchemaPtr& writer, const std::vector<std::string>& columns);
  /// Keeps every field.
  static Result<std::shared_ptr<const AvroDecoder>> CompileAll(
      const AvroSchemaPtr& writer, AvroOrigin origin = AvroOrigin::kTable);
  virtual ~AvroDecoder() = default;

  virtual const SchemaPtr& schema() const = 0;

  /// Each view is exactly one record. Damaged bytes are kCorrupt.
  virtual Result<BatchPtr> Decode(std::span<const std::string_view> records) const = 0;
};
using AvroDecoderPtr = std::shared_ptr<const AvroDecoder>;

}  // namespace parka
