#include "ingest/postgres/changed_rows.h"

#include <algorithm>

#include "base/big_endian.h"
#include "ingest/postgres/table_copy.h"
#include "ingest/postgres/unsent_cells.h"
#include "locate/sharded_rows.h"

namespace parka::postgres {
namespace {

class ChangeReader {
 public:
  ChangeReader(const SourceTable& table, const Round& round)
      : table_(table),
        round_(round),
        builder_(table.columns, table.key, RowBuilder::Form::kText),
        cells_(table.columns.size()) {
    arrow::FieldVector fields = table.Schema()->fields();
    fields.push_back(arrow::field(kPurgeColumn, arrow::boolean()));
    fields.push_back(arrow::field("#gaps", arrow::binary()));
    rows_ = round.NewBuffer(arrow::schema(std::move(fields)));
  }

  Result<ChangedRows> Run(const Stretch& stretch, Lsn from, bool others_wrote) {
    std::vector<std::vector<int>> places(stretch.layouts.size());
    PARKA_TRY(VisitRows(*stretch.changes->Read(), [&](const BatchPtr& batch) {
      const auto commits = ValuesOf<Lsn>(*batch, Stretch::kCommit);
      const auto numbers = ValuesOf<int32_t>(*batch, Stretch::kLayout);
      const auto& messages =
          static_cast<const arrow::BinaryArray&>(*batch->column(Stretch::kMessage));
      for (int64_t row = 0; row < batch->num_rows() && result_.obstacle.empty(); ++row) {
        const Layout& layout = *stretch.layouts[numbers[row]];
        if (commits[row] < from || !table_.relations.contains(layout.relation)) continue;
        std::vector<int>& own = places[numbers[row]];
        if (own.empty()) own = PlacesIn(layout);
        if (!result_.obstacle.empty()) break;
        PARKA_TRY(change_.Parse(messages.GetView(row), layout.fields.size()));
        PARKA_TRY(Add(own));
        if (builder_.bytes() >= batch_bytes_) PARKA_TRY(Seal());
      }
      return Status::OK();
    }));
    if (!result_.obstacle.empty()) return result_;
    PARKA_TRY(Seal());
    const StoredCells stored = result_.truncates ? StoredCells::kNone
                               : others_wrote    ? StoredCells::kOwnRows
                                                 : StoredCells::kAll;
    PARKA_ASSIGN(result_.rows,
                 FillUnsentCells(rows_, table_.KeyNames(), unsent_columns_, stored, round_));
    if (!result_.rows)
      result_.obstacle =
          "an update leaves out a value that the copy lacks, or has from another writer";
    return result_;
  }

 private:
  // For each column, its field, or -1 if it has been added since.
  std::vector<int> PlacesIn(const Layout& layout) {
    std::vector<int> places;
    for (const Column& column : table_.columns) {
      const auto field = std::ranges::find(layout.fields, column.name, &Layout::Field::name);
      const bool is_there = field != layout.fields.end();
      const bool is_key = std::ranges::count(table_.key, std::ssize(places)) > 0;
      const bool follows_gap = !table_.is_partitioned && !places.empty() && places.back() < 0;
      if (is_there ? field->type_id != column.type_id || follows_gap : is_key)
        result_.obstacle = "the log has other columns than it has now";
      if (is_there && is_key && !field->identifies)
        result_.obstacle = "the log names its rows by another key";
      places.push_back(is_there ? static_cast<int>(field - layout.fields.begin()) : -1);
    }
    return places;
  }

  Status Add(const std::vector<int>& places) {
    if (change_.kind == Change::Kind::kTruncate) return Truncate();
    ++result_.changes;
    if (change_.kind == Change::Kind::kDelete) return AddDelete(places);
    const std::vector<Cell>& before = change_.before;
    std::vector<Cell>& after = change_.after;
    std::string gaps;
    for (const int field : change_.unsent) {
      const auto column = static_cast<int>(std::ranges::find(places, field) - places.begin());
      if (column == std::ssize(places)) continue;
      // The old key comes along whenever a part of it is large.
      if (!before.empty() && before[field]) {
        after[field] = before[field];
      } else if (std::ranges::count(table_.key, column) > 0) {
        result_.obstacle = "an update leaves out its row's key";
      } else {
        unsent_columns_.insert(column);
        AppendBigEndian<uint16_t>(column, gaps);
      }
    }
    const bool moves = !before.empty() && std::ranges::any_of(table_.key, [&](int column) {
      return before[places[column]] != after[places[column]];
    });
    if (moves) PARKA_TRY(AddDelete(places));
    if (!gaps.empty()) gaps += moves ? kFromRowBefore : kFromSameKey;
    for (size_t i = 0; i < places.size(); ++i)
      cells_[i] = places[i] < 0 ? Cell() : after[places[i]];
    return AddRow(false, gaps);
  }

  Status AddDelete(const std::vector<int>& places) {
    std::ranges::fill(cells_, Cell());
    for (const int column : table_.key) cells_[column] = change_.before[places[column]];
    return AddRow(true, "");
  }

  Status AddRow(bool deletes, std::string_view gaps) {
    if (const Status added = builder_.Add(cells_); !added.ok())
      return Annotate(added, table_.name.Dotted());
    return deletes_.Append(deletes) & gaps_.Append(gaps);
  }

  Status Truncate() {
    if (table_.is_partitioned) result_.obstacle = "a partition was truncated";
    result_.truncates = true;
    PARKA_TRY(Seal());
    rows_ = round_.NewBuffer(rows_->schema());
    return Status::OK();
  }

  Status Seal() {
    const int64_t count = builder_.rows();
    PARKA_ASSIGN(arrow::ArrayVector columns, builder_.Finish());
    PARKA_ASSIGN(columns.emplace_back(), deletes_.Finish());
    PARKA_ASSIGN(columns.emplace_back(), gaps_.Finish());
    return rows_->Add(arrow::RecordBatch::Make(rows_->schema(), count, std::move(columns)));
  }

  const SourceTable& table_;
  const Round& round_;
  const int64_t batch_bytes_ = BatchBytes(*round_.runtime);
  RowBuilder builder_;
  arrow::BooleanBuilder deletes_;
  arrow::BinaryBuilder gaps_;
  RowBufferPtr rows_;
  std::set<int> unsent_columns_;
  Change change_;
  std::vector<Cell> cells_;
  ChangedRows result_;
};

}  // namespace

Result<ChangedRows> ReadChanges(const Stretch& stretch, Lsn from, const SourceTable& table,
                                bool others_wrote, const Round& round) {
  return ChangeReader(table, round).Run(stretch, from, others_wrote);
}

}  // namespace parka::postgres
