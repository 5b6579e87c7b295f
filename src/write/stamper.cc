#include "write/stamper.h"

#include <arrow/api.h>

#include <charconv>

#include "locate/sharded_rows.h"

namespace parka {

Stamper::Stamper(const WriteContext& context, int64_t task)
    : context_(context),
      prefix_(fmt::format("{}_{}_", context.instant, task)),
      change_schema_(
          context.slices->rule()->ChangeSchemaWith(arrow::field("#position", arrow::int64()))) {}

Result<ArrayPtr> Stamper::SequenceNumbers(int64_t rows) {
  const int64_t width = std::ssize(prefix_) + std::ssize(std::to_string(next_ + rows));
  PARKA_ASSIGN(BufferPtr text, arrow::AllocateBuffer(rows * width));
  std::vector<int32_t> offsets(rows + 1);
  char* const begin = text->mutable_data_as<char>();
  char* at = begin;
  for (int64_t row = 0; row < rows;) {
    // Ten numbers in a row differ only in their last digit.
    const char* const first = at;
    const int64_t run = std::min(10 - (next_ % 10), rows - row);
    const int64_t size =
        std::to_chars(std::ranges::copy(prefix_, at).out, at + width, next_).ptr - first;
    for (int64_t i = 0; i < run; ++i) {
      if (i > 0) std::memcpy(at, first, size);
      at += size;
      at[-1] = static_cast<char>('0' + (next_++ % 10));
      offsets[++row] = static_cast<int32_t>(at - begin);
    }
  }
  return std::make_shared<arrow::StringArray>(rows, arrow::Buffer::FromVector(std::move(offsets)),
                                              std::move(text));
}

Result<arrow::ArrayVector> Stamper::MetaColumns(const ArrayPtr& keys) {
  const int64_t rows = keys->length();
  if (!context_.config().populate_meta_fields) {
    PARKA_ASSIGN(const ArrayPtr nulls, arrow::MakeArrayOfNull(arrow::utf8(), rows));
    return arrow::ArrayVector(kCarriedMetaColumns, nulls);
  }
  if (!instants_ || instants_->length() < rows) {
    PARKA_ASSIGN(instants_, RepeatString(context_.instant, rows));
  }
  PARKA_ASSIGN(const ArrayPtr numbers, SequenceNumbers(rows));
  // A generated key has the very form of a sequence number.
  return arrow::ArrayVector{instants_->Slice(0, rows), numbers,
                            keys->null_count() > 0 ? numbers : keys};
}

Result<BatchPtr> Stamper::StampRows(const arrow::RecordBatch& rows) {
  PARKA_ASSIGN(arrow::ArrayVector columns, MetaColumns(rows.column(KeyColumnOf(rows))));
  columns.insert(columns.end(), rows.columns().begin(), rows.columns().begin() + KeyColumnOf(rows));
  return arrow::RecordBatch::Make(context_.carried(), rows.num_rows(), std::move(columns));
}

Result<BatchPtr> Stamper::Restamp(const arrow::RecordBatch& carried) {
  PARKA_ASSIGN(arrow::ArrayVector columns, MetaColumns(carried.column(kRecordKey)));
  columns.insert(columns.end(), carried.columns().begin() + kCarriedMetaColumns,
                 carried.columns().end());
  return arrow::RecordBatch::Make(context_.carried(), carried.num_rows(), std::move(columns));
}

Result<BatchPtr> Stamper::StampChanges(const arrow::RecordBatch& changes) {
  PARKA_ASSIGN(arrow::ArrayVector columns, MetaColumns(changes.column(KeyColumnOf(changes))));
  columns.insert(columns.end(), changes.columns().begin(), changes.columns().end());
  return arrow::RecordBatch::Make(change_schema_, changes.num_rows(), std::move(columns));
}

}  // namespace parka
