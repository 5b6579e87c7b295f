#include "write/write_tasks.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include "locate/key_map_files.h"
#include "metadata/column_ranges.h"
#include "write/log_writer.h"
#include "write/slice_copier.h"
#include "write/small_base_file.h"

namespace parka {
namespace {

bool CapturesChanges(const WriteContext& context, const WriteTask& task) {
  return !context.config().cdc_mode.empty() && task.slice_index >= 0 && !task.is_log();
}

std::string CdcPathOf(const WriteTask& task) {
  return JoinPath(task.slice.group.partition, CdcWriter::NameFor(task.name).ToString());
}

std::vector<Marker> MarkersOf(const WriteContext& context, const WritePlan& plan) {
  std::vector<Marker> markers;
  for (const WriteTask& task : plan.tasks) {
    MarkerType type = task.slice_index < 0 ? MarkerType::kCreate : MarkerType::kMerge;
    if (task.is_log()) {
      type = context.config().version.names_logs_by_slice() ? MarkerType::kAppend
                                                            : MarkerType::kCreate;
    }
    markers.push_back({JoinPath(task.slice.group.partition, task.name.ToString()), type});
    if (CapturesChanges(context, task)) markers.push_back({CdcPathOf(task), MarkerType::kCreate});
    DataFileName spare = task.name;
    for (const std::string& id : task.spare_ids) {
      spare.file_id = id;
      markers.push_back({JoinPath(task.slice.group.partition, spare.ToString())});
    }
  }
  return markers;
}

class TaskRunner {
 public:
  /// `updates` is null if rows are only appended. With `markers`, it names further files itself.
  TaskRunner(const WriteContext& context, const WriteTask& task, const PositionedChanges* updates,
             const Shuffle& inserts, MarkerWriter* markers, bool maps_keys)
      : context_(context),
        task_(task),
        updates_(task.slice_index >= 0 ? updates : nullptr),
        new_rows_(inserts),
        markers_(markers),
        maps_keys_(maps_keys),
        stamper_(context, task.number) {}

  Result<std::vector<WriteStat>> Run() {
    PARKA_TRY(task_.is_log()
                  ? WriteLogFile(context_, task_, updates_, new_rows_).Value(&stats_.emplace_back())
                  : WriteBaseFiles());
    WriteStat& stat = stats_.front();
    stat.inserts += task_.tally.revivals;
    stat.updates += task_.tally.updates;
    stat.deletes = task_.tally.deletes;
    return std::move(stats_);
  }

 private:
  Status WriteBaseFiles() {
    if (maps_keys_) {
      PARKA_ASSIGN(auto small, WriteSmallBaseFile(context_, task_, new_rows_));
      if (small) {
        stats_.push_back(*std::move(small));
        return Status::OK();
      }
    }
    int64_t inserts_left = task_.insert_end - task_.insert_begin;
    SliceReaderPtr reader;
    if (task_.slice_index >= 0) {
      PARKA_ASSIGN(reader, SliceReader::Open(context_.slices, task_.slice));
    }
    PARKA_ASSIGN(writer_, BaseFileWriter::Create(context_, task_.slice.group.partition, task_.name,
                                                 (reader ? reader->rows() : 0) + inserts_left));
    if (CapturesChanges(context_, task_)) {
      PARKA_ASSIGN(cdc_, CdcWriter::Create(context_, CdcPathOf(task_)));
    }
    if (reader) {
      PARKA_TRY(CopySlice(context_, *reader,
                          {.changes = updates_,
                           .slice = task_.slice_index,
                           .stamper = &stamper_,
                           .cdc = cdc_.get(),
                           .rows_follow = inserts_left > 0},
                          *writer_));
      NoteKeyOrder(*reader);
    } else {
      StartKeyMap(task_.slice.group, inserts_left);
    }
    const auto insert = [&](const BatchPtr& rows) {
      // The plan sized files from a sample, which later rows may belie.
      const bool has_name = markers_ != nullptr || stats_.size() < task_.spare_ids.size();
      if (writer_->size() > context_.max_file_bytes && has_name) PARKA_TRY(RollOver(inserts_left));
      PARKA_ASSIGN(const BatchPtr stamped, stamper_.StampRows(*rows));
      if (cdc_) PARKA_TRY(cdc_->RecordInserts(*stamped));
      if (key_map_) key_map_->Add(*stamped);
      inserts_ += rows->num_rows();
      inserts_left -= rows->num_rows();
      return writer_->Append(stamped);
    };
    PARKA_TRY(new_rows_.Read(task_.place, insert, task_.insert_begin, task_.insert_end));
    return FinishFile();
  }

  // While no row is dropped, each keeps its position, and the group's key map still holds.
  void NoteKeyOrder(const SliceReader& reader) const {
    if (context_.config().type != TableType::kCopyOnWrite ||
        task_.slice.base_size() < kLeastBytesWithStoredMap) {
      return;
    }
    writer_->AddFooterEntry(
        KeyOrder::kFooterKey,
        KeyOrder::After(task_.slice, *reader.base(), writer_->rows() == reader.rows(),
                        JoinPath(task_.slice.group.partition, task_.name.ToString())));
  }

