// Writing the history of archived instants.

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "timeline/meta_client.h"

namespace parka {

/// Adds completed instants, oldest first, to the history, or on version 6 to the archive. They stay
/// on the active timeline. `files_per_merge` history files of one level become one of the next.
/// The caller holds the table's lock.
Status AppendToHistory(const MetaClient& meta, const std::vector<Instant>& instants,
                       int64_t files_per_merge);

/// A completed instant, with what its completed and its requested file held.
struct HistoryEntry {
  Instant instant;
  std::string metadata;
  std::string plan;
};

/// The same for instants that have no files, from version 8.
Status AppendEntriesToHistory(const MetaClient& meta, std::vector<HistoryEntry> entries,
                              int64_t files_per_merge);

/// Gives what an instant's file is to hold in place of `content`, or nothing to keep that.
using ContentRewriter = std::function<Result<std::optional<std::string>>(std::string_view content)>;
/// From version 8. Afterwards no file of the history holds what was replaced.
Status RewriteHistory(const MetaClient& meta, const ContentRewriter& rewrite);

}  // namespace parka
