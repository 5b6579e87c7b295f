#include "catalog/sync_mark.h"

namespace parka {
namespace {

constexpr const char* kRequestedMark = "last_commit_time_sync";
constexpr const char* kCompletedMark = "last_commit_completion_time_sync";

bool IsBeyond(const Instant& write, const SyncMark& mark) {
  if (write.requested > mark.requested || write.completed > mark.completed) return true;
  // On version 6, a completion time is that of a file, and several may have the same.
  return !write.completion_in_name && write.completed == mark.completed &&
         write.requested != mark.requested;
}

}  // namespace

SyncMark SyncMark::Of(const Snapshot& snapshot) {
  SyncMark mark;
  for (const Instant& write : snapshot.writes()) {
    mark = {std::max(mark.requested, write.requested), std::max(mark.completed, write.completed)};
  }
  return mark;
}

SyncMark SyncMark::In(const StringMap& properties) {
  return {Lookup(properties, kRequestedMark), Lookup(properties, kCompletedMark)};
}

void SyncMark::StoreIn(StringMap& properties) const {
  properties[kRequestedMark] = requested;
  properties[kCompletedMark] = completed;
  if (!requested.empty()) return;
  properties.erase(kRequestedMark);
  properties.erase(kCompletedMark);
}

Result<std::optional<PartitionPaths>> PartitionsChangedSince(const Snapshot& snapshot,
                                                             const SyncMark& mark) {
  // The marked write has been archived or undone, or the times are those of another zone.
  const Instant* marked = snapshot.timeline().Find(mark.requested);
  if (marked == nullptr || !marked->is_completed() ||
      std::ranges::count(snapshot.writes(), mark.completed, &Instant::completed) == 0) {
    return std::nullopt;
  }
  std::map<std::string, const CommitMetadata*> later;
  for (size_t i = 0; i < snapshot.writes().size(); ++i) {
    const Instant& write = snapshot.writes()[i];
    if (IsBeyond(write, mark)) later[write.requested] = snapshot.commits()[i].get();
  }
  const auto is_synced = [&](const std::string& time) {
    return IsAllDigits(time) && !later.contains(time) && snapshot.visibility().Sees(time);
  };

  // A sync that failed halfway may have dropped an emptied partition, whatever came after.
  PartitionPaths changed;
  PartitionPaths unsure;
  std::set<FileGroupId> groups;
  for (const auto& [time, commit] : later) {
    PartitionPaths written;
    for (const WriteStat& stat : commit->stats) {
      written.insert(stat.group.partition);
      if (!is_synced(stat.prev_commit)) unsure.insert(stat.group.partition);
    }
    for (const FileGroupId& group : commit->replaced) {
      groups.insert(group);
      if (!written.contains(group.partition)) changed.insert(group.partition);
    }
  }
  if (unsure.empty()) return changed;

  // The catalog has each partition in which a synced write left a group that was live at the mark.
  PARKA_ASSIGN(const PartitionListing listing, snapshot.List({unsure.begin(), unsure.end()}));
  PARKA_ASSIGN(const std::vector<FileSlice> live, snapshot.LatestSlices(listing));
  for (const FileSlice& slice : live) groups.insert(slice.group);
  for (const auto& [partition, files] : listing) {
    PARKA_ASSIGN(const auto histories, snapshot.FileGroups(partition, files));
    for (const std::vector<FileSlice>& slices : histories) {
      if (groups.contains(slices[0].group) && is_synced(slices[0].base_instant)) {
        unsure.erase(partition);
      }
    }
  }
  changed.merge(unsure);
  return changed;
}

Result<PartitionPaths> LivePartitions(const Snapshot& snapshot,
                                      const std::optional<PartitionPaths>& among) {
  PartitionPaths paths;
  if (among && among->empty()) return paths;
  PARKA_ASSIGN(const PartitionListing listing,
               among ? snapshot.List({among->begin(), among->end()}) : snapshot.ListAll());
  PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot.LatestSlices(listing));
  for (const FileSlice& slice : slices) paths.insert(slice.group.partition);
  return paths;
}

}  // namespace parka
