// Streaming ingestion, its checkpoints, and search by embeddings.

#pragma once

#include <arrow/record_batch.h>
#include <arrow/result.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "parka/error.h"
#include "parka/options.h"
#include "parka/results.h"

namespace parka {

/// The user's own step between the source and the table.
class Transformer {
 public:
  virtual ~Transformer() = default;

  /// Called once for each batch of a round, never twice at a time, on any thread. The results of
  /// one round must share a schema. A row whose text column `_corrupt_record` is not null is a bad
  /// record, with that text as the reason. An error fails the round.
  virtual arrow::Result<std::shared_ptr<arrow::RecordBatch>> Transform(
      const std::shared_ptr<arrow::RecordBatch>& rows) = 0;
};

/// Makes `transformer` stand in, throughout the process, for a name in `transformer_classes`.
void RegisterTransformer(const std::string& class_name, std::shared_ptr<Transformer> transformer);

/// Turns texts into vectors, in place of an OpenAI-compatible service.
class EmbeddingProvider {
 public:
  virtual ~EmbeddingProvider() = default;

  /// One vector for each text, in order. No text is blank. Called from several threads at once.
  /// An error fails the round, and is not retried.
  virtual arrow::Result<std::vector<std::vector<float>>> Embed(
      const std::vector<std::string>& texts) = 0;
};

/// Empty fields fall back on the settings `hoodie.streamer.transformer.embedding.*`.
struct EmbeddingOptions {
  /// The whole address, as in "https://api.openai.com/v1/embeddings". Unused with a provider.
  std::string url;
  /// Also needed with a provider: stored vectors are reused only under the same name.
  std::string model;
  /// What the model is asked for. 0 means that of the table's vectors, or else of the first reply.
  int dimension = 0;
  /// The environment variable that holds the service's key.
  std::string key_variable;
  std::shared_ptr<EmbeddingProvider> provider;
};

/// What one round did.
struct RoundResult {
  /// Rows that the source gave, and bad records that went to the error table.
  int64_t rows = 0;
  int64_t errors = 0;
  /// What the source held beyond this round, in `lag_unit`: "files", "events", "commits", "rows",
  /// or "bytes" of a database's log.
  int64_t lag = 0;
  std::string lag_unit;
  /// Texts sent to be embedded, and rows that got a vector without that.
  int64_t embedded = 0;
  int64_t reused = 0;
  double seconds = 0;
  /// The position after the round, in Hudi Streamer's form.
  std::string checkpoint;
  /// Its instant is empty if the source had nothing new.
  WriteResult write;
  /// The age of the oldest of what `lag` counts, if the source tells. Otherwise 0. For PostgreSQL,
  /// the age of the round's oldest transaction when the round committed.
  double lag_seconds = 0;
  /// The table that it fed.
  std::string table;
};

struct IngestOptions {
  /// The target, which the first round with rows creates.
  std::string table;
  /// `options.settings` also takes Streamer's properties, and Kafka's.
  Options options;

  /// A folder, an s3:// URI of one, another Hudi table, "kafka://HOST:PORT/TOPIC" or
  /// "postgresql://USER@HOST:PORT/DATABASE".
  std::string source;
  /// Of a database: names as in SQL, such as "public.orders", or "public.*" for a schema. With a
  /// schema or several names, `table` is a folder, and each is copied to SCHEMA/NAME in it.
  std::vector<std::string> source_tables;
  /// Their replication slot and publication. Empty: the one in use, or else a name of parka's.
  std::string slot;
  /// "json", "csv", "parquet", "avro", "documents", "dms", "debezium-postgres" or
  /// "debezium-mysql". Empty: by the files' names, and JSON for Kafka.
  std::string format;
  /// In place of those two, Streamer's class, as in "JsonKafkaSource", with or without its package.
  std::string source_class;
  std::string schema_provider_class;
  /// Bytes of files or of a log, events of Kafka or rows of JDBC in one round. 0 means the source's
  /// default.
  int64_t source_limit = 0;

  /// How text is read: "dmy" or "mdy"; "." or ","; words such as "NA"; entries such as
  /// "zip=string"; and whether a CSV cell keeps the apostrophe before a formula.
  std::string date_order;
  std::string decimal_mark;
  std::vector<std::string> null_values;
  std::vector<std::string> column_types;
  bool exact_text = false;
  bool round_timestamps = false;
  /// Lets a column become a string or binary. Changes that lose nothing need no asking.
  bool evolve = false;

  /// Applied in this order: the classes, the SQL, the transformers, and then embedding.
  std::vector<std::string> transformer_classes;
  /// A query over `<SRC>`.
  std::string sql;
  std::vector<std::shared_ptr<Transformer>> transformers;
  /// Texts are embedded if this names a model.
  EmbeddingOptions embedding;
  /// The column with the text. Empty: the setting, or else a document's or chunk's text.
  std::string text_column;
  /// Stores a row for each chunk of a document.
  bool per_chunk = false;
  /// Stores a row for each chunk of this column's text, with `chunk_id` and `char_start`.
  std::string chunk_column;
  /// Adds a column of this name with the path or URI of each row's file.
  std::string source_file_column;

