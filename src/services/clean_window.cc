#include "services/clean_window.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "conventions/retention.h"

namespace parka {
namespace {

constexpr size_t kCommitsPerClean = 10;
// History may grow by this factor between two looks at the table's size.
constexpr double kGrowthPerLook = 1.25;

}  // namespace

bool KeepsRecentDays(const Settings& settings) {
  return settings.Integer(kRetainedDaysSetting) > 0 && !settings.Has("hoodie.clean.policy") &&
         std::ranges::none_of(kRetentionSettings,
                              [&](const auto& entry) { return settings.Has(entry.second); });
}

CleanWindow::CleanWindow(const Settings& settings, const Snapshot& snapshot)
    : snapshot_(snapshot),
      days_(settings.Integer(kRetainedDaysSetting)),
      most_commits_(settings.Integer("parka.clean.most.commits")),
      allowance_(settings.Integer("parka.clean.size.allowance")),
      floor_(LastWrites(settings.Integer("hoodie.clean.commits.retained"))) {}

size_t CleanWindow::LastWrites(int64_t count) const {
  return std::max<int64_t>(0, std::ssize(snapshot_.writes()) - count);
}

// The table as of some time is what the last write before it left.
size_t CleanWindow::LastWriteBefore(int64_t days_ago) const {
  constexpr int64_t kDayMs = 86'400'000;
  const int64_t now = snapshot_.meta().runtime().host->NowMs();
  const std::string time = FormatInstantTime(now - (std::min(days_ago, now / kDayMs) * kDayMs),
                                             snapshot_.meta().config().zone);
  const std::vector<Instant>& writes = snapshot_.writes();
  const auto after = std::ranges::upper_bound(writes, time, {}, &Instant::requested);
  return std::max<int64_t>(0, after - writes.begin() - 1);
}

size_t CleanWindow::Start() const {
  return std::min(floor_, std::max(LastWrites(most_commits_), LastWriteBefore(days_)));
}

size_t CleanWindow::StartForArchival() const {
  const size_t by_age = std::min(floor_, LastWriteBefore(days_));
  return std::max(std::min(floor_, LastWrites(most_commits_)),
                  by_age - std::min(by_age, kCommitsPerClean));
}

std::optional<size_t> CleanWindow::StartIfDue(size_t cleaned) const {
  const size_t start = Start();
  if (start <= cleaned) return std::nullopt;
  if (cleaned < LastWrites(most_commits_)) {
    return std::min(floor_, std::max(start, LastWrites(most_commits_ - (most_commits_ / 10))));
  }
  const bool is_due = start - cleaned >= kCommitsPerClean || LastWriteBefore(days_ + 1) > cleaned;
  return is_due ? std::optional(start) : std::nullopt;
}

int64_t CleanWindow::RoomForHistory(int64_t live_bytes) const {
  return std::max(live_bytes, allowance_ - live_bytes);
}

bool CleanWindow::MayBeTooLarge(size_t cleaned) const {
  // A write and the service that it sets off leave the floor together.
  constexpr size_t kNewlyCleanable = 2;
  // Most commits end at this bound, which takes no map.
  int64_t written = 0;
  for (const CommitMetadataPtr& commit : snapshot_.commits()) {
    for (const WriteStat& stat : commit->stats) written += stat.file_size;
    if (!commit->replaced.empty() && commit->changes_rows()) written += allowance_;
  }
  if (written <= allowance_ / 4) return false;
  std::map<FileGroupId, int64_t> sizes;
  int64_t history = 0;
  int64_t cleanable = 0;
  int64_t cleanable_before = 0;
  for (size_t i = 0; i < snapshot_.commits().size(); ++i) {
    const CommitMetadata& commit = *snapshot_.commits()[i];
    const bool is_new = i < floor_ && i + kNewlyCleanable >= floor_;
    int64_t superseded = 0;
    for (const WriteStat& stat : commit.stats) {
      int64_t& size = sizes[stat.group];
      const bool follows = !stat.is_log() && stat.prev_commit != "null";
      if (follows) superseded += std::max(size, stat.file_size);
      if (!commit.replaced.empty() && !commit.changes_rows()) superseded += stat.file_size;
      size = stat.is_log() ? size + stat.write_bytes : stat.file_size;
    }
    for (const FileGroupId& group : commit.replaced) {
      const auto size = sizes.extract(group);
      if (!commit.changes_rows()) continue;
      // Only storage tells how large a group of an archived commit was.
      if (!size && is_new && i >= cleaned) return true;
      if (size) superseded += size.mapped();
    }
    if (i < cleaned) continue;
    history += superseded;
    if (i < floor_) cleanable += superseded;
    if (i < floor_ && !is_new) cleanable_before += superseded;
  }
  int64_t live_at_least = 0;
  for (const auto& [group, size] : sizes) live_at_least += size;
  if (history <= std::max(live_at_least, allowance_ / 2)) return false;
  // A large table can be within its limit for long, so the looks grow further apart.
  const auto level = [&](int64_t bytes) {
    const double steps = static_cast<double>(bytes) * 4 / static_cast<double>(allowance_ + 1);
    return std::floor(std::log1p(steps) / std::log(kGrowthPerLook));
  };
  return level(cleanable) > level(cleanable_before);
}

Result<size_t> CleanWindow::StartBySize(const PartitionListing& all, bool makes_room) const {
  int64_t live = 0;
  // By the write that superseded them, the latest first.
  std::map<std::string, int64_t, std::greater<>> old_bytes;
  for (const auto& [partition, files] : all) {
    PARKA_ASSIGN(const auto groups, snapshot_.FileGroups(partition, files));
    for (const std::vector<FileSlice>& slices : groups) {
      const Instant* replacement = snapshot_.ReplacedBy(slices[0].group);
      for (size_t i = 0; i < slices.size(); ++i) {
        const int64_t bytes = std::max<int64_t>(0, slices[i].base_size() + slices[i].log_size());
        if (i + 1 < slices.size()) {
          old_bytes[slices[i + 1].base_instant] += bytes;
        } else {
          (replacement != nullptr ? old_bytes[replacement->requested] : live) += bytes;
        }
      }
    }
  }
  auto room = static_cast<double>(RoomForHistory(live));
  if (makes_room) room /= kGrowthPerLook;
  const std::vector<Instant>& writes = snapshot_.writes();
  for (const auto& [ended, bytes] : old_bytes) {
    room -= static_cast<double>(bytes);
    if (room >= 0) continue;
    const auto first = std::ranges::upper_bound(writes, ended, {}, &Instant::requested);
    return std::min<size_t>(floor_, first - writes.begin());
  }
  return 0;
}

}  // namespace parka
