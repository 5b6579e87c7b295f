#include "services/index_service.h"

#include <fmt/ranges.h>

#include "metadata_write/expression_index.h"
#include "metadata_write/index_builder.h"
#include "scan/read_range.h"
#include "storage/lease.h"
#include "txn/rollback.h"
#include "txn/transaction.h"

namespace parka {
namespace {

// parka's writers take up a change of indexes when they commit. One of Hudi's that is under way
// would go on with those that it started with.
Status CheckNoHudiWriterRunning(const TableState& target, const Timeline& timeline) {
  for (const Instant& pending : timeline.Pending()) {
    PARKA_ASSIGN(const bool runs,
                 pending.is_write() ? IsRunning(target, pending.requested) : false);
    if (!runs) continue;
    PARKA_ASSIGN(const auto heartbeat,
                 target.storage().ReadIfPresent(".hoodie/.heartbeat/" + pending.requested));
    if (!heartbeat || LeaseRecord::Parse(heartbeat->content)) continue;
    return Conflict("Hudi is still running {} {}", ActionName(pending.action), pending.requested);
  }
  return Status::OK();
}

// Takes the lock in a gap between Hudi's writes.
Result<LockPtr> LockForIndexes(const TableState& target) {
  return LockedTimeline::AcquireWhen(target, [&](const Timeline& timeline) {
    return CheckNoPrecedence(target, timeline) & CheckNoHudiWriterRunning(target, timeline);
  });
}

// Any other name is that of a secondary index.
Result<std::string> FullIndexName(const std::string& name) {
  const bool is_plain = !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_';
  });
  if (!is_plain) return Usage("'{}' is no index name: use letters, digits and _", name);
  const bool is_full = name == kFilesIndex || name == kColumnStatsIndex ||
                       name == kPartitionStatsIndex || name == kBloomFiltersIndex ||
                       name == kRecordIndex || name.starts_with(kSecondaryIndexPrefix);
  return is_full ? name : kSecondaryIndexPrefix + name;
}

// `request` lists the index as unbuilt, and defines it.
Result<ServiceResult> AddIndex(
    const TableState& target, const std::string& name,
    const std::function<Status(const Snapshot&, IndexCatalog&)>& request) {
  PARKA_ASSIGN(const auto locked, LockForIndexes(target));
  PARKA_ASSIGN(const IndexCatalog before, IndexCatalog::Load(target.storage()));
  PARKA_TRY(CheckMaintainable(*target.meta, locked->timeline(), before));
  if (before.Has(name)) return AlreadyExists("the table already has {}", name);
  if (!before.damage.empty()) {
    return Corrupt("{}; `parka verify --repair` rebuilds the indexes", before.damage);
  }
  PARKA_TRY(RollBackFailedWrites(*locked));
  PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(target.storage()));
  if (!catalog.Has(name)) {
    PARKA_ASSIGN(const SnapshotPtr snapshot, locked->TakeSnapshot());
    PARKA_TRY(request(*snapshot, catalog));
    PARKA_TRY(catalog.SaveDefinitions(target.storage()));
    PARKA_TRY(catalog.SaveLists(target.storage()));
    const Status built = locked->BuildIndexes();
    // Left unbuilt, it would fail every later write in the same way.
    if (!built.ok() && locked->Confirm().ok()) {
      PARKA_TRY(DropIndexes(target.storage(), catalog.unbuilt));
    }
    PARKA_TRY(built);
  }
  ServiceResult result{"index"};
  std::ranges::set_difference(catalog.All(), before.ready, std::back_inserter(result.items));
  return result;
}

}  // namespace

Result<std::vector<IndexInfo>> ListIndexes(const TableState& target) {
  PARKA_ASSIGN(const IndexCatalog catalog, IndexCatalog::Load(target.storage(), target.config()));
  MetadataTablePtr table;
  if (catalog.Has(kFilesIndex)) {
    PARKA_ASSIGN(Timeline timeline, target.meta->LoadTimeline());
    const Status opened =
        MetadataTable::Open(target.meta, std::move(timeline), catalog).Value(&table);
    if (!IsDamage(opened)) PARKA_TRY(opened);
  }
  std::vector<IndexInfo> indexes;
  for (const std::string& name : catalog.All()) {
    std::string state = catalog.Has(name) ? "ready" : "unbuilt";
    if (catalog.Has(name) && IsIndexOfRows(name) && table && !table->HasUniqueKeys())
      state = "unverified";
    if (catalog.Has(name) && (!table || IsDamage(table->GroupsOf(name).status())))
      state = "damaged";
    if (!IsMaintainable(catalog, name)) state = "unsupported";
    indexes.push_back({name, std::move(state), catalog.DefinitionOf(name).columns});
  }
  return indexes;
}

