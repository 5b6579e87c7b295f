import json
import os
import pty

import pytest

COUNTERS = (
    "CREATE TABLE t (id INT, n INT) USING hudi TBLPROPERTIES (primaryKey = 'id', type = '{}')"
)


def sql(parka, text, *flags):
    lines = parka("sql", "-e", text, "--format", "jsonl", *flags).splitlines()
    return [list(json.loads(line).values()) for line in lines]


def test_the_warehouse_remembers_tables_and_their_settings(parka):
    policy = "primaryKey = 'id', hoodie.datasource.insert.dup.policy = 'drop'"
    create = f"CREATE TABLE t (id INT, v INT) USING hudi LOCATION 'far' TBLPROPERTIES ({policy})"
    for statement in (create, "INSERT INTO t VALUES (1, 1)", "INSERT INTO t VALUES (1, 2)"):
        sql(parka, statement, "--warehouse", "w")
    [[text]] = sql(parka, "SHOW CREATE TABLE t; DROP TABLE t", "--warehouse", "w")
    assert parka.rows("far") == [{"id": 1, "v": 1}]
    assert sql(parka, f"{text}; INSERT INTO t VALUES (1, 3); SELECT v FROM t") == [[1]]
    contradiction = "CREATE TABLE u USING hudi LOCATION 'far' OPTIONS (primaryKey 'v')"
    assert "but the table has 'id'" in parka("sql", "-e", contradiction, code=1)
    sql(parka, "DROP TABLE t PURGE")
    assert not (parka.folder / "far").exists()


def test_tables_of_other_commands_and_plain_files(parka, trips):
    rows = parka.rows(trips)
    parka("read", trips, "-o", "plain.parquet")
    view = "CREATE TEMP VIEW v USING csv OPTIONS (path 'examples/trips.csv', header true)"
    sources = "trips a JOIN hudi.`trips` b USING (id) JOIN parquet.`plain.parquet` c USING (id)"
    query = f"SELECT count(DISTINCT id) FROM {sources} JOIN v USING (id) JOIN v w USING (id)"
    assert sql(parka, f"{view}; {query}") == [[len(rows)]]
    assert "is a table" in parka("sql", "-e", "SELECT * FROM parquet.`trips`", code=1)
    assert "only DROP TABLE ... PURGE" in parka("sql", "-e", "DROP TABLE trips", code=1)
    assert parka.rows(trips) == rows


def test_a_script_stops_at_its_first_error(parka):
    printed = parka("sql", "--format", "csv", stdin="SELECT 1 AS a;\n SELEC 2;\nSELECT 3", code=1)
    assert printed == "a\n1\nparka: line 2, column 2: expected a statement, not 'SELEC'\n"
    assert "cannot read none.sql" in parka("sql", "-f", "none.sql", code=1)
    assert "nested too deeply" in parka("sql", "-e", "SELECT " + "(" * 5000, code=1)


def test_a_late_error_commits_nothing(parka):
    sql(parka, COUNTERS.format("cow"))
    late = "INSERT INTO t SELECT id, 1 / (id - 400000) FROM range(400001)"
    assert "division by zero" in parka("sql", "-e", late, code=1)
    assert parka.rows("t") == []


def test_an_error_on_another_thread_names_its_cause(parka):
    late = "SELECT 1 / (id - 900000) FROM (SELECT id FROM range(1000000) GROUP BY id)"
    # Which thread meets the row is chance.
    for _ in range(8):
        printed = parka("sql", "-e", late, "--threads", "8", "--format", "csv", code=1)
        assert printed.splitlines()[-1] == "parka: line 1, column 1: division by zero"


def test_the_shell_takes_several_lines_and_keeps_a_history(parka):
    ours, theirs = pty.openpty()
    home = os.environ | {"HOME": str(parka.folder)}
    shell = parka.start("sql", "--format", "csv", stdin=theirs, env=home)
    os.write(ours, b"SELECT nope;\nSELECT 'a;'\n  || 'b' AS joined;\nexit\n")
    out, err = shell.communicate(timeout=300)
    os.close(ours)
    os.close(theirs)
    assert shell.returncode == 0
    assert "there is no column nope" in err
    assert "joined\na;b\n" in out
    assert "joined" in (parka.folder / ".parka_history").read_text()


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_racing_increments_lose_nothing(parka, table_type):
    sql(parka, COUNTERS.format(table_type))
    merge = (
        "MERGE INTO t USING (SELECT 1 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE "
        "SET n = n + 1 WHEN NOT MATCHED THEN INSERT (id, n) VALUES (id, 1);"
    )
    writers = [parka.start("sql", "-e", (merge + "UPDATE t SET n = n + 1;") * 4) for _ in range(3)]
    for writer in writers:
        printed = writer.communicate(timeout=300)
        assert writer.returncode == 0, printed
    assert parka.rows("t") == [{"id": 1, "n": 24}]


