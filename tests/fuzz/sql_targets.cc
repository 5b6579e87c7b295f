#include "fuzz/targets.h"
#include "sql/translate/translator.h"

namespace parka::fuzz {
namespace {

// Every name is a table with one column of each kind.
class AnyTables final : public sql::Environment {
 public:
  const sql::CreateView* FindView(const sql::Name&) override { return nullptr; }
  sql::Selection OpenTable(const sql::Name&, const std::string&, bool) override { return Table(); }
  sql::Selection OpenPath(const std::string&, const StringMap&, sql::Position, bool) override {
    return Table();
  }
  sql::Selection OpenFunction(const sql::Name&, const sql::Names&) override { return Table(); }
  sql::Selection OpenTexts(const std::vector<std::vector<const std::string*>>& texts) override {
    sql::Selection selection = Table();
    selection.columns.assign(texts.size(), selection.columns[1]);
    return selection;
  }
  void AddFilter(const sql::ScanFilter& filter) override { Require(filter.scan == 0); }
  std::optional<std::string> Evaluate(const std::string&) override { return "1"; }
  std::string current_database() const override { return "default"; }
  std::string time_zone() const override { return "UTC"; }
  int64_t ReadClock() override { return 0; }
  int64_t size_limit() const override { return 1 << 20; }

 private:
  static sql::Selection Table() {
    using sql::Kind;
    using sql::Type;
    Type row(Kind::kStruct);
    row.children = {Kind::kDouble};
    row.field_names = {"f"};
    sql::Columns columns;
    for (const Type& type :
         {Type(Kind::kInt), Type(Kind::kString), Type::Decimal(9, 2), Type(Kind::kTimestamp),
          Type::Array(row), Type::Map(Kind::kString, Kind::kDate), row}) {
      const std::string name(1, static_cast<char>('a' + columns.size()));
      columns.push_back({name, {.sql = name, .type = type, .origin = {0, {{name}}}}});
    }
    return sql::SelectColumns(std::move(columns), "FROM t");
  }
};

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a statement spans several literals.
std::vector<std::string> SqlSeeds() {
  return {
      "WITH w (x) AS (VALUES (1L), (-2.5BD)) SELECT DISTINCT t.*, e[0].f, g.f / c, f['k'] FROM t "
      "LEFT JOIN w ON x BETWEEN a AND 1e3 WHERE b LIKE r'\\%' OR (a, b) IN (SELECT 1, \"\\u00e9\")",
      "SELECT b, avg(c) AS m, rank() OVER (ORDER BY b DESC ROWS 1 PRECEDING) FROM t TIMESTAMP "
      "AS OF '1' GROUP BY ROLLUP (1) HAVING m > 0 UNION ALL (SELECT 1, 2, 3) ORDER BY 1 LIMIT 1",
      "SELECT CASE a WHEN 1 THEN d + INTERVAL '1 02:03' DAY TO MINUTE END, transform(e, x -> x.f), "
      "CAST(e AS ARRAY<STRUCT<k: STRING>>), date_format(d, 'yyyy'), regexp_replace(b, '(a)', "
      "'$1'), "
      "X'41', round(c, -1), map(1, struct(a)) FROM t LATERAL VIEW OUTER explode(f) v AS k, n",
      "CREATE TABLE t (a DECIMAL(5,2) NOT NULL) USING hudi PARTITIONED BY (p INT) OPTIONS (a.b 1);"
      "/* /* c */ */ INSERT OVERWRITE t PARTITION (p = 1) VALUES (DATE '2024-01-01'); SET a.b=c",
      "MERGE INTO t USING s ON a = b WHEN MATCHED AND c THEN DELETE WHEN NOT MATCHED THEN INSERT *;"
      "ALTER TABLE t DROP PARTITION (p = '*'); CALL p(a => 1); SHOW TABLES; UPDATE t SET `a` = 1"};
}
// NOLINTEND(bugprone-suspicious-missing-comma)

// The only failure is a Fault that points into the statement.
void RunSql(std::string_view input) {
  for (const sql::StatementText& text : sql::SplitScript(input)) {
    try {
      const sql::Statement statement = sql::ParseStatement(text);
      AnyTables tables;
      if (const auto* select = std::get_if<sql::Select>(&statement.body)) {
        Require(!sql::Translator(tables).Translate(*select->query).columns.empty());
      }
    } catch (const sql::Fault& fault) {
      Require(fault.at.line >= text.at.line && fault.at.column >= 1);
    }
  }
}

}  // namespace

std::span<const Target> SqlTargets() {
  static constexpr Target kTargets[] = {{"sql", RunSql, SqlSeeds}};
  return kTargets;
}

}  // namespace parka::fuzz
