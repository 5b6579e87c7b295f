// The compressed pages of one leaf column, and making and opening single pages.

#pragma once

#include <arrow/io/type_fwd.h>
#include <parquet/statistics.h>
#include <parquet/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "format/parquet/column_chunk.h"
#include "format/parquet/page_bounds.h"

namespace parquet {
class ColumnChunkMetaDataBuilder;
class Page;
class PageReader;
class PageWriter;
}  // namespace parquet

namespace parka {

class PageIndex;

/// A changed row costs a page of each column, so pages are short.
inline constexpr int64_t kMaxPageRows = 8192;
inline constexpr int64_t kMaxDictionaryBytes = 512 << 10;

struct EncodedPage {
  /// With its header.
  BufferPtr bytes;
  int64_t first_row = 0;
  PageBounds bounds;
};

/// A column chunk with all that a footer and a page index say of it. It can go into any file.
struct EncodedLeaf {
  /// Null without one.
  BufferPtr dictionary;
  /// Each begins with a row.
  std::vector<EncodedPage> pages;
  /// Whether the pages' bounds are known.
  bool has_bounds = false;
  int64_t rows = 0;
  /// Values and nulls.
  int64_t places = 0;
  int64_t uncompressed_bytes = 0;
  /// How many pages have each encoding.
  std::map<parquet::Encoding::type, int32_t> dictionary_encodings;
  std::map<parquet::Encoding::type, int32_t> data_encodings;
  std::optional<parquet::EncodedStatistics> statistics;

  int64_t EndOf(size_t page) const {
    return page + 1 < pages.size() ? pages[page + 1].first_row : rows;
  }
};

/// A stored chunk, which is `bytes`. Null if the rows of its pages cannot be told without decoding
/// them. May throw.
Result<std::shared_ptr<EncodedLeaf>> StoredLeaf(const parquet::FileMetaData& footer,
                                                const PageIndex& index, int row_group, int leaf,
                                                const BufferPtr& bytes);

/// Compresses pages and gives them their headers. May throw.
class PageMaker {
 public:
  PageMaker(const parquet::ColumnDescriptor& leaf, arrow::Compression::type codec);
  ~PageMaker();

  Result<BufferPtr> Dictionary(std::string_view plain, int64_t values,
                               parquet::Encoding::type encoding);
  /// `body` is that of a page of version 1.
  Result<BufferPtr> Data(std::string_view body, int64_t places, parquet::Encoding::type encoding);
  /// Of all pages so far, with their headers.
  int64_t uncompressed_bytes() const { return uncompressed_bytes_; }

 private:
  Result<BufferPtr> Compress(const BufferPtr& body);

  const arrow::Compression::type codec_;
  std::shared_ptr<arrow::io::BufferOutputStream> sink_;
  std::unique_ptr<parquet::ColumnChunkMetaDataBuilder> unused_footer_;
  std::unique_ptr<parquet::PageWriter> writer_;
  std::shared_ptr<arrow::ResizableBuffer> compressed_;
  /// How many more pages are compressed only lightly.
  int light_pages_ = 0;
  int64_t uncompressed_bytes_ = 0;
};

/// Checks and decompresses the page that `bytes` holds. May throw.
Result<std::shared_ptr<parquet::Page>> OpenPage(const parquet::ColumnDescriptor& leaf,
                                                arrow::Compression::type codec,
                                                const BufferPtr& bytes);
/// The size of that page's header. May throw.
int64_t PageHeaderBytes(const parquet::ColumnDescriptor& leaf, const BufferPtr& bytes);

Status DamagedPage();

}  // namespace parka
