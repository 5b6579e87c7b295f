#include "sql/session/session.h"

#include <array>

#include "sql/session/catalog_warehouse.h"
#include "sql/session/spark_settings.h"
#include "sql/session/sql_words.h"
#include "types/spark_calendar.h"

namespace parka::sql {
namespace {

constexpr std::string_view kTimeZone = "spark.sql.session.timeZone";

// Statements read these themselves.
constexpr auto kStatementSettings = std::to_array<std::string_view>(
    {"hoodie.sql.", "hoodie.spark.sql.", "hoodie.datasource.write.operation",
     "hoodie.datasource.overwrite.mode", kJobSettings});

// These belong to a name and not to its table: two names may read one table in different ways.
constexpr auto kReadSettings = std::to_array<std::string_view>(
    {"hoodie.query.as.ro.table", "hoodie.datasource.query.type", "hoodie.datasource.merge.type"});

// A script may SET these for the tables that it creates, and still write to others.
constexpr auto kLayoutSettings = std::to_array<std::string_view>(
    {"hoodie.table.name", "hoodie.database.name", "hoodie.write.table.version", "hoodie.populate.",
     "hoodie.table.timeline.", "hoodie.table.cdc.", "hoodie.datasource.write.table.type",
     "hoodie.datasource.write.hive_style", "hoodie.datasource.write.partitionpath.urlencode"});

constexpr auto kIdentitySettings = std::to_array<std::string_view>(
    {"hoodie.table.", "hoodie.record.merge.", "hoodie.payload.", "hoodie.write.partial.",
     "hoodie.datasource.write.recordkey.", "hoodie.datasource.write.partitionpath.",
     "hoodie.datasource.write.keygenerator.class", "hoodie.datasource.write.slash.",
     "hoodie.datasource.write.payload."});

bool HasPrefixIn(std::string_view key, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return key.starts_with(prefix); });
}

}  // namespace

bool IsKeptByTable(const TableConfig& config, const std::string& name, const std::string& value) {
  const std::string key = Settings::CurrentName(name);
  return Settings::IsKnown(key) && !HasPrefixIn(key, kReadSettings) &&
         IsStorable(config, key, value);
}

StringMap OpenedTable::properties() const {
  StringMap all = target.next.values;
  for (const auto& [name, value] : entry.properties) {
    if (!IsKeptByTable(target.config(), name, value)) all.emplace(name, value);
  }
  return all;
}

bool IsShapeSetting(std::string_view key) {
  return HasPrefixIn(key, kLayoutSettings) || HasPrefixIn(key, kIdentitySettings);
}

Session::Session(StoragePtr warehouse, const Options& options, Engine& engine)
    : engine_(engine), options_(options) {
  const RuntimePtr runtime = Must(engine.RuntimeFor(options));
  const bool follows_databases = !warehouse;
  if (!warehouse) warehouse = Must(OpenStorage("."));
  if (options.catalog.empty()) {
    warehouse_ = std::make_unique<Warehouse>(std::move(warehouse), engine);
  } else {
    warehouse_ = std::make_unique<CatalogWarehouse>(std::move(warehouse), engine, options, runtime,
                                                    follows_databases, syncs_);
  }
  if (!options.database.empty()) warehouse_->Use({{options.database}});
  if (options.on_warning) {
    options_.on_warning = [warn = options.on_warning](const auto& text) { warn(InSqlWords(text)); };
  }
  options_.catalog.clear();
  options_.database.clear();
  options_.threads = runtime->executor->threads();
  options_.spill_folder = runtime->spill_folder;
  options_.memory_bytes = runtime->memory->limit();
  options_.settings.clear();
  for (const auto& [key, value] : options.settings) Set(key, value);
}

Database& Session::database() {
  if (!database_) {
    database_ = Must(Database::Open(*Must(engine_.RuntimeFor(options_))));
    if (!time_zone().empty()) Must(database_->SetTimeZone(time_zone()));
  }
  if (!statement_) statement_ = database_->CountStatement();
  return *database_;
}

