#include "types/avro_types.h"

#include <arrow/api.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "types/column_names.h"
#include "types/conversion.h"
#include "types/extension_types.h"
#include "types/field_path.h"

namespace parka {
namespace {

constexpr int kMaxDecimalDigits = 38;
constexpr int kMaxFixedBytes = 1 << 20;
constexpr const char* kUntypedMark = "parka.untyped";

struct VectorElement {
  std::string_view name;
  const TypePtr& (*type)();
};
constexpr std::array<VectorElement, 3> kVectorElements = {
    {{"FLOAT", arrow::float32}, {"DOUBLE", arrow::float64}, {"INT8", arrow::int8}}};

const VectorElement* VectorElementOf(const AvroSchema& type) {
  const std::string stored = ToUpper(Lookup(type.attributes, "elementType"));
  for (const auto& element : kVectorElements) {
    if (stored.empty() || stored == fmt::format("\"{}\"", element.name)) return &element;
  }
  return nullptr;
}

bool IsVectorType(const AvroSchema& type) {
  return type.kind == AvroKind::kFixed && type.logical_type == "vector";
}

Result<TypePtr> VectorToArrow(const AvroSchema& type) {
  const VectorElement* element = VectorElementOf(type);
  if (element == nullptr) {
    return Unsupported("a VECTOR of {} is not supported", Lookup(type.attributes, "elementType"));
  }
  const std::string backing = Lookup(type.attributes, "storageBacking");
  if (!backing.empty() && backing != "\"FIXED_BYTES\"") {
    return Unsupported("a VECTOR stored as {} is not supported", backing);
  }
  const int width = element->type()->byte_width();
  const int dimension = type.size / width;
  if (type.size % width != 0 || ParseInt(Lookup(type.attributes, "dimension")) != dimension) {
    return Invalid("a VECTOR's dimension does not match its size of {} bytes", type.size);
  }
  return arrow::fixed_size_list(arrow::field("element", element->type(), false), dimension);
}

Result<TypePtr> BytesToArrow(const AvroSchema& type) {
  if (type.kind == AvroKind::kFixed && (type.size == 0 || type.size > kMaxFixedBytes)) {
    return Unsupported("a fixed of {} bytes is not supported (1 to {})", type.size, kMaxFixedBytes);
  }
  // Avro ignores a logical type whose parameters make no sense.
  if (type.logical_type == "decimal" && type.precision > 0 && type.scale <= type.precision) {
    if (type.precision > kMaxDecimalDigits) {
      return Unsupported("a decimal of {} digits is not supported (at most {})", type.precision,
                         kMaxDecimalDigits);
    }
    return arrow::decimal128(type.precision, type.scale);
  }
  if (IsVectorType(type)) return VectorToArrow(type);
  return type.kind == AvroKind::kFixed ? arrow::fixed_size_binary(type.size) : arrow::binary();
}

TypePtr LongToArrow(std::string_view logical, AvroOrigin origin) {
  if (logical == "time-micros") return arrow::time64(arrow::TimeUnit::MICRO);
  const bool local = logical.starts_with("local-");
  if (local) logical.remove_prefix(6);
  const char* zone = local ? "" : "UTC";
  if (logical == "timestamp-millis") return arrow::timestamp(arrow::TimeUnit::MILLI, zone);
  if (logical == "timestamp-micros") return arrow::timestamp(arrow::TimeUnit::MICRO, zone);
  if (logical == "timestamp-nanos" && origin == AvroOrigin::kInput) {
    return arrow::timestamp(arrow::TimeUnit::NANO, zone);
  }
  return arrow::int64();
}

Result<arrow::FieldVector> FieldsToArrow(const AvroSchema& record, AvroOrigin origin) {
  arrow::FieldVector fields;
  for (const auto& field : record.fields) {
    PARKA_ASSIGN(fields.emplace_back(), ToArrowField(field, origin));
  }
  return fields;
}

/// The value of kHudiTypeKey, or "".
std::string HudiTypeOf(const AvroSchema& type) {
  if (IsVectorType(type)) {
    return fmt::format("VECTOR({}, {})", Lookup(type.attributes, "dimension"),
                       VectorElementOf(type)->name);
  }
  const bool marked = type.logical_type == "blob" || type.logical_type == "variant";
  return type.kind == AvroKind::kRecord && marked ? ToUpper(type.logical_type) : "";
}

AvroSchema FixedType(std::string_view full_name, int size) {
  return {.kind = AvroKind::kFixed, .full_name = ChildPath(full_name, "fixed"), .size = size};
}

Result<AvroSchemaPtr> DecimalToAvro(int precision, int scale, std::string_view full_name) {
  const int stored_scale = std::max(scale, 0);
  const int64_t digits = std::max<int64_t>(int64_t{precision} - scale, 0) + stored_scale;
  if (digits > kMaxDecimalDigits) {
    return Unsupported("Hudi cannot store a decimal of {} digits (at most {})", digits,
                       kMaxDecimalDigits);
  }
  auto type = FixedType(full_name, static_cast<int>(std::ceil((digits * std::log2(10) + 1) / 8)));
  type.logical_type = "decimal";
  type.precision = static_cast<int>(digits);
  type.scale = stored_scale;
  return SharedType(std::move(type));
}

Result<AvroSchemaPtr> VectorToAvro(const arrow::DataType& type, std::string_view marker) {
  const size_t open = marker.find('(');
  const auto arguments = SplitList(marker.substr(open + 1, marker.size() - open - 2));
  const auto dimension = arguments.empty() ? std::nullopt : ParseInt(arguments[0]);
  const auto element = std::ranges::find_if(kVectorElements, [&](const VectorElement& candidate) {
    return type.num_fields() == 1 && type.field(0)->type()->Equals(candidate.type());
  });
  if (!arrow::is_list_like(type.id()) || element == kVectorElements.end() || !dimension ||
      *dimension < 1 || *dimension > kMaxFixedBytes / element->type()->byte_width()) {
    return Invalid("{} cannot be stored as {}", type.ToString(), marker);
  }
  auto vector = FixedType("", static_cast<int>(*dimension) * element->type()->byte_width());
  vector.full_name = fmt::format("vector_{}_{}", ToLower(element->name), *dimension);
  vector.logical_type = "vector";
  vector.attributes = {{"dimension", std::to_string(*dimension)},
                       {"elementType", fmt::format("\"{}\"", element->name)},
                       {"storageBacking", "\"FIXED_BYTES\""}};
  return SharedType(std::move(vector));
}

/// BLOB and VARIANT have one shape each, whatever struct is marked.
AvroSchemaPtr MarkedRecord(std::string_view marker, const std::string& full_name) {
  const auto optional = [](const char* name, const AvroSchemaPtr& type) {
    return AvroField{name, WithNull(type), "null"};
  };
  const auto bytes = PrimitiveType(AvroKind::kBytes);
  AvroSchema record{
      .kind = AvroKind::kRecord, .full_name = full_name, .logical_type = ToLower(marker)};
  if (marker == "VARIANT") {
    record.fields = {{"metadata", bytes}, {"value", bytes}};
    return SharedType(std::move(record));
  }
  const auto storage = SharedType({.kind = AvroKind::kEnum,
                                   .full_name = ChildPath(full_name, "blob_storage_type"),
                                   .symbols = {"INLINE", "OUT_OF_LINE"}});
  const auto reference = SharedType({.kind = AvroKind::kRecord,
                                     .full_name = ChildPath(full_name, "reference"),
                                     .fields = {{"external_path", PrimitiveType(AvroKind::kString)},
                                                optional("offset", PrimitiveType(AvroKind::kLong)),
                                                optional("length", PrimitiveType(AvroKind::kLong)),
                                                {"managed", PrimitiveType(AvroKind::kBoolean)}}});
  record.fields = {{"type", storage}, optional("data", bytes), optional("reference", reference)};
  return SharedType(std::move(record));
}

Result<AvroSchemaPtr> TypeToAvro(const arrow::DataType& type, const std::string& full_name,
                                 int depth);

Result<AvroSchemaPtr> MarkedTypeToAvro(const arrow::Field& field, const std::string& full_name,
                                       int depth) {
  PARKA_TRY(CheckExtensions(field));
  const std::string marker =
      field.HasMetadata() ? ToUpper(field.metadata()->Get(kHudiTypeKey).ValueOr("")) : "";
  if (marker.starts_with("VECTOR(")) return VectorToAvro(*field.type(), marker);
  if ((marker == "BLOB" || marker == "VARIANT") && field.type()->id() == arrow::Type::STRUCT) {
    return MarkedRecord(marker, full_name);
  }
  return TypeToAvro(*field.type(), full_name, depth);
}

Result<AvroField> FieldToAvro(const arrow::Field& field, std::string_view parent, int depth) {
  const auto type = MarkedTypeToAvro(field, ChildPath(parent, field.name()), depth);
  if (!type.ok()) return Annotate(type.status(), "column " + field.name());
  return AvroField{field.name(), WithNull(*type), "null"};
}

Result<AvroSchemaPtr> NestedToAvro(const arrow::DataType& type, const std::string& full_name,
                                   int depth) {
  if (depth >= kMaxNesting) return Unsupported("nesting is deeper than {}", kMaxNesting);
  if (type.id() == arrow::Type::STRUCT) {
    if (type.num_fields() == 0) return Unsupported("Hudi cannot store a struct with no fields");
    PARKA_TRY(CheckColumnNames(type.fields()));
    AvroSchema record{.kind = AvroKind::kRecord, .full_name = full_name};
    for (const auto& field : type.fields()) {
      PARKA_ASSIGN(record.fields.emplace_back(), FieldToAvro(*field, full_name, depth + 1));
    }
    return SharedType(std::move(record));
  }
  FieldPtr item = type.field(0);
  const bool is_map = type.id() == arrow::Type::MAP;
  if (is_map) {
    const auto& map = static_cast<const arrow::MapType&>(type);
    PARKA_ASSIGN(const auto key, TypeToAvro(*map.key_type(), full_name, depth + 1));
    if (key->kind != AvroKind::kString) {
      return Unsupported("Hudi cannot store a map with {} keys, only with string keys",
                         map.key_type()->ToString());
    }
    item = map.item_field();
  }
  PARKA_ASSIGN(const auto child, MarkedTypeToAvro(*item, full_name, depth + 1));
  return SharedType(
      {.kind = is_map ? AvroKind::kMap : AvroKind::kArray, .children = {WithNull(child)}});
}

Result<AvroSchemaPtr> TypeToAvro(const arrow::DataType& type, const std::string& full_name,
                                 int depth) {
  using Id = arrow::Type;
  using enum AvroKind;
  const Id::type id = type.id();
  if (const TypePtr plain = PlainTypeOf(type)) return TypeToAvro(*plain, full_name, depth);
  if (id == Id::NA) return SharedType({.kind = kString, .attributes = {{kUntypedMark, "true"}}});
  if (id == Id::BOOL) return PrimitiveType(kBoolean);
  if (id == Id::UINT64) return DecimalToAvro(20, 0, full_name);
  if (id == Id::INT64 || id == Id::UINT32) return PrimitiveType(kLong);
  if (arrow::is_integer(id)) return PrimitiveType(kInt);
  if (arrow::is_floating(id)) return PrimitiveType(id == Id::DOUBLE ? kDouble : kFloat);
  if (IsTextType(type)) return PrimitiveType(kString);
  if (arrow::is_binary(id) || id == Id::BINARY_VIEW) return PrimitiveType(kBytes);
  if (id == Id::FIXED_SIZE_BINARY) return SharedType(FixedType(full_name, type.byte_width()));
  if (arrow::is_decimal(id)) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return DecimalToAvro(decimal.precision(), decimal.scale(), full_name);
  }
  if (id == Id::DATE32 || id == Id::DATE64) return PrimitiveType(kInt, "date");
  if (id == Id::TIME32) return PrimitiveType(kInt, "time-millis");
  if (id == Id::TIME64) return PrimitiveType(kLong, "time-micros");
  if (id == Id::TIMESTAMP) {
    const auto& stamp = static_cast<const arrow::TimestampType&>(type);
    return PrimitiveType(kLong,
                         fmt::format("{}timestamp-{}", stamp.timezone().empty() ? "local-" : "",
                                     stamp.unit() == arrow::TimeUnit::MILLI ? "millis" : "micros"));
  }
  if (id == Id::STRUCT || id == Id::MAP || IsListType(type))
    return NestedToAvro(type, full_name, depth);
  return Unsupported("Hudi cannot store the type {}", type.ToString());
}

}  // namespace

