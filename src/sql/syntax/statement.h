// The syntax tree of statements.

#pragma once

#include <variant>

#include "base/text.h"
#include "sql/syntax/lexer.h"
#include "sql/syntax/query.h"
#include "types/column_change.h"

namespace parka::sql {

struct ColumnDefinition {
  std::string name;
  Position at;
  Type type;
  bool nullable = true;
  std::string comment;
  /// Of a VECTOR, whose type is an array.
  int dimension = 0;
  /// Whether its type holds a CHAR(n).
  bool is_padded = false;
};

/// `column = value`. In a PARTITION clause, a dynamic column has no value.
struct Assignment {
  Name column;
  ExprPtr value;
};
using Assignments = std::vector<Assignment>;

struct Select {
  QueryPtr query;
};

struct CreateTable {
  Name table;
  bool if_absent = false;
  std::vector<ColumnDefinition> columns;
  std::vector<Name> partition_by;
  StringMap properties;
  std::string location;
  std::string comment;
  QueryPtr query;
  /// "hudi" or "parquet". Empty only after LIKE.
  std::string format;
  bool replaces = false;
  Name like;
};

/// A view of a query, or a temporary one of files in `format`.
struct CreateView {
  Name view;
  bool replaces = false;
  Names columns;
  QueryPtr query;
  std::string format;
  StringMap options;
  bool is_temporary = true;
  bool if_absent = false;
  /// ALTER VIEW, which replaces one that must exist.
  bool alters = false;
  std::string comment;
  /// The query as it was written.
  std::string text;
  /// By the columns' names in lower case.
  StringMap column_comments;
  StringMap properties;
};

struct CreateDatabase {
  Name database;
  bool if_absent = false;
};

struct Drop {
  /// "TABLE", "VIEW" or "DATABASE".
  std::string what;
  Name name;
  bool if_exists = false;
  bool purge = false;
};

struct Insert {
  Name table;
  bool overwrites = false;
  Assignments partition;
  std::vector<Name> columns;
  QueryPtr query;
  bool by_name = false;
};

/// An UPDATE, or with no assignments, a DELETE.
struct Change {
  SourcePtr table;
  Assignments assignments;
  ExprPtr where;
};

struct MergeClause {
  enum class When { kMatched, kNotMatched, kNotMatchedBySource };

  When when = When::kMatched;
  Position at;
  ExprPtr condition;
  bool deletes = false;
  /// None for a delete or a star.
  Assignments assignments;
};

struct Merge {
  SourcePtr target, source;
  ExprPtr on;
  std::vector<MergeClause> clauses;
};

/// One column's part of ALTER TABLE.
struct ColumnClause {
  Position at;
  /// Without its type, which `typed` gives.
  ColumnChange change;
  std::optional<ColumnDefinition> typed;
};

struct AlterTable {
  enum class Action { kRename, kColumns, kSetProperties, kUnsetProperties, kDropPartitions };

  Name table;
  Action action = Action::kRename;
  Name new_name;
  std::vector<ColumnClause> columns;
  StringMap properties;
  std::vector<Assignments> partitions;
  bool if_exists = false;
  /// ALTER VIEW, in a form that keeps the query.
  bool of_view = false;
};

struct Truncate {
  Name table;
  Assignments partition;
};

struct Show {
  /// "TABLES", "VIEWS", "DATABASES", "PARTITIONS", "COLUMNS", "TBLPROPERTIES", "INDEXES",
  /// "CREATE TABLE" or "TABLE EXTENDED".
  std::string what;
  Name name;
  /// A LIKE pattern, or the key of a property.
  std::string pattern;
  Assignments partition;
};

struct Describe {
  Name table;
  QueryPtr query;
  bool extended = false;
  Name column;
};

/// SET and RESET. An empty key means all.
struct Set {
  std::string key;
  std::optional<std::string> value;
  bool resets = false;
};

struct Use {
  Name database;
};

/// Also CACHE, ANALYZE and MSCK REPAIR. There is no cache, and partitions are always known, so it
/// only checks that any table that it names exists.
struct Refresh {
  Name table;
  bool if_exists = false;
  Name database;
};

struct IndexChange {
  bool drops = false;
  /// IF EXISTS or IF NOT EXISTS.
  bool is_conditional = false;
  std::string index;
  Name table;
  std::string kind;
  std::vector<Name> columns;
  StringMap options;
};

struct Call {
  Name procedure;
  /// A positional argument has no name.
  Assignments arguments;
};

struct Statement {
  /// Its leading keywords, such as "CREATE TABLE".
  std::string verb;
  bool explains = false;
  std::variant<Select, CreateTable, CreateView, CreateDatabase, Drop, Insert, Change, Merge,
               AlterTable, Truncate, Show, Describe, Set, Use, Refresh, IndexChange, Call>
      body;
};

/// Throws a Fault.
Statement ParseStatement(const StatementText& text);

}  // namespace parka::sql
