#include "storage/object_storage.h"

#include <set>

#include "base/text.h"
#include "storage/bucket_client.h"
#include "storage/object_file.h"
#include "storage/read_ahead.h"

namespace parka {
namespace {

// Its objects are never deleted. Whoever does find a lock missing may take it.
constexpr std::string_view kLocksFolder = ".hoodie/.locks/";

// A folder is a prefix of some key, or has a marker as Hadoop's driver for the store makes one.
class ObjectStorage final : public Storage {
 public:
  ObjectStorage(std::shared_ptr<BucketClient> bucket, std::string prefix)
      : bucket_(std::move(bucket)), root_(bucket_->UriOf(prefix)), prefix_(std::move(prefix)) {}

  const std::string& root() const override { return root_; }
  const StorageTraits& traits() const override { return bucket_->traits(); }

  Result<std::vector<FileInfo>> List(const std::string& folder) override {
    PARKA_ASSIGN(const std::string key, KeyOf(folder));
    if (auto known = ReadAhead::FolderAt(PathOf(folder))) return *std::move(known);
    const std::string prefix = AsPrefix(key);
    std::vector<FileInfo> entries;
    std::set<std::string> folders;  // Each may come as a marker and as a prefix.
    PARKA_TRY(bucket_->List({.prefix = prefix}, [&](const ObjectPage& page) {
      for (const StoredObject& object : page.objects) {
        if (object.key.size() <= prefix.size()) continue;
        const std::string name = object.key.substr(prefix.size());
        if (object.is_folder) folders.insert(name);
        if (!object.is_folder) entries.push_back({name, object.size, object.modified_ms});
      }
      for (const std::string& child : page.prefixes) {
        if (child.size() <= prefix.size() + 1) continue;
        folders.insert(child.substr(prefix.size(), child.size() - prefix.size() - 1));
      }
      return true;
    }));
    for (const std::string& name : folders) entries.push_back({.name = name, .is_folder = true});
    return VisibleEntries(std::move(entries));
  }

  Result<std::optional<FileInfo>> Stat(const std::string& path) override {
    PARKA_ASSIGN(const std::string key, KeyOf(path));
    const std::string name(BaseName(key));
    if (!path.empty()) {
      PARKA_ASSIGN(const auto object, bucket_->Head(key));
      if (object) return FileInfo{name, object->size, object->modified_ms, object->is_folder};
    }
    bool found = false;
    PARKA_TRY(bucket_->List({.prefix = AsPrefix(key), .limit = 1}, [&](const ObjectPage& page) {
      found = key.empty() || !page.objects.empty() || !page.prefixes.empty();
      return !found;
    }));
    if (!found) return std::nullopt;
    return FileInfo{.name = name, .is_folder = true};
  }

  Result<VersionedFile> Read(const std::string& path) override {
    PARKA_ASSIGN(const std::string key, KeyOf(path));
    if (auto known = ReadAhead::FileAt(PathOf(path))) return *std::move(known);
    return bucket_->Get(key);
  }

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path,
                                                            int64_t size) override {
    PARKA_ASSIGN(const std::string key, KeyOf(path));
    return OpenObject(bucket_, key, size);
  }

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path) override {
    PARKA_ASSIGN(const std::string key, KeyOf(path));
    return CreateObject(bucket_, key);
  }

  Status Put(const std::string& path, std::string_view content, Durability) override {
    PARKA_ASSIGN(const std::string key, KeyOf(path));
    return Noted(path, bucket_->Put({.key = key}, content).status());
  }

  Result<std::string> PutIfAbsent(const std::string& path, std::string_view content,
                                  Durability) override {
    PARKA_ASSIGN(const std::string key, KeyOf(path));
    return Noted(path, bucket_->Put({.key = key, .if_absent = true}, content));
  }

  Result<std::string> PutIfMatch(const std::string& path, std::string_view content,
                                 const std::string& version) override {
    PARKA_ASSIGN(const std::string key, KeyOf(path));
    const bool is_lock = path.starts_with(kLocksFolder);
    return Noted(path, bucket_->Put({.key = key, .if_version = version, .may_be_missing = is_lock},
                                    content));
  }

  Status Delete(const std::string& path, Durability) override {
    PARKA_ASSIGN(const std::string key, KeyOf(path));
    return Noted(path, bucket_->Delete(key));
  }

  Status DeleteIfMatch(const std::string& path, const std::string& version) override {
    PARKA_ASSIGN(const std::string key, KeyOf(path));
    return Noted(path, bucket_->Delete(key, version));
  }

  Status DeleteFolder(const std::string& folder) override {
    PARKA_ASSIGN(const std::string key, KeyOf(folder));
    return Noted(folder, bucket_->DeleteFolder(key));
  }

  Status CreateFolder(const std::string& folder) override {
    PARKA_ASSIGN(const std::string key, KeyOf(folder));
    return Noted(folder, bucket_->CreateFolder(key));
  }

  void WatchStop(const arrow::StopToken& stop) override { bucket_->WatchStop(stop); }

  Status CheckConditionalWrites() override {
    return bucket_->CheckConditions(JoinPath(prefix_, fmt::format("{}parka-probe", kLocksFolder)));
  }

 private:
  template <typename Outcome>
  Outcome Noted(const std::string& path, Outcome of_change) const {
    ReadAhead::NoteChange(PathOf(path));
    return of_change;
  }

  Result<std::string> KeyOf(const std::string& path) const {
    PARKA_TRY(CheckBelowRoot(*this, path));
    return JoinPath(prefix_, path);
  }

  const std::shared_ptr<BucketClient> bucket_;
  const std::string root_;
  const std::string prefix_;
};

}  // namespace

Result<StoragePtr> OpenObjectStorage(const Location& location) {
  PARKA_ASSIGN(auto bucket, BucketClient::Open(location));
  return std::make_shared<ObjectStorage>(std::move(bucket), std::string(location.key()));
}

}  // namespace parka
