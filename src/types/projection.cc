#include "types/projection.h"

#include <arrow/api.h>
#include <arrow/extension_type.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <cstring>

#include "base/encoded_arrays.h"
#include "base/job_counters.h"
#include "types/conversion.h"
#include "types/extension_types.h"
#include "types/field_path.h"
#include "types/type_words.h"

namespace parka {
namespace {

using arrow::Type;

Result<Conversion> CompileConversion(const ConversionSpec& spec);

Status CannotConvert(const ConversionSpec& spec) {
  return Invalid("column {}: cannot convert {} to {}", spec.path, spec.from->ToString(),
                 spec.to->ToString());
}

/// Checks that a required field is null only where its `parent` is, and then drops its bitmap,
/// which Parquet's writer would refuse.
Result<DataPtr> RequireValues(DataPtr values, const arrow::ArrayData* parent,
                              const ConversionSpec& spec) {
  if (values->GetNullCount() == 0) return values;
  if (parent != nullptr && values->GetNullCount() == parent->GetNullCount()) {
    values = values->Copy();
    values->buffers[0] = nullptr;
    values->null_count = 0;
    return values;
  }
  for (int64_t row = 0; spec.is_input() && row < values->length; ++row) {
    if (values->IsNull(row) && (parent == nullptr || parent->IsValid(row))) {
      return RowError(row, fmt::format("column {}: null in a required column", spec.path));
    }
  }
  return values;
}

/// One field of the target, at the top or in a struct.
struct FieldStep {
  int position;  ///< In the source; -1 if it lacks the field.
  bool nullable;
  ConversionSpec spec;
  Conversion convert;

  static Result<FieldStep> Compile(int position, const TypePtr& from, const arrow::Field& to,
                                   Projection::Source source, std::string path) {
    FieldStep step{
        position, to.nullable(), {from, to.type(), source, std::move(path), IsDeclared(to)}};
    PARKA_ASSIGN(step.convert, CompileConversion(step.spec));
    return step;
  }

