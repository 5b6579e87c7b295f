// A table's indexes as hoodie.properties lists them and index.json defines them.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "timeline/meta_client.h"

namespace parka {

inline const std::string kFilesIndex = "files";
inline const std::string kColumnStatsIndex = "column_stats";
inline const std::string kPartitionStatsIndex = "partition_stats";
inline const std::string kBloomFiltersIndex = "bloom_filters";
inline const std::string kRecordIndex = "record_index";
inline const std::string kSecondaryIndexPrefix = "secondary_index_";
inline const std::string kExpressionIndexPrefix = "expr_index_";

/// Whether the index has a record for each row.
inline bool IsIndexOfRows(const std::string& index) {
  return index == kRecordIndex || index.starts_with(kSecondaryIndexPrefix);
}

struct IndexDefinition {
  std::string type;
  std::string function;
  std::vector<std::string> columns;
  StringMap options;
  /// 0 where the file names none, which means 1.
  int version = 0;

  /// Of a secondary index: its keys are sharded by the value alone.
  bool shards_by_value() const { return version >= 2; }
  /// Of a secondary index: rows whose value is null have entries too.
  bool holds_nulls() const { return version >= 2; }

  bool operator==(const IndexDefinition&) const = default;
};

/// Which partitions a table's metadata table has, and what each holds.
struct IndexCatalog {
  std::set<std::string> ready;
  /// Being built, and not to be read.
  std::set<std::string> unbuilt;
  std::map<std::string, IndexDefinition> definitions;
  /// Says that the file of definitions is lost, if it is. No index can be read then.
  std::string damage;

  /// Leaves the definitions out.
  static IndexCatalog ListedIn(const TableConfig& config);
  /// The result is newer than `config` if an index has been dropped since that was read.
  static Result<IndexCatalog> Load(Storage& storage, const TableConfig& config);
  /// As the table's files are now, whatever has been cached.
  static Result<IndexCatalog> Load(Storage& storage);
  /// What Load reads besides the table's properties, for a ReadAhead.
  static std::vector<std::string> FilesToLoad(const Storage& storage, const TableConfig& config);
  /// Both need the table's lock.
  Status SaveLists(Storage& storage) const;
  Status SaveDefinitions(Storage& storage) const;

  /// The next holder of the lock then builds the metadata table anew.
  void ListAllAsUnbuilt();
  /// The same in the table's files, if any index is ready. It needs the lock.
  static Status Unbuild(Storage& storage);

  bool Has(const std::string& index) const {
    return ready.contains(index) && ready.contains(kFilesIndex);
  }
  /// Ready or not.
  std::set<std::string> All() const;
  /// An empty one if there is none.
  const IndexDefinition& DefinitionOf(const std::string& index) const;
  bool has_partitioned_record_index() const;

  bool operator==(const IndexCatalog&) const = default;
};

std::vector<std::string> IndexesStartingWith(const std::string& prefix,
                                             const std::set<std::string>& indexes);

bool IsMaintainable(const IndexCatalog& catalog, const std::string& index);

/// Refuses a table with an index that a write would leave stale, naming the command that drops it.
Status CheckMaintainable(const MetaClient& data, const Timeline& timeline,
                         const IndexCatalog& catalog);

/// Lists the indexes of a table that is about to be created. Its first writer builds them.
void ListAsUnbuilt(const std::set<std::string>& indexes, StringMap& properties);

/// Whether two states of hoodie.properties differ at most in their indexes.
bool SameButForIndexes(StringMap a, StringMap b);

}  // namespace parka
