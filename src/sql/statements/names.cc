// The statements that only make, drop or choose names and settings.

#include "catalog/entries.h"
#include "sql/session/arrow_bridge.h"
#include "sql/statements/definitions.h"
#include "sql/statements/writing.h"
#include "timeline/table_folder.h"

namespace parka::sql {
namespace {

// Whatever else has come to be in the folder stays.
void DeleteParquetFiles(Storage& storage) {
  bool is_all = true;
  for (const FileInfo& file : Must(storage.List(""))) {
    const bool is_own = !file.is_folder && file.name.ends_with(".parquet");
    if (is_own) Must(storage.Delete(file.name, Durability::kSynced));
    is_all &= is_own;
  }
  if (is_all) Must(storage.DeleteFolder(""));
}

void DropTable(TableEntry entry, const Drop& drop, bool purges, Session& session) {
  Warehouse& warehouse = session.warehouse();
  // Its deletion may be interrupted too, and then only an entry tells whose the rest is.
  if (!entry.registered && entry.managed) warehouse.Save(entry);
  if (!entry.registered && !purges) {
    Fail(drop.name.at,
         "the table at {} was not created by SQL, so only DROP TABLE ... PURGE deletes it",
         entry.location);
  }
  if (entry.is != TableEntry::Is::kHudi) {
    if (entry.managed) DeleteParquetFiles(*warehouse.Open(entry.location));
  } else if (entry.managed || purges) {
    Must(DeleteTableFiles(*warehouse.Open(entry.location)));
    if (!entry.sync.empty()) entry.name = Lookup(entry.sync, kSyncTable);
  } else if (!entry.sync.empty()) {
    // Its next commit would register it again.
    const auto handle = session.MakeHandle(entry.location, {});
    const auto table = handle->Load();
    if (table.ok() && table->settings.Bool(kSyncSwitch) &&
        CatalogDatabaseOf(*table) + "." + CatalogNameOf(*table) == entry.full_name()) {
      Must(handle->AsTable().Configure({{kSyncSwitch, "false"}}));
    }
  }
  warehouse.Forget(entry);
}

void DropDatabase(const Drop& drop, Session& session) {
  Warehouse& warehouse = session.warehouse();
  if (drop.if_exists && !warehouse.HasDatabase(drop.name)) return;
  const std::string database = warehouse.DatabaseNamed(drop.name);
  if (database == kDefaultDatabase) Fail(drop.name.at, "the default database cannot be dropped");
  // All are found first, as one may be no Hudi table.
  std::vector<TableEntry> entries;
  for (const std::string& table : warehouse.Tables(database)) {
    if (!drop.purge)
      Fail(drop.name.at, "{} still holds the table {}; add CASCADE to drop its tables", database,
           table);
    entries.push_back(warehouse.GetAny({{database, table}}));
  }
  for (const TableEntry& entry : entries) DropTable(entry, drop, /*purges=*/false, session);
  warehouse.DropDatabase(database);
}

}  // namespace

bool IsHudiTable(const Name& name, Session& session) {
  if (session.views().contains(ToLower(name.text())) || NamesFiles(name)) return false;
  const auto entry = session.warehouse().Find(name);
  return entry && entry->is == TableEntry::Is::kHudi;
}

TableEntry DraftOfOtherKind(const Name& name, TableEntry::Is is, const Warehouse& warehouse) {
  TableEntry entry = warehouse.Draft(name);
  entry.is = is;
  if (entry.database.empty()) Fail(name.at, "a {} needs a name, not a path", entry.noun());
  if (!warehouse.SyncSettings(entry.database, entry.name).empty())
    Refuse(name.at, fmt::format("keeping a {} in a catalog", entry.noun()));
  return entry;
}

void Execute(const CreateDatabase& create, Execution& run) {
  Warehouse& warehouse = run.session.warehouse();
  if (!warehouse.HasDatabase(create.database)) return warehouse.CreateDatabase(create.database);
  if (!create.if_absent)
    Must(AlreadyExists("there is already a database {}", create.database.text()),
         create.database.at);
}

void Execute(const Drop& drop, Execution& run) {
  Warehouse& warehouse = run.session.warehouse();
  if (drop.what == "DATABASE") return DropDatabase(drop, run.session);
  if (run.session.views().erase(ToLower(drop.name.text())) > 0) return;
  const bool wants_view = drop.what == "VIEW";
  if ((drop.if_exists || wants_view) && !warehouse.Find(drop.name)) {
    if (!drop.if_exists) Must(NotFound("there is no view {}", drop.name.text()), drop.name.at);
    return;
  }
  const TableEntry entry = warehouse.GetAny(drop.name);
  if (wants_view != (entry.is == TableEntry::Is::kView)) {
    Fail(drop.name.at, "{} is a {}, so write DROP {}", drop.name.text(), entry.noun(),
         wants_view ? "TABLE" : "VIEW");
  }
  DropTable(entry, drop, drop.purge, run.session);
}

void Execute(const Set& set, Execution& run) {
  Session& session = run.session;
  if (!set.key.empty() && (set.value || set.resets))
    return session.Set(set.key.substr(set.key.starts_with("hivevar:") ? 8 : 0), set.value);
  Listing rows;
  for (const auto& [key, value] : StringMap(session.settings())) {
    if (set.resets) session.Set(key, std::nullopt);
    if (set.key.empty() || key == set.key) rows.push_back({key, value});
  }
  if (rows.empty() && !set.key.empty()) rows.push_back({set.key, "<undefined>"});
  if (!set.resets) run.result.rows = Must(ToRows("key, value", rows));
}

void Execute(const Use& use, Execution& run) { run.session.warehouse().Use(use.database); }

void Execute(const Refresh& refresh, Execution& run) {
  run.session.warehouse().DatabaseNamed(refresh.database);
  const Name& name = refresh.table;
  if (!name.parts.empty() && !refresh.if_exists &&
      !run.session.views().contains(ToLower(name.text())))
    run.session.warehouse().GetAny(name);
}

}  // namespace parka::sql
