#include "merge/row_merger.h"

#include <arrow/api.h>

#include <numeric>

#include "base/executor.h"
#include "types/value_text.h"

namespace parka {

uint32_t RowMerger::AddSource(BatchPtr changes) {
  const arrow::StringArray& present = StringsOf(*changes, rule_->present_column());
  const auto kinds = rule_->Kinds(*changes);
  sources_.push_back(
      {std::move(changes), kinds, present.null_count() < present.length() ? &present : nullptr});
  return static_cast<uint32_t>(sources_.size() - 1);
}

RowRef RowMerger::OriginOf(const Version& version) const {
  const std::vector<RowRef>& origins = sources_[version.row.source].origins;
  return origins.empty() ? version.row : origins[version.row.row];
}

bool RowMerger::IsPartial(const Version& version) const {
  if (!version.row) return false;
  if (version.cells >= 0) {
    const auto cells = std::span(cells_).subspan(version.cells, rule_->width());
    return std::ranges::find(cells, RowRef()) != cells.end();
  }
  const arrow::StringArray* present = sources_[version.row.source].present;
  return present != nullptr && present->IsValid(version.row.row);
}

RowRef RowMerger::Cell(const Version& version, int column) const {
  if (version.cells >= 0) return cells_[version.cells + column];
  const bool absent = IsPartial(version) &&
                      sources_[version.row.source].present->GetView(version.row.row)[column] == '0';
  return absent ? RowRef() : version.row;
}

bool RowMerger::IsPlaceholder(RowRef cell, int column) const {
  const MergeSpec& spec = rule_->spec();
  if (spec.partial == PartialUpdates::kNone) return false;
  const arrow::ArrayData& values = *source(cell.source).column_data()[column];
  // Hudi speaks of a field's Avro default here, but is dependable only for null.
  if (spec.partial == PartialUpdates::kIgnoreDefaults) return values.IsNull(cell.row);
  if (!arrow::is_binary_like(values.type->id()) || values.IsNull(cell.row)) return false;
  return BytesValueAt(values, cell.row) == spec.unavailable_value;
}

bool RowMerger::LaterWins(const Version& earlier, const Version& later) const {
  // A delete without an ordering value has nothing to compare. It removes anything, and stays
  // against later deletes, but any record displaces it, as in Hudi.
  if (later.kind == ChangeKind::kPurge) return true;
  if (earlier.kind == ChangeKind::kPurge || earlier.kind == ChangeKind::kYieldingDelete) {
    return later.kind == ChangeKind::kRecord;
  }
  // Hudi 0.x weighs these changes only against each other, and never against a base file's row.
  if (earlier.row.source == stored_source_ &&
      (rule_->spec().orders_changes_only || later.kind == ChangeKind::kYieldingDelete)) {
    return true;
  }
  return rule_->Outranks(rule_->OrderingOf(source(later.row.source)), later.row.row,
                         rule_->OrderingOf(source(earlier.row.source)), earlier.row.row);
}

Version RowMerger::Merge(const Version& earlier, const Version& later) {
  if (!earlier.row) return later;
  // A partial update that leaves the ordering field alone applies whatever the row holds.
  const bool keeps_ordering = IsPartial(later) && !rule_->ordering_fields().empty() &&
                              !Cell(later, rule_->ordering_fields()[0].positions[0]);
  const bool later_wins = keeps_ordering || LaterWins(earlier, later);
  const Version& winner = later_wins ? later : earlier;
  // Hudi fills no columns in across a delete, whichever side it is on.
  if (!earlier.is_live() || !later.is_live()) return winner;
  if (rule_->spec().partial == PartialUpdates::kNone && !IsPartial(winner)) return winner;

  const Version& loser = later_wins ? earlier : later;
  const Version mixed{keeps_ordering ? earlier.row : winner.row,
                      static_cast<int32_t>(cells_.size())};
  for (int column = 0; column < rule_->width(); ++column) {
    // The meta columns follow the later change, so that incremental reads return the row.
    RowRef cell = Cell(column < rule_->meta_columns() ? later : winner, column);
    if (!cell || IsPlaceholder(cell, column)) {
      if (const RowRef other = Cell(loser, column)) cell = other;
    }
    cells_.push_back(cell);
  }
  return mixed;
}

Status RowMerger::Fold(uint32_t source, std::span<const int32_t> slot_of_row,
                       std::span<Version> slots) {
  const MergeSpec& spec = rule_->spec();
  CustomPairs pairs;
  if (spec.custom) pairs.is_waiting.resize(slots.size());
  for (uint32_t row = 0; row < slot_of_row.size(); ++row) {
    const int32_t slot = slot_of_row[row];
    if (slot < 0) continue;
    // An unknown merger is refused only when two rows meet, so that appending still works.
    if (slots[slot].row && !spec.refusal.ok()) return spec.refusal;
    const Version later = At(source, row);
    // A custom merger takes whole batches of pairs, but a key's third row needs their result.
    if (spec.custom && pairs.is_waiting[slot]) PARKA_TRY(MergeCustom(pairs, slots));
    if (spec.custom && slots[slot].is_live() && later.is_live() && !IsPartial(later)) {
      pairs.slots.push_back(slot);
      pairs.later.push_back(later);
      pairs.is_waiting[slot] = true;
    } else {
      slots[slot] = Merge(slots[slot], later);
    }
  }
  return pairs.slots.empty() ? Status::OK() : MergeCustom(pairs, slots);
}

Status RowMerger::MergeCustom(CustomPairs& pairs, std::span<Version> slots) {
  std::vector<Version> earlier;
  std::vector<RowRef> origins;
  for (size_t i = 0; i < pairs.slots.size(); ++i) {
    earlier.push_back(slots[pairs.slots[i]]);
    origins.push_back(OriginOf(pairs.later[i]));
  }
  PARKA_ASSIGN(const BatchPtr older, Payload(earlier));
  PARKA_ASSIGN(const BatchPtr newer, Changes(pairs.later));
  // The merger sees the user's columns alone. The meta columns are the later row's.
  std::vector<int> user_columns(rule_->width() - rule_->meta_columns());
  std::iota(user_columns.begin(), user_columns.end(), rule_->meta_columns());
  PARKA_ASSIGN(const BatchPtr older_rows, older->SelectColumns(user_columns));
  PARKA_ASSIGN(const BatchPtr newer_rows, newer->SelectColumns(user_columns));

  Merger::Merged merged;
  PARKA_TRY(
      Guarded([&] { return rule_->spec().custom->Merge(*older_rows, *newer_rows).Value(&merged); },
              ErrorKind::kInvalid));
  if (!merged.rows || merged.rows->num_rows() != older->num_rows() ||
      !merged.rows->schema()->Equals(*older_rows->schema()) || !merged.rows->Validate().ok() ||
      (!merged.deleted.empty() && merged.deleted.size() != earlier.size())) {
    return Invalid("the registered merger must return as many rows as it gets, of the same schema");
  }
  arrow::ArrayVector columns(newer->columns().begin(),
                             newer->columns().begin() + rule_->meta_columns());
  columns.insert(columns.end(), merged.rows->columns().begin(), merged.rows->columns().end());
  std::vector<ChangeKind> kinds(earlier.size(), ChangeKind::kRecord);
  for (size_t i = 0; i < merged.deleted.size(); ++i) {
    if (merged.deleted[i]) kinds[i] = ChangeKind::kPurge;
  }
  PARKA_ASSIGN(BatchPtr changes,
               rule_->ToChanges(*arrow::RecordBatch::Make(rule_->payload(), older->num_rows(),
                                                          std::move(columns)),
                                std::move(kinds), newer->column(rule_->key_column())));
  const uint32_t output = AddSource(std::move(changes));
  sources_[output].origins = std::move(origins);
  for (uint32_t i = 0; i < pairs.slots.size(); ++i) {
    slots[pairs.slots[i]] = At(output, i);
    pairs.is_waiting[pairs.slots[i]] = false;
  }
  pairs.slots.clear();
  pairs.later.clear();
  return Status::OK();
}

Result<arrow::ArrayVector> RowMerger::Columns(std::span<const Version> versions,
                                              std::span<const int> columns) const {
  std::vector<RowRef> rows(versions.size());
  std::ranges::transform(versions, rows.begin(), &Version::row);
  const Gather whole_rows(rows);
  arrow::ArrayVector arrays;
  std::vector<const arrow::ArrayData*> values(sources_.size());
  for (const int column : columns) {
    for (size_t i = 0; i < sources_.size(); ++i) {
      values[i] = sources_[i].changes->column_data()[column].get();
    }
    const TypePtr& type = rule_->change_schema()->field(column)->type();
    if (cells_.empty() || (column >= rule_->width() && column != rule_->present_column())) {
      PARKA_ASSIGN(arrays.emplace_back(), whole_rows.Column(type, values));
    } else if (column == rule_->present_column()) {
      PARKA_ASSIGN(arrays.emplace_back(), PresentColumn(versions));
    } else {
      std::ranges::transform(versions, rows.begin(),
                             [&](const Version& version) { return Cell(version, column); });
      PARKA_ASSIGN(arrays.emplace_back(), Gather(rows).Column(type, values));
    }
  }
  return arrays;
}

Result<ArrayPtr> RowMerger::PresentColumn(std::span<const Version> versions) const {
  arrow::StringBuilder builder;
  std::string flags(rule_->width(), '0');
  for (const Version& version : versions) {
    if (!IsPartial(version)) {
      PARKA_TRY(builder.AppendNull());
      continue;
    }
    for (int column = 0; column < rule_->width(); ++column) {
      flags[column] = Cell(version, column) ? '1' : '0';
    }
    PARKA_TRY(builder.Append(flags));
  }
  return builder.Finish();
}

Result<BatchPtr> RowMerger::Leading(const SchemaPtr& schema,
                                    std::span<const Version> versions) const {
  if (versions.empty()) return arrow::RecordBatch::MakeEmpty(schema);
  std::vector<int> columns(schema->num_fields());
  std::iota(columns.begin(), columns.end(), 0);
  PARKA_ASSIGN(arrow::ArrayVector arrays, Columns(versions, columns));
  return arrow::RecordBatch::Make(schema, std::ssize(versions), std::move(arrays));
}

}  // namespace parka
