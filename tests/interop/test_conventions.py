"""What Hudi does not store. Spark and parka each write to a copy of a job's table."""

import json
import os
import random
import shutil
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cases import cases
from releases import RELEASES

WRITE = "hoodie.datasource.write."
JOB = {
    "hoodie.table.name": "job",
    WRITE + "recordkey.field": "id",
    WRITE + "precombine.field": "ts",
    WRITE + "partitionpath.field": "city",
}
COMPARED = ["_hoodie_record_key", "_hoodie_partition_path", "ts", "note"]


class Twins:
    """`theirs` is Spark's alone. `ours` starts as its copy, with the files' times."""

    def __init__(self, case, sessions, parka, folder):
        self.spark = sessions.get(RELEASES[case.version], "America/Los_Angeles")
        self.parka, self.theirs, self.ours = parka, folder / "theirs", folder / "ours"
        self.source = folder / "rows.parquet"
        kind = {"cow": "COPY_ON_WRITE", "mor": "MERGE_ON_READ"}[case.type]
        self.job = JOB | {WRITE + "table.type": kind}

    def spark_writes(self, table, rows, **options):
        pq.write_table(pa.Table.from_pylist(rows), self.source)
        self.spark.write(table, self.source, self.job | {WRITE + k: v for k, v in options.items()})

    def start(self, rows, job=None, **options):
        self.job |= job or {}
        self.spark_writes(self.theirs, rows, **options)
        shutil.copytree(self.theirs, self.ours)

    def adopt(self):
        flags = [word for item in self.job.items() for word in ("-c", "=".join(item))]
        self.parka.run("adopt", self.ours, *flags)

    def parka_writes(self, rows):
        pq.write_table(pa.Table.from_pylist(rows), self.source)
        self.parka.run("upsert", self.ours, self.source)

    def both_write(self, rows, **options):
        self.spark_writes(self.theirs, rows, **options)
        self.parka_writes(rows)

    def rows(self, table, reader):
        if reader == "spark":
            found = self.spark.read(table, {})
        else:
            data = self.parka.run("read", table, "--meta", "--format", "parquet")
            found = pq.read_table(pa.BufferReader(data))
        return sorted(tuple(row.values()) for row in found.select(COMPARED).to_pylist())

    def check(self):
        expected = self.rows(self.theirs, "spark")
        assert self.rows(self.theirs, "parka") == expected
        assert self.rows(self.ours, "parka") == expected
        assert self.rows(self.ours, "spark") == expected
        self.parka.run("verify", self.ours)


@pytest.fixture
def twins(case, sessions, parka, tmp_path):
    return Twins(case, sessions, parka, tmp_path)


def row(key, ts, **more):
    return {"id": key, "ts": ts, "note": f"{key} at {ts}", "city": "faro"} | more


@cases(versions=(6,), short=["mor6"])
def test_the_default_merge_rule_of_0x(twins):
    chance = random.Random(6)
    keys = [f"k{n}" for n in range(40)]
    twins.start([row(key, 50, _hoodie_is_deleted=False) for key in keys])
    twins.adopt()
    for _ in range(3):
        stamps = chance.sample(range(1, 100), 60)
        twins.both_write(
            [
                row(chance.choice(keys), ts, _hoodie_is_deleted=chance.random() < 0.2)
                for ts in stamps
            ]
        )
    twins.check()


@cases(types=("cow",), variants=("simple", "complex"))
def test_buckets_of_keys_with_colons_and_commas(case, twins):
    keys = [f"{n}:{n % 3}" for n in range(12)] + [f"id:{n},{n}" for n in range(6)] + ["plain"]
    job = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "4"}
    if case.variant == "complex":
        keys = [key for key in keys if "," not in key] + ["a,b"]
        job |= {WRITE + "recordkey.field": "id,city", "hoodie.bucket.index.hash.field": "id"}
    twins.start([row(key, 1) for key in keys[::2]], job)
    twins.adopt()
    twins.both_write([row(key, 2) for key in keys])
    for table in (twins.theirs, twins.ours):
        twins.spark_writes(table, [row(key, 3) for key in keys])
    twins.check()


