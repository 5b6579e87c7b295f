#include "input/table_input.h"

#include <arrow/api.h>

#include "input/rounding.h"
#include "types/avro_types.h"
#include "types/column_names.h"
#include "types/evolution.h"
#include "types/projection.h"
#include "types/type_words.h"

namespace parka {

Result<std::shared_ptr<Input>> OpenInputFor(const Table* table,
                                            const std::vector<std::string>& files,
                                            InputOptions input, const Options& options) {
  TableInfo shape{
      .key = options.key, .order_by = options.order_by, .partition_by = options.partition_by};
  if (table != nullptr) {
    const Status found = table->Info().Value(&shape);
    if (!Is(found, ErrorKind::kNotFound)) PARKA_TRY(found);
  }
  if (shape.schema && !shape.avro_schema.empty()) {
    PARKA_ASSIGN(input.avro_schema, ParseAvroSchema(shape.avro_schema));
    PARKA_ASSIGN(input.table_schema, ToArrowSchema(*input.avro_schema, AvroOrigin::kTarget));
    input.declared_columns = shape.declared_columns;
  }
  input.checks_column_types = true;
  if (options.settings.contains(kNullsMissingKey))
    input.replaces_rows &= !EqualsIgnoreCase(options.settings.at(kNullsMissingKey), "true");
  input.key_columns = shape.key;
  for (const auto* columns : {&shape.key, &shape.order_by, &shape.partition_by}) {
    input.expected_columns.insert(input.expected_columns.end(), columns->begin(), columns->end());
  }
  input.spill_folder = options.spill_folder;
  input.memory_bytes = options.memory_bytes;
  input.threads = options.threads;
  input.stop = options.stop;
  input.on_warning = options.on_warning;
  return OpenInput(files, input);
}

Result<RowStream> AdaptRows(RowStream rows, const InputOptions& options) {
  if (options.round_timestamps) {
    rows = MakeRows(rows->schema(), [rows] { return rows->Next().Map(RoundedToMicroseconds); });
  }
  if (!options.sanitize_names && options.column_types.empty()) return rows;
  PARKA_TRY(options.Check());
  const SchemaPtr named = options.sanitize_names ? SanitizeNames(*rows->schema()) : rows->schema();
  PARKA_TRY(options.CheckTypedColumnsExist(*named));
  arrow::FieldVector fields = named->fields();
  std::vector<std::pair<int, ProjectionPtr>> casts;
  for (int column = 0; column < named->num_fields(); ++column) {
    const TypePtr type = options.DeclaredType(fields[column]->name());
    if (!type) continue;
    fields[column] = AsDeclared(arrow::field(fields[column]->name(), type));
    PARKA_ASSIGN(ProjectionPtr cast, Projection::Compile(named, arrow::schema({fields[column]}),
                                                         Projection::Source::kInput));
    casts.emplace_back(column, std::move(cast));
  }
  const SchemaPtr schema = arrow::schema(std::move(fields));
  return MakeRows(schema, [=, first_row = int64_t{0}]() mutable -> Result<BatchPtr> {
    PARKA_ASSIGN(BatchPtr batch, rows->Next());
    if (!batch) return batch;
    PARKA_ASSIGN(batch, RenameColumns(*batch, named));
    arrow::ArrayVector columns = batch->columns();
    for (const auto& [column, cast] : casts) {
      const Result<BatchPtr> values = cast->Apply(*batch);
      if (const auto row = RowOf(values.status())) {
        return Invalid("row {}, {}", first_row + *row + 1, values.status().message());
      }
      PARKA_TRY(values.status());
      columns[column] = (*values)->column(0);
    }
    first_row += batch->num_rows();
    return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
  });
}

}  // namespace parka
