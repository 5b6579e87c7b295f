#include "ingest/embedding/embedding_stage.h"

#include "ingest/embedding/embedding_service.h"
#include "ingest/embedding/vector_store.h"
#include "types/avro_types.h"

namespace parka {
namespace {

// OpenAI takes 2,048 texts and 300,000 tokens in a request, and a token is at least a byte.
constexpr int64_t kMaxRequestTexts = 2048;
constexpr size_t kMaxRequestBytes = 300'000;

struct EmbeddingPlan {
  EmbeddingNote note;
  /// Empty means a document's or a chunk's.
  std::string text_column;
  /// It shrinks when the service shows that it takes fewer.
  std::shared_ptr<std::atomic<int64_t>> batch_size;
  bool is_last = true;
  Embedder embed;
  /// For a service, more than may be in flight, so that a request is ready while a reply is parsed.
  std::shared_ptr<Executor> callers;
};

// What is sent for a row. Empty for none.
std::string_view TextToEmbed(const arrow::Array& texts, int64_t row, int64_t max_units) {
  if (texts.IsNull(row)) return {};
  const std::string_view text =
      FirstUnits(static_cast<const arrow::StringArray&>(texts).GetView(row), max_units);
  return Trim(text).empty() ? "" : text;
}

class RoundEmbedder {
 public:
  RoundEmbedder(const EmbeddingPlan& plan, Round& round)
      : plan_(plan),
        round_(round),
        note_(plan.note),
        journal_(std::make_shared<ReplyJournal>(round, plan.note.model)) {}

  Result<RowStream> Run(RowStream rows) {
    PARKA_TRY(ChooseColumns(*rows->schema()));
    PARKA_ASSIGN(const int dimension, ExpectedDimension());
    if (round_.is_rehearsal) return WithoutVectors(std::move(rows));
    PARKA_TRY(Collect(*rows, dimension));
    PARKA_TRY(journal_->Replay(*store_));
    PARKA_TRY(ReuseStored());
    PARKA_TRY(FetchMissing());
    round_.result.reused -= round_.result.embedded;
    round_.notes[EmbeddingNote::kKey] = note_.Format();
    round_.after_commit.emplace_back([journal = journal_] { return journal->Clear(); });
    PARKA_TRY(RejectRefused());
    // With only blank texts so far, the column's type is not known yet.
    return rows_->rows() == 0 || store_->dimension() == 0 ? rows_->Drain() : WithVectors();
  }

 private:
  Status ChooseColumns(const arrow::Schema& schema) {
    std::string name = plan_.text_column;
    if (name.empty()) name = FindColumn(schema, "extracted_text") >= 0 ? "extracted_text" : "text";
    column_ = FindColumn(schema, name);
    if (column_ < 0)
      return Invalid("there is no column {} to embed; name one with --embed-column", name);
    const arrow::DataType& type = *schema.field(column_)->type();
    if (type.id() != arrow::Type::STRING && type.id() != arrow::Type::NA) {
      return Invalid("column {} holds {}, and only text can be embedded", name, type.ToString());
    }
    if (FindColumn(schema, note_.vector_column) >= 0) {
      return Invalid(
          "the rows have a column {} already; set "
          "hoodie.streamer.transformer.embedding.target.column",
          note_.vector_column);
    }
    if (plan_.is_last) note_.text_column = schema.field(column_)->name();
    return Status::OK();
  }

  const arrow::FixedSizeListType* StoredVectorType() const {
    const FieldPtr field =
        round_.table_schema ? round_.table_schema->GetFieldByName(note_.vector_column) : nullptr;
    return field ? dynamic_cast<const arrow::FixedSizeListType*>(field->type().get()) : nullptr;
  }

  Result<int> ExpectedDimension() const {
    const arrow::FixedSizeListType* stored = StoredVectorType();
    if (stored == nullptr) return note_.dimension;
    if (note_.dimension != 0 && note_.dimension != stored->list_size()) {
      return Invalid("the dimension is given as {}, but column {} is VECTOR({})", note_.dimension,
                     note_.vector_column, stored->list_size());
    }
    return stored->list_size();
  }

  Result<RowStream> WithoutVectors(RowStream rows) const {
    if (StoredVectorType() == nullptr) return rows;
    const FieldPtr field = round_.table_schema->GetFieldByName(note_.vector_column);
    PARKA_ASSIGN(const SchemaPtr schema,
                 rows->schema()->AddField(rows->schema()->num_fields(), field->WithNullable(true)));
    return ProjectRows(std::move(rows), schema);
  }

