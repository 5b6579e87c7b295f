// Where key maps lie, which base files they fit, and when they go. A file group has at most one.
// They are derived data: any of them may be missing, damaged or out of date.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "locate/key_map.h"
#include "merge/slice_context.h"

namespace parka {

/// The map of a smaller base file is made anew in each process, and kept only in its cache.
inline constexpr int64_t kLeastBytesWithStoredMap = 1 << 20;

/// Where the keys of the group's logs may lie, beside its map. See LoggedChanges.
std::string LogDigestPath(const FileGroupId& group);

/// What a map's header says of the slice's base file.
uint64_t BaseFileIdOf(const FileSlice& slice);

/// The base files whose rows are the first rows of a later one, so that their maps fit it too. A
/// copy-on-write rewrite lists them in its footer, which lets it leave the map alone.
struct KeyOrder {
  static constexpr const char* kFooterKey = "parka.key.order";

  /// Empty if the footer does not tell.
  static std::optional<KeyOrder> Of(const FileSlice& slice, const ParquetReader& base);
  /// The footer entry of the file at `path`, which rewrites the slice.
  static std::string After(const FileSlice& slice, const ParquetReader& base, bool keeps_rows,
                           const std::string& path);

  /// Oldest first. Empty if the rewrite dropped rows.
  std::vector<uint64_t> files;
};

/// The payload column whose values a table's maps hold, so that a write to a log need not open the
/// base file. Only merge-on-read tables have one, if their one ordering field takes 4 or 8 bytes.
struct MappedOrdering {
  static MappedOrdering Of(const SliceContext& context);

  int column = -1;
  /// As in KeyMapHeader.
  uint64_t id = 0;
};

/// A map, as the cache holds it.
struct HeldKeyMap {
  KeyMap map;
  /// All of it, or null if its blocks are read from storage.
  BufferPtr content;

  Result<std::vector<KeyHit>> Find(Storage& storage, const FileGroupId& group,
                                   const arrow::StringArray& keys) const;
};
using HeldKeyMapPtr = std::shared_ptr<const HeldKeyMap>;

/// These two give the group's map, whatever it fits, or null. In an object store, `keys` decides
/// whether all of it is fetched at once.
HeldKeyMapPtr RecallKeyMap(const MetaClient& meta, const FileGroupId& group);
HeldKeyMapPtr LoadKeyMap(const MetaClient& meta, const FileSlice& slice, int64_t keys);
/// Whether the slice has a map that can be asked without a request to an object store.
bool HasKeyMapAtHand(const MetaClient& meta, const FileGroupId& group, int64_t base_size);

/// Makes the map of one base file from its rows.
class KeyMapMaker {
 public:
  /// Whether the map would fit a task, and not be out of all proportion to the file.
  static bool Suits(const SliceContext& context, int64_t rows, int64_t base_size = INT64_MAX / 2);

  KeyMapMaker(const SliceContext& context, const FileGroupId& group, int64_t expected_rows);

  /// The payload columns that Add reads.
  bool Reads(int column) const { return column == key_column_ || column == ordering_.column; }
  void Add(const arrow::RecordBatch& payload);
  /// Stores the map if the file is large enough, and if storage lets it.
  Result<HeldKeyMapPtr> Finish(const FileSlice& slice);

 private:
  const SliceContext& context_;
  const int key_column_;
  const MappedOrdering ordering_;
  KeyMapBuilder builder_;
};

/// Removes what is derived from these data files: a base file's map, and the digest of a log.
Status DropKeyMaps(Storage& storage, const std::vector<std::string>& paths);

/// Removes the maps that fit no latest base file, and all digests of logs: of some partitions, or
/// else of the whole table.
Status SweepKeyMaps(const Snapshot& snapshot,
                    const std::optional<std::vector<std::string>>& partitions = std::nullopt);
/// The same, where a clean of these data files can have left any.
Status SweepKeyMapsOfCleaned(const Snapshot& snapshot, const std::vector<std::string>& paths);

}  // namespace parka
