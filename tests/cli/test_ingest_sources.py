"""Each source has a checkpoint and a recipe of its own, and each version of a file is read once."""

import gzip
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from embedding_server import CountingService, vector_of
from minio_server import BUCKET, minio
from pyarrow.fs import S3FileSystem
from test_ingest import INGEST, SHORT_HISTORY, T, ids

MASK = ("--sql", "SELECT id, 'x' AS hidden FROM <SRC>")


def upsert(parka, table, text, *words):
    return parka("upsert", table, parka.file("rows.csv", text), "--key", "id", *words)


def folder_with(parka, name, *numbers):
    (parka.folder / name).mkdir(exist_ok=True)
    for n in numbers:
        os.utime(parka.folder / parka.file(f"{name}/{n % 10}.json", f'{{"id": {n}}}\n'), (T, T))


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_several_sources_feed_one_table(parka, kind):
    upsert(parka, "eu", "id\n1\n")
    upsert(parka, "us", "id\n2\n")
    folder_with(parka, "a", 10)
    folder_with(parka, "b", 20)
    sources = ("us", "a", "eu", "b")
    command = ("ingest", "t", "--op", "insert", "--type", kind, *SHORT_HISTORY, "--source")
    assert [parka.json(*command, name)[0]["rows"] for name in sources] == [1] * 4
    for n in range(21, 28):
        folder_with(parka, "b", n)
        parka(*command, "b")
    upsert(parka, "eu", "id\n3\n")
    (parka.folder / "link").symlink_to("a")
    again = (*sources, "link", parka.folder / "a", "./eu/")
    assert [parka.json(*command, name)[0]["rows"] for name in again] == [0, 0, 1, 0, 0, 0, 0]
    assert ids(parka) == [1, 2, 3, 10, *range(20, 28)]

    listed = [Path(line["source"]).name for line in parka.json("checkpoint", "t")]
    assert listed == list(sources)
    assert "name one with --source" in parka("checkpoint", "t", "--set", 0, code=2)
    parka("checkpoint", "t", "--set", 0, "--source", "a")
    assert [parka.json(*command, name)[0]["rows"] for name in sources] == [0, 1, 0, 0]


def test_jobs_of_two_sources_run_side_by_side(parka):
    parka("insert", "t", parka.file("first.csv", "id\n-1\n"))
    for name, first in (("a", 0), ("b", 20)):
        (parka.folder / name).mkdir()
        for n in range(first, first + 20):
            parka.file(f"{name}/{n}.json", f'{{"id": {n}}}')
    command = ("ingest", "t", "--source-limit", 1, *parka.until_idle, "--source")
    jobs = [parka.start(*command, name) for name in "ab"]
    assert [(job.communicate()[1], job.returncode) for job in jobs] == [("", 0)] * 2
    assert ids(parka) == list(range(-1, 40))


def test_a_source_that_moves_keeps_its_checkpoint(parka):
    (parka.folder / "old").mkdir()
    folder_with(parka, "old/in", 1)
    parka("ingest", "old/t", "--source", "old/in")
    shutil.copytree(parka.folder / "old", parka.folder / "new")
    folder_with(parka, "new/in", 5)
    assert parka.json("ingest", "new/t", "--source", "new/in")[0]["rows"] == 1
    (parka.folder / "new/in").rename(parka.folder / "other")
    folder_with(parka, "other", 2)
    assert "moved.from" in parka("ingest", "new/t", "--source", "other", code=1)
    parka("ingest", "new/t", "--source", "other", "-cparka.source.moved.from=new/in")
    assert ids(parka, "new/t") == [1, 2, 5]
    folder_with(parka, "other/inner", 3)
    assert "read twice" in parka("ingest", "new/t", "--source", "other/inner", code=1)


