// Which of a user's files a path names, for the command line, SQL and ingestion alike.

#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/util/cancel.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "storage/storage_traits.h"

namespace parka {

struct ListedFile {
  /// Below the folder that was listed, exactly as stored. For a source that is one file, its name.
  std::string path;
  /// The full path or URI, as the user would spell it.
  std::string name;
  /// The end of `name` that lies below the folder that was named or that a pattern matched, without
  /// the file's own name: "year=2024/day=5".
  std::string folders;
  const StorageTraits* storage = &kDiskTraits;
  int64_t size = 0;
  int64_t modified_ms = 0;
  /// Differs whenever the content may have changed: an object's MD5 or version, and on disk the
  /// inode, the size and both times in nanoseconds. A file that is only touched or copied may get a
  /// new one too.
  std::string version;
  /// Thread-safe. Once the file has been replaced, this or a read fails with kConflict.
  std::function<Result<std::shared_ptr<arrow::io::RandomAccessFile>>()> open;
};

/// The files that `source` names on disk or in a store, empty ones too, folder by folder in name
/// order.
///
/// The source is a file, a folder, or, if nothing has that very name, a pattern with `*`, `?`,
/// `[a-z]` and `**`. Below it, hidden files and those of unfinished jobs or of batches that Spark's
/// streaming has not committed are left out, and a file that links also lead to is listed once. A
/// table's folder is refused. kNotFound if the source names nothing, as an empty prefix in a store
/// does.
Result<std::vector<ListedFile>> ListFiles(const std::string& source,
                                          const arrow::StopToken& stop = {});

}  // namespace parka