  Status Collect(arrow::RecordBatchReader& rows, int dimension) {
    rows_ = round_.NewBuffer(rows.schema());
    const int key = round_.key.empty() ? -1 : FindColumn(*rows.schema(), round_.key[0]);
    std::vector<Digest> digests;
    int64_t cut = 0;
    PARKA_TRY(VisitRows(rows, [&](const BatchPtr& batch) {
      const arrow::Array& texts = *batch->column(column_);
      const CellWriter write_key = key < 0 ? nullptr : TextCellWriter(batch->column(key));
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        const std::string_view text = TextToEmbed(texts, row, note_.max_units);
        if (text.empty()) continue;
        digests.push_back(Digest::Of(text));
        cut += std::ssize(text) < static_cast<const arrow::StringArray&>(texts).value_length(row);
        if (key < 0 || keys_.size() > kMaxSoughtValues || batch->column(key)->IsNull(row)) continue;
        keys_.insert(TextOf(write_key, row));
      }
      return rows_->Add(batch);
    }));
    if (cut > 0) {
      round_.runtime->Warn(fmt::format(
          "only the first {} characters of {} texts are embedded{}", note_.max_units, cut,
          rows.schema()->GetFieldIndex("chunks") >= 0 ? "; --per-chunk embeds all"
                                                      : "; --chunk-column embeds all"));
    }
    round_.result.reused = std::ssize(digests);
    PARKA_ASSIGN(auto file, SpillFile::Create(round_.runtime->spill_folder));
    store_ = std::make_shared<VectorStore>(std::move(digests), dimension, std::move(file));
    return Status::OK();
  }

  // A row's commit time tells which commit wrote its text and vector, and so with which model.
  Status ReuseStored() {
    const arrow::FixedSizeListType* type = StoredVectorType();
    if (store_->missing() == 0 || type == nullptr ||
        type->value_type()->id() != arrow::Type::FLOAT || round_.key.empty() ||
        !round_.target.config().populate_meta_fields) {
      return Status::OK();
    }
    const FieldPtr text_field = round_.table_schema->GetFieldByName(note_.text_column);
    if (!text_field || text_field->type()->id() != arrow::Type::STRING) return Status::OK();
    // A renamed document has its vectors under the key that goes.
    if (!round_.removals.empty()) keys_.clear();
    PARKA_ASSIGN(const RowStream stored,
                 round_.ReadStored({note_.text_column, note_.vector_column, "_hoodie_commit_time"},
                                   round_.key[0], keys_));
    // Whether each commit's vectors are the ones that the note describes.
    std::map<std::string, bool> matches;
    const auto note = [&](const std::string& time, const StringMap& entries) {
      matches[time] = note_.Matches(EmbeddingNote::Parse(Lookup(entries, EmbeddingNote::kKey)));
    };
    for (size_t i = 0; const Instant& write : round_.snapshot->writes())
      note(write.requested, round_.snapshot->commits()[i++]->extra);
    return VisitRows(*stored, [&](const BatchPtr& batch) {
      const auto& vectors = static_cast<const arrow::FixedSizeListArray&>(*batch->column(1));
      const arrow::StringArray& times = StringsOf(*batch, 2);
      std::vector<std::pair<int64_t, Digest>> wanted;
      std::set<std::string> archived;
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        const Digest text = Digest::Of(TextToEmbed(*batch->column(0), row, note_.max_units));
        if (vectors.IsNull(row) || !store_->Lacks(text)) continue;
        wanted.emplace_back(row, text);
        if (matches.emplace(times.GetString(row), false).second)
          archived.insert(times.GetString(row));
      }
      if (!archived.empty()) {
        PARKA_TRY(VisitNotes(*round_.snapshot, {EmbeddingNote::kKey}, *archived.begin(),
                             *archived.rbegin(), note));
      }
      for (const auto& [row, text] : wanted) {
        if (!matches.at(times.GetString(row))) continue;
        const float* values =
            vectors.values()->data()->GetValues<float>(1) + vectors.value_offset(row);
        PARKA_TRY(store_->Put(text, {values, static_cast<size_t>(type->list_size())}));
      }
      return Status::OK();
    });
  }

  struct Request {
    std::vector<std::string> texts;
    std::vector<Digest> digests;
  };

  // Empty once there is nothing left, or a request has failed.
  Result<Request> NextRequest() {
    const std::lock_guard lock(mutex_);
    Request request;
    for (size_t bytes = 0; !has_failed_ && std::ssize(request.texts) < *plan_.batch_size;
         ++next_row_) {
      if (!batch_ || next_row_ == batch_->num_rows()) {
        PARKA_ASSIGN(batch_, unsent_->Next());
        next_row_ = 0;
        if (!batch_) break;
      }
      const std::string_view text =
          TextToEmbed(*batch_->column(column_), next_row_, note_.max_units);
      if (bytes > 0 && bytes + text.size() > kMaxRequestBytes) break;
      const Digest digest = Digest::Of(text);
      if (text.empty() || !store_->Claim(digest)) continue;
      request.texts.emplace_back(text);
      request.digests.push_back(digest);
      bytes += text.size();
    }
    return request;
  }

