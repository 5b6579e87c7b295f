#include "ingest/sources/kafka_messages.h"

#include <deque>

#include "format/avro/avro_input.h"
#include "input/common_schema.h"
#include "input/text_survey.h"
#include "types/projection.h"

namespace parka {
namespace {

enum MessageColumn { kMessageOffset, kMessagePartition, kMessageTime, kMessageKey, kMessageValue };

const arrow::BinaryArray& BytesIn(const arrow::RecordBatch& messages, MessageColumn column) {
  return static_cast<const arrow::BinaryArray&>(*messages.column(column));
}

bool IsOfTheService(const Status& fault) {
  return Is(fault, ErrorKind::kIo) || Is(fault, ErrorKind::kCancelled);
}

// One round's messages, on their way to rows.
class MessageRead {
 public:
  MessageRead(const MessageFormat& format, std::shared_ptr<Tombstones> tombstones, Round& round)
      : format_(format), tombstones_(std::move(tombstones)), round_(round), options_(round.input) {}

  /// Whether they are Debezium's, and may say what their values mean.
  Result<bool> HasTypedEvents(RowBuffer& messages) {
    if (!format_.debezium || !format_.is_avro) return format_.debezium.has_value();
    PARKA_TRY(FindWriters(messages));
    return std::ranges::any_of(readers_, [](const auto& entry) {
      return entry.second.writer && HasConnectNames(*entry.second.writer);
    });
  }

  Status AddEvents(const arrow::RecordBatch& messages, DebeziumEvents& events) const {
    if (!format_.is_avro) return events.AddJson(RecordsOf(messages));
    for (int64_t begin = 0, end = 0; begin < messages.num_rows(); begin = end) {
      const std::string_view tag = TagOf(messages, begin);
      while (end < messages.num_rows() && TagOf(messages, end) == tag) ++end;
      const Reader& reader = readers_.find(tag)->second;
      if (reader.writer)
        PARKA_TRY(events.AddAvro(reader.writer, RecordsOf(*messages.Slice(begin, end - begin))));
      for (int64_t row = begin; !reader.writer && row < end; ++row)
        PARKA_TRY(Reject(messages, row, reader.fault));
    }
    return Status::OK();
  }

  /// The first pass.
  Result<SchemaPtr> Survey(RowBuffer& messages) {
    // After the messages were read, so that it is no older than theirs.
    if (format_.schemas) PARKA_TRY(format_.schemas->Describe(options_));
    PARKA_ASSIGN(arrow::FieldVector fields,
                 format_.is_avro ? SurveyAvro(messages) : SurveyJson(messages));
    if (format_.appends_offsets) {
      for (int i = 0; i < kMessageValue; ++i) fields.push_back(MessageSchema()->field(i));
      fields.back() = fields.back()->WithType(arrow::utf8());
    }
    return schema_ = arrow::schema(std::move(fields));
  }

  Result<BatchPtr> Next(arrow::RecordBatchReader& messages) {
    while (ready_.empty()) {
      PARKA_ASSIGN(const Window window, NextWindow(messages));
      if (window.messages.empty()) return nullptr;
      PARKA_TRY(Decode(window));
    }
    auto [from, part] = std::move(ready_.front());
    ready_.pop_front();
    arrow::ArrayVector columns = part.rows->columns();
    if (format_.appends_offsets) PARKA_TRY(AppendPlaces(*from, part.records, columns));
    BatchPtr batch = arrow::RecordBatch::Make(schema_, part.rows->num_rows(), std::move(columns));
    const int32_t partition = ValuesOf<int32_t>(*from, kMessagePartition)[0];
    const auto all = ValuesOf<int64_t>(*from, kMessageOffset);
    std::vector<int64_t> offsets;
    offsets.reserve(part.records.size());
    for (const int32_t record : part.records) offsets.push_back(all[record]);
    if (tombstones_ && !offsets.empty()) {
      const auto last_key = BytesIn(*from, kMessageKey)[part.records.back()];
      PARKA_ASSIGN(batch, tombstones_->Survivors(batch, partition, offsets, last_key));
    }
    places.Add(PartitionOf(*from) + ", offset ", offsets);
    return batch;
  }

  RowPlaces places;

 private:
  struct Window {
    std::vector<BatchPtr> messages;
    /// Only for JSON.
    std::vector<JsonChunk> chunks;
  };
  // For the Avro messages of one schema.
  struct Reader {
    Status fault;
    AvroSchemaPtr writer;
    AvroDecoderPtr decoder;
    ProjectionPtr projection;
  };

