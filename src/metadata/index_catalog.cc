#include "metadata/index_catalog.h"

#include <fmt/ranges.h>

#include "metadata/index_expression.h"
#include "timeline/model.h"

namespace parka {
namespace {

constexpr const char* kReadyKey = "hoodie.table.metadata.partitions";
constexpr const char* kUnbuiltKey = "hoodie.table.metadata.partitions.inflight";
constexpr const char* kDefinitionsKey = "hoodie.table.index.defs.path";
constexpr const char* kUsualDefinitionsPath = ".hoodie/.index_defs/index.json";

// Hudi 1.0.0 stored the whole URI.
std::string DefinitionsPath(const Storage& storage, const TableConfig& config) {
  const std::string path = config.Get(kDefinitionsKey);
  if (path.starts_with(".hoodie/")) return path;
  return path.empty() ? kUsualDefinitionsPath
                      : storage.RelativePath(path).value_or(kUsualDefinitionsPath);
}

Result<IndexCatalog> ReadCatalog(Storage& storage, const TableConfig& config) {
  IndexCatalog catalog = IndexCatalog::ListedIn(config);
  if (config.Get(kDefinitionsKey).empty()) return catalog;
  const std::string path = DefinitionsPath(storage, config);
  PARKA_ASSIGN(const auto file, storage.ReadIfPresent(path));
  const Json all = file ? Json::parse(file->content, nullptr, false) : Json();
  if (!all.is_object()) {
    if (catalog.All().size() > 1 && config.version.defines_indexes()) {
      catalog.damage = fmt::format("{} is missing or damaged", storage.PathOf(path));
    }
    return catalog;
  }
  for (const auto& [name, entry] : Child(all, "indexDefinitions").items()) {
    const std::string version = TextOf(entry, "version");
    catalog.definitions[name] = {
        TextOf(entry, "indexType"), TextOf(entry, "indexFunction"),
        TextsOf(Child(entry, "sourceFields")), TextMapOf(Child(entry, "indexOptions")),
        version.empty() ? 0 : static_cast<int>(ParseInt(version.substr(1)).value_or(INT16_MAX))};
  }
  return catalog;
}

// Only the indexes that users name cannot do without one.
bool LacksDefinitions(const IndexCatalog& catalog) {
  return std::ranges::any_of(catalog.All(), [&](const std::string& index) {
    return index.find("_index_") != std::string::npos && !catalog.definitions.contains(index);
  });
}

}  // namespace

IndexCatalog IndexCatalog::ListedIn(const TableConfig& config) {
  if (!config.version.has_readable_metadata()) return {};
  const auto ready = SplitList(config.Get(kReadyKey));
  const auto unbuilt = SplitList(config.Get(kUnbuiltKey));
  return {{ready.begin(), ready.end()}, {unbuilt.begin(), unbuilt.end()}};
}

std::vector<std::string> IndexCatalog::FilesToLoad(const Storage& storage,
                                                   const TableConfig& config) {
  if (config.Get(kDefinitionsKey).empty()) return {};
  return {DefinitionsPath(storage, config)};
}

Result<IndexCatalog> IndexCatalog::Load(Storage& storage) {
  PARKA_ASSIGN(const TableConfig config, CurrentConfig(storage));
  return Load(storage, config);
}

// The lists and the definitions are two files, and a drop may fall between the two reads.
Result<IndexCatalog> IndexCatalog::Load(Storage& storage, const TableConfig& config) {
  constexpr int kMaxRereads = 4;
  PARKA_ASSIGN(IndexCatalog catalog, ReadCatalog(storage, config));
  for (int reread = 0; reread < kMaxRereads && LacksDefinitions(catalog); ++reread) {
    PARKA_ASSIGN(const TableConfig now, CurrentConfig(storage));
    PARKA_ASSIGN(catalog, ReadCatalog(storage, now));
  }
  return catalog;
}

void IndexCatalog::ListAllAsUnbuilt() {
  unbuilt = All();
  ready.clear();
  damage.clear();
}

Status IndexCatalog::Unbuild(Storage& storage) {
  PARKA_ASSIGN(IndexCatalog catalog, Load(storage));
  if (catalog.ready.empty()) return Status::OK();
  catalog.ListAllAsUnbuilt();
  return catalog.SaveLists(storage);
}

Status IndexCatalog::SaveLists(Storage& storage) const {
  PARKA_ASSIGN(TableConfig config, CurrentConfig(storage));
  config.properties[kReadyKey] = fmt::format("{}", fmt::join(ready, ","));
  config.properties[kUnbuiltKey] = fmt::format("{}", fmt::join(unbuilt, ","));
  return SaveProperties(storage, config.properties);
}

Status IndexCatalog::SaveDefinitions(Storage& storage) const {
  Json all = Json::object();
  for (const auto& [name, definition] : definitions) {
    Json& entry = all[name] = {{"indexName", name},
                               {"indexType", definition.type},
                               {"indexFunction", definition.function},
                               {"sourceFields", definition.columns},
                               {"indexOptions", definition.options}};
    if (definition.version > 0) entry["version"] = fmt::format("V{}", definition.version);
  }
  PARKA_ASSIGN(TableConfig config, CurrentConfig(storage));
  const bool is_named = !config.Get(kDefinitionsKey).empty();
  if (definitions.empty() && !is_named) return Status::OK();
  PARKA_TRY(storage.Put(DefinitionsPath(storage, config), Json{{"indexDefinitions", all}}.dump(2),
                        Durability::kSynced));
  if (is_named) return Status::OK();
  config.properties[kDefinitionsKey] = kUsualDefinitionsPath;
  return SaveProperties(storage, config.properties);
}

std::set<std::string> IndexCatalog::All() const {
  std::set<std::string> all = ready;
  all.insert(unbuilt.begin(), unbuilt.end());
  return all;
}

std::vector<std::string> IndexesStartingWith(const std::string& prefix,
                                             const std::set<std::string>& indexes) {
  // No name holds this byte.
  return {indexes.lower_bound(prefix), indexes.lower_bound(prefix + '\xff')};
}

const IndexDefinition& IndexCatalog::DefinitionOf(const std::string& index) const {
  static const IndexDefinition none;
  const auto found = definitions.find(index);
  return found == definitions.end() ? none : found->second;
}

bool IndexCatalog::has_partitioned_record_index() const {
  return Lookup(DefinitionOf(kRecordIndex).options, "isPartitioned") == "true";
}

bool IsMaintainable(const IndexCatalog& catalog, const std::string& index) {
  const IndexDefinition& definition = catalog.DefinitionOf(index);
  if (index.starts_with(kSecondaryIndexPrefix)) {
    return definition.columns.size() == 1 && definition.version <= 2;
  }
  if (index.starts_with(kExpressionIndexPrefix)) return CheckExpressionDefinition(definition).ok();
  if (index == kColumnStatsIndex || index == kPartitionStatsIndex) {
    return definition.version <= 2 && catalog.All().contains(kColumnStatsIndex);
  }
  return (index == kFilesIndex || index == kBloomFiltersIndex || index == kRecordIndex) &&
         definition.version <= 1;
}

Status CheckMaintainable(const MetaClient& data, const Timeline& timeline,
                         const IndexCatalog& catalog) {
  const std::string& root = data.storage().root();
  for (const std::string& index : catalog.All()) {
    if (!IsMaintainable(catalog, index) && !catalog.damage.empty()) {
      return Corrupt(
          "{0}, and with it the definition of {1}; drop that with `parka index {2} --drop {1}`",
          catalog.damage, index, root);
    }
    if (!IsMaintainable(catalog, index)) {
      return Unsupported(
          "parka cannot maintain the index {0}, and will not leave it stale; drop it with `parka "
          "index {1} --drop {0}`",
          index, root);
    }
  }
  for (const Instant& indexing : timeline.Of(Action::kIndexing)) {
    if (indexing.is_completed() || catalog.unbuilt.empty()) continue;
    return Unsupported(
        "Hudi is building the index {0} under instant {1}; let it finish, or drop it with `parka "
        "index {2} --drop {0}`",
        *catalog.unbuilt.begin(), indexing.requested, root);
  }
  return Status::OK();
}

void ListAsUnbuilt(const std::set<std::string>& indexes, StringMap& properties) {
  if (!indexes.empty()) properties[kUnbuiltKey] = fmt::format("{}", fmt::join(indexes, ","));
}

bool SameButForIndexes(StringMap a, StringMap b) {
  for (const char* key : {kReadyKey, kUnbuiltKey, kDefinitionsKey}) {
    a.erase(key);
    b.erase(key);
  }
  return a == b;
}

}  // namespace parka
