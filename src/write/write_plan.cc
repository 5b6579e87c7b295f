#include "write/write_plan.h"

#include <arrow/api.h>

#include <cmath>
#include <set>

#include "timeline/current_slices.h"
#include "write/write_tasks.h"

namespace parka {
namespace {

// Hudi's listing stops at a partition, so it would never see one that lies inside another.
Status CheckNotNested(const TableState& target, const PartitionListing& listing,
                      const std::vector<std::string>& added) {
  const auto nested = [](std::string_view inner, std::string_view outer) {
    return Invalid(
        "partition {} would lie inside partition {}, where Hudi cannot find it; create "
        "the table with -c hoodie.datasource.write.partitionpath.urlencode=true",
        inner, outer);
  };
  const std::string marker_name =
      PartitionMetadataName(target.config().IsTrue(kBaseFormatMetadata));
  std::set<std::string, std::less<>> cleared;
  for (const std::string& path : added) {
    for (auto outer = ParentPath(path); !outer.empty() && cleared.emplace(outer).second;
         outer = ParentPath(outer)) {
      PARKA_ASSIGN(const auto marker, target.storage().Stat(JoinPath(outer, marker_name)));
      if (marker || std::ranges::binary_search(added, outer)) return nested(path, outer);
    }
    const auto files = listing.find(path);
    const bool has_folders =
        files == listing.end() || std::ranges::any_of(files->second, &FileInfo::is_folder);
    if (path.empty() || !has_folders) continue;
    PARKA_ASSIGN(const auto below, ListPartitions(target.storage(), target.runtime(), path));
    for (const auto& [inner, inner_files] : below) {
      if (inner != path) return nested(inner, path);
    }
  }
  return Status::OK();
}

class Planner {
 public:
  Planner(const JobTable& table, const WriteContextPtr& context, const WriteRequest& request,
          const InputBuffer& input)
      : table_(table), context_(context), request_(request), input_(input) {}

  Result<WritePlan> Run() {
    PARKA_ASSIGN(plan_.buckets, ResolveBuckets(snapshot_, target_.settings));
    if (plan_.buckets != input_.buckets) {
      return Invalid("the table's buckets changed during the write");
    }
    PARKA_TRY(ListSlices());
    PARKA_TRY(RouteRows());
    if (request_.counts_duplicates && !plan_.slices.empty()) PARKA_TRY(CountDuplicates());
    for (size_t i = 0; i < plan_.slices.size(); ++i) {
      WriteTask& task = slice_tasks_.emplace_back(plan_.slices[i], static_cast<int32_t>(i));
      if (i < plan_.routes.slices.size()) task.tally = plan_.routes.slices[i];
      task.tally.needs_base_file |= input_.rewrites_all;
      tasks_of_partition_[task.slice.group.partition].push_back(i);
    }
    if (plan_.buckets) {
      PARKA_TRY(AssignToBuckets());
    } else {
      // Their stored rows were not read, so they have been routed as inserts.
      for (const Shuffle::Bucket place : plan_.routes.inserts->Buckets(kFirstPlace)) {
        TakePlace(slice_tasks_[place - kFirstPlace], place);
      }
    }
    // What is left of a partition's inserts may go to any file.
    if (plan_.routes.inserts->SizeOf(0, kFirstPlace).rows > 0) {
      PARKA_ASSIGN(sizes_, MeasureFiles(input_.job, table_, context_, plan_.routes.inserts));
    }
    for (const auto& [path, id] : input_.partitions.All()) AssignInserts(path, id);
    for (WriteTask& task : slice_tasks_) {
      if (task.tally.is_changed() || task.insert_end > 0) plan_.tasks.push_back(std::move(task));
    }
    PARKA_TRY(CheckNotNested(target_, listing_, plan_.new_partitions));
    // The largest first, so that the cores finish together.
    std::ranges::stable_sort(plan_.tasks, std::greater(), [](const WriteTask& task) {
      return std::pair(task.slice.base_size(), task.insert_end - task.insert_begin);
    });
    for (size_t i = 0; i < plan_.tasks.size(); ++i) Name(plan_.tasks[i], i);
    if (!input_.job.is_local() && !plan_.buckets) {
      for (WriteTask& task : plan_.tasks) AddSpareIds(task);
    }
    return std::move(plan_);
  }

 private:
  Status ChooseReplaced() {
    plan_.replaced_partitions = request_.partitions.empty() ? input_.paths : request_.partitions;
    if (request_.adds_partitions) {
      plan_.replaced_partitions.insert(plan_.replaced_partitions.end(), input_.paths.begin(),
                                       input_.paths.end());
    }
    std::ranges::sort(plan_.replaced_partitions);
    for (const std::string& path : input_.paths) {
      if (!std::ranges::binary_search(plan_.replaced_partitions, path)) {
        return Invalid("the input has rows for partition {}, which is not being overwritten", path);
      }
    }
    return Status::OK();
  }

