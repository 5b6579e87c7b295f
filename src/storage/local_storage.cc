#include "storage/local_storage.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <mutex>
#include <unordered_set>

#include "base/text.h"
#include "storage/local_file.h"
#include "storage/paths.h"

namespace parka {
namespace {

bool IsAbsent(int error) { return error == ENOENT || error == ENOTDIR; }

std::string FolderOf(const std::string& path) {
  const std::string_view parent = ParentPath(path);
  return std::string(parent.empty() ? "/" : parent);
}

int64_t ModifiedMs(const struct stat& info) {
  return info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000;
}

FileInfo InfoOf(std::string_view name, const struct stat& info) {
  const bool folder = S_ISDIR(info.st_mode);
  return {std::string(name), folder ? 0 : info.st_size, ModifiedMs(info), folder};
}

// Inode numbers are reused and file times are coarse, so the content counts too.
std::string VersionOf(const struct stat& info, std::string_view content) {
  return fmt::format("{}-{}-{:x}", info.st_ino, ModifiedMs(info),
                     std::hash<std::string_view>()(content));
}

Result<VersionedFile> ReadWhole(const LocalFile& file) {
  PARKA_ASSIGN(const struct stat info, file.Stat());
  std::string content(info.st_size, '\0');
  PARKA_ASSIGN(const int64_t count, file.ReadAt(0, info.st_size, content.data()));
  content.resize(count);
  std::string version = VersionOf(info, content);
  return VersionedFile{std::move(content), std::move(version), ModifiedMs(info)};
}

Status SyncFolder(const std::string& folder) {
  const auto opened = LocalFile::Open(folder, O_RDONLY | O_DIRECTORY);
  return opened.ok() ? opened->Sync() : IoError("{}", opened.status().message());
}

// Some may be left out.
std::vector<std::string> SubfoldersOf(const std::string& folder) {
  std::vector<std::string> paths;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (entry->d_type == DT_DIR) paths.push_back(JoinPath(folder, entry->d_name));
  }
  return paths;
}

// A folder as it is now, told from any that had its path before. It lets the calls of a process,
// which each have a storage of their own, sync its name only once.
class FolderIdentity {
 public:
  explicit FolderIdentity(const std::string& path) {
    struct statx info{};
    // Inode numbers are reused and times are coarse, so a young folder could pass for its heir.
    if (statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &info) != 0 ||
        (info.stx_mask & STATX_BTIME) == 0 || info.stx_btime.tv_sec + 1 >= std::time(nullptr)) {
      return;
    }
    hash_ = std::hash<std::string>()(fmt::format("{} {} {}.{}", path, info.stx_ino,
                                                 info.stx_btime.tv_sec, info.stx_btime.tv_nsec));
  }

  bool is_durable() const { return hash_ != 0 && slot() == hash_; }
  void MarkDurable() const {
    if (hash_ != 0) slot() = hash_;
  }

 private:
  std::atomic<size_t>& slot() const {
    static std::array<std::atomic<size_t>, 4096> durable;
    return durable[hash_ % durable.size()];
  }

  size_t hash_ = 0;
};

// Hadoop refuses to read a file that disagrees with its checksums.
Status RemoveChecksums(const std::string& path) {
  const std::string checksums = ChecksumPath(path);
  if (unlink(checksums.c_str()) == 0 || IsAbsent(errno) || errno == ENAMETOOLONG) {
    return Status::OK();
  }
  return DiskError("delete", checksums, errno);
}

Status RemoveFile(const std::string& path) {
  PARKA_TRY(RemoveChecksums(path));
  if (unlink(path.c_str()) == 0 || IsAbsent(errno)) return Status::OK();
  return DiskError("delete", path, errno);
}

// Locks the file that is now at `path`. Whoever replaces or deletes a file holds this lock, which
// makes comparing and swapping one step.
Result<LocalFile> LockCurrentFile(const std::string& path) {
  while (true) {
    // NFS locks only files that are open for writing; another user's file may not allow that.
    const int flags = access(path.c_str(), W_OK) == 0 || IsAbsent(errno) ? O_RDWR : O_RDONLY;
    PARKA_ASSIGN(LocalFile file, LocalFile::Open(path, flags));
    PARKA_TRY(file.Lock());
    PARKA_ASSIGN(const struct stat held, file.Stat());
    struct stat current{};
    if (stat(path.c_str(), &current) == 0 && current.st_ino == held.st_ino) return file;
  }
}

Result<LocalFile> LockAtVersion(const std::string& path, const std::string& version) {
  auto file = LockCurrentFile(path);
  if (Is(file.status(), ErrorKind::kNotFound)) return Conflict("{} has been deleted", path);
  PARKA_TRY(file);
  PARKA_ASSIGN(const VersionedFile current, ReadWhole(*file));
  if (current.version != version) return Conflict("{} has been changed", path);
  return file;
}

