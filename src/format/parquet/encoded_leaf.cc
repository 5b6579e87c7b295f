#include "format/parquet/encoded_leaf.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/column_writer.h>
#include <parquet/metadata.h>

#include <algorithm>

#include "format/parquet/page_index.h"
#include "format/parquet/zstd_pages.h"

namespace parka {
namespace {

constexpr int64_t kRoomForHeader = 64;

// Told that they are not compressed, Parquet's reader hands pages over as they are stored.
std::unique_ptr<parquet::PageReader> StoredPages(const parquet::ColumnDescriptor& leaf,
                                                 std::shared_ptr<arrow::io::InputStream> bytes) {
  return parquet::PageReader::Open(std::move(bytes), INT64_MAX, arrow::Compression::UNCOMPRESSED,
                                   parquet::default_reader_properties(), leaf);
}

// Outside lists, a page's header tells its rows. Empty if the pages are not a plain succession.
Result<std::vector<PagePlace>> PlacesFromHeaders(const parquet::ColumnDescriptor& leaf,
                                                 const BufferPtr& chunk, int64_t rows) {
  std::vector<PagePlace> places;
  if (leaf.max_repetition_level() > 0) return places;
  const auto stream = std::make_shared<arrow::io::BufferReader>(chunk);
  const auto pages = StoredPages(leaf, stream);
  int64_t offset = 0;
  int64_t row = 0;
  while (const std::shared_ptr<parquet::Page> page = pages->NextPage()) {
    PARKA_ASSIGN(const int64_t end, stream->Tell());
    if (page->type() != parquet::PageType::DICTIONARY_PAGE) {
      places.push_back({{offset, end - offset}, row});
      row += static_cast<const parquet::DataPage&>(*page).num_values();
      if (row == places.back().first_row) return std::vector<PagePlace>();
    } else if (offset > 0) {
      return std::vector<PagePlace>();
    }
    offset = end;
  }
  if (row != rows || offset != chunk->size()) places.clear();
  return places;
}

}  // namespace

Status DamagedPage() { return Corrupt("a page is damaged, or holds fewer values than its rows"); }

ByteRange ChunkRange(const parquet::FileMetaData& footer, int row_group, int leaf) {
  const auto chunk = footer.RowGroup(row_group)->ColumnChunk(leaf);
  int64_t offset = chunk->data_page_offset();
  if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0) {
    offset = std::min(offset, chunk->dictionary_page_offset());
  }
  return {offset, chunk->total_compressed_size()};
}

Result<std::shared_ptr<EncodedLeaf>> StoredLeaf(const parquet::FileMetaData& footer,
                                                const PageIndex& index, int row_group, int leaf,
                                                const BufferPtr& bytes) {
  const auto group = footer.RowGroup(row_group);
  const auto chunk = group->ColumnChunk(leaf);
  auto stored = std::make_shared<EncodedLeaf>();
  stored->rows = group->num_rows();
  stored->places = chunk->num_values();
  stored->uncompressed_bytes = chunk->total_uncompressed_size();
  for (const auto& pages : chunk->encoding_stats()) {
    const bool dictionary = pages.page_type == parquet::PageType::DICTIONARY_PAGE;
    (dictionary ? stored->dictionary_encodings : stored->data_encodings)[pages.encoding] +=
        pages.count;
  }
  if (const auto statistics = chunk->encoded_statistics()) stored->statistics = *statistics;

  PARKA_ASSIGN(std::vector<PagePlace> places, index.Places(row_group, leaf));
  PARKA_ASSIGN(std::vector<PageBounds> bounds, index.Bounds(row_group, leaf, places.size()));
  stored->has_bounds = !bounds.empty();
  const int64_t start = places.empty() ? 0 : ChunkRange(footer, row_group, leaf).offset;
  if (places.empty()) {
    PARKA_ASSIGN(places, PlacesFromHeaders(*footer.schema()->Column(leaf), bytes, stored->rows));
  }
  if (places.empty() || stored->dictionary_encodings.empty() != (places[0].bytes.offset == start)) {
    return nullptr;
  }
  if (places[0].bytes.offset > start) {
    stored->dictionary = arrow::SliceBuffer(bytes, 0, places[0].bytes.offset - start);
  }
  bounds.resize(places.size());
  for (size_t page = 0; page < places.size(); ++page) {
    const auto [offset, size] = places[page].bytes;
    stored->pages.push_back({arrow::SliceBuffer(bytes, offset - start, size),
                             places[page].first_row, std::move(bounds[page])});
  }
  return stored;
}

