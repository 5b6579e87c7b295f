#include "sql/session/catalog_warehouse.h"

#include <set>

#include "catalog/entries.h"
#include "engine/table_shape.h"
#include "sql/session/errors.h"

namespace parka::sql {
namespace {

constexpr const char* kManagedProperty = "parka.managed";
constexpr const char* kCommentProperty = "comment";

// The others are those of a sync, of Spark and of the catalog itself.
bool IsUsersProperty(const std::string& key) {
  static const Names prefixes = SplitList(
      "spark.sql., last_commit_, last_modified_, transient_, hudi., EXTERNAL, COLUMN_STATS_, "
      "numFiles, numRows, totalSize, rawDataSize, hoodie.datasource.write.operation");
  return key != kManagedProperty && key != kCommentProperty && !Settings::IsSecret(key) &&
         std::ranges::none_of(prefixes,
                              [&](const std::string& one) { return key.starts_with(one); });
}

Names SortedNames(const Names& names) {
  const std::set<std::string> sorted(names.begin(), names.end());
  return {sorted.begin(), sorted.end()};
}

}  // namespace

CatalogWarehouse::CatalogWarehouse(StoragePtr storage, const Engine& engine, const Options& options,
                                   const RuntimePtr& runtime, bool follows_databases,
                                   std::shared_ptr<DueSyncs> syncs)
    : Warehouse(std::move(storage), engine),
      follows_databases_(follows_databases),
      syncs_(std::move(syncs)) {
  Options own{.catalog = options.catalog, .settings = options.settings};
  std::erase_if(own.settings, [](const auto& setting) { return !IsSyncSetting(setting.first); });
  const Settings settings = Must(SettingsOf(own, nullptr));
  settings_ = settings.given();
  catalog_ = Must(OpenCatalog(Must(CatalogsOf(settings)).at(0), settings, runtime));
}

StringMap CatalogWarehouse::SyncSettings(const std::string& database,
                                         const std::string& name) const {
  if (database.empty()) return {};
  StringMap settings = settings_;
  settings[kSyncDatabase] = database;
  settings[kSyncTable] = name;
  return settings;
}

std::string CatalogWarehouse::CheckedName(const std::string& name, Position at) const {
  std::string plain = name;
  // Glue allows it.
  std::erase(plain, '-');
  Warehouse::CheckedName(plain, at);
  return ToLower(name);
}

std::string CatalogWarehouse::FolderFor(const TableEntry& entry) const {
  const bool follows = follows_databases_ && HasDatabase({{entry.database}});
  const std::string parent = follows ? Lookup(locations_, entry.database) : "";
  if (parent.empty()) return Warehouse::FolderFor(entry);
  // Storage that parka lacks matters only once a table is to be made there.
  const auto storage = OpenStorage(JoinPath(parent, entry.name));
  return storage.ok() ? (*storage)->root() : JoinPath(parent, entry.name);
}

std::optional<TableEntry> CatalogWarehouse::Find(const Name& name) const {
  TableEntry entry = Draft(name);
  if (entry.database.empty()) return Warehouse::Find(name);
  const auto found = Must(catalog_->GetTables(entry.database, {entry.name}), name.at);
  if (found.empty()) return std::nullopt;
  const CatalogTable& table = found[0];
  if (table.input_format.find("Hoodie") == std::string::npos &&
      !ToLower(Lookup(table.properties, "spark.sql.sources.provider")).ends_with("hudi")) {
    Must(Unsupported("{} in {} is not a Hudi table", table.full_name(), title()), name.at);
  }
  entry.location = Must(OpenStorage(PlaceOf(table)), name.at)->root();
  entry.registered = true;
  entry.managed = Lookup(table.properties, kManagedProperty) == "true";
  entry.comment = Lookup(table.properties, kCommentProperty);
  for (const auto& [key, value] : table.properties) {
    if (IsUsersProperty(key)) entry.properties[key] = value;
  }
  for (const auto* columns : {&table.columns, &table.partition_keys}) {
    for (const CatalogColumn& column : *columns) {
      if (!column.comment.empty()) entry.column_comments[column.name] = column.comment;
    }
  }
  const bool is_realtime = table.input_format.find("Realtime") != std::string::npos;
  // Without Spark's properties, only the name tells.
  const std::string read_optimized = Lookup(table.serde_properties, kReadOptimizedProperty);
  const bool skips_logs = read_optimized.empty() ? !is_realtime && entry.name.ends_with("_ro")
                                                 : read_optimized == "true";
  if (skips_logs) entry.properties[kReadOptimizedProperty] = "true";
  const bool has_suffix =
      skips_logs ? entry.name.ends_with("_ro") : is_realtime && entry.name.ends_with("_rt");
  entry.sync =
      SyncSettings(entry.database, entry.name.substr(0, entry.name.size() - (has_suffix ? 3 : 0)));
  return entry;
}

void CatalogWarehouse::Save(TableEntry& entry) {
  Must(syncs_->Run());
  entry.registered = true;
  for (const CatalogTable& before : Must(catalog_->GetTables(entry.database, {entry.name}))) {
    if (!PointsAt(before, *Open(entry.location))) {
      Must(AlreadyExists("there is already a table {}", before.full_name()));
    }
    CatalogTable table = before;
    std::erase_if(table.properties, [](const auto& one) { return IsUsersProperty(one.first); });
    for (const auto& [key, value] : entry.properties) {
      if (IsUsersProperty(key) && key != kReadOptimizedProperty) table.properties[key] = value;
    }
    // Those that the table's settings add stay.
    if (entry.sync.empty())
      table.properties.insert(before.properties.begin(), before.properties.end());
    if (entry.managed) table.properties[kManagedProperty] = "true";
    if (!entry.comment.empty()) table.properties[kCommentProperty] = entry.comment;
    for (CatalogColumn& column : table.columns) {
      const auto comment = entry.column_comments.find(column.name);
      if (comment != entry.column_comments.end()) column.comment = comment->second;
    }
    if (table.properties != before.properties || table.columns != before.columns) {
      Must(catalog_->UpdateTable(before, table));
    }
  }
}

void CatalogWarehouse::Forget(const TableEntry& entry) {
  if (!entry.registered) return;
  const Names names = {entry.name + "_ro", entry.name + "_rt", entry.name};
  for (const CatalogTable& table : Must(catalog_->GetTables(entry.database, names))) {
    if (PointsAt(table, *Open(entry.location))) Must(catalog_->DropTable(table));
  }
}

Names CatalogWarehouse::Tables(const std::string& database) const {
  const auto names = catalog_->Tables(database);
  // Glue has no default database until something is put there.
  return Is(names.status(), ErrorKind::kNotFound) ? Names() : SortedNames(Must(names));
}

Names CatalogWarehouse::Databases() const {
  Names names = Must(catalog_->Databases());
  names.emplace_back(kDefaultDatabase);
  return SortedNames(names);
}

bool CatalogWarehouse::HasDatabase(const Name& name) const {
  const std::string database = CheckedName(name.text(), name.at);
  if (locations_.contains(database)) return true;
  const auto location = catalog_->DatabaseLocation(database);
  if (Is(location.status(), ErrorKind::kNotFound)) return database == kDefaultDatabase;
  Must(Annotate(location.status(), title()), name.at);
  locations_[database] = *location;
  return true;
}

void CatalogWarehouse::CreateDatabase(const Name& name) {
  Must(catalog_->CreateDatabase(CheckedName(name.text(), name.at)));
}

void CatalogWarehouse::RemoveDatabase(const std::string& database) {
  Must(catalog_->DropDatabase(database));
  locations_.erase(database);
}

}  // namespace parka::sql
