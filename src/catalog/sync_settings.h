// The settings that say whether a table syncs, and to where.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/settings.h"

namespace parka {

inline constexpr const char* kSyncSwitch = "hoodie.datasource.hive_sync.enable";
inline constexpr const char* kSyncDatabase = "hoodie.datasource.hive_sync.database";
inline constexpr const char* kSyncTable = "hoodie.datasource.hive_sync.table";
inline constexpr const char* kSyncStrategy = "hoodie.datasource.hive_sync.table.strategy";
inline constexpr const char* kSyncTimestamps = "hoodie.datasource.hive_sync.support_timestamp";
inline constexpr const char* kSyncExtractor =
    "hoodie.datasource.hive_sync.partition_extractor_class";
inline constexpr const char* kSyncForgives = "hoodie.datasource.hive_sync.ignore_exceptions";
inline constexpr const char* kMetastoreUris = "hoodie.datasource.hive_sync.metastore.uris";

enum class CatalogKind { kMetastore, kGlue };

/// Under any of its names, and whether or not parka honours it.
bool IsSyncSetting(std::string_view key);

/// What `--catalog` and `--database` stand for. Either may be empty.
Result<StringMap> SettingsOfCatalog(const std::string& catalog, const std::string& database);

/// None if sync is off. Refuses, by name, what parka cannot do.
Result<std::vector<CatalogKind>> CatalogsOf(const Settings& settings);
bool SyncsToGlue(const Settings& settings);

}  // namespace parka
