#include "ingest/changes/tombstones.h"

#include <nlohmann/json.hpp>

#include <fmt/ranges.h>
#include "format/avro/avro_decoder.h"
#include "input/input_file.h"

namespace parka {
namespace {

constexpr const char* kTombstoneNumber = "parka_tombstone";
// In the position's state: a message has had another key than its row.
constexpr const char* kOtherKeysState = "seen other keys";

}  // namespace

Result<std::string> Tombstones::AsJson(std::string_view key) const {
  const std::string_view tag = SchemaTagOf(key);
  if (!tag.empty() && registry_->has_address()) {
    PARKA_ASSIGN(const AvroSchemaPtr writer, registry_->SchemaOf(tag));
    const auto record = std::make_shared<const AvroSchema>(
        AvroSchema{.kind = AvroKind::kRecord, .full_name = "key", .fields = {{"key", writer}}});
    PARKA_ASSIGN(const AvroDecoderPtr decoder, AvroDecoder::CompileAll(record));
    PARKA_ASSIGN(const BatchPtr decoded, decoder->Decode({{key.substr(tag.size())}}));
    return TextOf(JsonCellWriter(decoded->column(0)), 0);
  }
  if (AsUtf8(key) != key || key.find('\0') != key.npos) return Invalid("its key is not text");
  // A number stays a number, so that it fits a column of them.
  const std::optional<int64_t> number = ParseInt(key);
  const bool is_json =
      (number && std::to_string(*number) == key) ||
      ((key.starts_with('{') || key.starts_with('"')) && nlohmann::json::accept(key));
  return is_json ? std::string(key) : nlohmann::json(key).dump();
}

Result<std::string> Tombstones::MembersOf(std::string_view key) const {
  PARKA_ASSIGN(const std::string text, AsJson(key));
  auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  // Kafka Connect's JSON wraps it with its schema.
  if (json.is_object() && json.size() == 2 && json.contains("schema") && json.contains("payload"))
    json = nlohmann::json(json["payload"]);
  const std::vector<std::string> columns = TopColumns(round_.key);
  if (!json.is_object() && columns.size() == 1) json = nlohmann::json::object({{columns[0], json}});
  std::string members;
  for (const std::string& column : columns) {
    const size_t before = members.size();
    for (const auto& [name, value] : json.items()) {
      if (members.size() == before && !value.is_null() && EqualsIgnoreCase(name, column))
        members += fmt::format("{}:{},", nlohmann::json(column).dump(), value.dump());
    }
    if (members.size() == before) return Invalid("its key does not hold the column {}", column);
  }
  return members;
}

Result<bool> Tombstones::Add(const KafkaMessage& tombstone) {
  PARKA_ASSIGN(const bool takes, round_.TakesDeletes());
  if (!takes || !tombstone.key) return true;
  const Result<std::string> members = MembersOf(*tombstone.key);
  if (!members.ok()) {
    const std::string origin =
        fmt::format("{}, partition {}, offset {}", topic_, tombstone.partition, tombstone.offset);
    PARKA_TRY(round_.input.Reject(
        origin, *tombstone.key,
        Annotate(members.status(),
                 origin + ", a tombstone that parka.kafka.tombstones=skip would pass over")));
    return true;
  }
  lines_ += fmt::format("{{{}\"{}\":{}}}\n", *members, kTombstoneNumber, places_.size());
  places_.emplace_back(tombstone.partition, tombstone.offset);
  // Each key is held twice, as a line and in a map of maps.
  const size_t bytes = 2 * lines_.size() + 200 * places_.size();
  return std::cmp_less(bytes, round_.runtime->memory->limit() / 4);
}

// Values are compared in their columns' types, since a time or a decimal has many spellings.
Result<RowStream> Tombstones::Typed(std::string lines, const SchemaPtr& types,
                                    InputOptions options) const {
  arrow::FieldVector fields = {arrow::field(kTombstoneNumber, arrow::int64())};
  for (const std::string& name : TopColumns(round_.key)) {
    const int column = types ? FindColumn(*types, name) : -1;
    if (column >= 0) fields.push_back(types->field(column)->WithNullable(true));
  }
  options.evolve = fields.size() == 1;
  options.table_schema = arrow::schema(std::move(fields));
  options.key_columns = round_.key;
  options.threads = 1;
  return OpenInputFiles(
      {InputFileOf("the tombstones of " + topic_, InputFormat::kJson, std::move(lines))}, options);
}

Status Tombstones::CheckTrust() const {
  if (places_.empty() || trusts_keys_ || !round_.state.contains(kOtherKeysState))
    return Status::OK();
  return Invalid(
      "{} has tombstones, but its messages' keys are not the table's key {}; set "
      "parka.kafka.tombstones to skip, or to delete the rows with those keys all the same",
      topic_, fmt::join(round_.key, ","));
}

Status Tombstones::Finish() {
  if (places_.empty()) return Status::OK();
  PARKA_TRY(CheckTrust());
  deleted_ = std::make_shared<std::unordered_map<std::string, KafkaOffsets>>();
  Removal removal{.columns = TopColumns(round_.key), .scope = Removal::Scope::kNotOtherSources};
  PARKA_ASSIGN(const RowStream keys, Typed(std::move(lines_), round_.table_schema, round_.input));
  PARKA_TRY(VisitRows(*keys, [&](const BatchPtr& batch) {
    const CellWriter write = KeyWriter(*batch, round_.key);
    if (!write) return Invalid("the tombstones of {} lack a part of the table's key", topic_);
    const CellWriter first =
        TextCellWriter(batch->column(FindColumn(*batch->schema(), removal.columns[0])));
    const auto numbers = ValuesOf<int64_t>(*batch, FindColumn(*batch->schema(), kTombstoneNumber));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto& [partition, offset] = places_[numbers[row]];
      (*deleted_)[TextOf(write, row)][partition] = offset;
      if (removal.values.size() <= kMaxSoughtValues) removal.values.insert(TextOf(first, row));
    }
    return Status::OK();
  }));
  removal.picks = [deleted = deleted_, key = round_.key](const arrow::RecordBatch& rows) {
    return [=, write = KeyWriter(rows, key)](auto row) {
      return deleted->contains(TextOf(write, row));
    };
  };
  round_.removals.push_back(std::move(removal));
  round_.removals_outrank = true;
  return Status::OK();
}

