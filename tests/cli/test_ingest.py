"""Folders and tables as sources: checkpoints, transformers and bad records."""

import io
import json
import os
import random
import signal
import time

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from minio_server import BUCKET, minio
from pyarrow.fs import S3FileSystem

T = 1_700_000_000
SHORT_HISTORY = (
    *("-c", "hoodie.keep.min.commits=3", "-c", "hoodie.keep.max.commits=4"),
    *("-c", "hoodie.clean.commits.retained=1"),
)
INGEST = ("ingest", "t", "--source", "in")


def ids(parka, table="t"):
    return sorted(row["id"] for row in parka.rows(table))


def record(name, /, **fields):
    columns = [{"name": column, "type": kind} for column, kind in fields.items()]
    return {"type": "record", "name": name, "fields": columns}


def parquet(rows):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue()


def avro(rows):
    sink = io.BytesIO()
    fastavro.writer(sink, record("r", id="long", v="string"), rows)
    return sink.getvalue()


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_every_format_is_read_once(parka, inbox, kind):
    inbox("a.jsonl", [{"id": 1, "v": "a"}])
    inbox("day/b.csv", "id,v\r\n2,b\r\n")
    inbox("c, with a comma.parquet", parquet([{"id": 3, "v": "c"}]))
    inbox("d.avro", avro([{"id": 4, "v": "d"}]))
    inbox("e.json", '[{"id": 5,\n "v": "e"}]')
    inbox("_tmp/f.json", [{"id": 6}])
    [first] = parka.json(*INGEST, "--key", "id", "--type", kind)
    assert (first["rows"], first["inserted"], first["lag"]) == (5, 5, 0)
    assert parka(*INGEST) == "Nothing new; lag 0 files\n"
    inbox("g.json", [{"id": 1, "v": "new", "extra": 1.5}, {"id": 2}])
    assert "2 rows updated" in parka(*INGEST)
    found = {row["id"]: (row["v"], row["extra"]) for row in parka.rows("t")}
    assert found == {1: ("new", 1.5), 2: (None, None)} | {
        n + 3: (v, None) for n, v in enumerate("cde")
    }


def test_c12_empty_batches_keep_the_rows_and_columns(parka, inbox):
    rows = [
        {"id": 1, "day": "mon", "body": "hi", "v": 1},
        {"id": 2, "day": "tue", "body": "yo", "v": 1},
    ]
    inbox("0.csv", "id,day,body,v\n", T - 1)
    inbox("a.json", rows, T)
    limit = ("--source-limit", 1)
    parka(*INGEST, "--key", "id", "--partition-by", "day", *limit, *SHORT_HISTORY)
    inbox("zero.csv", "")
    for n in range(40):
        inbox(f"{n + 1}.csv", "id,day,body,v\n", T + 1 + n)
    rounds = parka.json(
        *INGEST, *limit, *parka.until_idle, "--op", "insert_overwrite_table", "--reconfigure"
    )
    assert [r["lag"] for r in rounds if r["instant"]] == list(range(39, -1, -1))
    assert any(i["archived"] for i in parka.json("timeline", "t", "--archived"))
    assert sorted(parka.rows("t"), key=lambda row: row["id"]) == rows
    parka("overwrite", "t", "in/zero.csv", "--partition", "mon", "--allow-empty")
    assert parka.rows("t") == rows[1:]


def kill_when(process, has_happened):
    while not has_happened() and process.poll() is None:
        pass
    process.kill()
    process.communicate()