  std::string_view TagOf(const arrow::RecordBatch& messages, int64_t row) const {
    if (format_.is_avro && !format_.registry->has_address()) return "";
    return SchemaTagOf(BytesIn(messages, kMessageValue).GetView(row));
  }

  std::string PartitionOf(const arrow::RecordBatch& messages) const {
    return fmt::format("{}, partition {}", format_.topic,
                       ValuesOf<int32_t>(messages, kMessagePartition)[0]);
  }

  /// Without their tags.
  JsonChunk RecordsOf(const arrow::RecordBatch& messages) const {
    JsonChunk chunk{PartitionOf(messages), "offset"};
    const auto offsets = ValuesOf<int64_t>(messages, kMessageOffset);
    chunk.numbers.assign(offsets.begin(), offsets.end());
    for (int64_t row = 0; const auto value : BytesIn(messages, kMessageValue))
      chunk.records.push_back(value->substr(TagOf(messages, row++).size()));
    return chunk;
  }

  Status Reject(const arrow::RecordBatch& messages, int64_t row, const Status& fault) const {
    const std::string origin = RecordsOf(*messages.Slice(row, 1)).Where(0);
    return options_.Reject(origin, BytesIn(messages, kMessageValue).GetView(row),
                           Annotate(fault, origin));
  }

  Result<Window> NextWindow(arrow::RecordBatchReader& messages) const {
    Window window;
    while (std::ssize(window.messages) < (format_.is_avro ? 1 : 2 * executor_.threads())) {
      PARKA_ASSIGN(const BatchPtr batch, messages.Next());
      if (!batch) break;
      window.messages.push_back(batch);
      if (!format_.is_avro) window.chunks.push_back(RecordsOf(*batch));
    }
    return window;
  }

  Result<arrow::FieldVector> SurveyJson(RowBuffer& messages) {
    TextColumn& root = root_.emplace(options_);
    for (const RowStream surveyed = messages.Read();;) {
      PARKA_ASSIGN(const Window window, NextWindow(*surveyed));
      PARKA_ASSIGN(const bool parsed, parka::SurveyJson(window.chunks, root, options_, executor_));
      // The second pass then stops at the same message, and names it.
      if (window.chunks.empty() || !parsed) break;
    }
    TextSurvey(root, 0).Finish();
    PARKA_TRY(SettleTypes(root, options_));
    return root.field->type()->fields();
  }

  Status FindWriters(RowBuffer& messages) {
    SchemaRegistry& registry = *format_.registry;
    return VisitRows(*messages.Read(), [&](const BatchPtr& batch) {
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        const std::string_view tag = TagOf(*batch, row);
        if (readers_.contains(tag)) continue;
        Reader& reader = readers_[std::string(tag)];
        if (!registry.has_address()) reader.writer = format_.schemas->as_written;
        if (registry.has_address()) reader.fault = registry.SchemaOf(tag).Value(&reader.writer);
        if (IsOfTheService(reader.fault)) return reader.fault;
      }
      return Status::OK();
    });
  }

  Result<arrow::FieldVector> SurveyAvro(RowBuffer& messages) {
    readers_.clear();
    PARKA_TRY(FindWriters(messages));
    std::vector<FileSchema> written;
    for (auto& [tag, reader] : readers_) {
      if (!reader.writer) continue;
      const bool is_stated = format_.schemas != nullptr;
      reader.fault =
          CompileAvroInput(reader.writer, {options_.avro_schema, is_stated}).Value(&reader.decoder);
      if (reader.decoder) written.push_back({"a schema of the registry", reader.decoder->schema()});
    }
    PARKA_ASSIGN(const SchemaPtr schema, CommonSchema(written, options_));
    for (auto& [tag, reader] : readers_) {
      if (!reader.decoder) continue;
      PARKA_ASSIGN(reader.projection, Projection::Compile(reader.decoder->schema(), schema,
                                                          Projection::Source::kInput));
    }
    return schema->fields();
  }

  Status Decode(const Window& window) {
    const BatchPtr& first = window.messages[0];
    if (format_.is_avro) return DecodeAvro(first, 0, static_cast<int32_t>(first->num_rows()));
    PARKA_ASSIGN(auto batches, ConvertJson(window.chunks, *root_, 0, options_, executor_));
    for (size_t i = 0; i < batches.size(); ++i)
      ready_.emplace_back(window.messages[i], std::move(batches[i]));
    return Status::OK();
  }

