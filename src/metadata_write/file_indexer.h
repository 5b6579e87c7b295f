// Makes the records that describe single data files: column statistics and bloom filters.

#pragma once

#include "merge/slice_context.h"
#include "merge/table_state.h"
#include "metadata/column_ranges.h"
#include "metadata_write/index_changes.h"
#include "types/field_path.h"

namespace parka {

inline constexpr std::string_view kStatsColumnsSetting =
    "hoodie.metadata.index.column.stats.column.list";

struct IndexedFile {
  FileGroupId group;
  DataFile file;
  /// Null unless its writer kept one.
  std::shared_ptr<const FileSummary> summary;

  bool is_log() const { return file.name.starts_with('.'); }
};

/// The base files and logs of the slices.
std::vector<IndexedFile> FilesOf(const std::vector<FileSlice>& slices);

/// A context that reads `columns` and the fields, whose positions are then those in its payload.
Result<SliceContextPtr> ContextReading(const Snapshot& snapshot, const TableSchemaPtr& schema,
                                       const std::vector<FieldPath*>& fields,
                                       const MergeSpec& merge = {},
                                       std::vector<std::string> columns = {});
inline Result<ArrayPtr> ValuesIn(const BatchPtr& payload, const FieldPath& field) {
  return FieldValues(field, payload->column(field.positions[0]));
}

using ValueVisitor = std::function<Status(const ArrayPtr& values)>;
/// Passes on such a field's values in one row group.
Status VisitBaseValues(const SliceContext& context, const ParquetReader& base, int group,
                       const FieldPath& field, const ValueVisitor& visit);
/// Passes on a log's rows, in batches that start with the context's payload.
Status VisitLogRecords(const SliceContext& context, const IndexedFile& log,
                       const BatchVisitor& visit);

/// The columns that Hudi keeps statistics of unless it is told otherwise.
std::vector<std::string> DefaultStatsColumns(const TableConfig& config, const TableSchema& schema,
                                             int index_version);

/// Whether the index has those of `schema`, and so follows the table's columns.
bool HasDefaultStatsColumns(const TableConfig& config, const TableSchema& schema,
                            const IndexDefinition& index);

/// The statistics to write of new files. Where no definition binds every writer, they are those of
/// Hudi 0.x: of the columns that the settings list, or else of all.
IndexDefinition StatsToWrite(const TableState& target, IndexDefinition stored,
                             const TableSchema& schema);

std::string ColumnStatsKey(std::string_view column, std::string_view partition,
                           std::string_view file);
std::string PartitionStatsKey(std::string_view column, std::string_view partition);
std::string BloomFilterKey(std::string_view partition, std::string_view file);

/// Thread-safe.
class FileIndexer {
 public:
  /// `snapshot` must see the files' writes. Columns that the schema lacks are left out.
  static Result<FileIndexer> Make(const Snapshot& snapshot, const TableSchemaPtr& schema,
                                  const IndexDefinition& column_stats);

  /// A record for each column, of no rows.
  std::vector<ColumnStats> BlankStats(const std::string& partition) const;
  /// A record for each column.
  Result<std::vector<ColumnStats>> StatsOf(const IndexedFile& file) const;

  /// Adds the file's records to those of `indexes` that hold any. Returns its statistics if one of
  /// them wants those.
  Result<std::vector<ColumnStats>> Index(const IndexedFile& file,
                                         const std::set<std::string>& indexes,
                                         IndexChanges& changes) const;

 private:
  Result<ParquetReaderPtr> OpenIfBase(const IndexedFile& file) const;
  Result<ColumnRange> RangeInBase(const ParquetReader& base, const FieldPath& column) const;
  Result<std::vector<ColumnRange>> RangesInLog(const IndexedFile& file) const;
  Result<std::vector<ColumnStats>> StatsOf(const IndexedFile& file,
                                           const ParquetReader* base) const;

  SliceContextPtr context_;
  std::vector<FieldPath> columns_;
  int version_ = 0;
};

/// The records that add these files, by partition, to the lists.
RecordList FileListRecords(const std::map<std::string, FileSizes>& lists);
/// The records of partition statistics, from what FileIndexer gives.
RecordList PartitionStatsRecords(const std::string& partition, std::vector<ColumnStats> stats);

}  // namespace parka
