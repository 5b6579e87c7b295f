// Single values of Arrow arrays, and the text that Java gives them.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <arrow/array/data.h>
#include <arrow/type_traits.h>
#include <arrow/util/decimal.h>
#include <arrow/util/ubsan.h>
#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

using Int128 = __int128_t;

/// For exponents from 0 to 38.
Int128 PowerOfTen(int exponent);

template <typename T>
constexpr T FloorDivide(T value, T positive_divisor) {
  return value / positive_divisor - (value % positive_divisor < 0 ? 1 : 0);
}

inline arrow::Decimal128 AsDecimal128(Int128 value) {
  return {static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)};
}

/// 0 for a number that is no decimal.
inline int ScaleOf(const arrow::DataType& type) {
  return arrow::is_decimal(type.id()) ? static_cast<const arrow::DecimalType&>(type).scale() : 0;
}

/// Buffers from other libraries need not be aligned for 128-bit loads.
template <typename T>
T FixedValueAt(const arrow::ArrayData& data, int64_t row) {
  return arrow::util::SafeLoadAs<T>(data.buffers[1]->data() + ((data.offset + row) * sizeof(T)));
}

inline bool BooleanValueAt(const arrow::ArrayData& data, int64_t row) {
  return arrow::bit_util::GetBit(data.buffers[1]->data(), data.offset + row);
}

inline std::string_view BytesValueAt(const arrow::ArrayData& data, int64_t row) {
  const int32_t* offsets = data.GetValues<int32_t>(1) + row;
  return {data.GetValues<char>(2, offsets[0]), static_cast<size_t>(offsets[1] - offsets[0])};
}

/// Appends the text that Java gives for the non-null value at `row`.
using ValueWriter = void (*)(const arrow::ArrayData& values, int64_t row, std::string& out);

/// Null unless the type is boolean, int, long, float, double, decimal128, date32, utf8, or a time
/// or timestamp, which gives its stored number. Decimals follow `BigDecimal.toString`.
ValueWriter JavaTextWriter(const arrow::DataType& type);

/// Writes a decimal128 as `BigDecimal.toPlainString` does.
void WritePlainDecimal(const arrow::ArrayData& values, int64_t row, std::string& out);

/// The utf8 array of each value's text. Nulls stay null.
Result<std::shared_ptr<arrow::ArrayData>> WriteValues(const arrow::ArrayData& values,
                                                      ValueWriter writer);

/// The double with the float's shortest digits, which is how Hudi promotes: 0.1f gives 0.1.
double WidenFloat(float value);

}  // namespace parka
