"""Ingestion and search, with Python's functions as transformers and models."""

import json
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import parka
import polars as pl
import pyarrow as pa
import pytest


@pytest.fixture
def inbox():
    Path("in").mkdir()

    def put(name, *rows):
        Path("draft").write_text("".join(json.dumps(row) + "\n" for row in rows))
        Path("draft").rename(f"in/{name}.json")

    return put


def stored(table, columns):
    return sorted(
        tuple(row.values()) for row in parka.Table(table).read(columns=columns).to_pylist()
    )


def test_rounds_and_the_checkpoint(inbox):
    inbox("a", {"id": 1}, {"id": 2})
    inbox("b", {"id": 3})
    first = parka.ingest("t", "in", key="id", source_limit=1)
    assert (first.rows, first.write.inserted, first.lag, first.lag_unit) == (2, 2, 1, "files")
    table = parka.Table("t")
    assert (table.checkpoint().position, table.checkpoint().instant) == (
        first.checkpoint,
        first.write.instant,
    )
    assert [table.ingest("in").rows for _ in range(2)] == [1, 0]
    assert table.set_checkpoint("0") == table.checkpoint()
    assert table.ingest(Path("in")).write.updated == 3


def test_streamers_arguments(inbox, trips):
    inbox("a", {"id": 1, "at": {"x": 2}})
    Path("job.properties").write_text("hoodie.streamer.source.dfs.root=in\n")
    classes = ["--source-class", "JsonDFSSource", "--transformer-class", "FlatteningTransformer"]
    parka.ingest("t", streamer=["--props", Path("job.properties"), *classes])
    assert stored("t", "id,at_x") == [(1, 2)]
    assert trips.checkpoint() is None


@pytest.mark.parametrize(
    "shout",
    [
        lambda rows: rows.to_pandas().assign(text=lambda frame: frame.text.str.upper()),
        lambda rows: pl.from_arrow(rows).with_columns(pl.col("text").str.to_uppercase()),
        lambda rows: [row | {"text": row["text"].upper()} for row in rows.to_pylist()],
    ],
    ids=["pandas", "polars", "dicts"],
)
def test_functions_transform_and_embed(inbox, shout):
    asked = []

    def embed(texts):
        asked.extend(texts)
        return [(len(text), 1) for text in texts]

    inbox("a", *({"id": n, "text": text} for n, text in enumerate(["a", "bbb", "a", "gone"])))
    job = {"sql": "SELECT * FROM <SRC> WHERE id < 3", "transform": shout}
    job |= {"embed": embed, "embed_model": "lengths"}
    done = parka.ingest("t", "in", key="id", **job)
    assert (done.embedded, done.reused, asked) == (2, 1, ["A", "BBB"])
    assert stored("t", "text,embedding") == [("A", [1, 1]), ("A", [1, 1]), ("BBB", [3, 1])]
    assert parka.ingest("t", "in", ignore_checkpoint="again", **job).reused == 3
    assert len(asked) == 2

    table = parka.Table("t")
    nearest = [{"id": 1, "_hudi_distance": 1.0}]
    assert table.search("four", 1, metric="l2", columns="id", embed=embed).to_pylist() == nearest
    assert table.search([4, 1], 1, metric="l2", columns="id").to_pylist() == nearest
    assert table.search([4, 1], where="id = 2").to_arrow()["id"].to_pylist() == [2]


def test_a_function_can_drop_rows_and_mark_bad_ones(inbox):
    def mark(rows):
        reasons = ["odd" if n % 2 else None for n in rows["id"].to_pylist()]
        return rows.append_column("_corrupt_record", pa.array(reasons, pa.string()))

    inbox("a", *({"id": n} for n in range(4)))
    done = parka.ingest("t", "in", transform=[lambda rows: rows[1:], mark], error_table="bad")
    assert (done.errors, stored("t", "id")) == (2, [(2,)])
    inbox("b", {"id": 9})
    assert parka.ingest("t", "in", transform=lambda rows: []).write.inserted == 0
    assert parka.ingest("t", "in").rows == 0


@pytest.mark.parametrize("hook", ["transform", "embed"])
def test_a_functions_exception_fails_the_round(inbox, hook):
    def fail(_):
        raise TimeoutError

    inbox("a", {"id": 1, "text": "a"})
    model = {"embed": lambda texts: [[1.0]], "embed_model": "m"}
    with pytest.raises(TimeoutError):
        parka.ingest("t", "in", continuous=True, **model | {hook: fail})
    assert parka.ingest("t", "in", **model).rows == 1


