// What a new table's properties are.

#include <arrow/api.h>
#include <fmt/ranges.h>

#include "engine/table_shape.h"
#include "merge/merge_rule.h"

namespace parka {
namespace {

constexpr std::string_view kPayloadPackage = "org.apache.hudi.common.model.";
constexpr std::string_view kCustomMergerStrategy = "1897ef5f-18bc-4557-939c-9d6a8afd1519";

// The listed fields as the schema spells them. A partition field may carry a kind: "day:timestamp".
Result<std::vector<std::string>> SpelledAsIn(const arrow::Schema& schema, std::string_view list,
                                             std::string_view role) {
  std::vector<std::string> fields = SplitList(list);
  for (std::string& field : fields) {
    const size_t colon = std::min(field.find(':'), field.size());
    const auto path = ResolveField(schema, SplitList(field.substr(0, colon), '.'));
    if (!path.ok()) {
      return Invalid("the {} column {} is not among the columns {}", role, field.substr(0, colon),
                     fmt::join(schema.field_names(), ", "));
    }
    field = path->dotted + field.substr(colon);
    if (std::ranges::count(fields, field) > 1) {
      return Invalid("the {} column {} is named twice", role, field);
    }
  }
  return fields;
}

void PutList(StringMap& properties, const char* key, const std::vector<std::string>& items) {
  if (!items.empty()) properties[key] = fmt::format("{}", fmt::join(items, ","));
}

Status AddKeyProperties(const Settings& settings, const arrow::Schema& schema, TableVersion version,
                        StringMap& properties) {
  KeySpec keys;
  PARKA_ASSIGN(
      keys.key_fields,
      SpelledAsIn(schema, settings.Text("hoodie.datasource.write.recordkey.field"), "key"));
  PARKA_ASSIGN(keys.partition_fields,
               SpelledAsIn(schema, settings.Text("hoodie.datasource.write.partitionpath.field"),
                           "partition"));
  PutList(properties, "hoodie.table.recordkey.fields", keys.key_fields);
  keys.type = InferKeyGeneratorType(keys);
  if (const auto named = settings.Text("hoodie.datasource.write.keygenerator.class");
      !named.empty()) {
    PARKA_ASSIGN(keys.type, ParseKeyGeneratorType(named));
  }
  if (version.stores_key_kinds()) {
    properties["hoodie.table.keygenerator.type"] = TypeName(keys.type);
    PutList(properties, "hoodie.table.partition.fields", keys.partition_fields);
  } else {
    // Hudi 0.x refuses to write if this list has the fields' kinds, so they go beside it.
    PutList(properties, "hoodie.table.partition.fields", PartitionFieldNames(keys));
    if (keys.type == KeyGeneratorType::kCustom) {
      PutList(properties, "hoodie.datasource.write.partitionpath.field", keys.partition_fields);
    }
    properties["hoodie.table.keygenerator.class"] = ClassName(keys.type);
  }
  for (const char* key : {"hoodie.datasource.write.hive_style_partitioning",
                          "hoodie.datasource.write.partitionpath.urlencode"}) {
    properties[key] = settings.Text(key);
  }
  for (const auto& [key, value] : settings.given()) {
    if (key.starts_with("hoodie.keygen.") || key.ends_with("logical.timestamp.enabled") ||
        key.ends_with("separated.date.partitioning") || key.ends_with("keygenerator.encoding")) {
      properties[key] = value;
    }
  }
  return Status::OK();
}

// The payload class that the settings ask for, if need be by way of its behaviour.
Result<std::string> PayloadClassFor(const Settings& settings, TableVersion version,
                                    bool event_time) {
  const std::string given = settings.Text("hoodie.datasource.write.payload.class");
  const std::string partial = settings.Text("hoodie.table.partial.update.mode");
  if (!given.empty() || version.spells_out_payloads()) return given;
  if (partial == "FILL_UNAVAILABLE") return Unsupported("{} needs table version 9", partial);
  const char* plain = event_time ? "DefaultHoodieRecordPayload" : "OverwriteWithLatestAvroPayload";
  const char* filling =
      event_time ? "PartialUpdateAvroPayload" : "OverwriteNonDefaultsWithLatestAvroPayload";
  return fmt::format("{}{}", kPayloadPackage, partial.empty() ? plain : filling);
}

Status AddMergeProperties(const Settings& settings, const arrow::Schema& schema,
                          TableVersion version, StringMap& properties) {
  const std::string mode = settings.Text("hoodie.record.merge.mode");
  std::string ordering = settings.Text("hoodie.table.ordering.fields");
  std::string strategy = settings.Text("hoodie.record.merge.strategy.id");
  const auto mergers =
      MergersWithOwnRule(settings.Text("hoodie.datasource.write.record.merger.impls"));
  const BuiltInMerger* merger = mergers.empty() ? nullptr : FindBuiltInMerger(mergers[0]);
  const bool is_users_strategy = NamesMergerClass(strategy);
  const bool by_merger_class =
      is_users_strategy || (!mergers.empty() && (merger == nullptr || !merger->is_plain));

  bool event_time = !ordering.empty() && strategy != kCommitTimeStrategy;
  if (merger != nullptr) event_time = merger->event_time;
  if (!mode.empty() && mode != "CUSTOM") event_time = mode == "EVENT_TIME_ORDERING";
  PARKA_ASSIGN(const std::string payload, PayloadClassFor(settings, version, event_time));
  const BuiltInMerger* built_in = FindBuiltInMerger(payload);
  if (built_in != nullptr) event_time = built_in->event_time;
  if (built_in != nullptr && !built_in->ordering_fields.empty())
    ordering = built_in->ordering_fields;
  // Version 9 spells out in properties what older ones leave to a payload class.
  const bool is_mapped =
      built_in != nullptr &&
      (built_in->is_plain || (version.spells_out_payloads() && !built_in->earlier_wins_ties));
  const bool by_payload = !payload.empty() && !is_mapped;
  if (mode == "CUSTOM" && !by_merger_class && !by_payload && built_in == nullptr &&
      merger == nullptr) {
    return Usage("the CUSTOM merge mode needs a payload class, a merger class or a strategy id");
  }

  const char* by_time = event_time ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING";
  const bool is_custom = by_merger_class || by_payload;
  properties["hoodie.record.merge.mode"] = is_custom ? "CUSTOM" : by_time;
  if (!is_users_strategy) strategy = event_time ? kEventTimeStrategy : kCommitTimeStrategy;
  if (by_payload && !by_merger_class) strategy = kPayloadStrategy;
  if (by_merger_class && !is_users_strategy) strategy = kCustomMergerStrategy;
  if (!version.stores_merge_mode()) {
    properties["hoodie.compaction.record.merger.strategy"] =
        by_merger_class ? strategy : kEventTimeStrategy;
  } else if (!version.spells_out_payloads() || is_custom) {
    properties["hoodie.record.merge.strategy.id"] = strategy;
  }
  if (!version.spells_out_payloads() || by_payload) {
    properties["hoodie.compaction.payload.class"] = payload;
  } else if (built_in != nullptr) {
    properties["hoodie.table.legacy.payload.class"] = payload;
    SpellOutMerging(*built_in, properties);
  }
  for (const auto& [key, value] : settings.given()) {
    if (key.starts_with("hoodie.payload.delete.") || key.ends_with("update.unavailable.value")) {
      properties[std::string(kMergePropertyPrefix) + key] = value;
    } else if (key.starts_with(kMergePropertyPrefix) ||
               (version.spells_out_payloads() && key == "hoodie.table.partial.update.mode")) {
      properties[key] = value;
    }
  }

  PARKA_ASSIGN(auto fields, SpelledAsIn(schema, ordering, "ordering"));
  if (fields.size() > 1 && !version.spells_out_payloads()) {
    if (built_in == nullptr || built_in->ordering_fields.empty()) {
      return Unsupported("several ordering fields need table version 9");
    }
    fields.resize(1);
  }
  // Hudi 0.x knows no modes, and orders log records by any precombine field that it finds. Under
  // version 9's name it finds none.
  const bool hides_from_0x =
      version.is_open_to_hudi_0x() && !event_time && !by_merger_class && built_in != nullptr;
  PutList(properties,
          version.spells_out_payloads() || hides_from_0x ? "hoodie.table.ordering.fields"
                                                         : "hoodie.table.precombine.field",
          fields);
  // A job of 0.x with such a payload class still takes the greatest value among a batch's rows.
  const bool names_payload = !settings.Text("hoodie.datasource.write.payload.class").empty();
  if (hides_from_0x && names_payload && mode.empty() && !fields.empty())
    properties[kOrdersBatchesProperty] = "true";
  return Status::OK();
}

}  // namespace

std::string TableNameFor(const Settings& settings, std::string_view root) {
  const std::string given = settings.Text("hoodie.table.name");
  return given.empty() ? std::string(BaseName(root)) : given;
}

Result<TableConfig> DraftTableConfig(const Settings& settings, const std::string& name,
                                     const TableSchema& schema) {
  const std::string version_text = settings.Text("hoodie.write.table.version");
  const TableVersion version(version_text[0] - '0');
  StringMap properties = {
      {"hoodie.table.name", name},
      {"hoodie.table.type", settings.Text("hoodie.datasource.write.table.type")},
      {"hoodie.table.version", version_text},
      {"hoodie.table.create.schema", schema.json},
      {"hoodie.table.timeline.timezone", settings.Text("hoodie.table.timeline.timezone")},
      {"hoodie.timeline.layout.version", version.has_timeline_folder() ? "2" : "1"},
      {"hoodie.archivelog.folder", version.has_lsm_history() ? "history" : "archived"},
      {"hoodie.datasource.write.drop.partition.columns", "false"},
  };
  if (version.has_timeline_folder()) {
    properties["hoodie.table.initial.version"] = version_text;
    properties["hoodie.timeline.path"] = "timeline";
    properties["hoodie.timeline.history.path"] = "history";
  }
  if (version.stores_table_format()) properties["hoodie.table.format"] = "native";
  for (const char* key :
       {"hoodie.database.name", "hoodie.populate.meta.fields", "hoodie.table.cdc.enabled",
        "hoodie.datasource.write.drop.partition.columns",
        "hoodie.partition.metafile.use.base.format",
        "hoodie.table.cdc.supplemental.logging.mode"}) {
    if (settings.Has(key)) properties[key] = settings.Text(key);
  }
  PARKA_TRY(AddKeyProperties(settings, *schema.arrow, version, properties));
  PARKA_TRY(AddMergeProperties(settings, *schema.arrow, version, properties));
  PARKA_ASSIGN(TableConfig config, ParseTableConfig(std::move(properties)));
  if (!config.populate_meta_fields && !config.cdc_mode.empty()) {
    return Unsupported("change data capture needs the meta columns");
  }

  // A table that no write could use should not come to exist.
  const MergeSpec merge = ResolveMergeSpec(config, settings);
  PARKA_TRY(CheckAgreement(settings, config, merge));
  PARKA_TRY(MergeRule::Bind(merge, schema.arrow));
  PARKA_TRY(KeyGenerator::Compile(config.keys, *schema.arrow));
  return config;
}

}  // namespace parka
