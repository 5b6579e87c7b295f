// A catalog of databases, tables and partitions: AWS Glue or a Hive Metastore.

#pragma once

#include <any>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/runtime.h"
#include "catalog/sync_settings.h"

namespace parka {

struct CatalogColumn {
  std::string name;
  /// Hive's, in lower case.
  std::string type;
  std::string comment;

  bool operator==(const CatalogColumn&) const = default;
};

struct CatalogTable {
  std::string database;
  std::string name;
  std::string location;
  std::string input_format;
  std::string output_format;
  std::string serde;
  StringMap serde_properties;
  StringMap properties;
  std::vector<CatalogColumn> columns;
  std::vector<CatalogColumn> partition_keys;
  /// As the catalog gave it. An update sends back whatever the fields above do not cover.
  std::any stored;

  std::string full_name() const { return database + "." + name; }
};

using PartitionValues = std::vector<std::string>;

/// It has its table's columns and formats.
struct CatalogPartition {
  PartitionValues values;
  std::string location;
  std::any stored;
};
using CatalogPartitions = std::vector<CatalogPartition>;

/// Calls page, batch and back off as the service needs. kConflict means that another client was
/// faster, so that the caller should look again. Not thread-safe.
class Catalog {
 public:
  virtual ~Catalog() = default;

  /// For messages.
  virtual std::string name() const = 0;
  virtual CatalogKind kind() const = 0;

  virtual Result<std::vector<std::string>> Databases() = 0;
  /// May be empty. kNotFound if there is no such database.
  virtual Result<std::string> DatabaseLocation(const std::string& database) = 0;
  virtual Status CreateDatabase(const std::string& database) = 0;
  virtual Status DropDatabase(const std::string& database) = 0;

  virtual Result<std::vector<std::string>> Tables(const std::string& database) = 0;
  /// Those that exist. One call, if all do.
  virtual Result<std::vector<CatalogTable>> GetTables(const std::string& database,
                                                      const std::vector<std::string>& names) = 0;
  virtual Status CreateTable(const CatalogTable& table) = 0;
  /// Partitions follow the columns, as far as the catalog's readers need that.
  virtual Status UpdateTable(const CatalogTable& before, const CatalogTable& table) = 0;
  /// No drop deletes files.
  virtual Status DropTable(const CatalogTable& table) = 0;

  virtual Result<CatalogPartitions> ListPartitions(const CatalogTable& table) = 0;
  /// Those that exist.
  virtual Result<CatalogPartitions> GetPartitions(const CatalogTable& table,
                                                  const std::vector<PartitionValues>& values) = 0;
  /// It is no error to add one that is there, or to drop one that is not.
  virtual Status AddPartitions(const CatalogTable& table, const CatalogPartitions& partitions) = 0;
  virtual Status UpdatePartitions(const CatalogTable& table,
                                  const CatalogPartitions& partitions) = 0;
  virtual Status DropPartitions(const CatalogTable& table, const CatalogPartitions& partitions) = 0;
};
using CatalogPtr = std::unique_ptr<Catalog>;

/// Neither connects before its first call.
Result<CatalogPtr> OpenGlue(const Settings& settings, RuntimePtr runtime);
Result<CatalogPtr> OpenMetastore(const Settings& settings, RuntimePtr runtime);

inline Result<CatalogPtr> OpenCatalog(CatalogKind kind, const Settings& settings,
                                      const RuntimePtr& runtime) {
  return (kind == CatalogKind::kGlue ? OpenGlue : OpenMetastore)(settings, runtime);
}

/// `items` in runs of at most `size`.
template <typename T>
std::vector<std::span<const T>> InBatches(const std::vector<T>& items, size_t size) {
  std::vector<std::span<const T>> batches;
  for (size_t at = 0; at < items.size(); at += size) {
    batches.emplace_back(items.data() + at, std::min(size, items.size() - at));
  }
  return batches;
}

}  // namespace parka
