// Sorts more rows than fit in memory.

#pragma once

#include "base/shuffle.h"
#include "services/sort_keys.h"

namespace parka {

/// A stable sort of any number of rows within one task's memory. Rows wait in a shuffle, a sample
/// cuts them into ranges, and the ranges are sorted in turn. One that is too large is cut again.
class ExternalSort {
 public:
  ExternalSort(RuntimePtr runtime, SchemaPtr schema, const SortKeys& keys, Layout layout);

  Status Add(const BatchPtr& rows);
  int64_t rows() const { return rows_; }
  /// Passes every row on in order, once.
  Status Drain(const BatchVisitor& visit);

 private:
  Status Sample(const arrow::RecordBatch& rows);
  void HalveSample();
  template <typename Values>
  void AppendKeysOf(const std::vector<Values>& values, KeyList& keys) const;
  Status AppendKeys(const arrow::RecordBatch& rows, KeyList& keys) const;
  Status Distribute(int64_t count, Shuffle& ranges);
  Status SortInMemory(const std::vector<BatchPtr>& batches, const BatchVisitor& visit) const;

  const RuntimePtr runtime_;
  const SchemaPtr schema_;
  const SortKeys& keys_;
  const Layout layout_;
  /// A bucket for each batch that was added.
  Shuffle input_;
  int64_t rows_ = 0;
  /// For each sort column, its part of the key of every `stride_`-th row.
  std::vector<std::vector<std::string>> sample_;
  int64_t sample_bytes_ = 0;
  int64_t stride_ = 1;
  /// For a curve, each column's sampled values in order. A coordinate is a rank among them, so that
  /// columns of any scale or skew weigh the same.
  std::vector<std::vector<std::string>> quantiles_;
};

}  // namespace parka
