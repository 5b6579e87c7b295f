#include "timeline/table_settings.h"

#include "format/hudi/properties.h"
#include "keys/partition_path.h"
#include "timeline/history.h"
#include "timeline/timeline.h"

namespace parka {
namespace {

constexpr const char* kHasSettingsProperty = "parka.has.settings";
constexpr std::string_view kOriginPrefix = "parka.origin.";
constexpr std::string_view kStagedPrefix = "parka.staged.";
constexpr const char* kStagingInstant = "parka.staged.by";

constexpr std::pair<const char*, bool TableSettings::*> kSettingsNotes[] = {
    {"parka.created.table", &TableSettings::made_by_parka},
    {"parka.created.record.index", &TableSettings::record_index_by_parka},
    {"parka.commits.lag", &TableSettings::has_lagging_commits}};

StringMap EntriesOf(const TableSettings& settings) {
  StringMap entries = settings.values;
  for (const auto& [key, origin] : settings.origins) {
    entries[std::string(kOriginPrefix) + key] = origin;
  }
  for (const auto& [key, note] : kSettingsNotes) {
    if (settings.*note) entries[key] = "true";
  }
  return entries;
}

constexpr std::string_view kSettingsTitle =
    "This table's settings, down to End. Change them with `parka config`.";
constexpr std::string_view kSettingsEnd = "\n#End";

std::string SettingsText(const StringMap& entries) {
  return fmt::format("{}{}\n", FormatProperties(entries, kSettingsTitle), kSettingsEnd.substr(1));
}

// A file without the title, as of an earlier release, shows only a cut within a line.
bool EndsEarly(const std::string& text) {
  return !text.ends_with('\n') ||
         (text.find(kSettingsTitle) != text.npos && text.find(kSettingsEnd) == text.npos);
}

// Takes the entries with the prefix out, and returns them without it.
StringMap TakePrefixed(StringMap& entries, std::string_view prefix) {
  StringMap taken;
  std::erase_if(entries, [&](const auto& entry) {
    if (!entry.first.starts_with(prefix)) return false;
    taken[entry.first.substr(prefix.size())] = entry.second;
    return true;
  });
  return taken;
}

Result<bool> HasCompleted(Storage& storage, const TableConfig& config, const std::string& time) {
  PARKA_ASSIGN(const Timeline timeline, Timeline::Load(storage, config));
  if (const Instant* instant = timeline.Find(time)) return instant->is_completed();
  if (time > timeline.first_write()) return false;
  PARKA_ASSIGN(const std::vector<Instant> history, LoadHistory(storage, config));
  return std::ranges::count(history, time, &Instant::requested) > 0;
}

// For a table whose settings do not say. Of Hudi's writers, those that store the schema store no
// zone, and any that rewrites the file puts its own comment on top.
Result<bool> LooksMadeByParka(Storage& storage, const TableConfig& config) {
  if (!config.properties.contains("hoodie.table.create.schema") ||
      !config.properties.contains("hoodie.table.timeline.timezone") ||
      config.properties.contains("hoodie.table.base.file.format")) {
    return false;
  }
  PARKA_ASSIGN(const auto file, storage.ReadIfPresent(kPropertiesPath));
  return file && file->content.substr(0, file->content.find('\n')).ends_with("by parka");
}

}  // namespace

void TableSettings::Set(const std::string& key, const std::optional<std::string>& value,
                        std::string origin) {
  const auto known = values.find(key);
  if (known != values.end() && known->second == value && origins.contains(key)) return;
  values.erase(key);
  if (value) values[key] = *value;
  origins[key] = std::move(origin);
}

TableSettings TableSettings::Following(const TableSettings& current,
                                       const std::string& instant) const {
  TableSettings next{values, origins};
  for (auto& [key, origin] : next.origins) {
    if (origin != Lookup(current.origins, key)) origin += fmt::format(" (commit {})", instant);
  }
  for (const auto& [key, note] : kSettingsNotes) next.*note = this->*note || current.*note;
  return next;
}

Result<TableSettings> LoadTableSettings(Storage& storage, const TableConfig& config) {
  TableSettings settings;
  PARKA_ASSIGN(auto file, storage.ReadIfPresent(kSettingsPath));
  // It may have been read ahead, just before the table was created.
  if (!file && config.IsTrue(kHasSettingsProperty)) {
    PARKA_ASSIGN(file, storage.ReadIfPresent(kSettingsPath));
  }
  if (file) {
    const std::string path = storage.PathOf(kSettingsPath);
    if (EndsEarly(file->content)) return Corrupt("{} is damaged: it ends early", path);
    PARKA_ASSIGN(StringMap entries, InFile(ParseProperties(file->content), path));
    if (const auto instant = entries.extract(kStagingInstant)) {
      settings.needs_saving = true;
      StringMap staged = TakePrefixed(entries, kStagedPrefix);
      PARKA_ASSIGN(const bool landed, HasCompleted(storage, config, instant.mapped()));
      if (landed) entries = std::move(staged);
    }
    settings.origins = TakePrefixed(entries, kOriginPrefix);
    for (const auto& [key, note] : kSettingsNotes) settings.*note = entries.erase(key) > 0;
    const auto parsed = Settings::Parse(entries, nullptr);
    PARKA_TRY(Annotate(parsed.status(), path));
    settings.values = parsed->given();
  }
  if (!settings.made_by_parka) {
    PARKA_ASSIGN(settings.made_by_parka, LooksMadeByParka(storage, config));
    settings.needs_saving |= settings.made_by_parka;
  }
  if (!file && settings.made_by_parka && config.IsTrue(kHasSettingsProperty)) {
    return Corrupt(
        "{} is missing, and with it how this table is written; put it back, or to go on with the "
        "defaults, make it a file of one empty line",
        storage.PathOf(kSettingsPath));
  }
  return settings;
}

Status StageTableSettings(Storage& storage, const TableSettings& now, const TableSettings& next,
                          const std::string& instant) {
  StringMap entries = EntriesOf(now);
  for (const auto& [key, value] : EntriesOf(next))
    entries[std::string(kStagedPrefix) + key] = value;
  entries[kStagingInstant] = instant;
  return storage.Put(kSettingsPath, SettingsText(entries), Durability::kSynced);
}

Status SaveTableSettings(Storage& storage, const TableSettings& settings) {
  return storage.Put(kSettingsPath, SettingsText(EntriesOf(settings)), Durability::kSynced);
}

Status CreateTable(Storage& storage, const TableConfig& config, const TableSettings& settings) {
  const Status placed =
      storage.PutIfAbsent(kSettingsPath, SettingsText(EntriesOf(settings)), Durability::kSynced)
          .status();
  if (!Is(placed, ErrorKind::kAlreadyExists)) PARKA_TRY(placed);
  PARKA_TRY(CreateTableConfig(storage, config));
  // The file in the way was that of a creator who has lost, or died.
  return placed.ok() ? placed : SaveTableSettings(storage, settings);
}

void NoteSettingsFile(TableConfig& config) { config.properties[kHasSettingsProperty] = "true"; }

void ApplySettings(const Settings& settings, TableConfig& config) {
  constexpr std::string_view kBareKeys = "hoodie.write.complex.keygen.new.encoding";
  KeySpec& keys = config.keys;
  AdoptPartitionKinds(keys, settings.Text("hoodie.datasource.write.partitionpath.field"));
  for (const auto& [key, value] : settings.given()) {
    if (key.starts_with("hoodie.keygen.") || key == kLogicalTimestampsSetting ||
        key == kJvmZoneSetting || key == kKeyStyleSetting) {
      keys.options[key] = value;
    }
  }
  if (settings.Has(kBareKeys) && config.Get("hoodie.table.complex.keygenerator.encoding").empty()) {
    keys.prefix_single_field = !settings.Bool(kBareKeys);
  }
  config.shows_path_values = settings.Bool("parka.read.partition.from.path");
  if (config.zone.is_local && settings.Has(kJvmZoneSetting)) {
    config.zone = {.is_local = true, .name = settings.Text(kJvmZoneSetting), .is_certain = true};
  }
}

}  // namespace parka
