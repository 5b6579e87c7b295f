#include "base/gather.h"
#include "ingest/changes/missing_values.h"
#include "ingest/stages.h"
#include "input/common_schema.h"
#include "types/projection.h"

namespace parka {
namespace {

constexpr const char* kShardColumn = "db_shard_source_partition";
// In the position's state, followed by the name of the database's server.
constexpr std::string_view kTruncatedState = "seen truncated ";
constexpr size_t kBinlogDigits = 6;

// The fields of a struct column, null where it is. None if there is no such struct.
Result<BatchPtr> FieldsOf(const arrow::RecordBatch& rows, const std::string& name) {
  const ArrayPtr column = rows.GetColumnByName(name);
  NamedColumns members;
  if (column && column->type_id() == arrow::Type::STRUCT) {
    PARKA_ASSIGN(const auto children, static_cast<const arrow::StructArray&>(*column).Flatten());
    for (int i = 0; i < std::ssize(children); ++i)
      members.Add(column->type()->field(i)->name(), children[i]);
  }
  return members.ToBatch(rows.num_rows());
}

std::string_view BinlogNumberOf(std::string_view file) {
  return file.substr(file.find_last_not_of("0123456789") + 1);
}

// Every reader compares the names as text, and MySQL's outgrow their six digits. So each further
// digit puts a "~" before the number.
std::string SortableBinlogName(std::string_view file) {
  const std::string_view number = BinlogNumberOf(file);
  if (number.empty()) return std::string(file);
  const size_t digits = number.size();
  return fmt::format("{}{}{}", file.substr(0, file.size() - digits),
                     digits > kBinlogDigits ? std::string(digits - kBinlogDigits, '~')
                                            : std::string(kBinlogDigits - digits, '0'),
                     number);
}

// The log's number, which PostgreSQL has none of, and the place in it.
using LogPlace = std::pair<int64_t, int64_t>;

// Reads the server and place of flattened rows, which may lack them.
class LogPlaces {
 public:
  explicit LogPlaces(const arrow::RecordBatch& rows)
      : shards_(Column<arrow::StringArray>(rows, kShardColumn)),
        files_(Column<arrow::StringArray>(rows, "_event_bin_file")),
        offsets_(Column<arrow::Int64Array>(rows, files_ ? "_event_pos" : "_event_lsn")) {}

  std::string ShardOf(int64_t row) const { return shards_ ? shards_->GetString(row) : ""; }
  std::optional<LogPlace> At(int64_t row) const {
    if (!offsets_ || offsets_->IsNull(row)) return std::nullopt;
    return LogPlace(files_ ? ParseInt(BinlogNumberOf(files_->GetView(row))).value_or(0) : 0,
                    offsets_->Value(row));
  }

 private:
  template <typename Array>
  static std::shared_ptr<Array> Column(const arrow::RecordBatch& rows, const char* name) {
    return std::dynamic_pointer_cast<Array>(rows.GetColumnByName(name));
  }

  const std::shared_ptr<arrow::StringArray> shards_;
  const std::shared_ptr<arrow::StringArray> files_;
  const std::shared_ptr<arrow::Int64Array> offsets_;
};

class DebeziumFlattener {
 public:
  DebeziumFlattener(bool is_mysql, Round& round)
      : is_postgres_(!is_mysql), round_(round), sieve_(round) {}

  Result<RowStream> Run(arrow::RecordBatchReader& events) {
    for (const auto& [key, value] : round_.state) {
      const std::vector<std::string> place = SplitList(value, ' ');
      if (!key.starts_with(kTruncatedState) || place.size() != 2) continue;
      truncations_[key.substr(kTruncatedState.size())].place = {ParseInt(place[0]).value_or(0),
                                                                ParseInt(place[1]).value_or(0)};
    }
    RowBufferPtr rows;
    PARKA_TRY(VisitRows(events, [&](const BatchPtr& batch) {
      PARKA_ASSIGN(const BatchPtr flat, Flatten(batch));
      if (!rows) rows = round_.NewBuffer(flat->schema());
      return rows->Add(flat);
    }));
    if (truncations_.empty()) return rows->Read(true);
    for (const auto& [shard, truncation] : truncations_) {
      if (truncation.rows_before >= 0) Truncate(shard, truncation.place);
    }
    return WithoutTruncated(rows->Read(true));
  }

 private:
  struct Truncation {
    std::optional<LogPlace> place;
    /// How many of the round's rows came before it. -1 for that of an earlier round.
    int64_t rows_before = -1;
  };

