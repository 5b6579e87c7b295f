#include "metadata_write/index_update.h"

#include <arrow/api.h>

#include <ranges>

#include "locate/buckets.h"
#include "metadata/keys.h"
#include "metadata_write/index_builder.h"
#include "metadata_write/index_undo.h"
#include "metadata_write/metadata_services.h"
#include "timeline/deferred_files.h"

namespace parka {
namespace {

// Null if the table has no metadata table to maintain. The caller holds the lock.
Result<MetadataTablePtr> OpenForCommit(const IndexLock& lock, const std::string& instant) {
  const TableState& target = lock.target;
  const Timeline& timeline = lock.timeline;
  PARKA_ASSIGN(const IndexCatalog catalog, IndexCatalog::Load(target.storage()));
  if (catalog.All().empty()) return MetadataTablePtr();
  PARKA_TRY(CheckMaintainable(*target.meta, timeline, catalog));
  // Unbuilt indexes are built from the data, so they need not hear of this instant.
  if (!catalog.Has(kFilesIndex)) return MetadataTablePtr();
  const auto open = [&] {
    return MetadataTable::Open(target.meta, timeline, catalog, /*is_locked=*/true);
  };
  PARKA_ASSIGN(MetadataTablePtr table, open());
  if (const Instant* attempt = table->timeline().Find(instant)) {
    PARKA_TRY(lock.confirm());
    PARKA_TRY(UndoMetadataInstant(table->meta(), *attempt));
    PARKA_ASSIGN(table, open());
  }
  PARKA_TRY(table->CheckWhole());
  PARKA_ASSIGN(const bool changed, RunMetadataServices(*table, lock));
  if (!changed) return table;
  PARKA_ASSIGN(table, open());
  PARKA_TRY(table->ListIndexes());
  return table;
}

// Changes the metadata table for `instant`. If that meets damage, the data files tell what the
// indexes should hold, and it is done again. `change` sets its flag when it fails on those files.
Status ChangeIndexes(const IndexLock& lock, const std::string& instant,
                     const std::function<Status(const MetadataTablePtr&, bool& in_data)>& change) {
  bool in_data = false;
  const auto attempt = [&] {
    PARKA_ASSIGN(const MetadataTablePtr table, OpenForCommit(lock, instant));
    return table ? change(table, in_data) : Status::OK();
  };
  Status status = attempt();
  if (!IsDamage(status) || in_data) return status;
  PARKA_ASSIGN(const IndexCatalog catalog, IndexCatalog::Load(lock.target.storage()));
  PARKA_TRY(CheckMaintainable(*lock.target.meta, lock.timeline, catalog));
  WarnOfRebuild(lock.target, status);
  PARKA_TRY(lock.confirm());
  PARKA_TRY(IndexCatalog::Unbuild(lock.target.storage()));
  PARKA_TRY(BuildIndexes(lock));
  return attempt();
}

RecordList NewFileRecords(const CommitMetadata& commit) {
  std::map<std::string, FileSizes> lists;
  for (const WriteStat& stat : commit.stats) {
    FileSizes& files = lists[stat.group.partition];
    files.emplace(BaseName(stat.path), stat.file_size);
    for (const auto& [path, size] : stat.cdc_files) files.emplace(BaseName(path), size);
  }
  return FileListRecords(lists);
}

DataFile FileOf(const WriteStat& stat) {
  return {std::string(BaseName(stat.path)), stat.file_size};
}

// In the order of the file groups. `snapshot` sees the commit.
Result<std::vector<IndexingFiles::Task>> IndexingTasks(const TableState& target,
                                                       const Snapshot& snapshot,
                                                       const IndexingFiles& stage,
                                                       const std::string& instant,
                                                       const CommitMetadata& commit) {
  std::map<FileGroupId, IndexingFiles::Task> tasks;
  // The groups whose rows must be compared, with the file that each has been given.
  std::map<FileGroupId, const WriteStat*> changed;
  for (const FileGroupId& group : commit.replaced) changed[group] = nullptr;
  for (const WriteStat& stat : commit.stats) {
    tasks[stat.group].files.push_back({stat.group, FileOf(stat), stat.summary});
    const bool keeps_keys = stat.inserts + stat.deletes == 0 && stat.prev_commit != "null" &&
                            !target.merge.custom && !BucketOfFileId(stat.group.file_id);
    if (!keeps_keys || stage.rows.has_secondary_indexes()) changed[stat.group] = &stat;
  }
  if (!stage.rows.empty()) {
    PARKA_ASSIGN(auto listing, snapshot.List(PartitionsOf(std::views::keys(changed))));
    std::set<std::string_view> own_files;
    for (const WriteStat& stat : commit.stats) own_files.insert(BaseName(stat.path));
    for (auto& [partition, files] : listing) {
      std::erase_if(files, [&](const FileInfo& file) {
        return own_files.contains(file.name) ||
               ParseDataFileName(file.name).value_or(DataFileName()).instant == instant;
      });
    }
    PARKA_ASSIGN(std::vector<FileSlice> slices, snapshot.LatestSlices(listing));
    for (const FileSlice& slice : slices) {
      if (changed.contains(slice.group)) tasks[slice.group].before = slice;
    }
    const auto is_later = [&](const DataFile& log) {
      return !target.config().version.names_logs_by_slice() &&
             ParseDataFileName(log.name).value_or(DataFileName()).instant > instant;
    };
    for (const auto& [group, written] : changed) {
      if (written == nullptr) continue;
      IndexingFiles::Task& task = tasks[group];
      task.after = FileSlice{group, instant};
      if (written->is_log()) {
        if (task.before) task.after = task.before;
        task.after->logs.insert(std::ranges::find_if(task.after->logs, is_later), FileOf(*written));
      } else {
        task.after->base = FileOf(*written);
      }
    }
  }
  const int64_t instant_ms = ParseInstantTime(instant, target.config().zone).value_or(0);
  std::vector<IndexingFiles::Task> list;
  list.reserve(tasks.size());
  for (auto& [group, task] : tasks) {
    list.emplace_back(std::move(task)).instant_ms = instant_ms;
  }
  return list;
}

Result<std::vector<std::string>> ColumnsWithStats(const TableState& target,
                                                  const MetadataTable& table) {
  if (table.version().defines_indexes() || !table.catalog().Has(kColumnStatsIndex)) {
    return table.catalog().DefinitionOf(kColumnStatsIndex).columns;
  }
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Load(target.meta, table.data_timeline()));
  PARKA_ASSIGN(const TableSchemaPtr schema, snapshot->Schema());
  if (!schema) return std::vector<std::string>();
  return StatsToWrite(target, table.catalog().DefinitionOf(kColumnStatsIndex), *schema).columns;
}

// By index.
std::map<std::string, RecordList> CleanRecords(const CleanPlan& plan, TableVersion version,
                                               const std::vector<std::string>& columns) {
  const bool by_key = version.removes_whole_index_keys();
  FileSizes dropped;
  std::map<std::string, RecordList> records;
  for (const std::string& partition : plan.partitions) {
    dropped[partition] = kRemovedFile;
    if (by_key) records[kFilesIndex].emplace_back(partition, "");
    for (const std::string& column : columns) {
      records[kPartitionStatsIndex].emplace_back(PartitionStatsKey(column, partition), "");
    }
  }
  records[kFilesIndex].emplace_back(kAllPartitionsKey, EncodeFileList(dropped, true));
  for (const auto& [partition, names] : plan.files) {
    FileSizes removed;
    for (const std::string& name : names) {
      removed[name] = kRemovedFile;
      records[kBloomFiltersIndex].emplace_back(BloomFilterKey(partition, name),
                                               by_key ? "" : EncodeBloomFilter({.deleted = true}));
      for (const std::string& column : columns) {
        records[kColumnStatsIndex].emplace_back(
            ColumnStatsKey(column, partition, name),
            by_key ? "" : EncodeColumnStats({.file = name, .column = column, .deleted = true}));
      }
    }
    if (by_key && dropped.contains(partition)) continue;
    records[kFilesIndex].emplace_back(PartitionKey(partition), EncodeFileList(removed));
  }
  return records;
}

// The first data instant whose records Hudi reads only as long as the instant is active.
std::string FirstUncompacted(const MetadataTable& table) {
  const std::string compaction = table.last_compaction();
  for (const Instant& instant : table.timeline().Of(Action::kDeltaCommit)) {
    if (instant.requested > compaction &&
        table.data_timeline().Find(instant.requested) != nullptr) {
      return instant.requested;
    }
  }
  return "~";
}

}  // namespace

