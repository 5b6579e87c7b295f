#include "timeline/table_config.h"

#include <arrow/util/crc32.h>

#include <algorithm>

#include "format/hudi/properties.h"
#include "keys/partition_path.h"
#include "storage/parallel_io.h"

namespace parka {
namespace {

constexpr const char* kBackupPath = ".hoodie/hoodie.properties.backup";
constexpr const char* kChecksumKey = "hoodie.table.checksum";

// Hudi's checksum covers these two names and nothing else.
std::string Checksum(const StringMap& properties) {
  const std::string text =
      Lookup(properties, "hoodie.database.name") + "." + Lookup(properties, "hoodie.table.name");
  return std::to_string(arrow::internal::crc32(0, text.data(), text.size()));
}

std::string FirstOf(const TableConfig& config, std::string_view key, std::string_view fallback) {
  const std::string value = config.Get(key);
  return value.empty() ? std::string(fallback) : value;
}

Status CheckReadable(const TableConfig& config) {
  const auto refuse = [&](std::string_view key) {
    return Unsupported("{}={} is not supported", key, config.Get(key));
  };
  for (const auto& [key, usual] : {std::pair{"hoodie.table.base.file.format", "PARQUET"},
                                   {"hoodie.table.format", "native"},
                                   {"hoodie.table.storage.layout", "default"},
                                   {"hoodie.table.multiple.base.file.formats.enable", "false"},
                                   {"hoodie.bootstrap.base.path", ""}}) {
    if (!EqualsIgnoreCase(FirstOf(config, key, usual), usual)) return refuse(key);
  }
  const std::string meta_mode = FirstOf(config, "hoodie.meta.fields.mode", "ALL");
  if (meta_mode != "ALL" && meta_mode != "NONE") return refuse("hoodie.meta.fields.mode");
  const std::string layout = config.version.has_timeline_folder() ? "2" : "1";
  if (FirstOf(config, "hoodie.timeline.layout.version", layout) != layout) {
    return refuse("hoodie.timeline.layout.version");
  }
  return Status::OK();
}

void ParseKeySpec(TableConfig& config) {
  KeySpec& keys = config.keys;
  keys.key_fields = SplitList(config.Get("hoodie.table.recordkey.fields"));
  keys.partition_fields = SplitList(config.Get("hoodie.table.partition.fields"));
  keys.hive_style = config.IsTrue("hoodie.datasource.write.hive_style_partitioning");
  keys.url_encode = config.IsTrue("hoodie.datasource.write.partitionpath.urlencode");
  keys.slash_separated_dates =
      config.IsTrue("hoodie.datasource.write.slash.separated.date.partitioning");
  for (const auto& [key, value] : config.properties) {
    if (const size_t at = key.find("keygen.timebased."); at != std::string::npos) {
      keys.options["hoodie." + key.substr(at)] = value;
    } else if (key.ends_with("consistent.logical.timestamp.enabled")) {
      keys.options[key] = value;
    }
  }
  const std::string encoding = config.Get("hoodie.table.complex.keygenerator.encoding");
  // Where it is stored, this outranks the version.
  keys.prefix_single_field =
      encoding.empty() ? config.version.prefixes_single_key_field() : encoding == "FIELD_PREFIXED";
  keys.type = InferKeyGeneratorType(keys);
  const std::string generator = FirstOf(config, "hoodie.table.keygenerator.class",
                                        config.Get("hoodie.table.keygenerator.type"));
  // Paths of unknown making tell nothing of the columns.
  if (generator.empty() && !config.version.stores_key_generator() &&
      !keys.partition_fields.empty()) {
    keys.type = KeyGeneratorType::kCustom;
  }
  if (generator.empty()) return;
  const auto type = ParseKeyGeneratorType(generator);
  config.keys_refusal = type.status();
  keys.type = type.ValueOr(keys.type);
  AdoptPartitionKinds(keys, config.Get("hoodie.datasource.write.partitionpath.field"));
}

// Hudi rewrites the file in place, so it may be met half written.
Result<StringMap> ReadWhole(Storage& storage, const std::string& path) {
  PARKA_ASSIGN(const VersionedFile file, storage.Read(path));
  PARKA_ASSIGN(StringMap properties, InFile(ParseProperties(file.content), storage.PathOf(path)));
  const std::string checksum = Lookup(properties, kChecksumKey);
  if (!properties.contains("hoodie.table.name") ||
      (!checksum.empty() && checksum != Checksum(properties))) {
    return Corrupt("{} is damaged: its table name is missing or fails the checksum",
                   storage.PathOf(path));
  }
  return properties;
}

}  // namespace

bool TableConfig::may_name_logs_by_slice() const {
  const int64_t first = ParseInt(Get("hoodie.table.initial.version")).value_or(version.number());
  return TableVersion(static_cast<int>(first)).names_logs_by_slice();
}

TableVersion VersionIn(const StringMap& properties) {
  const int64_t number = ParseInt(Lookup(properties, "hoodie.table.version")).value_or(0);
  return TableVersion(static_cast<int>(std::clamp<int64_t>(number, 0, INT16_MAX)));
}

Result<TableConfig> ParseTableConfig(StringMap properties) {
  TableConfig config{.properties = std::move(properties)};
  config.version = VersionIn(config.properties);
  const std::string version = config.Get("hoodie.table.version");
  if (version.size() != 1 || !config.version.is_readable()) {
    return Unsupported("table version '{}' is not supported; parka reads versions 2 to 6, 8 and 9",
                       version);
  }
  PARKA_TRY(CheckReadable(config));
  config.name = config.Get("hoodie.table.name");
  const std::string type = FirstOf(config, "hoodie.table.type", "COPY_ON_WRITE");
  if (type != "COPY_ON_WRITE" && type != "MERGE_ON_READ") {
    return Unsupported("hoodie.table.type={} is not supported", type);
  }
  config.type = type == "COPY_ON_WRITE" ? TableType::kCopyOnWrite : TableType::kMergeOnRead;
  if (EqualsIgnoreCase(config.Get("hoodie.table.timeline.timezone"), "UTC")) {
    config.zone = TimelineZone::kUtc;
  }
  if (config.version.has_timeline_folder()) {
    config.timeline_folder = ".hoodie/" + FirstOf(config, "hoodie.timeline.path", "timeline");
    config.history_folder = JoinPath(config.timeline_folder,
                                     FirstOf(config, "hoodie.timeline.history.path", "history"));
  } else {
    config.timeline_folder = ".hoodie";
    config.history_folder = ".hoodie/" + FirstOf(config, "hoodie.archivelog.folder", "archived");
  }
  config.ordering_fields = SplitList(
      FirstOf(config, "hoodie.table.ordering.fields", config.Get("hoodie.table.precombine.field")));
  const std::string meta_mode = config.Get("hoodie.meta.fields.mode");
  config.populate_meta_fields =
      meta_mode.empty() ? !EqualsIgnoreCase(config.Get("hoodie.populate.meta.fields"), "false")
                        : meta_mode == "ALL";
  config.drop_partition_columns = config.IsTrue("hoodie.datasource.write.drop.partition.columns");
  if (config.IsTrue("hoodie.table.cdc.enabled")) {
    config.cdc_mode =
        ToUpper(FirstOf(config, "hoodie.table.cdc.supplemental.logging.mode", "DATA_BEFORE_AFTER"));
  }
  ParseKeySpec(config);
  return config;
}

Result<StringMap> LoadProperties(Storage& storage) {
  Result<StringMap> properties = ReadWhole(storage, kPropertiesPath);
  if (!properties.ok() && !Is(properties.status(), ErrorKind::kIo)) {
    if (storage.traits().has_slow_requests && Is(properties.status(), ErrorKind::kNotFound)) {
      const auto others = storage.List(".hoodie");
      if (others.ok() && others->empty()) return properties;
    }
    // The backup lasts only as long as an update, so the main file may be back by now.
    properties = ReadWhole(storage, kBackupPath);
    if (!properties.ok()) properties = ReadWhole(storage, kPropertiesPath);
  }
  return properties;
}

Result<std::optional<TableConfig>> LoadTableConfig(Storage& storage) {
  Result<StringMap> properties = LoadProperties(storage);
  if (Is(properties.status(), ErrorKind::kNotFound)) return std::nullopt;
  PARKA_TRY(properties.status());
  auto config = ParseTableConfig(*std::move(properties));
  PARKA_TRY(Annotate(config.status(), storage.PathOf(kPropertiesPath)));
  return *std::move(config);
}

Status CheckVersionIsWritable(const TableConfig& config, const Storage& storage) {
  if (config.version.is_writable()) return Status::OK();
  return Unsupported(
      "parka only reads table version {}; to write, run `parka upgrade {} --to 6`, after which "
      "Hudi before 0.14 cannot use the table",
      config.version.number(), storage.root());
}

void AddChecksum(StringMap& properties) { properties[kChecksumKey] = Checksum(properties); }

Result<TableConfig> CurrentConfig(Storage& storage) {
  PARKA_ASSIGN(std::optional<TableConfig> config, LoadTableConfig(storage));
  if (!config) return NotFound("there is no Hudi table at {}", storage.root());
  return *std::move(config);
}

Status SaveProperties(Storage& storage, const StringMap& properties) {
  return storage.Put(kPropertiesPath, FormatProperties(properties, "Updated by parka"),
                     Durability::kSynced);
}

Status UpdateTableProperties(Storage& storage, const StringMap& changes) {
  PARKA_ASSIGN(TableConfig config, CurrentConfig(storage));
  for (const auto& [key, value] : changes) config.properties[key] = value;
  AddChecksum(config.properties);
  return SaveProperties(storage, config.properties);
}

Status CreateTableConfig(Storage& storage, const TableConfig& config) {
  // The folders come first, because the table exists from the moment that its properties do.
  const auto folder = [&](const std::string& path) {
    return [&storage, path] { return storage.CreateFolder(path); };
  };
  PARKA_TRY(Together(
      storage,
      {folder(config.history_folder), folder(".hoodie/.temp"), folder(".hoodie/.schema"),
       folder(".hoodie/.aux/.bootstrap/.fileids"), folder(".hoodie/.aux/.bootstrap/.partitions")}));
  return storage
      .PutIfAbsent(kPropertiesPath,
                   FormatProperties(config.properties, "Hudi table created by parka"),
                   Durability::kSynced)
      .status();
}

}  // namespace parka
