#include "scan/table_scan.h"

#include <arrow/api.h>

#include <fmt/ranges.h>
#include "expr/predicate.h"
#include "keys/partition_path.h"
#include "merge/slice_reader.h"
#include "scan/ordered_stream.h"
#include "scan/read_hold.h"
#include "scan/row_selection.h"
#include "scan/slice_selection.h"

namespace parka {
namespace {

Result<SchemaPtr> OutputSchema(const TableSchema& schema, const ReadOptions& options) {
  if (options.columns.empty()) return options.meta ? schema.stored_arrow : schema.arrow;
  const arrow::Schema& stored = *schema.stored_arrow;
  arrow::FieldVector fields;
  for (int column = 0; options.meta && column < kMetaColumnCount; ++column) {
    const auto is_named = [&](const std::string& name) {
      return FindColumn(stored, name) == column;
    };
    if (std::ranges::none_of(options.columns, is_named)) fields.push_back(stored.field(column));
  }
  for (const std::string& name : options.columns) {
    const int column = FindColumn(stored, name);
    if (column < 0) {
      return Invalid("there is no column {}; the table has {}", name,
                     fmt::join(schema.arrow->field_names(), ", "));
    }
    fields.push_back(stored.field(column));
  }
  return arrow::schema(std::move(fields));
}

// With several bare values, a slash in the first would make a folder look like a partition.
bool FoldersTellValues(const KeySpec& keys) {
  return keys.partition_fields.size() == 1 || keys.url_encode || keys.hive_style;
}

// Reading as if the files lacked the partition columns takes their values from the paths.
Result<TableSchemaPtr> ShownSchema(const TableConfig& config, TableSchemaPtr schema) {
  if (!config.shows_path_values || schema->without_partition_columns ||
      !FoldersTellValues(config.keys)) {
    return schema;
  }
  auto in_files = std::make_shared<AvroSchema>(*WithoutNull(schema->avro));
  for (const PartitionField& partition : PartitionFields(config.keys)) {
    const size_t erased = std::erase_if(in_files->fields, [&](const AvroField& field) {
      return EqualsIgnoreCase(field.name, partition.name);
    });
    if (erased == 0 || partition.kind != PartitionField::Kind::kSimple) return schema;
  }
  auto shown = std::make_shared<TableSchema>(*schema);
  PARKA_ASSIGN(shown->without_partition_columns, MakeTableSchema(in_files));
  return shown;
}

class Scan : public std::enable_shared_from_this<Scan> {
 public:
  explicit Scan(GroupVisitor on_match = {}) : on_match_(std::move(on_match)) {}

  Status Plan(const ReadRange& range, TableSchemaPtr schema, MergeSpec spec,
              const ReadOptions& options) {
    config_ = &range.snapshot->meta().config();
    PARKA_ASSIGN(schema_, ShownSchema(*config_, std::move(schema)));
    PARKA_ASSIGN(output_, OutputSchema(*schema_, options));
    std::vector<std::string> columns = output_->field_names();
    if (!options.where.empty()) {
      PARKA_ASSIGN(predicate_, Predicate::Bind(options.where, *schema_->stored_arrow));
      columns.insert(columns.end(), predicate_->columns().begin(), predicate_->columns().end());
      by_key_ = NamesKeys();
    }
    if (range.writes) {
      if (!config_->populate_meta_fields) {
        return Unsupported("an incremental read needs the meta columns, which this table lacks");
      }
      commit_times_.emplace();
      for (const Instant& write : *range.writes) commit_times_->insert(write.requested);
      columns.emplace_back(kMetaColumnNames[kCommitTime]);
    }
    read_optimized_ = options.read_optimized;
    if (read_optimized_ || config_->type == TableType::kCopyOnWrite) spec = {};
    PARKA_ASSIGN(context_, SliceContext::Make(*range.snapshot, schema_, spec, std::move(columns)));
    for (const FieldPtr& field : output_->fields()) {
      output_columns_.push_back(context_->payload()->GetFieldIndex(field->name()));
    }
    return Status::OK();
  }