// A complete file under a hidden name, until it is moved to its own.
class StagedFile {
 public:
  explicit StagedFile(std::string target)
      : target_(std::move(target)), staging_(StagingPath(target_)) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() { unlink(staging_.c_str()); }

  /// Returns the version.
  Result<std::string> Write(std::string_view content, Durability durability) const {
    const int descriptor = open(staging_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) return DiskError("create", target_, errno);
    LocalFile file(descriptor, target_);
    PARKA_TRY(file.Write(content));
    if (durability == Durability::kSynced) PARKA_TRY(file.Sync());
    PARKA_ASSIGN(const struct stat info, file.Stat());
    PARKA_TRY(file.Close());
    return VersionOf(info, content);
  }

  Status Replace() const {
    PARKA_TRY(RemoveChecksums(target_));
    if (rename(staging_.c_str(), target_.c_str()) != 0) return DiskError("write", target_, errno);
    return Status::OK();
  }

  Status PublishIfAbsent() const {
    PARKA_TRY(PublishFileIfAbsent(staging_, target_));
    return RemoveChecksums(target_);
  }

 private:
  const std::string target_;
  const std::string staging_;
};

class LocalStorage final : public Storage, public std::enable_shared_from_this<LocalStorage> {
 public:
  explicit LocalStorage(std::string root) : root_(std::move(root)) {}

  const std::string& root() const override { return root_; }
  const StorageTraits& traits() const override { return kDiskTraits; }

  Result<std::vector<FileInfo>> List(const std::string& folder) override {
    return ListSparingly(folder, [](std::string_view) { return true; });
  }

  Result<std::vector<FileInfo>> ListSparingly(const std::string& folder,
                                              const NameFilter& needs_details) override {
    PARKA_ASSIGN(const std::string full, Resolve(folder));
    std::vector<FileInfo> entries;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(full.c_str()), closedir);
    if (!listing) {
      if (IsAbsent(errno)) return entries;
      return DiskError("list", full, errno);
    }
    while (true) {
      errno = 0;
      const dirent* entry = readdir(listing.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      struct stat info{};
      if (entry->d_type == DT_REG && !needs_details(name)) {
        entries.push_back({std::string(name), -1, -1});
      } else if (fstatat(dirfd(listing.get()), entry->d_name, &info, 0) == 0) {
        entries.push_back(InfoOf(name, info));
      } else if (!IsAbsent(errno)) {
        return DiskError("read", JoinPath(full, name), errno);
      }
    }
    if (errno != 0) return DiskError("list", full, errno);
    return VisibleEntries(std::move(entries));
  }

  Result<std::optional<FileInfo>> Stat(const std::string& path) override {
    PARKA_ASSIGN(const std::string full, Resolve(path));
    struct stat info{};
    if (stat(full.c_str(), &info) == 0) return InfoOf(BaseName(full), info);
    if (IsAbsent(errno)) return std::nullopt;
    return DiskError("read", full, errno);
  }

