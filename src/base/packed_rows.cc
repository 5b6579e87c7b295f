#include "base/packed_rows.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/compression.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "base/batches.h"
#include "base/encoded_arrays.h"
#include "base/packed_text.h"

namespace parka {
namespace {

constexpr int kPackedDepth = 256;

enum class ColumnForm { kBits, kNumbers, kDecimals, kText, kOther };

enum TextForm : int8_t { kAnyText, kUuidText, kFewTexts };

ColumnForm FormOf(const arrow::DataType& type) {
  if (type.id() == arrow::Type::BOOL) return ColumnForm::kBits;
  if (type.id() == arrow::Type::DECIMAL128) return ColumnForm::kDecimals;
  if (arrow::is_binary_like(type.id())) return ColumnForm::kText;
  const bool is_number = arrow::is_primitive(type.id()) && type.byte_width() <= 8;
  return is_number ? ColumnForm::kNumbers : ColumnForm::kOther;
}

// Calls `visit` with a zero of the signed integer type of that many bytes.
auto WithWidth(int64_t bytes, const auto& visit) {
  if (bytes == 1) return visit(int8_t{});
  if (bytes == 2) return visit(int16_t{});
  return bytes == 4 ? visit(int32_t{}) : visit(int64_t{});
}

// It holds no state, so threads share it.
Result<arrow::util::Codec*> Lz4() {
  static const auto codec = arrow::util::Codec::Create(arrow::Compression::LZ4);
  PARKA_TRY(codec.status());
  return codec->get();
}

// A lone message is cheaper than a stream, but cannot hold dictionaries.
bool NeedsStream(const arrow::Schema& schema) {
  return std::ranges::any_of(schema.fields(),
                             [](const FieldPtr& field) { return IsEncoded(*field->type()); });
}

Result<BufferPtr> ToIpc(const BatchPtr& rows) {
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.max_recursion_depth = kPackedDepth;
  if (!NeedsStream(*rows->schema())) return arrow::ipc::SerializeRecordBatch(*rows, options);
  PARKA_ASSIGN(const auto out, arrow::io::BufferOutputStream::Create());
  PARKA_TRY(arrow::ipc::WriteRecordBatchStream({rows}, options, out.get()));
  return out->Finish();
}

Result<BatchPtr> FromIpc(BufferPtr bytes, const SchemaPtr& schema) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.max_recursion_depth = kPackedDepth;
  arrow::io::BufferReader input(std::move(bytes));
  if (!NeedsStream(*schema)) return arrow::ipc::ReadRecordBatch(schema, nullptr, options, &input);
  PARKA_ASSIGN(const auto stream, arrow::ipc::RecordBatchStreamReader::Open(&input, options));
  return stream->Next();
}

class RowPacker {
 public:
  RowPacker(arrow::util::Codec& codec, Packing packing) : codec_(codec), packing_(packing) {}

  Result<BufferPtr> Pack(const arrow::RecordBatch& batch) {
    PARKA_TRY(out_.Reserve(ByteSize(batch) / 2));
    PARKA_TRY(Number(batch.num_rows()));
    const arrow::ArrayDataVector& columns = batch.column_data();
    std::vector<int> others;
    for (int i = 0; i < batch.num_columns(); ++i) {
      const ColumnForm form = FormOf(*batch.schema()->field(i)->type());
      if (form == ColumnForm::kOther) {
        others.push_back(i);
        continue;
      }
      const int64_t first =
          form == ColumnForm::kText ? std::ranges::find(columns, columns[i]) - columns.begin() : i;
      PARKA_TRY(Number(first));
      if (first == i) PARKA_TRY(Column(*columns[i], form));
    }
    if (!others.empty()) {
      PARKA_ASSIGN(const BatchPtr rest, batch.SelectColumns(others));
      PARKA_ASSIGN(const BufferPtr bytes, ToIpc(rest));
      PARKA_TRY(Block(bytes->data(), bytes->size()));
    }
    return out_.Finish(/*shrink_to_fit=*/false);
  }

 private:
  Status Number(int64_t value) { return out_.Append(&value, sizeof(value)); }