def test_c13_files_with_equal_or_earlier_times_are_read(parka, inbox):
    inbox("b.json", [{"id": 1}], T)
    inbox("c.json", [{"id": 2}], T)
    command = (*INGEST, "--source-limit", 1)
    [first] = parka.json(*command)
    # Streamer would go on with both files.
    assert (first["lag"], first["checkpoint"]) == (1, str(T * 1000 - 1))
    inbox("a.json", [{"id": 3}], T)
    inbox("d.json", [{"id": 4}], T - 5)
    timeline = parka.folder / "t/.hoodie/timeline"
    for pattern in ("*.inflight", "*_*.commit"):
        known = set(timeline.glob(pattern))
        kill_when(parka.start(*command), lambda p=pattern, k=known: set(timeline.glob(p)) - k)
    assert parka.json(*command, *parka.until_idle)[-1]["checkpoint"] == str(T * 1000)
    assert ids(parka) == [1, 2, 3, 4]


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_kill_9_loses_and_repeats_nothing(parka, inbox, kind):
    dice = random.Random(7)
    for n in range(40):
        inbox(f"{n}.json", json.dumps({"id": n}) + "\nbad\n", T + n // 4)
    command = (*INGEST, "--source-limit", 1, "--type", kind, "--error-table", "bad", *SHORT_HISTORY)
    for _ in range(8):
        process = parka.start(*command, "--continuous")
        process.stdout.readline()
        time.sleep(dice.random() * 0.05)
        kill_when(process, lambda: True)
    parka(*command, *parka.until_idle)
    assert ids(parka) == list(range(40))
    assert len(parka.rows("bad")) == 40
    parka("verify", "t")


def test_two_jobs_on_one_table_repeat_nothing(parka, inbox):
    command = (*INGEST, "--source-limit", 1, *parka.until_idle)
    # One job may be done before the other has started.
    for end in range(12, 120, 12):
        for n in range(end - 12, end):
            inbox(f"{n}.json", [{"id": n}], T + n)
        jobs = [parka.start(*command) for _ in range(2)]
        if "moved the checkpoint" in "".join(job.communicate()[1] for job in jobs):
            break
    else:
        pytest.fail("the jobs never met")
    parka(*command)
    assert ids(parka) == list(range(end))


def test_continuous_runs_services_and_stops_on_sigterm(parka, inbox):
    shape = ("--key", "id", "--type", "mor", "-c", "hoodie.compact.inline.max.delta.commits=2")
    job = parka.start(
        *INGEST, *shape, "--continuous", "--min-sync-interval-seconds", 0.02, "--json"
    )
    assert json.loads(job.stdout.readline())["instant"] is None
    services = set()
    for v in range(100):
        inbox(f"{v}.json", [{"id": 1, "v": v}])
        while not (round := json.loads(job.stdout.readline()))["instant"]:
            pass
        services |= {service["service"] for service in round["services"]}
        if "compaction" in services:
            break
    job.send_signal(signal.SIGTERM)
    assert (job.communicate()[1], job.returncode) == ("", 0)
    assert "compaction" in services
    assert parka.rows("t") == [{"id": 1, "v": v}]


@pytest.mark.parametrize("version", [6, 9])
def test_the_checkpoint_outlives_archival_and_can_be_set(parka, inbox, version):
    inbox("a.json", [{"id": 1}], T)
    inbox("b.json", [{"id": 2}], T + 1)
    [first] = parka.json(*INGEST, "--table-version", version, *SHORT_HISTORY)
    for n in range(6):
        parka("insert", "t", parka.file("other.csv", f"id\n{10 + n}\n"))
    assert first["instant"] not in parka("timeline", "t")
    assert parka("checkpoint", "t") == f"{T + 1}000 (commit {first['instant']})\n"
    assert parka.json(*INGEST)[0]["instant"] is None

    parka("checkpoint", "t", "--set", f"{T}000")
    assert parka.json(*INGEST)[0]["rows"] == 1
    for flag in (("--checkpoint", 0), ("--ignore-checkpoint", "again")):
        assert [parka.json(*INGEST, *flag)[0]["rows"] for _ in range(2)] == [2, 0]
    parka("checkpoint", "t", "--set", "topic,0:5")
    assert "is not a time in milliseconds" in parka(*INGEST, code=1)


def test_a_late_file_in_a_large_folder_is_read(parka, inbox):
    for n in range(10_200):
        inbox(f"{n}.json", [{"id": n}], T + n)
    parka(*INGEST)
    inbox("inside.json", [{"id": -1}], T + 300)
    inbox("outside.json", [{"id": -2}], T + 100)
    os.utime(parka.folder / "in/0.json")
    parka(*INGEST)
    assert ids(parka) == list(range(-2, 10_200))


def test_s3(parka):
    with minio(parka.folder / "minio"):
        store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])
        for n in range(2):
            with store.open_output_stream(f"{BUCKET}/in/day/{n}.json") as file:
                file.write(b'{"id": %d}' % n)
            parka("ingest", f"s3://{BUCKET}/t", "--source", f"s3://{BUCKET}/in")
        assert ids(parka, f"s3://{BUCKET}/t") == [0, 1]


