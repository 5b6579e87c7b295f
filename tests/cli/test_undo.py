"""Revert and erase, and what `info` says of a table's history."""

import json
import os
from collections import Counter

import pytest
from minio_server import BUCKET, minio
from stored_bytes import files_with

SHAPES = [(kind, version) for kind in ("cow", "mor") for version in (6, 8, 9)]
if not os.environ.get("PARKA_LONG"):
    SHAPES = [("cow", 6), ("mor", 9)]
KEYED = ("--key", "id", "--order-by", "ts", "--partition-by", "p")
CAPTURES = ("-c", "hoodie.table.cdc.enabled=true")


def row(key, ts, name="x", p="a"):
    return {"id": key, "ts": ts, "name": name, "p": p}


def write(parka, command, rows, *flags, table="t"):
    name = parka.file("rows.jsonl", "".join(json.dumps(one) + "\n" for one in rows))
    return parka.json(command, table, name, *flags)[0]["instant"]


def shape_flags(kind, version):
    return "--type", kind, "--table-version", version


def counts(result):
    return result["inserted"], result["updated"], result["deleted"]


def bag(rows):
    return Counter(json.dumps(one, sort_keys=True) for one in rows if one)


@pytest.mark.parametrize(("kind", "version"), SHAPES)
def test_readers_follow_a_revert(parka, kind, version):
    first = [row(1, 1), row(2, 1), row(3, 1), row(4, 1, p="b"), row(5, 1, p="c"), row(8, 1)]
    index = ("-c", "hoodie.metadata.record.index.enable=true", "-c", "hoodie.index.type=SIMPLE")
    write(parka, "upsert", first, *KEYED, *shape_flags(kind, version), *CAPTURES, *index)
    good = write(parka, "upsert", [row(8, 2, "kept")])
    then = parka.rows("t")
    write(parka, "upsert", [row(1, 9, "wrong"), row(6, 9), row(7, 9, p="new")])
    write(parka, "delete", [row(2, 9)])
    parka("cluster", "t", "--sort-by", "name")
    parka("drop-partition", "t", "b")
    last = write(parka, "overwrite", [row(5, 9, "wrong", "c")], "--dynamic")
    wrong = parka.rows("t")
    parka("ingest", "copy", "--source", "t", *KEYED)

    refusal = parka("revert", "t", "--to", good, code=1)
    assert "insert 2 rows, update 2 and delete 2" in refusal and "--yes" in refusal
    assert parka.rows("t") == wrong
    [result] = parka.json("revert", "t", "--to", good, "--yes")
    assert counts(result) == (2, 2, 2)
    assert parka.rows("t") == parka.rows("t", "--read-optimized") == then
    assert parka.rows("t", "--as-of", last) == wrong
    assert [one["id"] for one in parka.rows("t", "--since", last)] == [1, 2, 4, 5]
    changes = parka.rows("t", "--since", last, "--cdc")
    assert Counter(change["op"] for change in changes) == {"i": 2, "u": 2, "d": 2}
    removed, added = (bag(change[side] for change in changes) for side in ("before", "after"))
    assert bag(wrong) - removed + added == bag(then)
    parka("ingest", "copy", "--source", "t")
    assert parka.rows("copy") == then
    assert parka.json("revert", "t", "--to", good, "--yes")[0]["instant"] is None

    # The ordering value has gone back too.
    write(parka, "upsert", [row(1, 2, "later")])
    assert parka.rows("t", "--where", "id = 1") == [row(1, 2, "later")]
    parka("revert", "t", "--to", last, "--yes")
    assert parka.rows("t") == wrong
    parka("verify", "t")