PageMaker::PageMaker(const parquet::ColumnDescriptor& leaf, arrow::Compression::type codec)
    : codec_(codec),
      unused_footer_(
          parquet::ColumnChunkMetaDataBuilder::Make(parquet::default_writer_properties(), &leaf)),
      compressed_(parquet::AllocateBuffer()) {
  PARQUET_ASSIGN_OR_THROW(sink_, arrow::io::BufferOutputStream::Create(0));
  writer_ = parquet::PageWriter::Open(sink_, codec, unused_footer_.get(), -1, -1,
                                      arrow::default_memory_pool(), /*buffered_row_group=*/false,
                                      nullptr, nullptr, /*page_write_checksum_enabled=*/true);
}

PageMaker::~PageMaker() = default;

Result<BufferPtr> PageMaker::Dictionary(std::string_view plain, int64_t values,
                                        parquet::Encoding::type encoding) {
  PARKA_TRY(sink_->Reset(std::ssize(plain) + kRoomForHeader));
  uncompressed_bytes_ += writer_->WriteDictionaryPage(
      {std::make_shared<arrow::Buffer>(plain), static_cast<int32_t>(values), encoding});
  return sink_->Finish();
}

// On noise such as coordinates, zstd's coding of single bytes saves a few per cent, and makes
// reading ten times slower. Its negative levels leave that out, and still find repeats.
Result<BufferPtr> PageMaker::Compress(const BufferPtr& body) {
  constexpr int kPagesUntilNextTrial = 15;
  if (!writer_->has_compressor()) return body;
  if (codec_ == arrow::Compression::ZSTD) {
    PARKA_TRY(CompressZstd(std::string_view(*body), light_pages_ > 0 ? -1 : 1, *compressed_));
  } else {
    writer_->Compress(*body, compressed_.get());
  }
  const bool is_noise = codec_ == arrow::Compression::ZSTD && body->size() >= 4096 &&
                        compressed_->size() > body->size() - (body->size() / 16);
  const int if_noise = light_pages_ > 0 ? light_pages_ - 1 : kPagesUntilNextTrial;
  light_pages_ = is_noise ? if_noise : 0;
  return compressed_;
}

Result<BufferPtr> PageMaker::Data(std::string_view body, int64_t places,
                                  parquet::Encoding::type encoding) {
  PARKA_ASSIGN(const BufferPtr bytes, Compress(std::make_shared<arrow::Buffer>(body)));
  PARKA_TRY(sink_->Reset(bytes->size() + kRoomForHeader));
  uncompressed_bytes_ += writer_->WriteDataPage(
      parquet::DataPageV1(bytes, static_cast<int32_t>(places), encoding, parquet::Encoding::RLE,
                          parquet::Encoding::RLE, std::ssize(body)));
  return sink_->Finish();
}

Result<std::shared_ptr<parquet::Page>> OpenPage(const parquet::ColumnDescriptor& leaf,
                                                arrow::Compression::type codec,
                                                const BufferPtr& bytes) {
  const auto open = [&](arrow::Compression::type as, bool checks) {
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(checks);
    return parquet::PageReader::Open(std::make_shared<arrow::io::BufferReader>(bytes), INT64_MAX,
                                     as, properties, leaf)
        ->NextPage();
  };
  const bool is_zstd = codec == arrow::Compression::ZSTD;
  const auto page = open(is_zstd ? arrow::Compression::UNCOMPRESSED : codec, /*checks=*/true);
  if (!page) return DamagedPage();
  if (!is_zstd) return page;
  // Only such a page is compressed as a whole, and tells its size.
  if (page->type() != parquet::PageType::DATA_PAGE) return open(codec, /*checks=*/false);
  const auto& data = static_cast<const parquet::DataPageV1&>(*page);
  PARKA_ASSIGN(const BufferPtr body,
               DecompressZstd(std::string_view(*data.buffer()), data.uncompressed_size()));
  return std::make_shared<parquet::DataPageV1>(body, data.num_values(), data.encoding(),
                                               data.definition_level_encoding(),
                                               data.repetition_level_encoding(), body->size());
}

int64_t PageHeaderBytes(const parquet::ColumnDescriptor& leaf, const BufferPtr& bytes) {
  const auto page = StoredPages(leaf, std::make_shared<arrow::io::BufferReader>(bytes))->NextPage();
  return bytes->size() - (page ? page->size() : 0);
}

}  // namespace parka
