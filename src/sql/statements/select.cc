#include <arrow/api.h>

#include "sql/session/arrow_bridge.h"
#include "sql/statements/statements.h"
#include "sql/translate/casts.h"

namespace parka::sql {
namespace {

// Few formats can hold an interval, so it leaves as Spark's text for it.
Type WithoutIntervals(Type type) {
  for (Type& child : type.children) child = WithoutIntervals(child);
  return type.is_interval() ? Kind::kString : type;
}

// DuckDB hands out integers where SQL has only nulls.
TypePtr WithVoids(const TypePtr& given, const Type& type) {
  if (type.kind == Kind::kNull) return arrow::null();
  if (!type.is_nested()) return given;
  arrow::FieldVector fields = (type.kind == Kind::kMap ? given->field(0)->type() : given)->fields();
  // A map's keys cannot be null.
  for (size_t i = type.kind == Kind::kMap ? 1 : 0; i < fields.size(); ++i)
    fields[i] = fields[i]->WithType(WithVoids(fields[i]->type(), type.children[i]));
  if (type.kind == Kind::kStruct) return arrow::struct_(fields);
  if (type.kind == Kind::kMap) return std::make_shared<arrow::MapType>(fields[0], fields[1]);
  return given->id() == arrow::Type::LIST ? arrow::list(fields[0]) : given;
}

std::shared_ptr<arrow::ArrayData> WithVoids(const arrow::ArrayData& given, const TypePtr& type) {
  if (type->id() == arrow::Type::NA) return arrow::NullArray(given.length).data();
  auto data = given.Copy();
  data->type = type;
  for (int i = 0; i < type->num_fields(); ++i)
    data->child_data[i] = WithVoids(*given.child_data[i], type->field(i)->type());
  return data;
}

Rows WithVoids(const Rows& rows, const Columns& columns) {
  arrow::FieldVector fields = rows->schema()->fields();
  for (size_t i = 0; i < fields.size(); ++i)
    fields[i] = fields[i]->WithType(WithVoids(fields[i]->type(), columns[i].value.type));
  const SchemaPtr schema = arrow::schema(std::move(fields));
  if (schema->Equals(*rows->schema())) return rows;
  auto next = [rows, schema]() -> Result<BatchPtr> {
    PARKA_ASSIGN(const BatchPtr batch, rows->Next());
    if (!batch) return batch;
    arrow::ArrayDataVector data = batch->column_data();
    for (int i = 0; i < schema->num_fields(); ++i)
      data[i] = WithVoids(*data[i], schema->field(i)->type());
    return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(data));
  };
  return Must(arrow::RecordBatchReader::MakeFromIterator(
      arrow::MakeFunctionIterator(std::move(next)), schema));
}

// Rows stream after the statement has returned, so their errors get its place here.
class LocatedRows final : public arrow::RecordBatchReader {
 public:
  LocatedRows(Rows rows, Position at) : rows_(std::move(rows)), at_(at) {}

  SchemaPtr schema() const override { return rows_->schema(); }
  Status ReadNext(BatchPtr* batch) override { return Located(rows_->ReadNext(batch), at_); }

 private:
  const Rows rows_;
  const Position at_;
};

}  // namespace

void Explain(const std::string& first, const Evaluation& evaluation, Execution& run) {
  Listing rows = {{first}};
  for (const std::string& line : evaluation.Explain()) rows.push_back({line});
  run.result.rows = Must(ToRows("plan", rows));
}

void Execute(const Select& select, Execution& run) {
  Evaluation evaluation(run.session);
  Selection selection = evaluation.translator().Translate(*select.query);
  if (run.explains) return Explain("select", evaluation, run);
  const auto has_interval = [](const Column& column) {
    return WithoutIntervals(column.value.type) != column.value.type;
  };
  if (std::ranges::any_of(selection.columns, has_interval)) {
    Relation rows = evaluation.translator().Nest(selection);
    for (Column& column : rows.columns)
      column.value = Cast(column.value, WithoutIntervals(column.value.type), run.at);
    selection = SelectColumns(std::move(rows.columns), "FROM " + rows.sql);
  }
  Rows rows = evaluation.Run(selection);
  // A transformer's rows give a table its types.
  if (!run.session.inputs().empty())
    rows = WithVoids(rows, run.session.transformed = selection.columns);
  run.result.rows = std::make_shared<LocatedRows>(std::move(rows), run.at);
}

}  // namespace parka::sql