  // Leaves the result behind the end of the output.
  Result<int64_t> Compress(const uint8_t* bytes, int64_t size) {
    const int64_t room = codec_.MaxCompressedLen(size, bytes);
    PARKA_TRY(out_.Reserve(room));
    return codec_.Compress(size, bytes, room, out_.mutable_data() + out_.length());
  }

  Result<bool> IsWorthCompressing(const uint8_t* bytes, int64_t size) {
    constexpr int64_t kLeast = 64;
    constexpr int64_t kMost = 1 << 30;
    constexpr int64_t kSample = 2048;
    if (size < kLeast || size > kMost) return false;
    if (size < 4 * kSample) return true;
    PARKA_ASSIGN(const int64_t sampled, Compress(bytes + (size / 2), kSample));
    return sampled < (packing_ == Packing::kQuick ? kSample / 2 : kSample * 3 / 4);
  }

  // Its size, its stored size, which is the same unless it is compressed, and the stored bytes.
  Status Block(const void* data, int64_t size) {
    const auto* bytes = static_cast<const uint8_t*>(data);
    PARKA_TRY(Number(size));
    if (size == 0) return Status::OK();
    PARKA_TRY(Number(size));
    PARKA_ASSIGN(const bool compresses, IsWorthCompressing(bytes, size));
    PARKA_ASSIGN(const int64_t stored, compresses ? Compress(bytes, size) : size);
    if (stored >= size) return out_.Append(bytes, size);
    std::memcpy(out_.mutable_data() + out_.length() - sizeof(stored), &stored, sizeof(stored));
    out_.UnsafeAdvance(stored);
    return Status::OK();
  }

  Status Bits(const arrow::Buffer& bits, const arrow::ArrayData& column) {
    std::vector<uint8_t> aligned((column.length + 7) / 8);
    arrow::internal::CopyBitmap(bits.data(), column.offset, column.length, aligned.data(), 0);
    return Block(aligned.data(), std::ssize(aligned));
  }

  // The least value, the bytes that a distance from it takes, and the distances.
  template <typename T>
  Status Numbers(std::span<const T> values) {
    T least = values.empty() ? 0 : values[0];
    T most = least;
    for (const T value : values) {
      least = std::min(least, value);
      most = std::max(most, value);
    }
    const auto base = static_cast<uint64_t>(int64_t{least});
    const uint64_t range = static_cast<uint64_t>(int64_t{most}) - base;
    int64_t width = range == 0 ? 0 : 1;
    while (width > 0 && width < 8 && range >> (8 * width) != 0) width *= 2;
    PARKA_TRY(Number(least));
    PARKA_TRY(Number(width));
    if (width == 0) return Status::OK();
    return WithWidth(width, [&]<typename Narrow>(Narrow) {
      std::vector<Narrow> distances(values.size());
      std::ranges::transform(values, distances.begin(), [base](T value) {
        return static_cast<Narrow>(static_cast<uint64_t>(int64_t{value}) - base);
      });
      return Block(distances.data(), std::ssize(values) * width);
    });
  }

  Status Decimals(const arrow::ArrayData& column) {
    const int64_t* words = column.GetValues<int64_t>(1, 2 * column.offset);
    std::vector<int64_t> halves(column.length);
    for (const int64_t half : {0, 1}) {
      for (int64_t row = 0; row < column.length; ++row) halves[row] = words[(2 * row) + half];
      PARKA_TRY(Numbers<int64_t>(halves));
    }
    return Status::OK();
  }

  // False if no short form fits.
  Result<bool> ShortText(TextValues values, int64_t rows) {
    const auto uuids = std::make_unique_for_overwrite<uint8_t[]>(rows * kPackedUuidBytes);
    if (PackUuids(values, uuids.get())) {
      PARKA_TRY(Number(kUuidText));
      PARKA_TRY(Block(uuids.get(), rows * kPackedUuidBytes));
      return true;
    }
    const std::optional<FewTexts> few = PackFewTexts(values);
    if (!few) return false;
    PARKA_TRY(Number(kFewTexts));
    PARKA_TRY(Number(std::ssize(few->entries)));
    PARKA_TRY(out_.Append(few->entries.data(), std::ssize(few->entries)));
    PARKA_TRY(Numbers<int8_t>(
        {reinterpret_cast<const int8_t*>(few->indexes.data()), few->indexes.size()}));
    return true;
  }

