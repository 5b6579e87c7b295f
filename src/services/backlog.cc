#include "services/backlog.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "timeline/archived_files.h"

namespace parka {
namespace {

using GroupBacklogs = std::map<FileGroupId, GroupBacklog>;

void CountLog(GroupBacklog& group, const std::string& time, int64_t bytes) {
  if (group.logs++ == 0 || time < group.first_log_time) group.first_log_time = time;
  group.log_bytes += bytes;
}

// Of one slice. A version 6 log bears its slice's time, and so seems older than it is.
void CountArchivedFile(GroupBacklogs& groups, const std::string& partition, std::string_view file,
                       int64_t bytes) {
  const auto name = ParseDataFileName(file);
  if (!name) return;
  GroupBacklog& group = groups[{partition, name->file_id}];
  group.is_known = true;
  if (name->kind == DataFileName::Kind::kBase) {
    group.base_instant = name->instant;
    group.base_bytes = bytes;
  } else {
    CountLog(group, name->instant, bytes);
  }
}

GroupBacklogs WithActiveCommits(const Snapshot& snapshot, const GroupBacklogs& archived) {
  const std::vector<Instant>& writes = snapshot.writes();
  std::set<std::string_view> written;
  for (const CommitMetadataPtr& commit : snapshot.commits()) {
    for (const WriteStat& stat : commit->stats) written.insert(stat.group.partition);
  }
  GroupBacklogs groups;
  for (const auto& entry : archived) {
    if (entry.second.logs > 0 || written.contains(entry.first.partition)) {
      groups.insert(groups.end(), entry);
    }
  }
  // Base files come first: a log belongs to the slice that was the latest when its write completed.
  for (const bool takes_logs : {false, true}) {
    for (size_t i = 0; i < writes.size(); ++i) {
      const Instant& write = writes[i];
      const CommitMetadata& commit = *snapshot.commits()[i];
      for (const WriteStat& stat : commit.stats) {
        if (stat.path.empty() || stat.is_log() != takes_logs) continue;
        GroupBacklog& group = groups[stat.group];
        if (!takes_logs) {
          const bool is_new = group.is_new || (stat.prev_commit == "null" && commit.changes_rows());
          group = {true, is_new, write.requested, stat.file_size};
        } else if ((write.completion_in_name ? write.completed : write.requested) >
                   group.base_instant) {
          CountLog(group, write.requested, stat.write_bytes);
        }
      }
    }
  }
  std::erase_if(groups,
                [&](const auto& entry) { return snapshot.ReplacedBy(entry.first) != nullptr; });
  return groups;
}

bool MayHaveHistory(const Snapshot& snapshot) {
  const auto follows_archived = [&](const WriteStat& stat) {
    return !stat.prev_commit.empty() && stat.prev_commit < snapshot.timeline().first_write();
  };
  const std::vector<CommitMetadataPtr>& commits = snapshot.commits();
  return (!commits.empty() && !IsByParka(*commits[0])) ||
         std::ranges::any_of(commits, [&](const CommitMetadataPtr& commit) {
           return std::ranges::any_of(commit->stats, follows_archived);
         });
}

}  // namespace

Result<Backlog> RecordedBacklog(const Snapshot& snapshot) {
  const MetaClient& meta = snapshot.meta();
  const Instant* first = snapshot.timeline().Find(snapshot.timeline().first_write());
  if (first == nullptr) return Backlog();
  PARKA_ASSIGN(const auto record, RecentArchivedFiles(meta, snapshot.timeline(), false));
  if (record->first_write.empty()) {
    GroupBacklogs groups = WithActiveCommits(snapshot, {});
    const bool is_whole = !MayHaveHistory(snapshot) &&
                          std::ranges::all_of(std::views::values(groups), &GroupBacklog::is_known);
    return Backlog{std::move(groups), is_whole};
  }
  const auto sum_up = [&]() -> Result<GroupBacklogs> {
    GroupBacklogs groups;
    for (const auto& [partition, sizes] : record->sizes) {
      for (const auto& [name, bytes] : sizes) CountArchivedFile(groups, partition, name, bytes);
    }
    return groups;
  };
  const auto bytes = [](const GroupBacklogs& groups) {
    return std::ssize(groups) * 2 * kBytesPerListedFile;
  };
  PARKA_ASSIGN(const auto archived,
               meta.Cached<GroupBacklogs>("archived backlog", first->stamp, sum_up, bytes));
  return Backlog{WithActiveCommits(snapshot, *archived)};
}

Result<Backlog> WholeBacklog(const Snapshot& snapshot) {
  PARKA_ASSIGN(Backlog recorded, RecordedBacklog(snapshot));
  if (recorded.is_whole) return recorded;
  PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot.LatestSlices());
  GroupBacklogs archived;
  for (const FileSlice& slice : slices) {
    const auto count = [&](const DataFile& file) {
      if (!file.committed.empty()) return;
      CountArchivedFile(archived, slice.group.partition, file.name, file.size);
    };
    if (slice.base) count(*slice.base);
    std::ranges::for_each(slice.logs, count);
  }
  return Backlog{WithActiveCommits(snapshot, archived)};
}

bool IsByParka(const CommitMetadata& commit) { return commit.extra.contains("parka.writer"); }

bool HasSettingUnder(const Settings& settings, std::string_view prefix) {
  return std::ranges::any_of(settings.given(), [&](const auto& entry) {
    return entry.first.starts_with(prefix) && Settings::IsKnown(entry.first);
  });
}

}  // namespace parka
