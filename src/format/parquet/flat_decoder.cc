#include "format/parquet/flat_decoder.h"

#include <arrow/api.h>
#include <arrow/util/bitmap_ops.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>

#include <algorithm>

#include "format/parquet/encoded_leaf.h"

namespace parka {
namespace {

constexpr int64_t kSkippedAtOnce = 256;

// Moves the `dense` values at the front of `values` to the rows that are valid.
template <typename T>
void SpreadValues(T* values, int64_t dense, const uint8_t* valid, int64_t first, int64_t rows) {
  for (int64_t row = rows - 1; row >= dense; --row) {
    const bool is_valid = arrow::bit_util::GetBit(valid, first + row);
    dense -= is_valid ? 1 : 0;
    const std::array<T, 2> choices = {T(), values[dense]};
    values[row] = choices[is_valid];
  }
}

// A null ends where the value before it does. `ends[-1]` is the start.
void SpreadEnds(int32_t* ends, int64_t dense, const uint8_t* valid, int64_t first, int64_t rows) {
  for (int64_t row = rows - 1; row >= dense; --row) {
    ends[row] = ends[dense - 1];
    dense -= arrow::bit_util::GetBit(valid, first + row) ? 1 : 0;
  }
}

}  // namespace

FlatDecoder::FlatDecoder(const parquet::ColumnDescriptor& column, TypePtr type)
    : column_(column), type_(std::move(type)), values_(column, *type_) {}

FlatDecoder::~FlatDecoder() = default;

bool FlatDecoder::Handles(const parquet::ColumnDescriptor& column,
                          const parquet::ColumnChunkMetaData& chunk, const arrow::DataType& type) {
  return column.max_repetition_level() == 0 && column.max_definition_level() <= 1 &&
         type.id() != arrow::Type::BOOL && ValueDecoder::Handles(column, chunk, type);
}

Result<std::unique_ptr<FlatDecoder>> FlatDecoder::Open(const parquet::ColumnDescriptor& column,
                                                       std::unique_ptr<parquet::PageReader> pages,
                                                       TypePtr type, int64_t first_row) {
  auto decoder = std::make_unique<FlatDecoder>(column, std::move(type));
  decoder->pages_ = std::move(pages);
  decoder->rows_to_skip_ = first_row;
  if (first_row > 0) {
    decoder->pages_->set_data_page_filter(
        [left = &decoder->rows_to_skip_](const parquet::DataPageStats& page) {
          const bool skips = page.num_values > 0 && page.num_values <= *left;
          if (skips) *left -= page.num_values;
          return skips;
        });
  }
  std::shared_ptr<parquet::Page> page = decoder->pages_->NextPage();
  if (page && page->type() == parquet::PageType::DICTIONARY_PAGE) {
    PARKA_TRY(decoder->values_.LoadDictionary(*page));
  } else {
    decoder->next_page_ = std::move(page);
  }
  if (first_row > 0) PARKA_TRY(decoder->StartPage());
  // What is left to skip lies in that page.
  for (int64_t left = std::exchange(decoder->rows_to_skip_, 0); left > 0; left -= kSkippedAtOnce) {
    PARKA_TRY(decoder->Next(std::min(left, kSkippedAtOnce)));
  }
  return decoder;
}

Status FlatDecoder::StartPage() {
  page_ = next_page_ ? std::exchange(next_page_, nullptr) : pages_->NextPage();
  if (!page_) return DamagedPage();
  PARKA_ASSIGN(const PageParts parts, PageParts::Of(column_, *page_));
  page_rows_left_ = parts.places;
  levels_ = RunReader(parts.definition, 1);
  values_.StartPage(parts);
  return Status::OK();
}

Result<ArrayPtr> FlatDecoder::Next(int64_t rows) {
  const int width = values_.width();
  const bool is_optional = column_.max_definition_level() > 0;
  const bool is_text = width == 0;
  PARKA_ASSIGN(BufferPtr validity, arrow::AllocateEmptyBitmap(is_optional ? rows : 0));
  PARKA_ASSIGN(BufferPtr values, arrow::AllocateBuffer(is_text ? 4 * (rows + 1) : width * rows));
  uint8_t* const valid = validity->mutable_data();
  arrow::BufferBuilder text;
  if (is_text) {
    values->mutable_data_as<int32_t>()[0] = 0;
    // Enough, as a rule, for a batch that spans pages not to be moved.
    PARKA_TRY(text.Reserve(last_text_bytes_ + (last_text_bytes_ / 32) + ValueDecoder::kCopyStep));
  }
  int64_t nulls = 0;
  for (int64_t row = 0; row < rows;) {
    while (page_rows_left_ == 0) PARKA_TRY(StartPage());
    const int64_t count = std::min(page_rows_left_, rows - row);
    int64_t dense = count;
    if (is_optional) {
      if (!levels_.ReadBits(valid, row, count)) return DamagedPage();
      dense = arrow::internal::CountSetBits(valid, row, count);
    }
    if (is_text) {
      int32_t* ends = values->mutable_data_as<int32_t>() + row + 1;
      if (dense > 0) PARKA_TRY(values_.ReadText(dense, ends, text));
      SpreadEnds(ends, dense, valid, row, count);
    } else {
      uint8_t* out = values->mutable_data() + (row * width);
      if (dense > 0) PARKA_TRY(values_.ReadFixed(dense, out));
      WithWidth(width, [&]<typename T>(T) {
        SpreadValues(reinterpret_cast<T*>(out), dense, valid, row, count);
      });
    }
    nulls += count - dense;
    page_rows_left_ -= count;
    row += count;
  }
  arrow::BufferVector buffers = {nulls > 0 ? std::move(validity) : nullptr, std::move(values)};
  if (is_text) {
    last_text_bytes_ = text.length();
    const bool wastes_much = text.capacity() > text.length() + (text.length() / 8) + 4096;
    PARKA_ASSIGN(buffers.emplace_back(), text.Finish(/*shrink_to_fit=*/wastes_much));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type_, rows, std::move(buffers), nulls));
}

}  // namespace parka
