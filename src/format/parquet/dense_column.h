// The form in which the leaf encoder takes a column's values.

#pragma once

#include <arrow/api.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/ubsan.h>

#include <algorithm>
#include <span>

#include "format/parquet/shredding.h"

namespace parka {

/// A column's values without its nulls. A decimal is its unscaled 64-bit value.
template <typename Value>
struct DenseColumn {
  /// Of a nested leaf, its places.
  int64_t rows = 0;
  std::span<const Value> values;
  std::vector<uint8_t> valid;
  BufferPtr memory;
  /// One value stands for all rows.
  bool is_constant = false;
  /// Its levels take the place of `valid`.
  const ShreddedLeaf* nested = nullptr;

  int64_t nulls() const { return is_constant ? 0 : rows - std::ssize(values); }
};

template <typename Value>
auto ValueReader(const arrow::ArrayData& data) {
  if constexpr (std::is_same_v<Value, std::string_view>) {
    return [ends = data.GetValues<int32_t>(1), bytes = data.GetValues<char>(2, 0)](int64_t row) {
      return std::string_view(bytes + ends[row], ends[row + 1] - ends[row]);
    };
  } else {
    const int64_t step = data.type->byte_width();
    return [step, bytes = data.GetValues<uint8_t>(1, data.offset * step)](int64_t row) {
      return arrow::util::SafeLoadAs<Value>(bytes + (row * step));
    };
  }
}

template <typename Value>
Result<DenseColumn<Value>> DenseOf(const arrow::ArrayVector& parts) {
  DenseColumn<Value> dense;
  for (const ArrayPtr& part : parts) dense.rows += part->length();
  PARKA_ASSIGN(dense.memory, arrow::AllocateBuffer(dense.rows * sizeof(Value)));
  dense.valid.resize(arrow::bit_util::BytesForBits(dense.rows), 0xFF);
  auto* const begin = reinterpret_cast<Value*>(dense.memory->mutable_data());
  Value* out = begin;
  int64_t first_row = 0;
  for (const ArrayPtr& part : parts) {
    const arrow::ArrayData& data = *part->data();
    const uint8_t* valid = part->null_count() > 0 ? data.buffers[0]->data() : nullptr;
    if (valid != nullptr) {
      arrow::internal::CopyBitmap(valid, data.offset, data.length, dense.valid.data(), first_row);
    }
    first_row += data.length;
    const auto value_at = ValueReader<Value>(data);
    const int64_t rows = data.length;
    const int64_t offset = data.offset;
    if (valid == nullptr) {
      for (int64_t row = 0; row < rows; ++row) *out++ = value_at(row);
      continue;
    }
    for (int64_t row = 0; row < rows; ++row) {
      *out = value_at(row);
      out += arrow::bit_util::GetBit(valid, offset + row) ? 1 : 0;
    }
  }
  dense.values = {begin, out};
  return dense;
}

template <typename Value>
Result<DenseColumn<Value>> DenseOf(const ShreddedLeaf& leaf) {
  DenseColumn<Value> dense{.rows = std::ssize(leaf.definition), .nested = &leaf};
  size_t count = 0;
  for (const ShreddedLeaf::Part& part : leaf.values) count += part.rows.size();
  PARKA_ASSIGN(dense.memory, arrow::AllocateBuffer(count * sizeof(Value)));
  auto* out = reinterpret_cast<Value*>(dense.memory->mutable_data());
  dense.values = {out, count};
  for (const ShreddedLeaf::Part& part : leaf.values) {
    out = std::ranges::transform(part.rows, out, ValueReader<Value>(*part.array)).out;
  }
  return dense;
}

}  // namespace parka
