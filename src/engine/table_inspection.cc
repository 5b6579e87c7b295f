// Showing a table's shape, timeline and files.

#include "engine/table_handle.h"
#include "engine/table_shape.h"
#include "parka/table.h"
#include "scan/read_range.h"
#include "services/table_stats.h"

namespace parka {
namespace {

Result<TableInfo> DescribeTable(const TableState& target) {
  const TableConfig& config = target.config();
  TableInfo info{.uri = target.storage().root(),
                 .name = config.name,
                 .type = config.type,
                 .table_version = config.version.number(),
                 .key = config.keys.key_fields,
                 .order_by = config.ordering_fields,
                 .partition_by = PartitionFieldNames(config.keys),
                 .merge_mode = MergeModeOf(config, target.merge),
                 .properties = {config.properties.begin(), config.properties.end()}};
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(*snapshot));
  if (schema) {
    info.schema = schema->arrow;
    info.avro_schema = schema->json;
    info.declared_columns = DeclaredColumns(target, *schema);
  }
  return info;
}

Result<std::vector<InstantInfo>> DescribeInstants(const TableState& target, bool include_archived) {
  PARKA_ASSIGN(const auto timeline, target.meta->LoadTimeline());
  std::vector<Instant> instants;
  if (include_archived) {
    PARKA_ASSIGN(const auto history, target.meta->History(timeline));
    instants = *history;
    std::erase_if(instants, [&](const Instant& old) { return timeline.Find(old.requested); });
  }
  instants.insert(instants.end(), timeline.instants().begin(), timeline.instants().end());
  std::ranges::stable_sort(instants, {}, &Instant::requested);

  std::vector<InstantInfo> infos;
  for (const Instant& instant : instants) {
    const Action action = instant.is_completed() ? CompletedAction(instant.action) : instant.action;
    InstantInfo& info =
        infos.emplace_back(instant.requested, instant.completed, std::string(ActionName(action)),
                           std::string(StateName(instant.state)), instant.archived);
    if (!instant.is_completed() || !instant.is_write() || instant.archived) continue;
    PARKA_ASSIGN(const CommitMetadataPtr commit, target.meta->Commit(instant));
    info.operation = commit->operation;
    if (!commit->changes_rows()) continue;
    for (const WriteStat& stat : commit->stats) {
      info.inserted += stat.inserts;
      info.updated += stat.updates;
      info.deleted += stat.deletes;
    }
  }
  return infos;
}

Result<std::vector<FileSliceInfo>> DescribeSlices(const TableState& target,
                                                  const std::string& as_of) {
  PARKA_ASSIGN(const ReadRange range, ResolveReadRange(target.meta, {.as_of = as_of}));
  PARKA_ASSIGN(const PartitionListing listing, range.snapshot->ListForReading());
  PARKA_ASSIGN(const std::vector<FileSlice> slices, range.snapshot->LatestSlices(listing));
  std::vector<FileSliceInfo> infos;
  for (const FileSlice& slice : slices) {
    FileSliceInfo& info =
        infos.emplace_back(slice.group.partition, slice.group.file_id, slice.base_instant,
                           slice.base ? slice.base->name : "", slice.base_size());
    for (const DataFile& log : slice.logs) info.log_files.push_back(log.name);
    info.log_size = slice.log_size();
  }
  return infos;
}

}  // namespace

Result<TableInfo> Table::Info() const { return handle_->Run(DescribeTable); }

Result<TableStats> Table::Stats() const { return handle_->Run(MeasureTable); }

Result<std::vector<InstantInfo>> Table::Timeline(bool include_archived) const {
  return handle_->Run(DescribeInstants, include_archived);
}

Result<std::vector<FileSliceInfo>> Table::Files(const std::string& as_of) const {
  return handle_->Run(DescribeSlices, as_of);
}

}  // namespace parka
