#include "sql/syntax/parser.h"

namespace parka::sql {
namespace {

std::string Unquoted(std::string_view text, std::string_view quotes) {
  text = Trim(text);
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && quotes.find(text[0]) != std::string::npos;
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

}  // namespace

Statement ParseStatement(const StatementText& text) { return Parser(text).ReadStatement(); }

Statement Parser::ReadStatement() {
  Statement statement;
  statement.explains = Accept("EXPLAIN");
  if (statement.explains) AcceptAny("EXTENDED FORMATTED COST");
  ReadBody(statement);
  if (!std::holds_alternative<Set>(statement.body) && Peek().is != Token::Class::kEnd) {
    Unexpected("the end of the statement");
  }
  return statement;
}

void Parser::ReadBody(Statement& statement) {
  auto& body = statement.body;
  std::vector<CommonTable> with = ReadWith();
  if (!At("INSERT") && (!with.empty() || AtAny("SELECT VALUES TABLE ("))) {
    statement.verb = "SELECT";
    body = Select{ReadQuery(std::move(with))};
    return;
  }
  if (ReadUpkeep(statement)) return;
  const std::string& verb = statement.verb = AcceptAny(
      "INSERT UPDATE DELETE MERGE CREATE DROP ALTER TRUNCATE SHOW DESC DESCRIBE SET RESET USE "
      "REFRESH CALL");
  if (verb == "INSERT") {
    body = ReadInsert(std::move(with));
  } else if (verb == "UPDATE" || verb == "DELETE") {
    if (verb == "DELETE") Expect("FROM");
    Change change{ReadTarget()};
    if (verb == "UPDATE") Expect("SET");
    if (verb == "UPDATE") change.assignments = ReadAssignments();
    if (Accept("WHERE")) change.where = ReadExpr();
    body = std::move(change);
  } else if (verb == "MERGE") {
    body = ReadMerge();
  } else if (verb == "CREATE") {
    ReadCreate(statement);
  } else if (verb == "DROP") {
    const std::string what = AcceptAny("TABLE VIEW DATABASE SCHEMA INDEX");
    if (what.empty()) Unexpected("TABLE, VIEW, DATABASE or INDEX");
    statement.verb += " " + what;
    if (what == "INDEX") {
      body = ReadIndexChange(/*drops=*/true);
      return;
    }
    Drop drop{.what = what == "SCHEMA" ? "DATABASE" : what, .if_exists = Accept("IF EXISTS")};
    drop.name = ReadName();
    drop.purge = Accept(drop.what == "TABLE" ? "PURGE" : "CASCADE");
    if (drop.what == "DATABASE" && !drop.purge) Accept("RESTRICT");
    body = std::move(drop);
  } else if (verb == "ALTER") {
    ReadAlter(statement);
  } else if (verb == "TRUNCATE") {
    Expect("TABLE");
    body = Truncate{ReadName(), ReadPartition()};
  } else if (verb == "SHOW") {
    body = ReadShow();
  } else if (verb.starts_with("DESC")) {
    statement.verb = "DESCRIBE";
    body = ReadDescribe();
  } else if (verb == "SET") {
    body = ReadSet();
  } else if (verb == "RESET") {
    body = Set{Unquoted(text_.substr(Peek().offset), "`"), std::nullopt, true};
  } else if (verb == "USE") {
    AcceptAny("DATABASE SCHEMA");
    body = Use{ReadName()};
  } else if (verb == "REFRESH") {
    if (At("INDEX") && At("ON", 2)) Refuse(Peek().at, "REFRESH INDEX");
    Accept("TABLE");
    body = Refresh{ReadName()};
  } else if (verb == "CALL") {
    body = ReadProcedureCall();
  } else if (AtAny("LOAD RUN SCHEDULE ADD GRANT COMMENT REPLACE")) {
    Refuse(Peek().at, fmt::format("the {} statement", ToUpper(Peek().text)));
  } else {
    Unexpected("a statement");
  }
}

bool Parser::ReadUpkeep(Statement& statement) {
  size_t after_name = 3;
  while (At("ALTER TABLE") && At(".", after_name)) after_name += 2;
  const bool recovers = At("ALTER TABLE") && At("RECOVER PARTITIONS", after_name);
  if (!recovers && !AtAny("ANALYZE CACHE UNCACHE CLEAR MSCK REPAIR")) return false;
  const std::string verb = ToUpper(Take().text);
  statement.verb = verb == "CLEAR"  ? "CLEAR CACHE"
                   : verb == "MSCK" ? "REPAIR TABLE"
                                    : verb + " TABLE";
  statement.body = Refresh();
  if (verb == "CLEAR") {
    Expect("CACHE");
    return true;
  }
  if (verb == "ANALYZE" && Accept("TABLES")) {
    if (!AcceptAny("FROM IN").empty()) statement.body = Refresh{.database = ReadName()};
    Expect("COMPUTE STATISTICS");
    Accept("NOSCAN");
    return true;
  }
  if (verb == "MSCK") Expect("REPAIR");
  if (verb == "CACHE") Accept("LAZY");
  Expect("TABLE");
  const bool if_exists = verb == "UNCACHE" && Accept("IF EXISTS");
  const Name table = ReadName();
  statement.body = Refresh{table, if_exists};
  if (recovers) {
    Expect("RECOVER PARTITIONS");
  } else if (verb == "ANALYZE") {
    ReadPartition();
    Expect("COMPUTE STATISTICS");
    if (Accept("FOR COLUMNS")) {
      ReadList([&] { return ReadName(); });
    } else if (!Accept("NOSCAN")) {
      Accept("FOR ALL COLUMNS");
    }
  } else if (verb == "CACHE") {
    if (Accept("OPTIONS")) ReadProperties();
    if (Accept("AS") || AtQuery()) statement.body = CreateView{.view = table, .query = ReadQuery()};
  } else if (verb != "UNCACHE" && !AcceptAny("ADD DROP SYNC").empty()) {
    Expect("PARTITIONS");
  }
  return true;
}

StringMap Parser::ReadProperties() {
  StringMap properties;
  Expect("(");
  do {
    const Position at = Peek().at;
    const std::string key = AtIdentifier() ? ReadName().text() : ReadString();
    Accept("=");
    const ExprPtr value = AtAny(", )") ? MakeLiteral(at, Kind::kString, "") : ReadLiteral();
    if (!value) Unexpected("a quoted value");
    if (!properties.emplace(key, value->text).second) Fail(at, "{} is given twice", key);
  } while (Accept(","));
  Expect(")");
  return properties;
}

ColumnDefinition Parser::ReadColumn() {
  const Name name = ReadName();
  if (name.parts.size() > 1) Fail(name.at, "declare a nested column within its STRUCT");
  return ReadColumnNamed(name);
}

ColumnDefinition Parser::ReadColumnNamed(const Name& name) {
  ColumnDefinition column{name.parts.back(), name.at};
  if (Accept("VECTOR (")) {
    column.dimension = ReadSmallInteger();
    const std::string element = Accept(",") ? ToUpper(ReadIdentifier()) : "FLOAT";
    if (column.dimension < 1 || (element != "FLOAT" && element != "DOUBLE"))
      Fail(name.at, "write VECTOR(dimension[, FLOAT | DOUBLE])");
    column.type = Type::Array(element == "FLOAT" ? Kind::kFloat : Kind::kDouble);
    Expect(")");
  } else {
    const int before = char_types_;
    column.type = ReadType();
    column.is_padded = char_types_ > before;
  }
  while (true) {
    if (Accept("NOT NULL")) {
      column.nullable = false;
    } else if (Accept("COMMENT")) {
      column.comment = ReadString();
    } else if (AtAny("DEFAULT GENERATED")) {
      Refuse(Peek().at, fmt::format("{} on a column", ToUpper(Peek().text)));
    } else {
      return column;
    }
  }
}

Assignments Parser::ReadPartition() {
  if (!At("PARTITION (")) return {};
  Take();
  return ReadTuple([&] { return Assignment{ReadName(), Accept("=") ? ReadExpr() : nullptr}; });
}

Assignments Parser::ReadAssignments() {
  return ReadList([&] {
    const Name column = ReadName();
    Expect("=");
    return Assignment{column, ReadExpr()};
  });
}

SourcePtr Parser::ReadTarget() {
  return std::make_shared<const Source>(Source{.name = ReadName(), .alias = ReadAlias()});
}

void Parser::ReadCreate(Statement& statement) {
  const Position at = Peek().at;
  const bool replaces = Accept("OR REPLACE");
  const bool is_temporary = !AcceptAny("TEMP TEMPORARY").empty();
  Accept("EXTERNAL");
  if (AtAny("GLOBAL FUNCTION")) Refuse(at, fmt::format("CREATE {}", ToUpper(Peek().text)));
  const std::string what = AcceptAny("TABLE VIEW DATABASE SCHEMA INDEX");
  if (what.empty()) Unexpected("TABLE, VIEW, DATABASE or INDEX");
  statement.verb += " " + what;
  if (what == "VIEW") {
    statement.body = ReadCreateView(replaces, is_temporary);
  } else if (is_temporary || (replaces && what != "TABLE")) {
    Refuse(at, fmt::format("CREATE {} {}", is_temporary ? "TEMPORARY" : "OR REPLACE", what));
  } else if (what == "TABLE") {
    CreateTable create = ReadCreateTable();
    create.replaces = replaces;
    if (replaces && create.if_absent) Fail(at, "OR REPLACE contradicts IF NOT EXISTS");
    statement.body = std::move(create);
  } else if (what == "INDEX") {
    statement.body = ReadIndexChange(/*drops=*/false);
  } else {
    statement.body = ReadCreateDatabase();
  }
}

CreateDatabase Parser::ReadCreateDatabase() {
  const bool if_absent = Accept("IF NOT EXISTS");
  CreateDatabase create{ReadName(), if_absent};
  while (true) {
    if (At("LOCATION")) Refuse(Peek().at, "a LOCATION for a database");
    if (Accept("COMMENT")) {
      ReadString();
    } else if (Accept("WITH DBPROPERTIES") || Accept("WITH PROPERTIES")) {
      ReadProperties();
    } else {
      return create;
    }
  }
}

CreateTable Parser::ReadCreateTable() {
  CreateTable create{.if_absent = Accept("IF NOT EXISTS")};
  create.table = ReadName();
  const bool copies = Accept("LIKE");
  if (copies) create.like = ReadName();
  if (!copies && !AtQuery(1) && At("(")) create.columns = ReadTuple([&] { return ReadColumn(); });
  while (true) {
    if (create.format.empty() && (Accept("USING") || Accept("STORED AS"))) {
      const Name format = ReadName();
      create.format = ToLower(format.parts.back());
      if (create.format != "hudi" && create.format != "parquet")
        Refuse(format.at, fmt::format("a table USING {}", format.text()));
    } else if (!AcceptAny("OPTIONS TBLPROPERTIES").empty()) {
      for (const auto& [key, value] : ReadProperties()) create.properties[key] = value;
    } else if (!copies && Accept("PARTITIONED BY (")) {
      do {
        const bool has_type = AtIdentifier(1);
        if (has_type) create.columns.push_back(ReadColumn());
        create.partition_by.push_back(
            has_type ? Name{{create.columns.back().name}, create.columns.back().at} : ReadName());
      } while (Accept(","));
      Expect(")");
    } else if (Accept("LOCATION")) {
      create.location = ReadString();
    } else if (Accept("COMMENT")) {
      create.comment = ReadString();
    } else if (At("CLUSTERED BY") || At("ROW FORMAT")) {
      Refuse(Peek().at, At("ROW") ? "ROW FORMAT" : "CLUSTERED BY");
    } else {
      break;
    }
  }
  if (copies) return create;
  if (create.format.empty()) Unexpected("USING hudi or USING parquet");
  if (Accept("AS") || AtQuery()) create.query = ReadQuery();
  return create;
}

CreateView Parser::ReadCreateView(bool replaces, bool is_temporary) {
  const bool if_absent = !replaces && !is_temporary && Accept("IF NOT EXISTS");
  CreateView create{ReadName(), replaces};
  create.is_temporary = is_temporary;
  create.if_absent = if_absent;
  if (At("(")) {
    create.columns = ReadTuple([&] {
      std::string name = ReadIdentifier();
      if (Accept("COMMENT")) create.column_comments[ToLower(name)] = ReadString();
      return name;
    });
  }
  if (!is_temporary && Accept("TBLPROPERTIES")) create.properties = ReadProperties();
  if (Accept("COMMENT")) create.comment = ReadString();
  if (!is_temporary && create.properties.empty() && Accept("TBLPROPERTIES"))
    create.properties = ReadProperties();
  if (is_temporary && Accept("USING")) {
    create.format = ToLower(ReadName().parts.back());
    Expect("OPTIONS");
    create.options = ReadProperties();
  } else {
    Expect("AS");
    create.text = Trim(text_.substr(Peek().offset));
    create.query = ReadQuery();
  }
  return create;
}

IndexChange Parser::ReadIndexChange(bool drops) {
  IndexChange change{drops, Accept(drops ? "IF EXISTS" : "IF NOT EXISTS"), ReadIdentifier()};
  Expect("ON");
  Accept("TABLE");
  change.table = ReadName();
  if (drops) return change;
  if (Accept("USING")) change.kind = ToLower(ReadIdentifier());
  change.columns = ReadTuple([&] {
    Name column = ReadName();
    if (At("OPTIONS")) Refuse(Peek().at, "OPTIONS on a column of an index");
    return column;
  });
  if (Accept("OPTIONS")) change.options = ReadProperties();
  return change;
}

Insert Parser::ReadInsert(std::vector<CommonTable> with) {
  Insert insert{.overwrites = Accept("OVERWRITE")};
  if (!insert.overwrites) Expect("INTO");
  if (At("LOCAL DIRECTORY") || At("DIRECTORY USING") ||
      (At("DIRECTORY") && Peek(1).is == Token::Class::kString)) {
    Refuse(Peek().at, "INSERT OVERWRITE DIRECTORY");
  }
  Accept("TABLE");
  insert.table = ReadName();
  insert.partition = ReadPartition();
  insert.by_name = Accept("BY NAME");
  if (!insert.by_name && At("(") && !AtQuery(1) && !At("(", 1)) insert.columns = ReadNameList();
  insert.query = ReadQuery(std::move(with));
  return insert;
}

MergeClause Parser::ReadMergeClause() {
  using When = MergeClause::When;
  MergeClause clause{.at = Peek().at};
  Expect("WHEN");
  if (Accept("NOT")) clause.when = When::kNotMatched;
  Expect("MATCHED");
  if (clause.when == When::kNotMatched && !Accept("BY TARGET") && Accept("BY SOURCE")) {
    clause.when = When::kNotMatchedBySource;
  }
  if (Accept("AND")) clause.condition = ReadExpr();
  Expect("THEN");
  if (clause.when != When::kNotMatched) {
    clause.deletes = Accept("DELETE");
    if (clause.deletes) return clause;
    Expect("UPDATE SET");
    if (clause.when != When::kMatched || !Accept("*")) clause.assignments = ReadAssignments();
    return clause;
  }
  Expect("INSERT");
  if (Accept("*")) return clause;
  const std::vector<Name> columns = ReadNameList();
  const Position at = Peek().at;
  Expect("VALUES");
  const std::vector<ExprPtr> values = ReadExprTuple();
  if (values.size() != columns.size()) {
    Fail(at, "there are {} columns but {} values", columns.size(), values.size());
  }
  for (size_t i = 0; i < values.size(); ++i) clause.assignments.push_back({columns[i], values[i]});
  return clause;
}

Merge Parser::ReadMerge() {
  Expect("INTO");
  Merge merge{ReadTarget()};
  Expect("USING");
  merge.source = ReadSource();
  Expect("ON");
  merge.on = ReadExpr();
  do {
    MergeClause clause = ReadMergeClause();
    for (const MergeClause& earlier : merge.clauses) {
      if (earlier.when == clause.when && !earlier.condition) {
        Fail(clause.at, "this clause follows one without a condition, so it could never apply");
      }
    }
    merge.clauses.push_back(std::move(clause));
  } while (At("WHEN"));
  return merge;
}

void Parser::ReadAlter(Statement& statement) {
  const bool of_view = Accept("VIEW");
  if (!of_view) Expect("TABLE");
  statement.verb = of_view ? "ALTER VIEW" : "ALTER TABLE";
  size_t after_name = 1;
  while (At(".", after_name)) after_name += 2;
  if (of_view && !At("RENAME TO", after_name) && !At("TBLPROPERTIES", after_name + 1)) {
    CreateView view = ReadCreateView(/*replaces=*/true, /*is_temporary=*/false);
    view.alters = true;
    statement.body = std::move(view);
    return;
  }
  AlterTable alter = ReadAlterTable();
  alter.of_view = of_view;
  statement.body = std::move(alter);
}

AlterTable Parser::ReadAlterTable() {
  using Action = AlterTable::Action;
  AlterTable alter{ReadName()};
  const Position at = Peek().at;
  if (Accept("RENAME TO")) {
    alter.new_name = ReadName();
  } else if (AtAny("ALTER CHANGE") || At("RENAME COLUMN") ||
             (AtAny("ADD DROP") && AtAny("COLUMN COLUMNS", 1))) {
    alter.action = Action::kColumns;
    alter.columns = ReadColumnClauses();
  } else if (Accept("SET TBLPROPERTIES") || Accept("SET SERDEPROPERTIES")) {
    alter.action = Action::kSetProperties;
    alter.properties = ReadProperties();
  } else if (Accept("UNSET TBLPROPERTIES")) {
    alter.action = Action::kUnsetProperties;
    alter.if_exists = Accept("IF EXISTS");
    alter.properties = ReadProperties();
  } else if (At("DROP PARTITION") || At("DROP IF EXISTS PARTITION")) {
    Take();
    alter.action = Action::kDropPartitions;
    alter.if_exists = Accept("IF EXISTS");
    alter.partitions = ReadList([&] {
      if (!At("PARTITION (")) Unexpected("PARTITION (column = value)");
      return ReadPartition();
    });
    Accept("PURGE");
  } else if (At("REPLACE")) {
    Refuse(at, "REPLACE COLUMNS");
  } else if (At("ADD PARTITION") || At("ADD IF") || At("SET LOCATION")) {
    Refuse(at, At("SET") ? "SET LOCATION" : "ADD PARTITION");
  } else {
    Unexpected(
        "RENAME, ADD, DROP or ALTER COLUMN, RENAME TO, SET or UNSET TBLPROPERTIES, or DROP "
        "PARTITION");
  }
  return alter;
}

Describe Parser::ReadDescribe() {
  if (Accept("QUERY") || AtQuery()) return {.query = ReadQuery()};
  if (AtAny("DATABASE SCHEMA NAMESPACE FUNCTION HISTORY DETAIL") && AtIdentifier(1))
    Refuse(Peek().at, "DESCRIBE " + ToUpper(Peek().text));
  Accept("TABLE");
  Describe describe{.extended = !AcceptAny("EXTENDED FORMATTED").empty()};
  describe.table = ReadName();
  if (At("PARTITION (")) Refuse(Peek().at, "DESCRIBE of a partition");
  if (AtIdentifier()) describe.column = ReadName();
  return describe;
}

Show Parser::ReadShow() {
  if (AtAny("FUNCTIONS COMPACTION CATALOGS")) Refuse(Peek().at, "SHOW " + ToUpper(Peek().text));
  Show show{Accept("CREATE TABLE") ? "CREATE TABLE"
            : Accept("TABLE EXTENDED")
                ? "TABLE EXTENDED"
                : AcceptAny("TABLES VIEWS DATABASES SCHEMAS PARTITIONS COLUMNS TBLPROPERTIES "
                            "INDEXES")};
  if (show.what.empty()) {
    Unexpected("TABLES, VIEWS, DATABASES, PARTITIONS, COLUMNS, TBLPROPERTIES, INDEXES or CREATE");
  }
  if (show.what == "SCHEMAS") show.what = "DATABASES";
  const bool is_listing =
      show.what.starts_with("TABLE") || show.what == "VIEWS" || show.what == "DATABASES";
  if (!AcceptAny("FROM IN ON").empty() || !is_listing) show.name = ReadName();
  if (is_listing && (Accept("LIKE") || Peek().is == Token::Class::kString)) {
    show.pattern = ReadString();
  }
  if (show.what == "TBLPROPERTIES" && At("(")) show.pattern = ReadProperties().begin()->first;
  if (show.what == "PARTITIONS") show.partition = ReadPartition();
  if (show.what == "TABLE EXTENDED" && At("PARTITION ("))
    Refuse(Peek().at, "SHOW TABLE EXTENDED of a partition");
  return show;
}

// The key and the value are raw text.
Set Parser::ReadSet() {
  if (Accept("TIME ZONE")) return {"spark.sql.session.timeZone", ReadString()};
  const std::string_view text = text_.substr(Peek().offset);
  const size_t equals = text.find('=');
  Set set{Unquoted(text.substr(0, equals), "`'\"")};
  // A variable keeps its quotes, as in Spark.
  const bool is_setting = set.key.starts_with("hoodie.") || set.key.starts_with("spark.") ||
                          set.key.starts_with("parka.");
  if (equals != std::string_view::npos)
    set.value = Unquoted(text.substr(equals + 1), is_setting ? "`'\"" : "`");
  if (set.key.find_first_of(" \t\n") != std::string::npos || (set.key.empty() && set.value)) {
    Fail(Peek().at, "expected SET key=value");
  }
  return set;
}

Call Parser::ReadProcedureCall() {
  Call call{ReadName()};
  Expect("(");
  while (!Accept(")")) {
    if (!call.arguments.empty()) Expect(",");
    Name name{.at = Peek().at};
    if (At("=>", 1)) {
      name = ReadName();
      Take();
    }
    call.arguments.push_back({std::move(name), ReadExpr()});
  }
  return call;
}

}  // namespace parka::sql
