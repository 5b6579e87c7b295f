"""A repeat of a run drops no table but the one that the run meant."""

import pytest
from test_ingest import SHORT_HISTORY, ids
from test_job_runs import (
    FAILURE,
    attempt,
    counters,
    ids_of,
    insert,
    is_finished,
    run,
    values,
    watermark,
)

CREATE = "CREATE TABLE IF NOT EXISTS {} (id int) USING hudi"
STAGED = (
    "DROP TABLE IF EXISTS s",
    "CREATE TABLE s USING hudi AS SELECT id FROM a",
    "INSERT INTO b SELECT id FROM s",
    "DROP TABLE s",
)


def sql(parka, *statements):
    return parka("sql", "-e", ";".join(statements))


def fill(parka, table, *numbers):
    sql(parka, CREATE.format(table), *(f"INSERT INTO {table} VALUES ({n})" for n in numbers))


@pytest.fixture(autouse=True)
def two_tables(parka):
    fill(parka, "a", 1)
    fill(parka, "b")


@pytest.mark.parametrize(
    "script",
    [
        STAGED,
        STAGED[1:],
        (*STAGED[:2], "SELECT * FROM s", *STAGED[2:]),
        (CREATE.format("s"), "INSERT INTO s SELECT * FROM a", *STAGED[2:]),
        ("CREATE OR REPLACE TABLE s USING hudi AS SELECT id FROM a", *STAGED[2:]),
        ("SET n = s", *(text.replace(" s", " ${n}") for text in STAGED)),
    ],
)
def test_a_finished_run_leaves_a_newer_table_alone(parka, script):
    for _ in range(2):
        attempt(parka, *script)
        assert not (parka.folder / "s").exists()
    assert is_finished(parka, "b")
    fill(parka, "s", 7)
    attempt(parka, *script)
    assert (ids_of(parka, "s"), ids_of(parka, "b")) == ([7], [1])


@pytest.mark.parametrize("rest", [(), (CREATE.format("a"),)])
def test_a_repeat_drops_no_rows_that_came_since(parka, rest):
    script = ("UPDATE a SET id = id + 1", "INSERT INTO b SELECT id FROM a", "DROP TABLE a", *rest)
    for _ in range(2):
        attempt(parka, *script)
    fill(parka, "a", 7)
    attempt(parka, *script)
    assert (ids_of(parka, "a"), ids_of(parka, "b")) == ([7], [2])


@pytest.mark.parametrize("is_archived", [False, True])
def test_an_unfinished_run_drops_no_rows_that_came_since(parka, is_archived):
    rest = ("INSERT INTO b VALUES (2)", "DROP TABLE a")
    attempt(parka, "INSERT INTO b SELECT id FROM a", FAILURE, *rest, code=1)
    fill(parka, "a", 7)
    for _ in range(8 * is_archived):
        parka("insert", "a", parka.file("none.csv", "id\n"), *run(_, "other"), *SHORT_HISTORY)
    said = attempt(parka, "INSERT INTO b SELECT id FROM a", *rest, code=1)
    assert "a has been written since an earlier try" in said
    assert (ids_of(parka, "a"), ids_of(parka, "b")) == ([1, 7], [1])


def test_a_parquet_table_is_dropped_once(parka):
    create = "CREATE TABLE p USING parquet AS SELECT {} id"
    script = ("INSERT INTO b SELECT id FROM p", "DROP TABLE p")
    sql(parka, create.format(3))
    attempt(parka, *script)
    sql(parka, create.format(4))
    attempt(parka, *script)
    attempt(parka, script[0], FAILURE, script[1], number=2, code=1)
    assert "may have been written" in attempt(parka, *script, number=2, code=1)
    assert "4" in sql(parka, "SELECT * FROM p")


def test_a_table_of_another_database_is_told_apart(parka):
    script = ("CREATE DATABASE IF NOT EXISTS d", "USE d", "DROP TABLE IF EXISTS a")
    script += ("INSERT INTO default.b SELECT id FROM default.a",)
    attempt(parka, *script)
    fill(parka, "d.a", 7)
    attempt(parka, *script)
    assert "7" in sql(parka, "SELECT * FROM d.a")
    assert "CASCADE in a job's run" in attempt(parka, "DROP DATABASE d CASCADE", number=2, code=1)


def test_an_old_run_leaves_the_table_of_a_newer_one(parka):
    def script(n, *rest):
        return "DROP TABLE IF EXISTS s", CREATE.format("s"), f"INSERT INTO s VALUES ({n})", *rest

    for n in (1, 2, 1):
        attempt(parka, *script(n, f"INSERT INTO b VALUES ({n})"), number=n)
    assert (ids_of(parka, "s"), ids_of(parka, "b")) == ([2], [1, 2])
    for n in (3, 4, 4):
        attempt(parka, *script(n), number=n)
    assert "holds run 4" in attempt(parka, *script(3), number=3, code=1)
    assert ids_of(parka, "s") == [4]