  Result<std::vector<FileSlice>> Slices(const TableState& table, const Snapshot& snapshot) {
    PartitionFilter keep;
    if (PrunesPaths(table)) {
      keep = [&](const std::string& partition) { return PartitionMayMatch(partition); };
    }
    const bool folders_tell = FoldersTellValues(config_->keys);
    PARKA_ASSIGN(SelectedSlices selected,
                 SelectSlices(snapshot, table.settings,
                              {*schema_, predicate_.get(), keep, folders_tell, read_optimized_,
                               context_->rule()->spec().custom != nullptr}));
    by_key_ |= selected.by_key;
    std::vector<FileSlice> slices = std::move(selected.slices);
    for (FileSlice& slice : slices) {
      if (read_optimized_) slice.logs.clear();
    }
    std::erase_if(slices, [&](const FileSlice& slice) {
      return slice.logs.empty() && !MayHoldChanges(slice.base_instant);
    });
    return slices;
  }

  Result<int64_t> CountFiles(const TableState& table, const Snapshot& snapshot) {
    PARKA_ASSIGN(const std::vector<FileSlice> slices, Slices(table, snapshot));
    int64_t files = 0;
    for (const FileSlice& slice : slices) {
      PARKA_ASSIGN(const auto splits, SplitsOf(slice));
      if (!splits.empty()) files += std::ssize(slice.logs) + (slice.base ? 1 : 0);
    }
    return files;
  }

  Result<std::optional<FileGroupId>> FindPossibleMatch(const TableState& table,
                                                       const Snapshot& snapshot,
                                                       const std::set<FileGroupId>& groups) const {
    std::set<std::string> partitions;
    for (const FileGroupId& group : groups) partitions.insert(group.partition);
    if (PrunesPaths(table)) {
      std::erase_if(partitions, [&](const std::string& path) { return !PartitionMayMatch(path); });
    }
    if (partitions.empty()) return std::nullopt;
    // The folders above a partition pass too.
    const auto keep = [&](const std::string& path) {
      const auto next = partitions.lower_bound(path);
      return next != partitions.end() && next->starts_with(path);
    };
    PARKA_ASSIGN(const SelectedSlices selected,
                 SelectSlices(snapshot, table.settings,
                              {.schema = *schema_,
                               .predicate = predicate_.get(),
                               .keep = keep,
                               .folders_tell = true,
                               .computes_values = context_->rule()->spec().custom != nullptr,
                               .looks_keys_up = false}));
    for (const FileSlice& slice : selected.slices) {
      if (!groups.contains(slice.group) || !partitions.contains(slice.group.partition)) continue;
      // Opening a slice reads the rows of its logs, but only the footer of its base file.
      if (!slice.logs.empty()) return slice.group;
      PARKA_ASSIGN(const auto splits, SplitsOf(slice));
      if (!splits.empty()) return slice.group;
    }
    return std::nullopt;
  }

  const SchemaPtr& output() const { return output_; }

  OrderedStreamPtr Start(std::vector<FileSlice> slices) {
    std::vector<StreamPart> parts;
    parts.reserve(slices.size());
    for (FileSlice& slice : slices) {
      parts.push_back({[scan = shared_from_this(), slice = std::move(slice)](const BatchVisitor&) {
        return scan->SplitsOf(slice);
      }});
    }
    return MakeOrderedStream(context_->runtime(), output_, std::move(parts));
  }

 private:
  // A global index that updates rows in place leaves them under the path of their first values.
  bool PrunesPaths(const TableState& table) const {
    return predicate_ && (!table.has_global_index() || table.moves_rows());
  }

  // No row is newer than the file that holds it.
  bool MayHoldChanges(std::string_view newest) const {
    return !commit_times_ || (!commit_times_->empty() && *commit_times_->begin() <= newest);
  }

  bool PartitionMayMatch(const std::string& partition) const {
    if (config_->version.calls_null_partition_default() &&
        partition.find("default") != std::string::npos)
      return true;
    return predicate_->MayMatch(PartitionBounds(config_->keys, *schema_->stored_arrow, partition));
  }

