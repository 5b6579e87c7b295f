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

}  // namespace parka
