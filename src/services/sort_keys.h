// The order of clustered rows, as bytes that compare: by columns, or along a curve.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/field_path.h"

namespace parka {

/// Byte strings, end to end.
class KeyList {
 public:
  size_t size() const { return ends_.size() - 1; }
  std::string_view operator[](size_t i) const {
    return {text_.data() + ends_[i], ends_[i + 1] - ends_[i]};
  }
  /// The key being built is appended to this, and then ended.
  std::string& text() { return text_; }
  void EndKey() { ends_.push_back(text_.size()); }

 private:
  std::string text_;
  std::vector<size_t> ends_ = {0};
};

/// Turns the sort columns of a row into bytes that compare as the row does: ascending, nulls first
/// and NaN last. No key is a prefix of another. Thread-safe.
class SortKeys {
 public:
  /// Columns are dotted paths. Fails on one that is unknown or has no order.
  static Result<SortKeys> Bind(const arrow::Schema& schema,
                               const std::vector<std::string>& columns);

  size_t size() const { return fields_.size(); }
  /// As the schema spells them.
  std::vector<std::string> names() const;

  /// Adds a key for each row.
  Status Append(const arrow::RecordBatch& rows, KeyList& keys) const;
  /// For each sort column, its part of the key of every `step`-th row from `first`.
  Result<std::vector<KeyList>> Parts(const arrow::RecordBatch& rows, int64_t first = 0,
                                     int64_t step = 1) const;

 private:
  std::vector<FieldPath> fields_;
};

/// The indexes of the keys in order. Equal keys keep theirs.
std::vector<uint32_t> SortedOrder(const KeyList& keys);

enum class Layout { kLinear, kZOrder, kHilbert };

inline constexpr int kCurveBits = 20;

/// Appends the place of a point on a space-filling curve. Coordinates have kCurveBits bits, and
/// are overwritten.
void AppendCurvePosition(Layout layout, std::span<uint32_t> point, std::string& key);

}  // namespace parka
