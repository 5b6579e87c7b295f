#include "write/row_group_patch.h"

#include <arrow/api.h>

#include <algorithm>

#include "base/gather.h"

namespace parka {
namespace {

// The changes with their positions counted among `positions` alone.
Result<BatchPtr> AmongPositions(const arrow::RecordBatch& changes, int column,
                                const std::vector<int64_t>& positions) {
  std::vector<int64_t> ranks;
  ranks.reserve(changes.num_rows());
  for (const int64_t position : ValuesOf<int64_t>(changes, column)) {
    ranks.push_back(std::ranges::lower_bound(positions, position) - positions.begin());
  }
  return changes.SetColumn(column, changes.schema()->field(column), ToArray(std::move(ranks)));
}

}  // namespace

Result<std::vector<RowGroupPatch::Changes>> RowGroupPatch::Collect(
    const PositionedChanges* logged, const CopyOptions& options) const {
  const int position_column = context_.slices->rule()->extra_column();
  const int64_t end = file_.first_row(row_group_ + 1);
  int64_t step = INT32_MAX;
  for (const PositionedChanges* source : {logged, options.changes}) {
    if (source != nullptr) step = std::min(step, source->range_rows());
  }
  std::vector<Changes> all;
  for (int64_t first = file_.first_row(row_group_); first < end;) {
    const int64_t rows = std::min(end - first, step - (first % step));
    Changes changes;
    if (logged != nullptr && logged->Touches(0, first, rows)) {
      PARKA_ASSIGN(changes.logged, logged->Folded(0, first, rows));
    }
    if (options.changes != nullptr && options.changes->Touches(options.slice, first, rows)) {
      PARKA_ASSIGN(changes.incoming, options.changes->Folded(options.slice, first, rows));
      PARKA_ASSIGN(changes.incoming, options.stamper->StampChanges(*changes.incoming));
    }
    std::vector<int64_t>& positions = changes.positions;
    for (const BatchPtr& batch : {changes.logged, changes.incoming}) {
      if (!batch) continue;
      std::ranges::copy(ValuesOf<int64_t>(*batch, position_column), std::back_inserter(positions));
    }
    std::ranges::sort(positions);
    positions.erase(std::ranges::unique(positions).begin(), positions.end());
    if (!positions.empty()) all.push_back(std::move(changes));
    first += rows;
  }
  return all;
}

// Where a whole row wins or loses, only ordering values are needed of the stored one.
std::vector<int> RowGroupPatch::ColumnsToWeigh(const std::vector<Changes>& changes,
                                               bool captures) const {
  const MergeRule& rule = *context_.slices->rule();
  const auto is_partial = [&](const BatchPtr& batch) {
    return batch && batch->column(rule.present_column())->null_count() < batch->num_rows();
  };
  const bool needs_all = captures || rule.spec().partial != PartialUpdates::kNone ||
                         std::ranges::any_of(changes, is_partial, &Changes::logged) ||
                         std::ranges::any_of(changes, is_partial, &Changes::incoming);
  std::vector<int> columns;
  for (int column = 0; column < rule.width(); ++column) {
    const auto orders = [&](const FieldPath& field) { return field.positions[0] == column; };
    if (needs_all || std::ranges::any_of(rule.ordering_fields(), orders)) columns.push_back(column);
  }
  return columns;
}

Result<ParquetReader::Selection> RowGroupPatch::Select(const std::vector<int>& columns) const {
  arrow::FieldVector fields;
  for (const int column : columns) fields.push_back(context_.carried()->field(column));
  return context_.slices->Select(file_, arrow::schema(std::move(fields)));
}

Result<BatchPtr> RowGroupPatch::StoredRows(const std::vector<Changes>& changes,
                                           const std::vector<int>& columns) const {
  std::vector<int64_t> positions;
  for (const Changes& range : changes) {
    positions.insert(positions.end(), range.positions.begin(), range.positions.end());
  }
  const SchemaPtr& schema = context_.carried();
  arrow::ArrayVector arrays(schema->num_fields());
  if (!columns.empty()) {
    PARKA_ASSIGN(const auto selection, Select(columns));
    PARKA_ASSIGN(const BatchPtr read, file_.Take(selection, positions, /*coalesce=*/false));
    for (int i = 0; i < read->num_columns(); ++i) arrays[columns[i]] = read->column(i);
  }
  for (int column = 0; column < schema->num_fields(); ++column) {
    if (arrays[column]) continue;
    PARKA_ASSIGN(arrays[column],
                 arrow::MakeArrayOfNull(schema->field(column)->type(), std::ssize(positions)));
  }
  return arrow::RecordBatch::Make(schema, std::ssize(positions), std::move(arrays));
}

Status RowGroupPatch::Merge(const PositionedChanges* logged, const CopyOptions& options) {
  PARKA_ASSIGN(const std::vector<Changes> changes, Collect(logged, options));
  if (changes.empty()) return Status::OK();
  PARKA_ASSIGN(const BatchPtr stored,
               StoredRows(changes, ColumnsToWeigh(changes, options.cdc != nullptr)));
  const MergeRulePtr& rule = context_.slices->rule();
  int64_t done = 0;
  for (const auto& [from_logs, incoming, positions] : changes) {
    Merged merged{{rule, 0, SliceRows(*stored, done, std::ssize(positions))}};
    done += std::ssize(positions);
    if (from_logs) {
      PARKA_ASSIGN(const BatchPtr own, AmongPositions(*from_logs, rule->extra_column(), positions));
      PARKA_TRY(merged.rows.Apply(own));
    }
    if (incoming) {
      PARKA_ASSIGN(const BatchPtr own, AmongPositions(*incoming, rule->extra_column(), positions));
      PARKA_TRY(options.cdc != nullptr ? options.cdc->Apply(merged.rows, own)
                                       : merged.rows.Apply(own));
    }
    for (int32_t row = 0; row < merged.rows.size(); ++row) {
      if (merged.rows.IsStored(row)) continue;
      const Version& version = merged.rows.versions()[row];
      if (!version.is_live()) return InternalError("a row to be copied was deleted");
      merged.versions.push_back(version);
      rows_.push_back(positions[row] - file_.first_row(row_group_));
    }
    if (!merged.versions.empty()) merged_.push_back(std::move(merged));
  }
  return Status::OK();
}

Result<arrow::ArrayVector> RowGroupPatch::NewValues(int column) const {
  arrow::ArrayVector parts;
  for (const auto& [rows, versions] : merged_) {
    PARKA_ASSIGN(const arrow::ArrayVector values, rows.merger().Columns(versions, {&column, 1}));
    parts.push_back(values[0]);
  }
  return parts;
}

Result<EncodedColumn> RowGroupPatch::Copy(int column) const {
  ParquetReader::Replacements replacements;
  if (!IsKey(column)) {
    replacements.rows = rows_;
    PARKA_ASSIGN(replacements.values, NewValues(column));
  }
  return file_.Copy(row_group_, *context_.parquet, StoredColumnOf(column), replacements);
}

Status RowGroupPatch::Decode(const std::vector<int>& columns,
                             std::vector<arrow::ArrayVector>& parts) const {
  if (columns.empty()) return Status::OK();
  std::vector<arrow::ArrayVector> new_values;
  for (const int column : columns) {
    PARKA_ASSIGN(new_values.emplace_back(), NewValues(column));
  }
  size_t next = 0;
  RowRef source{1, 0};
  int64_t first = 0;
  const auto patch = [&](const BatchPtr& stored) -> Status {
    PARKA_TRY(context_.runtime().CheckStop());
    std::vector<RowRef> references(stored->num_rows());
    for (uint32_t row = 0; row < references.size(); ++row) references[row] = {0, row};
    for (; next < rows_.size() && rows_[next] < first + stored->num_rows(); ++next) {
      references[rows_[next] - first] = source;
      if (++source.row == merged_[source.source - 1].versions.size()) source = {source.source + 1};
    }
    first += stored->num_rows();
    const Gather gather(references);
    for (int i = 0; i < stored->num_columns(); ++i) {
      std::vector<const arrow::ArrayData*> sources = {stored->column_data()[i].get()};
      for (const ArrayPtr& part : new_values[i]) sources.push_back(part->data().get());
      ArrayPtr& values = parts[columns[i]].emplace_back(stored->column(i));
      if (IsKey(columns[i])) continue;
      PARKA_ASSIGN(values, gather.Column(values->type(), sources));
    }
    return Status::OK();
  };
  PARKA_ASSIGN(const auto selection, Select(columns));
  return file_.Read(row_group_, selection,
                    file_.LimitsFor(row_group_, selection, context_.slices->task_bytes(), false),
                    patch);
}

}  // namespace parka
