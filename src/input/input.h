// Users' files as one stream of rows, and the options for reading them.

#pragma once

#include <arrow/record_batch.h>
#include <arrow/util/cancel.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/batches.h"
#include "base/text.h"
#include "types/avro_schema.h"

namespace parka {

inline constexpr int64_t kInputBatchRows = 64 << 10;
inline constexpr int64_t kInputBatchBytes = 8 << 20;

using RowStream = std::shared_ptr<arrow::RecordBatchReader>;

/// `next` gives null at the end, and is then let go of. Batches without rows are left out.
RowStream MakeRows(SchemaPtr schema, std::function<Result<BatchPtr>()> next);
Status VisitRows(arrow::RecordBatchReader& rows, const BatchVisitor& visit);

/// In any letter case.
inline bool IsAmong(std::string_view name, const std::vector<std::string>& names) {
  return FindNamed(names, name, std::identity()) != names.end();
}

/// A row, or a whole file, that cannot be read.
struct BadRecord {
  /// As in "orders.csv, row 17".
  std::string origin;
  /// Its text, which need not be UTF-8. Empty for a file.
  std::string record;
  std::string reason;
};

struct InputOptions {
  /// The columns of the existing table, to whose types text is cast strictly. Null for a new
  /// table, whose types are inferred.
  SchemaPtr table_schema;
  /// Lets text add columns and widen the table's numeric types.
  bool evolve = false;
  /// The table's key, ordering and partition columns, as a hint for finding a header.
  std::vector<std::string> expected_columns;
  /// A new table's key columns. They are inferred as text unless they hold plain integers, dates or
  /// times, so that keys such as 1.1 and 1.10 stay apart.
  std::vector<std::string> key_columns;
  /// parquet, csv, json, jsonl, avro or arrow. Empty: by extension, else by content.
  std::string format;
  /// For CSV. Empty: detected.
  std::string delimiter;
  /// Of text files. Empty: UTF-8, or what a byte-order mark says.
  std::string encoding;
  /// Settles ambiguous dates such as 01/02/2024: "dmy" or "mdy".
  std::string date_order;
  /// Settles ambiguous numbers such as 1,234: "." or ",".
  std::string decimal_mark;
  /// Renames columns that Avro disallows to distinct names that it allows.
  bool sanitize_names = false;
  /// Where standard input is kept if it must be read twice. Empty: the system's temporary folder.
  std::string spill_folder;
  /// 1 reads on the caller's thread alone. Otherwise one thread reads ahead, and Parquet columns
  /// are decoded on Arrow's thread pool, which is given this size unless it is 0.
  int threads = 0;
  /// Ends the first pass over text, and the copying of standard input.
  arrow::StopToken stop;
  std::function<void(const std::string&)> on_warning;
  /// Even without `evolve`, a column that only some files have is null in the others.
  bool fills_columns = false;
  /// For CSV without a header.
  std::vector<std::string> column_names;
  /// A JSON number in a column of dates or times counts days or ticks, as in Avro.
  bool counts_time = false;
  /// Cells such as NA that stand for null.
  std::vector<std::string> null_values;
  /// Each is NAME=TYPE, and reads that column of text as that type. A name may be a dotted path.
  std::vector<std::string> column_types;
  /// Each of them must be there. A feed's columns may come later.
  bool checks_column_types = false;
  /// The columns of `table_schema` whose types the user chose.
  std::vector<std::string> declared_columns;
  /// A CSV cell keeps the apostrophe that would guard a formula.
  bool exact_text = false;
  /// Drops what is finer than a microsecond, which would otherwise be refused.
  bool round_timestamps = false;
  /// Of times without an offset. Empty: UTC.
  std::string time_zone;
  /// The Avro form of `table_schema`, whose aliases name the fields of Avro files. With
  /// `fills_columns` it is their reader's schema, defaults included.
  AvroSchemaPtr avro_schema;
  /// The rows replace stored ones, so null cannot stand in for a column that one file lacks.
  bool replaces_rows = false;
  /// As --memory. 0 means the default.
  int64_t memory_bytes = 0;
  /// Takes what would otherwise fail the read. Called from any thread.
  std::function<Status(BadRecord record)> on_bad_record;

  /// Passes a fault of the data on to `on_bad_record`. Returns any other, and all without one.
  Status Reject(const std::string& origin, std::string_view record, const Status& fault) const;
  void Warn(const std::string& message) const;
  Status Check() const;
  /// What `sanitize_names` makes of one name.
  std::string NameFor(const std::string& name) const;
  /// Null if `column_types` gives the column at this dotted path no type.
  TypePtr DeclaredType(std::string_view path) const;
  /// With `checks_column_types`, refuses a name that the input lacks, as it may be mistyped.
  Status CheckTypedColumnsExist(const arrow::Schema& input) const;
};

/// Those that InputOptions shares with IngestOptions, from either to the other.
void CopyTextOptions(const auto& from, auto& to) {
  to.date_order = from.date_order;
  to.decimal_mark = from.decimal_mark;
  to.null_values = from.null_values;
  to.column_types = from.column_types;
  to.exact_text = from.exact_text;
  to.round_timestamps = from.round_timestamps;
  to.evolve = from.evolve;
}

/// The rows of a user's files as one stream, in the order given. Batches stay near 64K rows or
/// 8 MiB, whichever is less. Input with no rows and no columns has an empty schema.
class Input : public arrow::RecordBatchReader {
 public:
  /// Where the stream's zero-based `row` came from, as in "orders.csv, row 17". Thread-safe, and
  /// valid for any row already read.
  virtual std::string DescribeRow(int64_t row) const = 0;
  /// The same for the file's name alone. A batch holds rows of one file.
  virtual std::string FileOfRow(int64_t row) const = 0;
};

/// Each source is a file, a folder, an s3:// URI of either, or "-" for standard input.
Result<std::shared_ptr<Input>> OpenInput(const std::vector<std::string>& sources,
                                         const InputOptions& options);

}  // namespace parka
