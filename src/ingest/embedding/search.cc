#include <fmt/ranges.h>
#include "engine/engine.h"
#include "ingest/embedding/embedding_service.h"
#include "ingest/embedding/embedding_stage.h"
#include "scan/nearest_rows.h"
#include "scan/table_scan.h"

namespace parka {
namespace {

Result<std::vector<float>> VectorOf(const std::string& question, EmbeddingOptions model,
                                    const std::string& column, const Snapshot& snapshot) {
  if (Trim(question).empty()) return Usage("the question is blank");
  PARKA_ASSIGN(const CommitNotes last, LatestNotes(snapshot, {EmbeddingNote::kKey}));
  EmbeddingNote note = EmbeddingNote::Parse(Lookup(last.entries, EmbeddingNote::kKey));
  if (!EqualsIgnoreCase(note.vector_column, column)) note = {};
  if (model.url.empty()) model.url = note.url;
  if (model.model.empty()) model.model = note.model;
  if (model.dimension == 0) model.dimension = note.dimension;
  if (!note.model.empty() && model.model != note.model) {
    return Invalid("the stored vectors are from {}, and cannot be compared with those of {}",
                   note.model, model.model);
  }
  PARKA_ASSIGN(const Embedder embed, OpenEmbedder(model, {.timeout_ms = kEmbeddingTimeoutMs},
                                                  snapshot.meta().shared_runtime()));
  PARKA_ASSIGN(auto vectors, embed({question}));
  return std::move(vectors[0]);
}

// Refuses what it can before a question is paid for.
Result<BatchPtr> SearchTable(const std::string& uri, const std::string* question,
                             std::vector<float> vector, const SearchOptions& search,
                             const Options& options) {
  PARKA_ASSIGN(const auto table, Engine::OfProcess().Open(uri, options));
  PARKA_ASSIGN(const TableState target, table->Load());
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(*snapshot));
  std::vector<std::string> vectors;
  for (const FieldPtr& field : schema ? schema->arrow->fields() : arrow::FieldVector()) {
    if (field->type()->id() == arrow::Type::FIXED_SIZE_LIST) vectors.push_back(field->name());
  }
  if (search.vector_column.empty() && vectors.size() != 1) {
    if (vectors.empty())
      return Invalid("{} has no VECTOR column; ingest with --embed-model to add one", uri);
    return Usage("name one of the columns {} with --vector-column", fmt::join(vectors, ", "));
  }
  const std::string column = search.vector_column.empty() ? vectors[0] : search.vector_column;
  ReadOptions read{.columns = search.columns, .where = search.where};
  std::erase(read.columns, column);
  if (!search.columns.empty()) read.columns.push_back(column);
  PARKA_ASSIGN(const RowStream rows, ScanTable(target, {snapshot}, read));
  if (question != nullptr)
    PARKA_TRY(VectorOf(*question, search.embedding, column, *snapshot).Value(&vector));
  return NearestRows(*rows, {column, {vector.begin(), vector.end()}, search.limit, search.metric});
}

}  // namespace

Result<BatchPtr> Search(const std::string& table, const std::string& question,
                        const SearchOptions& search, const Options& options) {
  return GuardedResult([&] { return SearchTable(table, &question, {}, search, options); });
}

Result<BatchPtr> Search(const std::string& table, const std::vector<float>& vector,
                        const SearchOptions& search, const Options& options) {
  return GuardedResult([&] { return SearchTable(table, nullptr, vector, search, options); });
}

}  // namespace parka
