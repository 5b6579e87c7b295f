#include "services/erasure_traces.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

#include "format/parquet/parquet_reader.h"
#include "metadata/index_catalog.h"
#include "metadata/metadata_table.h"
#include "storage/lease.h"
#include "timeline/timeline_scrub.h"

namespace parka {
namespace {

// Key maps, the record of archived files, and embeddings that wait for their commit.
constexpr const char* kDerivedDataFolder = ".hoodie/parka";

Result<bool> HoldsNothing(Storage& storage, const std::string& partition,
                          const std::vector<FileInfo>& files) {
  for (const FileInfo& file : files) {
    if (file.size < 0 || file.name.starts_with(kPartitionMetadataName)) continue;
    const auto name = ParseDataFileName(file.name);
    if (!name || name->kind != DataFileName::Kind::kBase) return false;
    const std::string path = JoinPath(partition, file.name);
    PARKA_ASSIGN(auto opened, storage.Open(path, file.size));
    const auto reader = ParquetReader::Open(std::move(opened), storage.PathOf(path));
    if (Is(reader.status(), ErrorKind::kIo)) return reader.status();
    if (!reader.ok() || (*reader)->rows() > 0) return false;
  }
  return true;
}

// Returns whether the folder has no file at any depth. The folders above a partition spell values
// too.
Result<bool> DeleteBareFolders(Storage& storage, const std::string& folder,
                               const std::set<std::string>& partitions) {
  if (partitions.contains(folder)) return false;
  PARKA_ASSIGN(const std::vector<FileInfo> entries, storage.List(folder));
  if (!folder.empty() && !std::ranges::all_of(entries, &FileInfo::is_folder)) return false;
  bool is_bare = !folder.empty();
  for (const FileInfo& entry : entries) {
    const bool is_own = entry.is_folder && !entry.name.starts_with('.');
    PARKA_ASSIGN(
        const bool is_gone,
        is_own ? DeleteBareFolders(storage, JoinPath(folder, entry.name), partitions) : false);
    is_bare &= is_gone;
  }
  if (is_bare) PARKA_TRY(storage.DeleteFolder(folder));
  return is_bare;
}

// A writer that died during an atomic write leaves its content under a name that listings hide.
Status DeleteUnfinishedWrites(Storage& storage, const std::string& folder) {
  if (!storage.traits().is_file_system) return Status::OK();
  PARKA_ASSIGN(const std::vector<FileInfo> shown, storage.List(folder));
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(storage.PathOf(folder), missing)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') || name.ends_with(".crc") || !entry.is_regular_file(missing) ||
        std::ranges::count(shown, name, &FileInfo::name) > 0) {
      continue;
    }
    const std::string path = JoinPath(folder, name);
    PARKA_ASSIGN(const auto file, storage.ReadIfPresent(path));
    // Others may be trying for the lock just now.
    if (!file || file->content.empty() || LeaseRecord::Parse(file->content)) continue;
    PARKA_TRY(storage.Delete(path, Durability::kSynced));
  }
  return Status::OK();
}

// No commit tells other processes that a partition has gone. But what they remember of a table
// counts only while the file of its first active write stays as they listed it.
Status OutdateCaches(const Snapshot& snapshot) {
  if (snapshot.writes().empty()) return Status::OK();
  Storage& storage = snapshot.meta().storage();
  const std::string path = snapshot.meta().PathOf(snapshot.writes()[0], State::kCompleted);
  PARKA_ASSIGN(const VersionedFile file, storage.Read(path));
  return storage.Put(path, file.content, Durability::kSynced);
}

}  // namespace

Status RemoveTraces(LockedTimeline& locked) {
  const TableState& target = locked.target();
  Storage& storage = target.storage();
  PARKA_ASSIGN(const SnapshotPtr snapshot, locked.TakeSnapshot());
  PARKA_ASSIGN(const PartitionListing listing, snapshot->ListAll());
  // A partition whose files are lost must not pass for an empty one.
  PARKA_TRY(snapshot->LatestSlices(listing));
  std::vector<const PartitionListing::value_type*> all;
  for (const auto& partition : listing) all.push_back(&partition);
  std::set<std::string> remaining = {""};
  std::mutex mutex;
  PARKA_TRY(target.runtime().RunStage("", all.size(), [&](size_t i) {
    PARKA_ASSIGN(const bool is_empty, HoldsNothing(storage, all[i]->first, all[i]->second));
    const std::lock_guard lock(mutex);
    if (!is_empty) remaining.insert(all[i]->first);
    return Status::OK();
  }));

  // Whatever names a file goes before the file, so that the table can be read after any step.
  PARKA_TRY(locked.Confirm());
  PARKA_TRY(IndexCatalog::Unbuild(storage));
  PARKA_TRY(storage.DeleteFolder(kMetadataFolder));
  PARKA_TRY(storage.DeleteFolder(kDerivedDataFolder));
  PARKA_TRY(ScrubTimeline(*target.meta, remaining));
  for (const std::string& folder :
       {std::string(".hoodie"), target.config().timeline_folder, target.config().history_folder}) {
    PARKA_TRY(DeleteUnfinishedWrites(storage, folder));
  }
  PARKA_TRY(locked.Confirm());
  bool is_outdated = false;
  for (const auto& [partition, files] : listing) {
    if (remaining.contains(partition)) continue;
    if (!std::exchange(is_outdated, true)) PARKA_TRY(OutdateCaches(*snapshot));
    // Without its marker, the folder would not be found again.
    for (const FileInfo& file : files) {
      if (!ParseDataFileName(file.name)) continue;
      PARKA_TRY(storage.Delete(JoinPath(partition, file.name), Durability::kSynced));
    }
    PARKA_TRY(storage.DeleteFolder(partition));
  }
  // Readers do not wait for the lock.
  if (is_outdated) PARKA_TRY(OutdateCaches(*snapshot));
  if (!target.config().keys.partition_fields.empty()) {
    remaining.erase("");
    PARKA_TRY(DeleteBareFolders(storage, "", remaining));
  }
  target.runtime().cache->Clear();
  PARKA_TRY(locked.Reload());
  return locked.BuildIndexes();
}

}  // namespace parka
