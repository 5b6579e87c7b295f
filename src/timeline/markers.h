// Hudi's markers. Its rollback deletes only the files that they name, and any other leftover counts
// as committed once the timeline has moved past it.

#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "base/runtime.h"
#include "storage/storage.h"

namespace parka {

enum class MarkerType { kCreate, kMerge, kAppend };

/// Announces a data file, so that anyone can remove it if its write fails.
struct Marker {
  std::string path;
  MarkerType type = MarkerType::kCreate;
};

/// Writes one instant's markers in Hudi's batched form, so that any number of files costs one
/// synced write. Thread-safe.
class MarkerWriter {
 public:
  MarkerWriter(StoragePtr storage, RuntimePtr runtime, std::string instant)
      : storage_(std::move(storage)), runtime_(std::move(runtime)), instant_(std::move(instant)) {}

  /// Another write that must precede the files. The next Announce makes it beside its own.
  void Accompany(std::function<Status()> step) { companion_ = std::move(step); }
  /// Must succeed before any of the files is created.
  Status Announce(const std::vector<Marker>& markers);
  /// All that were announced, whether or not storage still has the markers.
  std::vector<Marker> announced() const;

 private:
  const StoragePtr storage_;
  const RuntimePtr runtime_;
  const std::string instant_;
  std::function<Status()> companion_;
  mutable std::mutex mutex_;
  std::vector<Marker> announced_;
  int files_ = 0;
  bool is_typed_ = false;
};

inline constexpr const char* kMarkerRoot = ".hoodie/.temp";

/// An instant's markers, in either of Hudi's forms.
Result<std::vector<Marker>> ReadMarkers(Storage& storage, const std::string& instant);
Status DeleteMarkers(Storage& storage, const std::string& instant);
/// The instants that have a marker folder.
Result<std::vector<std::string>> InstantsWithMarkers(Storage& storage);

}  // namespace parka