def test_the_table_remembers_the_format_and_transformers(parka, inbox):
    inbox("a.txt", [{"id": 1, "secret": "s"}])
    parka(*INGEST, "--key", "id", "--format", "json", *MASK)
    inbox("b.csv", [{"id": 2, "secret": "s"}])
    parka(*INGEST)
    assert parka.rows("t") == [{"id": n, "hidden": "x"} for n in (1, 2)]
    inbox("c.json", [{"id": 3, "secret": "s"}])
    other = ("--sql", "SELECT id, secret AS hidden FROM <SRC>")
    for change in (other, ("--format", "csv"), ("--transformer-class", "FlatteningTransformer")):
        assert "--reconfigure" in parka(*INGEST, *change, code=1)
    parka(*INGEST, *other, "--reconfigure")
    inbox("d.json", [{"id": 4, "secret": "s"}])
    parka(*INGEST)
    assert [row["hidden"] for row in parka.rows("t")] == ["s", "s", "x", "x"]


def test_an_edited_sql_file_is_a_change(parka, inbox):
    inbox("a.json", [{"id": 1, "secret": "s"}])
    script = f"-choodie.streamer.transformer.sql.file={parka.file('q.sql', MASK[1])}"
    parka(*INGEST, "--transformer-class", "SqlFileBasedTransformer", script)
    inbox("b.json", [{"id": 2, "secret": "s"}])
    parka(*INGEST)
    assert parka.rows("t") == [{"id": n, "hidden": "x"} for n in (1, 2)]
    parka.file("q.sql", "SELECT * FROM <SRC>")
    assert "has changed" in parka(*INGEST, code=1)


def test_each_version_of_a_file_is_read_once(parka, inbox):
    def read():
        return parka.json(*INGEST)[0]["rows"]

    first = parka.folder / "in/a.json"
    inbox("a.json", [{"id": 1}], T)
    assert read() == 1
    first.touch()
    assert read() == 0
    inbox("a.json", [{"id": 1}], T)
    assert read() == 0
    # In place, with the same size and time.
    first.write_text('{"id": 2}\n')
    os.utime(first, (T, T))
    assert read() == 1
    (parka.folder / "in/done").mkdir()
    first.rename(parka.folder / "in/done/a.json")
    assert read() == 0
    inbox("same content.json", [{"id": 2}], T + 1)
    inbox("ancient.json", [{"id": 3}], 1)
    assert [read(), read()] == [2, 0]
    assert ids(parka) == [1, 2, 2, 3]


@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("a.csv", [b"id\n1\n2\n", b"3\n", b"4\n"]),
        ("a.jsonl", [b'{"id": 1}\n{"id": 2}', b'\n{"id": 3}\n', b'{"id": 4}']),
        ("a.csv.gz", [gzip.compress(text) for text in (b"id\n1\n2\n", b"3\n", b"4\n")]),
    ],
    ids=["csv", "json", "gzip"],
)
def test_a_file_that_grows_gives_only_its_new_rows(parka, inbox, name, pieces):
    for count in (1, 2, 3):
        inbox(name, b"".join(pieces[:count]), T + count)
        parka(*INGEST)
    assert ids(parka) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("words", "answer", "left"),
    [
        (("--sql", "SELECT id, n FROM <SRC> WHERE 'group' <> ''"), None, {2: 3, 3: 1}),
        (("--sql", "SELECT id, sum(n) AS n FROM <SRC> GROUP BY id"), "whole", {1: 1, 2: 4, 3: 1}),
        (("--sql", "SELECT id, max(n) OVER (ORDER BY id) AS n FROM <SRC>"), "tail", {2: 3, 3: 3}),
        (("--op", "insert_overwrite_table"), "tail", {2: 3, 3: 1}),
    ],
)
def test_a_grown_file_undoes_no_delete_unasked(parka, inbox, words, answer, left):
    inbox("a.csv", "id,n\n1,1\n2,1\n")
    parka(*INGEST, "--key", "id", *words)
    parka("delete", "t", parka.file("gone.csv", "id\n1\n"))
    inbox("a.csv", "id,n\n1,1\n2,1\n2,3\n3,1\n")
    if answer:
        assert "parka.source.grown.files" in parka(*INGEST, "--error-table", "bad", code=1)
        parka(*INGEST, f"-cparka.source.grown.files={answer}")
    parka(*INGEST)
    assert {row["id"]: row["n"] for row in parka.rows("t")} == left


