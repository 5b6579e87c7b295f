#include "ingest/postgres/source_table.h"

#include <arrow/type.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "ingest/digest.h"
#include "input/input.h"
#include "types/column_names.h"
#include "types/type_words.h"

namespace parka::postgres {
namespace {

constexpr const char* kFactsState = "facts";
constexpr const char* kFileState = "file";
constexpr const char* kColumnsState = "columns";

// The table first, and then its partitions at every level.
constexpr const char* kTreeQuery = R"(
  WITH RECURSIVE tree (id, attached) AS (
    SELECT c.oid, '' COLLATE "C" FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = {} AND relname = {}
    UNION ALL
    SELECT inhrelid, attached || ' ' || i.xmin::text FROM tree JOIN pg_inherits i ON inhparent = id)
  SELECT id, relkind, relfilenode, attached, relpersistence, relreplident,
    format('%I.%I', nspname, relname),
    (SELECT string_agg(quote_ident(attname), ' ' ORDER BY attname) FROM pg_index
       JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
     WHERE indrelid = id AND indimmediate AND indisvalid
       AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END)
  FROM tree JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace
  ORDER BY attached, id)";

// A column's type is followed through domains, and through one array.
constexpr const char* kColumnsQuery = R"(
  WITH RECURSIVE types (attnum, id, modifier, is_array, delimiter, step) AS (
    SELECT attnum, atttypid, atttypmod, false, ','::"char", 0 FROM pg_attribute
    WHERE attrelid = {0} AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
      CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd',
      CASE typtype WHEN 'd' THEN delimiter ELSE typdelim END, step + 1
    FROM types JOIN pg_type t ON t.oid = id
    WHERE typtype = 'd' OR (NOT is_array AND typoutput = 'array_out'::regproc))
  SELECT DISTINCT ON (attnum) attname, atttypid, id, modifier, is_array, delimiter, attnum,
    attgenerated, a.xmin,
    EXISTS (SELECT FROM pg_attribute own
            WHERE own.attrelid IN ({1}) AND own.attname = a.attname AND own.atthasmissing),
    (SELECT array_position(indkey[0:indnkeyatts - 1], attnum) FROM pg_index
     WHERE indrelid = {0} AND indimmediate AND indisvalid
       AND CASE '{2}' WHEN 'i' THEN indisreplident ELSE indisprimary END)
  FROM types JOIN pg_attribute a USING (attnum) WHERE attrelid = {0} ORDER BY attnum, step DESC)";

// The labels and members of all types that the columns are made of. They spell stored values.
constexpr const char* kTypesQuery = R"(
  WITH RECURSIVE used (id) AS (
    SELECT unnest(ARRAY[{}]::oid[])
    UNION
    SELECT part FROM used JOIN pg_type t ON t.oid = id, LATERAL (
      VALUES (typbasetype), (typelem)
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0) p (part)
    WHERE part >= 16384)
  SELECT e.oid || ' ' || enumlabel FROM used JOIN pg_enum e ON enumtypid = id
  UNION ALL
  SELECT id || ' ' || string_agg(atttypid::text, ' ' ORDER BY attnum)
  FROM used JOIN pg_type t ON t.oid = id JOIN pg_attribute ON attrelid = typrelid AND attnum > 0
  GROUP BY id)";

uint32_t IdIn(const std::string& text) { return ParseAs<uint32_t>(text).value_or(0); }

std::string ShortHash(std::string_view text) { return Digest::Of(text).Hex().substr(0, 12); }

std::string ExclusionFact(uint32_t table, const std::string& number, const std::string& name) {
  return fmt::format("without {} {} {}", table, number, name);
}

// Whether an entry such as "price=string" names the column.
bool IsFor(std::string_view entry, const Column& column) {
  const std::string_view name = Trim(entry.substr(0, entry.rfind('=')));
  return name == column.name || EqualsIgnoreCase(name, column.field->name());
}

class Describer {
 public:
  Describer(Connection& database, const TableName& name, const ColumnChoices& choices)
      : database_(database), choices_(choices), table_{.name = name} {}

  Result<SourceTable> Run(const std::string& publication) {
    PARKA_TRY(ReadTree());
    PARKA_ASSIGN(narrow_publication_,
                 database_.Value(fmt::format("SELECT pubname FROM pg_publication p WHERE pubname = "
                                             "{} AND to_jsonb(p) ->> 'pubgencols' <> 's'",
                                             database_.Literal(publication))));
    PARKA_TRY(ReadColumns(!publication.empty()));
    PARKA_TRY(ReadTypes());
    PARKA_ASSIGN(
        const std::string membership,
        database_.Value(fmt::format(
            "SELECT r.oid || ' ' || p.xmin::text FROM pg_publication_rel r JOIN pg_publication p "
            "ON p.oid = prpubid WHERE pubname = {} AND prrelid = {}",
            database_.Literal(publication), table_.id)));
    AddFact('t', fmt::format("{} {}", table_.id, membership));
    return std::move(table_);
  }