  Status ListSlices() {
    const bool whole_table = request_.operation == Operation::kOverwriteTable;
    std::vector<std::string> paths = input_.paths;
    if (ReplacesGroups(request_.operation) && !whole_table) {
      PARKA_TRY(ChooseReplaced());
      paths = plan_.replaced_partitions;
    }
    const bool searches_all = (input_.looks_keys_up && input_.sharded && !input_.sharded->scoped) ||
                              (request_.counts_duplicates && target_.has_global_index());
    const bool lists_all = whole_table || searches_all || input_.rewrites_all;
    if (lists_all) {
      PARKA_ASSIGN(listing_, snapshot_.ListAll());
      PARKA_ASSIGN(plan_.slices, snapshot_.LatestSlices(listing_));
    } else {
      PARKA_ASSIGN(CurrentSlices current, CurrentSlicesOf(snapshot_, paths));
      listing_ = std::move(current.listing);
      plan_.slices = std::move(current.slices);
    }
    std::erase_if(plan_.slices, [&](const FileSlice& slice) {
      const bool replaced = whole_table || std::ranges::binary_search(plan_.replaced_partitions,
                                                                      slice.group.partition);
      if (replaced) plan_.replaced.push_back(slice.group);
      return replaced;
    });
    if (request_.needs_rows && input_.rows == 0 && !plan_.replaced.empty()) {
      return Invalid("the input has no rows, so this would empty {}; pass --allow-empty to do so",
                     whole_table ? "the table" : "the partitions");
    }
    for (const std::string& path : request_.partitions) {
      const bool is_empty =
          std::ranges::find(plan_.replaced, path, &FileGroupId::partition) == plan_.replaced.end();
      if (is_empty && !std::ranges::binary_search(input_.paths, path)) {
        target_.runtime().Warn(fmt::format("partition {} holds no files", path));
      }
    }
    return Status::OK();
  }

  KeyQuery Query() const {
    const TagPolicy& policy = input_.tag_policy;
    const bool readers_settle_it = target_.config().type == TableType::kMergeOnRead &&
                                   policy.on_stored == OnStoredKey::kMerge && policy.kept.empty() &&
                                   !target_.merge.combines() && !target_.merge.earlier_wins_ties &&
                                   !target_.merge.is_rule_in_doubt &&
                                   policy.partition_doubt.empty() &&
                                   target_.config().cdc_mode.empty() && !input_.rewrites_all;
    return {*input_.sharded,
            input_.rule,
            input_.partitions,
            plan_.buckets,
            readers_settle_it,
            policy.moves_rows,
            target_.index_type().uses_bloom_filters()};
  }

  Status RouteRows() {
    if (!input_.sharded) {
      plan_.routes.inserts = input_.appended;
      plan_.routes.counts.inserted = input_.appended->SizeOf(0, INT64_MAX).rows;
      return Status::OK();
    }
    Job& job = input_.job;
    const std::vector<FileSlice> none;
    const std::vector<FileSlice>& searched = input_.looks_keys_up ? plan_.slices : none;
    PARKA_ASSIGN(search_, PlanKeySearch(job, table_, searched, Query()));
    TagRequest tag{*input_.sharded, {}, input_.tag_policy, {plan_.buckets}, input_.rule};
    // The request alone may have rows move, and they too take the stored row's values along.
    const bool takes_all = request_.spans_partitions && target_.merge.combines();
    PARKA_ASSIGN(tag.stored,
                 StoredRows::Find(job, table_,
                                  takes_all ? table_.schema->arrow->field_names() : tag.policy.kept,
                                  searched, tag.rows, input_.partitions, search_.roles));
    if (!search_.appended_keys.empty()) tag.placement.appended_keys = &search_.appended_keys;
    tag.placement.scoped = tag.rows.scoped;
    return TagRows(job, table_, tag, searched, input_.partitions).Value(&plan_.routes);
  }

  void TakePlace(WriteTask& task, Shuffle::Bucket place) {
    task.place = place;
    task.insert_end = plan_.routes.inserts->SizeOf(place).rows;
    task.appends_unread = task.slice_index >= 0 && !search_.roles.empty() &&
                          search_.roles[task.slice_index] == SliceRole::kAppended;
    if (!task.appends_unread) return;
    plan_.routes.counts.inserted -= task.insert_end;
    plan_.routes.counts.updated += task.insert_end;
  }

