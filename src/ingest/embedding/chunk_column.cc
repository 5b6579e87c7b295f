// Cutting any column of text into chunks. A row's chunks are stored under keys of their own, so the
// table's merge rule alone would mix those of two versions.

#include <arrow/api.h>

#include <algorithm>
#include <unordered_map>

#include "base/gather.h"
#include "engine/table_shape.h"
#include "ingest/sources/document_text.h"
#include "ingest/stages.h"
#include "keys/key_generator.h"
#include "merge/merge_rule.h"

namespace parka {
namespace {

// For each row that has chunks in the round or in the table, the version that wins.
class RowVersions : public std::enable_shared_from_this<RowVersions> {
 public:
  Status Open(const arrow::Schema& chunks, const Settings& shape, const Round& round) {
    PARKA_ASSIGN(const TableConfig config, ConfigOf(chunks, shape, round));
    const MergeSpec merge = round.snapshot ? round.target.merge : ResolveMergeSpec(config, shape);
    if (merge.combines() || merge.orders_changes_only || !merge.batch_ordering_fields.empty())
      return Unsupported("--chunk-column needs a table that merges by commit time or event time");
    key_ = round.RowKey();
    std::vector<std::string> paths = key_;
    std::ranges::copy(round.partitions, std::back_inserter(paths));
    std::ranges::copy(merge.ordering_fields, std::back_inserter(paths));
    arrow::FieldVector fields;
    const arrow::Schema& types = round.table_schema ? *round.table_schema : chunks;
    for (const std::string& name : TopColumns(paths)) {
      const int column = FindColumn(types, name);
      if (column < 0 || FindColumn(chunks, name) < 0)
        return Invalid("the new rows need the column {}", name);
      fields.push_back(types.field(column)->WithNullable(true));
    }
    schema_ = arrow::schema(std::move(fields));
    PARKA_ASSIGN(rule_, MergeRule::Bind({merge.ordering_fields, merge.earlier_wins_ties}, schema_));
    const bool is_global =
        round.snapshot ? round.target.has_global_index() : IndexType(shape).is_global();
    if (round.partitions.empty() || round.spans_partitions || is_global) return Status::OK();
    KeySpec keys = config.keys;
    keys.key_fields.clear();
    return KeyGenerator::Compile(keys, *schema_).Value(&partitions_);
  }

  /// Takes all of the round's rows, and has the round remove the chunks that they replace.
  Status Settle(RowBuffer& rows, Round& round) {
    Removal removal{.columns = schema_->field_names()};
    PARKA_ASSIGN(const RowStream narrow, ProjectRows(rows.Read(), schema_));
    PARKA_TRY(VisitRows(*narrow, [&](const BatchPtr& batch) {
      const CellWriter first = TextCellWriter(batch->column(0));
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        if (removal.values.size() <= kMaxSoughtValues && batch->column(0)->IsValid(row))
          removal.values.insert(TextOf(first, row));
      }
      return AddNew(batch);
    }));
    if (!round.table_schema) return Status::OK();
    if (key_.size() > 1) removal.values.clear();
    PARKA_ASSIGN(RowStream stored,
                 round.ReadStored(removal.columns, removal.columns[0], removal.values));
    PARKA_ASSIGN(stored, ProjectRows(std::move(stored), schema_));
    PARKA_TRY(VisitRows(
        *stored, [&](const BatchPtr& batch) { return WeighStored(batch, round.has_latest_rows); }));
    round.removals_outrank |= round.has_latest_rows;
    removal.picks = [self = shared_from_this()](const arrow::RecordBatch& batch) -> RowTest {
      // Weighing these same rows has shown that they have names.
      return [self, names = self->NamesOf(batch).ValueOr({})](int64_t row) {
        const auto found = names.empty() ? self->winners_.end() : self->winners_.find(names[row]);
        return found != self->winners_.end() && self->wins_[found->second.number];
      };
    };
    round.removals.push_back(std::move(removal));
    return Status::OK();
  }

  bool Wins(int64_t row) const { return wins_[row]; }

 private:
  struct Winner {
    BatchPtr changes;
    int64_t row = 0;
    /// Among the round's rows.
    size_t number = 0;
  };

