// Rewrites completed instants without what they say of rows that have been erased.

#pragma once

#include <set>
#include <string>

#include "timeline/meta_client.h"

namespace parka {

/// The digest of a statement's literals, with which a guess at them could be confirmed.
inline constexpr const char* kJobLiteralsKey = "parka.job.literals";

/// Takes all partitions but `remaining`, the files' event times and kJobLiteralsKey out of the
/// active timeline and the history. A commit that loses files gets kErasedKey. The caller holds the
/// table's lock, and no instant is pending. Each file is replaced atomically.
Status ScrubTimeline(const MetaClient& meta, const std::set<std::string>& remaining);

}  // namespace parka
