#include "metadata/subfolder_storage.h"

#include "base/text.h"

namespace parka {
namespace {

class Subfolder final : public Storage {
 public:
  Subfolder(StoragePtr parent, std::string folder)
      : parent_(std::move(parent)), folder_(std::move(folder)), root_(parent_->PathOf(folder_)) {}

  const std::string& root() const override { return root_; }
  const StorageTraits& traits() const override { return parent_->traits(); }

  Result<std::vector<FileInfo>> List(const std::string& folder) override {
    return parent_->List(In(folder));
  }
  Result<std::vector<FileInfo>> ListSparingly(const std::string& folder,
                                              const NameFilter& needs_details) override {
    return parent_->ListSparingly(In(folder), needs_details);
  }
  Result<std::optional<FileInfo>> Stat(const std::string& path) override {
    return parent_->Stat(In(path));
  }
  Result<VersionedFile> Read(const std::string& path) override { return parent_->Read(In(path)); }
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path,
                                                            int64_t size) override {
    return parent_->Open(In(path), size);
  }
  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path) override {
    return parent_->Create(In(path));
  }
  Status Put(const std::string& path, std::string_view content, Durability durability) override {
    return parent_->Put(In(path), content, durability);
  }
  Result<std::string> PutIfAbsent(const std::string& path, std::string_view content,
                                  Durability durability) override {
    return parent_->PutIfAbsent(In(path), content, durability);
  }
  Result<std::string> PutIfMatch(const std::string& path, std::string_view content,
                                 const std::string& version) override {
    return parent_->PutIfMatch(In(path), content, version);
  }
  Status Delete(const std::string& path, Durability durability) override {
    return parent_->Delete(In(path), durability);
  }
  Status DeleteIfMatch(const std::string& path, const std::string& version) override {
    return parent_->DeleteIfMatch(In(path), version);
  }
  Status DeleteFolder(const std::string& folder) override {
    return parent_->DeleteFolder(In(folder));
  }
  Status CreateFolder(const std::string& folder) override {
    return parent_->CreateFolder(In(folder));
  }

 private:
  std::string In(const std::string& path) const { return JoinPath(folder_, path); }

  const StoragePtr parent_;
  const std::string folder_;
  const std::string root_;
};

}  // namespace

StoragePtr SubfolderStorage(StoragePtr parent, std::string folder) {
  return std::make_shared<Subfolder>(std::move(parent), std::move(folder));
}

}  // namespace parka
