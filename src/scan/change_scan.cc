#include "scan/change_scan.h"

#include <arrow/api.h>

#include "expr/predicate.h"
#include "scan/ordered_stream.h"
#include "scan/read_hold.h"
#include "scan/slice_difference.h"
#include "types/column_names.h"

namespace parka {
namespace {

using Parts = std::vector<StreamPart>;
using SlicesByGroup = std::map<FileGroupId, FileSlice>;

class ChangeScan : public std::enable_shared_from_this<ChangeScan> {
 public:
  Status Plan(SnapshotPtr snapshot, const TableSchemaPtr& schema, const MergeSpec& spec,
              const ReadOptions& options) {
    snapshot_ = std::move(snapshot);
    schema_ = schema;
    spec_ = spec;
    arrow::FieldVector fields =
        options.columns.empty() ? schema->arrow->fields() : arrow::FieldVector();
    for (const std::string& name : options.columns) {
      const int column = FindColumn(*schema->arrow, name);
      if (column < 0) return Invalid("there is no column {}", name);
      fields.push_back(schema->arrow->field(column));
    }
    image_ = arrow::struct_(fields);
    output_ =
        arrow::schema({arrow::field("op", arrow::utf8()), arrow::field("ts_ms", arrow::utf8()),
                       arrow::field("before", image_), arrow::field("after", image_)});
    if (options.where.empty()) return Status::OK();
    return Predicate::Bind(options.where, *output_).Value(&predicate_);
  }

  OrderedStreamPtr Start(const std::vector<Instant>& writes) {
    Parts parts;
    for (const Instant& write : writes) {
      parts.push_back({[scan = shared_from_this(), write](const BatchVisitor&) {
        return scan->PartsOf(write);
      }});
    }
    return MakeOrderedStream(snapshot_->meta().shared_runtime(), output_, std::move(parts));
  }

 private:
  // A part that emits batches and has no further parts. It keeps the scan alive.
  StreamPart Leaf(std::function<Status(const BatchVisitor&)> read) const {
    return {[scan = shared_from_this(),
             read = std::move(read)](const BatchVisitor& emit) -> Result<Parts> {
      PARKA_TRY(read([&](const BatchPtr& changes) {
        if (!scan->predicate_) return emit(changes);
        PARKA_ASSIGN(const BatchPtr kept, scan->predicate_->Filter(changes));
        return emit(kept);
      }));
      return Parts();
    }};
  }

  // Logs with both images are read as they are. Otherwise the group's slices are compared.
  Result<Parts> PartsOf(const Instant& write) const {
    PARKA_ASSIGN(const CommitMetadataPtr commit, snapshot_->meta().Commit(write));
    Parts parts;
    if (!commit->changes_rows()) return parts;
    if (commit->extra.contains(kErasedKey)) {
      return Invalid(
          "the changes of {} have been erased; read the table again, and go on from a later time",
          write.requested);
    }
    // It rewrote files, and found no live row in them.
    if (Lookup(commit->extra, kOwnOperationKey) == "erase") return parts;
    std::set<FileGroupId> compared(commit->replaced.begin(), commit->replaced.end());
    for (const WriteStat& stat : commit->stats) {
      if (stat.cdc_files.empty() || snapshot_->meta().config().cdc_mode != "DATA_BEFORE_AFTER" ||
          schema_->without_partition_columns) {
        compared.insert(stat.group);
        continue;
      }
      for (const auto& log : stat.cdc_files) {
        parts.push_back(Leaf([this, log, write](const BatchVisitor& emit) {
          return ReadCdcLog(log.first, log.second, write.requested, emit);
        }));
      }
    }
    if (!compared.empty()) PARKA_TRY(AddComparisons(write, *commit, compared, parts));
    return parts;
  }

  Result<SnapshotPtr> SnapshotAt(const Instant& write, int64_t offset) const {
    const bool by_completion = snapshot_->meta().config().version.has_completion_times();
    SnapshotBound bound;
    (by_completion ? bound.completed : bound.requested) = std::to_string(
        ParseInt(by_completion ? write.completed : write.requested).value_or(0) + offset);
    return Snapshot::Load(snapshot_->shared_meta(), snapshot_->timeline(), bound);
  }

