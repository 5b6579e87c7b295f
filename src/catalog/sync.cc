#include "catalog/sync.h"

#include <fmt/ranges.h>

#include "catalog/entries.h"
#include "catalog/sync_mark.h"
#include "scan/read_range.h"

namespace parka {
namespace {

// With the one call that reads the entries, a commit that changes nothing in them then takes three.
// The third name of a merge-on-read table gets its turn with the next commit.
constexpr int kMostBareMarks = 2;

struct PartitionPlan {
  CatalogPartitions added;
  CatalogPartitions moved;
  CatalogPartitions dropped;
  /// A partition that cannot be registered. It keeps the mark back, but not the others.
  Status trouble;
};

std::vector<std::string> NamesAndTypes(const std::vector<CatalogColumn>& columns) {
  std::vector<std::string> texts;
  texts.reserve(columns.size());
  for (const CatalogColumn& column : columns) texts.push_back(column.name + " " + column.type);
  return texts;
}

std::string DescribeColumns(const CatalogTable& before, const CatalogTable& entry) {
  const auto old = NamesAndTypes(before.columns);
  const auto now = NamesAndTypes(entry.columns);
  std::vector<std::string> parts;
  for (const std::string& column : old) {
    if (std::ranges::count(now, column) == 0) parts.push_back("-" + column);
  }
  for (const std::string& column : now) {
    if (std::ranges::count(old, column) == 0) parts.push_back("+" + column);
  }
  if (parts.empty() && old != now) return "their order";
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string DescribeProperties(const CatalogTable& before, const CatalogTable& entry) {
  std::set<std::string> parts;
  if (before.location != entry.location) parts.insert("location");
  if (std::tie(before.input_format, before.output_format, before.serde) !=
      std::tie(entry.input_format, entry.output_format, entry.serde)) {
    parts.insert("formats");
  }
  for (const auto map : {&CatalogTable::properties, &CatalogTable::serde_properties}) {
    for (const auto& [key, value] : entry.*map) {
      if (Lookup(before.*map, key) != value) parts.insert(key);
    }
  }
  if (before.columns != entry.columns && DescribeColumns(before, entry).empty()) {
    parts.insert("comments");
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// One look at a catalog and the table, and the changes that follow from it.
class SyncPass {
 public:
  SyncPass(const TableState& table, Catalog& catalog, const SyncRequest& request,
           std::vector<CatalogChange>& changes)
      : table_(table), catalog_(catalog), request_(request), changes_(changes) {}

  /// After which only a full pass can tell what another writer's sync has missed.
  bool has_dropped() const { return has_dropped_; }

  Status Run() {
    std::vector<EntryName> names = EntryNamesOf(table_);
    std::vector<std::string> texts;
    texts.reserve(names.size());
    for (const EntryName& name : names) texts.push_back(name.name);
    // In this order, the catalog cannot be ahead of the snapshot.
    PARKA_ASSIGN(auto found, catalog_.GetTables(CatalogDatabaseOf(table_), texts));
    PARKA_ASSIGN(snapshot_, Snapshot::Latest(table_.meta));
    PARKA_ASSIGN(schema_, SchemaForReading(*snapshot_));
    if (!schema_) return Status::OK();
    std::map<std::string, CatalogTable> entries;
    for (const CatalogTable& entry : found) {
      if (!PointsAt(entry, table_.storage())) {
        return Invalid(
            "{} points at '{}', not at this table, and parka takes over no entry; drop it there, "
            "or choose another name with --database or {}",
            entry.full_name(), PlaceOf(entry), kSyncTable);
      }
      entries[entry.name] = entry;
    }
    if (entries.empty()) PARKA_TRY(PrepareDatabase());
    std::ranges::stable_sort(names, {}, [&](const EntryName& name) {
      return SyncMark::In(entries[name.name].properties);
    });
    Status status;
    for (const EntryName& name : names) {
      const Status followed = Follow(name, entries[name.name]);
      // What one entry cannot take does not hold up the others.
      if (!Is(followed, ErrorKind::kInvalid)) PARKA_TRY(followed);
      status &= followed;
    }
    return status;
  }

  /// Whether a write that completed meanwhile may have had its own sync undone by this one.
  Result<bool> WasOvertaken() const {
    if (!has_written_ || request_.dry_run) return false;
    PARKA_ASSIGN(const SnapshotPtr now, Snapshot::Latest(table_.meta));
    if (SyncMark::Of(*now) == SyncMark::Of(*snapshot_)) return false;
    PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(*now));
    return has_dropped_ || !schema || schema->json != schema_->json;
  }

 private:
  void Note(const std::string& name, const char* action, const std::string& detail) {
    const CatalogChange change{name, action, detail};
    // A pass that is repeated may come to the same change.
    if (std::ranges::count(changes_.begin(), changes_.begin() + earlier_changes_, change) == 0) {
      changes_.push_back(change);
    }
  }

  Status PrepareDatabase() {
    constexpr const char* kCreates = "hoodie.datasource.hive_sync.auto_create_database";
    if (catalog_.kind() == CatalogKind::kGlue && !table_.config().version.is_open_to_hudi_0x()) {
      table_.runtime().Warn(fmt::format("Athena reads only table version 6, and this table has {}",
                                        table_.config().version.number()));
    }
    const std::string database = CatalogDatabaseOf(table_);
    const Status found = catalog_.DatabaseLocation(database).status();
    if (!Is(found, ErrorKind::kNotFound)) return found;
    if (!table_.settings.Bool(kCreates)) {
      return NotFound("there is no database {}, and {} is false", database, kCreates);
    }
    Note(database, "create database", "");
    return request_.dry_run ? Status::OK() : catalog_.CreateDatabase(database);
  }

  // Nothing for all of them.
  Result<std::optional<PartitionPaths>> PathsToCompare(const SyncMark& mark) {
    // A write that ran long may be archived at once, behind later ones that are synced.
    if (request_.full || !table_.settings.Bool("hoodie.meta.sync.incremental") ||
        (!request_.commit.empty() && snapshot_->timeline().Find(request_.commit) == nullptr)) {
      return std::nullopt;
    }
    if (!changed_since_.contains(mark)) {
      PARKA_ASSIGN(auto changed, PartitionsChangedSince(*snapshot_, mark));
      changed_since_[mark] = std::move(changed);
    }
    return changed_since_[mark];
  }

  Result<PartitionPlan> PlanPartitions(const CatalogTable& entry, bool is_new,
                                       const std::optional<PartitionPaths>& among) {
    if (!live_.contains(among)) {
      PARKA_ASSIGN(auto paths, LivePartitions(*snapshot_, among));
      live_[among] = std::move(paths);
    }
    const PartitionPaths& live = live_[among];
    PartitionPlan plan;
    std::set<PartitionValues> asked;
    std::map<PartitionValues, std::string> wanted;
    for (const std::string& path : among ? *among : live) {
      const auto values = ValuesOfPartition(table_, entry, path);
      if (values.ok()) asked.insert(*values);
      if (!live.contains(path)) continue;
      plan.trouble &= values.status();
      if (values.ok() && !wanted.emplace(*values, path).second) {
        plan.trouble &= SameValues(wanted[*values], path);
      }
    }
    CatalogPartitions known;
    if (!is_new) {
      PARKA_ASSIGN(known, among ? catalog_.GetPartitions(entry, {asked.begin(), asked.end()})
                                : catalog_.ListPartitions(entry));
    }

    // Those that are not where the catalog has them may be another writer's, or another path's.
    PartitionPaths others;
    for (const CatalogPartition& partition : known) {
      const auto path = table_.storage().RelativePath(partition.location);
      const auto own = wanted.find(partition.values);
      if (path && (own == wanted.end() || own->second != path)) others.insert(*path);
    }
    if (!others.empty()) {
      PARKA_ASSIGN(const SnapshotPtr now, Snapshot::Latest(table_.meta));
      PARKA_ASSIGN(others, LivePartitions(*now, others));
    }
    for (CatalogPartition& partition : known) {
      const auto path = table_.storage().RelativePath(partition.location);
      const auto own = wanted.extract(partition.values);
      if (path && others.contains(*path)) {
        const auto values = ValuesOfPartition(table_, entry, *path);
        if (values.ok() && *values == partition.values) {
          if (own) plan.trouble &= SameValues(*path, own.mapped());
          continue;
        }
        // Registering it twice would double its rows.
        if (!table_.settings.Has(kSyncExtractor)) {
          return Invalid("{} has the partition '{}' under other values; set {} as its job does",
                         entry.full_name(), *path, kSyncExtractor);
        }
      }
      if (own) {
        const bool hides =
            catalog_.kind() == CatalogKind::kGlue && partition.location.starts_with("s3a:");
        if (path == own.mapped() && !hides) continue;
        partition.location = LocationOf(entry, own.mapped());
        Note(entry.full_name(), "move partition", own.mapped());
        plan.moved.push_back(std::move(partition));
      } else if (path) {
        Note(entry.full_name(), "drop partition", *path);
        plan.dropped.push_back(std::move(partition));
      }
    }
    for (const auto& [values, path] : wanted) {
      Note(entry.full_name(), "add partition", path);
      plan.added.push_back({values, LocationOf(entry, path)});
    }
    return plan;
  }

  Status Follow(const EntryName& name, const CatalogTable& before) {
    const bool is_new = before.name.empty();
    const size_t noted = changes_.size();
    CatalogTable entry = EntryFor(table_, *schema_, catalog_.kind(), name, before);
    if (is_new) {
      Note(entry.full_name(), "create table", entry.location);
    } else if (before.partition_keys != entry.partition_keys) {
      return Invalid(
          "{} is partitioned by ({}), not by ({}); drop it there, or set "
          "hoodie.datasource.hive_sync.partition_fields",
          entry.full_name(), fmt::join(NamesAndTypes(before.partition_keys), ", "),
          fmt::join(NamesAndTypes(entry.partition_keys), ", "));
    }
    const std::string columns = is_new ? "" : DescribeColumns(before, entry);
    const std::string properties = is_new ? "" : DescribeProperties(before, entry);
    if (!columns.empty()) Note(entry.full_name(), "change columns", columns);
    if (!properties.empty()) Note(entry.full_name(), "change properties", properties);
    const bool differs = !columns.empty() || !properties.empty();

    const SyncMark old_mark = SyncMark::In(before.properties);
    PartitionPlan plan;
    bool has_looked = request_.full;
    if (!entry.partition_keys.empty()) {
      PARKA_ASSIGN(auto among, PathsToCompare(old_mark));
      if (before.location != entry.location) among.reset();
      has_looked = !among || !among->empty();
      if (has_looked) {
        PARKA_ASSIGN(plan, PlanPartitions(entry, is_new, among));
      }
    }
    if (request_.dry_run) return plan.trouble;

    // The mark goes last, so that whatever fails is tried again.
    const SyncMark mark = plan.trouble.ok() ? SyncMark::Of(*snapshot_) : old_mark;
    if (is_new) {
      if (plan.added.empty()) mark.StoreIn(entry.properties);
      has_written_ = true;
      PARKA_TRY(catalog_.CreateTable(entry));
      if (plan.added.empty()) return plan.trouble;
    }
    has_dropped_ |= !plan.dropped.empty();
    has_written_ |= has_dropped_;
    PARKA_TRY(catalog_.AddPartitions(entry, plan.added));
    PARKA_TRY(catalog_.UpdatePartitions(entry, plan.moved));
    PARKA_TRY(catalog_.DropPartitions(entry, plan.dropped));
    if (!differs) {
      const bool waits = changes_.size() == noted && !request_.full &&
                         table_.settings.Bool("hoodie.datasource.meta_sync.condition.sync");
      if (mark == old_mark || waits || (!has_looked && ++bare_marks_ > kMostBareMarks)) {
        return plan.trouble;
      }
    }
    if (is_new) {
      // The catalog has added fields of its own, which an update must carry.
      PARKA_ASSIGN(const auto made, catalog_.GetTables(entry.database, {entry.name}));
      if (made.empty() || !PointsAt(made[0], table_.storage())) {
        return Conflict("{} has been dropped meanwhile", entry.full_name());
      }
      entry = made[0];
    }
    mark.StoreIn(entry.properties);
    has_written_ = true;
    PARKA_TRY(catalog_.UpdateTable(is_new ? entry : before, entry));
    return plan.trouble;
  }

  const TableState& table_;
  Catalog& catalog_;
  const SyncRequest& request_;
  std::vector<CatalogChange>& changes_;
  const ptrdiff_t earlier_changes_ = std::ssize(changes_);
  SnapshotPtr snapshot_;
  TableSchemaPtr schema_;
  /// What the names of a table share.
  std::map<SyncMark, std::optional<PartitionPaths>> changed_since_;
  std::map<std::optional<PartitionPaths>, PartitionPaths> live_;
  int bare_marks_ = 0;
  bool has_written_ = false;
  bool has_dropped_ = false;
};

Status SyncTo(TableState table, Catalog& catalog, SyncRequest request,
              std::vector<CatalogChange>& changes) {
  constexpr int kMostPasses = 12;
  // The short sync after a commit outlasts a request to stop, unless the catalog stalls.
  if (!request.full) {
    auto runtime = std::make_shared<Runtime>(table.runtime());
    runtime->stop = arrow::StopToken::Unstoppable();
    table.meta =
        std::make_shared<MetaClient>(table.meta->shared_storage(), runtime, table.config());
  }
  for (int number = 1;; ++number) {
    SyncPass pass(table, catalog, request, changes);
    Status status = pass.Run();
    if (status.ok()) {
      PARKA_ASSIGN(const bool overtaken, pass.WasOvertaken());
      if (!overtaken) return status;
      status = Conflict("other writers keep changing the table");
    }
    if (!Is(status, ErrorKind::kConflict) || number == kMostPasses) return status;
    request.full |= pass.has_dropped();
    Host& host = *table.runtime().host;
    host.SleepMs(static_cast<int64_t>(host.Random() % (25ULL * number)));
  }
}

}  // namespace

Result<std::vector<CatalogChange>> SyncCatalogs(const TableState& table,
                                                const SyncRequest& request) {
  const auto kinds = CatalogsOf(table.settings);
  std::vector<CatalogChange> changes;
  Status status = Annotate(kinds.status(), "cannot sync");
  for (const CatalogKind kind : kinds.ValueOr(std::vector<CatalogKind>())) {
    std::string name = "the catalog";
    const Status synced = Guarded(
        [&] {
          PARKA_ASSIGN(const CatalogPtr catalog,
                       OpenCatalog(kind, table.settings, table.meta->shared_runtime()));
          name = catalog->name();
          return SyncTo(table, *catalog, request, changes);
        },
        ErrorKind::kIo);
    status &= Annotate(synced, "cannot sync to " + name);
  }
  if (status.ok()) return changes;
  return SyncFailed("{}", status.message());
}

}  // namespace parka
