#include "ingest/recipe.h"

#include <filesystem>

#include <fmt/ranges.h>
#include "ingest/digest.h"
#include "ingest/http.h"
#include "ingest/round.h"

namespace parka {
namespace {

struct RecipeSetting {
  /// The start of its keys.
  std::string_view prefix;
  /// A change of it must be asked for.
  bool binds = false;
};

// The first that matches holds.
constexpr auto kRecipeSettings = std::to_array<RecipeSetting>({
    {"hoodie.streamer.transformer.sql.file"},
    {"hoodie.streamer.transformer.sql", true},
    {"hoodie.streamer.transformer.embedding.model", true},
    {"hoodie.streamer.transformer.embedding.source.column", true},
    {"hoodie.streamer.transformer.embedding.target.column", true},
    {"hoodie.streamer.transformer.embedding.dimension"},
    {"hoodie.streamer.transformer.embedding.endpoint.url"},
    {"hoodie.streamer.transformer.embedding.input.max.chars"},
    {"hoodie.streamer.schemaprovider.source.schema.file"},
    {"hoodie.streamer.schemaprovider.target.schema.file"},
    {"hoodie.streamer.schemaprovider.registry.url"},
    {"hoodie.streamer.schemaprovider.registry.targetUrl"},
    {"hoodie.streamer.csv."},
    {"hoodie.streamer.source.unstructured."},
    {"hoodie.streamer.source.sanitize."},
    {"hoodie.streamer.source.kafka.append.offsets"},
    {"schema.registry.url"},
    {"parka.kafka.tombstones"},
    {"parka.source.deletes"},
    {"parka.source.key.scope"},
    {"parka.source.grown.files"},
    {"parka.source.moved.objects"},
    {"parka.source.copies"},
    {"parka.source.old.versions"},
    {"parka.debezium."},
    {"parka.postgres."},
});

constexpr std::string_view kEmbeddingSettings = "hoodie.streamer.transformer.embedding.";
constexpr std::string_view kScriptRecipe = "the SQL in ";
// Each value or column has an entry of its own, so that a later job can add one.
constexpr std::string_view kNullValueRecipe = "--null-value ";
constexpr std::string_view kColumnTypeRecipe = "--column-type ";
constexpr auto kDuplicateSettings = std::to_array<const char*>(
    {"hoodie.datasource.write.insert.drop.duplicates", "hoodie.datasource.insert.dup.policy"});
// The starts of keys that may be added, as the refusal of a file advises, but not changed.
constexpr auto kAddableRecipes = std::to_array<std::string_view>(
    {"--date-order", "--decimal-mark", "--exact-text", "--evolve", kNullValueRecipe,
     kColumnTypeRecipe, "hoodie.streamer.csv.sep", "hoodie.streamer.csv.delimiter",
     kDuplicateSettings[0], kDuplicateSettings[1]});

const RecipeSetting* FindRecipeSetting(std::string_view key) {
  const auto* found = std::ranges::find_if(kRecipeSettings, [&](const RecipeSetting& setting) {
    return key.starts_with(setting.prefix);
  });
  return found == kRecipeSettings.end() ? nullptr : found;
}

// A path must lead to the same file from any folder, and an address must hold no secret.
std::string PortableValue(std::string_view key, const std::string& value) {
  if (ToLower(key).find("url") != key.npos) {
    std::vector<std::string> urls = SplitList(value);
    for (std::string& url : urls) url = PublicUrl(url);
    return fmt::format("{}", fmt::join(urls, ","));
  }
  const bool is_file = key.find("sql.file") != key.npos || key.ends_with("schema.file");
  if (!is_file || value.find(":/") != value.npos || value.starts_with('~')) return value;
  std::error_code error;
  return std::filesystem::absolute(value, error).string();
}

// Layout alone makes no other query.
std::string WithSingleSpaces(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  return fmt::format("{}", fmt::join(SplitList(text, ' '), " "));
}

bool Binds(const std::string& key, const std::string& before, const std::string& now) {
  if (key == kOperationRecipe) return false;
  if (std::ranges::any_of(kAddableRecipes, [&](auto start) { return key.starts_with(start); }))
    return !before.empty();
  if (key == "--format")
    return !before.empty() || !IsAmong(now, {"json", "csv", "parquet", "avro"});
  const RecipeSetting* setting = FindRecipeSetting(key);
  return key.starts_with("--") || key.starts_with(kScriptRecipe) || (setting && setting->binds);
}

void AddWayOfWriting(const IngestOptions& options, StringMap& recipe) {
  const std::string operation = OperationOf(options);
  if (operation != "upsert" && operation != "bulk_insert") recipe[kOperationRecipe] = operation;
  for (const char* key : kDuplicateSettings) {
    const auto found = options.options.settings.find(key);
    if (operation == "insert" && found != options.options.settings.end())
      recipe[key] = ToLower(found->second);
  }
  for (const std::string& value : options.null_values)
    recipe[std::string(kNullValueRecipe) + value] = "true";
  for (const std::string& entry : options.column_types) {
    const size_t at = entry.rfind('=');
    if (at == entry.npos) continue;
    recipe[std::string(kColumnTypeRecipe).append(Trim(entry.substr(0, at)))] = entry.substr(at + 1);
  }
}

void RecallWayOfWriting(const StringMap& recipe, IngestOptions& options) {
  if (options.operation.empty()) options.operation = Lookup(recipe, kOperationRecipe);
  for (const char* key : kDuplicateSettings) {
    if (OperationOf(options) == "insert" && recipe.contains(key))
      options.options.settings.emplace(key, Lookup(recipe, key));
  }
  if (options.date_order.empty()) options.date_order = Lookup(recipe, "--date-order");
  if (options.decimal_mark.empty()) options.decimal_mark = Lookup(recipe, "--decimal-mark");
  options.exact_text |= recipe.contains("--exact-text");
  options.round_timestamps |= recipe.contains("--round-timestamps");
  options.evolve |= recipe.contains("--evolve");
  StringMap given;
  AddWayOfWriting(options, given);
  for (const auto& [key, value] : recipe) {
    if (given.contains(key)) continue;
    if (key.starts_with(kNullValueRecipe))
      options.null_values.push_back(key.substr(kNullValueRecipe.size()));
    if (key.starts_with(kColumnTypeRecipe))
      options.column_types.push_back(key.substr(kColumnTypeRecipe.size()) + "=" + value);
  }
}

}  // namespace

std::string OperationOf(const IngestOptions& options) {
  std::string name = ToLower(options.operation);
  std::ranges::replace(name, '-', '_');
  return name;
}

bool AsksForEmbedding(const IngestOptions& options) {
  const EmbeddingOptions& model = options.embedding;
  return !model.model.empty() || !model.url.empty() || model.provider ||
         !options.text_column.empty();
}

Result<StringMap> RecipeOf(const IngestOptions& options, const Properties& properties) {
  std::vector<std::string> classes = options.transformer_classes;
  for (std::string& entry : classes) {
    const size_t name = entry.find(':') + 1;
    entry.replace(name, entry.npos, SimpleName(entry.substr(name)));
  }
  const EmbeddingOptions& model = options.embedding;
  const std::string prefix(kEmbeddingSettings);
  StringMap recipe = {
      {"version", "1"},
      {"--format", options.format},
      {"--transformer-class", fmt::format("{}", fmt::join(classes, ","))},
      {"--sql", options.sql},
      {"--date-order", options.date_order},
      {"--decimal-mark", options.decimal_mark},
      {"--exact-text", options.exact_text ? "true" : ""},
      {"--round-timestamps", options.round_timestamps ? "true" : ""},
      {"--evolve", options.evolve ? "true" : ""},
      {"--per-chunk", options.per_chunk ? "true" : ""},
      {"--chunk-column", options.chunk_column},
      {"--source-file-column", options.source_file_column},
      {kFunctionsRecipe, options.transformers.empty() ? "" : "true"},
      {"embeds", AsksForEmbedding(options) ? "true" : ""},
      {kModelRecipe, model.model},
      {prefix + "endpoint.url", PublicUrl(model.url)},
      {prefix + "source.column", options.text_column},
      {prefix + "dimension", model.dimension > 0 ? std::to_string(model.dimension) : ""}};
  AddWayOfWriting(options, recipe);
  std::erase_if(recipe, [](const auto& entry) { return entry.second.empty(); });
  for (const auto& [key, value] : properties.entries()) {
    if (FindRecipeSetting(key) == nullptr || value.empty()) continue;
    recipe.emplace(key, PortableValue(key, value));
    if (key.find("sql.file") == key.npos || classes.empty()) continue;
    PARKA_ASSIGN(const std::string script, ReadSmallFile(value));
    recipe[std::string(kScriptRecipe) + key] = Digest::Of(WithSingleSpaces(script)).Hex();
  }
  for (auto& [key, value] : recipe) value = AsUtf8(value);
  // A member of a chain may have a model of its own.
  const auto any_model = recipe.lower_bound(kModelRecipe);
  if (any_model != recipe.end() && any_model->first.starts_with(kModelRecipe))
    recipe.emplace(kModelRecipe, any_model->second);
  return recipe;
}

void RecallRecipe(const StringMap& recipe, IngestOptions& options, Properties& properties) {
  if (options.format.empty()) options.format = Lookup(recipe, "--format");
  if (options.sql.empty()) options.sql = Lookup(recipe, "--sql");
  if (options.transformer_classes.empty())
    options.transformer_classes = SplitList(Lookup(recipe, "--transformer-class"));
  RecallWayOfWriting(recipe, options);
  if (options.chunk_column.empty()) options.chunk_column = Lookup(recipe, "--chunk-column");
  if (options.source_file_column.empty())
    options.source_file_column = Lookup(recipe, "--source-file-column");
  options.per_chunk |= recipe.contains("--per-chunk");
  for (const auto& [key, value] : recipe) {
    if (FindRecipeSetting(key) != nullptr) properties.SetDefault(key, value);
  }
  if (recipe.contains("embeds") && options.embedding.model.empty())
    options.embedding.model = Lookup(properties.entries(), kModelRecipe);
}

Status CheckSameRecipe(const StringMap& before, const StringMap& now) {
  // Only a checkpoint has been set.
  if (before.empty()) return Status::OK();
  for (const auto& [key, value] : now) {
    const std::string old = Lookup(before, key);
    if (WithSingleSpaces(old) == WithSingleSpaces(value) || !Binds(key, old, value)) continue;
    if (key == kModelRecipe && !old.empty()) {
      return Invalid(
          "the stored vectors are from {}, and cannot be compared with those of {}; pass "
          "--reconfigure to embed every stored row again",
          old, value);
    }
    const std::string change =
        key.starts_with(kScriptRecipe) ? key + " has changed"
        : old.empty()                  ? "this source has been ingested without " + key
                      : fmt::format("this source has been ingested with {} {:?}", key, old);
    return Invalid("{}; pass --reconfigure to change that for the rows to come", change);
  }
  return Status::OK();
}

Status CheckSameOperation(const StringMap& before, const std::string& operation, bool has_key) {
  const auto kind = [&](const std::string& name) -> std::string {
    const bool is_usual = name.empty() || name == "bulk_insert" || (name == "insert" && !has_key);
    return is_usual ? "upsert" : name;
  };
  const std::string old = Lookup(before, kOperationRecipe);
  if (before.empty() || kind(old) == kind(operation)) return Status::OK();
  return Invalid(
      "this source has been ingested {}; pass --reconfigure to change that for the rows to come",
      old.empty() ? "without --op " + operation : "with --op " + old);
}

}  // namespace parka