  // Hudi's columns on the change.
  Result<BatchPtr> ChangeOf(const BatchPtr& events) const {
    PARKA_ASSIGN(const BatchPtr source, FieldsOf(*events, "source"));
    NamedColumns out;
    const auto add = [&](const char* name, const BatchPtr& from, const char* column,
                         const TypePtr& type) {
      const ArrayPtr values = from->GetColumnByName(column);
      PARKA_ASSIGN(ArrayPtr typed,
                   values ? ConvertArray(values, type, Projection::Source::kInput, column)
                          : arrow::MakeArrayOfNull(type, from->num_rows()));
      out.Add(name, std::move(typed));
      return Status::OK();
    };
    PARKA_TRY(add(kDebeziumOperation, events, "op", arrow::utf8()));
    PARKA_TRY(add("_upstream_event_processed_ts_ms", events, "ts_ms", arrow::int64()));
    PARKA_TRY(add(kShardColumn, source, "name", arrow::utf8()));
    PARKA_TRY(add("_event_origin_ts_ms", source, "ts_ms", arrow::int64()));
    PARKA_TRY(is_postgres_ ? add("_event_tx_id", source, "txId", arrow::int64())
                           : add("_event_bin_file", source, "file", arrow::utf8()));
    PARKA_TRY(is_postgres_ ? add("_event_lsn", source, "lsn", arrow::int64())
                           : add("_event_pos", source, "pos", arrow::int64()));
    PARKA_TRY(is_postgres_ ? add("_event_xmin", source, "xmin", arrow::int64())
                           : add("_event_row", source, "row", arrow::int32()));
    if (is_postgres_) return out.ToBatch(events->num_rows());
    const auto files = std::static_pointer_cast<arrow::StringArray>(out.columns[4]);
    PARKA_ASSIGN(out.columns[4], MakeTexts(files->length(), [&](int64_t row, std::string& text) {
                   text = SortableBinlogName(files->GetView(row));
                   return files->IsValid(row);
                 }));
    return out.ToBatch(events->num_rows());
  }

  // As in "000003.154", from the log's number and the position in it.
  static Result<ArrayPtr> SequenceOf(const arrow::RecordBatch& change) {
    const arrow::StringArray& files = StringsOf(change, 4);
    return MakeTexts(change.num_rows(), [&](int64_t row, std::string& text) {
      text = fmt::format("{}.{}", BinlogNumberOf(files.GetView(row)),
                         ValuesOf<int64_t>(change, 5)[row]);
      return files.IsValid(row) && change.column(5)->IsValid(row);
    });
  }

  // The rows after and before each change, under one schema.
  static Result<std::array<BatchPtr, 2>> ImagesOf(const arrow::RecordBatch& events) {
    std::array<BatchPtr, 2> images;
    PARKA_ASSIGN(images[0], FieldsOf(events, "after"));
    PARKA_ASSIGN(images[1], FieldsOf(events, "before"));
    // From JSON, each has only the fields and types that its own values showed.
    PARKA_ASSIGN(const SchemaPtr common,
                 CommonSchema({{"after", images[0]->schema()}, {"before", images[1]->schema()}},
                              {.evolve = true}));
    for (BatchPtr& image : images) {
      if (image->schema()->Equals(*common)) continue;
      PARKA_ASSIGN(const auto projection,
                   Projection::Compile(image->schema(), common, Projection::Source::kInput));
      PARKA_ASSIGN(image, projection->Apply(*image));
    }
    return images;
  }

  Status NoteTruncation(const std::string& shard, const std::optional<LogPlace>& place,
                        int64_t rows_before) {
    PARKA_ASSIGN(const bool takes, round_.TakesDeletes());
    if (!takes) return Status::OK();
    Truncation& latest = truncations_[shard];
    // It may have been delivered again.
    if (!place || !latest.place || *place > *latest.place) latest = {place, rows_before};
    return Status::OK();
  }

  // For each row to give: its event, and whether it is the row before the change.
  Result<std::vector<RowRef>> Pick(const arrow::RecordBatch& events,
                                   const arrow::RecordBatch& change,
                                   const std::array<BatchPtr, 2>& images) {
    const arrow::StringArray& operations = StringsOf(change, 0);
    const ArrayPtr before = events.GetColumnByName("before");
    const std::array keys = {KeyWriter(*images[0], round_.key), KeyWriter(*images[1], round_.key)};
    const LogPlaces places(change);
    std::vector<RowRef> picks;
    for (uint32_t row = 0; row < events.num_rows(); ++row) {
      const std::string_view op = operations.GetView(row);
      if (op == "u" && before && before->IsValid(row)) {
        round_.has_old_images = true;
        // Debezium sends a delete of its own only when the database's primary key changes.
        const std::string old_key = keys[1] ? TextOf(keys[1], row) : "";
        if (keys[1] && old_key != TextOf(keys[0], row) && old_key.find("null;") == old_key.npos)
          picks.push_back({1, row});
      }
      if (op == "c" || op == "r" || op == "u" || op == "d") {
        picks.push_back({op == "d", row});
      } else if (op == "t") {
        PARKA_TRY(NoteTruncation(places.ShardOf(row), places.At(row), given_ + std::ssize(picks)));
      } else if (op != "m") {
        PARKA_TRY(
            sieve_.Reject(events, row, fmt::format("column op: {:?} is none of Debezium's", op)));
      }
    }
    return picks;
  }

