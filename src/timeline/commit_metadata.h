// What a commit's file says: the data files that it wrote, and the groups that it replaced.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "timeline/file_names.h"
#include "timeline/instant.h"
#include "timeline/table_version.h"

namespace parka {

struct FileSummary;
struct TableSchema;

// Keys of a commit's extra metadata.
/// "revert" or "erase", which Hudi knows as an upsert and a delete.
inline constexpr const char* kOwnOperationKey = "parka.operation";
/// The last write that a revert kept. Its rows may have lower ordering values than before.
inline constexpr const char* kRevertedToKey = "parka.revert.to";
/// The commit has removed or changed rows of which an erase has left no record. Also on its clean.
inline constexpr const char* kErasedKey = "parka.erased";
/// Where the ingestion that made the commit keeps its bad records.
inline constexpr const char* kErrorTableKey = "parka.error.table";

/// One data file of a commit.
struct WriteStat {
  FileGroupId group;
  /// Relative to the table.
  std::string path;
  /// The text "null" for a new file group.
  std::string prev_commit = "null";
  std::string prev_base_file;
  int64_t writes = 0;
  int64_t inserts = 0;
  int64_t updates = 0;
  int64_t deletes = 0;
  int64_t write_bytes = 0;
  int64_t file_size = 0;
  /// Logs only.
  int64_t log_version = 0;
  int64_t log_offset = 0;
  std::string base_file;
  std::vector<std::string> log_files;
  std::map<std::string, int64_t> cdc_files;
  /// From the writer of a log to the metadata table. Never stored.
  std::shared_ptr<const FileSummary> summary;

  bool is_log() const { return BaseName(path).starts_with('.'); }
};

/// What a completed write did, or what an inflight one plans.
struct CommitMetadata {
  std::string operation;
  std::vector<WriteStat> stats;
  std::vector<FileGroupId> replaced;
  /// "schema" holds the table's schema without the meta columns.
  StringMap extra;
  /// From RecordSchema to the commit path. Never stored.
  std::shared_ptr<const TableSchema> schema;

  /// False for table services, which only move rows.
  bool changes_rows() const;
};
using CommitMetadataPtr = std::shared_ptr<const CommitMetadata>;

Result<CommitMetadata> DecodeCommitMetadata(std::string_view content);
Result<std::string> EncodeCommitMetadata(const CommitMetadata& metadata, Action action,
                                         TableVersion version);

}  // namespace parka
