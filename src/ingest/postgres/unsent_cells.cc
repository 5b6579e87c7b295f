#include "ingest/postgres/unsent_cells.h"

#include <algorithm>
#include <unordered_map>

#include "base/big_endian.h"
#include "base/spill_file.h"
#include "ingest/postgres/table_copy.h"
#include "types/table_schema.h"

namespace parka::postgres {
namespace {

constexpr const char* kWrittenAtColumn = "_hoodie_commit_time";

const arrow::BinaryArray& GapsOf(const arrow::RecordBatch& changes) {
  return static_cast<const arrow::BinaryArray&>(*changes.column(changes.num_columns() - 1));
}

// The values wait on disk. The keys that need them are in memory, so the changes are taken in as
// many passes as that requires.
class CellFiller {
 public:
  CellFiller(SchemaPtr schema, const std::vector<std::string>& key, const std::set<int>& columns,
             StoredCells stored, const Round& round)
      : schema_(std::move(schema)),
        key_(key),
        columns_(columns.begin(), columns.end()),
        stored_(stored),
        round_(round),
        filled_(round.NewBuffer(schema_)) {
    for (const int column : columns_)
      cell_schemas_.push_back(arrow::schema({schema_->field(column)}));
  }

  Result<RowStream> Run(RowBuffer& changes) {
    const RowStream ahead = changes.Read();
    const RowStream behind = changes.Read(true);
    while (true) {
      PARKA_ASSIGN(const int64_t batches, ChooseKeys(*ahead));
      if (batches == 0) return filled_->Read(true);
      PARKA_ASSIGN(values_, SpillFile::Create(round_.runtime->spill_folder));
      PARKA_TRY(RememberStored());
      PARKA_TRY(RememberAll(*filled_->Read(), columns_));
      for (int64_t i = 0; i < batches; ++i) {
        PARKA_ASSIGN(const BatchPtr batch, behind->Next());
        PARKA_TRY(Fill(*batch));
        if (lacks_value_) return nullptr;
      }
    }
  }

 private:
  // Of each column that has gaps. A size of -1 means null.
  using Version = std::vector<SpillFile::Extent>;
  static constexpr SpillFile::Extent kNull{0, -1};

  static int64_t EarlierRow(std::string_view gaps, int64_t row) {
    return gaps.back() == kFromRowBefore ? row - 1 : row;
  }

  // Returns how many batches the pass takes.
  Result<int64_t> ChooseKeys(arrow::RecordBatchReader& changes) {
    versions_.clear();
    sought_.clear();
    int64_t batches = 0;
    for (int64_t bytes = 0; bytes < round_.runtime->memory->limit() / 8; ++batches) {
      PARKA_ASSIGN(const BatchPtr batch, changes.Next());
      if (!batch) break;
      const CellWriter key = KeyWriter(*batch, key_);
      const ArrayPtr first = batch->GetColumnByName(key_[0]);
      const bool can_seek =
          arrow::is_integer(first->type_id()) || arrow::is_string(first->type_id());
      const CellWriter first_text = TextCellWriter(first);
      const arrow::BinaryArray& gaps = GapsOf(*batch);
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        if (gaps.value_length(row) == 0) continue;
        const int64_t earlier = EarlierRow(gaps.GetView(row), row);
        const auto [entry, is_new] =
            versions_.try_emplace(TextOf(key, earlier), columns_.size(), kNull);
        if (!is_new) continue;
        bytes += 100 + std::ssize(entry->first) + (std::ssize(columns_) * 16);
        if (can_seek && sought_.size() <= kMaxSoughtValues)
          sought_.insert(TextOf(first_text, earlier));
      }
    }
    return batches;
  }

  Result<SpillFile::Extent> Store(const ArrayPtr& values, int64_t row, size_t slot) const {
    if (values->IsNull(row)) return kNull;
    if (arrow::is_binary_like(values->type_id()))
      return values_->WriteBytes(static_cast<const arrow::BinaryArray&>(*values).GetView(row));
    return values_->Write(
        *arrow::RecordBatch::Make(cell_schemas_[slot], 1, {values->Slice(row, 1)}));
  }

  Status Load(SpillFile::Extent extent, size_t slot, arrow::ArrayBuilder& out) {
    if (arrow::is_binary_like(out.type()->id())) {
      bytes_.resize(extent.size);
      PARKA_TRY(values_->ReadBytes(extent, reinterpret_cast<uint8_t*>(bytes_.data())));
      return static_cast<arrow::BinaryBuilder&>(out).Append(bytes_);
    }
    PARKA_ASSIGN(const BatchPtr cell, values_->Read(extent, cell_schemas_[slot]));
    return out.AppendArraySlice(*cell->column_data(0), 0, 1);
  }

  // `places` are those of the columns with gaps in these rows.
  Status RememberAll(arrow::RecordBatchReader& rows, const std::vector<int>& places) {
    if (versions_.empty()) return Status::OK();
    const int marks = rows.schema() == schema_ ? schema_->num_fields() - 1 : -1;
    return VisitRows(rows, [&](const BatchPtr& batch) {
      const CellWriter key = KeyWriter(*batch, key_);
      const auto* deletes =
          marks < 0 ? nullptr : static_cast<const arrow::BooleanArray*>(batch->column(marks).get());
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        const auto found = versions_.find(TextOf(key, row));
        if (found == versions_.end() || (deletes != nullptr && deletes->Value(row))) continue;
        for (size_t slot = 0; slot < places.size(); ++slot) {
          PARKA_ASSIGN(found->second[slot], Store(batch->column(places[slot]), row, slot));
        }
      }
      return Status::OK();
    });
  }

