// Putting Parquet files together.

#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <span>
#include <string_view>

#include "base/text.h"
#include "format/parquet/column_encoder.h"

namespace parquet {
class FileMetaDataBuilder;
}

namespace parka {

class PageIndexWriter;

/// Assembles a Parquet file, with a page index, from encoded columns. The caller closes the stream.
class ParquetWriter {
 public:
  ParquetWriter(ColumnEncoderPtr encoder, std::shared_ptr<arrow::io::OutputStream> out);
  ~ParquetWriter();

  /// `columns` are those of the encoder's schema, from it or copied from a file like it.
  Status WriteRowGroup(int64_t rows, std::span<const EncodedColumn> columns);
  /// Encodes the batch on this thread as one row group.
  Status WriteRowGroup(const arrow::RecordBatch& batch);
  Status WriteFooter(StringMap metadata);

  int64_t size() const { return size_; }

 private:
  Status Append(std::string_view bytes);
  Status AppendLeaf(const EncodedLeaf& leaf);

  const ColumnEncoderPtr encoder_;
  const std::shared_ptr<arrow::io::OutputStream> out_;
  const std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  const std::unique_ptr<PageIndexWriter> page_index_;
  int row_groups_ = 0;
  int64_t size_ = 0;
};

/// A whole Parquet file of one row group, in memory.
Result<BufferPtr> EncodeParquet(const ColumnEncoderPtr& encoder, const arrow::RecordBatch& batch,
                                StringMap metadata);

}  // namespace parka
