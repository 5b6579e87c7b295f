#include "types/extension_types.h"

#include <arrow/api.h>
#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/extension_type.h>

#include "base/encoded_arrays.h"
#include "types/conversion.h"
#include "types/value_text.h"

namespace parka {
namespace {

Status CannotStoreExtension(std::string_view name) {
  return Unsupported(
      "Hudi cannot store the type {}, and its bare values would mean something else; cast it first",
      name);
}

// The plain type that says the same, where that is not the storage type. Otherwise null.
TypePtr MeaningOf(const arrow::DataType& extension) {
  const std::string name = static_cast<const arrow::ExtensionType&>(extension).extension_name();
  if (name == "arrow.uuid") return arrow::utf8();
  return name == "arrow.bool8" ? arrow::boolean() : nullptr;
}

void WriteUuid(const arrow::ArrayData& values, int64_t row, std::string& out) {
  constexpr int kBytes = 16;
  AppendUuid({values.GetValues<char>(1, (values.offset + row) * kBytes), kBytes}, out);
}

}  // namespace

Status CheckExtensions(const arrow::Field& field) {
  const arrow::DataType* type = field.type().get();
  if (type->id() == arrow::Type::DICTIONARY) {
    type = static_cast<const arrow::DictionaryType*>(type)->value_type().get();
  }
  if (type->id() == arrow::Type::EXTENSION) {
    const std::string name = static_cast<const arrow::ExtensionType*>(type)->extension_name();
    const bool is_vector =
        name == "arrow.fixed_shape_tensor" &&
        static_cast<const arrow::extension::FixedShapeTensorType*>(type)->ndim() == 1;
    const bool is_plain = is_vector || name == "arrow.json" || MeaningOf(*type);
    return is_plain ? Status::OK() : CannotStoreExtension(name);
  }
  // Arrow leaves the name of an extension that it does not know in the field.
  const std::string name =
      field.HasMetadata() ? field.metadata()->Get("ARROW:extension:name").ValueOr("") : "";
  const bool is_ray_list =
      name.starts_with("ray.data.arrow_tensor") && IsListType(*type) &&
      field.metadata()->Get("ARROW:extension:metadata").ValueOr("").find(',') == std::string::npos;
  if (!name.empty() && !IsTextType(*type) && !is_ray_list) return CannotStoreExtension(name);
  if (type->id() == arrow::Type::MAP) {
    return CheckExtensions(*static_cast<const arrow::MapType*>(type)->item_field());
  }
  return IsListType(*type) ? CheckExtensions(*type->field(0)) : Status::OK();
}

TypePtr PlainTypeOf(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DICTIONARY || type.id() == arrow::Type::RUN_END_ENCODED)
    return DecodedType(type);
  if (type.id() != arrow::Type::EXTENSION) return nullptr;
  const TypePtr meant = MeaningOf(type);
  return meant ? meant : static_cast<const arrow::ExtensionType&>(type).storage_type();
}

void AppendUuid(std::string_view bytes, std::string& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) out += '-';
    out += kDigits[static_cast<uint8_t>(bytes[i]) >> 4];
    out += kDigits[bytes[i] & 15];
  }
}

Conversion ExtensionConversion(const ConversionSpec& spec) {
  const TypePtr meant = MeaningOf(*spec.from);
  if (!meant) return {};
  const bool is_uuid = meant->id() == arrow::Type::STRING;
  // A table that keeps UUIDs as bytes goes on doing so.
  if (is_uuid &&
      (spec.to->id() == arrow::Type::BINARY || spec.to->id() == arrow::Type::FIXED_SIZE_BINARY)) {
    return {};
  }
  if (!meant->Equals(*spec.to)) return NullsOnlyConversion(spec);
  if (!is_uuid) {
    return
        [cast = ArrowCast(spec)](const DataPtr& data) { return cast(Retype(data, arrow::int8())); };
  }
  return [](const DataPtr& data) {
    return WriteValues(*Retype(data, arrow::fixed_size_binary(16)), WriteUuid);
  };
}

}  // namespace parka
