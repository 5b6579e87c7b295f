"""What the scripts of tests/sql cannot show: files, pipes, flags, limits and signals."""

import json
import signal
import tarfile
import time
from pathlib import Path

import pytest

TYPES = pytest.mark.parametrize("kind", ["cow", "mor"])


def query(parka, script, *flags, **options):
    words = ("-e", script) if len(script) < 10_000 else ("-f", parka.file("long.sql", script))
    lines = parka("sql", *words, "--format", "jsonl", *flags, **options).splitlines()
    return [list(json.loads(line).values()) for line in lines]


def create(columns, kind, more=""):
    properties = f"type='{kind}', primaryKey='id'{more}"
    return f"CREATE TABLE t ({columns}) USING hudi TBLPROPERTIES ({properties});"


def test_variables_come_from_flags(parka):
    flags = ("--hivevar", "a=1", "--define", "b='x=y'", "-d", "c=${a}0")
    assert query(parka, "SELECT ${a}, ${hivevar:b}, ${c}", *flags) == [[1, "x=y", 10]]
    assert "refers to itself" in parka("sql", "-d", "a=${a}", "-e", "SELECT ${a}", code=1)
    off = "SET spark.sql.variable.substitute=false;"
    assert query(parka, off + "SELECT regexp_replace('a', '(?<n>a)', '${n}${n}')") == [["aa"]]


def test_a_read_optimized_declaration_reads_base_files(parka):
    script = create("id INT, n INT", "mor") + "INSERT INTO t VALUES (1, 1); UPDATE t SET n = 2;"
    script += "CREATE TABLE ro USING hudi OPTIONS (hoodie.query.as.ro.table='true') LOCATION 't'"
    parka("sql", "-e", script)
    assert query(parka, "SELECT n FROM ro; SELECT n FROM t") == [[1], [2]]
    assert query(parka, "SET hoodie.datasource.query.type=read_optimized; SELECT n FROM t") == [[1]]
    assert "without its logs" in parka("sql", "-e", "UPDATE ro SET n = n + 1", code=1)
    incremental = "SET hoodie.datasource.query.type=incremental; SELECT n FROM t"
    assert "hudi_table_changes" in parka("sql", "-e", incremental, code=1)


@TYPES
@pytest.mark.parametrize("ordering", ["", ", preCombineField='id'"])
def test_fields_in_another_order_match_by_name_or_are_refused(parka, kind, ordering):
    name = "STRUCT<first: STRING, last: STRING>"
    given = "named_struct('last', 'L', 'FIRST', 'F')"
    source = f"(SELECT 1 AS id, {given} AS s, array({given}) AS a, map('k', {given}) AS m) n"
    parka(
        "sql",
        "-e",
        create(f"id INT, s {name}, a ARRAY<{name}>, m MAP<STRING, {name}>", kind, ordering),
    )
    for statement in (
        f"MERGE INTO t USING {source} ON t.id = n.id WHEN MATCHED THEN UPDATE SET * "
        "WHEN NOT MATCHED THEN INSERT *",
        f"MERGE INTO t USING {source} ON t.id = n.id WHEN MATCHED THEN UPDATE SET *",
        f"UPDATE t SET s = {given}, a = array({given}), m = map('k', {given})",
        f"INSERT INTO t VALUES (1, {given}, NULL, NULL)",
        f"INSERT INTO t (id, a) SELECT id, a FROM {source}",
        f"INSERT INTO t SELECT id, s, array(struct('x', 'y')) AS a, m FROM {source}",
    ):
        assert "in another order" in parka("sql", "-e", statement, code=1)
    ordered = "named_struct('first', 'F', 'last', 'L')"
    for mixed in (
        f"INSERT INTO t VALUES (1, {ordered}, NULL, NULL), (2, {given}, NULL, NULL)",
        f"SELECT {ordered} UNION ALL SELECT {given}",
        f"SELECT array({ordered}, {given})",
    ):
        assert "have no common type" in parka("sql", "-e", mixed, code=1)
    check = "SELECT s.first, a[0].first, m['k'].last FROM t"
    assert query(parka, f"INSERT INTO t SELECT * FROM {source}; {check}") == [["F", "F", "L"]]
    by_position = f"UPDATE t SET s = CAST({given} AS {name})"
    assert query(parka, f"{by_position}; {check}") == [["L", "F", "L"]]


@TYPES
def test_a_pipe_is_read_once(parka, kind):
    script = create("id INT, n INT", kind) + "INSERT INTO t VALUES (1, 1);"
    script += """MERGE INTO t USING csv.`/dev/stdin` s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
        SELECT sum(t.n) AS a, sum(s.n) AS b FROM t JOIN csv.`/dev/stdin` s USING (id)"""
    assert query(parka, script, stdin="id,n\n1,10\n2,20\n") == [[30, 30]]