  static Result<TableConfig> ConfigOf(const arrow::Schema& chunks, const Settings& shape,
                                      const Round& round) {
    if (round.snapshot) return round.target.config();
    PARKA_ASSIGN(const TableSchemaPtr schema, InferTableSchema(chunks, "chunks"));
    return DraftTableConfig(shape, "chunks", *schema);
  }

  // What each row is known by. `rows` starts with the columns of `schema_`.
  Result<std::vector<std::string>> NamesOf(const arrow::RecordBatch& rows) const {
    const CellWriter write = KeyWriter(rows, key_);
    if (!write) return Invalid("the new rows lack a part of the table's key");
    PartitionedRows places;
    if (partitions_) PARKA_TRY(partitions_->Partitions(rows).Value(&places));
    std::vector<std::string> names(rows.num_rows());
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      write(row, names[row]);
      if (partitions_) names[row] += places.paths[places.path_of_row[row]];
    }
    return names;
  }

  Result<BatchPtr> ChangesOf(const arrow::RecordBatch& rows) const {
    return rule_->ToChanges(rows, std::vector<ChangeKind>(rows.num_rows()), nullptr);
  }

  Status AddNew(const BatchPtr& batch) {
    PARKA_ASSIGN(std::vector<std::string> names, NamesOf(*batch));
    PARKA_ASSIGN(const BatchPtr changes, ChangesOf(*batch));
    const Ordering ordering = rule_->OrderingOf(*changes);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const Winner own{changes, row, wins_.size()};
      wins_.push_back(true);
      // The write names it as a bad record.
      if (std::ranges::any_of(ordering, [&](const auto& values) { return values->IsNull(row); }))
        continue;
      const auto [known, is_first] = winners_.try_emplace(std::move(names[row]), own);
      if (is_first) continue;
      Winner& other = known->second;
      const bool wins =
          rule_->Outranks(ordering, row, rule_->OrderingOf(*other.changes), other.row);
      wins_[wins ? other.number : own.number] = false;
      if (wins) other = own;
    }
    return Status::OK();
  }

  Status WeighStored(const BatchPtr& batch, bool always_loses) {
    PARKA_ASSIGN(const std::vector<std::string> names, NamesOf(*batch));
    PARKA_ASSIGN(const BatchPtr changes, ChangesOf(*batch));
    for (int64_t row = 0; !always_loses && row < batch->num_rows(); ++row) {
      const auto found = winners_.find(names[row]);
      if (found == winners_.end()) continue;
      const Winner& own = found->second;
      if (!rule_->Outranks(rule_->OrderingOf(*own.changes), own.row, rule_->OrderingOf(*changes),
                           row))
        wins_[own.number] = false;
    }
    return Status::OK();
  }

  std::vector<std::string> key_;
  SchemaPtr schema_;
  MergeRulePtr rule_;
  /// Null if a key is unique in the table.
  KeyGeneratorPtr partitions_;
  std::unordered_map<std::string, Winner> winners_;
  std::vector<bool> wins_;
};

Status CheckCanChunk(const arrow::Schema& rows, const std::string& name, const Round& round) {
  for (const char* added : {kChunkIdColumn, "char_start"}) {
    if (FindColumn(rows, added) >= 0)
      return Invalid("the rows have a column {}, which --chunk-column adds; rename it", added);
  }
  if (IsAmong(name, round.KeyAndPartitions()) || IsAmong(name, round.ordering))
    return Invalid("{} is a key, ordering or partition field, and cannot be cut into chunks", name);
  if (round.key.empty() || (IsAmong(kChunkIdColumn, round.key) && round.key.size() > 1))
    return Status::OK();
  return Invalid("--chunk-column needs a table whose key is the rows' own and then {}",
                 kChunkIdColumn);
}

