"""What a source table or a folder of documents loses, the target loses too."""

import random
import shutil

import pytest
from test_ingest import SHORT_HISTORY, ids

COPY = ("ingest", "t", "--source", "from")
DOCUMENTS = ("ingest", "t", "--source", "in", "--format", "documents")


def write(parka, rows, *words, how="upsert", table="from"):
    text = "id,ts,p,v\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    [result] = parka.json(how, table, parka.file("rows.csv", text), *words)
    return result["instant"]


@pytest.mark.parametrize(("kind", "version"), [("cow", 9), ("mor", 9), ("mor", 6)])
@pytest.mark.parametrize("history", [(), SHORT_HISTORY], ids=["kept", "cleaned"])
def test_a_copy_follows_a_random_history(parka, kind, version, history):
    dice = random.Random(version)
    shape = ("--key", "id", "--order-by", "ts", "--type", kind, "--table-version", version)

    def some():
        keys = dice.sample(range(8), 3)
        return [(n, dice.randrange(9), "ab"[n % 2], dice.randrange(9)) for n in keys]

    write(parka, some(), *shape, "--partition-by", "p", *history)
    steps = [
        lambda: write(parka, some()),
        lambda: write(parka, some()),
        lambda: write(parka, some(), how="delete"),
        lambda: write(parka, some(), how="overwrite"),
        lambda: parka("cluster", "from", "--sort-by", "v"),
        lambda: parka("compact", "from"),
    ]
    for _ in range(6):
        parka(*COPY, *shape)
        assert parka.rows("t") == parka.rows("from")
        for step in dice.choices(steps, k=dice.randrange(1, 6)):
            step()


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_changes_go_through_the_transformer(parka, kind):
    write(parka, [(n, 1, "a", "open") for n in (1, 2, 3)], "--key", "id")
    query = "SELECT id, upper(p) AS q FROM <SRC> WHERE v = 'open'"
    parka(*COPY, "--key", "id", "--partition-by", "q", "--type", kind, "--sql", query)
    write(parka, [(1, 1, "a", "open")], how="delete")
    write(parka, [(2, 2, "a", "closed"), (3, 2, "b", "open")])
    parka(*COPY)
    assert parka.rows("t") == [{"id": 3, "q": "B"}]


def test_a_copy_takes_the_sources_key(parka):
    write(parka, [(1, 1, "a", 1), (1, 1, "b", 1)], "--key", "id", "--partition-by", "p")
    parka(*COPY)
    write(parka, [(1, 2, "a", 2)])
    parka("ingest", "log", "--source", "from", "--op", "insert")
    write(parka, [(1, 1, "b", 1)], how="delete")
    assert parka.json(*COPY)[0]["deleted"] == 1
    assert parka.rows("t") == parka.rows("from")
    assert "--op insert" in parka("ingest", "log", "--source", "from", "--reconfigure", code=1)
    parka("ingest", "log", "--source", "from", "--op", "insert")
    assert ids(parka, "log") == [1, 1]


def test_deletes_can_be_left_out_and_touch_no_other_source(parka):
    write(parka, [(1, 1, "a", 1), (2, 1, "a", 1)], "--key", "id", *SHORT_HISTORY)
    write(parka, [(7, 1, "a", 1)], "--key", "id", table="other")
    parka("ingest", "archive", "--source", "from", "-cparka.source.deletes=skip")
    parka(*COPY)
    parka("ingest", "t", "--source", "other")
    write(parka, [(8, 1, "a", 1)], table="t")
    write(parka, [(1, 1, "a", 1)], how="delete")
    for ts in range(6):
        write(parka, [(2, ts, "a", 1)])
    parka(*COPY)
    parka("ingest", "archive", "--source", "from")
    assert (ids(parka), ids(parka, "archive")) == ([2, 7, 8], [1, 2])


@pytest.mark.parametrize("kind", ["cow", "mor"])
@pytest.mark.parametrize("undoing", ["restore", "rollback", "made anew"])
def test_a_source_that_has_lost_commits_is_refused(parka, kind, undoing):
    shape = ("--key", "id", "--order-by", "ts", "--type", kind)
    first = write(parka, [(1, 1, "a", 1)], *shape)
    parka("savepoint", "from", first)
    second = write(parka, [(1, 5, "a", 2), (2, 5, "a", 2)])
    parka(*COPY, *shape)
    if undoing == "made anew":
        shutil.rmtree(parka.folder / "from")
        write(parka, [(1, 1, "a", 1)], *shape)
    else:
        parka(undoing, "from", first if undoing == "restore" else second, "--yes")
    assert undoing in parka(*COPY, code=1)
    write(parka, [(3, 1, "a", 3)])
    assert undoing in parka(*COPY, code=1)
    parka(*COPY, "--ignore-checkpoint", "x")
    assert parka.rows("t") == parka.rows("from")
    assert parka.json(*COPY)[0]["instant"] is None


