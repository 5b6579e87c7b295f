"""The retry of a script that copies rows and then removes them removes no others."""

import time

import pytest
from test_ingest import SHORT_HISTORY
from test_job_drops import fill, sql
from test_job_runs import FAILURE, attempt, ids_of, is_finished, run, watermark

COPY = "INSERT INTO old SELECT id FROM t WHERE p = '${p}'"
BY_CONDITION = [
    "DELETE FROM t WHERE p = '${p}'",
    "ALTER TABLE t DROP PARTITION (p = '${p}')",
    "TRUNCATE TABLE t PARTITION (p = '${p}')",
    "INSERT OVERWRITE t PARTITION (p = '${p}') SELECT id, 0 FROM old WHERE false",
    "UPDATE t SET v = 1 WHERE p = '${p}'; DELETE FROM t WHERE v = 1",
]
BY_TABLE = [
    "TRUNCATE TABLE t; INSERT INTO t VALUES (9, 0, '${p}')",
    "INSERT OVERWRITE t SELECT id, v, p FROM t WHERE p <> '${p}'",
    "MERGE INTO t USING old ON t.id = old.id WHEN MATCHED THEN DELETE",
    "MERGE INTO t USING (SELECT id FROM t) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = 1",
]


def make(parka, *words):
    rows = parka.file("t.csv", "id,v,p\n1,0,a\n2,0,b\n")
    parka("insert", "t", rows, "--key", "id", "--partition-by", "p", *words)
    fill(parka, "old")


def add(parka, number, partition, *words):
    parka("upsert", "t", parka.file("t.csv", f"id,v,p\n{number},0,{partition}\n"), *words)


def move(parka, *statements, p="a", words=(), code=0):
    return parka("sql", *run(1), *words, "-d", f"p={p}", "-e", ";".join(statements), code=code)


@pytest.mark.parametrize("removal", BY_CONDITION + BY_TABLE)
def test_other_values_and_late_rows_are_refused(parka, removal):
    make(parka, "--type", "mor")
    move(parka, COPY, FAILURE, removal, code=1)
    assert "but with other values" in move(parka, COPY, removal, p="b", code=1)
    add(parka, 3, "a")
    assert "rows that were not copied" in move(parka, COPY, removal, code=1)
    assert (ids_of(parka, "t"), ids_of(parka, "old")) == ([1, 2, 3], [1])


@pytest.mark.parametrize("removal", BY_CONDITION)
def test_late_rows_that_the_statement_spares_do_not_stop_it(parka, removal):
    make(parka)
    move(parka, COPY, FAILURE, removal, code=1)
    add(parka, 3, "b")
    move(parka, COPY, removal)
    assert (ids_of(parka, "t"), ids_of(parka, "old")) == ([2, 3], [1])


def test_a_table_that_chooses_the_rows_must_not_have_changed(parka):
    make(parka)
    fill(parka, "closed", 1)
    chosen = "FROM t WHERE id IN (SELECT id FROM closed)"
    script = (f"INSERT INTO old SELECT id {chosen}", f"DELETE {chosen}")
    move(parka, script[0], FAILURE, script[1], code=1)
    fill(parka, "closed", 2)
    assert "closed has been written since" in move(parka, *script, code=1)
    assert ids_of(parka, "t") == [1, 2]


def test_an_overwrite_with_staged_rows_loses_no_late_one(parka):
    make(parka)
    sql(parka, "CREATE VIEW seen AS SELECT id, v, p FROM t")
    script = (
        "CREATE TABLE s USING hudi AS SELECT * FROM seen",
        "INSERT OVERWRITE t SELECT id, v, p FROM s",
    )
    move(parka, script[0], FAILURE, script[1], code=1)
    add(parka, 3, "b")
    assert "t has been written since" in move(parka, *script, code=1)
    assert ids_of(parka, "t") == [1, 2, 3]


def test_a_table_that_nothing_was_copied_from_may_change(parka):
    make(parka)
    fill(parka, "status")
    move(parka, COPY, FAILURE, "UPDATE status SET id = 2", code=1)
    fill(parka, "status", 1)
    move(parka, COPY, "UPDATE status SET id = 2")
    assert ids_of(parka, "status") == [2]


def test_rows_that_came_before_the_copy_are_moved(parka):
    make(parka)
    before = "INSERT INTO old VALUES (0)"
    move(parka, before, FAILURE, COPY, BY_CONDITION[0], code=1)
    add(parka, 3, "a")
    move(parka, before, COPY, BY_CONDITION[0])
    assert (ids_of(parka, "t"), ids_of(parka, "old")) == ([2], [0, 1, 3])


