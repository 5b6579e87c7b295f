"""Tables as Spark jobs with everyday settings left them. They lie beside the repository."""

import json
import os
import re
import subprocess
import zipfile
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

JOBS = Path(__file__).resolve().parents[3] / "shared/jobs"
NAMES = sorted(path.stem for path in JOBS.glob("*.zip"))
# Spark's own upsert doubles rows or fails on these, so its result is no measure.
FAILED_BY_HUDI = {"1.0.2-ts_key_bulk", "1.1.1-ancient"}
KEYED = [name for name in NAMES if "quick_df" not in name and name not in FAILED_BY_HUDI]
META = ("_hoodie_record_key", "_hoodie_partition_path")

pytestmark = pytest.mark.skipif(not NAMES, reason="../shared/jobs is absent")


class Job:
    def __init__(self, parka, name, times="kept"):
        """The files' `times` are "kept", "lost" in a copy, or "local" as a zip has them."""
        self.parka, self.path = parka, parka.folder / "t"
        self.facts = json.loads((JOBS / f"{name}.json").read_text())
        self.zone = ZoneInfo(self.facts["jvm_zone"])
        with zipfile.ZipFile(JOBS / f"{name}.zip") as archive:
            archive.extractall(self.path)
        for path in self.path.rglob("*") if times != "lost" else ():
            if instants := re.findall(r"20\d{15}", path.name):
                zone = self.zone if times == "kept" else ZoneInfo("UTC")
                os.utime(path, (self.time_of(instants[-1], zone).timestamp(),) * 2)
        parka.file("batch.jsonl", "\n".join(map(json.dumps, self.facts["upsert_batch"])))
        options = self.facts["write_options"] | self.facts["session_options"]
        parka.file("job.properties", "".join(f"{k}={v}\n" for k, v in options.items()))

    @staticmethod
    def time_of(instant, zone):
        return datetime.strptime(instant, "%Y%m%d%H%M%S%f").replace(tzinfo=zone)

    def adopt(self, *words, code=0):
        out = self.parka("adopt", "t", "--props", "job.properties", "--json", *words, code=code)
        return out if code else {s["key"]: s for s in map(json.loads, out.splitlines())}

    def upsert(self, *rows):
        self.parka.file("batch.jsonl", "\n".join(map(json.dumps, rows)))
        return self.parka.json("upsert", "t", "batch.jsonl")[0]

    def assert_rows(self, name):
        def spelled(column, value):
            if column in ("id", "seen") and not re.fullmatch(r"k\d+", value):
                return str(Decimal(value) if column == "id" else datetime.fromisoformat(value[:19]))
            return str(value).removesuffix("Z")

        def cells(row):
            kept = {k: v for k, v in row.items() if k in META or not k.startswith("_hoodie")}
            return sorted((k, spelled(k, v)) for k, v in kept.items())

        found = self.parka.rows("t", "--meta")
        assert sorted(map(cells, found)) == sorted(map(cells, self.facts[name]))

    def files(self):
        return {p: p.read_bytes() for p in self.path.rglob("*") if p.is_file()}


def trip(key, city, ts=30):
    return {"id": key, "ts": ts, "name": "mine", "fare": 1.5, "city": city}


@pytest.mark.parametrize("name", NAMES)
def test_reads_as_in_spark_and_with_no_settings_writes_its_rows_or_refuses(parka, name):
    job = Job(parka, name, "lost")
    job.assert_rows("spark_rows")
    process = parka.start("upsert", "t", "batch.jsonl", stdin=subprocess.DEVNULL)
    _, error = process.communicate()
    if process.returncode == 0:
        assert name in KEYED
        job.assert_rows("expected_after_upsert")
    else:
        assert re.search(r"-c (hoodie|parka)\.|needs a key", error), error
        job.assert_rows("spark_rows")


@pytest.mark.parametrize("name", KEYED)
def test_writes_sparks_rows_once_adopted(parka, name):
    job = Job(parka, name)
    before = job.files()
    planned = job.adopt("--dry-run")
    assert job.files() == before
    assert job.adopt() == planned
    [result] = parka.json("upsert", "t", "batch.jsonl")
    job.assert_rows("expected_after_upsert")
    lag = datetime.now(job.zone) - job.time_of(result["instant"], job.zone)
    assert timedelta(0) <= lag < timedelta(minutes=5)
    # verify takes a plan that has waited for long as stuck.
    if "mor_pending" in name:
        parka("compact", "t", "--execute-only")
        job.assert_rows("expected_after_upsert")
    if "glue_upgraded" not in name:
        parka("verify", "t")


