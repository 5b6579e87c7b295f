#include <ranges>

#include <fmt/ranges.h>
#include "conventions/retention.h"
#include "scan/read_hold.h"
#include "services/clean_window.h"
#include "services/cleaning.h"

namespace parka {
namespace {

constexpr std::string_view kByVersions = "KEEP_LATEST_FILE_VERSIONS";
constexpr const char* kSavepointsKey = "savepointed_timestamps";

// Pending writes work from the slices that were the latest before this time.
std::optional<std::string> TimeInUse(const Snapshot& snapshot) {
  const std::vector<Instant> pending = snapshot.timeline().Pending();
  const auto oldest = std::ranges::find_if(pending, &Instant::is_write);
  if (oldest == pending.end()) return std::nullopt;
  std::string time;
  for (const Instant& write : snapshot.writes()) {
    if (write.requested > oldest->requested || write.completed > oldest->requested) break;
    time = write.requested;
  }
  return time;
}

class CleanPlanner {
 public:
  CleanPlanner(const Settings& settings, const Snapshot& snapshot)
      : settings_(settings), snapshot_(snapshot) {}

  Result<CleanPlan> Run(bool automatic) {
    plan_.policy = CleanPolicyOf(settings_);
    if (snapshot_.writes().empty()) return plan_;
    PARKA_TRY(ChooseHorizon(automatic));
    if (horizon_.empty()) return plan_;
    PARKA_TRY(ReadLastClean());
    const bool lists_changed = automatic && !listing_;
    // An ordinary commit ends here, having asked storage for nothing more.
    if (lists_changed && ChangedPartitions().empty()) return plan_;
    PARKA_ASSIGN(const auto held, EarliestReadHold(snapshot_.meta()));
    if (held) StopAt(*held);
    if (horizon_.empty()) return plan_;
    plan_.last_commit = snapshot_.writes().back().requested;
    PARKA_TRY(ReadProtections());
    if (!listing_) {
      PARKA_ASSIGN(listing_, automatic ? ListChanged() : snapshot_.ListAll());
    }
    for (const auto& [partition, files] : *listing_) PARKA_TRY(PlanPartition(partition, files));
    if (plan_.policy == kByVersions) return std::move(plan_);
    // Hudi's readers ask only the last clean what is left.
    const Instant* earliest =
        snapshot_.timeline().Find(std::max(horizon_, last_->earliest_retained));
    if (earliest == nullptr) earliest = snapshot_.timeline().Find(horizon_);
    plan_.earliest_retained = earliest->requested;
    plan_.retained_action = CompletedAction(earliest->action);
    return std::move(plan_);
  }

 private:
  Status ChooseHorizon(bool automatic) {
    if (plan_.policy == kByVersions) {
      versions_ = std::max<int64_t>(1, settings_.Integer("hoodie.clean.fileversions.retained"));
      horizon_ = "~";
    } else if (KeepsRecentDays(settings_)) {
      PARKA_ASSIGN(const size_t start, StartOfWindow(automatic));
      if (start > 0) horizon_ = snapshot_.writes()[start].requested;
    } else if (const Instant* earliest = EarliestCommitToRetain(settings_, snapshot_)) {
      horizon_ = earliest->requested;
    }
    if (const auto in_use = TimeInUse(snapshot_)) StopAt(*in_use);
    return Status::OK();
  }

  Result<size_t> StartOfWindow(bool automatic) {
    const CleanWindow window(settings_, snapshot_);
    if (window.floor() == 0) return 0;
    size_t start = window.Start();
    if (automatic) {
      PARKA_TRY(ReadLastClean());
      const std::vector<Instant>& writes = snapshot_.writes();
      const size_t cleaned =
          std::ranges::lower_bound(writes, last_->earliest_retained, {}, &Instant::requested) -
          writes.begin();
      start = window.StartIfDue(cleaned).value_or(0);
      if (!window.MayBeTooLarge(cleaned)) return start;
    }
    PARKA_ASSIGN(listing_, snapshot_.ListAll());
    PARKA_ASSIGN(const size_t by_size, window.StartBySize(*listing_, automatic));
    return std::max(start, by_size);
  }

