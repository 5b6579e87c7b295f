// What every source offers: the rows after a position, and the position after them.

#pragma once

#include "ingest/round.h"
#include "ingest/sources/schema_provider.h"

namespace parka {

/// In a position's state once the table may hold rows that the source no longer has.
inline constexpr const char* kLeftRowsState = "seen rows left";

/// What a source has that is new.
struct Fetched {
  /// Its rows may be null.
  DescribedRows read;
  SourcePosition next;
  /// If it is set, the rows pass no step, and even none of them are written, by this operation.
  std::optional<Operation> operation;
  /// Its types were inferred.
  bool is_text = false;
  /// A column that no record of the round has is null, as in JSON, rather than missing.
  bool omits_nulls = false;
  /// Its records stated their own types, which a stated schema does not overrule.
  bool is_typed = false;
  /// Rows that the source gave before, and has since deleted or replaced. May be null.
  RowStream retracted;
  /// Old versions of rows, of which the table's key does not tell whether they go. May be null.
  RowStream superseded;
  /// One of them goes if its key comes back in another partition.
  bool moves_rows = false;
  /// One that would otherwise stay beside its new version is refused.
  bool refuses_leftovers = false;
  /// Gives all the rows that the source has as of `next`. Set only with kLeftRowsState.
  std::function<Result<RowStream>()> read_all;
};

/// Whether a position that names no source is that of a given one.
enum class Recognition { kNo, kPerhaps, kYes };

class Source {
 public:
  virtual ~Source() = default;
  /// It also fills in the round's lag and its removals.
  virtual Result<Fetched> Fetch(const SourcePosition& from, Round& round) = 0;
  virtual Result<Recognition> Recognise(const SourcePosition& unnamed,
                                        const Round& round) const = 0;
};
using SourcePtr = std::shared_ptr<Source>;

/// What opening a source needs.
struct SourceSpec {
  /// A folder or a table. For Kafka, its kafka:// address, or empty for the settings.
  std::string location;
  /// "json", "csv", "parquet", "avro" or empty.
  std::string format;
  /// 0 means the source's default.
  int64_t limit = 0;
  /// Streamer's class names it, so Streamer's defaults hold.
  bool by_class = false;
  Properties properties;
  /// Its records are the changes of a database, from one of these.
  enum class Changes { kNone, kDms, kDebezium } changes = Changes::kNone;
  /// Steps change its rows, so that an update may move a row out of the table.
  bool is_reshaped = false;
  std::shared_ptr<SchemaProvider> schemas;
  RuntimePtr runtime;
  /// A folder's rows get a column of this name with their file.
  std::string file_column;
};

Result<SourcePtr> OpenFolderSource(const SourceSpec& spec, const Storage& folder);
Result<SourcePtr> OpenDocumentSource(const SourceSpec& spec, const Storage& folder);
Result<SourcePtr> OpenKafkaSource(const SourceSpec& spec);
/// As in "kafka://host:9092/topic".
Result<std::string> KafkaLocation(const SourceSpec& spec);
/// The number of the stored source that is the same topic under other addresses.
Result<std::optional<size_t>> FindSameTopic(const SourceSpec& spec, const StoredSources& stored);
/// Another Hudi table, incrementally.
Result<SourcePtr> OpenTableSource(const SourceSpec& spec, const Options& options);

}  // namespace parka
