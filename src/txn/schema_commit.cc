#include "txn/schema_commit.h"

#include <arrow/api.h>

#include <algorithm>

#include "metadata/index_catalog.h"
#include "metadata_write/file_indexer.h"
#include "timeline/committed_schema.h"
#include "types/field_path.h"

namespace parka {
namespace {

void AddFieldPaths(const NumberedColumn& record, const std::string& parent,
                   std::set<std::string>& paths) {
  for (const NumberedColumn& field : record.children) {
    const std::string path = ChildPath(parent, field.name);
    if (field.type == "record") AddFieldPaths(field, path, paths);
    if (field.children.empty()) paths.insert(path);
  }
}

// Whether statistics that are stored under a name may be taken for those of another column.
bool DisturbsStatistics(const SchemaHistory& history, const SchemaVersion& before) {
  std::set<std::string> old_paths;
  std::set<std::string> paths;
  AddFieldPaths(before.record, "", old_paths);
  AddFieldPaths(history.current.record, "", paths);
  paths.insert(old_paths.begin(), old_paths.end());
  return std::ranges::any_of(paths, [&](const std::string& path) {
    return !history.IsSteady(path, old_paths.contains(path) ? std::to_string(before.id) : "0");
  });
}

// The old names stay beside the new ones, so that the list serves whether or not the commit lands.
void FollowColumns(const TableConfig& config, const TableSchema& before, const TableSchema& after,
                   const SchemaVersion& version_before, IndexDefinition& definition) {
  std::vector<std::string>& columns = definition.columns;
  std::vector<std::string> wanted;
  for (const std::string& name : columns) {
    if (auto path = after.history->current.PathOf(version_before, name)) wanted.push_back(*path);
  }
  if (HasDefaultStatsColumns(config, before, definition)) {
    std::ranges::copy(DefaultStatsColumns(config, after, definition.version),
                      std::back_inserter(wanted));
  }
  for (std::string& name : wanted) {
    if (std::ranges::count(columns, name) == 0) columns.push_back(std::move(name));
  }
}

Status BuildStatisticsOf(LockedTimeline& locked, const TableSchema& schema) {
  Storage& storage = locked.target().storage();
  PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(storage));
  if (const auto stats = catalog.definitions.find(kColumnStatsIndex);
      stats != catalog.definitions.end()) {
    std::erase_if(stats->second.columns, [&](const std::string& name) {
      const auto field = ResolveField(*schema.stored_arrow, SplitList(name, '.'));
      return !field.ok() || field->dotted != name;
    });
    PARKA_TRY(locked.Confirm());
    PARKA_TRY(catalog.SaveDefinitions(storage));
  }
  PARKA_TRY(locked.Reload());
  return locked.BuildIndexes();
}

}  // namespace

Result<bool> PrepareSchemaCommit(LockedTimeline& locked, const std::string& instant,
                                 const TableSchema& schema) {
  PARKA_ASSIGN(const SnapshotPtr now, locked.TakeSnapshot());
  PARKA_TRY(locked.Confirm());
  PARKA_TRY(SaveSchemaHistory(*now, instant, schema));
  const SchemaHistory& history = *schema.history;
  const auto own = history.versions.find(history.current.id);
  if (history.current.id != ParseInt(instant) || own == history.versions.begin()) return false;
  const SchemaVersion& version_before = std::prev(own)->second;
  if (!DisturbsStatistics(history, version_before)) return false;

  Storage& storage = locked.target().storage();
  PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(storage));
  if (!catalog.All().contains(kColumnStatsIndex)) return false;
  for (const std::string& index : {kColumnStatsIndex, kPartitionStatsIndex}) {
    if (catalog.ready.erase(index) > 0) catalog.unbuilt.insert(index);
  }
  PARKA_TRY(catalog.SaveLists(storage));
  PARKA_ASSIGN(const TableSchemaPtr before, now->Schema());
  if (const auto stats = catalog.definitions.find(kColumnStatsIndex);
      before && stats != catalog.definitions.end()) {
    FollowColumns(locked.target().config(), *before, schema, version_before, stats->second);
    PARKA_TRY(catalog.SaveDefinitions(storage));
  }
  return true;
}

void RebuildStatistics(LockedTimeline& locked, const TableSchema& schema) {
  const Status status = BuildStatisticsOf(locked, schema);
  if (status.ok()) return;
  locked.target().runtime().Warn(
      fmt::format("the next write will rebuild the statistics: {}", status.message()));
}

}  // namespace parka