  // Halves the range until its messages share a schema and decode, or it is one bad message.
  Status DecodeAvro(const BatchPtr& messages, int32_t begin, int32_t end) {
    const std::string_view tag = TagOf(*messages, begin);
    const Reader& reader = readers_.find(tag)->second;
    std::vector<std::string_view> records;
    JsonBatch part;
    for (int32_t row = begin; row < end && TagOf(*messages, row) == tag; ++row) {
      records.push_back(BytesIn(*messages, kMessageValue).GetView(row).substr(tag.size()));
      part.records.push_back(row);
    }
    Status status = reader.fault;
    if (status.ok() && std::ssize(records) == end - begin) {
      status = reader.decoder->Decode(records).Value(&part.rows);
      if (status.ok()) status = reader.projection->Apply(*part.rows).Value(&part.rows);
      if (status.ok()) {
        ready_.emplace_back(messages, std::move(part));
        return status;
      }
    }
    if (end - begin == 1) return Reject(*messages, begin, status);
    PARKA_TRY(DecodeAvro(messages, begin, (begin + end) / 2));
    return DecodeAvro(messages, (begin + end) / 2, end);
  }

  static Status AppendPlaces(const arrow::RecordBatch& messages, std::span<const int32_t> records,
                             arrow::ArrayVector& columns) {
    PARKA_ASSIGN(const BatchPtr kept, TakeRows(messages, records));
    columns.insert(columns.end(), kept->columns().begin(), kept->columns().begin() + kMessageKey);
    const auto write = [&keys = BytesIn(*kept, kMessageKey)](int64_t row, std::string& text) {
      text = AsUtf8(keys.GetView(row));
      return keys.IsValid(row);
    };
    return MakeTexts(kept->num_rows(), write).Value(&columns.emplace_back());
  }

  const MessageFormat& format_;
  const std::shared_ptr<Tombstones> tombstones_;
  Round& round_;
  Executor& executor_ = *round_.runtime->executor;
  InputOptions options_;
  std::optional<TextColumn> root_;
  /// By tag.
  std::map<std::string, Reader, std::less<>> readers_;
  SchemaPtr schema_;
  /// Decoded rows, each part with the batch of messages that it is from.
  std::deque<std::pair<BatchPtr, JsonBatch>> ready_;
};

}  // namespace

SchemaPtr MessageSchema() {
  return arrow::schema({{"_hoodie_kafka_source_offset", arrow::int64()},
                        {"_hoodie_kafka_source_partition", arrow::int32()},
                        {"_hoodie_kafka_source_timestamp", arrow::int64()},
                        {"_hoodie_kafka_source_key", arrow::binary()},
                        {"value", arrow::binary()}});
}

Result<MessageFormat> MessageFormat::Of(const SourceSpec& spec, const std::string& topic) {
  const std::string deserializer = spec.properties.Text("~source.kafka.value.deserializer.class");
  if (!deserializer.empty() && !deserializer.ends_with(".KafkaAvroDeserializer") &&
      !deserializer.ends_with(".KafkaAvroSchemaDeserializer") &&
      !deserializer.ends_with(".StringDeserializer")) {
    return Unsupported("the deserializer {} is not supported", deserializer);
  }
  MessageFormat format{.topic = topic,
                       .is_avro = spec.format == "avro",
                       .appends_offsets = spec.properties.Bool("~source.kafka.append.offsets"),
                       .schemas = spec.schemas};
  if (!format.is_avro && !spec.format.empty() && spec.format != "json")
    return Usage("Kafka's messages are read as json or avro, not {}", spec.format);
  PARKA_ASSIGN(format.registry, SchemaRegistry::Open(spec.properties, spec.runtime));
  if (format.is_avro && !format.registry->has_address() && !spec.schemas)
    return Usage("Avro messages need --schema, or schema.registry.url");
  if (spec.changes == SourceSpec::Changes::kDebezium) format.debezium.emplace(spec.properties);
  return format;
}

Result<DescribedRows> DecodeMessages(const MessageFormat& format, RowBuffer& messages,
                                     std::shared_ptr<Tombstones> tombstones, Round& round,
                                     Fetched& fetched) {
  const auto read = std::make_shared<MessageRead>(format, std::move(tombstones), round);
  PARKA_ASSIGN(const bool has_events, read->HasTypedEvents(messages));
  if (has_events) {
    DebeziumEvents events(*format.debezium, round);
    PARKA_TRY(events.Describe(format.schemas.get()));
    PARKA_TRY(VisitRows(*messages.Read(true),
                        [&](const BatchPtr& batch) { return read->AddEvents(*batch, events); }));
    return events.Finish(fetched);
  }
  PARKA_ASSIGN(const SchemaPtr schema, read->Survey(messages));
  return DescribedRows{
      MakeRows(schema, [read, rest = messages.Read(true)] { return read->Next(*rest); }),
      [read](int64_t row) { return read->places.Describe(row); }};
}

}  // namespace parka
