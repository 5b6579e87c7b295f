#include "write/slice_copier.h"

#include <arrow/api.h>

#include <algorithm>

#include "write/row_group_patch.h"

namespace parka {
namespace {

using Split = SliceReader::Split;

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

  Status Patch(const Split& split, const std::vector<bool>& copyable) const {
    PARKA_ASSIGN(const ParquetReaderPtr file, reader_.base()->Holding(split.row_group));
    RowGroupPatch patch(context_, *file, split.row_group);
    PARKA_TRY(patch.Merge(reader_.logged(), options_));
    std::vector<EncodedColumn> columns(width_);
    PARKA_TRY(context_.runtime().RunStage("", context_.written_width(), [&](size_t column) {
      if (!copyable[column]) return Status::OK();
      return patch.Copy(static_cast<int>(column)).Value(&columns[column]);
    }));

    std::vector<int> decoded;
    for (int column = 0; column < context_.written_width(); ++column) {
      if (columns[column].empty() || (column == kRecordKey && !keys_known_)) {
        decoded.push_back(column);
      }
    }
    std::vector<arrow::ArrayVector> parts(width_);
    PARKA_TRY(patch.Decode(decoded, parts));
    for (size_t i = 0; i < parts[kRecordKey].size() && !keys_known_; ++i) {
      writer_.AddKeys(static_cast<const arrow::StringArray&>(*parts[kRecordKey][i]));
    }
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
