#include "metadata_write/file_indexer.h"

#include <arrow/api.h>

#include <numeric>

#include "metadata/keys.h"
#include "types/schema_history.h"
#include "types/value_text.h"

namespace parka {
namespace {

Result<ColumnRange> RangeOfScalar(const arrow::Scalar& value) {
  PARKA_ASSIGN(const ArrayPtr array, arrow::MakeArrayFromScalar(value, 1));
  ColumnRange range = RangeOf(*array);
  range.values = 0;
  return range;
}

RecordList BloomFilterRecord(const IndexedFile& file, const ParquetReader& base) {
  StoredBloomFilter filter{std::string(base.Metadata("hoodie_bloom_filter_type_code")),
                           ParseDataFileName(file.file.name).value_or(DataFileName()).instant,
                           std::string(base.Metadata("org.apache.hudi.bloomfilter"))};
  if (filter.base64.empty()) return {};
  if (filter.type_code.empty()) filter.type_code = "SIMPLE";
  return {{BloomFilterKey(file.group.partition, file.file.name), EncodeBloomFilter(filter)}};
}

}  // namespace

std::vector<IndexedFile> FilesOf(const std::vector<FileSlice>& slices) {
  std::vector<IndexedFile> files;
  for (const FileSlice& slice : slices) {
    if (slice.base) files.push_back({slice.group, *slice.base});
    for (const DataFile& log : slice.logs) files.push_back({slice.group, log});
  }
  return files;
}

Result<SliceContextPtr> ContextReading(const Snapshot& snapshot, const TableSchemaPtr& schema,
                                       const std::vector<FieldPath*>& fields,
                                       const MergeSpec& merge, std::vector<std::string> columns) {
  const auto top_of = [](const FieldPath* field) {
    return field->dotted.substr(0, field->dotted.find('.'));
  };
  std::ranges::transform(fields, std::back_inserter(columns), top_of);
  PARKA_ASSIGN(SliceContextPtr context, SliceContext::Make(snapshot, schema, merge, columns));
  for (FieldPath* field : fields)
    field->positions[0] = context->payload()->GetFieldIndex(top_of(field));
  return context;
}

Status VisitBaseValues(const SliceContext& context, const ParquetReader& base, int group,
                       const FieldPath& field, const ValueVisitor& visit) {
  // A row may have dozens of results in an expression index.
  constexpr int64_t kRowsAtOnce = 1 << 14;
  PARKA_ASSIGN(const auto selection,
               context.Select(base, arrow::schema({context.payload()->field(field.positions[0])})));
  auto limits = base.LimitsFor(group, selection, context.task_bytes(), false);
  limits.batch_rows = std::min(limits.batch_rows, kRowsAtOnce);
  return base.Read(group, selection, limits, [&](const BatchPtr& batch) {
    PARKA_ASSIGN(const ArrayPtr values, FieldValues(field, batch->column(0)));
    return visit(values);
  });
}

Status VisitLogRecords(const SliceContext& context, const IndexedFile& log,
                       const BatchVisitor& visit) {
  const auto without_deletes = [&](BatchPtr changes) {
    std::vector<int32_t> records;
    const auto kinds = context.rule()->Kinds(*changes);
    for (int32_t row = 0; row < std::ssize(kinds); ++row) {
      if (kinds[row] == ChangeKind::kRecord) records.push_back(row);
    }
    if (records.size() < kinds.size()) {
      PARKA_ASSIGN(changes, TakeRows(*changes, records));
    }
    return visit(changes);
  };
  PARKA_ASSIGN(const auto blocks,
               SelectLogBlocks(context.storage(), {.group = log.group, .logs = {log.file}},
                               context.visibility(), context.task_bytes()));
  for (const SelectedBlock& block : blocks) {
    if (block.block.type == LogBlockType::kDelete) continue;
    PARKA_TRY(context.DecodeBlock(block, without_deletes));
  }
  return Status::OK();
}

std::vector<std::string> DefaultStatsColumns(const TableConfig& config, const TableSchema& schema,
                                             int index_version) {
  std::vector<std::string> columns;
  for (const MetaColumn column : {kCommitTime, kPartitionPath, kRecordKey}) {
    if (config.populate_meta_fields) columns.emplace_back(kMetaColumnNames[column]);
  }
  const size_t most = columns.size() + kDefaultStatsColumns;
  for (const FieldPtr& field : schema.in_files().arrow->fields()) {
    if (columns.size() < most && BoundTypeOf(*field->type(), index_version)) {
      columns.push_back(field->name());
    }
  }
  return columns;
}

bool HasDefaultStatsColumns(const TableConfig& config, const TableSchema& schema,
                            const IndexDefinition& index) {
  return std::ranges::all_of(
      DefaultStatsColumns(config, schema, index.version), [&](const std::string& name) {
        const FieldPtr field = schema.arrow->GetFieldByName(name);
        // Releases differ on whether bytes are indexed, and Hudi's ALTER TABLE leaves the list
        // behind.
        return FindNamed(index.columns, name, std::identity()) != index.columns.end() || !field ||
               JavaTextWriter(*field->type()) == nullptr ||
               (schema.history && !schema.history->IsSteady(name));
      });
}

IndexDefinition StatsToWrite(const TableState& target, IndexDefinition stored,
                             const TableSchema& schema) {
  if (target.config().version.defines_indexes()) return stored;
  std::vector<std::string> names = SplitList(target.settings.Text(kStatsColumnsSetting));
  if (names.empty()) {
    names =
        (target.config().populate_meta_fields ? schema.stored_arrow : schema.arrow)->field_names();
  }
  for (const std::string& name : names) {
    const auto field = ResolveField(*schema.stored_arrow, SplitList(name, '.'));
    if (!field.ok()) continue;
    // Spark takes a file that has statistics of other columns to hold only nulls in this one. A
    // file with none at all it always reads.
    if (arrow::is_decimal(field->type->id()) && !BoundTypeOf(*field->type, stored.version)) {
      return {};
    }
    if (std::ranges::count(stored.columns, field->dotted) == 0) {
      stored.columns.push_back(field->dotted);
    }
  }
  return stored;
}

std::string ColumnStatsKey(std::string_view column, std::string_view partition,
                           std::string_view file) {
  return PartitionStatsKey(column, partition) + FileNameId(file);
}

std::string PartitionStatsKey(std::string_view column, std::string_view partition) {
  return ColumnId(column) + PartitionId(partition);
}

std::string BloomFilterKey(std::string_view partition, std::string_view file) {
  return PartitionId(partition) + FileNameId(file);
}

RecordList FileListRecords(const std::map<std::string, FileSizes>& lists) {
  RecordList records;
  FileSizes partitions;
  for (const auto& [partition, files] : lists) {
    if (files.empty()) continue;
    partitions[PartitionKey(partition)] = 0;
    records.emplace_back(PartitionKey(partition), EncodeFileList(files));
  }
  records.emplace_back(kAllPartitionsKey, EncodeFileList(partitions, /*of_partitions=*/true));
  return records;
}

RecordList PartitionStatsRecords(const std::string& partition, std::vector<ColumnStats> stats) {
  RecordList records;
  for (ColumnStats& column : stats) {
    column.file = partition;
    column.of_partition = column.tight = true;
    records.emplace_back(PartitionStatsKey(column.column, partition), EncodeColumnStats(column));
  }
  return records;
}

Result<FileIndexer> FileIndexer::Make(const Snapshot& snapshot, const TableSchemaPtr& schema,
                                      const IndexDefinition& column_stats) {
  FileIndexer indexer;
  indexer.version_ = column_stats.version;
  for (const std::string& name : column_stats.columns) {
    const auto field = ResolveField(*schema->in_files().stored_arrow, SplitList(name, '.'));
    if (field.ok() && BoundTypeOf(*field->type, column_stats.version))
      indexer.columns_.push_back(*field);
  }
  std::vector<FieldPath*> fields(indexer.columns_.size());
  std::iota(fields.begin(), fields.end(), indexer.columns_.data());
  PARKA_ASSIGN(indexer.context_, ContextReading(snapshot, schema, fields));
  return indexer;
}

std::vector<ColumnStats> FileIndexer::BlankStats(const std::string& partition) const {
  std::vector<ColumnStats> stats;
  stats.reserve(columns_.size());
  for (const FieldPath& column : columns_) {
    stats.push_back(parka::StatsOf(partition, column.dotted, {}, *column.type, version_));
  }
  return stats;
}

Result<ParquetReaderPtr> FileIndexer::OpenIfBase(const IndexedFile& file) const {
  return file.is_log() ? ParquetReaderPtr() : context_->OpenBase(file.group.partition, file.file);
}

// From the footer where it tells, as it does not for NaN alone, long text or a changed type.
Result<ColumnRange> FileIndexer::RangeInBase(const ParquetReader& base,
                                             const FieldPath& column) const {
  ColumnRange range;
  for (int group = 0; group < base.row_groups(); ++group) {
    const int64_t rows = base.rows(group);
    const ColumnBounds bounds = base.Bounds(group, column.dotted, column.type);
    if (!bounds.may_have_values) {
      range.Add({.values = rows, .nulls = rows});
    } else if (bounds.min && bounds.max && bounds.nulls >= 0) {
      PARKA_ASSIGN(ColumnRange own, RangeOfScalar(*bounds.min));
      PARKA_ASSIGN(const ColumnRange upper, RangeOfScalar(*bounds.max));
      range.Add({std::move(own.min), upper.max, rows, bounds.nulls});
    } else {
      PARKA_TRY(VisitBaseValues(*context_, base, group, column, [&](const ArrayPtr& values) {
        range.Add(RangeOf(*values));
        return Status::OK();
      }));
    }
  }
  return range;
}

Result<std::vector<ColumnRange>> FileIndexer::RangesInLog(const IndexedFile& file) const {
  std::vector<ColumnRange> ranges(columns_.size());
  const auto is_summarized = [&](const FieldPath& column) {
    return file.summary->columns.empty() || file.summary->columns.contains(column.dotted);
  };
  if (file.summary && std::ranges::all_of(columns_, is_summarized)) {
    for (size_t i = 0; i < columns_.size() && !file.summary->columns.empty(); ++i) {
      ranges[i] = file.summary->columns.at(columns_[i].dotted);
    }
    return ranges;
  }
  PARKA_TRY(VisitLogRecords(*context_, file, [&](const BatchPtr& records) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      PARKA_ASSIGN(const ArrayPtr values, ValuesIn(records, columns_[i]));
      ranges[i].Add(RangeOf(*values));
    }
    return Status::OK();
  }));
  return ranges;
}

