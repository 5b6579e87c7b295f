#include "services/rewrite_task.h"

#include <cmath>

#include "metadata/column_ranges.h"
#include "timeline/committed_schema.h"
#include "write/slice_copier.h"

namespace parka {
namespace {

// Beyond this many row groups a file, its footer costs readers more than copying saves.
constexpr size_t kMaxJoinedPerFile = 1000;

// Fills a task's output files in turn, each with an equal share of the rows' total weight.
class OutputFiles {
 public:
  OutputFiles(const WriteContext& context, const RewriteTask& task, double total_weight)
      : context_(context),
        task_(task),
        share_(total_weight / static_cast<double>(task.outputs.size())) {}

  /// The file that takes `weight` whole, or null if that would upset the shares.
  Result<BaseFileWriter*> Reserve(double weight, double row_weight) {
    PARKA_TRY(Advance(row_weight));
    if (Room() + (share_ / 20) < weight) return nullptr;
    written_ += weight;
    return writer_.get();
  }

  Status Append(const BatchPtr& rows, double row_weight) {
    for (int64_t offset = 0; offset < rows->num_rows();) {
      PARKA_TRY(Advance(row_weight));
      const auto left = static_cast<double>(rows->num_rows() - offset);
      const auto count =
          static_cast<int64_t>(std::clamp(std::round(Room() / row_weight), 1.0, left));
      PARKA_TRY(writer_->Append(SliceRows(*rows, offset, count)));
      offset += count;
      written_ += static_cast<double>(count) * row_weight;
    }
    return Status::OK();
  }

  Result<std::vector<WriteStat>> Finish() {
    // Hudi lets a clustering commit only if it wrote a file.
    if (stats_.empty() && !writer_) PARKA_TRY(Advance(1));
    PARKA_TRY(Close());
    return std::move(stats_);
  }

 private:
  double Room() const {
    const bool is_last = stats_.size() + 1 == task_.outputs.size();
    return is_last ? INFINITY : (static_cast<double>(stats_.size() + 1) * share_) - written_;
  }

  Status Advance(double row_weight) {
    if (writer_ && Room() < row_weight / 2) PARKA_TRY(Close());
    if (writer_) return Status::OK();
    return BaseFileWriter::Create(context_, task_.slices[0].group.partition,
                                  task_.outputs[stats_.size()], std::llround(share_ / row_weight))
        .Value(&writer_);
  }

  Status Close() {
    if (!writer_) return Status::OK();
    PARKA_ASSIGN(WriteStat stat, std::exchange(writer_, nullptr)->Finish());
    stat.inserts = stat.writes;
    stats_.push_back(std::move(stat));
    return Status::OK();
  }

  const WriteContext& context_;
  const RewriteTask& task_;
  const double share_;
  double written_ = 0;
  std::unique_ptr<BaseFileWriter> writer_;
  std::vector<WriteStat> stats_;
};

Result<std::vector<WriteStat>> JoinSlices(const WriteContext& context, const RewriteTask& task,
                                          int64_t least_copied_rows) {
  const auto weight_of = [](const FileSlice& slice) {
    return static_cast<double>(1 + (slice.base ? slice.base_size() : slice.log_size()));
  };
  double total = 0;
  for (const FileSlice& slice : task.slices) total += weight_of(slice);
  OutputFiles outputs(context, task, total);
  const bool too_many = task.slices.size() > kMaxJoinedPerFile * task.outputs.size();
  for (const FileSlice& slice : task.slices) {
    PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context.slices, slice));
    const double row_weight =
        weight_of(slice) / static_cast<double>(std::max<int64_t>(1, reader->rows()));
    for (const SliceReader::Split& split : reader->splits()) {
      BaseFileWriter* whole = nullptr;
      if (split.rows >= least_copied_rows) {
        PARKA_ASSIGN(whole,
                     outputs.Reserve(static_cast<double>(split.rows) * row_weight, row_weight));
      }
      if (whole != nullptr) {
        PARKA_TRY(CopySlice(
            context, *reader,
            {.is_only_slice = false, .rows_follow = too_many, .splits = {&split, 1}}, *whole));
        continue;
      }
      PARKA_TRY(reader->Read(split, [&](MergedRows& rows) {
        PARKA_ASSIGN(const BatchPtr live, rows.LiveRows());
        return outputs.Append(live, row_weight);
      }));
    }
  }
  return outputs.Finish();
}

