// Encodes single columns of one schema, so that a row group's columns can be encoded in parallel
// and mixed with chunks copied from another file. Thread-safe.

#pragma once

#include <arrow/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <memory>
#include <string_view>

#include "base/error.h"
#include "format/parquet/column_chunk.h"

namespace parka {

struct ParquetOptions {
  arrow::Compression::type codec = arrow::Compression::ZSTD;
  int64_t page_bytes = 1 << 20;
  bool dictionary = true;
};

/// From a value of hoodie.parquet.compression.codec.
Result<arrow::Compression::type> ParseCodec(std::string_view name);

class ColumnEncoder {
 public:
  static Result<std::shared_ptr<const ColumnEncoder>> Make(SchemaPtr schema,
                                                           const ParquetOptions& options);

  const SchemaPtr& schema() const { return schema_; }
  const parquet::SchemaDescriptor& parquet_schema() const { return *parquet_schema_; }
  const std::shared_ptr<parquet::WriterProperties>& properties() const { return properties_; }
  const ParquetOptions& options() const { return options_; }

  Result<EncodedColumn> Encode(int column, const arrow::ArrayVector& parts) const;
  /// A string column that holds one value throughout.
  Result<EncodedColumn> EncodeConstant(int column, std::string_view value, int64_t rows) const;

 private:
  // leaf_encoder.cc
  static bool HasPlainLeaves(const arrow::DataType& type);
  /// A dictionary is dropped if it grows large.
  Result<EncodedColumn> EncodeLeaves(const FieldPtr& field, const arrow::ArrayVector& parts,
                                     bool dictionary) const;

  Result<EncodedColumn> Write(const FieldPtr& field, const arrow::ArrayVector& parts,
                              bool dictionary) const;

  SchemaPtr schema_;
  ParquetOptions options_;
  std::shared_ptr<parquet::SchemaDescriptor> parquet_schema_;
  std::shared_ptr<parquet::WriterProperties> properties_;
};
using ColumnEncoderPtr = std::shared_ptr<const ColumnEncoder>;

}  // namespace parka
