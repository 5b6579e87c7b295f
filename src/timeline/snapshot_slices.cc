// How a snapshot turns file names into file groups and slices.

#include <algorithm>

#include "storage/parallel_io.h"
#include "timeline/archived_files.h"
#include "timeline/snapshot.h"
#include "timeline/table_folder.h"

namespace parka {
namespace {

// `is_known`: an active commit wrote there, which it would not have done inside another table.
Status CheckIsOwnFolder(Storage& storage, const std::string& partition,
                        const std::vector<FileInfo>& files, bool is_known) {
  std::string_view table =
      !partition.empty() && IsTableRoot(files) ? std::string_view(partition) : "";
  for (auto above = ParentPath(partition); !is_known && !above.empty(); above = ParentPath(above)) {
    // Where each look costs a request, only a folder with files is worth it.
    if (files.empty() && storage.traits().has_slow_requests) break;
    PARKA_ASSIGN(const auto found, storage.Stat(JoinPath(above, ".hoodie/hoodie.properties")));
    if (found) table = above;
  }
  if (table.empty()) return Status::OK();
  return Invalid("partition {} of {} lies in another table, {}", partition, storage.root(),
                 storage.PathOf(table));
}

// A query's scan may start long after its snapshot was taken. By then, a clean that deleted some of
// its files may have been archived, and the listing would simply lack them.
Status CheckNoCleanWasMissed(const Snapshot& snapshot, const Timeline& now) {
  const Timeline& then = snapshot.timeline();
  const auto is_later_clean = [&](const Instant& instant) {
    return instant.action == Action::kClean && instant.requested > then.latest_time();
  };
  // Hudi also archives cleans by their count, while a savepoint holds the writes back.
  if (now.first_write() == then.first_write() &&
      std::ranges::count_if(now.instants(), is_later_clean) <= 1) {
    return Status::OK();
  }
  PARKA_ASSIGN(const auto history, snapshot.meta().History(now));
  if (snapshot.writes().empty() || std::ranges::none_of(*history, is_later_clean))
    return Status::OK();
  return Invalid(
      "the state of {} in which this read began may have been cleaned away; read it again",
      snapshot.meta().storage().root());
}

// Once a file is older than the active timeline, it counts as committed.
Status CheckNoOrphanComesAlive(const Snapshot& snapshot, const PartitionListing& listing,
                               const std::string& first_kept) {
  std::set<std::string> committed;
  for (const CommitMetadataPtr& commit : snapshot.commits()) {
    for (const WriteStat& stat : commit->stats) committed.insert(stat.path);
  }
  const bool logs_name_writers = !snapshot.meta().config().version.names_logs_by_slice();
  for (const auto& [partition, files] : listing) {
    for (const FileInfo& file : files) {
      const auto name = ParseDataFileName(file.name);
      if (!name || name->instant < snapshot.timeline().first_write() ||
          name->instant >= first_kept) {
        continue;
      }
      const std::string path = JoinPath(partition, file.name);
      const bool is_orphan = name->kind == DataFileName::Kind::kBase
                                 ? !committed.contains(path)
                                 : name->kind == DataFileName::Kind::kLog && logs_name_writers &&
                                       !snapshot.visibility().Sees(name->instant);
      if (!is_orphan) continue;
      return Corrupt(
          "{} belongs to no commit, and archival would make its rows visible; remove it, or put "
          "back the files of its commit",
          snapshot.meta().storage().PathOf(path));
    }
  }
  return Status::OK();
}

}  // namespace

Result<PartitionListing> Snapshot::ListEvery(const PartitionFilter& keep,
                                             Freshness freshness) const {
  const auto list = [&](const std::string& folder) { return ListFolder(folder, freshness); };
  PARKA_ASSIGN(PartitionListing listing,
               ListPartitions(meta_->storage(), meta_->runtime(), "", keep, list));
  std::vector<std::string> unlisted;
  for (const auto& [partition, stats] : stats_of_partition_) {
    if (!listing.contains(partition) && (!keep || keep(partition))) unlisted.push_back(partition);
  }
  PARKA_ASSIGN(PartitionListing more, ListFolders(unlisted, freshness));
  listing.merge(more);
  PARKA_TRY(AddLostFiles(keep, freshness, listing));
  return listing;
}

Result<PartitionListing> Snapshot::ListIntact(const PartitionFilter& keep) const {
  PARKA_ASSIGN(PartitionListing listing, ListAll(keep));
  PARKA_TRY(AddCleanedFiles(listing, keep));
  return listing;
}

Result<PartitionListing> Snapshot::ListForReading(const PartitionFilter& keep) const {
  PARKA_ASSIGN(PartitionListing listing, ListEvery(keep, Freshness::kCached));
  PARKA_TRY(AddCleanedFiles(listing, keep));
  return listing;
}

Status Snapshot::AddCleanedFiles(PartitionListing& listing, const PartitionFilter& keep) const {
  PARKA_ASSIGN(const Timeline now, meta_->LoadTimeline());
  PARKA_TRY(CheckNoCleanWasMissed(*this, now));
  const std::string last_seen =
      std::max(past_time_, writes_.empty() ? "" : writes_.back().requested);
  for (const Instant& clean : now.Of(Action::kClean)) {
    const bool is_known = timeline_.Find(clean.requested) != nullptr;
    if (is_known && (past_time_.empty() || clean.requested < past_time_)) continue;
    PARKA_ASSIGN(const CleanPlan plan, meta_->ReadClean(clean));
    const bool spares_all = !writes_.empty() && writes_.back().requested >= plan.earliest_retained;
    if (!plan.earliest_retained.empty() && (is_known || spares_all)) continue;
    for (const auto& [partition, names] : plan.files) {
      if (keep && !keep(partition)) continue;
      for (const std::string& name : names) {
        // On version 6, a later slice's log would join the slice before it.
        const auto parts = ParseDataFileName(name);
        if (parts && parts->instant <= last_seen) listing[partition].push_back({name, -1});
      }
    }
  }
  return Status::OK();
}

Result<PartitionListing> Snapshot::List(const std::vector<std::string>& partitions) const {
  PARKA_ASSIGN(PartitionListing listing, ListFolders(partitions));
  if (partitions.empty()) return listing;
  const auto covers = [&](const std::string& partition) { return listing.contains(partition); };
  PARKA_TRY(AddLostFiles(covers, Freshness::kAfresh, listing));
  return listing;
}

Result<PartitionListing> Snapshot::ListFolders(const std::vector<std::string>& partitions,
                                               Freshness freshness) const {
  PartitionListing listing;
  for (const std::string& partition : partitions) listing[partition];
  PARKA_TRY(ForEachRequest(meta_->storage(), meta_->runtime(), partitions.size(), [&](size_t i) {
    std::vector<FileInfo>& files = listing.at(partitions[i]);
    PARKA_ASSIGN(files, ListFolder(partitions[i], freshness));
    return CheckIsOwnFolder(meta_->storage(), partitions[i], files,
                            stats_of_partition_.contains(partitions[i]));
  }));
  return listing;
}

Result<std::vector<FileInfo>> Snapshot::ListFolder(const std::string& folder,
                                                   Freshness freshness) const {
  Storage& storage = meta_->storage();
  if (freshness == Freshness::kAfresh || table_stamp_ == kNoStamp) return storage.List(folder);
  // A new partition need not change its parent's stamp: ListEvery finds it by its commit.
  Stamp stamp = StampOf(folder);
  if (!storage.traits().has_slow_requests) {
    // This also catches files that come or go without a commit, as while a table is being copied.
    PARKA_ASSIGN(const auto info, storage.Stat(folder));
    stamp = Mixed(stamp, info ? info->modified_ms : 0);
  }
  const std::string name = "folder/" + folder;
  if (const auto known = meta_->Recall<std::vector<FileInfo>>(name, stamp)) return *known;
  PARKA_ASSIGN(std::vector<FileInfo> files, storage.List(folder));
  if (meta_->config().version.names_logs_by_slice()) {
    // A reader passes over the absence of a log that may be pending, so only a listing shows a
    // loss.
    PARKA_ASSIGN(const auto groups, FileGroups(folder, files));
    for (const std::vector<FileSlice>& slices : groups) {
      if (std::ranges::any_of(slices.back().logs, &DataFile::may_be_pending)) return files;
    }
  }
  meta_->Remember(name, stamp, std::make_shared<std::vector<FileInfo>>(files),
                  std::ssize(files) * kBytesPerListedFile);
  return files;
}

Status Snapshot::AddLostFiles(const PartitionFilter& covers, Freshness freshness,
                              PartitionListing& listing) const {
  Storage& storage = meta_->storage();
  PARKA_ASSIGN(const auto archived,
               RecentArchivedFiles(*meta_, timeline_, freshness == Freshness::kAfresh));
  for (const auto& [partition, sizes] : archived->sizes) {
    if (covers && !covers(partition)) continue;
    // Without its marker, a folder is not found by the walk.
    if (!listing.contains(partition)) {
      PARKA_ASSIGN(listing[partition], ListFolder(partition, freshness));
    }
    std::vector<FileInfo> files = listing[partition];
    std::map<std::string, int64_t> faulty = sizes;
    for (const FileInfo& file : files) {
      const auto wanted = faulty.find(file.name);
      if (wanted != faulty.end() && file.size >= wanted->second) faulty.erase(wanted);
    }
    if (faulty.empty()) continue;
    for (const auto& [name, size] : faulty) {
      const auto parts = ParseDataFileName(name);
      if (parts && visibility_.Sees(parts->instant)) files.insert(files.begin(), {name, -1});
    }
    PARKA_ASSIGN(const auto groups, FileGroups(partition, files));
    for (const std::vector<FileSlice>& slices : groups) {
      if (ReplacedBy(slices[0].group) != nullptr) continue;
      std::vector<DataFile> live = slices.back().logs;
      if (slices.back().base) live.push_back(*slices.back().base);
      for (const DataFile& file : live) {
        if (!faulty.contains(file.name)) continue;
        if (file.size >= 0) {
          meta_->runtime().cache->Clear();
          return Corrupt("{} is damaged: it has {} of the {} bytes that were committed",
                         storage.PathOf(JoinPath(partition, file.name)), file.size,
                         faulty.at(file.name));
        }
        listing[partition].push_back({file.name, -1});
      }
    }
  }
  return Status::OK();
}

Result<std::vector<FileSlice>> Snapshot::LatestSlices(const PartitionListing& listing) const {
  std::vector<FileSlice> latest;
  std::optional<std::set<FileGroupId>> long_gone;
  for (const auto& [partition, files] : listing) {
    PARKA_ASSIGN(auto groups, FileGroups(partition, files));
    for (std::vector<FileSlice>& slices : groups) {
      FileSlice& slice = slices.back();
      if (ReplacedBy(slice.group) != nullptr) continue;
      const auto missing = std::ranges::find(slice.logs, -1, &DataFile::size);
      if (slice.base_size() < 0 || missing != slice.logs.end()) {
        // A clean can stay on the timeline longer than the replacecommit that it followed.
        if (!long_gone) {
          PARKA_ASSIGN(long_gone, ReplacedInHistory());
        }
        if (long_gone->contains(slice.group)) continue;
        const DataFile& file = slice.base_size() < 0 ? *slice.base : *missing;
        // The listing must not outlast the repair.
        meta_->runtime().cache->Clear();
        return Corrupt("{} is missing: it was committed, and has been cleaned away or lost",
                       meta_->storage().PathOf(slice.PathOf(file)));
      }
      latest.push_back(std::move(slice));
    }
  }
  return latest;
}

Result<std::vector<std::vector<FileSlice>>> Snapshot::FileGroups(
    const std::string& partition, const std::vector<FileInfo>& files) const {
  std::map<std::string, DataFile, std::less<>> by_name;
  for (const FileInfo& file : files) {
    if (!file.is_folder) by_name[file.name] = {file.name, file.size};
  }
  if (const auto stats = stats_of_partition_.find(partition); stats != stats_of_partition_.end()) {
    for (const WriteStat* stat : stats->second) {
      const std::string name(BaseName(stat->path));
      by_name.try_emplace(name, DataFile{name, -1})
          .first->second.committed.push_back({stat->log_offset, stat->write_bytes});
    }
  }
  std::map<std::string, std::vector<NamedFile>> by_group;
  for (auto& [name, file] : by_name) {
    auto parts = ParseDataFileName(name);
    if (parts && parts->kind != DataFileName::Kind::kCdcLog) {
      by_group[parts->file_id].emplace_back(*parts, std::move(file));
    }
  }
  std::vector<std::vector<FileSlice>> groups;
  for (auto& [file_id, group_files] : by_group) {
    PARKA_ASSIGN(auto slices, BuildSlices({partition, file_id}, std::move(group_files)));
    if (!slices.empty()) groups.push_back(std::move(slices));
  }
  return groups;
}

// A pending compaction opens no slice here: its logs join the slice that it will replace, which is
// how they must be read.
Result<std::vector<FileSlice>> Snapshot::BuildSlices(const FileGroupId& group,
                                                     std::vector<NamedFile> files) const {
  std::ranges::sort(files, {}, [](const NamedFile& file) {
    return std::tie(file.first.instant, file.first.log_version, file.first.write_token);
  });
  FileSlice blank{.group = group};
  if (const auto service = service_of_group_.find(group); service != service_of_group_.end()) {
    blank.pending_clustering = service->second->kind == Action::kClustering;
    if (!blank.pending_clustering) blank.pending_compaction = service->second->instant.requested;
  }

  std::map<std::string, FileSlice> slices;
  for (auto& [name, file] : files) {
    if (name.kind != DataFileName::Kind::kBase || !visibility_.Sees(name.instant)) continue;
    auto& base = slices.try_emplace(name.instant, blank).first->second.base;
    // Of two attempts at one file, the commit names the one that counts.
    if (!base || base->committed.empty()) base = std::move(file);
  }
  for (auto& [name, file] : files) {
    if (name.kind != DataFileName::Kind::kLog) continue;
    std::string time = name.instant;
    if (!meta_->config().version.names_logs_by_slice()) {
      if (!visibility_.Sees(name.instant)) continue;
      if (slices.upper_bound(time) != slices.end()) {
        PARKA_ASSIGN(time, CompletionTime(name.instant));
      }
    } else {
      file.may_be_pending = file.committed.empty();
    }
    auto slice = slices.upper_bound(time);
    if (slice != slices.begin()) {
      --slice;
    } else if (visibility_.Sees(name.instant)) {
      slice = slices.try_emplace(name.instant, blank).first;
      // The visible write that the slice is named after wrote it, so its absence means that the
      // slice was cleaned away. An index lists the log of a failed write with a size of 1.
      file.may_be_pending &= file.size <= 1;
    } else {
      continue;
    }
    slice->second.logs.push_back(std::move(file));
  }

  std::vector<FileSlice> ordered;
  for (auto& [instant, slice] : slices) {
    slice.base_instant = instant;
    ordered.push_back(std::move(slice));
  }
  return ordered;
}

Status Snapshot::NoteArchival(const std::string& first_kept) const {
  PARKA_ASSIGN(const ArchivedFiles before,
               LoadArchivedFiles(meta_->storage(), timeline_.first_write()));
  PartitionListing listing;
  for (const auto& [partition, sizes] : before.sizes) {
    for (const auto& [name, size] : sizes) listing[partition].push_back({name, size});
  }
  // On S3, a walk over all partitions is paid for only once.
  std::vector<std::string> written;
  written.reserve(stats_of_partition_.size());
  for (const auto& [partition, stats] : stats_of_partition_) written.push_back(partition);
  // Names are enough, but for the first record.
  const auto list = [&](const std::string& folder) {
    return meta_->storage().ListSparingly(folder, [&](auto) { return before.first_write.empty(); });
  };
  PARKA_ASSIGN(PartitionListing stored,
               before.first_write.empty() || !meta_->storage().traits().has_slow_requests
                   ? ListPartitions(meta_->storage(), meta_->runtime(), "", {}, list)
                   : ListFolders(written));
  PARKA_TRY(CheckNoOrphanComesAlive(*this, stored, first_kept));
  if (before.first_write.empty()) {
    listing = stored;
    // Only a commit tells whether a log of version 6 is there to stay.
    for (auto& [partition, files] : listing) {
      std::erase_if(files, [&](const FileInfo& file) {
        return meta_->config().version.names_logs_by_slice() && file.name.starts_with('.');
      });
    }
  }
  std::set<std::string> still_active;
  for (size_t i = 0; i < writes_.size(); ++i) {
    for (const WriteStat& stat : commits_[i]->stats) {
      if (stat.path.empty()) continue;
      if (writes_[i].requested >= first_kept) still_active.insert(stat.path);
      listing[stat.group.partition];
    }
  }
  ArchivedFiles after{first_kept};
  std::optional<std::set<FileGroupId>> long_gone;
  for (const auto& [partition, files] : listing) {
    PARKA_ASSIGN(const auto groups, FileGroups(partition, files));
    const bool is_listed =
        stored.contains(partition) || !meta_->storage().traits().has_slow_requests;
    std::set<std::string_view> present;
    for (const FileInfo& file : stored[partition]) present.insert(file.name);
    for (const std::vector<FileSlice>& slices : groups) {
      const Instant* replacement = ReplacedBy(slices[0].group);
      // A restore may bring back any slice that an active write has superseded.
      const auto end = std::ranges::lower_bound(slices, first_kept, {}, &FileSlice::base_instant);
      if (end == slices.begin() || (replacement && replacement->requested < first_kept)) continue;
      const FileSlice& slice = *std::prev(end);
      std::vector<DataFile> kept = slice.logs;
      if (slice.base) kept.push_back(*slice.base);
      // A compaction can be requested after its group's replacement, and so be archived later.
      if (!replacement && is_listed && !present.contains(kept.back().name)) {
        if (!long_gone) {
          PARKA_ASSIGN(long_gone, ReplacedInHistory());
        }
        if (long_gone->contains(slice.group)) continue;
      }
      for (const DataFile& file : kept) {
        if (still_active.contains(slice.PathOf(file))) continue;
        int64_t& size = after.sizes[partition][file.name];
        if (file.committed.empty()) size = file.size;
        for (const ByteRange& range : file.committed) {
          size = std::max(size, range.offset + range.size);
        }
      }
    }
  }
  return SaveArchivedFiles(meta_->storage(), after);
}

Result<std::set<FileGroupId>> Snapshot::ReplacedInHistory() const {
  std::set<FileGroupId> groups;
  PARKA_ASSIGN(const auto* history, History());
  for (const Instant& old : *history) {
    if (CompletedAction(old.action) != Action::kReplaceCommit || !visibility_.Sees(old.requested)) {
      continue;
    }
    PARKA_ASSIGN(const CommitMetadataPtr commit, meta_->Commit(old));
    groups.insert(commit->replaced.begin(), commit->replaced.end());
  }
  return groups;
}

Result<std::string> Snapshot::CompletionTime(const std::string& requested) const {
  if (const Instant* active = timeline_.Find(requested)) {
    return active->completion_in_name ? active->completed : requested;
  }
  PARKA_ASSIGN(const auto* history, History());
  const auto found = std::ranges::lower_bound(*history, requested, {}, &Instant::requested);
  return found != history->end() && found->requested == requested ? found->completed : requested;
}

}  // namespace parka
