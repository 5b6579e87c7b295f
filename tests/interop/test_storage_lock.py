"""parka and Spark share a table on MinIO, with the settings that docs/locks.md gives."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cases import cases
from engines import PARKA, ParkaError
from minio_server import BUCKET
from objects import client, files_under
from releases import RELEASES, bundle, classpath, compiled, s3a_settings
from spark_hudi import HudiError, Sessions
from tables import INSTANT_FILE, assert_rows, trips

MODE = "hoodie.write.concurrency.mode=optimistic_concurrency_control"
SHARED_LOCK = {
    "hoodie.write.concurrency.mode": "optimistic_concurrency_control",
    "hoodie.cleaner.policy.failed.writes": "LAZY",
    "hoodie.write.lock.provider": (
        "org.apache.hudi.client.transaction.lock.StorageBasedLockProvider"
    ),
}


@pytest.fixture(scope="module")
def sessions(store, tmp_path_factory):
    folder, jars = tmp_path_factory.mktemp("spark"), [classpath("s3a")]
    jars.append(compiled("S3StorageLockClient.java", [bundle(RELEASES[9]), *jars], folder))
    s3a = s3a_settings(os.environ["AWS_ENDPOINT_URL"])
    options = {f"spark.hadoop.{key}": value for key, value in s3a.items()}
    with closing(Sessions(folder, jars, options)) as sessions:
        yield sessions


class SharedTable:
    """Every write has a key of its own, so the rows show any that was lost."""

    def __init__(self, table, store, parka, spark):
        self.table, self.store, self.parka, self.spark = table, store, parka, spark
        self.key = f"{BUCKET}/{table.path.parent.name}"
        self.ours, self.theirs = f"s3://{self.key}", f"s3a://{self.key}"
        self.client = client()
        rows = trips(range(100), 1)
        shape = ("--key", "id", "--order-by", "ts", "--partition-by", "city", "--type", table.type)
        version = ("--table-version", table.version)
        parka.run("upsert", self.ours, table.stage(rows, "first"), *shape, *version, "-c", MODE)
        table.model.apply("upsert", rows)

    def stage(self, number):
        return self.table.stage(trips([number], 2), number)

    def landed(self, number):
        self.table.model.apply("upsert", trips([number], 2))

    def by_parka(self, number, settings=None):
        self.parka.run("upsert", self.ours, self.stage(number), settings=settings)
        self.landed(number)

    def by_spark(self, number):
        options = self.spark.options(self.table) | SHARED_LOCK
        options["hoodie.table.name"] = self.table.path.parent.name
        self.spark.session.write(self.theirs, self.stage(number), options)

    def pending(self):
        folder = self.table.timeline_folder.relative_to(self.table.path)
        names = files_under(self.client, f"{self.table.path.parent.name}/{folder}")
        found = list(filter(None, map(INSTANT_FILE.fullmatch, names)))
        done = {name[1] for name in found if not name[0].endswith(("requested", "inflight"))}
        return {name[1] for name in found} - done

    def is_locked(self):
        with self.store.open_input_stream(f"{self.key}/.hoodie/.locks/table_lock.json") as file:
            return not json.load(file)["expired"]

    def check(self):
        rows = self.parka.run("read", self.ours, "--format", "parquet")
        assert_rows(pq.read_table(pa.BufferReader(rows)), self.table.model.rows(), self.parka)
        assert_rows(self.spark.session.read(self.theirs, {}), self.table.model.rows(), self.spark)


@pytest.fixture
def shared(new_table, store, parka, newest_spark):
    return SharedTable(new_table(), store, parka, newest_spark)


@cases(versions=(9, 6))
def test_no_commit_is_lost(shared):
    # Even keys share a file group. Spark writes those; parka odd ones, and then even ones.
    for theirs, ours in ((0, range(1, 100, 2)), (2, range(4, 100, 2))):
        within = 0
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(shared.by_spark, theirs)
            while not (running := shared.pending()) and not job.done():
                time.sleep(0.01)
            for number in ours:
                if job.done():
                    break
                shared.by_parka(number)
                within += bool(running & shared.pending()) and not job.done()
                time.sleep(0.3)  # The lock has no queue, and Hudi asks for it once a second.
        assert within, "no commit of parka fell between the start and the end of Spark's"
        if theirs:
            with pytest.raises(HudiError, match="HoodieWriteConflictException"):
                job.result()
            shared.by_spark(theirs)
        else:
            job.result()
        shared.landed(theirs)
    shared.by_parka(100)  # It rolls back the write that Spark gave up.
    shared.check()
    shared.parka.run("verify", shared.ours)


@cases(types=("cow",), versions=(9,))
def test_each_waits_for_the_others_lock(shared):
    hudi = shared.spark.session
    assert hudi.try_storage_lock(shared.theirs)
    with pytest.raises(ParkaError, match="lock"):
        shared.by_parka(0, {"hoodie.write.lock.wait_time_ms": 500})
    hudi.unlock()
    shared.by_parka(1)

    refused = []
    for number in range(2, 20):
        with subprocess.Popen([PARKA, "upsert", shared.ours, shared.stage(number)]) as job:
            # parka runs in short steps, until one ends while it holds the lock.
            while not refused and job.poll() is None:
                job.send_signal(signal.SIGSTOP)
                try:
                    time.sleep(0.1)  # For a request that is under way.
                    if shared.is_locked():
                        refused.append(not hudi.try_storage_lock(shared.theirs))
                        hudi.unlock()
                finally:
                    job.send_signal(signal.SIGCONT)
                time.sleep(0.005)
        assert job.returncode == 0
        shared.landed(number)
        if refused:
            break
    assert refused == [True]
    assert hudi.try_storage_lock(shared.theirs)
    hudi.unlock()
    shared.check()
