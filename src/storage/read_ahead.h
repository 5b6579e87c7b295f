// Small reads and listings that a thread is about to ask an object store for, requested at once.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/storage.h"

namespace parka {

/// While it lives, the thread that made it gets these files and folders as they were when it was
/// made, until this process writes to them. So it is for what the table's lock guards, or what may
/// be a moment old. A failure, also kNotFound, is given once, and whoever tries again asks the
/// store. It does nothing on disk. Any thread may drop it.
class ReadAhead {
 public:
  /// Returns at once. What this thread has read ahead already is not requested again.
  ReadAhead(const StoragePtr& storage, const std::vector<std::string>& files,
            const std::vector<std::string>& folders = {});
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  /// From now on, this thread's calls go to the store.
  static void Discard();

  // For the storage of an object store. They take full paths.

  static std::optional<Result<VersionedFile>> FileAt(const std::string& uri);
  static std::optional<Result<std::vector<FileInfo>>> FolderAt(const std::string& uri);
  /// Follows each change to `uri` or to what lies below it, whether or not that succeeded.
  static void NoteChange(const std::string& uri);

 private:
  struct Request;
  class Registry;

  std::vector<std::shared_ptr<Request>> requests_;
};

}  // namespace parka