  // Whether the predicate allows only a few values of each key field.
  bool NamesKeys() const {
    const auto is_named = [&](const std::string& name) {
      const auto field = ResolveField(*schema_->stored_arrow, SplitList(name, '.'));
      return field.ok() && predicate_->RequiredValues(field->dotted).has_value();
    };
    const std::vector<std::string>& fields = config_->keys.key_fields;
    return is_named(std::string(kMetaColumnNames[kRecordKey])) ||
           (!fields.empty() && std::ranges::all_of(fields, is_named));
  }

  bool MayMatch(const BoundsOf& bounds) const {
    if (commit_times_) {
      const ColumnBounds times = bounds(std::string(kMetaColumnNames[kCommitTime]));
      if (times.max && !MayHoldChanges(static_cast<arrow::StringScalar&>(*times.max).view())) {
        return false;
      }
    }
    return !predicate_ || predicate_->MayMatch(bounds);
  }

  bool SplitMayMatch(const SliceReader& reader, const SliceReader::Split& split) const {
    return reader.HasLogs(split) || MayMatch([&](const std::string& path) {
             const auto field = ResolveField(*schema_->stored_arrow, SplitList(path, '.'));
             return field.ok() ? reader.base()->Bounds(split.row_group, path, field->type)
                               : ColumnBounds();
           });
  }

  // Whether the predicate reads only columns that follow from the key, which no log can change.
  bool TestsOnlyKeys() const {
    const std::vector<std::string>& fields = config_->keys.key_fields;
    const auto follows_from_key = [&](const std::string& name) {
      if (name == kMetaColumnNames[kRecordKey]) return true;
      const arrow::Type::type type = context_->payload()->GetFieldByName(name)->type()->id();
      // Among several fields, different texts can give one key.
      return config_->keys_refusal.ok() && std::ranges::count(fields, name) > 0 &&
             (arrow::is_integer(type) || (type == arrow::Type::STRING && fields.size() == 1));
    };
    return !commit_times_ && !context_->rule()->spec().custom &&
           std::ranges::all_of(predicate_->columns(), follows_from_key);
  }

  Status ReadSplit(const SliceReader& reader, const SliceReader::Split& split,
                   const BatchVisitor& visit) const {
    const auto visit_live = [&](MergedRows& rows) {
      PARKA_ASSIGN(const BatchPtr live, rows.LiveRows());
      return visit(live);
    };
    const bool has_logs = reader.HasLogs(split);
    const bool picks_rows =
        has_logs ? split.row_group >= 0 && by_key_ && TestsOnlyKeys() : predicate_ || commit_times_;
    if (!picks_rows) return reader.Read(split, visit_live);
    const ParquetReader& file = *reader.base();
    PARKA_ASSIGN(std::vector<RowRange> ranges,
                 RowsInMatchingPages(file, split.row_group, *schema_->stored_arrow,
                                     [&](const BoundsOf& bounds) { return MayMatch(bounds); }));
    // When few rows match, decoding the predicate's columns first saves most of the others.
    if (by_key_ && !ranges.empty()) {
      PARKA_ASSIGN(ranges, RowsThatPass(*context_, file, split.row_group, ranges, *predicate_));
    }
    if (ranges.empty()) return Status::OK();
    if (!has_logs) {
      return ReadRanges(*context_, file, split.row_group, context_->payload(), ranges, visit);
    }
    // Logs merge into a stretch of rows.
    return reader.Read({split.row_group, split.first_position + ranges.front().begin,
                        ranges.back().end - ranges.front().begin},
                       visit_live);
  }

  Result<std::vector<StreamPart>> SplitsOf(const FileSlice& slice) const {
    PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context_, slice));
    std::vector<StreamPart> parts;
    for (const SliceReader::Split& split : reader->splits()) {
      if (!SplitMayMatch(*reader, split)) continue;
      parts.push_back({[scan = shared_from_this(), reader, group = slice.group,
                        split](const BatchVisitor& emit) -> Result<std::vector<StreamPart>> {
        PARKA_TRY(scan->ReadSplit(*reader, split, [&](const BatchPtr& rows) {
          PARKA_ASSIGN(const BatchPtr output, scan->Finish(rows));
          if (scan->on_match_ && output->num_rows() > 0) scan->on_match_(group);
          return emit(output);
        }));
        return std::vector<StreamPart>();
      }});
    }
    return parts;
  }

