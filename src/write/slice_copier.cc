#include "write/slice_copier.h"

#include <arrow/api.h>

namespace parka {
namespace {

using Split = SliceReader::Split;

// Whether the column's values differ from the stored ones in any touched row.
Result<std::vector<bool>> ChangedColumns(const MergedRows& rows, const std::vector<int>& columns) {
  std::vector<Version> now;
  std::vector<Version> before;
  for (int32_t row = 0; row < rows.size(); ++row) {
    if (rows.IsStored(row)) continue;
    now.push_back(rows.versions()[row]);
    before.push_back(rows.merger().At(0, row));
  }
  std::vector<bool> changed(columns.size());
  if (now.empty()) return changed;
  PARKA_ASSIGN(const arrow::ArrayVector new_values, rows.merger().Columns(now, columns));
  PARKA_ASSIGN(const arrow::ArrayVector old_values, rows.merger().Columns(before, columns));
  const auto exactly = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
  for (size_t i = 0; i < columns.size(); ++i) {
    changed[i] = !new_values[i]->Equals(*old_values[i], exactly);
  }
  return changed;
}

class SliceCopier {
 public:
  SliceCopier(const WriteContext& context, const SliceReader& reader, const CopyOptions& options,
              BaseFileWriter& writer)
      : context_(context),
        reader_(reader),
        options_(options),
        writer_(writer),
        width_(context.carried()->num_fields()) {}

  Status Run() {
    const auto splits = options_.splits.empty() ? std::span(reader_.splits()) : options_.splits;
    keys_known_ = options_.is_only_slice && reader_.base() != nullptr &&
                  std::ranges::none_of(splits, [&](const Split& s) { return MayDelete(s); }) &&
                  writer_.InheritKeys(*reader_.base());
    for (const Split& split : splits) {
      const std::vector<bool> copyable = CopyableColumns(split);
      PARKA_TRY(copyable.empty() ? Stream(split) : Patch(split, copyable));
    }
    return Status::OK();
  }

 private:
  bool IsUpdated(const Split& split) const {
    return options_.changes != nullptr &&
           options_.changes->Touches(options_.slice, split.first_position, split.rows);
  }

  bool MayDelete(const Split& split) const {
    const auto deletes = [&](const PositionedChanges* changes, int32_t slice) {
      return changes != nullptr && changes->Deletes(slice, split.first_position, split.rows);
    };
    const bool by_merger =
        context_.slices->rule()->spec().custom && (IsUpdated(split) || reader_.HasLogs(split));
    return by_merger || deletes(reader_.logged(), 0) || deletes(options_.changes, options_.slice);
  }

  // Empty if the row group must be decoded and written anew.
  std::vector<bool> CopyableColumns(const Split& split) const {
    if (split.row_group < 0 || MayDelete(split)) return {};
    const int64_t bytes = reader_.DecodedBytes(split);
    const bool is_short = split.rows < kMaxRowGroupRows / 4 && bytes < context_.row_group_bytes / 4;
    const bool rows_follow = options_.rows_follow || reader_.splits().back().row_group < 0;
    const bool is_last = split.row_group == reader_.base()->row_groups() - 1;
    if (bytes > 2 * context_.slices->task_bytes() || (is_short && is_last && rows_follow))
      return {};
    std::vector<bool> copyable(width_);
    for (int column = 0; column < context_.written_width(); ++column) {
      copyable[column] =
          reader_.base()->CanCopy(split.row_group, *context_.parquet, StoredColumnOf(column));
    }
    if (std::ranges::count(copyable, true) == 0) copyable.clear();
    return copyable;
  }

  Status ApplyIncoming(MergedRows& rows) const {
    if (!IsUpdated({.first_position = rows.first_position(), .rows = rows.size()})) {
      return Status::OK();
    }
    PARKA_ASSIGN(BatchPtr changes,
                 options_.changes->Folded(options_.slice, rows.first_position(), rows.size()));
    PARKA_ASSIGN(changes, options_.stamper->StampChanges(*changes));
    return options_.cdc != nullptr ? options_.cdc->Apply(rows, changes) : rows.Apply(changes);
  }