def test_a_function_is_not_dropped_unasked(inbox):
    inbox("a", {"id": 1, "secret": "s"})
    parka.ingest("t", "in", transform=lambda rows: rows.select(["id"]))
    inbox("b", {"id": 2, "secret": "s"})
    with pytest.raises(parka.InvalidError, match="reconfigure"):
        parka.ingest("t", "in")
    parka.ingest("t", "in", reconfigure=True)
    assert stored("t", "id,secret") == [(1, None), (2, "s")]


def test_each_source_has_a_checkpoint(inbox):
    inbox("a", {"id": 1})
    parka.ingest("first", "in")
    for source in ("in", "first"):
        parka.ingest("t", source)
    table = parka.Table("t")
    assert table.checkpoints() == [table.checkpoint("in"), table.checkpoint()]
    assert table.set_checkpoint("0", source="in").source == str(Path("in").resolve())


def test_wrong_requests_name_keywords(inbox):
    inbox("a", {"id": 1, "text": "a"})
    with pytest.raises(parka.InvalidError, match="embed_model="):
        parka.ingest("t", "in", embed=lambda texts: [])
    with pytest.raises(parka.InvalidError, match="1 texts gave 0 vectors"):
        parka.ingest("t", "in", embed=lambda texts: [], embed_model="m")
    with pytest.raises(TypeError, match="cannot take rows from NoneType"):
        parka.ingest("t", "in", transform=lambda rows: None)
    with pytest.raises(TypeError, match="sauce"):
        parka.ingest("t", sauce="in")


def test_ways_to_end_a_continuous_run(inbox, ctrl_c_after):
    stop, rounds = threading.Event(), []

    def feed(done):
        rounds.append(done.rows)
        inbox(f"f{len(rounds)}", {"id": len(rounds)})
        if len(rounds) == 3:
            stop.set()

    inbox("a", {"id": 0})
    parka.ingest("t", "in", key="id", continuous=True, on_round=feed, stop=stop)
    assert rounds == [1, 1, 1]
    assert parka.ingest("t", "in", continuous=True, max_idle_rounds=1).rows == 0
    assert stored("t", "id") == [(0,), (1,), (2,), (3,)]
    with pytest.raises(ZeroDivisionError):
        parka.ingest("t", "in", continuous=True, on_round=lambda done: 1 / done.rows)
    ctrl_c_after(0.3)
    with pytest.raises(KeyboardInterrupt):
        parka.ingest("t", "in", continuous=True)


def test_the_wheel_has_libpq():
    # Only libpq knows which keywords there are, and it finds that out before it connects.
    source = "postgresql://127.0.0.1/shop?nonsense=1"
    for call in (
        lambda: parka.ingest("t", source, source_table=["a", "b"], slot="s"),
        lambda: parka.slots(source),
        lambda: parka.drop_slot(source, "s"),
    ):
        with pytest.raises(parka.ParkaError, match="not of the form postgresql://"):
            call()


def test_the_wheel_reads_pdf_and_has_kafka():
    parka.ingest("t", "examples/handbook", format="documents")
    assert stored("t", "parse_status") == [("SUCCESS",)] * 5
    with pytest.raises(parka.InvalidError, match='Kafka: Invalid value "nonsense"'):
        parka.ingest("k", "kafka://127.0.0.1:1/t", settings={"security.protocol": "nonsense"})


def test_files_chunks_and_the_share_of_bad_records(inbox):
    inbox("a", {"id": 1, "body": "x"}, {"body": "y"})
    options = {"chunk_column": "body", "source_file_column": "file", "error_table": "bad"}
    with pytest.raises(parka.InvalidError, match="1 of the round's 2 records"):
        parka.ingest("t", "in", key="id", max_bad_share=0, **options)
    parka.ingest("t", "in", key="id", max_bad_share=0.5, **options)
    [row] = parka.Table("t").read().to_pylist()
    assert (row["chunk_id"], Path(row["file"]).name) == (0, "a.json")


def test_metrics_are_served_during_the_call(inbox):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    pages = []

    def scrape(_):
        with closing(HTTPConnection(*address)) as connection:
            connection.request("GET", "/metrics")
            pages.append(connection.getresponse().read().decode())

    for name in "ab":
        inbox(name, {"id": 1})
        parka.ingest("t", "in", metrics_address=f"127.0.0.1:{address[1]}", on_round=scrape)
        assert 'parka_ingest_rows_total{table="t"} 1\n' in pages.pop()
