#include "services/revert.h"

#include <arrow/api.h>

#include <algorithm>
#include <atomic>
#include <map>

#include "locate/buckets.h"
#include "scan/read_range.h"
#include "services/revert_columns.h"
#include "services/revert_difference.h"
#include "services/slice_replacement.h"
#include "timeline/committed_schema.h"
#include "txn/job_runs.h"
#include "write/cdc_writer.h"
#include "write/stamper.h"

namespace parka {
namespace {

constexpr const char* kRevertOperation = "UPSERT";

bool HasSameFiles(const FileSlice& a, const FileSlice& b) {
  // On version 6, a log of both may hold blocks that only one of them sees.
  const auto is_same = [](const DataFile& x, const DataFile& y) {
    return x.name == y.name && x.committed.size() == y.committed.size();
  };
  return a.base_instant == b.base_instant && std::ranges::equal(a.logs, b.logs, is_same);
}

class Reversal {
 public:
  Reversal(const TableState& target, SnapshotPtr now) : target_(target), now_(std::move(now)) {}

  Status Plan(const std::string& time) {
    PARKA_ASSIGN(const ReadRange range, ResolveReadRange(target_.meta, {.as_of = time}));
    then_ = range.snapshot;
    PARKA_ASSIGN(const TableSchemaPtr old_schema, SchemaForReading(*then_));
    PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(*now_));
    if (!schema) return Status::OK();
    PARKA_ASSIGN(columns_,
                 ColumnsForRevert(target_.config(), old_schema ? *old_schema : *schema, schema));
    PARKA_ASSIGN(buckets_, ResolveBuckets(*now_, target_.settings));
    PARKA_ASSIGN(const PartitionListing listing, then_->ListIntact());
    PARKA_ASSIGN(std::vector<FileSlice> old_slices, then_->LatestSlices(listing));
    PARKA_ASSIGN(std::vector<FileSlice> slices, now_->LatestSlices());
    std::map<FileGroupId, FileSlice> past;
    for (FileSlice& slice : old_slices) past.emplace(slice.group, std::move(slice));
    std::map<std::string, Partition> changed;
    for (FileSlice& slice : slices) {
      const auto old = past.find(slice.group);
      if (old != past.end() && IsUntouched(old->second, slice)) {
        past.erase(old);
      } else {
        changed[slice.group.partition].now.push_back(std::move(slice));
      }
    }
    for (auto& [group, slice] : past) changed[group.partition].then.push_back(std::move(slice));
    for (auto& [path, partition] : changed) partitions_.push_back(std::move(partition));
    return Status::OK();
  }

  /// Without a transaction, it only counts.
  Result<CommitMetadata> Run(Transaction* transaction) {
    CommitMetadata metadata;
    if (partitions_.empty() && columns_.restored.empty()) return metadata;
    const std::string instant = transaction != nullptr ? transaction->instant().requested : "";
    PARKA_ASSIGN(context_, WriteContext::Make({target_, *now_, columns_.written}, instant));
    PARKA_ASSIGN(old_context_, SliceContext::Make(*then_, columns_.of_old_files, target_.merge,
                                                  context_->carried()->field_names()));
    std::vector<FileSlice> slices;
    for (const Partition& partition : partitions_) {
      slices.insert(slices.end(), partition.now.begin(), partition.now.end());
    }
    if (transaction != nullptr) PARKA_TRY(StartReplacing(*transaction, kRevertOperation, slices));
    PARKA_ASSIGN(metadata.stats,
                 Joined(RunEach<std::vector<WriteStat>, Partition>(
                     target_.runtime(), "reverting", partitions_, [&](const Partition& partition) {
                       return RevertPartition(partition, transaction);
                     })));
    if (metadata.stats.empty() && columns_.restored.empty()) return metadata;
    metadata.operation = kRevertOperation;
    metadata.extra[kOwnOperationKey] = "revert";
    metadata.extra[kRevertedToKey] = then_->writes().empty() ? then_->visibility().archived_before
                                                             : then_->writes().back().requested;
    RecordSchema(columns_.written, instant, metadata);
    return metadata;
  }

  std::vector<std::string> schema_changes() const {
    std::vector<std::string> changes = columns_.restored;
    for (std::string& name : changes) name.insert(0, "brings back column ");
    return changes;
  }

 private:
  /// Its slices that differ.
  struct Partition {
    std::vector<FileSlice> then;
    std::vector<FileSlice> now;
  };

