// How options become settings, and must agree with an existing table.

#include <fmt/ranges.h>

#include "catalog/sync_settings.h"
#include "engine/table_shape.h"
#include "keys/partition_path.h"
#include "timeline/partition_listing.h"

namespace parka {
namespace {

std::string WithCommas(const std::vector<std::string>& items) {
  return fmt::format("{}", fmt::join(items, ","));
}

Status Contradiction(std::string_view name, std::string_view given, std::string_view stored) {
  return Invalid("{} is given as '{}', but the table has {}", name, given,
                 stored.empty() ? "none" : fmt::format("'{}'", stored));
}

Status CheckMergerClasses(const Settings& settings, const TableConfig& config,
                          const MergeSpec& merge) {
  const std::string mode = MergeModeOf(config, merge);
  const std::string payload = settings.Text("hoodie.datasource.write.payload.class");
  const std::string stored = std::max(config.Get("hoodie.compaction.payload.class"),
                                      config.Get("hoodie.table.legacy.payload.class"));
  if (const BuiltInMerger* given = FindBuiltInMerger(payload);
      !payload.empty() && payload != stored && !LeavesMergingToJob(config)) {
    const bool same = given != nullptr && mode != "CUSTOM" && given->partial == merge.partial &&
                      given->event_time == (mode == "EVENT_TIME_ORDERING") &&
                      !given->earlier_wins_ties &&
                      (given->delete_field.empty() || given->delete_field == merge.delete_field);
    if (!same) return Contradiction("the payload class", payload, stored.empty() ? mode : stored);
  }
  for (const auto& name :
       MergersWithOwnRule(settings.Text("hoodie.datasource.write.record.merger.impls"))) {
    if (mode != "CUSTOM" && FindBuiltInMerger(name) == nullptr) {
      return Contradiction("the record merger", name, mode);
    }
  }
  const std::string given_mode = settings.Text("hoodie.record.merge.mode");
  // Hudi turns its own payload classes into plain modes, and so does parka.
  const bool was_mapped =
      given_mode == "CUSTOM" &&
      (!stored.empty() || settings.Has("hoodie.datasource.write.record.merger.impls"));
  const bool by_payload =
      mode == "CUSTOM" && FindBuiltInMerger(stored) != nullptr &&
      FindBuiltInMerger(stored)->event_time == (given_mode == "EVENT_TIME_ORDERING");
  if (!given_mode.empty() && given_mode != mode && !was_mapped && !by_payload) {
    return Contradiction("hoodie.record.merge.mode", given_mode, mode);
  }
  return Status::OK();
}

}  // namespace

Result<Settings> SettingsOf(const Options& options, const Settings::Warn& warn) {
  PARKA_ASSIGN(const Settings given,
               Settings::Parse({options.settings.begin(), options.settings.end()}, warn));
  StringMap shape = {
      {"hoodie.datasource.write.recordkey.field", WithCommas(options.key)},
      {"hoodie.table.ordering.fields", WithCommas(options.order_by)},
      {"hoodie.datasource.write.partitionpath.field", WithCommas(options.partition_by)}};
  std::erase_if(shape, [](const auto& entry) { return entry.second.empty(); });
  if (options.type) {
    shape["hoodie.datasource.write.table.type"] =
        options.type == TableType::kCopyOnWrite ? "COPY_ON_WRITE" : "MERGE_ON_READ";
  }
  if (options.table_version)
    shape["hoodie.write.table.version"] = std::to_string(*options.table_version);
  for (const auto& [key, value] : shape) {
    if (given.Has(key) && !EqualsIgnoreCase(given.Text(key), value)) {
      return Usage("{} is given twice, as '{}' and '{}'", key, value, given.Text(key));
    }
  }
  PARKA_ASSIGN(StringMap catalog, SettingsOfCatalog(options.catalog, options.database));
  shape.merge(catalog);
  PARKA_ASSIGN(const Settings from_fields, Settings::Parse(shape, warn));
  return from_fields.Over(given);
}

std::string MergeModeOf(const TableConfig& config, const MergeSpec& merge) {
  if (std::string stored = StoredMergeMode(config); !stored.empty()) return stored;
  const BuiltInMerger* payload = FindBuiltInMerger(config.Get("hoodie.compaction.payload.class"));
  if (merge.combines() || !merge.refusal.ok() || (payload != nullptr && !payload->is_plain)) {
    return "CUSTOM";
  }
  const bool event_time = merge.ordering_fields.empty() ? payload != nullptr && payload->event_time
                                                        : !merge.orders_changes_only;
  return event_time ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING";
}

Status CheckAgreement(const Settings& settings, const TableConfig& config, const MergeSpec& merge) {
  struct Stored {
    std::string_view key;
    std::string value;
    std::string_view flag = {};
  };
  const auto text = [](bool value) { return value ? "true" : "false"; };
  KeySpec keys = config.keys;
  AdoptPartitionKinds(keys, settings.Text("hoodie.datasource.write.partitionpath.field"));
  const bool has_kinds =
      settings.Text("hoodie.datasource.write.partitionpath.field").find(':') != std::string::npos;
  const bool fills = merge.partial == PartialUpdates::kFillUnavailable;
  const char* partial = fills ? "FILL_UNAVAILABLE" : "IGNORE_DEFAULTS";
  std::vector<Stored> stored = {
      {"hoodie.datasource.write.recordkey.field", WithCommas(keys.key_fields), "--key"},
      {"hoodie.datasource.write.partitionpath.field",
       WithCommas(has_kinds ? keys.partition_fields : PartitionFieldNames(keys)), "--partition-by"},
      {"hoodie.table.ordering.fields", WithCommas(config.ordering_fields), "--order-by"},
      {"hoodie.datasource.write.table.type",
       config.type == TableType::kCopyOnWrite ? "COPY_ON_WRITE" : "MERGE_ON_READ", "--type"},
      {"hoodie.write.table.version", std::to_string(config.version.number()), "--table-version"},
      {"hoodie.table.name", config.name},
      {"hoodie.datasource.write.hive_style_partitioning", text(keys.hive_style)},
      {"hoodie.datasource.write.partitionpath.urlencode", text(keys.url_encode)},
      {"hoodie.datasource.write.slash.separated.date.partitioning",
       text(keys.slash_separated_dates)},
      {kBaseFormatMetadata, text(config.IsTrue(kBaseFormatMetadata))},
      {"hoodie.populate.meta.fields", text(config.populate_meta_fields)},
      {"hoodie.table.timeline.timezone", config.zone.is_local ? "LOCAL" : "UTC"},
      {"hoodie.table.cdc.enabled", text(!config.cdc_mode.empty())},
      {"hoodie.table.partial.update.mode", merge.partial == PartialUpdates::kNone ? "" : partial},
      {"hoodie.write.partial.update.unavailable.value", merge.unavailable_value},
      {"hoodie.payload.delete.field", merge.delete_field},
      {"hoodie.payload.delete.marker", merge.delete_marker},
  };
  // Hudi ignores a job's wish to drop them from a merge-on-read table, and stores false.
  if (config.type == TableType::kCopyOnWrite || config.drop_partition_columns) {
    stored.push_back(
        {"hoodie.datasource.write.drop.partition.columns", text(config.drop_partition_columns)});
  }
  if (!config.cdc_mode.empty()) {
    stored.push_back({"hoodie.table.cdc.supplemental.logging.mode", config.cdc_mode});
  }
  for (const auto& [key, value] : keys.options) stored.push_back({key, value});
  for (const auto& [key, value, flag] : stored) {
    if (settings.Has(key) && !EqualsIgnoreCase(WithCommas(SplitList(settings.Text(key))),
                                               WithCommas(SplitList(value)))) {
      return Contradiction(flag.empty() ? key : flag, settings.Text(key), value);
    }
  }
  if (const auto named = settings.Text("hoodie.datasource.write.keygenerator.class");
      !named.empty()) {
    PARKA_ASSIGN(const KeyGeneratorType type, ParseKeyGeneratorType(named));
    if (type != keys.type) return Contradiction("the key generator", named, TypeName(keys.type));
  }
  return CheckMergerClasses(settings, config, merge);
}

}  // namespace parka
