#include "ingest/changes/missing_values.h"

#include <unordered_map>

#include "base/gather.h"

namespace parka {
namespace {

// PostgreSQL moves values out of a row of over 2 kB, and only those go unlogged.
constexpr int64_t kLongArrayItems = 128;

enum class Gap { kNone, kUnsent, kNullArray, kOrdering };

// The place in the database's log, and then the row's number in the round, or -1 if it is stored.
using ChangeTime = std::pair<int64_t, int64_t>;

// Looks at a batch of changes, or of stored rows.
class ChangeRows {
 public:
  ChangeRows(BatchPtr rows, const MissingValues& settings, const Round& round)
      : rows_(std::move(rows)),
        key_(KeyWriter(*rows_, round.key)),
        places_(
            std::dynamic_pointer_cast<arrow::Int64Array>(rows_->GetColumnByName("_event_lsn"))) {
    for (const char* name : {"Op", "_change_operation_type"}) {
      if (const ArrayPtr column = rows_->GetColumnByName(name))
        operations_ = std::dynamic_pointer_cast<arrow::StringArray>(column);
    }
    for (int column = 0; column < rows_->num_columns(); ++column) {
      const ArrayPtr& values = rows_->column(column);
      Column& known = columns_.emplace_back();
      known.orders = IsAmong(rows_->column_name(column), round.ordering) &&
                     values->type_id() != arrow::Type::NA;
      if (!settings.is_postgres) continue;
      known.is_unsent = UnsentTest(values);
      if (values->type_id() != arrow::Type::LIST || round.has_old_images ||
          settings.null_arrays == "null")
        continue;
      const arrow::Type::type item = values->type()->field(0)->type()->id();
      known.doubts_null =
          !arrow::is_binary_like(item) && item != arrow::Type::INT64 && item != arrow::Type::DATE32;
    }
  }

  bool has_key() const { return key_ != nullptr; }
  std::string KeyAt(int64_t row) const { return TextOf(key_, row); }
  char OperationAt(int64_t row) const {
    const std::string_view op = operations_ ? operations_->GetView(row) : "";
    return op.empty() ? ' ' : op[0];
  }
  bool Deletes(int64_t row) const { return OperationAt(row) == 'd' || OperationAt(row) == 'D'; }
  int64_t PlaceAt(int64_t row) const {
    return places_ && places_->IsValid(row) ? places_->Value(row) : 0;
  }
  bool Orders(int column) const { return columns_[column].orders; }
  bool MayHaveGaps(int column) const {
    const Column& known = columns_[column];
    return known.is_unsent ||
           ((known.orders || known.doubts_null) && rows_->column(column)->null_count() > 0);
  }

  /// `follows` says that the row goes on from an earlier one.
  Gap GapAt(int64_t row, int column, bool follows) const {
    const Column& known = columns_[column];
    const bool is_null = rows_->column_data()[column]->IsNull(row);
    if (known.orders)
      return is_null && (Deletes(row) || OperationAt(row) == 'r') ? Gap::kOrdering : Gap::kNone;
    if (is_null) return known.doubts_null && follows ? Gap::kNullArray : Gap::kNone;
    return known.is_unsent && known.is_unsent(row) && !Deletes(row) ? Gap::kUnsent : Gap::kNone;
  }

 private:
  struct Column {
    RowTest is_unsent;
    bool orders = false;
    bool doubts_null = false;
  };

  const BatchPtr rows_;
  const CellWriter key_;
  const std::shared_ptr<arrow::Int64Array> places_;
  std::shared_ptr<arrow::StringArray> operations_;
  std::vector<Column> columns_;
};

class GapFiller {
 public:
  GapFiller(const MissingValues& settings, Round& round) : settings_(settings), round_(round) {}

  Result<RowStream> Run(const RowStream& rows) {
    PARKA_ASSIGN(rows_, RowBuffer::Of(*rows, round_.runtime));
    PARKA_TRY(FindGaps());
    if (columns_.empty()) return rows_->Read(true);
    PARKA_ASSIGN(values_, SpillFile::Create(round_.runtime->spill_folder));
    PARKA_TRY(CollectStored());
    PARKA_TRY(Visit([&](const BatchPtr& batch, const ChangeRows& changes, int64_t first) {
      return Collect(*batch, changes, first);
    }));
    const auto filled = round_.NewBuffer(rows_->schema());
    RowSieve sieve(round_);
    PARKA_TRY(Visit([&](const BatchPtr& batch, const ChangeRows& changes, int64_t) {
      return filled->Add(Fill(batch, changes, sieve));
    }));
    return filled->Drain();
  }

 private:
  // One version of a row that has gaps in another.
  struct Known {
    ChangeTime time;
    /// A row of the columns that have gaps.
    SpillFile::Extent values;
    /// By column of the rows.
    std::vector<bool> has;
    bool deletes = false;
  };
  struct History {
    std::vector<Known> versions;
    /// By place in the log, the key that the row had before it took this one.
    std::map<int64_t, std::string> former_keys;
  };

