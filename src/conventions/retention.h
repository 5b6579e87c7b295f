// How much history a table's job keeps. Hudi does not store that, but its cleans show it.

#pragma once

#include "conventions/table_draft.h"

namespace parka {

/// The setting for the amount that each cleaning policy keeps.
inline const StringMap kRetentionSettings = {
    {"KEEP_LATEST_COMMITS", "hoodie.clean.commits.retained"},
    {"KEEP_LATEST_BY_HOURS", "hoodie.clean.hours.retained"},
    {"KEEP_LATEST_FILE_VERSIONS", "hoodie.clean.fileversions.retained"}};

/// A new table stores it. Hudi's own settings, where any is given, take its place.
inline constexpr const char* kRetainedDaysSetting = "parka.clean.days.retained";

/// Until it does, nothing may be cleaned or archived.
bool KnowsRetention(const TableState& target);
void WarnOfUnknownRetention(const Runtime& runtime);

struct PastClean {
  std::string instant;
  std::string policy;
  /// In the policy's unit. The job's setting was from `least` to `most`.
  int64_t least = 0;
  int64_t most = 0;
};

/// What the cleans of the active timeline kept, oldest first, as far as that can still be told.
Result<std::vector<PastClean>> PastCleans(const Snapshot& snapshot);

/// Unless the retention is known, learns one that keeps at least what those cleans kept.
Status FindRetention(TableDraft& target, const Snapshot& snapshot);

/// Unless its limits are set, keeps archival from shortening a timeline that the job left long.
void KeepActiveTimeline(TableDraft& target, const Snapshot& snapshot);

}  // namespace parka
