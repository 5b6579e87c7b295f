// RENAME TO, of tables and views.

#include <filesystem>
#include <string>
#include <utility>

#include "catalog/entries.h"
#include "format/hudi/properties.h"
#include "parka/table.h"
#include "sql/statements/definitions.h"
#include "txn/locked_timeline.h"

namespace parka::sql {
namespace {

// Its location differs from the old one's if the folder is to move.
TableEntry RenamedEntry(const TableEntry& old, const Name& name, const Warehouse& warehouse) {
  const Name full = name.parts.size() == 1 ? Name{{old.database, name.parts[0]}, name.at} : name;
  const TableEntry draft = warehouse.Draft(full);
  if (draft.database.empty()) Fail(name.at, "a {} cannot be renamed to a path", old.noun());
  if (const auto taken = warehouse.Find(full))
    Must(AlreadyExists("there is already a {} {}", taken->noun(), name.text()), name.at);
  TableEntry renamed = old;
  renamed.database = draft.database;
  renamed.name = draft.name;
  renamed.registered = false;
  // A table that stayed in the folder of its old name would go on answering to it.
  const bool moves = warehouse.SyncSettings(draft.database, draft.name).empty() &&
                     old.location == warehouse.Draft({{old.database, old.name}}).location &&
                     (old.managed || !old.registered);
  if (moves && !warehouse.Open(old.location)->traits().is_file_system)
    Refuse(name.at, "renaming a table without a LOCATION in an object store");
  if (moves && !Must(Must(OpenStorage(draft.location))->List("")).empty())
    Fail(name.at, "the folder {} holds other files", draft.location);
  if (moves || old.is == TableEntry::Is::kView) renamed.location = draft.location;
  return renamed;
}

void MoveAndRegister(const TableEntry& old, TableEntry renamed, Warehouse& warehouse) {
  if (old.is != TableEntry::Is::kView && renamed.location != old.location) {
    std::filesystem::create_directories(ParentPath(renamed.location));
    std::filesystem::rename(old.location, renamed.location);
  }
  warehouse.Save(renamed);
  warehouse.Forget(old);
}

}  // namespace

void RenameOtherKind(const TableEntry& entry, const Name& name, Warehouse& warehouse) {
  MoveAndRegister(entry, RenamedEntry(entry, name, warehouse), warehouse);
}

void RenameHudiTable(const OpenedTable& table, const Name& name, Session& session) {
  Warehouse& warehouse = session.warehouse();
  const TableEntry& old = table.entry;
  TableEntry renamed = RenamedEntry(old, name, warehouse);
  const StringMap sync = warehouse.SyncSettings(renamed.database, renamed.name);
  if (sync.empty() && table.target.settings.Bool(kSyncSwitch))
    Refuse(name.at, "renaming a table that syncs, in a session without --catalog,");
  if (!sync.empty() && CatalogNameOf(table.target) != old.name)
    Fail(name.at, "{} is synced as {}, so rename that", old.name, CatalogNameOf(table.target));
  {
    const auto locked = Must(LockedTimeline::Acquire(table.target));
    StringMap properties = Must(LoadTableConfig(table.target.storage())).value().properties;
    properties["hoodie.table.name"] = renamed.name;
    if (properties.contains("hoodie.database.name"))
      properties["hoodie.database.name"] = renamed.database;
    AddChecksum(properties);
    Must(table.target.storage().Put(".hoodie/hoodie.properties",
                                    FormatProperties(properties, "Hudi table renamed by parka"),
                                    Durability::kSynced));
  }
  if (!sync.empty())
    Must(session.MakeHandle(old.location, {})->AsTable().Configure({sync.begin(), sync.end()}));
  MoveAndRegister(old, std::move(renamed), warehouse);
}

}  // namespace parka::sql