  Result<RowStream> OwnRows(const RowStream& rows) const {
    PARKA_ASSIGN(auto sources, SourcesOfCommits(*round_.snapshot));
    std::erase_if(sources, [&](const auto& entry) { return entry.second != round_.source_number; });
    return MapRows(rows, rows->schema(), [own = std::move(sources)](const BatchPtr& batch) {
      const ArrayPtr times = batch->GetColumnByName(kWrittenAtColumn);
      const CellWriter time = TextCellWriter(times);
      std::vector<int32_t> kept;
      for (int32_t row = 0; row < batch->num_rows(); ++row) {
        if (times->IsValid(row) && own.contains(TextOf(time, row))) kept.push_back(row);
      }
      return TakeRows(*batch, kept);
    });
  }

  Status RememberStored() {
    if (stored_ == StoredCells::kNone || versions_.empty()) return Status::OK();
    arrow::FieldVector fields;
    std::vector<int> places;
    for (const int column : columns_) {
      places.push_back(static_cast<int>(fields.size()));
      fields.push_back(schema_->field(column));
    }
    for (const std::string& name : key_) fields.push_back(schema_->GetFieldByName(name));
    std::vector<std::string> names;
    for (const FieldPtr& field : fields) {
      if (FindColumn(*round_.table_schema, field->name()) >= 0) names.push_back(field->name());
    }
    if (stored_ == StoredCells::kOwnRows) names.emplace_back(kWrittenAtColumn);
    PARKA_ASSIGN(RowStream stored, round_.ReadStored(names, key_[0], sought_));
    if (stored_ == StoredCells::kOwnRows) PARKA_TRY(OwnRows(stored).Value(&stored));
    PARKA_ASSIGN(stored, ProjectRows(std::move(stored), arrow::schema(std::move(fields))));
    return RememberAll(*stored, places);
  }

  // A few small updates may stand for many large rows, so a batch may become several.
  Status Fill(const arrow::RecordBatch& batch) {
    std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders;
    for (const int column : columns_) {
      PARKA_ASSIGN(builders.emplace_back(), arrow::MakeBuilder(schema_->field(column)->type()));
    }
    const CellWriter key = KeyWriter(batch, key_);
    int64_t first = 0;
    int64_t bytes = 0;
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      PARKA_ASSIGN(const int64_t loaded, FillRow(batch, row, key, builders));
      if (lacks_value_) break;
      bytes += loaded;
      if (bytes < batch_bytes_ && row + 1 < batch.num_rows()) continue;
      arrow::ArrayVector columns = batch.Slice(first, row + 1 - first)->columns();
      columns.pop_back();
      for (size_t slot = 0; slot < columns_.size(); ++slot)
        PARKA_TRY(builders[slot]->Finish(&columns[columns_[slot]]));
      PARKA_TRY(
          filled_->Add(arrow::RecordBatch::Make(schema_, row + 1 - first, std::move(columns))));
      first = row + 1;
      bytes = 0;
    }
    return Status::OK();
  }

  // Returns the bytes that it has loaded.
  Result<int64_t> FillRow(const arrow::RecordBatch& batch, int64_t row, const CellWriter& key,
                          const std::vector<std::unique_ptr<arrow::ArrayBuilder>>& builders) {
    const std::string_view gaps = GapsOf(batch).GetView(row);
    const bool deletes =
        static_cast<const arrow::BooleanArray&>(*batch.column(batch.num_columns() - 2)).Value(row);
    const auto own = deletes ? versions_.end() : versions_.find(TextOf(key, row));
    const Version* earlier =
        gaps.empty() ? nullptr : &versions_.at(TextOf(key, EarlierRow(gaps, row)));
    int64_t bytes = 0;
    for (size_t slot = 0; slot < columns_.size(); ++slot) {
      bool is_gap = false;
      for (size_t at = 0; at + 1 < gaps.size(); at += 2)
        is_gap |= LoadBigEndian<uint16_t>(gaps.data() + at) == columns_[slot];
      SpillFile::Extent extent = kNull;
      if (is_gap && earlier != nullptr) {
        extent = (*earlier)[slot];
        lacks_value_ = extent.size < 0;
        if (lacks_value_) break;
        PARKA_TRY(Load(extent, slot, *builders[slot]));
        bytes += extent.size;
      } else {
        const ArrayPtr& values = batch.column(columns_[slot]);
        PARKA_TRY(builders[slot]->AppendArraySlice(*values->data(), row, 1));
        if (own != versions_.end()) PARKA_TRY(Store(values, row, slot).Value(&extent));
      }
      if (own != versions_.end()) own->second[slot] = extent;
    }
    return bytes;
  }

  const SchemaPtr schema_;
  const std::vector<std::string>& key_;
  const std::vector<int> columns_;
  const StoredCells stored_;
  const Round& round_;
  const int64_t batch_bytes_ = BatchBytes(*round_.runtime);
  const RowBufferPtr filled_;
  std::vector<SchemaPtr> cell_schemas_;
  /// The latest version of each key that this pass needs, and values of their first column.
  std::unordered_map<std::string, Version> versions_;
  std::set<std::string> sought_;
  std::unique_ptr<SpillFile> values_;
  std::string bytes_;
  bool lacks_value_ = false;
};

}  // namespace

Result<RowStream> FillUnsentCells(const RowBufferPtr& changes, const std::vector<std::string>& key,
                                  const std::set<int>& columns, StoredCells stored,
                                  const Round& round) {
  const int gaps = changes->schema()->num_fields() - 1;
  PARKA_ASSIGN(const SchemaPtr schema, changes->schema()->RemoveField(gaps));
  if (!columns.empty()) return CellFiller(schema, key, columns, stored, round).Run(*changes);
  return MapRows(changes->Read(true), schema,
                 [gaps](const BatchPtr& batch) { return batch->RemoveColumn(gaps); });
}

}  // namespace parka::postgres
