#include "timeline/archived_files.h"

#include "timeline/model.h"

namespace parka {

Result<ArchivedFiles> LoadArchivedFiles(Storage& storage, const std::string& first_write) {
  ArchivedFiles files;
  if (first_write.empty()) return files;
  PARKA_ASSIGN(const auto stored, storage.ReadIfPresent(kArchivedFilesPath));
  if (!stored) return files;
  const Json record = Json::parse(stored->content, nullptr, /*allow_exceptions=*/false);
  if (!record.is_object() || TextOf(record, "first_write") != first_write) return files;
  files.first_write = first_write;
  for (const auto& [partition, sizes] : Child(record, "sizes").items()) {
    for (const auto& entry : sizes.items()) {
      files.sizes[partition][entry.key()] = NumberOf(sizes, entry.key());
    }
  }
  return files;
}

Status SaveArchivedFiles(Storage& storage, const ArchivedFiles& files) {
  const Json record = {{"first_write", files.first_write}, {"sizes", files.sizes}};
  return storage.Put(kArchivedFilesPath, record.dump(), Durability::kUnsynced);
}

}  // namespace parka
