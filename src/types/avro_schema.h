// Avro schemas, in which Hudi records a table's columns.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace parka {

/// The primitives come first, with the numbers together.
enum class AvroKind {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,
  kString,
  kRecord,
  kEnum,
  kArray,
  kMap,
  kUnion,
  kFixed,
};

inline bool IsPrimitive(AvroKind kind) { return kind <= AvroKind::kString; }
inline bool IsNumber(AvroKind kind) { return kind >= AvroKind::kInt && kind <= AvroKind::kDouble; }

struct AvroSchema;
using AvroSchemaPtr = std::shared_ptr<const AvroSchema>;

struct AvroField {
  std::string name;
  AvroSchemaPtr type;
  std::optional<std::string> default_json;
  StringMap attributes;  ///< Everything else (doc, aliases, ...), as JSON text by name.
};

/// An immutable Avro type. A named type that is used twice is shared.
struct AvroSchema {
  AvroKind kind = AvroKind::kNull;
  std::string full_name;                ///< Records, enums and fixed.
  std::vector<AvroField> fields;        ///< Records.
  std::vector<AvroSchemaPtr> children;  ///< A union's branches, or the array's or map's item.
  std::vector<std::string> symbols;     ///< Enums.
  int size = 0;                         ///< Fixed.
  std::string logical_type;
  int precision = 0;  ///< Decimals.
  int scale = 0;
  StringMap attributes;  ///< Everything else, as JSON text by name.
};

/// Refuses recursive types, nesting deeper than kMaxNesting, and more than kMaxTypeCount types
/// once each use of a named type is counted.
Result<AvroSchemaPtr> ParseAvroSchema(std::string_view json);
inline constexpr int kMaxNesting = 64;
inline constexpr int kMaxTypeCount = 200'000;

/// Text that Java Avro accepts: a named type is defined once, a different type of the same name
/// gets a suffix, and a default that does not fit its field is left out.
std::string ToJson(const AvroSchema& schema);

/// Avro's word for the kind, such as "long" or "record".
std::string_view KindName(AvroKind kind);

inline AvroSchemaPtr SharedType(AvroSchema type) {
  return std::make_shared<AvroSchema>(std::move(type));
}
AvroSchemaPtr PrimitiveType(AvroKind kind, std::string_view logical_type = {});

/// A column's comment.
std::optional<std::string> DocOf(const AvroField& field);

/// The type is null, or a union with null.
bool IsNullable(const AvroSchema& type);

/// The union of null and `type`, or `type` if that is nullable already.
AvroSchemaPtr WithNull(const AvroSchemaPtr& type);

/// The T of a union of null and T, in either order; any other type as it is.
AvroSchemaPtr WithoutNull(const AvroSchemaPtr& type);

}  // namespace parka
