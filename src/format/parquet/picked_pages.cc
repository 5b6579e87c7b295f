#include "format/parquet/picked_pages.h"

#include <arrow/buffer.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <map>

#include "format/parquet/page_rows.h"

namespace parka {
namespace {

struct WantedPages {
  struct Page {
    ByteRange bytes;
    RowRange rows;
    /// Those that overlap it.
    std::span<const RowRange> ranges;
  };

  const parquet::ColumnDescriptor* leaf = nullptr;
  arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
  /// Of size 0 without one.
  ByteRange dictionary;
  std::vector<Page> pages;
};

std::vector<WantedPages::Page> PagesWith(std::span<const RowRange> ranges,
                                         const std::vector<PagePlace>& places, int64_t rows) {
  std::vector<WantedPages::Page> pages;
  for (size_t i = 0; i < places.size(); ++i) {
    const RowRange own{places[i].first_row, i + 1 < places.size() ? places[i + 1].first_row : rows};
    const auto first = std::ranges::upper_bound(ranges, own.begin, {}, &RowRange::end);
    const auto last = std::ranges::lower_bound(ranges, own.end, {}, &RowRange::begin);
    if (first < last) pages.push_back({places[i].bytes, own, {first, last}});
  }
  return pages;
}

class PickedPages final : public parquet::PageReader {
 public:
  PickedPages(FilePtr file, WantedPages wanted)
      : file_(std::move(file)), wanted_(std::move(wanted)) {}

  void set_max_page_header_size(uint32_t /*size*/) override {}

  std::shared_ptr<parquet::Page> NextPage() override {
    // Parquet's readers count on a page to live until they ask for the next.
    PARQUET_ASSIGN_OR_THROW(current_, Next());
    return current_;
  }

 private:
  Result<std::shared_ptr<parquet::Page>> Open(ByteRange range) {
    PARKA_ASSIGN(stored_, ReadWholeRange(*file_, range));
    return OpenPage(*wanted_.leaf, wanted_.codec, stored_);
  }

  Result<std::shared_ptr<parquet::Page>> Next() {
    if (wanted_.dictionary.size > 0) {
      PARKA_ASSIGN(auto page, Open(std::exchange(wanted_.dictionary, {})));
      if (page->type() != parquet::PageType::DICTIONARY_PAGE) return DamagedPage();
      dictionary_size_ = static_cast<const parquet::DictionaryPage&>(*page).num_values();
      return page;
    }
    if (next_ == wanted_.pages.size()) return nullptr;
    const auto& [bytes, rows, ranges] = wanted_.pages[next_++];
    PARKA_ASSIGN(auto page, Open(bytes));
    if (page->type() == parquet::PageType::DICTIONARY_PAGE) return DamagedPage();
    const auto& data = static_cast<const parquet::DataPage&>(*page);
    if (ranges[0].begin <= rows.begin && ranges[0].end >= rows.end &&
        wanted_.leaf->max_repetition_level() == 0 && data.num_values() == rows.end - rows.begin) {
      return page;
    }
    PARKA_ASSIGN(const PageRows all,
                 PageRows::Parse(*wanted_.leaf, data, rows.end - rows.begin, dictionary_size_));
    PageRows picked(*wanted_.leaf, all.indexed());
    PageRows::Cursor end;
    for (const RowRange& range : ranges) {
      const PageRows::Cursor begin = all.Seek(end, std::max(range.begin, rows.begin) - rows.begin);
      end = all.Seek(begin, std::min(range.end, rows.end) - rows.begin);
      picked.Append(all, begin, end);
    }
    const BufferPtr body = arrow::Buffer::FromString(picked.Body(dictionary_size_));
    return std::make_shared<parquet::DataPageV1>(body, static_cast<int32_t>(picked.end().place),
                                                 data.encoding(), parquet::Encoding::RLE,
                                                 parquet::Encoding::RLE, body->size());
  }

  const FilePtr file_;
  WantedPages wanted_;
  size_t next_ = 0;
  int64_t dictionary_size_ = 0;
  BufferPtr stored_;
  std::shared_ptr<parquet::Page> current_;
};

struct PickedLeaves {
  FilePtr file;
  std::shared_ptr<parquet::FileMetaData> footer;
  std::unique_ptr<parquet::RowGroupMetaData> group;
  std::map<int, WantedPages> leaves;
};

class PickedGroup final : public parquet::RowGroupReader::Contents {
 public:
  explicit PickedGroup(std::shared_ptr<const PickedLeaves> picked) : picked_(std::move(picked)) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int leaf) override {
    return std::make_unique<PickedPages>(picked_->file, picked_->leaves.at(leaf));
  }
  const parquet::RowGroupMetaData* metadata() const override { return picked_->group.get(); }
  const parquet::ReaderProperties* properties() const override { return &properties_; }

 private:
  const std::shared_ptr<const PickedLeaves> picked_;
  const parquet::ReaderProperties properties_;
};

class PickedFile final : public parquet::ParquetFileReader::Contents {
 public:
  explicit PickedFile(std::shared_ptr<const PickedLeaves> picked) : picked_(std::move(picked)) {}

  void Close() override {}
  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int /*row_group*/) override {
    return std::make_shared<parquet::RowGroupReader>(std::make_unique<PickedGroup>(picked_));
  }
  std::shared_ptr<parquet::FileMetaData> metadata() const override { return picked_->footer; }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override { return nullptr; }
  parquet::BloomFilterReader& GetBloomFilterReader() override {
    throw parquet::ParquetException("picked rows have no bloom filter");
  }

 private:
  const std::shared_ptr<const PickedLeaves> picked_;
};

}  // namespace

Result<std::unique_ptr<parquet::ParquetFileReader>> OpenPickedRows(
    FilePtr file, const std::shared_ptr<parquet::FileMetaData>& footer, const PageIndex& index,
    const PickedRows& rows) {
  auto picked = std::make_shared<PickedLeaves>();
  picked->footer = footer;
  picked->group = footer->RowGroup(rows.row_group);
  std::vector<ByteRange> needed;
  for (const int leaf : rows.leaves) {
    const parquet::ColumnDescriptor& column = *footer->schema()->Column(leaf);
    const auto chunk = picked->group->ColumnChunk(leaf);
    PARKA_ASSIGN(const std::vector<PagePlace> places, index.Places(rows.row_group, leaf));
    if (places.empty() || !HasSimplePages(column, *chunk)) return nullptr;
    const int64_t start = ChunkRange(*footer, rows.row_group, leaf).offset;
    const WantedPages& wanted =
        picked->leaves[leaf] = {&column,
                                chunk->compression(),
                                {start, places[0].bytes.offset - start},
                                PagesWith(rows.ranges, places, picked->group->num_rows())};
    if (wanted.dictionary.size > 0) needed.push_back(wanted.dictionary);
    for (const WantedPages::Page& page : wanted.pages) needed.push_back(page.bytes);
  }
  int64_t bytes = 0;
  for (size_t i = 0; i < needed.size(); ++i) {
    const int64_t hole = i == 0 ? 0 : needed[i].offset - needed[i - 1].offset - needed[i - 1].size;
    bytes += needed[i].size + (hole <= kHoleWorthARequest ? std::max<int64_t>(hole, 0) : 0);
  }
  if (bytes <= rows.fetched_ahead) {
    PARKA_ASSIGN(file, HoldRanges(std::move(file), std::move(needed), kHoleWorthARequest));
  }
  picked->file = std::move(file);
  auto reader = std::make_unique<parquet::ParquetFileReader>();
  reader->Open(std::make_unique<PickedFile>(std::move(picked)));
  return reader;
}

}  // namespace parka
