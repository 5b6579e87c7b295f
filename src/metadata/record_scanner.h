// Reads a file slice of the metadata table, merged, in key order. It reads only the blocks that can
// hold what is asked for. Thread-safe.

#pragma once

#include <functional>
#include <span>

#include "base/runtime.h"
#include "format/hudi/hfile.h"
#include "metadata/records.h"
#include "storage/storage.h"
#include "timeline/file_slice.h"

namespace parka {

/// The views last for the call.
using RecordVisitor = std::function<Status(std::string_view key, std::string_view body)>;

class RecordScanner {
 public:
  /// With a `runtime`, the logs in an object store are fetched at once.
  static Result<RecordScanner> Open(Storage& storage, const FileSlice& slice,
                                    const Visibility& visibility, const Runtime* runtime = nullptr);

  /// At least as many as there are records.
  int64_t entries() const;

  /// `keys` must be sorted and distinct.
  Status Find(std::span<const std::string_view> keys, const RecordVisitor& visit) const {
    return Visit(keys, /*whole_keys=*/true, visit);
  }
  /// `prefixes` must be sorted, and none the start of another.
  Status Scan(std::span<const std::string_view> prefixes, const RecordVisitor& visit) const {
    return Visit(prefixes, /*whole_keys=*/false, visit);
  }
  Status ScanAll(const RecordVisitor& visit) const;

 private:
  /// An HFile, or the sorted keys of a delete block.
  struct Source {
    std::string path;
    HFileReaderPtr file;
    RecordLayout layout;
    std::vector<std::string> deleted;
  };
  class Position;

  Status Visit(std::span<const std::string_view> starts, bool whole_keys,
               const RecordVisitor& visit) const;

  /// Oldest first.
  std::vector<Source> sources_;
};

}  // namespace parka
