#include "txn/locked_timeline.h"

#include <chrono>

#include "metadata/index_catalog.h"
#include "metadata_write/index_builder.h"
#include "storage/background.h"
#include "storage/heartbeat.h"
#include "timeline/deferred_files.h"
#include "timeline/markers.h"

namespace parka {
namespace {

// It names the last write that took precedence, and means nothing once that has ended.
constexpr const char* kPrecedencePath = ".hoodie/.aux/.precedence";
// Times made within one millisecond run ahead of the clock. A longer lead comes from another
// machine's wrong clock, and is not waited for.
constexpr int64_t kLongestLeadMs = 100;

bool GoesByOneClock(const TableState& target) {
  return target.storage().traits().has_one_clock && !target.settings.Has(kClockSkewSetting);
}

// In an object store that is the lock, which the caller has just taken.
Result<std::optional<VersionedFile>> JustWrittenFile(Storage& storage) {
  constexpr const char* kProbe = ".hoodie/.aux/.clock";
  if (!storage.traits().has_safe_lock_files) return storage.ReadIfPresent(kStorageLockPath);
  PARKA_TRY(storage.Put(kProbe, "", Durability::kUnsynced));
  PARKA_ASSIGN(auto probe, storage.ReadIfPresent(kProbe));
  PARKA_TRY(storage.Delete(kProbe, Durability::kUnsynced));
  return probe;
}

// One commit from a clock that is far ahead would hold the timeline in the future, and Hudi would
// lose what it commits until then. A clock that agrees with the last commit's needs no check.
Status CheckClock(const TableState& target, const std::string& latest_time) {
  constexpr const char* kTolerance = "parka.clock.tolerance.seconds";
  Host& host = *target.runtime().host;
  const auto seconds_off = [&](int64_t ms) { return std::abs(host.NowMs() - ms) / 1000; };
  const int64_t tolerance = target.settings.Integer(kTolerance);
  if (seconds_off(ParseInstantTime(latest_time, target.config().zone).value_or(0)) <= tolerance) {
    return Status::OK();
  }
  Storage& storage = target.storage();
  PARKA_ASSIGN(const auto probe, JustWrittenFile(storage));
  if (!probe || seconds_off(probe->modified_ms) <= tolerance) return Status::OK();
  return Invalid(
      "this machine's clock is {} s {} that of {}; set it right, or if storage's clock is the "
      "wrong "
      "one, raise {}",
      seconds_off(probe->modified_ms), host.NowMs() > probe->modified_ms ? "ahead of" : "behind",
      storage.root(), kTolerance);
}

}  // namespace

Result<bool> IsRunning(const TableState& target, const std::string& instant) {
  return IsWriterAlive(target.storage(), *target.runtime().host, instant,
                       HeartbeatPolicyOf(target.settings));
}

Status CheckNoPrecedence(const TableState& target, const Timeline& timeline, std::string_view own) {
  std::vector<Instant> others = timeline.Pending();
  std::erase_if(others,
                [&](const Instant& one) { return !one.is_write() || one.requested == own; });
  if (others.empty()) return Status::OK();
  PARKA_ASSIGN(const auto file, target.storage().ReadIfPresent(kPrecedencePath));
  if (!file || std::ranges::count(others, file->content, &Instant::requested) == 0)
    return Status::OK();
  PARKA_ASSIGN(const bool runs, IsRunning(target, file->content));
  return runs ? Conflict("waited for the lock, at which write {} has precedence", file->content)
              : Status::OK();
}

Status LockedTimeline::GivePrecedence(const std::string& instant) {
  return target_.storage().Put(kPrecedencePath, instant, Durability::kUnsynced);
}

Result<LockPtr> LockedTimeline::Acquire(const TableState& target, std::string_view own,
                                        const std::string& left_at) {
  return Await(
      target, [&](const Timeline& now) { return CheckNoPrecedence(target, now, own); }, own,
      left_at);
}

Result<LockPtr> LockedTimeline::AcquireWhen(
    const TableState& target, const std::function<Status(const Timeline&)>& obstacle) {
  return Await(target, obstacle, "", "");
}

Result<LockPtr> LockedTimeline::Await(const TableState& target,
                                      const std::function<Status(const Timeline&)>& obstacle,
                                      std::string_view own, std::string left_at) {
  constexpr int64_t kLongestWaitMs = 600'000;
  PARKA_TRY(CheckVersionIsWritable(target.config(), target.storage()));
  Host& host = *target.runtime().host;
  const auto given = ParseInt(Lookup(target.settings.given(), "hoodie.write.lock.wait_time_ms"));
  const int64_t start = host.NowMs();
  auto locked = std::make_unique<LockedTimeline>();
  locked->target_ = target;
  while (true) {
    PARKA_TRY(locked->Lock(own, left_at));
    Status way = obstacle ? obstacle(locked->timeline_) : Status::OK();
    if (way.ok()) return locked;
    // Whoever is in the way needs the lock to finish.
    left_at = locked->Release();
    for (; !way.ok(); way = obstacle(locked->timeline_)) {
      const int64_t waited = host.NowMs() - start;
      if (!Is(way, ErrorKind::kConflict) || waited >= given.value_or(kLongestWaitMs)) return way;
      PARKA_TRY(target.runtime().CheckStop());
      host.SleepMs(std::clamp<int64_t>(waited / 8, 2, 250));
    }
  }
}

Status LockedTimeline::Lock(std::string_view own, const std::string& left_at) {
  PARKA_ASSIGN(lock_, AcquireTableLock(target_.meta->shared_storage(), target_.settings.given(),
                                       target_.runtime().host, target_.runtime().stop, left_at));
  if (target_.storage().traits().has_slow_requests) ReadGuardedFiles(own);
  const auto list = [&] {
    // No longer than this, or the lock would be confirmed from it.
    const ReadAhead for_clock(target_.meta->shared_storage(),
                              std::vector<std::string>(own.empty() ? 1 : 0, kStorageLockPath));
    PARKA_TRY(ListTimeline());
    return CheckClock(target_, latest_time_);
  };
  if (target_.config().version.derives_metadata_times()) return list();
  // The metadata table's times come from the same series, even if this machine's clock is behind.
  std::string latest;
  const auto step = [&](size_t i) {
    if (i == 0) return list();
    const MetaClientPtr indexes = MetadataClientOf(*target_.meta);
    return Timeline::LatestTime(indexes->storage(), indexes->config()).Value(&latest);
  };
  if (WorksDuringSyncs(target_.storage(), target_.runtime())) {
    PARKA_TRY(target_.runtime().executor->Run(2, step));
  } else {
    for (const size_t i : {0, 1}) PARKA_TRY(step(i));
  }
  latest_time_ = std::max(latest_time_, latest);
  return Status::OK();
}

// No other writer changes what the lock guards, so one round of requests serves all the steps that
// follow: those that commit `own`, or without it those that begin an instant.
void LockedTimeline::ReadGuardedFiles(std::string_view own) {
  const TableConfig& config = target_.config();
  const std::set<std::string> indexes = IndexCatalog::ListedIn(config).All();
  std::vector<std::string> files = IndexCatalog::FilesToLoad(target_.storage(), config);
  files.emplace_back(kPropertiesPath);
  std::vector<std::string> folders;
  if (!config.version.derives_metadata_times() || (!own.empty() && !indexes.empty())) {
    folders.push_back(JoinPath(kMetadataFolder, MetadataConfigFor(config).timeline_folder));
  }
  if (own.empty()) {
    folders.insert(folders.end(), {kMarkerRoot, kHeartbeatFolder});
  } else {
    files.insert(files.end(), {kSettingsPath, HeartbeatPath(std::string(own))});
    if (!indexes.empty()) files.push_back(JoinPath(kMetadataFolder, kPropertiesPath));
    for (const std::string& index : indexes) folders.push_back(JoinPath(kMetadataFolder, index));
  }
  guarded_files_.emplace(target_.meta->shared_storage(), files, folders);
}

// Hudi trusts its clock alone, so the times must be in its past when it gets the lock. The work
// under the lock counts towards that.
std::string LockedTimeline::Release() {
  guarded_files_.reset();
  if (!lock_) return "";
  Host& host = *target_.runtime().host;
  const int64_t left_ms = times_pass_ms_ - host.NowMs();
  if (left_ms > 0) host.SleepMs(std::min(left_ms, ClockSkewMs(target_) + kLongestLeadMs));
  return std::exchange(lock_, nullptr)->Release();
}

std::future<Result<std::string>> LockedTimeline::ReleaseSoon(LockPtr locked, bool builds_indexes) {
  locked->guarded_files_.reset();
  auto released =
      InBackground([held = std::move(locked), builds_indexes]() mutable -> Result<std::string> {
        const LockPtr locked = std::move(held);
        if (builds_indexes) PARKA_TRY(locked->BuildIndexes());
        return locked->Release();
      });
  // Without a thread for it, the lock would be kept until it is next wanted.
  if (released.wait_for(std::chrono::seconds(0)) == std::future_status::deferred) released.wait();
  return released;
}

Status LockedTimeline::Reload() {
  guarded_files_.reset();
  return ListTimeline();
}

Status LockedTimeline::ListTimeline() {
  PARKA_ASSIGN(timeline_, Timeline::List(target_.storage(), target_.config()));
  latest_time_ = std::max(latest_time_, timeline_.latest_time());
  return Status::OK();
}

Result<TableSettings> LockedTimeline::ConfirmSettings() const {
  PARKA_ASSIGN(TableSettings now, LoadTableSettings(target_.storage(), target_.config()));
  if (now.values == target_.stored.values) return now;
  return Conflict("another writer changed the table's settings");
}

IndexLock LockedTimeline::ForIndexes() {
  return {target_, timeline_, [this] { return NewTime(); },
          [this] { return lock_->ConfirmRecently(); }};
}

Status LockedTimeline::BuildIndexes() { return parka::BuildIndexes(ForIndexes()).status(); }

int64_t ClockSkewMs(const TableState& target) {
  return GoesByOneClock(target) ? 1 : target.settings.Integer(kClockSkewSetting);
}

// Any reading of the clock since the lock was taken follows the times of earlier holders. Hudi
// reads it and then sleeps for the skew; one that is already as old needs no sleep.
std::string LockedTimeline::NewTime() {
  const TimelineZone& zone = target_.config().zone;
  const int64_t skew_ms = ClockSkewMs(target_);
  const int64_t now_ms = target_.runtime().host->NowMs();
  int64_t time_ms = std::min(now_ms, std::max(lock_->taken_ms, now_ms - skew_ms));
  if (std::string time = FormatInstantTime(time_ms, zone); time > latest_time_) {
    latest_time_ = std::move(time);
  } else {
    latest_time_ = NextInstantTime(latest_time_);
    const int64_t next_ms = ParseInstantTime(latest_time_, zone).value_or(0);
    time_ms = next_ms >= time_ms && next_ms <= now_ms + kLongestLeadMs ? next_ms : now_ms;
  }
  times_pass_ms_ = std::max(times_pass_ms_, time_ms + skew_ms);
  return latest_time_;
}

Result<Instant> LockedTimeline::Request(Action action, std::string_view plan) {
  const Instant instant{.requested = NewTime(), .action = action};
  PARKA_TRY(lock_->ConfirmRecently());
  PARKA_TRY(target_.meta->Publish(instant, plan));
  return instant;
}

Result<Instant> LockedTimeline::Complete(Instant instant, std::string_view content) {
  instant.state = State::kCompleted;
  instant.completion_in_name = target_.config().version.has_completion_times();
  instant.completed = instant.completion_in_name ? NewTime() : instant.requested;
  PARKA_TRY(Confirm());
  const Status published = target_.meta->Publish(instant, content);
  if (published.ok()) return instant;

  Storage& storage = target_.storage();
  const auto found = storage.Read(target_.meta->PathOf(instant, State::kCompleted));
  if (found.ok() && found->content == content) return instant;
  if (!storage.traits().may_land_late && Is(found.status(), ErrorKind::kNotFound)) return published;
  return OutcomeUnknown(
      "cannot tell whether {} {} completed; look at `parka timeline` before "
      "trying again: {}",
      ActionName(instant.action), instant.requested, published.message());
}

Status MarkInflight(const MetaClient& meta, Instant& instant, std::string_view content) {
  if (instant.state != State::kRequested) return Status::OK();
  instant.state = State::kInflight;
  const Status status = meta.Publish(instant, content);
  return Is(status, ErrorKind::kAlreadyExists) ? Status::OK() : status;
}

Status DeleteInstantFile(const MetaClient& meta, const Instant& instant, State state) {
  return meta.storage().Delete(meta.PathOf(instant, state), Durability::kSynced);
}

Status CheckWritable(const Snapshot& snapshot) {
  const TableConfig& config = snapshot.meta().config();
  PARKA_TRY(CheckVersionIsWritable(config, snapshot.meta().storage()));
  PARKA_ASSIGN(const IndexCatalog indexes, IndexCatalog::Load(snapshot.meta().storage(), config));
  return CheckMaintainable(snapshot.meta(), snapshot.timeline(), indexes);
}

}  // namespace parka