@TYPES
def test_indexes_and_change_data_follow_one_of_two_rows_with_a_key(parka, kind):
    more = ", hoodie.table.cdc.enabled='true', hoodie.metadata.record.index.enable='true'"
    script = create("id INT, name STRING", kind, more)
    parka("sql", "-e", script + "INSERT INTO t VALUES (1, 'a'), (1, 'b'), (2, 'c')")
    parka("sql", "-e", "DELETE FROM t WHERE name = 'b'")
    assert query(parka, "SELECT name FROM t WHERE id = 1") == [["a"]]
    changes = "hudi_table_changes('t', 'cdc', 'earliest') WHERE op <> 'i'"
    assert query(parka, f"SELECT op, get_json_object(before, '$.name') FROM {changes}") == [
        ["d", "b"]
    ]
    parka("verify", "t")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("csv", "id,at\n1,2024-01-31 09:30:00\n2,2024-01-31T00:30:00Z\n"),
        ("json", '{"id":1,"at":"2024-01-31 09:30:00"}\n{"id":2,"at":"2024-01-31T00:30:00Z"}\n'),
    ],
    ids=["csv", "json"],
)
def test_times_without_an_offset_are_in_the_sessions_zone(parka, name, text):
    file = parka.file(f"a.{name}", text)
    script = f"SET TIME ZONE 'Asia/Tokyo'; SELECT string(timestamp(at)) FROM {name}.`{file}`"
    assert query(parka, script) == [["2024-01-31 09:30:00"]] * 2


def test_time_travel_is_in_the_sessions_zone(parka):
    parka("sql", "-e", create("id INT", "cow") + "INSERT INTO t VALUES (1)")
    zone = "SET TIME ZONE 'America/Denver';"
    ((now,),) = query(parka, zone + "SELECT string(current_timestamp)")
    parka("sql", "-e", "INSERT INTO t VALUES (2)")
    assert query(parka, f"{zone} SELECT id FROM t TIMESTAMP AS OF '{now}'") == [[1]]


def test_a_call_never_fails_on_values_that_are_ruled_out(parka):
    # The column is stored as a dictionary, on which DuckDB would like to call it just once.
    rows = "SELECT if(id % 2 = 0, '2024-01-31', 'x') AS s FROM range(50000)"
    parka("sql", "-e", rows, "-o", "a.parquet")
    for call in ("date(s)", "to_date(s, 'yyyy-MM-dd')"):
        filtered = f"SELECT count({call}) FROM parquet.`a.parquet` WHERE s <> 'x'"
        chosen = f"SELECT count(if(s = 'x', NULL, {call})) FROM parquet.`a.parquet`"
        assert query(parka, f"{filtered}; {chosen}") == [[25000], [25000]]


def test_nested_calls_see_an_outer_querys_columns(parka):
    inner = "SELECT max(j) FROM VALUES (1), (2) u(j) WHERE pmod(pmod(pmod(j, 7), 7), k + 5) = k"
    assert query(parka, f"SELECT ({inner}) FROM VALUES (2) t(k)") == [[2]]


def peak_mebibytes(parka, *words):
    return parka.with_peak(*words, "--memory", "128M")


@pytest.mark.parametrize(
    ("tested", "item"),
    [("id", "{}"), ("string(id)", "'{}'"), ("id", "{}.0"), ("(id, n)", "({}, 0)")],
)
def test_a_long_list_fits_the_memory_limit(parka, tested, item):
    rows = "INSERT INTO t SELECT id * 10000 AS id, 0 AS n FROM range(4)"
    parka("sql", "-e", create("id LONG, n INT", "cow") + rows)
    values = ", ".join(item.format(n + 1) for n in range(50_000 if "," in item else 100_000))
    script = parka.file("in.sql", f"SELECT count(*) AS n FROM t WHERE {tested} IN ({values})")
    out, peak = peak_mebibytes(parka, "sql", "-f", script, "--format", "csv")
    assert out.split() == ["n", "3"]
    assert peak < 416


def test_long_lists_keep_their_types_and_nulls(parka):
    rows = [f"({n}, 'a{n}', {n}.5, DATE '2024-01-31', X'41', NULL)" for n in range(2000)]
    rows.append("(3000000000, NULL, 0.125, NULL, NULL, CAST('1' AS BYTE))")
    items = "typeof(max(col1)), count(col2), string(sum(col3)), string(min(col4)), "
    items += "hex(min(col5)), sum(col6)"
    assert query(parka, f"SELECT {items} FROM VALUES {', '.join(rows)}") == [
        ["bigint", 2000, "2000000.125", "2024-01-31", "41", 1]
    ]
    values = ", ".join(map(str, range(2000)))
    tests = (
        f"5 IN ({values}), -1 IN ({values}), -1 NOT IN ({values}, NULL), int(NULL) IN ({values})"
    )
    assert query(parka, f"SELECT {tests}") == [[True, False, None, None]]