def test_a_file_that_is_unpacked_in_place_is_not_read_again(parka, inbox):
    inbox("a.json.gz", gzip.compress(b'{"id": 1}\n'), T)
    parka(*INGEST)
    (parka.folder / "in/a.json.gz").unlink()
    inbox("a.json", [{"id": 1}], T)
    parka(*INGEST)
    inbox("a.json", [{"id": 1}, {"id": 2}])
    parka(*INGEST)
    assert ids(parka) == [1, 2]


def test_a_transformer_loses_no_marked_delete(parka, inbox):
    inbox("a.csv", "id,_hoodie_is_deleted\n1,false\n")
    parka(*INGEST, "--key", "id", *MASK)
    inbox("b.csv", "id,_hoodie_is_deleted\n1,true\n")
    assert "drops the column _hoodie_is_deleted" in parka(*INGEST, code=1)
    keeping = "SELECT id, 'x' AS hidden, _hoodie_is_deleted FROM <SRC>"
    parka(*INGEST, "--reconfigure", "--sql", keeping)
    assert ids(parka) == []


def test_a_long_list_of_files_outlives_archival(parka, inbox):
    for n in range(400):
        inbox(f"{n}.json", [{"id": n}], T + n)
    parka(*INGEST, *SHORT_HISTORY)
    for n in range(400, 404):
        for _ in range(6 if n == 402 else 0):
            parka("insert", "t", parka.file("other.csv", "id\n-1\n"))
        (parka.folder / f"in/{n - 400}.json").touch()
        inbox(f"{n}.json", [{"id": n}], 1)
        assert parka.json(*INGEST)[0]["rows"] == 1
    assert ids(parka) == [-1] * 6 + list(range(404))


def test_versions_of_objects_on_s3(parka):
    with minio(parka.folder / "minio"):
        store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])
        command = ("ingest", "t", "--source", f"s3://{BUCKET}/in")
        found = [parka.json(*command)[0]["rows"]]
        for n in (1, 1, 2):
            with store.open_output_stream(f"{BUCKET}/in/a.json") as file:
                file.write(b'{"id": %d}' % n)
            found.append(parka.json(*command)[0]["rows"])
        assert (found, ids(parka)) == ([0, 1, 0, 1], [1, 2])


def test_logs_grow_and_are_rotated_on_s3(parka):
    with minio(parka.folder / "minio"):
        store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])
        command = ("ingest", "t", "--source", f"s3://{BUCKET}/in")

        def put(name, *numbers):
            with store.open_output_stream(f"{BUCKET}/in/{name}") as file:
                file.write(b"".join(b'{"id": %d}\n' % n for n in numbers))

        for numbers in ([1], [1, 2]):
            put("a.jsonl", *numbers)
            parka(*command)
        put("a1.jsonl", 1, 2, 3)
        put("a.jsonl", 4)
        parka(*command)
        put("a1.jsonl.gz", 1, 2, 3)
        store.delete_file(f"{BUCKET}/in/a1.jsonl")
        parka(*command)
        assert ids(parka) == [1, 2, 3, 4]

        store.move(f"{BUCKET}/in/a.jsonl", f"{BUCKET}/in/b.jsonl")
        assert "parka.source.moved.objects" in parka(*command, code=1)
        parka(*command, "-cparka.source.moved.objects=skip")
        store.move(f"{BUCKET}/in/b.jsonl", f"{BUCKET}/in/c.jsonl")
        parka(*command, "-cparka.source.moved.objects=read")
        assert ids(parka) == [1, 2, 3, 4, 4]


