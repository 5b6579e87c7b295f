#include "storage/table_lock.h"

#include <algorithm>
#include <filesystem>

#include "storage/read_ahead.h"

namespace parka {
namespace {

constexpr std::string_view kLockPrefix = "hoodie.write.lock.";
constexpr int64_t kLongestPollMs = 250;

struct LockPlan {
  StoragePtr storage;
  LeaseTerms terms;
  /// The age at which a file-system lock of Hudi's may be broken; 0 for never.
  int64_t hudi_expiry_ms = 0;
  int64_t wait_ms = 0;
};

std::string LockSetting(const StringMap& settings, std::string_view name) {
  return std::string(Trim(Lookup(settings, fmt::format("{}{}", kLockPrefix, name))));
}

Result<int64_t> LockNumber(const StringMap& settings, std::string_view name, int64_t fallback,
                           int64_t least) {
  constexpr int64_t kMost = INT32_MAX;
  const std::string text = LockSetting(settings, name);
  if (text.empty()) return fallback;
  const auto number = ParseInt(text);
  if (!number || *number < least || *number > kMost) {
    return Invalid("{}{} must be a whole number from {} to {}, not '{}'", kLockPrefix, name, least,
                   kMost, text);
  }
  return *number;
}

Result<bool> UsesStorageBasedLock(const Storage& storage, const StringMap& settings) {
  const std::string provider = LockSetting(settings, "provider");
  const std::string name = provider.substr(provider.rfind('.') + 1);
  // The default lock excludes all that the in-process one would.
  if (name.empty() || name == "InProcessLockProvider") return !storage.traits().has_safe_lock_files;
  if (name == "StorageBasedLockProvider") return true;
  if (name == "FileSystemBasedLockProvider") return false;
  return Unsupported(
      "{}provider={} is not supported; set every writer to FileSystemBasedLockProvider on disk or "
      "StorageBasedLockProvider in an object store",
      kLockPrefix, provider);
}

Status PlaceFileSystemLock(const StringMap& settings, LockPlan& plan) {
  const std::string folder = LockSetting(settings, "filesystem.path");
  if (folder.empty()) {
    plan.terms.path = ".hoodie/lock";
  } else if (const auto inside = plan.storage->RelativePath(folder)) {
    plan.terms.path = JoinPath(*inside, "lock");
  } else {
    PARKA_ASSIGN(plan.storage, OpenStorage(folder));
    plan.terms.path = "lock";
  }
  if (!plan.storage->traits().has_safe_lock_files) {
    return Unsupported(
        "FileSystemBasedLockProvider is not safe on {}; use StorageBasedLockProvider",
        plan.storage->root());
  }
  PARKA_ASSIGN(const int64_t minutes, LockNumber(settings, "filesystem.expire", 0, 0));
  plan.hudi_expiry_ms = minutes * 60'000;
  return Status::OK();
}

Result<LockPlan> PlanLock(const StoragePtr& storage, const StringMap& settings) {
  LockPlan plan{.storage = storage};
  PARKA_ASSIGN(plan.terms.keeps_file, UsesStorageBasedLock(*storage, settings));
  if (plan.terms.keeps_file) {
    plan.terms.path = kStorageLockPath;
  } else {
    PARKA_TRY(PlaceFileSystemLock(settings, plan));
  }
  PARKA_ASSIGN(const int64_t validity,
               LockNumber(settings, "storage.validity.timeout.secs", 300, 1));
  PARKA_ASSIGN(const int64_t old_name, LockNumber(settings, "storage.heartbeat.poll.secs", 30, 1));
  PARKA_ASSIGN(const int64_t renewal,
               LockNumber(settings, "storage.renew.interval.secs", old_name, 1));
  plan.terms.validity_ms = validity * 1000;
  plan.terms.renew_interval_ms = renewal * 1000;

  // Ten minutes by default, which outlasts the lease of a writer that died elsewhere.
  const bool wait_given = !LockSetting(settings, "wait_time_ms").empty();
  PARKA_ASSIGN(const int64_t attempt_ms, LockNumber(settings, "wait_time_ms", 60'000, 0));
  PARKA_ASSIGN(const int64_t retries,
               LockNumber(settings, "client.num_retries", wait_given ? 0 : 9, 0));
  plan.wait_ms = attempt_ms * (retries + 1);
  return plan;
}

bool IsSameFile(const LockPlan& a, const LockPlan& b) {
  const std::string first = a.storage->PathOf(a.terms.path);
  const std::string second = b.storage->PathOf(b.terms.path);
  std::error_code ignored;
  return first == second || std::filesystem::equivalent(first, second, ignored);
}

// Says who holds the lock in `file`, as kConflict. OK if it may be taken.
Status CheckLockIsFree(const LockPlan& plan, const VersionedFile& file, Host& host) {
  if (const auto record = LeaseRecord::Parse(file.content)) {
    if (LeaseIsOver(*plan.storage, plan.terms.path, *record, host, kClockDriftMs)) {
      return Status::OK();
    }
    return Conflict("it is held by {}", record->owner);
  }
  const int64_t age_ms = host.NowMs() - file.modified_ms;
  // Holders describe themselves at once. A blank file is what a crash or a power cut leaves.
  if (file.content.find_first_not_of('\0') == std::string::npos) {
    return age_ms > plan.terms.validity_ms ? Status::OK() : Conflict("its holder left no name");
  }
  if (plan.terms.keeps_file) {
    return Corrupt("{} is damaged: it is not a lock record. Delete it when no writer is running",
                   plan.storage->PathOf(plan.terms.path));
  }
  if (plan.hudi_expiry_ms > 0 && age_ms > plan.hudi_expiry_ms) return Status::OK();
  return Conflict(
      "a Hudi writer has held it for {} s. If that writer is dead, delete the file or set "
      "{}filesystem.expire",
      std::max<int64_t>(age_ms, 0) / 1000, kLockPrefix);
}

Status TakeLock(const LockPlan& plan, const std::shared_ptr<Host>& host,
                const std::optional<std::string>& replaces, TableLock& lock) {
  lock.taken_ms = host->NowMs();
  PARKA_ASSIGN(auto lease, Lease::Take(plan.storage, host, plan.terms, replaces));
  lock.leases.push_back(std::move(lease));
  return Status::OK();
}

Status TryLock(const LockPlan& plan, const std::shared_ptr<Host>& host, TableLock& lock) {
  PARKA_ASSIGN(const auto file, plan.storage->ReadIfPresent(plan.terms.path));
  if (!file) return TakeLock(plan, host, std::nullopt, lock);
  PARKA_TRY(CheckLockIsFree(plan, *file, *host));
  return TakeLock(plan, host, file->version, lock);
}

Status WaitForLock(const LockPlan& plan, const std::shared_ptr<Host>& host,
                   const arrow::StopToken& stop, TableLock& lock) {
  const std::string path = plan.storage->PathOf(plan.terms.path);
  const int64_t start_ms = host->NowMs();
  while (true) {
    const Status taken = TryLock(plan, host, lock);
    if (!Is(taken, ErrorKind::kConflict)) return taken;
    if (stop.IsStopRequested()) return Cancelled("stopped while waiting for the lock {}", path);
    const int64_t waited_ms = host->NowMs() - start_ms;
    if (waited_ms >= plan.wait_ms) {
      return Annotate(taken, fmt::format("waited {} ms for the lock {}", plan.wait_ms, path));
    }
    // Most holders are done within milliseconds. The jitter keeps waiters out of step.
    const auto longest_ms = std::clamp<int64_t>(waited_ms / 8, 2, kLongestPollMs);
    const auto jitter_ms = static_cast<int64_t>(host->Random() % (longest_ms / 2 + 1));
    host->SleepMs(std::min(longest_ms - jitter_ms, plan.wait_ms - waited_ms));
  }
}

}  // namespace

Result<std::unique_ptr<TableLock>> AcquireTableLock(const StoragePtr& storage,
                                                    const StringMap& settings,
                                                    const std::shared_ptr<Host>& host,
                                                    const arrow::StopToken& stop,
                                                    const std::string& left_at) {
  PARKA_ASSIGN(const LockPlan named, PlanLock(storage, settings));
  PARKA_TRY(storage->CheckConditionalWrites());
  // The default lock comes first in any case, so that writers with different settings exclude
  // each other too.
  StringMap defaults = settings;
  for (const char* name : {"provider", "filesystem.path"}) {
    defaults.erase(fmt::format("{}{}", kLockPrefix, name));
  }
  PARKA_ASSIGN(const LockPlan usual, PlanLock(storage, defaults));
  auto lock = std::make_unique<TableLock>();
  // What is known from before may be out of date, which the conditional write then shows.
  const auto known = ReadAhead::FileAt(storage->PathOf(usual.terms.path));
  ReadAhead::Discard();
  const bool was_free = known && known->ok() && CheckLockIsFree(usual, **known, *host).ok();
  const bool was_missing = known && Is(known->status(), ErrorKind::kNotFound);
  if (was_free || was_missing || !left_at.empty()) {
    std::optional<std::string> replaces;
    if (was_free || !left_at.empty()) replaces = was_free ? (*known)->version : left_at;
    const Status taken = TakeLock(usual, host, replaces, *lock);
    if (!Is(taken, ErrorKind::kConflict)) PARKA_TRY(taken);
  }
  if (lock->leases.empty()) PARKA_TRY(WaitForLock(usual, host, stop, *lock));
  if (!IsSameFile(named, usual)) PARKA_TRY(WaitForLock(named, host, stop, *lock));
  return lock;
}

}  // namespace parka