def test_a_long_predicate_of_a_read_fits_the_memory_limit(parka, trips):
    # One argument holds at most 128 KiB.
    values = ",".join(str(n % 10) for n in range(60_000))
    out, peak = peak_mebibytes(
        parka, "read", trips, "--where", f"fare NOT IN ({values})", "--format", "csv"
    )
    assert out == parka(
        "read", trips, "--where", "fare NOT IN (0,1,2,3,4,5,6,7,8,9)", "--format", "csv"
    )
    assert peak < 416


@pytest.mark.parametrize(
    ("form", "start", "answer"),
    [
        ("round({} * 1.1, 2)", "1D", 17.58),
        ("abs(pmod({}, 7) / 1)", "8", 1.0),
        ("nullif({}, 0)", "1", 1),
        ("int(string({}))", "1", 1),
        ("CASE {} WHEN 1 THEN 2 WHEN 2 THEN 3 ELSE 1 END", "1", 1),
        ("int({} BETWEEN 1 AND 2)", "1", 1),
        ("split_part({}, ',', 1)", "'a'", "a"),
        ("slice({}, 1, 2)", "array(1)", [1]),
        ("from_json(to_json({}), 'a INT')", "named_struct('a', 1)", {"a": 1}),
    ],
)
def test_nested_calls_grow_linearly(parka, form, start, answer):
    text = "x"
    for _ in range(30 if form.count("(") < 2 else 15):
        text = form.format(text)
    assert query(parka, f"SELECT {text} FROM VALUES ({start}), ({start}) v(x) LIMIT 1") == [
        [answer]
    ]


def test_statements_past_the_limits_are_refused(parka):
    doubling = ", ".join(f"c{n} + c{n} AS c{n + 1}" for n in range(40))
    assert "too complex" in parka(
        "sql", "-e", f"SELECT 1 AS c0, {doubling}", "--memory", "1G", code=1
    )
    script = parka.file("long.sql", f"SELECT 1 IN ({'1,' * 400_000}1)")
    assert "--memory" in parka("sql", "-f", script, "--memory", "128M", code=1)
    hungry = "SELECT size(collect_list(repeat(string(id), 100))) FROM range(5000000)"
    assert "pass a higher --memory" in parka("sql", "-e", hungry, "--memory", "128M", code=1)


@pytest.mark.parametrize(
    "endless",
    [
        "SELECT sum(hash(id)) FROM range(1000000000000)",
        "SELECT count(*) FROM range(100000000) WHERE repeat('a', 20) || id RLIKE '(a+)+$'",
        "SELECT 1 FROM range(9) WHERE " + " OR ".join(f"id = {n}" for n in range(30_000)),
    ],
    ids=["running", "matching", "planning"],
)
def test_sigterm_ends_a_query(parka, endless):
    script = parka.file("long.sql", f"SELECT 1; {endless}")
    process = parka.start("sql", "--json", "--memory", "2G", "-f", script)
    process.stderr.readline()
    time.sleep(0.3)
    process.send_signal(signal.SIGTERM)
    assert "interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 1


def test_a_released_warehouse_goes_on_working(parka):
    """The archive holds what commit 7fb6c68 made of the released_warehouse.txt within it."""
    with tarfile.open(Path(__file__).with_name("released_warehouse.tar.xz")) as archive:
        archive.extractall(parka.folder, filter="data")

    def run(script):
        return query(parka, script, "--warehouse", "lake")

    assert run("SELECT id, fare, string(at), city FROM shop.trips ORDER BY id") == [
        [1, 11.5, "2024-01-31 09:30:00", "ely"],
        [2, 20.0, "2024-02-29 00:00:00", "rye"],
    ]
    assert ["id", "int", "the key"] in run("DESCRIBE shop.trips")
    # Its properties make INSERT INTO an upsert.
    run("INSERT INTO shop.trips VALUES (2, 25, TIMESTAMP '2024-03-01', 'rye')")
    assert run("SELECT count(*), max(fare) FROM shop.trips") == [[2, 25.0]]
    assert run("DELETE FROM notes WHERE note = 'a'; SELECT note FROM notes") == [["b"]]
    parka("verify", "lake/shop.db/trips")
    run("DROP TABLE notes")
    assert not (parka.folder / "lake/notes").exists()
