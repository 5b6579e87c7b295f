"""No command deletes, replaces or hides rows and files that it was not asked to."""

import json
import os
import shutil

import pytest
from minio_server import BUCKET, minio

KEY = ("--key", "id")
SHAPES = [("cow", 9), ("mor", 9), ("mor", 6)]


def upsert(parka, table, text, *flags):
    """Returns the commit's instant."""
    (result,) = parka.json("upsert", table, "-", *KEY, *flags, stdin=text)
    return result["instant"]


def ids(parka, table, *words, **options):
    lines = parka("read", table, "--format", "jsonl", *words, **options).splitlines()
    return sorted(json.loads(line)["id"] for line in lines)


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refused_creation(parka, table):
    return parka("upsert", table, "-", *KEY, stdin="id\n1\n", code=1)


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_no_table_is_created_inside_or_around_another(parka, place):
    def check(lake):
        upsert(parka, f"{lake}/eu/orders", "id\n1\n")
        assert "would enclose the table" in refused_creation(parka, lake)
        assert "inside the table" in refused_creation(parka, f"{lake}/eu/orders/a/b")
        create = f"CREATE TABLE t (id INT) USING hudi LOCATION '{lake}/eu'"
        assert "would enclose the table" in parka("sql", "-e", create, code=1)
        upsert(parka, f"{lake}/eu/orders2", "id\n2\n")
        assert ids(parka, f"{lake}/eu/orders") == [1]

    if place == "disk":
        check("lake")
    else:
        with minio(parka.folder / "minio"):
            check(f"s3://{BUCKET}/lake")


def test_no_table_is_created_over_files_or_through_a_link(parka):
    for folder in ("data/sub", "blank/sub"):
        (parka.folder / folder).mkdir(parents=True)
    parka.file("data/sub/a.csv", "id\n1\n")
    assert "already holds sub/a.csv" in refused_creation(parka, "data")
    assert not (parka.folder / "data/.hoodie").exists()
    parka.file("blank/.gitkeep", "")
    upsert(parka, "blank", "id\n1\n")
    (parka.folder / "link").symlink_to("blank/sub")
    assert "inside the table" in refused_creation(parka, "link/t")
    (parka.folder / "blank/.hoodie/hoodie.properties").unlink()
    assert "hoodie.properties is missing" in refused_creation(parka, "blank")


@pytest.mark.parametrize("partitioned", [(), ("--partition-by", "p")])
def test_a_table_leaves_alone_another_that_lies_in_it(parka, partitioned):
    upsert(parka, "orders", "id,p\n1,x\n", *partitioned)
    upsert(parka, "lake", "id,p\n2,a\n", "--partition-by", "p")
    inner = shutil.move(parka.folder / "orders", parka.folder / "lake/orders")
    note = parka.folder / parka.file("lake/a/notes.txt", "mine")
    before = files_of(inner)
    for _ in range(3):
        parka(
            "overwrite", "lake", "-", "-c", "hoodie.clean.commits.retained=1", stdin="id,p\n3,a\n"
        )
    assert ids(parka, "lake", "-c", "hoodie.metadata.enable=false") == [3]
    for path in ("orders", "orders/x"):
        assert "another table" in parka("drop-partition", "lake", path, code=1)
        assert "another table" in parka("upsert", "lake", "-", stdin=f"id,p\n4,{path}\n", code=1)
    parka("sql", "-e", "DROP TABLE hudi.`lake` PURGE")
    assert files_of(parka.folder / "lake") == before | {note: b"mine"}


def test_an_overwrite_with_no_rows_must_be_asked_for(parka):
    upsert(parka, "t", "id,p\n1,a\n2,b\n3,c\n", "--partition-by", "p")
    (parka.folder / "none").mkdir()
    for source in ("-", "none", parka.file("zero.csv", ""), parka.file("header.csv", "id,p\n")):
        for scope in ((), ("--partition", "a")):
            assert "--allow-empty" in parka("overwrite", "t", source, *scope, stdin="", code=1)
    assert ids(parka, "t") == [1, 2, 3]
    parka("overwrite", "t", "header.csv", "--partition", "a", "--allow-empty")
    assert ids(parka, "t") == [2, 3]
    parka("sql", "-e", "INSERT OVERWRITE TABLE hudi.`t` SELECT 1, 'a' WHERE false")
    assert ids(parka, "t") == []


def test_no_output_lands_in_a_table(parka):
    upsert(parka, "t", "id\n1\n")
    (parka.folder / "link.csv").symlink_to("t/.hoodie/hoodie.properties")
    before = files_of(parka.folder / "t")
    (data,) = parka.folder.glob("t/*.parquet")
    for target in ("t/.hoodie/hoodie.properties", data, "t/../t/new.csv", "link.csv"):
        for command in (("read", "t", "--format", "csv"), ("report", "t")):
            assert "inside the table" in parka(*command, "-o", target, code=1)
    assert files_of(parka.folder / "t") == before