// The rows, with the column as plain text.
Result<RowStream> WithTextColumn(RowStream rows, const std::string& name) {
  const SchemaPtr schema = rows->schema();
  const int column = FindColumn(*schema, name);
  if (column < 0) return Invalid("there is no column {} to cut into chunks", name);
  TypePtr type = schema->field(column)->type();
  if (type->id() == arrow::Type::STRING) return rows;
  if (type->id() == arrow::Type::DICTIONARY)
    type = static_cast<const arrow::DictionaryType&>(*type).value_type();
  if (!arrow::is_string(*type) && type->id() != arrow::Type::STRING_VIEW &&
      type->id() != arrow::Type::NA) {
    return Invalid(
        "column {} holds {}, and only text can be cut into chunks; pass --column-type {}=string",
        name, type->ToString(), name);
  }
  PARKA_ASSIGN(const SchemaPtr plain,
               schema->SetField(column, schema->field(column)->WithType(arrow::utf8())));
  return ProjectRows(std::move(rows), plain);
}

struct ColumnCutter {
  Result<BatchPtr> operator()(const BatchPtr& batch) {
    const arrow::StringArray& texts = StringsOf(*batch, column);
    const CellWriter write_key = key.size() == 1 ? KeyWriter(*batch, key) : nullptr;
    arrow::StringBuilder pieces;
    std::vector<int32_t> parents;
    std::vector<int32_t> ids;
    std::vector<int32_t> starts;
    for (int32_t row = 0; row < batch->num_rows(); ++row) {
      // Beside a chunk's number, the table would take it.
      if (write_key && TextOf(write_key, row) == "null;") {
        PARKA_TRY(sieve.Reject(*batch, row, fmt::format("column {}: the key is null", key[0])));
        continue;
      }
      if (versions && !versions->Wins(sieve.seen() + row)) continue;
      const std::string_view text = texts.IsValid(row) ? texts.GetView(row) : "";
      auto chunks = CutIntoChunks(text, sizes.size, sizes.overlap);
      if (!chunks.ok()) return Invalid("{}, the text is not UTF-8", sieve.Describe(row));
      if (chunks->empty()) chunks->emplace_back();
      for (int32_t id = 0; const TextChunk& chunk : *chunks) {
        PARKA_TRY(texts.IsValid(row) ? pieces.Append(chunk.text) : pieces.AppendNull());
        parents.push_back(row);
        ids.push_back(id++);
        starts.push_back(chunk.start);
      }
    }
    // Without the whole text, which each chunk would repeat.
    PARKA_ASSIGN(BatchPtr others, batch->RemoveColumn(column));
    PARKA_ASSIGN(others, sieve.Keep(others, parents));
    arrow::ArrayVector columns = others->columns();
    PARKA_ASSIGN(ArrayPtr cut, pieces.Finish());
    columns.insert(columns.begin() + column, std::move(cut));
    columns.push_back(ToArray(std::move(ids)));
    columns.push_back(ToArray(std::move(starts)));
    return arrow::RecordBatch::Make(schema, std::ssize(parents), std::move(columns));
  }

  RowSieve sieve;
  SchemaPtr schema;
  int column = 0;
  ChunkSizes sizes;
  std::vector<std::string> key;
  /// Null if every row is kept.
  std::shared_ptr<RowVersions> versions;
};

}  // namespace

Result<Stage> ChunkStage(const std::string& column, const Properties& properties, Settings shape) {
  PARKA_ASSIGN(const ChunkSizes sizes, ReadChunkSizes(properties));
  return
      [column, sizes, shape = std::move(shape)](RowStream rows, Round& round) -> Result<RowStream> {
        PARKA_TRY(CheckCanChunk(*rows->schema(), column, round));
        PARKA_ASSIGN(rows, WithTextColumn(std::move(rows), column));
        arrow::FieldVector fields = rows->schema()->fields();
        fields.push_back(arrow::field(kChunkIdColumn, arrow::int32()));
        fields.push_back(arrow::field("char_start", arrow::int32()));
        const SchemaPtr schema = arrow::schema(std::move(fields));
        std::shared_ptr<RowVersions> versions;
        if (round.upserts && !round.key.empty() && !round.is_rehearsal) {
          versions = std::make_shared<RowVersions>();
          PARKA_TRY(versions->Open(*schema, shape, round));
          PARKA_ASSIGN(const auto held, RowBuffer::Of(*rows, round.runtime));
          PARKA_TRY(versions->Settle(*held, round));
          rows = held->Read(true);
        }
        return MapRows(std::move(rows), schema,
                       ColumnCutter{RowSieve(round), schema, FindColumn(*schema, column), sizes,
                                    round.RowKey(), versions});
      };
}

}  // namespace parka
