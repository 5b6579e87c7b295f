#include "services/upgrade.h"

#include "conventions/index_scope.h"
#include "format/hudi/properties.h"
#include "metadata/metadata_table.h"
#include "services/cleaning.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "services/savepoints.h"
#include "services/upgraded_properties.h"
#include "timeline/timeline_conversion.h"
#include "txn/rollback.h"

namespace parka {
namespace {

constexpr std::string_view kIndexListsPrefix = "hoodie.table.metadata.partitions";

std::string UpgradeMarkPath() { return JoinPath(".hoodie", kUpgradeMarkName); }

TableDraft UnderConfig(TableDraft target, TableConfig config) {
  config.zone = target.config().zone;
  target.meta = std::make_shared<MetaClient>(target.meta->shared_storage(),
                                             target.meta->shared_runtime(), std::move(config));
  return target;
}

// What rollback and compaction write on version 6, the releases before it read too.
TableDraft AsWritable(const TableDraft& target) {
  if (target.config().version.is_writable()) return target;
  TableConfig config = target.config();
  config.version = TableVersion::OldestWritable();
  std::erase_if(config.properties,
                [](const auto& property) { return property.first.starts_with(kIndexListsPrefix); });
  TableDraft writable = UnderConfig(target, std::move(config));
  writable.settings.Set("hoodie.metadata.enable", "false");
  return writable;
}

Status StoreProperties(LockedTimeline& locked, const StringMap& properties) {
  PARKA_TRY(locked.Confirm());
  return SaveProperties(locked.target().storage(), properties);
}

Result<StringMap> PropertiesOnVersion(Storage& storage, TableVersion version) {
  PARKA_ASSIGN(std::optional<TableConfig> config, LoadTableConfig(storage));
  if (!config || config->version != version) {
    return Conflict("another process has changed the version of {}", storage.root());
  }
  return std::move(config->properties);
}

// Its indexes stay listed as unbuilt, so the next writer builds them anew.
Status RetireMetadataTable(LockedTimeline& locked, TableVersion version) {
  Storage& storage = locked.target().storage();
  PARKA_ASSIGN(StringMap properties, PropertiesOnVersion(storage, version));
  std::set<std::string> indexes;
  for (auto& [key, list] : properties) {
    if (!key.starts_with(kIndexListsPrefix)) continue;
    for (std::string& index : SplitList(std::exchange(list, ""))) indexes.insert(std::move(index));
  }
  ListAsUnbuilt(indexes, properties);
  if (!indexes.empty()) PARKA_TRY(StoreProperties(locked, properties));
  // Without this file, Hudi takes whatever else is left for no metadata table.
  PARKA_TRY(storage.Delete(JoinPath(kMetadataFolder, kPropertiesPath), Durability::kSynced));
  return storage.DeleteFolder(kMetadataFolder);
}

class Upgrade {
 public:
  Upgrade(const TableDraft& target, TableVersion version, ServiceResult& result)
      : given_(target),
        from_(target.config().version),
        to_(version),
        result_(result),
        old_(AsWritable(target)) {
    old_.settings.Set("hoodie.compaction.strategy",
                      "org.apache.hudi.table.action.compact.strategy.UnBoundedCompactionStrategy");
  }

  /// Returns the table on its new version.
  Result<TableDraft> Run(bool dry_run) {
    PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(old_.meta));
    PARKA_TRY(UpgradedProperties(old_, *snapshot, given_.config().properties, to_));
    PARKA_TRY(CheckCanSettle(*snapshot));
    if (dry_run) return given_;
    PARKA_TRY(Begin());
    constexpr int kAttempts = 3;
    for (int attempt = 1;; ++attempt) {
      PARKA_TRY(Settle());
      PARKA_ASSIGN(const auto locked, LockedTimeline::Acquire(old_));
      PARKA_ASSIGN(const SnapshotPtr now, locked->TakeSnapshot());
      PARKA_ASSIGN(const std::string obstacle, FindUnsettled(*now));
      if (obstacle.empty()) return Switch(*locked, *now);
      if (attempt == kAttempts) return Conflict("{}; stop the table's other writers", obstacle);
    }
  }

 private:
  Storage& storage() const { return given_.storage(); }

