// A stored Parquet file: a base file, a log block or a history file. Errors name it. Thread-safe.

#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/batches.h"
#include "expr/predicate.h"
#include "format/parquet/column_encoder.h"
#include "keys/column_view.h"
#include "types/legacy_calendar.h"
#include "types/projection_cache.h"

namespace parka {

class ParquetReader {
 public:
  /// How to read the columns of a target schema from this file.
  struct Selection {
    std::vector<int> columns;
    std::vector<int> leaves;
    SchemaPtr target;
    ProjectionPtr projection;
    /// Null unless the view gives the columns other names than the file.
    SchemaPtr renamed;
  };

  struct ReadLimits {
    int64_t batch_rows = INT64_MAX;
    /// A row group's pages are streamed, rather than fetched at once, beyond this.
    int64_t buffer_bytes = INT64_MAX;
    /// Fetches neighbouring columns in one request.
    bool coalesce = false;
    /// The rows wanted, within the row group.
    int64_t begin = 0;
    int64_t end = INT64_MAX;
    /// If not empty, it is these that are wanted. They ascend, and neither overlap nor are empty.
    std::span<const RowRange> ranges;
  };

  /// What is known of the rows from the end of the entry before up to `end`.
  struct BoundedRows {
    int64_t end = 0;
    ColumnBounds bounds;
  };

  /// New values for some rows of a row group, which ascend.
  struct Replacements {
    std::span<const int64_t> rows;
    arrow::ArrayVector values;
  };

  /// Every other call knows the columns as `view` shows them.
  static Result<std::shared_ptr<const ParquetReader>> Open(
      std::shared_ptr<arrow::io::RandomAccessFile> file, std::string name, ColumnView view = {});

  const SchemaPtr& schema() const { return schema_; }
  int64_t rows() const { return first_rows_.back(); }
  int row_groups() const { return static_cast<int>(first_rows_.size()) - 1; }
  int64_t first_row(int row_group) const { return first_rows_[row_group]; }
  int64_t rows(int row_group) const { return first_row(row_group + 1) - first_row(row_group); }
  /// A footer entry, or "".
  std::string_view Metadata(std::string_view key) const;

  /// Columns match by name; absent ones read as null and older types are promoted.
  Result<Selection> Select(const SchemaPtr& target, ProjectionCache* cache = nullptr) const;
  /// An estimate of the selected columns' size in memory.
  int64_t DecodedBytes(int row_group, const Selection& selection) const;
  /// Limits that keep a read well within `task_bytes`.
  ReadLimits LimitsFor(int row_group, const Selection& selection, int64_t task_bytes,
                       bool coalesce) const;
  /// With a page index, only the pages that hold wanted rows are fetched.
  Status Read(int row_group, const Selection& selection, const ReadLimits& limits,
              const BatchVisitor& visit) const;
  /// The rows at these positions in the file, which ascend.
  Result<BatchPtr> Take(const Selection& selection, std::span<const int64_t> rows,
                        bool coalesce) const;

  /// What the statistics tell of the column at a dotted path, whose type is now `type`.
  ColumnBounds Bounds(int row_group, const std::string& path, const TypePtr& type) const;
  /// The same for each page, or for the whole row group if there is no column index.
  Result<std::vector<BoundedRows>> BoundsByPage(int row_group, const std::string& path,
                                                const TypePtr& type) const;

  /// The same file with a row group's bytes in memory, fetched in one request.
  Result<std::shared_ptr<const ParquetReader>> Holding(int row_group) const;
  /// Whether a column of `target` is stored here with the same layout and codec.
  bool CanCopy(int row_group, const ColumnEncoder& target, int column) const;
  /// The bytes of such a column, in which only pages with replaced values are encoded anew. Empty
  /// if the whole column must be.
  Result<EncodedColumn> Copy(int row_group, const ColumnEncoder& target, int column,
                             const Replacements& replacements) const;

 private:
  /// Loads the page index when it is first needed.
  class LazyIndex;

  Status ReadUnnamed(int row_group, const Selection& selection, const ReadLimits& limits,
                     const BatchVisitor& visit) const;
  bool IsRenamed(int column) const;
  /// -1 if the dotted path leads to none.
  int LeafAt(const std::string& path) const;

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::string name_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<LazyIndex> page_index_;
  ColumnView view_;
  SchemaPtr schema_;
  /// Under the file's own names.
  SchemaPtr own_schema_;
  std::optional<LegacyCalendar> calendar_;
  std::vector<int64_t> first_rows_;
  /// By top-level column, with one more at the end.
  std::vector<int> first_leaves_;
};
using ParquetReaderPtr = std::shared_ptr<const ParquetReader>;

}  // namespace parka