void Session::Reset() {
  if (database_) Must(database_->Execute("DROP TABLE IF EXISTS merge_source"));
  ResetAttempt();
}

void Session::ResetAttempt() {
  if (!database_) return;
  Must(database_->Execute("DROP TABLE IF EXISTS merge_changes"));
  database_->scans().Clear();
}

void Session::Warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

std::string Session::time_zone() const { return Lookup(settings_, kTimeZone); }

void Session::Set(const std::string& key, const std::optional<std::string>& value) {
  const std::string name = key.starts_with("spark.hoodie.") ? key.substr(key.find('.') + 1) : key;
  if (value) {
    CheckSparkSetting(name, *value);
    CheckJobSetting(name, *value);
    CoreSettings({{name, *value}});
  }
  if (key == kTimeZone) {
    const std::string zone = value.value_or("UTC");
    if (!spark::Zone::Find(zone))
      Must(Invalid("there is no time zone '{}'; write it as +05:30 or Asia/Kolkata", zone));
    if (database_) Must(database_->SetTimeZone(zone));
  }
  if (implied_.erase(name) > 0) settings_.erase(name);
  settings_.erase(key);
  if (value && !Settings::IsSecret(name)) settings_[key] = *value;
  // As in Hudi, the key without the prefix outranks the one with it.
  const auto prefixed = settings_.find("spark." + name);
  if (name.starts_with("hoodie.") && prefixed != settings_.end() &&
      settings_.emplace(name, prefixed->second).second) {
    implied_.insert(name);
  }
}

StringMap Session::SettingsOver(const StringMap& properties) const {
  StringMap settings = settings_;
  settings.insert(properties.begin(), properties.end());
  return settings;
}

StringMap Session::CoreSettings(const StringMap& settings) {
  StringMap wanted = settings;
  std::erase_if(wanted,
                [](const auto& entry) { return HasPrefixIn(entry.first, kStatementSettings); });
  return TableSettingsIn(wanted);
}

StringMap Session::TableSettingsIn(const StringMap& properties) {
  StringMap wanted = properties;
  std::erase_if(wanted, [](const auto& entry) {
    return (!entry.first.starts_with("hoodie.") && !entry.first.starts_with("parka.")) ||
           HasPrefixIn(entry.first, kReadSettings);
  });
  return Must(Settings::Parse(wanted,
                              [&](const std::string& message) {
                                if (warned_.insert(message).second) Warn(message);
                              }))
      .given();
}

std::shared_ptr<TableHandle> Session::MakeHandle(const std::string& location,
                                                 const StringMap& core_settings, bool creates) {
  Options options = options_;
  options.settings = {core_settings.begin(), core_settings.end()};
  auto handle = Must(engine_.Open(location, options, creates));
  handle->LeaveSyncsTo(syncs_);
  return handle;
}

OpenedTable Session::Open(const TableEntry& entry, const StringMap& settings) {
  const auto handle = MakeHandle(entry.location, settings);
  // A warehouse of the first release holds settings that now belong to the table. Those of sync
  // were unknown when they were stored, and stay without effect.
  StringMap inherited = entry.properties;
  std::erase_if(inherited, [](const auto& property) { return IsSyncSetting(property.first); });
  inherited = TableSettingsIn(inherited);
  inherited.insert(entry.sync.begin(), entry.sync.end());
  handle->Inherit(std::move(inherited));
  return {entry, handle, Must(handle->Load())};
}

OpenedTable Session::OpenForReading(const TableEntry& entry) {
  StringMap settings = CoreSettings(settings_);
  std::erase_if(settings, [](const auto& setting) {
    return IsShapeSetting(setting.first) || setting.first.find("index.") != std::string::npos;
  });
  return Open(entry, settings);
}

OpenedTable Session::OpenForWriting(const TableEntry& entry, const StringMap& forced) {
  StringMap settings = CoreSettings(forced);
  for (const auto& [key, value] : CoreSettings(settings_)) {
    if (!HasPrefixIn(key, kLayoutSettings)) settings.emplace(key, value);
  }
  return Open(entry, settings);
}

}  // namespace parka::sql