  Status AssignToBuckets() {
    const BucketSpec& buckets = *plan_.buckets;
    if (buckets.non_blocking && ReplacesGroups(request_.operation)) {
      return Unsupported(
          "non-blocking concurrency cannot replace file groups: their ids are fixed");
    }
    if (buckets.non_blocking && !input_.tag_policy.kept.empty()) {
      return Unsupported(
          "the input lacks column {}, and keeping its stored values could undo a non-blocking "
          "writer's; give the column, or pass -c {}=true for null",
          input_.tag_policy.kept[0], kNullsMissingKey);
    }
    std::map<Shuffle::Bucket, WriteTask*> task_of_place;
    for (WriteTask& task : slice_tasks_) {
      const auto& [path, file_id] = task.slice.group;
      const int32_t bucket = BucketOfFileId(file_id).value_or(buckets.count);
      if (bucket >= buckets.count ||
          !task_of_place.emplace(PlaceOf(buckets, input_.partitions.IdOf(path), bucket), &task)
               .second) {
        return Invalid("file group {} is not the only one of one of {} buckets",
                       JoinPath(path, file_id), buckets.count);
      }
    }
    for (const auto& [path, id] : input_.partitions.All()) {
      const auto places =
          plan_.routes.inserts->Buckets(PlaceOf(buckets, id, 0), PlaceOf(buckets, id + 1, 0));
      if (!places.empty()) NoteWrittenPartition(path);
      for (const Shuffle::Bucket place : places) {
        WriteTask* task = task_of_place[place];
        if (task == nullptr) {
          const auto bucket = static_cast<int32_t>(place - PlaceOf(buckets, id, 0));
          const FileGroupId group{path, buckets.NewFileId(bucket, *target_.runtime().host)};
          if (snapshot_.ReplacedBy(group) != nullptr) {
            return Unsupported("file group {} was replaced, and non-blocking concurrency needs it",
                               JoinPath(path, group.file_id));
          }
          task = &plan_.tasks.emplace_back(FileSlice{group});
        }
        TakePlace(*task, place);
        // In a log, an appended row would merge with any other of its key.
        task->tally.needs_base_file |= !input_.looks_keys_up && !buckets.non_blocking;
      }
    }
    return Status::OK();
  }

  void NoteWrittenPartition(const std::string& path) {
    const auto listed = listing_.find(path);
    if (listed == listing_.end() || !IsPartition(listed->second)) {
      plan_.new_partitions.push_back(path);
    }
  }

  Status CountDuplicates() {
    const RuntimePtr& runtime = target_.meta->shared_runtime();
    Shuffle keys(runtime, KeyedRowSchema(arrow::Schema({})));
    for (const Shuffle::Bucket bucket : plan_.routes.inserts->Buckets()) {
      PARKA_TRY(plan_.routes.inserts->Read(bucket, [&](const BatchPtr& rows) {
        const arrow::ArrayVector columns(rows->columns().end() - 2, rows->columns().end());
        return keys.Add(bucket, 0,
                        arrow::RecordBatch::Make(keys.schema(), rows->num_rows(), columns));
      }));
    }
    PARKA_ASSIGN(const auto sharded, ShardedRows::Make(runtime, keys, !target_.has_global_index()));
    Job threads;
    PARKA_ASSIGN(const auto shared,
                 StoredRows::Compare(threads, table_, plan_.slices, sharded, input_.partitions));
    plan_.duplicates = shared.live_rows;
    return Status::OK();
  }

  bool TakesInserts(const FileSlice& slice, double insert_bytes) const {
    const bool fills =
        request_.operation == Operation::kUpsert || request_.operation == Operation::kInsert;
    if (!fills || !slice.base || !slice.logs.empty() || slice.pending_clustering ||
        !slice.pending_compaction.empty() ||
        slice.base_size() >= target_.settings.Integer("hoodie.parquet.small.file.limit")) {
      return false;
    }
    // Merge-on-read exists to avoid rewriting much for little.
    return target_.config().type == TableType::kCopyOnWrite ||
           static_cast<double>(slice.base_size()) < (2 * sizes_.fixed_bytes) + (10 * insert_bytes);
  }