def test_a_copy_follows_a_revert_that_only_lowers_ordering_values(parka):
    good = write(parka, "upsert", [row(1, 1), row(2, 1)], *KEYED)
    write(parka, "upsert", [row(1, 9, "wrong")])
    parka("ingest", "copy", "--source", "t", *KEYED)
    parka("revert", "t", "--to", good, "--yes")
    skipping = ("-c", "parka.source.deletes=skip")
    assert "has been reverted" in parka("ingest", "copy", "--source", "t", *skipping, code=1)
    parka("ingest", "copy", "--source", "t")
    assert parka.rows("copy") == [row(1, 1), row(2, 1)]


@pytest.mark.parametrize(
    "flags",
    [
        ("--partition-by", "p"),
        ("-c", "hoodie.populate.meta.fields=false"),
        (*KEYED, "--type", "mor"),
        (*KEYED, "-c", "hoodie.populate.meta.fields=false"),
        (*KEYED, "-c", "hoodie.index.type=BUCKET", "-c", "hoodie.bucket.index.num.buckets=3"),
    ],
    ids=["keyless", "bare", "duplicates", "no meta columns", "buckets"],
)
def test_a_revert_keeps_equal_rows_apart(parka, flags):
    rows = [row(1, 1), row(1, 1), row(1, 2, "other"), *(row(key, 1) for key in range(2, 9))]
    good = write(parka, "insert", rows, *flags)
    then = parka.rows("t")
    write(parka, "insert", [row(1, 1), row(9, 1)])
    assert counts(parka.json("revert", "t", "--to", good, "--yes")[0]) == (0, 0, 2)
    assert parka.rows("t") == then
    write(parka, "overwrite", [row(1, 1), row(20, 1)])
    parka("revert", "t", "--to", good, "--yes")
    assert parka.rows("t") == then
    if "hoodie.index.type=BUCKET" in flags:
        write(parka, "upsert", [row(key, 5) for key in range(2, 9)])
        assert len(parka.rows("t")) == len(then)


def test_a_revert_spills(parka):
    good = write(parka, "upsert", [row(key, 1, f"{key:0100}") for key in range(20_000)], *KEYED)
    then = parka.rows("t")
    last = write(parka, "upsert", [row(key, 2) for key in range(0, 30_000, 3)])
    parka("config", "t", "hoodie.table.cdc.enabled=true")
    [result] = parka.json("revert", "t", "--to", good, "--yes", "--memory", "2M")
    assert counts(result) == (0, 6667, 3333)
    assert parka.rows("t") == then
    updates = parka.rows("t", "--since", last, "--cdc", "--where", "op = 'u'")
    assert len(updates) == 6667
    assert all(change["before"]["id"] == change["after"]["id"] for change in updates)


@pytest.mark.parametrize(("kind", "version"), [("cow", 6), ("mor", 9)])
def test_a_revert_brings_dropped_columns_back(parka, kind, version):
    rows = [row(1, 1) | {"n": 5, "old": 1}, row(2, 1, "y", "b") | {"n": 6, "old": 2}]
    good = write(parka, "upsert", rows, *KEYED, *shape_flags(kind, version))
    parka("sql", "-e", "ALTER TABLE t DROP COLUMN name; ALTER TABLE t RENAME COLUMN old TO new")
    parka("sql", "-e", "ALTER TABLE t ADD COLUMNS (name STRING)")
    parka("sql", "-e", "UPDATE t SET name = 'wrong', n = 0 WHERE id = 1")
    assert "rename that one first" in parka("revert", "t", "--to", good, "--yes", code=1)
    parka("sql", "-e", "ALTER TABLE t RENAME COLUMN name TO added")
    assert "brings back column name" in parka("revert", "t", "--to", good, "--yes")
    assert parka.rows("t") == sorted(
        (
            row(1, 1) | {"n": 5, "new": 1, "added": None},
            row(2, 1, "y", "b") | {"n": 6, "new": 2, "added": None},
        ),
        key=lambda one: one["id"],
    )
    parka("verify", "t")


