// Another writer commits while a statement writes its files. The statement must start again just
// if that touched what it read, and the table must end as if the other writer had gone first.

#include <filesystem>
#include "support/sql_process.h"

namespace parka::test {
namespace {

struct Race {
  const char* name;
  const char* statement;
  const char* meanwhile;
  int attempts;
  /// More for TBLPROPERTIES.
  const char* properties = "";
};

constexpr const char* kUpdateJanuary = "UPDATE t SET n = n + 1 WHERE month = 'jan'";
constexpr const char* kUpdateLow = "UPDATE t SET n = n + 1 WHERE n < 25";
constexpr const char* kUpdateFromFebruary =
    "UPDATE t SET n = (SELECT sum(n) FROM t WHERE month = 'feb' AND n < 100) WHERE id = 1";
constexpr const char* kMergeTwoKeys =
    "MERGE INTO t USING (VALUES (1), (9)) s(id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET "
    "n = n + 1 WHEN NOT MATCHED THEN INSERT (id, n, month) VALUES (s.id, 0, 'jan')";
constexpr const char* kAddToMarch = "INSERT INTO t VALUES (9, 90, 'mar')";
constexpr const char* kNoMetadata = ", 'hoodie.metadata.enable' = 'false'";

// Each month starts with one file group: jan has 1 and 2, feb 3 and 4, and mar 5. n is 10 * id.
constexpr auto kRaces = std::to_array<Race>({
    {"other_partition", kUpdateJanuary,
     "INSERT INTO t VALUES (9, 1, 'mar'), (8, 1, 'apr'); UPDATE t SET n = 0 WHERE id = 5;"
     "ALTER TABLE t DROP PARTITION (month = 'feb')",
     1},
    {"outside_the_footers", kUpdateLow, "INSERT INTO t VALUES (9, 90, 'apr')", 1, kNoMetadata},
    {"outside_the_statistics", kUpdateLow, "UPDATE t SET n = 51 WHERE id = 5", 1,
     ", 'hoodie.metadata.index.column.stats.enable' = 'true'"},
    {"other_key", kMergeTwoKeys, "INSERT INTO t VALUES (70, 1, 'apr')", 1},
    {"other_subquery_rows", kUpdateFromFebruary, "INSERT INTO t VALUES (9, 1, 'apr')", 1},
    {"services_alone", kUpdateFromFebruary,
     "SET hoodie.clustering.plan.strategy.partition.selected = feb;"
     "CALL run_clustering(table => 't', order => 'n')",
     1},
    {"later_than_the_past",
     "UPDATE t SET n = (SELECT max(n) FROM t TIMESTAMP AS OF '{first}') WHERE month = 'jan'",
     kAddToMarch, 1},
    {"not_equal", "UPDATE t SET n = n + 1 WHERE NOT month = 'mar'", kAddToMarch, 1},
    {"not_in", "DELETE FROM t WHERE month NOT IN ('feb', 'mar')", kAddToMarch, 1},
    {"null_safe", "DELETE FROM t WHERE month <=> 'jan'", kAddToMarch, 1},
    {"not_null_safe", "DELETE FROM t WHERE NOT month <=> 'mar'",
     "INSERT INTO t VALUES (9, 1, NULL)", 2},
    {"same_row", kUpdateJanuary, "UPDATE t SET n = n * 2 WHERE id = 1", 2},
    {"phantom", kUpdateLow, "INSERT INTO t VALUES (9, 1, 'apr')", 2},
    {"phantom_without_metadata", kUpdateLow, "INSERT INTO t VALUES (9, 1, 'apr')", 2, kNoMetadata},
    {"phantom_in_a_new_partition", "DELETE FROM t WHERE month IN ('jan', 'apr')",
     "INSERT INTO t VALUES (9, 90, 'apr')", 2},
    {"row_comes_to_match", kUpdateLow, "UPDATE t SET n = 1 WHERE id = 5", 2},
    {"row_comes_to_match_and_is_clustered", kUpdateLow,
     "UPDATE t SET n = 1 WHERE id = 5;"
     "SET hoodie.clustering.plan.strategy.partition.selected = mar;"
     "CALL run_clustering(table => 't', order => 'n')",
     2},
    {"read_rows_stop_matching", kUpdateFromFebruary, "UPDATE t SET n = 500 WHERE month = 'feb'", 2},
    {"read_row_is_deleted", kUpdateFromFebruary, "DELETE FROM t WHERE id = 3", 2},
    {"read_rows_are_clustered_and_deleted", kUpdateFromFebruary,
     "SET hoodie.clustering.plan.strategy.partition.selected = feb;"
     "CALL run_clustering(table => 't', order => 'n'); DELETE FROM t WHERE month = 'feb'",
     2},
    {"read_row_moves", kUpdateFromFebruary,
     "MERGE INTO t USING (SELECT 3 AS id) s ON t.id = s.id "
     "WHEN MATCHED THEN UPDATE SET month = 'mar'",
     2},
    {"read_partition_is_overwritten", kUpdateFromFebruary,
     "INSERT OVERWRITE t PARTITION (month = 'feb') VALUES (9, 500)", 2},
    {"read_partition_is_dropped", kUpdateFromFebruary,
     "ALTER TABLE t DROP PARTITION (month = 'feb')", 2},
    {"not_matched_key_arrives", kMergeTwoKeys, kAddToMarch, 2},
    {"not_matched_by_source",
     "MERGE INTO t USING (SELECT 3 AS id) s ON t.id = s.id WHEN NOT MATCHED BY SOURCE THEN DELETE",
     "INSERT INTO t VALUES (9, 90, 'apr')", 2},
    {"self_join",
     "INSERT INTO t SELECT a.id * 100 + b.id, 0, 'may' FROM t a JOIN t b ON a.n < b.n "
     "WHERE a.month = 'jan' AND b.month = 'mar'",
     kAddToMarch, 2},
    {"meta_column", "DELETE FROM t WHERE id = 1 OR _hoodie_record_key = '9'", kAddToMarch, 2},
    {"changes_since",
     "UPDATE t SET n = (SELECT count(*) FROM hudi_table_changes('t', 'latest_state', 'earliest')) "
     "WHERE month = 'jan'",
     kAddToMarch, 2},
    {"timeline",
     "UPDATE t SET n = (SELECT count(*) FROM hudi_query_timeline('t') WHERE State = 'COMPLETED') "
     "WHERE month = 'jan'",
     kAddToMarch, 2},
    {"second_path",
     "MERGE INTO t USING (SELECT max(n) AS n FROM hudi.`{warehouse}/link`) s ON t.month = 'jan' "
     "WHEN MATCHED THEN UPDATE SET n = s.n",
     kAddToMarch, 2},
    {"new_column", kUpdateJanuary, "ALTER TABLE t ADD COLUMNS (note STRING)", 2},
});

class SqlRace : public testing::TestWithParam<std::tuple<Shape, size_t>> {
 protected:
  // The table's rows after the other writer and the statement, which either overlap or do not.
  Lines Outcome(bool overlaps) {
    const auto& [shape, index] = GetParam();
    const Race& race = kRaces[index];
    const TempFolder folder;
    const std::string warehouse = folder / "warehouse";
    FakeHost machine;
    SqlProcess process(warehouse, machine);
    Must(process.Run(fmt::format(
        "CREATE TABLE t (id INT, n LONG, month STRING) USING hudi PARTITIONED BY (month) "
        "TBLPROPERTIES (type = '{}', primaryKey = 'id', 'hoodie.write.table.version' = '{}'{});"
        "INSERT INTO t VALUES (1, 10, 'jan'), (2, 20, 'jan'), (3, 30, 'feb'), (4, 40, 'feb')",
        shape.type == TableType::kCopyOnWrite ? "cow" : "mor", shape.version, race.properties)));
    const std::string statement =
        fmt::format(fmt::runtime(race.statement), fmt::arg("first", process.last_write->instant),
                    fmt::arg("warehouse", warehouse));
    Must(process.Run("INSERT INTO t VALUES (5, 50, 'mar')"));
    const sql::TableEntry entry = process.session.warehouse().Get({{"t"}});
    std::filesystem::create_directory_symlink(entry.location, warehouse + "/link");

    const auto meanwhile = [&] { Must(SqlProcess(warehouse, machine).Run(race.meanwhile)); };
    overlaps ? process.storage->Before(FaultyStorage::Call("Close"), meanwhile) : meanwhile();
    Must(process.Run(statement));
    EXPECT_EQ(process.last_write->attempts, overlaps ? race.attempts : 1);
    return Must(SortedLines(process.session.OpenForReading(entry).handle->AsTable()));
  }
};

TEST_P(SqlRace, EndsAsIfTheOtherWriterHadGoneFirst) { EXPECT_EQ(Outcome(true), Outcome(false)); }

std::vector<std::tuple<Shape, size_t>> RaceCases() {
  std::vector<std::tuple<Shape, size_t>> cases;
  for (size_t i = 0; i < kRaces.size(); ++i) {
    cases.insert(cases.end(), {{kCow9, i}, {kMor9, i}});
    // There, no statistics rule out a log.
    if (IsLongRun() && kRaces[i].name != std::string("outside_the_statistics")) {
      cases.emplace_back(kMor6, i);
    }
  }
  return cases;
}

INSTANTIATE_TEST_SUITE_P(Races, SqlRace, testing::ValuesIn(RaceCases()), [](const auto& info) {
  return testing::PrintToString(std::get<0>(info.param)) + "_" +
         kRaces[std::get<1>(info.param)].name;
});

}  // namespace
}  // namespace parka::test
