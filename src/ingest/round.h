// What a round's source and steps share.

#pragma once

#include <atomic>

#include "ingest/checkpoint.h"
#include "ingest/properties.h"
#include "ingest/rows.h"
#include "input/row_places.h"
#include "parka/ingest.h"

namespace parka {

/// Stored rows that the source no longer has.
struct Removal {
  enum class Scope { kAnyRow, kNotOtherSources, kThisSource, kOtherSources };

  /// What `picks` looks at. Without it, every row in the scope goes.
  std::vector<std::string> columns;
  /// Gets those columns first, and tells the rows that go.
  std::function<RowTest(const arrow::RecordBatch& rows)> picks;
  /// If there are any, the first column of each such row has one of these values.
  std::set<std::string> values;
  Scope scope = Scope::kAnyRow;
};

inline constexpr std::string_view kLastingState = "seen ";
inline constexpr const char* kChunkIdColumn = "chunk_id";

/// What the steps of one round share. It outlives their streams.
struct Round {
  RuntimePtr runtime;
  StoragePtr storage;
  /// Null, like the target's parts, until the table exists.
  SnapshotPtr snapshot;
  TableState target;
  SchemaPtr table_schema;
  /// The fields of the table, or of the one that will be created.
  std::vector<std::string> key;
  std::vector<std::string> ordering;
  std::vector<std::string> partitions;
  /// How to read text, and where bad records go.
  InputOptions input;
  /// Names a row of the stream so far.
  RowNamer describe_row;
  /// What the table recorded of this source, if it knows it, and the source's number there.
  SourceRecord before;
  std::optional<size_t> source_number;
  bool upserts = true;
  /// False if the operation or a setting leaves deletes out.
  bool takes_deletes = true;
  /// Says why a file's new rows alone may not give what the whole file would, if that is so.
  std::string whole_files_reason;
  /// A stored row with a new row's key goes, whatever its partition.
  bool spans_partitions = false;
  /// The source's types have been inferred from text.
  bool infers_types = false;
  /// The rows go through the steps only to see what becomes of them. Nothing is stored or paid for.
  bool is_rehearsal = false;
  /// Each row is stored as chunks.
  bool is_chunked = false;
  /// The source is a table with the same key, so its rows are the ones that hold.
  bool has_latest_rows = false;

  /// They apply before the round's rows.
  std::vector<Removal> removals;
  /// A row that comes back after its removal wins even with a lower ordering value.
  bool removals_outrank = false;
  /// The rows are stored ones, so no other write may come between.
  bool embeds_stored_rows = false;
  /// Debezium's updates show the row as it was, and so leave no value out.
  bool has_old_images = false;
  /// That of the next position. Entries that start with kLastingState pass from round to round.
  StringMap state;
  /// Entries for the commit, and what to do just before it and once it has landed.
  StringMap notes;
  std::vector<std::function<Status()>> before_commit;
  std::vector<std::function<Status()>> after_commit;
  RoundResult result;
  /// The bad records that the source had given as rows.
  std::shared_ptr<std::atomic<int64_t>> rejected_rows = std::make_shared<std::atomic<int64_t>>();

  /// A bad record, or without an error table, the error that names it.
  Status Reject(const arrow::RecordBatch& rows, int64_t row, const std::string& origin,
                const std::string& reason) const;
  RowBufferPtr NewBuffer(const SchemaPtr& schema) const {
    return std::make_shared<RowBuffer>(runtime, schema);
  }
  /// For the lag, from a source that leaves something of this time to a later round.
  void NoteOldestUnread(int64_t epoch_ms);
  /// The key of a row before it is cut into chunks.
  std::vector<std::string> RowKey() const;
  /// What tells stored rows apart.
  std::vector<std::string> KeyAndPartitions() const;
  /// Whether a delete is to be passed on. Fails if it should be, but the table has no key.
  Result<bool> TakesDeletes() const;
  /// Streams stored columns. Rows whose `column` is none of `values` may be left out.
  Result<RowStream> ReadStored(const std::vector<std::string>& columns, const std::string& column,
                               const std::set<std::string>& values) const;
};

/// Above this many values, ReadStored reads every row.
inline constexpr size_t kMaxSoughtValues = 5000;

/// A step between the source and the table. The stream that it gets has at least one row.
using Stage = std::function<Result<RowStream>(RowStream rows, Round& round)>;

/// For a step that drops or repeats rows. The round then names them by those that they came from.
class RowSieve {
 public:
  using Fault = std::function<std::optional<std::string>(int64_t row)>;

  explicit RowSieve(Round& round);

  /// How many rows came before the current batch, whose rows the other calls take.
  int64_t seen() const { return seen_; }
  std::string Describe(int64_t row) const { return describe_input_(seen_ + row); }
  Status Reject(const arrow::RecordBatch& batch, int64_t row, const std::string& reason) const;
  /// These end the batch. The second makes bad records of the rows that have a fault.
  Result<BatchPtr> Keep(const BatchPtr& batch, const std::vector<int32_t>& rows);
  Result<BatchPtr> Sift(const BatchPtr& batch, const Fault& fault_of);

 private:
  const Round* round_;
  RowNamer describe_input_;
  std::shared_ptr<RowPlaces> places_ = std::make_shared<RowPlaces>();
  int64_t seen_ = 0;
};

/// For other tables than the target: without its shape and settings.
inline Options RunningOptions(const Options& options) {
  return {.threads = options.threads,
          .memory_bytes = options.memory_bytes,
          .spill_folder = options.spill_folder,
          .stop = options.stop,
          .on_warning = options.on_warning};
}

/// Fails with kCancelled as soon as the runtime is asked to stop.
Status Pause(const Runtime& runtime, int64_t ms);

/// The text with U+FFFD for what is not UTF-8.
std::string AsUtf8(std::string_view text);
/// At most so many UTF-16 units of UTF-8 text, without cutting a character.
std::string_view FirstUnits(std::string_view text, int64_t units);

}  // namespace parka
