// SHOW and DESCRIBE.

#include <arrow/api.h>

#include <optional>

#include "parka/table.h"
#include "sql/session/arrow_bridge.h"
#include "sql/statements/definitions.h"
#include "sql/statements/writing.h"

namespace parka::sql {
namespace {

bool IsShown(const std::string& name, const std::string& patterns) {
  return patterns.empty() ||
         std::ranges::any_of(SplitList(ToLower(patterns), '|'), [&](const std::string& pattern) {
           return MatchesWildcards(name, pattern);
         });
}

// The table's shape under the short names, and the write settings that the warehouse remembers.
StringMap ShownProperties(const OpenedTable& table) {
  const TableConfig& config = table.target.config();
  StringMap shown = table.properties();
  for (const char* key :
       {"hoodie.datasource.write.table.type", "hoodie.datasource.write.recordkey.field",
        "hoodie.table.ordering.fields"}) {
    shown.erase(key);
  }
  shown["type"] = config.type == TableType::kCopyOnWrite ? "cow" : "mor";
  if (!config.keys.key_fields.empty())
    shown["primaryKey"] = fmt::format("{}", fmt::join(config.keys.key_fields, ","));
  if (!config.ordering_fields.empty())
    shown["preCombineField"] = fmt::format("{}", fmt::join(config.ordering_fields, ","));
  return shown;
}

std::vector<std::pair<std::string, std::string>> DetailsOf(const TableEntry& entry,
                                                           Session& session) {
  const bool is_hudi = entry.is == TableEntry::Is::kHudi;
  const bool is_view = entry.is == TableEntry::Is::kView;
  std::vector<std::pair<std::string, std::string>> details = {
      {"Database", entry.database},
      {"Table", entry.name},
      {"Type", is_view         ? "VIEW"
               : entry.managed ? "MANAGED"
                               : "EXTERNAL"}};
  if (!is_view) details.emplace_back("Provider", is_hudi ? "hudi" : "parquet");
  details.emplace_back("Comment", entry.comment);
  if (is_view) {
    details.emplace_back("View Text", Lookup(entry.definition, "query"));
    return details;
  }
  Names properties;
  for (const auto& [key, value] :
       is_hudi ? ShownProperties(session.OpenForReading(entry)) : entry.properties) {
    properties.push_back(fmt::format("{}={}", key, value));
  }
  details.emplace_back("Table Properties", fmt::format("[{}]", fmt::join(properties, ", ")));
  details.emplace_back("Location", entry.location);
  return details;
}

// The text of SHOW TABLE EXTENDED. One table that cannot be read does not hide the others.
std::string InformationOn(const Name& name, Session& session) {
  std::string text;
  const Status status = Caught(name.at, [&] {
    if (name.parts.size() == 1) {
      text = fmt::format("Table: {}\nType: VIEW\n", name.text());
    } else {
      for (const auto& [label, value] : DetailsOf(session.warehouse().GetAny(name), session))
        text += value.empty() ? "" : fmt::format("{}: {}\n", label, value);
    }
    const Columns columns = Evaluation(session).translator().From({.name = name}).columns;
    text += "Schema: root\n";
    const StringMap spellings = {
        {"tinyint", "byte"}, {"smallint", "short"}, {"int", "integer"}, {"bigint", "long"}};
    for (const Column& column : columns) {
      const std::string type = SparkName(column.value.type);
      text += fmt::format(" |-- {}: {} (nullable = true)\n", column.name,
                          spellings.contains(type) ? Lookup(spellings, type) : type);
    }
  });
  if (!status.ok()) session.Warn(fmt::format("{}: {}", name.text(), status.message()));
  return text;
}

Rows ShowNames(const Show& show, Session& session) {
  const Warehouse& warehouse = session.warehouse();
  Listing rows;
  if (show.what == "DATABASES") {
    for (const std::string& name : warehouse.Databases()) {
      if (IsShown(name, show.pattern)) rows.push_back({name});
    }
    return Must(ToRows("namespace", rows));
  }
  const std::string database = warehouse.DatabaseNamed(show.name);
  // A catalog's views are in dialects of their own.
  const bool has_none = show.what == "VIEWS" && !warehouse.SyncSettings(database, "").empty();
  for (const std::string& name : has_none ? Names() : warehouse.Tables(database)) {
    if (!IsShown(name, show.pattern)) continue;
    if (show.what != "VIEWS" || warehouse.GetAny({{database, name}}).is == TableEntry::Is::kView)
      rows.push_back({database, name, false});
  }
  for (const auto& [name, view] : session.views()) {
    if (IsShown(name, show.pattern)) rows.push_back({"", name, true});
  }
  if (show.what == "TABLE EXTENDED") {
    for (std::vector<Cell>& row : rows) {
      const std::string name = std::get<std::string>(row[1]);
      row.emplace_back(
          InformationOn({std::get<bool>(row[2]) ? Names{name} : Names{database, name}}, session));
    }
    return Must(ToRows("namespace, tableName, isTemporary?, information", rows));
  }
  return Must(ToRows(show.what == "TABLES" ? "namespace, tableName, isTemporary?"
                                           : "namespace, viewName, isTemporary?",
                     rows));
}

std::string SparkText(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' || c == '\\' ? "\\" : "").push_back(c);
  return quoted + "'";
}

std::string PropertiesClause(const StringMap& properties) {
  Names pairs;
  for (const auto& [key, value] : properties)
    pairs.push_back(SparkText(key) + " = " + SparkText(value));
  return fmt::format(" TBLPROPERTIES ({})", fmt::join(pairs, ", "));
}

std::string CreateText(const OpenedTable& table, const Columns& columns) {
  const TableEntry& entry = table.entry;
  const SchemaPtr schema = Must(table.handle->AsTable().Info()).schema;
  const StringMap comments = ColumnCommentsOf(table);
  Names lines;
  for (const Column& column : columns) {
    const std::string comment = Lookup(comments, ToLower(column.name));
    lines.push_back(fmt::format("{} {}{}{}", column.name, SparkName(column.value.type),
                                schema->GetFieldByName(column.name)->nullable() ? "" : " NOT NULL",
                                comment.empty() ? "" : " COMMENT " + SparkText(comment)));
  }
  std::string text =
      fmt::format("CREATE TABLE {} ({}) USING hudi",
                  entry.database.empty() ? entry.name : entry.full_name(), fmt::join(lines, ", "));
  const Names partition_by = PartitionFieldNames(table.target.config().keys);
  if (!partition_by.empty())
    text += fmt::format(" PARTITIONED BY ({})", fmt::join(partition_by, ", "));
  if (!entry.comment.empty()) text += " COMMENT " + SparkText(entry.comment);
  if (!entry.managed) text += " LOCATION " + SparkText(entry.location);
  return text + PropertiesClause(ShownProperties(table));
}

std::string CreateTextOfOtherKind(const TableEntry& entry) {
  std::string clauses = entry.comment.empty() ? "" : " COMMENT " + SparkText(entry.comment);
  if (!entry.properties.empty()) clauses += PropertiesClause(entry.properties);
  if (entry.is == TableEntry::Is::kParquet) {
    const std::string columns = Lookup(entry.definition, "columns");
    return fmt::format("CREATE TABLE {}{} USING parquet{}{}", entry.full_name(),
                       columns.empty() ? "" : " (" + columns + ")", clauses,
                       entry.managed ? "" : " LOCATION " + SparkText(entry.location));
  }
  Names columns;
  while (entry.definition.contains(fmt::format("column.{}", columns.size()))) {
    const std::string name = Lookup(entry.definition, fmt::format("column.{}", columns.size()));
    const std::string note = Lookup(entry.column_comments, ToLower(name));
    columns.push_back(BackQuoted(name) + (note.empty() ? "" : " COMMENT " + SparkText(note)));
  }
  return fmt::format("CREATE VIEW {} ({}){} AS {}", entry.full_name(), fmt::join(columns, ", "),
                     clauses, Lookup(entry.definition, "query"));
}

Rows ShowProperties(const StringMap& properties, const std::string& wanted) {
  Listing rows;
  for (const auto& [key, value] : properties) {
    if (wanted.empty() || key == wanted) rows.push_back({key, value});
  }
  return Must(ToRows("key, value", rows));
}

Rows ShowTable(const Show& show, Session& session) {
  Evaluation evaluation(session);
  Listing rows;
  if (show.what == "COLUMNS") {
    for (const Column& column : evaluation.translator().From({.name = show.name}).columns)
      rows.push_back({column.name});
    return Must(ToRows("col_name", rows));
  }
  if (!session.views().contains(ToLower(show.name.text()))) {
    const TableEntry entry = session.warehouse().GetAny(show.name);
    if (entry.is != TableEntry::Is::kHudi && show.what == "CREATE TABLE")
      return Must(ToRows("createtab_stmt", {{CreateTextOfOtherKind(entry)}}));
    if (entry.is != TableEntry::Is::kHudi && show.what == "TBLPROPERTIES")
      return ShowProperties(entry.properties, show.pattern);
  }
  const OpenedTable table = session.OpenForReading(TargetNamed(show.name, session));
  if (show.what == "PARTITIONS") {
    for (const std::string& path :
         MatchPartitions(table, show.partition, evaluation, /*wildcards=*/false)) {
      if (!path.empty()) rows.push_back({path});
    }
    return Must(ToRows("partition", rows));
  }
  if (show.what == "TBLPROPERTIES") return ShowProperties(ShownProperties(table), show.pattern);
  if (show.what == "INDEXES") {
    for (const std::string& index :
         SplitList(table.target.config().Get("hoodie.table.metadata.partitions"))) {
      const bool is_named =
          index.starts_with("secondary_index_") || index.starts_with("expr_index_");
      if (index != "files")
        rows.push_back({index, is_named ? index.substr(0, index.find("index_") + 5) : index});
    }
    return Must(ToRows("index_name, index_type", rows));
  }
  return Must(ToRows("createtab_stmt", {{CreateText(table, evaluation.ColumnsOf(table))}}));
}

Rows DescribeColumn(const Name& name, const Columns& columns, const StringMap& comments) {
  const int index = IndexOf(columns, name.text());
  if (index < 0) Fail(name.at, "there is no column {}", name.text());
  const std::string comment = Lookup(comments, ToLower(name.text()));
  return Must(ToRows("info_name, info_value", {{"col_name", name.text()},
                                               {"data_type", SparkName(columns[index].value.type)},
                                               {"comment", comment.empty() ? "NULL" : comment}}));
}

void DescribePartitions(const OpenedTable& table, const Columns& columns, Listing& rows) {
  const Names partition_by = PartitionFieldNames(table.target.config().keys);
  if (!partition_by.empty())
    rows.insert(rows.end(),
                {{"# Partition Information", "", ""}, {"# col_name", "data_type", "comment"}});
  for (const std::string& field : partition_by)
    rows.push_back({field, SparkName(ValueAt(columns, field).type), Cell()});
}

}  // namespace

void Execute(const Show& show, Execution& run) {
  const bool lists_names =
      show.what.starts_with("TABLE") || show.what == "VIEWS" || show.what == "DATABASES";
  run.result.rows = lists_names ? ShowNames(show, run.session) : ShowTable(show, run.session);
}

void Execute(const Describe& describe, Execution& run) {
  Evaluation evaluation(run.session);
  Translator& translator = evaluation.translator();
  const Columns columns = describe.query ? translator.Translate(*describe.query).columns
                                         : translator.From({.name = describe.table}).columns;
  const bool is_named = !describe.query && !NamesFiles(describe.table) &&
                        !run.session.views().contains(ToLower(describe.table.text()));
  const TableEntry entry = is_named ? run.session.warehouse().GetAny(describe.table) : TableEntry();
  std::optional<OpenedTable> table;
  if (is_named && entry.is == TableEntry::Is::kHudi) table = run.session.OpenForReading(entry);
  const StringMap comments = table ? ColumnCommentsOf(*table) : entry.column_comments;
  if (!describe.column.parts.empty()) {
    run.result.rows = DescribeColumn(describe.column, columns, comments);
    return;
  }
  Listing rows;
  for (const Column& column : columns) {
    const auto comment = comments.find(ToLower(column.name));
    rows.push_back({column.name, SparkName(column.value.type),
                    comment == comments.end() ? Cell() : Cell(comment->second)});
  }
  if (table) DescribePartitions(*table, columns, rows);
  if (is_named && describe.extended) {
    rows.insert(rows.end(), {{"", "", ""}, {"# Detailed Table Information", "", ""}});
    for (const auto& [label, text] : DetailsOf(entry, run.session))
      rows.push_back({label, text, ""});
  }
  run.result.rows = Must(ToRows("col_name, data_type, comment", rows));
}

}  // namespace parka::sql
