#include "engine/table_handle.h"

#include <arrow/api.h>

#include "catalog/sync_settings.h"
#include "conventions/index_scope.h"
#include "engine/table_shape.h"
#include "locate/buckets.h"
#include "metadata_write/index_builder.h"
#include "scan/change_scan.h"
#include "scan/table_scan.h"
#include "services/automatic_services.h"
#include "storage/background.h"
#include "storage/read_ahead.h"
#include "timeline/table_folder.h"
#include "txn/job_runs.h"
#include "txn/locked_timeline.h"
#include "txn/write_commit.h"
#include "types/type_words.h"

namespace parka {

Result<std::shared_ptr<TableHandle>> TableHandle::Make(StoragePtr storage, RuntimePtr runtime,
                                                       const Options& options, bool creates) {
  auto handle = std::make_shared<TableHandle>();
  storage->WatchStop(options.stop);
  handle->storage_ = std::move(storage);
  handle->creates_ = creates;
  handle->runtime_ = std::move(runtime);
  PARKA_ASSIGN(handle->request_.given, SettingsOf(options, options.on_warning));
  return handle;
}

std::shared_ptr<TableHandle> TableHandle::Changing(SettingsRequest change) const {
  auto handle = std::make_shared<TableHandle>();
  handle->storage_ = storage_;
  handle->runtime_ = runtime_;
  handle->request_ = std::move(change);
  handle->request_.given = request_.given;
  handle->request_.inherited = request_.inherited;
  handle->due_ = due_;
  return handle;
}

std::string TableHandle::name() const { return TableNameFor(settings(), storage_->root()); }

Result<TableDraft> TableHandle::TargetFor(TableConfig config, TableSettings stored) const {
  auto target = ResolveTarget(std::make_shared<MetaClient>(storage_, runtime_, std::move(config)),
                              std::move(stored), request_);
  if (target.ok() && target->settings.Bool(kSyncSwitch)) may_sync_ = true;
  return target;
}

Result<TableDraft> TableHandle::Load() const {
  const ReadAhead ahead(storage_, {kPropertiesPath, kSettingsPath});
  // Without properties, two steps look at what the folder holds instead.
  std::optional<ReadAhead> remains;
  if (storage_->traits().has_slow_requests) {
    const Status found = storage_->Read(kPropertiesPath).status();
    if (!Is(found, ErrorKind::kNotFound)) PARKA_TRY(found);
    if (!found.ok()) {
      remains.emplace(storage_, std::vector<std::string>{kPropertiesPath},
                      std::vector<std::string>{".hoodie"});
    }
  }
  PARKA_ASSIGN(std::optional<TableConfig> config, LoadTableConfig(*storage_));
  if (!config) {
    PARKA_TRY(CheckNoTimelineRemains(*storage_));
    return NotFound("there is no Hudi table at {}", storage_->root());
  }
  PARKA_ASSIGN(TableSettings stored, LoadTableSettings(*storage_, *config));
  return TargetFor(*std::move(config), std::move(stored));
}

Result<SnapshotPtr> TableHandle::Prepare(TableDraft& target) const {
  const ReadAhead ahead(storage_, IndexCatalog::FilesToLoad(*storage_, target.config()),
                        {kBucketIndexFolder});
  PARKA_ASSIGN(SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  PARKA_TRY(CheckWritable(*snapshot));
  PARKA_TRY(PrepareForWriting(target, *snapshot, request_));
  return snapshot;
}

Result<TableDraft> TableHandle::LoadForWriting() const {
  PARKA_ASSIGN(TableDraft target, Load());
  PARKA_TRY(Prepare(target));
  return target;
}

Result<OrderedStreamPtr> TableHandle::Read(const ReadOptions& options) const {
  PARKA_ASSIGN(const PinnedRead read, Pin(options));
  return read(options);
}

Result<TableHandle::PinnedRead> TableHandle::Pin(const ReadOptions& times) const {
  PARKA_ASSIGN(const TableState target, Load());
  PARKA_ASSIGN(const ReadRange range, ResolveReadRange(target.meta, times));
  return [target, range](const ReadOptions& options) -> Result<OrderedStreamPtr> {
    if (options.limit.value_or(0) < 0) return Usage("--limit cannot be negative");
    PARKA_ASSIGN(OrderedStreamPtr rows, options.cdc ? ScanChanges(target, range, options)
                                                    : ScanTable(target, range, options));
    return options.limit ? FirstRowsOf(std::move(rows), *options.limit) : rows;
  };
}

Result<TableDraft> TableHandle::Draft(const TableSchema& schema, bool keeps_all_settings) const {
  constexpr const char* kVersion = "hoodie.write.table.version";
  PARKA_TRY(CatalogsOf(settings()));
  Settings shape = settings();
  if (SyncsToGlue(shape) && !shape.Has(kVersion)) {
    shape.Set(kVersion, "6");
    runtime_->Warn(
        "this new table syncs to Glue, so it gets version 6, the only one that Athena reads; "
        "--table-version chooses another");
  }
  PARKA_ASSIGN(TableConfig config, DraftTableConfig(shape, name(), schema));
  PARKA_ASSIGN(const auto indexes, RequestedIndexes(settings(), config, /*is_new_table=*/true));
  ListAsUnbuilt(indexes, config.properties);
  NoteSettingsFile(config);
  AddChecksum(config.properties);
  TableSettings initial = InitialSettings(settings(), config, keeps_all_settings);
  return TargetFor(std::move(config), std::move(initial));
}

Status TableHandle::Save(const TableDraft& draft, bool write_follows) const {
  PARKA_TRY(CheckRoomForTable(*storage_));
  PARKA_TRY(storage_->CheckConditionalWrites());
  const Status status = CreateTable(*storage_, draft.config(), draft.stored);
  if (Is(status, ErrorKind::kAlreadyExists)) {
    return AlreadyExists("there is already a table at {}", storage_->root());
  }
  PARKA_TRY(status);
  // In an object store, a write builds the indexes while it writes its files.
  if (IndexCatalog::ListedIn(draft.config()).unbuilt.empty() ||
      (write_follows && !runtime_->cluster && storage_->traits().has_slow_requests)) {
    return Status::OK();
  }
  PARKA_ASSIGN(const auto locked, LockedTimeline::Acquire(draft));
  return locked->BuildIndexes();
}

Status TableHandle::Create(const TableSchema& schema, bool is_declared) const {
  PARKA_ASSIGN(const auto existing, LoadTableConfig(*storage_));
  if (existing) return AlreadyExists("there is already a table at {}", storage_->root());
  PARKA_ASSIGN(TableDraft draft, Draft(schema, /*keeps_all_settings=*/true));
  if (is_declared) draft.stored.values.emplace(kDeclaredTypesKey, "true");
  PARKA_TRY(Save(draft));
  return Sync();
}

Result<WriteResult> TableHandle::Write(const WriteRequest& request, const RowSource& rows) const {
  PARKA_TRY(CheckJobRun(request.options.job));
  const auto job = runtime_->memory->CountJob();
  Result<TableDraft> target = Load();
  const bool has_rows =
      request.operation != Operation::kDelete && request.operation != Operation::kDropPartitions;
  const bool is_new = Is(target.status(), ErrorKind::kNotFound) && creates_ && has_rows;
  if (is_new) {
    if (rows.schema->num_fields() == 0) {
      return Invalid("the input has no columns to make the new table {} from", storage_->root());
    }
    PARKA_ASSIGN(const TableSchemaPtr schema, InferTableSchema(*rows.schema, name()));
    target = Draft(*schema, /*keeps_all_settings=*/false);
  }
  PARKA_TRY(target.status());
  // Taking the lock will need these, and reading the input the second.
  std::future<Status> probe;
  if (!is_new && storage_->traits().has_slow_requests) {
    probe = InBackground([this] { return storage_->CheckConditionalWrites(); });
  }
  const ReadAhead ahead(storage_, {kStorageLockPath}, {kBucketIndexFolder});
  PARKA_ASSIGN(const SnapshotPtr snapshot, Prepare(*target));
  PARKA_ASSIGN(const std::string repeat_of, FindCommitOfRun(*snapshot, request));
  if (!repeat_of.empty()) {
    // The first try may have ended before its sync.
    PARKA_TRY(Sync());
    return WriteResult{.repeat_of = repeat_of};
  }
  probe = {};
  PARKA_ASSIGN(auto input, InputBuffer::Read(*target, *snapshot, request, rows));

  // A new table comes to exist only once its input has proved sound.
  std::optional<ReadAhead> created;
  if (is_new) {
    const Status saved = Save(*target, /*write_follows=*/true);
    if (!Is(saved, ErrorKind::kAlreadyExists)) PARKA_TRY(saved);
    // The timeline of a table that has only just been made need not wait for its properties.
    if (saved.ok()) {
      created.emplace(storage_, std::vector<std::string>(),
                      std::vector{target->config().timeline_folder});
    }
    PARKA_ASSIGN(target, LoadForWriting());
  }
  return Commit(*std::move(target), request, std::move(input));
}

Result<WriteResult> TableHandle::Write(const WriteRequest& request) const {
  const auto job = runtime_->memory->CountJob();
  PARKA_ASSIGN(TableDraft target, LoadForWriting());
  return Commit(std::move(target), request, nullptr);
}

Result<WriteResult> TableHandle::Commit(TableDraft target, const WriteRequest& request,
                                        std::unique_ptr<InputBuffer> input) const {
  // Under other settings, other partitions and values may be due.
  const bool full = std::ranges::any_of(target.next.origins, [&](const auto& origin) {
    const std::string& key = origin.first;
    return IsSyncSetting(key) &&
           Lookup(target.next.values, key) != Lookup(target.stored.values, key);
  });
  SnapshotPtr latest;
  const auto look_ahead = [&] {
    // After a failure the services try again, and report it.
    if (request.runs_services) latest = Snapshot::Latest(target.meta).ValueOr(nullptr);
  };
  PARKA_ASSIGN(WriteResult result, CommitWrite(target, request, std::move(input),
                                               {[this] { return LoadForWriting(); },
                                                SettleClustering, SettleIndexScope, look_ahead}));
  if (!result.instant.empty() && request.runs_services)
    result.services = RunAutomaticServices(target, std::move(latest));
  PARKA_TRY(Sync({.full = full, .commit = result.instant}));
  return result;
}

}  // namespace parka