def test_streamers_command_line(parka, inbox):
    stamp = {"type": "long", "logicalType": "timestamp-millis"}
    parka.file(
        "s.avsc", json.dumps(record("trip", id="int", ts=stamp, at=record("at", city="string")))
    )
    parka.file("q.sql", "-- the flat rows\nSELECT *, 'a;b' AS tag FROM <SRC> WHERE id > 0;")
    parka.file(
        "base.properties", "hoodie.deltastreamer.source.dfs.root  in\rhoodie.streamer.oops=1\r"
    )
    parka.file(
        "job.properties",
        "\ufeff# A job\r\ninclude=base.properties\r\n"
        "hoodie.datasource.write.recordkey.field = id\r\n"
        "hoodie.streamer.schemaprovider.source.schema.file=s.avsc\r\n"
        "hoodie.streamer.transformer.sql.file=q.sql\r\n"
        "hoodie.streamer.transformer.sql.3=SELECT *, (SELECT count(*) FROM <SRC>) n FROM <SRC>\r\n",
    )
    faro = {"city": "faro"}
    inbox(
        "a", [{"id": n, "ts": ts, "at": faro, "x": 1} for n, ts in ((0, 0), (1, 2000), (1, 1000))]
    )
    package = "org.apache.hudi.utilities"
    chain = ("FlatteningTransformer", "SqlFileBasedTransformer", "SqlQueryBasedTransformer")
    job = parka.start(
        *(
            "ingest",
            "--target-base-path",
            "t",
            "--target-table",
            "trips",
            "--props",
            "job.properties",
        ),
        *("--table-type", "MERGE_ON_READ", "--source-ordering-field", "ts", "--op", "UPSERT"),
        *("--source-class", f"{package}.sources.JsonDFSSource", "--spark-master", "local"),
        *("--schemaprovider-class", f"{package}.schema.FilebasedSchemaProvider"),
        *("--hoodie-conf", "hoodie.datasource.write.partitionpath.field=at_city"),
        "--transformer-class",
        ",".join(f"{n}:{package}.transform.{name}" for n, name in enumerate(chain, 1)),
    )
    assert (
        job.communicate()[1] == "parka: warning: ignoring the unused setting hoodie.streamer.oops\n"
    )
    ts = "1970-01-01T00:00:02.000000"
    assert parka.rows("t") == [{"id": 1, "ts": ts, "at_city": "faro", "tag": "a;b", "n": 2}]
    assert (parka.folder / "t/faro").is_dir()


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (("--source-class", "ORCDFSSource"), 1, "ORCDFSSource is not supported"),
        (("--transformer-class", "com.acme.Clean"), 1, "com.acme.Clean is JVM code"),
        (("--enable-sync",), 1, "pass --catalog"),
        (("--filter-dupes",), 2, "--op insert"),
        (("--sql", "SELECT nope FROM <SRC>"), 1, "nope"),
        (("--sql", "SELECT 1"), 2, "must read from <SRC>"),
        (("--error-table", "in/bad"), 2, "outside the source folder"),
        (("-c", "hoodie.streamer.csv.quote='"), 1, "quote=' is not supported"),
        (("--props", "missing.properties"), 1, "missing.properties"),
    ],
)
def test_refusals(parka, inbox, words, code, message):
    inbox("a.json", [{"id": 1}])
    assert message in parka(*INGEST, *words, code=code)
    assert not (parka.folder / "t").exists()


