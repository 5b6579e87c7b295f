#include "sql/session/arrow_bridge.h"

#include <arrow/api.h>

#include <map>

#include "base/text.h"

namespace parka::sql {

Result<Type> TypeOf(const arrow::DataType& type) {
  using Id = arrow::Type;
  const Id::type id = type.id();
  if (id == Id::DICTIONARY)
    return TypeOf(*static_cast<const arrow::DictionaryType&>(type).value_type());
  if (id == Id::NA) return Type(Kind::kNull);
  if (id == Id::BOOL) return Type(Kind::kBoolean);
  if (id == Id::UINT64) return Type::Decimal(20, 0);
  if (arrow::is_integer(id)) {
    const int bits = type.bit_width() * (arrow::is_signed_integer(id) ? 1 : 2);
    return Type(bits == 8    ? Kind::kByte
                : bits == 16 ? Kind::kShort
                : bits == 32 ? Kind::kInt
                             : Kind::kLong);
  }
  if (id == Id::FLOAT || id == Id::DOUBLE)
    return Type(id == Id::FLOAT ? Kind::kFloat : Kind::kDouble);
  if (arrow::is_decimal(id) && id != Id::DECIMAL256) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return Type::Decimal(decimal.precision(), decimal.scale());
  }
  if (arrow::is_string(id) || id == Id::STRING_VIEW) return Type(Kind::kString);
  if (arrow::is_binary(id) || id == Id::BINARY_VIEW || id == Id::FIXED_SIZE_BINARY)
    return Type(Kind::kBinary);
  if (id == Id::DATE32 || id == Id::DATE64) return Type(Kind::kDate);
  if (id == Id::TIME32 || id == Id::TIME64) return Type(Kind::kTime);
  if (id == Id::TIMESTAMP) {
    const bool is_local = static_cast<const arrow::TimestampType&>(type).timezone().empty();
    return Type(is_local ? Kind::kTimestampNtz : Kind::kTimestamp);
  }
  if (id != Id::STRUCT && !arrow::is_list_like(id))
    return Unsupported("SQL has no type for {}", type.ToString());
  Type nested(id == Id::STRUCT ? Kind::kStruct : id == Id::MAP ? Kind::kMap : Kind::kArray);
  for (const FieldPtr& field : id == Id::MAP ? type.field(0)->type()->fields() : type.fields()) {
    PARKA_ASSIGN(nested.children.emplace_back(), TypeOf(*field->type()));
    if (id == Id::STRUCT) nested.field_names.push_back(field->name());
  }
  return nested;
}

TypePtr ArrowTypeOf(const Type& type) {
  arrow::FieldVector children;
  for (size_t i = 0; i < type.children.size(); ++i) {
    const TypePtr child = ArrowTypeOf(type.children[i]);
    if (!child) return nullptr;
    children.push_back(
        arrow::field(type.kind == Kind::kStruct ? type.field_names[i] : "element", child));
  }
  if (type.kind == Kind::kDecimal) return arrow::decimal128(type.precision, type.scale);
  if (type.kind == Kind::kArray) return arrow::list(children[0]);
  if (type.kind == Kind::kMap) return arrow::map(children[0]->type(), children[1]->type());
  if (type.kind == Kind::kStruct) return arrow::struct_(children);
  static const std::map<Kind, TypePtr> plain = {
      {Kind::kBoolean, arrow::boolean()},
      {Kind::kByte, arrow::int32()},
      {Kind::kShort, arrow::int32()},
      {Kind::kInt, arrow::int32()},
      {Kind::kLong, arrow::int64()},
      {Kind::kFloat, arrow::float32()},
      {Kind::kDouble, arrow::float64()},
      {Kind::kString, arrow::utf8()},
      {Kind::kBinary, arrow::binary()},
      {Kind::kDate, arrow::date32()},
      {Kind::kTimestampNtz, arrow::timestamp(arrow::TimeUnit::MICRO)},
      {Kind::kTimestamp, arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")},
      {Kind::kTime, arrow::time64(arrow::TimeUnit::MICRO)}};
  return plain.contains(type.kind) ? plain.at(type.kind) : nullptr;
}

Result<BatchPtr> ToBatch(std::string_view columns, const Listing& rows) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (std::string& name : SplitList(columns)) {
    const TypePtr type = name.ends_with('#')   ? arrow::int64()
                         : name.ends_with('?') ? arrow::boolean()
                                               : arrow::utf8();
    PARKA_ASSIGN(const auto builder, arrow::MakeBuilder(type));
    for (const std::vector<Cell>& row : rows) {
      const Cell& cell = row.at(fields.size());
      auto value = arrow::MakeNullScalar(type);
      if (const auto* text = std::get_if<std::string>(&cell)) value = arrow::MakeScalar(*text);
      if (const auto* number = std::get_if<int64_t>(&cell)) value = arrow::MakeScalar(*number);
      if (const auto* truth = std::get_if<bool>(&cell)) value = arrow::MakeScalar(*truth);
      PARKA_TRY(builder->AppendScalar(*value));
    }
    PARKA_ASSIGN(arrays.emplace_back(), builder->Finish());
    fields.push_back(arrow::field(name.substr(0, name.find_first_of("#?")), type));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(rows), arrays);
}

Result<Rows> ToRows(std::string_view columns, const Listing& rows) {
  PARKA_ASSIGN(const BatchPtr batch, ToBatch(columns, rows));
  return arrow::RecordBatchReader::Make({batch});
}

}  // namespace parka::sql
