// What the database's catalog says of a table.

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "ingest/postgres/columns.h"
#include "ingest/postgres/connection.h"
#include "ingest/properties.h"
#include "parka/ingest.h"

namespace parka::postgres {

struct TableName {
  std::string schema;
  std::string name;

  /// For messages.
  std::string Dotted() const { return schema + "." + name; }
  std::string Quoted(const Connection& database) const {
    return database.Identifier(schema) + "." + database.Identifier(name);
  }
  auto operator<=>(const TableName&) const = default;
};

/// A name as SQL would take it, such as `orders` or `sales."Order Lines"`.
Result<TableName> FindTable(Connection& database, const std::string& name);
/// A schema's tables, without their partitions.
Result<std::vector<TableName>> TablesOfSchema(Connection& database, const std::string& schema);

inline constexpr const char* kExcludeSetting = "parka.postgres.exclude";

/// A table or column that is left out.
struct Exclusion {
  TableName table;
  /// Empty for all of the table.
  std::string column;

  std::string Dotted() const { return table.Dotted() + (column.empty() ? "" : "." + column); }
  auto operator<=>(const Exclusion&) const = default;
};
using Exclusions = std::vector<Exclusion>;

/// The refusals of an exclusion that no longer keeps its values out.
Status MatchesNothing(const std::string& entry);
Status WasRenamed(const Exclusion& before, const Exclusion& now);

/// What the user has said of a table's columns.
struct ColumnChoices {
  /// Entries such as "price=string".
  std::vector<std::string> types;
  Exclusions excluded;
  bool sanitizes_names = false;
  bool bounds_infinity = false;
  /// The type for a numeric without a precision. Null means text.
  TypePtr any_numeric;
};

/// Without the exclusions, which only the database can resolve.
ColumnChoices ChoicesOf(const IngestOptions& options, const Properties& properties);

struct SourceTable {
  TableName name;
  uint32_t id = 0;
  bool is_partitioned = false;
  std::vector<Column> columns;
  /// The catalog's number of each, which outlasts a rename.
  std::vector<std::string> column_numbers;
  /// Positions of the columns by which the log names a row, or else of the primary key.
  std::vector<int> key;
  /// The relations that hold its rows: itself, or its partitions.
  std::set<uint32_t> relations;
  /// Why its log could not be followed.
  Status refusal;

  /// The log tells nothing of changes to a table's definition, some of which change rows. So a
  /// commit keeps these statements about it, for WhatChangedUnlogged.
  struct Fact {
    /// A letter for its kind, and a hash.
    std::string text;
    /// If it is new, stored rows may have changed.
    bool changes_rows = false;
    /// A new partition, which changes nothing if it is empty.
    std::string partition;
  };
  std::vector<Fact> facts;
  /// Both change when ALTER TABLE computes a column anew.
  std::string file;
  std::string columns_version;

  SchemaPtr Schema() const;
  std::vector<std::string> KeyNames() const;
  /// The facts as entries of a position's state.
  StringMap Definition() const;
};

/// Run it in one transaction. `publication` may be empty.
Result<SourceTable> DescribeTable(Connection& database, const TableName& name,
                                  const ColumnChoices& choices, const std::string& publication);

Status CheckChosenColumnsExist(const SourceTable& table, const ColumnChoices& choices);

/// Refuses a column that was left out, when `state` was stored, by a name that another has taken.
Status CheckStillExcluded(const SourceTable& table, const ColumnChoices& choices,
                          const StringMap& state);

/// Why rows may have changed without a trace in the log since `state` was stored. Empty if none
/// can have.
Result<std::string> WhatChangedUnlogged(Connection& database, const SourceTable& table,
                                        const StringMap& state);

}  // namespace parka::postgres
