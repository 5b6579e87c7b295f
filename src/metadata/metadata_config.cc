#include "metadata/metadata_config.h"

namespace parka {

RecordLayout RecordLayoutOf(TableVersion version) {
  return {.release = version.has_index_versions() ? RecordLayout::kHudi11
                     : version.defines_indexes()  ? RecordLayout::kHudi10
                                                  : RecordLayout::kHudi014};
}

TableConfig MetadataConfigFor(const TableConfig& data) {
  const std::string version = std::to_string(data.version.number());
  TableConfig config{.name = data.name + "_metadata",
                     .type = TableType::kMergeOnRead,
                     .version = data.version,
                     .zone = data.zone};
  StringMap& properties = config.properties = {
      {"hoodie.table.name", config.name},
      {"hoodie.table.type", "MERGE_ON_READ"},
      {"hoodie.table.version", version},
      {"hoodie.table.base.file.format", "HFILE"},
      {"hoodie.table.recordkey.fields", "key"},
      {"hoodie.populate.meta.fields", "false"},
      {"hoodie.compaction.payload.class", "org.apache.hudi.metadata.HoodieMetadataPayload"},
      {"hoodie.datasource.write.drop.partition.columns", "false"}};
  if (EqualsIgnoreCase(data.Get("hoodie.table.timeline.timezone"), "UTC")) {
    properties["hoodie.table.timeline.timezone"] = "UTC";
  }
  if (data.version.has_timeline_folder()) {
    config.timeline_folder = ".hoodie/timeline";
    config.history_folder = ".hoodie/timeline/history";
    properties.insert({{"hoodie.table.initial.version", version},
                       {"hoodie.table.keygenerator.type", "HOODIE_TABLE_METADATA"},
                       {"hoodie.record.merge.mode", "CUSTOM"},
                       {"hoodie.record.merge.strategy.id", "00000000-0000-0000-0000-000000000000"},
                       {"hoodie.timeline.layout.version", "2"},
                       {"hoodie.timeline.path", "timeline"},
                       {"hoodie.timeline.history.path", "history"},
                       {"hoodie.archivelog.folder", "history"}});
  } else {
    config.timeline_folder = ".hoodie";
    config.history_folder = ".hoodie/archived";
    properties.insert(
        {{"hoodie.table.keygenerator.class",
          "org.apache.hudi.metadata.HoodieTableMetadataKeyGenerator"},
         {"hoodie.compaction.record.merger.strategy", "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5"},
         {"hoodie.timeline.layout.version", "1"},
         {"hoodie.archivelog.folder", "archived"}});
  }
  AddChecksum(properties);
  return config;
}

Status CheckMetadataConfig(Storage& storage) {
  PARKA_ASSIGN(const StringMap stored, LoadProperties(storage));
  // The checksum covers only the name. Every release writes these, in any order.
  for (const auto& [key, start] : {std::pair{"hoodie.table.type", "MERGE_ON_READ"},
                                   {"hoodie.table.base.file.format", "HFILE"},
                                   {"hoodie.table.recordkey.fields", "key"},
                                   {"hoodie.populate.meta.fields", ""},
                                   {"hoodie.timeline.layout.version", ""},
                                   {"hoodie.table.version", ""}}) {
    if (const std::string value = Lookup(stored, key); value.empty() || !value.starts_with(start)) {
      return Corrupt("{} is damaged: {} is missing or wrong", storage.PathOf(kPropertiesPath), key);
    }
  }
  return Status::OK();
}

}  // namespace parka
