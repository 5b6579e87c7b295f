#include "metadata_write/index_builder.h"

#include <arrow/api.h>

#include "metadata_write/index_undo.h"
#include "metadata_write/indexing_stage.h"
#include "scan/read_range.h"
#include "storage/parallel_io.h"

namespace parka {
namespace {

constexpr std::string_view kPartitionedRecordIndex = "hoodie.metadata.record.level.index.enable";

Status CheckCanHave(const TableConfig& config, const std::string& index) {
  const bool is_original = index == kFilesIndex || index == kColumnStatsIndex ||
                           index == kBloomFiltersIndex || index == kRecordIndex;
  if (!is_original && !config.version.defines_indexes()) {
    return Unsupported("{} needs table version 8 or 9; `parka upgrade` changes the version", index);
  }
  if (index == kPartitionStatsIndex && config.keys.partition_fields.empty()) {
    return Invalid("an unpartitioned table has no {}", index);
  }
  if (index == kBloomFiltersIndex && !config.populate_meta_fields) {
    return Invalid("{} needs the meta columns", index);
  }
  return Status::OK();
}

Status Define(const TableState& target, const TableSchemaPtr& schema, const std::string& index,
              std::vector<std::string> columns, IndexCatalog& catalog) {
  const TableConfig& config = target.config();
  const TableVersion version = config.version;
  if (index == kRecordIndex) {
    const bool partitioned = target.settings.Bool(kPartitionedRecordIndex) ||
                             target.index_type().uses_partitioned_record_index();
    if (!version.has_index_versions()) {
      return partitioned ? Unsupported("a partitioned record index needs table version 9")
                         : Status::OK();
    }
    catalog.definitions[index] = {
        index, "", {}, {{"isPartitioned", partitioned ? "true" : "false"}}, 1};
  } else if (index == kColumnStatsIndex) {
    IndexDefinition definition{index, index, {}, {}, version.index_version(2)};
    if (!version.defines_indexes() && !columns.empty()) {
      return Unsupported(
          "table version {} does not store the columns of {}; give every writer the same {}",
          config.version.number(), index, kStatsColumnsSetting);
    }
    if (columns.empty()) columns = SplitList(target.settings.Text(kStatsColumnsSetting));
    if (!schema || !version.defines_indexes()) return Status::OK();
    definition.columns = DefaultStatsColumns(config, *schema, definition.version);
    if (!columns.empty()) std::erase_if(definition.columns, std::not_fn(IsMetaColumn));
    for (const std::string& name : columns) {
      PARKA_ASSIGN(const FieldPath field,
                   ResolveField(*schema->stored_arrow, SplitList(name, '.')));
      if (!BoundTypeOf(*field.type, definition.version)) {
        return Unsupported("column {} is {}, which has no statistics", name,
                           field.type->ToString());
      }
      if (std::ranges::count(definition.columns, field.dotted) == 0) {
        definition.columns.push_back(field.dotted);
      }
    }
    catalog.definitions[index] = std::move(definition);
  } else if (index.starts_with(kSecondaryIndexPrefix)) {
    if (!schema) return Invalid("the table has no columns yet");
    if (catalog.has_partitioned_record_index()) {
      return Unsupported("a secondary index needs the global record index");
    }
    IndexDefinition definition{
        "secondary_index", "identity", std::move(columns), {}, version.index_version(2)};
    PARKA_ASSIGN(const FieldPath field, SecondaryColumn(*schema, index, definition));
    definition.columns = {field.dotted};
    catalog.definitions[index] = std::move(definition);
  }
  return Status::OK();
}

std::vector<std::string> IndexesBelow(const std::string& index) {
  if (index == kFilesIndex) return {};
  if (index == kPartitionStatsIndex) return {kFilesIndex, kColumnStatsIndex};
  if (index.starts_with(kSecondaryIndexPrefix)) return {kFilesIndex, kRecordIndex};
  return {kFilesIndex};
}

size_t FileGroupCount(const TableState& target, const IndexCatalog& catalog,
                      const std::string& index, int64_t data_bytes) {
  if (index == kFilesIndex || index == kPartitionStatsIndex) return 1;
  if (index == kColumnStatsIndex || index.starts_with(kExpressionIndexPrefix)) return 2;
  if (index == kBloomFiltersIndex) return 4;
  constexpr std::string_view kLeast = "hoodie.metadata.record.index.min.filegroup.count";
  const bool partitioned = index == kRecordIndex && catalog.has_partitioned_record_index();
  if (partitioned && !target.settings.Has(kLeast)) return 1;
  // An entry takes about as much as a compressed row, and a file must stay well below 2 GiB.
  return std::clamp<int64_t>(std::max(target.settings.Integer(kLeast), data_bytes >> 27), 1,
                             10'000);
}

// For a log whose name does not tell. That of a pending write may yet be deleted.
Result<bool> HoldsLastingBlocks(const Snapshot& snapshot, const std::string& path, int64_t size) {
  PARKA_ASSIGN(const auto blocks, BlocksOfLog(snapshot.meta().storage(), path, size));
  return std::ranges::any_of(blocks, [&](const LogBlock& block) {
    const std::string_view writer = block.header(LogHeader::kInstantTime);
    return block.type == LogBlockType::kCommand ||
           (!writer.empty() && snapshot.visibility().Sees(writer));
  });
}

Status CollectFileLists(const Snapshot& snapshot, const PartitionListing& listing,
                        IndexChanges& changes) {
  const bool names_tell = !snapshot.meta().config().version.names_logs_by_slice();
  std::set<std::string_view> committed;
  for (const CommitMetadataPtr& commit : snapshot.commits()) {
    for (const WriteStat& stat : commit->stats) committed.insert(stat.path);
  }
  std::map<std::string, FileSizes> lists;
  std::vector<std::string> folders;
  for (const auto& [folder, files] : listing) lists[folders.emplace_back(folder)];
  PARKA_TRY(snapshot.meta().runtime().RunStage("", folders.size(), [&](size_t i) {
    FileSizes& sizes = lists.at(folders[i]);
    for (const FileInfo& file : listing.at(folders[i])) {
      const auto name = ParseDataFileName(file.name);
      if (!name || file.size <= 0) continue;
      const std::string path = JoinPath(folders[i], file.name);
      bool counts = committed.contains(path);
      if (names_tell || name->kind == DataFileName::Kind::kBase) {
        counts = snapshot.visibility().Sees(name->instant);
      } else if (!counts) {
        PARKA_ASSIGN(counts, HoldsLastingBlocks(snapshot, path, file.size));
      }
      if (counts) sizes[file.name] = file.size;
    }
    return Status::OK();
  }));
  return changes.Add(kFilesIndex, FileListRecords(lists));
}

// A table's first write may be at work, and none of its files counts.
Result<PartitionListing> CommittedListing(const Snapshot& snapshot) {
  return snapshot.timeline().instants().empty() ? PartitionListing() : snapshot.ListAll();
}

// Whether the indexes that stay as they are can be built on.
Result<bool> AreOthersWhole(const TableState& target, const Timeline& timeline,
                            IndexCatalog catalog) {
  if (!catalog.Has(kFilesIndex) || catalog.unbuilt.contains(kFilesIndex)) return false;
  for (const std::string& index : catalog.unbuilt) catalog.ready.erase(index);
  const auto table = MetadataTable::Open(target.meta, timeline, std::move(catalog));
  const Status status = table.ok() ? (*table)->CheckWhole() : table.status();
  if (!IsDamage(status)) PARKA_TRY(status);
  if (!status.ok()) WarnOfRebuild(target, status);
  return status.ok();
}

}  // namespace

void WarnOfRebuild(const TableState& target, const Status& damage) {
  target.runtime().Warn(fmt::format("building the metadata table anew: {}", damage.message()));
}

Result<std::set<std::string>> RequestedIndexes(const Settings& settings, const TableConfig& config,
                                               bool is_new_table) {
  constexpr std::string_view kEnable = "hoodie.metadata.enable";
  constexpr std::string_view kColumnStats = "hoodie.metadata.index.column.stats.enable";
  std::set<std::string> indexes;
  if (!settings.Bool(kEnable)) return indexes;
  const TableVersion version = config.version;
  const bool lacks_all = IndexCatalog::ListedIn(config).All().empty();
  if (is_new_table || settings.Has(kEnable)) indexes.insert(kFilesIndex);
  if (settings.Bool(kColumnStats) &&
      (settings.Has(kColumnStats) ||
       (version.has_stats_by_default() && lacks_all && !indexes.empty()))) {
    indexes.insert(kColumnStatsIndex);
  }
  if (settings.Bool("hoodie.metadata.index.partition.stats.enable") &&
      !config.keys.partition_fields.empty() && version.defines_indexes()) {
    indexes.insert(kPartitionStatsIndex);
  }
  if (settings.Bool("hoodie.metadata.index.bloom.filter.enable"))
    indexes.insert(kBloomFiltersIndex);
  if (settings.Bool("hoodie.metadata.record.index.enable") ||
      settings.Bool(kPartitionedRecordIndex) || IndexType(settings).uses_record_index()) {
    indexes.insert(kRecordIndex);
  }
  for (const std::string& index : std::set(indexes)) {
    PARKA_TRY(CheckCanHave(config, index));
    for (std::string& below : IndexesBelow(index)) indexes.insert(std::move(below));
  }
  return indexes;
}

Status RequestIndex(const TableState& target, const Snapshot& snapshot, const std::string& index,
                    const std::vector<std::string>& columns, IndexCatalog& catalog) {
  PARKA_TRY(CheckCanHave(target.config(), index));
  for (const std::string& below : IndexesBelow(index)) {
    if (!catalog.All().contains(below))
      PARKA_TRY(RequestIndex(target, snapshot, below, {}, catalog));
  }
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(snapshot));
  PARKA_TRY(Define(target, schema, index, columns, catalog));
  catalog.unbuilt.insert(index);
  return Status::OK();
}

Status CollectIndexRecords(const TableState& target, const Snapshot& snapshot, IndexCatalog catalog,
                           const std::set<std::string>& indexes,
                           const ExpressionIndexes& expressions, IndexChanges& changes) {
  PARKA_ASSIGN(const PartitionListing listing, CommittedListing(snapshot));
  if (indexes.contains(kFilesIndex)) PARKA_TRY(CollectFileLists(snapshot, listing, changes));
  PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot.LatestSlices(listing));
  if (slices.empty() || indexes == std::set{kFilesIndex}) return Status::OK();
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(snapshot));
  if (!schema) return Invalid("the table has files but no schema");

  const auto stats = StatsToWrite(target, catalog.DefinitionOf(kColumnStatsIndex), *schema);
  catalog.ready = indexes;
  IndexingFiles stage{std::move(catalog), stats, expressions, &changes};
  const JobTable table{target, snapshot, schema};
  PARKA_TRY(stage.Bind(table));
  std::vector<IndexingFiles::Task> tasks;
  for (const FileSlice& slice : slices) {
    const auto ms = ParseInstantTime(slice.base_instant, target.config().zone);
    tasks.push_back({.files = FilesOf({slice}), .instant_ms = ms.value_or(0)});
    if (!stage.rows.empty()) tasks.back().after = slice;
  }
  PARKA_ASSIGN(IndexingFiles::Report report, stage.RunAll(table, tasks));
  for (auto& [partition, own] : report.bounds[kPartitionStatsIndex]) {
    PARKA_TRY(changes.Add(kPartitionStatsIndex, PartitionStatsRecords(partition, std::move(own))));
  }
  for (const ExpressionIndex& index : expressions) {
    PARKA_TRY(AddExpressionPartitions(index, nullptr, report.bounds[index.name()], changes));
  }
  return Status::OK();
}

