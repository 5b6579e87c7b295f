#include "sql/engine/scan_function.h"

#include <arrow/api.h>
#include <arrow/c/bridge.h>

namespace parka::sql {
namespace {

using SourceRef = std::shared_ptr<const ScanSource>;

template <typename T>
void DeleteAs(void* object) {
  delete static_cast<T*>(object);
}

Status ConvertSchema(Handle connection, const arrow::FieldVector& fields, Owned& converted) {
  arrow::FieldVector numbered;
  for (const FieldPtr& field : fields) {
    numbered.push_back(arrow::field(fmt::format("c{}", numbered.size()), field->type()));
  }
  ArrowSchema schema;
  PARKA_TRY(arrow::ExportSchema(arrow::Schema(std::move(numbered)), &schema));
  Status status = DuckStatus(Duck().schema_from_arrow(connection, &schema, converted.Reset()));
  if (schema.release != nullptr) schema.release(&schema);
  return status;
}

Status ConvertBatch(Handle connection, const arrow::RecordBatch& batch, const Owned& schema,
                    Owned& chunk) {
  ArrowArray array;
  PARKA_TRY(arrow::ExportRecordBatch(batch, &array));
  Status status =
      DuckStatus(Duck().data_chunk_from_arrow(connection, &array, schema.get(), chunk.Reset()));
  if (array.release != nullptr) array.release(&array);
  return status;
}

// What the threads of one scan share.
struct ScanStream {
  std::mutex mutex;
  Rows rows;
  std::vector<int> columns;
  SchemaPtr schema;
  Owned converted{Duck().destroy_arrow_converted_schema};

