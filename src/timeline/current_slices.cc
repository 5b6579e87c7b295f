#include "timeline/current_slices.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>

namespace parka {
namespace {

// The entry says itself which writes it shows.
constexpr Stamp kKnownSlicesStamp = 1;

struct KnownSlices {
  /// The stamps of the active writes. No other write was pending.
  std::vector<Stamp> writes;
  std::string last_write;
  /// By file id, and never empty, so that no clean can have removed the partition.
  std::vector<FileSlice> slices;
};

std::string KnownSlicesName(const std::string& partition) { return "slices/" + partition; }

// A version 6 log takes its number from those of pending writes, which only a listing shows.
bool FollowsCommits(const Snapshot& snapshot) {
  const TableConfig& config = snapshot.meta().config();
  return config.type == TableType::kMergeOnRead && !config.version.names_logs_by_slice() &&
         !snapshot.writes().empty() && snapshot.pending_services().empty();
}

// Where the writes that `known` lacks begin. Empty if any other has come or been undone.
std::optional<size_t> FirstUnknownWrite(const Snapshot& snapshot, const KnownSlices& known) {
  const std::vector<Instant>& writes = snapshot.writes();
  const auto end = std::ranges::upper_bound(writes, known.last_write, {}, &Instant::requested);
  const auto count = static_cast<size_t>(end - writes.begin());
  // Archival may have taken the oldest. While it leaves the last, it has taken no later one.
  if (count == 0 || count > known.writes.size() ||
      snapshot.timeline().first_write() > known.last_write ||
      !std::ranges::equal(std::span(writes).first(count), std::span(known.writes).last(count), {},
                          &Instant::stamp)) {
    return std::nullopt;
  }
  const auto undoes = [&](const Instant& instant) {
    return (instant.action == Action::kRollback || instant.action == Action::kRestore) &&
           (instant.requested > known.last_write || !instant.is_completed());
  };
  if (std::ranges::any_of(snapshot.timeline().instants(), undoes)) return std::nullopt;
  return count;
}

// False unless the file is the write's one log in a known group, follows a base file that has no
// logs, or starts a new group.
bool AddWrittenFile(const Snapshot& snapshot, const Instant& write, const WriteStat& stat,
                    std::vector<FileSlice>& slices) {
  DataFile file{std::string(BaseName(stat.path)), stat.file_size, {{0, stat.write_bytes}}};
  const auto name = ParseDataFileName(file.name);
  if (!name || name->instant != write.requested || name->file_id != stat.group.file_id ||
      stat.log_offset != 0 || stat.file_size <= 0 || stat.write_bytes != stat.file_size) {
    return false;
  }
  const auto slice = std::ranges::lower_bound(slices, stat.group, {}, &FileSlice::group);
  if (slice == slices.end() || slice->group != stat.group) {
    if (name->kind != DataFileName::Kind::kBase || snapshot.ReplacedBy(stat.group)) return false;
    slices.insert(slice, {stat.group, write.requested, std::move(file)});
    return true;
  }
  if (name->kind == DataFileName::Kind::kBase) {
    // Which slice a log belongs to would depend on when its write completed.
    if (!slice->logs.empty() || slice->base_instant >= write.requested) return false;
    *slice = {stat.group, write.requested, std::move(file)};
    return true;
  }
  const bool has_other = !slice->logs.empty() &&
                         ParseDataFileName(slice->logs.back().name)->instant >= write.requested;
  if (name->kind != DataFileName::Kind::kLog || has_other) return false;
  slice->logs.push_back(std::move(file));
  return true;
}

// Empty if the partition must be listed.
std::vector<FileSlice> RecallSlices(const Snapshot& snapshot, const std::string& partition) {
  const auto known =
      snapshot.meta().Recall<KnownSlices>(KnownSlicesName(partition), kKnownSlicesStamp);
  const auto first = known ? FirstUnknownWrite(snapshot, *known) : std::nullopt;
  if (!first) return {};
  std::vector<FileSlice> slices = known->slices;
  for (size_t i = *first; i < snapshot.writes().size(); ++i) {
    const CommitMetadata& commit = *snapshot.commits()[i];
    if (std::ranges::count(commit.replaced, partition, &FileGroupId::partition) > 0) return {};
    for (const WriteStat& stat : commit.stats) {
      if (stat.group.partition != partition || stat.path.empty()) continue;
      if (!AddWrittenFile(snapshot, snapshot.writes()[i], stat, slices)) return {};
    }
  }
  return slices;
}

void RememberSlices(const Snapshot& snapshot, const std::vector<FileSlice>& slices) {
  const auto known = std::make_shared<KnownSlices>();
  for (const Instant& write : snapshot.writes()) known->writes.push_back(write.stamp);
  known->last_write = snapshot.writes().back().requested;
  known->slices = slices;
  int64_t files = 0;
  for (const FileSlice& slice : slices) files += 2 + std::ssize(slice.logs);
  snapshot.meta().Remember(KnownSlicesName(slices[0].group.partition), kKnownSlicesStamp, known,
                           (files * kBytesPerListedFile) + (8 * std::ssize(known->writes)));
}

}  // namespace

Result<CurrentSlices> CurrentSlicesOf(const Snapshot& snapshot,
                                      const std::vector<std::string>& partitions) {
  const bool follows = FollowsCommits(snapshot);
  std::map<std::string, std::vector<FileSlice>> by_partition;
  std::vector<std::string> unknown;
  for (const std::string& partition : partitions) {
    std::vector<FileSlice>& slices = by_partition[partition];
    if (follows) slices = RecallSlices(snapshot, partition);
    if (slices.empty()) unknown.push_back(partition);
  }
  CurrentSlices current;
  PARKA_ASSIGN(current.listing, snapshot.List(unknown));
  PARKA_ASSIGN(std::vector<FileSlice> listed, snapshot.LatestSlices(current.listing));
  for (FileSlice& slice : listed) by_partition[slice.group.partition].push_back(std::move(slice));

  // An earlier write that is still pending could complete and be archived unseen.
  const auto& pending = snapshot.visibility().hidden;
  const bool remembers =
      follows && (pending.empty() || *pending.begin() > snapshot.writes().back().requested);
  const FileInfo marker{std::string(kPartitionMetadataName)};
  for (auto& [partition, slices] : by_partition) {
    const auto& files = current.listing.try_emplace(partition, 1, marker).first->second;
    if (remembers && !slices.empty() && IsPartition(files)) RememberSlices(snapshot, slices);
    std::ranges::move(slices, std::back_inserter(current.slices));
  }
  return current;
}

}  // namespace parka