 private:
  void AddFact(char kind, std::string_view text, bool changes_rows = false,
               std::string partition = "") {
    table_.facts.push_back({kind + ShortHash(text), changes_rows, std::move(partition)});
  }

  template <typename... Args>
  void Refuse(fmt::format_string<Args...> format, Args&&... args) {
    table_.refusal &= Unsupported(format, std::forward<Args>(args)...);
  }

  Status ReadTree() {
    PARKA_ASSIGN(const Answer tree,
                 database_.Query(fmt::format(kTreeQuery, database_.Literal(table_.name.schema),
                                             database_.Literal(table_.name.name))));
    if (tree.empty()) return NotFound("the database has no table {}", table_.name.Dotted());
    const std::vector<std::string>& root = tree[0];
    table_.id = IdIn(root[0]);
    table_.is_partitioned = root[1] == "p";
    table_.file = root[2];
    identity_ = root[5];
    if (tree.size() > 1 && !table_.is_partitioned) {
      Refuse("{} inherits from {}, whose log lacks its rows; name only tables without heirs",
             tree[1][6], root[6]);
    }
    for (const std::vector<std::string>& row : tree) {
      const std::string& name = row[6];
      if (row[1] != "r" && row[1] != "p")
        Refuse("{} is a view or foreign table, which has no log; JdbcSource can read it", name);
      if (row[4] != "p") Refuse("{} is not logged; JdbcSource can read it", name);
      // Published without a key, it would refuse the application's own updates.
      if (row[5] == "n" || row[7].empty()) {
        Refuse(
            "{} has no key in the log; give it a primary key that is not deferrable, under REPLICA "
            "IDENTITY DEFAULT or FULL, or a REPLICA IDENTITY USING INDEX, or leave it out with -c "
            "{}={}",
            name, kExcludeSetting, table_.name.Dotted());
      }
      if (row[7] != root[7]) Refuse("the partition {} has another key than {}", name, root[6]);
      if (row[1] == "p") continue;
      logs_whole_rows_ |= row[5] == "f";
      table_.relations.insert(IdIn(row[0]));
      // One that has ever been truncated may have held rows which the log inserts.
      if (table_.is_partitioned)
        AddFact('p', fmt::format("{} {} {}", row[0], row[2], row[3]), row[0] != row[2], name);
    }
    return Status::OK();
  }

  Status ChooseType(Column& column) const {
    for (const std::string& entry : choices_.types) {
      const size_t at = entry.rfind('=');
      if (at == std::string::npos) return Usage("--column-type needs NAME=TYPE");
      if (!IsFor(entry, column)) continue;
      PARKA_ASSIGN(const TypePtr type, ParseTypeWord(Trim(entry.substr(at + 1))));
      if (!CanReadAs(column, *type)) {
        return Usage(
            "column {} cannot be read as {}; any can be a string, and a numeric or integer also a "
            "decimal, long or double",
            column.name, TypeWord(*type));
      }
      column.field = column.field->WithType(type);
    }
    return Status::OK();
  }

