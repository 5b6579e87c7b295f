#include "format/hudi/delete_block.h"

#include <arrow/array.h>
#include <arrow/builder.h>

#include <optional>
#include <span>

#include "base/big_endian.h"
#include "format/avro/avro_binary.h"
#include "format/hudi/kryo_deletes.h"
#include "types/conversion.h"

namespace parka {
namespace {

constexpr int32_t kDeleteContentVersion = 3;
constexpr size_t kWrapperCount = 13;
constexpr std::string_view kWrapperNames[kWrapperCount] = {
    "null",   "boolean", "int",     "long", "float",     "double", "bytes",
    "string", "date",    "decimal", "time", "timestamp", "array"};

WrappedValue ReadWrapped(Wrapper wrapper, AvroCursor& in) {
  switch (wrapper) {
    case Wrapper::kNull:
      break;
    case Wrapper::kBoolean:
      return {wrapper, in.Boolean()};
    case Wrapper::kInt:
    case Wrapper::kDate:
      return {wrapper, in.Int()};
    case Wrapper::kArray:
      return {Wrapper::kDate, in.Int()};
    case Wrapper::kLong:
    case Wrapper::kTimeMicros:
    case Wrapper::kTimestampMicros:
      return {wrapper, in.Long()};
    case Wrapper::kFloat:
      return {.wrapper = wrapper, .real = in.Raw<float>()};
    case Wrapper::kDouble:
      return {.wrapper = wrapper, .real = in.Raw<double>()};
    case Wrapper::kBytes:
    case Wrapper::kString:
      return {.wrapper = wrapper, .bytes = in.Bytes()};
    case Wrapper::kDecimal:
      return {wrapper, in.Decimal(in.Small())};
  }
  return {};
}

/// Leaves `values` empty for Hudi's default ordering value.
void ReadOrdering(AvroCursor& in, std::vector<WrappedValue>& values) {
  values.clear();
  const auto wrapper = static_cast<Wrapper>(in.Index(kWrapperCount));
  if (wrapper != Wrapper::kArray) {
    const WrappedValue value = ReadWrapped(wrapper, in);
    if (!value.is_default()) values.push_back(value);
  } else if (in.Index(2) == 1) {
    while (int64_t count = in.BlockCount()) {
      // No table orders by so many fields.
      if (count + std::ssize(values) > 4096) in.Fail();
      for (; count > 0 && !in.failed(); --count) {
        values.push_back(ReadWrapped(static_cast<Wrapper>(in.Index(kWrapperCount)), in));
      }
    }
  }
}

/// Rounds down. Empty on overflow.
std::optional<Int128> RescaleOrdering(Int128 value, int from, int to) {
  if (to <= from) return FloorDivide(value, PowerOfTen(from - to));
  if (__builtin_mul_overflow(value, PowerOfTen(to - from), &value)) return std::nullopt;
  return value;
}

/// The number that a column of an integer, date, time or decimal type stores for `value`.
std::optional<Int128> StoredNumber(const WrappedValue& value, const arrow::DataType& type) {
  if (type.id() == arrow::Type::DECIMAL128) {
    if (!value.is_integer() && value.wrapper != Wrapper::kDecimal) return std::nullopt;
    return RescaleOrdering(value.integer, value.is_integer() ? 0 : value.scale, ScaleOf(type));
  }
  if (value.is_integer()) return value.integer;
  if (value.wrapper == Wrapper::kDate && type.id() == arrow::Type::DATE32) return value.integer;
  if (value.wrapper != Wrapper::kTimeMicros && value.wrapper != Wrapper::kTimestampMicros) {
    return std::nullopt;
  }
  const bool millis =
      type.id() == arrow::Type::TIME32 ||
      (type.id() == arrow::Type::TIMESTAMP &&
       static_cast<const arrow::TimestampType&>(type).unit() == arrow::TimeUnit::MILLI);
  return millis ? FloorDivide<Int128>(value.integer, 1000) : value.integer;
}

template <typename Builder>
Status AppendOrderingAs(arrow::ArrayBuilder& builder, auto value) {
  return static_cast<Builder&>(builder).Append(value);
}

/// `builder` is for `type`, or for a date or a time, for the integer that it is stored as.
Status AppendOrderingValue(const WrappedValue& value, const arrow::DataType& type,
                           arrow::ArrayBuilder& builder) {
  using arrow::Type;
  const Type::type id = type.id();
  if (arrow::is_nested(id)) {
    return Unsupported("an ordering field of type {} is not supported", type.ToString());
  }
  if (value.wrapper == Wrapper::kNull) return builder.AppendNull();
  const bool is_bytes = value.wrapper == Wrapper::kBytes || value.wrapper == Wrapper::kString;
  const bool is_real = value.wrapper == Wrapper::kFloat || value.wrapper == Wrapper::kDouble;
  switch (id) {
    case Type::BOOL:
      if (value.wrapper != Wrapper::kBoolean) break;
      return AppendOrderingAs<arrow::BooleanBuilder>(builder, value.integer != 0);
    case Type::FLOAT:
      if (!is_real && !value.is_integer()) break;
      return AppendOrderingAs<arrow::FloatBuilder>(
          builder, is_real ? static_cast<float>(value.real) : static_cast<float>(value.integer));
    case Type::DOUBLE: {
      if (!is_real && !value.is_integer()) break;
      const double real = is_real ? value.real : static_cast<double>(value.integer);
      return AppendOrderingAs<arrow::DoubleBuilder>(
          builder, value.wrapper == Wrapper::kFloat ? WidenFloat(static_cast<float>(real)) : real);
    }
    case Type::STRING:
    case Type::BINARY:
      if (value.is_integer())
        return AppendOrderingAs<arrow::BinaryBuilder>(builder, fmt::to_string(value.integer));
      if (!is_bytes) break;
      return AppendOrderingAs<arrow::BinaryBuilder>(builder, value.bytes);
    case Type::FIXED_SIZE_BINARY:
      if (!is_bytes || std::ssize(value.bytes) != type.byte_width()) break;
      return AppendOrderingAs<arrow::FixedSizeBinaryBuilder>(builder, value.bytes);
    default: {
      const auto number = StoredNumber(value, type);
      if (!number || AvroDecimalSize(*number) > type.byte_width()) break;
      if (id == Type::DECIMAL128)
        return AppendOrderingAs<arrow::Decimal128Builder>(builder, AsDecimal128(*number));
      return type.byte_width() == 4 ? AppendOrderingAs<arrow::Int32Builder>(builder, *number)
                                    : AppendOrderingAs<arrow::Int64Builder>(builder, *number);
    }
  }
  return Unsupported("a delete's {} ordering value does not fit the field's type {}",
                     kWrapperNames[static_cast<size_t>(value.wrapper)], type.ToString());
}

class DeleteEntriesBuilder {
 public:
  Status Init(const std::vector<TypePtr>& ordering_types) {
    types_ = ordering_types;
    for (TypePtr type : types_) {
      if (NanosPerTick(*type) > 0) type = type->byte_width() == 4 ? arrow::int32() : arrow::int64();
      PARKA_ASSIGN(columns_.emplace_back(), arrow::MakeBuilder(type));
    }
    return Status::OK();
  }

