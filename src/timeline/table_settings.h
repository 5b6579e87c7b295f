// The home of a table's settings, `.hoodie/parka.properties`, for all that Hudi does not store.

#pragma once

#include "base/settings.h"
#include "timeline/table_config.h"

namespace parka {

inline constexpr const char* kSettingsPath = ".hoodie/parka.properties";

struct TableSettings {
  /// Under their current names.
  StringMap values;
  /// What set or unset each one, unless that was the table's creation.
  StringMap origins;
  /// With no other job's options to find out, what is not set has parka's default.
  bool made_by_parka = false;
  /// The record index then tells nothing of the index that the table's job uses.
  bool record_index_by_parka = false;
  /// Some commit was made without knowing the timeline's zone, so its time is not a clock's.
  bool has_lagging_commits = false;
  /// The file lacks some of this, or holds a change whose commit was under way.
  bool needs_saving = false;

  void Set(const std::string& key, const std::optional<std::string>& value, std::string origin);
  /// These as they are stored by commit `instant`, in place of `current`.
  TableSettings Following(const TableSettings& current, const std::string& instant) const;
  bool operator==(const TableSettings&) const = default;
};

Result<TableSettings> LoadTableSettings(Storage& storage, const TableConfig& config);

// A change lands with its commit. It is first staged beside the settings in force, where it counts
// from the moment that `instant` completes, and then saved. Both calls need the table's lock.
Status StageTableSettings(Storage& storage, const TableSettings& now, const TableSettings& next,
                          const std::string& instant);
Status SaveTableSettings(Storage& storage, const TableSettings& settings);

/// Records in the properties of a new table that it has settings, so that their loss is noticed.
void NoteSettingsFile(TableConfig& config);
/// CreateTableConfig, such that the table is never seen without its settings.
Status CreateTable(Storage& storage, const TableConfig& config, const TableSettings& settings);

/// Completes the table's keys and zone with what Hudi leaves to each writer.
void ApplySettings(const Settings& settings, TableConfig& config);

}  // namespace parka
