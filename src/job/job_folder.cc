#include "job/job_folder.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/crc32.h>
#include <fcntl.h>

#include "storage/local_file.h"

namespace parka {
namespace {

constexpr const char* kTemporaryRoot = ".hoodie/.temp";

std::string FlagOf(const std::string& folder) { return JoinPath(folder, "running"); }

// An object store shows a file only once it is closed. On a disk, it grows in the job's folder.
class AttemptFile final : public arrow::io::OutputStream {
 public:
  AttemptFile(StoragePtr storage, std::string folder, const std::string& instant, std::string path)
      : storage_(std::move(storage)),
        folder_(std::move(folder)),
        path_(std::move(path)),
        markers_(path_.starts_with(".hoodie/") ? folder_ : JoinPath(kTemporaryRoot, instant)),
        growing_(storage_->traits().changes_in_place ? JoinPath(folder_, SystemHost()->NewUuid())
                                                     : path_) {}

  Status Open() {
    PARKA_TRY(CheckJobRuns(*storage_, folder_));
    return storage_->Create(growing_).Value(&out_);
  }

  bool closed() const override { return out_->closed(); }
  Result<int64_t> Tell() const override { return size_; }
  Status Abort() override { return out_->Abort(); }

  Status Write(const void* data, int64_t length) override {
    checksum_ = arrow::internal::crc32(checksum_, data, length);
    size_ += length;
    return out_->Write(data, length);
  }

  Status Close() override {
    if (closed()) return Status::OK();
    if (storage_->traits().changes_in_place) return PublishOnDisk();
    PARKA_TRY(CheckJobRuns(*storage_, folder_));
    const Status published = out_->Close();
    if (Is(published, ErrorKind::kAlreadyExists)) return CheckSameBytes();
    PARKA_TRY(published);
    const Status runs = CheckJobRuns(*storage_, folder_);
    if (!Is(runs, ErrorKind::kCancelled)) return runs;
    // The job ended during the upload. The file may be the one that counts, so it must not go now.
    // This marker has the next write delete a data file if its job failed. Nothing tells whether an
    // index's file counts, so for that it builds the indexes anew.
    PARKA_TRY(storage_->Put(JoinPath(markers_, path_ + ".marker.CREATE"), "", Durability::kSynced));
    return runs;
  }

 private:
  // The driver deletes the flag, then the folder, then the files of a failed job. So a move that
  // follows this check either precedes all that, or finds its file gone.
  Status PublishOnDisk() {
    Status status = out_->Close();
    if (status.ok()) status = CheckJobRuns(*storage_, folder_);
    if (status.ok()) status = storage_->CreateFolder(std::string(ParentPath(path_)));
    if (status.ok()) {
      status = PublishFileIfAbsent(storage_->PathOf(growing_), storage_->PathOf(path_));
    }
    PARKA_TRY(storage_->Delete(growing_, Durability::kUnsynced));
    PARKA_TRY(Is(status, ErrorKind::kAlreadyExists) ? CheckSameBytes() : status);
    PARKA_ASSIGN(const LocalFile partition,
                 LocalFile::Open(storage_->PathOf(ParentPath(path_)), O_RDONLY | O_DIRECTORY));
    return partition.Sync();
  }

  Status CheckSameBytes() const {
    constexpr int64_t kStep = 16 << 20;
    PARKA_ASSIGN(const std::optional<FileInfo> info, storage_->Stat(path_));
    if (info && info->size == size_) {
      PARKA_ASSIGN(const auto file, storage_->Open(path_, size_));
      uint32_t checksum = 0;
      for (int64_t at = 0; at < size_; at += kStep) {
        PARKA_ASSIGN(const BufferPtr part, file->ReadAt(at, std::min(kStep, size_ - at)));
        checksum = arrow::internal::crc32(checksum, part->data(), part->size());
      }
      if (checksum == checksum_) return Status::OK();
    }
    return IoError("two attempts at a task wrote {} differently", storage_->PathOf(path_));
  }

  const StoragePtr storage_;
  const std::string folder_;
  const std::string path_;
  /// An index may be written under an instant that the table's timeline never has.
  const std::string markers_;
  const std::string growing_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  int64_t size_ = 0;
  uint32_t checksum_ = 0;
};

}  // namespace

Result<std::unique_ptr<JobFolder>> JobFolder::Open(StoragePtr storage, RuntimePtr runtime,
                                                   const Settings& settings) {
  // It has the form of an instant, and is earlier than any.
  const std::string id = fmt::format("1{:016}", runtime->host->Random() % 9'000'000'000'000'000);
  auto folder = std::make_unique<JobFolder>();
  PARKA_ASSIGN(folder->heartbeat_,
               Heartbeat::Start(storage, runtime->host, id, HeartbeatPolicyOf(settings)));
  folder->storage_ = std::move(storage);
  folder->runtime_ = std::move(runtime);
  folder->path_ = JoinPath(kTemporaryRoot, id);
  PARKA_TRY(folder->storage_->Put(FlagOf(folder->path_), "", Durability::kUnsynced));
  return folder;
}

JobFolder::~JobFolder() {
  if (!heartbeat_) return;
  Status status = storage_->Delete(FlagOf(path_), Durability::kUnsynced);
  if (status.ok()) status = storage_->DeleteFolder(path_);
  if (!status.ok()) {
    runtime_->Warn(fmt::format("the next write will remove {}: {}", path_, status.message()));
  }
}

Status CheckJobRuns(Storage& storage, const std::string& folder) {
  PARKA_ASSIGN(const std::optional<FileInfo> flag, storage.Stat(FlagOf(folder)));
  if (flag) return Status::OK();
  return Cancelled("the job has ended, or this worker does not see the driver's {}",
                   storage.root());
}

FileCreator AttemptFiles(StoragePtr storage, std::string folder, std::string instant) {
  return [=](const std::string& path) -> Result<std::shared_ptr<arrow::io::OutputStream>> {
    const auto file = std::make_shared<AttemptFile>(storage, folder, instant, path);
    PARKA_TRY(file->Open());
    return file;
  };
}

}  // namespace parka