def test_an_object_that_is_uploaded_in_other_parts_is_not_read_again(parka):
    with minio(parka.folder / "minio"):
        endpoint = os.environ["AWS_ENDPOINT_URL"]
        command = ("ingest", "t", "--source", f"s3://{BUCKET}/in")

        def put(name, number, pad, in_one_part):
            store = S3FileSystem(endpoint_override=endpoint, allow_delayed_open=in_one_part)
            rows = pa.table({"id": [number], "pad": ["x" * pad]})
            pq.write_table(rows, f"{BUCKET}/in/{name}", filesystem=store, compression="none")

        for number, in_one_part in ((1, True), (1, False), (2, True)):
            put("a.parquet", number, 1, in_one_part)
            parka(*command)
        put("b.parquet", 3, 2 << 20, True)
        parka(*command)
        put("b.parquet", 3, 2 << 20, False)
        assert "parka.source.copies" in parka(*command, code=1)
        parka(*command, "-cparka.source.copies=skip")
        assert ids(parka) == [1, 2, 3]


@pytest.fixture
def released(parka):
    """What make_released_feeds.py left, when it ran the first release."""
    with tarfile.open(Path(__file__).with_name("released_feeds.tar.xz")) as archive:
        archive.extractall(parka.folder, filter="data")


def test_the_first_releases_checkpoint_of_a_folder(parka, released):
    folder_with(parka, "other", 20)
    assert parka.json("ingest", "t", "--source", "other")[0]["rows"] == 1
    assert parka.json(*INGEST)[0]["rows"] == 0
    folder_with(parka, "in", 3)
    assert parka.json(*INGEST)[0]["rows"] == 1
    (parka.folder / "in/1.json").touch()
    assert parka.json(*INGEST)[0]["rows"] == 0
    assert ids(parka) == [1, 2, 3, 20]

    command = ("ingest", "masked", "--source", "in")
    assert "not given now" in parka(*command, code=1)


def test_the_first_releases_transformer_is_remembered_once_it_is_given(parka, released):
    command = ("ingest", "masked", "--source", "in")
    folder_with(parka, "in", 3)
    parka(*command, *MASK)
    folder_with(parka, "in", 4)
    parka(*command)
    assert parka.rows("masked") == [{"id": n, "hidden": "x"} for n in (1, 2, 3, 4)]


def test_the_first_releases_checkpoint_of_a_table(parka, released):
    upsert(parka, "other", "id\n7\n")
    assert "names no source" in parka("ingest", "copy", "--source", "other", code=1)
    parka("ingest", "copy", "--source", "other", "--ignore-checkpoint", "new")
    upsert(parka, "from", "id\n3\n")
    parka("delete", "from", parka.file("rows.csv", "id\n1\n"))
    assert parka.json("ingest", "copy", "--source", "from")[0]["rows"] == 1
    assert ids(parka, "copy") == [2, 3, 7]


def test_the_first_releases_vectors_and_saved_replies(parka, released):
    service = CountingService()
    with service.running():
        model = ("--embed-url", service.url, "--embed-model")
        command = ("ingest", "vectors", "--source", "notes", *model)
        assert "stored vectors are from m" in parka(*command, "other", code=1)
        parka.file("notes/c.json", '{"id": 1, "text": "stored"}')
        assert parka.json(*command, "m")[0]["rows"] == 3
    assert service.bill() == ["unpaid"]
    found = {row["text"]: row["embedding"] for row in parka.rows("vectors")}
    assert found == {text: vector_of(text) for text in ("stored", "saved", "unpaid")}