@pytest.mark.parametrize("shape", [SHORT_HISTORY, ("-choodie.populate.meta.fields=false",)])
def test_a_late_row_is_seen_after_archival_and_without_meta_columns(parka, shape):
    make(parka, *shape)
    move(parka, COPY, FAILURE, BY_CONDITION[0], code=1)
    add(parka, 1, "a")
    for number in range(10, 18):
        add(parka, number, "b")
    assert "rows that were not copied" in move(parka, COPY, BY_CONDITION[0], code=1)
    assert 1 in ids_of(parka, "t")


def test_another_name_drops_no_table_that_was_not_copied(parka):
    for name, *numbers in [("in_a", 1), ("in_b", 2), ("old",)]:
        fill(parka, name, *numbers)
    script = ("INSERT INTO old SELECT id FROM in_${p}", "DROP TABLE in_${p}")
    move(parka, script[0], FAILURE, script[1], code=1)
    assert "but with other values" in move(parka, *script, p="b", code=1)
    move(parka, *script)
    assert (ids_of(parka, "in_b"), ids_of(parka, "old")) == ([2], [1])


def test_a_staging_table_is_dropped_after_the_watermark_has_moved(parka):
    make(parka)
    load = (
        "CREATE TABLE s USING hudi AS SELECT id FROM t WHERE p = '${p}'",
        "INSERT INTO old SELECT id FROM s",
    )
    move(parka, *load, FAILURE, "DROP TABLE s", words=("--watermark", "a"), code=1)
    move(parka, *load, "DROP TABLE s", p="b", words=("--watermark", "b"))
    assert (ids_of(parka, "old"), watermark(parka, "old")) == ([1], "a")
    assert is_finished(parka, "old") and not (parka.folder / "s").exists()


def test_a_reverted_copy_is_not_taken_for_made(parka):
    make(parka)
    sql(parka, "INSERT INTO old VALUES (0)")
    before = parka.json("show", "old", "latest")[0]["instant"]
    move(parka, COPY, FAILURE, BY_CONDITION[0], code=1)
    parka("revert", "old", "--to", before, "--yes")
    assert "old has been reverted since" in move(parka, COPY, BY_CONDITION[0], code=1)
    assert ids_of(parka, "t") == [1, 2]


@pytest.mark.parametrize("order", [1, -1])
def test_a_watermark_is_neither_left_out_nor_added(parka, order):
    make(parka)
    first, second = [("--watermark", "a"), ()][::order]
    move(parka, COPY, FAILURE, BY_CONDITION[0], words=first, code=1)
    assert "watermark" in move(parka, COPY, BY_CONDITION[0], words=second, code=1)
    assert ids_of(parka, "t") == [1, 2]


def test_a_syntax_error_comes_before_any_change(parka):
    fill(parka, "old")
    said = attempt(parka, "INSERT INTO old VALUES (1)", "\nINSRT INTO old VALUES (2)", code=1)
    assert "line 2" in said
    assert ids_of(parka, "old") == []


@pytest.mark.parametrize(
    ("bound", "mark"),
    [
        ("(SELECT max(id) FROM mark)", "INSERT OVERWRITE mark SELECT id FROM t"),
        ("(SELECT max(id) FROM mark)", "UPDATE mark SET id = (SELECT count(*) FROM t)"),
        ("(SELECT max(id) FROM mark)", "INSERT INTO mark VALUES (year(current_date()))"),
        ("0", "INSERT INTO mark SELECT coalesce(max(id), 0) FROM t"),
        ("0", "CREATE OR REPLACE TABLE mark USING hudi AS SELECT max(id) AS id FROM t"),
    ],
)
def test_a_watermark_in_a_table_passes_over_no_late_row(parka, bound, mark):
    make(parka)
    fill(parka, "mark", 0)
    copy = f"INSERT INTO old SELECT id FROM t WHERE id > {bound}"
    move(parka, copy, FAILURE, mark, code=1)
    add(parka, 3, "a")
    assert "could pass over rows" in move(parka, copy, mark, code=1)
    assert ids_of(parka, "mark") == [0]


def test_a_second_copy_may_read_a_source_that_has_grown(parka):
    make(parka)
    fill(parka, "other")
    second = COPY.replace("old", "other")
    move(parka, COPY, FAILURE, second, code=1)
    add(parka, 3, "b")
    move(parka, COPY, second)
    assert ids_of(parka, "other") == [1]


