#include "storage/heartbeat.h"

namespace parka {
namespace {

Result<int64_t> AllowedSilenceMs(HeartbeatPolicy policy) {
  constexpr int64_t kMaxIntervalMs = 86'400'000;
  constexpr int64_t kMaxMisses = 10'000;
  if (policy.interval_ms < 1 || policy.interval_ms > kMaxIntervalMs) {
    return Invalid("hoodie.client.heartbeat.interval_in_ms must be from 1 to {}, not {}",
                   kMaxIntervalMs, policy.interval_ms);
  }
  if (policy.tolerable_misses < 1 || policy.tolerable_misses > kMaxMisses) {
    return Invalid("hoodie.client.heartbeat.tolerable.misses must be from 1 to {}, not {}",
                   kMaxMisses, policy.tolerable_misses);
  }
  return policy.interval_ms * policy.tolerable_misses;
}

// A parka writer is judged by the deadline that it keeps itself, whatever the judge's policy.
bool IsBeating(const Storage& storage, const std::string& path, const VersionedFile& file,
               Host& host, int64_t allowed_silence_ms) {
  const auto record = LeaseRecord::Parse(file.content);
  return record ? !LeaseIsOver(storage, path, *record, host, /*grace_ms=*/0)
                : host.NowMs() - file.modified_ms <= allowed_silence_ms;
}

}  // namespace

Result<std::unique_ptr<Heartbeat>> Heartbeat::Start(const StoragePtr& storage,
                                                    const std::shared_ptr<Host>& host,
                                                    const std::string& instant,
                                                    HeartbeatPolicy policy) {
  PARKA_ASSIGN(const int64_t silence_ms, AllowedSilenceMs(policy));
  const LeaseTerms terms{.path = HeartbeatPath(instant),
                         .validity_ms = silence_ms,
                         .renew_interval_ms = policy.interval_ms,
                         .lapse_is_final = true,
                         // After a power cut, only this file tells that the write was parka's.
                         .durability = Durability::kSynced};
  auto lease = Lease::Take(storage, host, terms, std::nullopt);
  if (Is(lease.status(), ErrorKind::kConflict)) {
    // A table service is resumed under the instant of the writer that left it.
    PARKA_ASSIGN(const auto file, storage->ReadIfPresent(terms.path));
    if (file && IsBeating(*storage, terms.path, *file, *host, silence_ms)) {
      return Conflict("another writer is running instant {} of {}", instant, storage->root());
    }
    lease = Lease::Take(storage, host, terms, file ? std::optional(file->version) : std::nullopt);
  }
  PARKA_TRY(lease.status());
  return std::make_unique<Heartbeat>(lease.MoveValueUnsafe());
}

Result<bool> IsWriterAlive(Storage& storage, Host& host, const std::string& instant,
                           HeartbeatPolicy policy) {
  PARKA_ASSIGN(const int64_t silence_ms, AllowedSilenceMs(policy));
  const std::string path = HeartbeatPath(instant);
  PARKA_ASSIGN(const auto file, storage.ReadIfPresent(path));
  return file && IsBeating(storage, path, *file, host, silence_ms);
}

Result<bool> HasHeartbeat(Storage& storage, const std::string& instant) {
  PARKA_ASSIGN(const auto file, storage.Stat(HeartbeatPath(instant)));
  return file.has_value();
}

Status DeleteHeartbeat(Storage& storage, const std::string& instant) {
  return storage.Delete(HeartbeatPath(instant), Durability::kUnsynced);
}

}  // namespace parka