  bool IsUntouched(const FileSlice& old, const FileSlice& slice) const {
    // Nothing but its blocks tells when a log of an archived commit of version 6 was written.
    const bool is_in_doubt = then_->writes().empty() && !slice.logs.empty() &&
                             target_.config().version.names_logs_by_slice();
    return columns_.restored.empty() && !is_in_doubt && HasSameFiles(old, slice);
  }

  // The group for rows of an old slice: its own, the one of its bucket, or a new one.
  int32_t HomeOf(const FileGroupId& old, std::vector<FileSlice>& groups) const {
    const auto bucket = buckets_ ? BucketOfFileId(old.file_id) : std::nullopt;
    const auto home = std::ranges::find_if(groups, [&](const FileSlice& slice) {
      return bucket ? BucketOfFileId(slice.group.file_id) == bucket : slice.group == old;
    });
    if (home != groups.end()) return static_cast<int32_t>(home - groups.begin());
    Host& host = *target_.runtime().host;
    groups.push_back(
        {{old.partition, bucket ? buckets_->NewFileId(*bucket, host) : NewFileId(host)}});
    return static_cast<int32_t>(groups.size()) - 1;
  }

  Result<std::vector<WriteStat>> RevertPartition(const Partition& partition,
                                                 Transaction* transaction) {
    std::vector<FileSlice> groups = partition.now;
    std::vector<int32_t> homes;
    homes.reserve(partition.then.size());
    for (const FileSlice& old : partition.then) homes.push_back(HomeOf(old.group, groups));
    RevertDifference difference({old_context_, partition.then}, {context_->slices, partition.now},
                                std::move(homes));
    PARKA_TRY(difference.Compute());

    std::vector<WriteStat> stats;
    std::vector<std::pair<size_t, NextBaseFile>> files;
    std::vector<Marker> markers;
    for (size_t group = 0; group < groups.size(); ++group) {
      const WriteStat counts{.inserts = difference.Count(group, RevertDifference::kInserted),
                             .updates = difference.Count(group, RevertDifference::kUpdatedTo),
                             .deletes = difference.Count(group, RevertDifference::kDeleted)};
      if (counts.inserts + counts.updates + counts.deletes == 0) continue;
      stats.push_back(counts);
      const NextBaseFile& file =
          files.emplace_back(group, NextBaseFile(groups[group], context_->instant, tasks_++))
              .second;
      markers.push_back(file.marker());
      if (Captures(file)) markers.push_back({ChangeLogOf(file)});
    }
    if (transaction == nullptr || files.empty()) return stats;
    PARKA_TRY(transaction->markers().Announce(markers));
    PARKA_TRY(CreatePartition(target_.storage(), groups[0].group.partition, context_->instant,
                              target_.config().IsTrue(kBaseFormatMetadata)));
    PARKA_TRY(target_.runtime().RunStage("", files.size(), [&](size_t i) {
      return WriteGroup(difference, files[i].first, files[i].second, stats[i]);
    }));
    return stats;
  }

  bool Captures(const NextBaseFile& file) const {
    return !target_.config().cdc_mode.empty() && !file.starts_group();
  }

  static std::string ChangeLogOf(const NextBaseFile& file) {
    return JoinPath(file.slice.group.partition, CdcWriter::NameFor(file.name).ToString());
  }

  // `stat` comes with its counts.
  Status WriteGroup(const RevertDifference& difference, size_t group, const NextBaseFile& file,
                    WriteStat& stat) {
    PARKA_ASSIGN(
        const auto writer,
        BaseFileWriter::Create(*context_, file.slice.group.partition, file.name,
                               difference.CountUnchanged(group) + stat.inserts + stat.updates));
    PARKA_TRY(difference.ReadUnchanged(group,
                                       [&](const BatchPtr& rows) { return writer->Append(rows); }));
    Stamper stamper(*context_, tasks_++);
    const auto restore = [&](const BatchPtr& rows) {
      PARKA_ASSIGN(const BatchPtr stamped, stamper.Restamp(*rows));
      return writer->Append(stamped);
    };
    PARKA_TRY(difference.Read(group, RevertDifference::kUpdatedTo, restore));
    PARKA_TRY(difference.Read(group, RevertDifference::kInserted, restore));
    PARKA_ASSIGN(WriteStat written, file.Finish(*writer));
    std::tie(written.inserts, written.updates, written.deletes) =
        std::tie(stat.inserts, stat.updates, stat.deletes);
    stat = std::move(written);
    return Captures(file) ? WriteChangeLog(difference, group, ChangeLogOf(file), stat)
                          : Status::OK();
  }