  Result<BatchPtr> Finish(BatchPtr rows) const {
    if (commit_times_) {
      std::vector<int32_t> changed;
      const arrow::StringArray& times = StringsOf(*rows, kCommitTime);
      for (int32_t row = 0; row < times.length(); ++row) {
        if (commit_times_->contains(times.GetView(row))) changed.push_back(row);
      }
      if (std::ssize(changed) < rows->num_rows()) {
        PARKA_ASSIGN(rows, TakeRows(*rows, changed));
      }
    }
    if (predicate_) {
      PARKA_ASSIGN(rows, predicate_->Filter(rows));
    }
    arrow::ArrayVector columns;
    for (const int column : output_columns_) columns.push_back(rows->column(column));
    return arrow::RecordBatch::Make(output_, rows->num_rows(), std::move(columns));
  }

  const GroupVisitor on_match_;
  const TableConfig* config_ = nullptr;
  TableSchemaPtr schema_;
  SchemaPtr output_;
  std::vector<int> output_columns_;
  PredicatePtr predicate_;
  std::optional<std::set<std::string, std::less<>>> commit_times_;
  bool read_optimized_ = false;
  bool by_key_ = false;
  SliceContextPtr context_;
};

// Null for a table that has no schema yet.
Result<std::shared_ptr<Scan>> PlannedScan(const TableState& table, const ReadRange& range,
                                          const ReadOptions& options, GroupVisitor on_match = {}) {
  PARKA_ASSIGN(TableSchemaPtr schema, SchemaForReading(*range.snapshot));
  if (!schema) return nullptr;
  auto scan = std::make_shared<Scan>(std::move(on_match));
  PARKA_TRY(scan->Plan(range, std::move(schema), table.merge, options));
  return scan;
}

}  // namespace

Result<OrderedStreamPtr> ScanTable(const TableState& table, const ReadRange& range,
                                   const ReadOptions& options, GroupVisitor on_match) {
  PARKA_ASSIGN(const auto scan, PlannedScan(table, range, options, std::move(on_match)));
  if (!scan)
    return MakeOrderedStream(range.snapshot->meta().shared_runtime(), arrow::schema({}), {});
  PARKA_ASSIGN(auto slices, scan->Slices(table, *range.snapshot));
  return WithReadHold(scan->Start(std::move(slices)), table, range);
}

Result<std::optional<FileGroupId>> FindPossibleMatch(const TableState& table,
                                                     const ReadRange& range,
                                                     const ReadOptions& options,
                                                     const std::set<FileGroupId>& groups) {
  if (groups.empty()) return std::nullopt;
  PARKA_ASSIGN(const auto scan, PlannedScan(table, range, options));
  if (!scan) return *groups.begin();
  return scan->FindPossibleMatch(table, *range.snapshot, groups);
}

Result<ScanPlan> PlanScan(const TableState& table, const ReadRange& range,
                          const ReadOptions& options) {
  ScanPlan plan{.output = arrow::schema({})};
  PARKA_ASSIGN(plan.schema, SchemaForReading(*range.snapshot));
  if (!plan.schema) return plan;
  Scan scan;
  PARKA_TRY(scan.Plan(range, plan.schema, table.merge, options));
  plan.output = scan.output();
  PARKA_ASSIGN(plan.slices, scan.Slices(table, *range.snapshot));
  return plan;
}

Result<SliceScanner> MakeSliceScanner(const ReadRange& range, TableSchemaPtr schema,
                                      const MergeSpec& spec, const ReadOptions& options) {
  const auto scan = std::make_shared<Scan>();
  PARKA_TRY(scan->Plan(range, std::move(schema), spec, options));
  return [scan](std::vector<FileSlice> slices) { return scan->Start(std::move(slices)); };
}

Result<int64_t> CountScannedFiles(const TableState& table, const ReadRange& range,
                                  const ReadOptions& options) {
  PARKA_ASSIGN(const auto scan, PlannedScan(table, range, options));
  if (!scan) return 0;
  return scan->CountFiles(table, *range.snapshot);
}

}  // namespace parka