Result<ServiceResult> CreateIndex(const TableState& target, const std::string& index,
                                  const std::vector<std::string>& columns) {
  PARKA_ASSIGN(const std::string name, FullIndexName(index));
  const bool is_secondary = name.starts_with(kSecondaryIndexPrefix);
  if (is_secondary && columns.empty()) {
    return Usage(
        "a secondary index needs its column; the other indexes are files, column_stats, "
        "partition_stats, bloom_filters and record_index");
  }
  if (!is_secondary && name != kColumnStatsIndex && !columns.empty()) {
    return Usage("{} takes no columns", name);
  }
  return AddIndex(target, name, [&](const Snapshot& snapshot, IndexCatalog& catalog) {
    return RequestIndex(target, snapshot, name, columns, catalog);
  });
}

Result<ServiceResult> CreateExpressionIndex(const TableState& target, const std::string& index,
                                            IndexDefinition definition) {
  PARKA_TRY(FullIndexName(index));
  const std::string name = kExpressionIndexPrefix + index;
  definition.version = target.config().version.index_version(2);
  return AddIndex(target, name, [&](const Snapshot& snapshot, IndexCatalog& catalog) {
    PARKA_TRY(RequestIndex(target, snapshot, name, {}, catalog));
    PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(snapshot));
    if (!schema) return Invalid("the table has no columns yet");
    PARKA_ASSIGN(auto checked, ExpressionIndex::Make(snapshot, schema, name, definition));
    definition.columns = {checked.source_column()};
    catalog.definitions[name] = definition;
    return Status::OK();
  });
}

Result<ServiceResult> DropIndex(const TableState& target, const std::string& index) {
  PARKA_ASSIGN(const auto locked, LockForIndexes(target));
  PARKA_ASSIGN(const IndexCatalog catalog, IndexCatalog::Load(target.storage()));
  std::set<std::string> dropped = catalog.All();
  if (index == "all") {
    if (dropped.empty()) return ServiceResult{"drop index"};
    dropped.insert(kFilesIndex);
  } else {
    std::string name = index;
    for (const std::string& prefix : {kSecondaryIndexPrefix, kExpressionIndexPrefix}) {
      if (!dropped.contains(name)) name = prefix + index;
    }
    if (!dropped.contains(name)) {
      return Invalid("the table has no index {}; `parka index` lists them", index);
    }
    std::erase_if(dropped, [&](const std::string& other) {
      return other == name || !(name == kFilesIndex ||
                                (name == kColumnStatsIndex && other == kPartitionStatsIndex) ||
                                (name == kRecordIndex && other.starts_with(kSecondaryIndexPrefix)));
    });
    if (!dropped.empty()) {
      return Invalid("{} is needed by {}; drop {} first, or everything with `--drop all`", name,
                     fmt::join(dropped, ", "), dropped.size() == 1 ? "that" : "those");
    }
    dropped = {name};
  }
  PARKA_TRY(locked->Confirm());
  PARKA_TRY(DropIndexes(target.storage(), dropped));
  return ServiceResult{.service = "drop index", .items = {dropped.begin(), dropped.end()}};
}

Result<ServiceResult> RebuildIndexes(const TableState& target) {
  PARKA_ASSIGN(const auto locked, LockForIndexes(target));
  PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(target.storage()));
  if (catalog.All().empty()) return ServiceResult{"index"};
  PARKA_TRY(CheckMaintainable(*target.meta, locked->timeline(), catalog));
  // Damaged data cannot be indexed, and the old indexes are then better than none.
  PARKA_ASSIGN(const SnapshotPtr snapshot, locked->TakeSnapshot());
  PARKA_TRY(snapshot->LatestSlices());
  catalog.ListAllAsUnbuilt();
  PARKA_TRY(catalog.SaveLists(target.storage()));
  PARKA_TRY(RollBackFailedWrites(*locked));
  return ServiceResult{.service = "index",
                       .items = {catalog.unbuilt.begin(), catalog.unbuilt.end()}};
}

}  // namespace parka
