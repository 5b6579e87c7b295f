#include "format/parquet/row_group_reader.h"

#include <arrow/api.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/parallel.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>

#include "format/parquet/flat_decoder.h"
#include "format/parquet/nested_decoder.h"

namespace parka {
namespace {

void AddLeaves(const parquet::arrow::SchemaField& node, std::vector<int>& leaves) {
  if (node.is_leaf()) leaves.push_back(node.column_index);
  for (const auto& child : node.children) AddLeaves(child, leaves);
}

// Null if only the general reader knows the column.
Result<std::unique_ptr<ColumnDecoder>> OwnDecoder(parquet::RowGroupReader& pages,
                                                  const parquet::arrow::SchemaField& node,
                                                  int64_t first_row) {
  const parquet::RowGroupMetaData& group = *pages.metadata();
  if (const int leaf = node.column_index; node.is_leaf()) {
    const parquet::ColumnDescriptor& stored = *group.schema()->Column(leaf);
    if (FlatDecoder::Handles(stored, *group.ColumnChunk(leaf), *node.field->type())) {
      return FlatDecoder::Open(stored, pages.GetColumnPageReader(leaf), node.field->type(),
                               first_row);
    }
  }
  std::vector<int> positions;
  AddLeaves(node, positions);
  if (!NestedDecoder::Handles(*node.field, group, positions)) return nullptr;
  std::vector<NestedDecoder::Leaf> leaves;
  leaves.reserve(positions.size());
  for (const int leaf : positions) {
    leaves.push_back({group.schema()->Column(leaf), pages.GetColumnPageReader(leaf),
                      ((group.ColumnChunk(leaf)->num_values() - 1) / group.num_rows()) + 1});
  }
  return NestedDecoder::Open(*node.field, std::move(leaves), first_row);
}

}  // namespace

Result<RowGroupReader> RowGroupReader::Open(parquet::arrow::FileReader& file, int row_group,
                                            std::span<const int> columns, int64_t first_row) {
  const auto group = file.parquet_reader()->RowGroup(row_group);
  RowGroupReader reader;
  reader.file_ = &file;
  reader.rows_left_ = group->metadata()->num_rows();
  if (reader.rows_left_ < 0) return Corrupt("row group {} has an impossible shape", row_group);
  if (reader.rows_left_ == 0) return reader;
  arrow::FieldVector fields;
  std::vector<int> other_leaves;
  for (const int column : columns) {
    const parquet::arrow::SchemaField& node = file.manifest().schema_fields[column];
    fields.push_back(node.field);
    PARKA_ASSIGN(auto own, OwnDecoder(*group, node, first_row));
    if (own) {
      reader.hidden_row_bytes_ += own->hidden_row_bytes();
    } else {
      AddLeaves(node, other_leaves);
    }
    reader.own_.push_back(std::move(own));
  }
  reader.schema_ = arrow::schema(std::move(fields));
  const auto footer = file.parquet_reader()->metadata();
  reader.calendar_ = LegacyCalendar::Of(footer->key_value_metadata().get());
  if (reader.calendar_) {
    std::vector<int> leaves;
    for (const int column : columns) AddLeaves(file.manifest().schema_fields[column], leaves);
    for (const int leaf : leaves) {
      reader.int96_leaves_.push_back(footer->schema()->Column(leaf)->physical_type() ==
                                     parquet::Type::INT96);
    }
  }
  for (const int leaf : other_leaves) {
    constexpr int64_t kFirstRows = 16;
    const auto type = group->metadata()->schema()->Column(leaf)->physical_type();
    if (type == parquet::Type::BYTE_ARRAY) reader.general_rows_ = kFirstRows;
  }
  if (!other_leaves.empty()) {
    PARKA_ASSIGN(reader.general_, file.GetRecordBatchReader({row_group}, other_leaves));
  }
  for (int64_t left = first_row; reader.general_ && left > 0;) {
    PARKA_ASSIGN(const BatchPtr skipped, reader.NextGeneral(std::min<int64_t>(left, 1024)));
    left -= skipped->num_rows();
  }
  reader.rows_left_ -= first_row;
  return reader;
}

Result<BatchPtr> RowGroupReader::NextGeneral(int64_t rows) {
  if (!general_) return nullptr;
  file_->set_batch_size(std::min(rows, general_rows_));
  PARKA_ASSIGN(BatchPtr batch, general_->Next());
  if (!batch || batch->num_rows() == 0 || batch->num_rows() > rows_left_) {
    return Corrupt("a row group lacks {} of its rows", rows_left_);
  }
  PARKA_TRY(batch->Validate());
  if (general_rows_ != INT64_MAX) {
    constexpr int64_t kGrowth = 32;
    general_rows_ = std::max(general_rows_, batch->num_rows() * kGrowth);
    general_row_bytes_ = arrow::util::TotalBufferSize(*batch) / batch->num_rows();
  }
  return batch;
}

Result<BatchPtr> RowGroupReader::Next(int64_t rows, int64_t bytes) {
  if (rows_left_ == 0) return nullptr;
  rows = std::min({rows, rows_left_, (bytes / (hidden_row_bytes_ + general_row_bytes_ + 1)) + 1});
  PARKA_ASSIGN(const BatchPtr others, NextGeneral(rows));
  if (others) rows = others->num_rows();
  arrow::ArrayVector columns(own_.size());
  for (int column = 0, next = 0; column < std::ssize(columns); ++column) {
    if (!own_[column]) columns[column] = others->column(next++);
  }
  PARKA_TRY(arrow::internal::OptionalParallelFor(
      file_->properties().use_threads(), static_cast<int>(columns.size()), [&](int i) -> Status {
        BEGIN_PARQUET_CATCH_EXCEPTIONS
        return own_[i] ? own_[i]->Next(rows).Value(&columns[i]) : Status::OK();
        END_PARQUET_CATCH_EXCEPTIONS
      }));
  rows_left_ -= rows;
  const BatchPtr batch = arrow::RecordBatch::Make(schema_, rows, std::move(columns));
  return calendar_ ? calendar_->Rebase(*batch, int96_leaves_) : batch;
}

}  // namespace parka
