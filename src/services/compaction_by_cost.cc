#include "services/compaction_by_cost.h"

#include <algorithm>

#include "services/backlog.h"
#include "timeline/instant_time.h"

namespace parka {
namespace {

// Costs are counted in the bytes of a base file that take a scan as long.
class LogBurden {
 public:
  explicit LogBurden(const TableState& target)
      : zone_(target.config().zone),
        now_ms_(target.runtime().host->NowMs()),
        cost_of_file_(target.storage().traits().has_slow_requests ? 256 << 10 : 64 << 10),
        share_(target.settings.Number("parka.compact.max.read.overhead")),
        seconds_(target.settings.Number("parka.compact.max.staleness.seconds")) {}

  /// How far the group is towards its compaction, which is due at 1.
  double Of(const GroupBacklog& group) const {
    // Avro is decoded row by row, and merged.
    constexpr double kCostOfByte = 2;
    // Even the smallest compaction takes a commit, and later a clean.
    constexpr double kFilesWorthACommit = 32;
    if (group.logs == 0) return 0;
    const double cost = (static_cast<double>(group.logs) * cost_of_file_) +
                        (static_cast<double>(group.log_bytes) * kCostOfByte);
    const double allowed =
        (share_ * static_cast<double>(group.base_bytes)) + (kFilesWorthACommit * cost_of_file_);
    return std::max(cost / allowed,
                    seconds_ > 0 ? SecondsSince(group.first_log_time) / seconds_ : 1);
  }

  double SecondsSince(const std::string& time) const {
    return static_cast<double>(now_ms_ - ParseInstantTime(time, zone_).value_or(now_ms_)) / 1000;
  }
  double most_seconds() const { return seconds_; }

 private:
  const TimelineZone zone_;
  const int64_t now_ms_;
  const double cost_of_file_;
  const double share_;
  const double seconds_;
};

// Where only a listing tells the backlog, a quick stream of commits takes one at every fifth.
bool IsWorthListing(const LogBurden& burden, const std::vector<Instant>& writes) {
  return writes.size() < 2 || writes.size() % 5 == 0 ||
         burden.SecondsSince(writes[writes.size() - 2].requested) >= burden.most_seconds() / 100;
}

}  // namespace

bool CompactsByCost(const Settings& settings) {
  Settings chosen = settings;
  if (!settings.Bool("hoodie.compact.schedule.inline")) {
    chosen.Set("hoodie.compact.schedule.inline", std::nullopt);
  }
  return !HasSettingUnder(chosen, "hoodie.compact");
}

Result<bool> HasCostlyLogs(const TableState& target, const Snapshot& snapshot) {
  // A plan that is left pending holds cleaning and archival back.
  if (std::ranges::count(snapshot.pending_services(), Action::kCompaction, &PendingService::kind) >
      0) {
    PARKA_ASSIGN(const bool is_overdue, IsCompactionDue(target, snapshot));
    if (is_overdue) return true;
  }
  const LogBurden burden(target);
  PARKA_ASSIGN(Backlog backlog, RecordedBacklog(snapshot));
  if (!backlog.is_whole) {
    if (!IsWorthListing(burden, snapshot.writes())) return false;
    PARKA_ASSIGN(backlog, WholeBacklog(snapshot));
  }
  for (const PendingService& service : snapshot.pending_services()) {
    if (service.kind == Action::kCompaction) continue;
    for (const PlannedSlice& slice : service.slices) backlog.groups.erase(slice.group);
  }
  return std::ranges::any_of(backlog.groups,
                             [&](const auto& entry) { return burden.Of(entry.second) >= 1; });
}

Result<std::optional<RewritePlan>> PlanCompactionByCost(const TableState& target,
                                                        const Snapshot& snapshot) {
  // Groups that will soon be due come along, or each would take a commit of its own.
  constexpr double kComesAlong = 0.5;
  const LogBurden burden(target);
  const std::set<FileGroupId> busy = BusyGroups(snapshot);
  PARKA_ASSIGN(const Backlog backlog, WholeBacklog(snapshot));
  std::set<FileGroupId> chosen;
  std::set<std::string> postponed;
  bool is_due = false;
  for (const auto& [id, group] : backlog.groups) {
    const double progress = busy.contains(id) ? 0 : burden.Of(group);
    is_due |= progress >= 1;
    if (progress >= kComesAlong) {
      chosen.insert(id);
    } else if (group.logs > 0) {
      postponed.insert(id.partition);
    }
  }
  if (!is_due) return std::nullopt;
  PARKA_TRY(CheckCanPlanCompaction(snapshot));
  PARKA_ASSIGN(const PartitionListing listing, snapshot.List(PartitionsOf(chosen)));
  PARKA_ASSIGN(std::vector<FileSlice> slices, snapshot.LatestSlices(listing));
  std::erase_if(slices, [&](const FileSlice& slice) {
    return slice.logs.empty() || !chosen.contains(slice.group);
  });
  if (slices.empty()) return std::nullopt;
  RewritePlan plan;
  for (const FileSlice& slice : slices) plan.groups.push_back(slice.group);
  PARKA_ASSIGN(plan.content, EncodeCompactionPlan(slices, postponed));
  return plan;
}

}  // namespace parka
