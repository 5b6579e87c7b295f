#include "catalog/entries.h"

#include <fmt/ranges.h>

#include <array>

#include "catalog/hive_types.h"
#include "metadata/index_catalog.h"
#include "types/avro_schema.h"

namespace parka {
namespace {

constexpr std::string_view kSparkSchema = "spark.sql.sources.schema.";
constexpr std::string_view kExtractorPackage = "org.apache.hudi.hive.";
constexpr auto kExtractors = std::to_array<std::string_view>(
    {"NonPartitionedExtractor", "HiveStylePartitionValueExtractor",
     "SinglePartPartitionValueExtractor", "MultiPartKeysValueExtractor",
     "SlashEncodedDayPartitionValueExtractor", "SlashEncodedHourPartitionValueExtractor"});
enum class Extractor { kNone, kHiveStyle, kSinglePart, kMultiPart, kDay, kHour, kUnknown };

std::string SyncText(const TableState& table, std::string_view name) {
  return table.settings.Text(fmt::format("hoodie.datasource.hive_sync.{}", name));
}

Extractor ExtractorNamed(std::string_view name) {
  if (name.starts_with(kExtractorPackage)) name.remove_prefix(kExtractorPackage.size());
  return static_cast<Extractor>(std::ranges::find(kExtractors, name) - kExtractors.begin());
}

std::vector<std::string> PartitionKeysOf(const TableState& table) {
  if (ExtractorNamed(table.settings.Text(kSyncExtractor)) == Extractor::kNone ||
      table.settings.Bool("hoodie.meta.sync.no_partition_metadata")) {
    return {};
  }
  std::vector<std::string> given = SplitList(SyncText(table, "partition_fields"));
  for (std::string& field : given) field = field.substr(0, field.find(':'));
  return given.empty() ? PartitionFieldNames(table.config().keys) : given;
}

void AddLines(const std::string& lines, StringMap& properties) {
  for (const std::string& line : SplitList(lines, '\n')) {
    const size_t at = std::min(line.find('='), line.size());
    properties[std::string(Trim(line.substr(0, at)))] =
        Trim(line.substr(std::min(at + 1, line.size())));
  }
}

void AddSparkProperties(const TableState& table, const std::vector<AvroField>& fields,
                        const std::vector<std::string>& keys, StringMap& properties) {
  const auto key = [](std::string_view name) { return fmt::format("{}{}", kSparkSchema, name); };
  properties["spark.sql.sources.provider"] = "hudi";
  const std::string json = SparkSchemaJson(fields);
  std::string stored;
  for (int i = 0; properties.contains(key(fmt::format("part.{}", i))); ++i) {
    stored += properties[key(fmt::format("part.{}", i))];
  }
  if (IsSameSparkSchema(stored, json)) return;
  std::erase_if(properties, [](const auto& one) { return one.first.starts_with(kSparkSchema); });
  // Spark's own tables may hold it whole, and that would be read first.
  properties.erase("spark.sql.sources.schema");
  const size_t most = std::max<int64_t>(
      1, table.settings.Integer("hoodie.datasource.hive_sync.schema_string_length_thresh"));
  size_t parts = 0;
  for (; parts * most < json.size(); ++parts) {
    properties[key(fmt::format("part.{}", parts))] = json.substr(parts * most, most);
  }
  properties[key("numParts")] = std::to_string(parts);
  if (!keys.empty()) properties[key("numPartCols")] = std::to_string(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) properties[key(fmt::format("partCol.{}", i))] = keys[i];
}

// The table's fields, with the partition keys last.
std::vector<AvroField> FieldsOfEntry(const TableState& table, const TableSchema& schema,
                                     const std::vector<std::string>& keys) {
  const bool omits_meta = SyncText(table, "omit_metadata_fields") == "true";
  std::vector<AvroField> fields = (omits_meta ? schema.avro : schema.stored_avro)->fields;
  std::erase_if(fields, [](const AvroField& field) { return field.type->kind == AvroKind::kNull; });
  for (const std::string& key : keys) {
    const auto own = FindNamed(fields, key, &AvroField::name);
    if (own == fields.end()) {
      fields.push_back({key, PrimitiveType(AvroKind::kString)});
    } else {
      std::rotate(own, own + 1, fields.end());
    }
  }
  return fields;
}

void SetColumns(const TableState& table, const std::vector<AvroField>& fields, size_t key_count,
                CatalogTable& entry) {
  std::map<std::string, CatalogColumn> known;
  // Unless told, go on as the job that made the entry did.
  bool has_timestamps = false;
  for (const CatalogColumn& column : entry.columns) {
    known[column.name] = column;
    const std::string type = column.type + ">";
    has_timestamps |= type.find("timestamp>") != type.npos || type.find("timestamp,") != type.npos;
  }
  for (const CatalogColumn& column : entry.partition_keys) known[column.name] = column;
  if (table.settings.Has(kSyncTimestamps)) has_timestamps = table.settings.Bool(kSyncTimestamps);
  const bool has_comments = SyncText(table, "sync_comment") == "true";
  entry.columns.clear();
  entry.partition_keys.clear();
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string name = ToLower(fields[i].name);
    CatalogColumn column{name, HiveTypeOf(fields[i].type, has_timestamps), known[name].comment};
    if (const auto doc = DocOf(fields[i]); has_comments && doc && !doc->empty())
      column.comment = *doc;
    if (i + key_count < fields.size()) {
      entry.columns.push_back(std::move(column));
    } else {
      // No catalog lets a partition key change.
      entry.partition_keys.push_back(known[name].name.empty() ? column : known[name]);
    }
  }
}

}  // namespace