  Status WriteChangeLog(const RevertDifference& difference, size_t group, const std::string& path,
                        WriteStat& stat) const {
    PARKA_ASSIGN(const auto log, CdcWriter::Create(*context_, path));
    PARKA_TRY(difference.Read(group, RevertDifference::kDeleted, [&](const BatchPtr& rows) {
      return log->RecordChanges(rows, nullptr);
    }));
    int64_t done = 0;
    PARKA_TRY(difference.Read(group, RevertDifference::kUpdatedFrom, [&](const BatchPtr& from) {
      const int64_t first = std::exchange(done, done + from->num_rows());
      int64_t offset = 0;
      const auto record = [&](const BatchPtr& to) {
        const int64_t at = std::exchange(offset, offset + to->num_rows());
        return log->RecordChanges(SliceRows(*from, at, to->num_rows()), to);
      };
      return difference.Read(group, RevertDifference::kUpdatedTo, record, first, done);
    }));
    PARKA_TRY(difference.Read(group, RevertDifference::kInserted,
                              [&](const BatchPtr& rows) { return log->RecordInserts(*rows); }));
    return log->Finish(stat);
  }

  const TableState& target_;
  const SnapshotPtr now_;
  SnapshotPtr then_;
  RevertColumns columns_;
  std::optional<BucketSpec> buckets_;
  std::vector<Partition> partitions_;
  WriteContextPtr context_;
  SliceContextPtr old_context_;
  std::atomic<int64_t> tasks_ = 0;
};

Result<WriteResult> CountReversal(const TableState& target, const std::string& time) {
  PARKA_ASSIGN(SnapshotPtr now, Snapshot::Latest(target.meta));
  PARKA_TRY(CheckWritable(*now));
  Reversal reversal(target, std::move(now));
  PARKA_TRY(reversal.Plan(time));
  PARKA_ASSIGN(const CommitMetadata metadata, reversal.Run(nullptr));
  WriteResult result{.files_written = std::ssize(metadata.stats),
                     .schema_changes = reversal.schema_changes()};
  for (const WriteStat& stat : metadata.stats) {
    result.inserted += stat.inserts;
    result.updated += stat.updates;
    result.deleted += stat.deletes;
  }
  return result;
}

}  // namespace

Result<WriteResult> RevertTable(const TableState& target, const std::string& time, bool dry_run,
                                const JobRun& job) {
  if (Trim(time).empty()) return Usage("a revert needs the time to go back to");
  PARKA_TRY(CheckJobRun(job));
  const auto steps = std::make_shared<const std::vector<std::string>>(1, "REVERT");
  const WriteRequest request{.options = {.job = job}, .statement = {"", steps->front(), steps}};
  std::string repeat_of;
  if (dry_run && request.has_job()) {
    PARKA_ASSIGN(const SnapshotPtr now, Snapshot::Latest(target.meta));
    PARKA_ASSIGN(repeat_of, FindCommitOfRun(*now, request));
    if (!repeat_of.empty()) return WriteResult{.repeat_of = repeat_of};
  }
  if (dry_run) return CountReversal(target, time);
  std::vector<std::string> schema_changes;
  // It starts again if any commit follows `now`, so what that shows of the job holds under the
  // lock.
  const auto write = [&](const SnapshotPtr& now,
                         Transaction& transaction) -> Result<CommitMetadata> {
    PARKA_ASSIGN(repeat_of, FindCommitOfRun(*now, request));
    if (!repeat_of.empty()) return CommitMetadata();
    Reversal reversal(target, now);
    PARKA_TRY(reversal.Plan(time));
    schema_changes = reversal.schema_changes();
    PARKA_ASSIGN(CommitMetadata metadata, reversal.Run(&transaction));
    if (metadata.operation.empty() && request.has_job()) {
      PARKA_TRY(StartReplacing(transaction, kRevertOperation, {}));
      metadata = {.operation = kRevertOperation, .extra = {{kOwnOperationKey, "revert"}}};
      PARKA_ASSIGN(const TableSchemaPtr schema, now->Schema());
      if (schema) RecordSchema(schema, transaction.instant().requested, metadata);
    }
    PARKA_TRY(NoteRequest(*now, request, metadata.extra));
    return metadata;
  };
  PARKA_ASSIGN(WriteResult result, CommitNewSlices(target, write));
  if (!repeat_of.empty()) return WriteResult{.repeat_of = repeat_of};
  result.schema_changes = std::move(schema_changes);
  return result;
}

}  // namespace parka
