// What a time that a reader gives stands for, and whether the table still has that past.

#pragma once

#include <string>

#include "timeline/snapshot.h"

namespace parka {

enum class TimeOrder { kRequested, kCompleted };

/// What a user typed, as a time in that order. A write's instant stands for that write. A date
/// and time without an offset is refused unless this machine and the timeline read it alike.
Result<std::string> ResolveUserTime(const MetaClient& meta, const Timeline& timeline,
                                    const std::string& text, TimeOrder order);

/// Refuses a snapshot that was asked for as of `text`, before the table's first write.
Status CheckTableHadBegun(const Snapshot& snapshot, const std::string& text);

/// Refuses to go on from `since` if a restore or a rollback has since undone a write that a reader
/// at that position has seen. `is_instant` says that it was given as an instant, not a clock time.
Status CheckNotUndone(const Snapshot& snapshot, const std::string& since, bool is_instant);

}  // namespace parka