  Status Text(const arrow::ArrayData& column) {
    const int32_t* offsets = column.GetValues<int32_t>(1);
    if (column.length > 0) {
      const TextValues values{{offsets, static_cast<size_t>(column.length + 1)},
                              column.GetValues<char>(2, 0)};
      PARKA_ASSIGN(const bool is_done, ShortText(values, column.length));
      if (is_done) return Status::OK();
    }
    PARKA_TRY(Number(kAnyText));
    std::vector<int32_t> lengths(column.length);
    for (int64_t row = 0; row < column.length; ++row)
      lengths[row] = offsets[row + 1] - offsets[row];
    PARKA_TRY(Numbers<int32_t>(lengths));
    const int64_t size = column.length == 0 ? 0 : offsets[column.length] - offsets[0];
    return Block(size == 0 ? nullptr : column.buffers[2]->data() + offsets[0], size);
  }

  Status Column(const arrow::ArrayData& column, ColumnForm form) {
    const int64_t nulls = column.GetNullCount();
    PARKA_TRY(Number(nulls));
    if (nulls > 0) PARKA_TRY(Bits(*column.buffers[0], column));
    if (form == ColumnForm::kBits) {
      return column.length == 0 ? Block(nullptr, 0) : Bits(*column.buffers[1], column);
    }
    if (form == ColumnForm::kDecimals) return Decimals(column);
    if (form == ColumnForm::kText) return Text(column);
    return WithWidth(column.type->byte_width(), [&]<typename T>(T) {
      return Numbers<T>({column.GetValues<T>(1), static_cast<size_t>(column.length)});
    });
  }

  arrow::util::Codec& codec_;
  const Packing packing_;
  arrow::BufferBuilder out_;
};

class RowUnpacker {
 public:
  RowUnpacker(arrow::util::Codec& codec, std::string_view packed) : codec_(codec), left_(packed) {}

  Result<BatchPtr> Unpack(const SchemaPtr& schema) {
    PARKA_ASSIGN(rows_, Number());
    arrow::ArrayDataVector columns(schema->num_fields());
    arrow::FieldVector others;
    for (int i = 0; i < schema->num_fields(); ++i) {
      const FieldPtr& field = schema->field(i);
      const ColumnForm form = FormOf(*field->type());
      if (form == ColumnForm::kOther) {
        others.push_back(field);
        continue;
      }
      PARKA_ASSIGN(const int64_t first, Number());
      if (first < 0 || first > i) return Garbled();
      PARKA_ASSIGN(columns[i], first == i ? Column(field->type(), form) : columns[first]);
    }
    if (!others.empty()) {
      PARKA_ASSIGN(BufferPtr bytes, Block());
      PARKA_ASSIGN(const BatchPtr rest,
                   FromIpc(std::move(bytes), arrow::schema(std::move(others))));
      if (!rest) return Garbled();
      int next = 0;
      for (auto& column : columns) {
        if (!column) column = rest->column_data(next++);
      }
    }
    return arrow::RecordBatch::Make(schema, rows_, std::move(columns));
  }

 private:
  static Status Garbled() { return IoError("spilled rows came back changed"); }

  Result<const uint8_t*> Take(int64_t size) {
    if (size < 0 || size > std::ssize(left_)) return Garbled();
    const auto* bytes = reinterpret_cast<const uint8_t*>(left_.data());
    left_.remove_prefix(size);
    return bytes;
  }

  Result<int64_t> Number() {
    int64_t value = 0;
    PARKA_ASSIGN(const uint8_t* bytes, Take(sizeof(value)));
    std::memcpy(&value, bytes, sizeof(value));
    return value;
  }

  Result<BufferPtr> Block() {
    PARKA_ASSIGN(const int64_t size, Number());
    PARKA_ASSIGN(BufferPtr block, arrow::AllocateBuffer(size));
    if (size == 0) return block;
    PARKA_ASSIGN(const int64_t stored, Number());
    PARKA_ASSIGN(const uint8_t* bytes, Take(stored));
    if (stored == size) {
      std::memcpy(block->mutable_data(), bytes, size);
      return block;
    }
    PARKA_ASSIGN(const int64_t made, codec_.Decompress(stored, bytes, size, block->mutable_data()));
    if (made != size) return Garbled();
    return block;
  }

