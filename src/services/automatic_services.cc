#include "services/automatic_services.h"

#include <ranges>

#include "conventions/retention.h"
#include "services/archival.h"
#include "services/cleaning.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "services/savepoints.h"
#include "storage/heartbeat.h"

namespace parka {
namespace {

template <const RewriteService& kService>
Result<ServiceResult> RewriteIfDue(const TableState& target) {
  const bool compacts = kService.kind == Action::kCompaction;
  if (compacts && target.config().type != TableType::kMergeOnRead) return ServiceResult();
  const std::string family = compacts ? "hoodie.compact" : "hoodie.clustering";
  const bool only_schedules = target.settings.Bool(family + ".schedule.inline");
  if (!only_schedules && !target.settings.Bool(family + ".inline")) return ServiceResult();
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  if (!kService.is_due(target, *snapshot)) return ServiceResult();
  return RunRewriteService(target, kService,
                           only_schedules ? ServiceStep::kScheduleOnly : ServiceStep::kRun, true);
}

Result<ServiceResult> CleanIfDue(const TableState& target) {
  if (!target.settings.Bool("hoodie.clean.automatic")) return ServiceResult();
  if (int64_t wanted = target.settings.Integer("hoodie.clean.max.commits"); wanted > 1) {
    PARKA_ASSIGN(const Timeline timeline, target.meta->LoadTimeline());
    for (const Instant& instant : std::views::reverse(timeline.instants())) {
      if (instant.action == Action::kClean) break;
      if (instant.is_write() && instant.is_completed()) --wanted;
    }
    if (wanted > 0) return ServiceResult();
  }
  return RunClean(target, ServiceStep::kRun, /*automatic=*/true);
}

Result<ServiceResult> ArchiveIfDue(const TableState& target) {
  if (!target.settings.Bool("hoodie.archive.automatic")) return ServiceResult();
  // The clean has said so.
  if (!KnowsRetention(target) && !target.Knows("hoodie.keep.max.commits")) return ServiceResult();
  return RunArchival(target, /*dry_run=*/false);
}

}  // namespace

std::vector<ServiceResult> RunAutomaticServices(const TableState& target) {
  std::vector<ServiceResult> results;
  for (const auto& [name, run] : {std::pair{"compaction", &RewriteIfDue<kCompaction>},
                                  {"clustering", &RewriteIfDue<kClustering>},
                                  {"clean", &CleanIfDue},
                                  {"archival", &ArchiveIfDue}}) {
    if (!target.runtime().CheckStop().ok()) break;
    ServiceResult result;
    const Status status = Guarded([&] { return run(target).Value(&result); });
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
