#include "ingest/postgres/slot.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "parka/ingest.h"

namespace parka::postgres {
namespace {

struct Publication {
  bool exists = false;
  std::vector<TableName> tables;
};

// Columns that older releases of the server lack are read through JSON.
Result<Publication> ReadPublication(Connection& database, const std::string& name) {
  PARKA_ASSIGN(const Answer rows, database.Query(fmt::format(R"(
    SELECT nspname, relname,
      CASE WHEN puballtables THEN 'is FOR ALL TABLES, and must list its tables'
        WHEN NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate)
          THEN 'must publish every change, with publish = ''insert, update, delete, truncate'''
        WHEN pubviaroot THEN 'must have publish_via_partition_root = false'
        WHEN to_jsonb(r) ->> 'prqual' IS NOT NULL
          THEN format('must have no WHERE for %s.%s', nspname, relname)
        WHEN to_jsonb(r) ->> 'prattrs' IS NOT NULL
          THEN format('must have no column list for %s.%s', nspname, relname) END
    FROM pg_publication p LEFT JOIN pg_publication_rel r ON prpubid = p.oid
      LEFT JOIN pg_class c ON c.oid = prrelid LEFT JOIN pg_namespace n ON n.oid = relnamespace
    WHERE pubname = {})",
                                                             database.Literal(name))));
  Publication publication{.exists = !rows.empty()};
  for (const std::vector<std::string>& row : rows) {
    if (!row[1].empty()) publication.tables.push_back({row[0], row[1]});
    if (row[2].empty()) continue;
    return Unsupported("the publication {} {}; change it, or name a new one with --slot", name,
                       row[2]);
  }
  return publication;
}

Result<ConnectionPtr> ConnectTo(const std::string& source, const Options& options) {
  if (!IsPostgresUri(source))
    return Usage("the source must be postgresql://USER@HOST:PORT/DATABASE");
  PARKA_ASSIGN(const Address address, ParseAddress(source));
  return Connection::Open(address, options.stop);
}

Result<std::vector<ReplicationSlot>> SlotsOf(Connection& database) {
  PARKA_ASSIGN(const Answer rows, database.Query(R"(
    SELECT coalesce(slot_name, pubname), confirmed_flush_lsn,
      pg_current_wal_lsn() - restart_lsn, greatest(0, pg_current_wal_lsn() - confirmed_flush_lsn),
      CASE WHEN slot_name IS NULL OR pubname IS NULL OR wal_status = 'lost'
             OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL THEN 'lost'
           WHEN active THEN 'active' ELSE 'idle' END,
      nspname || '.' || relname
    FROM (SELECT * FROM pg_replication_slots
          WHERE plugin = 'pgoutput' AND database = current_database() AND NOT temporary) s
      FULL JOIN pg_publication p ON pubname = slot_name
      LEFT JOIN pg_publication_rel ON prpubid = p.oid LEFT JOIN pg_class c ON c.oid = prrelid
      LEFT JOIN pg_namespace n ON n.oid = relnamespace
    WHERE slot_name = pubname OR starts_with(coalesce(slot_name, pubname), 'parka_')
    ORDER BY 1, 6)"));
  std::vector<ReplicationSlot> slots;
  for (const std::vector<std::string>& row : rows) {
    if (slots.empty() || slots.back().name != row[0]) {
      slots.push_back({.name = row[0],
                       .state = row[4],
                       .position = row[1],
                       .held_bytes = ParseInt(row[2]).value_or(0),
                       .unread_bytes = ParseInt(row[3]).value_or(0)});
    }
    if (!row[5].empty()) slots.back().tables.push_back(row[5]);
  }
  return slots;
}

}  // namespace

Status CheckSlotName(const std::string& name) {
  if (!name.empty() && name.size() < 64 &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos) {
    return Status::OK();
  }
  return Usage("a slot's name has up to 63 small letters, digits and underscores");
}

Status CheckServer(Connection& database) {
  if (database.server_version() < 140000)
    return Unsupported(
        "following the log needs PostgreSQL 14 or later; JdbcSource can read older ones");
  PARKA_ASSIGN(const Answer found,
               database.Query("SELECT current_setting('wal_level'), pg_is_in_recovery()"));
  if (found[0][1] == "t") return Unsupported("the server is a standby; name its primary");
  if (found[0][0] == "logical") return Status::OK();
  return Invalid(
      "the server's wal_level is {}; run ALTER SYSTEM SET wal_level = logical, and restart it",
      found[0][0]);
}

