// Reading the metadata table: its slices, look-ups by key, and when to trust it.

#pragma once

#include <map>
#include <mutex>
#include <set>

#include "metadata/index_catalog.h"
#include "metadata/inventory.h"
#include "metadata/metadata_config.h"
#include "metadata/record_scanner.h"
#include "timeline/meta_client.h"
#include "timeline/partition_listing.h"

namespace parka {

inline const std::string kMetadataFolder = ".hoodie/metadata";
/// A longer instant time is one that a metadata table has derived.
inline constexpr size_t kPlainTimeDigits = 17;
/// In the extra metadata of a deltacommit after which the record index holds every row's key.
inline const std::string kUniqueKeysMark = "parka.record.keys.unique";

/// The client of a table's metadata table, which need not exist.
MetaClientPtr MetadataClientOf(const MetaClient& data);

/// Whether the error may come from a lost or damaged file.
inline bool IsDamage(const Status& status) {
  return Is(status, ErrorKind::kCorrupt) || Is(status, ErrorKind::kNotFound);
}

/// Also takes HFiles, as base files.
std::optional<DataFileName> ParseMetadataFileName(std::string_view name);

/// The time that decides which slice an instant's logs belong to, and in which order they apply.
const std::string& PlaceInMetadata(const Instant& instant);

/// A table's metadata table, as far as it is trusted under one state of the table's timeline. An
/// index that lacks a committed file, or part of one, gives kCorrupt. Thread-safe.
class MetadataTable {
 public:
  /// `data_timeline` must have been loaded already, so that the result covers all its commits.
  static Result<std::shared_ptr<const MetadataTable>> Open(MetaClientPtr data,
                                                           Timeline data_timeline,
                                                           IndexCatalog catalog,
                                                           bool is_locked = false);

  const MetaClient& data() const { return *data_; }
  const Timeline& data_timeline() const { return data_timeline_; }
  const IndexCatalog& catalog() const { return catalog_; }
  const MetaClient& meta() const { return *meta_; }
  const Timeline& timeline() const { return timeline_; }
  const Visibility& visibility() const { return visibility_; }
  TableVersion version() const { return meta_->config().version; }
  /// The time of the latest completed compaction, or "".
  std::string last_compaction() const;
  bool IsPendingInData(std::string_view instant) const;
  /// A completed write that went past the metadata table, or null.
  const Instant* MissedWrite() const;
  /// kCorrupt if its properties, a commit or a file of a ready index are lost. Lists every index.
  Status CheckWhole() const;
  /// Lists the ready indexes, at once and not each when it is first needed.
  Status ListIndexes() const;
  /// Of the ready indexes' latest slices.
  Result<Inventory> TakeInventory() const;

  /// Every slice of each of an index's file groups, oldest first, by file id.
  using FileGroups = std::map<std::string, std::vector<FileSlice>>;
  Result<const FileGroups*> GroupsOf(const std::string& index) const;
  /// The latest slices that keys are spread over, in order. `scope` is the data partition for a
  /// partitioned record index, which alone may have none, and otherwise null.
  Result<std::vector<FileSlice>> Shards(const std::string& index,
                                        const std::string* scope = nullptr) const;

  /// The latest slice of each file group of these indexes.
  Result<std::vector<FileSlice>> LatestSlices(const std::set<std::string>& indexes) const;
  Result<RecordScanner> OpenSlice(const FileSlice& slice) const {
    return RecordScanner::Open(meta_->storage(), slice, visibility_, &meta_->runtime());
  }
  /// Both call `visit` from one thread at a time, in no order.
  Status Find(const std::string& index, std::vector<std::string_view> keys,
              const RecordVisitor& visit, const std::string* scope = nullptr) const;
  Status Scan(const std::string& index, std::vector<std::string_view> prefixes,
              const RecordVisitor& visit) const;

  Result<std::vector<std::string>> Partitions() const;
  Result<PartitionListing> List(const std::vector<std::string>& partitions) const;

  /// Whether each row is known to have a key of its own within the record index's scope. Only then
  /// do the record and secondary indexes lead to every row.
  /// Another writer's deltacommit lacks the mark, and so ends the knowledge.
  bool HasUniqueKeys() const {
    return catalog_.Has(kRecordIndex) && unique_keys_ && MissedWrite() == nullptr;
  }
  /// Whether nothing has been committed or rebuilt since `data_timeline`. Without the table's lock,
  /// what a look-up found describes that state only if this holds afterwards.
  Result<bool> IsCurrent() const;

 private:
  bool Trusts(const DataFileName& file) const;
  /// PlaceInMetadata, also of archived instants.
  Result<std::string> PlaceOf(const std::string& requested) const;
  Status LoadInventory();
  std::vector<std::string> UnlistedIndexes() const;
  Result<FileGroups> LoadGroups(const std::string& index) const;
  Status MatchInventory(const std::string& index, FileGroups& groups) const;
  /// Whether a committed file that is in no latest slice has been superseded.
  Result<bool> IsObsolete(const std::string& index, const DataFileName& file,
                          const FileGroups& groups) const;
  Result<std::shared_ptr<const RecordScanner>> ScannerOf(const FileSlice& shard) const;
  Status VisitShards(const std::vector<FileSlice>& shards,
                     std::vector<std::vector<std::string_view>> starts, bool whole_keys,
                     const RecordVisitor& visit) const;

  MetaClientPtr data_;
  Timeline data_timeline_;
  IndexCatalog catalog_;
  MetaClientPtr meta_;
  Timeline timeline_;
  /// Whose logs count.
  Visibility visibility_;
  Inventory inventory_;
  bool unique_keys_ = false;
  mutable std::mutex mutex_;
  mutable std::map<std::string, FileGroups> groups_;
  mutable std::map<FileGroupId, std::shared_ptr<const RecordScanner>> scanners_;
  mutable std::shared_ptr<const std::vector<Instant>> history_;
};
using MetadataTablePtr = std::shared_ptr<const MetadataTable>;

}  // namespace parka
