#include "metadata/metadata_table.h"

#include <algorithm>
#include <ranges>

#include "metadata/keys.h"
#include "metadata/subfolder_storage.h"
#include "storage/read_ahead.h"

namespace parka {

MetaClientPtr MetadataClientOf(const MetaClient& data) {
  return std::make_shared<MetaClient>(SubfolderStorage(data.shared_storage(), kMetadataFolder),
                                      data.shared_runtime(), MetadataConfigFor(data.config()));
}

Result<MetadataTablePtr> MetadataTable::Open(MetaClientPtr data, Timeline data_timeline,
                                             IndexCatalog catalog, bool is_locked) {
  if (!catalog.damage.empty()) return Corrupt("{}", catalog.damage);
  auto table = std::make_shared<MetadataTable>();
  table->meta_ = MetadataClientOf(*data);
  table->data_ = std::move(data);
  table->data_timeline_ = std::move(data_timeline);
  table->catalog_ = std::move(catalog);
  const MetaClient& meta = *table->meta_;
  const auto read_inventory = [&](const Timeline& listed) {
    const std::vector<Instant> writes = listed.CompletedWrites();
    if (!writes.empty()) std::ignore = meta.Commit(std::ranges::max(writes, {}, PlaceInMetadata));
  };
  PARKA_ASSIGN(table->timeline_, is_locked ? Timeline::List(meta.storage(), meta.config())
                                           : meta.LoadTimeline(read_inventory));
  // The metadata table commits before the data does, so it may hold a write that then fails.
  Visibility& visibility = table->visibility_;
  for (const Instant& pending : table->data_timeline_.Pending()) {
    if (pending.action != Action::kSavepoint) visibility.hidden.insert(pending.requested);
  }
  for (const Instant& write : table->timeline_.instants()) {
    if (!write.is_write()) continue;
    const bool counts = write.is_completed() && !visibility.hidden.contains(write.requested);
    (counts ? visibility.visible : visibility.hidden).insert(write.requested);
  }
  // Hudi builds an index at any time under an instant of zeros, so those do not mark the start.
  for (const Instant& write : table->timeline_.CompletedWrites()) {
    visibility.archived_before = write.requested;
    if (table->version().derives_metadata_times() || !write.requested.starts_with("0000")) break;
  }
  PARKA_TRY(table->LoadInventory());
  return table;
}

std::string MetadataTable::last_compaction() const {
  for (const Instant& instant : std::views::reverse(timeline_.instants())) {
    if (instant.is_completed() && CompletedAction(instant.action) == Action::kCommit) {
      return instant.requested;
    }
  }
  return "";
}

bool MetadataTable::IsPendingInData(std::string_view instant) const {
  const Instant* found = data_timeline_.Find(instant);
  return found != nullptr && !found->is_completed();
}

const Instant* MetadataTable::MissedWrite() const {
  const std::vector<Instant>& own = timeline_.instants();
  auto first = std::ranges::find_if(own, &Instant::is_write);
  if (version().derives_metadata_times()) {
    // A write that was running when the table was built comes before the build.
    const auto build = std::ranges::find_if(own, [&](const Instant& instant) {
      return instant.action == Action::kDeltaCommit && instant.requested.size() > kPlainTimeDigits;
    });
    if (build != own.end() && !first->requested.starts_with("0000")) first = build;
  }
  for (const Instant& write : data_timeline_.instants()) {
    if (!write.is_write() || !write.is_completed()) continue;
    const Instant* recorded = timeline_.Find(write.requested);
    const bool predates = first != own.end() && (write.requested < first->requested ||
                                                 PlaceInMetadata(write) < PlaceInMetadata(*first));
    if (recorded == nullptr ? !predates : !recorded->is_completed()) return &write;
  }
  return nullptr;
}

Status MetadataTable::CheckWhole() const {
  const std::string& root = meta_->storage().root();
  if (timeline_.CompletedWrites().empty()) return Corrupt("{} is missing", root);
  const ReadAhead ahead(meta_->shared_storage(), {kPropertiesPath}, UnlistedIndexes());
  PARKA_TRY(CheckMetadataConfig(meta_->storage()));
  if (const Instant* missed = MissedWrite()) {
    return Corrupt("{} lacks commit {}", root, missed->requested);
  }
  for (const std::string& index : catalog_.ready) {
    const bool may_be_empty = index == kRecordIndex && catalog_.has_partitioned_record_index();
    PARKA_TRY(may_be_empty ? GroupsOf(index).status() : Shards(index).status());
  }
  return Status::OK();
}

Status MetadataTable::ListIndexes() const {
  const ReadAhead ahead(meta_->shared_storage(), {}, UnlistedIndexes());
  for (const std::string& index : catalog_.ready) PARKA_TRY(GroupsOf(index));
  return Status::OK();
}

std::vector<std::string> MetadataTable::UnlistedIndexes() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> indexes(catalog_.ready.begin(), catalog_.ready.end());
  std::erase_if(indexes, [&](const std::string& index) { return groups_.contains(index); });
  return indexes;
}