bool IsUntyped(const AvroSchema& type) {
  return type.kind == AvroKind::kString && type.attributes.contains(kUntypedMark);
}

Result<SchemaPtr> ToArrowSchema(const AvroSchema& record, AvroOrigin origin) {
  if (record.kind != AvroKind::kRecord) {
    return Invalid("the Avro schema must be a record, not {}", KindName(record.kind));
  }
  PARKA_ASSIGN(auto fields, FieldsToArrow(record, origin));
  return arrow::schema(std::move(fields));
}

Result<FieldPtr> ToArrowField(const AvroField& field, AvroOrigin origin) {
  const auto type = ToArrowType(field.type, origin);
  if (!type.ok()) return Annotate(type.status(), "column " + field.name);
  const std::string marker = HudiTypeOf(*WithoutNull(field.type));
  return arrow::field(
      field.name, *type, IsNullable(*field.type),
      marker.empty() ? nullptr : arrow::key_value_metadata({std::string(kHudiTypeKey)}, {marker}));
}

Result<TypePtr> ToArrowType(const AvroSchemaPtr& type, AvroOrigin origin) {
  const AvroSchema& value = *WithoutNull(type);
  if (origin == AvroOrigin::kTarget && IsUntyped(value)) return arrow::null();
  switch (value.kind) {
    case AvroKind::kNull:
      return origin == AvroOrigin::kInput ? arrow::null() : arrow::utf8();
    case AvroKind::kBoolean:
      return arrow::boolean();
    case AvroKind::kInt:
      if (value.logical_type == "time-millis") return arrow::time32(arrow::TimeUnit::MILLI);
      return value.logical_type == "date" ? arrow::date32() : arrow::int32();
    case AvroKind::kLong:
      return LongToArrow(value.logical_type, origin);
    case AvroKind::kFloat:
      return arrow::float32();
    case AvroKind::kDouble:
      return arrow::float64();
    case AvroKind::kString:
    case AvroKind::kEnum:
      return arrow::utf8();
    case AvroKind::kBytes:
    case AvroKind::kFixed:
      return BytesToArrow(value);
    case AvroKind::kRecord: {
      PARKA_ASSIGN(const auto fields, FieldsToArrow(value, origin));
      return arrow::struct_(fields);
    }
    case AvroKind::kArray: {
      PARKA_ASSIGN(const auto item, ToArrowField({"element", value.children[0]}, origin));
      return arrow::list(item);
    }
    case AvroKind::kMap: {
      PARKA_ASSIGN(const auto item, ToArrowField({"value", value.children[0]}, origin));
      return arrow::map(arrow::utf8(), item);
    }
    case AvroKind::kUnion:
      break;
  }
  return Unsupported("a union of several types is not supported");
}

Result<AvroSchemaPtr> ToAvroType(const arrow::DataType& type, std::string_view name,
                                 std::string_view parent) {
  return TypeToAvro(type, ChildPath(parent, name), 1);
}

Result<AvroField> ToAvroField(const arrow::Field& field, std::string_view parent) {
  return FieldToAvro(field, parent, 1);
}

}  // namespace parka
