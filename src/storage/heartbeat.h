// Telling a running write from a dead one, which may be rolled back.

#pragma once

#include <memory>
#include <string>

#include "base/host.h"
#include "base/settings.h"
#include "storage/lease.h"

namespace parka {

struct HeartbeatPolicy {
  int64_t interval_ms = 60000;
  int64_t tolerable_misses = 2;
};

inline HeartbeatPolicy HeartbeatPolicyOf(const Settings& settings) {
  return {settings.Integer("hoodie.client.heartbeat.interval_in_ms"),
          settings.Integer("hoodie.client.heartbeat.tolerable.misses")};
}

inline constexpr const char* kHeartbeatFolder = ".hoodie/.heartbeat";

inline std::string HeartbeatPath(const std::string& instant) {
  return fmt::format("{}/{}", kHeartbeatFolder, instant);
}

/// Keeps `.hoodie/.heartbeat/<instant>` fresh from a background thread. Dropping it stops the
/// thread and deletes the file.
class Heartbeat {
 public:
  /// Takes over the heartbeat of a dead writer. kConflict if a live one has this instant.
  static Result<std::unique_ptr<Heartbeat>> Start(const StoragePtr& storage,
                                                  const std::shared_ptr<Host>& host,
                                                  const std::string& instant,
                                                  HeartbeatPolicy policy);
  explicit Heartbeat(std::unique_ptr<Lease> lease) : lease_(std::move(lease)) {}

  /// kConflict if the heartbeat has ever lapsed or its file is gone, since another writer may
  /// then have rolled the instant back.
  Status Confirm() { return lease_->Confirm(); }
  /// For an instant that stays pending: the file stays too, and tells that its writer has given up.
  /// With no heartbeat, the instant would pass for one of a Hudi job that may still be running.
  void Abandon() { lease_->KeepFile(); }

 private:
  const std::unique_ptr<Lease> lease_;
};

/// Whether the writer of `instant` may still be running. False when its heartbeat is missing or
/// has expired, and at once when its process ran on this machine and has died.
Result<bool> IsWriterAlive(Storage& storage, Host& host, const std::string& instant,
                           HeartbeatPolicy policy);

/// Whether a writer, dead or alive, has a heartbeat for `instant`.
Result<bool> HasHeartbeat(Storage& storage, const std::string& instant);

/// Removes the heartbeat that a dead writer left.
Status DeleteHeartbeat(Storage& storage, const std::string& instant);

}  // namespace parka
