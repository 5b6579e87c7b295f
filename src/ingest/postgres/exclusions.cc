#include "ingest/postgres/exclusions.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

namespace parka::postgres {
namespace {

constexpr const char* kExclusionsPath = ".parka.postgres.exclude";

// As it is spelt, or else as SQL would take it.
Result<std::optional<TableName>> TableAmong(Connection& database, const std::string& name,
                                            const std::vector<TableName>& tables) {
  const auto spelt = std::ranges::find(tables, name, &TableName::Dotted);
  if (spelt != tables.end()) return *spelt;
  const Result<TableName> found = FindTable(database, name);
  if (Is(found.status(), ErrorKind::kIo)) return found.status();
  if (found.ok() && std::ranges::count(tables, *found) > 0) return *found;
  return std::nullopt;
}

// The same for a column. Empty if there is none.
Result<std::string> ColumnNamed(Connection& database, const TableName& table,
                                const std::string& name) {
  const bool is_quoted = name.size() > 2 && name.front() == '"' && name.back() == '"';
  return database.Value(fmt::format(
      "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass({0}) AND attnum > 0 AND NOT "
      "attisdropped AND attname IN ({1}, {2}) ORDER BY attname <> {1}",
      database.Literal(table.Quoted(database)), database.Literal(name),
      database.Literal(is_quoted ? name.substr(1, name.size() - 2) : ToLower(name))));
}

Result<Exclusion> ResolveEntry(Connection& database, const std::string& entry,
                               const std::vector<TableName>& tables) {
  Exclusions found;
  PARKA_ASSIGN(const auto whole, TableAmong(database, entry, tables));
  if (whole) found.push_back({*whole, ""});
  for (size_t dot = entry.find('.'); dot != std::string::npos; dot = entry.find('.', dot + 1)) {
    PARKA_ASSIGN(const auto table, TableAmong(database, entry.substr(0, dot), tables));
    if (!table) continue;
    PARKA_ASSIGN(std::string column, ColumnNamed(database, *table, entry.substr(dot + 1)));
    if (!column.empty()) found.push_back({*table, std::move(column)});
  }
  if (found.empty()) return MatchesNothing(entry);
  if (found.size() == 1) return found[0];
  return Invalid(
      "{} lists {}, which could be {} or {}; write a table as DATABASE.SCHEMA.TABLE, and a column "
      "as SCHEMA.TABLE.COLUMN",
      kExcludeSetting, entry, found[0].Dotted(), found[1].Dotted());
}

// With the ids that their tables had.
using KeptExclusions = std::set<std::pair<Exclusion, std::string>>;

Result<KeptExclusions> ReadKept(Storage& folder) try {
  PARKA_ASSIGN(const auto file, folder.ReadIfPresent(kExclusionsPath));
  KeptExclusions kept;
  if (!file) return kept;
  for (const nlohmann::json& entry : nlohmann::json::parse(file->content)) {
    const auto text = [&](const char* key) { return entry.at(key).get<std::string>(); };
    kept.emplace(Exclusion{{text("schema"), text("table")}, text("column")}, text("id"));
  }
  return kept;
} catch (const nlohmann::json::exception&) {
  return Corrupt("{} is damaged; delete it, and pass {} again",
                 JoinPath(folder.root(), kExclusionsPath), kExcludeSetting);
}

std::string FormatKept(const KeptExclusions& kept) {
  nlohmann::json entries = nlohmann::json::array();
  for (const auto& [exclusion, id] : kept) {
    entries.push_back({{"schema", exclusion.table.schema},
                       {"table", exclusion.table.name},
                       {"column", exclusion.column},
                       {"id", id}});
  }
  return entries.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Result<Exclusions> ResolveExclusions(Connection& database, const std::string& setting,
                                     const std::vector<TableName>& tables) {
  Exclusions exclusions;
  for (const std::string& entry : SplitList(setting)) {
    PARKA_ASSIGN(Exclusion exclusion, ResolveEntry(database, entry, tables));
    exclusions.push_back(std::move(exclusion));
  }
  return exclusions;
}

Result<FolderExclusions> FolderExclusions::Find(StoragePtr folder, Connection& database,
                                                const std::optional<std::string>& setting,
                                                const std::vector<TableName>& tables) {
  PARKA_ASSIGN(const KeptExclusions before, ReadKept(*folder));
  FolderExclusions found;
  found.folder_ = std::move(folder);
  if (!setting && before.empty()) return found;
  std::map<TableName, std::string> ids;
  std::map<std::string, TableName> names;
  for (const TableName& table : tables) {
    PARKA_ASSIGN(ids[table], database.Value(fmt::format("SELECT to_regclass({})::oid",
                                                        database.Literal(table.Quoted(database)))));
    names[ids[table]] = table;
  }
  PARKA_ASSIGN(Exclusions list, ResolveExclusions(database, setting.value_or(""), tables));
  const auto lists = [&](const Exclusion& one) { return std::ranges::count(list, one) > 0; };
  KeptExclusions after;
  for (const auto& [old, id] : before) {
    const auto now = names.find(id);
    if (now != names.end() && now->second != old.table && (!setting || lists(old)) &&
        !lists({now->second, old.column}) && !lists({now->second, ""})) {
      return WasRenamed(old, {now->second, old.column});
    }
    // Another job may share the folder.
    if (now == names.end() && !ids.contains(old.table)) after.emplace(old, id);
    if (!setting && ids.contains(old.table)) list.push_back(old);
  }
  for (const Exclusion& exclusion : list) after.emplace(exclusion, ids[exclusion.table]);
  if (after != before) found.unwritten_ = FormatKept(after);
  found.list_ = std::move(list);
  found.is_given_ = setting.has_value();
  return found;
}

bool FolderExclusions::Decides(const TableName& table) const {
  return is_given_ || std::ranges::count(list_, table, &Exclusion::table) > 0;
}

Status FolderExclusions::Remember() {
  if (unwritten_.empty()) return Status::OK();
  PARKA_TRY(folder_->Put(kExclusionsPath, unwritten_, Durability::kSynced));
  unwritten_.clear();
  return Status::OK();
}

}  // namespace parka::postgres