  /// "upsert", "insert", "bulk_insert", "insert_overwrite", "insert_overwrite_table",
  /// "delete_partition" or "delete". Empty: upsert, or insert if the table has no key.
  std::string operation;
  /// Where bad records go. Empty: the setting, or else the first one fails the round.
  std::string error_table;
  /// A round fails if more than this share of its records, from 0 to 1, are bad.
  std::optional<double> max_bad_share;

  /// Each acts once for each value: start from this position, or from the source's start.
  std::string checkpoint;
  std::string ignore_checkpoint;
  /// Commits even if the source has nothing new.
  bool commit_when_idle = false;

  /// For Run: go on until stopped, with table services in the background.
  bool continuous = false;
  double min_interval_seconds = 0;
  /// Ends a continuous run after this many rounds in a row without new data. 0 means never.
  int max_idle_rounds = 0;
  /// Called after each round, on the caller's thread.
  std::function<void(const RoundResult&)> on_round;
  /// "HOST:PORT", at which /metrics is served to Prometheus for as long as the Ingestion lives.
  std::string metrics_address;

  /// The table remembers each source's format, transformers and model, fills in those left out, and
  /// refuses others. With this, they are taken as given, and remembered from then on.
  bool reconfigure = false;

  /// Fills fields from Hudi Streamer's command line, as in {"--props", "kafka.properties"}.
  /// Settings that are there already win over those of the file.
  arrow::Status ApplyStreamerArguments(const std::vector<std::string>& arguments);
};

class Pipeline;

/// Moves a source's new records into a table. Each round commits its rows and its checkpoint
/// together, or neither. Not thread-safe: stop it through `options.stop`.
class Ingestion {
 public:
  static arrow::Result<Ingestion> Open(const IngestOptions& options);

  /// With several tables, it runs a round of each in turn, and returns the last.
  arrow::Result<RoundResult> RunRound();
  /// One round, or with `continuous`, rounds until it is stopped, which is then no error.
  arrow::Status Run();

 private:
  std::vector<std::shared_ptr<Pipeline>> pipelines_;
};

struct Checkpoint {
  /// In Hudi Streamer's form: a time in milliseconds, "topic,0:12,1:7" or an instant.
  std::string position;
  /// The commit that holds it.
  std::string instant;
  /// An absolute path or URI. Empty if Hudi Streamer or an earlier release wrote the checkpoint.
  std::string source;
};

/// One for each source that has fed the table.
arrow::Result<std::vector<Checkpoint>> ListCheckpoints(const std::string& table,
                                                       const Options& options = {});
/// That of a source, or else of the latest round. Empty if nothing has been ingested from it.
arrow::Result<std::optional<Checkpoint>> ReadCheckpoint(const std::string& table,
                                                        const Options& options = {},
                                                        const std::string& source = "");
/// Commits a position, and no rows. The source may be left out unless the table has several.
arrow::Result<Checkpoint> SetCheckpoint(const std::string& table, const std::string& position,
                                        const Options& options = {},
                                        const std::string& source = "");

/// A replication slot of PostgreSQL, with the publication of the same name.
struct ReplicationSlot {
  std::string name;
  /// "active" while it is being read, "idle", or "lost" if it can no longer be.
  std::string state;
  std::string position;
  /// The log that the server keeps for it, and the part of that after its position.
  int64_t held_bytes = 0;
  int64_t unread_bytes = 0;
  std::vector<std::string> tables;
};

/// `source` is as in IngestOptions. Of the options, only `stop` counts.
arrow::Result<std::vector<ReplicationSlot>> ListSlots(const std::string& source,
                                                      const Options& options = {});
/// Drops one of those, with its publication. Its tables can then go on only by a new copy.
arrow::Status DropSlot(const std::string& source, const std::string& name,
                       const Options& options = {});

struct SearchOptions {
  int limit = 5;
  /// "cosine", "l2" or "dot_product".
  std::string metric = "cosine";
  /// The VECTOR column. Empty: the table's only one.
  std::string vector_column;
  /// Empty means all but the vector.
  std::vector<std::string> columns;
  Filter where;
  /// Where empty, the model and address that ingestion recorded. A key is sent only if named here.
  EmbeddingOptions embedding;
};

/// The rows nearest to a question or a vector, nearest first, with `_hudi_distance` last.
arrow::Result<std::shared_ptr<arrow::RecordBatch>> Search(const std::string& table,
                                                          const std::string& question,
                                                          const SearchOptions& search = {},
                                                          const Options& options = {});
arrow::Result<std::shared_ptr<arrow::RecordBatch>> Search(const std::string& table,
                                                          const std::vector<float>& vector,
                                                          const SearchOptions& search = {},
                                                          const Options& options = {});

}  // namespace parka
