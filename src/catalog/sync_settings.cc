#include "catalog/sync_settings.h"

#include <array>

#include "catalog/entries.h"
#include "catalog/thrift.h"

namespace parka {
namespace {

constexpr const char* kSyncTools = "hoodie.meta.sync.client.tool.class";
constexpr const char* kMetastoreTool = "org.apache.hudi.hive.HiveSyncTool";
constexpr const char* kGlueTool = "org.apache.hudi.aws.sync.AwsGlueCatalogSyncTool";

Status CheckMetastore(const Settings& settings) {
  if (!settings.Text(kMetastoreUris).empty()) {
    return ParseThriftUris(settings.Text(kMetastoreUris)).status();
  }
  const std::string mode = ToLower(settings.Text("hoodie.datasource.hive_sync.mode"));
  return Unsupported(
      "{} is not supported; pass --catalog thrift://HOST:PORT or --catalog glue, or set {}, or "
      "{}=false",
      mode == "jdbc" || mode == "hiveql"
          ? fmt::format("hoodie.datasource.hive_sync.mode={} without a metastore's URI", mode)
          : "syncing to a metastore that only Hive's own files or a JDBC URL name",
      kMetastoreUris, kSyncSwitch);
}

}  // namespace

bool IsSyncSetting(std::string_view key) {
  return key.starts_with("hoodie.aws.glue.") ||
         std::ranges::any_of(std::array{".hive_sync.", ".meta.sync.", ".meta_sync."},
                             [&](const char* part) { return key.find(part) != key.npos; });
}

Result<StringMap> SettingsOfCatalog(const std::string& catalog, const std::string& database) {
  StringMap settings;
  if (!database.empty()) settings[kSyncDatabase] = database;
  if (catalog.empty()) return settings;
  settings[kSyncSwitch] = "true";
  settings[kSyncTools] = kGlueTool;
  if (EqualsIgnoreCase(catalog, "glue")) return settings;
  if (!catalog.starts_with("thrift://")) return Usage("--catalog is glue or thrift://HOST:PORT");
  PARKA_TRY(ParseThriftUris(catalog));
  settings[kSyncTools] = kMetastoreTool;
  settings[kMetastoreUris] = catalog;
  return settings;
}

Result<std::vector<CatalogKind>> CatalogsOf(const Settings& settings) {
  std::vector<CatalogKind> kinds;
  if (!settings.Bool(kSyncSwitch)) return kinds;
  for (const char* name : {"create_managed_table", "bucket_sync", "recreate_table_on_error",
                           "use_pre_apache_input_format"}) {
    const std::string key = std::string("hoodie.datasource.hive_sync.") + name;
    if (settings.Bool(key)) return Unsupported("{}=true is not supported", key);
  }
  PARKA_TRY(CheckExtractor(settings.Text(kSyncExtractor)));
  for (const std::string& tool : SplitList(settings.Text(kSyncTools))) {
    if (tool != kGlueTool && tool != kMetastoreTool) {
      return Unsupported("the sync tool {} is not supported; {} takes {} and {}", tool, kSyncTools,
                         kMetastoreTool, kGlueTool);
    }
    kinds.push_back(tool == kGlueTool ? CatalogKind::kGlue : CatalogKind::kMetastore);
  }
  if (kinds.empty()) kinds.push_back(CatalogKind::kMetastore);
  if (std::ranges::count(kinds, CatalogKind::kMetastore) > 0) PARKA_TRY(CheckMetastore(settings));
  return kinds;
}

bool SyncsToGlue(const Settings& settings) {
  return settings.Bool(kSyncSwitch) &&
         settings.Text(kSyncTools).find(kGlueTool) != std::string::npos;
}

}  // namespace parka
