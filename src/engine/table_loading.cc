#include "engine/table_loading.h"

#include <array>

#include "catalog/sync_settings.h"
#include "conventions/index_scope.h"
#include "conventions/jvm_zone.h"
#include "conventions/key_text.h"
#include "conventions/retention.h"
#include "engine/job_defaults.h"
#include "engine/table_shape.h"
#include "locate/buckets.h"
#include "metadata/index_catalog.h"
#include "services/archival.h"

namespace parka {
namespace {

constexpr std::string_view kMovesRows = "hoodie.simple.index.update.partition.path";
constexpr std::string_view kPartitionFields = "hoodie.datasource.write.partitionpath.field";

// A command that gave another value for itself would double or lose rows.
constexpr auto kFixedOnceGiven = std::to_array<std::string_view>(
    {kIndexTypeSetting, kMovesRows, kMovesIndexedRows, kBucketCount, kHashFields, kPayloadSetting});
constexpr auto kKeptFromCreation = std::to_array<std::string_view>(
    {"hoodie.write.lock.provider", "hoodie.write.lock.filesystem.", "hoodie.compact",
     "hoodie.cluster", "hoodie.layout.", "hoodie.clean.", "hoodie.archive.", "hoodie.keep.",
     "hoodie.write.concurrency.mode", "hoodie.metadata.compact.", "parka.compact.", "parka.join.",
     "parka.clean."});
constexpr auto kShapePrefixes = std::to_array<std::string_view>(
    {"hoodie.table.", "hoodie.database.name", "hoodie.write.table.version", "hoodie.populate.",
     "hoodie.record.merge.", "hoodie.payload.", "hoodie.write.partial.", "hoodie.partition.",
     "hoodie.datasource.write.table.type", "hoodie.datasource.write.hive_style",
     "hoodie.datasource.write.recordkey.", "hoodie.datasource.write.partitionpath.",
     "hoodie.datasource.write.keygenerator.class", "hoodie.datasource.write.slash.",
     "hoodie.datasource.write.drop.", "hoodie.datasource.write.payload."});

bool StartsWithAny(std::string_view key, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return key.starts_with(prefix); });
}

bool MustBeShared(std::string_view key) {
  return std::ranges::count(kFixedOnceGiven, key) > 0 || PlacesRows(key) ||
         key == kPartitionFields || key == "hoodie.datasource.write.record.merger.impls";
}

// A command that turns sync off, or forgives its failure, does so only for itself.
void RememberCatalog(const Settings& given, TableSettings& next, const std::string& origin) {
  if (given.Has(kSyncSwitch) ? !given.Bool(kSyncSwitch)
                             : Lookup(next.values, kSyncSwitch) != "true") {
    return;
  }
  for (const auto& [key, value] : given.given()) {
    if (IsSyncSetting(key) && key != kSyncForgives && Lookup(next.values, key) != value) {
      next.Set(key, value, origin);
    }
  }
}

// Index types of one scope find the same rows.
std::string MeaningOf(std::string_view key, const std::string& value) {
  if (key != kIndexTypeSetting || IndexType(value).is_bucket()) return value;
  return IndexType(value).is_global() ? "global" : "by partition";
}

Status ApplyRequest(const SettingsRequest& request, const TableConfig& config,
                    TableSettings& next) {
  const bool chose_catalog = next.values.contains(kSyncSwitch);
  for (const auto& [key, value] : request.inherited) {
    if (IsSyncSetting(key)) {
      if (!chose_catalog) next.Set(key, value, "the catalog of a SQL session");
    } else if (!next.origins.contains(key) && IsStorable(config, key, value)) {
      next.Set(key, value, "TBLPROPERTIES");
    }
  }
  for (const std::string& key : request.unset) next.Set(key, std::nullopt, request.origin);
  for (const auto& [key, value] : request.set) {
    if (IsStorable(config, key, value)) next.Set(key, value, request.origin);
  }
  RememberCatalog(request.given, next, "given to a command");
  for (const auto& [key, value] : request.given.given()) {
    if (!MustBeShared(key) || !IsStorable(config, key, value)) continue;
    const auto known = next.values.find(key);
    if (known == next.values.end() || std::ranges::count(kFixedOnceGiven, key) == 0) {
      if (Lookup(next.values, key) != value) next.Set(key, value, "given to a write");
    } else if (MeaningOf(key, value) != MeaningOf(key, known->second)) {
      return Invalid(
          "{} is given as {}, but this table is written with {}; `parka config` changes that", key,
          value, known->second);
    }
  }
  return Status::OK();
}

