#include "storage/lease.h"

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <set>

namespace parka {
namespace {

constexpr size_t kMaxRecordBytes = 4096;
constexpr int kChangeAttempts = 3;
constexpr int64_t kFreshLeaseMs = 10'000;
constexpr int64_t kJustProvenMs = 1'000;

// Leases that this process dropped but could not release. It need not wait for those itself.
class AbandonedLeases {
 public:
  static AbandonedLeases& Get() {
    static auto* const leases = new AbandonedLeases;  // Outlives leases that end during exit.
    return *leases;
  }

  void Set(const std::string& path, const std::string& owner, bool abandoned) {
    const std::scoped_lock guard(mutex_);
    if (abandoned) {
      leases_.emplace(path, owner);
    } else {
      leases_.erase({path, owner});
    }
  }

  bool Has(const std::string& path, const std::string& owner) {
    const std::scoped_lock guard(mutex_);
    return leases_.contains({path, owner});
  }

 private:
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> leases_;
};

}  // namespace

std::optional<LeaseRecord> LeaseRecord::Parse(std::string_view content) {
  if (content.size() > kMaxRecordBytes) return std::nullopt;
  auto json = nlohmann::json::parse(content, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || !json["expired"].is_boolean() ||
      !json["validUntil"].is_number_integer() || !json["owner"].is_string()) {
    return std::nullopt;
  }
  return LeaseRecord{json["expired"].get<bool>(), json["validUntil"].get<int64_t>(),
                     json["owner"].get<std::string>()};
}

std::string LeaseRecord::ToJson() const {
  return nlohmann::json{{"expired", expired}, {"validUntil", valid_until_ms}, {"owner", owner}}
      .dump();
}

bool LeaseIsOver(const Storage& storage, const std::string& path, const LeaseRecord& record,
                 Host& host, int64_t grace_ms) {
  if (record.expired || host.NowMs() - grace_ms > record.valid_until_ms) return true;
  const size_t at = record.owner.find('@');
  if (at == std::string::npos) return false;
  const std::string stamp = record.owner.substr(at + 1);
  if (host.Probe(stamp) == Liveness::kDead) return true;
  return AbandonedLeases::Get().Has(storage.PathOf(path), record.owner) &&
         stamp == host.ProcessStamp();
}

Lease::Lease(StoragePtr storage, std::shared_ptr<Host> host, LeaseTerms terms)
    : storage_(std::move(storage)), host_(std::move(host)), terms_(std::move(terms)) {
  record_.owner = fmt::format("{}@{}", host_->NewUuid(), host_->ProcessStamp());
  proven_ms_ = host_->NowMs();
  record_.valid_until_ms = proven_ms_ + terms_.validity_ms;
}

Result<std::unique_ptr<Lease>> Lease::Take(StoragePtr storage, std::shared_ptr<Host> host,
                                           LeaseTerms terms, std::optional<std::string> replaces) {
  std::unique_ptr<Lease> lease(new Lease(std::move(storage), std::move(host), std::move(terms)));
  PARKA_TRY(lease->Claim(replaces));
  lease->renewer_ = std::thread(&Lease::RenewUntilStopped, lease.get());
  return lease;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the JSON parser is called in its non-throwing mode.
Lease::~Lease() { Release(); }

std::string Lease::Release() {
  {
    const std::scoped_lock guard(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  if (renewer_.joinable()) renewer_.join();
  if (!maybe_held_) return "";
  record_.expired = true;
  const Status released =
      Guarded([&] { return Change(keeps_file_ ? std::optional(record_) : std::nullopt); });
  if (!released.ok() && maybe_held_) {
    AbandonedLeases::Get().Set(storage_->PathOf(terms_.path), record_.owner, true);
  }
  maybe_held_ = false;
  return released.ok() && keeps_file_ ? version_ : "";
}

// A read proves as much as a write, costs less, and is free of GCS's limit on writes to one name.
Status Lease::Confirm() {
  const std::scoped_lock guard(mutex_);
  const int64_t asked_ms = host_->NowMs();
  const auto is_fresh = [&] {
    return IsWithin(kFreshLeaseMs, record_.valid_until_ms - terms_.validity_ms);
  };
  const bool is_held = lost_.ok() && is_fresh() && RefreshVersion().ValueOr(false);
  if (!is_held || !is_fresh()) PARKA_TRY(Extend());
  proven_ms_ = asked_ms;
  return Status::OK();
}

bool Lease::IsJustProven() {
  const std::scoped_lock guard(mutex_);
  return terms_.keeps_file && lost_.ok() && IsWithin(kJustProvenMs, proven_ms_);
}

bool Lease::IsWithin(int64_t most_ms, int64_t since_ms) const {
  const int64_t age_ms = host_->NowMs() - since_ms;
  return age_ms >= 0 && age_ms < std::min(most_ms, terms_.validity_ms / 10);
}

Status Lease::Claim(const std::optional<std::string>& replaces) {
  // A seeded host repeats its ids.
  AbandonedLeases::Get().Set(storage_->PathOf(terms_.path), record_.owner, false);
  const std::string content = record_.ToJson();
  const auto written = replaces ? storage_->PutIfMatch(terms_.path, content, *replaces)
                                : storage_->PutIfAbsent(terms_.path, content, terms_.durability);
  if (Is(written.status(), ErrorKind::kAlreadyExists) ||
      Is(written.status(), ErrorKind::kConflict)) {
    return Conflict("another writer took {}", storage_->PathOf(terms_.path));
  }
  maybe_held_ = true;
  if (written.ok()) {
    version_ = *written;
    return Status::OK();
  }
  return RefreshVersion().ValueOr(false) ? Status::OK() : written.status();
}

Status Lease::Extend() {
  PARKA_TRY(CheckNotLapsed());
  LeaseRecord next = record_;
  next.valid_until_ms = host_->NowMs() + terms_.validity_ms;
  PARKA_TRY(Change(next));
  // The write itself may have stalled past the old deadline.
  PARKA_TRY(CheckNotLapsed());
  record_ = std::move(next);
  if (host_->NowMs() > record_.valid_until_ms) {
    return Conflict("the lease on {} ran out while it was being renewed",
                    storage_->PathOf(terms_.path));
  }
  return Status::OK();
}

// Replaces the file, or deletes it, as long as it is this holder's. A write that reported failure
// may have landed and changed the version, so after a failure the owner in the file decides.
Status Lease::Change(const std::optional<LeaseRecord>& record) {
  Status status;
  for (int attempt = 0; attempt < kChangeAttempts; ++attempt) {
    if (version_.empty()) {
      status = IoError("the state of {} is unknown", storage_->PathOf(terms_.path));
    } else if (record) {
      status = storage_->PutIfMatch(terms_.path, record->ToJson(), version_).Value(&version_);
    } else {
      status = storage_->DeleteIfMatch(terms_.path, version_);
    }
    if (status.ok()) return status;
    PARKA_ASSIGN(const bool held, RefreshVersion());
    if (!held) return lost_;
  }
  return status;
}

// Whether the file is still this holder's.
Result<bool> Lease::RefreshVersion() {
  PARKA_ASSIGN(const auto file, storage_->ReadIfPresent(terms_.path));
  const auto found = file ? LeaseRecord::Parse(file->content) : std::nullopt;
  if (found && found->owner == record_.owner && !found->expired) {
    version_ = file->version;
    return true;
  }
  maybe_held_ = false;
  lost_ = Conflict("this writer lost {}: another writer {} it", storage_->PathOf(terms_.path),
                   file ? "took" : "deleted");
  return false;
}

Status Lease::CheckNotLapsed() {
  // Gives up early, because the clock of whoever judges the lease may be ahead.
  const int64_t margin_ms = std::min(kClockDriftMs, terms_.validity_ms / 10);
  if (lost_.ok() && terms_.lapse_is_final && host_->NowMs() > record_.valid_until_ms - margin_ms) {
    lost_ = Conflict("this writer lost {}: it was not renewed within {} ms",
                     storage_->PathOf(terms_.path), terms_.validity_ms);
  }
  return lost_;
}

// Waits in real time but asks the host whether a renewal is due, so that it makes no storage call
// while a substituted clock stands still.
void Lease::RenewUntilStopped() {
  const int64_t interval_ms = std::min(terms_.renew_interval_ms, terms_.validity_ms / 2);
  std::unique_lock guard(mutex_);
  int64_t wait_ms = interval_ms;
  while (lost_.ok() && !wake_.wait_for(guard, std::chrono::milliseconds(wait_ms + 1),
                                       [this] { return stopping_; })) {
    const int64_t renewed_ms = record_.valid_until_ms - terms_.validity_ms;
    const bool renewed = host_->NowMs() - renewed_ms >= interval_ms && Extend().ok();
    wait_ms = renewed ? interval_ms : interval_ms / 10;
  }
}

}  // namespace parka
