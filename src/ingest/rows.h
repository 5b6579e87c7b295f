// Making, holding and comparing the streams of rows that pass between a round's steps.

#pragma once

#include <arrow/api.h>

#include "base/shuffle.h"
#include "input/cell_text.h"
#include "input/input.h"

namespace parka {

using RowNamer = std::function<std::string(int64_t row)>;
using RowTest = std::function<bool(int64_t row)>;
using BatchMap = std::function<Result<BatchPtr>(const BatchPtr&)>;

RowStream MapRows(RowStream rows, SchemaPtr schema, BatchMap map);
/// The schema is what `map` makes of no rows.
Result<RowStream> Reshape(RowStream rows, BatchMap map);
/// The same rows, or null if there are none.
Result<RowStream> UnlessEmpty(RowStream rows);
/// The columns of `schema`, by name, with null for those that the rows lack.
Result<RowStream> ProjectRows(RowStream rows, const SchemaPtr& schema);
/// The same for columns that have their types and spellings already.
RowStream PadRows(RowStream rows, const SchemaPtr& schema);

std::vector<int32_t> PositionsWhere(int64_t count, const RowTest& test);
Result<BatchPtr> RowsWhere(const BatchPtr& rows, const RowTest& test);

/// Batches one after the other, each stream with null for the columns that it lacks.
struct DescribedRows {
  RowStream rows;
  RowNamer describe;
};
Result<DescribedRows> JoinRows(std::vector<DescribedRows> parts);

/// Writes a row's values in these columns as one text, which is another for any other values.
/// Null if a column is missing.
CellWriter KeyWriter(const arrow::RecordBatch& rows, const std::vector<std::string>& columns);
/// The top-level columns of paths such as "a.b", each once.
std::vector<std::string> TopColumns(const std::vector<std::string>& paths);

struct NamedColumns {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;

  void Add(const std::string& name, ArrayPtr column) {
    fields.push_back(arrow::field(name, column->type()));
    columns.push_back(std::move(column));
  }
  BatchPtr ToBatch(int64_t rows) const {
    return arrow::RecordBatch::Make(arrow::schema(fields), rows, columns);
  }
};

/// `write` appends a row's text, or returns false for null.
Result<ArrayPtr> MakeTexts(int64_t rows, const std::function<bool(int64_t, std::string&)>& write);

/// A value is a number, an optional text, or a function that appends to the field's builder.
Status AppendRecord(arrow::ArrayBuilder& builder, const auto&... values) {
  const auto append = []<typename T>(arrow::ArrayBuilder& field, const T& value) {
    if constexpr (std::is_invocable_v<T, arrow::ArrayBuilder&>) {
      return value(field);
    } else if constexpr (std::is_arithmetic_v<T>) {
      return static_cast<arrow::CTypeTraits<T>::BuilderType&>(field).Append(value);
    } else {
      const std::optional<std::string_view> text(value);
      return text ? static_cast<arrow::BinaryBuilder&>(field).Append(*text) : field.AppendNull();
    }
  };
  Status status = static_cast<arrow::StructBuilder&>(builder).Append();
  int field = 0;
  ((status &= append(*builder.child(field++), values)), ...);
  return status;
}

/// The records that a struct's builder holds, which leaves it empty.
Result<BatchPtr> FinishRecords(arrow::ArrayBuilder& builder);

class RowBuffer;
using RowBufferPtr = std::shared_ptr<RowBuffer>;

/// Batches in order, which spill beyond the memory limit.
class RowBuffer : public std::enable_shared_from_this<RowBuffer> {
 public:
  RowBuffer(RuntimePtr runtime, SchemaPtr schema)
      : runtime_(runtime), batches_(std::move(runtime), std::move(schema)) {}

  static Result<RowBufferPtr> Of(arrow::RecordBatchReader& rows, const RuntimePtr& runtime);

  const SchemaPtr& schema() const { return batches_.schema(); }
  /// Passes an error on.
  Status Add(const Result<BatchPtr>& batch);
  Status AddAll(arrow::RecordBatchReader& rows) {
    return VisitRows(rows, [&](const BatchPtr& batch) { return Add(batch); });
  }
  /// A struct's builder, for adding rows one by one. They become a batch when they are sealed.
  arrow::ArrayBuilder& open_rows();
  Status Seal();
  int64_t rows() const { return batches_.SizeOf(0, count_).rows; }
  int64_t bytes() const { return batches_.SizeOf(0, count_).bytes; }
  /// The last reader may free what it has read.
  RowStream Read(bool frees = false);
  /// For the last reader. Null if there are no rows.
  RowStream Drain() { return rows() > 0 ? Read(true) : nullptr; }

 private:
  const RuntimePtr runtime_;
  Shuffle batches_;
  int64_t count_ = 0;
  std::unique_ptr<arrow::ArrayBuilder> open_rows_;
};

/// Gives a text for each row.
using RowKeys = std::function<Result<ArrayPtr>(const arrow::RecordBatch&)>;
/// The rows whose key is among those of `others`, or else those whose key is not, in any order.
/// Keys spill like rows.
Result<RowBufferPtr> MatchRows(const RowStream& rows, bool is_among, const RowStream& others,
                               const RowKeys& keys_of, const RuntimePtr& runtime);

}  // namespace parka
