#include "locate/key_map_files.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "storage/parallel_io.h"
#include "types/schema_history.h"

namespace parka {
namespace {

constexpr const char* kKeyMapFolder = ".hoodie/parka/keys";
constexpr std::string_view kKeyMapSuffix = ".keys";
// A map says itself what it fits, so the cache needs no version of it.
constexpr Stamp kKeyMapStamp = 1;

std::string KeyMapFolderOf(std::string_view partition) {
  return partition.empty() ? kKeyMapFolder : JoinPath(kKeyMapFolder, partition);
}

std::string KeyMapPath(const FileGroupId& group) {
  return JoinPath(KeyMapFolderOf(group.partition), group.file_id + std::string(kKeyMapSuffix));
}

std::set<FileGroupId> GroupsOfFiles(const std::vector<std::string>& paths,
                                    DataFileName::Kind kind) {
  std::set<FileGroupId> groups;
  for (const std::string& path : paths) {
    const auto name = ParseDataFileName(BaseName(path));
    if (name && name->kind == kind) {
      groups.insert({std::string(ParentPath(path)), name->file_id});
    }
  }
  return groups;
}

Result<BufferPtr> ReadStart(Storage& storage, const std::string& path, int64_t bytes) {
  PARKA_ASSIGN(const auto file, storage.Open(path, bytes));
  return file->ReadAt(0, bytes);
}

Result<KeyMapHeader> ReadKeyMapHeader(Storage& storage, const std::string& path) {
  PARKA_ASSIGN(const BufferPtr bytes, ReadStart(storage, path, sizeof(KeyMapHeader)));
  return KeyMapHeader::Parse(std::string_view(*bytes));
}

// The caller gets all of `content`. The cache keeps it only where it saves requests, or is the
// only copy, and never lets one map push much else out.
Result<HeldKeyMapPtr> HoldKeyMap(const MetaClient& meta, const FileGroupId& group,
                                 BufferPtr content, bool is_whole, bool is_stored) {
  PARKA_ASSIGN(KeyMap map, KeyMap::Parse(std::string_view(*content)));
  const int64_t head_bytes = map.held_bytes();
  const bool keeps_all = is_whole && (!is_stored || meta.storage().traits().has_slow_requests) &&
                         content->size() <= meta.runtime().memory->cache_bytes() / 16;
  auto held =
      std::make_shared<const HeldKeyMap>(HeldKeyMap{std::move(map), is_whole ? content : nullptr});
  if (keeps_all) {
    meta.Remember(KeyMapPath(group), kKeyMapStamp, held, head_bytes + content->size());
  } else if (is_stored) {
    meta.Remember(KeyMapPath(group), kKeyMapStamp,
                  std::make_shared<const HeldKeyMap>(HeldKeyMap{held->map, nullptr}), head_bytes);
  }
  return held;
}

Result<HeldKeyMapPtr> ReadKeyMap(const MetaClient& meta, const FileSlice& slice, int64_t keys) {
  Storage& storage = meta.storage();
  const std::string path = KeyMapPath(slice.group);
  // A request is worth about a megabyte, and a map is about a fifth of its base file.
  constexpr int64_t kBaseBytesPerKey = 16 << 20;
  if (storage.traits().has_slow_requests && slice.base_size() <= (keys + 2) * kBaseBytesPerKey &&
      slice.base_size() <= 4 * meta.runtime().memory->task_bytes()) {
    PARKA_ASSIGN(VersionedFile file, storage.Read(path));
    return HoldKeyMap(meta, slice.group, arrow::Buffer::FromString(std::move(file.content)),
                      /*is_whole=*/true, /*is_stored=*/true);
  }
  PARKA_ASSIGN(const KeyMapHeader header, ReadKeyMapHeader(storage, path));
  PARKA_ASSIGN(BufferPtr head, ReadStart(storage, path, header.head_bytes()));
  return HoldKeyMap(meta, slice.group, std::move(head), /*is_whole=*/false, /*is_stored=*/true);
}

Result<bool> StoredMapFits(const MetaClient& meta, const FileSlice& slice) {
  Storage& storage = meta.storage();
  PARKA_ASSIGN(const KeyMapHeader header, ReadKeyMapHeader(storage, KeyMapPath(slice.group)));
  if (header.file == BaseFileIdOf(slice)) return true;
  if (meta.config().type != TableType::kCopyOnWrite) return false;
  const std::string path = slice.PathOf(*slice.base);
  PARKA_ASSIGN(auto file, storage.Open(path, slice.base_size()));
  PARKA_ASSIGN(const auto base, ParquetReader::Open(std::move(file), storage.PathOf(path)));
  const auto order = KeyOrder::Of(slice, *base);
  return order && std::ranges::count(order->files, header.file) > 0;
}

// Returns whether the partition's folder of maps is left empty.
Result<bool> SweepPartition(const Snapshot& snapshot, const std::string& partition, bool descends) {
  const MetaClient& meta = snapshot.meta();
  Storage& storage = meta.storage();
  PARKA_ASSIGN(const std::vector<FileInfo> entries, storage.List(KeyMapFolderOf(partition)));
  if (entries.empty()) return true;
  std::map<std::string, FileSlice> latest;
  std::set<std::string> pending;
  if (!std::ranges::all_of(entries, &FileInfo::is_folder)) {
    PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(partition));
    PARKA_ASSIGN(auto groups, snapshot.FileGroups(partition, files));
    for (std::vector<FileSlice>& slices : groups) {
      FileSlice& slice = slices.back();
      if (slice.base_size() <= 0 || snapshot.ReplacedBy(slice.group) != nullptr) continue;
      latest[slice.group.file_id] = slice;
    }
    for (const FileInfo& file : files) {
      const auto name = ParseDataFileName(file.name);
      if (name && !snapshot.visibility().Sees(name->instant)) pending.insert(name->file_id);
    }
  }
  std::vector<uint8_t> is_gone(entries.size());
  PARKA_TRY(ForEachRequest(storage, meta.runtime(), entries.size(), [&](size_t i) {
    const std::string& name = entries[i].name;
    const std::string path = JoinPath(KeyMapFolderOf(partition), name);
    if (entries[i].is_folder) {
      if (!descends) return Status::OK();
      return SweepPartition(snapshot, JoinPath(partition, name), descends).Value(&is_gone[i]);
    }
    const std::string file_id =
        name.ends_with(kKeyMapSuffix) ? name.substr(0, name.size() - kKeyMapSuffix.size()) : "";
    const auto slice = latest.find(file_id);
    const Result<bool> stays = slice == latest.end() ? Result<bool>(pending.contains(file_id))
                                                     : StoredMapFits(meta, slice->second);
    if (Is(stays.status(), ErrorKind::kIo)) return stays.status();
    is_gone[i] = !stays.ValueOr(false);
    return is_gone[i] ? storage.Delete(path, Durability::kUnsynced) : Status::OK();
  }));
  if (std::ranges::count(is_gone, 0) > 0) return false;
  if (storage.traits().is_file_system) PARKA_TRY(storage.DeleteFolder(KeyMapFolderOf(partition)));
  return true;
}

}  // namespace

