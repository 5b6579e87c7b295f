// A session's names as Glue or a Hive Metastore holds them.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "catalog/catalog.h"
#include "engine/due_syncs.h"
#include "sql/session/warehouse.h"

namespace parka::sql {

/// An entry is made by its table's own sync. This adds what only SQL knows, such as comments.
class CatalogWarehouse final : public Warehouse {
 public:
  /// With `follows_databases`, a table without a LOCATION goes into its database's, if there is
  /// one.
  CatalogWarehouse(StoragePtr storage, const Engine& engine, const Options& options,
                   const RuntimePtr& runtime, bool follows_databases,
                   std::shared_ptr<DueSyncs> syncs);

  StringMap SyncSettings(const std::string& database, const std::string& name) const override;
  std::optional<TableEntry> Find(const Name& name) const override;
  /// A catalog has no place for the mark, and never takes a bare folder for a table.
  void MarkAsBegun(const TableEntry& /*entry*/, bool /*is_begun*/) override {}
  void Save(TableEntry& entry) override;
  /// Also its `_ro` and `_rt` tables.
  void Forget(const TableEntry& entry) override;
  Names Tables(const std::string& database) const override;

  Names Databases() const override;
  bool HasDatabase(const Name& name) const override;
  void CreateDatabase(const Name& name) override;

 private:
  std::string title() const override { return catalog_->name(); }
  std::string CheckedName(const std::string& name, Position at) const override;
  std::string FolderFor(const TableEntry& entry) const override;
  void RemoveDatabase(const std::string& database) override;

  StringMap settings_;
  CatalogPtr catalog_;
  const bool follows_databases_;
  const std::shared_ptr<DueSyncs> syncs_;
  /// Of the databases that have been found.
  mutable StringMap locations_;
};

}  // namespace parka::sql