@pytest.mark.parametrize("kind", ["cow", "mor"])
@pytest.mark.parametrize("first", [COPY, "DELETE FROM old WHERE id IN (SELECT id FROM t)"])
def test_two_statements_see_the_same_rows_of_a_source(parka, first, kind):
    make(parka, "--type", kind)
    fill(parka, "other")
    second = COPY.replace("old", "other")
    move(parka, first, FAILURE, second, code=1)
    add(parka, 3, "a")
    assert "could see other rows" in move(parka, first, second, code=1)
    assert ids_of(parka, "other") == []
    move(parka, first, second, words=("-c", "parka.job.independent=true"))
    assert ids_of(parka, "other") == [1, 3]


def test_a_bound_that_was_stored_first_holds_for_the_retry(parka):
    make(parka)
    fill(parka, "mark", 0)
    bound = "UPDATE mark SET id = (SELECT max(id) FROM t)"
    copy = "INSERT INTO old SELECT id FROM t WHERE id <= (SELECT id FROM mark)"
    move(parka, bound, FAILURE, copy, code=1)
    add(parka, 3, "a")
    move(parka, bound, copy)
    assert ids_of(parka, "old") == [1, 2]


def test_files_are_read_again_only_where_no_watermark_follows(parka):
    make(parka)
    fill(parka, "other")
    fill(parka, "mark", 0)
    copy = "INSERT INTO {} SELECT id FROM csv.`t.csv` WHERE id > (SELECT max(id) FROM mark)"
    first, second = copy.format("old"), copy.format("other")
    attempt(parka, first, FAILURE, second, code=1)
    attempt(parka, first, second)
    assert ids_of(parka, "other") == [1, 2]
    rest = (second, "UPDATE mark SET id = (SELECT max(id) FROM other)")
    attempt(parka, first, FAILURE, *rest, number=2, code=1)
    assert "may have changed" in attempt(parka, first, *rest, number=2, code=1)


def test_the_clock_makes_a_retry_remove_no_more(parka):
    fill(parka, "old")
    sql(parka, "CREATE TABLE t (id int, due timestamp) USING hudi")
    due = "FROM t WHERE due < now()"
    script = (f"INSERT INTO old SELECT id {due}", f"DELETE {due}")
    sql(parka, "INSERT INTO t VALUES (1, TIMESTAMP '2000-01-01'), (2, now() + INTERVAL 3 SECONDS)")
    move(parka, script[0], FAILURE, script[1], code=1)
    if ids_of(parka, "old") != [1]:
        pytest.skip("the machine took 3 s to start the copy")
    time.sleep(3)
    assert "time has moved on" in move(parka, *script, code=1)
    assert ids_of(parka, "t") == [1, 2]


def test_a_table_is_the_same_through_a_link(parka):
    make(parka)
    (parka.folder / "link").symlink_to("t")
    copy = COPY.replace("FROM t", f"FROM hudi.`{parka.folder}/link`")
    move(parka, copy, FAILURE, BY_CONDITION[0], code=1)
    add(parka, 3, "a")
    assert "rows that were not copied" in move(parka, copy, BY_CONDITION[0], code=1)


def test_an_archived_revert_is_seen(parka):
    parka("insert", "old", parka.file("old.csv", "id\n0\n"), *SHORT_HISTORY)
    make(parka)
    before = parka.json("show", "old", "latest")[0]["instant"]
    move(parka, COPY, FAILURE, BY_CONDITION[0], code=1)
    parka("revert", "old", "--to", before, "--yes")
    revert = parka.json("show", "old", "latest")[0]["instant"]
    fill(parka, "old", *range(10, 18))
    assert parka.json("show", "old", revert)[0]["archived"]
    assert "old has been reverted since" in move(parka, COPY, BY_CONDITION[0], code=1)


@pytest.mark.parametrize(
    ("source", "mark", "cause"),
    [
        ("csv.`t.csv`", "(SELECT max(id) FROM csv.`t.csv`)", "files that an earlier try"),
        ("(SELECT * FROM t WHERE id < year(now()))", "year(now())", "time has moved on"),
    ],
)
def test_a_watermark_comes_from_no_source_whose_changes_are_unknown(parka, source, mark, cause):
    make(parka)
    fill(parka, "mark", 0)
    copy = f"INSERT INTO old SELECT id FROM {source} WHERE id > (SELECT max(id) FROM mark)"
    move(parka, copy, FAILURE, f"UPDATE mark SET id = {mark}", code=1)
    assert cause in move(parka, copy, f"UPDATE mark SET id = {mark}", code=1)
    assert ids_of(parka, "mark") == [0]
