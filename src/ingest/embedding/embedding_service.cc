#include "ingest/embedding/embedding_service.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "ingest/changes/connect_values.h"
#include "input/json_parser.h"

namespace parka {
namespace {

// These bound a reply, which may come compressed.
constexpr size_t kMaxReplyNumbers = 16'384;
constexpr size_t kMaxNumberBytes = 40;

Status ReadEmbeddingReply(std::string_view reply, Vectors& vectors) {
  if (std::cmp_greater(std::ranges::count(reply, ','), (vectors.size() + 1) * kMaxReplyNumbers))
    return Invalid("the reply is over the limit of {} numbers for a text", kMaxReplyNumbers);
  thread_local JsonParser parser(/*max_bytes=*/SIZE_MAX);
  const auto root = parser.Parse(reply);
  if (!root.ok()) return IoError("the reply is not JSON");
  const TextValue* data = JsonMember(**root, "data");
  if (data == nullptr) return Invalid("the reply has no data, as an OpenAI-compatible one has");
  size_t count = 0;
  for (const TextValue* item = data->first(); item != data->next(); item = item->next(), ++count) {
    const TextValue* index = JsonMember(*item, "index");
    const TextValue* numbers = JsonMember(*item, "embedding");
    const size_t place = index == nullptr ? count : ParseInt(index->text).value_or(-1);
    if (place >= vectors.size() || !vectors[place].empty()) {
      return Invalid("the reply to {} texts has a repeated or impossible index", vectors.size());
    }
    if (numbers == nullptr || numbers->kind != TextValue::Kind::kArray) {
      return Invalid("an item of the reply has no array of numbers as its embedding");
    }
    vectors[place].reserve(numbers->inside);
    for (const TextValue* number = numbers->first(); number != numbers->next(); ++number) {
      vectors[place].push_back(static_cast<float>(ParseAs<double>(number->text).value_or(NAN)));
    }
  }
  if (count == vectors.size()) return Status::OK();
  return Invalid("the reply to {} texts has {} vectors", vectors.size(), count);
}

bool Mentions(const Status& status, std::string_view words) {
  const std::string text = ToLower(status.message().substr(status.message().find(": status ") + 1));
  return std::ranges::any_of(SplitList(words),
                             [&](const std::string& word) { return text.find(word) != text.npos; });
}

// Azure takes a key in a header of its own, and only Entra's tokens as bearers.
bool WantsAzureHeader(const std::string& url, std::string_view key) {
  const auto has = [&](const char* part) { return url.find(part) != url.npos; };
  return !key.starts_with("eyJ") &&
         (has("api-version=") || has("/openai/deployments/") || has(".azure.com/"));
}

class OpenAiService final : public EmbeddingProvider {
 public:
  OpenAiService(const EmbeddingOptions& options, const HttpClient::Settings& settings,
                const RuntimePtr& runtime)
      : url_(options.url),
        model_(options.model),
        dimension_(options.dimension),
        has_key_(!settings.secret.empty()),
        http_(runtime, settings) {}

  Result<Vectors> Embed(const std::vector<std::string>& texts) override {
    Vectors vectors;
    long code = 0;
    const Status status = Ask(texts, vectors, code);
    if (status.ok()) return vectors;
    if (code == 401 && !has_key_)
      return Invalid("{}; name the key's variable with --embed-key-env", status.message());
    // It is the address that is wrong, not a file that has gone.
    if (Is(status, ErrorKind::kNotFound)) return Invalid("{}", status.message());
    if ((code != 400 && code != 413 && code != 422) || Mentions(status, "credit, billing"))
      return status;
    // A service that refuses every text, as for a wrong model, must not make them all bad records.
    if (code != 413 && !Mentions(status, "tokens, too long, too large, length, batch size"))
      PARKA_TRY(Ask({"test"}, vectors, code));
    return RowError(0, status.message());
  }

 private:
  Status Ask(const std::vector<std::string>& texts, Vectors& vectors, long& code) {
    nlohmann::ordered_json request = {{"model", model_}, {"input", texts}};
    const int dimension = dimension_;
    if (dimension > 0) request["dimensions"] = dimension;
    const Status status = http_.Call(
        {{url_},
         request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
         (texts.size() + 1) * kMaxReplyNumbers * kMaxNumberBytes},
        [&](const std::string& reply) {
          vectors.assign(texts.size(), {});
          return ReadEmbeddingReply(reply, vectors);
        },
        &code);
    if (dimension == 0 || (code != 400 && code != 422) || !Mentions(status, "dimension"))
      return status;
    // Models that cannot shorten their vectors refuse even their own size.
    dimension_ = 0;
    return Ask(texts, vectors, code);
  }

  const std::string url_;
  const std::string model_;
  std::atomic<int> dimension_;
  const bool has_key_;
  HttpClient http_;
};

Result<Vectors> EmbedChecked(const std::shared_ptr<EmbeddingProvider>& provider,
                             const std::vector<std::string>& texts) {
  Vectors vectors;
  const auto embed = [&] { return provider->Embed(texts).Value(&vectors); };
  PARKA_TRY(Annotate(Guarded(embed, ErrorKind::kInvalid), "embedding"));
  if (vectors.size() != texts.size())
    return Invalid("embedding: {} texts gave {} vectors", texts.size(), vectors.size());
  for (const std::vector<float>& vector : vectors) {
    if (vector.empty() || !std::ranges::all_of(vector, [](float x) { return std::isfinite(x); }))
      return Invalid("embedding: a vector is empty, or holds what is not a finite number");
  }
  return vectors;
}

}  // namespace

Result<Embedder> OpenEmbedder(const EmbeddingOptions& options, HttpClient::Settings limits,
                              const RuntimePtr& runtime) {
  if (options.provider) return std::bind_front(EmbedChecked, options.provider);
  if (options.model.empty() || options.url.empty())
    return Usage("embedding needs --embed-model and --embed-url");
  std::string key;
  if (!options.key_variable.empty()) {
    key = Trim(EnvironmentText(options.key_variable.c_str()));
    // The name is not shown, in case the key itself was given in its place.
    if (key.empty())
      return Usage(
          "the environment variable that should hold the embedding service's key is not set");
    if (key.find_first_of("\r\n") != key.npos)
      return Usage("the embedding service's key has several lines");
  }
  limits.secret = key;
  if (WantsAzureHeader(options.url, key)) limits.secret_header = "api-key: ";
  return std::bind_front(EmbedChecked, std::make_shared<OpenAiService>(options, limits, runtime));
}

EmbeddingNote EmbeddingNote::Parse(const std::string& text) {
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || json.value("version", 0) != 1) return {};
  return {json.value("model", ""),
          json.value("url", ""),
          json.value("text", ""),
          json.value("vector", ""),
          json.value("max_chars", int64_t{0}),
          json.value("dimension", 0)};
}

std::string EmbeddingNote::Format() const {
  return nlohmann::json({{"version", 1},
                         {"model", model},
                         {"url", url},
                         {"text", text_column},
                         {"vector", vector_column},
                         {"max_chars", max_units},
                         {"dimension", dimension}})
      .dump();
}

bool EmbeddingNote::Matches(const EmbeddingNote& stored) const {
  return !text_column.empty() && text_column == stored.text_column && model == stored.model &&
         vector_column == stored.vector_column && max_units == stored.max_units;
}

}  // namespace parka
