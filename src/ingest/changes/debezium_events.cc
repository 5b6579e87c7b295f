#include "ingest/changes/debezium_events.h"

#include <arrow/io/interfaces.h>

#include "format/avro/avro_binary.h"
#include "format/avro/avro_blocks.h"
#include "format/avro/avro_decoder.h"
#include "format/avro/avro_plan.h"
#include "input/common_schema.h"
#include "input/json_rows.h"
#include "input/text_survey.h"
#include "types/projection.h"

namespace parka {
namespace {

constexpr int64_t kEventRunBytes = 1 << 20;
constexpr size_t kEventRunRecords = 4096;

bool IsAbsent(const TextValue* value) {
  return value == nullptr || value->kind == TextValue::Kind::kNull;
}

// A change of the schema, the bound of a transaction, a heartbeat or a logical message.
bool ChangesNoRow(const TextValue& event) {
  if (const TextValue* op = JsonMember(event, "op")) return op->text == "m";
  const auto has = [&](const char* key) { return JsonMember(event, key) != nullptr; };
  return has("ddl") || (has("status") && has("event_count")) || (has("ts_ms") && event.inside == 1);
}

Result<int64_t> LinesOf(const InputFile& file) {
  PARKA_ASSIGN(const auto stream, file.OpenStream());
  for (int64_t lines = 0;;) {
    PARKA_ASSIGN(const BufferPtr block, stream->Read(1 << 20));
    if (block->size() == 0) return lines;
    lines += std::ranges::count(std::string_view(*block), '\n');
  }
}

}  // namespace

Status DebeziumEvents::Describe(SchemaProvider* schemas) {
  if (schemas == nullptr) return Status::OK();
  PARKA_TRY(schemas->Describe(options_));
  const AvroSchemaPtr& stated = schemas->as_written;
  if (!HasConnectNames(*stated)) return Status::OK();
  return KindOf("", false, [&] { return ConnectType::Of(stated); }).Value(&stated_);
}

Result<DebeziumEvents::Kind*> DebeziumEvents::KindOf(
    std::string_view schema, bool is_hex, const std::function<Result<ConnectType>()>& parse) {
  if (const auto known = kinds_.find(schema); known != kinds_.end()) return &known->second;
  Kind kind{.spelling = {is_hex, settings_.bounds_infinity}};
  PARKA_ASSIGN(kind.type, parse());
  if (kind.type.raw->id() != arrow::Type::STRUCT) return Invalid("the event's schema is no struct");
  kind.type.FitEvent(round_.table_schema.get(), settings_.times_as_text);
  if (options_.on_bad_record) PARKA_TRY(arrow::MakeBuilder(kind.type.type).Value(&kind.trial));
  kind.rows = round_.NewBuffer(arrow::schema(kind.type.type->fields()));
  return &kinds_.emplace(schema, std::move(kind)).first->second;
}

Status DebeziumEvents::Seal() {
  if (std::exchange(open_bytes_, 0) == 0) return Status::OK();
  return (runs_.back().kind ? runs_.back().kind->rows : texts_)->Seal();
}

Status DebeziumEvents::Append(const JsonChunk& events, size_t record, std::string_view text,
                              Kind* kind) {
  if (Trim(text) == "null" || Trim(text).empty()) return Status::OK();
  PARKA_ASSIGN(const TextValue* event, parser_.Parse(text));
  const TextValue* payload = JsonMember(*event, "op") ? nullptr : JsonMember(*event, "payload");
  const TextValue* schema = payload ? JsonMember(*event, "schema") : nullptr;
  if (payload != nullptr) event = payload;
  if (IsAbsent(event) || ChangesNoRow(*event)) return Status::OK();
  if (JsonMember(*event, "op") == nullptr)
    return Invalid("the record is not one of Debezium's events, which have an op");
  if (!IsAbsent(schema) && JsonMember(*schema, "fields") != nullptr) {
    PARKA_ASSIGN(kind,
                 KindOf(schema->text, false, [&] { return ConnectType::Parse(schema->text); }));
  }
  if (kind != nullptr && kind->trial) {
    const Status tried = AppendConnectValue(kind->type, event, kind->spelling, *kind->trial);
    if (!tried.ok() || kind->trial->length() > 100)
      PARKA_TRY(arrow::MakeBuilder(kind->type.type).Value(&kind->trial));
    PARKA_TRY(tried);
  }
  if (open_bytes_ == 0 || open_bytes_ > kEventRunBytes || runs_.back().kind != kind ||
      runs_.back().origins.name != events.name ||
      runs_.back().origins.numbers.size() == kEventRunRecords) {
    PARKA_TRY(Seal());
    runs_.push_back({kind, {events.name, events.unit}});
  }
  runs_.back().origins.numbers.push_back(events.numbers[record]);
  open_bytes_ += std::ssize(event->text);
  if (kind != nullptr)
    return AppendConnectValue(kind->type, event, kind->spelling, kind->rows->open_rows());
  // Types that were stated or recorded for the wrapper go on holding.
  const SchemaPtr& known = options_.table_schema;
  const bool wraps = known && known->GetFieldByName("payload") && !known->GetFieldByName("op");
  return AppendRecord(texts_->open_rows(),
                      wraps ? fmt::format(R"({{"payload":{}}})", event->text) : event->text);
}

Status DebeziumEvents::Add(const JsonChunk& events, size_t record, std::string_view text,
                           Kind* kind) {
  const Status status = Append(events, record, text, kind);
  if (status.ok()) return status;
  const std::string origin = events.Where(record);
  return options_.Reject(origin, text, status.WithMessage(origin, ", ", status.message()));
}

Status DebeziumEvents::AddJson(const JsonChunk& events, int64_t after) {
  for (size_t record = 0; record < events.records.size(); ++record) {
    if (events.numbers[record] > after)
      PARKA_TRY(Add(events, record, events.records[record], stated_));
  }
  return round_.runtime->CheckStop();
}

Status DebeziumEvents::AddAvro(const AvroSchemaPtr& writer, const JsonChunk& events) {
  PARKA_ASSIGN(Kind* const kind,
               KindOf(ToJson(*writer), true, [&] { return ConnectType::Of(writer); }));
  const AvroSchemaPtr plain = WithoutLogicalTypes(writer);
  PARKA_ASSIGN(const AvroDecoderPtr decoder, AvroDecoder::CompileAll(plain));
  const auto add = [&](const BatchPtr& rows, size_t first) {
    const CellWriter write = JsonObjectWriter(rows->schema()->fields(), rows->columns());
    for (int64_t row = 0; row < rows->num_rows(); ++row)
      PARKA_TRY(Add(events, first + row, TextOf(write, row), kind));
    return round_.runtime->CheckStop();
  };
  if (const auto all = decoder->Decode(events.records); all.ok()) return add(*all, 0);
  for (size_t record = 0; record < events.records.size(); ++record) {
    const Result<BatchPtr> one = decoder->Decode(std::span(events.records).subspan(record, 1));
    const std::string origin = events.Where(record);
    PARKA_TRY(
        one.ok() ? add(*one, record)
                 : options_.Reject(origin, events.records[record], Annotate(one.status(), origin)));
  }
  return Status::OK();
}

Result<bool> DebeziumEvents::AddAvroFile(const InputFile& file) {
  PARKA_ASSIGN(auto bytes, file.OpenStream());
  PARKA_ASSIGN(AvroBlockReader blocks, AvroBlockReader::Open(std::move(bytes)));
  PARKA_ASSIGN(const AvroPlan plan, AvroPlan::Compile(blocks.schema()));
  if (!HasConnectNames(*blocks.schema()) || plan[0].takes_no_bytes) return false;
  for (int64_t number = 0;;) {
    PARKA_ASSIGN(const auto block, blocks.Next());
    if (!block) return true;
    JsonChunk events{file.name};
    std::string_view rest = block->bytes;
    for (int64_t record = 0; record < block->record_count; ++record) {
      AvroCursor cursor(rest);
      plan.SkipChildren(0, cursor);
      if (cursor.failed()) return plan.Diagnose(rest);
      events.records.push_back(rest.substr(0, rest.size() - cursor.remaining()));
      events.numbers.push_back(++number);
      rest.remove_prefix(events.records.back().size());
    }
    PARKA_TRY(AddAvro(blocks.schema(), events));
  }
}

Result<bool> DebeziumEvents::AddFile(const InputFile& file, const std::string& encoding,
                                     const std::optional<InputFile>& earlier) {
  if (file.format == InputFormat::kAvro) return InFile(AddAvroFile(file), file.name);
  if (!file.is_text()) return false;
  PARKA_ASSIGN(auto text, file.OpenText(encoding));
  const std::string_view start = Trim(text->window());
  const bool is_whole_line = !start.starts_with('[') && text->window().find('\n') > 1 << 12;
  if (start.starts_with("null") || is_whole_line || LooksLikeJsonLines(start)) {
    PARKA_ASSIGN(const int64_t read_lines, earlier ? LinesOf(*earlier) : 0);
    while (true) {
      PARKA_ASSIGN(const std::vector<JsonChunk> chunks, ReadJsonLines(*text, 1));
      if (chunks.empty()) return true;
      for (const JsonChunk& chunk : chunks) PARKA_TRY(AddJson(chunk, read_lines));
    }
  }
  for (const auto reader = ReadJsonRows(std::move(text));;) {
    PARKA_ASSIGN(const TextRow* row, reader->Next());
    if (row == nullptr) return true;
    PARKA_TRY(AddJson({.name = file.name, .records = {row->text}, .numbers = {row->line}}));
  }
}

// Both passes of JSON over the events without a schema. Bad ones leave their runs.
Status DebeziumEvents::InferTypes(Kind& inferred) {
  TextColumn root(options_);
  Executor& executor = *round_.runtime->executor;
  const auto visit = [&](const std::function<Status(JsonChunk&, Run&)>& take) {
    const RowStream texts = texts_->Read();
    for (Run& run : runs_) {
      if (run.kind != nullptr) continue;
      PARKA_ASSIGN(const BatchPtr batch, texts->Next());
      JsonChunk chunk = run.origins;
      for (const auto text : static_cast<const arrow::BinaryArray&>(*batch->column(0)))
        chunk.records.push_back(*text);
      PARKA_TRY(take(chunk, run));
    }
    return Status::OK();
  };
  PARKA_TRY(visit([&](JsonChunk& chunk, Run&) {
    return SurveyJson({&chunk, 1}, root, options_, executor).status();
  }));
  TextSurvey(root, 0).Finish();
  PARKA_TRY(SettleTypes(root, options_));
  inferred.rows = round_.NewBuffer(arrow::schema(root.field->type()->fields()));
  return visit([&](JsonChunk& chunk, Run& run) {
    PARKA_ASSIGN(const auto batches, ConvertJson({&chunk, 1}, root, 0, options_, executor));
    run.kind = &inferred;
    const auto numbers = chunk.NumbersOf(batches[0].records);
    run.origins.numbers.assign(numbers.begin(), numbers.end());
    return inferred.rows->Add(batches[0].rows);
  });
}

Result<DescribedRows> DebeziumEvents::Finish(Fetched& fetched) {
  PARKA_TRY(Seal());
  fetched.is_typed = std::ranges::any_of(runs_, [](const Run& run) { return run.kind != nullptr; });
  fetched.is_text = fetched.omits_nulls = !fetched.is_typed;
  Kind inferred;
  if (texts_->rows() > 0) PARKA_TRY(InferTypes(inferred));
  std::erase_if(runs_, [](const Run& run) { return run.origins.numbers.empty(); });
  if (runs_.empty()) return DescribedRows();

  std::vector<FileSchema> schemas;
  std::map<const Kind*, RowStream> streams;
  for (const Run& run : runs_) {
    if (streams.contains(run.kind)) continue;
    streams[run.kind] = run.kind->rows->Read(true);
    schemas.push_back({run.origins.Where(0), run.kind->rows->schema()});
  }
  PARKA_ASSIGN(const SchemaPtr schema, CommonSchema(schemas, {.evolve = true}));
  for (auto& [kind, rows] : streams) {
    if (!rows->schema()->Equals(*schema)) PARKA_TRY(ProjectRows(rows, schema).Value(&rows));
  }
  std::vector<RowStream> order;
  const auto places = std::make_shared<RowPlaces>();
  for (const Run& run : runs_) {
    order.push_back(streams[run.kind]);
    places->Add(run.origins.Label(), run.origins.numbers);
  }
  const auto next = [order, at = size_t{0}]() mutable -> Result<BatchPtr> {
    return at < order.size() ? order[at++]->Next() : BatchPtr();
  };
  return DescribedRows{MakeRows(schema, next), std::bind_front(&RowPlaces::Describe, places)};
}

}  // namespace parka
