#include "ingest/rows.h"

#include "base/key_hash.h"
#include "base/key_table.h"
#include "input/common_schema.h"
#include "input/row_places.h"
#include "types/field_path.h"
#include "types/projection.h"

namespace parka {

RowStream MapRows(RowStream rows, SchemaPtr schema, BatchMap map) {
  return MakeRows(std::move(schema),
                  [rows = std::move(rows), map = std::move(map)]() -> Result<BatchPtr> {
                    PARKA_ASSIGN(const BatchPtr batch, rows->Next());
                    return batch ? map(batch) : batch;
                  });
}

Result<RowStream> Reshape(RowStream rows, BatchMap map) {
  PARKA_ASSIGN(const BatchPtr none, arrow::RecordBatch::MakeEmpty(rows->schema()));
  PARKA_ASSIGN(const BatchPtr shape, map(none));
  return MapRows(std::move(rows), shape->schema(), std::move(map));
}

Result<RowStream> UnlessEmpty(RowStream rows) {
  if (!rows) return nullptr;
  rows = MakeRows(rows->schema(), [rows] { return rows->Next(); });
  PARKA_ASSIGN(BatchPtr first, rows->Next());
  if (!first) return nullptr;
  return MakeRows(rows->schema(), [rows, first]() mutable -> Result<BatchPtr> {
    return first ? std::exchange(first, nullptr) : rows->Next();
  });
}

Result<RowStream> ProjectRows(RowStream rows, const SchemaPtr& schema) {
  PARKA_ASSIGN(const ProjectionPtr projection,
               Projection::Compile(rows->schema(), schema, Projection::Source::kInput));
  return MapRows(std::move(rows), schema, [projection](const BatchPtr& batch) -> Result<BatchPtr> {
    Result<BatchPtr> projected = projection->Apply(*batch);
    // The number of a row within its batch would mislead.
    return RowOf(projected.status()) ? Invalid("{}", projected.status().message()) : projected;
  });
}

RowStream PadRows(RowStream rows, const SchemaPtr& schema) {
  return MapRows(std::move(rows), schema, [schema](const BatchPtr& batch) -> Result<BatchPtr> {
    arrow::ArrayVector columns;
    for (const FieldPtr& field : schema->fields()) {
      const ArrayPtr own = batch->GetColumnByName(field->name());
      PARKA_ASSIGN(columns.emplace_back(),
                   own ? own : arrow::MakeArrayOfNull(field->type(), batch->num_rows()));
    }
    return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
  });
}

std::vector<int32_t> PositionsWhere(int64_t count, const RowTest& test) {
  std::vector<int32_t> rows;
  for (int32_t row = 0; row < count; ++row) {
    if (test(row)) rows.push_back(row);
  }
  return rows;
}

Result<BatchPtr> RowsWhere(const BatchPtr& rows, const RowTest& test) {
  const std::vector<int32_t> kept = PositionsWhere(rows->num_rows(), test);
  return std::ssize(kept) == rows->num_rows() ? rows : TakeRows(*rows, kept);
}

Result<DescribedRows> JoinRows(std::vector<DescribedRows> parts) {
  std::erase_if(
      parts, [](const auto& part) { return !part.rows || part.rows->schema()->num_fields() == 0; });
  if (parts.size() <= 1) return parts.empty() ? DescribedRows() : std::move(parts[0]);
  std::vector<FileSchema> schemas;
  schemas.reserve(parts.size());
  for (const DescribedRows& part : parts) schemas.push_back({"the source", part.rows->schema()});
  PARKA_ASSIGN(const SchemaPtr schema, CommonSchema(schemas, {.evolve = true}));
  std::vector<RowNamer> namers;
  for (DescribedRows& part : parts) {
    if (!part.rows->schema()->Equals(*schema))
      PARKA_TRY(ProjectRows(part.rows, schema).Value(&part.rows));
    namers.push_back(std::move(part.describe));
  }
  // Labelled with the part's number.
  const auto places = std::make_shared<RowPlaces>();
  const auto next = [parts, places, part = size_t{0},
                     seen = int64_t{0}]() mutable -> Result<BatchPtr> {
    for (; part < parts.size(); ++part, seen = 0) {
      PARKA_ASSIGN(BatchPtr batch, parts[part].rows->Next());
      if (!batch) continue;
      places->Add(std::to_string(part), std::views::iota(seen, seen + batch->num_rows()));
      seen += batch->num_rows();
      return batch;
    }
    return nullptr;
  };
  return DescribedRows{MakeRows(schema, next), [namers, places](int64_t row) {
                         const auto [part, own] = places->At(row);
                         return namers[std::stoul(part)](own);
                       }};
}

CellWriter KeyWriter(const arrow::RecordBatch& rows, const std::vector<std::string>& columns) {
  std::vector<std::pair<ArrayPtr, CellWriter>> writers;
  for (const std::string& path : columns) {
    const Result<FieldPath> field = ResolveField(*rows.schema(), SplitList(path, '.'));
    if (!field.ok()) return nullptr;
    const ArrayPtr values = FieldValues(*field, rows.column(field->positions[0])).ValueOr(nullptr);
    if (!values) return nullptr;
    writers.emplace_back(values, TextCellWriter(values));
  }
  return [writers](int64_t row, std::string& out) {
    for (const auto& [values, write] : writers) {
      const size_t start = out.size();
      if (values->IsValid(row)) write(row, out);
      out += values->IsValid(row) ? fmt::format(":{};", out.size() - start) : "null;";
    }
  };
}

std::vector<std::string> TopColumns(const std::vector<std::string>& paths) {
  std::vector<std::string> columns;
  for (const std::string& path : paths) {
    const std::string column = path.substr(0, path.find('.'));
    if (!IsAmong(column, columns)) columns.push_back(column);
  }
  return columns;
}

Result<ArrayPtr> MakeTexts(int64_t rows, const std::function<bool(int64_t, std::string&)>& write) {
  arrow::StringBuilder texts;
  std::string text;
  for (int64_t row = 0; row < rows; ++row, text.clear())
    PARKA_TRY(write(row, text) ? texts.Append(text) : texts.AppendNull());
  return texts.Finish();
}

Result<BatchPtr> FinishRecords(arrow::ArrayBuilder& builder) {
  PARKA_ASSIGN(const ArrayPtr records, builder.Finish());
  return arrow::RecordBatch::FromStructArray(records);
}

Result<RowBufferPtr> RowBuffer::Of(arrow::RecordBatchReader& rows, const RuntimePtr& runtime) {
  auto buffer = std::make_shared<RowBuffer>(runtime, rows.schema());
  PARKA_TRY(buffer->AddAll(rows));
  return buffer;
}

Status RowBuffer::Add(const Result<BatchPtr>& batch) {
  PARKA_TRY(batch.status() & runtime_->CheckStop());
  return (*batch)->num_rows() == 0 ? Status::OK() : batches_.Add(count_++, 0, *batch);
}

arrow::ArrayBuilder& RowBuffer::open_rows() {
  if (!open_rows_) open_rows_ = *arrow::MakeBuilder(arrow::struct_(schema()->fields()));
  return *open_rows_;
}

Status RowBuffer::Seal() { return Add(FinishRecords(open_rows())); }

RowStream RowBuffer::Read(bool frees) {
  return MakeRows(batches_.schema(),
                  [self = shared_from_this(), frees, next = 0]() mutable -> Result<BatchPtr> {
                    PARKA_TRY(self->runtime_->CheckStop());
                    if (next == self->count_) return nullptr;
                    Result<BatchPtr> batch = self->batches_.ReadWhole(next);
                    if (frees) self->batches_.Drop(next);
                    ++next;
                    return batch;
                  });
}

Result<RowBufferPtr> MatchRows(const RowStream& rows, bool is_among, const RowStream& others,
                               const RowKeys& keys_of, const RuntimePtr& runtime) {
  const SchemaPtr schema = arrow::schema({{"key", arrow::utf8()}});
  const auto only_keys = [&](const BatchPtr& batch) -> Result<BatchPtr> {
    PARKA_ASSIGN(const ArrayPtr keys, keys_of(*batch));
    return arrow::RecordBatch::Make(schema, batch->num_rows(), {keys});
  };
  PARKA_ASSIGN(const auto sought, RowBuffer::Of(*MapRows(others, schema, only_keys), runtime));
  const int64_t shards = 1 + sought->bytes() / runtime->memory->task_bytes();
  Shuffle split_keys(runtime, schema);
  Shuffle split_rows(runtime, rows->schema());
  int64_t order = 0;
  const auto scatter = [&](const BatchPtr& batch, const arrow::RecordBatch& keys, Shuffle& into) {
    return into.Scatter(order++, batch, ShardsOf(HashKeys(StringsOf(keys, 0)), shards));
  };
  PARKA_TRY(VisitRows(*sought->Read(true),
                      [&](const BatchPtr& keys) { return scatter(keys, *keys, split_keys); }));
  const auto scatter_rows = [&](const BatchPtr& batch) {
    PARKA_ASSIGN(const BatchPtr keys, only_keys(batch));
    return scatter(batch, *keys, split_rows);
  };
  if (shards > 1) PARKA_TRY(VisitRows(*rows, scatter_rows));
  auto matching = std::make_shared<RowBuffer>(runtime, rows->schema());
  for (int64_t shard = 0; shard < shards; ++shard) {
    PARKA_ASSIGN(const BatchPtr keys, split_keys.ReadWhole(shard));
    const KeyTable table(StringsOf(*keys, 0), {});
    const auto match = [&](const BatchPtr& batch) {
      PARKA_ASSIGN(const BatchPtr own, only_keys(batch));
      const std::vector<int32_t> found = table.Find(StringsOf(*own, 0), {});
      return matching->Add(
          RowsWhere(batch, [&](auto row) { return (found[row] >= 0) == is_among; }));
    };
    PARKA_TRY(shards > 1 ? split_rows.Read(shard, match) : VisitRows(*rows, match));
  }
  return matching;
}

}  // namespace parka