def test_a_revert_refuses_a_past_that_is_gone(parka):
    first = write(parka, "upsert", [row(1, 1)], *KEYED)
    for ts in (2, 3, 4):
        last = write(parka, "upsert", [row(1, ts)])
    [info] = parka.json("info", "t")
    assert (info["rows"], info["earliest_readable"]) == (1, first)
    assert info["retention"].startswith("7 days, within 100 commits and twice the live size or 1")
    parka("config", "t", "hoodie.clean.fileversions.retained=1")
    parka("clean", "t")
    [info] = parka.json("info", "t")
    assert (info["retention"], info["earliest_readable"]) == ("1 version of each file", last)
    assert "cleaned away" in parka("revert", "t", "--to", first, "--yes", code=1)
    assert "before the first commit" in parka("revert", "t", "--to", "2001-01-01T00:00Z", code=1)


# They sort first and last, so that they are the bounds of their files.
SECRET_KEY, SECRET_NAME, OLD_NAME, SECRET_PLACE = (
    "AAAkeySecret",
    "zzzSecret",
    "zzzEarlier",
    "Hideout",
)
SECRETS = (SECRET_KEY, SECRET_NAME, OLD_NAME, SECRET_PLACE)


@pytest.mark.parametrize(("kind", "version"), SHAPES)
def test_no_file_holds_an_erased_row(parka, kind, version):
    settings = [
        "hoodie.index.type=GLOBAL_SIMPLE",
        "hoodie.metadata.record.index.enable=true",
        "hoodie.metadata.record.index.min.filegroup.count=1",
        "hoodie.metadata.index.column.stats.enable=true",
        "hoodie.metadata.index.bloom.filter.enable=true",
    ]
    flags = [word for setting in settings for word in ("-c", setting)]
    others = [row(f"k{n}", 1, f"n{n}", "ab"[n % 2]) for n in range(6)]
    first = [*others, row(SECRET_KEY, 1, OLD_NAME, SECRET_PLACE)]
    write(parka, "upsert", first, *KEYED, *shape_flags(kind, version), *CAPTURES, *flags)
    if version > 6:
        parka("index", "t", "--add", "by_name", "--on", "name")
    write(parka, "upsert", [row(SECRET_KEY, 2, OLD_NAME, SECRET_PLACE)])
    parka("compact", "t")
    write(parka, "upsert", [row(SECRET_KEY, 3, OLD_NAME, "a")])
    for ts in (4, 5):
        write(parka, "upsert", [row("k1", ts, "n1", "b")])
    short = ("hoodie.clean.commits.retained=1", "hoodie.keep.max.commits=2")
    short += ("hoodie.compact.inline.max.delta.commits=1",)
    parka("archive", "t", *(word for setting in short for word in ("-c", setting)))
    parka("cluster", "t", "--sort-by", "name")
    undone = write(parka, "upsert", [row(SECRET_KEY, 6, OLD_NAME, SECRET_PLACE)])
    if kind == "cow":
        parka("rollback", "t", undone, "--yes")
    before = write(parka, "upsert", [row(SECRET_KEY, 7, SECRET_NAME, "a")])
    table = parka.folder / "t"
    (table / ".hoodie/parka/embeddings/model").mkdir(parents=True)
    (table / ".hoodie/parka/embeddings/model/reply").write_text(SECRET_NAME)
    timeline = table / (".hoodie" if version == 6 else ".hoodie/timeline")
    (timeline / ".0123456789abcdef.parka-tmp").write_text(SECRET_PLACE)
    kept = [one for one in parka.rows("t") if one["id"] != SECRET_KEY]
    instants = len(parka.json("timeline", "t", "--archived"))

    holding = " ".join(files_with(table, *SECRETS))
    history = "archived/.commits" if version == 6 else "timeline/history/"
    places = [".parquet", "metadata/column_stats", "metadata/record_index", "commit", history]
    assert [place for place in places if place not in holding] == []
    where = ("--where", f"name = '{SECRET_NAME}'")
    refusal = parka("erase", "t", *where, code=1)
    assert "1 live row" in refusal and f"to {before}" in refusal and "--yes" in refusal
    assert " ".join(files_with(table, *SECRETS)) == holding

    [result] = parka.json("erase", "t", *where, "--yes")
    assert files_with(table, *SECRETS) == []
    assert result["rows"] == 1 and result["commits_lost"][-1] == before
    assert parka.rows("t") == kept
    assert parka.rows("t", "--since", before) == []
    assert len(parka.json("timeline", "t", "--archived")) == instants + 2
    assert "cleaned away" in parka("read", "t", "--as-of", before, code=1)
    assert "erased" in parka("read", "t", "--since", before, "--cdc", code=1)
    [info] = parka.json("info", "t")
    assert (info["rows"], info["earliest_readable"]) == (6, result["instant"])
    assert {index["state"] for index in parka.json("index", "t")} == {"ready"}
    parka("verify", "t")

    write(parka, "upsert", [row("k0", 9, "later")])
    [again] = parka.json("erase", "t", *where, "--yes")
    assert (again["files_holding"], again["commits_lost"], again["instant"]) == (0, [], None)
    assert parka.rows("t", "--as-of", result["instant"]) == kept
    parka("archive", "t", *(word for setting in short for word in ("-c", setting)))
    parka("verify", "t")


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_an_erase_reaches_rows_that_only_history_holds(parka, kind):
    rows = [row("gone", 1, SECRET_NAME), row("renamed", 1, SECRET_NAME), row("other", 1)]
    write(parka, "upsert", rows, *KEYED, "--type", kind)
    write(parka, "upsert", [row("gone", 2, OLD_NAME), row("renamed", 2)])
    write(parka, "delete", [row("gone", 3)])
    [result] = parka.json("erase", "t", "--where", f"name = '{SECRET_NAME}'", "--yes")
    assert result["rows"] == 0
    assert files_with(parka.folder / "t", SECRET_NAME, OLD_NAME, "gone") == []
    assert parka.rows("t") == [row("other", 1), row("renamed", 2)]


