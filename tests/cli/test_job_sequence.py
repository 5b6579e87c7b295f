"""A run neither copies again nor drops what a failed run of its job has left."""

import os

import pytest
from test_job_drops import CREATE, fill, sql
from test_job_runs import FAILURE, attempt, ids_of, run

COPY = "INSERT INTO b SELECT id FROM a"
STAGE = "DROP TABLE IF EXISTS s; CREATE TABLE s USING hudi AS SELECT id FROM a"
UNSTAGE = "INSERT INTO b SELECT id FROM s; DROP TABLE s"
INDEPENDENT = "SET parka.job.independent=true"


@pytest.fixture(autouse=True)
def two_tables(parka):
    fill(parka, "a", 1)
    fill(parka, "b")


@pytest.mark.parametrize(
    ("done", "rest", "danger"),
    [
        (COPY, "DELETE FROM a WHERE id < 9", "into default.b again"),
        (
            "CREATE TEMP VIEW v AS SELECT id FROM a; INSERT INTO b SELECT id FROM v",
            "TRUNCATE TABLE a",
            "into default.b again",
        ),
        (f"{STAGE}; {UNSTAGE}", "DELETE FROM a", "into default.b again"),
        (
            f"{CREATE.format('s')}; INSERT INTO s SELECT id FROM a",
            "INSERT INTO b SELECT id FROM s; DELETE FROM a; TRUNCATE TABLE s",
            "into default.s again",
        ),
        (f"{STAGE}; DELETE FROM a", UNSTAGE, "left in default.s"),
    ],
)
def test_a_run_waits_for_a_move_to_be_finished(parka, done, rest, danger):
    attempt(parka, done, FAILURE, rest, code=1)
    for number in (2, 3):
        told = attempt(parka, done, rest, number=number, code=1)
        assert danger in told
        assert "repeat run 1 first" in told
    attempt(parka, done, rest)
    fill(parka, "a", 2)
    attempt(parka, done, rest, number=2)
    assert (ids_of(parka, "a"), ids_of(parka, "b")) == ([], [1, 2])


def test_a_longer_script_is_still_the_same_job(parka):
    attempt(parka, COPY, FAILURE, "DELETE FROM a", code=1)
    longer = (COPY, "DELETE FROM a", "INSERT INTO b VALUES (0)")
    assert "repeat run 1 first" in attempt(parka, *longer, number=2, code=1)


def test_a_run_does_not_fill_the_first_table_again(parka):
    fill(parka, "c")
    script = (COPY, "INSERT INTO c SELECT id FROM a")
    attempt(parka, script[0], FAILURE, script[1], code=1)
    assert "into default.b again" in attempt(parka, *script, number=2, code=1)
    assert ids_of(parka, "b") == [1]


def test_a_watermark_that_is_not_stored_yet_stops_the_next_run(parka):
    fill(parka, "c")

    def load(number, *middle, code=0):
        script = ";".join((COPY, *middle, "INSERT INTO c SELECT id FROM a"))
        return parka("sql", *run(number), "--watermark", "1", "-e", script, code=code)

    load(1, FAILURE, code=1)
    assert "into default.b again" in load(2, code=1)
    assert ids_of(parka, "b") == [1]


def test_a_run_that_was_finished_by_hand_is_passed_once(parka):
    attempt(parka, COPY, FAILURE, "DELETE FROM a", code=1)
    sql(parka, "DELETE FROM a")
    attempt(parka, INDEPENDENT, COPY, "DELETE FROM a", number=2)
    fill(parka, "a", 3)
    attempt(parka, COPY, "DELETE FROM a", number=3)
    assert ids_of(parka, "b") == [1, 3]
    assert "is true or false" in attempt(parka, "SET parka.job.independent=yes", code=1)


@pytest.mark.parametrize(
    ("done", "rest"),
    [
        (STAGE, f"{UNSTAGE}; DELETE FROM a"),
        (f"{STAGE}; DELETE FROM a; {COPY[:-1]}s", "DROP TABLE s"),
    ],
)
def test_a_run_that_left_nothing_at_risk_stops_no_other(parka, done, rest):
    attempt(parka, done, FAILURE, rest, code=1)
    fill(parka, "a", 2)
    attempt(parka, done, rest, number=2)
    assert ids_of(parka, "b") == [1, 2]


def test_each_run_may_empty_a_table_of_its_own(parka):
    for day in (1, 2):
        fill(parka, f"inbox_{day}", day)
    for day in (1, 2):
        script = "INSERT INTO b SELECT id FROM inbox_${day}; TRUNCATE TABLE inbox_${day}"
        parka("sql", *run(day), "-d", f"day={day}", "-e", script)
    assert ids_of(parka, "b") == [1, 2]


def test_a_sum_is_not_added_twice(parka):
    fill(parka, "b", 0)
    script = ("UPDATE b SET id = id + (SELECT sum(id) FROM a)", "DELETE FROM a")
    attempt(parka, script[0], FAILURE, script[1], code=1)
    assert "repeat run 1 first" in attempt(parka, *script, number=2, code=1)
    assert ids_of(parka, "b") == [1]


def test_a_late_retry_writes_no_rows_that_a_later_run_has_taken(parka):
    def load(day, *middle, words=(), code=0):
        script = ("CREATE TABLE s_${day} USING hudi AS SELECT id FROM a", *middle)
        script += ("INSERT INTO b SELECT id FROM s_${day}", "DROP TABLE s_${day}")
        words = (*run(day), *words, "-d", f"day={day}")
        return parka("sql", *words, "-e", ";".join(script), code=code)

    load(1, FAILURE, code=1)
    load(2)
    assert "run 2 of the job j has written default.b since" in load(1, code=1)
    assert ids_of(parka, "b") == [1]
    load(1, words=("-c", "parka.job.independent=true"))
    assert ids_of(parka, "b") == [1, 1]


@pytest.mark.parametrize(("words", "code"), [((), 1), (("-c", "parka.job.independent=true"), 0)])
def test_runs_that_start_together_do_not_both_copy(parka, words, code):
    script = "INSERT INTO b SELECT id FROM csv.`${file}`; DELETE FROM a"
    os.mkfifo(parka.folder / "pipe.csv")
    first = parka.start("sql", *run(1), *words, "-d", "file=pipe.csv", "-e", script)
    # The pipe opens once the first run has passed its checks.
    with open(parka.folder / "pipe.csv", "w") as pipe:
        parka("sql", *run(2), "-d", "file=" + parka.file("rows.csv", "id\n1\n"), "-e", script)
        pipe.write("id\n1\n")
    told = first.communicate(timeout=60)[1]
    assert first.returncode == code, told
    assert ("since this run began" in told) == (code == 1)
    assert ids_of(parka, "b") == ([1] if code else [1, 1])