// Rows that were stored under the old index must be found under the new.
Status CheckIndexChange(const TableDraft& target, const Snapshot& snapshot) {
  const std::string type = Lookup(target.next.values, kIndexTypeSetting);
  if (!IndexType(type).is_global() ||
      IndexType(Lookup(target.stored.values, kIndexTypeSetting)).is_global()) {
    return Status::OK();
  }
  PARKA_ASSIGN(const std::string found, FindKeyInTwoPartitions(target.merge, snapshot));
  if (found.empty()) return Status::OK();
  return Invalid("{}={} takes keys to be unique in the table, but {}", kIndexTypeSetting, type,
                 found);
}

}  // namespace

bool IsShapeOf(const TableConfig& config, std::string_view key, std::string_view value) {
  // Hudi 0.x leaves these to each writer.
  if (key == kPayloadSetting) return !LeavesMergingToJob(config);
  if (key == kPartitionFields && !config.version.stores_key_kinds() &&
      config.Get(kPartitionFields).empty() && value.find(':') != std::string::npos) {
    return false;
  }
  const auto is_stored = [&](const auto& property) {
    const size_t at = property.first.find("keygen.timebased.");
    return property.first == key ||
           (at != std::string::npos && "hoodie." + property.first.substr(at) == key);
  };
  const bool spells_keys = key.starts_with("hoodie.keygen.") || key == kLogicalTimestampsSetting;
  return StartsWithAny(key, kShapePrefixes) ||
         (spells_keys && std::ranges::any_of(config.properties, is_stored));
}

std::string IndexSwitchedBy(std::string_view key) {
  static const StringMap indexes = {
      {"hoodie.metadata.enable", kFilesIndex},
      {"hoodie.metadata.index.column.stats.enable", kColumnStatsIndex},
      {"hoodie.metadata.index.partition.stats.enable", kPartitionStatsIndex},
      {"hoodie.metadata.index.bloom.filter.enable", kBloomFiltersIndex},
      {"hoodie.metadata.record.index.enable", kRecordIndex},
      {"hoodie.metadata.record.level.index.enable", kRecordIndex}};
  return Lookup(indexes, key);
}

bool IsStorable(const TableConfig& config, std::string_view key, std::string_view value) {
  return !IsShapeOf(config, key, value) && IndexSwitchedBy(key).empty();
}

TableSettings InitialSettings(const Settings& given, const TableConfig& config, bool keeps_all) {
  TableSettings settings{.made_by_parka = true};
  for (const auto& [key, value] : given.given()) {
    if (IsStorable(config, key, value) &&
        (keeps_all || MustBeShared(key) || StartsWithAny(key, kKeptFromCreation))) {
      settings.values[key] = value;
    }
  }
  RememberCatalog(given, settings, "");
  settings.origins.clear();
  settings.values.emplace(kRetainedDaysSetting, "7");
  if (IndexType(given).is_bucket()) {
    for (const std::string_view key : {kBucketCount, kHashFields}) {
      settings.values.emplace(key, given.Text(key));
    }
    // The releases that write version 6 by default hash their own way.
    if (config.version.is_open_to_hudi_0x()) settings.values.emplace(kBucketHashSetting, "0.X");
  }
  return settings;
}

Result<TableDraft> ResolveTarget(MetaClientPtr meta, TableSettings stored,
                                 const SettingsRequest& request) {
  const TableConfig as_stored = meta->config();
  TableDraft target{{.meta = std::move(meta), .stored = stored}, std::move(stored)};
  PARKA_TRY(ApplyRequest(request, as_stored, target.next));
  PARKA_ASSIGN(const Settings set, Settings::Parse(request.set, nullptr));
  PARKA_ASSIGN(const Settings kept, Settings::Parse(target.next.values, nullptr));
  const Settings said = request.given.Over(set);
  target.settings = said.Over(kept);
  target.merge = ResolveMergeSpec(as_stored, target.settings);
  PARKA_TRY(CheckAgreement(said, as_stored, target.merge));
  target.Rebind(as_stored);
  PARKA_TRY(FindTimelineZone(target, /*strict=*/request.adopts));
  PARKA_TRY(FindIndexType(target));
  return target;
}

Status PrepareForWriting(TableDraft& target, const Snapshot& snapshot,
                         const SettingsRequest& request) {
  PARKA_TRY(CatalogsOf(target.settings));
  if (request.adopts) {
    PARKA_TRY(ApplyJobDefaults(target, snapshot, request));
  } else {
    PARKA_TRY(FindRetention(target, snapshot));
  }
  if (!request.origin.empty()) {
    PARKA_TRY(CheckIndexChange(target, snapshot));
    PARKA_TRY(CheckArchivalLimits(target.settings));
  }
  PARKA_TRY(CheckKeyText(target, snapshot, request.adopts));
  return WeighIndexScope(target, snapshot);
}

}  // namespace parka
