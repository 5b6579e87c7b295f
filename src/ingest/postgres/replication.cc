#include "ingest/postgres/replication.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "ingest/digest.h"
#include "ingest/postgres/replica_source.h"
#include "ingest/recipe.h"
#include "types/column_names.h"

namespace parka::postgres {
namespace {

constexpr int64_t kContinuousStretchBytes = 128 << 20;

// A comma within double quotes is part of a name.
std::vector<std::string> SplitNames(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    names.emplace_back();
    bool is_quoted = false;
    for (const char c : list) {
      is_quoted ^= c == '"';
      if (c == ',' && !is_quoted) {
        names.emplace_back();
      } else {
        names.back() += c;
      }
    }
  }
  for (std::string& name : names) name = std::string(Trim(name));
  std::erase(names, "");
  return names;
}

// The same job makes the same name, so one that was killed before its first commit finds its slot.
Result<std::string> DefaultSlotName(const std::string& target, const Connection& database) {
  PARKA_ASSIGN(const StoragePtr storage, OpenStorage(target));
  std::array<char, 256> machine{};
  if (storage->traits().is_file_system) gethostname(machine.data(), machine.size() - 1);
  const std::string job =
      fmt::format("{} {} {}", machine.data(), storage->root(), BaseName(database.PublicName()));
  return fmt::format("parka_{}_{}",
                     ToLower(SanitizeTableName(BaseName(storage->root()))).substr(0, 40),
                     Digest::Of(job).Hex().substr(0, 8));
}

Status CheckIsPlainCopy(const IngestOptions& options, const Properties& properties) {
  const auto refusals = std::to_array<std::pair<bool, const char*>>({
      {!options.sql.empty(), "--sql"},
      {!options.transformers.empty() || !options.transformer_classes.empty(), "a transformer"},
      {AsksForEmbedding(options) || options.per_chunk, "embedding or chunking"},
      {!options.operation.empty() && OperationOf(options) != "upsert", "--op"},
      {!options.format.empty(), "--format"},
      {!options.schema_provider_class.empty() ||
           !properties.Text("~schemaprovider.source.schema.file").empty() ||
           !properties.Text("~schemaprovider.target.schema.file").empty(),
       "a schema"},
      {!options.error_table.empty() || properties.Bool("hoodie.errortable.enable"),
       "an error table"},
      {properties.OneOf("parka.source.deletes", "pass, skip") != "pass", "skipping deletes"},
      {!options.options.order_by.empty(), "--order-by"},
  });
  for (const auto& [is_given, what] : refusals) {
    if (!is_given) continue;
    return Unsupported(
        "a table that follows PostgreSQL's log is an exact copy, which rules out {}; for that, "
        "ingest from the copy into a second table",
        what);
  }
  return Status::OK();
}

Result<std::shared_ptr<FolderExclusions>> ExclusionsOfFolder(const IngestOptions& options,
                                                             Connection& database,
                                                             const std::vector<TableName>& tables) {
  PARKA_ASSIGN(const StoragePtr folder, OpenStorage(options.table));
  PARKA_ASSIGN(const auto is_table, folder->Stat(".hoodie/hoodie.properties"));
  if (is_table) return Usage("several tables need a folder, and {} is a table", options.table);
  std::optional<std::string> setting;
  if (options.reconfigure) setting = "";
  if (options.options.settings.contains(kExcludeSetting))
    setting = options.options.settings.at(kExcludeSetting);
  PARKA_ASSIGN(FolderExclusions found, FolderExclusions::Find(folder, database, setting, tables));
  return std::make_shared<FolderExclusions>(std::move(found));
}

// `setting` is the job's, or else the one that the table's copy remembers.
Result<Exclusions> ExclusionsOf(const Replica& replica, const std::string& setting) {
  const TableName& table = replica.member->name;
  if (replica.exclusions && replica.exclusions->Decides(table)) return replica.exclusions->list();
  PARKA_ASSIGN(Connection* const database, replica.feed->Database());
  if (!replica.exclusions) {
    PARKA_ASSIGN(Exclusions own, ResolveExclusions(*database, setting, {table}));
    if (std::ranges::count(own, Exclusion{table, ""}) == 0) return own;
    return Usage("{} leaves no table to copy", kExcludeSetting);
  }
  // The folder knows of none, but the copy may have been made by itself. Entries for other tables
  // may be out of date.
  Exclusions own;
  for (const std::string& entry : SplitList(setting)) {
    const Result<Exclusions> found = ResolveExclusions(*database, entry, {table});
    if (found.ok() && !found->front().column.empty()) own.push_back(found->front());
    if (Is(found.status(), ErrorKind::kIo) || entry.starts_with(table.Dotted() + ".") ||
        entry.starts_with(table.name + ".")) {
      PARKA_TRY(found);
    }
  }
  return own;
}

}  // namespace