std::string LogDigestPath(const FileGroupId& group) {
  return JoinPath(KeyMapFolderOf(group.partition), group.file_id + ".logged");
}

uint64_t BaseFileIdOf(const FileSlice& slice) {
  return LastingHash(slice.PathOf(*slice.base), slice.base_size());
}

std::optional<KeyOrder> KeyOrder::Of(const FileSlice& slice, const ParquetReader& base) {
  // The entry starts with its own file, in case a tool has copied it to another.
  const std::vector<std::string> words = SplitList(base.Metadata(kFooterKey));
  if (words.empty() || ParseAs<uint64_t>(words[0]) != LastingHash(slice.PathOf(*slice.base))) {
    return std::nullopt;
  }
  KeyOrder order;
  for (const std::string& word : std::span(words).subspan(1)) {
    order.files.push_back(ParseAs<uint64_t>(word).value_or(0));
  }
  return order;
}

std::string KeyOrder::After(const FileSlice& slice, const ParquetReader& base, bool keeps_rows,
                            const std::string& path) {
  // A map that is more rewrites behind is made anew.
  constexpr size_t kMostFiles = 64;
  std::vector<uint64_t> files;
  if (keeps_rows) {
    files = Of(slice, base).value_or(KeyOrder()).files;
    files.push_back(BaseFileIdOf(slice));
    if (files.size() > kMostFiles) files.erase(files.begin(), files.end() - kMostFiles);
  }
  files.insert(files.begin(), LastingHash(path));
  return fmt::format("{}", fmt::join(files, ","));
}

MappedOrdering MappedOrdering::Of(const SliceContext& context) {
  const std::vector<FieldPath>& fields = context.rule()->ordering_fields();
  const TableSchema& schema = context.schema();
  if (context.config().type != TableType::kMergeOnRead || fields.size() != 1 ||
      fields[0].positions.size() != 1) {
    return {};
  }
  const FieldPtr& column = context.payload()->field(fields[0].positions[0]);
  const int width = column->type()->byte_width();
  if (!arrow::is_primitive(column->type()->id()) || (width != 4 && width != 8) ||
      FindColumn(*schema.in_files().arrow, column->name()) < 0) {
    return {};
  }
  // Under schema-on-read, another column can take this one's name.
  const bool has_versions = schema.history && !schema.history->versions.empty();
  const int64_t version = has_versions ? schema.history->versions.rbegin()->first : 0;
  return {fields[0].positions[0],
          LastingHash(column->name() + " " + column->type()->ToString(), version) | 1};
}

Result<std::vector<KeyHit>> HeldKeyMap::Find(Storage& storage, const FileGroupId& group,
                                             const arrow::StringArray& keys) const {
  if (content) {
    arrow::io::BufferReader file(content);
    return map.Find(keys, file);
  }
  PARKA_ASSIGN(const auto file, storage.Open(KeyMapPath(group), map.header().map_bytes()));
  return map.Find(keys, *file);
}

HeldKeyMapPtr RecallKeyMap(const MetaClient& meta, const FileGroupId& group) {
  return meta.Recall<HeldKeyMap>(KeyMapPath(group), kKeyMapStamp);
}