@cases(types=("cow",), variants=("logical", "bulk", "days"))
def test_keys_and_partitions_in_the_jvms_zone_with_no_settings(case, twins):
    def timed(n, ts):
        at = datetime(2024, 1 + n, 3, n, 30, 5, 123456 * (n % 3), UTC)
        return row(f"k{n}", ts, at=at, on=date(2024, 1, 1 + n), ms=int(at.timestamp() * 1000))

    job = {WRITE + "recordkey.field": "id,at,on"}
    if case.variant == "logical":
        job[WRITE + "keygenerator.consistent.logical.timestamp.enabled"] = "true"
    if case.variant == "days":
        job = {
            WRITE + "partitionpath.field": "ms",
            WRITE + "keygenerator.class": "org.apache.hudi.keygen.TimestampBasedKeyGenerator",
            "hoodie.keygen.timebased.timestamp.type": "EPOCHMILLISECONDS",
            "hoodie.keygen.timebased.output.dateformat": "yyyy/MM/dd",
        }
    operation = {"operation": "bulk_insert"} if case.variant == "bulk" else {}
    twins.start([timed(n, 1) for n in range(6)], job, **operation)
    if (case.variant, case.version) == ("days", 6):
        # Hudi 0.x does not store the type of the times.
        twins.parka.run(
            "config", twins.ours, "hoodie.keygen.timebased.timestamp.type=EPOCHMILLISECONDS"
        )
    # Spark's upsert would not find the keys of its own bulk insert.
    stored = [] if case.variant == "bulk" else range(3)
    twins.both_write([timed(n, 2) for n in (*stored, *range(6, 12))], **operation)
    twins.check()


@cases(types=("cow",), versions=(9, 6), variants=("commits", "fileversions"))
def test_keeps_what_hudis_cleans_kept(case, twins):
    job = {f"hoodie.cleaner.{case.variant}.retained": "2"}
    if case.variant == "fileversions":
        job["hoodie.cleaner.policy"] = "KEEP_LATEST_FILE_VERSIONS"
    twins.job |= job
    for ts in range(3):
        twins.spark_writes(twins.theirs, [row("k", ts)])
    twins.start([row("k", 3)])
    twins.both_write([row("k", 4)])
    counts = [len(list(table.glob("faro/*.parquet"))) for table in (twins.theirs, twins.ours)]
    assert counts == [3 if case.variant == "commits" else 2] * 2
    settings = map(json.loads, twins.parka.run("config", twins.ours, "--json").splitlines())
    [kept] = [s for s in settings if s["key"] == f"hoodie.clean.{case.variant}.retained"]
    assert (kept["value"], kept["origin"].split()[0]) == ("2", "clean")


@cases()
def test_spark_loses_no_commit_after_parka_wrote_to_a_copy_with_no_sign_of_its_zone(twins):
    twins.start([row("a", 1), row("b", 1)])
    properties = twins.ours / ".hoodie/hoodie.properties"
    properties.write_text("".join(properties.read_text().splitlines(keepends=True)[2:]))
    properties.with_name(".hoodie.properties.crc").unlink(missing_ok=True)
    for path in twins.ours.rglob("*"):
        os.utime(path, (10**9, 10**9))
    twins.parka_writes([row("a", 2)])
    twins.spark_writes(twins.ours, [row("a", 3), row("b", 3)])
    assert [found[2] for found in twins.rows(twins.ours, "spark")] == [3, 3]
    assert twins.rows(twins.ours, "parka") == twins.rows(twins.ours, "spark")


@cases(types=("cow",), versions=(9, 6))
def test_hudi_reads_change_data_that_was_turned_on_later(twins):
    twins.start([row("a", 1)])
    twins.parka.run("config", twins.ours, "hoodie.table.cdc.enabled=true")
    last = json.loads(twins.parka.run("timeline", twins.ours, "--json").splitlines()[-1])
    twins.parka_writes([row("a", 2)])
    twins.spark_writes(twins.ours, [row("a", 3)])
    options = {
        "hoodie.datasource.query.type": "incremental",
        "hoodie.datasource.query.incremental.format": "cdc",
        "hoodie.datasource.read.begin.instanttime": str(int(last["completed"]) + 1),
    }
    changes = twins.spark.read(twins.ours, options).to_pylist()
    assert sorted((c["op"], json.loads(c["after"])["ts"]) for c in changes) == [("u", 2), ("u", 3)]
