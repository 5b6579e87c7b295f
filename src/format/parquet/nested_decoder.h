// Decodes a column of structs, lists and maps, several times faster than Arrow's general reader.
// Like that reader's pages, it throws.

#pragma once

#include <parquet/type_fwd.h>

#include <memory>
#include <span>
#include <vector>

#include "format/parquet/column_decoder.h"

namespace parquet {
class PageReader;
}

namespace parka {

class NestedDecoder final : public ColumnDecoder {
 public:
  struct Leaf {
    /// It must outlive the decoder.
    const parquet::ColumnDescriptor* column = nullptr;
    std::unique_ptr<parquet::PageReader> pages;
    /// Its values and nulls in a row, on average.
    int64_t places_per_row = 1;
  };

  /// `field` is what the general reader would give, and `leaves` are its own.
  static bool Handles(const arrow::Field& field, const parquet::RowGroupMetaData& group,
                      std::span<const int> leaves);
  static Result<std::unique_ptr<NestedDecoder>> Open(const arrow::Field& field,
                                                     std::vector<Leaf> leaves, int64_t first_row);
  NestedDecoder();
  ~NestedDecoder() override;

  int64_t hidden_row_bytes() const override { return hidden_row_bytes_; }
  Result<ArrayPtr> Next(int64_t rows) override;

 private:
  struct Node;
  struct Places;
  class LeafStream;

  Result<std::shared_ptr<arrow::ArrayData>> Assemble(const Node& node, int64_t rows, int64_t length,
                                                     Places& places);

  std::unique_ptr<const Node> root_;
  std::vector<std::unique_ptr<LeafStream>> leaves_;
  int64_t hidden_row_bytes_ = 0;
};

}  // namespace parka
