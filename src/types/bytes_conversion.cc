// Conversions among the layouts of strings and binaries.

#include <arrow/api.h>
#include <arrow/util/utf8.h>

#include "types/conversion.h"

namespace parka {
namespace {

using arrow::Type;

bool IsAllAscii(const uint8_t* bytes, int64_t size) {
  constexpr int kStride = 64;
  uint8_t seen[kStride] = {};
  int64_t at = 0;
  for (; at + kStride <= size; at += kStride) {
    for (int i = 0; i < kStride; ++i) seen[i] |= bytes[at + i];
  }
  uint8_t all = 0;
  for (; at < size; ++at) all |= bytes[at];
  for (const uint8_t lane : seen) all |= lane;
  return all < 0x80;
}

Status CheckUtf8(const arrow::ArrayData& data, std::string_view path) {
  const auto* offsets = data.GetValues<int32_t>(1);
  const auto* bytes = data.GetValues<uint8_t>(2, 0);
  const int32_t begin = offsets[0];
  const int32_t end = offsets[data.length];
  if (IsAllAscii(bytes + begin, end - begin)) return Status::OK();

  // Every value is valid if the whole buffer is and no value starts inside a character.
  arrow::util::InitializeUTF8();
  bool valid = arrow::util::ValidateUTF8(bytes + begin, end - begin);
  for (int64_t row = 0; valid && row < data.length; ++row) {
    valid = offsets[row] == end || (bytes[offsets[row]] & 0xC0) != 0x80;
  }
  for (int64_t row = 0; !valid && row < data.length; ++row) {
    if (data.IsValid(row) &&
        !arrow::util::ValidateUTF8(bytes + offsets[row], offsets[row + 1] - offsets[row])) {
      return RowError(row, fmt::format("column {}: the text is not valid UTF-8", path));
    }
  }
  return Status::OK();
}

Status TooManyBytes(std::string_view path) {
  return Invalid("column {} holds over 2 GiB in one batch; use smaller batches", path);
}

/// Gives 32-bit offsets to values that lie end to end in `bytes`, which is shared.
template <typename OffsetAt>
Result<DataPtr> WithPlainOffsets(const arrow::ArrayData& data, const BufferPtr& bytes,
                                 std::string_view path, OffsetAt offset_at) {
  const int64_t begin = offset_at(0);
  const int64_t size = offset_at(data.length) - begin;
  if (size > INT32_MAX) return TooManyBytes(path);
  PARKA_ASSIGN(BufferPtr offsets, arrow::AllocateBuffer((data.length + 1) * sizeof(int32_t)));
  auto* out = offsets->mutable_data_as<int32_t>();
  for (int64_t i = 0; i <= data.length; ++i) out[i] = static_cast<int32_t>(offset_at(i) - begin);
  return WithNullsOf(
      data, arrow::binary(),
      {offsets, size == 0 ? arrow::Buffer::FromString("") : SliceBuffer(bytes, begin, size)});
}

Result<DataPtr> CopyViews(const DataPtr& data, std::string_view path) {
  const arrow::BinaryViewArray views(Retype(data, arrow::binary_view()));
  int64_t size = 0;
  for (const auto value : views) size += value ? static_cast<int64_t>(value->size()) : 0;
  if (size >= INT32_MAX) return TooManyBytes(path);
  arrow::BinaryBuilder builder;
  PARKA_TRY(builder.Reserve(data->length));
  PARKA_TRY(builder.ReserveData(size));
  for (const auto value : views) value ? builder.UnsafeAppend(*value) : builder.UnsafeAppendNull();
  PARKA_ASSIGN(const ArrayPtr array, builder.Finish());
  return array->data();
}

/// The values in the layout of utf8 and binary.
Result<DataPtr> PlainBytes(const DataPtr& data, std::string_view path) {
  const Type::type id = data->type->id();
  if (arrow::is_binary_view_like(id)) return CopyViews(data, path);
  if (arrow::is_large_binary_like(id)) {
    const auto* offsets = data->GetValues<int64_t>(1);
    return WithPlainOffsets(*data, data->buffers[2], path, [=](int64_t i) { return offsets[i]; });
  }
  if (id == Type::FIXED_SIZE_BINARY) {
    const int64_t width = data->type->byte_width();
    return WithPlainOffsets(*data, data->buffers[1], path,
                            [&](int64_t i) { return (data->offset + i) * width; });
  }
  return data;
}

Status AppendFixedBytes(std::string_view bytes, arrow::FixedSizeBinaryBuilder& builder) {
  if (std::ssize(bytes) == builder.byte_width()) return builder.Append(bytes);
  return Invalid("expected {} bytes, found {}", builder.byte_width(), bytes.size());
}

}  // namespace

Conversion BytesConversion(const ConversionSpec& spec) {
  const Type::type from = spec.from->id();
  const Type::type to = spec.to->id();
  const bool variable = arrow::is_base_binary_like(from) || arrow::is_binary_view_like(from);
  if (variable && to == Type::FIXED_SIZE_BINARY) {
    return [spec](const DataPtr& data) -> Result<DataPtr> {
      PARKA_ASSIGN(const DataPtr plain, PlainBytes(data, spec.path));
      return FromEachText<arrow::FixedSizeBinaryBuilder>(plain, spec, AppendFixedBytes);
    };
  }
  if ((!variable && from != Type::FIXED_SIZE_BINARY) || !arrow::is_binary_like(to)) return {};
  return [spec, to](const DataPtr& data) -> Result<DataPtr> {
    // An empty array may have no offsets at all.
    if (data->length == 0) return NullData(spec.to, 0);
    PARKA_ASSIGN(const DataPtr plain, PlainBytes(data, spec.path));
    if (spec.is_input() && to == Type::STRING) PARKA_TRY(CheckUtf8(*plain, spec.path));
    return Retype(plain, spec.to);
  };
}

}  // namespace parka
