#include "format/parquet/column_encoder.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>

#include <algorithm>

#include "base/text.h"
#include "format/parquet/page_index.h"

namespace parka {
namespace {

using DataPtr = std::shared_ptr<arrow::ArrayData>;

// Hudi stores a VECTOR as one fixed-length value.
FieldPtr StorageField(const FieldPtr& field) {
  if (field->type()->id() != arrow::Type::FIXED_SIZE_LIST) return field;
  const auto& list = static_cast<const arrow::FixedSizeListType&>(*field->type());
  return field->WithType(
      arrow::fixed_size_binary(list.list_size() * list.value_type()->byte_width()));
}

// Arrow's writer refuses nulls in a required field even where its parent is null.
DataPtr WithoutHiddenNulls(const DataPtr& data) {
  if (data->child_data.empty()) return data;
  DataPtr copy = data->Copy();
  for (int i = 0; i < data->type->num_fields(); ++i) {
    DataPtr& child = copy->child_data[i];
    child = WithoutHiddenNulls(child);
    if (!data->type->field(i)->nullable() && child->MayHaveNulls()) {
      child = child->Copy();
      child->buffers[0] = nullptr;
      child->null_count = 0;
    }
  }
  return copy;
}

ArrayPtr StorageArray(const ArrayPtr& array, const TypePtr& type) {
  const DataPtr& data = array->data();
  if (array->type_id() != arrow::Type::FIXED_SIZE_LIST) {
    return arrow::MakeArray(WithoutHiddenNulls(data));
  }
  const arrow::ArrayData& items = *data->child_data[0];
  const BufferPtr bytes =
      arrow::SliceBuffer(items.buffers[1], items.offset * items.type->byte_width());
  return arrow::MakeArray(arrow::ArrayData::Make(type, data->length, {data->buffers[0], bytes},
                                                 data->null_count, data->offset));
}

// Estimates the distinct values from the repeats in a sample, as in the birthday problem.
bool DictionaryPays(const arrow::ArrayVector& parts) {
  const TypePtr& type = parts[0]->type();
  const bool binary = arrow::is_binary_like(type->id());
  const int width = type->byte_width();
  if (!binary && width <= 0) return true;
  int64_t values = 0;
  for (const ArrayPtr& part : parts) values += part->length() - part->null_count();
  const int64_t step = std::max<int64_t>(1, values / 1024);
  std::vector<size_t> sample;
  for (const ArrayPtr& part : parts) {
    for (int64_t row = 0; row < part->length(); row += step) {
      if (part->IsNull(row)) continue;
      const std::string_view value =
          binary ? static_cast<const arrow::BinaryArray&>(*part).GetView(row)
                 : std::string_view(
                       part->data()->GetValues<char>(1, (part->offset() + row) * width), width);
      sample.push_back(std::hash<std::string_view>()(value));
    }
  }
  std::ranges::sort(sample);
  const int64_t size = std::ssize(sample);
  const int64_t repeats = std::ssize(std::ranges::unique(sample));
  return repeats * 2 > size || size * size < repeats * 2 * (values / 4);
}

std::shared_ptr<parquet::WriterProperties> MakeProperties(const ParquetOptions& options) {
  parquet::WriterProperties::Builder builder;
  builder.compression(options.codec)
      ->data_pagesize(options.page_bytes)
      ->max_rows_per_page(kMaxPageRows)
      ->dictionary_pagesize_limit(kMaxDictionaryBytes)
      ->max_row_group_length(INT64_MAX)
      ->write_batch_size(4096)
      ->enable_page_checksum()
      ->enable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  if (!options.dictionary) builder.disable_dictionary();
  return builder.build();
}

// The chunks of a file that holds one column of one row group.
Result<EncodedColumn> ChunksOf(const std::shared_ptr<const parquet::FileMetaData>& footer,
                               const BufferPtr& file) {
  BEGIN_PARQUET_CATCH_EXCEPTIONS
  PARKA_ASSIGN(const auto index,
               PageIndex::Load(std::make_shared<arrow::io::BufferReader>(file), footer));
  EncodedColumn chunks;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    const auto [offset, size] = ChunkRange(*footer, 0, leaf);
    PARKA_ASSIGN(const auto chunk,
                 StoredLeaf(*footer, *index, 0, leaf, arrow::SliceBuffer(file, offset, size)));
    if (!chunk) return InternalError("Arrow wrote a column without an offset index");
    // Arrow's bounds do not tell of NaN.
    const auto type = footer->schema()->Column(leaf)->physical_type();
    if (type == parquet::Type::FLOAT || type == parquet::Type::DOUBLE) chunk->has_bounds = false;
    chunks.push_back(chunk);
  }
  return chunks;
  END_PARQUET_CATCH_EXCEPTIONS
}

// Writes a whole file of this one column in memory, and keeps its pages.
Result<EncodedColumn> EncodeByArrow(const FieldPtr& field, const arrow::ArrayVector& parts,
                                    const ParquetOptions& options) {
  int64_t bytes = 4096;
  for (const ArrayPtr& part : parts) {
    bytes += arrow::util::ReferencedBufferSize(*part).ValueOr(0) / (options.dictionary ? 8 : 1);
  }
  PARKA_ASSIGN(const auto sink, arrow::io::BufferOutputStream::Create(bytes));
  PARKA_ASSIGN(const auto writer, parquet::arrow::FileWriter::Open(arrow::Schema({field}),
                                                                   arrow::default_memory_pool(),
                                                                   sink, MakeProperties(options)));
  PARKA_TRY(writer->NewRowGroup());
  PARKA_TRY(writer->WriteColumnChunk(std::make_shared<arrow::ChunkedArray>(parts)));
  PARKA_TRY(writer->Close());
  PARKA_ASSIGN(const BufferPtr file, sink->Finish());
  return ChunksOf(writer->metadata(), file);
}

}  // namespace

