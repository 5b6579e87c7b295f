// The statements that only make, drop or choose names and settings.

#include "catalog/entries.h"
#include "sql/session/arrow_bridge.h"
#include "sql/statements/writing.h"
#include "timeline/table_folder.h"

namespace parka::sql {
namespace {

void DropTable(TableEntry entry, const Drop& drop, bool purges, Session& session) {
  Warehouse& warehouse = session.warehouse();
  if (!entry.registered && !purges) {
    Fail(drop.name.at,
         "the table at {} was not created by SQL, so only DROP TABLE ... PURGE deletes it",
         entry.location);
  }
  if (entry.managed || purges) {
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
    entries.push_back(warehouse.Get({{database, table}}));
  }
  for (const TableEntry& entry : entries) DropTable(entry, drop, /*purges=*/false, session);
  warehouse.DropDatabase(database);
}

}  // namespace

void Execute(const CreateView& create, Execution& run) {
  const Name& name = create.view;
  if (name.parts.size() > 1) Fail(name.at, "a temporary view belongs to no database");
  auto& views = run.session.views();
  if (!create.replaces && views.contains(ToLower(name.text())))
    Must(AlreadyExists("there is already a view {}", name.text()), name.at);
  const auto before = views;
  views.insert_or_assign(ToLower(name.text()), create);
  const Status status =
      Caught(run.at, [&] { Evaluation(run.session).translator().From({.name = name}); });
  if (!status.ok()) views = before;
  Must(status);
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
  if (drop.what == "VIEW") {
    if (!drop.if_exists) Must(NotFound("there is no view {}", drop.name.text()), drop.name.at);
  } else if (!drop.if_exists || warehouse.Find(drop.name)) {
    DropTable(warehouse.Get(drop.name), drop, drop.purge, run.session);
  }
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

void Execute(const Refresh& refresh, Execution& run) { run.session.warehouse().Get(refresh.table); }

}  // namespace parka::sql