  Status Visit(
      const std::function<Status(const BatchPtr&, const ChangeRows&, int64_t)>& visit) const {
    int64_t seen = 0;
    return VisitRows(*rows_->Read(), [&](const BatchPtr& batch) {
      const ChangeRows changes(batch, settings_, round_);
      const int64_t first = std::exchange(seen, seen + batch->num_rows());
      return changes.has_key() ? visit(batch, changes, first) : Status::OK();
    });
  }

  bool Follows(const ChangeRows& changes, int64_t row) const {
    const char op = changes.OperationAt(row);
    return op == 'u' || (op == 'c' && deleted_at_.contains(changes.PlaceAt(row)));
  }

  Status FindGaps() {
    // A change of the primary key is a delete and a create at one place.
    PARKA_TRY(Visit([&](const BatchPtr& batch, const ChangeRows& changes, int64_t) {
      for (int64_t row = 0; settings_.is_postgres && row < batch->num_rows(); ++row) {
        if (changes.Deletes(row) && changes.PlaceAt(row) != 0)
          deleted_at_[changes.PlaceAt(row)] = changes.KeyAt(row);
      }
      return Status::OK();
    }));
    std::set<int> columns;
    PARKA_TRY(Visit([&](const BatchPtr& batch, const ChangeRows& changes, int64_t) {
      std::vector<bool> has_gap(batch->num_rows());
      for (int column = 0; column < batch->num_columns(); ++column) {
        for (int64_t row = 0; changes.MayHaveGaps(column) && row < batch->num_rows(); ++row) {
          if (changes.GapAt(row, column, Follows(changes, row)) == Gap::kNone) continue;
          has_gap[row] = true;
          columns.insert(column);
        }
      }
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        if (!has_gap[row]) continue;
        History& history = histories_[changes.KeyAt(row)];
        const auto old = deleted_at_.find(changes.PlaceAt(row));
        if (old == deleted_at_.end() || changes.Deletes(row)) continue;
        history.former_keys.insert(*old);
        histories_.try_emplace(old->second);
      }
      return Status::OK();
    }));
    columns_.assign(columns.begin(), columns.end());
    return Status::OK();
  }

  // `first` is negative for stored rows.
  Status Collect(const arrow::RecordBatch& batch, const ChangeRows& changes, int64_t first) {
    PARKA_ASSIGN(const BatchPtr values, batch.SelectColumns(columns_));
    values_schema_ = values->schema();
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      const auto history = histories_.find(changes.KeyAt(row));
      if (history == histories_.end()) continue;
      Known known{.time = {changes.PlaceAt(row), first < 0 ? -1 : first + row},
                  .has = std::vector<bool>(batch.num_columns()),
                  .deletes = changes.Deletes(row)};
      for (const int column : columns_) {
        known.has[column] =
            changes.GapAt(row, column, first >= 0 && Follows(changes, row)) == Gap::kNone &&
            (!known.deletes || changes.Orders(column));
      }
      if (std::ranges::count(known.has, true) > 0) {
        PARKA_ASSIGN(const BatchPtr own, TakeRows(*values, {{static_cast<int32_t>(row)}}));
        PARKA_ASSIGN(known.values, values_->Write(*own));
      }
      history->second.versions.push_back(std::move(known));
    }
    return Status::OK();
  }

  Status CollectStored() {
    if (!round_.table_schema || round_.key.empty()) return Status::OK();
    std::vector<std::string> names = round_.key;
    for (const int column : columns_) names.push_back(rows_->schema()->field(column)->name());
    names.emplace_back("_event_lsn");
    names = TopColumns(names);
    std::erase_if(names,
                  [&](const auto& name) { return FindColumn(*round_.table_schema, name) < 0; });
    std::set<std::string> keys;
    for (const auto& [key, history] : histories_) {
      // The text of a key of one column, without its length.
      if (round_.key.size() == 1 && keys.size() <= kMaxSoughtValues)
        keys.insert(key.substr(0, key.rfind(':')));
    }
    PARKA_ASSIGN(const RowStream stored, round_.ReadStored(names, round_.key[0], keys));
    const auto wanted = MapRows(stored, stored->schema(), [&](const BatchPtr& batch) {
      const CellWriter key = KeyWriter(*batch, round_.key);
      return RowsWhere(batch, [&](int64_t row) { return histories_.contains(TextOf(key, row)); });
    });
    PARKA_ASSIGN(const RowStream rows, ProjectRows(wanted, rows_->schema()));
    return VisitRows(*rows, [&](const BatchPtr& batch) {
      return Collect(*batch, ChangeRows(batch, settings_, round_), -1);
    });
  }

