#include "catalog/hive_types.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace parka {
namespace {

using SparkJson = nlohmann::ordered_json;

// In Parquet, a union of several types is a struct of them.
std::vector<AvroField> MembersOf(const AvroSchema& type) {
  std::vector<AvroField> members = type.fields;
  for (const AvroSchemaPtr& branch : type.children) {
    if (branch->kind == AvroKind::kNull) continue;
    members.push_back({fmt::format("member{}", members.size()), WithNull(branch)});
  }
  std::erase_if(members,
                [](const AvroField& field) { return field.type->kind == AvroKind::kNull; });
  return members;
}

// Spark's word for a type without parts, and "" for the others.
std::string SparkWord(const AvroSchema& type) {
  const std::string& logical = type.logical_type;
  if (logical == "decimal") return fmt::format("decimal({},{})", type.precision, type.scale);
  if (logical == "date") return "date";
  if (logical.ends_with("timestamp-micros") || logical.ends_with("timestamp-millis")) {
    return logical.starts_with("local-") ? "timestamp_ntz" : "timestamp";
  }
  switch (type.kind) {
    case AvroKind::kInt:
      return "integer";
    case AvroKind::kBytes:
    case AvroKind::kFixed:
      return "binary";
    case AvroKind::kEnum:
    case AvroKind::kNull:
      return "string";
    default:
      return IsPrimitive(type.kind) ? std::string(KindName(type.kind)) : "";
  }
}

SparkJson SparkTypeOf(const AvroSchema& type) {
  if (const std::string word = SparkWord(type); !word.empty()) return word;
  if (type.kind == AvroKind::kArray || type.kind == AvroKind::kMap) {
    const SparkJson item = SparkTypeOf(*WithoutNull(type.children[0]));
    const bool has_nulls = IsNullable(*type.children[0]);
    if (type.kind == AvroKind::kArray) {
      return {{"type", "array"}, {"elementType", item}, {"containsNull", has_nulls}};
    }
    return {{"type", "map"},
            {"keyType", "string"},
            {"valueType", item},
            {"valueContainsNull", has_nulls}};
  }
  SparkJson fields = SparkJson::array();
  for (const AvroField& field : MembersOf(type)) {
    fields.push_back({{"name", field.name},
                      {"type", SparkTypeOf(*WithoutNull(field.type))},
                      {"nullable", IsNullable(*field.type)},
                      {"metadata", SparkJson::object()}});
  }
  return {{"type", "struct"}, {"fields", fields}};
}

}  // namespace

std::string HiveTypeOf(const AvroSchemaPtr& nullable, bool has_timestamps) {
  const AvroSchemaPtr type = WithoutNull(nullable);
  std::string word = SparkWord(*type);
  if (word.starts_with("timestamp")) return has_timestamps ? "timestamp" : "bigint";
  if (word == "long") return "bigint";
  if (word == "integer") return "int";
  if (!word.empty()) return word;
  if (type->kind == AvroKind::kArray || type->kind == AvroKind::kMap) {
    return fmt::format("{}{}>", type->kind == AvroKind::kMap ? "map<string," : "array<",
                       HiveTypeOf(type->children[0], has_timestamps));
  }
  std::vector<std::string> members;
  for (const AvroField& field : MembersOf(*type)) {
    members.push_back(ToLower(field.name) + ":" + HiveTypeOf(field.type, has_timestamps));
    std::ranges::replace(members.back(), '-', '_');
  }
  return fmt::format("struct<{}>", fmt::join(members, ","));
}

std::string SparkSchemaJson(const std::vector<AvroField>& fields) {
  // In ASCII, it can be cut anywhere.
  return SparkTypeOf({.kind = AvroKind::kRecord, .fields = fields}).dump(-1, ' ', true);
}

bool IsSameSparkSchema(const std::string& a, const std::string& b) {
  const auto keeps = [](int, nlohmann::json::parse_event_t event, const nlohmann::json& parsed) {
    return event != nlohmann::json::parse_event_t::key || parsed != "metadata";
  };
  return nlohmann::json::parse(a, keeps, false) == nlohmann::json::parse(b, keeps, false);
}

}  // namespace parka
