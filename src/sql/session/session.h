// A SQL session: its settings, its views, DuckDB, and the tables that it opens on the engine.

#pragma once

#include <fmt/ranges.h>

#include <set>

#include "engine/engine.h"
#include "sql/engine/database.h"
#include "sql/session/errors.h"
#include "sql/session/job_script.h"
#include "sql/session/warehouse.h"
#include "sql/syntax/statement.h"
#include "sql/translate/value.h"

namespace parka::sql {

/// A table under the settings of one statement.
struct OpenedTable {
  TableEntry entry;
  std::shared_ptr<TableHandle> handle;
  TableDraft target;

  /// TBLPROPERTIES: the table's own settings, and the rest as the warehouse has them.
  StringMap properties() const;
};

/// Whether the table keeps a property itself, so that it binds every writer.
bool IsKeptByTable(const TableConfig& config, const std::string& name, const std::string& value);

/// What lasts from one statement to the next. Calls throw.
class Session {
 public:
  /// With a catalog, a null warehouse stands for each database's location, or else for ".".
  Session(StoragePtr warehouse, const Options& options, Engine& engine = Engine::OfProcess());

  Warehouse& warehouse() { return *warehouse_; }
  /// They wait until a statement has done all the rest.
  DueSyncs& syncs() { return *syncs_; }
  /// With its threads and memory filled in.
  const Options& options() const { return options_; }
  std::map<std::string, CreateView>& views() { return views_; }
  /// Rows that the caller has given a table's name, in lower case.
  std::map<std::string, ScanSource>& inputs() { return inputs_; }
  /// The columns of those that were inferred from text, and what the last query over them gave.
  /// Their cells cannot be read again, so `respelled_cells` finds the column's name.
  Names inferred_inputs;
  Columns transformed;
  /// The rows that pipes have given, by path. They cannot be read again.
  std::map<std::string, Selection>& pipes() { return pipes_; }
  JobScript& script() { return script_; }
  Host& host() const { return engine_.host(); }
  /// The limit for DuckDB and the tables together.
  int64_t memory_limit() const { return options_.memory_bytes; }
  /// Started on first use.
  Database& database();
  /// Follows each statement. Only its unread rows then count against the shared memory.
  void EndStatement() { statement_.reset(); }
  /// Lets go of what the last statement held.
  void Reset();
  /// The same after a conflict, when the statement's source is still needed.
  void ResetAttempt();
  void Warn(const std::string& message) const;

  const StringMap& settings() const { return settings_; }
  void Set(const std::string& key, const std::optional<std::string>& value);
  /// Empty unless it is SET.
  std::string time_zone() const;
  /// What is SET, over a table's properties.
  StringMap SettingsOver(const StringMap& properties) const;
  /// Those of TBLPROPERTIES that are parka's settings, checked and under their current names.
  StringMap TableSettingsIn(const StringMap& properties);
  /// Those of `settings` that the table layer takes, checked and under their current names.
  StringMap CoreSettings(const StringMap& settings);

  OpenedTable OpenForReading(const TableEntry& entry);
  /// `forced` outranks what is SET. Refuses settings that would merge rows another way.
  OpenedTable OpenForWriting(const TableEntry& entry, const StringMap& forced = {});
  std::shared_ptr<TableHandle> MakeHandle(const std::string& location,
                                          const StringMap& core_settings, bool creates = false);

 private:
  OpenedTable Open(const TableEntry& entry, const StringMap& settings);

  Engine& engine_;
  const std::shared_ptr<DueSyncs> syncs_ = std::make_shared<DueSyncs>();
  std::unique_ptr<Warehouse> warehouse_;
  Options options_;
  StringMap settings_;
  /// The `hoodie.` keys among them that only stand for a `spark.hoodie.` key.
  std::set<std::string> implied_;
  std::map<std::string, CreateView> views_;
  std::map<std::string, ScanSource> inputs_;
  std::map<std::string, Selection> pipes_;
  std::shared_ptr<Database> database_;
  std::shared_ptr<void> statement_;
  std::set<std::string> warned_;
  JobScript script_;
};

/// Whether a setting, under its current name, is fixed when a table is created.
bool IsShapeSetting(std::string_view key);

}  // namespace parka::sql