@pytest.mark.parametrize(
    "name", ["0.15.0-tz_la", "1.1.1-tz_la", "1.0.2-tz_kolkata", "1.0.2-keep100"]
)
@pytest.mark.parametrize(
    ("times", "header"),
    [("kept", True), ("kept", False), ("lost", True), ("lost", False), ("local", True)],
)
def test_a_commit_never_leads_the_jobs_clock(parka, name, times, header):
    job = Job(parka, name, times)
    if not header:
        properties = job.path / ".hoodie/hoodie.properties"
        properties.write_text(re.sub(r"(?m)^#.*\n", "", properties.read_text()))
    last = max(i["requested"] for i in parka.json("timeline", "t"))
    for _ in range(2):
        result = job.upsert(trip("k9", "faro"))
        lag = datetime.now(job.zone) - job.time_of(result["instant"], job.zone)
        assert result["instant"] > last
        assert lag >= timedelta(0)
        assert times != "kept" or lag < timedelta(minutes=61)


def test_a_zone_that_the_timeline_contradicts_is_refused(parka):
    job = Job(parka, "1.1.1-tz_la")
    assert "UTC-08:00" in job.adopt("-c", "user.timezone=UTC", code=1)
    assert "UTC-08:00" in parka(
        "upsert", "t", "batch.jsonl", "-c", "parka.jvm.timezone=UTC", code=1
    )


def test_a_row_that_changes_partition_is_refused_until_the_scope_is_known(parka):
    job = Job(parka, "1.1.1-global_bloom")
    assert job.upsert(trip("k1", "faro"), trip("k9", "oslo"))["updated"] == 1
    for rows in ([trip("k1", "lyon")], [trip("new", "faro"), trip("new", "lyon")]):
        parka.file("moved.jsonl", "\n".join(map(json.dumps, rows)))
        for command in ("upsert", "delete"):
            assert "hoodie.index.type" in parka(command, "t", "moved.jsonl", code=1)
    statement = "MERGE INTO t USING (SELECT 'k1' id) s ON t.id = s.id WHEN MATCHED THEN "
    parka("sql", "-e", statement + "UPDATE SET t.name = 'merged', t.ts = 99")
    assert len(parka.rows("t")) == 7


def test_a_key_in_two_partitions_settles_the_scope(parka):
    job = Job(parka, "1.1.1-tz_la")
    parka("insert", "t", parka.file("twin.jsonl", json.dumps(trip("k1", "lyon"))))
    assert "k1" in job.adopt("-c", "hoodie.index.type=GLOBAL_SIMPLE", code=1)
    assert job.upsert(trip("k2", "lyon"))["inserted"] == 1
    [scope] = [s for s in parka.json("config", "t") if s["key"] == "hoodie.index.type"]
    assert scope["value"] == "SIMPLE"
    assert "key k1 is stored in partitions" in scope["origin"]


def test_a_row_that_stays_under_a_record_index_is_found_as_spark_shows_it(parka):
    job = Job(parka, "1.1.1-record_index")
    assert job.upsert(trip("new", "faro"), trip("new", "oslo", ts=31))["inserted"] == 1
    assert parka.json("delete", "t", "batch.jsonl")[0]["deleted"] == 1
    parka.file("moved.jsonl", json.dumps(trip("k5", "oslo")))
    assert "update.partition.path" in parka("upsert", "t", "moved.jsonl", code=1)
    job.adopt()
    job.upsert(*(trip(f"k{n}", "oslo") for n in (5, 6)))
    assert [row["id"] for row in parka.rows("t", "--where", "city = 'lyon'")] == ["k5", "k6"]
    assert parka.rows("t", "--where", "city = 'oslo'") == []
    as_stored = ("-c", "parka.read.partition.from.path=false")
    assert len(parka.rows("t", "--where", "city = 'oslo'", *as_stored)) == 2


def test_a_record_index_that_parka_added_settles_nothing(parka):
    Job(parka, "1.1.1-tz_la")
    parka("index", "t", "--add", "record_index")
    assert "hoodie.index.type" in parka("upsert", "t", "batch.jsonl", code=1)


def test_a_stale_row_is_refused_until_the_payload_is_known(parka):
    job = Job(parka, "0.15.0-tz_la")
    job.upsert(trip("k1", "faro"))
    parka.file("stale.jsonl", json.dumps(trip("k1", "faro", ts=1)))
    assert "hoodie.datasource.write.payload.class" in parka("upsert", "t", "stale.jsonl", code=1)
    payload = "hoodie.datasource.write.payload.class=org.apache.hudi.common.model."
    parka("config", "t", payload + "DefaultHoodieRecordPayload")
    assert parka.json("upsert", "t", "stale.jsonl")[0]["ignored"] == 1
    other = ("-c", payload + "OverwriteWithLatestAvroPayload")
    assert "`parka config`" in parka("upsert", "t", "stale.jsonl", *other, code=1)


