// Turning ingestion's options into a source, its steps and a table.

#pragma once

#include "engine/engine.h"
#include "ingest/changes/missing_values.h"
#include "ingest/sources/source.h"
#include "parka/table.h"

namespace parka {

/// What the options come to: a source, its steps and a table.
struct Blueprint {
  struct Step {
    Stage run;
    /// It is one of the user's own, which may do anything to the rows, and loses their origins.
    bool is_users = false;
    bool embeds = false;
  };

  static Result<Blueprint> Draw(IngestOptions options, Engine& engine = Engine::OfProcess());
  /// One for each table that the options feed. Only a database's may be several.
  static Result<std::vector<Blueprint>> DrawAll(const IngestOptions& options);

  /// With the defaults that the source implies, and only the table's settings.
  IngestOptions options;
  /// Those settings, checked.
  Settings settings;
  StoragePtr storage;
  std::shared_ptr<TableHandle> table;
  std::optional<Table> errors;
  std::string errors_root;

  SourcePtr source;
  /// Its name, and its recipe as this job has it.
  SourceRecord record;
  /// The name that the table knows it by, if that is another.
  std::string former_name;
  /// The recipe may differ from the stored one.
  bool reconfigures = false;
  bool passes_deletes = true;
  /// A key is unique in the table, as in the database that it comes from.
  bool spans_partitions = false;
  /// Set for the changes of a database.
  std::optional<MissingValues> missing_values;
  std::shared_ptr<SchemaProvider> schemas;
  std::vector<Step> steps;
  /// Whether the steps do more than add a vector, so that the table's columns are not the source's.
  bool reshapes = false;
  /// A step makes a row from several, as a query that sums them up does.
  bool combines_rows = false;
  /// Empty without embedding.
  std::string vector_column;
  /// An upsert inserts into a table without a key.
  Operation operation = Operation::kUpsert;
  bool sanitizes_names = false;
  bool nulls_missing_columns = false;
  int64_t source_retries = 0;
  int64_t retry_seconds = 0;
};

}  // namespace parka
