#include "base/gather.h"
#include "ingest/stages.h"

namespace parka {
namespace {

bool HasColumn(const arrow::Schema& schema, const char* name, arrow::Type::type type) {
  const FieldPtr field = schema.GetFieldByName(name);
  return field && field->type()->id() == type;
}

Result<BatchPtr> ChunkRowsOf(const arrow::RecordBatch& documents, const std::vector<int>& kept,
                             const SchemaPtr& schema) {
  const auto& lists = static_cast<const arrow::ListArray&>(*documents.GetColumnByName("chunks"));
  std::vector<int32_t> parents;
  std::vector<int32_t> ids;
  std::vector<RowRef> chunks;
  for (int32_t row = 0; row < documents.num_rows(); ++row) {
    const int32_t count = lists.IsNull(row) ? 0 : lists.value_length(row);
    for (int32_t id = 0; id < std::max(count, 1); ++id) {
      parents.push_back(row);
      ids.push_back(id);
      chunks.push_back(count == 0 ? RowRef()
                                  : RowRef{0, static_cast<uint32_t>(lists.value_offset(row) + id)});
    }
  }
  PARKA_ASSIGN(BatchPtr shared, documents.SelectColumns(kept));
  PARKA_ASSIGN(shared, TakeRows(*shared, parents));
  arrow::ArrayVector columns = shared->columns();
  columns.push_back(ToArray(std::move(ids)));
  const Gather gather(chunks);
  for (int i = std::ssize(columns); i < schema->num_fields(); ++i) {
    const ArrayPtr values = static_cast<const arrow::StructArray&>(*lists.values())
                                .GetFieldByName(schema->field(i)->name());
    const std::array<const arrow::ArrayData*, 1> sources = {values->data().get()};
    PARKA_ASSIGN(columns.emplace_back(), gather.Column(values->type(), sources));
  }
  return arrow::RecordBatch::Make(schema, std::ssize(parents), std::move(columns));
}

}  // namespace

Result<RowStream> ExplodeChunks(RowStream rows, Round& /*round*/) {
  const arrow::Schema& input = *rows->schema();
  const FieldPtr chunks = input.GetFieldByName("chunks");
  if (!HasColumn(input, "path", arrow::Type::STRING) ||
      !HasColumn(input, "chunks", arrow::Type::LIST) ||
      chunks->type()->field(0)->type()->id() != arrow::Type::STRUCT) {
    return Invalid("--per-chunk needs the columns path and chunks, which documents have");
  }
  std::vector<int> kept;
  arrow::FieldVector fields;
  for (int i = 0; i < input.num_fields(); ++i) {
    const std::string& name = input.field(i)->name();
    if (name == "chunks" || name == "content" || name == "extracted_text") continue;
    kept.push_back(i);
    fields.push_back(input.field(i));
  }
  fields.push_back(arrow::field("chunk_id", arrow::int32()));
  for (const FieldPtr& field : chunks->type()->field(0)->type()->fields()) {
    if (field->name() != "chunk_id") fields.push_back(field->WithNullable(true));
  }
  const SchemaPtr schema = arrow::schema(std::move(fields));
  return MapRows(std::move(rows), schema,
                 [=](const BatchPtr& batch) { return ChunkRowsOf(*batch, kept, schema); });
}

Status RemoveOldChunks(RowStream& rows, Round& round) {
  if (round.key.size() == 1 && round.key[0] == "path")
    return Invalid("--per-chunk needs the key path,chunk_id");
  if (!round.table_schema) return Status::OK();
  for (const SchemaPtr& schema : {rows->schema(), round.table_schema}) {
    if (!HasColumn(*schema, "path", arrow::Type::STRING) ||
        !HasColumn(*schema, "chunk_id", arrow::Type::INT32)) {
      return Invalid("--per-chunk needs a table with the columns path and chunk_id");
    }
  }
  Removal removal{.columns = {"path", "chunk_id"}};
  // The last chunk of each document, by path.
  const auto ends = std::make_shared<std::map<std::string, int32_t, std::less<>>>();
  const RowBufferPtr held = round.NewBuffer(rows->schema());
  PARKA_TRY(VisitRows(*rows, [&](const BatchPtr& batch) {
    const arrow::StringArray& paths = StringsOf(*batch, batch->schema()->GetFieldIndex("path"));
    const auto ids = ValuesOf<int32_t>(*batch, batch->schema()->GetFieldIndex("chunk_id"));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      int32_t& end = (*ends)[paths.GetString(row)];
      end = std::max(end, ids[row]);
      if (removal.values.size() <= kMaxSoughtValues) removal.values.insert(paths.GetString(row));
    }
    return held->Add(batch);
  }));
  removal.picks = [ends](const arrow::RecordBatch& stored) {
    return [ends, &stored](int64_t row) {
      const auto end = ends->find(StringsOf(stored, 0).GetView(row));
      return end != ends->end() && ValuesOf<int32_t>(stored, 1)[row] > end->second;
    };
  };
  round.removals.push_back(std::move(removal));
  rows = held->Read(true);
  return Status::OK();
}

}  // namespace parka
