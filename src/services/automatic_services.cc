#include "services/automatic_services.h"

#include <ranges>

#include "conventions/retention.h"
#include "services/archival.h"
#include "services/cleaning.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "services/compaction_by_cost.h"
#include "services/savepoints.h"
#include "services/small_files.h"
#include "storage/heartbeat.h"

namespace parka {
namespace {

// The services share one snapshot for as long as none of them changes the table.
class ServiceTurn {
 public:
  ServiceTurn(const TableState& target, SnapshotPtr latest)
      : target_(target), settings_(target.settings), latest_(std::move(latest)) {}

  Result<ServiceResult> Compact() {
    if (target_.config().type != TableType::kMergeOnRead) return ServiceResult();
    if (CompactsByCost(settings_)) return Rewrite(kCompactionByCost, ServiceStep::kRun);
    const auto step = StepAskedOf("hoodie.compact");
    return step ? Rewrite(kCompaction, *step) : ServiceResult();
  }

  Result<ServiceResult> Cluster() {
    if (const auto step = StepAskedOf("hoodie.clustering")) return Rewrite(kClustering, *step);
    return MayJoinFiles(target_) ? Rewrite(kJoining, ServiceStep::kRun) : ServiceResult();
  }

  Result<ServiceResult> Clean() {
    if (!settings_.Bool("hoodie.clean.automatic")) return ServiceResult();
    PARKA_TRY(Load());
    if (int64_t wanted = settings_.Integer("hoodie.clean.max.commits"); wanted > 1) {
      for (const Instant& instant : std::views::reverse(latest_->timeline().instants())) {
        if (instant.action == Action::kClean) break;
        if (instant.is_write() && instant.is_completed()) --wanted;
      }
      if (wanted > 0) return ServiceResult();
    }
    auto result = RunClean(target_, ServiceStep::kRun, /*automatic=*/true, latest_);
    if (!result.ok() || !result->completed.empty()) latest_ = nullptr;
    return result;
  }

  Result<ServiceResult> Archive() {
    if (!settings_.Bool("hoodie.archive.automatic")) return ServiceResult();
    // The clean has said so.
    if (!KnowsRetention(target_) && !target_.Knows("hoodie.keep.max.commits"))
      return ServiceResult();
    PARKA_TRY(Load());
    return RunArchival(target_, /*dry_run=*/false, latest_);
  }

 private:
  Status Load() { return latest_ ? Status::OK() : Snapshot::Latest(target_.meta).Value(&latest_); }

  std::optional<ServiceStep> StepAskedOf(const std::string& family) const {
    if (settings_.Bool(family + ".schedule.inline")) return ServiceStep::kScheduleOnly;
    return settings_.Bool(family + ".inline") ? std::optional(ServiceStep::kRun) : std::nullopt;
  }

  Result<ServiceResult> Rewrite(const RewriteService& service, ServiceStep step) {
    PARKA_TRY(Load());
    PARKA_ASSIGN(const bool is_due, service.is_due(target_, *latest_));
    if (!is_due) return ServiceResult();
    latest_ = nullptr;
    return RunRewriteService(target_, service, step, /*automatic=*/true);
  }

  const TableState& target_;
  const Settings& settings_;
  SnapshotPtr latest_;
};

}  // namespace

std::vector<ServiceResult> RunAutomaticServices(const TableState& target, SnapshotPtr latest) {
  std::vector<ServiceResult> results;
  ServiceTurn turn(target, std::move(latest));
  for (const auto& [name, run] : {std::pair{"compaction", &ServiceTurn::Compact},
                                  {"clustering", &ServiceTurn::Cluster},
                                  {"clean", &ServiceTurn::Clean},
                                  {"archival", &ServiceTurn::Archive}}) {
    if (!target.runtime().CheckStop().ok()) break;
    ServiceResult result;
    const Status status = Guarded([&] { return (turn.*run)().Value(&result); });
    if (!result.items.empty()) results.push_back(std::move(result));
    // After a conflict or a stop, a later commit's turn will come.
    if (!status.ok() && !Is(status, ErrorKind::kConflict) && !Is(status, ErrorKind::kCancelled)) {
      target.runtime().Warn(fmt::format("the write is committed, but the {} after it failed: {}",
                                        name, status.message()));
    }
  }
  return results;
}

Status SettleClustering(const TableState& target, const Instant& plan) {
  constexpr int64_t kPatienceMs = 10 * 60'000;
  const Settings& settings = target.settings;
  if (settings.Text("hoodie.clustering.updates.strategy").ends_with("RejectUpdateStrategy")) {
    return Conflict("updates are rejected while a clustering is pending");
  }
  if (settings.Bool("hoodie.clustering.rollback.pending.replacecommit.on.conflict")) {
    const Status dropped = RollBackInstant(target, plan.requested, false, true).status();
    if (!Is(dropped, ErrorKind::kConflict)) return dropped;
  }
  ServiceResult ignored{"clustering"};
  for (int64_t waited = 0, pause = 20; waited < kPatienceMs; waited += pause) {
    const Result<bool> done = ExecutePlan(target, kClustering, plan.requested, true, ignored);
    if (!Is(done.status(), ErrorKind::kConflict)) PARKA_TRY(done.status());
    if (done.ValueOr(false)) return Status::OK();
    PARKA_ASSIGN(const bool has_heartbeat, HasHeartbeat(target.storage(), plan.requested));
    PARKA_ASSIGN(const Timeline timeline, target.meta->LoadTimeline());
    // Nothing tells whether Hudi is still at work on it.
    const Instant* current = timeline.Find(plan.requested);
    if (!has_heartbeat && current != nullptr && current->state == State::kInflight) break;
    PARKA_TRY(target.runtime().CheckStop());
    pause = std::min<int64_t>(2 * pause, 1000);
    target.runtime().host->SleepMs(pause);
  }
  return Conflict("clustering {} is still running", plan.requested);
}

}  // namespace parka
