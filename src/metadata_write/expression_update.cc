#include "metadata_write/expression_update.h"

#include <arrow/type.h>

#include <ranges>

#include "metadata/keys.h"
#include "metadata/zone_set.h"
#include "scan/read_range.h"

namespace parka {
namespace {

Status CannotKeep(const Snapshot& snapshot, const std::string& index, std::string_view why) {
  return Unsupported("{0} cannot be kept: {1}; drop it with `parka index {2} --drop {0}`", index,
                     why, snapshot.meta().storage().root());
}

// Whether old entries still describe their files, once those are read as the new type.
bool KeepsResults(const ExpressionIndex& was, const ExpressionIndex& is) {
  const bool is_widened =
      was.source_type()->id() == arrow::Type::INT32 && is.source_type()->id() == arrow::Type::INT64;
  return was.source_type()->Equals(*is.source_type()) ||
         (is_widened && was.result_type()->Equals(*is.result_type()));
}

Result<bool> HasKeyStartingWith(const MetadataTable& table, const std::string& index,
                                const std::string& prefix) {
  bool found = false;
  const Status status = table.Scan(index, {prefix}, [&](std::string_view, std::string_view) {
    found = true;
    return Cancelled("one is enough");
  });
  if (!found) PARKA_TRY(status);
  return found;
}

// Once one partition has bounds, Hudi skips those that have none. Early releases wrote none at all.
Result<bool> HasPartitionBounds(const MetadataTable& table, const ExpressionIndex& index) {
  return HasKeyStartingWith(table, index.name(), ExpressionPartitionKey(index.definition()));
}

Status CheckSomeFiles(const TableState& target, const MetadataTable& table,
                      const ExpressionIndex& index, std::span<const IndexedFile> files,
                      bool with_partitions, const std::function<void(std::string)>& report) {
  std::vector<std::string> keys = index.KeysOf(files);
  for (size_t i = 0; with_partitions && i < files.size(); ++i)
    keys.push_back(ExpressionPartitionKey(index.definition(), &files[i].group.partition));
  PARKA_ASSIGN(auto entries, index.Find(table, keys));
  for (const std::string& key : keys) entries[key];
  return target.runtime().RunStage("", files.size(), [&](size_t i) {
    const IndexedFile& file = files[i];
    const std::string path = JoinPath(file.group.partition, file.file.name);
    const ExpressionIndex::Entry& entry = entries.at(keys[i]);
    PARKA_ASSIGN(const bool is_right, index.Describes(entry, file));
    if (!is_right)
      report((entry.stats || entry.filter ? "has a wrong entry of " : "lacks ") + path);
    if (with_partitions && entry.stats &&
        !Encloses(entries.at(keys[files.size() + i]).stats.value_or(ColumnStats()).range,
                  entry.stats->range)) {
      report(fmt::format("has bounds of the partition that leave out {}", path));
    }
    return Status::OK();
  });
}

}  // namespace

Result<ExpressionIndexes> ExpressionsForWrite(const TableState& target, const Snapshot& snapshot,
                                              const TableSchemaPtr& schema,
                                              const MetadataTable& table) {
  ExpressionIndexes indexes;
  for (const std::string& name :
       IndexesStartingWith(kExpressionIndexPrefix, table.catalog().ready)) {
    const IndexDefinition& definition = table.catalog().DefinitionOf(name);
    auto index = ExpressionIndex::Make(snapshot, schema, name, definition);
    if (!index.ok()) return CannotKeep(snapshot, name, index.status().message());
    PARKA_ASSIGN(const TableSchemaPtr before, snapshot.Schema());
    if (before) {
      const auto was = ExpressionIndex::Make(snapshot, before, name, definition);
      if (was.ok() && !KeepsResults(*was, *index)) {
        return CannotKeep(snapshot, name, "its column would change its type");
      }
    }
    PARKA_ASSIGN(const bool agrees, index->FindZones(target.settings, snapshot, &table));
    if (const std::string zone = target.settings.Text(kIndexZoneSetting);
        !agrees && !zone.empty()) {
      return Invalid(
          "{0} is {1}, but the entries of {2} were not computed in that zone; correct the setting, "
          "or rebuild them with `parka verify --repair -c {0}={1}`",
          kIndexZoneSetting, zone, name);
    }
    indexes.push_back(*std::move(index));
  }
  return indexes;
}

Result<ExpressionIndexes> ExpressionsForBuild(const TableState& target, const Snapshot& snapshot,
                                              const IndexCatalog& catalog) {
  ExpressionIndexes indexes;
  const std::vector<std::string> names =
      IndexesStartingWith(kExpressionIndexPrefix, catalog.unbuilt);
  if (names.empty()) return indexes;
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(snapshot));
  if (!schema) return Invalid("the table has no columns yet");
  const MetadataTablePtr old =
      MetadataTable::Open(target.meta, snapshot.timeline(), catalog).ValueOr(nullptr);
  for (const std::string& name : names) {
    auto index = ExpressionIndex::Make(snapshot, schema, name, catalog.DefinitionOf(name));
    if (!index.ok()) return CannotKeep(snapshot, name, index.status().message());
    PARKA_TRY(index->FindZones(target.settings, snapshot, old.get()));
    indexes.push_back(*std::move(index));
  }
  return indexes;
}