Result<std::unique_ptr<IndexUpdate>> IndexUpdate::Gather(const TableState& target,
                                                         const TableConfig& config,
                                                         const Timeline& timeline,
                                                         const std::string& instant,
                                                         const CommitMetadata& commit) {
  PARKA_ASSIGN(const MetadataTablePtr table, OpenForGathering(target, config, timeline));
  return Gather(target, table, instant, commit);
}

// Without the lock, indexes may be rebuilt or dropped meanwhile. A real fault will recur.
Result<MetadataTablePtr> IndexUpdate::OpenForGathering(const TableState& target,
                                                       const TableConfig& config,
                                                       const Timeline& timeline) {
  if (!IndexCatalog::ListedIn(config).Has(kFilesIndex)) return nullptr;
  PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(target.storage(), config));
  auto table = MetadataTable::Open(target.meta, timeline, std::move(catalog));
  Status status = table.status();
  const bool lists = target.storage().traits().has_slow_requests ||
                     WorksDuringSyncs(target.storage(), target.runtime());
  if (status.ok() && lists) status = (*table)->ListIndexes();
  if (IsDamage(status)) return nullptr;
  PARKA_TRY(status);
  return table;
}

Result<std::unique_ptr<IndexUpdate>> IndexUpdate::Gather(const TableState& target,
                                                         const MetadataTablePtr& table,
                                                         const std::string& instant,
                                                         const CommitMetadata& commit) {
  if (!table) return nullptr;
  auto update = std::make_unique<IndexUpdate>(table);
  const Status status = update->Index(target, *table, instant, commit);
  if (IsDamage(status)) return nullptr;
  PARKA_TRY(status);
  return update;
}