  // Keeps the table as of `time` too.
  void StopAt(const std::string& time) {
    if (horizon_ <= time) return;
    const std::vector<Instant>& writes = snapshot_.writes();
    const auto after = std::ranges::upper_bound(writes, time, {}, &Instant::requested);
    horizon_ = after == writes.begin() ? "" : std::prev(after)->requested;
  }

  Status ReadLastClean() {
    if (last_) return Status::OK();
    const std::vector<Instant> cleans = snapshot_.timeline().Of(Action::kClean);
    PARKA_ASSIGN(last_, cleans.empty() ? CleanPlan() : snapshot_.meta().ReadClean(cleans.back()));
    return Status::OK();
  }

  Status ReadProtections() {
    for (const Instant& savepoint : snapshot_.timeline().Of(Action::kSavepoint)) {
      if (!savepoint.is_completed()) continue;
      savepoints_.push_back(savepoint.requested);
      PARKA_ASSIGN(const auto files,
                   snapshot_.meta().Read(savepoint, State::kCompleted, DecodeSavepoint));
      for (std::string& path : PathsOf(files)) protected_.insert(std::move(path));
    }
    plan_.extra[kSavepointsKey] = fmt::format("{}", fmt::join(savepoints_, ","));
    for (const PendingService& service : snapshot_.pending_services()) {
      for (const PlannedSlice& slice : service.slices) {
        protected_.insert(JoinPath(slice.group.partition, slice.base_file));
        for (const std::string& log : slice.log_files) {
          protected_.insert(JoinPath(slice.group.partition, log));
        }
      }
    }
    return Status::OK();
  }

  // Where commits have superseded files since the last clean.
  std::set<std::string> ChangedPartitions() const {
    const CleanPlan& last = *last_;
    const bool by_versions = plan_.policy == kByVersions;
    std::set<std::string> partitions;
    for (size_t i = 0; i < snapshot_.writes().size(); ++i) {
      const std::string& time = snapshot_.writes()[i].requested;
      if (time >= horizon_ || time < (by_versions ? last.last_commit : last.earliest_retained)) {
        continue;
      }
      const CommitMetadata& commit = *snapshot_.commits()[i];
      for (const FileGroupId& group : commit.replaced) partitions.insert(group.partition);
      for (const WriteStat& stat : commit.stats) {
        if (!stat.is_log() && stat.prev_commit != "null") partitions.insert(stat.group.partition);
      }
    }
    return partitions;
  }

  Result<PartitionListing> ListChanged() const {
    const CleanPlan& last = *last_;
    const std::set<std::string> partitions = ChangedPartitions();
    // The active commits tell where to look only if the last clean is as recent as they are.
    const bool is_incremental =
        settings_.Bool("hoodie.clean.incremental.enabled") && plan_.policy != kByVersions &&
        last.earliest_retained >= snapshot_.timeline().first_write() &&
        Lookup(last.extra, kSavepointsKey) == Lookup(plan_.extra, kSavepointsKey);
    if (!is_incremental && !partitions.empty()) return snapshot_.ListAll();
    return snapshot_.List({partitions.begin(), partitions.end()});
  }

  // `ended` is the write after which the slice was no longer its group's latest.
  bool IsProtected(const FileSlice& slice, const std::string& ended) const {
    const auto is_listed = [&](const DataFile& file) {
      return protected_.contains(slice.PathOf(file));
    };
    return (slice.base && is_listed(*slice.base)) || std::ranges::any_of(slice.logs, is_listed) ||
           std::ranges::any_of(savepoints_, [&](const std::string& time) {
             return slice.base_instant <= time && time < ended;
           });
  }