def test_a_large_merge_of_unique_rows(parka):
    script = f"""{COUNTERS.format("cow")}; INSERT INTO t SELECT id, 1 FROM range(200000);
        MERGE INTO t USING range(200000) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = n + 1;
        SELECT count(*), count(DISTINCT id), sum(n) FROM t"""
    assert sql(parka, script, "--memory", "128M") == [[200_000, 200_000, 400_000]]


@pytest.mark.parametrize("version", [9, 6])
def test_history_and_procedures(parka, version):
    shape = f"type = 'mor', hoodie.table.cdc.enabled = true, hoodie.write.table.version = {version}"
    commits = sql(
        parka,
        f"""CREATE TABLE t (id INT, n INT) USING hudi OPTIONS (primaryKey = 'id', {shape});
        INSERT INTO t VALUES (1, 1), (2, 1); UPDATE t SET n = 2 WHERE id = 1;
        CALL show_commits(table => 't')""",
    )
    (second, *_), (first, completed, *_) = commits
    since = completed if version == 9 else first
    assert sql(
        parka,
        f"""SELECT sum(n) FROM t TIMESTAMP AS OF '{first}';
        SELECT sum(n) FROM hudi_query('t', 'read_optimized');
        SELECT id FROM hudi_table_changes('t', 'latest_state', '{since}');
        SELECT op, get_json_object(before, '$.n') FROM hudi_table_changes('./t', 'cdc', '{since}');
        SELECT max(Timestamp), min(State) FROM hudi_query_timeline('t');
        SELECT Log_File_Count FROM hudi_filesystem_view('t');
        CALL rollback_to_instant('t', '{second}'); SELECT sum(n) FROM t;
        CALL create_savepoint('t'); CALL show_savepoints('t'); DELETE FROM t;
        CALL rollback_to_savepoint('t'); CALL delete_savepoint('t'); SELECT sum(n) FROM t""",
    ) == [
        *([2], [2], [1], ["u", "1"], [second, "COMPLETED"], [1], [True], [2]),
        *([True], [first], [True], [True], [2]),
    ]

    scheduled, compacted, optimized, clustered, cleaned = sql(
        parka,
        """UPDATE t SET n = 5; CALL run_compaction(op => 'schedule', table => 't');
        CALL run_compaction('run', 't'); SELECT sum(n) FROM hudi_query('t', 'read_optimized');
        CALL run_clustering(table => 't', order => 'n');
        CALL run_clean(table => 't', clean_policy => 'KEEP_LATEST_FILE_VERSIONS',
            file_versions_retained => 1)""",
    )
    assert (scheduled[2], compacted, optimized) == (
        "REQUESTED",
        [scheduled[0], 1, "COMPLETED"],
        [10],
    )
    assert clustered[2] == "COMPLETED"
    assert cleaned[1] > 0
    parka("verify", "t")


def test_a_view_outlives_its_session_and_a_job_writes_no_parquet_table(parka):
    def sql(text, *flags):
        process = parka.start("sql", "--warehouse", "lake", "--format", "jsonl", "-e", text, *flags)
        return process.communicate()

    sql("CREATE TABLE p USING parquet AS SELECT 1 AS n; CREATE VIEW v AS SELECT sum(n) AS s FROM p")
    _, err = sql("INSERT INTO p VALUES (2)", "--job", "nightly", "--run", "1")
    assert "writing a Parquet table in a job's run is not supported" in err
    assert sql("SELECT * FROM v")[0] == '{"s":1}\n'


def test_files_give_their_names_and_a_parquet_table_types_its_folders(parka):
    parka.file("a b.csv", "n\n1\n")
    parka.file("c.csv", "n\n2\n")
    flags = ("sql", "--warehouse", "lake", "--format", "jsonl")
    script = """
        CREATE TEMPORARY VIEW texts USING csv OPTIONS (path '*.csv', inferSchema 'false');
        CREATE TABLE part USING parquet LOCATION 'rows/month=01' AS
        SELECT *, substring_index(input_file_name(), '/', -1) AS file FROM texts;
        CREATE TABLE whole (n STRING, file STRING, month STRING) USING parquet
        PARTITIONED BY (month) LOCATION 'rows';
        SELECT * FROM whole ORDER BY n"""
    out, err = parka.start(*flags, "-e", script).communicate()
    assert out.splitlines() == [
        '{"n":"1","file":"a%20b.csv","month":"01"}',
        '{"n":"2","file":"c.csv","month":"01"}',
    ], err