std::string CatalogDatabaseOf(const TableState& table) {
  std::string name = table.settings.Text(kSyncDatabase);
  if (name.empty()) name = table.config().Get("hoodie.database.name");
  return name.empty() ? "default" : ToLower(name);
}

std::string CatalogNameOf(const TableState& table) {
  const std::string given = table.settings.Text(kSyncTable);
  return ToLower(given.empty() ? table.config().name : given);
}

std::vector<EntryName> EntryNamesOf(const TableState& table) {
  const std::string name = CatalogNameOf(table);
  if (table.config().type == TableType::kCopyOnWrite) return {{name}};
  const std::string strategy = table.settings.Text(kSyncStrategy);
  if (strategy != "ALL") return {{name, strategy == "RT", strategy == "RO"}};
  const bool is_bare = SyncText(table, "skip_ro_suffix") == "true";
  std::vector<EntryName> names = {{is_bare ? name : name + "_ro", false, true},
                                  {name + "_rt", true}};
  if (!is_bare && table.settings.Bool("hoodie.meta.sync.sync_snapshot_with_table_name")) {
    names.push_back({name, true});
  }
  return names;
}

std::string PlaceOf(const CatalogTable& entry) {
  // Spark leaves such a location on a table that it takes for unreadable by Hive.
  return entry.location.ends_with("__PLACEHOLDER__") ? Lookup(entry.serde_properties, "path")
                                                     : entry.location;
}

