"""Writes, SQL and ingestion find the same files, and the same columns in their folders."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from minio_server import BUCKET, minio
from pyarrow.fs import S3FileSystem


@pytest.fixture
def put(parka):
    def write(name, **columns):
        path = parka.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = pa.table(columns)
        if name.endswith(".csv"):
            lines = [rows.column_names, *(row.values() for row in rows.to_pylist())]
            path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
        else:
            pq.write_table(rows, path)

    return write


def query(parka, text):
    lines = parka("sql", "--format", "jsonl", "-e", text).splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("way", ["upsert", "sql", "ingest"])
def test_folders_give_columns_and_unfinished_files_are_left_out(parka, put, way, kind):
    put(f"in/year=2024/day=mon/a.{kind}", id=[1])
    put(f"in/year=2024/day=tue/a.{kind}", id=[1])
    put(f"in/_temporary/0/year=2024/day=wed/a.{kind}", id=[2])
    put(f"in/year=2024/day=tue/.hidden.{kind}", id=[3])
    (parka.folder / "in/_SUCCESS").touch()
    (parka.folder / "in/latest").symlink_to("year=2024/day=tue")
    (parka.folder / "in/up").symlink_to("..")
    if way == "sql":
        rows = query(parka, f"SELECT * FROM {kind}.`in` ORDER BY day")
    else:
        source = ["in"] if way == "upsert" else ["--source", "in"]
        parka(way, "t", *source, "--key", "id", "--partition-by", "day")
        rows = parka.rows("t")
    assert rows == [{"id": 1, "year": 2024, "day": day} for day in ("mon", "tue")]
    assert list(rows[0]) == ["id", "year", "day"]


def stream_log(*names):
    entries = [{"path": f"hdfs://elsewhere/out/{name}", "action": "add"} for name in names]
    return "\n".join(["v1", *map(json.dumps, entries)])


@pytest.mark.parametrize("source", ["in", "in/out", "in/out/day=mon", "in/out/*/*.parquet"])
def test_only_what_sparks_streaming_has_committed_is_read(parka, put, source):
    names = [f"day=mon/part-00000-{n}.c000.parquet" for n in range(5)]
    for n, name in enumerate(names):
        put(f"in/out/{name}", id=[n])
    log = parka.folder / "in/out/_spark_metadata"
    log.mkdir()
    assert parka.json("ingest", "t", "--source", "in")[0]["rows"] == 0
    (log / "8").write_text(stream_log(names[0]))
    (log / "9.compact").write_text(stream_log(*names[:2]))
    (log / "10").write_text(stream_log(names[3]))
    (log / ".11.tmp").write_text(stream_log(names[4]))
    parka("insert", "t", source)
    assert [row["id"] for row in parka.rows("t", "--columns", "id")] == [0, 1, 3]
    assert query(parka, f"SELECT sum(id) AS n FROM parquet.`{source}`") == [{"n": 4}]
    (log / "12").write_text(stream_log())
    assert "lacks batch 11" in parka("insert", "t", source, code=1)
    parka("insert", "named", f"in/out/{names[2]}")
    assert len(parka.rows("named")) == 1


def test_a_streams_files_are_ingested_once_they_are_committed(parka):
    with minio(parka.folder / "minio"):
        store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])

        def write(name, text):
            with store.open_output_stream(f"{BUCKET}/in/{name}") as file:
                file.write(text.encode())

        for n in range(3):
            write(f"part-{n}.json", json.dumps({"id": n}))
        for batch, name in enumerate(["part-0.json", "part-2.json"]):
            write(f"_spark_metadata/{batch}", stream_log(name))
            assert parka.json("ingest", "t", "--source", f"s3://{BUCKET}/in")[0]["rows"] == 1
    assert parka.rows("t") == [{"id": 0}, {"id": 2}]


def test_folder_values_are_unescaped_and_take_the_tables_types(parka, put):
    put("first.parquet", id=[0], city=["x"], n=pa.array([1], pa.int32()))
    parka("upsert", "t", "first.parquet", "--key", "id")
    put("in/city=a%2Fb %22c%22/n=7/a.parquet", id=[1])
    put("in/city=12/n=__HIVE_DEFAULT_PARTITION__/a.parquet", id=[2])
    put("in/city=ignored/n=9/a.parquet", id=[3], city=["own"])
    parka("upsert", "t", "in")
    assert parka.rows("t", "--where", "id > 0") == [
        {"id": 2, "city": "12", "n": None},
        {"id": 1, "city": 'a/b "c"', "n": 7},
        {"id": 3, "city": "own", "n": 9},
    ]
    put("bad/city=x/n=seven/a.parquet", id=[4])
    error = parka("upsert", "t", "bad", code=1)
    assert "bad/city=x/n=seven/a.parquet" in error and "column n" in error


def test_folders_above_the_source_count_if_the_table_needs_them(parka, put):
    for day in ("mon", "tue"):
        put(f"run=5/day={day}/a.parquet", id=[1], v=[day])
    parka("upsert", "t", "run=5/day=mon", "--key", "id", "--partition-by", "day")
    parka("upsert", "t", "run=5/day=tue/a.parquet")
    expected = [{"id": 1, "v": day, "day": day} for day in ("mon", "tue")]
    assert parka.rows("t") == expected
    parka("insert", "u", "run=5/day=mon/a.parquet", "run=5/day=tue/a.parquet", "--key", "v")
    assert parka.rows("u") == expected
    assert query(parka, "SELECT * FROM parquet.`run=5` ORDER BY v") == expected
    assert query(parka, "SELECT * FROM parquet.`run=5/day=mon`") == [{"id": 1, "v": "mon"}]


def test_a_text_file_takes_from_its_folder_what_only_others_hold(parka, put):
    put("in/a.csv", id=[1], day=["mon"])
    put("in/day=tue/b.csv", id=[2])
    parka("upsert", "t", "in", "--key", "id", "--evolve")
    assert parka.rows("t") == [{"id": 1, "day": "mon"}, {"id": 2, "day": "tue"}]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_sql_types_folders_as_spark_does(parka, put, kind):
    put(f"in/m=01/d=2024-01-31/a.{kind}", id=[1])
    put(f"in/m=12/d=2024-12-31/a.{kind}", id=[2])
    rows = query(parka, f"SELECT m, typeof(m) tm, typeof(d) td FROM {kind}.`in` WHERE m = 1")
    assert rows == [{"m": 1, "tm": "int", "td": "date"}]


def test_a_name_is_a_pattern_only_if_no_file_has_it(parka, put):
    put("a[1].parquet", id=[1])
    put("a1.parquet", id=[2])
    put("d/x/b.parquet", id=[3])
    put("d/_temporary/b.parquet", id=[4])

    def ids(path):
        return [row["id"] for row in query(parka, f"SELECT id FROM parquet.`{path}` ORDER BY id")]

    assert ids("a[1].parquet") == [1]
    assert ids("a[12].parquet") == [2]
    assert ids("a*.parquet") == [1, 2]
    assert ids("d/*") == ids("d/**/*.parquet") == [3]
    assert "no file has this name" in parka("sql", "-e", "SELECT * FROM parquet.`z*`", code=1)


def test_sql_rounds_no_file_to_the_types_of_the_first(parka, put):
    put("in/a.parquet", v=pa.array([1], pa.int32()))
    put("in/b.parquet", v=[1.5])
    assert query(parka, "SELECT v FROM parquet.`in` ORDER BY v") == [{"v": 1}, {"v": 1.5}]


@pytest.mark.parametrize("source", ["trips", "trips/*", "trips/*/*.parquet", "."])
def test_no_part_of_a_table_passes_for_input(parka, trips, source):
    assert "is a table" in parka("insert", "copy", source, "--key", "id", code=1)