  Result<VersionedFile> Read(const std::string& path) override {
    PARKA_ASSIGN(const std::string full, Resolve(path));
    PARKA_ASSIGN(const LocalFile file, LocalFile::Open(full, O_RDONLY));
    return ReadWhole(file);
  }

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path,
                                                            int64_t size) override {
    PARKA_ASSIGN(const std::string full, Resolve(path));
    PARKA_ASSIGN(LocalFile file, LocalFile::Open(full, O_RDONLY));
    return LocalInput(std::move(file), size);
  }

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path) override {
    PARKA_ASSIGN(const std::string full, Prepare(path));
    PARKA_ASSIGN(LocalFile file, LocalFile::Open(full, O_WRONLY | O_CREAT | O_EXCL));
    PARKA_TRY(RemoveChecksums(full));
    return LocalOutput(std::move(file),
                       [self = shared_from_this(), full] { return self->SyncFoldersOf(full); });
  }

  // The bytes are synced before the rename and the folder after it, so that a power cut leaves the
  // old file or the whole new one.
  Status Put(const std::string& path, std::string_view content, Durability durability) override {
    PARKA_ASSIGN(const std::string full, Prepare(path));
    const StagedFile staged(full);
    PARKA_TRY(staged.Write(content, durability));
    {
      // Without a file to lock, there is no swap to keep out.
      const auto lock = LockCurrentFile(full);
      PARKA_TRY(staged.Replace());
    }
    return durability == Durability::kSynced ? SyncFoldersOf(full) : Status::OK();
  }

  Result<std::string> PutIfAbsent(const std::string& path, std::string_view content,
                                  Durability durability) override {
    PARKA_ASSIGN(const std::string full, Prepare(path));
    const StagedFile staged(full);
    PARKA_ASSIGN(std::string version, staged.Write(content, durability));
    PARKA_TRY(staged.PublishIfAbsent());
    if (durability == Durability::kSynced) PARKA_TRY(SyncFoldersOf(full));
    return version;
  }

  Result<std::string> PutIfMatch(const std::string& path, std::string_view content,
                                 const std::string& version) override {
    PARKA_ASSIGN(const std::string full, Resolve(path));
    // Staged first: Hudi takes no lock, so little time should pass between compare and swap.
    const StagedFile staged(full);
    auto new_version = staged.Write(content, Durability::kUnsynced);
    PARKA_ASSIGN(const LocalFile lock, LockAtVersion(full, version));
    PARKA_TRY(new_version);
    PARKA_TRY(staged.Replace());
    return new_version;
  }

  Status Delete(const std::string& path, Durability durability) override {
    PARKA_ASSIGN(const std::string full, Resolve(path));
    {
      const auto lock = LockCurrentFile(full);
      PARKA_TRY(RemoveFile(full));
    }
    if (durability == Durability::kUnsynced) return Status::OK();
    const std::string folder = FolderOf(full);
    return IsFolder(folder) ? SyncFolder(folder) : Status::OK();
  }

  Status DeleteIfMatch(const std::string& path, const std::string& version) override {
    PARKA_ASSIGN(const std::string full, Resolve(path));
    PARKA_ASSIGN(const LocalFile lock, LockAtVersion(full, version));
    return RemoveFile(full);
  }

  Status DeleteFolder(const std::string& folder) override {
    PARKA_ASSIGN(const std::string full, Resolve(folder));
    {
      const std::scoped_lock guard(mutex_);
      durable_folders_.erase(full);
    }
    std::error_code error;
    // A file that another process deletes first ends the walk early.
    do {
      std::filesystem::remove_all(full, error);
    } while (error.value() == ENOENT && IsFolder(full));
    return error && !IsAbsent(error.value()) ? DiskError("delete", full, error.value())
                                             : Status::OK();
  }

  Status CreateFolder(const std::string& folder) override {
    PARKA_ASSIGN(const std::string full, Resolve(folder));
    return MakeFolders(full);
  }

 private:
  static bool IsFolder(const std::string& path) {
    struct stat info{};
    return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
  }

  Result<std::string> Resolve(const std::string& path) const {
    PARKA_TRY(CheckBelowRoot(*this, path));
    return PathOf(path);
  }

  // The full path of a file to be written, once its folders exist.
  Result<std::string> Prepare(const std::string& path) {
    PARKA_ASSIGN(std::string full, Resolve(path));
    PARKA_TRY(MakeFolders(FolderOf(full)));
    return full;
  }

  Status MakeFolders(const std::string& folder) {
    if (IsFolder(folder) || folder == "/") return Status::OK();
    PARKA_TRY(MakeFolders(FolderOf(folder)));
    {
      const std::scoped_lock guard(mutex_);
      durable_folders_.erase(folder);
    }
    if (mkdir(folder.c_str(), 0777) != 0) {
      const int error = errno;
      if (!IsFolder(folder)) return DiskError("create the folder", folder, error);
    }
    // Folders below the root are synced with the first durable file in them.
    return folder.size() > root_.size() ? Status::OK() : SyncFolder(FolderOf(folder));
  }

  // Makes the name of `path` durable, and the names of its folders, whoever created them.
  Status SyncFoldersOf(const std::string& path) {
    const std::string folder = FolderOf(path);
    PARKA_TRY(SyncFolder(folder));
    return SyncNameOf(folder);
  }

  // The first sync of a parent serves all the folders in it, so the others wait for that one.
  Status SyncNameOf(const std::string& folder) {
    if (folder.size() <= root_.size()) return Status::OK();
    const std::string parent = FolderOf(folder);
    PARKA_TRY(SyncNameOf(parent));
    std::unique_lock guard(mutex_);
    if (durable_folders_.contains(folder)) return Status::OK();
    const FolderIdentity identity(folder);
    if (identity.is_durable()) {
      durable_folders_.insert(folder);
      return Status::OK();
    }
    const bool is_first = surveyed_folders_.insert(parent).second;
    const auto siblings = is_first ? SubfoldersOf(parent) : std::vector<std::string>();
    if (!is_first) guard.unlock();
    PARKA_TRY(SyncFolder(parent));
    if (!is_first) guard.lock();
    identity.MarkDurable();
    durable_folders_.insert(siblings.begin(), siblings.end());
    durable_folders_.insert(folder);
    return Status::OK();
  }

  const std::string root_;
  std::mutex mutex_;
  std::unordered_set<std::string> durable_folders_;
  std::unordered_set<std::string> surveyed_folders_;
};

}  // namespace

StoragePtr OpenLocalStorage(std::string root) {
  return std::make_shared<LocalStorage>(std::move(root));
}

}  // namespace parka
