// Which version of each of a folder's files has been read.

#pragma once

#include <unordered_map>

#include "ingest/round.h"

namespace parka {

/// Stored as it lies in memory.
struct FileVersion {
  /// Digests: of the path below the folder, and of the bytes or, for an object that is no text, the
  /// ETag.
  uint64_t name = 0;
  uint64_t content = 0;
  /// -1 takes an entry back.
  int64_t size = 0;
  /// While this stays the same, the bytes need no look.
  uint32_t stamp = 0;
  /// What a rename leaves alone: the file's time, and the values that its folders give.
  uint32_t arrival = 0;
  /// What neither a rename nor an append changes: on disk the inode and its birth, or else 0.
  uint32_t identity = 0;
  /// The values that its folders give, alone.
  uint32_t folders = 0;
  /// For a compressed file, `content` and `size` of what it holds. Otherwise, or if unknown, 0.
  uint64_t unpacked = 0;
  int64_t unpacked_size = 0;
  /// If it was read before it was compressed, the PlainNameTag of the name that it had then, which
  /// may go to another file, or kAnyPlainName. Otherwise 0.
  uint32_t was_plain = 0;
  /// For an object that is known by its ETag, a digest of its last bytes. Otherwise 0.
  uint32_t ending = 0;
};

inline constexpr uint32_t kAnyPlainName = 1;
inline uint32_t PlainNameTag(uint64_t name) { return static_cast<uint32_t>(name) | 2U; }

/// A position holds the entries that changed since the last commit that listed them all.
class FileLedger {
 public:
  using Entries = std::unordered_map<uint64_t, FileVersion>;

  /// Whether the position has one.
  static bool IsIn(const SourcePosition& position);
  /// Keeps the last whole list, which only a new one replaces.
  Status Load(const SourcePosition& position, const Round& round);
  void Store(SourcePosition& position, const Round& round) const;

  const Entries& entries() const { return entries_; }
  void Put(const FileVersion& version);
  void Erase(uint64_t name);

 private:
  Entries entries_;
  Entries changes_;
  std::string base_instant_;
  std::string cached_instant_;
  std::string cached_base_;
};

}  // namespace parka
