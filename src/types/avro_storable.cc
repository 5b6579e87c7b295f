#include "types/avro_storable.h"

#include <algorithm>

namespace parka {

Status CheckLogicalType(const AvroSchema& type) {
  const std::string& logical = type.logical_type;
  if (const std::string spark = Lookup(type.attributes, "spark.sql.catalyst.type");
      spark.starts_with("\"interval")) {
    return Unsupported("Hudi cannot store the type {}", spark);
  }
  std::string_view stamp = logical;
  if (stamp.starts_with("local-")) stamp.remove_prefix(6);
  const bool is_decimal =
      logical == "decimal" && type.precision > 0 && type.scale <= type.precision;
  bool is_known = true;
  if (type.kind == AvroKind::kInt) is_known = logical == "date" || logical == "time-millis";
  if (type.kind == AvroKind::kLong) {
    is_known = logical == "time-micros" || stamp == "timestamp-millis" ||
               stamp == "timestamp-micros" || stamp == "timestamp-nanos";
  }
  if (type.kind == AvroKind::kFixed)
    is_known = is_decimal || logical == "vector" || IsFixedUuid(type);
  if (type.kind == AvroKind::kBytes) is_known = is_decimal;
  if (is_known || logical.empty()) return Status::OK();
  return Unsupported(
      "Hudi cannot store Avro's {} {}, and its bare values would mean something else", logical,
      KindName(type.kind));
}

bool IsFixedUuid(const AvroSchema& type) {
  return type.kind == AvroKind::kFixed && type.size == 16 && type.logical_type == "uuid";
}

AvroSchemaPtr CommonBranch(const std::vector<AvroSchemaPtr>& branches) {
  using enum AvroKind;
  const auto all_are = [&](std::initializer_list<AvroKind> kinds) {
    return std::ranges::all_of(branches, [&](const AvroSchemaPtr& branch) {
      return std::ranges::count(kinds, branch->kind) > 0 &&
             (branch->logical_type.empty() || branch->kind == kString);
    });
  };
  if (branches.size() == 1) return branches[0];
  if (branches.empty()) return nullptr;
  if (all_are({kInt, kLong})) return PrimitiveType(kLong);
  if (all_are({kInt, kLong, kFloat, kDouble})) return PrimitiveType(kDouble);
  if (all_are({kString, kEnum})) return PrimitiveType(kString);
  return all_are({kString, kBytes}) ? PrimitiveType(kBytes) : nullptr;
}

Result<AvroSchemaPtr> StorableAvroSchema(const AvroSchemaPtr& type) {
  PARKA_TRY(CheckLogicalType(*type));
  if (IsFixedUuid(*type)) return PrimitiveType(AvroKind::kString, "uuid");
  auto plain = std::make_shared<AvroSchema>(*type);
  if (std::string& logical = plain->logical_type; logical.ends_with("timestamp-nanos")) {
    logical.replace(logical.rfind('-'), logical.npos, "-micros");
  }
  for (AvroField& field : plain->fields) {
    PARKA_TRY(Annotate(StorableAvroSchema(field.type).Value(&field.type), "column " + field.name));
  }
  for (AvroSchemaPtr& child : plain->children) {
    PARKA_ASSIGN(child, StorableAvroSchema(child));
  }
  if (type->kind != AvroKind::kUnion) return plain;
  std::vector<AvroSchemaPtr> values = plain->children;
  std::erase_if(values, [](const auto& branch) { return branch->kind == AvroKind::kNull; });
  const AvroSchemaPtr common = CommonBranch(values);
  if (values.size() < 2 || !common) return plain;
  if (values.size() == plain->children.size()) return common;
  // The default belongs to the first branch.
  const bool starts_with_null = plain->children[0]->kind == AvroKind::kNull;
  plain->children = {common, PrimitiveType(AvroKind::kNull)};
  if (starts_with_null) std::ranges::reverse(plain->children);
  return plain;
}

Result<TableSchemaPtr> ParseStatedSchema(std::string_view json) {
  PARKA_ASSIGN(AvroSchemaPtr record, ParseAvroSchema(json));
  PARKA_ASSIGN(record, StorableAvroSchema(record));
  return MakeTableSchema(record);
}

}  // namespace parka