  Result<DataPtr> Run(const DataPtr& values, const arrow::ArrayData* parent) const {
    PARKA_ASSIGN(DataPtr converted, convert(values));
    if (nullable) return converted;
    return RequireValues(std::move(converted), parent, spec);
  }
};

DataPtr AbsentField(int64_t length) {
  return arrow::ArrayData::Make(arrow::null(), length, {nullptr}, length);
}

Result<std::vector<FieldStep>> CompileFields(const arrow::FieldVector& from,
                                             const arrow::FieldVector& to,
                                             Projection::Source source, std::string_view parent) {
  PARKA_ASSIGN(const std::vector<int> positions, MatchFields(from, to, parent));
  std::vector<FieldStep> steps;
  for (size_t i = 0; i < to.size(); ++i) {
    const int position = positions[i];
    if (position >= 0 && source == Projection::Source::kInput) {
      PARKA_TRY(
          Annotate(CheckExtensions(*from[position]), "column " + ChildPath(parent, to[i]->name())));
    }
    PARKA_ASSIGN(steps.emplace_back(),
                 FieldStep::Compile(position, position < 0 ? arrow::null() : from[position]->type(),
                                    *to[i], source, ChildPath(parent, to[i]->name())));
  }
  return steps;
}

Conversion StructConversion(const TypePtr& to, std::vector<FieldStep> steps) {
  return [to, steps = std::move(steps)](const DataPtr& data) -> Result<DataPtr> {
    const arrow::StructArray array(data);
    std::vector<DataPtr> children;
    for (const FieldStep& step : steps) {
      DataPtr values = AbsentField(data->length);
      if (step.position >= 0) {
        // With the struct's nulls pushed down, what lies under them is neither checked nor kept.
        PARKA_ASSIGN(const ArrayPtr field, array.GetFlattenedField(step.position));
        values = field->data();
      }
      PARKA_ASSIGN(children.emplace_back(), step.Run(values, data.get()));
    }
    return WithNullsOf(*data, to, {}, std::move(children));
  };
}

/// The items of the non-null lists, end to end, and 32-bit offsets that start at 0.
struct FlatLists {
  BufferPtr offsets;
  DataPtr items;
};

template <typename Lists>
Result<FlatLists> FlattenAs(const DataPtr& data, std::string_view path) {
  const Lists lists(data);
  PARKA_ASSIGN(const ArrayPtr items,
               data->length == 0 ? arrow::MakeEmptyArray(lists.value_type()) : lists.Flatten());
  if (items->length() > INT32_MAX) {
    return Invalid("column {} holds too many items for one batch; use smaller batches", path);
  }
  const int64_t size = (data->length + 1) * sizeof(int32_t);
  if constexpr (std::is_base_of_v<arrow::ListArray, Lists>) {
    if (data->length > 0 && lists.value_offset(data->length) == items->length()) {
      return FlatLists{SliceBuffer(data->buffers[1], data->offset * sizeof(int32_t), size),
                       items->data()};
    }
  }
  PARKA_ASSIGN(const BufferPtr buffer, arrow::AllocateBuffer(size));
  auto* offsets = buffer->mutable_data_as<int32_t>();
  offsets[0] = 0;
  for (int64_t row = 0; row < data->length; ++row) {
    offsets[row + 1] = offsets[row] + (lists.IsValid(row) ? lists.value_length(row) : 0);
  }
  return FlatLists{buffer, items->data()};
}

Result<FlatLists> FlattenLists(const DataPtr& data, std::string_view path) {
  switch (data->type->id()) {
    case Type::LIST:
      return FlattenAs<arrow::ListArray>(data, path);
    case Type::MAP:
      return FlattenAs<arrow::ListArray>(Retype(data, arrow::list(data->type->field(0))), path);
    case Type::LARGE_LIST:
      return FlattenAs<arrow::LargeListArray>(data, path);
    case Type::LIST_VIEW:
      return FlattenAs<arrow::ListViewArray>(data, path);
    case Type::LARGE_LIST_VIEW:
      return FlattenAs<arrow::LargeListViewArray>(data, path);
    default:
      return FlattenAs<arrow::FixedSizeListArray>(data, path);
  }
}

/// Converts the items, and turns an error's item into its list's row.
Result<FlatLists> ConvertItems(const DataPtr& data, const FieldStep& step) {
  PARKA_ASSIGN(FlatLists lists, FlattenLists(data, step.spec.path));
  auto items = step.Run(lists.items, nullptr);
  if (const auto item = RowOf(items.status())) {
    const auto* ends = lists.offsets->data_as<int32_t>() + 1;
    return RowError(std::upper_bound(ends, ends + data->length, *item) - ends,
                    items.status().message());
  }
  PARKA_ASSIGN(lists.items, std::move(items));
  return lists;
}

Result<DataPtr> ToVectors(const arrow::ArrayData& data, const FlatLists& lists,
                          const ConversionSpec& spec) {
  const auto& type = static_cast<const arrow::FixedSizeListType&>(*spec.to);
  const auto* offsets = lists.offsets->data_as<int32_t>();
  for (int64_t row = 0; row < data.length; ++row) {
    const int32_t size = offsets[row + 1] - offsets[row];
    if (size != type.list_size() && data.IsValid(row)) {
      return RowError(row, fmt::format("column {}: expected a vector of {} values, found {}",
                                       spec.path, type.list_size(), size));
    }
  }
  if (data.GetNullCount() == 0) return WithNullsOf(data, spec.to, {}, {lists.items});

  // A null vector takes up room too.
  const int64_t width = type.value_type()->byte_width();
  const int64_t stride = width * type.list_size();
  PARKA_ASSIGN(const BufferPtr values, arrow::AllocateBuffer(data.length * stride));
  const auto* items = lists.items->GetValues<uint8_t>(1, lists.items->offset * width);
  for (int64_t row = 0; row < data.length; ++row) {
    uint8_t* out = values->mutable_data() + row * stride;
    data.IsValid(row) ? std::memcpy(out, items + offsets[row] * width, stride)
                      : std::memset(out, 0, stride);
  }
  return WithNullsOf(data, spec.to, {},
                     {arrow::ArrayData::Make(type.value_type(), data.length * type.list_size(),
                                             {nullptr, values}, 0)});
}

Result<Conversion> VectorConversion(const ConversionSpec& spec) {
  const auto& type = static_cast<const arrow::FixedSizeListType&>(*spec.to);
  const TypePtr element = type.value_type();
  const int64_t size = type.list_size();
  if (!arrow::is_numeric(element->id())) return CannotConvert(spec);
  if (spec.from->id() == Type::FIXED_SIZE_BINARY &&
      spec.from->byte_width() == size * element->byte_width()) {
    return [=](const DataPtr& data) {
      return WithNullsOf(
          *data, spec.to, {},
          {arrow::ArrayData::Make(element, data->length * size, {nullptr, data->buffers[1]}, 0,
                                  data->offset * size)});
    };
  }
  if (!IsListType(*spec.from)) return NullsOnlyConversion(spec);
  PARKA_ASSIGN(
      const FieldStep item,
      FieldStep::Compile(0, spec.from->field(0)->type(), *type.value_field()->WithNullable(false),
                         spec.source, ChildPath(spec.path, "element")));
  return [=](const DataPtr& data) -> Result<DataPtr> {
    PARKA_ASSIGN(const FlatLists lists, ConvertItems(data, item));
    return ToVectors(*data, lists, spec);
  };
}

/// A map's keys and values match by position: writers name them as they like.
Result<FieldStep> MapEntryStep(const ConversionSpec& spec) {
  const TypePtr from = spec.from->field(0)->type();
  const TypePtr to = spec.to->field(0)->type();
  std::vector<FieldStep> steps;
  for (const int i : {0, 1}) {
    PARKA_ASSIGN(steps.emplace_back(),
                 FieldStep::Compile(i, from->field(i)->type(), *to->field(i), spec.source,
                                    ChildPath(spec.path, i == 0 ? "key" : "value")));
  }
  return FieldStep{0, false, spec, StructConversion(to, std::move(steps))};
}

Result<Conversion> ListConversion(const ConversionSpec& spec) {
  PARKA_ASSIGN(const FieldStep item,
               spec.to->id() == Type::MAP
                   ? MapEntryStep(spec)
                   : FieldStep::Compile(0, spec.from->field(0)->type(), *spec.to->field(0),
                                        spec.source, ChildPath(spec.path, "element")));
  return [item, to = spec.to](const DataPtr& data) -> Result<DataPtr> {
    PARKA_ASSIGN(const FlatLists lists, ConvertItems(data, item));
    return WithNullsOf(*data, to, {lists.offsets}, {lists.items});
  };
}

/// Only the values that rows use are decoded and checked.
Result<Conversion> EncodedConversion(const ConversionSpec& spec) {
  PARKA_ASSIGN(const Conversion convert,
               CompileConversion(
                   {DecodedType(*spec.from), spec.to, spec.source, spec.path, spec.is_declared}));
  return [convert](const DataPtr& data) -> Result<DataPtr> {
    PARKA_ASSIGN(const DataPtr plain, Decoded(data));
    return convert(plain);
  };
}

Result<Conversion> CompileConversion(const ConversionSpec& spec) {
  const Type::type from = spec.from->id();
  const Type::type to = spec.to->id();
  const bool needs_checks =
      spec.is_input() && (arrow::is_nested(to) || to == Type::STRING || to == Type::DECIMAL128);
  if (!needs_checks && spec.from->Equals(*spec.to, /*check_metadata=*/true)) {
    return [](const DataPtr& data) -> Result<DataPtr> { return data; };
  }
  if (from == Type::NA) {
    return [type = spec.to](const DataPtr& data) { return NullData(type, data->length); };
  }
  if (from == Type::DICTIONARY || from == Type::RUN_END_ENCODED) return EncodedConversion(spec);
  if (from == Type::EXTENSION) {
    if (Conversion convert = ExtensionConversion(spec)) return convert;
    const TypePtr storage = static_cast<const arrow::ExtensionType&>(*spec.from).storage_type();
    PARKA_ASSIGN(const Conversion convert,
                 CompileConversion({storage, spec.to, spec.source, spec.path}));
    return [=](const DataPtr& data) { return convert(Retype(data, storage)); };
  }
  if (from == Type::STRUCT && to == Type::STRUCT) {
    PARKA_ASSIGN(auto steps,
                 CompileFields(spec.from->fields(), spec.to->fields(), spec.source, spec.path));
    return StructConversion(spec.to, std::move(steps));
  }
  if (to == Type::FIXED_SIZE_LIST) return VectorConversion(spec);
  if ((to == Type::LIST && IsListType(*spec.from)) ||
      (to == Type::MAP && (from == Type::MAP || IsListOfEntries(*spec.from)))) {
    return ListConversion(spec);
  }
  for (const auto family :
       {RetypedConversion, NumberConversion, TimeConversion, BytesConversion, TextConversion}) {
    if (Conversion convert = family(spec)) return convert;
  }
  // Files hold a column that had no type yet as strings.
  if (spec.is_input() || from == Type::STRING) return NullsOnlyConversion(spec);
  return CannotConvert(spec);
}

/// A stored row's number must not be taken for a row of the user's input.
Status ForSource(const Status& status, Projection::Source source) {
  if (source == Projection::Source::kInput || !RowOf(status)) return status;
  return Corrupt("{}", status.message());
}

class CompiledProjection final : public Projection {
 public:
  CompiledProjection(SchemaPtr to, std::vector<FieldStep> steps)
      : to_(std::move(to)), steps_(std::move(steps)) {}

