// What has piled up in each file group, told from the commits so that no partition is listed.

#pragma once

#include <map>
#include <string>

#include "base/settings.h"
#include "timeline/snapshot.h"

namespace parka {

/// A group's latest slice.
struct GroupBacklog {
  /// False if its base file is older than all that is known.
  bool is_known = false;
  /// An active write of rows made the group.
  bool is_new = false;
  std::string base_instant;
  int64_t base_bytes = 0;
  int64_t logs = 0;
  int64_t log_bytes = 0;
  /// No later than the write of its first log.
  std::string first_log_time;
};

struct Backlog {
  /// The live groups that have logs, and all those of the partitions that active commits wrote.
  std::map<FileGroupId, GroupBacklog> groups;
  /// False if another program may have archived writes, whose files then do not count.
  bool is_whole = true;
};

/// From the active commits and parka's record of the archived ones, which the write has loaded.
Result<Backlog> RecordedBacklog(const Snapshot& snapshot);
/// That if it is whole, and otherwise from a listing of the table.
Result<Backlog> WholeBacklog(const Snapshot& snapshot);

bool IsByParka(const CommitMetadata& commit);

/// Whether a setting that parka honours is given under that prefix.
bool HasSettingUnder(const Settings& settings, std::string_view prefix);

}  // namespace parka