Result<SlotState> InspectSlot(Connection& database, const std::string& name,
                              const std::vector<TableName>& tables) {
  PARKA_ASSIGN(const Publication publication, ReadPublication(database, name));
  for (const TableName& other : publication.tables) {
    if (std::ranges::count(tables, other) > 0) continue;
    return Invalid(
        "the slot {0} also feeds {1}, which would miss changes; name that table too, or choose "
        "another --slot, or run ALTER PUBLICATION {0} DROP TABLE {2}",
        name, other.Dotted(), other.Quoted(database));
  }
  PARKA_ASSIGN(const Answer found, database.Query(fmt::format(R"(
    SELECT plugin = 'pgoutput' AND database = current_database(), confirmed_flush_lsn,
      wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL
    FROM pg_replication_slots s WHERE slot_name = {})",
                                                              database.Literal(name))));
  if (found.empty()) return SlotState{"is gone"};
  if (found[0][0] != "t")
    return Invalid("the slot {} is of another database or plugin; choose another --slot", name);
  if (!publication.exists && !name.starts_with("parka_")) {
    return Invalid(
        "the slot {0} has no publication of its name, so it may be another program's; choose "
        "another --slot, or run SELECT pg_drop_replication_slot('{0}')",
        name);
  }
  if (found[0][2] == "t") return SlotState{"has been invalidated by the server"};
  if (!publication.exists) return SlotState{"has lost its publication"};
  const std::optional<Lsn> confirmed = ParseLsn(found[0][1]);
  if (!confirmed) return Conflict("another process is creating the slot {}", name);
  return SlotState{.confirmed = *confirmed};
}

Result<SlotParts> PrepareSlot(Connection& database, const std::string& name,
                              const std::vector<TableName>& tables) {
  SlotState slot;
  PARKA_TRY(OnceSlotIsFree([&] { return InspectSlot(database, name, tables).Value(&slot); }));
  PARKA_ASSIGN(const Publication publication, ReadPublication(database, name));
  if (!slot.loss.empty()) PARKA_TRY(DropSlotParts(database, name, {.slot = true}));
  std::vector<std::string> missing;
  for (const TableName& table : tables) {
    if (std::ranges::count(publication.tables, table) == 0)
      missing.push_back(table.Quoted(database));
  }
  // The publication comes first, since the server looks it up as of each change.
  if (!missing.empty()) {
    const bool has_option = !publication.exists && database.server_version() >= 180000;
    PARKA_TRY(database.Query(fmt::format(
        "{} PUBLICATION {} {} TABLE {}{}", publication.exists ? "ALTER" : "CREATE",
        database.Identifier(name), publication.exists ? "ADD" : "FOR", fmt::join(missing, ", "),
        has_option ? " WITH (publish_generated_columns = stored)" : "")));
  }
  if (slot.loss.empty()) return SlotParts();
  const auto created = database.Query(fmt::format(
      "SELECT pg_create_logical_replication_slot({}, 'pgoutput')", database.Literal(name)));
  if (!created.ok())
    std::ignore = DropSlotParts(database, name, {.publication = !publication.exists});
  PARKA_TRY(created);
  return SlotParts{.slot = true, .publication = !publication.exists};
}

Status DropSlotParts(Connection& database, const std::string& name, SlotParts parts) {
  const std::string drop = fmt::format(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
      "WHERE slot_name = {} AND database = current_database()",
      database.Literal(name));
  if (parts.slot) PARKA_TRY(OnceSlotIsFree([&] { return database.Query(drop).status(); }));
  if (!parts.publication) return Status::OK();
  return database.Query("DROP PUBLICATION IF EXISTS " + database.Identifier(name)).status();
}

Status OnceSlotIsFree(const std::function<Status()>& use) {
  Status status = use();
  for (int tries = 0; tries < 30 && Is(status, ErrorKind::kConflict); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    status = use();
  }
  return status;
}

}  // namespace parka::postgres

namespace parka {

Result<std::vector<ReplicationSlot>> ListSlots(const std::string& source, const Options& options) {
  return GuardedResult([&]() -> Result<std::vector<ReplicationSlot>> {
    PARKA_ASSIGN(const auto database, postgres::ConnectTo(source, options));
    return postgres::SlotsOf(*database);
  });
}

Status DropSlot(const std::string& source, const std::string& name, const Options& options) {
  return Guarded([&] {
    PARKA_ASSIGN(const auto database, postgres::ConnectTo(source, options));
    PARKA_ASSIGN(const auto slots, postgres::SlotsOf(*database));
    // Those of other programs are left alone.
    if (std::ranges::count(slots, name, &ReplicationSlot::name) == 0)
      return NotFound("the database has no slot {} with a publication of that name", name);
    return postgres::DropSlotParts(*database, name, {.slot = true, .publication = true});
  });
}

}  // namespace parka
