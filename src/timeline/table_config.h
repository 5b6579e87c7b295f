// hoodie.properties, which says what kind of table this is.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "keys/key_generator.h"
#include "parka/options.h"
#include "storage/storage.h"
#include "timeline/instant_time.h"
#include "timeline/table_version.h"

namespace parka {

inline constexpr const char* kPropertiesPath = ".hoodie/hoodie.properties";

struct TableConfig {
  StringMap properties;

  std::string name;
  TableType type = TableType::kCopyOnWrite;
  TableVersion version{9};
  TimelineZone zone = TimelineZone::kLocal;
  std::string timeline_folder;
  std::string history_folder;
  std::vector<std::string> ordering_fields;
  KeySpec keys;
  /// Why keys cannot be computed, such as a user's generator class. Reading needs none.
  Status keys_refusal;
  bool populate_meta_fields = true;
  bool drop_partition_columns = false;
  /// Reads give partition columns the values of a row's path, whatever its file holds.
  bool shows_path_values = false;
  /// OP_KEY_ONLY, DATA_BEFORE or DATA_BEFORE_AFTER; empty unless changes are captured.
  std::string cdc_mode;

  std::string Get(std::string_view key) const { return Lookup(properties, key); }
  bool IsTrue(std::string_view key) const { return EqualsIgnoreCase(Get(key), "true"); }
  /// Logs from before an upgrade keep their names.
  bool may_name_logs_by_slice() const;
  /// All else follows from the properties, and these from the settings.
  bool IsSameAs(const TableConfig& other) const {
    return properties == other.properties && zone == other.zone && keys == other.keys &&
           shows_path_values == other.shows_path_values;
  }
};

/// Version 0 if they name none.
TableVersion VersionIn(const StringMap& properties);

/// Refuses versions, formats and features that parka cannot read.
Result<TableConfig> ParseTableConfig(StringMap properties);

/// hoodie.properties or its backup, checked for damage alone.
Result<StringMap> LoadProperties(Storage& storage);
/// Empty if there is no table.
Result<std::optional<TableConfig>> LoadTableConfig(Storage& storage);
/// kNotFound if there is none.
Result<TableConfig> CurrentConfig(Storage& storage);

/// Refuses the versions before 6, naming the upgrade.
Status CheckVersionIsWritable(const TableConfig& config, const Storage& storage);

void AddChecksum(StringMap& properties);

/// Replaces the file, or changes some entries of it as it is now. Both need the table's lock.
Status SaveProperties(Storage& storage, const StringMap& properties);
Status UpdateTableProperties(Storage& storage, const StringMap& changes);

/// Lays out a new table. kAlreadyExists if another creator won.
Status CreateTableConfig(Storage& storage, const TableConfig& config);

}  // namespace parka