Result<bool> BuildIndexes(const IndexLock& lock) {
  const TableState& target = lock.target;
  const Timeline& timeline = lock.timeline;
  Storage& storage = target.storage();
  PARKA_ASSIGN(const auto config, LoadTableConfig(storage));
  if (!config) return false;
  PARKA_ASSIGN(std::set<std::string> requested, RequestedIndexes(target.settings, *config, false));
  const IndexCatalog listed = IndexCatalog::ListedIn(*config);
  for (const std::string& index : listed.All()) requested.erase(index);
  const bool is_headless = !listed.ready.empty() && !listed.Has(kFilesIndex);
  if (requested.empty() && listed.unbuilt.empty() && !is_headless) return false;

  PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(storage, *config));
  PARKA_TRY(CheckMaintainable(*target.meta, timeline, catalog));
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Load(target.meta, timeline));
  PARKA_ASSIGN(const bool builds_on_others, AreOthersWhole(target, timeline, catalog));
  const bool starts_afresh = !builds_on_others;
  if (starts_afresh) {
    catalog.ListAllAsUnbuilt();
    catalog.unbuilt.insert(kFilesIndex);
  }
  for (const std::string& index : catalog.unbuilt) {
    if (!catalog.definitions.contains(index)) requested.insert(index);
  }
  for (const std::string& index : requested) {
    PARKA_TRY(RequestIndex(target, *snapshot, index, {}, catalog));
  }
  for (const std::string& index : catalog.unbuilt) catalog.ready.erase(index);
  PARKA_ASSIGN(const auto expressions, ExpressionsForBuild(target, *snapshot, catalog));
  PARKA_TRY(lock.confirm());
  PARKA_TRY(catalog.SaveDefinitions(storage));
  if (catalog.ready != listed.ready || catalog.unbuilt != listed.unbuilt) {
    PARKA_TRY(catalog.SaveLists(storage));
  }
  if (starts_afresh) {
    const MetaClientPtr meta = MetadataClientOf(*target.meta);
    PARKA_TRY(storage.DeleteFolder(kMetadataFolder));
    PARKA_TRY(CreateTableConfig(meta->storage(), meta->config()));
  }

  PARKA_ASSIGN(const auto table, MetadataTable::Open(target.meta, timeline, catalog));
  const DeltaCommit commit{TimeForBuild(*table, lock, starts_afresh), /*builds=*/true,
                           table->HasUniqueKeys() || catalog.unbuilt.contains(kRecordIndex)};
  PARKA_ASSIGN(const PartitionListing listing, CommittedListing(*snapshot));
  PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot->LatestSlices(listing));
  int64_t data_bytes = 0;
  for (const FileSlice& slice : slices) data_bytes += slice.base_size();
  std::map<std::string, size_t> counts;
  for (const std::string& index : catalog.unbuilt) {
    counts[index] = FileGroupCount(target, catalog, index, data_bytes);
  }
  IndexChanges changes(table, counts);
  const std::vector<std::string> folders(catalog.unbuilt.begin(), catalog.unbuilt.end());
  PARKA_TRY(ForEachRequest(storage, target.runtime(), folders.size(), [&](size_t i) {
    if (!starts_afresh) PARKA_TRY(table->meta().storage().DeleteFolder(folders[i]));
    return CreatePartition(table->meta().storage(), folders[i], commit.instant);
  }));
  for (const std::string& index : catalog.unbuilt) {
    if (index != kRecordIndex || !catalog.has_partitioned_record_index()) {
      PARKA_TRY(changes.Touch(index));
    }
  }
  PARKA_TRY(CollectIndexRecords(target, *snapshot, catalog, catalog.unbuilt, expressions, changes));
  PARKA_TRY(WriteDeltaCommit(*table, lock, changes, commit));
  catalog.ready.merge(catalog.unbuilt);
  PARKA_TRY(catalog.SaveLists(storage));
  return true;
}

Status DropIndexes(Storage& storage, const std::set<std::string>& indexes) {
  PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(storage));
  // The others have lost their definitions, which would no longer show.
  if (!catalog.damage.empty()) catalog.ListAllAsUnbuilt();
  for (const std::string& index : indexes) {
    catalog.ready.erase(index);
    catalog.unbuilt.erase(index);
    catalog.definitions.erase(index);
  }
  PARKA_TRY(catalog.SaveLists(storage));
  PARKA_TRY(catalog.SaveDefinitions(storage));
  if (indexes.contains(kFilesIndex)) return storage.DeleteFolder(kMetadataFolder);
  for (const std::string& index : indexes) {
    PARKA_TRY(storage.DeleteFolder(JoinPath(kMetadataFolder, index)));
  }
  return Status::OK();
}

}  // namespace parka