Result<const MetadataTable::FileGroups*> MetadataTable::GroupsOf(const std::string& index) const {
  const std::lock_guard lock(mutex_);
  if (!groups_.contains(index)) {
    PARKA_ASSIGN(FileGroups groups, LoadGroups(index));
    groups_.emplace(index, std::move(groups));
  }
  return &groups_.at(index);
}

Result<std::vector<FileSlice>> MetadataTable::LatestSlices(
    const std::set<std::string>& indexes) const {
  std::vector<FileSlice> latest;
  for (const std::string& index : indexes) {
    PARKA_ASSIGN(const FileGroups* groups, GroupsOf(index));
    for (const auto& [file_id, slices] : *groups) latest.push_back(slices.back());
  }
  return latest;
}

Result<std::vector<FileSlice>> MetadataTable::Shards(const std::string& index,
                                                     const std::string* scope) const {
  PARKA_ASSIGN(const FileGroups* groups, GroupsOf(index));
  const std::string prefix = scope == nullptr ? "" : FileIdPrefix(index, scope);
  std::vector<FileSlice> shards;
  for (auto group = groups->lower_bound(prefix);
       group != groups->end() && group->first.starts_with(prefix); ++group) {
    shards.push_back(group->second.back());
  }
  // One lost group would send every key to the wrong place.
  const bool is_whole = shards.empty() ? scope != nullptr
                                       : shards.back().group.file_id.find(fmt::format(
                                             "-{:04}", shards.size() - 1)) != std::string::npos;
  if (is_whole) return shards;
  return Corrupt("{} lacks files", meta_->storage().PathOf(index));
}

// Readers ask the files index first for the partitions and then for their files. In an object store
// an open slice holds no descriptors, and opening it again would fetch its files again.
Result<std::shared_ptr<const RecordScanner>> MetadataTable::ScannerOf(
    const FileSlice& shard) const {
  const bool keeps =
      shard.group.partition == kFilesIndex && meta_->storage().traits().has_slow_requests;
  if (const std::lock_guard lock(mutex_); scanners_.contains(shard.group))
    return scanners_.at(shard.group);
  PARKA_ASSIGN(RecordScanner opened, OpenSlice(shard));
  auto scanner = std::make_shared<const RecordScanner>(std::move(opened));
  if (const std::lock_guard lock(mutex_); keeps) scanners_[shard.group] = scanner;
  return scanner;
}

Status MetadataTable::VisitShards(const std::vector<FileSlice>& shards,
                                  std::vector<std::vector<std::string_view>> starts,
                                  bool whole_keys, const RecordVisitor& visit) const {
  std::mutex mutex;
  const RecordVisitor in_turn = [&](std::string_view key, std::string_view body) {
    const std::lock_guard lock(mutex);
    return visit(key, body);
  };
  return meta_->runtime().RunStage("", shards.size(), [&](size_t i) {
    std::vector<std::string_view>& own = starts[i];
    if (own.empty()) return Status::OK();
    std::ranges::sort(own);
    own.erase(std::ranges::unique(own).begin(), own.end());
    PARKA_ASSIGN(const auto scanner, ScannerOf(shards[i]));
    return whole_keys ? scanner->Find(own, in_turn) : scanner->Scan(own, in_turn);
  });
}

