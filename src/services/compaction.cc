#include "services/compaction.h"

namespace parka {
namespace {

using StoredFiles = std::map<std::string, DataFile>;

// Exactly the planned files, with the sizes and committed ranges that the snapshot knows.
Result<FileSlice> ResolvePlannedSlice(const Snapshot& snapshot, const PlannedSlice& planned,
                                      const StoredFiles& stored) {
  FileSlice slice{planned.group, planned.base_instant};
  const auto find = [&](const std::string& name) -> const DataFile* {
    const auto found = stored.find(JoinPath(planned.group.partition, name));
    return found == stored.end() ? nullptr : &found->second;
  };
  const auto missing = [&](const std::string& name) {
    return Corrupt("{} is missing, and a compaction plan needs it",
                   snapshot.meta().storage().PathOf(JoinPath(planned.group.partition, name)));
  };
  if (!planned.base_file.empty()) {
    const DataFile* base = find(planned.base_file);
    if (base == nullptr || base->size < 0) return missing(planned.base_file);
    slice.base = *base;
  }
  for (const std::string& name : planned.log_files) {
    const DataFile* log = find(name);
    const auto parts = ParseDataFileName(name);
    // Hudi may plan a log of a write that was then rolled back, or one of change data.
    const bool counts = parts && parts->kind == DataFileName::Kind::kLog &&
                        (snapshot.meta().config().version.names_logs_by_slice() ||
                         snapshot.visibility().Sees(parts->instant));
    if (!counts) continue;
    if (log == nullptr || log->size < 0) return missing(name);
    slice.logs.push_back(*log);
  }
  return slice;
}

Result<std::vector<FileSlice>> ResolvePlannedSlices(const Snapshot& snapshot,
                                                    const std::vector<PlannedSlice>& plan) {
  PARKA_ASSIGN(const auto listing, snapshot.List(PartitionsOf(plan)));
  StoredFiles stored;
  for (const auto& [partition, files] : listing) {
    PARKA_ASSIGN(const auto groups, snapshot.FileGroups(partition, files));
    for (const std::vector<FileSlice>& slices : groups) {
      for (const FileSlice& slice : slices) {
        if (slice.base) stored[slice.PathOf(*slice.base)] = *slice.base;
        for (const DataFile& log : slice.logs) stored[slice.PathOf(log)] = log;
      }
    }
  }
  std::vector<FileSlice> slices;
  for (const PlannedSlice& planned : plan) {
    PARKA_ASSIGN(slices.emplace_back(), ResolvePlannedSlice(snapshot, planned, stored));
  }
  return slices;
}

}  // namespace

Result<RewriteWork> CompactionTasks(const JobTable& table, const Instant& instant) {
  PARKA_ASSIGN(const auto plan,
               table.state.meta->Read(instant, State::kRequested, DecodeCompactionSlices));
  PARKA_ASSIGN(std::vector<FileSlice> slices, ResolvePlannedSlices(table.snapshot, plan));
  // The largest first, so that the cores finish together.
  std::ranges::stable_sort(slices, std::greater(), &FileSlice::base_size);
  RewriteWork work{.compacts = true};
  const uint64_t attempt = table.state.runtime().host->Random() % 1'000'000'000;
  for (FileSlice& slice : slices) {
    // Each attempt has names of its own, so that a stalled one cannot delete its successor's files.
    const DataFileName name{.file_id = slice.group.file_id,
                            .instant = instant.requested,
                            .write_token = fmt::format("{}-{}-0", work.tasks.size(), attempt)};
    work.tasks.push_back({{std::move(slice)}, {name}});
  }
  return work;
}

}  // namespace parka
