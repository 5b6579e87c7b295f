// The compiled form of an Avro schema that decoding and encoding follow.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_types.h"
#include "format/avro/avro_binary.h"
#include "types/avro_types.h"

namespace parka {

/// A stored form together with the Arrow layout that it maps to.
enum class AvroOp : uint8_t {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,  ///< Also strings.
  kFixed,
  kVector,
  kBytesDecimal,
  kFixedDecimal,
  kEnum,
  kRecord,
  kArray,
  kMap,    ///< Its children are the key and the value.
  kUnion,  ///< Of several types: it can only be skipped.
};

/// One value's place in a record. A union of null and one type is folded into that type's step.
struct AvroStep {
  AvroOp op = AvroOp::kNull;
  uint8_t branch_count = 0;  ///< 0 where no union precedes the value.
  uint8_t value_branch = 0;
  bool takes_no_bytes = false;
  int32_t size = 0;  ///< A fixed's bytes, or the number of symbols or branches.
  int32_t end = 0;   ///< The next step that is not inside this one. Children follow their parent.
  int32_t parent = 0;
  std::string_view name;
  const AvroSchema* type = nullptr;
  /// The encoded default of a field that records lack.
  std::optional<std::string> constant;
};

/// A record's schema flattened into steps, depth first. Step 0 is the record.
class AvroPlan {
 public:
  /// A field with this attribute is not stored, and always has its default.
  static constexpr std::string_view kAbsentMark = "\xFF absent";

  static Result<AvroPlan> Compile(const AvroSchemaPtr& record);

  const AvroStep& operator[](int32_t step) const { return steps_[step]; }
  int32_t size() const { return static_cast<int32_t>(steps_.size()); }

  /// The steps of the record's own fields.
  const std::vector<int32_t>& fields() const { return fields_; }

  /// Such as "address.zip", for messages.
  std::string PathOf(int32_t step) const;

  /// Moves past one value, and fails the cursor wherever decoding it would.
  void Skip(int32_t step, AvroCursor& cursor) const;
  /// The same for a record's fields, an array's item or a map's entry.
  void SkipChildren(int32_t step, AvroCursor& cursor) const;

  /// Says what is wrong with the record that starts `bytes`.
  Status Diagnose(std::string_view bytes) const;

 private:
  Status Add(const AvroSchemaPtr& type, std::string_view name, int32_t parent);

  AvroSchemaPtr record_;
  std::vector<AvroStep> steps_;
  std::vector<int32_t> fields_;
};

}  // namespace parka