  // The latest version before the time that has the column.
  const Known* Earlier(std::string key, int column, ChangeTime time) const {
    while (true) {
      const History& history = histories_.at(key);
      const auto after = history.former_keys.upper_bound(time.first);
      const auto* moved = after == history.former_keys.begin() ? nullptr : &*std::prev(after);
      const Known* best = nullptr;
      for (const Known& known : history.versions) {
        if (known.has[column] && known.time < time &&
            (!moved || known.time.first >= moved->first) &&
            (best == nullptr || known.time > best->time)) {
          best = &known;
        }
      }
      if (best != nullptr || moved == nullptr) return best;
      key = moved->second;
      time = {moved->first - 1, INT64_MAX};
    }
  }

  const Known* SourceFor(Gap gap, const std::string& key, int column, ChangeTime time) const {
    const Known* best = gap == Gap::kOrdering ? nullptr : Earlier(key, column, time);
    if (best != nullptr || gap == Gap::kNullArray) return best;
    for (const Known& known : histories_.at(key).versions) {
      // A change that has been delivered again loses to whatever came after it.
      const bool counts = gap == Gap::kUnsent || known.time.second < time.second;
      if (known.has[column] && counts && (best == nullptr || known.time > best->time))
        best = &known;
    }
    return best;
  }

  // What to put in a gap. Null leaves it, and `fault` then may refuse the row.
  Result<ArrayPtr> ValueFor(Gap gap, const std::string& key, size_t slot, ChangeTime time,
                            std::optional<std::string>& fault) const {
    const FieldPtr& field = values_schema_->field(static_cast<int>(slot));
    const Known* source = SourceFor(gap, key, columns_[slot], time);
    if (source == nullptr && gap == Gap::kOrdering) {
      PARKA_ASSIGN(const auto least, arrow::MakeBuilder(field->type()));
      PARKA_TRY(least->AppendEmptyValue());
      return least->Finish();
    }
    if (source == nullptr) {
      const auto ends_it = [&](const Known& known) { return known.deletes && known.time > time; };
      if (gap == Gap::kUnsent && std::ranges::none_of(histories_.at(key).versions, ends_it)) {
        fault = fmt::format(
            "column {}: the event lacks this value, and no earlier row has it; set the "
            "source table's REPLICA IDENTITY to FULL",
            field->name());
      }
      return nullptr;
    }
    PARKA_ASSIGN(const BatchPtr values, values_->Read(source->values, values_schema_));
    const ArrayPtr value = values->column(static_cast<int>(slot));
    if (gap != Gap::kNullArray) return value;
    if (static_cast<const arrow::ListArray&>(*value).value_length(0) < kLongArrayItems)
      return nullptr;
    if (settings_.null_arrays == "keep") return value;
    fault = fmt::format(
        "column {}: Debezium also sends null for a long array that is unchanged; set the source "
        "table's REPLICA IDENTITY to FULL, or parka.debezium.null.arrays to keep or null",
        field->name());
    return nullptr;
  }

  Result<BatchPtr> Fill(const BatchPtr& batch, const ChangeRows& changes, RowSieve& sieve) const {
    arrow::ArrayVector columns = batch->columns();
    std::vector<std::optional<std::string>> faults(batch->num_rows());
    for (size_t slot = 0; slot < columns_.size(); ++slot) {
      ArrayPtr& column = columns[columns_[slot]];
      arrow::ArrayVector sources = {column};
      std::vector<RowRef> picks;
      for (uint32_t row = 0; row < batch->num_rows(); ++row) {
        picks.push_back({0, row});
        const Gap gap = changes.GapAt(row, columns_[slot], Follows(changes, row));
        if (gap == Gap::kNone) continue;
        PARKA_ASSIGN(ArrayPtr value,
                     ValueFor(gap, changes.KeyAt(row), slot,
                              {changes.PlaceAt(row), sieve.seen() + row}, faults[row]));
        if (!value) continue;
        picks.back() = {static_cast<uint32_t>(sources.size()), 0};
        sources.push_back(std::move(value));
      }
      std::vector<const arrow::ArrayData*> data;
      for (const ArrayPtr& source : sources) data.push_back(source->data().get());
      PARKA_ASSIGN(column, Gather(picks).Copy(column->type(), data));
    }
    return sieve.Sift(arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), columns),
                      [&](int64_t row) { return faults[row]; });
  }

  const MissingValues& settings_;
  Round& round_;
  RowBufferPtr rows_;
  /// Those with gaps.
  std::vector<int> columns_;
  std::unordered_map<int64_t, std::string> deleted_at_;
  /// By key, for the keys with gaps.
  std::unordered_map<std::string, History> histories_;
  /// They are the large ones, so they wait on disk.
  std::unique_ptr<SpillFile> values_;
  SchemaPtr values_schema_;
};

}  // namespace

Result<RowStream> FillMissingValues(const MissingValues& settings, const RowStream& rows,
                                    Round& round) {
  // Without a key, the table is a log of the events as they came.
  if (round.key.empty() || (!settings.is_postgres && round.ordering.empty())) return rows;
  return GapFiller(settings, round).Run(rows);
}

}  // namespace parka