HeldKeyMapPtr LoadKeyMap(const MetaClient& meta, const FileSlice& slice, int64_t keys) {
  if (slice.base_size() < kLeastBytesWithStoredMap) return nullptr;
  return ReadKeyMap(meta, slice, keys).ValueOr(nullptr);
}

bool HasKeyMapAtHand(const MetaClient& meta, const FileGroupId& group, int64_t base_size) {
  const bool is_far = meta.storage().traits().has_slow_requests;
  if (const HeldKeyMapPtr held = RecallKeyMap(meta, group)) return held->content || !is_far;
  return !is_far && base_size >= kLeastBytesWithStoredMap &&
         meta.storage().Stat(KeyMapPath(group)).ValueOr(std::nullopt).has_value();
}

bool KeyMapMaker::Suits(const SliceContext& context, int64_t rows, int64_t base_size) {
  return context.config().populate_meta_fields &&
         rows * KeyMapBuilder::kHeldBytesPerRow <= 4 * context.task_bytes() &&
         rows * KeyMapBuilder::kLeastBytesPerRow <= 2 * base_size;
}

KeyMapMaker::KeyMapMaker(const SliceContext& context, const FileGroupId& group,
                         int64_t expected_rows)
    : context_(context),
      key_column_(context.payload()->GetFieldIndex(std::string(kMetaColumnNames[kRecordKey]))),
      ordering_(MappedOrdering::Of(context)),
      builder_(LastingHash(group.file_id), ordering_.id, expected_rows, 4 * context.task_bytes()) {}

void KeyMapMaker::Add(const arrow::RecordBatch& payload) {
  builder_.Add(StringsOf(payload, key_column_),
               ordering_.column < 0 ? nullptr : payload.column_data()[ordering_.column].get());
}

Result<HeldKeyMapPtr> KeyMapMaker::Finish(const FileSlice& slice) {
  std::string bytes = builder_.Finish(BaseFileIdOf(slice));
  const bool is_stored =
      slice.base_size() >= kLeastBytesWithStoredMap &&
      context_.storage().Put(KeyMapPath(slice.group), bytes, Durability::kUnsynced).ok();
  return HoldKeyMap(context_.meta(), slice.group, arrow::Buffer::FromString(std::move(bytes)),
                    /*is_whole=*/true, is_stored);
}

Status DropKeyMaps(Storage& storage, const std::vector<std::string>& paths) {
  std::vector<std::string> derived;
  for (const FileGroupId& group : GroupsOfFiles(paths, DataFileName::Kind::kBase)) {
    derived.push_back(KeyMapPath(group));
  }
  for (const FileGroupId& group : GroupsOfFiles(paths, DataFileName::Kind::kLog)) {
    derived.push_back(LogDigestPath(group));
  }
  if (derived.empty()) return Status::OK();
  PARKA_ASSIGN(const std::vector<FileInfo> any, storage.List(kKeyMapFolder));
  if (any.empty()) return Status::OK();
  const auto remove = [&](size_t i) { return storage.Delete(derived[i], Durability::kUnsynced); };
  if (storage.traits().has_slow_requests) return RunWaiting(derived.size(), remove);
  for (size_t i = 0; i < derived.size(); ++i) PARKA_TRY(remove(i));
  return Status::OK();
}

Status SweepKeyMaps(const Snapshot& snapshot,
                    const std::optional<std::vector<std::string>>& partitions) {
  if (!partitions) return SweepPartition(snapshot, "", /*descends=*/true).status();
  const MetaClient& meta = snapshot.meta();
  return ForEachRequest(meta.storage(), meta.runtime(), partitions->size(), [&](size_t i) {
    return SweepPartition(snapshot, (*partitions)[i], /*descends=*/false).status();
  });
}

Status SweepKeyMapsOfCleaned(const Snapshot& snapshot, const std::vector<std::string>& paths) {
  std::set<FileGroupId> groups = GroupsOfFiles(paths, DataFileName::Kind::kBase);
  // Copy-on-write cleans after every commit, and the map of a live group outlasts its rewrites.
  if (snapshot.meta().config().type == TableType::kCopyOnWrite) {
    std::erase_if(groups, [&](const FileGroupId& group) { return !snapshot.ReplacedBy(group); });
  }
  // The small files that a stream rewrites have no maps, and a sweep would list their partitions.
  const MetaClient& meta = snapshot.meta();
  const std::vector<std::string> partitions = PartitionsOf(groups);
  return ForEachRequest(meta.storage(), meta.runtime(), partitions.size(), [&](size_t i) {
    PARKA_ASSIGN(const auto entries, meta.storage().List(KeyMapFolderOf(partitions[i])));
    const auto is_of_cleaned = [&](const FileInfo& entry) {
      return groups.contains({partitions[i], entry.name.substr(0, entry.name.rfind('.'))});
    };
    if (std::ranges::none_of(entries, is_of_cleaned)) return Status::OK();
    return SweepPartition(snapshot, partitions[i], /*descends=*/false).status();
  });
}

}  // namespace parka