  Result<BatchPtr> Next() {
    const std::lock_guard lock(mutex);
    if (!rows) return nullptr;
    PARKA_ASSIGN(const BatchPtr batch, rows->Next());
    if (batch) return batch->SelectColumns(columns);
    rows = nullptr;
    return batch;
  }
};

struct ScanCursor {
  BatchPtr batch;
  int64_t next_row = 0;
  /// DuckDB's vectors borrow from it until the next call.
  Owned chunk{Duck().destroy_data_chunk};
};

}  // namespace

void ScanFunction::Attempt(Handle info, void (*set_error)(Handle, const char*),
                           const std::function<Status()>& work) {
  const Status status = Guarded(work);
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  failure_ &= status;
  set_error(info, status.message().c_str());
}

void ScanFunction::Bind(Handle info) {
  auto& self = *static_cast<ScanFunction*>(Duck().bind_get_extra_info(info));
  self.Attempt(info, Duck().bind_set_error, [&] {
    const Owned id(Duck().destroy_value, Duck().bind_get_parameter(info, 0));
    const std::lock_guard lock(self.mutex_);
    const SourceRef& source = self.sources_.at(Duck().get_int64(id.get()));
    // A converted row tells which types DuckDB makes of the columns.
    arrow::ArrayVector nulls;
    for (const FieldPtr& field : source->schema->fields()) {
      PARKA_ASSIGN(nulls.emplace_back(), arrow::MakeArrayOfNull(field->type(), 1));
    }
    Owned schema(Duck().destroy_arrow_converted_schema);
    Owned chunk(Duck().destroy_data_chunk);
    PARKA_TRY(ConvertSchema(self.connection_, source->schema->fields(), schema));
    PARKA_TRY(ConvertBatch(self.connection_, *arrow::RecordBatch::Make(source->schema, 1, nulls),
                           schema, chunk));
    for (size_t i = 0; i < nulls.size(); ++i) {
      const Owned type(Duck().destroy_logical_type,
                       Duck().vector_get_column_type(Duck().data_chunk_get_vector(chunk.get(), i)));
      Duck().bind_add_result_column(info, fmt::format("c{}", i).c_str(), type.get());
    }
    Duck().bind_set_cardinality(info, source->rows, false);
    Duck().bind_set_bind_data(info, new SourceRef(source), DeleteAs<SourceRef>);
    return Status::OK();
  });
}

void ScanFunction::Init(Handle info) {
  auto& self = *static_cast<ScanFunction*>(Duck().init_get_extra_info(info));
  self.Attempt(info, Duck().init_set_error, [&] {
    const ScanSource& source = **static_cast<SourceRef*>(Duck().init_get_bind_data(info));
    arrow::FieldVector fields;
    for (uint64_t i = 0; i < Duck().init_get_column_count(info); ++i) {
      fields.push_back(source.schema->fields().at(Duck().init_get_column_index(info, i)));
    }
    auto stream = std::make_unique<ScanStream>();
    stream->schema = arrow::schema(fields);
    PARKA_ASSIGN(stream->rows, source.open(stream->schema->field_names()));
    for (const FieldPtr& field : fields) {
      const int column =
          stream->columns.emplace_back(stream->rows->schema()->GetFieldIndex(field->name()));
      if (column < 0 || !stream->rows->schema()->field(column)->type()->Equals(field->type())) {
        return Invalid("the column {} changed while the query ran, or is named twice",
                       field->name());
      }
    }
    PARKA_TRY(ConvertSchema(self.connection_, fields, stream->converted));
    Duck().init_set_max_threads(info, self.threads_);
    Duck().init_set_init_data(info, stream.release(), DeleteAs<ScanStream>);
    return Status::OK();
  });
}

void ScanFunction::Produce(Handle info, Handle output) {
  auto& self = *static_cast<ScanFunction*>(Duck().function_get_extra_info(info));
  self.Attempt(info, Duck().function_set_error, [&] {
    auto& stream = *static_cast<ScanStream*>(Duck().function_get_init_data(info));
    auto& cursor = *static_cast<ScanCursor*>(Duck().function_get_local_init_data(info));
    while (!cursor.batch || cursor.next_row >= cursor.batch->num_rows()) {
      PARKA_ASSIGN(cursor.batch, stream.Next());
      cursor.next_row = 0;
      if (!cursor.batch) return Status::OK();
    }
    const BatchPtr slice = cursor.batch->Slice(cursor.next_row, Duck().vector_size());
    cursor.next_row += slice->num_rows();
    arrow::ArrayVector columns = slice->columns();
    for (ArrayPtr& column : columns) {
      // Without offsets at any depth, which DuckDB's import does not always follow.
      if (column->type()->num_fields() == 0) continue;
      PARKA_ASSIGN(column, arrow::Concatenate({column}));
    }
    PARKA_TRY(ConvertBatch(self.connection_,
                           *arrow::RecordBatch::Make(stream.schema, slice->num_rows(), columns),
                           stream.converted, cursor.chunk));
    for (size_t i = 0; i < columns.size(); ++i) {
      Duck().vector_reference_vector(Duck().data_chunk_get_vector(output, i),
                                     Duck().data_chunk_get_vector(cursor.chunk.get(), i));
    }
    Duck().data_chunk_set_size(output, slice->num_rows());
    return Status::OK();
  });
}

Status ScanFunction::Register(Handle connection, int threads) {
  connection_ = connection;
  threads_ = threads;
  const DuckApi& duck = Duck();
  const Owned function(duck.destroy_table_function, duck.create_table_function());
  const Owned id_type(duck.destroy_logical_type, duck.create_logical_type(kDuckBigint));
  duck.table_function_set_name(function.get(), "parka_scan");
  duck.table_function_add_parameter(function.get(), id_type.get());
  duck.table_function_set_extra_info(function.get(), this, nullptr);
  duck.table_function_set_bind(function.get(), Bind);
  duck.table_function_set_init(function.get(), Init);
  duck.table_function_set_local_init(function.get(), [](Handle info) {
    Duck().init_set_init_data(info, new ScanCursor(), DeleteAs<ScanCursor>);
  });
  duck.table_function_set_function(function.get(), Produce);
  duck.table_function_supports_projection_pushdown(function.get(), true);
  if (duck.register_table_function(connection, function.get()) == 0) return Status::OK();
  return Invalid("DuckDB did not take parka's table function");
}

std::string ScanFunction::Add(ScanSource source) {
  const std::lock_guard lock(mutex_);
  sources_.push_back(std::make_shared<const ScanSource>(std::move(source)));
  return fmt::format("parka_scan({})", sources_.size() - 1);
}

void ScanFunction::Clear() {
  const std::lock_guard lock(mutex_);
  sources_.clear();
  failure_ = Status::OK();
}

Status ScanFunction::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

}  // namespace parka::sql
