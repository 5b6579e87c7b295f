#include "input/typed_input.h"

#include <arrow/api.h>
#include <arrow/extension/uuid.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

#include "engine/engine.h"
#include "format/avro/avro_container.h"
#include "format/parquet/row_group_reader.h"
#include "input/int96_column.h"
#include "types/column_names.h"
#include "types/legacy_calendar.h"

namespace parka {
namespace {

int64_t RowsPerBatch(int64_t rows, int64_t bytes) {
  const int64_t row_bytes = std::max<int64_t>(bytes, 0) / std::max<int64_t>(rows, 1) + 1;
  return std::clamp<int64_t>(kInputBatchBytes / row_bytes, 1, kInputBatchRows);
}

int64_t RowsPerBatch(const arrow::RecordBatch& like) {
  return RowsPerBatch(like.num_rows(), ByteSize(like));
}

/// A leaf's field, where Arrow's own would not say what its values mean.
Result<FieldPtr> LeafAsMeant(const FieldPtr& field, const parquet::ColumnDescriptor& column) {
  // Spark's INT96 timestamps are instants, but Arrow gives them no zone.
  if (column.physical_type() == parquet::Type::INT96) {
    return field->WithType(arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"));
  }
  const parquet::LogicalType& logical = *column.logical_type();
  if (field->type()->id() == arrow::Type::EXTENSION) return field;
  if (logical.is_UUID()) return field->WithType(arrow::extension::uuid())->RemoveMetadata();
  if (logical.is_enum() && field->type()->id() == arrow::Type::BINARY) {
    return field->WithType(arrow::utf8());
  }
  if (logical.is_interval() || logical.is_BSON() || logical.is_geometry() ||
      logical.is_geography() || !logical.is_valid()) {
    return Unsupported(
        "column {}: Hudi cannot store Parquet's type {}, and its bare values would mean something "
        "else",
        column.path()->ToDotString(), logical.ToString());
  }
  return field;
}

Result<FieldPtr> FieldAsMeant(const parquet::arrow::SchemaField& node,
                              const parquet::SchemaDescriptor& schema) {
  const FieldPtr& field = node.field;
  if (node.is_leaf()) return LeafAsMeant(field, *schema.Column(node.column_index));
  arrow::FieldVector children;
  for (const auto& child : node.children) {
    PARKA_ASSIGN(children.emplace_back(), FieldAsMeant(child, schema));
  }
  switch (field->type()->id()) {
    case arrow::Type::STRUCT:
      return field->WithType(arrow::struct_(children));
    case arrow::Type::LIST:
      return field->WithType(arrow::list(children[0]));
    case arrow::Type::LARGE_LIST:
      return field->WithType(arrow::large_list(children[0]));
    case arrow::Type::MAP:
      return field->WithType(arrow::MapType::Make(children[0]).ValueOr(field->type()));
    default:
      return field;
  }
}

/// Streams pages, so memory does not grow with the size of a row group.
class ParquetInput final : public arrow::RecordBatchReader {
 public:
  Status Open(const RandomAccessPtr& file, bool use_threads, bool rounds) {
    BEGIN_PARQUET_CATCH_EXCEPTIONS
    const auto footer = parquet::ReadMetaData(file);
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    properties.enable_buffered_stream();
    properties.set_buffer_size(
        std::clamp<int64_t>(kInputBatchBytes / (footer->num_columns() + 1), 4 << 10, 1 << 20));
    parquet::ArrowReaderProperties arrow_properties(use_threads);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    arrow_properties.set_arrow_extensions_enabled(false);
    PARKA_ASSIGN(file_,
                 parquet::arrow::FileReader::Make(
                     arrow::default_memory_pool(),
                     parquet::ParquetFileReader::Open(file, properties, footer), arrow_properties));
    arrow::FieldVector fields;
    for (const auto& node : file_->manifest().schema_fields) {
      PARKA_ASSIGN(fields.emplace_back(), FieldAsMeant(node, *footer->schema()));
    }
    for (const auto& [leaf, node] : file_->manifest().column_index_to_field) {
      if (footer->schema()->Column(leaf)->physical_type() != parquet::Type::INT96) continue;
      int96_.try_emplace(leaf, *file_->parquet_reader(), *node, rounds);
      calendar_ = LegacyCalendar::Of(footer->key_value_metadata().get());
    }
    schema_ = arrow::schema(std::move(fields));
    return Status::OK();
    END_PARQUET_CATCH_EXCEPTIONS
  }

  SchemaPtr schema() const override { return schema_; }

  Status ReadNext(BatchPtr* out) override {
    BEGIN_PARQUET_CATCH_EXCEPTIONS
    const auto footer = file_->parquet_reader()->metadata();
    BatchPtr batch;
    while (true) {
      PARKA_ASSIGN(batch, group_.Next(std::min(batch_rows_, group_batch_rows_)));
      if (batch || next_group_ == footer->num_row_groups()) break;
      PARKA_TRY(OpenNextGroup(*footer->RowGroup(next_group_)));
    }
    *out = batch;
    if (!batch) return Status::OK();
    batch_rows_ = RowsPerBatch(*batch);
    if (int96_.empty() && batch->schema()->Equals(*schema_)) return Status::OK();
    arrow::ArrayDataVector columns = batch->column_data();
    for (size_t i = 0; !int96_.empty() && i < columns.size(); ++i) {
      PARKA_TRY(MendInt96(file_->manifest().schema_fields[i], columns[i]));
    }
    batch = arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(columns));
    return RenameColumns(*batch, schema_).Value(out);
    END_PARQUET_CATCH_EXCEPTIONS
  }

 private:
  Status MendInt96(const parquet::arrow::SchemaField& node,
                   std::shared_ptr<arrow::ArrayData>& data) {
    data = data->Copy();
    if (const auto leaf = int96_.find(node.column_index); leaf != int96_.end()) {
      PARKA_ASSIGN(data->buffers[1], leaf->second.Next(data->length));
      if (!calendar_) return Status::OK();
      const auto alone =
          arrow::RecordBatch::Make(arrow::schema({node.field}), data->length, {data});
      PARKA_ASSIGN(const BatchPtr rebased, calendar_->Rebase(*alone, {true}));
      data = rebased->column_data(0);
      return Status::OK();
    }
    for (size_t i = 0; i < std::min(node.children.size(), data->child_data.size()); ++i) {
      PARKA_TRY(MendInt96(node.children[i], data->child_data[i]));
    }
    return Status::OK();
  }

  Status OpenNextGroup(const parquet::RowGroupMetaData& group) {
    group_batch_rows_ = RowsPerBatch(group.num_rows(), group.total_byte_size());
    std::vector<int> columns(schema_->num_fields());
    std::iota(columns.begin(), columns.end(), 0);
    return RowGroupReader::Open(*file_, next_group_++, columns).Value(&group_);
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;
  RowGroupReader group_;
  /// By leaf.
  std::map<int, Int96Column> int96_;
  std::optional<LegacyCalendar> calendar_;
  SchemaPtr schema_;
  int next_group_ = 0;
  /// A dictionary hides how long values are, so a small first batch measures them.
  int64_t batch_rows_ = 1024;
  int64_t group_batch_rows_ = 0;
};

// A batch is inflated whole, so a small file could take any amount of memory.
Result<arrow::MemoryPool*> InflationPool(int64_t memory_bytes) {
  constexpr int64_t kAllowance = 192 << 20;
  PARKA_ASSIGN(const auto runtime, Engine::OfProcess().RuntimeFor({.memory_bytes = memory_bytes}));
  const int64_t cap = runtime->memory->limit() + kAllowance;
  // Rows outlive their reader, so the pools stay.
  static auto& counted = *new arrow::ProxyMemoryPool(arrow::default_memory_pool());
  static auto& pools = *new std::map<int64_t, arrow::CappedMemoryPool>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return &pools.try_emplace(cap, &counted, cap).first->second;
}

/// Checks each batch, which Arrow takes on trust, and cuts up the large ones.
RowStream CheckedSlices(SchemaPtr schema, std::function<Result<BatchPtr>()> read) {
  return MakeRows(
      std::move(schema),
      [read = std::move(read), rest = BatchPtr(), step = int64_t{0}]() mutable -> Result<BatchPtr> {
        if (!rest || rest->num_rows() == 0) {
          const Status status = read().Value(&rest);
          if (status.IsOutOfMemory())
            return Status::OutOfMemory(
                "a batch inflates beyond --memory; raise that, or write the file in smaller "
                "batches");
          PARKA_TRY(status);
          if (!rest) return rest;
          PARKA_TRY(rest->ValidateFull());
          step = RowsPerBatch(*rest);
        }
        return std::exchange(rest, rest->Slice(std::min(step, rest->num_rows())))->Slice(0, step);
      });
}

Result<RowStream> ReadArrowFile(const InputFile& input, int64_t memory_bytes) {
  auto reading = arrow::ipc::IpcReadOptions::Defaults();
  PARKA_ASSIGN(reading.memory_pool, InflationPool(memory_bytes));
  PARKA_ASSIGN(const RandomAccessPtr file, input.open());
  PARKA_ASSIGN(const BufferPtr start, file->ReadAt(0, std::min<int64_t>(input.size, 6)));
  if (std::string_view(*start) == "ARROW1") {
    PARKA_ASSIGN(const auto reader, arrow::ipc::RecordBatchFileReader::Open(file, reading));
    return CheckedSlices(reader->schema(), [reader, next = 0]() mutable -> Result<BatchPtr> {
      return next < reader->num_record_batches() ? reader->ReadRecordBatch(next++) : BatchPtr();
    });
  }
  PARKA_ASSIGN(const auto bytes, input.OpenStream(reading.memory_pool));
  PARKA_ASSIGN(const auto reader, arrow::ipc::RecordBatchStreamReader::Open(bytes, reading));
  return CheckedSlices(reader->schema(), [reader, bytes]() -> Result<BatchPtr> {
    PARKA_ASSIGN(const int64_t before, bytes->Tell());
    PARKA_ASSIGN(BatchPtr batch, reader->Next());
    PARKA_ASSIGN(const int64_t after, bytes->Tell());
    if (after > before) return batch;
    return Corrupt("the stream has no end marker; its writer failed or was not closed");
  });
}

}  // namespace

Result<RowStream> ReadTypedFile(const InputFile& file, bool use_threads,
                                const InputOptions& options) {
  if (file.format == InputFormat::kAvro) {
    PARKA_ASSIGN(auto bytes, file.OpenStream());
    return InFile(ReadAvroContainer(std::move(bytes), {options.avro_schema, options.fills_columns}),
                  file.name);
  }
  if (file.format == InputFormat::kArrow)
    return InFile(ReadArrowFile(file, options.memory_bytes), file.name);
  PARKA_ASSIGN(const RandomAccessPtr bytes, file.open());
  auto reader = std::make_shared<ParquetInput>();
  PARKA_TRY(InFile(reader->Open(bytes, use_threads, options.round_timestamps), file.name));
  return reader;
}

}  // namespace parka