def test_history_stays_until_the_retention_is_known(parka):
    job = Job(parka, "1.0.2-keep100")
    files = set(job.path.glob("*/*.parquet"))
    parka.file("batch.jsonl", json.dumps(trip("k1", "faro")))
    for words in (("upsert", "t", "batch.jsonl"), ("clean", "t")):
        _, error = parka.start(*words).communicate()
        assert "nothing is cleaned" in error
    # Hudi's default would have cleaned, so these cannot be all of the job's options.
    found = {s["key"]: s["origin"] for s in parka.json("adopt", "t")}
    assert found["hoodie.clean.commits.retained"].startswith("unknown")
    assert job.adopt()["hoodie.clean.commits.retained"]["value"] == "100"
    job.upsert(trip("k1", "faro"))
    assert files <= set(job.path.glob("*/*.parquet"))
    parka("clean", "t", "-c", "hoodie.clean.commits.retained=2")
    assert not files <= set(job.path.glob("*/*.parquet"))


def test_keys_follow_the_stored_rows_where_the_jobs_own_upsert_would_not(parka):
    job = Job(parka, "1.0.2-ts_key_bulk")
    assert job.adopt()["parka.key.style"]["value"] == "SPARK_BULK_INSERT"
    assert parka.json("upsert", "t", "batch.jsonl")[0]["updated"] == 2
    parka("verify", "t")


def test_a_key_that_the_stored_rows_leave_open_is_refused(parka):
    job = Job(parka, "1.0.2-ts_key_consistent")
    row = job.facts["upsert_batch"][0]
    assert job.upsert(row)["updated"] == 1
    parka.file("fine.jsonl", json.dumps(row | {"at": "2024-03-01T10:00:00.123456Z"}))
    assert "consistent.logical.timestamp" in parka("upsert", "t", "fine.jsonl", code=1)


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("1.1.1-bucket", "hoodie.bucket.index.num.buckets=8"),
        ("1.1.1-bucket", "hoodie.bucket.index.num.buckets=5"),
        ("1.0.2-tz_la_daypart", "hoodie.keygen.timebased.timezone=UTC"),
        ("1.0.2-glue", "hoodie.write.complex.keygen.new.encoding=false"),
        (
            "0.15.0-ts_key",
            "hoodie.datasource.write.keygenerator.consistent.logical.timestamp.enabled=true",
        ),
    ],
)
def test_a_setting_that_the_stored_rows_contradict_is_refused(parka, name, setting):
    job = Job(parka, name)
    assert "could double rows" in job.adopt("-c", setting, code=1)
    index = ("-c", "hoodie.index.type=" + ("BUCKET" if "bucket" in name else "SIMPLE"))
    assert "could double rows" in parka("upsert", "t", "batch.jsonl", "-c", setting, *index, code=1)


def test_verify_names_each_row_that_is_out_of_place(parka):
    Job(parka, "1.1.1-glue_upgraded")
    faults = re.findall(r"wrong \w+", parka("verify", "t", code=1))
    assert faults == ["wrong key"] * 2


def test_verify_names_rows_in_the_wrong_bucket_or_partition(parka):
    job = Job(parka, "1.1.1-bucket")
    wrong = ("-c", "hoodie.index.type=BUCKET", "-c", "hoodie.bucket.index.num.buckets=5")
    assert "wrong bucket" in parka("verify", "t", *wrong, code=1)
    job.adopt()
    parka("verify", "t")
    staying = ("--key", "id", "--partition-by", "city", "-c", "hoodie.index.type=RECORD_INDEX")
    for city in ("faro", "lyon"):
        parka("upsert", "u", parka.file("row.jsonl", json.dumps(trip("k1", city))), *staying)
    parka("verify", "u")
    (parka.folder / "u/.hoodie/parka.properties").write_text("\n")
    assert "wrong partition" in parka("verify", "u", code=1)


@pytest.mark.parametrize("name", ["0.15.0-tz_la", "1.1.1-tz_la"])
def test_a_pending_write_with_no_heartbeat_is_left_to_the_user(parka, name):
    job = Job(parka, name)
    [requested] = job.path.glob(
        ".hoodie/" + ("" if name[0] == "0" else "timeline/") + "*.requested"
    )
    pending = str(int(requested.name[:17]) + 10**7)
    for suffix in (".commit.requested", ".inflight"):
        requested.with_name(pending + suffix).touch()
    parka.file("batch.jsonl", json.dumps(trip("k1", "faro")))
    for words in (("upsert", "t", "batch.jsonl"), ("cluster", "t"), ("adopt", "t")):
        assert f"parka rollback {job.path} {pending}" in parka(*words, code=1)
    assert "parka rollback" in parka("verify", "t", code=1)
    parka("rollback", "t", pending, "--yes")
    parka("upsert", "t", "batch.jsonl")

    # Where all writers keep heartbeats, such a write is one that lost a conflict.
    mode = "hoodie.write.concurrency.mode"
    failed = requested.with_name(f"{int(pending) + 1}.commit.requested")
    failed.touch()
    parka("upsert", "t", "batch.jsonl", "-c", f"{mode}=single_writer", code=1)
    parka("upsert", "t", "batch.jsonl", "-c", f"{mode}=optimistic_concurrency_control")
    assert not failed.exists()