Status AddExpressionPartitions(const ExpressionIndex& index, const MetadataTable* stored,
                               StatsByPartition bounds, IndexChanges& changes) {
  const std::string& column = index.definition().columns[0];
  if (stored != nullptr && !bounds.empty()) {
    PARKA_ASSIGN(const bool has_bounds, HasPartitionBounds(*stored, index));
    PARKA_ASSIGN(const bool has_only_files,
                 has_bounds ? false : HasKeyStartingWith(*stored, index.name(), ColumnId(column)));
    if (has_only_files) return Status::OK();
    // Files that have been superseded count until they are cleaned.
    std::map<std::string, ColumnStats*, std::less<>> by_prefix;
    for (auto& [partition, stats] : bounds)
      by_prefix[PartitionStatsKey(column, partition)] = stats.data();
    const auto widen = [&](std::string_view key, std::string_view body) {
      PARKA_ASSIGN(const ColumnStats file, DecodeColumnStats(body));
      ColumnStats& own = *std::prev(by_prefix.upper_bound(key))->second;
      // Hudi would take unknown bounds for a partition of nulls, and skip it.
      if (!HasBoundsOf(file, own.type))
        return Corrupt("{} holds bounds of another type", index.name());
      Widen(own, file);
      return Status::OK();
    };
    const auto prefixes = std::views::keys(by_prefix);
    PARKA_TRY(stored->Scan(index.name(), {prefixes.begin(), prefixes.end()}, widen));
  }
  for (auto& [partition, stats] : bounds) {
    RecordList records = PartitionStatsRecords(partition, std::move(stats));
    records[0].first = ExpressionPartitionKey(index.definition(), &partition);
    PARKA_TRY(changes.Add(index.name(), records));
  }
  return Status::OK();
}

void RemoveFromExpressionIndexes(const IndexCatalog& catalog, const CleanPlan& plan,
                                 std::map<std::string, RecordList>& records) {
  for (const std::string& index : IndexesStartingWith(kExpressionIndexPrefix, catalog.ready)) {
    const IndexDefinition& definition = catalog.DefinitionOf(index);
    for (const auto& [partition, names] : plan.files) {
      for (const std::string& name : names) {
        records[index].emplace_back(ExpressionFileKey(definition, partition, name), "");
      }
    }
    for (const std::string& partition : plan.partitions) {
      records[index].emplace_back(ExpressionPartitionKey(definition, &partition), "");
    }
  }
}

Status CheckExpressionIndexes(
    const TableState& target, const Snapshot& snapshot, const MetadataTable& table,
    const std::function<void(const std::string& index, std::string_view fault)>& report) {
  const std::vector<std::string> names =
      IndexesStartingWith(kExpressionIndexPrefix, table.catalog().ready);
  if (names.empty()) return Status::OK();
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(snapshot));
  PARKA_ASSIGN(const std::vector<FileSlice> live, snapshot.LatestSlices());
  for (const std::string& name : names) {
    if (!schema || live.empty()) break;
    auto index = ExpressionIndex::Make(snapshot, schema, name, table.catalog().DefinitionOf(name));
    if (!index.ok()) {
      target.runtime().Warn(fmt::format("{} is not checked: {}", name, index.status().message()));
      continue;
    }
    PARKA_ASSIGN(const bool agrees, index->FindZones(target.settings, snapshot, &table));
    if (!agrees && target.settings.Text(kIndexZoneSetting).empty()) {
      report(name, "has entries that fit no one time zone");
    }
    const bool has_filters = HoldsBloomFilters(index->definition());
    PARKA_ASSIGN(const bool with_partitions,
                 has_filters ? false : HasPartitionBounds(table, *index));
    std::vector<IndexedFile> files = FilesOf(live);
    std::erase_if(files, [&](const IndexedFile& file) { return !index->Covers(file); });
    const size_t at_once = has_filters ? 64 : 4096;
    for (size_t first = 0; first < files.size(); first += at_once) {
      PARKA_TRY(
          CheckSomeFiles(target, table, *index,
                         std::span(files).subspan(first, std::min(at_once, files.size() - first)),
                         with_partitions, [&](const std::string& fault) { report(name, fault); }));
    }
  }
  return Status::OK();
}

}  // namespace parka
