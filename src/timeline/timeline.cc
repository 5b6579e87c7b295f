#include "timeline/timeline.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <unordered_set>

#include "format/hudi/properties.h"
#include "storage/parallel_io.h"

namespace parka {
namespace {

// An upgrade to version 8 moves the instants into a folder. Whoever went on with what it leaves
// behind would miss rows, or commit where nobody looks.
Status CheckNotMoved(Storage& storage, const std::vector<FileInfo>& files,
                     const Timeline& timeline) {
  if (std::ranges::count(files, "timeline", &FileInfo::name) == 0) return Status::OK();
  PARKA_ASSIGN(const std::vector<FileInfo> moved, storage.List(".hoodie/timeline"));
  PARKA_ASSIGN(const VersionedFile file, storage.Read(kPropertiesPath));
  PARKA_ASSIGN(const StringMap properties, ParseProperties(file.content));
  if (VersionIn(properties).has_timeline_folder()) {
    return Conflict("{} has just been upgraded; run the command again", storage.root());
  }
  // parka's own upgrade only copies until the version has changed.
  if (std::ranges::count(files, kUpgradeMarkName, &FileInfo::name) > 0) return Status::OK();
  for (const FileInfo& info : moved) {
    const auto instant = ParseInstantFileName(info.name);
    if (!instant || !instant->is_completed()) continue;
    const Instant* own = timeline.Find(instant->requested);
    if (own != nullptr && own->is_completed()) continue;
    return Unsupported(
        "an upgrade by Hudi has moved instant {} of {} to .hoodie/timeline, and has not finished; "
        "let Hudi finish it",
        instant->requested, storage.root());
  }
  return Status::OK();
}

Stamp StampOfListing(const Storage& storage, const Timeline& timeline) {
  Stamp stamp = Mixed(kNoStamp, storage.root());
  for (const Instant& instant : timeline.instants()) stamp = Mixed(stamp, instant.stamp);
  return stamp;
}

// Only an instant's latest file needs a size and a time, and two in three are not that.
Result<std::vector<FileInfo>> ListInstantFiles(Storage& storage, const TableConfig& config) {
  const auto is_final = [](std::string_view name) {
    return !name.ends_with(".requested") && !name.ends_with(".inflight");
  };
  const auto time_of = [](const FileInfo& file) {
    return std::string_view(file.name).substr(0, file.name.find_first_not_of("0123456789"));
  };
  PARKA_ASSIGN(auto files, storage.ListSparingly(config.timeline_folder, is_final));
  std::unordered_set<std::string_view> completed;
  for (const FileInfo& file : files) {
    if (is_final(file.name)) completed.insert(time_of(file));
  }
  for (FileInfo& file : files) {
    // A savepoint borrows the time of its commit.
    if (file.size >= 0 ||
        (completed.contains(time_of(file)) && !file.name.ends_with(".savepoint.inflight"))) {
      continue;
    }
    PARKA_ASSIGN(const auto info, storage.Stat(JoinPath(config.timeline_folder, file.name)));
    if (!info) return storage.List(config.timeline_folder);
    file.size = info->size;
    file.modified_ms = info->modified_ms;
  }
  return files;
}

}  // namespace

// Archival deletes the oldest instants first. A listing that it overlapped could show a committed
// write as pending, or lack one, and the oldest write's file is then gone too.
Result<Timeline> Timeline::Load(Storage& storage, const TableConfig& config,
                                const Prefetch& prefetch) {
  constexpr int kMaxListings = 20;
  for (int listings = 0; listings < kMaxListings; ++listings) {
    PARKA_ASSIGN(Timeline timeline, List(storage, config));
    const auto oldest = std::ranges::find_if(timeline.instants_, &Instant::is_write);
    if (oldest == timeline.instants_.end()) return timeline;
    // A listing that equals one that has passed is a state that the timeline has had.
    static thread_local std::array<Stamp, 4> passed = {};
    const Stamp stamp =
        storage.traits().has_slow_requests ? StampOfListing(storage, timeline) : kNoStamp;
    if (stamp != kNoStamp && std::ranges::count(passed, stamp) > 0) return timeline;
    const std::string path = JoinPath(config.timeline_folder, oldest->FileName(oldest->state));
    std::optional<FileInfo> file;
    PARKA_TRY(Together(storage, {[&] { return storage.Stat(path).Value(&file); },
                                 [&] {
                                   if (prefetch && storage.traits().has_slow_requests) {
                                     prefetch(timeline);
                                   }
                                   return Status::OK();
                                 }}));
    if (!file) continue;
    std::shift_right(passed.begin(), passed.end(), 1);
    passed[0] = stamp;
    return timeline;
  }
  return IoError("the timeline of {} keeps changing as it is read", storage.root());
}

Result<Timeline> Timeline::List(Storage& storage, const TableConfig& config) {
  PARKA_ASSIGN(const std::vector<FileInfo> files, ListInstantFiles(storage, config));
  Timeline timeline = Named(files, config);
  if (!config.version.has_timeline_folder()) PARKA_TRY(CheckNotMoved(storage, files, timeline));
  return timeline;
}

Result<std::string> Timeline::LatestTime(Storage& storage, const TableConfig& config) {
  PARKA_ASSIGN(const std::vector<FileInfo> files,
               storage.ListSparingly(config.timeline_folder, [](auto) { return false; }));
  std::string latest;
  for (const FileInfo& file : std::views::reverse(files)) {
    // Each time in the name is at most the rest of the name from there on.
    const std::string_view name = file.name;
    if (file.is_folder || std::max(name, name.substr(name.find('_') + 1)) <= latest) continue;
    const auto seen = ParseInstantFileName(name);
    if (seen) latest = std::max({latest, seen->requested, seen->completed});
  }
  return latest;
}

Timeline Timeline::Named(const std::vector<FileInfo>& files, const TableConfig& config) {
  Timeline timeline;
  std::map<std::pair<std::string_view, bool>, Instant> by_time;
  for (const FileInfo& file : files) {
    auto seen = file.is_folder ? std::nullopt : ParseInstantFileName(file.name);
    if (!seen) continue;
    seen->stamp = Mixed(Mixed(file.size, file.name), file.modified_ms);
    const std::string& last = std::max(seen->requested, seen->completed);
    if (last > timeline.latest_time_) timeline.latest_time_ = last;
    if (seen->is_completed() && !seen->completion_in_name) {
      seen->completed = std::max(seen->requested, FormatInstantTime(file.modified_ms, config.zone));
    }
    // Files come by name, so an instant's nearly always follow each other.
    const std::pair<std::string_view, bool> key(
        std::string_view(file.name).substr(0, seen->requested.size()),
        seen->action == Action::kSavepoint);
    const bool is_last = !by_time.empty() && by_time.rbegin()->first == key;
    Instant& known =
        is_last ? by_time.rbegin()->second : by_time.try_emplace(by_time.end(), key, *seen)->second;
    // Only the pending files tell a compaction from a commit, or a clustering from an overwrite.
    const Action action = seen->is_completed() ? known.action : seen->action;
    if (seen->state > known.state) known = *std::move(seen);
    known.action = action;
  }
  timeline.instants_.reserve(by_time.size());
  for (auto& [key, instant] : by_time) timeline.instants_.push_back(std::move(instant));

  // Archival can leave savepointed commits behind; they do not mark where the timeline starts.
  for (const Instant& write : timeline.instants_) {
    if (!write.is_completed() || !write.is_write()) continue;
    timeline.first_write_ = write.requested;
    if (!by_time.contains({write.requested, true})) break;
  }
  return timeline;
}

const Instant* Timeline::Find(std::string_view requested) const {
  const auto found = std::ranges::lower_bound(instants_, requested, {}, &Instant::requested);
  const bool exists = found != instants_.end() && found->requested == requested &&
                      found->action != Action::kSavepoint;
  return exists ? &*found : nullptr;
}

std::vector<Instant> Timeline::CompletedWrites() const {
  std::vector<Instant> writes;
  std::ranges::copy_if(instants_, std::back_inserter(writes), [](const Instant& instant) {
    return instant.is_completed() && instant.is_write();
  });
  return writes;
}

std::vector<Instant> Timeline::Of(Action action) const {
  std::vector<Instant> found;
  std::ranges::copy_if(instants_, std::back_inserter(found),
                       [&](const Instant& instant) { return instant.action == action; });
  return found;
}

std::vector<Instant> Timeline::Pending() const {
  std::vector<Instant> pending;
  std::ranges::copy_if(instants_, std::back_inserter(pending),
                       [](const Instant& instant) { return !instant.is_completed(); });
  return pending;
}

}  // namespace parka
