// Registering a table by hand, in the DDL that Hive and Athena share.

#include <fmt/ranges.h>

#include "catalog/entries.h"
#include "catalog/sync.h"
#include "catalog/sync_mark.h"
#include "scan/read_range.h"

namespace parka {
namespace {

// Hive's shells end a statement at any semicolon, and expand ${...} even within quotes.
std::string HiveLiteral(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') quoted += '\\';
    const bool is_unsafe = (c >= 0 && c < ' ') || c == '\x7f' || c == ';' || c == '$';
    quoted += is_unsafe ? fmt::format("\\{:03o}", c) : std::string(1, c);
  }
  return quoted + "'";
}

std::string HiveName(std::string_view name) {
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + "`";
}

std::string HiveColumns(const std::vector<CatalogColumn>& columns) {
  std::vector<std::string> parts;
  for (const auto& [name, type, comment] : columns) {
    // The fields of a struct may be keywords too.
    std::string quoted = type;
    for (size_t end = quoted.find(':'); end != quoted.npos; end = quoted.find(':', end + 3)) {
      quoted.insert(end, "`").insert(quoted.find_last_of("<,", end) + 1, "`");
    }
    parts.push_back(fmt::format("{} {}{}", HiveName(name), quoted,
                                comment.empty() ? "" : " COMMENT " + HiveLiteral(comment)));
  }
  return fmt::format("({})", fmt::join(parts, ", "));
}

std::string HiveProperties(const char* clause, const StringMap& properties) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : properties) {
    if (key != "EXTERNAL") parts.push_back(HiveLiteral(key) + "=" + HiveLiteral(value));
  }
  return parts.empty() ? "" : fmt::format(" {} ({})", clause, fmt::join(parts, ", "));
}

}  // namespace

Result<std::vector<std::string>> RegisteringStatements(const TableState& table) {
  constexpr size_t kPartitionsPerStatement = 100;
  PARKA_TRY(CheckExtractor(table.settings.Text(kSyncExtractor)));
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(table.meta));
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(*snapshot));
  if (!schema) return Invalid("{} has no columns yet", table.storage().root());
  PARKA_ASSIGN(const PartitionPaths paths, LivePartitions(*snapshot));
  const CatalogKind kind =
      SyncsToGlue(table.settings) ? CatalogKind::kGlue : CatalogKind::kMetastore;
  const std::string database = HiveName(CatalogDatabaseOf(table));
  std::vector<std::string> statements = {"CREATE DATABASE IF NOT EXISTS " + database};
  for (const EntryName& name : EntryNamesOf(table)) {
    const CatalogTable entry = EntryFor(table, *schema, kind, name, {});
    const auto& keys = entry.partition_keys;
    statements.push_back(fmt::format(
        "CREATE EXTERNAL TABLE IF NOT EXISTS {}.{} {}{} ROW FORMAT SERDE {}{} STORED AS "
        "INPUTFORMAT {} OUTPUTFORMAT {} LOCATION {}{}",
        database, HiveName(entry.name), HiveColumns(entry.columns),
        keys.empty() ? "" : " PARTITIONED BY " + HiveColumns(keys), HiveLiteral(entry.serde),
        HiveProperties("WITH SERDEPROPERTIES", entry.serde_properties),
        HiveLiteral(entry.input_format), HiveLiteral(entry.output_format),
        HiveLiteral(entry.location), HiveProperties("TBLPROPERTIES", entry.properties)));
    std::vector<std::string> clauses;
    std::map<PartitionValues, std::string> paths_of;
    for (const std::string& path : keys.empty() ? PartitionPaths() : paths) {
      PARKA_ASSIGN(PartitionValues values, ValuesOfPartition(table, entry, path));
      if (!paths_of.emplace(values, path).second) return SameValues(paths_of[values], path);
      for (size_t i = 0; i < keys.size(); ++i) {
        values[i] = HiveName(keys[i].name) + "=" + HiveLiteral(values[i]);
      }
      clauses.push_back(fmt::format("PARTITION ({}) LOCATION {}", fmt::join(values, ", "),
                                    HiveLiteral(LocationOf(entry, path))));
    }
    for (const auto batch : InBatches(clauses, kPartitionsPerStatement)) {
      statements.push_back(fmt::format("ALTER TABLE {}.{} ADD IF NOT EXISTS {}", database,
                                       HiveName(entry.name), fmt::join(batch, " ")));
    }
  }
  return statements;
}

}  // namespace parka