def test_a_transformer_sees_the_same_types_in_every_round(parka, inbox):
    command = (
        *INGEST,
        "--key",
        "id",
        "--sql",
        "SELECT id, concat(zip, '!') AS zip, note FROM <SRC>",
    )
    inbox(
        "a.json",
        [{"id": 1, "zip": "N1", "note": "x"}, *({"id": 2, "zip": str(n)} for n in range(9000))],
    )
    parka(*command)
    inbox("b.json", [{"id": 3, "zip": 1.50}])
    parka(*command)
    assert [(row["zip"], row["note"]) for row in parka.rows("t")] == [
        ("N1!", "x"),
        ("8999!", None),
        ("1.5!", None),
    ]


def test_a_missing_column_is_an_error_unless_allowed(parka, inbox):
    inbox("a.csv", "id,v\n1,2\n")
    parka(*INGEST, "--key", "id")
    inbox("b.csv", "id\n1\n")
    assert "lack the table's column v" in parka(*INGEST, code=1)
    parka(*INGEST, "-c", "hoodie.write.set.null.for.missing.columns=true")
    assert parka.rows("t") == [{"id": 1, "v": None}]


@pytest.mark.parametrize("row", [{"id": 2, "v": 3}, {"id": 2}])
def test_json_in_the_same_round_does_not_hide_a_missing_column(parka, inbox, row):
    inbox("a.csv", "id,v\n1,2\n")
    parka(*INGEST, "--key", "id")
    inbox("b.csv", "id\n1\n")
    inbox("c.json", [row])
    assert "column v" in parka(*INGEST, code=1)
    assert parka.rows("t") == [{"id": 1, "v": 2}]


def test_csv_without_a_header_takes_the_schemas_names(parka, inbox):
    inbox("a.csv", "1|007\n")
    parka.file("s.avsc", json.dumps(record("r", id="int", code="string")))
    parka(
        *INGEST,
        "--source-class",
        "CsvDFSSource",
        "--schema",
        "s.avsc",
        "-c",
        "hoodie.streamer.csv.sep=|",
    )
    assert parka.rows("t") == [{"id": 1, "code": "007"}]


@pytest.mark.parametrize(
    ("operation", "left"),
    [
        ("delete", [2, 3]),
        ("delete_partition", [3]),
        ("insert_overwrite", [1, 3]),
        ("bulk_insert", [1, 1, 2, 3]),
    ],
)
def test_operations(parka, inbox, operation, left):
    inbox("a.csv", "id,p\n1,x\n2,x\n3,y\n")
    parka(*INGEST, "--key", "id", "--partition-by", "p")
    inbox("b.csv", "id,p\n1,x\n")
    command = (*INGEST, "--op", operation, "--reconfigure")
    assert [parka.json(*command)[0]["rows"] for _ in range(2)] == [1, 0]
    assert ids(parka) == left


def test_bad_records_fail_the_round_or_go_to_the_error_table(parka, inbox):
    inbox("a.json", [{"id": 1, "v": 1, "tags": [1]}])
    parka(*INGEST, "--key", "id")
    lines = [
        b'{"id": 2, "v": 2}',
        b'{"id": 3, "v": ',
        b"",
        b'{"id": 4, "tags": [1, "x"]}',
        b'{"v": 5}',
    ]
    inbox(
        "b.json",
        b"\n".join([*lines, b'{"id": 6, "v": "\xff"}', b'{"id": 1.5}', b"7", b'{"id": 7}']),
    )
    inbox("c.csv", "id,v,tags\n8,1,\n9,x,\n10\n,3,\n11,4,\n")
    inbox("d.parquet", b"PAR1 cut short")
    assert "b.json, row 2" in parka(*INGEST, code=1)
    assert ids(parka) == [1]

    [round] = parka.json(*INGEST, "--error-table", "bad")
    assert ids(parka) == [1, 2, 7, 8, 11]
    assert (round["inserted"], round["ignored"]) == (4, 0)
    bad = {row["origin"].rpartition("/")[2]: row for row in parka.rows("bad")}
    reasons = {
        "b.json, row 2": "invalid JSON",
        "b.json, row 4": 'column tags.element: "x" is not a number',
        "b.json, row 5": "column id",
        "b.json, row 6": "not UTF-8",
        "b.json, row 7": 'column id: "1.5" does not fit',
        "b.json, row 8": "not a JSON object",
        "c.csv, row 3": 'column v: "x" is not a number',
        "c.csv, row 4": "has 1 cells",
        "c.csv, row 5": "column id",
        "d.parquet": "damaged",
    }
    assert bad.keys() == reasons.keys()
    assert round["errors"] == len(reasons)
    for origin, reason in reasons.items():
        assert reason in bad[origin]["reason"]
    assert bad["b.json, row 2"]["record"] == '{"id": 3, "v":'
    assert json.loads(bad["b.json, row 5"]["record"])["v"] == 5
    assert bytes.fromhex(bad["b.json, row 6"]["record_bytes"]) == b'{"id": 6, "v": "\xff"}'


