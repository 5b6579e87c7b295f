#include "base/batches.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <cstring>

#include "base/encoded_arrays.h"
#include "base/gather.h"

namespace parka {
namespace {

// The earlier string column that is the same array in every batch, or -1.
int TwinColumn(std::span<const arrow::RecordBatch* const> batches, int column) {
  if (batches[0]->column_data()[column]->type->id() != arrow::Type::STRING) return -1;
  for (int other = 0; other < column; ++other) {
    if (std::ranges::all_of(batches, [&](const arrow::RecordBatch* batch) {
          return batch->column_data()[other] == batch->column_data()[column];
        })) {
      return other;
    }
  }
  return -1;
}

Result<BatchPtr> MapColumns(const SchemaPtr& schema, int64_t rows,
                            std::span<const arrow::RecordBatch* const> batches,
                            const std::function<Result<ArrayPtr>(int)>& make) {
  arrow::ArrayVector columns(schema->num_fields());
  for (int column = 0; column < schema->num_fields(); ++column) {
    if (const int twin = TwinColumn(batches, column); twin >= 0) {
      columns[column] = columns[twin];
    } else {
      PARKA_ASSIGN(columns[column], make(column));
    }
  }
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

bool HasEncodedColumns(const arrow::RecordBatch& batch) {
  return std::ranges::any_of(batch.schema()->fields(),
                             [](const FieldPtr& field) { return IsEncoded(*field->type()); });
}

}  // namespace

int64_t ByteSize(const arrow::RecordBatch& batch) {
  if (HasEncodedColumns(batch)) {
    int64_t bytes = 0;
    for (const auto& column : batch.column_data())
      bytes += DecodedBytes(*column, 0, column->length);
    return bytes;
  }
  int64_t bytes = 0;
  for (const auto& column : batch.column_data()) {
    const arrow::Type::type id = column->type->id();
    const int64_t rows = column->length;
    const bool is_text = id == arrow::Type::STRING || id == arrow::Type::BINARY;
    // Arrow builds three arrays to answer, which costs more than all else on a small batch.
    if (rows > 0 && (is_text || (arrow::is_primitive(id) && id != arrow::Type::BOOL))) {
      const int32_t* ends = is_text ? column->GetValues<int32_t>(1) : nullptr;
      bytes += is_text ? (4 * rows) + ends[rows] - ends[0] : rows * column->type->byte_width();
      if (column->buffers[0]) bytes += ((column->offset % 8) + rows + 7) / 8;
    } else {
      bytes += arrow::util::ReferencedBufferSize(*column).ValueOrElse(
          [&] { return arrow::util::TotalBufferSize(*column); });
    }
  }
  return bytes;
}

int64_t HeldBytes(const arrow::RecordBatch& batch) {
  constexpr int64_t kBytesPerArray = 512;
  return arrow::util::TotalBufferSize(batch) + (kBytesPerArray * batch.num_columns());
}

BatchPtr SliceRows(const arrow::RecordBatch& batch, int64_t offset, int64_t rows) {
  return MapColumns(batch.schema(), rows, std::array{&batch},
                    [&](int column) { return batch.column(column)->Slice(offset, rows); })
      .ValueUnsafe();
}

Result<BatchPtr> TakeRows(const arrow::RecordBatch& batch, std::span<const int32_t> rows) {
  const arrow::Int32Array indices(std::ssize(rows), arrow::Buffer::Wrap(rows.data(), rows.size()));
  std::optional<Gather> nested;
  return MapColumns(batch.schema(), std::ssize(rows), std::array{&batch}, [&](int column) {
    // Arrow's kernel is the faster only for flat columns.
    const arrow::ArrayData* data = batch.column_data()[column].get();
    if (Gather::IsQuickAndNested(*data->type)) {
      if (!nested) {
        std::vector<RowRef> references;
        references.reserve(rows.size());
        for (const uint32_t row : rows) references.push_back({0, row});
        nested.emplace(references);
      }
      return nested->Copy(data->type, {&data, 1});
    }
    return arrow::compute::Take(*batch.column(column), indices,
                                arrow::compute::TakeOptions::NoBoundsCheck());
  });
}

Result<BatchPtr> ConcatRows(const SchemaPtr& schema, const std::vector<BatchPtr>& batches) {
  if (batches.empty()) return arrow::RecordBatch::MakeEmpty(schema);
  if (batches.size() == 1) return batches[0];
  std::vector<const arrow::RecordBatch*> pointers;
  int64_t rows = 0;
  for (const BatchPtr& batch : batches) {
    pointers.push_back(batch.get());
    rows += batch->num_rows();
  }
  return MapColumns(schema, rows, pointers, [&](int column) {
    arrow::ArrayVector parts;
    for (const BatchPtr& batch : batches) parts.push_back(batch->column(column));
    return arrow::Concatenate(parts);
  });
}

Result<ArrayPtr> RepeatString(std::string_view text, int64_t rows) {
  return arrow::MakeArrayFromScalar(arrow::StringScalar(std::string(text)), rows);
}

Status Rebatcher::Add(const BatchPtr& batch) {
  const int64_t total = batch->num_rows();
  if (total == 0) return Status::OK();
  const int64_t size = ByteSize(*batch);
  // Such rows can differ in size without bound, so their average says too little.
  if (size / 2 > max_bytes_ && total > 1 && (size > INT32_MAX || HasEncodedColumns(*batch))) {
    PARKA_TRY(Add(SliceRows(*batch, 0, total / 2)));
    return Add(SliceRows(*batch, total / 2, total - (total / 2)));
  }
  const int64_t row_bytes = (size / total) + 1;
  for (int64_t offset = 0; offset < total;) {
    const int64_t room = std::min(max_rows_ - rows_, ((max_bytes_ - bytes_) / row_bytes) + 1);
    const int64_t rows = std::min(room, total - offset);
    group_.push_back(rows == total ? batch : SliceRows(*batch, offset, rows));
    offset += rows;
    rows_ += rows;
    bytes_ += rows * row_bytes;
    if (rows == room) PARKA_TRY(Flush());
  }
  return Status::OK();
}

Status Rebatcher::Flush() {
  if (group_.empty()) return Status::OK();
  bytes_ = rows_ = 0;
  return visit_(std::exchange(group_, {}));
}

}  // namespace parka
