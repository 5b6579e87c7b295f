// Which files make up the metadata table's slices, and whether they are all there.

#include <algorithm>

#include "format/hudi/properties.h"
#include "metadata/metadata_table.h"

namespace parka {
namespace {

DataFile* FileInSlice(FileSlice& slice, std::string_view name) {
  if (slice.base && slice.base->name == name) return &*slice.base;
  const auto log = std::ranges::find(slice.logs, name, &DataFile::name);
  return log == slice.logs.end() ? nullptr : &*log;
}

Status FillInSizes(Storage& storage, FileSlice& slice) {
  const auto fill = [&](DataFile& file) {
    if (file.size >= 0) return Status::OK();
    const std::string path = slice.PathOf(file);
    PARKA_ASSIGN(const auto info, storage.Stat(path));
    if (!info) return Corrupt("{} is missing", storage.PathOf(path));
    file.size = info->size;
    for (ByteRange& whole : file.committed) whole.size = std::max<int64_t>(file.size, 1);
    return Status::OK();
  };
  if (slice.base) PARKA_TRY(fill(*slice.base));
  for (DataFile& log : slice.logs) PARKA_TRY(fill(log));
  return Status::OK();
}

}  // namespace

std::optional<DataFileName> ParseMetadataFileName(std::string_view name) {
  constexpr std::string_view kExtension = ".hfile";
  if (!name.ends_with(kExtension)) return ParseDataFileName(name);
  name.remove_suffix(kExtension.size());
  return ParseDataFileName(std::string(name) + ".parquet");
}

const std::string& PlaceInMetadata(const Instant& instant) {
  return instant.completion_in_name ? instant.completed : instant.requested;
}

bool MetadataTable::Trusts(const DataFileName& file) const {
  const bool is_log = file.kind == DataFileName::Kind::kLog;
  if (is_log && !version().names_logs_by_slice()) return visibility_.Sees(file.instant);
  const Instant* own = timeline_.Find(file.instant);
  if (own == nullptr) return file.instant < visibility_.archived_before;
  // Such logs follow those of the slice that is being compacted.
  return own->is_completed() || (is_log && own->action == Action::kCompaction);
}

Result<std::string> MetadataTable::PlaceOf(const std::string& requested) const {
  if (version().derives_metadata_times()) return requested;
  if (const Instant* active = timeline_.Find(requested)) return PlaceInMetadata(*active);
  if (!history_) {
    PARKA_ASSIGN(history_, meta_->History(timeline_));
  }
  const auto found = std::ranges::lower_bound(*history_, requested, {}, &Instant::requested);
  return found != history_->end() && found->requested == requested ? found->completed : requested;
}

Result<MetadataTable::FileGroups> MetadataTable::LoadGroups(const std::string& index) const {
  // Most files are of slices that only wait for their clean, and need no size.
  const std::string compaction = version().names_logs_by_slice() ? "" : last_compaction();
  const auto is_recent = [&](std::string_view file) {
    const auto name = ParseMetadataFileName(file);
    return name && name->instant >= compaction;
  };
  PARKA_ASSIGN(const std::vector<FileInfo> files, meta_->storage().ListSparingly(index, is_recent));
  const auto is_base = [](const FileInfo& file) { return file.name.ends_with(".hfile"); };
  // Without it, neither Hudi's compaction nor a rollback would find the folder.
  if (!IsPartition(files) && std::ranges::any_of(files, is_base)) {
    return Corrupt("{} is missing",
                   meta_->storage().PathOf(JoinPath(index, kPartitionMetadataName)));
  }
  struct Log {
    std::string place;
    DataFileName name;
    DataFile file;
  };
  std::vector<Log> logs;
  std::map<std::string, std::map<std::string, FileSlice>> slices;
  for (const FileInfo& file : files) {
    const auto name = ParseMetadataFileName(file.name);
    if (!name || !Trusts(*name)) continue;
    if (name->kind == DataFileName::Kind::kBase) {
      slices[name->file_id][name->instant].base = {file.name, file.size};
      continue;
    }
    PARKA_ASSIGN(std::string place, PlaceOf(name->instant));
    DataFile log{file.name, file.size};
    if (version().names_logs_by_slice()) {
      log.may_be_pending = true;
    } else {
      log.committed = {{0, std::max<int64_t>(file.size, 1)}};
    }
    logs.push_back({std::move(place), *name, std::move(log)});
  }
  std::ranges::sort(logs, {}, [](const Log& log) {
    return std::tie(log.place, log.name.instant, log.name.log_version, log.name.write_token);
  });
  for (Log& log : logs) {
    auto& of_group = slices[log.name.file_id];
    auto slice = of_group.upper_bound(log.place);
    slice = slice == of_group.begin() ? of_group.try_emplace(log.name.instant).first : --slice;
    slice->second.logs.push_back(std::move(log.file));
  }
  FileGroups groups;
  for (auto& [file_id, of_group] : slices) {
    for (auto& [instant, slice] : of_group) {
      slice.group = {index, file_id};
      slice.base_instant = instant;
      groups[file_id].push_back(std::move(slice));
    }
    PARKA_TRY(FillInSizes(meta_->storage(), groups[file_id].back()));
  }
  PARKA_TRY(MatchInventory(index, groups));
  return groups;
}

Result<bool> MetadataTable::IsObsolete(const std::string& index, const DataFileName& file,
                                       const FileGroups& groups) const {
  const auto group = groups.find(file.file_id);
  const bool has_base = group != groups.end() && group->second.back().base;
  const std::string compacted = has_base ? group->second.back().base_instant : "";
  const bool is_log = file.kind == DataFileName::Kind::kLog;
  // An old base file's instant may be archived, and its place is then worth no look at the history.
  if (!is_log && file.instant < compacted) return true;
  PARKA_ASSIGN(const std::string place, PlaceOf(file.instant));
  if (is_log && place < compacted) return true;
  // The index may have been dropped and built again since. Hudi marks no folder without records.
  PARKA_ASSIGN(const auto marker,
               meta_->storage().ReadIfPresent(JoinPath(index, kPartitionMetadataName)));
  std::string built;
  if (marker) {
    built = Lookup(ParseProperties(marker->content).ValueOr({}), "commitTime");
  } else if (!groups.empty()) {
    built = groups.begin()->second.front().base_instant;
  }
  PARKA_ASSIGN(built, PlaceOf(built));
  return place < built;
}

Status MetadataTable::MatchInventory(const std::string& index, FileGroups& groups) const {
  const std::string folder = index + '/';
  for (const auto& [writer, files] : inventory_.of_writer) {
    for (auto entry = files.lower_bound(folder);
         entry != files.end() && entry->first.starts_with(folder); ++entry) {
      const auto& [path, range] = *entry;
      const auto name = ParseMetadataFileName(BaseName(path));
      if (!name) continue;
      const auto group = groups.find(name->file_id);
      DataFile* file =
          group == groups.end() ? nullptr : FileInSlice(group->second.back(), BaseName(path));
      if (file == nullptr) {
        PARKA_ASSIGN(const bool is_obsolete, IsObsolete(index, *name, groups));
        if (is_obsolete) continue;
        return Corrupt("{} is missing", meta_->storage().PathOf(path));
      }
      if (file->size - range.offset < range.size) {
        return Corrupt("{} is cut short: it has {} bytes", meta_->storage().PathOf(path),
                       file->size);
      }
      file->committed.push_back(range);
      file->may_be_pending = false;
    }
  }
  return Status::OK();
}

// Writes are not always completed in the order of their times, so the newest may not know of all.
Status MetadataTable::LoadInventory() {
  std::vector<Instant> writes = timeline_.CompletedWrites();
  std::erase_if(writes, [&](const Instant& write) { return !visibility_.Sees(write.requested); });
  std::ranges::sort(writes, {}, PlaceInMetadata);
  const auto newest =
      std::ranges::find(writes.rbegin(), writes.rend(), Action::kDeltaCommit, &Instant::action);
  if (newest == writes.rend()) return Status::OK();
  PARKA_ASSIGN(const CommitMetadataPtr last, meta_->Commit(*newest));
  const auto is_marked = [](const CommitMetadata& commit) {
    return Lookup(commit.extra, kUniqueKeysMark) == "true";
  };
  unique_keys_ = is_marked(*last);
  const std::optional<Inventory> stored = Inventory::StoredIn(*last);
  // Where look-ups of keys will rely on it, an index is worth reading every commit for.
  inventory_ = stored.value_or(Inventory{.since = unique_keys_ ? "" : last_compaction()});
  inventory_.Add(newest->requested, *last);

  std::erase_if(writes, [&](const Instant& write) {
    return PlaceInMetadata(write) < inventory_.since ||
           inventory_.of_writer.contains(write.requested);
  });
  PARKA_ASSIGN(auto commits, meta_->Commits(writes));
  for (size_t i = 0; i < writes.size(); ++i) {
    inventory_.Add(writes[i].requested, *commits[i]);
    if (stored && writes[i].action == Action::kDeltaCommit) unique_keys_ &= is_marked(*commits[i]);
  }
  for (const CommitMetadataPtr& commit : commits) {
    for (const FileGroupId& group : commit->replaced) inventory_.Forget(group);
  }
  // A write is undone with its data, and otherwise stays due. One that is older than all that are
  // left looks archived, but archival stops at the last compaction.
  const std::string compaction = last_compaction();
  std::erase_if(inventory_.of_writer, [&](const auto& entry) {
    const std::string& writer = entry.first;
    const Instant* in_data = data_timeline_.Find(writer);
    const bool stands =
        visibility_.Sees(writer) && (timeline_.Find(writer) != nullptr || writer < compaction);
    return writer != Inventory::kFounder && !stands &&
           (in_data == nullptr || !in_data->is_completed());
  });
  return Status::OK();
}

Result<Inventory> MetadataTable::TakeInventory() const {
  Inventory inventory{.since = last_compaction()};
  std::set<std::string> shared_logs;
  PARKA_ASSIGN(const std::vector<FileSlice> slices, LatestSlices(catalog_.ready));
  for (const FileSlice& slice : slices) {
    const auto note = [&](const std::string& writer, const DataFile& file) {
      inventory.of_writer[writer][slice.PathOf(file)] = {0, file.size};
    };
    if (slice.base) note(Inventory::kFounder, *slice.base);
    for (const DataFile& log : slice.logs) {
      const std::string instant = ParseMetadataFileName(log.name)->instant;
      if (!slice.base && &log == slice.logs.data() && data_timeline_.Find(instant) == nullptr) {
        note(Inventory::kFounder, log);
      } else if (version().names_logs_by_slice()) {
        shared_logs.insert(slice.PathOf(log));
      } else {
        note(instant, log);
      }
    }
  }
  for (const auto& [writer, files] : inventory_.of_writer) {
    for (const auto& file : files) {
      if (shared_logs.contains(file.first)) inventory.of_writer[writer].insert(file);
    }
  }
  for (const Instant& write : timeline_.CompletedWrites()) {
    if (visibility_.Sees(write.requested) && PlaceInMetadata(write) >= inventory.since) {
      inventory.of_writer[write.requested];
    }
  }
  return inventory;
}

}  // namespace parka