@pytest.mark.parametrize(
    "staging",
    [
        "CREATE OR REPLACE TABLE s USING hudi AS SELECT {} id",
        CREATE.format("s") + "; INSERT OVERWRITE s SELECT {} id",
        CREATE.format("s") + "; TRUNCATE TABLE s; INSERT INTO s SELECT {} id",
        CREATE.format("s") + "; DELETE FROM s; INSERT INTO s SELECT {} id",
        CREATE.format("s") + "; DELETE FROM s WHERE 1 = 1; INSERT INTO s SELECT {} id",
    ],
)
def test_a_retry_takes_no_rows_that_a_later_run_has_staged(parka, staging):
    attempt(parka, staging.format(1), FAILURE, STAGED[2], code=1)
    attempt(parka, staging.format(2), STAGED[2], number=2)
    assert "s has been written since" in attempt(parka, staging.format(1), STAGED[2], code=1)
    assert ids_of(parka, "b") == [2]


def test_a_retry_takes_no_rows_from_a_folder_that_a_later_run_has_filled(parka):
    def script(n, *middle):
        create = f"{CREATE.format('s')} LOCATION '{parka.folder}/elsewhere'"
        return create, f"INSERT OVERWRITE s SELECT {n} id", *middle, *STAGED[2:]

    attempt(parka, *script(1, FAILURE), code=1)
    for _ in range(2):
        attempt(parka, *script(2), number=2)
    assert "s has been dropped since" in attempt(parka, *script(1), code=1)
    assert ids_of(parka, "b") == [2]


def test_a_retry_empties_no_table_of_rows_that_came_since(parka):
    script = ("INSERT INTO b SELECT id FROM a", "TRUNCATE TABLE a")
    attempt(parka, script[0], FAILURE, script[1], code=1)
    fill(parka, "a", 7)
    assert "a has been written since" in attempt(parka, *script, code=1)


def test_a_staging_table_is_not_made_again_from_changed_rows(parka):
    moving = (*STAGED[:2], "DELETE FROM a")
    attempt(parka, *moving, FAILURE, *STAGED[2:], code=1)
    sql(parka, "DROP TABLE s")
    assert "s has been dropped since" in attempt(parka, *moving, *STAGED[2:], code=1)


def test_a_watermark_is_that_of_the_rows_that_were_staged(parka):
    def load(last, watermark, *middle, code=0):
        script = (STAGED[0], f"{STAGED[1]} WHERE id <= {last}", *middle, *STAGED[2:])
        return parka("sql", *run(1), "--watermark", watermark, "-e", ";".join(script), code=code)

    load(1, "1;more", FAILURE, code=1)
    fill(parka, "a", 2)
    assert "the watermark '1;more'" in load(1, "2", code=1)
    assert "with other values" in load(2, "1;more", code=1)
    load(1, "1;more")
    load(2, "2")
    assert (ids_of(parka, "b"), watermark(parka, "b")) == ([1], "1;more")


def test_an_old_run_replaces_no_newer_table(parka):
    replace = "CREATE OR REPLACE TABLE r USING hudi AS SELECT {}"
    attempt(parka, replace.format("1 id"))
    attempt(parka, replace.format("2 id, 0 v"), number=2)
    assert "holds run 2" in attempt(parka, replace.format("1 id"), code=1)
    script = ("INSERT INTO b VALUES (3)", replace.format("3 id"))
    attempt(parka, *script, number=3)
    sql(parka, replace.format("7 id, 0 v"))
    assert "r has been written since" in attempt(parka, *script, number=3, code=1)
    assert ids_of(parka, "r") == [7]


@pytest.mark.parametrize("order", [1, -1])
def test_an_old_run_leaves_a_view_as_it_is(parka, order):
    for n in (1, 2, 1):
        script = (f"CREATE OR REPLACE VIEW v AS SELECT {n * 11} id", f"INSERT INTO b VALUES ({n})")
        attempt(parka, *script[::order], number=n)
    assert "22" in sql(parka, "SELECT * FROM v")


def test_a_retry_defines_again_what_it_reads(parka):
    def script(n, *middle):
        (parka.folder / f"in{n}").mkdir(exist_ok=True)
        parka("sql", "-e", f"SELECT {n} id", "-o", f"in{n}/a.parquet")
        return (
            *(f"CREATE DATABASE d{n}", "DROP TABLE IF EXISTS raw"),
            f"CREATE TABLE raw USING parquet LOCATION '{parka.folder}/in{n}'",
            *(f"CREATE VIEW v{n} AS SELECT id FROM raw", "INSERT INTO a VALUES (0)", *middle),
            f"INSERT INTO b SELECT id FROM v{n}",
        )

    attempt(parka, *script(1, FAILURE), code=1)
    for n in (2, 1, 1, 2):
        attempt(parka, *script(n), number=n)
    assert ids_of(parka, "b") == [1, 2]


