"""A run of a job commits once, and `show` tells what each commit did."""

import json
import shutil

import pytest
from test_ingest import SHORT_HISTORY, ids

SHAPES = [("cow", 9), ("mor", 6)]
COMPACTING = ("-choodie.compact.inline=true", "-choodie.compact.inline.max.delta.commits=2")


def run(number, name="j"):
    return "--job", name, "--run", number


def rows(parka, *numbers):
    return parka.file("rows.csv", "id,p\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in numbers))


def insert(parka, *numbers, words=(), how="insert"):
    return parka.json(how, "t", rows(parka, *numbers), *words)[0]


def watermark(parka, table="t"):
    return parka("job", table, "j", "--watermark").removesuffix("\n")


def show(parka, instant="latest"):
    return parka.json("show", "t", instant)[0]


def counts(commit):
    return commit["inserted"], commit["updated"], commit["deleted"]


@pytest.mark.parametrize(("kind", "version"), SHAPES)
def test_runs_are_known_in_any_order_and_after_archival(parka, kind, version):
    shape = ("--type", kind, "--table-version", version, *SHORT_HISTORY)
    shape += (*COMPACTING, "--key", "id")
    first = insert(parka, 7, words=(*run(7), "--watermark", "é '7'\\", *shape))["instant"]
    insert(parka, 8, words=run(8))
    insert(parka, 5, words=(*run(5), "--watermark", "five"))
    for n in range(20, 28):
        insert(parka, n, words=run(n, "other") if n % 2 else ())
    assert show(parka, first)["archived"]
    assert insert(parka, 7, words=run(7))["repeat_of"] == first
    assert insert(parka, 6, words=run(6))["inserted"] == 1
    for n in (5, 6, 7, 8):
        assert insert(parka, n, words=run(n))["instant"] is None
    assert ids(parka) == [5, 6, 7, 8, *range(20, 28)]
    assert watermark(parka) == "é '7'\\"
    assert [(job["job"], job["run"]) for job in parka.json("job", "t")] == [("j", 8), ("other", 27)]
    assert parka.json("job", "t", "j", "--run", 4) == []
    assert parka.json("job", "t", "j", "--run", 5)[0]["watermark"] == "five"


def test_racing_repeats_commit_once(parka):
    insert(parka, 0)
    name = rows(parka, 1)
    no_retry = "-choodie.write.num.retries.on.conflict.failures=0"
    tries = [parka.start("bulk-insert", "t", name, *run(1), no_retry, "--json") for _ in range(4)]
    results = [json.loads(one.communicate()[0]) for one in tries]
    [instant] = [result["instant"] for result in results if result["instant"]]
    assert sorted(result["repeat_of"] or "" for result in results) == ["", *[instant] * 3]
    assert ids(parka) == [0, 1]


def test_an_undone_run_is_forgotten(parka):
    first = insert(parka, 1, words=(*run(1), "--watermark", "one"))["instant"]
    parka("savepoint", "t", first)
    for undo in ("rollback", "restore"):
        second = insert(parka, 2, words=(*run(2), "--watermark", "two"))["instant"]
        assert (watermark(parka), ids(parka)) == ("two", [1, 2])
        parka(undo, "t", second if undo == "rollback" else first, "--yes")
        assert watermark(parka) == "one"
        undoing = parka.json("timeline", "t")[-1]["requested"]
        assert f"undoes {second}" in show(parka, undoing)["details"]
    assert "has a savepoint" in show(parka, first)["details"]


def test_a_repeated_revert_spares_later_rows(parka):
    first = insert(parka, 1, words=("--key", "id"))["instant"]
    for number in (1, 2):
        parka("revert", "t", "--to", first, "--yes", *run(number))
        insert(parka, 2 + number)
    for number in (1, 2):
        assert "was committed" in parka("revert", "t", "--to", first, "--yes", *run(number))
    assert ids(parka) == [1, 4]
    commit = show(parka, parka.json("job", "t")[0]["instant"])
    assert (counts(commit), commit["details"]) == ((0, 0, 1), [f"goes back to {first}"])


def test_a_table_is_replaced_once(parka):
    parka("sql", "-e", "CREATE TABLE t (id int) USING hudi")
    script = """
        INSERT INTO t VALUES (1);
        CREATE OR REPLACE TABLE t USING hudi AS SELECT id + 1 AS id, 0 AS v FROM t"""
    for _ in range(2):
        parka("sql", *run(1), "-e", script)
    assert parka.rows("t") == [{"id": 2, "v": 0}]


@pytest.mark.parametrize("how", ["upsert", "delete", "overwrite --dynamic"])
def test_a_run_without_rows_counts(parka, how):
    insert(parka, 1, words=("--key", "id", "--partition-by", "p"))
    command, *words = how.split()
    insert(parka, how=command, words=(*words, *run(1), "--watermark", "w"))
    assert insert(parka, 1, 3, how=command, words=(*words, *run(1)))["repeat_of"]
    assert (watermark(parka), ids(parka)) == ("w", [1])


def test_a_repeat_needs_no_input_and_another_write_is_refused(parka):
    insert(parka, 1, 2, words=(*run(1), "--key", "id", "--partition-by", "p"))
    assert "was committed" in parka("insert", "t", "gone.csv", *run(1))
    assert "another write" in parka("delete", "t", rows(parka, 1), *run(1), code=1)
    parka("drop-partition", "t", "a", *run(2))
    insert(parka, 4)
    parka("drop-partition", "t", "a", *run(2))
    for half in (("--job", "j"), ("--run", 1), run(-1), run(1, ""), ("-cparka.job.name=j",)):
        parka("insert", "t", "rows.csv", *half, code=2)
    assert ids(parka) == [1, 4]


def test_a_script_goes_on_where_it_failed(parka):
    script = """
        CREATE TABLE t (id int, a int, b int) USING hudi;
        INSERT INTO t VALUES (1, 0, 0);
        ALTER TABLE t ADD COLUMNS (c int);
        INSERT INTO t VALUES ({}, 0, 0, 0);
        INSERT INTO t VALUES ({}, 0, 0, 0);
        UPDATE t SET a = a + 1"""
    job = ("sql", *run(1), "--watermark", "w", "-e")
    assert "first error" in parka(*job, script.format(2, "nope"), "--keep-going", code=1)
    assert (ids(parka), watermark(parka)) == ([1, 2], "")
    parka(*job, script.format(2, 3))
    timeline = parka.json("timeline", "t")
    parka(*job, "SELECT 1;" + script.format(-9, 4).lower())
    assert "another write" in parka(*job, "DELETE FROM t", code=1)
    assert "another form" in parka(*job, "DELETE FROM t;" + script.format(2, 3), code=1)
    assert parka.json("timeline", "t") == timeline
    assert sorted((row["id"], row["a"]) for row in parka.rows("t")) == [(1, 1), (2, 1), (3, 1)]
    found = parka("sql", "--format", "jsonl", "-e", "CALL show_jobs('t', 'j')")
    assert json.loads(found)["watermark"] == "w"


ONE = "UPDATE t SET v = v + 100 WHERE id = 1"
TWO = "UPDATE t SET v = v + 100 WHERE id = 2"
BROKEN = "UPDATE t SET v = v + 'x' WHERE id = 2"
OTHER = "DELETE FROM t WHERE id = 3"


def counters(parka, *tables):
    for table in tables:
        parka("insert", table, parka.file("v.csv", "id,v\n1,0\n2,0\n3,0\n"), "--key", "id")


def values(parka, table="t"):
    return [row["v"] for row in parka.rows(table)]


def attempt(parka, *statements, number=1, code=0):
    return parka("sql", *run(number), "-e", ";".join(statements), code=code)


def is_finished(parka, table="t", number=1):
    return bool(parka.json("job", table, "j", "--run", number))


def test_a_retry_of_another_form_is_refused(parka):
    counters(parka, "t")
    attempt(parka, ONE, BROKEN, OTHER, code=1)
    for form in [
        (TWO,),
        (TWO, OTHER),
        (OTHER, ONE, TWO),
        (TWO, ONE, TWO, OTHER),
    ]:
        assert "statement 1 of 3 in a script of another form" in attempt(parka, *form, code=1)
    for form in [(TWO, OTHER, ONE), (TWO, OTHER, OTHER)]:
        assert "but with other values" in attempt(parka, *form, code=1)
    assert values(parka) == [100, 0, 0]
    for _ in range(2):
        attempt(parka, "SELECT 1", ONE, "SET a = b", TWO, OTHER)
    assert "another form" in attempt(parka, TWO, code=1)
    assert values(parka) == [100, 100]


def test_a_retry_that_swaps_like_statements_is_refused(parka):
    counters(parka, "t")
    failing = TWO.replace("100", "'x'")
    attempt(parka, ONE, failing, code=1)
    for form in [(TWO, ONE), (TWO, f"{ONE} AND true"), (TWO.replace("100", "7"), ONE)]:
        assert "but with other values" in attempt(parka, *form, code=1)
    assert values(parka) == [100, 0, 0]
    attempt(parka, ONE.lower().replace(" ", "  "), f"{TWO} AND true")
    assert values(parka) == [100, 100, 0]


def test_a_swap_is_seen_through_variables_and_views(parka):
    counters(parka, "t")
    direct = ("SET n = {}", "UPDATE t SET v = v + 100 WHERE id = 2 DIV ${{n}}")
    by_view = (
        "CREATE OR REPLACE TEMP VIEW one AS SELECT {} AS n",
        "UPDATE t SET v = v + 100 WHERE id IN (SELECT 2 DIV n FROM one)",
    )
    for number, pair in enumerate([direct, by_view]):

        def script(*ns, pair=pair):
            return [statement.format(n) for n in ns for statement in pair]

        attempt(parka, *script(2), "SELECT nope", *script(1), number=number, code=1)
        assert "but with other values" in attempt(parka, *script(1, 2), number=number, code=1)
        attempt(parka, *script(2, 1), number=number)
    assert values(parka) == [200, 200, 0]


FAILURE = "SELECT raise_error('stop')"


def ids_of(parka, table):
    return sorted(row["id"] for row in parka.rows(table))


@pytest.mark.parametrize(
    "feed",
    [
        "CREATE TABLE s USING hudi AS SELECT {} id; INSERT INTO a SELECT * FROM s; DROP TABLE s",
        "ALTER VIEW v AS SELECT {} id; INSERT INTO a SELECT * FROM v",
    ],
)
def test_a_swap_is_seen_through_what_feeds_a_statement(parka, feed):
    parka("sql", "-e", "CREATE TABLE a USING hudi AS SELECT 1 id; CREATE VIEW v AS SELECT 0 id")
    attempt(parka, feed.format(3), FAILURE, feed.format(4), code=1)
    assert "but with other values" in attempt(parka, feed.format(4), feed.format(3), code=1)
    assert ids_of(parka, "a") == [1, 3]


def test_a_retry_with_another_bound_deletes_no_rows_that_it_has_not_copied(parka):
    counters(parka, "t")
    copy = "CREATE TABLE old USING hudi AS SELECT * FROM t WHERE id <= {}"
    delete = "DELETE FROM t WHERE id <= {}"
    attempt(parka, copy.format(1), FAILURE, delete.format(1), code=1)
    assert "but with other values" in attempt(parka, copy.format(2), delete.format(2), code=1)
    for bound in (1, 2):
        attempt(parka, copy.format(bound), delete.format(bound))
    assert (ids_of(parka, "old"), ids_of(parka, "t")) == ([1], [2, 3])


def test_a_watermark_is_not_asked_of_the_wrong_table(parka):
    counters(parka, "t", "u")
    for number, last in enumerate(["TRUNCATE TABLE u", "DELETE FROM u WHERE 1 = 1"]):
        parka("sql", *run(number), "--watermark", number, "-e", f"{ONE}; {last}")
        assert watermark(parka) == str(number)
    parka("sql", *run(2), "--watermark", 2, "-e", f"{ONE}; INSERT INTO u VALUES (1, 1)")
    assert "ask that table" in parka("job", "t", "j", "--watermark", code=1)
    assert watermark(parka, "u") == "2"


@pytest.mark.parametrize("version", [9, 6])
def test_an_erase_removes_the_digest_of_literals(parka, version):
    name = parka.file("v.csv", "id,v\n1,0\n2,0\n3,0\n")
    parka("insert", "t", name, "--key", "id", "--table-version", version)
    attempt(parka, ONE, BROKEN, code=1)

    def is_stored():
        files = [f for f in (parka.folder / "t").rglob("*") if f.is_file()]
        return any(b"parka.job.literals" in f.read_bytes() for f in files)

    assert is_stored()
    parka("erase", "t", "--where", "id = 3", "--yes")
    assert not is_stored()
    assert "an erase has removed" in attempt(parka, ONE, TWO, code=1)
    assert values(parka) == [100, 0]


def test_the_mended_statement_alone_needs_a_run_of_its_own(parka):
    counters(parka, "t")
    attempt(parka, ONE, BROKEN, code=1)
    assert "under another job name" in attempt(parka, TWO, code=1)
    attempt(parka, TWO, number=2)
    assert values(parka) == [100, 100, 0]


def test_an_outranked_setting_starts_no_run(parka):
    counters(parka, "t")
    attempt(parka, "SET parka.job.run = 5", ONE, "SET parka.job.run = 6", TWO)
    assert values(parka) == [100, 100, 0]


def test_each_run_of_a_script_has_its_own_form(parka):
    counters(parka, "t")
    script = f"SET parka.job.name = j; SET parka.job.run = 1; {ONE}; SET parka.job.run = 2;"
    parka("sql", "-e", script + BROKEN, code=1)
    assert [is_finished(parka, number=n) for n in (1, 2)] == [True, False]
    parka("sql", "-e", f"{script} {TWO}; {OTHER}")
    assert values(parka) == [100, 100]


def test_a_step_does_not_depend_on_literals(parka):
    counters(parka, "t")
    for number, script in enumerate([(ONE, TWO), (TWO.replace("100", "7"), ONE)]):
        attempt(parka, *script, number=number)
    found = parka(
        "sql",
        *("--format", "jsonl", "-e"),
        "CALL show_commit_extra_metadata(table => 't', metadata_key => 'parka.job.step',"
        " instant_time => '{}')".format(parka.json("job", "t", "j", "--run", 0)[0]["instant"]),
    )
    stored = [f.read_bytes() for f in parka.folder.glob("t/.hoodie/timeline/*_*.commit")]
    step = json.loads(found)["metadata_value"]
    assert step.startswith("2 of 2:")
    assert sum(step.encode() in commit for commit in stored) == 2


def test_an_unfinished_run_is_told_apart(parka):
    def in_sql(arguments):
        found = parka("sql", "--format", "jsonl", "-e", f"CALL show_jobs({arguments})")
        return [json.loads(line).get("commit_time") for line in found.splitlines()]

    counters(parka, "t")
    attempt(parka, ONE, BROKEN, code=1)
    assert not is_finished(parka)
    assert parka("job", "t", "j", "--run", 1).splitlines()[1:] == []
    assert "not finished" in parka("job", "t")
    assert [(job["run"], job["instant"]) for job in parka.json("job", "t", "j")] == [(1, "")]
    assert (in_sql("'t', 'j', 1"), in_sql("'t'")) == ([], [None])
    attempt(parka, ONE, TWO, "SELECT 1", "CALL show_commits('t')")
    assert is_finished(parka)
    assert in_sql("'t', 'j', 1") == in_sql("'t'") == [show(parka)["instant"]]


def test_a_run_finishes_in_the_table_that_it_writes_last(parka):
    counters(parka, "t", "u")
    attempt(parka, ONE, BROKEN.replace(" t ", " u "), code=1)
    assert [is_finished(parka, table) for table in "tu"] == [False, False]
    attempt(parka, ONE, TWO.replace(" t ", " u "))
    assert [is_finished(parka, table) for table in "tu"] == [False, True]
    assert (values(parka), values(parka, "u")) == ([100, 0, 0], [0, 100, 0])
    attempt(parka, ONE, "DROP TABLE missing", number=2, code=1)
    assert not is_finished(parka, number=2)


def test_a_statement_is_stored_without_its_literals(parka):
    parka(
        "sql", "-e", "CREATE TABLE t (id int, v string) USING hudi TBLPROPERTIES (primaryKey='id')"
    )
    for text, shown in [
        ("INSERT INTO t VALUES (-1, 'qzq'), (2, NULL)", "INSERT INTO t VALUES (?, ?), ..."),
        (
            'UPDATE t SET v = "x" /* qzq */ WHERE v IS NULL OR v = concat(r\'qzq\', "${name}")',
            "UPDATE t SET v = ? WHERE v IS NULL OR v = concat(?, ?)",
        ),
    ]:
        parka("sql", "-d", "name=qzq", "-e", text)
        assert show(parka)["statement"] == shown
    assert not any(b"qzq" in f.read_bytes() for f in parka.folder.glob("t/.hoodie/timeline/2*"))
    changes = {
        "ADD COLUMNS (w int)": ["adds column w"],
        "RENAME COLUMN v TO u": ["renames column v to u"],
        "ALTER COLUMN w TYPE bigint": ["changes column w from int32 to int64"],
        "DROP COLUMN u": ["drops column u"],
    }
    parka("sql", "-e", ";".join(f"ALTER TABLE t {clause}" for clause in changes))
    commits = [i["requested"] for i in parka.json("timeline", "t") if i["operation"]]
    assert [show(parka, c)["schema_changes"] for c in commits] == [[], [], *changes.values()]
    found = json.loads(parka("sql", "--format", "jsonl", "-e", "CALL show_commit('t')"))
    assert found["statement"] == "ALTER TABLE t DROP COLUMN u"


@pytest.mark.parametrize(("kind", "version"), [("cow", 6), ("mor", 9)])
def test_rows_are_counted_for_every_instant(parka, kind, version):
    shape = ("--key", "id", "--partition-by", "p", "--type", kind, "--table-version", version)
    made = [
        insert(parka, 1, 2, 3, 4, words=(*shape, *SHORT_HISTORY)),
        insert(parka, 1, 5, how="upsert"),
        insert(parka, 3, how="delete"),
        insert(parka, 7, how="overwrite"),
    ]
    expected = [(4, 0, 0), (1, 1, 0), (0, 0, 1), (1, 0, 4)]
    assert counts(show(parka, made[-1]["completed"])) == expected[-1]
    for n in range(10, 16):
        insert(parka, 7, n, how="upsert", words=COMPACTING)
    if kind == "mor":
        expected[-1] = (1, 0, None)
    assert [counts(show(parka, write["instant"])) for write in made] == expected
    assert show(parka, made[0]["instant"])["archived"]
    instants = {i["action"]: i["requested"] for i in parka.json("timeline", "t", "--archived")}
    assert show(parka, instants["clean"])["details"][0].startswith("deletes ")
    assert parka("--version").strip() in parka("show", "t", instants["commit"])
    assert "no instant" in parka("show", "t", "20200101000000000", code=1)


def test_a_round_shows_its_source(parka, inbox):
    inbox("a.json", [{"id": 1}])
    parka("ingest", "t", "--source", "in")
    inbox("b.json", [{"id": 2, "v": 1}])
    [result] = parka.json("ingest", "t", "--source", "in")
    shutil.rmtree(parka.folder / "in")
    commit = show(parka)
    assert (commit["source"], commit["position"]) == (
        str(parka.folder / "in"),
        result["checkpoint"],
    )
    assert commit["schema_changes"] == ["adds column v"]
