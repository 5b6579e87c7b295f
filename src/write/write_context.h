// What all tasks of one write or table service share.

#pragma once

#include "format/avro/avro_encoder.h"
#include "format/parquet/column_encoder.h"
#include "job/job.h"
#include "merge/slice_context.h"
#include "merge/table_state.h"
#include "timeline/markers.h"

namespace parka {

/// Rows on their way into a file are carried without the two meta columns that are the same
/// throughout it: they are the commit time, the sequence number, the key and the table's columns.
inline constexpr int kCarriedMetaColumns = 3;
inline int StoredColumnOf(int carried) {
  return carried < kCarriedMetaColumns ? carried : carried + kMetaColumnCount - kCarriedMetaColumns;
}

/// Built once in each process, and never changed.
struct WriteContext {
  static Result<std::shared_ptr<const WriteContext>> Make(const JobTable& table,
                                                          std::string instant);

  std::string instant;
  TableSchemaPtr schema;
  /// Its payload is the carried columns.
  SliceContextPtr slices;
  ColumnEncoderPtr parquet;
  AvroEncoderPtr avro;
  /// The carried column that alone gives the key, or -1.
  int key_field_column = -1;

  int64_t max_file_bytes = 0;
  /// Of decoded rows.
  int64_t row_group_bytes = 0;
  int64_t log_block_bytes = 0;
  int32_t bloom_entries = 0;
  double bloom_error_rate = 0;
  bool parquet_logs = false;
  bool record_positions = false;

  /// Every data file is created through this.
  FileCreator create;

  const TableConfig& config() const { return slices->config(); }
  Storage& storage() const { return slices->storage(); }
  const Runtime& runtime() const { return *slices->runtime(); }
  const SchemaPtr& carried() const { return slices->payload(); }
  /// How many of the carried columns files hold: all but any dropped partition columns.
  int written_width() const;
};
using WriteContextPtr = std::shared_ptr<const WriteContext>;

inline constexpr int64_t kMaxRowGroupRows = 1 << 17;

/// A file id that no group has, and that cannot be taken for a bucket's.
std::string NewFileId(Host& host);

}  // namespace parka