  static Result<SlicesByGroup> SlicesOf(const Snapshot& snapshot,
                                        const std::set<FileGroupId>& groups) {
    PARKA_ASSIGN(const auto listing, snapshot.List(PartitionsOf(groups)));
    SlicesByGroup found;
    for (const auto& [partition, files] : listing) {
      PARKA_ASSIGN(auto stored, snapshot.FileGroups(partition, files));
      for (std::vector<FileSlice>& slices : stored) {
        if (groups.contains(slices[0].group)) found[slices[0].group] = slices.back();
      }
    }
    return found;
  }

  Status AddComparisons(const Instant& write, const CommitMetadata& commit,
                        const std::set<FileGroupId>& groups, Parts& parts) const {
    std::set<FileGroupId> existed(commit.replaced.begin(), commit.replaced.end());
    std::set<FileGroupId> written;
    for (const WriteStat& stat : commit.stats) {
      if (!groups.contains(stat.group)) continue;
      written.insert(stat.group);
      if (!stat.is_log() && stat.prev_commit != "null") existed.insert(stat.group);
    }
    std::array<SlicesByGroup, 2> slices;
    PARKA_ASSIGN(const SnapshotPtr after, SnapshotAt(write, 0));
    PARKA_ASSIGN(slices[1], SlicesOf(*after, written));
    SnapshotPtr before;
    if (!existed.empty() || std::ranges::any_of(commit.stats, &WriteStat::is_log)) {
      PARKA_ASSIGN(before, SnapshotAt(write, -1));
      PARKA_ASSIGN(slices[0], SlicesOf(*before, groups));
    }
    std::vector<std::string> columns(kMetaColumnNames.begin(), kMetaColumnNames.begin() + 3);
    for (const FieldPtr& field : image_->fields()) columns.push_back(field->name());
    std::array<SliceContextPtr, 2> contexts;
    PARKA_ASSIGN(contexts[0],
                 SliceContext::Make(before ? *before : *after, schema_, spec_, columns));
    PARKA_ASSIGN(contexts[1], SliceContext::Make(*after, schema_, spec_, columns));

    std::vector<FileGroupId> ordered(groups.begin(), groups.end());
    // What an overwrite removes comes before what it adds.
    std::ranges::stable_partition(ordered,
                                  [&](const auto& group) { return !written.contains(group); });
    for (const FileGroupId& group : ordered) {
      std::array<SliceVersion, 2> sides = {SliceVersion{contexts[0]}, SliceVersion{contexts[1]}};
      for (size_t side = 0; side < 2; ++side) {
        const auto found = slices[side].find(group);
        if (found != slices[side].end()) sides[side].slice = found->second;
        if (IsIncomplete(sides[side].slice, (side == 0 ? existed : written).contains(group))) {
          return CleanedAway(write.requested);
        }
      }
      parts.push_back(Leaf([this, sides, write](const BatchVisitor& emit) {
        return VisitDifferences(sides[0], sides[1], [&](const BatchPtr& from, const BatchPtr& to) {
          PARKA_ASSIGN(const BatchPtr changes, Changes(from, to, write.requested));
          return emit(changes);
        });
      }));
    }
    return Status::OK();
  }

  static bool IsIncomplete(const std::optional<FileSlice>& slice, bool must_exist) {
    if (!slice) return must_exist;
    return slice->base_size() < 0 || std::ranges::count(slice->logs, -1, &DataFile::size) > 0;
  }

  static Status CleanedAway(const std::string& instant) {
    return Invalid("the changes of {} have been cleaned away; start from a later time", instant);
  }