  Status CheckCanSettle(const Snapshot& snapshot) const {
    PARKA_TRY(CheckWritable(snapshot));
    for (const Instant& pending : snapshot.timeline().Pending()) {
      const Action action = pending.action;
      if (action == Action::kLogCompaction || action == Action::kSavepoint ||
          action == Action::kRestore) {
        return Invalid("{} {} is unfinished; let whatever began it finish it before the upgrade",
                       ActionName(action), pending.requested);
      }
      PARKA_TRY(CheckNotRunning(old_, pending));
    }
    return Status::OK();
  }

  Status Begin() {
    PARKA_ASSIGN(const auto locked, LockedTimeline::Acquire(old_));
    // Settling checks this too, but only after it has finished any rollback, whose write has lost
    // its heartbeat by then. A refusal should come before anything is deleted.
    const std::vector<Instant> pending = locked->timeline().Pending();
    if (std::ranges::count(pending, Action::kRollback, &Instant::action) == 0) {
      PARKA_TRY(CheckNoUnseenWriter(*locked));
    }
    // With no index being built, these are what a failed CREATE INDEX has left.
    for (const Instant& indexing : locked->timeline().Of(Action::kIndexing)) {
      if (indexing.is_completed()) continue;
      PARKA_TRY(DeleteInstantFile(*old_.meta, indexing, State::kInflight));
      PARKA_TRY(DeleteInstantFile(*old_.meta, indexing, State::kRequested));
    }
    // parka cannot keep the metadata table of those versions up.
    return from_.has_readable_metadata() ? Status::OK() : RetireMetadataTable(*locked, from_);
  }

  Status Note(const Result<ServiceResult>& step) {
    PARKA_TRY(step.status());
    result_.completed.insert(result_.completed.end(), step->completed.begin(),
                             step->completed.end());
    result_.files_written += step->files_written;
    result_.bytes_written += step->bytes_written;
    result_.files_deleted += step->files_deleted;
    return Status::OK();
  }

  // Logs are named, and their deletes weighed, differently in each version, so none may stay.
  Status Settle() {
    PARKA_TRY(LockAndRollBack(old_));
    PARKA_TRY(Note(RunClean(old_, ServiceStep::kExecuteOnly, /*automatic=*/false)));
    PARKA_TRY(Note(RunRewriteService(old_, kClustering, ServiceStep::kExecuteOnly)));
    if (old_.config().type == TableType::kCopyOnWrite) return Status::OK();
    return Note(RunRewriteService(old_, kCompaction, ServiceStep::kRun));
  }

  /// Empty if the table is ready.
  Result<std::string> FindUnsettled(const Snapshot& snapshot) const {
    if (const std::vector<Instant> pending = snapshot.timeline().Pending(); !pending.empty()) {
      return fmt::format("{} {} is pending", ActionName(pending[0].action), pending[0].requested);
    }
    if (old_.config().type == TableType::kCopyOnWrite) return "";
    PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot.LatestSlices());
    for (const FileSlice& slice : slices) {
      if (!slice.logs.empty()) return slice.PathOf(slice.logs[0]) + " is not compacted";
    }
    return "";
  }

  // Version 9 wants to be told what version 8 took for granted.
  Status NameIndexVersions() const {
    PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(storage()));
    for (auto& [name, definition] : catalog.definitions) {
      definition.version = std::max(definition.version, 1);
    }
    return catalog.SaveDefinitions(storage());
  }

  Result<TableDraft> Switch(LockedTimeline& locked, const Snapshot& snapshot) {
    PARKA_TRY(PropertiesOnVersion(storage(), from_));
    // What the old files have shown of the table's job, the new ones will not.
    PARKA_TRY(locked.ConfirmSettings());
    TableSettings settings = given_.next;
    // Hudi 1.x would show a row that stayed in its partition with the path's values.
    if (from_.is_open_to_hudi_0x() && !to_.is_open_to_hudi_0x() &&
        !given_.Knows(kPathValuesSetting) && given_.has_global_index() && !given_.moves_rows()) {
      settings.Set(kPathValuesSetting, "false", "as before the upgrade");
    }
    if (settings != given_.stored) PARKA_TRY(SaveTableSettings(storage(), settings));
    PARKA_TRY(storage().Put(UpgradeMarkPath(), "", Durability::kSynced));
    if (from_.derives_metadata_times()) PARKA_TRY(RetireMetadataTable(locked, from_));
    if (to_.has_index_versions()) PARKA_TRY(NameIndexVersions());
    PARKA_ASSIGN(StringMap properties, PropertiesOnVersion(storage(), from_));
    PARKA_ASSIGN(properties, UpgradedProperties(old_, snapshot, std::move(properties), to_));
    PARKA_ASSIGN(TableConfig config, ParseTableConfig(properties));
    TableDraft upgraded = UnderConfig(given_, std::move(config));
    upgraded.stored = upgraded.next = std::move(settings);
    upgraded.Rebind(upgraded.config());
    if (!from_.has_timeline_folder() && to_.has_timeline_folder()) {
      PARKA_TRY(storage().DeleteFolder(upgraded.config().timeline_folder));
      PARKA_TRY(CopyTimeline(*old_.meta, snapshot.timeline(), *upgraded.meta));
    }
    PARKA_TRY(StoreProperties(locked, properties));
    return upgraded;
  }

  const TableDraft& given_;
  const TableVersion from_;
  const TableVersion to_;
  ServiceResult& result_;
  /// The table as it is, for the services that come first.
  TableDraft old_;
};

