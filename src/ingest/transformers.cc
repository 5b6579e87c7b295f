#include "ingest/stages.h"
#include "types/projection.h"

namespace parka {
namespace {

struct TransformerRegistry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<Transformer>> transformers;
};

TransformerRegistry& Transformers() {
  static TransformerRegistry registry;
  return registry;
}

// pandas and Polars have other layouts for text, which later steps need not know.
SchemaPtr WithPlainText(const arrow::Schema& schema) {
  arrow::FieldVector fields = schema.fields();
  for (FieldPtr& field : fields) {
    const auto* coded = dynamic_cast<const arrow::DictionaryType*>(field->type().get());
    const arrow::Type::type id = (coded != nullptr ? coded->value_type() : field->type())->id();
    if (arrow::is_string(id) || id == arrow::Type::STRING_VIEW)
      field = field->WithType(arrow::utf8());
  }
  return arrow::schema(std::move(fields));
}

Result<BatchPtr> ConformResult(const BatchPtr& batch, const SchemaPtr& schema) {
  if (batch->schema()->Equals(*schema)) return batch;
  const auto projection = Projection::Compile(batch->schema(), schema, Projection::Source::kInput);
  if (!projection.ok() || batch->schema()->field_names() != schema->field_names()) {
    return Invalid("a transformer's results differ in their columns: {} and then {}",
                   arrow::struct_(schema->fields())->ToString(),
                   arrow::struct_(batch->schema()->fields())->ToString());
  }
  Result<BatchPtr> result = (*projection)->Apply(*batch);
  return result.ok() ? result : Invalid("a transformer's result: {}", result.status().message());
}

Status AddLeaves(const FieldPtr& field, const ArrayPtr& values, NamedColumns& leaves) {
  // A BLOB stays whole.
  if (field->type()->id() != arrow::Type::STRUCT ||
      (field->HasMetadata() && field->metadata()->Contains("hudi_type"))) {
    leaves.fields.push_back(field->WithNullable(true));
    leaves.columns.push_back(values);
    return Status::OK();
  }
  PARKA_ASSIGN(const arrow::ArrayVector children,
               static_cast<const arrow::StructArray&>(*values).Flatten());
  for (int i = 0; i < std::ssize(children); ++i) {
    const FieldPtr& child = field->type()->field(i);
    PARKA_TRY(AddLeaves(child->WithName(field->name() + "_" + child->name()), children[i], leaves));
  }
  return Status::OK();
}

}  // namespace

void RegisterTransformer(const std::string& class_name, std::shared_ptr<Transformer> transformer) {
  const std::lock_guard lock(Transformers().mutex);
  Transformers().transformers[class_name] = std::move(transformer);
}

std::shared_ptr<Transformer> FindTransformer(const std::string& class_name) {
  const std::lock_guard lock(Transformers().mutex);
  const auto found = Transformers().transformers.find(class_name);
  return found == Transformers().transformers.end() ? nullptr : found->second;
}

Result<RowStream> FlattenStructs(RowStream rows, Round& /*round*/) {
  return Reshape(std::move(rows), [](const BatchPtr& batch) -> Result<BatchPtr> {
    NamedColumns leaves;
    for (int i = 0; i < batch->num_columns(); ++i)
      PARKA_TRY(AddLeaves(batch->schema()->field(i), batch->column(i), leaves));
    return leaves.ToBatch(batch->num_rows());
  });
}

Result<RowStream> AddDmsOperation(RowStream rows, Round& /*round*/) {
  return Reshape(std::move(rows), [](const BatchPtr& batch) -> Result<BatchPtr> {
    const int column = FindColumn(*batch->schema(), "Op");
    const auto given =
        column < 0 ? nullptr : std::dynamic_pointer_cast<arrow::StringArray>(batch->column(column));
    PARKA_ASSIGN(const ArrayPtr operations,
                 MakeTexts(batch->num_rows(), [&](int64_t row, std::string& text) {
                   if (given && given->IsValid(row)) text = given->GetView(row);
                   return true;
                 }));
    const FieldPtr field = arrow::field("Op", arrow::utf8());
    return column < 0 ? batch->AddColumn(batch->num_columns(), field, operations)
                      : batch->SetColumn(column, field, operations);
  });
}

Stage UserStage(std::shared_ptr<Transformer> transformer) {
  const auto transform = [transformer =
                              std::move(transformer)](const BatchPtr& batch) -> Result<BatchPtr> {
    BatchPtr result;
    PARKA_TRY(
        Guarded([&] { return transformer->Transform(batch).Value(&result); }, ErrorKind::kInvalid));
    if (!result) return Invalid("a transformer returned null; return a batch without rows instead");
    PARKA_TRY(Annotate(result->ValidateFull(), "a transformer's result"));
    return result;
  };
  return [transform](RowStream rows, Round& /*round*/) -> Result<RowStream> {
    // A result without rows may not know its types.
    const RowStream results = MapRows(std::move(rows), arrow::schema({}), transform);
    PARKA_ASSIGN(BatchPtr first, results->Next());
    if (!first) return nullptr;
    const SchemaPtr schema = WithPlainText(*first->schema());
    return MakeRows(schema, [=]() mutable -> Result<BatchPtr> {
      PARKA_ASSIGN(const BatchPtr batch, first ? std::exchange(first, nullptr) : results->Next());
      return batch ? ConformResult(batch, schema) : batch;
    });
  };
}

Result<RowStream> SiftCorruptRecords(RowStream rows, Round& round) {
  const int column = rows->schema()->GetFieldIndex("_corrupt_record");
  if (column < 0) return rows;
  return Reshape(
      std::move(rows),
      [column, sieve = RowSieve(round)](const BatchPtr& batch) mutable -> Result<BatchPtr> {
        const ArrayPtr reasons = batch->column(column);
        const CellWriter write = TextCellWriter(reasons);
        PARKA_ASSIGN(const BatchPtr rest, batch->RemoveColumn(column));
        return sieve.Sift(rest, [&](int64_t row) {
          return reasons->IsNull(row) ? std::nullopt : std::optional(TextOf(write, row));
        });
      });
}

}  // namespace parka