Status MetadataTable::Find(const std::string& index, std::vector<std::string_view> keys,
                           const RecordVisitor& visit, const std::string* scope) const {
  PARKA_ASSIGN(const std::vector<FileSlice> shards, Shards(index, scope));
  if (shards.empty()) return Status::OK();
  std::vector<std::vector<std::string_view>> of_shard(shards.size());
  for (const std::string_view key : keys) of_shard[FileGroupOf(key, shards.size())].push_back(key);
  return VisitShards(shards, std::move(of_shard), /*whole_keys=*/true, visit);
}

Status MetadataTable::Scan(const std::string& index, std::vector<std::string_view> prefixes,
                           const RecordVisitor& visit) const {
  PARKA_ASSIGN(const std::vector<FileSlice> shards, Shards(index));
  std::vector<std::vector<std::string_view>> of_shard(shards.size());
  const bool by_value =
      index.starts_with(kSecondaryIndexPrefix) && catalog_.DefinitionOf(index).shards_by_value();
  for (const std::string_view prefix : prefixes) {
    if (by_value && !prefix.empty()) {
      of_shard[FileGroupOf(prefix, shards.size())].push_back(prefix);
    } else {
      for (auto& own : of_shard) own.push_back(prefix);
    }
  }
  return VisitShards(shards, std::move(of_shard), /*whole_keys=*/false, visit);
}

Result<std::vector<std::string>> MetadataTable::Partitions() const {
  std::optional<FileSizes> listed;
  PARKA_TRY(Find(kFilesIndex, {kAllPartitionsKey}, [&](std::string_view, std::string_view body) {
    return DecodeFileList(body).Value(&listed);
  }));
  if (!listed) return Corrupt("{} lists no partitions", meta_->storage().PathOf(kFilesIndex));
  std::vector<std::string> partitions;
  for (const auto& [key, size] : *listed) partitions.push_back(key == "." ? "" : key);
  return partitions;
}

Result<PartitionListing> MetadataTable::List(const std::vector<std::string>& partitions) const {
  PartitionListing listing;
  std::vector<std::string_view> keys;
  for (const std::string& partition : partitions) {
    listing[partition];
    keys.push_back(partition.empty() ? std::string_view(".") : partition);
  }
  PARKA_TRY(Find(kFilesIndex, std::move(keys), [&](std::string_view key, std::string_view body) {
    PARKA_ASSIGN(const FileSizes sizes, DecodeFileList(body));
    std::vector<FileInfo>& files = listing[std::string(key == "." ? "" : key)];
    for (const auto& [name, size] : sizes) files.push_back({name, size});
    return Status::OK();
  }));
  return listing;
}

Result<bool> MetadataTable::IsCurrent() const {
  PARKA_ASSIGN(const auto config, LoadTableConfig(data_->storage()));
  PARKA_ASSIGN(const Timeline own, Timeline::List(meta_->storage(), meta_->config()));
  PARKA_ASSIGN(const Timeline data, Timeline::List(data_->storage(), data_->config()));
  const auto is_unknown = [&](const Instant& instant) {
    return data_timeline_.Find(instant.requested) == nullptr &&
           timeline_.Find(instant.requested) != nullptr;
  };
  if (config && !IndexesStartingWith(kSecondaryIndexPrefix, catalog_.ready).empty()) {
    // One may have been built again, on another column, before the timeline was loaded.
    PARKA_ASSIGN(const IndexCatalog now, IndexCatalog::Load(data_->storage(), *config));
    if (now != catalog_) return false;
  }
  return config && IndexCatalog::ListedIn(*config).ready == catalog_.ready &&
         own.CompletedWrites() == timeline_.CompletedWrites() &&
         data.CompletedWrites() == data_timeline_.CompletedWrites() &&
         std::ranges::none_of(data.Pending(), is_unknown);
}

}  // namespace parka
