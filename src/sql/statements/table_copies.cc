// CREATE TABLE LIKE, as the plain statement that makes the same table.

#include <arrow/api.h>

#include <algorithm>
#include <utility>

#include "catalog/entries.h"
#include "parka/table.h"
#include "sql/statements/definitions.h"
#include "sql/statements/writing.h"

namespace parka::sql {
namespace {

// Without what names the table, here or in a catalog.
StringMap SettingsThatMake(const OpenedTable& table) {
  const TableConfig& config = table.target.config();
  StringMap settings = table.properties();
  std::erase_if(settings, [](const auto& setting) {
    return IsSyncSetting(setting.first) || IsShapeSetting(Settings::CurrentName(setting.first));
  });
  static const Names copied = SplitList(
      "hoodie.keygen., hoodie.datasource.write., hoodie.populate., hoodie.table.cdc., "
      "hoodie.record.merge., hoodie.table.partial., hoodie.table.timeline.timezone");
  for (const auto& [stored, value] : config.properties) {
    const std::string key = Settings::CurrentName(stored);
    if (std::ranges::any_of(copied, [&](const std::string& one) { return key.starts_with(one); }))
      settings[key] = value;
  }
  const auto put = [&](const char* key, const std::string& value) {
    if (!value.empty()) settings[key] = value;
  };
  const auto joined = [](const Names& names) { return fmt::format("{}", fmt::join(names, ",")); };
  put("hoodie.datasource.write.table.type", config.Get("hoodie.table.type"));
  put("hoodie.write.table.version", std::to_string(config.version.number()));
  put("hoodie.datasource.write.recordkey.field", joined(config.keys.key_fields));
  put("hoodie.datasource.write.partitionpath.field", joined(config.keys.partition_fields));
  put("hoodie.table.ordering.fields", joined(config.ordering_fields));
  put("hoodie.datasource.write.payload.class", config.Get("hoodie.table.legacy.payload.class"));
  put("hoodie.datasource.write.payload.class", config.Get("hoodie.compaction.payload.class"));
  if (config.keys.type != InferKeyGeneratorType(config.keys))
    put("hoodie.datasource.write.keygenerator.class", std::string(ClassName(config.keys.type)));
  return settings;
}

}  // namespace

CreateTable WithoutLike(CreateTable create, Session& session) {
  const Name source = std::exchange(create.like, {});
  Evaluation evaluation(session);
  const Columns columns = evaluation.translator().From({.name = source}).columns;
  const bool is_named = !session.views().contains(ToLower(source.text())) && !NamesFiles(source);
  const auto entry = is_named ? session.warehouse().Find(source) : std::nullopt;
  if (entry && entry->is == TableEntry::Is::kParquet) {
    if (create.format.empty()) create.format = "parquet";
    for (const std::string& name : PartitionColumnsOfFiles(*entry, session.warehouse()))
      create.partition_by.push_back({{name}, source.at});
  }
  const bool is_parquet = create.format == "parquet";
  for (const Column& column : is_parquet ? columns : WithoutMetaColumns(columns))
    create.columns.push_back({column.name, source.at, column.value.type});
  if (!IsHudiTable(source, session)) {
    if (create.format.empty()) Fail(source.at, "{} is no table, so add USING", source.text());
    return create;
  }

  const OpenedTable table = session.OpenForReading(session.warehouse().Get(source));
  if (is_parquet) {
    for (const std::string& name : PartitionFieldNames(table.target.config().keys))
      create.partition_by.push_back({{name}, source.at});
    return create;
  }
  const SchemaPtr schema = Must(table.handle->AsTable().Info()).schema;
  const StringMap comments = ColumnCommentsOf(table);
  for (ColumnDefinition& column : create.columns) {
    const FieldPtr field = schema->GetFieldByName(column.name);
    column.nullable = field->nullable();
    column.comment = Lookup(comments, ToLower(column.name));
    const std::string logical =
        field->HasMetadata() ? field->metadata()->Get("hudi_type").ValueOr("") : "";
    if (logical.starts_with("VECTOR("))
      column.dimension =
          ParseAs<int>(logical.substr(7, logical.find_first_of(",)") - 7)).value_or(0);
  }
  StringMap properties;
  for (const auto& [key, value] : WithFullNames(create.properties))
    properties[Settings::CurrentName(key)] = value;
  properties.merge(SettingsThatMake(table));
  create.properties = std::move(properties);
  return create;
}

}  // namespace parka::sql
