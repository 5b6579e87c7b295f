#include "ingest/sources/schema_provider.h"

#include <arrow/api.h>
#include "types/avro_storable.h"

namespace parka {

Result<std::shared_ptr<SchemaProvider>> SchemaProvider::Open(const std::string& class_name,
                                                             const Properties& properties,
                                                             const RuntimePtr& runtime) {
  constexpr const char* kFile = "~schemaprovider.source.schema.file";
  constexpr const char* kUrl = "~schemaprovider.registry.url";
  std::string name = SimpleName(class_name);
  if (name.empty() && !properties.Text(kUrl).empty()) name = "SchemaRegistryProvider";
  if (name.empty() && !properties.Text(kFile).empty()) name = "FilebasedSchemaProvider";
  if (name.empty()) return nullptr;
  auto provider = std::make_shared<SchemaProvider>();
  if (name == "FilebasedSchemaProvider") {
    PARKA_ASSIGN(provider->source_place_, properties.Required(kFile));
    provider->target_place_ = properties.Text("~schemaprovider.target.schema.file");
  } else if (name == "SchemaRegistryProvider") {
    PARKA_ASSIGN(provider->source_place_, properties.Required(kUrl));
    provider->target_place_ = properties.Text("~schemaprovider.registry.targetUrl");
    PARKA_ASSIGN(provider->registry_, SchemaRegistry::Open(properties, runtime));
  } else {
    return Unsupported(
        "the schema provider {} is not supported; use FilebasedSchemaProvider or "
        "SchemaRegistryProvider",
        class_name);
  }
  InputOptions ignored;
  PARKA_TRY(provider->Describe(ignored));
  return provider;
}

Result<AvroSchemaPtr> SchemaProvider::Load(const std::string& place, TableSchemaPtr& schema) const {
  AvroSchemaPtr record;
  if (registry_) {
    PARKA_ASSIGN(record, registry_->SchemaAt(place));
  } else {
    PARKA_ASSIGN(const std::string text, ReadSmallFile(place));
    PARKA_TRY(Annotate(ParseAvroSchema(text).Value(&record), place));
  }
  const Result<AvroSchemaPtr> storable = StorableAvroSchema(record);
  PARKA_TRY(Annotate(storable.ok() ? MakeTableSchema(*storable).Value(&schema) : storable.status(),
                     registry_ ? PublicUrl(place) : place));
  return record;
}

Status SchemaProvider::Describe(InputOptions& options) {
  PARKA_ASSIGN(as_written, Load(source_place_, source));
  if (!target_place_.empty()) PARKA_TRY(Load(target_place_, target));
  options.table_schema = source->arrow;
  options.avro_schema = source->avro;
  options.declared_columns = source->arrow->field_names();
  options.replaces_rows = false;
  options.evolve = false;
  options.fills_columns = true;
  options.counts_time = true;
  return Status::OK();
}

}  // namespace parka
