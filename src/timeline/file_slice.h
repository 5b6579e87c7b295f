// File slices, and which writes count towards them.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"
#include "format/parquet/column_chunk.h"
#include "timeline/file_names.h"

namespace parka {

struct DataFile {
  std::string name;
  /// -1 for a file that a commit names but storage lacks.
  int64_t size = 0;
  /// The bytes that active commits wrote. Empty if the file's commit is archived or pending.
  std::vector<ByteRange> committed;
  /// A version 6 log that no active commit names. Its name does not tell who wrote it.
  bool may_be_pending = false;
};

/// A base file and the logs that apply to it, in order.
struct FileSlice {
  FileGroupId group;
  std::string base_instant;
  std::optional<DataFile> base;
  std::vector<DataFile> logs;
  /// The instant of the compaction that is planned for the group, or "".
  std::string pending_compaction;
  bool pending_clustering = false;

  std::string PathOf(const DataFile& file) const { return JoinPath(group.partition, file.name); }
  int64_t base_size() const { return base ? base->size : 0; }
  int64_t log_size() const {
    int64_t size = 0;
    for (const DataFile& log : logs) size += log.size;
    return size;
  }
};

/// The partitions, each once and in order, of file groups or of things that have one.
std::vector<std::string> PartitionsOf(const auto& items) {
  std::set<std::string> paths;
  for (const auto& item : items) {
    if constexpr (requires { item.group; }) {
      paths.insert(item.group.partition);
    } else {
      paths.insert(item.partition);
    }
  }
  return {paths.begin(), paths.end()};
}

/// Which writes a snapshot sees, by requested time.
struct Visibility {
  std::set<std::string, std::less<>> visible;
  /// Pending writes, and completed ones that are too late.
  std::set<std::string, std::less<>> hidden;
  /// Any other time before this one belongs to an archived write, and is visible.
  std::string archived_before;

  bool Sees(std::string_view instant) const {
    return visible.contains(instant) || (instant < archived_before && !hidden.contains(instant));
  }
};

}  // namespace parka