CatalogTable EntryFor(const TableState& table, const TableSchema& schema, CatalogKind kind,
                      EntryName name, CatalogTable entry) {
  // Unless told, a name that its job made read-optimized stays so.
  if (name.name == CatalogNameOf(table) && name.is_realtime && !table.settings.Has(kSyncStrategy) &&
      !table.settings.Has("hoodie.datasource.hive_sync.skip_ro_suffix") &&
      Lookup(entry.serde_properties, kReadOptimizedProperty) == "true") {
    name = {name.name, false, true};
  }
  if (entry.name.empty()) {
    entry = {.database = CatalogDatabaseOf(table),
             .name = name.name,
             .location = table.storage().StoredUri(""),
             .serde_properties = {{"serialization.format", "1"}},
             .properties = {{"EXTERNAL", "TRUE"}}};
  }
  entry.location = PlaceOf(entry);
  // Athena finds no rows under s3a://, and gives no error.
  if (kind == CatalogKind::kGlue && entry.location.starts_with("s3a://"))
    entry.location.erase(2, 1);
  entry.input_format = name.is_realtime
                           ? "org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat"
                           : "org.apache.hudi.hadoop.HoodieParquetInputFormat";
  entry.output_format = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat";
  entry.serde = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe";

  const std::vector<std::string> keys = PartitionKeysOf(table);
  const std::vector<AvroField> fields = FieldsOfEntry(table, schema, keys);
  SetColumns(table, fields, keys.size(), entry);
  AddLines(SyncText(table, "table_properties"), entry.properties);
  AddLines(SyncText(table, "serde_properties"), entry.serde_properties);
  if (SyncText(table, "sync_as_datasource") == "true") {
    AddSparkProperties(table, fields, keys, entry.properties);
    entry.serde_properties[kReadOptimizedProperty] = name.is_read_optimized ? "true" : "false";
    if (table.storage().RelativePath(Lookup(entry.serde_properties, "path")) != "") {
      entry.serde_properties["path"] = entry.location;
    }
  }
  if (kind == CatalogKind::kGlue) {
    constexpr const char* kWanted = "hoodie.datasource.meta.sync.glue.metadata_file_listing";
    std::string& lists = entry.properties["hudi.metadata-listing-enabled"];
    const bool is_wanted =
        table.settings.Has(kWanted) ? table.settings.Bool(kWanted) : lists == "TRUE";
    const auto built = SplitList(table.config().Get("hoodie.table.metadata.partitions"));
    lists = is_wanted && std::ranges::count(built, kFilesIndex) > 0 ? "TRUE" : "FALSE";
  }
  return entry;
}

Status CheckExtractor(const std::string& name) {
  if (name.empty() || ExtractorNamed(name) != Extractor::kUnknown) return Status::OK();
  return Unsupported("the partition extractor {} is not supported; {} takes {}", name,
                     kSyncExtractor, fmt::join(kExtractors, ", "));
}

Status SameValues(const std::string& one, const std::string& other) {
  return Invalid(
      "the partitions '{}' and '{}' have the same values in a catalog; move the rows of one to "
      "another partition, or set {} to a class that tells them apart",
      one, other, kSyncExtractor);
}

Result<PartitionValues> ValuesOfPartition(const TableState& table, const CatalogTable& entry,
                                          const std::string& path) {
  Extractor extractor = ExtractorNamed(table.settings.Text(kSyncExtractor));
  const bool is_chosen = extractor != Extractor::kUnknown;
  if (!is_chosen) {
    extractor = table.config().keys.hive_style ? Extractor::kHiveStyle : Extractor::kSinglePart;
    if (entry.partition_keys.size() > 1) extractor = Extractor::kMultiPart;
  }
  PartitionValues values;
  for (size_t at = 0; at < path.size();) {
    const size_t end = extractor == Extractor::kHiveStyle
                           ? path.size()
                           : std::min(path.find('/', at), path.size());
    std::string& value = values.emplace_back(path.substr(at, end - at));
    // Hudi's extractor cuts at any '=', which changes a value that merely holds one.
    const size_t index = values.size() - 1;
    const bool is_named = is_chosen || table.config().keys.hive_style ||
                          (index < entry.partition_keys.size() &&
                           ToLower(value).starts_with(entry.partition_keys[index].name + "="));
    if (extractor != Extractor::kSinglePart && is_named) value.erase(0, value.find('=') + 1);
    at = end + 1;
  }
  const bool is_time = extractor == Extractor::kDay || extractor == Extractor::kHour;
  if (is_time) {
    if (values.size() != (extractor == Extractor::kDay ? 3 : 4) ||
        !std::ranges::all_of(values, IsAllDigits)) {
      values.clear();
    }
    for (std::string& value : values) value = fmt::format("{:0>2}", value);
  }
  if (is_time || extractor == Extractor::kSinglePart) {
    values = {fmt::format("{}", fmt::join(values, "-"))};
  }
  if (values.size() == entry.partition_keys.size() && std::ranges::count(values, "") == 0) {
    return values;
  }
  return Invalid(
      "{} finds no value for each of the {} partition keys in '{}'; set {} or "
      "hoodie.datasource.hive_sync.partition_fields",
      kExtractors[static_cast<size_t>(extractor)], entry.partition_keys.size(), path,
      kSyncExtractor);
}

}  // namespace parka
