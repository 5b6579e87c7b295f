#include "format/parquet/page_bounds.h"

#include <arrow/util/ubsan.h>
#include <parquet/properties.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <cmath>

namespace parka {
namespace {

template <typename Number>
Number NumberIn(std::string_view bytes) {
  return arrow::util::SafeLoadAs<Number>(reinterpret_cast<const uint8_t*>(bytes.data()));
}

// A zero bound stands for both zeros.
template <typename Number>
void SignZeros(PageBounds& bounds) {
  if (NumberIn<Number>(bounds.min) == 0) bounds.min.back() = '\x80';
  if (NumberIn<Number>(bounds.max) == 0) bounds.max.back() = 0;
}

bool ContinuesCharacter(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

}  // namespace

int PlainWidth(const parquet::ColumnDescriptor& leaf) {
  if (leaf.physical_type() == parquet::Type::BYTE_ARRAY) return 0;
  if (leaf.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) return leaf.type_length();
  return parquet::GetTypeByteSize(leaf.physical_type());
}

ValueOrder::ValueOrder(const parquet::ColumnDescriptor& leaf) : width_(PlainWidth(leaf)) {
  using parquet::Type;
  const Type::type type = leaf.physical_type();
  const bool is_bytes = type == Type::BYTE_ARRAY || type == Type::FIXED_LEN_BYTE_ARRAY;
  if (type == Type::BOOLEAN || (is_bytes && leaf.sort_order() == parquet::SortOrder::UNSIGNED)) {
    kind_ = Kind::kBytes;
  } else if (leaf.sort_order() == parquet::SortOrder::SIGNED) {
    if (type == Type::INT32) kind_ = Kind::kInt32;
    if (type == Type::INT64) kind_ = Kind::kInt64;
    if (type == Type::FLOAT) kind_ = Kind::kFloat;
    if (type == Type::DOUBLE) kind_ = Kind::kDouble;
    if (is_bytes && width_ > 0 && leaf.logical_type()->is_decimal()) kind_ = Kind::kDecimal;
  }
}

bool ValueOrder::Less(std::string_view a, std::string_view b) const {
  switch (kind_) {
    case Kind::kInt32:
      return NumberIn<int32_t>(a) < NumberIn<int32_t>(b);
    case Kind::kInt64:
      return NumberIn<int64_t>(a) < NumberIn<int64_t>(b);
    case Kind::kFloat:
      return NumberIn<float>(a) < NumberIn<float>(b);
    case Kind::kDouble:
      return NumberIn<double>(a) < NumberIn<double>(b);
    case Kind::kDecimal:
      return a[0] == b[0] ? a < b : NumberIn<int8_t>(a) < NumberIn<int8_t>(b);
    default:
      return a < b;
  }
}

bool ValueOrder::IsNan(std::string_view value) const {
  return (kind_ == Kind::kFloat && std::isnan(NumberIn<float>(value))) ||
         (kind_ == Kind::kDouble && std::isnan(NumberIn<double>(value)));
}

void ValueOrder::Widen(PageBounds& bounds, std::span<const std::string_view> values) const {
  std::string_view min = bounds.min;
  std::string_view max = bounds.max;
  for (const std::string_view value : values) {
    bounds.has_values = true;
    if (IsNan(value)) {
      bounds.has_nan = true;
      continue;
    }
    if (!bounds.has_extremes || Less(value, min)) min = value;
    if (!bounds.has_extremes || Less(max, value)) max = value;
    bounds.has_extremes = true;
  }
  if (!bounds.has_extremes) return;
  bounds.min = std::string(min);
  bounds.max = std::string(max);
  if (kind_ == Kind::kFloat) SignZeros<float>(bounds);
  if (kind_ == Kind::kDouble) SignZeros<double>(bounds);
}

void ValueOrder::Shorten(PageBounds& bounds) const {
  if (!is_text()) return;
  if (bounds.min.size() > kLongestBound) {
    size_t size = kLongestBound;
    while (size > 0 && ContinuesCharacter(bounds.min[size])) --size;
    bounds.min = bounds.min.substr(0, size);
  }
  if (bounds.max.size() <= kLongestBound) return;
  // The last byte of a character can grow unless it is the highest of its kind.
  for (size_t size = kLongestBound; size > 0; --size) {
    const auto last = static_cast<uint8_t>(bounds.max[size - 1]);
    if (ContinuesCharacter(bounds.max[size]) || last == 0x7F || last == 0xBF || last == 0xFF) {
      continue;
    }
    bounds.max = bounds.max.substr(0, size - 1) + static_cast<char>(last + 1);
    return;
  }
}

parquet::EncodedStatistics ValueOrder::Statistics(const PageBounds& bounds) const {
  parquet::EncodedStatistics statistics;
  statistics.set_null_count(bounds.nulls);
  if (bounds.has_extremes &&
      std::max(bounds.min.size(), bounds.max.size()) <= parquet::DEFAULT_MAX_STATISTICS_SIZE) {
    statistics.set_min(bounds.min).set_max(bounds.max);
    statistics.is_min_value_exact = statistics.is_max_value_exact = true;
  }
  return statistics;
}

}  // namespace parka
