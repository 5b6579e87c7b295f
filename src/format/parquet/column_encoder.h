// Encodes single columns of one schema, so that a row group's columns can be encoded in parallel
// and mixed with chunks copied from another file. Thread-safe.

#pragma once

#include <arrow/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <memory>
#include <string_view>
#include <vector>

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

  /// The position of the column's first leaf in the Parquet schema.
  int first_leaf(int column) const { return first_leaves_[column]; }

  Result<EncodedColumn> Encode(int column, const arrow::ArrayVector& parts) const;
  /// With no dictionary and no compression.
  Result<EncodedColumn> EncodePlain(int column, const arrow::ArrayVector& parts) const;
  /// A string column that holds one value throughout.
  Result<EncodedColumn> EncodeConstant(int column, std::string_view value, int64_t rows) const;

 private:
  Result<EncodedColumn> Encode(int column, const arrow::ArrayVector& parts,
                               ParquetOptions options) const;

  // leaf_encoder.cc
  static bool HasPlainLeaves(const arrow::DataType& type);
  /// A dictionary is dropped if it grows large.
  Result<EncodedColumn> EncodeLeaves(int column, const arrow::ArrayVector& parts,
                                     const ParquetOptions& options) const;

  SchemaPtr schema_;
  ParquetOptions options_;
  std::shared_ptr<parquet::SchemaDescriptor> parquet_schema_;
  std::shared_ptr<parquet::WriterProperties> properties_;
  std::vector<int> first_leaves_;
};
using ColumnEncoderPtr = std::shared_ptr<const ColumnEncoder>;

}  // namespace parka