  Status ReadColumns(bool needs_key) {
    std::set<uint32_t> all = table_.relations;
    all.insert(table_.id);
    PARKA_ASSIGN(Answer rows, database_.Query(fmt::format(kColumnsQuery, table_.id,
                                                          fmt::join(all, ","), identity_)));
    for (const Exclusion& exclusion : choices_.excluded) {
      if (exclusion.table != table_.name) continue;
      if (std::ranges::none_of(rows, [&](const auto& row) { return row[0] == exclusion.column; }))
        return MatchesNothing(exclusion.Dotted());
    }
    std::string versions;
    for (auto row = rows.begin(); row != rows.end();) {
      const std::string& name = (*row)[0];
      versions += (*row)[8] + " ";
      if ((*row)[7] == "v" && logs_whole_rows_) {
        Refuse(
            "published, {} would refuse updates, as it has the virtual column {} and REPLICA "
            "IDENTITY FULL; make that DEFAULT",
            table_.name.Dotted(), name);
      }
      const bool is_wanted =
          std::ranges::count(choices_.excluded, Exclusion{table_.name, name}) == 0;
      // Under REPLICA IDENTITY FULL, the server refuses updates unless it is published.
      if ((*row)[7] == "s" && !narrow_publication_.empty() && (is_wanted || logs_whole_rows_)) {
        Refuse(
            "the publication {0} leaves out the generated column {1}.{2}; run ALTER PUBLICATION "
            "{0} SET (publish_generated_columns = stored)",
            narrow_publication_, table_.name.Dotted(), name);
      }
      if (is_wanted) {
        ++row;
        continue;
      }
      if (!(*row)[10].empty()) return Usage("the key column {} cannot be left out", name);
      AddFact('c', ExclusionFact(table_.id, (*row)[6], name));
      row = rows.erase(row);
    }
    table_.columns_version = ShortHash(versions);
    for (const std::vector<std::string>& row : rows) {
      Column& column = table_.columns.emplace_back(
          Column{row[0], IdIn(row[1]), IdIn(row[2]), ParseAs<int32_t>(row[3]).value_or(-1),
                 row[4] == "t", row[5].empty() ? ',' : row[5][0]});
      column.field = arrow::field(column.name, NaturalType(column, choices_.any_numeric));
      column.bounds_infinity = choices_.bounds_infinity;
      table_.column_numbers.push_back(row[6]);
    }
    const SchemaPtr named =
        choices_.sanitizes_names ? SanitizeNames(*table_.Schema()) : table_.Schema();
    PARKA_TRY(Annotate(CheckColumnNames(named->fields()), table_.name.Dotted()));
    std::map<uint32_t, int> key;
    for (int i = 0; i < std::ssize(rows); ++i) {
      const std::vector<std::string>& row = rows[i];
      Column& column = table_.columns[i];
      column.field = column.field->WithName(named->field(i)->name());
      // Hudi makes no key of bytes or a list.
      if (needs_key && !row[10].empty() &&
          (column.is_array || column.field->type()->id() == arrow::Type::BINARY)) {
        column.field = column.field->WithType(arrow::utf8());
      }
      PARKA_TRY(ChooseType(column));
      CheckIsLogged(column, row[7]);
      if (!row[10].empty()) key[IdIn(row[10])] = i;
      AddFact('c',
              fmt::format("{} {} {} {} {}", row[6], column.name, column.field->name(),
                          column.type_id, TypeWord(*column.field->type())),
              row[9] == "t" || !row[7].empty());
    }
    for (const auto& [place, column] : key) table_.key.push_back(column);
    return Status::OK();
  }

  void CheckIsLogged(const Column& column, const std::string& generated) {
    const std::string name = table_.name.Dotted() + "." + column.name;
    if (generated == "v" || (!generated.empty() && database_.server_version() < 180000)) {
      Refuse("the log lacks the generated column {0}; leave it out with -c {1}={0}", name,
             kExcludeSetting);
    }
    if (ToLower(column.field->name()).starts_with("_hoodie_"))
      Refuse("the column {0} has a name of Hudi's; leave it out with -c {1}={0}", name,
             kExcludeSetting);
  }

  Status ReadTypes() {
    constexpr uint32_t kFirstUsersId = 16384;
    std::set<uint32_t> types;
    for (const Column& column : table_.columns) {
      if (column.base_id >= kFirstUsersId) types.insert(column.base_id);
    }
    if (types.empty()) return Status::OK();
    PARKA_ASSIGN(const Answer rows,
                 database_.Query(fmt::format(kTypesQuery, fmt::join(types, ","))));
    for (const std::vector<std::string>& row : rows) AddFact('e', row[0]);
    return Status::OK();
  }

  Connection& database_;
  const ColumnChoices& choices_;
  SourceTable table_;
  std::string identity_;
  /// The publication, if it exists and leaves generated columns out.
  std::string narrow_publication_;
  bool logs_whole_rows_ = false;
};

std::string ChangeOfKind(char kind) {
  switch (kind) {
    case 'c':
      return "a column was dropped, renamed or given another type";
    case 'p':
      return "a partition was truncated, rewritten, detached or dropped";
    case 'e':
      return "the type of a column was altered";
    default:
      return "it was created or published anew";
  }
}

}  // namespace

Result<TableName> FindTable(Connection& database, const std::string& name) {
  PARKA_ASSIGN(
      const Answer found,
      database.Query(fmt::format("SELECT nspname, relname FROM pg_class c JOIN pg_namespace n "
                                 "ON n.oid = relnamespace WHERE c.oid = to_regclass({})",
                                 database.Literal(name))));
  if (!found.empty()) return TableName{found[0][0], found[0][1]};
  return NotFound("the database has no table {}; as in SQL, capitals need double quotes", name);
}

