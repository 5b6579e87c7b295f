"""What the scripts of tests/sql cannot compare: it needs paths, instants or both engines."""

import json

import pytest
from cases import cases
from spark_hudi import HudiError

newest = cases(types=("cow",), versions=(9,))


@pytest.fixture
def ours(parka, tmp_path):
    """Runs SQL on parka, and gives the rows of its last query."""

    def run(script):
        out = parka.run("sql", "--warehouse", tmp_path, "--format", "jsonl", "-e", script)
        return [list(json.loads(line).values()) for line in out.splitlines()]

    return run


@pytest.fixture
def theirs(spark):
    yield lambda statement: spark.session.sql(statement, {}, True)
    for table in spark.session.sql("SHOW TABLES", {}):
        spark.session.sql(f"DROP TABLE {table['tableName']}", {})


@newest
def test_hudi_reads_and_writes_a_replaced_table(case, ours, theirs, tmp_path):
    replace = "CREATE OR REPLACE TABLE r USING hudi TBLPROPERTIES (primaryKey = 'id') AS SELECT "
    with pytest.raises(HudiError, match="does not support REPLACE TABLE"):
        theirs(replace + "1 AS id")
    register = f"CREATE TABLE r USING hudi LOCATION '{tmp_path / 'r'}'"

    ours(f"{replace} 1 AS id, 'a' AS v; {replace} 2 AS id, 'b' AS v")
    theirs(register)
    assert theirs("SELECT id, v FROM r") == [[2, "b"]]
    theirs("DROP TABLE r")

    ours(replace + "id + 1 AS id, 7 AS n FROM r")
    theirs(register)
    theirs("INSERT INTO r VALUES (4, 8)")
    query = "SELECT id, n FROM r ORDER BY id"
    assert theirs(query) == ours(query) == [[3, 7], [4, 8]]


@newest
def test_system_time(case, ours, theirs, tmp_path):
    ours(
        "CREATE TABLE t USING hudi TBLPROPERTIES (primaryKey = 'id') AS SELECT 1 AS id, 1 AS n;"
        "UPDATE t SET n = 2; UPDATE t SET n = 3"
    )
    theirs(f"CREATE TABLE t USING hudi LOCATION '{tmp_path / 't'}'")
    instants = sorted(row[0] for row in ours("CALL show_commits(table => 't')"))
    assert len(instants) == 3
    for n, instant in enumerate(instants, 1):
        query = f"SELECT n FROM t SYSTEM_TIME AS OF '{instant}'"
        assert theirs(query) == ours(query) == [[n]]


@newest
def test_parquet_tables_of_the_other_engine(case, ours, theirs, tmp_path):
    columns = "(a INT, m DECIMAL(5,2), at TIMESTAMP, l ARRAY<STRING>, k STRING)"
    rows = (
        "VALUES (1, 1.5, TIMESTAMP '2024-01-01 10:00:00', array('x', NULL), '01'),"
        "(2, NULL, NULL, NULL, 'b c:d'), (3, NULL, NULL, array(), NULL)"
    )
    query = "SELECT a, string(m), string(at), l, k, input_file_name() FROM {} ORDER BY a"

    parts = f"CREATE TABLE parts {columns} USING parquet PARTITIONED BY (k) LOCATION '{tmp_path}/p'"
    theirs(parts)
    theirs(f"INSERT INTO parts {rows}")
    ours(parts)
    assert [row[4] for row in ours(query.format("parts"))] == ["01", "b c:d", None]
    assert ours(query.format("parts")) == theirs(query.format("parts"))

    ours("CREATE TABLE copy LIKE parts USING hudi")
    ours("INSERT INTO copy SELECT * FROM parts WHERE a = 1")
    assert ours("SHOW PARTITIONS copy") == [["k=01"]]

    ours(f"CREATE TABLE flat {columns} USING parquet; INSERT INTO flat {rows}")
    theirs(f"CREATE TABLE flat USING parquet LOCATION '{tmp_path}/flat'")
    assert ours(query.format("flat")) == theirs(query.format("flat"))
    assert len(ours(query.format("flat"))) == 3