Status IndexUpdate::Index(const TableState& target, const MetadataTable& table,
                          const std::string& instant, const CommitMetadata& commit) {
  PARKA_TRY(changes_.Add(kFilesIndex, NewFileRecords(commit)));
  if (catalog_.ready.size() == 1) return Status::OK();
  PARKA_ASSIGN(const SnapshotPtr snapshot,
               Snapshot::Load(target.meta, table.data_timeline(), {.assumed = instant}));
  // A table service may have written an older schema, but indexes go by today's names.
  const bool is_current = commit.schema && (!commit.schema->history || commit.changes_rows());
  PARKA_ASSIGN(const TableSchemaPtr schema, is_current ? commit.schema : snapshot->Schema());
  if (!schema) return Invalid("the table has no schema");
  PARKA_TRY(FollowSchema(*snapshot, *schema));

  PARKA_ASSIGN(auto expressions, ExpressionsForWrite(target, *snapshot, schema, table));
  stage_ = {catalog_, StatsToWrite(target, column_stats_, *schema), std::move(expressions),
            &changes_};
  // Clustering moves rows and changes no value. Compaction does neither.
  std::erase_if(stage_.catalog.ready, [&](const std::string& index) {
    return IsIndexOfRows(index) && !commit.changes_rows() &&
           (index != kRecordIndex || commit.operation == "COMPACT");
  });
  const JobTable data{target, *snapshot, schema};
  PARKA_TRY(stage_.Bind(data));
  PARKA_ASSIGN(const auto tasks, IndexingTasks(target, *snapshot, stage_, instant, commit));
  return stage_.RunAll(data, tasks).Value(&report_);
}

// Hudi indexes a new column from its next write on, and takes a file without statistics of it to
// hold only nulls. So its statistics must start with the first file that has it.
Status IndexUpdate::FollowSchema(const Snapshot& snapshot, const TableSchema& schema) {
  const TableConfig& config = snapshot.meta().config();
  PARKA_ASSIGN(const TableSchemaPtr before, snapshot.Schema());
  for (const std::string& index : IndexesStartingWith(kSecondaryIndexPrefix, catalog_.ready)) {
    if (!before) break;
    const auto was = SecondaryColumn(*before, index, catalog_.DefinitionOf(index));
    const auto is = SecondaryColumn(schema, index, catalog_.DefinitionOf(index));
    if (was.ok() && is.ok() && was->type->Equals(*is->type)) continue;
    return Unsupported(
        "{0} cannot be kept under this schema{1}; drop it with `parka index {2} "
        "--drop {0}`",
        index, is.ok() ? "" : ": " + is.status().message(), snapshot.meta().storage().root());
  }
  if (!catalog_.Has(kColumnStatsIndex)) return Status::OK();
  column_stats_ = catalog_.DefinitionOf(kColumnStatsIndex);
  std::vector<std::string>& columns = column_stats_.columns;
  if (columns.empty() && !config.version.defines_indexes()) return Status::OK();
  const bool is_chosen = before && !columns.empty();
  if (is_chosen && !HasDefaultStatsColumns(config, *before, column_stats_)) return Status::OK();
  const bool has_rows = is_chosen && !snapshot.writes().empty();
  for (const std::string& name : DefaultStatsColumns(config, schema, column_stats_.version)) {
    const bool is_indexed = FindNamed(columns, name, std::identity()) != columns.end();
    if (is_indexed || (has_rows && FindColumn(*before->stored_arrow, name) >= 0)) continue;
    columns.push_back(name);
    adds_columns_ = true;
  }
  column_stats_.type = column_stats_.function = kColumnStatsIndex;
  return Status::OK();
}