@pytest.mark.parametrize("mode", ["DATA_BEFORE_AFTER", "OP_KEY_ONLY"])
def test_an_erase_reaches_a_row_that_only_change_data_holds(parka, mode):
    logging = ("-c", f"hoodie.table.cdc.supplemental.logging.mode={mode}")
    write(parka, "upsert", [row(SECRET_KEY, 1), row("k", 1)], *KEYED, *CAPTURES, *logging)
    write(parka, "delete", [row(SECRET_KEY, 2)])
    parka("clean", "t", "-c", "hoodie.clean.fileversions.retained=1")
    holding = files_with(parka.folder / "t", SECRET_KEY)
    assert [name[-4:] for name in holding if not name.startswith(".hoodie")] == [".cdc"]
    parka("erase", "t", "--where", f"id = '{SECRET_KEY}'", "--yes")
    assert files_with(parka.folder / "t", SECRET_KEY) == []


def test_an_erase_names_only_the_savepoints_in_its_way(parka):
    early = write(parka, "upsert", [row("k", 1)], *KEYED, "--type", "mor")
    keeps = write(parka, "upsert", [row(SECRET_KEY, 1, OLD_NAME)])
    write(parka, "upsert", [row(SECRET_KEY, 2, SECRET_NAME), row("k", 2)])
    for instant in (early, keeps):
        parka("savepoint", "t", instant)
    erase = ("erase", "t", "--where", f"name = '{SECRET_NAME}'", "--yes")
    for refusal in (parka(*erase, code=1), parka(*erase, "--json", code=1)):
        assert f"savepoint {keeps}" in refusal and f"avepoint {early}" not in refusal
    assert len(parka.rows("t")) == 2
    parka("savepoint", "t", keeps, "--release")
    parka(*erase)
    assert files_with(parka.folder / "t", *SECRETS) == []
    parka("restore", "t", early, "--yes")
    assert parka.rows("t") == [row("k", 1)]


