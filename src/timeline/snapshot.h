// The table at one point of its timeline: which writes are visible, its schema and its file slices.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "timeline/file_slice.h"
#include "timeline/meta_client.h"
#include "timeline/partition_listing.h"
#include "types/table_schema.h"

namespace parka {

/// About what a file of a listing takes in the cache.
inline constexpr int64_t kBytesPerListedFile = 160;

/// The latest point that a snapshot includes. Empty means no bound.
struct SnapshotBound {
  std::string requested;
  std::string completed;
  /// A pending write whose files count too, for indexing them before it commits.
  std::string assumed;
};

/// The table as a set of completed writes left it. Immutable and thread-safe.
class Snapshot {
 public:
  static Result<std::shared_ptr<const Snapshot>> Load(MetaClientPtr meta, Timeline timeline,
                                                      const SnapshotBound& bound = {});
  static Result<std::shared_ptr<const Snapshot>> Latest(const MetaClientPtr& meta);
  /// For a process that is told which slices to read: it knows what is visible, and nothing else.
  static std::shared_ptr<const Snapshot> Seeing(MetaClientPtr meta, Visibility visibility);

  const MetaClient& meta() const { return *meta_; }
  const MetaClientPtr& shared_meta() const { return meta_; }
  const Timeline& timeline() const { return timeline_; }
  const Visibility& visibility() const { return visibility_; }
  const std::vector<PendingService>& pending_services() const { return pending_services_; }
  /// The visible writes of the active timeline, and what each did.
  const std::vector<Instant>& writes() const { return writes_; }
  const std::vector<CommitMetadataPtr>& commits() const { return commits_; }

  /// Null if the table has never been given one.
  Result<TableSchemaPtr> Schema() const;
  /// The one that a table service must write in. Under schema-on-read, its instant decides.
  Result<TableSchemaPtr> SchemaOfService(const std::string& instant) const;
  /// Archived instants, read on first use.
  Result<const std::vector<Instant>*> History() const;

  /// Every partition that `keep` accepts, with any that a commit names but storage lacks.
  Result<PartitionListing> ListAll(const PartitionFilter& keep = {}) const {
    return ListEvery(keep, Freshness::kAfresh);
  }
  Result<PartitionListing> List(const std::vector<std::string>& partitions) const;
  /// ListAll for readers, whom nothing protects from the cleaner. Files that later cleans delete
  /// are listed as missing, so that their rows cannot go unnoticed.
  Result<PartitionListing> ListIntact(const PartitionFilter& keep = {}) const;
  /// ListIntact, from the cache for the folders that no write has touched since they were listed.
  /// It may hold files that have been cleaned since, and lack those of pending writes, so it serves
  /// only to find the slices to read.
  Result<PartitionListing> ListForReading(const PartitionFilter& keep = {}) const;
  /// The second half of both, for a listing from elsewhere.
  Status AddCleanedFiles(PartitionListing& listing, const PartitionFilter& keep) const;

  /// The latest slice of each live file group, by partition and file id. Fails, naming the file,
  /// if one that a commit wrote is missing.
  Result<std::vector<FileSlice>> LatestSlices(const PartitionListing& listing) const;
  /// The same for all of the table, as ListAll shows it.
  Result<std::vector<FileSlice>> LatestSlices() const {
    PARKA_ASSIGN(const PartitionListing listing, ListAll());
    return LatestSlices(listing);
  }
  /// Every visible slice of every group in one partition, replaced groups too, oldest first.
  Result<std::vector<std::vector<FileSlice>>> FileGroups(const std::string& partition,
                                                         const std::vector<FileInfo>& files) const;
  /// The write that replaced the group, or null.
  const Instant* ReplacedBy(const FileGroupId& group) const;

  /// Changes whenever a write completes or is undone, archived or hidden.
  Stamp stamp() const { return stamp_; }
  /// Changes whenever the visible files of the partition may.
  Stamp StampOf(const std::string& partition) const;

  /// Records which files the writes before this one leave, before those are archived.
  Status NoteArchival(const std::string& first_kept) const;

 private:
  using NamedFile = std::pair<DataFileName, DataFile>;
  enum class Freshness { kAfresh, kCached };

  /// Of the writes requested before `end`; of all if that is empty.
  Result<TableSchemaPtr> SchemaBefore(const std::string& end) const;
  Result<PartitionListing> ListEvery(const PartitionFilter& keep, Freshness freshness) const;
  Result<PartitionListing> ListFolders(const std::vector<std::string>& partitions,
                                       Freshness freshness = Freshness::kAfresh) const;
  Result<std::vector<FileInfo>> ListFolder(const std::string& folder, Freshness freshness) const;
  /// Adds the live files of archived commits that the listing lacks, as missing.
  Status AddLostFiles(const PartitionFilter& covers, Freshness freshness,
                      PartitionListing& listing) const;
  void TakeStamps();
  Status ApplyBound(const SnapshotBound& bound);
  Status CheckNotCleaned(const std::string& time) const;
  Result<std::vector<FileSlice>> BuildSlices(const FileGroupId& group,
                                             std::vector<NamedFile> files) const;
  /// The groups that visible, archived writes replaced.
  Result<std::set<FileGroupId>> ReplacedInHistory() const;
  Result<std::string> CompletionTime(const std::string& requested) const;

  MetaClientPtr meta_;
  Timeline timeline_;
  Visibility visibility_;
  /// The last visible write, if later ones are left out.
  std::string past_time_;
  std::vector<Instant> writes_;
  std::vector<CommitMetadataPtr> commits_;
  std::vector<PendingService> pending_services_;
  std::map<FileGroupId, const PendingService*> service_of_group_;
  std::map<FileGroupId, const Instant*> replaced_;
  std::map<std::string, std::vector<const WriteStat*>> stats_of_partition_;
  Stamp stamp_ = kNoStamp;
  /// What bears on the files of every partition, and the writes that bear on those of one.
  Stamp table_stamp_ = kNoStamp;
  std::map<std::string_view, Stamp> partition_stamps_;
  mutable std::mutex history_mutex_;
  mutable std::shared_ptr<const std::vector<Instant>> history_;
};
using SnapshotPtr = std::shared_ptr<const Snapshot>;

}  // namespace parka