  int64_t size() const { return keys_.length(); }

  /// `values` is empty for Hudi's default ordering value.
  Status Add(std::string_view key, std::span<const WrappedValue> values) {
    const bool unconditional = values.empty() || columns_.empty();
    if (!unconditional && values.size() != columns_.size()) {
      return Unsupported("a delete has {} ordering values, and the table {} ordering fields",
                         values.size(), columns_.size());
    }
    PARKA_TRY(keys_.Append(key));
    entries_.unconditional.push_back(unconditional);
    for (size_t i = 0; i < columns_.size(); ++i) {
      PARKA_TRY(AppendOrderingValue(unconditional ? WrappedValue{} : values[i], *types_[i],
                                    *columns_[i]));
    }
    return Status::OK();
  }

  Result<DeleteEntries> Finish() {
    PARKA_ASSIGN(entries_.keys, keys_.Finish());
    for (size_t i = 0; i < columns_.size(); ++i) {
      PARKA_ASSIGN(const ArrayPtr values, columns_[i]->Finish());
      entries_.ordering.push_back(arrow::MakeArray(Retype(values->data(), types_[i])));
    }
    return std::move(entries_);
  }

 private:
  DeleteEntries entries_;
  arrow::StringBuilder keys_;
  std::vector<TypePtr> types_;
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> columns_;
};

Result<std::string_view> DeletePayload(std::string_view content) {
  if (content.size() < 8) return Corrupt("a delete block is too short");
  const auto version = LoadBigEndian<int32_t>(content.data());
  if (version < 1 || version > kDeleteContentVersion) {
    return Unsupported("a delete block of version {} is not supported", version);
  }
  if (LoadBigEndian<int32_t>(content.data() + 4) != std::ssize(content) - 8) {
    return Corrupt("a delete block's length is wrong");
  }
  return content.substr(8);
}

void AppendWrapper(Wrapper wrapper, std::string& out) {
  AppendAvroLong(static_cast<int64_t>(wrapper), out);
}

Status AppendWrappedDecimal(const arrow::Decimal128Array& values, int64_t row, std::string& out) {
  const int scale = ScaleOf(*values.type());
  const auto stored = FixedValueAt<Int128>(*values.data(), row);
  const auto wrapped = RescaleOrdering(stored, scale, kWrappedDecimalScale);
  if (!wrapped || RescaleOrdering(*wrapped, kWrappedDecimalScale, scale) != stored) {
    return Unsupported("Hudi's delete blocks cannot hold the ordering value {}",
                       values.FormatValue(row));
  }
  char bytes[sizeof(stored)];
  AppendWrapper(Wrapper::kDecimal, out);
  AppendAvroBytes({bytes, StoreAvroDecimal(*wrapped, AvroDecimalSize(*wrapped), bytes)}, out);
  return Status::OK();
}

// Dates and times go as bare numbers, which is how Spark holds the rows that they are compared
// with.
Status AppendWrapped(const arrow::Array& values, int64_t row, std::string& out) {
  const arrow::ArrayData& data = *values.data();
  switch (values.IsNull(row) ? arrow::Type::NA : values.type_id()) {
    case arrow::Type::NA:
      AppendWrapper(Wrapper::kNull, out);
      break;
    case arrow::Type::BOOL:
      AppendWrapper(Wrapper::kBoolean, out);
      out += static_cast<char>(static_cast<const arrow::BooleanArray&>(values).Value(row));
      break;
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
    case arrow::Type::TIME32:
      AppendWrapper(Wrapper::kInt, out);
      AppendAvroLong(data.GetValues<int32_t>(1)[row], out);
      break;
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      AppendWrapper(Wrapper::kLong, out);
      AppendAvroLong(data.GetValues<int64_t>(1)[row], out);
      break;
    case arrow::Type::FLOAT:
      AppendWrapper(Wrapper::kFloat, out);
      AppendAvroRaw(data.GetValues<float>(1)[row], out);
      break;
    case arrow::Type::DOUBLE:
      AppendWrapper(Wrapper::kDouble, out);
      AppendAvroRaw(data.GetValues<double>(1)[row], out);
      break;
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      AppendWrapper(values.type_id() == arrow::Type::STRING ? Wrapper::kString : Wrapper::kBytes,
                    out);
      AppendAvroBytes(static_cast<const arrow::BinaryArray&>(values).GetView(row), out);
      break;
    case arrow::Type::FIXED_SIZE_BINARY:
      AppendWrapper(Wrapper::kBytes, out);
      AppendAvroBytes(static_cast<const arrow::FixedSizeBinaryArray&>(values).GetView(row), out);
      break;
    case arrow::Type::DECIMAL128:
      return AppendWrappedDecimal(static_cast<const arrow::Decimal128Array&>(values), row, out);
    default:
      return Unsupported("an ordering field of type {} is not supported", data.type->ToString());
  }
  return Status::OK();
}

Status AppendOrdering(const DeleteEntries& entries, int64_t row, std::string& out) {
  const auto& fields = entries.ordering;
  if (fields.empty() || (!entries.unconditional.empty() && entries.unconditional[row]) ||
      (fields.size() == 1 && fields[0]->IsNull(row))) {
    // Hudi's default is the int 0. A long 0 would be a real value, and lose to any positive one.
    AppendWrapper(Wrapper::kInt, out);
    AppendAvroLong(0, out);
    return Status::OK();
  }
  if (fields.size() == 1) return AppendWrapped(*fields[0], row, out);
  AppendWrapper(Wrapper::kArray, out);
  AppendAvroLong(1, out);
  AppendAvroLong(std::ssize(fields), out);
  for (const ArrayPtr& field : fields) PARKA_TRY(AppendWrapped(*field, row, out));
  AppendAvroLong(0, out);
  return Status::OK();
}

}  // namespace

Result<DeleteEntries> DecodeDeleteBlock(std::string_view content,
                                        const std::vector<TypePtr>& ordering_types) {
  PARKA_ASSIGN(const std::string_view payload, DeletePayload(content));
  DeleteEntriesBuilder entries;
  PARKA_TRY(entries.Init(ordering_types));
  if (LoadBigEndian<int32_t>(content.data()) < kDeleteContentVersion) {
    PARKA_ASSIGN(const KryoDeletes deletes, DecodeKryoDeletes(payload));
    for (const auto& [key, ordering] : deletes.entries) {
      PARKA_TRY(entries.Add(key, {&ordering, ordering.is_default() ? 0U : 1U}));
    }
    return entries.Finish();
  }
  AvroCursor in(payload);
  std::vector<WrappedValue> values;
  while (int64_t count = in.BlockCount()) {
    for (; count > 0; --count) {
      if (in.Index(2) != 1) in.Fail();
      const std::string_view key = in.Bytes();
      if (in.Index(2) == 1) in.Bytes();
      ReadOrdering(in, values);
      if (in.failed()) break;
      PARKA_TRY(entries.Add(key, values));
    }
  }
  if (!in.done()) return Corrupt("entry {} of a delete block cannot be read", entries.size() + 1);
  return entries.Finish();
}

Result<std::string> EncodeDeleteBlock(const DeleteEntries& entries, std::string_view partition) {
  const auto& keys = static_cast<const arrow::StringArray&>(*entries.keys);
  std::string out;
  AppendBigEndian<int32_t>(kDeleteContentVersion, out);
  AppendBigEndian<int32_t>(0, out);
  if (keys.length() != 0) AppendAvroLong(keys.length(), out);
  for (int64_t row = 0; row < keys.length(); ++row) {
    for (const std::string_view text : {keys.GetView(row), partition}) {
      AppendAvroLong(1, out);
      AppendAvroBytes(text, out);
    }
    PARKA_TRY(AppendOrdering(entries, row, out));
  }
  AppendAvroLong(0, out);
  if (out.size() > std::numeric_limits<int32_t>::max()) {
    return Unsupported("Hudi cannot read a delete block of over 2 GiB");
  }
  StoreBigEndian(static_cast<int32_t>(out.size() - 8), out.data() + 4);
  return out;
}

}  // namespace parka
