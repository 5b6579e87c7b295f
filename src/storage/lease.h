// Files that are held for a time: what the table's lock and heartbeats are made of.

#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/host.h"
#include "storage/storage.h"

namespace parka {

/// How far apart two machines' clocks may be. Hudi's figure.
inline constexpr int64_t kClockDriftMs = 500;

/// The content of Hudi's storage-based lock. parka writes it into the file-system lock and into
/// heartbeats too, whose content Hudi does not interpret.
struct LeaseRecord {
  bool expired = false;
  int64_t valid_until_ms = 0;
  std::string owner;  ///< A UUID. parka adds "@" and its process stamp.

  /// Empty for any other content.
  static std::optional<LeaseRecord> Parse(std::string_view content);
  std::string ToJson() const;
};

/// Whether the holder of the lease at `path` has released it, is known to be dead, or let it run
/// out more than `grace_ms` ago.
bool LeaseIsOver(const Storage& storage, const std::string& path, const LeaseRecord& record,
                 Host& host, int64_t grace_ms);

struct LeaseTerms {
  std::string path;
  int64_t validity_ms = 0;
  int64_t renew_interval_ms = 0;
  /// Release by marking the file expired, not by deleting it.
  bool keeps_file = false;
  /// Others act on a lapse without changing the file first, so it cannot be made good.
  bool lapse_is_final = false;
  Durability durability = Durability::kUnsynced;
};

/// A file that one holder keeps by conditional writes, renewed from a background thread.
/// Dropping it releases it.
class Lease {
 public:
  /// Writes the file over the version `replaces`, or as a new one. kConflict if another did first.
  static Result<std::unique_ptr<Lease>> Take(StoragePtr storage, std::shared_ptr<Host> host,
                                             LeaseTerms terms, std::optional<std::string> replaces);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  /// Proves against storage that the lease is held, and extends it unless nearly all of it is left.
  /// kConflict, from then on, once it has been lost.
  Status Confirm();
  /// Whether that was proven a moment ago, of a lease that others take only once it has run out.
  bool IsJustProven();
  /// Returns the version of the file that it leaves, or "".
  std::string Release();
  /// Makes the release leave the file behind, marked as expired.
  void KeepFile() { keeps_file_ = true; }

 private:
  Lease(StoragePtr storage, std::shared_ptr<Host> host, LeaseTerms terms);

  Status Claim(const std::optional<std::string>& replaces);
  Status Extend();
  bool IsWithin(int64_t most_ms, int64_t since_ms) const;
  Status Change(const std::optional<LeaseRecord>& record);
  Result<bool> RefreshVersion();
  Status CheckNotLapsed();
  void RenewUntilStopped();

  const StoragePtr storage_;
  const std::shared_ptr<Host> host_;
  const LeaseTerms terms_;

  std::mutex mutex_;
  std::condition_variable wake_;
  LeaseRecord record_;
  std::string version_;
  int64_t proven_ms_ = 0;
  bool keeps_file_ = terms_.keeps_file;
  bool maybe_held_ = false;
  bool stopping_ = false;
  Status lost_;
  std::thread renewer_;
};

}  // namespace parka
