#include "txn/locked_timeline.h"

#include "metadata/index_catalog.h"
#include "metadata_write/index_builder.h"
#include "storage/heartbeat.h"

namespace parka {
namespace {

// It names the last write that took precedence, and means nothing once that has ended.
constexpr const char* kPrecedencePath = ".hoodie/.aux/.precedence";

bool GoesByOneClock(const TableState& target) {
  return target.storage().traits().has_one_clock && !target.settings.Has(kClockSkewSetting);
}

// Times made within one millisecond run ahead of the clock. A long lead comes from another
// machine's wrong clock, and is not waited for.
int64_t LeadMs(const std::string& time, const TableState& target) {
  constexpr int64_t kLongestLeadMs = 100;
  const int64_t lead =
      ParseInstantTime(time, target.config().zone).value_or(0) - target.runtime().host->NowMs();
  return lead > 0 && lead <= kLongestLeadMs ? lead : 0;
}

// One commit from a clock that is far ahead would hold the timeline in the future, and Hudi would
// lose what it commits until then. A clock that agrees with the last commit's needs no check.
Status CheckClock(const TableState& target, const std::string& latest_time) {
  constexpr const char* kTolerance = "parka.clock.tolerance.seconds";
  constexpr const char* kProbe = ".hoodie/.aux/.clock";
  Host& host = *target.runtime().host;
  const auto seconds_off = [&](int64_t ms) { return std::abs(host.NowMs() - ms) / 1000; };
  const int64_t tolerance = target.settings.Integer(kTolerance);
  if (seconds_off(ParseInstantTime(latest_time, target.config().zone).value_or(0)) <= tolerance) {
    return Status::OK();
  }
  Storage& storage = target.storage();
  PARKA_TRY(storage.Put(kProbe, "", Durability::kUnsynced));
  PARKA_ASSIGN(const auto probe, storage.Stat(kProbe));
  PARKA_TRY(storage.Delete(kProbe, Durability::kUnsynced));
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

Result<LockPtr> LockedTimeline::Acquire(const TableState& target, std::string_view own) {
  return AcquireWhen(target,
                     [&](const Timeline& now) { return CheckNoPrecedence(target, now, own); });
}

Result<LockPtr> LockedTimeline::AcquireWhen(
    const TableState& target, const std::function<Status(const Timeline&)>& obstacle) {
  constexpr int64_t kLongestWaitMs = 600'000;
  PARKA_TRY(CheckVersionIsWritable(target.config(), target.storage()));
  Host& host = *target.runtime().host;
  const auto given = ParseInt(Lookup(target.settings.given(), "hoodie.write.lock.wait_time_ms"));
  const int64_t start = host.NowMs();
  auto locked = std::make_unique<LockedTimeline>();
  locked->target_ = target;
  while (true) {
    PARKA_TRY(locked->Lock());
    Status way = obstacle ? obstacle(locked->timeline_) : Status::OK();
    if (way.ok()) return locked;
    // Whoever is in the way needs the lock to finish.
    locked->lock_.reset();
    for (; !way.ok(); way = obstacle(locked->timeline_)) {
      const int64_t waited = host.NowMs() - start;
      if (!Is(way, ErrorKind::kConflict) || waited >= given.value_or(kLongestWaitMs)) return way;
      PARKA_TRY(target.runtime().CheckStop());
      host.SleepMs(std::clamp<int64_t>(waited / 8, 2, 250));
    }
  }
}

Status LockedTimeline::Lock() {
  PARKA_ASSIGN(lock_, AcquireTableLock(target_.meta->shared_storage(), target_.settings.given(),
                                       target_.runtime().host, target_.runtime().stop));
  PARKA_TRY(Reload());
  PARKA_TRY(CheckClock(target_, latest_time_));
  if (target_.config().version.derives_metadata_times()) return Status::OK();
  // The metadata table's times come from the same series, even if this machine's clock is behind.
  const MetaClientPtr indexes = MetadataClientOf(*target_.meta);
  PARKA_ASSIGN(const Timeline own, Timeline::List(indexes->storage(), indexes->config()));
  latest_time_ = std::max(latest_time_, own.latest_time());
  return Status::OK();
}

Status LockedTimeline::Reload() {
  PARKA_ASSIGN(timeline_, Timeline::List(target_.storage(), target_.config()));
  latest_time_ = std::max(latest_time_, timeline_.latest_time());
  return Status::OK();
}

Result<TableSettings> LockedTimeline::ConfirmSettings() const {
  PARKA_ASSIGN(TableSettings now, LoadTableSettings(target_.storage(), target_.config()));
  if (now.values == target_.stored.values) return now;
  return Conflict("another writer changed the table's settings");
}

std::string LockedTimeline::NextTime() {
  const std::string now = FormatInstantTime(target_.runtime().host->NowMs(), target_.config().zone);
  return latest_time_ = now > latest_time_ ? now : NextInstantTime(latest_time_);
}

IndexLock LockedTimeline::ForIndexes() {
  return {target_, timeline_, [this] { return NextTime(); }, [this] { return Confirm(); }};
}

Status LockedTimeline::BuildIndexes() {
  PARKA_ASSIGN(const bool built, parka::BuildIndexes(ForIndexes()));
  if (built) NewTime();
  return Status::OK();
}

int64_t ClockSkewMs(const TableState& target) {
  return GoesByOneClock(target) ? 1 : target.settings.Integer(kClockSkewSetting);
}

std::string LockedTimeline::NewTime() {
  NextTime();
  // Hudi trusts its clock alone, so this time must be in its past before the lock is released.
  const int64_t lead = GoesByOneClock(target_) ? LeadMs(latest_time_, target_) : 0;
  target_.runtime().host->SleepMs(ClockSkewMs(target_) + lead);
  return latest_time_;
}

Result<Instant> LockedTimeline::Request(Action action, std::string_view plan) {
  const Instant instant{.requested = NewTime(), .action = action};
  PARKA_TRY(Confirm());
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
