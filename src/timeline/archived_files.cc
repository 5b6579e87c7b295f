#include "timeline/archived_files.h"

#include "timeline/model.h"
#include "timeline/snapshot.h"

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

Result<std::shared_ptr<const ArchivedFiles>> RecentArchivedFiles(const MetaClient& meta,
                                                                 const Timeline& timeline,
                                                                 bool afresh) {
  constexpr std::string_view kName = "archived files";
  const Instant* first = timeline.Find(timeline.first_write());
  const Stamp stamp = first == nullptr ? kNoStamp : first->stamp;
  if (auto known = meta.Recall<ArchivedFiles>(kName, stamp); known && !afresh) return known;
  PARKA_ASSIGN(ArchivedFiles loaded, LoadArchivedFiles(meta.storage(), timeline.first_write()));
  int64_t files = 0;
  for (const auto& [partition, sizes] : loaded.sizes) files += std::ssize(sizes);
  auto record = std::make_shared<const ArchivedFiles>(std::move(loaded));
  meta.Remember(kName, stamp, record, files * kBytesPerListedFile);
  return record;
}

Status SaveArchivedFiles(Storage& storage, const ArchivedFiles& files) {
  const Json record = {{"first_write", files.first_write}, {"sizes", files.sizes}};
  return storage.Put(kArchivedFilesPath, record.dump(), Durability::kUnsynced);
}

}  // namespace parka
