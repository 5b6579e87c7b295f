// Which files of a folder the next round reads.

#pragma once

#include "ingest/sources/file_ledger.h"
#include "ingest/sources/source.h"
#include "input/input_file.h"

namespace parka {

struct SelectedFile : ListedFile {
  /// The version that was read, if the file has only grown since, or been compressed too.
  std::optional<InputFile> earlier;
};

struct FileSelection {
  /// Those of one round, in the order to read them.
  std::vector<SelectedFile> files;
  /// Wanted or not, read or not.
  std::vector<ListedFile> listed;
  /// Files that were read have left the folder.
  bool has_lost_files = false;
  SourcePosition next;
};

/// The part of a folder's source that finds the versions of its files that have not been read.
class FileSelector : public Source {
 public:
  struct Rules {
    /// Bytes in a round, or 0.
    int64_t limit = 0;
    std::function<bool(const ListedFile&)> is_wanted;
    /// Null means oldest first.
    std::function<bool(const ListedFile&, const ListedFile&)> is_read_before;
    /// The table mirrors the folder: a renamed file is new, and one that has left is forgotten.
    bool mirrors = false;
    /// For an object that starts with the bytes of one that has gone: "skip" those, "read" them, or
    /// empty to refuse it.
    std::string moved_objects;
    /// The same for a file that may be one that was read, packed or unpacked.
    std::string copies;
  };

  FileSelector(std::string root, Rules rules) : root_(std::move(root)), rules_(std::move(rules)) {}

  Result<Recognition> Recognise(const SourcePosition& unnamed, const Round& round) const override;

 protected:
  /// Takes at least one file if there is any, and sets the round's lag.
  Result<FileSelection> Select(const SourcePosition& from, Round& round);

 private:
  class Pass;

  Result<std::vector<ListedFile>> List(const Round& round) const;

  const std::string root_;
  const Rules rules_;
  FileLedger ledger_;
  mutable bool has_listed_ = false;
  /// The content of touched files by path and version, until a commit records it.
  std::map<std::string, uint64_t> touched_;
};

/// Whether the folder has a file that a position names, under that name and with that content.
Result<bool> HoldsFilesOf(const std::string& root, const SourcePosition& position,
                          const Round& round);

/// In lower case, without the dot.
std::string ExtensionOf(std::string_view path);

}  // namespace parka
