// The loop of rounds.

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <thread>

#include "base/system_memory.h"
#include "ingest/freed_memory.h"
#include "ingest/metrics.h"
#include "ingest/round_runner.h"
#include "services/automatic_services.h"

namespace parka {
namespace {

using RoundClock = std::chrono::steady_clock;

constexpr int64_t kIdlePauseMs = 500;
// Rounds wait for the table services when they are this many commits ahead.
constexpr int kMaxServiceBacklog = 25;

bool RewritesFiles(const ServiceResult& result) {
  return result.service == "compaction" || result.service == "clustering";
}

class BackgroundServices {
 public:
  explicit BackgroundServices(std::shared_ptr<TableHandle> table)
      : table_(std::move(table)),
        thread_([this](const std::stop_token& closing) { Work(closing); }) {}

  /// Returns what has been done since the last call.
  std::vector<ServiceResult> AfterCommit() {
    std::unique_lock lock(mutex_);
    ++backlog_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return backlog_ < kMaxServiceBacklog; });
    return std::exchange(done_, {});
  }

 private:
  // On closing, it still catches up, unless the runtime is stopped.
  void Work(const std::stop_token& closing) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, closing, [&] { return backlog_ > 0; })) {
      backlog_ = 0;
      changed_.notify_all();
      lock.unlock();
      // The next round meets, and reports, whatever keeps the table from loading.
      const auto results = GuardedResult([&]() -> Result<std::vector<ServiceResult>> {
                             const auto job = table_->runtime()->memory->CountJob();
                             PARKA_ASSIGN(const TableState target, table_->Load());
                             return RunAutomaticServices(target);
                           }).ValueOr(std::vector<ServiceResult>());
      if (std::ranges::any_of(results, RewritesFiles)) ReturnFreedMemory();
      lock.lock();
      done_.insert(done_.end(), results.begin(), results.end());
    }
  }

  const std::shared_ptr<TableHandle> table_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int backlog_ = 0;
  std::vector<ServiceResult> done_;
  std::jthread thread_;
};

}  // namespace

class Pipeline {
 public:
  explicit Pipeline(Blueprint plan) : plan_(std::move(plan)), runtime_(*plan_.table->runtime()) {
    plan_.table->LeaveSyncsTo(syncs_);
    // An earlier run may have left the catalog behind.
    syncs_->Add(plan_.table, {});
  }

  Result<RoundResult> RunRound(BackgroundServices* services) {
    const auto start = RoundClock::now();
    RoundResult result;
    // Until a table holds the checkpoint, a round without rows would leave the next where it began.
    for (int64_t lag = INT64_MAX, errors = 0;; lag = result.lag) {
      PARKA_ASSIGN(result, Attempt(services == nullptr));
      result.errors = errors += result.errors;
      if (services != nullptr || memory_.goes_on) syncs_->RunOrWarn(runtime_);
      if (memory_.goes_on) {
        PARKA_TRY(Report(result, start));
        result.lag = INT64_MAX;
        continue;
      }
      if (!memory_.uncommitted || result.lag == 0 || result.lag >= lag) break;
    }
    if (services != nullptr && !result.write.instant.empty())
      result.write.services = services->AfterCommit();
    PARKA_TRY(Report(result, start));
    if (services == nullptr) PARKA_TRY(syncs_->Run());
    return result;
  }

  Status Sync() const { return syncs_->Run(); }
  const Blueprint& plan() const { return plan_; }

 private:
  Status Report(RoundResult& result, RoundClock::time_point start) const {
    result.seconds = std::chrono::duration<double>(RoundClock::now() - start).count();
    return Guarded(
        [&] {
          if (plan_.options.on_round) plan_.options.on_round(result);
          return Status::OK();
        },
        ErrorKind::kInvalid);
  }

  Result<RoundResult> Attempt(bool runs_services) {
    for (int retries = 0;; ++retries) {
      RoundResult result;
      const Status status =
          Guarded([&] { return RunOneRound(plan_, memory_, runs_services).Value(&result); });
      if (status.ok()) return result;
      const bool source_failed =
          memory_.source_failed && Is(status, ErrorKind::kIo) && retries < plan_.source_retries;
      // A listed file may have been moved away since.
      const bool raced = plan_.options.continuous && retries < 3 &&
                         (Is(status, ErrorKind::kNotFound) || Is(status, ErrorKind::kConflict));
      if (!source_failed && !raced) return status;
      runtime_.Warn(status.message() + "; running the round again");
      PARKA_TRY(Pause(runtime_, source_failed ? plan_.retry_seconds * 1000 : kIdlePauseMs));
    }
  }

  const Blueprint plan_;
  const Runtime& runtime_;
  RoundMemory memory_;
  const std::shared_ptr<DueSyncs> syncs_ = std::make_shared<DueSyncs>();
};

namespace {

// The tables take turns, with the same options.
Status RunUntilStopped(const std::vector<std::shared_ptr<Pipeline>>& pipelines) {
  const Blueprint& plan = pipelines[0]->plan();
  std::deque<BackgroundServices> services;
  for (const auto& pipeline : pipelines) services.emplace_back(pipeline->plan().table);
  FreedMemoryTimer freed;
  for (int idle_rounds = 0;;) {
    bool is_idle = true;
    double seconds = 0;
    for (size_t i = 0; i < pipelines.size(); ++i) {
      PARKA_ASSIGN(const RoundResult result, pipelines[i]->RunRound(&services[i]));
      is_idle &= result.rows == 0 && result.errors == 0 &&
                 (result.lag == 0 || result.write.instant.empty());
      seconds += result.seconds;
    }
    idle_rounds = is_idle ? idle_rounds + 1 : 0;
    if (is_idle && idle_rounds == plan.options.max_idle_rounds) return Status::OK();
    freed.ReturnIfDue();
    const double interval = plan.options.min_interval_seconds;
    PARKA_TRY(Pause(*plan.table->runtime(), interval > 0
                                                ? static_cast<int64_t>(1000 * (interval - seconds))
                                            : is_idle ? kIdlePauseMs
                                                      : 0));
  }
}

}  // namespace

Result<Ingestion> Ingestion::Open(const IngestOptions& options) {
  Ingestion ingestion;
  PARKA_TRY(Guarded([&] {
    PARKA_ASSIGN(const IngestOptions watched, WithMetrics(options));
    PARKA_ASSIGN(std::vector<Blueprint> plans, Blueprint::DrawAll(watched));
    for (Blueprint& plan : plans)
      ingestion.pipelines_.push_back(std::make_shared<Pipeline>(std::move(plan)));
    return Status::OK();
  }));
  return ingestion;
}

Result<RoundResult> Ingestion::RunRound() {
  return GuardedResult([&]() -> Result<RoundResult> {
    RoundResult last;
    for (const auto& pipeline : pipelines_) PARKA_TRY(pipeline->RunRound(nullptr).Value(&last));
    return last;
  });
}

Status Ingestion::Run() {
  const Blueprint& plan = pipelines_[0]->plan();
  if (!plan.options.continuous) return RunRound().status();
  return Guarded([&] {
    const Status status = RunUntilStopped(pipelines_);
    // A signal also breaks whatever it meets, and nothing of that round is committed.
    const bool was_stopped =
        plan.table->runtime()->stop.IsStopRequested() && !Is(status, ErrorKind::kOutcomeUnknown);
    if (!was_stopped) PARKA_TRY(status);
    Status synced;
    for (const auto& pipeline : pipelines_) synced &= pipeline->Sync();
    return synced;
  });
}

}  // namespace parka