@pytest.mark.parametrize(
    ("words", "left"),
    [
        (("--op", "delete"), {3: "a"}),
        (("--op", "insert", "--filter-dupes"), {1: "a", 2: "a", 3: "a"}),
        (("--op", "insert_overwrite_table"), {2: "b"}),
    ],
)
def test_the_table_remembers_the_operation(parka, inbox, words, left):
    upsert(parka, "t", "id,v\n1,a\n2,a\n3,a\n")
    inbox("a.csv", "id,v\n1,b\n")
    parka(*INGEST, *words)
    inbox("b.csv", "id,v\n2,b\n")
    assert "--reconfigure" in parka(*INGEST, "--op", "upsert", code=1)
    parka(*INGEST)
    assert sorted((row["id"], row["v"]) for row in parka.rows("t")) == list(left.items())


def test_upserts_follow_a_bulk_insert_and_a_rebuild(parka, inbox):
    inbox("a.csv", "id\n1\n2\n")
    parka(*INGEST, "--key", "id", "--op", "bulk_insert")
    inbox("b.csv", "id\n2\n3\n")
    parka(*INGEST)
    assert ids(parka) == [1, 2, 3]
    (parka.folder / "in/a.csv").unlink()
    parka(*INGEST, "--ignore-checkpoint", "x", "--op", "insert_overwrite_table")
    inbox("c.csv", "id\n4\n")
    parka(*INGEST)
    assert ids(parka) == [2, 3, 4]


def test_the_table_remembers_how_text_is_read(parka, inbox):
    inbox("a.csv", 'id,v,n\n1,x,"1,5"\n')
    parka(*INGEST, "--null-value", "NA", "--decimal-mark", ",", "--column-type", "v=string")
    inbox("b.csv", 'id,v,n\n2,NA,"1,250"\n3,nil,"2,500"\n')
    assert "--reconfigure" in parka(*INGEST, "--decimal-mark", ".", code=1)
    parka(*INGEST, "--null-value", "nil")
    found = sorted((row["id"], row["v"], row["n"]) for row in parka.rows("t"))
    assert found == [(1, "x", 1.5), (2, None, 1.25), (3, None, 2.5)]


@pytest.mark.parametrize("tail", [b"", b'{"id": 2}\n'], ids=["as read", "grown"])
@pytest.mark.parametrize("way", ["rename", "copy", "gzip"])
def test_a_rotated_log_is_read_once(parka, inbox, way, tail):
    inbox("a.jsonl", [{"id": 1}])
    parka(*INGEST)
    log = parka.folder / "in/a.jsonl"
    text = log.read_bytes() + tail
    log.write_bytes(text)
    if way == "rename":
        log.rename(log.with_name("a1.jsonl"))
    elif way == "copy":
        inbox("a1.jsonl", text)
    else:
        inbox("a1.jsonl.gz", gzip.compress(text))
        log.unlink()
    log.write_text('{"id": 3}\n')
    parka(*INGEST, "--source-limit", 1, *parka.until_idle)
    parka(*INGEST)
    assert ids(parka) == ([1, 2, 3] if tail else [1, 3])


def test_a_half_written_line_is_read_when_it_is_whole(parka, inbox):
    inbox("a.csv", "id,v\n1,a\n2,b")
    parka(*INGEST, "--key", "id")
    parka("ingest", "log", "--source", "in")
    parka("delete", "t", parka.file("gone.csv", "id\n1\n"))
    inbox("a.csv", "id,v\n1,a\n2,bc\n")
    parka(*INGEST)
    assert parka.rows("t") == [{"id": 2, "v": "bc"}]
    assert "half written" in parka("ingest", "log", "--source", "in", code=1)
    parka("ingest", "log", "--source", "in", "-cparka.source.half.lines=keep")
    assert ids(parka, "log") == [1, 2, 2]


def test_half_a_json_line_gives_no_row(parka, inbox):
    for text in ('{"id": 1}\n{"id"', '{"id": 1}\n{"id": 2}\n'):
        inbox("a.jsonl", text)
        parka(*INGEST, "--error-table", "bad")
    assert ids(parka) == [1, 2]


