#include "timeline/markers.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "storage/parallel_io.h"

namespace parka {
namespace {

constexpr std::string_view kMarkerInfix = ".marker.";
constexpr auto kMarkerTypeNames = std::to_array<std::string_view>({"CREATE", "MERGE", "APPEND"});

void ParseMarker(std::string_view name, std::vector<Marker>& markers) {
  const size_t at = name.rfind(kMarkerInfix);
  if (at == std::string_view::npos) return;
  const auto* type = std::ranges::find(kMarkerTypeNames, name.substr(at + kMarkerInfix.size()));
  if (type == kMarkerTypeNames.end()) return;
  markers.push_back(
      {std::string(name.substr(0, at)), static_cast<MarkerType>(type - kMarkerTypeNames.begin())});
}

Status CollectMarkers(Storage& storage, const std::string& root, const std::string& folder,
                      std::vector<Marker>& markers) {
  PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(JoinPath(root, folder)));
  for (const FileInfo& file : files) {
    const std::string name = JoinPath(folder, file.name);
    if (file.is_folder) {
      PARKA_TRY(CollectMarkers(storage, root, name, markers));
    } else if (folder.empty() && name.starts_with("MARKERS")) {
      // A writer that has committed deletes them without the lock.
      PARKA_ASSIGN(const auto batch, storage.ReadIfPresent(JoinPath(root, name)));
      if (!batch) continue;
      for (std::string_view rest = batch->content; !rest.empty();) {
        const size_t end = std::min(rest.find('\n'), rest.size());
        ParseMarker(rest.substr(0, end), markers);
        rest.remove_prefix(std::min(end + 1, rest.size()));
      }
    } else {
      ParseMarker(name, markers);
    }
  }
  return Status::OK();
}

}  // namespace

Status MarkerWriter::Announce(const std::vector<Marker>& markers) {
  const std::lock_guard lock(mutex_);
  const auto companion = std::exchange(companion_, nullptr);
  const auto accompany = [&] { return companion ? companion() : Status::OK(); };
  if (markers.empty()) return accompany();
  std::string lines;
  for (const Marker& marker : markers) {
    lines += fmt::format("{}{}{}\n", marker.path, kMarkerInfix,
                         kMarkerTypeNames[static_cast<size_t>(marker.type)]);
  }
  // Before the write, which may land though it fails.
  announced_.insert(announced_.end(), markers.begin(), markers.end());
  const int number = files_++;
  const auto put = [&](const std::string& name, std::string_view content) {
    return storage_->Put(fmt::format("{}/{}/{}", kMarkerRoot, instant_, name), content,
                         Durability::kSynced);
  };
  const auto put_lines = [&] { return put(fmt::format("MARKERS{}", number), lines); };
  if (is_typed_ && !companion) return put_lines();
  // Without this file, Hudi takes the markers to be one to a file, and misses those in a batch.
  // Until all three are stored there is no data file, so their order does not matter.
  const auto put_type = [&] { return put("MARKERS.type", "TIMELINE_SERVER_BASED"); };
  PARKA_TRY(SyncTogether(*storage_, *runtime_, {accompany, put_type, put_lines}));
  is_typed_ = true;
  return Status::OK();
}

std::vector<Marker> MarkerWriter::announced() const {
  const std::lock_guard lock(mutex_);
  return announced_;
}

Result<std::vector<Marker>> ReadMarkers(Storage& storage, const std::string& instant) {
  std::vector<Marker> markers;
  PARKA_TRY(CollectMarkers(storage, JoinPath(kMarkerRoot, instant), "", markers));
  return markers;
}

Status DeleteMarkers(Storage& storage, const std::string& instant) {
  return storage.DeleteFolder(JoinPath(kMarkerRoot, instant));
}

Result<std::vector<std::string>> InstantsWithMarkers(Storage& storage) {
  PARKA_ASSIGN(const std::vector<FileInfo> folders, storage.List(kMarkerRoot));
  std::vector<std::string> instants;
  for (const FileInfo& folder : folders) {
    if (folder.is_folder && ParseInt(folder.name)) instants.push_back(folder.name);
  }
  return instants;
}

}  // namespace parka