@pytest.mark.parametrize("kind", ["cow", "mor"])
@pytest.mark.parametrize("grain", [(), ("--per-chunk",)], ids=["whole", "chunks"])
def test_documents_that_are_deleted_or_renamed(parka, inbox, kind, grain):
    def names():
        return sorted({row["path"].rpartition("/in/")[2] for row in parka.rows("t")})

    for name in "abc":
        inbox(f"{name}.md", f"{name} " * 3000)
    parka(*DOCUMENTS, "--type", kind, *grain)
    (parka.folder / "in/a.md").unlink()
    (parka.folder / "in/b.md").rename(parka.folder / "in/d.md")
    parka(*DOCUMENTS)
    assert names() == ["c.md", "d.md"]
    (parka.folder / "in/c.md").unlink()
    assert [parka.json(*DOCUMENTS)[0]["deleted"] > 0 for _ in range(2)] == [True, False]
    inbox("c.md", "c " * 3000)
    parka(*DOCUMENTS)
    assert names() == ["c.md", "d.md"]


def test_documents_whose_rows_cannot_be_found_are_not_passed_over(parka, inbox):
    inbox("a.md", "a")
    parka(*DOCUMENTS, "--key", "name", "--sql", "SELECT file_name AS name FROM <SRC>")
    (parka.folder / "in/a.md").unlink()
    assert "no column path" in parka(*DOCUMENTS, code=1)
    parka(*DOCUMENTS, "-cparka.source.deletes=skip")


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_a_delete_spares_the_row_that_another_source_wrote(parka, kind):
    for table, own in (("eu", 2), ("us", 3)):
        write(parka, [(1, 1, "a", table), (own, 1, "a", table)], "--key", "id", table=table)
        parka("ingest", "t", "--source", table, "--type", kind)
    write(parka, [(1, 1, "a", "eu"), (2, 1, "a", "eu")], how="delete", table="eu")
    parka("ingest", "t", "--source", "eu")
    assert sorted((row["id"], row["v"]) for row in parka.rows("t")) == [(1, "us"), (3, "us")]


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_a_row_moves_although_the_keys_differ(parka, kind):
    write(parka, [(1, 1, "a", 10), (2, 1, "a", 20)], "--key", "id")
    parka(*COPY, "--key", "v", "--partition-by", "p", "--type", kind)
    write(parka, [(1, 2, "b", 10)])
    parka(*COPY)
    assert sorted((row["v"], row["p"]) for row in parka.rows("t")) == [(10, "b"), (20, "a")]


@pytest.mark.parametrize(
    ("key", "answer", "left"),
    [("v", "keep", [10, 20, 21]), ("v", "delete", [10, 21]), ("id,ts", None, [10, 20, 21])],
)
def test_an_update_that_changes_the_tables_key(parka, key, answer, left):
    write(parka, [(1, 1, "a", 10), (2, 1, "a", 20), (3, 1, "a", 30)], "--key", "id")
    parka(*COPY, "--key", key)
    write(parka, [(2, 2, "a", 21)])
    write(parka, [(3, 1, "a", 30)], how="delete")
    if answer:
        assert "parka.source.old.versions" in parka(*COPY, code=1)
        parka(*COPY, f"-cparka.source.old.versions={answer}")
    parka(*COPY)
    assert sorted(row["v"] for row in parka.rows("t")) == left


@pytest.mark.parametrize("kind", ["cow", "mor"])
@pytest.mark.parametrize(
    "shape",
    [(), ("--partition-by", "p", "-choodie.index.type=GLOBAL_SIMPLE"), SHORT_HISTORY],
    ids=["flat", "global", "cleaned"],
)
@pytest.mark.parametrize("query", [(), ("--sql", "SELECT * FROM <SRC>")], ids=["copy", "sql"])
def test_a_row_moves_although_deletes_are_left_out(parka, kind, shape, query):
    write(parka, [(n, 1, "a", 1) for n in (1, 2)], "--key", "id", *shape)
    skip = "-cparka.source.deletes=skip"
    parka(*COPY, "--key", "id", "--partition-by", "p", "--type", kind, skip, *query)
    write(parka, [(2, 1, "a", 1)], how="delete")
    for ts in range(2, 8):
        write(parka, [(1, ts, "b", 1)])
    if shape == SHORT_HISTORY and query:
        assert "parka.source.key.scope" in parka(*COPY, code=1)
        parka(*COPY, "-cparka.source.key.scope=table")
    parka(*COPY)
    assert sorted((row["id"], row["p"]) for row in parka.rows("t")) == [(1, "b"), (2, "a")]