  void StartKeyMap(const FileGroupId& group, int64_t most_rows) {
    // The file's own rows need half of the task's memory.
    if (maps_keys_ && KeyMapMaker::Suits(*context_.slices, 2 * most_rows)) {
      key_map_.emplace(*context_.slices, group, most_rows);
    }
  }

  Status FinishKeyMap(const WriteStat& stat) {
    if (key_map_ && stat.file_size >= kLeastBytesWithStoredMap &&
        KeyMapMaker::Suits(*context_.slices, stat.writes, stat.file_size)) {
      const DataFile base{std::string(BaseName(stat.path)), stat.file_size};
      PARKA_TRY(key_map_->Finish({.group = stat.group, .base = base}));
    }
    key_map_.reset();
    return Status::OK();
  }

  Status FinishFile() {
    PARKA_ASSIGN(WriteStat stat, writer_->Finish());
    PARKA_TRY(FinishKeyMap(stat));
    stat.inserts = std::exchange(inserts_, 0);
    if (stats_.empty() && task_.slice_index >= 0) {
      stat.prev_commit = task_.slice.base_instant;
      if (task_.slice.base) stat.prev_base_file = task_.slice.base->name;
    }
    if (cdc_) PARKA_TRY(std::exchange(cdc_, nullptr)->Finish(stat));
    stats_.push_back(std::move(stat));
    return Status::OK();
  }

  Status RollOver(int64_t rows) {
    PARKA_TRY(FinishFile());
    DataFileName name = task_.name;
    name.file_id = markers_ != nullptr ? NewFileId(*context_.runtime().host)
                                       : task_.spare_ids[stats_.size() - 1];
    const std::string& partition = task_.slice.group.partition;
    if (markers_ != nullptr)
      PARKA_TRY(markers_->Announce({{JoinPath(partition, name.ToString())}}));
    StartKeyMap({partition, name.file_id}, rows);
    return BaseFileWriter::Create(context_, partition, std::move(name), rows).Value(&writer_);
  }

  const WriteContext& context_;
  const WriteTask& task_;
  const PositionedChanges* const updates_;
  const Shuffle& new_rows_;
  MarkerWriter* const markers_;
  const bool maps_keys_;
  Stamper stamper_;
  std::unique_ptr<BaseFileWriter> writer_;
  std::unique_ptr<CdcWriter> cdc_;
  /// For a file that starts a file group.
  std::optional<KeyMapMaker> key_map_;
  int64_t inserts_ = 0;
  std::vector<WriteStat> stats_;
};

struct SizingFiles {
  static constexpr std::string_view kName = "sizing files";
  static constexpr int64_t kSampleRows = 8192;
  struct Task {
    Shuffle::Bucket place = 0;
    /// Of all its rows.
    Shuffle::Size size;
  };
  using Report = FileSizeModel;

  std::string instant;
  ShufflePtr keyed_rows;
  WriteContextPtr context;

  auto Fields() { return std::tie(instant); }
  auto Shuffles() { return std::array{&keyed_rows}; }
  std::vector<ShuffleRead> Reads(std::span<const Task> tasks) const {
    return {{keyed_rows, {tasks[0].place, tasks[0].place + 1, 0, kSampleRows}}};
  }
  Status Bind(const JobTable& table) {
    return context ? Status::OK() : WriteContext::Make(table, instant).Value(&context);
  }

  Result<Report> Run(std::span<const Task> tasks) const {
    const auto& [place, size] = tasks[0];
    const double row_bytes = static_cast<double>(size.bytes + 1) / static_cast<double>(size.rows);
    const auto fitting =
        static_cast<int64_t>(static_cast<double>(context->row_group_bytes) / row_bytes);
    const int64_t rows = std::min({size.rows, kSampleRows, std::max<int64_t>(fitting, 2)});
    FileSizeModel model;
    PARKA_ASSIGN(model.fixed_bytes, EncodedBytes(place, 1));
    if (rows == 1) return model;
    PARKA_ASSIGN(const double sample_bytes, EncodedBytes(place, rows));
    const double each = (sample_bytes - model.fixed_bytes) / static_cast<double>(rows - 1);
    model.ratio = std::max(1.0, each) / row_bytes;
    return model;
  }

  Result<double> EncodedBytes(Shuffle::Bucket place, int64_t rows) const {
    BaseFileWriter writer(*context, "", {.file_id = std::string(38, '0'), .instant = instant}, rows,
                          std::make_shared<arrow::io::MockOutputStream>());
    Stamper stamper(*context, 0);
    const auto append = [&](const BatchPtr& batch) {
      PARKA_ASSIGN(const BatchPtr stamped, stamper.StampRows(*batch));
      return writer.Append(stamped);
    };
    PARKA_TRY(keyed_rows->Read(place, append, 0, rows));
    PARKA_ASSIGN(const WriteStat stat, writer.Finish());
    return static_cast<double>(stat.file_size);
  }
};

struct WritingFiles {
  static constexpr std::string_view kName = "writing files";
  static constexpr bool kWritesFiles = true;
  using Task = WriteTask;
  using Report = std::vector<WriteStat>;