Result<std::vector<Replica>> PlanReplicas(const IngestOptions& options) {
  const std::vector<std::string> given = SplitNames(options.source_tables);
  if (options.table.empty()) return Usage("ingest needs a TABLE, or --target-base-path");
  if (given.empty()) return Usage("a database needs --source-table SCHEMA.NAME, or 'SCHEMA.*'");
  if (!options.slot.empty()) PARKA_TRY(CheckSlotName(options.slot));
  PARKA_ASSIGN(Address address, ParseAddress(options.source));
  PARKA_ASSIGN(ConnectionPtr database, Connection::Open(address, options.options.stop));
  PARKA_TRY(CheckServer(*database));

  std::vector<TableName> tables;
  for (const std::string& name : given) {
    if (name.ends_with(".*")) {
      PARKA_ASSIGN(const auto found, TablesOfSchema(*database, name.substr(0, name.size() - 2)));
      tables.insert(tables.end(), found.begin(), found.end());
    } else {
      PARKA_ASSIGN(tables.emplace_back(), FindTable(*database, name));
    }
  }
  const bool is_folder = given.size() > 1 || given[0].ends_with(".*");
  std::shared_ptr<FolderExclusions> exclusions;
  if (is_folder) {
    PARKA_ASSIGN(exclusions, ExclusionsOfFolder(options, *database, tables));
    for (const Exclusion& exclusion : exclusions->list()) {
      if (exclusion.column.empty()) std::erase(tables, exclusion.table);
    }
  }
  if (tables.empty()) return Usage("{} leaves no table to copy", kExcludeSetting);
  std::map<std::string, TableName> by_target;
  for (const TableName& table : tables) {
    const std::string below = SanitizeTableName(table.schema) + "/" + SanitizeTableName(table.name);
    const std::string target = is_folder ? JoinPath(options.table, below) : options.table;
    if (const TableName& first = by_target.emplace(target, table).first->second; first != table) {
      return Usage("{} and {} would both be copied to {}; give one a job of its own",
                   first.Dotted(), table.Dotted(), target);
    }
  }

  const std::string prefix = database->PublicName() + "/";
  PARKA_ASSIGN(const std::string slot, DefaultSlotName(options.table, *database));
  const int64_t stretch_bytes = options.source_limit > 0 ? options.source_limit
                                : options.continuous     ? kContinuousStretchBytes
                                                         : INT64_MAX;
  const auto feed = std::make_shared<SlotFeed>(std::move(address), std::move(database),
                                               options.options.stop, stretch_bytes);
  feed->ProposeSlot(slot, false);
  feed->ProposeSlot(options.slot, true);
  std::vector<Replica> replicas;
  replicas.reserve(by_target.size());
  for (const auto& [target, table] : by_target)
    replicas.push_back({target, prefix + table.Dotted(), feed, &feed->Add(table), exclusions});
  return replicas;
}

std::optional<size_t> FindSameTable(const std::string& source_name, const StoredSources& stored) {
  const auto without_server = [](std::string_view name) {
    const size_t server = name.find("//") + 2;
    return std::string(name.substr(0, server)).append(name.substr(name.find('/', server) + 1));
  };
  for (size_t number = 0; number < stored.records().size(); ++number) {
    const std::string& name = stored.records()[number].name;
    if (name.find("postgresql://") != std::string::npos &&
        without_server(name) == without_server(source_name))
      return number;
  }
  return std::nullopt;
}

Result<SourcePtr> OpenReplica(const Replica& replica, const SourcePosition& stored,
                              const Properties& properties, const IngestOptions& options,
                              std::vector<std::string>& key) {
  PARKA_TRY(CheckIsPlainCopy(options, properties));
  SlotFeed::Member& member = *replica.member;
  member.choices = ChoicesOf(options, properties);
  PARKA_ASSIGN(member.choices.excluded, ExclusionsOf(replica, properties.Text(kExcludeSetting)));
  replica.feed->ProposeSlot(Lookup(stored.state, kSlotState), true);
  PARKA_TRY(replica.feed->Describe(member));
  // Among several tables, a name may be meant for another. A remembered one may have been dropped.
  if (replica.feed->size() == 1 && stored.text.empty())
    PARKA_TRY(CheckChosenColumnsExist(member.table, member.choices));
  key = member.table.KeyNames();
  return MakeReplicaSource(replica.feed, member,
                           {.may_replace = !options.ignore_checkpoint.empty(),
                            .evolves = options.evolve,
                            .exclusions = replica.exclusions});
}

}  // namespace parka::postgres