  void AssignInserts(const std::string& path, int32_t id) {
    const Shuffle::Size size = plan_.routes.inserts->SizeOf(id);
    if (size.rows == 0) return;
    NoteWrittenPartition(path);
    const double row_bytes =
        sizes_.ratio * static_cast<double>(size.bytes + 1) / static_cast<double>(size.rows);
    const auto rows_in = [&](double bytes) { return static_cast<int64_t>(bytes / row_bytes); };
    const auto max_bytes = static_cast<double>(context_->max_file_bytes);

    int64_t next = 0;
    std::vector<size_t>& candidates = tasks_of_partition_[path];
    // A file that is being rewritten anyway takes inserts for free.
    const bool copies = target_.config().type == TableType::kCopyOnWrite;
    std::ranges::sort(candidates, {}, [&](size_t i) {
      return std::pair(!(copies && slice_tasks_[i].tally.is_changed()),
                       plan_.slices[i].base_size());
    });
    for (const size_t i : candidates) {
      WriteTask& task = slice_tasks_[i];
      const int64_t rows = std::min(
          size.rows - next, rows_in(max_bytes - static_cast<double>(task.slice.base_size())));
      const double bytes = static_cast<double>(rows) * row_bytes;
      if (rows <= 0 || task.appends_unread || !TakesInserts(task.slice, bytes)) continue;
      task.place = id;
      task.insert_begin = std::exchange(next, next + rows);
      task.insert_end = next;
      task.tally.needs_base_file = true;
    }
    const int64_t left = size.rows - next;
    const int64_t file_rows =
        std::max<int64_t>(1, rows_in(std::max(max_bytes - sizes_.fixed_bytes, max_bytes / 2)));
    const int64_t files = (left + file_rows - 1) / file_rows;
    for (int64_t file = 0; file < files; ++file) {
      plan_.tasks.push_back({.slice = {.group = {path, NewFileId(*target_.runtime().host)}},
                             .place = id,
                             .insert_begin = next + (left * file / files),
                             .insert_end = next + (left * (file + 1) / files)});
    }
  }

  bool LogCanRevive(const FileSlice& slice) const {
    // Once the compaction has dropped a deleted key, only a base file shows it to Hudi's indexes.
    if (!slice.pending_compaction.empty()) return false;
    // A new base file would let the group's next stale rows win.
    if (target_.merge.orders_changes_only) return true;
    return target_.config().version.can_order_rows_after_deletes() ||
           context_->slices->rule()->ordering_fields().empty();
  }

  void Name(WriteTask& task, size_t number) const {
    const FileSlice& slice = task.slice;
    task.number = static_cast<int64_t>(number);
    task.name = {.file_id = slice.group.file_id,
                 .instant = context_->instant,
                 .write_token = fmt::format("{}-0-0", number)};
    if (target_.config().type == TableType::kCopyOnWrite ||
        (task.slice_index < 0 && !(plan_.buckets && plan_.buckets->non_blocking)) ||
        task.tally.needs_base_file || (task.tally.revivals > 0 && !LogCanRevive(slice))) {
      return;
    }
    task.name.kind = DataFileName::Kind::kLog;
    task.name.log_version = 1;
    if (!target_.config().version.names_logs_by_slice()) return;
    // A version 6 name does not hold the writer's instant, so the token keeps racing writers apart.
    task.name.instant = std::max(slice.base_instant, slice.pending_compaction);
    task.name.write_token =
        fmt::format("{}-{}-0", number, target_.runtime().host->Random() % 1'000'000'000);
    for (const DataFile& log : slice.logs) {
      const auto name = ParseDataFileName(log.name);
      if (name && name->instant == task.name.instant) {
        task.name.log_version = std::max(task.name.log_version, name->log_version + 1);
      }
    }
  }

  // Enough for the rows not to shrink at all. Beyond the last, a file grows on.
  void AddSpareIds(WriteTask& task) const {
    constexpr int64_t kMostSpares = 64;
    if (task.is_log() || task.insert_end == task.insert_begin) return;
    int64_t bytes = task.slice.base_size();
    const Shuffle::Range range{task.place, task.place + 1, task.insert_begin, task.insert_end};
    const auto parcels = plan_.routes.inserts->ParcelsOf(range);
    for (const Shuffle::Parcel& parcel : parcels.value()) bytes += parcel.size.bytes;
    task.spare_ids.resize(std::min(bytes / context_->max_file_bytes, kMostSpares));
    for (std::string& id : task.spare_ids) id = NewFileId(*target_.runtime().host);
  }

  const JobTable& table_;
  const TableState& target_ = table_.state;
  const Snapshot& snapshot_ = table_.snapshot;
  const WriteContextPtr& context_;
  const WriteRequest& request_;
  const InputBuffer& input_;
  PartitionListing listing_;
  KeySearch search_;
  FileSizeModel sizes_;
  WritePlan plan_;
  std::vector<WriteTask> slice_tasks_;
  std::map<std::string, std::vector<size_t>> tasks_of_partition_;
};

}  // namespace

Result<WritePlan> PlanWrite(const JobTable& table, const WriteContextPtr& context,
                            const WriteRequest& request, const InputBuffer& input) {
  return Planner(table, context, request, input).Run();
}

}  // namespace parka
