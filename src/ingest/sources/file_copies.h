// Finding the new files that hold, packed or unpacked, what another file has already given.

#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "ingest/sources/file_lineage.h"
#include "ingest/sources/file_selection.h"

namespace parka {

bool HasPackedName(std::string_view path);

/// Serves one round, whose files it sees in the order that they are read.
class CopyFinder {
 public:
  /// `answer` settles doubtful files: "skip", "read", or empty to refuse them.
  CopyFinder(const FileLedger& ledger, const std::vector<ListedFile>& listed, std::string answer,
             const Runtime& runtime);

  /// Whether the file has anything that was not read. If its start was, that becomes its `earlier`.
  Result<bool> LeaveOutRead(SelectedFile& file, const FileVersion& version);
  /// Follows each addition to the ledger.
  void Note(const FileVersion& version);

 private:
  struct Repeat {
    /// So many of the file's decompressed bytes have been read.
    int64_t size = 0;
    bool is_certain = false;
    uint64_t original = 0;
  };

  Result<Repeat> RepeatOfNamesake(const SelectedFile& file, const FileVersion& version,
                                  const std::string& path) const;
  Repeat RepeatOfAny(const FileVersion& version);
  const ListedFile* Listed(uint64_t name) const;

  const FileLedger& ledger_;
  const std::vector<ListedFile>& listed_;
  const std::string answer_;
  const Runtime& runtime_;
  /// Of the ledger's plain files, and of its compressed ones. Filled on first use.
  std::array<std::multimap<PlainText, FileVersion>, 2> by_text_;
  std::array<bool, 2> is_filled_ = {};
};

}  // namespace parka