def test_a_key_comes_back_elsewhere_after_its_delete_was_left_out(parka):
    write(parka, [(1, 1, "a", 1), (2, 1, "a", 1)], "--key", "id")
    parka(*COPY, "--key", "id", "--partition-by", "p", "-cparka.source.deletes=skip")
    for p, how in (("a", "delete"), ("c", "upsert")):
        write(parka, [(2, 2, p, 1)], how=how)
        parka(*COPY)
    assert sorted((row["id"], row["p"]) for row in parka.rows("t")) == [(1, "a"), (2, "c")]


def test_a_skipped_delete_beside_an_update_is_no_move(parka):
    write(parka, [(1, 1, "a", 1), (1, 1, "b", 1)], "--key", "id", "--partition-by", "p")
    parka(*COPY, "-cparka.source.deletes=skip")
    write(parka, [(1, 1, "a", 1)], how="delete")
    write(parka, [(1, 2, "b", 2)])
    parka(*COPY)
    assert sorted((row["p"], row["v"]) for row in parka.rows("t")) == [("a", 1), ("b", 2)]


def test_the_keys_of_two_sources_are_compared_in_shards(parka):
    def rows(numbers, table):
        return [(f"{n:01000}x", 1, "ab"[n % 2], table) for n in numbers]

    for table, numbers in (("eu", range(6000)), ("us", range(0, 6000, 3))):
        write(parka, rows(numbers, table), "--key", "id", "--partition-by", "p", table=table)
        parka("ingest", "t", "--source", table)
    write(parka, rows(range(1, 6000), "eu"), how="delete", table="eu")
    parka("ingest", "t", "--source", "eu", "--memory", "16M")
    assert [row["v"] for row in parka.rows("t", "--columns", "v")] == ["us"] * 2000


SKIPPING = ("--key", "id", "--partition-by", "p", "-cparka.source.deletes=skip")


def places(parka):
    return sorted((row["id"], row["p"]) for row in parka.rows("t"))


@pytest.mark.parametrize("query", [(), ("--sql", "SELECT * FROM <SRC> WHERE v > 0")])
def test_a_skipped_row_goes_when_its_key_returns_but_a_live_twin_stays(parka, query):
    write(parka, [(n, 1, "a", 1) for n in (1, 2, 3)], "--key", "id", "--partition-by", "p")
    parka(*COPY, *SKIPPING, *query)
    write(parka, [(n, 1, "a", 1) for n in (2, 3)], how="delete")
    for _ in range(2):
        parka(*COPY)
    write(parka, [(1, 2, "b", 1), (2, 0, "b", 1)])
    parka(*COPY)
    assert places(parka) == [(1, "a"), (1, "b"), (2, "b"), (3, "a")]


def test_a_row_that_left_a_filter_goes_when_it_returns_elsewhere(parka):
    write(parka, [(1, 1, "a", 1)], "--key", "id")
    parka(*COPY, *SKIPPING, "--sql", "SELECT * FROM <SRC> WHERE v > 0")
    for row in ((1, 2, "b", 0), (1, 3, "c", 1)):
        write(parka, [row])
        parka(*COPY)
    assert places(parka) == [(1, "c")]


@pytest.mark.parametrize("through", ["from", "other"])
def test_a_skipped_row_returns_beside_another_source(parka, through):
    for n, table in enumerate(("from", "other")):
        write(parka, [(n, 1, "a", 1)], "--key", "id", table=table)
        parka("ingest", "t", "--source", table, *SKIPPING)
    write(parka, [(0, 1, "a", 1)], how="delete")
    parka(*COPY)
    write(parka, [(0, 2, "b", 1)], table=through)
    if through == "other":
        assert "parka.source.key.scope" in parka("ingest", "t", "--source", through, code=1)
        parka("ingest", "t", "--source", through, "-cparka.source.key.scope=table")
    parka(*COPY)
    assert places(parka) == [(0, "b"), (1, "a")]