  // Hudi's own source stores arrays as text.
  Result<ArrayPtr> AsStored(const std::string& name, const ArrayPtr& values) const {
    const FieldPtr stored =
        round_.table_schema ? round_.table_schema->GetFieldByName(name) : nullptr;
    if (!stored || stored->type()->id() != arrow::Type::STRING ||
        values->type_id() != arrow::Type::LIST)
      return values;
    const RowTest is_unsent = UnsentTest(values);
    return MakeTexts(values->length(),
                     [&, write = JsonCellWriter(values)](int64_t row, auto& text) {
                       text = is_unsent && is_unsent(row) ? kUnsentValue : TextOf(write, row);
                       return values->IsValid(row);
                     });
  }

  Result<BatchPtr> Flatten(BatchPtr events) {
    // Kafka Connect's JSON wraps each event with its schema.
    if (!events->GetColumnByName("op")) PARKA_TRY(FieldsOf(*events, "payload").Value(&events));
    if (!events->GetColumnByName("op"))
      return Invalid("the records are not Debezium's events, which have an op");
    PARKA_ASSIGN(BatchPtr change, ChangeOf(events));
    PARKA_ASSIGN(const auto images, ImagesOf(*events));
    PARKA_ASSIGN(const std::vector<RowRef> picks, Pick(*events, *change, images));
    std::vector<int32_t> rows;
    rows.reserve(picks.size());
    for (const RowRef pick : picks) rows.push_back(static_cast<int32_t>(pick.row));
    given_ += std::ssize(rows);

    PARKA_ASSIGN(change, sieve_.Keep(change, rows));
    NamedColumns out{change->schema()->fields(), change->columns()};
    PARKA_ASSIGN(out.columns[0], MakeTexts(change->num_rows(), [&](int64_t row, std::string& text) {
                   text = picks[row].source == 1 ? "d" : StringsOf(*change, 0).GetView(row);
                   return true;
                 }));
    const Gather gather(picks);
    for (int i = 0; i < images[0]->num_columns(); ++i) {
      const FieldPtr& field = images[0]->schema()->field(i);
      const std::array<const arrow::ArrayData*, 2> sides = {images[0]->column_data()[i].get(),
                                                            images[1]->column_data()[i].get()};
      PARKA_ASSIGN(ArrayPtr values, field->type()->id() == arrow::Type::NA
                                        ? arrow::MakeArrayOfNull(field->type(), change->num_rows())
                                        : gather.Column(field->type(), sides));
      PARKA_ASSIGN(values, AsStored(field->name(), values));
      out.Add(field->name(), std::move(values));
    }
    if (!is_postgres_) {
      PARKA_ASSIGN(ArrayPtr sequence, SequenceOf(*change));
      out.Add("_event_seq", std::move(sequence));
    }
    return out.ToBatch(change->num_rows());
  }

  void Truncate(const std::string& shard, const std::optional<LogPlace>& place) const {
    // Changes from before it may yet come, through another partition or a second time.
    if (place)
      round_.state[std::string(kTruncatedState) + shard] =
          fmt::format("{} {}", place->first, place->second);
    Removal removal{.scope = Removal::Scope::kNotOtherSources};
    for (const char* name : {kShardColumn, "_event_lsn", "_event_bin_file", "_event_pos"}) {
      if (round_.table_schema && round_.table_schema->GetFieldByName(name))
        removal.columns.emplace_back(name);
    }
    removal.picks = [shard, place](const arrow::RecordBatch& rows) {
      return [=, places = LogPlaces(rows)](int64_t row) {
        const std::string own = places.ShardOf(row);
        return (own == shard || own.empty() || shard.empty()) &&
               (!place || places.At(row) <= place);
      };
    };
    round_.removals.push_back(std::move(removal));
    round_.removals_outrank = true;
  }

  RowStream WithoutTruncated(const RowStream& rows) const {
    auto keep = [sieve = RowSieve(round_),
                 truncations = truncations_](const BatchPtr& batch) mutable {
      const LogPlaces places(*batch);
      const auto survives = [&](int64_t row) {
        auto found = truncations.find(places.ShardOf(row));
        if (found == truncations.end()) found = truncations.find("");
        const Truncation truncation = found == truncations.end() ? Truncation() : found->second;
        const std::optional<LogPlace> place = places.At(row);
        const bool by_place = place && truncation.place && place != truncation.place;
        return by_place ? place > truncation.place : sieve.seen() + row >= truncation.rows_before;
      };
      return sieve.Keep(batch, PositionsWhere(batch->num_rows(), survives));
    };
    return MapRows(rows, rows->schema(), keep);
  }

  const bool is_postgres_;
  Round& round_;
  RowSieve sieve_;
  int64_t given_ = 0;
  /// The latest of each server.
  std::map<std::string, Truncation> truncations_;
};

}  // namespace

Stage DebeziumStage(bool is_mysql) {
  return
      [=](RowStream rows, Round& round) { return DebeziumFlattener(is_mysql, round).Run(*rows); };
}

}  // namespace parka