  Status Stream(const Split& split) const {
    return reader_.Read(split, [&](MergedRows& rows) {
      PARKA_TRY(ApplyIncoming(rows));
      PARKA_ASSIGN(const BatchPtr live, rows.LiveRows());
      return writer_.Append(live, keys_known_ && split.row_group >= 0);
    });
  }

  // An update cannot change a key, so key columns need no decoding, unless something reads them.
  std::vector<bool> UndecodedColumns(const Split& split, std::vector<bool> copyable) const {
    if (IsUpdated(split) || reader_.HasLogs(split)) {
      const auto& ordering = context_.slices->rule()->ordering_fields();
      for (int column = 0; column < width_; ++column) {
        const bool is_key = column == kRecordKey || column == context_.key_field_column;
        const bool orders = std::ranges::any_of(
            ordering, [&](const FieldPath& field) { return field.positions[0] == column; });
        if (!is_key || orders || options_.cdc != nullptr) copyable[column] = false;
      }
    }
    if (!keys_known_) copyable[kRecordKey] = false;
    return copyable;
  }

  Status Patch(const Split& split, std::vector<bool> unchanged) const {
    const std::vector<bool> undecoded = UndecodedColumns(split, unchanged);
    std::vector<MergedRows> batches;
    const auto compare = [&](MergedRows& rows) {
      PARKA_TRY(ApplyIncoming(rows));
      if (!keys_known_) writer_.AddKeys(StringsOf(*rows.stored(), kRecordKey));
      if (rows.is_changed()) {
        std::vector<int> undecided;
        for (int column = 0; column < width_; ++column) {
          if (unchanged[column] && !undecoded[column]) undecided.push_back(column);
        }
        PARKA_ASSIGN(const std::vector<bool> changed, ChangedColumns(rows, undecided));
        for (size_t i = 0; i < undecided.size(); ++i) unchanged[undecided[i]] = !changed[i];
      }
      batches.push_back(std::move(rows));
      return Status::OK();
    };
    if (std::ranges::count(undecoded, false) > 0)
      PARKA_TRY(reader_.Read(split, compare, undecoded));

    std::vector<int> copied;
    std::vector<int> encoded;
    for (int column = 0; column < width_; ++column) {
      (unchanged[column] ? copied : encoded).push_back(column);
    }
    std::vector<arrow::ArrayVector> parts(width_);
    for (MergedRows& waiting : batches) {
      const MergedRows rows = std::move(waiting);
      arrow::ArrayVector values;
      if (rows.is_changed()) {
        PARKA_ASSIGN(values, rows.merger().Columns(rows.versions(), encoded));
      }
      for (size_t i = 0; i < encoded.size(); ++i) {
        parts[encoded[i]].push_back(values.empty() ? rows.stored()->column(encoded[i]) : values[i]);
      }
    }
    std::vector<int> stored_columns(copied.size());
    std::ranges::transform(copied, stored_columns.begin(), StoredColumnOf);
    PARKA_ASSIGN(std::vector<EncodedColumn> chunks,
                 reader_.base()->Copy(split.row_group, *context_.parquet, stored_columns));
    std::vector<EncodedColumn> columns(width_);
    for (size_t i = 0; i < copied.size(); ++i) columns[copied[i]] = std::move(chunks[i]);
    return writer_.AppendRowGroup(split.rows, std::move(columns), parts);
  }

  const WriteContext& context_;
  const SliceReader& reader_;
  const CopyOptions& options_;
  BaseFileWriter& writer_;
  const int width_;
  bool keys_known_ = false;
};

}  // namespace

Status CopySlice(const WriteContext& context, const SliceReader& reader, const CopyOptions& options,
                 BaseFileWriter& writer) {
  return SliceCopier(context, reader, options, writer).Run();
}

}  // namespace parka