Result<std::vector<ColumnStats>> FileIndexer::StatsOf(const IndexedFile& file,
                                                      const ParquetReader* base) const {
  PARKA_ASSIGN(auto ranges, base == nullptr ? RangesInLog(file) : std::vector<ColumnRange>());
  std::vector<ColumnStats> stats;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const FieldPath& field = columns_[i];
    if (base != nullptr) PARKA_TRY(RangeInBase(*base, field).Value(&ranges.emplace_back()));
    stats.push_back(
        parka::StatsOf(file.file.name, field.dotted, std::move(ranges[i]), *field.type, version_));
  }
  return stats;
}

Result<std::vector<ColumnStats>> FileIndexer::StatsOf(const IndexedFile& file) const {
  PARKA_ASSIGN(const ParquetReaderPtr base, OpenIfBase(file));
  return StatsOf(file, base.get());
}

Result<std::vector<ColumnStats>> FileIndexer::Index(const IndexedFile& file,
                                                    const std::set<std::string>& indexes,
                                                    IndexChanges& changes) const {
  const bool wants_stats =
      indexes.contains(kColumnStatsIndex) || indexes.contains(kPartitionStatsIndex);
  const bool wants_filter = indexes.contains(kBloomFiltersIndex) && !file.is_log();
  if (!wants_stats && !wants_filter) return std::vector<ColumnStats>();
  PARKA_ASSIGN(const ParquetReaderPtr base, OpenIfBase(file));
  if (wants_filter) PARKA_TRY(changes.Add(kBloomFiltersIndex, BloomFilterRecord(file, *base)));
  PARKA_ASSIGN(auto stats, wants_stats ? StatsOf(file, base.get()) : std::vector<ColumnStats>());
  if (!indexes.contains(kColumnStatsIndex)) return stats;
  RecordList records;
  for (const ColumnStats& column : stats) {
    records.emplace_back(ColumnStatsKey(column.column, file.group.partition, column.file),
                         EncodeColumnStats(column));
  }
  PARKA_TRY(changes.Add(kColumnStatsIndex, records));
  return stats;
}

}  // namespace parka