@pytest.mark.parametrize("had_copy", [False, True])
@pytest.mark.parametrize("grows_on", [False, True])
def test_a_copy_of_a_grown_file_adds_no_rows(parka, had_copy, grows_on):
    log = parka.folder / "in/a.json"
    log.parent.mkdir()

    def append(number):
        with log.open("a") as file:
            print(json.dumps({"id": number}), file=file)
        os.utime(log, (T + number, T + number))

    append(1)
    if had_copy:
        subprocess.run(["gzip", "-k", log], check=True)
    parka("ingest", "t", "--source", "in")
    append(2)
    subprocess.run(["gzip", "-kf", log], check=True)
    answer = ()
    if grows_on:
        append(3)
        assert "parka.source.copies" in parka("ingest", "t", "--source", "in", code=1)
        answer = ("-c", "parka.source.copies=skip")
    parka("ingest", "t", "--source", "in", *answer)
    assert sorted(row["id"] for row in parka.rows("t")) == [1, 2, 3][: 2 + grows_on]


@pytest.mark.parametrize("time", [T, T + 1], ids=["gunzip -k", "zcat"])
@pytest.mark.parametrize("order", ["unpacked later", "packed later", "together"])
def test_a_packed_or_unpacked_namesake_is_not_read(parka, inbox, order, time):
    text = b'{"id": 1}\n'
    files = [("a.json.gz", gzip.compress(text)), ("a.json", text)]
    first, second = reversed(files) if order == "packed later" else files
    inbox(*first, T)
    if order != "together":
        parka(*INGEST)
    inbox(*second, time)
    parka(*INGEST)
    inbox("a.json.gz", gzip.compress(text, 1, mtime=5))
    inbox("a.json", text + b'{"id": 2}\n')
    parka(*INGEST)
    assert ids(parka) == [1, 2]


@pytest.mark.parametrize("answer", ["skip", "read"])
@pytest.mark.parametrize(
    ("first", "second", "more"),
    [("a.json.gz", "b.json", []), ("a.json", "b.json.gz", []), ("a.json.gz", "a.json", [2])],
)
def test_a_doubtful_copy_is_refused(parka, inbox, first, second, more, answer):
    for name, numbers in ((first, [1]), (second, [1, *more])):
        text = "".join(f'{{"id": {n}}}\n' for n in numbers).encode()
        inbox(name, gzip.compress(text) if name.endswith(".gz") else text)
        refusal = parka(*INGEST, code=int(name == second))
    assert "parka.source.copies" in refusal
    parka(*INGEST, f"-cparka.source.copies={answer}")
    assert ids(parka) == [1] * (1 + (answer == "read")) + more


def test_a_rotated_log_is_unpacked_or_repeated(parka, inbox):
    text = b'{"id": 1}\n'
    inbox("a.json", text, T)
    parka(*INGEST)
    inbox("a.json.gz", gzip.compress(text), T)
    (parka.folder / "in/a.json").unlink()
    parka(*INGEST)
    inbox("a.json", text, T + 1)
    assert "parka.source.copies" in parka(*INGEST, code=1)
    inbox("a.json", text, T)
    parka(*INGEST)
    assert ids(parka) == [1]


@pytest.mark.parametrize("tail", [b"", b'{"id": 2}\n'], ids=["as read", "grown"])
def test_a_rotated_log_is_unpacked_under_a_name_that_no_log_had(parka, inbox, tail):
    text = b'{"id": 1}\n'
    inbox("a.json", text, T)
    parka(*INGEST)
    inbox("a1.json.gz", gzip.compress(text + tail), T + 1)
    inbox("a.json", [{"id": 3}], T + 2)
    parka(*INGEST)
    inbox("a1.json", text + tail, T + 3)
    parka(*INGEST)
    assert ids(parka) == ([1, 2, 3] if tail else [1, 3])