  // Halves a request that is refused, down to the texts at fault. Returns whether all passed.
  Result<bool> Send(const Request& request) {
    const auto vectors = plan_.embed(request.texts);
    if (vectors.ok()) {
      for (size_t i = 0; i < vectors->size(); ++i)
        PARKA_TRY(store_->Put(request.digests[i], (*vectors)[i]));
      PARKA_TRY(journal_->Append(request.digests, *vectors));
      return true;
    }
    if (!RowOf(vectors.status())) return vectors.status();
    const int64_t count = std::ssize(request.texts);
    if (count == 1) {
      const std::lock_guard lock(mutex_);
      refused_[request.digests[0]] = vectors.status().message();
      return false;
    }
    const int64_t half = (count + 1) / 2;
    const auto part = [&](int64_t begin, int64_t end) {
      return Request{{request.texts.begin() + begin, request.texts.begin() + end},
                     {request.digests.begin() + begin, request.digests.begin() + end}};
    };
    PARKA_ASSIGN(const bool first, Send(part(0, half)));
    PARKA_ASSIGN(const bool second, Send(part(half, count)));
    if (first && second) *plan_.batch_size = std::min<int64_t>(*plan_.batch_size, half);
    return first && second;
  }

  Status RejectRefused() {
    if (refused_.empty()) return Status::OK();
    round_.result.embedded -= std::ssize(refused_);
    const RowStream rows = rows_->Read(true);
    rows_ = round_.NewBuffer(rows->schema());
    // A stored row would keep the vector of the old model.
    if (round_.embeds_stored_rows) round_.input.on_bad_record = nullptr;
    RowSieve sieve(round_);
    return VisitRows(*rows, [&](const BatchPtr& batch) {
      return rows_->Add(sieve.Sift(batch, [&](int64_t row) -> std::optional<std::string> {
        const auto refusal =
            refused_.find(Digest::Of(TextToEmbed(*batch->column(column_), row, note_.max_units)));
        if (refusal == refused_.end()) return std::nullopt;
        return fmt::format("column {}: {}", batch->column_name(column_), refusal->second);
      }));
    });
  }

  Status SendRequests() {
    while (true) {
      PARKA_TRY(round_.runtime->CheckStop());
      PARKA_ASSIGN(const Request request, NextRequest());
      if (request.texts.empty()) return Status::OK();
      PARKA_TRY(Send(request));
      const int64_t total = round_.result.embedded;
      if (round_.runtime->on_progress)
        round_.runtime->on_progress("embedding", total - store_->missing(), total);
    }
  }

  // After a failure, the requests in flight still end, so that their replies are kept.
  Status FetchMissing() {
    round_.result.embedded = store_->missing();
    if (store_->missing() == 0) return Status::OK();
    unsent_ = rows_->Read();
    return plan_.callers->Run(plan_.callers->threads(), [&](size_t) {
      Status status = Guarded([&] { return SendRequests(); });
      if (!status.ok()) has_failed_ = true;
      return status;
    });
  }

  Result<RowStream> WithVectors() const {
    const int dimension = store_->dimension();
    const FieldPtr field = arrow::field(
        note_.vector_column,
        arrow::fixed_size_list(arrow::field("element", arrow::float32(), false), dimension), true,
        arrow::key_value_metadata({std::string(kHudiTypeKey)},
                                  {fmt::format("VECTOR({})", dimension)}));
    const RowStream rows = rows_->Read(true);
    PARKA_ASSIGN(const SchemaPtr schema,
                 rows->schema()->AddField(rows->schema()->num_fields(), field));
    // Vectors are often far larger than their rows.
    const int64_t step = std::max<int64_t>(1, kInputBatchBytes / 4 / (dimension * sizeof(float)));
    return MakeRows(
        schema,
        [rows, field, step, store = store_, column = column_, max_units = note_.max_units,
         rest = BatchPtr()]() mutable -> Result<BatchPtr> {
          if (!rest || rest->num_rows() == 0) PARKA_TRY(rows->ReadNext(&rest));
          if (!rest) return rest;
          const BatchPtr batch = rest->Slice(0, step);
          rest = rest->Slice(batch->num_rows());
          std::vector<float> values(batch->num_rows() * store->dimension());
          arrow::TypedBufferBuilder<bool> validity;
          for (int64_t row = 0; row < batch->num_rows(); ++row) {
            const std::string_view text = TextToEmbed(*batch->column(column), row, max_units);
            PARKA_TRY(validity.Append(!text.empty()));
            if (!text.empty())
              PARKA_TRY(store->Get(Digest::Of(text), &values[row * store->dimension()]));
          }
          PARKA_ASSIGN(const BufferPtr bitmap, validity.Finish());
          return batch->AddColumn(
              batch->num_columns(), field,
              std::make_shared<arrow::FixedSizeListArray>(field->type(), batch->num_rows(),
                                                          ToArray(std::move(values)), bitmap));
        });
  }

