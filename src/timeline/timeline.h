// Listing the active timeline.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "timeline/instant.h"
#include "timeline/table_config.h"

namespace parka {

/// In `.hoodie` from an upgrade's first change to its last.
inline constexpr std::string_view kUpgradeMarkName = "parka.upgrade";

/// The active timeline at one moment, by requested time.
class Timeline {
 public:
  /// Requests what its caller will need of a timeline, which may yet prove unsound.
  using Prefetch = std::function<void(const Timeline&)>;

  /// In an object store, `prefetch` runs while the listing is checked. On disk it does not run.
  static Result<Timeline> Load(Storage& storage, const TableConfig& config,
                               const Prefetch& prefetch = {});
  /// One listing, which is enough under the table's lock.
  static Result<Timeline> List(Storage& storage, const TableConfig& config);
  /// The latest_time of that, for less.
  static Result<std::string> LatestTime(Storage& storage, const TableConfig& config);

  const std::vector<Instant>& instants() const { return instants_; }
  /// Never a savepoint, which borrows the time of its commit. Null if there is none.
  const Instant* Find(std::string_view requested) const;

  std::vector<Instant> CompletedWrites() const;
  std::vector<Instant> Pending() const;
  /// In any state.
  std::vector<Instant> Of(Action action) const;

  /// Data files older than this count as committed, their instants having been archived. Empty if
  /// there is no completed write.
  const std::string& first_write() const { return first_write_; }
  /// The greatest requested or completion time in any file name.
  const std::string& latest_time() const { return latest_time_; }

 private:
  static Timeline Named(const std::vector<FileInfo>& files, const TableConfig& config);

  std::vector<Instant> instants_;
  std::string first_write_;
  std::string latest_time_;
};

}  // namespace parka
