"""Real Hudi Streamer and parka take turns on one source, with one command line."""

import json
import os
from contextlib import closing

import pytest
from cases import IN_TURNS, cases
from engines import Spark
from kafka_broker import kafka_broker
from releases import STATE, ZONE
from spark_hudi import Sessions
from tables import assert_rows, trips

kafka = pytest.importorskip("confluent_kafka", reason="the short form does not install it")
admin = pytest.importorskip("confluent_kafka.admin")

RELEASE = "0.14.0"
UTILITIES = "org.apache.hudi.utilities"
BY_EVENT_TIME = "org.apache.hudi.common.model.DefaultHoodieRecordPayload"
TYPES = {"id": "string", "ts": "long", "fare": "double", "note": "string", "city": "string"}
SCHEMA = {
    "type": "record",
    "name": "trip",
    "fields": [{"name": n, "type": ["null", type], "default": None} for n, type in TYPES.items()],
}


@pytest.fixture(scope="module")
def sessions(private, tmp_path_factory):
    jars = [STATE / "streamer/streamer.jar"]
    with closing(Sessions(tmp_path_factory.mktemp("spark"), jars)) as sessions:
        yield sessions


@pytest.fixture(scope="module")
def broker(private, tmp_path_factory):
    with kafka_broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


class Folder:
    source_class = "JsonDFSSource"

    def __init__(self, path):
        self.path, self.files = path, 0
        self.settings = {"hoodie.streamer.source.dfs.root": path}
        path.mkdir()

    def send(self, rows):
        for half in (rows[::2], rows[1::2]):
            self.files += 1
            file = self.path / f"{self.files}.json"
            file.write_text("".join(json.dumps(row) + "\n" for row in half))
            os.utime(file, (1_700_000_000 + self.files,) * 2)


class Topic:
    source_class = "JsonKafkaSource"

    def __init__(self, name, broker):
        self.name = name
        self.settings = {
            "hoodie.streamer.source.kafka.topic": name,
            "bootstrap.servers": broker.plain,
            "auto.offset.reset": "earliest",
        }
        client = {"bootstrap.servers": broker.plain, "log_level": 0}
        cluster = admin.AdminClient(client)
        cluster.list_topics(timeout=120)
        cluster.create_topics([admin.NewTopic(name, 2, 1)])[name].result()
        self.producer = kafka.Producer(client)

    def send(self, rows):
        for at, row in enumerate(rows):
            # Unevenly, so that the offsets of the two partitions differ.
            self.producer.produce(self.name, json.dumps(row), partition=int(at % 3 == 0))
        assert self.producer.flush(60) == 0


@pytest.fixture
def source(case, request, tmp_path):
    if case.variant == "folder":
        return Folder(tmp_path / "in")
    return Topic(str(case).replace("+", "-"), request.getfixturevalue("broker"))


def command_line(table, source):
    schema = table.path.with_name("trip.avsc")
    schema.write_text(json.dumps(SCHEMA))
    settings = source.settings | {
        "hoodie.streamer.schemaprovider.source.schema.file": schema,
        "hoodie.datasource.write.recordkey.field": "id",
        "hoodie.datasource.write.partitionpath.field": "city",
    }
    properties = table.path.with_name("job.properties")
    properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return [
        *("--target-base-path", table.path, "--target-table", "trips", "--props", properties),
        *("--table-type", {"cow": "COPY_ON_WRITE", "mor": "MERGE_ON_READ"}[table.type]),
        *("--source-class", f"{UTILITIES}.sources.{source.source_class}"),
        *("--schemaprovider-class", f"{UTILITIES}.schema.FilebasedSchemaProvider"),
        *("--source-ordering-field", "ts"),
    ]


def written_since(table, time, parka):
    rows = parka.read(table)
    return rows.filter([found > time for found in rows["_hoodie_commit_time"].to_pylist()])


@cases(IN_TURNS, versions=(6,), variants=("folder", "kafka"))
def test_each_goes_on_where_the_other_stopped(case, new_table, source, parka, sessions):
    table, names = new_table(), case.writers.split("+")
    # What docs/beside-spark.md asks for. The two tests below show why.
    words = [*command_line(table, source), "--payload-class", BY_EVENT_TIME]
    streamer = Spark(sessions, RELEASE, "UTC" if names[0] == "parka" else ZONE)

    def run(name):
        if name == "hudi":
            streamer.session.streamer(words)
        else:
            parka.run("ingest", *words, *[] if table.path.exists() else ["--table-version", 6])

    latest = ""
    for turn, name in enumerate(names * 2):
        if turn == 2:
            run(name)
            assert not written_since(table, latest, parka), f"{name} read old rows again"
        rows = trips(range(5 * turn + 1, 5 * turn + 8), turn + 5) + trips([0], 4 - turn)
        source.send(rows)
        run(name)
        table.model.apply("upsert", rows)
        table.check(parka)
        # An upsert leaves no double, but a row that is read again gets a new commit time.
        written = written_since(table, latest, parka)
        assert_rows(written, table.model.changed(turn - 1), f"parka, after a round of {name}")
        latest = max(written["_hoodie_commit_time"].to_pylist())
    table.check(streamer)
    parka.run("verify", table.path)


@cases(versions=(6,), variants=("folder",))
def test_streamer_puts_its_own_payload_class_on_the_table(new_table, source, parka, sessions):
    """Its default lets the last commit win, and both engines go by that from then on."""
    table, streamer = new_table(), Spark(sessions, RELEASE, "UTC")
    words = command_line(table, source)
    source.send(trips(range(4), 5))
    parka.run("ingest", *words, "--table-version", 6)
    source.send(trips([0, 1], 2))
    streamer.session.streamer(words)
    rows = trips([0, 1], 2) + trips([2, 3], 5)
    for reader in (streamer, parka):
        assert_rows(reader.read(table), rows, reader)


@cases(types=("cow",), versions=(6,), variants=("folder",))
def test_streamer_ignores_the_timelines_zone(new_table, source, parka, sessions):
    """West of UTC it names its commit before parka's, whose files then hide its own."""
    table, streamer = new_table(), Spark(sessions, RELEASE)
    words = command_line(table, source)
    source.send(first := trips(range(4), 1))
    parka.run("ingest", *words, "--table-version", 6)
    source.send(second := trips(range(4, 8), 1))
    streamer.session.streamer(words)
    assert len(table.completed("commit")) == 2
    assert_rows(streamer.read(table), first, streamer)
    # parka's checkpoint is still the latest, so it takes those rows in again.
    parka.run("ingest", *words)
    for reader in (streamer, parka):
        assert_rows(reader.read(table), first + second, reader)