  const EmbeddingPlan& plan_;
  Round& round_;
  EmbeddingNote note_;
  const std::shared_ptr<ReplyJournal> journal_;
  int column_ = -1;
  RowBufferPtr rows_;
  /// Values of the first key column, which narrow the search for stored rows.
  std::set<std::string> keys_;
  std::shared_ptr<VectorStore> store_;

  std::mutex mutex_;
  /// Why the service refused each of these texts.
  std::map<Digest, std::string> refused_;
  RowStream unsent_;
  BatchPtr batch_;
  int64_t next_row_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

std::string VectorColumnOf(const Properties& properties) {
  return properties.Text("~transformer.embedding.target.column", "embedding");
}

Result<RowStream> RowsToEmbedAgain(const std::string& model, const std::string& vector_column,
                                   bool may_change, Round& round) {
  if (!round.table_schema || FindColumn(*round.table_schema, vector_column) < 0) return nullptr;
  PARKA_ASSIGN(const CommitNotes last, LatestNotes(*round.snapshot, {EmbeddingNote::kKey}));
  const EmbeddingNote before = EmbeddingNote::Parse(Lookup(last.entries, EmbeddingNote::kKey));
  if (before.vector_column != vector_column || before.model == model) return nullptr;
  if (!may_change || round.key.empty()) {
    return Invalid("the stored vectors are from {}, and cannot be compared with those of {}; {}",
                   before.model, model,
                   round.key.empty() ? "without a key, ingest into a new table"
                                     : "pass --reconfigure to embed every stored row again");
  }
  std::vector<std::string> columns = round.table_schema->field_names();
  columns.erase(columns.begin() + FindColumn(*round.table_schema, vector_column));
  round.describe_row = [](int64_t row) { return fmt::format("stored row {}", row + 1); };
  PARKA_ASSIGN(RowStream rows, round.ReadStored(columns, "", {}));
  PARKA_ASSIGN(rows, UnlessEmpty(std::move(rows)));
  round.embeds_stored_rows = rows != nullptr;
  return rows;
}

Result<Stage> EmbeddingStage(const IngestOptions& options, const Properties& properties,
                             const RuntimePtr& runtime, bool is_last) {
  const std::string prefix = "~transformer.embedding.";
  EmbeddingOptions model = options.embedding;
  EmbeddingPlan plan{.text_column = options.text_column, .is_last = is_last};
  for (const auto& [key, field] : {std::pair{"endpoint.url", &model.url},
                                   {"model", &model.model},
                                   {"api.key.env", &model.key_variable},
                                   {"source.column", &plan.text_column}}) {
    const std::string value = properties.Text(prefix + key);
    if (field->empty()) *field = value;
  }
  if (plan.text_column.empty()) plan.text_column = options.chunk_column;
  if (const std::string name = properties.Text(prefix + "provider.class");
      !name.empty() && !model.provider && SimpleName(name) != "OpenAICompatibleEmbeddingProvider") {
    return Unsupported("the embedding provider {} is JVM code; implement parka::EmbeddingProvider",
                       name);
  }
  if (model.model.empty()) return Usage("embedding needs the model's name, from --embed-model");
  const auto number = [&](const char* key, int64_t fallback, int64_t most = INT32_MAX) {
    return static_cast<int>(std::min(properties.Number(prefix + key, fallback), most));
  };
  const int dimension = number("dimension", number("dimensions", 0));
  if (model.dimension <= 0) model.dimension = dimension;
  plan.batch_size =
      std::make_shared<std::atomic<int64_t>>(number("batch.size", 128, kMaxRequestTexts));
  const int most = number("max.concurrent.requests", 0, 256);
  HttpClient::Settings limits{
      .timeout_ms = number("timeout.ms", kEmbeddingTimeoutMs),
      .max_in_flight = number("max.inflight.requests", most > 0 ? most : 4, most > 0 ? most : 256)};
  if (options.continuous) limits.patience_ms = INT64_MAX;
  plan.callers = MakeThreadExecutor((model.provider ? 1 : 2) * limits.max_in_flight);
  plan.note = {.model = model.model,
               .url = model.provider ? "" : PublicUrl(model.url),
               .vector_column = VectorColumnOf(properties),
               .max_units = number("input.max.chars", 8000),
               .dimension = model.dimension};
  PARKA_ASSIGN(plan.embed, OpenEmbedder(model, limits, runtime));
  return [plan](RowStream rows, Round& round) {
    return RoundEmbedder(plan, round).Run(std::move(rows));
  };
}

}  // namespace parka