  std::string instant;
  Routes routes;
  WriteContextPtr context;
  MergeRulePtr rule;
  /// Null on a worker, and for buckets, which have one file each.
  MarkerWriter* markers = nullptr;
  /// Not on a worker, where a rival attempt may give the file its rows.
  bool maps_keys = false;

  auto Fields() { return std::tie(instant); }
  auto Shuffles() { return std::array{&routes.inserts, &routes.changes}; }
  std::vector<ShuffleRead> Reads(std::span<const Task> tasks) const {
    const Task& task = tasks[0];
    std::vector<ShuffleRead> reads;
    if (task.insert_end > task.insert_begin) {
      reads.push_back(
          {routes.inserts, {task.place, task.place + 1, task.insert_begin, task.insert_end}});
    }
    if (routes.changes) reads.push_back({routes.changes, {task.slice_index, task.slice_index + 1}});
    return reads;
  }
  Status Bind(const JobTable& table) {
    if (context) return Status::OK();
    PARKA_ASSIGN(rule, MergeRule::Bind(table.state.merge, table.schema->arrow));
    return WriteContext::Make(table, instant).Value(&context);
  }

  Result<Report> Run(std::span<const Task> tasks) const {
    return Joined(
        RunEach<Report>(context->runtime(), kName, tasks, [&](const Task& task) -> Result<Report> {
          PARKA_ASSIGN(const auto updates, UpdatesOf(task));
          return TaskRunner(*context, task, updates.get(), *routes.inserts, markers, maps_keys)
              .Run();
        }));
  }

  Result<std::shared_ptr<PositionedChanges>> UpdatesOf(const Task& task) const {
    if (!routes.changes) return routes.updates;
    const auto updates = std::make_shared<PositionedChanges>(
        context->slices->runtime(), rule,
        RangeRowsFor(context->runtime(), routes.changes->SizeOf(task.slice_index)));
    int64_t count = 0;
    PARKA_TRY(routes.changes->Read(task.slice_index, [&](const BatchPtr& changes) {
      const auto positions = ValuesOf<int64_t>(*changes, rule->extra_column());
      count += changes->num_rows();
      return updates->Add(count, *changes, {positions.begin(), positions.end()},
                          std::vector(positions.size(), task.slice_index));
    }));
    if (count == task.tally.updates + task.tally.deletes + task.tally.revivals) return updates;
    return InternalError("a file's changes are not those that were planned");
  }
};

}  // namespace

Result<FileSizeModel> MeasureFiles(Job& job, const JobTable& table, const WriteContextPtr& context,
                                   const ShufflePtr& rows) {
  const Shuffle::Bucket largest = std::ranges::max(
      rows->Buckets(), {}, [&](Shuffle::Bucket place) { return rows->SizeOf(place).rows; });
  const SizingFiles::Task task{largest, rows->SizeOf(largest)};
  // A few rows add little to what any file of the schema takes, and a stream measures that once.
  if (job.is_local() && task.size.bytes <= (4 << 10) && context->max_file_bytes >= (1 << 20)) {
    PARKA_ASSIGN(
        const auto bytes,
        table.state.meta->Cached<double>(
            "least file", Mixed(kNoStamp, context->schema->stored_json),
            [&] { return SizingFiles{context->instant, rows, context}.EncodedBytes(largest, 1); },
            [](double) { return kBytesPerListedFile; }));
    return FileSizeModel{*bytes};
  }
  PARKA_ASSIGN(const auto models,
               job.Run(table, SizingFiles{context->instant, rows, context}, {&task, 1}));
  return models[0];
}

Result<std::vector<WriteStat>> WriteFiles(const JobTable& table, const WriteContextPtr& context,
                                          const InputBuffer& input, const WritePlan& plan,
                                          MarkerWriter& markers, DeferredFiles& files) {
  const TableState& target = table.state;
  const auto announce = [&markers, list = MarkersOf(*context, plan)] {
    return markers.Announce(list);
  };
  PARKA_TRY(plan.new_partitions.empty() ? files.After(announce) : announce());
  PARKA_TRY(target.runtime().RunStage("", plan.new_partitions.size(), [&](size_t i) {
    return CreatePartition(target.storage(), plan.new_partitions[i], context->instant,
                           target.config().IsTrue(kBaseFormatMetadata));
  }));
  const WritingFiles stage{context->instant,
                           plan.routes,
                           context,
                           input.rule,
                           plan.buckets ? nullptr : &markers,
                           input.job.is_local() && !target.config().keys.key_fields.empty()};
  return Joined(input.job.Run(table, stage, plan.tasks));
}

}  // namespace parka
