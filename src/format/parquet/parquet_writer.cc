#include "format/parquet/parquet_writer.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include "format/parquet/page_index.h"

namespace parka {
namespace {

// Where a chunk begins, its data pages do, and it ends.
struct ChunkOffsets {
  int64_t begin;
  int64_t data;
  int64_t end;
};

void DescribeChunk(const EncodedLeaf& leaf, ChunkOffsets at,
                   parquet::ColumnChunkMetaDataBuilder& builder) {
  if (leaf.statistics) {
    parquet::EncodedStatistics copy = *leaf.statistics;
    copy.set_is_signed(builder.descr()->sort_order() == parquet::SortOrder::SIGNED);
    builder.SetStatistics(copy);
  }
  const bool has_dictionary = leaf.dictionary != nullptr;
  builder.Finish(leaf.places, has_dictionary ? at.begin : 0, -1, at.data, at.end - at.begin,
                 leaf.uncompressed_bytes, has_dictionary,
                 has_dictionary && leaf.data_encodings.contains(parquet::Encoding::PLAIN),
                 leaf.dictionary_encodings, leaf.data_encodings);
}

}  // namespace

ParquetWriter::ParquetWriter(ColumnEncoderPtr encoder, std::shared_ptr<arrow::io::OutputStream> out)
    : encoder_(std::move(encoder)),
      out_(std::move(out)),
      footer_(
          parquet::FileMetaDataBuilder::Make(&encoder_->parquet_schema(), encoder_->properties())),
      page_index_(std::make_unique<PageIndexWriter>()) {}

ParquetWriter::~ParquetWriter() = default;

Status ParquetWriter::Append(std::string_view bytes) {
  size_ += std::ssize(bytes);
  return bytes.empty() ? Status::OK() : out_->Write(bytes);
}

// Copied pages lie side by side in memory, and go out in one write.
Status ParquetWriter::AppendLeaf(const EncodedLeaf& leaf) {
  std::string_view waiting = leaf.dictionary ? std::string_view(*leaf.dictionary) : "";
  for (const EncodedPage& page : leaf.pages) {
    const std::string_view bytes(*page.bytes);
    if (bytes.data() == waiting.data() + waiting.size()) {
      waiting = {waiting.data(), waiting.size() + bytes.size()};
    } else {
      PARKA_TRY(Append(std::exchange(waiting, bytes)));
    }
  }
  return Append(waiting);
}

Status ParquetWriter::WriteRowGroup(int64_t rows, std::span<const EncodedColumn> columns) {
  if (size_ == 0) PARKA_TRY(Append("PAR1"));
  parquet::RowGroupMetaDataBuilder* group = footer_->AppendRowGroup();
  group->set_num_rows(rows);
  int64_t uncompressed = 0;
  parquet::ColumnChunkId id{row_groups_++, 0};
  for (const EncodedColumn& column : columns) {
    for (const EncodedLeafPtr& leaf : column) {
      if (leaf->rows != rows) return InternalError("a row group's columns differ in length");
      const int64_t begin = size_;
      const int64_t data = begin + (leaf->dictionary ? leaf->dictionary->size() : 0);
      PARKA_TRY(AppendLeaf(*leaf));
      parquet::ColumnChunkMetaDataBuilder& chunk = *group->NextColumnChunk();
      DescribeChunk(*leaf, {begin, data, size_}, chunk);
      PARKA_TRY(page_index_->Add(id, *chunk.descr(), *leaf, data));
      ++id.column_index;
      uncompressed += leaf->uncompressed_bytes;
    }
  }
  group->Finish(uncompressed);
  return Status::OK();
}

Status ParquetWriter::WriteRowGroup(const arrow::RecordBatch& batch) {
  if (batch.num_rows() == 0) return Status::OK();
  std::vector<EncodedColumn> columns(encoder_->schema()->num_fields());
  for (int i = 0; i < std::ssize(columns); ++i) {
    PARKA_ASSIGN(columns[i], encoder_->Encode(i, {batch.column(i)}));
  }
  return WriteRowGroup(batch.num_rows(), columns);
}

Status ParquetWriter::WriteFooter(StringMap metadata) {
  if (size_ == 0) PARKA_TRY(Append("PAR1"));
  PARKA_TRY(Append(page_index_->Finish(size_, *footer_)));
  auto entries = std::make_shared<arrow::KeyValueMetadata>();
  for (auto& [key, value] : metadata) entries->Append(key, std::move(value));
  PARKA_ASSIGN(const auto sink, arrow::io::BufferOutputStream::Create());
  parquet::WriteFileMetaData(*footer_->Finish(entries), sink.get());
  PARKA_ASSIGN(const BufferPtr bytes, sink->Finish());
  return Append(std::string_view(*bytes));
}

Result<BufferPtr> EncodeParquet(const ColumnEncoderPtr& encoder, const arrow::RecordBatch& batch,
                                StringMap metadata) {
  PARKA_ASSIGN(const auto sink, arrow::io::BufferOutputStream::Create());
  ParquetWriter writer(encoder, sink);
  PARKA_TRY(writer.WriteRowGroup(batch));
  PARKA_TRY(writer.WriteFooter(std::move(metadata)));
  return sink->Finish();
}

}  // namespace parka