def test_a_transformer_can_mark_bad_records(parka, inbox):
    inbox("a.csv", "id\n1\n-2\n-2\n")
    query = ("--sql", "SELECT id, if(id < 0, 'negative', NULL) AS _corrupt_record FROM <SRC>")
    assert "negative" in parka(*INGEST, *query, code=1)
    parka(*INGEST, *query, "--error-table", "bad")
    assert parka.rows("t") == [{"id": 1}]
    assert [(row["record"], row["reason"]) for row in parka.rows("bad")] == [
        ('{"id":-2}', "negative")
    ] * 2


def test_json_lines_give_the_same_table_on_any_number_of_threads(parka, inbox):
    rows = [{"id": n, "v": n, "at": "2026-01-01", "pad": "x" * 100} for n in range(60_000)]
    rows[30_000] |= {"late": {"a": [1]}, "at": "2026-01-01T10:00:00Z"}
    rows[59_000] |= {"v": 0.5, "later": True, "late": {"b": "x"}}
    inbox("a.jsonl", rows)
    parka("insert", "whole", parka.file("whole.json", json.dumps(rows)))
    expected = parka("read", "whole", "--format", "jsonl")
    for threads in (1, 4):
        parka("ingest", f"t{threads}", "--source", "in", "--threads", threads, "--memory", "8M")
        found = parka("read", f"t{threads}", "--format", "jsonl")
        assert sorted(found.splitlines()) == sorted(expected.splitlines())


def test_dms(parka, inbox):
    inbox("LOAD1.parquet", parquet([{"id": n, "v": "old"} for n in (1, 2, 3)]), T)
    inbox("1.parquet", parquet([{"Op": "U", "id": 1, "v": "new"}]), T + 1)
    parka(*INGEST, "--format", "dms", "--key", "id")
    inbox("2.parquet", parquet([{"Op": "D", "id": 2, "v": "old"}]))
    parka(*INGEST, "--format", "dms")
    assert parka.rows("t") == [{"id": 3, "v": "old", "Op": ""}, {"id": 1, "v": "new", "Op": "U"}]


@pytest.mark.parametrize("version", [6, 9])
def test_another_table(parka, version):
    def upsert(text):
        shape = ("--key", "id", "--type", "mor", "--table-version", version)
        parka("upsert", "from", parka.file("rows.csv", f"id,v\n{text}\n"), *shape)

    command = ("ingest", "t", "--source", "from", "--key", "id")
    upsert("1,a")
    upsert("2,a")
    assert parka.json(*command)[0]["rows"] == 2
    for text in ("1,b", "3,b", "4,b"):
        upsert(text)
    parka("compact", "from")
    rounds = parka.json(
        *command, "-c", "hoodie.streamer.source.hoodieincr.num_instants=2", *parka.until_idle
    )
    assert [(r["rows"], r["lag"]) for r in rounds] == [(2, 1), (1, 0), (0, 0)]
    assert parka.rows("t") == parka.rows("from")
    parka("delete", "from", "rows.csv")
    assert parka.json(*command)[0]["deleted"] == 1
    assert parka.rows("t") == parka.rows("from")
