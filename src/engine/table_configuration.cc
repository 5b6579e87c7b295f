// Showing and changing a table's settings, and adopting the table of a Spark job.

#include <arrow/api.h>

#include "catalog/sync_settings.h"
#include "conventions/key_text.h"
#include "conventions/retention.h"
#include "engine/job_defaults.h"
#include "engine/table_handle.h"
#include "engine/table_shape.h"
#include "locate/buckets.h"
#include "metadata/index_catalog.h"
#include "parka/table.h"
#include "services/cleaning.h"
#include "txn/locked_timeline.h"

namespace parka {
namespace {

constexpr const char* kCdcSwitch = "hoodie.table.cdc.enabled";
constexpr const char* kCdcMode = "hoodie.table.cdc.supplemental.logging.mode";

// Why a convention of another job's table has no value, or "".
std::string WhyUnknown(const TableDraft& target, std::string_view key) {
  if (key == kJvmZoneSetting && !target.config().zone.is_certain) {
    return "the timeline's files do not show it, so a commit takes a time that no clock is behind";
  }
  if (key == kJvmZoneSetting && !target.config().keys.rivals.empty()) {
    return "the stored rows fit several zones, so a row that depends on it is refused";
  }
  if (key == kIndexTypeSetting && !target.Knows(key)) {
    return "a write in which a key changes partition is refused";
  }
  if (key == kPayloadSetting && target.merge.is_rule_in_doubt) {
    return "a write of a row that is older than the stored one is refused";
  }
  const bool is_retention = key == "hoodie.clean.policy" || key == "hoodie.clean.commits.retained";
  return is_retention && !KnowsRetention(target) ? "nothing is cleaned or archived" : "";
}

SettingInfo Describe(const TableDraft& target, const Settings& given, const std::string& key) {
  const TableConfig& config = target.config();
  const bool is_set = target.settings.Has(key);
  SettingInfo info{key, target.settings.Text(key), "default"};
  if (key == "hoodie.clean.policy") info.value = CleanPolicyOf(target.settings);
  if (key == kClockSkewSetting) info.value = std::to_string(ClockSkewMs(target));
  std::vector<std::string> spellings = {key};
  const auto catalog = SettingCatalog();
  if (const auto spec = std::ranges::find(catalog, key, &SettingSpec::key); spec != catalog.end()) {
    std::ranges::copy(SplitList(spec->aliases), std::back_inserter(spellings));
  }
  const auto property = std::ranges::find_if(
      spellings, [&](const std::string& name) { return !config.Get(name).empty(); });

  if (given.Has(key)) {
    info.origin = "this command";
  } else if (const std::string why = WhyUnknown(target, key); !why.empty()) {
    info = {key, "", "unknown: " + why};
  } else if (target.evidence.contains(key)) {
    if (!is_set && key == kJvmZoneSetting) info.value = config.zone.name;
    info.origin = Lookup(target.evidence, key);
  } else if (target.next.values.contains(key)) {
    const std::string origin = Lookup(target.next.origins, key);
    info.origin = origin.empty() ? "given when the table was created or first written" : origin;
  } else if (const std::string index = IndexSwitchedBy(key); !index.empty()) {
    const IndexCatalog indexes =
        IndexCatalog::Load(target.storage(), config).ValueOr(IndexCatalog::ListedIn(config));
    const bool is_other_kind = index == kRecordIndex && indexes.has_partitioned_record_index() !=
                                                            (key.find(".level.") != key.npos);
    info = {key, indexes.All().contains(index) && !is_other_kind ? "true" : "false",
            "hoodie.properties"};
  } else if (property != spellings.end()) {
    info = {key, config.Get(*property), "hoodie.properties"};
  } else if (key == "hoodie.table.timeline.timezone") {
    info.value = "LOCAL";
  }
  return info;
}

// What the rows that a write leaves depend on, where Hudi does not store it.
std::vector<SettingInfo> Conventions(const TableDraft& target, const Settings& given) {
  std::set<std::string> keys = {kIndexTypeSetting, "hoodie.clean.policy"};
  keys.insert(kRetentionSettings.at(CleanPolicyOf(target.settings)));
  if (target.config().zone.is_local || !target.config().keys.rivals.empty()) {
    keys.insert(kJvmZoneSetting);
  }
  if (LeavesMergingToJob(target.config()) && !target.config().ordering_fields.empty()) {
    keys.insert(kPayloadSetting);
  }
  for (const auto& [key, value] : target.next.values) keys.insert(key);
  for (const auto& [key, evidence] : target.evidence) keys.insert(key);
  std::vector<SettingInfo> conventions;
  conventions.reserve(keys.size());
  for (const std::string& key : keys) conventions.push_back(Describe(target, given, key));
  return conventions;
}

Status CommitSettings(const TableHandle& handle) {
  const WriteRequest request{
      .operation = Operation::kInsert,
      .extra_metadata = [](const Snapshot&) { return StringMap{{"parka.settings", "changed"}}; },
      .runs_services = false};
  PARKA_ASSIGN(const auto none, arrow::RecordBatchReader::Make({}, arrow::schema({})));
  return handle.Write(request, *none).status();
}

Result<std::string> KeyToUnset(const std::string& name, const TableConfig& config) {
  const std::string key = Settings::CurrentName(name);
  if (!Settings::IsKnown(key)) return Usage("there is no setting {}", name);
  if (IsShapeOf(config, key, "") || !IndexSwitchedBy(key).empty()) {
    return Invalid("{} is kept in hoodie.properties, and cannot be unset", key);
  }
  return key;
}

// Takes the settings of change data out of `set`. Hudi keeps them in hoodie.properties.
Result<StringMap> TakeCdcProperties(StringMap& set, const TableConfig& config) {
  const bool was_on = !config.cdc_mode.empty();
  const auto enabled = set.extract(kCdcSwitch);
  const auto mode = set.extract(kCdcMode);
  const bool is_on = enabled ? enabled.mapped() == "true" : was_on;
  // The mode stays with the table, because it tells how to read the change logs that there are.
  const std::string old_mode = was_on ? config.cdc_mode : ToUpper(config.Get(kCdcMode));
  if (mode && !old_mode.empty() && mode.mapped() != old_mode) {
    return Invalid("{} is given as {}, but the table logs changes as {}", kCdcMode, mode.mapped(),
                   old_mode);
  }
  if (mode && !is_on && old_mode.empty()) return Usage("{} needs {}=true", kCdcMode, kCdcSwitch);
  if (is_on == was_on) return StringMap();
  if (!config.populate_meta_fields)
    return Unsupported("change data capture needs the meta columns");
  const std::string kept = old_mode.empty() ? Settings().Text(kCdcMode) : old_mode;
  return StringMap{{kCdcSwitch, is_on ? "true" : "false"}, {kCdcMode, mode ? mode.mapped() : kept}};
}

Result<std::vector<SettingInfo>> AllSettings(const TableHandle& table) {
  PARKA_ASSIGN(TableDraft target, table.Load());
  if (!KnowsRetention(target)) {
    PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
    PARKA_TRY(FindRetention(target, *snapshot));
  }
  std::set<std::string> keys;
  for (const SettingSpec& spec : SettingCatalog()) keys.emplace(spec.key);
  for (const auto& [key, value] : target.settings.given()) keys.insert(key);
  std::vector<SettingInfo> settings;
  settings.reserve(keys.size());
  for (const std::string& key : keys) settings.push_back(Describe(target, table.settings(), key));
  for (const auto& [key, value] : target.config().keys.options) {
    if (!keys.contains(key)) settings.push_back({key, value, "hoodie.properties"});
  }
  return settings;
}

Result<std::vector<SettingInfo>> ChangeSettings(const TableHandle& table,
                                                const std::map<std::string, std::string>& set,
                                                const std::vector<std::string>& unset) {
  PARKA_ASSIGN(const TableDraft before, table.Load());
  std::string unknown;
  PARKA_ASSIGN(const Settings parsed,
               Settings::Parse({set.begin(), set.end()}, [&](const std::string& warning) {
                 unknown = warning.substr(warning.rfind(' ') + 1);
               }));
  if (!unknown.empty()) return Usage("there is no setting {}", unknown);
  SettingsRequest request{.set = parsed.given(), .origin = "set"};
  std::set<std::string> keys;
  for (const auto& [key, value] : request.set) {
    keys.insert(key);
    const std::string index = IndexSwitchedBy(key);
    if (value == "false" && !index.empty() && Describe(before, {}, key).value == "true") {
      return Invalid("to turn {} off, run `parka index --drop {}`", key,
                     index == kFilesIndex ? "all" : index);
    }
  }
  for (const std::string& name : unset) {
    PARKA_ASSIGN(request.unset.emplace_back(), KeyToUnset(name, before.config()));
    if (!keys.insert(request.unset.back()).second) return Usage("{} is given twice", name);
  }
  if (keys.empty()) return std::vector<SettingInfo>();
  PARKA_ASSIGN(const StringMap properties, TakeCdcProperties(request.set, before.config()));
  const Status committed = CommitSettings(*table.Changing(std::move(request)));
  if (!Is(committed, ErrorKind::kSyncFailed)) PARKA_TRY(committed);
  if (!properties.empty()) {
    PARKA_ASSIGN(const auto locked, LockedTimeline::Acquire(before));
    PARKA_TRY(UpdateTableProperties(before.storage(), properties));
  }
  PARKA_TRY(committed);
  PARKA_ASSIGN(std::vector<SettingInfo> settings, AllSettings(table));
  std::erase_if(settings, [&](const SettingInfo& info) { return !keys.contains(info.key); });
  return settings;
}

Result<std::vector<SettingInfo>> AdoptJob(const TableHandle& table,
                                          const std::map<std::string, std::string>& job_options,
                                          bool dry_run) {
  PARKA_ASSIGN(StringMap settings, SettingsOfJob(job_options, [&](const std::string& message) {
                 table.runtime()->Warn(message);
               }));
  const auto adopting =
      table.Changing({.set = std::move(settings), .origin = "the job's options", .adopts = true});
  PARKA_ASSIGN(const TableDraft target, adopting->LoadForWriting());
  if (!dry_run) PARKA_TRY(CommitSettings(*adopting));
  return Conventions(target, table.settings());
}

// The sync goes first, so that a catalog which cannot be reached is not remembered.
Result<std::vector<CatalogChange>> SyncInFull(const TableHandle& table, bool dry_run) {
  PARKA_ASSIGN(const TableDraft target, table.Load());
  PARKA_ASSIGN(const auto catalogs, CatalogsOf(target.settings));
  if (catalogs.empty()) {
    return Invalid("{} syncs to no catalog; name one with --catalog", target.storage().root());
  }
  PARKA_ASSIGN(auto changes, SyncCatalogs(target, {.full = true, .dry_run = dry_run}));
  const bool is_remembered = std::ranges::all_of(target.next.values, [&](const auto& one) {
    return !IsSyncSetting(one.first) || Lookup(target.stored.values, one.first) == one.second;
  });
  if (dry_run || is_remembered) return changes;
  const Status stored = CommitSettings(table);
  if (!Is(stored, ErrorKind::kUnsupported)) {
    PARKA_TRY(Annotate(stored, "the catalog is in line, but storing it with the table failed"));
  } else {
    table.runtime()->Warn("the table cannot remember its catalog: " + stored.message());
  }
  return changes;
}

}  // namespace

Result<std::vector<CatalogChange>> Table::Sync(bool dry_run) const {
  return GuardedResult([&] { return SyncInFull(*handle_, dry_run); });
}

Result<std::vector<std::string>> Table::SyncStatements() const {
  return handle_->Run(RegisteringStatements);
}

Result<std::vector<SettingInfo>> Table::Config() const {
  return GuardedResult([&] { return AllSettings(*handle_); });
}

Result<std::vector<SettingInfo>> Table::Configure(const std::map<std::string, std::string>& set,
                                                  const std::vector<std::string>& unset) const {
  return GuardedResult([&] { return ChangeSettings(*handle_, set, unset); });
}

Result<std::vector<SettingInfo>> Table::Adopt(const std::map<std::string, std::string>& job_options,
                                              bool dry_run) const {
  return GuardedResult([&] { return AdoptJob(*handle_, job_options, dry_run); });
}

}  // namespace parka