// A topic may be keyed by a customer, say, and the table by an order.
Status Tombstones::CheckKey(const arrow::RecordBatch& row, std::string_view key) {
  const auto matches = [&]() -> Result<bool> {
    PARKA_ASSIGN(const std::string members, MembersOf(key));
    PARKA_ASSIGN(
        const RowStream keys,
        Typed(fmt::format("{{{}\"{}\":0}}\n", members, kTombstoneNumber), row.schema(), {}));
    PARKA_ASSIGN(const BatchPtr typed, keys->Next());
    const CellWriter own = KeyWriter(row, round_.key);
    const CellWriter named = typed ? KeyWriter(*typed, round_.key) : nullptr;
    return own && named && TextOf(own, 0) == TextOf(named, 0);
  }();
  if (Is(matches.status(), ErrorKind::kIo) || Is(matches.status(), ErrorKind::kCancelled))
    return matches.status();
  if (!matches.ValueOr(false)) round_.state[kOtherKeysState] = "true";
  return CheckTrust();
}

Result<BatchPtr> Tombstones::Survivors(const BatchPtr& rows, int32_t partition,
                                       std::vector<int64_t>& offsets,
                                       std::optional<std::string_view> last_key) {
  if (round_.key.empty()) return rows;
  if (last_key && !trusts_keys_ && !std::exchange(has_checked_, true))
    PARKA_TRY(CheckKey(*rows->Slice(rows->num_rows() - 1), *last_key));
  if (!deleted_) return rows;
  const CellWriter write = KeyWriter(*rows, round_.key);
  if (!write) {
    return Invalid(
        "the messages of {} lack the table's key {}, so its tombstones cannot be applied; set "
        "parka.kafka.tombstones=skip",
        topic_, fmt::join(round_.key, ","));
  }
  const std::vector<int64_t> all = std::exchange(offsets, {});
  return RowsWhere(rows, [&](int64_t row) {
    if (const auto found = deleted_->find(TextOf(write, row)); found != deleted_->end()) {
      const auto last = found->second.find(partition);
      if (last != found->second.end() && last->second > all[row]) return false;
    }
    offsets.push_back(all[row]);
    return true;
  });
}

}  // namespace parka