// Its files and timeline are the same on versions 8 and 9.
Status RaiseMetadataTableVersion(const TableDraft& target) {
  const MetaClientPtr meta = MetadataClientOf(*target.meta);
  Result<StringMap> properties = LoadProperties(meta->storage());
  // If there should be one, the next write builds it anew.
  if (!properties.ok()) return IsDamage(properties.status()) ? Status::OK() : properties.status();
  if (std::exchange((*properties)["hoodie.table.version"], "9") != "8") return Status::OK();
  return SaveProperties(meta->storage(), *properties);
}

Status TidyUpAfterUpgrade(const TableDraft& target) {
  Storage& storage = target.storage();
  PARKA_ASSIGN(const auto locked, LockedTimeline::Acquire(target));
  if (target.config().version.has_index_versions()) PARKA_TRY(RaiseMetadataTableVersion(target));
  if (target.config().version.has_timeline_folder()) {
    PARKA_TRY(DeleteInstantFilesIn(storage, ".hoodie"));
  } else {
    // An upgrade to a later version may have been given up.
    PARKA_TRY(storage.DeleteFolder(".hoodie/timeline"));
  }
  // Before version 6, compaction plans had copies there.
  PARKA_TRY(DeleteInstantFilesIn(storage, ".hoodie/.aux"));
  PARKA_TRY(locked->BuildIndexes());
  return storage.Delete(UpgradeMarkPath(), Durability::kSynced);
}

}  // namespace

Result<ServiceResult> UpgradeTable(const TableDraft& target, int version, bool dry_run) {
  const TableVersion to(version);
  if (!to.is_writable()) {
    return Usage("a table can be upgraded to version 6, 8 or 9, not {}", version);
  }
  const TableVersion from = target.config().version;
  if (from > to) {
    return Invalid("the table has version {}, and cannot be taken back to {}", from.number(),
                   version);
  }
  ServiceResult result{.service = "upgrade",
                       .items = {std::to_string(from.number()), std::to_string(version)}};
  TableDraft upgraded = target;
  if (from < to) {
    PARKA_ASSIGN(upgraded, Upgrade(target, to, result).Run(dry_run));
  } else {
    PARKA_ASSIGN(const auto mark, target.storage().Stat(UpgradeMarkPath()));
    if (!mark) return ServiceResult{"upgrade"};
  }
  if (!dry_run) PARKA_TRY(TidyUpAfterUpgrade(upgraded));
  return result;
}

Result<ServiceResult> RollBackOnAnyVersion(const TableDraft& target, const std::string& instant,
                                           bool dry_run) {
  const TableVersion version = target.config().version;
  if (!version.is_writable()) {
    PARKA_ASSIGN(const Timeline timeline, target.meta->LoadTimeline());
    const Instant* write = timeline.Find(instant);
    if (write == nullptr || !write->is_write() || write->is_completed()) {
      return CheckVersionIsWritable(target.config(), target.storage());
    }
  }
  const TableDraft writable = AsWritable(target);
  if (!version.has_readable_metadata() && !dry_run) {
    PARKA_ASSIGN(const auto locked, LockedTimeline::Acquire(writable));
    PARKA_TRY(RetireMetadataTable(*locked, version));
  }
  return RollBackInstant(writable, instant, dry_run, /*only_if_pending=*/false);
}

}  // namespace parka