  Result<BatchPtr> Changes(const BatchPtr& before, const BatchPtr& after,
                           const std::string& instant) const {
    const int64_t rows = (before ? before : after)->num_rows();
    const char* if_existed = after ? "u" : "d";
    arrow::ArrayVector columns(2);
    PARKA_ASSIGN(columns[0], RepeatString(before ? if_existed : "i", rows));
    PARKA_ASSIGN(columns[1], RepeatString(instant, rows));
    for (const BatchPtr& image : {before, after}) {
      if (!image) {
        PARKA_ASSIGN(columns.emplace_back(), arrow::MakeArrayOfNull(image_, rows));
        continue;
      }
      arrow::ArrayVector fields;
      for (const FieldPtr& field : image_->fields())
        fields.push_back(image->GetColumnByName(field->name()));
      columns.push_back(std::make_shared<arrow::StructArray>(image_, rows, fields));
    }
    return arrow::RecordBatch::Make(output_, rows, std::move(columns));
  }

  // The images of a log have the columns of its commit.
  SchemaPtr WithCurrentNames(const arrow::Schema& logged, const std::string& instant) const {
    arrow::FieldVector fields = logged.fields();
    for (FieldPtr& field : fields) {
      if (!schema_->history || field->type()->id() != arrow::Type::STRUCT) continue;
      field = field->WithType(arrow::struct_(
          schema_->history->CurrentNames(field->type()->fields(), schema_->history->At(instant))));
    }
    return arrow::schema(std::move(fields));
  }

  Status ReadCdcLog(const std::string& path, int64_t size, const std::string& instant,
                    const BatchVisitor& emit) const {
    Storage& storage = snapshot_->meta().storage();
    Status emitted;
    const auto read = [&] {
      PARKA_ASSIGN(const auto file, storage.Open(path, size));
      PARKA_ASSIGN(const std::vector<LogBlock> blocks, ScanLogFile(*file));
      for (const LogBlock& block : blocks) {
        if (block.type == LogBlockType::kTorn)
          return Corrupt("the block at byte {} is damaged", block.offset);
        if (block.type != LogBlockType::kCdcData) continue;
        PARKA_ASSIGN(const AvroSchemaPtr writer, ParseAvroSchema(block.header(LogHeader::kSchema)));
        PARKA_ASSIGN(const auto decoder, AvroDecoder::Compile(writer, output_->field_names()));
        const SchemaPtr renamed = WithCurrentNames(*decoder->schema(), instant);
        PARKA_ASSIGN(const auto projection, projections_.Get(renamed, output_));
        const int64_t chunk_bytes = snapshot_->meta().runtime().memory->task_bytes() / 4;
        PARKA_TRY(VisitAvroRecords(*file, block, chunk_bytes, [&](auto records) {
          PARKA_ASSIGN(BatchPtr changes, decoder->Decode(records));
          PARKA_ASSIGN(changes, RenameColumns(*changes, renamed));
          PARKA_ASSIGN(changes, projection->Apply(*changes));
          return emitted = emit(changes);
        }));
      }
      return Status::OK();
    };
    const Status status = read();
    PARKA_TRY(emitted);
    return Is(status, ErrorKind::kNotFound) ? CleanedAway(instant)
                                            : InFile(status, storage.PathOf(path));
  }

  SnapshotPtr snapshot_;
  TableSchemaPtr schema_;
  MergeSpec spec_;
  TypePtr image_;
  SchemaPtr output_;
  PredicatePtr predicate_;
  mutable ProjectionCache projections_;
};

}  // namespace

Result<OrderedStreamPtr> ScanChanges(const TableState& table, const ReadRange& range,
                                     const ReadOptions& options) {
  if (range.snapshot->meta().config().cdc_mode.empty()) {
    return Invalid(
        "the table does not capture changes; turn that on with `parka config` and "
        "hoodie.table.cdc.enabled=true. --since alone reads the rows that changed");
  }
  if (options.read_optimized || options.meta) {
    return Usage("--cdc goes with neither --read-optimized nor --meta");
  }
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(*range.snapshot));
  if (!schema)
    return MakeOrderedStream(range.snapshot->meta().shared_runtime(), arrow::schema({}), {});
  const auto scan = std::make_shared<ChangeScan>();
  PARKA_TRY(scan->Plan(range.snapshot, schema, table.merge, options));
  return WithReadHold(scan->Start(*range.writes), table, range, /*reads_changes=*/true);
}

}  // namespace parka