  // Adds the group's dead files, and returns the instant of its oldest slice that stays.
  std::string PlanGroup(const std::vector<FileSlice>& slices, std::set<std::string>& names) const {
    const Instant* replacement = snapshot_.ReplacedBy(slices[0].group);
    const bool is_gone = replacement != nullptr && replacement->requested < horizon_;
    std::string oldest_kept = "~";
    for (size_t i = 0; i < slices.size(); ++i) {
      const FileSlice& slice = slices[i];
      std::string ended = replacement != nullptr ? replacement->requested : "~";
      if (i + 1 < slices.size()) ended = slices[i + 1].base_instant;
      // The last slice before the horizon stays, since a read as of the horizon needs it.
      const bool is_dead =
          is_gone || (ended < horizon_ && std::cmp_greater(slices.size() - i, versions_));
      if (!is_dead || IsProtected(slice, ended)) {
        oldest_kept = std::min(oldest_kept, slice.base_instant);
        continue;
      }
      if (slice.base_size() > 0) names.insert(slice.base->name);
      for (const DataFile& log : slice.logs) {
        if (log.size >= 0) names.insert(log.name);
      }
    }
    return oldest_kept;
  }

  Status PlanPartition(const std::string& partition, const std::vector<FileInfo>& files) {
    PARKA_ASSIGN(const auto groups, snapshot_.FileGroups(partition, files));
    std::set<std::string> names;
    std::map<std::string, std::string> oldest_kept;
    for (const std::vector<FileSlice>& slices : groups) {
      oldest_kept[slices[0].group.file_id] = PlanGroup(slices, names);
    }
    for (const FileInfo& file : files) {
      const auto name = ParseDataFileName(file.name);
      if (!name || name->kind != DataFileName::Kind::kCdcLog) continue;
      const auto kept = oldest_kept.find(name->file_id);
      if (kept != oldest_kept.end() && name->instant < kept->second) names.insert(file.name);
    }
    if (names.empty()) return Status::OK();
    if (!partition.empty() && names.size() + 1 == files.size())
      plan_.partitions.push_back(partition);
    plan_.files[partition] = std::move(names);
    return Status::OK();
  }

  const Settings& settings_;
  const Snapshot& snapshot_;
  CleanPlan plan_;
  /// A slice goes only if it was superseded before this time. "~" is after every time, and
  /// none goes while it is empty.
  std::string horizon_;
  std::optional<CleanPlan> last_;
  std::optional<PartitionListing> listing_;
  int64_t versions_ = 0;
  std::vector<std::string> savepoints_;
  std::set<std::string> protected_;
};

}  // namespace

std::string CleanPolicyOf(const Settings& settings) {
  const bool hours = settings.Has("hoodie.clean.hours.retained");
  const bool versions = settings.Has("hoodie.clean.fileversions.retained");
  if (settings.Has("hoodie.clean.policy") || settings.Has("hoodie.clean.commits.retained") ||
      hours == versions) {
    return settings.Text("hoodie.clean.policy");
  }
  return std::string(hours ? "KEEP_LATEST_BY_HOURS" : kByVersions);
}

const Instant* EarliestCommitToRetain(const Settings& settings, const Snapshot& snapshot) {
  const std::vector<Instant>& writes = snapshot.writes();
  const std::string policy = CleanPolicyOf(settings);
  if (KeepsRecentDays(settings)) {
    const size_t start = CleanWindow(settings, snapshot).StartForArchival();
    return start > 0 ? &writes[start] : nullptr;
  }
  if (policy == "KEEP_LATEST_COMMITS") {
    const auto kept = std::max<size_t>(1, settings.Integer("hoodie.clean.commits.retained"));
    return writes.size() > kept ? &writes[writes.size() - kept] : nullptr;
  }
  if (policy == kByVersions || writes.empty()) return nullptr;
  const int64_t now = snapshot.meta().runtime().host->NowMs();
  const int64_t hours = std::min(settings.Integer("hoodie.clean.hours.retained"), now / 3'600'000);
  const std::string start =
      FormatInstantTime(now - (hours * 3'600'000), snapshot.meta().config().zone);
  const auto first = std::ranges::lower_bound(writes, start, {}, &Instant::requested);
  return first == writes.end() ? &writes.back() : &*first;
}

Result<CleanPlan> PlanClean(const TableState& target, const Snapshot& snapshot, bool automatic) {
  if (!KnowsRetention(target)) return CleanPlan();
  return CleanPlanner(target.settings, snapshot).Run(automatic);
}

}  // namespace parka
