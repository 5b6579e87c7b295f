#include "input/rounding.h"

#include <arrow/api.h>

#include "types/conversion.h"
#include "types/value_text.h"

namespace parka {
namespace {

Status RoundTicks(std::shared_ptr<arrow::ArrayData>& data) {
  data = data->Copy();
  for (auto& child : data->child_data) PARKA_TRY(RoundTicks(child));
  if (data->dictionary) PARKA_TRY(RoundTicks(data->dictionary));
  if (NanosPerTick(*data->type) != 1 || data->length == 0) return Status::OK();
  PARKA_ASSIGN(BufferPtr buffer,
               arrow::AllocateBuffer((data->offset + data->length) * sizeof(int64_t)));
  int64_t* rounded = buffer->mutable_data_as<int64_t>() + data->offset;
  for (int64_t row = 0; row < data->length; ++row) {
    const auto nanos = FixedValueAt<int64_t>(*data, row);
    // The earliest few cannot be rounded, and stay to be refused.
    if (__builtin_mul_overflow(FloorDivide<int64_t>(nanos, 1000), 1000, &rounded[row])) {
      rounded[row] = nanos;
    }
  }
  data->buffers[1] = std::move(buffer);
  return Status::OK();
}

}  // namespace

Result<BatchPtr> RoundedToMicroseconds(const BatchPtr& batch) {
  if (!batch) return batch;
  arrow::ArrayDataVector columns = batch->column_data();
  for (auto& column : columns) PARKA_TRY(RoundTicks(column));
  return arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(columns));
}

}  // namespace parka