  // Into every `kStride`th place of `out`.
  template <int64_t kStride = 1, typename T>
  Status Numbers(T* out) {
    const int64_t rows = rows_;
    PARKA_ASSIGN(const int64_t least, Number());
    PARKA_ASSIGN(const int64_t width, Number());
    if (width == 0) {
      for (int64_t row = 0; row < rows; ++row) out[row * kStride] = static_cast<T>(least);
      return Status::OK();
    }
    PARKA_ASSIGN(const BufferPtr block, Block());
    if (block->size() != rows * width) return Garbled();
    WithWidth(width, [&]<typename Narrow>(Narrow) {
      const auto* distances = block->data_as<std::make_unsigned_t<Narrow>>();
      for (int64_t row = 0; row < rows; ++row) {
        out[row * kStride] = static_cast<T>(static_cast<uint64_t>(least) + distances[row]);
      }
    });
    return Status::OK();
  }

  Result<TextBuffers> Text() {
    PARKA_ASSIGN(const int64_t form, Number());
    if (form == kUuidText) {
      PARKA_ASSIGN(const BufferPtr uuids, Block());
      if (uuids->size() != rows_ * kPackedUuidBytes) return Garbled();
      return UnpackUuids({uuids->data(), static_cast<size_t>(uuids->size())});
    }
    if (form == kFewTexts) {
      PARKA_ASSIGN(const int64_t size, Number());
      const std::string_view entries = left_.substr(0, size);
      PARKA_TRY(Take(size));
      std::vector<uint8_t> indexes(rows_);
      PARKA_TRY(Numbers(indexes.data()));
      return UnpackFewTexts(entries, indexes);
    }
    TextBuffers text;
    PARKA_ASSIGN(text.offsets, arrow::AllocateBuffer((rows_ + 1) * 4));
    auto* offsets = text.offsets->mutable_data_as<int32_t>();
    offsets[0] = 0;
    PARKA_TRY(Numbers(offsets + 1));
    std::partial_sum(offsets, offsets + rows_ + 1, offsets);
    PARKA_ASSIGN(text.bytes, Block());
    if (text.bytes->size() != offsets[rows_]) return Garbled();
    return text;
  }

  Result<std::shared_ptr<arrow::ArrayData>> Column(const std::shared_ptr<arrow::DataType>& type,
                                                   ColumnForm form) {
    arrow::BufferVector buffers(2);
    PARKA_ASSIGN(const int64_t nulls, Number());
    if (nulls > 0) PARKA_TRY(Block().Value(buffers.data()));
    if (form == ColumnForm::kBits) {
      PARKA_ASSIGN(buffers[1], Block());
    } else if (form == ColumnForm::kText) {
      PARKA_ASSIGN(TextBuffers text, Text());
      buffers[1] = std::move(text.offsets);
      buffers.push_back(std::move(text.bytes));
    } else if (form == ColumnForm::kDecimals) {
      PARKA_ASSIGN(buffers[1], arrow::AllocateBuffer(rows_ * 16));
      auto* words = buffers[1]->mutable_data_as<int64_t>();
      PARKA_TRY(Numbers<2>(words));
      PARKA_TRY(Numbers<2>(words + 1));
    } else {
      PARKA_ASSIGN(buffers[1], arrow::AllocateBuffer(rows_ * type->byte_width()));
      PARKA_TRY(WithWidth(type->byte_width(), [&]<typename T>(T) {
        return Numbers(buffers[1]->mutable_data_as<T>());
      }));
    }
    return arrow::ArrayData::Make(type, rows_, std::move(buffers), nulls);
  }

  arrow::util::Codec& codec_;
  std::string_view left_;
  int64_t rows_ = 0;
};

}  // namespace

Result<BufferPtr> PackRows(const arrow::RecordBatch& batch, Packing packing) {
  PARKA_ASSIGN(arrow::util::Codec * codec, Lz4());
  return RowPacker(*codec, packing).Pack(batch);
}

Result<BatchPtr> UnpackRows(std::string_view packed, const SchemaPtr& schema) {
  PARKA_ASSIGN(arrow::util::Codec * codec, Lz4());
  return RowUnpacker(*codec, packed).Unpack(schema);
}

}  // namespace parka