// Widens `stats` by the partition's files that the commit leaves in place.
Status IndexUpdate::Recount(const MetadataTable& table, const Snapshot& now,
                            const std::string& partition, const CommitMetadata& commit,
                            std::vector<ColumnStats>& stats) const {
  PARKA_ASSIGN(const PartitionListing listing, now.List({partition}));
  PARKA_ASSIGN(std::vector<FileSlice> slices, now.LatestSlices(listing));
  const std::set<FileGroupId> replaced(commit.replaced.begin(), commit.replaced.end());
  std::erase_if(slices, [&](const FileSlice& slice) { return replaced.contains(slice.group); });
  const std::vector<IndexedFile> files = FilesOf(slices);
  if (files.empty()) return Status::OK();
  std::vector<std::string> prefixes;
  prefixes.reserve(stats.size());
  for (const ColumnStats& column : stats) {
    prefixes.push_back(PartitionStatsKey(column.column, partition));
  }
  std::map<std::pair<std::string, std::string>, ColumnStats> stored;
  PARKA_TRY(table.Scan(kColumnStatsIndex, {prefixes.begin(), prefixes.end()},
                       [&](std::string_view, std::string_view body) {
                         PARKA_ASSIGN(const ColumnStats record, DecodeColumnStats(body));
                         stored[{record.file, record.column}] = record;
                         return Status::OK();
                       }));
  for (const IndexedFile& file : files) {
    std::vector<ColumnStats> own;
    for (const ColumnStats& column : stats) {
      const auto found = stored.find({file.file.name, column.column});
      if (found == stored.end() || !HasBoundsOf(found->second, column.type)) break;
      own.push_back(found->second);
    }
    if (own.size() < stats.size()) {
      PARKA_ASSIGN(own, stage_.files.StatsOf(file));
    }
    for (size_t i = 0; i < stats.size(); ++i) Widen(stats[i], own[i]);
  }
  return Status::OK();
}

// A write only widens a partition's bounds, so that its cost does not grow with the partition.
Status IndexUpdate::AddPartitionStats(const MetadataTable& table, const IndexLock& lock,
                                      const CommitMetadata& commit) {
  StatsByPartition& bounds = report_.bounds[kPartitionStatsIndex];
  const std::vector<std::string> narrowed = PartitionsOf(commit.replaced);
  for (const std::string& partition : narrowed)
    bounds.emplace(partition, stage_.files.BlankStats(partition));
  std::vector<std::string> keys;
  for (const auto& [partition, stats] : bounds) {
    for (const ColumnStats& column : stats)
      keys.push_back(PartitionStatsKey(column.column, partition));
  }
  std::map<std::string, ColumnStats, std::less<>> stored;
  PARKA_TRY(table.Find(kPartitionStatsIndex, {keys.begin(), keys.end()},
                       [&](std::string_view key, std::string_view body) {
                         return DecodeColumnStats(body).Value(&stored[std::string(key)]);
                       }));
  SnapshotPtr now;
  for (auto& [partition, stats] : bounds) {
    const auto stored_of = [&](const ColumnStats& column) {
      return stored.find(PartitionStatsKey(column.column, partition));
    };
    const auto can_widen = [&](const ColumnStats& column) {
      const auto found = stored_of(column);
      return found != stored.end() && HasBoundsOf(found->second, column.type);
    };
    if (!std::ranges::binary_search(narrowed, partition) && std::ranges::all_of(stats, can_widen)) {
      for (ColumnStats& column : stats) Widen(column, stored_of(column)->second);
    } else {
      if (!now) PARKA_TRY(Snapshot::Load(lock.target.meta, lock.timeline).Value(&now));
      PARKA_TRY(Recount(table, *now, partition, commit, stats));
    }
    RecordList records = PartitionStatsRecords(partition, stats);
    for (size_t i = 0; i < stats.size(); ++i) {
      if (stats[i].range.values == 0) records[i].second.clear();
    }
    PARKA_TRY(changes_.Add(kPartitionStatsIndex, records));
  }
  return Status::OK();
}

