// PostgreSQL's types as Arrow's, and its values, in text or binary form, as rows.

#pragma once

#include <arrow/array/builder_base.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka::postgres {

struct Column {
  std::string name;
  uint32_t type_id = 0;
  /// The type of its values, or of its items, below any domains.
  uint32_t base_id = 0;
  int32_t modifier = -1;
  bool is_array = false;
  char delimiter = ',';
  /// The column in the copy.
  FieldPtr field;
  /// An infinite date or timestamp becomes the nearest of the years 1 to 9999.
  bool bounds_infinity = false;
};

/// `any_numeric` stands for a numeric without a precision. What has no type of its own is text.
TypePtr NaturalType(const Column& column, const TypePtr& any_numeric = nullptr);
/// Whether the column's values can be read as this type.
bool CanReadAs(const Column& column, const arrow::DataType& type);
/// Otherwise a binary row holds the column's text.
bool HasBinaryForm(const Column& column);

/// Empty for null.
using Cell = std::optional<std::string_view>;

/// Collects rows. A value that does not fit is refused, after which the builder is of no use.
class RowBuilder {
 public:
  enum class Form { kText, kBinary };

  RowBuilder(std::vector<Column> columns, std::vector<int> key, Form form);

  /// One cell for each column. An error names the key and the column.
  Status Add(std::span<const Cell> cells);
  int64_t rows() const { return rows_; }
  int64_t bytes() const { return bytes_; }
  /// Leaves the builder empty.
  Result<arrow::ArrayVector> Finish();

 private:
  /// False if the value does not fit.
  using Append = bool (*)(const Column& column, std::string_view value, arrow::ArrayBuilder& out);

  Status Refuse(std::span<const Cell> cells, size_t column) const;

  const std::vector<Column> columns_;
  const std::vector<int> key_;
  const Form form_;
  std::vector<Append> appends_;
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders_;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
};

/// Microseconds from 1970 to 2000, from which PostgreSQL counts.
inline constexpr int64_t kEpochMicros = 946'684'800'000'000;

}  // namespace parka::postgres
