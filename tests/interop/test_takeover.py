"""An upsert into a table that a Spark job wrote gives the rows that the job's own would give.

With no settings parka may refuse instead. After `parka adopt` it may not.
"""

import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa
from cases import cases
from engines import PAYLOAD, ParkaError, Spark
from releases import RELEASES
from tables import TRIPS, assert_same, trips

SEEN = {"seen": datetime(2024, 3, 1, 3, 4, 5, tzinfo=UTC), "millis": 1709262245000}
SCHEMA = pa.schema([*TRIPS, ("seen", pa.timestamp("us", "UTC")), ("millis", pa.int64())])
LOGICAL = "hoodie.datasource.write.keygenerator.consistent.logical.timestamp.enabled"
RECORD_INDEX = {"hoodie.index.type": "RECORD_INDEX", "hoodie.metadata.record.index.enable": "true"}
JOBS = {
    "default": {},
    "global": {"settings": {"hoodie.index.type": "GLOBAL_SIMPLE"}},
    "record": {"settings": RECORD_INDEX},
    "moves": {"settings": RECORD_INDEX | {"hoodie.record.index.update.partition.path": "true"}},
    "buckets": {
        "settings": {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "3"}
    },
    "payload": {"settings": {PAYLOAD: "org.apache.hudi.common.model.DefaultHoodieRecordPayload"}},
    "timekey": {"key": ("id", "seen"), "settings": {LOGICAL: "true"}},
    # The day differs between UTC and the JVM's zone, and the job names neither.
    "days": {
        "partition_by": ("millis",),
        "settings": {
            "hoodie.datasource.write.keygenerator.class": (
                "org.apache.hudi.keygen.TimestampBasedKeyGenerator"
            ),
            "hoodie.keygen.timebased.timestamp.type": "EPOCHMILLISECONDS",
            "hoodie.keygen.timebased.output.dateformat": "yyyy-MM-dd",
        },
    },
}
# Updates and new keys; a late row for a base file and for a log; a move; one key twice.
AWKWARD = (
    trips([2, 20, 21], 7, **SEEN)
    + trips([0, 3], 2, **SEEN)
    + trips([4], 7, city="lima", **SEEN)
    + trips([5], 9, **SEEN)
    + trips([5], 8, **SEEN)
)


def upsert(engine, table, rows):
    engine.write(table, "upsert", table.stage(rows, "batch"), {})


def written_by(spark, table):
    upsert(spark, table, trips(range(12), 4, **SEEN))
    upsert(spark, table, trips([0, 1], 5, **SEEN))
    return table


def copy_of(table):
    path = table.path.parent / "copy" / table.path.name
    shutil.copytree(table.path, path)
    return replace(table, path=path)


def contents(table):
    return {path: path.read_bytes() for path in table.path.rglob("*") if path.is_file()}


def rows_of(reader, table):
    changing = ["_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_file_name"]
    # For a timestamp partition, Spark gives the folder's name in place of the stored value.
    return reader.read(table).drop_columns([*changing, "millis"]).to_pylist()


def assert_like(table, sparks_own, parka, spark):
    expected = rows_of(spark, sparks_own)
    for reader in (parka, spark):
        assert_same(rows_of(reader, table), expected, reader)


@cases(variants=JOBS, short=["mor6-default"], without=["mor6-days", "cow6-days"])
def test_sparks_rows_or_a_refusal(case, new_table, parka, spark):
    table = written_by(spark, new_table(schema=SCHEMA, **JOBS[case.variant]))
    sparks_own, before = copy_of(table), contents(table)
    upsert(spark, sparks_own, AWKWARD)
    try:
        parka.run("upsert", table.path, table.stage(AWKWARD, "batch"))
    except ParkaError as refusal:
        assert re.match(r"exit code 1: .*(hoodie\.|parka\.)\w+", str(refusal)), "it names a setting"
        assert contents(table) == before
        upsert(parka, table, AWKWARD)
    assert_like(table, sparks_own, parka, spark)
    parka.run("verify", table.path)


def takes_turns_with_no_settings(table, parka, spark):
    table.write(spark, "upsert", trips(range(6), 1))
    rows = trips([0, 1], 2)
    parka.run("upsert", table.path, table.stage(rows, "batch"))
    table.model.apply("upsert", rows)
    table.write(spark, "upsert", trips([1, 2], 3))
    table.check(parka, spark)


@cases(short=["cow9"])
def test_plain_updates_need_no_settings(new_table, parka, spark):
    takes_turns_with_no_settings(new_table(), parka, spark)


@cases(versions=(9,))
def test_a_zone_that_is_ahead_by_part_of_an_hour(case, new_table, parka, sessions):
    spark = Spark(sessions, RELEASES[case.version], "Asia/Kathmandu")
    takes_turns_with_no_settings(new_table(), parka, spark)


@cases(types=("cow",), versions=(9, 6))
def test_the_first_write_cleans_nothing_that_the_job_kept(new_table, parka, spark):
    table = new_table(settings={"hoodie.cleaner.commits.retained": "40"})
    table.write(spark, "upsert", trips(range(4), 1))
    for ts in range(2, 16):
        parka.run("upsert", table.path, table.stage(trips([0, 1], ts), "batch"))
    first = spark.read(table, as_of=0)
    assert first["ts"].to_pylist() == [1] * 4
