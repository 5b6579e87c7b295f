// Which data files the archived commits left, so that a listing that lacks one is noticed. The
// record is derived data: without it, or once another program has archived, nothing is checked.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "storage/storage.h"
#include "timeline/meta_client.h"

namespace parka {

inline constexpr const char* kArchivedFilesPath = ".hoodie/parka/archived_files.json";

struct ArchivedFiles {
  /// The oldest write that stayed on the active timeline.
  std::string first_write;
  /// By partition and name, the bytes that each file must have at least.
  std::map<std::string, std::map<std::string, int64_t>> sizes;
};

/// Has no `first_write` unless a record was saved for a timeline that starts with this write.
Result<ArchivedFiles> LoadArchivedFiles(Storage& storage, const std::string& first_write);
/// The same, as this process last loaded it unless `afresh`.
Result<std::shared_ptr<const ArchivedFiles>> RecentArchivedFiles(const MetaClient& meta,
                                                                 const Timeline& timeline,
                                                                 bool afresh);
Status SaveArchivedFiles(Storage& storage, const ArchivedFiles& files);

}  // namespace parka
