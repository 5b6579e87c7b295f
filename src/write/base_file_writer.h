// Writes one base file from carried rows, or from columns that are already encoded.

#pragma once

#include "base/batches.h"
#include "format/parquet/parquet_writer.h"
#include "timeline/commit_metadata.h"
#include "write/key_summary.h"

namespace parka {

class BaseFileWriter {
 public:
  static Result<std::unique_ptr<BaseFileWriter>> Create(const WriteContext& context,
                                                        std::string partition, DataFileName name,
                                                        int64_t expected_rows);
  BaseFileWriter(const WriteContext& context, std::string partition, DataFileName name,
                 int64_t expected_rows, std::shared_ptr<arrow::io::OutputStream> out);

  /// Whether the file's footer covers the keys of `file` from now on.
  bool InheritKeys(const ParquetReader& file);
  void AddKeys(const arrow::StringArray& keys);
  /// `keys_known` says that InheritKeys has covered them.
  Status Append(const BatchPtr& rows, bool keys_known = false);
  /// A row group of carried columns. Those without chunks are encoded from `parts`.
  Status AppendRowGroup(int64_t rows, std::vector<EncodedColumn> columns,
                        const std::vector<arrow::ArrayVector>& parts);

  void AddFooterEntry(std::string key, std::string value) {
    footer_[std::move(key)] = std::move(value);
  }

  int64_t size() const { return parquet_.size(); }
  int64_t rows() const { return rows_; }
  /// Fills in the group, path, row count and size.
  Result<WriteStat> Finish();

 private:
  Status WriteBuffered(const std::vector<BatchPtr>& batches);
  Status WriteRowGroup(int64_t rows, std::vector<EncodedColumn> columns,
                       const std::vector<arrow::ArrayVector>& parts);
  bool KeyEqualsItsField(const std::vector<arrow::ArrayVector>& parts) const;

  const WriteContext& context_;
  const std::string partition_;
  const DataFileName name_;
  const std::shared_ptr<arrow::io::OutputStream> out_;
  ParquetWriter parquet_;
  std::optional<KeySummary> keys_;
  StringMap footer_;
  Rebatcher buffer_;
  int64_t rows_ = 0;
};

}  // namespace parka
