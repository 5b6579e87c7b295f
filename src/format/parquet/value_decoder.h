// Decodes the values of a chunk's pages, plain or by its dictionary, into Arrow's layout.

#pragma once

#include <arrow/buffer_builder.h>

#include <array>
#include <string>
#include <vector>

#include "format/parquet/page_rows.h"
#include "format/parquet/parquet_runs.h"

namespace parka {

class ValueDecoder {
 public:
  /// Text is copied in steps of this size, so its buffers need this much to spare.
  static constexpr int64_t kCopyStep = 32;

  /// `type` is what Arrow's general reader would give.
  static bool Handles(const parquet::ColumnDescriptor& column,
                      const parquet::ColumnChunkMetaData& chunk, const arrow::DataType& type);
  ValueDecoder(const parquet::ColumnDescriptor& column, const arrow::DataType& type);

  /// Of a decoded value: 0 for text, and 1 for a boolean.
  int width() const { return width_; }
  int64_t longest_dictionary_value() const { return longest_; }

  Status LoadDictionary(const parquet::Page& page);
  /// The page must live while its values are read.
  void StartPage(const PageParts& page);
  Status ReadFixed(int64_t count, uint8_t* out);
  /// Appends to `bytes`, and writes where each value ends. `ends[-1]` is the length of `bytes`.
  Status ReadText(int64_t count, int32_t* ends, arrow::BufferBuilder& bytes);

 private:
  Status ReadIndexes(int64_t count);
  Status PlainFixed(std::string_view& plain, int64_t count, uint8_t* out) const;
  Status PlainBooleans(int64_t count, uint8_t* out);

  int stored_width_;
  int width_;
  bool big_endian_;
  bool is_decimal_;

  std::string dictionary_;
  std::vector<int32_t> dictionary_offsets_;
  int64_t dictionary_size_ = 0;
  int64_t longest_ = 0;

  bool indexed_ = false;
  RunReader index_runs_;
  std::string_view plain_;
  int64_t next_bit_ = 0;
  std::vector<uint32_t> indexes_;
};

/// Calls `visit` with a value of a type of that many bytes.
template <typename Visit>
void WithWidth(int width, Visit visit) {
  if (width == 1) return visit(uint8_t());
  if (width == 4) return visit(uint32_t());
  if (width == 8) return visit(uint64_t());
  visit(std::array<uint64_t, 2>());
}

}  // namespace parka
