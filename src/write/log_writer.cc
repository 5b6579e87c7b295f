#include "write/log_writer.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include <numeric>

#include "format/hudi/log_block.h"
#include "format/parquet/parquet_writer.h"
#include "metadata/column_ranges.h"
#include "metadata/index_catalog.h"
#include "write/stamper.h"

namespace parka {
namespace {

// Spark's readers wrap other types in classes that they then fail to compare with a row's value.
bool HasDependableWrapper(const FieldPath& field) {
  return arrow::is_numeric(field.type->id()) || arrow::is_string(field.type->id());
}

class LogFileWriter {
 public:
  LogFileWriter(const WriteContext& context, const FileSlice& slice, bool with_positions,
                arrow::io::OutputStream& out)
      : context_(context),
        rule_(*context.slices->rule()),
        slice_(slice),
        with_positions_(with_positions),
        out_(out),
        records_(context.log_block_bytes, INT32_MAX,
                 [this](const auto& batches) { return WriteRecords(batches); }),
        deletes_(context.log_block_bytes, INT32_MAX,
                 [this](const auto& batches) { return WriteDeletes(batches); }) {
    if (IndexCatalog::ListedIn(context.config()).Has(kColumnStatsIndex)) {
      summary_ = std::make_shared<FileSummary>();
    }
  }

  /// Ranges must come in order, as the positions of a block must rise.
  Status AddRange(const arrow::RecordBatch& changes) {
    const auto positions = ValuesOf<int64_t>(changes, rule_.extra_column());
    const auto kinds = rule_.Kinds(changes);
    std::vector<int32_t> rows(changes.num_rows());
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::sort(rows, {}, [&](int32_t row) {
      return std::pair(kinds[row] != ChangeKind::kRecord, positions[row]);
    });
    const int64_t records = std::ranges::count(kinds, ChangeKind::kRecord);
    PARKA_ASSIGN(const BatchPtr sorted, TakeRows(changes, rows));
    if (records == sorted->num_rows()) return records_.Add(sorted);
    PARKA_TRY(records_.Add(SliceRows(*sorted, 0, records)));
    return deletes_.Add(SliceRows(*sorted, records, sorted->num_rows() - records));
  }

  /// Only without positions, and not in one block with changes.
  Status AddCarriedRows(const BatchPtr& rows) { return records_.Add(rows); }

  Status Finish() {
    PARKA_TRY(records_.Flush());
    return deletes_.Flush();
  }

  /// Null unless the table keeps column statistics.
  std::shared_ptr<const FileSummary> summary() const { return summary_; }

 private:
  LogHeaders Headers(const arrow::RecordBatch& changes) const {
    LogHeaders headers = {{LogHeader::kInstantTime, context_.instant},
                          {LogHeader::kSchema, context_.schema->in_files().stored_json}};
    if (with_positions_) {
      headers[LogHeader::kRecordPositions] =
          EncodeRecordPositions(ValuesOf<int64_t>(changes, rule_.extra_column()));
      headers[LogHeader::kBaseFileInstantOfPositions] = slice_.base_instant;
    }
    return headers;
  }

  Result<BatchPtr> StoredRows(const arrow::RecordBatch& changes) const {
    arrow::ArrayVector columns(changes.columns().begin(),
                               changes.columns().begin() + context_.written_width());
    arrow::ArrayVector constants(2, columns[kCommitTime]);
    if (context_.config().populate_meta_fields) {
      PARKA_ASSIGN(constants[0], RepeatString(slice_.group.partition, changes.num_rows()));
      PARKA_ASSIGN(constants[1], RepeatString(slice_.group.file_id, changes.num_rows()));
    }
    columns.insert(columns.begin() + kCarriedMetaColumns, constants.begin(), constants.end());
    return arrow::RecordBatch::Make(context_.schema->in_files().stored_arrow, changes.num_rows(),
                                    std::move(columns));
  }

