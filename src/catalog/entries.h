// What Hudi's own sync would register for a table: names, formats, properties, columns and values.

#pragma once

#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "merge/table_state.h"

namespace parka {

inline constexpr const char* kReadOptimizedProperty = "hoodie.query.as.ro.table";

struct EntryName {
  std::string name;
  bool is_realtime = false;
  bool is_read_optimized = false;
};

/// In lower case, as catalogs keep them.
std::string CatalogDatabaseOf(const TableState& table);
std::string CatalogNameOf(const TableState& table);
std::vector<EntryName> EntryNamesOf(const TableState& table);

/// Where an entry says that its table is.
std::string PlaceOf(const CatalogTable& entry);
inline bool PointsAt(const CatalogTable& entry, const Storage& storage) {
  return storage.RelativePath(PlaceOf(entry)) == "";
}

inline std::string LocationOf(const CatalogTable& entry, const std::string& partition) {
  return entry.location + (entry.location.ends_with('/') ? "" : "/") + partition;
}

/// The entry as it should be, keeping what else `entry` holds. That is blank for a new one.
CatalogTable EntryFor(const TableState& table, const TableSchema& schema, CatalogKind kind,
                      EntryName name, CatalogTable entry);

/// Refuses the classes that are not Hudi's own.
Status CheckExtractor(const std::string& name);
/// A value for each of the entry's partition keys.
Result<PartitionValues> ValuesOfPartition(const TableState& table, const CatalogTable& entry,
                                          const std::string& path);
/// The refusal of two partition paths that a catalog cannot tell apart.
Status SameValues(const std::string& one, const std::string& other);

}  // namespace parka
