// How a file that has been rotated, copied aside or compressed is told from a new one.

#pragma once

#include "ingest/sources/file_ledger.h"
#include "input/input_file.h"

namespace parka {

/// For FileVersion::identity.
uint32_t IdentityOf(const ListedFile& file);

struct ReadStart {
  FileVersion version;
  /// Nothing follows it.
  bool is_whole = false;
};

/// The longest of the versions that the file starts with, once it is decompressed.
Result<std::optional<ReadStart>> FindReadStart(const ListedFile& file,
                                               std::vector<FileVersion> versions,
                                               const Runtime& runtime);

/// FileVersion's `content` and `size` for what a file holds, once it is decompressed.
struct PlainText {
  uint64_t content = 0;
  int64_t size = 0;

  auto operator<=>(const PlainText&) const = default;
};

/// Of at most the first `limit` bytes. Its size is 0 if the file is damaged.
Result<PlainText> PlainTextOf(const ListedFile& file, int64_t limit, const Runtime& runtime);

}  // namespace parka
