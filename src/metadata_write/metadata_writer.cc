#include "metadata_write/metadata_writer.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include "format/hudi/bloom_filter.h"
#include "format/hudi/delete_block.h"
#include "format/hudi/log_block.h"
#include "metadata/column_ranges.h"
#include "storage/read_ahead.h"
#include "timeline/deferred_files.h"

namespace parka {
namespace {

using Change = IndexChanges::Change;

Status WriteRemovals(arrow::io::OutputStream& out, const std::string& instant,
                     const std::string& index, const std::vector<std::string_view>& keys) {
  arrow::StringBuilder builder;
  for (const std::string_view key : keys) PARKA_TRY(builder.Append(key));
  DeleteEntries entries{.unconditional = std::vector<bool>(keys.size(), true)};
  PARKA_ASSIGN(entries.keys, builder.Finish());
  PARKA_ASSIGN(const std::string content, EncodeDeleteBlock(entries, index));
  return WriteLogBlock(out, LogBlockType::kDelete, {{LogHeader::kInstantTime, instant}},
                       std::array{std::string_view(content)});
}

WriteStat PlannedLog(const MetadataTable& table, const FileSlice& slice,
                     const std::string& instant) {
  const FileGroupId& group = slice.group;
  DataFileName name{DataFileName::Kind::kLog, group.file_id, instant, "0-0-0", 1};
  if (!slice.base_instant.empty() && table.version().names_logs_by_slice()) {
    name.instant = slice.base_instant;
    // The number of an undone log is used again, and its writer may only have been stalled. One of
    // another instant must get another name. An earlier attempt at a service must get the same, so
    // that it cannot land beside this log, whose instant its blocks have too.
    name.write_token = fmt::format("0-{}-0", ParseInt(instant).value_or(0) % 1'000'000'000);
    if (!slice.logs.empty()) {
      name.log_version = ParseDataFileName(slice.logs.back().name)->log_version + 1;
    }
  }
  return {.group = group,
          .path = JoinPath(group.partition, name.ToString()),
          .prev_commit = name.instant,
          .log_version = name.log_version,
          .base_file = slice.base ? slice.base->name : "",
          .log_files = {name.ToString()}};
}

// The stage that writes one file for each file group: a deltacommit's log, or a base file.
struct WritingIndexes {
  static constexpr std::string_view kName = "writing indexes";
  static constexpr bool kWritesFiles = true;
  struct Task {
    /// The group's latest. It has no files if the group is new.
    FileSlice slice;
    /// These are of a deltacommit. Without them, the slice is compacted.
    std::optional<size_t> shard;
    WriteStat planned;

    bool is_new() const { return !slice.base && slice.logs.empty(); }
  };
  struct Written {
    /// Empty for a task that had nothing to write.
    std::optional<WriteStat> stat;
    bool repeats_keys = false;
  };
  using Report = std::vector<Written>;

  std::string instant;
  bool builds = false;
  bool unique_keys = false;
  /// The metadata table's, as are the paths that `create` takes.
  Visibility visibility;
  ShufflePtr records;
  MetaClientPtr data;
  MetaClientPtr meta;
  FileCreator create;
  std::string scratch;

  auto Fields() { return std::tie(instant, builds, unique_keys, visibility); }
  auto Shuffles() { return std::array{&records}; }
  std::string name() const {
    return builds ? "building indexes" : std::string(records ? kName : "compacting indexes");
  }
  std::vector<ShuffleRead> Reads(std::span<const Task> tasks) const {
    if (!records) return {};
    return {{records, IndexChanges::RangeOf(*tasks[0].shard)}};
  }
  Status Bind(const JobTable& table) {
    data = table.state.meta;
    meta = MetadataClientOf(*data);
    scratch = table.scratch;
    create = [in_table = table.create](const std::string& path) {
      return in_table(JoinPath(kMetadataFolder, path));
    };
    return Status::OK();
  }
  Result<Report> Run(std::span<const Task> tasks) const;
  /// Returns once the files are readable.
  Result<Report> RunAll(const IndexLock& lock, Job& job, std::vector<Task> tasks,
                        DeferredFiles& files) const;
  Result<WriteStat> WriteBaseFile(const FileSlice& slice, const RecordScanner& merged) const;
};

class ShardWriter {
 public:
  ShardWriter(const WritingIndexes& commit, const WritingIndexes::Task& task)
      : commit_(commit),
        task_(task),
        layout_(RecordLayoutOf(commit.meta->config().version)),
        stat_(task.planned) {}

  Status Add(std::span<const Change> run) {
    PARKA_TRY(LookUpLocations(run));
    PARKA_ASSIGN(const auto block, arrow::io::BufferOutputStream::Create());
    HFileWriter records(*block);
    std::vector<std::string_view> removed;
    std::string stored;
    while (!run.empty()) {
      const std::string_view key = run[0].key;
      const auto of_key = run.first(
          std::ranges::find_if(run, [&](const Change& c) { return c.key != key; }) - run.begin());
      run = run.subspan(of_key.size());
      PARKA_ASSIGN(const bool applies, Settle(of_key));
      if (!applies) continue;
      if (of_key.back().removes) {
        removed.push_back(key);
      } else {
        PARKA_TRY(layout_.Store(of_key.back().body, stored));
        PARKA_TRY(records.Add(key, stored));
      }
    }
    if (records.entries() == 0 && removed.empty()) return Status::OK();
    if (!out_) PARKA_TRY(Create().Value(&out_));
    stat_.writes += records.entries();
    stat_.updates += records.entries();
    stat_.deletes += std::ssize(removed);
    if (!removed.empty()) PARKA_TRY(WriteRemovals(*out_, commit_.instant, index(), removed));
    if (records.entries() == 0) return Status::OK();
    const std::string schema = layout_.SchemaJson();
    PARKA_TRY(records.Finish({{"schema", schema}}));
    PARKA_ASSIGN(const BufferPtr content, block->Finish());
    return WriteLogBlock(*out_, LogBlockType::kHFileData,
                         {{LogHeader::kInstantTime, commit_.instant}, {LogHeader::kSchema, schema}},
                         std::array{std::string_view(*content)});
  }

  Result<WritingIndexes::Written> Finish() {
    if (!out_) {
      if (!task_.is_new()) return WritingIndexes::Written{{}, repeats_keys_};
      // The number of file groups is stored nowhere else, so an empty one needs a file too.
      PARKA_ASSIGN(out_, commit_.create(stat_.path));
      PARKA_TRY(WriteRemovals(*out_, commit_.instant, index(), {}));
    }
    PARKA_ASSIGN(stat_.file_size, out_->Tell());
    stat_.write_bytes = stat_.file_size;
    PARKA_TRY(std::exchange(out_, nullptr)->Close());
    locations_.clear();
    if (runs_.empty()) return WritingIndexes::Written{stat_, repeats_keys_};
    Storage& storage = commit_.data->storage();
    const FileSlice runs{
        {runs_, task_.slice.group.file_id}, "null", {}, {{stat_.log_files[0], stat_.file_size}}};
    PARKA_ASSIGN(const auto records, RecordScanner::Open(storage, runs, {.archived_before = "~"}));
    PARKA_ASSIGN(WriteStat base, commit_.WriteBaseFile({task_.slice.group, "null"}, records));
    PARKA_TRY(storage.Delete(runs.PathOf(runs.logs[0]), Durability::kSynced));
    return WritingIndexes::Written{std::move(base), repeats_keys_};
  }

 private:
  const std::string& index() const { return task_.slice.group.partition; }

  // In a build, the log only holds the sorted runs. Each attempt of a worker needs its own.
  Result<std::shared_ptr<arrow::io::OutputStream>> Create() {
    if (!commit_.builds) return commit_.create(stat_.path);
    runs_ = commit_.scratch.empty() ? JoinPath(kMetadataFolder, index())
                                    : JoinPath(commit_.scratch, SystemHost()->NewUuid());
    return commit_.data->storage().Create(JoinPath(runs_, stat_.log_files[0]));
  }

  Status LookUpLocations(std::span<const Change> run) {
    locations_.clear();
    if (index() != kRecordIndex || task_.is_new()) return Status::OK();
    std::vector<std::string_view> keys;
    for (const Change& change : run) {
      const bool matters = change.removes || commit_.unique_keys;
      if (matters && (keys.empty() || keys.back() != change.key)) keys.push_back(change.key);
    }
    if (keys.empty()) return Status::OK();
    PARKA_ASSIGN(const auto scanner,
                 RecordScanner::Open(commit_.meta->storage(), task_.slice, commit_.visibility,
                                     &commit_.meta->runtime()));
    return scanner.Find(keys, [&](std::string_view key, std::string_view body) {
      return DecodeRecordLocation(body).Value(&locations_[std::string(key)]);
    });
  }

  // Whether a key's last change applies. The record index holds one place for each key: leaving
  // another place does not remove it, and gaining a second one shows that keys repeat.
  Result<bool> Settle(std::span<const Change> of_key) {
    if (index() != kRecordIndex) return true;
    const auto stored = locations_.find(of_key[0].key);
    bool leaves = false;
    int places = 0;
    for (const Change& change : of_key) {
      if (!change.removes) {
        ++places;
      } else if (stored != locations_.end()) {
        PARKA_ASSIGN(const FileGroupId left, DecodeRecordLocation(change.body));
        leaves |= left == stored->second;
      }
    }
    if (stored != locations_.end() && !leaves) ++places;
    if (places > 1) repeats_keys_ = true;
    return leaves || !of_key.back().removes;
  }

  const WritingIndexes& commit_;
  const WritingIndexes::Task& task_;
  const RecordLayout layout_;
  WriteStat stat_;
  bool repeats_keys_ = false;
  /// The folder of a build's log, in the data table.
  std::string runs_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::map<std::string, FileGroupId, std::less<>> locations_;
};

Result<WritingIndexes::Report> WritingIndexes::Run(std::span<const Task> tasks) const {
  return RunEach<Written>(meta->runtime(), "", tasks, [&](const Task& task) -> Result<Written> {
    if (!task.shard) {
      PARKA_ASSIGN(const auto merged,
                   RecordScanner::Open(meta->storage(), task.slice, visibility, &meta->runtime()));
      PARKA_ASSIGN(WriteStat stat, WriteBaseFile(task.slice, merged));
      return Written{std::move(stat)};
    }
    ShardWriter writer(*this, task);
    PARKA_TRY(IndexChanges::Read(*records, *task.shard, task.slice.group.partition, meta->runtime(),
                                 [&](auto run) { return writer.Add(run); }));
    return writer.Finish();
  });
}

Result<WritingIndexes::Report> WritingIndexes::RunAll(const IndexLock& lock, Job& job,
                                                      std::vector<Task> tasks,
                                                      DeferredFiles& files) const {
  const auto stays_here = [&](const Task& task) {
    // The other indexes have a record for each file, too few to be worth a round trip in a commit.
    if (job.is_local() || !(builds || IsIndexOfRows(task.slice.group.partition))) return true;
    return task.shard && records->ParcelsOf(IndexChanges::RangeOf(*task.shard))
                             .value_or(std::vector<Shuffle::Parcel>())
                             .empty();
  };
  const std::span<Task> there = std::ranges::stable_partition(tasks, stays_here);
  const SnapshotPtr no_rows = Snapshot::Seeing(lock.target.meta, {});
  JobTable table{lock.target, *no_rows};
  table.create = files.Around(table.create);
  PARKA_ASSIGN(Report all, Joined(job.Run(table, *this, there)));
  PARKA_ASSIGN(Report own,
               Joined(Job().Run(table, *this, {tasks.data(), tasks.size() - there.size()})));
  PARKA_TRY(files.WaitUntilReadable());
  std::ranges::move(own, std::back_inserter(all));
  return all;
}

Result<WriteStat> WritingIndexes::WriteBaseFile(const FileSlice& slice,
                                                const RecordScanner& merged) const {
  constexpr int64_t kKeysAtOnce = 1 << 14;
  const RecordLayout layout = RecordLayoutOf(meta->config().version);
  WriteStat stat{.group = slice.group,
                 .path = fmt::format("{}/{}_0-0-0_{}.hfile", slice.group.partition,
                                     slice.group.file_id, instant),
                 .prev_commit = slice.base_instant};
  PARKA_ASSIGN(const auto out, create(stat.path));
  HFileWriter writer(*out);
  BloomFilter filter(static_cast<int32_t>(std::clamp<int64_t>(merged.entries(), 64, 10'000'000)),
                     0.01);
  arrow::StringBuilder keys;
  const auto flush_keys = [&] {
    PARKA_ASSIGN(const ArrayPtr array, keys.Finish());
    filter.Add(static_cast<const arrow::StringArray&>(*array));
    return meta->runtime().CheckStop();
  };
  StringMap info = {{"schema", layout.SchemaJson()},
                    {"bloomFilterTypeCode", std::string(BloomFilter::kTypeCode)}};
  std::string& min_key = info["minRecordKey"];
  std::string& max_key = info["maxRecordKey"];
  std::string stored;
  PARKA_TRY(merged.ScanAll([&](std::string_view key, std::string_view body) {
    if (writer.entries() == 0) min_key = key;
    max_key = key;
    PARKA_TRY(keys.Append(key));
    if (keys.length() == kKeysAtOnce) PARKA_TRY(flush_keys());
    PARKA_TRY(layout.Store(body, stored));
    return writer.Add(key, stored);
  }));
  PARKA_TRY(flush_keys());
  PARKA_TRY(writer.Finish(std::move(info), {{"bloomFilter", filter.Serialize()}}));
  PARKA_TRY(out->Close());
  stat.writes = writer.entries();
  stat.write_bytes = stat.file_size = writer.size();
  return stat;
}

Status CompleteMetadataWrite(const MetaClient& meta, const IndexLock& lock, const Instant& instant,
                             CommitMetadata metadata) {
  RecordLayout layout = RecordLayoutOf(meta.config().version);
  layout.meta_fields = 0;
  metadata.extra["schema"] = layout.SchemaJson();
  PARKA_ASSIGN(const std::string content,
               EncodeCommitMetadata(metadata, instant.action, meta.config().version));
  return CompleteMetadataInstant(meta, lock, instant, content);
}

}  // namespace

std::string TimeForBuild(const MetadataTable& table, const IndexLock& lock, bool is_first) {
  if (!table.version().derives_metadata_times()) {
    // Under an instant of zeros, a later index would seem older than the archived ones.
    return is_first ? std::string(kPlainTimeDigits, '0') : lock.next_time();
  }
  // It follows all that it indexes: Hudi's restore to an earlier time then knows to undo it.
  std::string last(14, '0');
  for (const Timeline* timeline : {&table.data_timeline(), &table.timeline()}) {
    for (const Instant& instant : timeline->instants()) {
      if (instant.is_completed() && !instant.requested.starts_with("0000") &&
          !table.IsPendingInData(instant.requested)) {
        last = std::max(last, instant.requested.substr(0, kPlainTimeDigits));
      }
    }
  }
  for (int suffix = 10;; ++suffix) {
    std::string time = fmt::format("{}{:03}", last, suffix);
    if (table.timeline().Find(time) == nullptr) return time;
  }
}

Status BeginMetadataInstant(const MetaClient& meta, const Instant& instant, std::string_view plan,
                            std::string_view inflight_content) {
  // A cluster's workers may write its files, which this process would not hear of.
  ReadAhead::Discard();
  PARKA_TRY(meta.Publish({instant.requested, "", instant.action, State::kRequested}, plan));
  return meta.Publish({instant.requested, "", instant.action, State::kInflight}, inflight_content);
}

Status CompleteMetadataInstant(const MetaClient& meta, const IndexLock& lock, Instant instant,
                               std::string_view content) {
  instant.state = State::kCompleted;
  instant.completion_in_name = !meta.config().version.derives_metadata_times();
  if (instant.completion_in_name) instant.completed = lock.next_time();
  PARKA_TRY(lock.confirm());
  return meta.Publish(instant, content);
}

Status WriteDeltaCommit(const MetadataTable& table, const IndexLock& lock, IndexChanges& changes,
                        const DeltaCommit& commit) {
  const Instant instant{.requested = commit.instant, .action = Action::kDeltaCommit};
  PARKA_TRY(changes.Finish());
  PARKA_ASSIGN(Inventory inventory, table.TakeInventory());
  std::vector<WritingIndexes::Task> tasks;
  for (const IndexChanges::Shard& shard : changes.shards()) {
    FileSlice slice{shard.group};
    if (!shard.is_new) {
      PARKA_ASSIGN(const auto* groups, table.GroupsOf(shard.group.partition));
      slice = groups->at(shard.group.file_id).back();
    }
    tasks.push_back({slice, tasks.size(), PlannedLog(table, slice, commit.instant)});
  }
  CommitMetadata metadata{.operation = commit.builds ? "BULK_INSERT_PREPPED" : "UPSERT_PREPPED"};
  std::string planned;
  if (table.version().names_logs_by_slice()) {
    // Hudi's rollback finds the logs of an unfinished deltacommit only by this.
    CommitMetadata plan = metadata;
    for (const WritingIndexes::Task& task : tasks) plan.stats.push_back(task.planned);
    PARKA_ASSIGN(planned,
                 EncodeCommitMetadata(plan, instant.action, table.meta().config().version));
  }
  PARKA_TRY(lock.confirm());
  DeferredFiles files(lock.target.storage(), lock.target.runtime());
  const auto begin = [&] { return BeginMetadataInstant(table.meta(), instant, "", planned); };
  // A build creates its sorted runs by itself.
  PARKA_TRY(commit.builds ? begin() : files.After(begin));

  const WritingIndexes stage{commit.instant, commit.builds, commit.unique_keys, table.visibility(),
                             changes.records()};
  PARKA_ASSIGN(WritingIndexes::Report written,
               stage.RunAll(lock, changes.job(), std::move(tasks), files));
  if (commit.unique_keys) metadata.extra[kUniqueKeysMark] = "true";
  for (auto& [stat, repeats_keys] : written) {
    if (repeats_keys) metadata.extra.erase(kUniqueKeysMark);
    if (stat && commit.builds && stat->is_log()) {
      // Hudi's own commits do not name the log of an empty file group.
      inventory.of_writer[Inventory::kFounder][stat->path] = {0, stat->file_size};
    } else if (stat) {
      metadata.stats.push_back(*std::move(stat));
    }
  }
  inventory.StoreIn(metadata);
  PARKA_TRY(files.Wait());
  return CompleteMetadataWrite(table.meta(), lock, instant, std::move(metadata));
}

Status WriteCompaction(const MetadataTable& table, const IndexLock& lock, const Instant& instant,
                       const std::vector<FileSlice>& slices) {
  std::vector<WritingIndexes::Task> tasks(slices.size());
  for (size_t i = 0; i < slices.size(); ++i) tasks[i].slice = slices[i];
  Job job(lock.target.runtime().cluster);
  const WritingIndexes stage{.instant = instant.requested, .visibility = table.visibility()};
  DeferredFiles files(lock.target.storage(), lock.target.runtime());
  PARKA_ASSIGN(WritingIndexes::Report written, stage.RunAll(lock, job, std::move(tasks), files));
  PARKA_TRY(files.Wait());
  CommitMetadata metadata{.operation = "COMPACT"};
  for (auto& base : written) metadata.stats.push_back(*std::move(base.stat));
  return CompleteMetadataWrite(table.meta(), lock, instant, std::move(metadata));
}

}  // namespace parka