  Result<BatchPtr> Apply(const arrow::RecordBatch& batch) const override {
    std::vector<DataPtr> columns;
    columns.reserve(steps_.size());
    for (const FieldStep& step : steps_) {
      if (step.position >= batch.num_columns()) return SchemaChanged(step);
      const DataPtr values =
          step.position < 0 ? AbsentField(batch.num_rows()) : batch.column_data(step.position);
      if (!values->type->Equals(*step.spec.from)) return SchemaChanged(step);
      auto column = step.Run(values, nullptr);
      PARKA_TRY(ForSource(column.status(), step.spec.source));
      columns.push_back(column.MoveValueUnsafe());
    }
    return arrow::RecordBatch::Make(to_, batch.num_rows(), std::move(columns));
  }

 private:
  static Status SchemaChanged(const FieldStep& step) {
    return Invalid("column {}: a batch does not hold the {} that its stream's schema declares",
                   step.spec.path, step.spec.from->ToString());
  }

  SchemaPtr to_;
  std::vector<FieldStep> steps_;
};

}  // namespace

bool IsTextType(const arrow::DataType& type) {
  return arrow::is_string(type.id()) || type.id() == Type::STRING_VIEW;
}

bool IsListType(const arrow::DataType& type) {
  return type.id() != Type::MAP &&
         (arrow::is_list_like(type.id()) || arrow::is_list_view(type.id()));
}

bool IsListOfEntries(const arrow::DataType& type) {
  if (!IsListType(type)) return false;
  const arrow::DataType& entry = *type.field(0)->type();
  return entry.id() == Type::STRUCT && entry.num_fields() == 2 && entry.field(0)->name() == "key" &&
         entry.field(1)->name() == "value";
}

DataPtr Retype(const DataPtr& data, const TypePtr& type) {
  DataPtr copy = data->Copy();
  copy->type = type;
  return copy;
}

Result<DataPtr> NullData(const TypePtr& type, int64_t length) {
  PARKA_ASSIGN(const ArrayPtr nulls, arrow::MakeArrayOfNull(type, length));
  // Arrow makes the children null as well, even required ones.
  const DataPtr data = nulls->data()->Copy();
  for (int i = 0; i < type->num_fields(); ++i) {
    DataPtr& child = data->child_data[i];
    PARKA_ASSIGN(child, NullData(child->type, child->length));
    if (type->field(i)->nullable()) continue;
    child->buffers[0] = nullptr;
    child->null_count = 0;
  }
  return data;
}

Result<ProjectionPtr> Projection::Compile(const SchemaPtr& from, const SchemaPtr& to,
                                          Source source) {
  ++job_counters.schema_resolutions;
  PARKA_ASSIGN(auto steps, CompileFields(from->fields(), to->fields(), source, ""));
  return std::make_shared<const CompiledProjection>(to, std::move(steps));
}

Result<ArrayPtr> ConvertArray(const ArrayPtr& values, const TypePtr& to, Projection::Source source,
                              std::string_view name) {
  PARKA_ASSIGN(const Conversion convert,
               CompileConversion({values->type(), to, source, std::string(name)}));
  const auto converted = convert(values->data());
  PARKA_TRY(ForSource(converted.status(), source));
  return arrow::MakeArray(*converted);
}

}  // namespace parka
