// The one interface through which a table's files are read and written.

#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/util/cancel.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_types.h"
#include "base/error.h"
#include "storage/storage_traits.h"

namespace parka {

struct FileInfo {
  std::string name;  ///< Without its folder.
  int64_t size = 0;
  int64_t modified_ms = 0;
  bool is_folder = false;
};

/// A small file with the token that a conditional write compares.
struct VersionedFile {
  std::string content;
  std::string version;
  int64_t modified_ms = 0;
};

using NameFilter = std::function<bool(std::string_view name)>;

/// Whether a small write must survive a power cut once the call returns.
enum class Durability { kSynced, kUnsynced };

/// The files below one root. Paths are relative to it, with '/' separators; "" is the root.
/// Writes create missing folders. Errors name the full path. Thread-safe.
///
/// A write that fails with kIo may have landed all the same.
class Storage {
 public:
  virtual ~Storage() = default;

  /// An absolute path or a URI such as "s3://bucket/prefix", without a trailing slash.
  virtual const std::string& root() const = 0;
  virtual const StorageTraits& traits() const = 0;

  /// The files and folders directly in `folder`, by name. A missing folder is empty. Hadoop's
  /// checksum files and unfinished atomic writes are left out.
  virtual Result<std::vector<FileInfo>> List(const std::string& folder) = 0;
  /// The same, but where a file's size and time cost a call of their own, they may be -1 unless
  /// `needs_details` accepts its name.
  virtual Result<std::vector<FileInfo>> ListSparingly(const std::string& folder,
                                                      const NameFilter& /*needs_details*/) {
    return List(folder);
  }
  virtual Result<std::optional<FileInfo>> Stat(const std::string& path) = 0;

  /// kNotFound if the file is missing.
  virtual Result<VersionedFile> Read(const std::string& path) = 0;
  /// Opens a file of known size for range reads. ReadAt is thread-safe. A missing file is
  /// kNotFound, in a store only at the first read. WillNeed makes a store start on the ranges.
  virtual Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path,
                                                                    int64_t size) = 0;

  /// Streams a new file. After Close, the file and its folders are durable. A stream that is
  /// dropped or aborted may leave a partial file. Never replaces a file: Create or Close fails
  /// with kAlreadyExists.
  virtual Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path) = 0;
  /// Creates or replaces a file atomically.
  virtual Status Put(const std::string& path, std::string_view content, Durability durability) = 0;
  /// Creates a file atomically, with all its content, or fails with kAlreadyExists.
  /// Returns the new version.
  virtual Result<std::string> PutIfAbsent(const std::string& path, std::string_view content,
                                          Durability durability) = 0;
  /// Replaces a file that is still at `version`, or fails with kConflict. Not synced.
  /// Returns the new version.
  virtual Result<std::string> PutIfMatch(const std::string& path, std::string_view content,
                                         const std::string& version) = 0;

  /// A missing file is no error.
  virtual Status Delete(const std::string& path, Durability durability) = 0;
  /// Deletes a file that is still at `version`, or fails with kConflict.
  virtual Status DeleteIfMatch(const std::string& path, const std::string& version) = 0;
  /// Deletes a folder with all that it holds. A missing folder is no error.
  virtual Status DeleteFolder(const std::string& folder) = 0;
  virtual Status CreateFolder(const std::string& folder) = 0;

  /// After a stop, calls are not retried and none waits for a silent store. They still work while
  /// the store answers, so that a write can remove its files.
  virtual void WatchStop(const arrow::StopToken& /*stop*/) {}
  /// Refuses a store on which PutIfAbsent and PutIfMatch would not keep writers apart.
  virtual Status CheckConditionalWrites() { return Status::OK(); }

  /// Read, for a file that need not be there.
  Result<std::optional<VersionedFile>> ReadIfPresent(const std::string& path);

  /// The full path, for messages.
  std::string PathOf(std::string_view path) const;
  /// The URI that Hudi stores in plans: "file:/...", "s3a://...", "abfss://..." or "gs://...".
  std::string StoredUri(std::string_view path) const;
  /// The inverse of StoredUri, for any spelling of the scheme. Empty if it is not below the root.
  std::optional<std::string> RelativePath(std::string_view uri) const;
};

using StoragePtr = std::shared_ptr<Storage>;

/// Storage at a local path, a file: URI, or a URI of S3, Azure or GCS. Other schemes are refused.
Result<StoragePtr> OpenStorage(std::string_view uri);

/// HTTP requests sent to object stores, retries included.
struct StoreRequests {
  int64_t get = 0;
  int64_t head = 0;
  int64_t list = 0;
  int64_t put = 0;  ///< With every step of a multipart upload.
  int64_t remove = 0;

  int64_t total() const { return get + head + list + put + remove; }
};

/// The requests of this process so far.
StoreRequests StoreRequestCounts();

}  // namespace parka