  Status WriteRecords(const std::vector<BatchPtr>& batches) const {
    PARKA_ASSIGN(const BatchPtr changes, ConcatRows(batches[0]->schema(), batches));
    PARKA_ASSIGN(const BatchPtr rows, StoredRows(*changes));
    if (summary_) summary_->Add(*rows);
    if (context_.parquet_logs) {
      PARKA_ASSIGN(
          const BufferPtr file,
          EncodeParquet(context_.parquet, *rows,
                        {{"parquet.avro.schema", context_.schema->in_files().stored_json}}));
      return WriteLogBlock(out_, LogBlockType::kParquetData, Headers(*changes),
                           std::array{std::string_view(*file)});
    }
    std::string content = AvroBlockPrefix(static_cast<int32_t>(rows->num_rows()));
    PARKA_TRY(context_.avro->AppendFramed(*rows, content));
    return WriteLogBlock(out_, LogBlockType::kAvroData, Headers(*changes),
                         std::array{std::string_view(content)});
  }

  Status WriteDeletes(const std::vector<BatchPtr>& batches) const {
    PARKA_ASSIGN(const BatchPtr changes, ConcatRows(batches[0]->schema(), batches));
    DeleteEntries entries = rule_.ToDeleteEntries(*changes);
    // Each of these deletes has already beaten its row, so it may as well be unconditional.
    if (!std::ranges::all_of(rule_.ordering_fields(), HasDependableWrapper)) {
      entries.unconditional.assign(entries.unconditional.size(), true);
    }
    PARKA_ASSIGN(const std::string content, EncodeDeleteBlock(entries, slice_.group.partition));
    return WriteLogBlock(out_, LogBlockType::kDelete, Headers(*changes),
                         std::array{std::string_view(content)});
  }

  const WriteContext& context_;
  const MergeRule& rule_;
  const FileSlice& slice_;
  const bool with_positions_;
  arrow::io::OutputStream& out_;
  Rebatcher records_;
  Rebatcher deletes_;
  std::shared_ptr<FileSummary> summary_;
};

}  // namespace

Result<WriteStat> WriteLogFile(const WriteContext& context, const WriteTask& task,
                               const PositionedChanges* changes, const Shuffle& inserts) {
  const FileSlice& slice = task.slice;
  const int64_t appended = task.insert_end;
  WriteStat stat{.group = slice.group,
                 .path = JoinPath(slice.group.partition, task.name.ToString()),
                 .prev_commit = task.name.instant,
                 .writes = task.tally.updates + task.tally.revivals + appended,
                 .log_version = task.name.log_version};
  (task.appends_unread ? stat.updates : stat.inserts) = appended;
  // Hudi's change reader rebuilds the slice before this write from these two.
  if (context.config().version.names_logs_by_slice() || !context.config().cdc_mode.empty()) {
    if (slice.base) stat.base_file = slice.base->name;
    for (const DataFile& log : slice.logs) stat.log_files.push_back(log.name);
  }
  stat.log_files.push_back(task.name.ToString());

  PARKA_ASSIGN(const auto out, context.create(stat.path));
  const bool with_positions =
      context.record_positions && !task.tally.has_log_only_keys && appended == 0;
  LogFileWriter writer(context, slice, with_positions, *out);
  Stamper stamper(context, task.number);
  if (changes != nullptr) {
    for (const int64_t first : changes->Ranges(task.slice_index)) {
      PARKA_ASSIGN(const BatchPtr range,
                   changes->Folded(task.slice_index, first, changes->range_rows()));
      PARKA_ASSIGN(const BatchPtr stamped, stamper.StampChanges(*range));
      PARKA_TRY(writer.AddRange(*stamped));
    }
  }
  if (appended > 0) {
    PARKA_TRY(writer.Finish());
    PARKA_TRY(inserts.Read(task.place, [&](const BatchPtr& rows) {
      PARKA_ASSIGN(const BatchPtr stamped, stamper.StampRows(*rows));
      return writer.AddCarriedRows(stamped);
    }));
  }
  PARKA_TRY(writer.Finish());
  stat.summary = writer.summary();
  PARKA_ASSIGN(stat.file_size, out->Tell());
  stat.write_bytes = stat.file_size;
  PARKA_TRY(out->Close());
  return stat;
}

}  // namespace parka
