// What calls return.

#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "parka/options.h"

namespace parka {

/// What a table service did, or in a dry run, would do.
struct ServiceResult {
  /// "compaction", "clustering", "clean", "archive", "savepoint", "release", "restore",
  /// "rollback", "index" or "drop index".
  std::string service;
  /// The plans that it put on the timeline, and those that it completed.
  std::vector<std::string> scheduled;
  std::vector<std::string> completed;
  /// What it works on: file groups for compaction and clustering, files for a clean or savepoint,
  /// names for indexes, and instants for the others.
  std::vector<std::string> items;
  int64_t files_written = 0;
  int64_t bytes_written = 0;
  int64_t files_deleted = 0;
};

struct WriteResult {
  /// The commit's requested and completion times. Empty when there was nothing to commit.
  std::string instant;
  std::string completed;
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
  /// Input rows that changed nothing: superseded, stale, or deletes of absent keys.
  int64_t ignored = 0;
  /// Stored rows that changed along with another of their key. For SQL's INSERT INTO, the added
  /// rows whose key was stored already.
  int64_t duplicates = 0;
  int64_t files_written = 0;
  int64_t bytes_written = 0;
  int64_t file_groups_replaced = 0;
  /// More than 1 after conflicts with other writers.
  int attempts = 1;
  /// The table services that the write set off. One that fails gives a warning.
  std::vector<ServiceResult> services;
  /// How it changed the schema, such as "adds column tip".
  std::vector<std::string> schema_changes;
  /// If the job's run had committed already, that commit. Nothing was written then.
  std::string repeat_of;
};

/// A committed run of a job.
struct JobInfo {
  std::string job;
  int64_t run = 0;
  /// Its last commit. Empty unless the run has finished in this table.
  std::string instant;
  std::string watermark;
};

/// What one instant did. A text that does not apply is empty.
struct CommitInfo {
  std::string instant;
  std::string completed;
  std::string action;
  std::string state;
  bool archived = false;
  /// Such as "upsert", "compact" or "clean".
  std::string operation;
  /// The program and its release, as far as the commit tells.
  std::string writer;
  /// With a ? for each literal.
  std::string statement;
  std::string job;
  std::optional<int64_t> run;
  std::string watermark;
  int64_t inserted = 0;
  int64_t updated = 0;
  /// Empty if it replaced logs that have since been cleaned away.
  std::optional<int64_t> deleted = 0;
  int64_t files_written = 0;
  int64_t bytes_written = 0;
  int64_t file_groups_replaced = 0;
  std::vector<std::string> schema_changes;
  /// For a round of ingestion.
  std::string source;
  std::string position;
  /// Such as "deletes 3 files" or "undoes 20260301120000000".
  std::vector<std::string> details;
};

/// What an erase did, or in a dry run, would do.
struct EraseResult {
  /// Its commit. Empty in a dry run, and if no live file had to be rewritten.
  std::string instant;
  /// The live rows that match.
  int64_t rows = 0;
  /// The data files, live or not, in which some version of a matching row was found.
  int64_t files_holding = 0;
  int64_t files_written = 0;
  int64_t files_deleted = 0;
  int64_t bytes_deleted = 0;
  /// The table can no longer be read as of these. Oldest first.
  std::vector<std::string> commits_lost;
  /// Those in the way. Outside a dry run, one makes the erase fail.
  std::vector<std::string> savepoints;
  /// The error tables that were searched, and how many of their records match.
  std::vector<std::string> error_tables;
  int64_t bad_records = 0;
};

struct TableStats {
  /// -1, with a warning, if the rows cannot be read.
  int64_t rows = 0;
  /// In words, such as "10 commits".
  std::string retention;
  /// The table can be read as of this commit and every later one. Empty before the first.
  std::string earliest_readable;
};

struct IndexInfo {
  std::string name;
  /// "ready"; "unbuilt", until the next write builds it; "unverified", which is maintained but not
  /// used, as keys are not known to be unique; or "unsupported", which bars writing.
  std::string state;
  std::vector<std::string> columns;
};

struct SettingInfo {
  std::string key;
  std::string value;
  /// Where the value comes from: "default", "hoodie.properties", "this command", the commit that
  /// set it, or what the table shows. It starts with "unknown" where nothing tells.
  std::string origin;
};

/// What a sync did, or in a dry run, would do.
struct CatalogChange {
  /// A database, or "database.table".
  std::string name;
  /// "create database", "create table", "change columns", "change properties", "add partition",
  /// "move partition" or "drop partition".
  std::string action;
  std::string detail;

  bool operator==(const CatalogChange&) const = default;
};

struct Fault {
  /// "duplicate key", "wrong key", "wrong partition", "wrong bucket", "missing file", "orphaned
  /// file", "damaged file", "stuck instant", "wrong index" or "catalog behind".
  std::string kind;
  std::string message;
};

struct Verification {
  /// What was read.
  int64_t rows = 0;
  int64_t files = 0;
  std::vector<Fault> faults;
};

struct TableInfo {
  std::string uri;
  std::string name;
  TableType type = TableType::kCopyOnWrite;
  int table_version = 0;
  std::vector<std::string> key;
  std::vector<std::string> order_by;
  std::vector<std::string> partition_by;
  std::string merge_mode;
  /// Without the meta columns.
  std::shared_ptr<arrow::Schema> schema;
  std::string avro_schema;
  /// All of hoodie.properties.
  std::map<std::string, std::string> properties;
  /// Those whose types were stated, and not inferred from values.
  std::vector<std::string> declared_columns;
};

struct InstantInfo {
  std::string requested;
  /// Empty while pending.
  std::string completed;
  std::string action;
  /// "requested", "inflight" or "completed".
  std::string state;
  bool archived = false;
  /// For completed writes on the active timeline.
  std::string operation;
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
};

struct FileSliceInfo {
  std::string partition;
  std::string file_id;
  std::string base_instant;
  /// Empty for a slice of logs alone.
  std::string base_file;
  int64_t base_size = 0;
  std::vector<std::string> log_files;
  int64_t log_size = 0;
};

}  // namespace parka