def test_an_erase_removes_the_folders_above_a_partition_and_a_copy_follows(parka):
    shape = ("--key", "id", "--order-by", "ts", "--partition-by", "p,name")
    write(parka, "upsert", [row("k", 1), row("a", 1, "x", SECRET_PLACE)], *shape)
    parka("ingest", "copy", "--source", "t", *shape)
    parka("erase", "t", "--where", f"p = '{SECRET_PLACE}'", "--yes")
    assert files_with(parka.folder / "t", SECRET_PLACE) == []
    parka("ingest", "copy", "--source", "t")
    assert parka.rows("copy") == parka.rows("t") == [row("k", 1)]


def test_an_erase_reaches_the_error_table(parka, inbox):
    inbox("1.json", [row(1, 1, SECRET_NAME), row(2, 1)])
    ingest = ("ingest", "t", "--source", "in", *KEYED, "--error-table", "bad")
    parka(*ingest)
    broken = f'{{"id": 5, "name": "{SECRET_NAME}" oops}}\n'
    late = [row(3, "late", SECRET_NAME), row(4, "late", SECRET_NAME + "s")]
    inbox("2.json", "".join(json.dumps(one) + "\n" for one in late) + broken)
    parka(*ingest)
    assert len(parka.rows("bad")) == 3
    assert "--keep-bad-records" in parka("erase", "t", "--where", "name > 'y'", "--yes", code=1)
    [result] = parka.json("erase", "t", "--where", f"name = '{SECRET_NAME}'", "--yes")
    assert (result["rows"], result["bad_records"]) == (1, 2)
    assert [json.loads(one["record"])["id"] for one in parka.rows("bad")] == [4]
    assert files_with(parka.folder / "bad", SECRET_NAME + '"') == []
    parka(*ingest)
    assert parka.rows("t") == [row(2, 1)]


def test_an_erase_reaches_the_archive_from_before_an_upgrade(parka):
    short = ("-choodie.clean.commits.retained=1", "-choodie.keep.max.commits=2")
    write(parka, "upsert", [row("a", 1, p=SECRET_PLACE)], *KEYED, "--table-version", 6, *short)
    for ts in range(6):
        write(parka, "upsert", [row("k", ts)])
    parka("upgrade", "t", "--to", 9)
    assert "timeline/history/" in " ".join(files_with(parka.folder / "t", SECRET_PLACE))
    parka("erase", "t", "--where", "id = 'a'", "--yes")
    assert files_with(parka.folder / "t", SECRET_PLACE) == []
    assert parka.rows("t") == [row("k", 5)]


@pytest.mark.skipif(not os.environ.get("PARKA_LONG"), reason="it starts MinIO; set PARKA_LONG=1")
def test_revert_and_erase_in_an_object_store(parka):
    table = f"s3://{BUCKET}/t"
    rows = [row("a", 1, SECRET_NAME, SECRET_PLACE), row("k", 1)]
    with minio(parka.folder / "minio"):
        good = write(parka, "upsert", rows, *KEYED, "--type", "mor", table=table)
        write(parka, "delete", rows, table=table)
        parka("revert", table, "--to", good, "--yes")
        assert parka.rows(table) == rows
        parka("erase", table, "--where", f"name = '{SECRET_NAME}'", "--yes")
        assert parka.rows(table) == rows[1:]
        parka("verify", table)
        assert files_with(parka.folder / "minio" / BUCKET, *SECRETS) == []


def test_an_erase_needs_a_condition_that_fits(parka, trips):
    assert "needs a condition" in parka("erase", trips, "--where", "", "--yes", code=2)
    assert "nobody" in parka("erase", trips, "--where", "nobody = 1", "--yes", code=1)
    assert len(parka.rows(trips)) == 10
