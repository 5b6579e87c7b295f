// The names of a session's tables and databases.

#pragma once

#include "base/text.h"
#include "engine/engine.h"
#include "sql/syntax/query.h"

namespace parka::sql {

inline constexpr std::string_view kDefaultDatabase = "default";

/// What the warehouse knows of a table beyond the table's own files.
struct TableEntry {
  enum class Is { kHudi, kParquet, kView };

  /// Empty for a table that is named by its path.
  std::string database;
  std::string name;
  std::string location;
  /// False for a table that is only named by its path, or found in the warehouse's folder.
  bool registered = false;
  /// Created without a LOCATION, so that dropping it deletes it.
  bool managed = false;
  std::string comment;
  StringMap column_comments;
  StringMap properties;
  /// For one that was found in a catalog: what makes its table sync there, if it syncs nowhere.
  StringMap sync;
  Is is = Is::kHudi;
  /// A view's query and what it needs of its session, or a Parquet table's columns.
  StringMap definition;

  const char* noun() const {
    return is == Is::kView ? "view" : is == Is::kParquet ? "Parquet table" : "table";
  }
  std::string full_name() const { return database.empty() ? location : database + "." + name; }
};

/// The tables of a folder, by name. It keeps a file for each in `.parka/<database>/`. Calls throw.
class Warehouse {
 public:
  Warehouse(StoragePtr storage, const Engine& engine)
      : engine_(engine), storage_(std::move(storage)) {}
  virtual ~Warehouse() = default;
  Warehouse(const Warehouse&) = delete;
  Warehouse& operator=(const Warehouse&) = delete;

  /// The storage of a table's folder.
  StoragePtr Open(const std::string& location) const;

  /// The entry that a new table of this name would have.
  TableEntry Draft(const Name& name) const;
  /// What makes a table sync under this name. Empty unless the names are a catalog's.
  virtual StringMap SyncSettings(const std::string& /*database*/,
                                 const std::string& /*name*/) const {
    return {};
  }
  virtual std::optional<TableEntry> Find(const Name& name) const;
  TableEntry GetAny(const Name& name) const;
  /// Fails unless it is a Hudi table.
  TableEntry Get(const Name& name) const;
  /// Around the making of a managed table, so that one that is left without its entry can be
  /// dropped.
  virtual void MarkAsBegun(const TableEntry& entry, bool is_begun);
  /// Fails if a new table's name has been taken meanwhile.
  virtual void Save(TableEntry& entry);
  virtual void Forget(const TableEntry& entry);
  virtual Names Tables(const std::string& database) const;

  virtual Names Databases() const;
  virtual bool HasDatabase(const Name& name) const;
  /// The name of a database that exists. An empty name is the current one.
  std::string DatabaseNamed(const Name& name) const;
  void Use(const Name& name) { database_ = DatabaseNamed(name); }
  virtual void CreateDatabase(const Name& name);
  void DropDatabase(const std::string& database);

 protected:
  virtual std::string title() const { return storage_->root(); }
  /// In lower case.
  virtual std::string CheckedName(const std::string& name, Position at) const;
  /// Of a table without a LOCATION.
  virtual std::string FolderFor(const TableEntry& entry) const;
  virtual void RemoveDatabase(const std::string& database);

 private:
  const Engine& engine_;
  StoragePtr storage_;
  std::string database_{kDefaultDatabase};
};

}  // namespace parka::sql
