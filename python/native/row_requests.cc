// What Python asks of rows that it hands back, so that it needs no other package to look at them.

#include <arrow/api.h>

#include "call.h"
#include "input/cell_text.h"

namespace parka::python {
namespace {

Result<std::vector<BatchPtr>> FirstRows(Request& request) {
  std::vector<BatchPtr> batches;
  for (int64_t left = NumberOf(request.fields, "limit"); left > 0;) {
    PARKA_ASSIGN(const BatchPtr batch, request.rows->Next());
    if (!batch) break;
    left -= batches.emplace_back(batch->Slice(0, left))->num_rows();
  }
  return batches;
}

}  // namespace

Status AnswerHead(Request& request) {
  PARKA_ASSIGN(auto batches, FirstRows(request));
  return request.AnswerRows(
      arrow::RecordBatchReader::Make(std::move(batches), request.rows->schema()));
}

Status AnswerNext(Request& request) {
  Table::Rows& rows = request.session.taken_in_parts;
  if (request.rows) rows = request.rows;
  PARKA_ASSIGN(const BatchPtr batch, rows->Next());
  return batch ? request.AnswerRows(arrow::RecordBatchReader::Make({batch})) : Status::OK();
}

Status AnswerCount(Request& request) {
  int64_t count = 0;
  PARKA_TRY(VisitRows(*request.rows, [&](const BatchPtr& batch) {
    count += batch->num_rows();
    return Status::OK();
  }));
  request.Answer(count);
  return Status::OK();
}

Status AnswerPreview(Request& request) {
  const SchemaPtr schema = request.rows->schema();
  JsonLine types = JsonLine::array();
  for (const FieldPtr& field : schema->fields()) types.push_back(field->type()->ToString());
  JsonLine rows = JsonLine::array();
  PARKA_ASSIGN(const auto batches, FirstRows(request));
  for (const BatchPtr& batch : batches) {
    const size_t first = rows.size();
    for (const ArrayPtr& column : batch->columns()) {
      const CellWriter write = TextCellWriter(column);
      for (int64_t row = 0; row < column->length(); ++row) {
        rows[first + row].push_back(column->IsNull(row) ? JsonLine()
                                                        : JsonLine(TextOf(write, row)));
      }
    }
  }
  request.Answer({{"names", schema->field_names()}, {"types", types}, {"rows", rows}});
  return Status::OK();
}

Status AnswerMetadata(Request& request) {
  const auto metadata = request.rows->schema()->metadata();
  JsonLine entries = JsonLine::array();
  for (int64_t i = 0; metadata && i < metadata->size(); ++i) {
    entries.push_back(JsonLine::array({metadata->key(i), metadata->value(i)}));
  }
  request.Answer(entries);
  return Status::OK();
}

}  // namespace parka::python
