#include "timeline/table_folder.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "storage/parallel_io.h"
#include "storage/paths.h"
#include "timeline/file_names.h"
#include "timeline/instant.h"
#include "timeline/partition_listing.h"
#include "timeline/table_config.h"

namespace parka {
namespace {

constexpr const char* kMetaFolder = ".hoodie";

// What desktops, version control and Hadoop put into a folder that is empty to its user.
bool IsPlaceholder(const FileInfo& file) {
  return file.name == ".DS_Store" ||
         (file.size == 0 && (file.name.starts_with('.') || file.name.ends_with("_$folder$")));
}

Status CheckHoldsNoFile(Storage& storage, const std::string& folder) {
  PARKA_ASSIGN(const std::vector<FileInfo> entries, storage.List(folder));
  if (!folder.empty() && IsTableRoot(entries)) {
    return Invalid("cannot create a table at {}: it would enclose the table {}", storage.root(),
                   storage.PathOf(folder));
  }
  for (const FileInfo& entry : entries) {
    const std::string path = JoinPath(folder, entry.name);
    if (path == kMetaFolder || path == "lost+found") continue;
    if (entry.is_folder) {
      PARKA_TRY(CheckHoldsNoFile(storage, path));
    } else if (!IsPlaceholder(entry)) {
      return Invalid("cannot create a table at {}, which already holds {}; choose a new folder",
                     storage.root(), path);
    }
  }
  return Status::OK();
}

bool IsLink(const Storage& storage, const std::string& path) {
  std::error_code ignored;
  return storage.traits().is_file_system &&
         std::filesystem::is_symlink(storage.PathOf(path), ignored);
}

// Returns true, having deleted nothing, if all of the folder is the table's: S3 deletes a whole
// folder in far fewer requests. When a drop `resumes`, a partition may have lost its marker.
Result<bool> DeleteOwnFilesIn(Storage& storage, const std::string& folder, bool resumes) {
  PARKA_ASSIGN(const std::vector<FileInfo> entries, storage.List(folder));
  if (!folder.empty() && IsTableRoot(entries)) return false;
  const bool is_partition = resumes || IsPartition(entries);
  std::vector<const FileInfo*> own;
  for (const FileInfo& entry : entries) {
    const std::string path = JoinPath(folder, entry.name);
    bool is_own = path == kMetaFolder || IsPlaceholder(entry) || IsLink(storage, path);
    if (entry.is_folder && path != kMetaFolder && !IsLink(storage, path)) {
      PARKA_ASSIGN(is_own, DeleteOwnFilesIn(storage, path, resumes));
    } else if (is_partition) {
      is_own |= entry.name.starts_with(kPartitionMetadataName) || ParseDataFileName(entry.name);
    }
    if (is_own) own.push_back(&entry);
  }
  if (own.size() == entries.size()) return true;
  for (const FileInfo* entry : own) {
    const std::string path = JoinPath(folder, entry->name);
    PARKA_TRY(entry->is_folder ? storage.DeleteFolder(path)
                               : storage.Delete(path, Durability::kUnsynced));
  }
  return false;
}

}  // namespace

bool IsTableRoot(const std::vector<FileInfo>& entries) {
  return std::ranges::any_of(
      entries, [](const FileInfo& entry) { return entry.is_folder && entry.name == kMetaFolder; });
}

Result<std::optional<std::string>> TableAround(const std::string& uri) {
  const Location location = ParseLocation(uri);
  if (location.is_on_disk()) {
    std::error_code error;
    auto path =
        std::filesystem::weakly_canonical(std::filesystem::absolute(location.path, error), error);
    while (path.has_relative_path()) {
      path = path.parent_path();
      if (std::filesystem::exists(path / kPropertiesPath, error)) return path.string();
    }
    return std::nullopt;
  }
  for (auto path = ParentPath(location.path); !path.empty(); path = ParentPath(path)) {
    PARKA_ASSIGN(const StoragePtr above,
                 OpenStorage(fmt::format("{}://{}", location.scheme, path)));
    // A writer may have no right to look above its own prefix.
    if (above->Read(kPropertiesPath).ok()) return above->root();
  }
  return std::nullopt;
}

Status CheckNoTimelineRemains(Storage& storage) {
  for (const char* folder : {kMetaFolder, ".hoodie/timeline"}) {
    PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(folder));
    const auto is_instant = [](const FileInfo& file) {
      return !file.is_folder && ParseInstantFileName(file.name);
    };
    if (files.empty()) break;
    if (std::ranges::none_of(files, is_instant)) continue;
    // Another writer may have created the table meanwhile.
    PARKA_ASSIGN(const auto properties, storage.Stat(kPropertiesPath));
    if (properties) break;
    return Corrupt(
        "{} is missing, but the table's timeline is there; put the file back, or delete {}",
        storage.PathOf(kPropertiesPath), storage.root());
  }
  return Status::OK();
}

Status CheckRoomForTable(Storage& storage) {
  Result<std::optional<std::string>> around = std::nullopt;
  Status vacant = Together(storage, {[&] { return CheckNoTimelineRemains(storage); },
                                     [&] { return CheckHoldsNoFile(storage, ""); },
                                     [&] {
                                       around = TableAround(storage.root());
                                       return Status::OK();
                                     }});
  if (!vacant.ok()) {
    PARKA_ASSIGN(const auto properties, storage.Stat(kPropertiesPath));
    return properties ? AlreadyExists("there is already a table at {}", storage.root()) : vacant;
  }
  PARKA_ASSIGN(const auto outer, std::move(around));
  if (!outer) return Status::OK();
  return Invalid("cannot create a table at {}: it would lie inside the table {}", storage.root(),
                 *outer);
}

Status DeleteTableFiles(Storage& storage) {
  PARKA_ASSIGN(const auto properties, storage.Stat(kPropertiesPath));
  // An interrupted drop must not leave a table that lacks some of its files.
  PARKA_TRY(storage.Delete(kPropertiesPath, Durability::kSynced));
  PARKA_ASSIGN(const bool is_all, DeleteOwnFilesIn(storage, "", /*resumes=*/!properties));
  return is_all ? storage.DeleteFolder("") : Status::OK();
}

}  // namespace parka