Status IndexUpdate::CommitTo(const MetadataTablePtr& table, const IndexLock& lock,
                             const std::string& instant, const CommitMetadata& commit) {
  changes_.Follow(table);
  if (catalog_.Has(kPartitionStatsIndex)) PARKA_TRY(AddPartitionStats(*table, lock, commit));
  for (const ExpressionIndex& index : stage_.expressions) {
    PARKA_TRY(AddExpressionPartitions(index, table.get(), report_.bounds[index.name()], changes_));
  }
  if (adds_columns_) {
    IndexCatalog catalog = catalog_;
    catalog.definitions[kColumnStatsIndex] = column_stats_;
    PARKA_TRY(catalog.SaveDefinitions(lock.target.storage()));
  }
  const bool unique_keys = table->HasUniqueKeys() && !report_.repeats_keys;
  return WriteDeltaCommit(*table, lock, changes_, {.instant = instant, .unique_keys = unique_keys});
}

Result<bool> IndexUpdate::Commit(std::unique_ptr<IndexUpdate> gathered, const IndexLock& lock,
                                 const std::string& instant, const CommitMetadata& commit,
                                 bool may_gather) {
  bool fits = true;
  PARKA_TRY(ChangeIndexes(lock, instant, [&](const MetadataTablePtr& table, bool& in_data) {
    std::unique_ptr<IndexUpdate> update = std::move(gathered);
    const bool has_same_indexes = update && update->catalog_ == table->catalog();
    PARKA_ASSIGN(fits, has_same_indexes ? update->changes_.Fits(*table) : false);
    if (!fits && !may_gather) return Status::OK();
    if (!fits) {
      PARKA_TRY(table->CheckWhole());
      update = std::make_unique<IndexUpdate>(table);
      in_data = true;
      PARKA_TRY(update->Index(lock.target, *table, instant, commit));
      in_data = false;
    }
    return update->CommitTo(table, lock, instant, commit);
  }));
  return fits || may_gather;
}

Status CommitCleanToIndexes(const IndexLock& lock, const std::string& instant,
                            const CleanPlan& plan) {
  return ChangeIndexes(lock, instant, [&](const MetadataTablePtr& table, bool& in_data) {
    in_data = true;
    PARKA_ASSIGN(const auto columns, ColumnsWithStats(lock.target, *table));
    in_data = false;
    IndexChanges changes(table);
    auto by_index = CleanRecords(plan, table->version(), columns);
    RemoveFromExpressionIndexes(table->catalog(), plan, by_index);
    for (const auto& [index, records] : by_index) {
      if (table->catalog().Has(index)) PARKA_TRY(changes.Add(index, records));
    }
    return WriteDeltaCommit(*table, lock, changes,
                            {.instant = instant, .unique_keys = table->HasUniqueKeys()});
  });
}

Result<std::string> FirstTimeIndexesNeed(const Snapshot& snapshot) {
  if (!snapshot.meta().config().version.needs_active_data_instants()) return "~";
  PARKA_ASSIGN(const IndexCatalog catalog, IndexCatalog::Load(snapshot.meta().storage()));
  if (!catalog.Has(kFilesIndex)) return "~";
  PARKA_ASSIGN(const auto table,
               MetadataTable::Open(snapshot.shared_meta(), snapshot.timeline(), catalog));
  return CanCompactMetadata(*table) ? "~" : FirstUncompacted(*table);
}

Result<std::string> PrepareIndexesForArchival(const IndexLock& lock, const std::string& wanted) {
  std::string limit = "~";
  if (!lock.target.config().version.needs_active_data_instants()) return limit;
  PARKA_TRY(ChangeIndexes(lock, "", [&](MetadataTablePtr table, bool&) {
    if (FirstUncompacted(*table) <= wanted) {
      PARKA_TRY(CompactMetadata(*table, lock));
      PARKA_ASSIGN(table, MetadataTable::Open(lock.target.meta, lock.timeline, table->catalog()));
    }
    limit = FirstUncompacted(*table);
    return Status::OK();
  }));
  return limit;
}

}  // namespace parka