Result<std::vector<TableName>> TablesOfSchema(Connection& database, const std::string& schema) {
  PARKA_ASSIGN(const Answer found,
               database.Query(
                   fmt::format("SELECT nspname, relname FROM pg_class c JOIN pg_namespace n "
                               "ON n.oid = relnamespace WHERE n.oid = to_regnamespace({}) "
                               "AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY relname",
                               database.Literal(schema))));
  if (found.empty()) return NotFound("the database has no tables in a schema {}", schema);
  std::vector<TableName> names;
  for (const std::vector<std::string>& row : found) names.push_back({row[0], row[1]});
  return names;
}

Status MatchesNothing(const std::string& entry) {
  return Invalid(
      "{0} lists {1}, which is no table or column of this job; if it is misspelt, renamed or "
      "dropped, pass -c {0}=LIST with all that is to stay out, as SCHEMA.TABLE or "
      "SCHEMA.TABLE.COLUMN",
      kExcludeSetting, entry);
}

Status WasRenamed(const Exclusion& before, const Exclusion& now) {
  return Invalid(
      "{1} was left out as {0}, and would now be copied; pass -c {2}=LIST with {1} and all else "
      "that is to stay out",
      before.Dotted(), now.Dotted(), kExcludeSetting);
}

Status CheckStillExcluded(const SourceTable& table, const ColumnChoices& choices,
                          const StringMap& state) {
  const std::vector<std::string> facts = SplitList(Lookup(state, kFactsState));
  for (const Exclusion& exclusion : choices.excluded) {
    if (exclusion.table != table.name) continue;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      const std::string fact = ExclusionFact(table.id, table.column_numbers[i], exclusion.column);
      if (std::ranges::count(facts, "c" + ShortHash(fact)) > 0)
        return WasRenamed(exclusion, {table.name, table.columns[i].name});
    }
  }
  return Status::OK();
}

ColumnChoices ChoicesOf(const IngestOptions& options, const Properties& properties) {
  return {.types = options.column_types,
          .sanitizes_names = properties.Bool("~source.sanitize.invalid.schema.field.names"),
          .bounds_infinity =
              properties.OneOf("parka.postgres.infinity", "refuse, nearest") == "nearest"};
}

Status CheckChosenColumnsExist(const SourceTable& table, const ColumnChoices& choices) {
  for (const std::string& entry : choices.types) {
    if (std::ranges::none_of(table.columns, [&](const Column& own) { return IsFor(entry, own); }))
      return Usage("--column-type {} names no column of {}", entry, table.name.Dotted());
  }
  return Status::OK();
}

SchemaPtr SourceTable::Schema() const {
  arrow::FieldVector fields;
  for (const Column& column : columns) fields.push_back(column.field);
  return arrow::schema(std::move(fields));
}

std::vector<std::string> SourceTable::KeyNames() const {
  std::vector<std::string> names;
  names.reserve(key.size());
  for (const int column : key) names.push_back(columns[column].field->name());
  return names;
}

StringMap SourceTable::Definition() const {
  std::set<std::string> texts;
  for (const Fact& fact : facts) texts.insert(fact.text);
  return {{kFactsState, fmt::format("{}", fmt::join(texts, ","))},
          {kFileState, file},
          {kColumnsState, columns_version}};
}

Result<SourceTable> DescribeTable(Connection& database, const TableName& name,
                                  const ColumnChoices& choices, const std::string& publication) {
  return Describer(database, name, choices).Run(publication);
}

Result<std::string> WhatChangedUnlogged(Connection& database, const SourceTable& table,
                                        const StringMap& state) {
  const std::vector<std::string> stored = SplitList(Lookup(state, kFactsState));
  std::set<std::string> gone(stored.begin(), stored.end());
  std::vector<const SourceTable::Fact*> added;
  for (const SourceTable::Fact& fact : table.facts) {
    if (gone.erase(fact.text) == 0) added.push_back(&fact);
  }
  if (!gone.empty()) return ChangeOfKind(gone.rbegin()->front());
  if (Lookup(state, kFileState) != table.file &&
      Lookup(state, kColumnsState) != table.columns_version) {
    return "it was rewritten while its columns changed";
  }
  for (const SourceTable::Fact* fact : added) {
    if (fact->partition.empty()) {
      if (fact->changes_rows) return "a column was added with a value for every row";
      continue;
    }
    PARKA_ASSIGN(const std::string any,
                 database.Value(fmt::format("SELECT 1 FROM {} LIMIT 1", fact->partition)));
    if (fact->changes_rows || !any.empty())
      return fmt::format("the new partition {} may have come with rows", fact->partition);
  }
  return "";
}

}  // namespace parka::postgres
