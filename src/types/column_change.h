// Adding, dropping, renaming, retyping and moving columns in an Avro schema.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "types/table_schema.h"

namespace parka {

/// One clause of ALTER TABLE that concerns a column.
struct ColumnChange {
  enum class Kind { kAdd, kDrop, kAlter };

  Kind kind = Kind::kAlter;
  /// Through structs by their fields' names, arrays by "element" and maps by "value".
  std::vector<std::string> path;
  /// The type of a new column, or the new type of an old one. May be null for the latter.
  FieldPtr typed;
  std::string new_name;
  std::optional<std::string> comment;
  bool drops_not_null = false;
  /// The sibling that it is to follow; "" for the first place.
  std::optional<std::string> after;
  /// Dropping a column that is not there is no error.
  bool if_exists = false;

  std::string dotted() const;
};

struct ChangedRecord {
  AvroSchemaPtr record;
  bool renames = false;
  bool drops = false;
  bool retypes = false;
  bool moves = false;

  /// Whether files that are there already can no longer be read by their names and types.
  bool needs_history() const { return renames || drops || retypes || moves; }
};

/// Applies a change to the table's own columns, or refuses it as Hudi would.
Result<ChangedRecord> ApplyColumnChange(const AvroSchemaPtr& record, const ColumnChange& change);

}  // namespace parka
