// Decodes a chunk of a top-level column of numbers or text, several times faster than Arrow's
// general reader. Like that reader's pages, it throws.

#pragma once

#include <memory>

#include "format/parquet/column_decoder.h"
#include "format/parquet/value_decoder.h"

namespace parquet {
class ColumnChunkMetaData;
class ColumnDescriptor;
class Page;
class PageReader;
}  // namespace parquet

namespace parka {

class FlatDecoder final : public ColumnDecoder {
 public:
  /// `type` is what the general reader would give.
  static bool Handles(const parquet::ColumnDescriptor& column,
                      const parquet::ColumnChunkMetaData& chunk, const arrow::DataType& type);
  /// Pages before `first_row` are not even decompressed. `column` must outlive the decoder.
  static Result<std::unique_ptr<FlatDecoder>> Open(const parquet::ColumnDescriptor& column,
                                                   std::unique_ptr<parquet::PageReader> pages,
                                                   TypePtr type, int64_t first_row);
  FlatDecoder(const parquet::ColumnDescriptor& column, TypePtr type);
  ~FlatDecoder() override;

  int64_t hidden_row_bytes() const override { return values_.longest_dictionary_value(); }
  Result<ArrayPtr> Next(int64_t rows) override;

 private:
  Status StartPage();

  const parquet::ColumnDescriptor& column_;
  const TypePtr type_;
  ValueDecoder values_;
  std::unique_ptr<parquet::PageReader> pages_;

  int64_t rows_to_skip_ = 0;
  /// Read, and not yet started.
  std::shared_ptr<parquet::Page> next_page_;
  std::shared_ptr<parquet::Page> page_;
  int64_t page_rows_left_ = 0;
  RunReader levels_;
  int64_t last_text_bytes_ = 0;
};

}  // namespace parka
