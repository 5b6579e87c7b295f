// The log in which Spark's structured streaming names the files that it has committed to a folder.
// The others there are unfinished, or repeat rows.

#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "storage/file_listing.h"

namespace parka {

inline constexpr std::string_view kStreamLogFolder = "_spark_metadata";

/// Their names without folders, which Spark makes unique, so that the folder may have been moved.
/// `log` is the files of the log's folder.
Result<std::unordered_set<std::string>> CommittedByStream(const std::vector<ListedFile>& log);

}  // namespace parka