def timeline_folder(parka, version):
    return parka.folder / ("t/.hoodie" if version == 6 else "t/.hoodie/timeline")


@pytest.mark.parametrize(("kind", "version"), SHAPES)
def test_a_lost_commit_is_named_and_nothing_is_deleted(parka, kind, version):
    shape = ("--partition-by", "p", "--type", kind, "--table-version", version)
    first = upsert(parka, "t", "id,p,v\n1,a,1\n2,b,1\n", *shape)
    lost = upsert(parka, "t", "id,p,v\n1,a,2\n")
    upsert(parka, "t", "id,p,v\n2,b,3\n")
    (completed,) = timeline_folder(parka, version).glob(f"{lost}*commit")
    completed.unlink()
    before = files_of(parka.folder / "t")
    update = ("sql", "-e", "UPDATE hudi.`t` SET v = 9")
    for words in (("read", "t"), ("upsert", "t", "-"), ("clean", "t"), ("compact", "t"), update):
        error = parka(*words, stdin="id,p,v\n3,a,4\n", code=1)
        remedy = f"parka rollback {parka.folder}/t {lost}"
        if words == update:
            remedy = f"CALL rollback_to_instant(table => …, instant_time => '{lost}')"
        assert "commit is missing" in error and remedy in error
    assert files_of(parka.folder / "t") == before
    assert ids(parka, "t", "--as-of", first) == [1, 2]
    parka("rollback", "t", lost, "--yes")
    assert [row["v"] for row in parka.rows("t")] == [1, 3]
    parka("verify", "t")


def test_archival_brings_no_orphan_to_life(parka):
    first = upsert(parka, "t", "id\n1\n", "-c", "hoodie.metadata.enable=false")
    (data,) = parka.folder.glob("t/*.parquet")
    orphan = shutil.copy(data, data.with_name(f"other-0_0-0-0_{int(first) + 1}.parquet"))
    for n in (2, 3, 4):
        upsert(parka, "t", f"id\n{n}\n")
    limits = ("keep.min.commits=1", "keep.max.commits=2", "clean.commits.retained=1")
    archive = ("archive", "t", *(word for limit in limits for word in ("-c", f"hoodie.{limit}")))
    assert orphan.name in parka(*archive, code=1)
    assert ids(parka, "t") == [1, 2, 3, 4]
    orphan.unlink()
    parka(*archive)
    assert len(parka.json("timeline", "t")) == 2


@pytest.mark.parametrize(("kind", "version"), SHAPES)
def test_an_instants_name_means_that_commit(parka, kind, version):
    shape = ("--type", kind, "--table-version", version)
    names = [upsert(parka, "t", f"id\n{n}\n", *shape) for n in (1, 2, 3)]
    assert ids(parka, "t", "--since", names[1]) == [3]
    assert ids(parka, "t", "--since", names[0], "--until", names[1]) == [2]
    changes = (
        f"SELECT id FROM hudi_table_changes('./t', 'latest_state', '{names[0]}', '{names[1]}')"
    )
    assert parka("sql", "--format", "csv", "-e", changes).split() == ["id", "2"]
    for bound in (("--as-of",), ("--since", "earliest", "--until")):
        error = parka("read", "t", *bound, "2001-01-01T00:00:00Z", code=1)
        assert "before the first commit" in error and names[0] in error
    assert ids(parka, "t", "--since", "2001-01-01T00:00:00Z") == [1, 2, 3]


def test_a_time_without_an_offset_is_refused_outside_utc(parka):
    upsert(parka, "t", "id\n1\n")
    west, utc = ({"env": os.environ | {"TZ": zone}} for zone in ("PST8", "UTC"))
    for words in (("--as-of", "2999-01-01 09:00:00"), ("--since", "2001-01-01")):
        assert "-08:00" in parka("read", "t", *words, code=1, **west)
        assert ids(parka, "t", *words, **utc) == [1]
    assert ids(parka, "t", "--as-of", "2999-01-01 09:00:00-08:00", **west) == [1]


@pytest.mark.parametrize("undo", ["restore", "rollback"])
@pytest.mark.parametrize("version", [6, 9])
def test_a_reader_learns_that_what_it_saw_was_undone(parka, version, undo):
    flags = ("--table-version", version, "-c", "hoodie.table.cdc.enabled=true")
    kept = upsert(parka, "t", "id\n1\n", *flags)
    parka("savepoint", "t", kept)
    (seen,) = parka.json("upsert", "t", "-", stdin="id\n2\n")
    parka(undo, "t", kept if undo == "restore" else seen["instant"], "--yes")
    upsert(parka, "t", "id\n3\n")
    (undoing,) = (one["requested"] for one in parka.json("timeline", "t") if one["action"] == undo)
    for position in (seen["instant"], seen["completed"]):
        for mode in ((), ("--cdc",)):
            assert f"{undo} {undoing}" in parka("read", "t", *mode, "--since", position, code=1)
    assert ids(parka, "t", "--since", kept) == ids(parka, "t", "--since", undoing) == [3]
