// Reads Debezium's events into rows with the columns before, after, source and op, whose types come
// from each event's schema.

#pragma once

#include "ingest/changes/connect_values.h"
#include "ingest/sources/source.h"
#include "input/input_file.h"
#include "input/json_parser.h"
#include "input/json_records.h"

namespace parka {

struct DebeziumSettings {
  explicit DebeziumSettings(const Properties& properties)
      : bounds_infinity(properties.OneOf("parka.debezium.infinity", "refuse, nearest") ==
                        "nearest"),
        times_as_text(properties.OneOf("parka.debezium.times", "text, time") == "text") {}

  bool bounds_infinity;
  bool times_as_text;
};

/// Collects the events of one round. Those that change no row, such as tombstones and heartbeats,
/// are left out.
class DebeziumEvents {
 public:
  DebeziumEvents(const DebeziumSettings& settings, Round& round)
      : settings_(settings), round_(round), options_(round.input) {}

  /// Before any event. `schemas` may be null.
  Status Describe(SchemaProvider* schemas);

  /// Only those with a number after `after`.
  Status AddJson(const JsonChunk& events, int64_t after = -1);
  Status AddAvro(const AvroSchemaPtr& writer, const JsonChunk& events);
  /// False for Parquet, and for other files whose types are their own.
  /// The whole lines of the file as it was `earlier` are left out.
  Result<bool> AddFile(const InputFile& file, const std::string& encoding,
                       const std::optional<InputFile>& earlier);

  /// Fills in all but the position.
  Result<DescribedRows> Finish(Fetched& fetched);

 private:
  /// The events of one schema.
  struct Kind {
    ConnectType type;
    ConnectSpelling spelling;
    /// Takes each event first, where one may fail and the rest go on.
    std::unique_ptr<arrow::ArrayBuilder> trial;
    RowBufferPtr rows;
  };
  /// Events in a row that share a kind and a file or partition. They are one batch.
  struct Run {
    /// Null for those without a schema, which are kept as text.
    Kind* kind = nullptr;
    JsonChunk origins;
  };

  Result<Kind*> KindOf(std::string_view schema, bool is_hex,
                       const std::function<Result<ConnectType>()>& parse);
  Status Add(const JsonChunk& events, size_t record, std::string_view text, Kind* kind);
  Status Append(const JsonChunk& events, size_t record, std::string_view text, Kind* kind);
  Status Seal();
  Result<bool> AddAvroFile(const InputFile& file);
  Status InferTypes(Kind& inferred);

  const DebeziumSettings settings_;
  Round& round_;
  InputOptions options_;
  /// The stated schema's, if that names Kafka Connect's types.
  Kind* stated_ = nullptr;
  JsonParser parser_;
  std::map<std::string, Kind, std::less<>> kinds_;
  std::vector<Run> runs_;
  /// Of the last run, which is sealed if there are none.
  int64_t open_bytes_ = 0;
  const RowBufferPtr texts_ = round_.NewBuffer(arrow::schema({{"text", arrow::binary()}}));
};

}  // namespace parka