Result<std::vector<WriteStat>> SortSlices(const WriteContext& write, const RewriteTask& task,
                                          const SortKeys& keys, Layout layout) {
  ExternalSort sort(write.slices->runtime(), write.carried(), keys, layout);
  for (const FileSlice& slice : task.slices) {
    PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(write.slices, slice));
    PARKA_TRY(reader->ReadAll([&](const BatchPtr& rows) { return sort.Add(rows); }));
  }
  OutputFiles outputs(write, task, static_cast<double>(sort.rows()));
  PARKA_TRY(sort.Drain([&](const BatchPtr& rows) { return outputs.Append(rows, 1); }));
  return outputs.Finish();
}

Result<std::vector<WriteStat>> CompactSlice(const WriteContext& context, const RewriteTask& task) {
  const FileSlice& slice = task.slices[0];
  PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context.slices, slice));
  PARKA_ASSIGN(const auto writer, BaseFileWriter::Create(context, slice.group.partition,
                                                         task.outputs[0], reader->rows()));
  PARKA_TRY(CopySlice(context, *reader, {}, *writer));
  PARKA_ASSIGN(WriteStat stat, writer->Finish());
  stat.prev_commit = slice.base_instant;
  if (slice.base) stat.prev_base_file = slice.base->name;
  return std::vector{std::move(stat)};
}

struct Rewriting {
  static constexpr std::string_view kName = "rewriting";
  static constexpr bool kWritesFiles = true;
  using Task = RewriteTask;
  using Report = std::vector<WriteStat>;

  std::string instant;
  bool compacts = false;
  std::vector<std::string> sort_columns;
  Layout layout = Layout::kLinear;
  int64_t least_copied_rows = 0;
  WriteContextPtr context;
  /// Bound to the carried columns.
  std::optional<SortKeys> keys;

  std::string name() const { return compacts ? "compacting" : "clustering"; }
  auto Fields() { return std::tie(instant, compacts, sort_columns, layout, least_copied_rows); }
  Status Bind(const JobTable& table) {
    if (context) return Status::OK();
    PARKA_ASSIGN(context, WriteContext::Make(table, instant));
    if (sort_columns.empty()) return Status::OK();
    return SortKeys::Bind(*context->carried(), sort_columns).Value(&keys);
  }

  Result<Report> Run(std::span<const Task> tasks) const {
    return Joined(RunEach<Report>(context->runtime(), name(), tasks, [&](const Task& task) {
      if (compacts) return CompactSlice(*context, task);
      return keys ? SortSlices(*context, task, *keys, layout)
                  : JoinSlices(*context, task, least_copied_rows);
    }));
  }
};

}  // namespace

Result<CommitMetadata> Rewrite(const JobTable& table, const std::string& instant,
                               const RewriteWork& work, MarkerWriter& markers) {
  Rewriting stage{instant, work.compacts, work.sort_columns, work.layout, work.least_copied_rows};
  // A sort column that the table lacks is refused before any task starts.
  PARKA_TRY(stage.Bind(table));
  CommitMetadata metadata{.operation = work.compacts ? "COMPACT" : "CLUSTER"};
  RecordSchema(table.schema, instant, metadata);
  std::vector<Marker> announced;
  for (const auto& [slices, outputs] : work.tasks) {
    const auto type = work.compacts && slices[0].base ? MarkerType::kMerge : MarkerType::kCreate;
    for (const DataFileName& name : outputs)
      announced.push_back({JoinPath(slices[0].group.partition, name.ToString()), type});
    if (!work.compacts)
      std::ranges::transform(slices, std::back_inserter(metadata.replaced), &FileSlice::group);
  }
  PARKA_TRY(markers.Announce(std::exchange(announced, {})));
  PARKA_ASSIGN(metadata.stats,
               Joined(Job(table.state.runtime().cluster).Run(table, std::move(stage), work.tasks)));
  return metadata;
}

}  // namespace parka