Result<arrow::Compression::type> ParseCodec(std::string_view name) {
  const std::string lower = ToLower(name);
  if (lower == "zstd") return arrow::Compression::ZSTD;
  if (lower == "snappy") return arrow::Compression::SNAPPY;
  if (lower == "gzip") return arrow::Compression::GZIP;
  if (lower.empty() || lower == "none" || lower == "uncompressed") {
    return arrow::Compression::UNCOMPRESSED;
  }
  return Unsupported("the Parquet codec {} is not supported; use zstd, snappy, gzip or none", name);
}

Result<ColumnEncoderPtr> ColumnEncoder::Make(SchemaPtr schema, const ParquetOptions& options) {
  auto encoder = std::make_shared<ColumnEncoder>();
  arrow::FieldVector fields;
  for (const FieldPtr& field : schema->fields()) fields.push_back(StorageField(field));
  encoder->schema_ = std::move(schema);
  encoder->options_ = options;
  encoder->properties_ = MakeProperties(options);
  const arrow::Schema storage(std::move(fields));
  PARKA_TRY(
      parquet::arrow::ToParquetSchema(&storage, *encoder->properties_, &encoder->parquet_schema_));
  const parquet::SchemaDescriptor& leaves = *encoder->parquet_schema_;
  for (int leaf = 0; leaf < leaves.num_columns(); ++leaf) {
    if (leaf == 0 || leaves.GetColumnRoot(leaf) != leaves.GetColumnRoot(leaf - 1)) {
      encoder->first_leaves_.push_back(leaf);
    }
  }
  return encoder;
}

Result<EncodedColumn> ColumnEncoder::Encode(int column, const arrow::ArrayVector& parts) const {
  return Encode(column, parts, options_);
}

Result<EncodedColumn> ColumnEncoder::EncodePlain(int column,
                                                 const arrow::ArrayVector& parts) const {
  return Encode(column, parts, {.codec = arrow::Compression::UNCOMPRESSED, .dictionary = false});
}

Result<EncodedColumn> ColumnEncoder::Encode(int column, const arrow::ArrayVector& parts,
                                            ParquetOptions options) const {
  const FieldPtr field = StorageField(schema_->field(column));
  if (HasPlainLeaves(*field->type())) {
    options.dictionary = options.dictionary && DictionaryPays(parts);
    return EncodeLeaves(column, parts, options);
  }
  arrow::ArrayVector stored;
  for (const ArrayPtr& part : parts) stored.push_back(StorageArray(part, field->type()));
  options.dictionary = options.dictionary && DictionaryPays(stored);
  return EncodeByArrow(field, stored, options);
}

}  // namespace parka
