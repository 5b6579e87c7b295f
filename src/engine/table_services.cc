// Table services, and checks of a table's health.

#include <fmt/ranges.h>

#include "catalog/sync.h"
#include "engine/table_handle.h"
#include "metadata/index_catalog.h"
#include "parka/table.h"
#include "services/archival.h"
#include "services/cleaning.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "services/index_service.h"
#include "services/report_page.h"
#include "services/savepoints.h"
#include "services/upgrade.h"
#include "services/verification.h"
#include "txn/locked_timeline.h"

namespace parka {
namespace {

Result<ServiceResult> ClusterWith(const TableState& table, const ClusterOptions& options,
                                  ServiceStep step) {
  StringMap given;
  if (!options.sort_by.empty()) {
    given[kSortColumnsSetting] = fmt::format("{}", fmt::join(options.sort_by, ","));
  }
  if (!options.layout.empty()) given[kLayoutSetting] = options.layout;
  PARKA_ASSIGN(const Settings settings, Settings::Parse(given, nullptr));
  TableState target = table;
  target.settings = settings.Over(table.settings);
  return RunRewriteService(target, kClustering, step);
}

// After kAll, the commits on the timeline do not tell which partitions have changed.
enum class Resync { kNone, kChanges, kAll };

Resync UnlessDry(bool dry_run, Resync resync = Resync::kChanges) {
  return dry_run ? Resync::kNone : resync;
}
Resync UnlessDry(ServiceStep step) { return UnlessDry(step == ServiceStep::kDryRun); }

Result<ServiceResult> Synced(const TableHandle& table, Resync resync,
                             Result<ServiceResult> result) {
  if (result.ok() && resync != Resync::kNone)
    PARKA_TRY(table.Sync({.full = resync == Resync::kAll}));
  return result;
}

// A secondary index comes with a record index too. On another job's table, that
// must not pass for a sign of a global index.
Result<ServiceResult> CreateOwnIndex(const TableState& target, const std::string& name,
                                     const std::vector<std::string>& columns) {
  const bool has_no_keys = name == kFilesIndex || name == kColumnStatsIndex ||
                           name == kPartitionStatsIndex || name == kBloomFiltersIndex;
  if (!has_no_keys && !target.Knows(kIndexTypeSetting) && !target.stored.record_index_by_parka) {
    PARKA_ASSIGN(const auto locked, LockedTimeline::Acquire(target));
    PARKA_ASSIGN(TableSettings settings, locked->ConfirmSettings());
    settings.record_index_by_parka = true;
    PARKA_TRY(SaveTableSettings(target.storage(), settings));
  }
  return CreateIndex(target, name, columns);
}

Result<Verification> VerifyWithCatalogs(const TableDraft& table) {
  PARKA_ASSIGN(Verification result, VerifyTable(table));
  const auto changes = SyncCatalogs(table, {.full = true, .dry_run = true});
  if (!changes.ok()) result.faults.push_back({"catalog behind", changes.status().message()});
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> details;
  for (const auto& [name, action, detail] : changes.ValueOr(std::vector<CatalogChange>())) {
    if (action != "create database") details[{name, action}].push_back(detail);
  }
  for (const auto& [change, all] : details) {
    result.faults.push_back(
        {"catalog behind",
         fmt::format("{}: `parka sync` would {} {}{}", change.first, change.second, all[0],
                     all.size() > 1 ? fmt::format(", and {} more", all.size() - 1) : "")});
  }
  return result;
}

}  // namespace

Result<ServiceResult> Table::Compact(ServiceStep step) const {
  return Synced(*handle_, UnlessDry(step),
                handle_->Run(RunRewriteService, kCompaction, step, /*automatic=*/false));
}

Result<ServiceResult> Table::Cluster(const ClusterOptions& options, ServiceStep step) const {
  return Synced(*handle_, UnlessDry(step), handle_->Run(ClusterWith, options, step));
}

Result<ServiceResult> Table::Clean(ServiceStep step) const {
  return handle_->Run(RunClean, step, /*automatic=*/false, SnapshotPtr());
}

Result<ServiceResult> Table::Archive(bool dry_run) const {
  return handle_->Run(RunArchival, dry_run, SnapshotPtr());
}

Result<ServiceResult> Table::Savepoint(const std::string& instant, bool dry_run) const {
  return handle_->Run(CreateSavepoint, instant, dry_run);
}

Result<ServiceResult> Table::ReleaseSavepoint(const std::string& instant, bool dry_run) const {
  return handle_->Run(parka::ReleaseSavepoint, instant, dry_run);
}

Result<ServiceResult> Table::Restore(const std::string& savepoint, bool dry_run) const {
  return Synced(*handle_, UnlessDry(dry_run, Resync::kAll),
                handle_->Run(RestoreSavepoint, savepoint, dry_run));
}

Result<ServiceResult> Table::Rollback(const std::string& instant, bool dry_run) const {
  return Synced(*handle_, UnlessDry(dry_run, Resync::kAll),
                handle_->Run(RollBackOnAnyVersion, instant, dry_run));
}

Result<ServiceResult> Table::Upgrade(int version, bool dry_run) const {
  return Synced(*handle_, UnlessDry(dry_run, Resync::kAll),
                handle_->Run(UpgradeTable, version, dry_run));
}

Result<std::vector<IndexInfo>> Table::Indexes() const { return handle_->Run(ListIndexes); }

Result<ServiceResult> Table::CreateIndex(const std::string& name,
                                         const std::vector<std::string>& columns) const {
  return Synced(*handle_, Resync::kChanges, handle_->Run(CreateOwnIndex, name, columns));
}

Result<ServiceResult> Table::DropIndex(const std::string& name) const {
  return Synced(*handle_, Resync::kChanges, handle_->Run(parka::DropIndex, name));
}

Result<ServiceResult> Table::RebuildIndexes() const { return handle_->Run(parka::RebuildIndexes); }

Result<Verification> Table::Verify() const {
  // It looks for changes that no commit has announced.
  handle_->runtime()->cache->Clear();
  return handle_->Run(VerifyWithCatalogs);
}

Result<std::string> Table::Report() const {
  PARKA_ASSIGN(const TableHealth health, handle_->Run(AssessHealth));
  PARKA_ASSIGN(const TableInfo info, Info());
  PARKA_ASSIGN(const auto timeline, Timeline());
  return GuardedResult(
      [&]() -> Result<std::string> { return RenderReport(info, timeline, health); });
}

Result<std::string> Table::ReportAsJson() const {
  return handle_->Run(AssessHealth).Map(HealthAsJson);
}

}  // namespace parka
