// Where a source's stated schemas come from.

#pragma once

#include "ingest/sources/schema_registry.h"
#include "input/input.h"
#include "types/table_schema.h"

namespace parka {

/// The schemas that the user states, in files or a registry.
class SchemaProvider {
 public:
  /// Null if there is none. Without a class, the settings tell which is meant.
  static Result<std::shared_ptr<SchemaProvider>> Open(const std::string& class_name,
                                                      const Properties& properties,
                                                      const RuntimePtr& runtime);

  /// Fetches them again, as they may have changed, and has text cast to the source's types.
  Status Describe(InputOptions& options);

  TableSchemaPtr source;
  /// The source's, with the types that a table cannot hold as they are.
  AvroSchemaPtr as_written;
  /// Null unless it is stated apart.
  TableSchemaPtr target;

 private:
  /// Returns it as it is written.
  Result<AvroSchemaPtr> Load(const std::string& place, TableSchemaPtr& schema) const;

  std::string source_place_;
  std::string target_place_;
  std::shared_ptr<SchemaRegistry> registry_;
};

}  // namespace parka
