// What Parquet's statistics and column index say of some values.

#pragma once

#include <parquet/type_fwd.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace parquet {
class EncodedStatistics;
}

namespace parka {

/// Values are in their plain encoding, text without its length.
struct PageBounds {
  int64_t nulls = 0;
  bool has_values = false;
  /// Readers differ on where NaN sorts, so a chunk that holds one gets no column index.
  bool has_nan = false;
  /// Whether `min` and `max` are set. They leave NaN out.
  bool has_extremes = false;
  std::string min;
  std::string max;
};

/// The order of one leaf's values.
class ValueOrder {
 public:
  /// The column index holds no longer bound.
  static constexpr size_t kLongestBound = 64;

  explicit ValueOrder(const parquet::ColumnDescriptor& leaf);

  bool is_known() const { return kind_ != Kind::kUnknown; }
  /// Whether bounds may have been cut short.
  bool is_text() const { return kind_ == Kind::kBytes && width_ == 0; }
  bool Fits(std::string_view value) const { return width_ == 0 || value.size() == width_; }
  /// False if either is NaN.
  bool Less(std::string_view a, std::string_view b) const;

  /// Makes `bounds` cover the values as well.
  void Widen(PageBounds& bounds, std::span<const std::string_view> values) const;
  /// Cuts long text to bounds that still enclose it, and are still UTF-8 if it was.
  void Shorten(PageBounds& bounds) const;
  /// For a footer. `bounds` are exact.
  parquet::EncodedStatistics Statistics(const PageBounds& bounds) const;

 private:
  enum class Kind { kUnknown, kInt32, kInt64, kFloat, kDouble, kBytes, kDecimal };

  bool IsNan(std::string_view value) const;

  Kind kind_ = Kind::kUnknown;
  size_t width_ = 0;
};

/// The bytes of a plain value: 0 for text, and 1 for a boolean.
int PlainWidth(const parquet::ColumnDescriptor& leaf);

}  // namespace parka
