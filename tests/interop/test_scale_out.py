"""Real Spark and Ray clusters on loopback, on disk and MinIO. Real Hudi reads what they leave."""

import json
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from clusters import RAY_NODE, descendants, ray_cluster, spark_cluster
from minio_server import BUCKET, minio
from objects import client, files_under
from scale_cases import SCHEMA, apply, history, in_order, options_of, rows_of
from test_indexes import SKIPPING

pytestmark = pytest.mark.covering
on_both_stores = pytest.mark.parametrize("store", ["disk", "minio"])


class OnSpark:
    def __init__(self, session):
        import parka

        self.session, self.executor = session, parka.SparkExecutor(session, task_memory="16M")

    def data(self, rows):
        from pyspark.sql.pandas.types import from_arrow_schema

        parts = [(part,) for part in map(pickled, rows.to_batches(rows.num_rows // 3 + 1))]
        each = self.session.createDataFrame(
            self.session.sparkContext.parallelize(parts, len(parts))
        )

        def unpack(batches):
            for batch in batches:
                yield from map(pickle.loads, batch.column(0).to_pylist())

        return each.mapInArrow(unpack, from_arrow_schema(rows.schema, True))

    def mapped(self, data, function):
        return data.mapInArrow(lambda batches: map(function, batches), data.schema)

    def collect(self, frame):
        return pa.Table.from_pylist([row.asDict(True) for row in frame.collect()])

    def kill_a_worker(self):
        jvm = self.session.sparkContext._gateway.proc.pid
        command = lambda pid: Path(f"/proc/{pid}/cmdline").read_bytes()  # noqa: E731
        victim = next(pid for pid in descendants(jvm) if b"ExecutorBackend" in command(pid))
        for pid in [victim, *descendants(victim)]:
            os.kill(pid, signal.SIGKILL)

    def driver(self, folder):
        return f"spark = stack.enter_context(spark_cluster(Path({str(folder)!r})))\n" + (
            "data = spark.read.parquet(source)"
        )


class OnRay:
    def __init__(self, cluster):
        import parka

        self.cluster, self.executor = cluster, parka.RayExecutor(task_memory="16M")

    def data(self, rows):
        import ray.data

        return ray.data.from_arrow(list(map(pa.table, rows.to_batches(rows.num_rows // 3 + 1))))

    def mapped(self, data, function):
        return data.map_batches(function, batch_format="pyarrow", batch_size=None)

    def collect(self, dataset):
        return pa.concat_tables(dataset.iter_batches(batch_format="pyarrow", batch_size=None))

    def kill_a_worker(self):
        self.cluster.remove_node(next(iter(self.cluster.worker_nodes)), allow_graceful=False)
        self.cluster.add_node(**RAY_NODE, num_cpus=1)

    def driver(self, folder):
        connect = f"ray.init({self.cluster.address!r}, _node_ip_address='127.0.0.1')"
        return f"import ray.data\n{connect}\ndata = ray.data.read_parquet(source)"


def pickled(batch):
    return bytearray(pickle.dumps(batch))


@pytest.fixture(scope="module")
def parka():
    import parka

    return parka


@pytest.fixture(scope="module")
def object_store(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio") / "data"):
        address = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
        yield pyarrow.fs.S3FileSystem(endpoint_override=address, scheme="http")


@pytest.fixture(scope="module", params=["spark", "ray"])
def engine(request, object_store, tmp_path_factory):
    """The workers inherit MinIO's address and keys."""
    if request.param == "ray":
        with ray_cluster() as cluster:
            yield OnRay(cluster)
        return
    with spark_cluster(
        tmp_path_factory.mktemp("cluster"), {"spark.task.maxFailures": "8"}
    ) as spark:
        yield OnSpark(spark)


class Place:
    """Where a table lies, as seen without parka."""

    def __init__(self, files, path, uri, scratch):
        self.files, self.path, self.uri, self.scratch = files, path, uri, scratch
        self.client = None if uri == path else client()

    def listing(self):
        if self.client:
            return files_under(self.client, self.path.removeprefix(f"{BUCKET}/"))
        found = self.files.get_file_info(pyarrow.fs.FileSelector(self.path, True, True))
        return {info.path.removeprefix(self.path + "/") for info in found if info.is_file}

    def data_files(self):
        return {
            path
            for path in self.listing()
            if not path.startswith(".hoodie/") and "hoodie_partition_metadata" not in path
        }

    def on_disk(self):
        if self.uri == self.path:
            return self.path
        copy = self.scratch / uuid.uuid4().hex
        for path in self.listing():
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            (copy / path).write_bytes(self.files.open_input_file(f"{self.path}/{path}").read())
        return copy

    def assert_sound(self, table, hudi):
        assert table.verify().faults == []
        assert [path for path in self.listing() if "/.temp/" in path or "heartbeat" in path] == []
        expected = in_order(table.read())
        # Without the metadata table, Hudi goes by the files that it finds.
        for options in ({"hoodie.metadata.enable": "false"}, SKIPPING):
            rows = hudi.session.read(self.on_disk(), options, "fare > -10000000")
            assert in_order(rows.select(SCHEMA.names)) == expected


@pytest.fixture
def place(store, tmp_path, object_store):
    if store == "disk":
        path = str(tmp_path / "trips")
        return Place(pyarrow.fs.LocalFileSystem(), path, path, tmp_path)
    path = f"{BUCKET}/{uuid.uuid4().hex}/trips"
    return Place(object_store, path, f"s3://{path}", tmp_path)


def around_stages(executor, wrapper):
    """An executor that calls `wrapper(stage, run)` for each stage."""

    class Wrapped(type(executor)):
        def __init__(self):
            vars(self).update(vars(executor))

        def _start(self):
            job = super()._start()
            run = job.run
            job.run = lambda stage, progress: wrapper(stage, lambda: run(stage, progress))
            return job

    return Wrapped()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("store", "name"),
    [
        pytest.param("disk", "record-index", marks=pytest.mark.short),
        ("disk", "buckets"),
        ("minio", "mor"),
    ],
)
def test_the_same_table_as_on_threads(parka, engine, place, name, tmp_path, newest_spark):
    here = parka.Table.create(tmp_path / "here", SCHEMA, **options_of(name))
    there = parka.Table.create(place.uri, SCHEMA, **options_of(name))
    for call, rows in history(name, 600, clusters=name != "buckets"):
        data = None if rows is None else engine.data(rows)
        assert apply(there, call, data, executor=engine.executor) == apply(here, call, rows), call
        assert in_order(there.read()) == in_order(here.read()), call
    assert in_order(engine.collect(there.read(executor=engine.executor))) == in_order(here.read())
    some = {"columns": "id,city,fare", "where": "city = 'city 1' and fare > 0"}
    scanned = engine.collect(there.read(executor=engine.executor, **some))
    assert in_order(scanned) == in_order(here.read(**some))
    place.assert_sound(there, newest_spark)
    if name != "record-index":
        return

    # Hudi finds every key through the index that the cluster's commits made.
    again = here.read().to_arrow()
    again = again.set_column(1, "ts", pa.repeat(99, again.num_rows))
    pq.write_table(again, tmp_path / "again.parquet")
    settings = {"hoodie.metadata.enable": "true", "hoodie.metadata.record.index.enable": "true"}
    options = settings | {"hoodie.index.type": "RECORD_INDEX", "hoodie.table.name": "trips"}
    newest_spark.session.write(place.path, tmp_path / "again.parquet", options)
    assert in_order(there.read()) == in_order(again)


@pytest.fixture
def embedder():
    """Counts the texts that it is sent, and never gives the same answer twice."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            vectors = [[random.random()] for _ in texts]
            server.asked += zip(texts, vectors, strict=True)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(vectors).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def embedding_step(port):
    def embed(rows):
        from http.client import HTTPConnection

        connection = HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/", json.dumps(rows["id"].to_pylist()))
        field = rows.schema.field("stops")
        return rows.set_column(5, field, pa.array(json.load(connection.getresponse()), field.type))

    return embed


@on_both_stores
def test_a_killed_worker_and_a_conflict(parka, engine, place, embedder, newest_spark):
    """The input is evaluated once all the same, and no attempt leaves a file behind."""
    table = parka.Table.create(place.uri, SCHEMA, **options_of("cow"))
    dice = random.Random(1)
    table.bulk_insert(rows_of(dice, range(1000)))
    rows = rows_of(dice, range(500, 2500))
    cities = pa.array(f"city {number % 3}" for number in range(500, 2500))
    rows = rows.set_column(1, "ts", pa.repeat(9, 2000)).set_column(2, "city", cities)
    attempts = []

    def kill_midway(stage, run):
        if stage.name not in ("writing files", "clustering"):
            return run()
        attempts.append(stage.name)
        if attempts == ["writing files"]:
            table.upsert(rows.slice(0, 1))
            return run()
        before = place.data_files()
        with ThreadPoolExecutor() as pool:
            running = pool.submit(run)
            wait_for(lambda: place.data_files() - before or running.done())
            written = len(place.data_files() - before)
            engine.kill_a_worker()
            results = running.result()
        assert written < len(place.data_files() - before), "the stage was over before the kill"
        return results

    executor = around_stages(engine.executor, kill_midway)
    data = engine.mapped(engine.data(rows), embedding_step(embedder.server_port))
    assert table.upsert(data, executor=executor).attempts == 2
    assert sorted(number for number, _ in embedder.asked) == list(range(500, 2500))
    stored = table.read(where="ts = 9").to_pylist()
    assert sorted((row["id"], row["stops"]) for row in stored) == sorted(embedder.asked)

    expected = in_order(table.read())
    groups = {"hoodie.clustering.plan.strategy.max.bytes.per.group": 30_000}
    assert table.with_options(settings=groups).cluster("fare", executor=executor).completed
    assert attempts == ["writing files", "writing files", "clustering"]
    assert in_order(table.read()) == expected
    place.assert_sound(table, newest_spark)


@on_both_stores
def test_attempts_that_race(parka, engine, place, tmp_path, newest_spark):
    """Spark speculates only across hosts, so here each stage that writes runs twice at once."""

    def twice(stage, run):
        if stage.name not in ("writing files", "writing indexes", "compacting"):
            return run()
        with ThreadPoolExecutor() as pool:
            first, second = pool.submit(run), pool.submit(run)
        assert first.result() == second.result()
        return second.result()

    here = parka.Table.create(tmp_path / "here", SCHEMA, **options_of("mor"))
    there = parka.Table.create(place.uri, SCHEMA, **options_of("mor"))
    executor, files = around_stages(engine.executor, twice), 0
    for rows in (rows_of(random.Random(n), range(n * 200, 400 + n * 200)) for n in range(2)):
        here.upsert(rows)
        files += there.upsert(engine.data(rows), executor=executor).files_written
    files += there.compact(executor=executor).files_written
    assert len(place.data_files()) == files
    assert in_order(there.read()) == in_order(here.read())
    place.assert_sound(there, newest_spark)


DRIVER = """
import sys
from contextlib import ExitStack
from pathlib import Path
import parka
from clusters import spark_cluster
uri, source = sys.argv[1:]
stack = ExitStack()
{}
settings = {{"hoodie.parquet.max.file.size": 12000, "hoodie.client.heartbeat.interval_in_ms": 2000}}
parka.Table(uri, settings=settings).upsert(data)
"""


@on_both_stores
def test_a_dead_driver(parka, engine, place, tmp_path, newest_spark):
    table = parka.Table.create(place.uri, SCHEMA, **options_of("cow"))
    table.bulk_insert(rows_of(random.Random(1), range(100)))
    expected, before = in_order(table.read()), place.data_files()
    pq.write_table(rows_of(random.Random(2), range(5000)), tmp_path / "rows.parquet")
    script = DRIVER.format(engine.driver(tmp_path / "driver"))
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parents[2] / "bench")])
    command = [sys.executable, "-c", script, place.uri, tmp_path / "rows.parquet"]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path}) as driver:
        wait_for(lambda: place.data_files() - before or driver.poll() is not None)
        orphans = descendants(driver.pid)
        driver.kill()
    assert driver.returncode == -signal.SIGKILL
    assert table.timeline()[-1].state == "inflight"
    assert in_order(table.read()) == expected

    wait_for(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in orphans))
    time.sleep(5)  # Until the heartbeat has lapsed.
    table.delete({"id": [-1]})
    assert table.timeline()[-1].action == "rollback"
    assert place.data_files() == before
    place.assert_sound(table, newest_spark)


def test_rows_do_not_pass_through_the_driver(parka, engine, tmp_path):
    rows, received = rows_of(random.Random(1), range(30_000)), []

    def count(stage, run):
        results = run()
        received.extend(map(len, results))
        return results

    executor = around_stages(engine.executor, count)
    assert parka.write(tmp_path / "t", engine.data(rows), key="id", executor=executor).inserted
    assert sum(received) < rows.nbytes / 100


def test_types_and_errors(parka, engine, tmp_path):
    row = {
        "id": 1,
        "at": datetime(2026, 3, 1, 12, 0, 0, 123456, tzinfo=UTC),
        "local": datetime(2026, 3, 1, 12, 0, 0, 123456),
        "day": date(2026, 3, 1),
        "sum": Decimal("1.50"),
        "bytes": b"\xff",
        "place": {"name": "faro", "stops": [1.5]},
    }
    parka.write(tmp_path / "t", [row], key="id")
    table = parka.Table(tmp_path / "t")
    # Without an executor, a DataFrame or a Dataset is written on its own cluster.
    parka.write(tmp_path / "copy", table.read(executor=engine.executor), key="id")
    assert parka.Table(tmp_path / "copy").read().to_pylist() == [row]

    nothing = table.read(executor=engine.executor, where="id = 2")
    assert nothing.count() == 0
    assert table.upsert(nothing).instant == ""
    with pytest.raises(parka.InvalidError, match="row 2, column id"):
        table.delete(engine.data(pa.table({"id": [1, None]})))
    with pytest.raises(parka.InvalidError, match="not list"):
        table.upsert([row], executor=engine.executor)
    with pytest.raises(parka.UnsupportedError, match="change data"):
        table.read(executor=engine.executor, cdc=True)
    assert len(table.timeline()) == 1


def test_the_manuals_example(parka, engine, tmp_path):
    if isinstance(engine, OnRay):
        pytest.skip("the example is on Spark")
    uri = f"s3://{BUCKET}/manual"
    parka.write(uri, {"id": [1, 2], "fare": [20, 5]}, key="id", type="mor")
    page = (Path(__file__).parents[2] / "docs/scale-out.md").read_text()
    example = page.split("```")[1].removeprefix("python").replace("s3://lake/trips", uri)
    exec(example, {"parka": parka, "spark": engine.session})
    assert parka.Table(uri).read().to_arrow()["fare"].to_pylist() == [5, 20]