def test_a_repeat_makes_no_table_that_nothing_reads(parka):
    script = (*STAGED[1:], "DROP TABLE a", "SELECT count(*) FROM b")
    for _ in range(2):
        attempt(parka, *script)
    swap = ("CREATE TABLE s USING hudi AS SELECT id + 1 id FROM b", "DROP TABLE b")
    back = ("CREATE TABLE b USING hudi AS SELECT id FROM s", "DROP TABLE s")
    attempt(parka, *swap, FAILURE, *back, number=2, code=1)
    for _ in range(2):
        attempt(parka, *swap, *back, number=2)
    assert ids_of(parka, "b") == [2]


def test_a_retry_finishes_an_interrupted_drop(parka):
    attempt(parka, *STAGED[:3], FAILURE, STAGED[3], code=1)
    for name in (".hoodie/hoodie.properties", ".hoodie_partition_metadata"):
        (parka.folder / "s" / name).unlink()
    attempt(parka, *STAGED)
    assert not (parka.folder / "s").exists()
    assert is_finished(parka, "b")


def test_a_retry_makes_again_a_table_whose_creation_was_not_recorded(parka):
    before = ("INSERT INTO b VALUES (1)", STAGED[0])
    rest = ("CREATE TABLE s (id int) USING hudi", "INSERT INTO s VALUES (2)")
    attempt(parka, *before, FAILURE, *rest, code=1)
    fill(parka, "s")
    attempt(parka, *before, *rest)
    assert (ids_of(parka, "b"), ids_of(parka, "s")) == ([1], [2])


def test_a_table_whose_creation_was_interrupted_can_be_dropped(parka):
    entry = parka.folder / ".parka/default/a.properties"
    entry.unlink()
    assert "PURGE" in parka("sql", "-e", "DROP TABLE a", code=1)
    entry.with_suffix(".properties.begun").touch()
    sql(parka, "DROP TABLE a")
    assert not [*parka.folder.glob("a"), *entry.parent.glob("a.*")]


def test_a_drop_that_nothing_would_record_is_refused(parka):
    for script in [
        ("DROP TABLE a",),
        ("DROP TABLE a", CREATE.format("other")),
        ("UPDATE a SET id = 5", "DROP TABLE a"),
    ]:
        assert "no commit would record" in attempt(parka, *script, code=1)
    assert ids_of(parka, "a") == [1]
    attempt(parka, "CREATE TEMP VIEW a AS SELECT 1", "DROP TABLE a")
    attempt(parka, "DROP TABLE a", "CREATE TABLE a USING hudi AS SELECT 5 AS id")
    assert ids_of(parka, "a") == [5]


def test_a_refusal_comes_before_any_change(parka):
    first, second = "INSERT INTO a VALUES (2)", "INSERT INTO b VALUES (3)"
    attempt(parka, first, FAILURE, second, code=1)
    assert "another form" in attempt(parka, second, first, code=1)
    named = "SET n = {}; INSERT INTO ${{n}} VALUES (4)"
    attempt(parka, named.format("a"), FAILURE, named.format("b"), number=2, code=1)
    assert "another form" in attempt(parka, *map(named.format, "ba"), number=2, code=1)
    assert (ids_of(parka, "a"), ids_of(parka, "b")) == ([1, 2, 4], [])


def test_a_retry_of_another_form_drops_no_table_of_the_run(parka):
    counters(parka, "t")
    staging = ("DROP TABLE IF EXISTS staged", "CREATE TABLE staged USING hudi AS SELECT * FROM t")
    attempt(parka, *staging, "DELETE FROM t", "INSERT INTO t SELECT nope FROM staged", code=1)
    back = "INSERT INTO t SELECT id, v FROM staged"
    assert "another form" in attempt(parka, *staging, back, code=1)
    attempt(parka, *staging, "DELETE FROM t", back)
    assert values(parka) == [0, 0, 0]


def test_a_staging_table_outlives_the_retry(parka):
    insert(parka, 1, 2, words=("--key", "id"))
    script = """
        SET parka.job.name = j; SET parka.job.run = 1;
        DROP TABLE IF EXISTS staged;
        CREATE TABLE staged USING hudi AS SELECT * FROM t;
        DELETE FROM t;
        INSERT INTO t SELECT id + {}, p FROM staged"""
    parka("sql", "-e", script.format("nope"), code=1)
    for _ in range(2):
        parka("sql", "-e", script.format(10))
    assert ids(parka) == [11, 12]
    parka("sql", *run(2), "-e", "ALTER TABLE staged RENAME TO other", code=1)
    parka("sql", "-e", "SET parka.job.nam = j", code=1)
