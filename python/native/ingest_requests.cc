// Ingestion, checkpoints and search, with Python's functions as transformers and models.

#include <arrow/c/bridge.h>

#include "call.h"
#include "expr/condition.h"
#include "parka/ingest.h"

namespace parka::python {
namespace {

class HookedTransformer final : public Transformer {
 public:
  HookedTransformer(const Request& request, int number) : request_(request), number_(number) {}

  Result<BatchPtr> Transform(const BatchPtr& rows) override {
    PARKA_ASSIGN(const Table::Rows given, arrow::RecordBatchReader::Make({rows}));
    ArrowArrayStream stream{};
    PARKA_TRY(Catch(
        [&] { request_.hooks.Transform(number_, MakeRows(given, request_.session), &stream); }));
    PARKA_ASSIGN(const Table::Rows result, arrow::ImportRecordBatchReader(&stream));
    PARKA_ASSIGN(const arrow::RecordBatchVector batches, result->ToRecordBatches());
    if (batches.empty()) return arrow::RecordBatch::MakeEmpty(result->schema());
    return batches.size() == 1 ? batches[0] : arrow::ConcatenateRecordBatches(batches);
  }

 private:
  const Request& request_;
  const int number_;
};

class HookedModel final : public EmbeddingProvider {
 public:
  explicit HookedModel(Hooks& hooks) : hooks_(hooks) {}

  Result<std::vector<std::vector<float>>> Embed(const std::vector<std::string>& texts) override {
    Hooks::Messages packed;
    PARKA_TRY(Catch([&] { packed = hooks_.Embed(texts); }));
    std::vector<std::vector<float>> vectors;
    for (const std::string& bytes : packed) {
      std::vector<float>& vector = vectors.emplace_back(bytes.size() / sizeof(float));
      std::ranges::copy(bytes, reinterpret_cast<char*>(vector.data()));
    }
    return vectors;
  }

 private:
  Hooks& hooks_;
};

EmbeddingOptions ModelOf(const Request& request) {
  return {
      .url = request.Text("embed_url"),
      .model = request.Text("embed_model"),
      .dimension = static_cast<int>(
          std::clamp<int64_t>(NumberOf(request.fields, "embed_dimensions"), 0, INT32_MAX)),
      .key_variable = request.Text("embed_key_env"),
      .provider = request.Flag("embed") ? std::make_shared<HookedModel>(request.hooks) : nullptr};
}

}  // namespace

Status AnswerIngest(Request& request) {
  IngestOptions options{
      .table = request.Text("uri"),
      .options = request.session.options,
      .source = request.Text("source"),
      .source_tables = request.Texts("source_table"),
      .slot = request.Text("slot"),
      .format = request.Text("format"),
      .sql = request.Text("sql"),
      .embedding = ModelOf(request),
      .text_column = request.Text("embed_column"),
      .per_chunk = request.Flag("per_chunk"),
      .error_table = request.Text("error_table"),
      .max_idle_rounds = static_cast<int>(NumberOf(request.fields, "max_idle_rounds")),
      .reconfigure = request.Flag("reconfigure")};
  CopyTextOptions(InputOptionsOf(request), options);
  options.chunk_column = request.Text("chunk_column");
  options.source_file_column = request.Text("source_file_column");
  options.metrics_address = request.Text("metrics_address");
  if (const Json& share = Child(request.fields, "max_bad_share"); !share.is_null()) {
    if (!share.is_number()) return Usage("max_bad_share is a number from 0 to 1");
    options.max_bad_share = share.get<double>();
  }
  for (int number = 0; number < NumberOf(request.fields, "transformers"); ++number) {
    options.transformers.push_back(std::make_shared<HookedTransformer>(request, number));
  }
  options.on_round = [&](const RoundResult& round) {
    request.Answer(JsonOf(round));
    // A hook that fails stops the call itself.
    std::ignore = Catch([&] { request.hooks.EndRound(request.reply.json); });
  };
  PARKA_TRY(options.ApplyStreamerArguments(request.Texts("arguments")));
  PARKA_ASSIGN(Ingestion ingestion, Ingestion::Open(options));
  return ingestion.Run();
}

Status AnswerCheckpoint(Request& request) {
  const std::string uri = request.Text("uri");
  const std::string source = request.Text("source");
  const Options& options = request.session.options;
  if (request.Flag("all")) {
    PARKA_ASSIGN(const auto checkpoints, ListCheckpoints(uri, options));
    JsonLine all = JsonLine::array();
    for (const Checkpoint& checkpoint : checkpoints) all.push_back(JsonOf(checkpoint));
    request.Answer(all);
    return Status::OK();
  }
  std::optional<Checkpoint> found;
  if (request.fields.contains("position")) {
    PARKA_ASSIGN(found, SetCheckpoint(uri, request.Text("position"), options, source));
  } else {
    PARKA_ASSIGN(found, ReadCheckpoint(uri, options, source));
  }
  if (found) request.Answer(JsonOf(*found));
  return Status::OK();
}

Status AnswerSlot(Request& request) {
  const std::string source = request.Text("source");
  if (request.fields.contains("drop"))
    return DropSlot(source, request.Text("drop"), request.session.options);
  PARKA_ASSIGN(const auto slots, ListSlots(source, request.session.options));
  JsonLine all = JsonLine::array();
  for (const ReplicationSlot& slot : slots) all.push_back(JsonOf(slot));
  request.Answer(all);
  return Status::OK();
}

Status AnswerSearch(Request& request) {
  const SearchOptions search{.limit = static_cast<int>(std::clamp<int64_t>(
                                 NumberOf(request.fields, "limit"), 0, INT32_MAX)),
                             .metric = request.Text("metric"),
                             .vector_column = request.Text("vector_column"),
                             .columns = request.Texts("columns"),
                             .where = FilterFromJson(Child(request.fields, "where")),
                             .embedding = ModelOf(request)};
  const std::string uri = request.Text("uri");
  const Options& options = request.session.options;
  const Json& query = Child(request.fields, "query");
  PARKA_ASSIGN(const BatchPtr nearest,
               query.is_string() ? Search(uri, query.get<std::string>(), search, options)
                                 : Search(uri, query.get<std::vector<float>>(), search, options));
  return request.AnswerRows(arrow::RecordBatchReader::Make({nearest}));
}

}  // namespace parka::python
