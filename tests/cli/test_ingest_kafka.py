"""Kafka as a source, on librdkafka's mock cluster. tests/interop has a real broker."""

import ctypes
import io
import json
import socket
from ctypes import c_char_p, c_size_t, c_void_p
from pathlib import Path

import fastavro
import pytest
from embedding_server import Service
from test_ingest import ids, record
from test_ingest_databases import connect_avro

LIBRARY = Path(__file__).resolve().parents[2] / ".dev/env/lib/librdkafka.so.1"
KAFKA = "hoodie.streamer.source.kafka."


class Topic:
    def __init__(self):
        self.library = ctypes.CDLL(str(LIBRARY))
        settings = self.call("conf_new")
        for key, value in ((b"test.mock.num.brokers", b"1"), (b"log_level", b"0")):
            self.call("conf_set", settings, key, value, None, c_size_t(0))
        self.client = self.call("new", 0, settings, None, c_size_t(0))
        cluster = self.call("handle_mock_cluster", self.client)
        self.call("mock_topic_create", cluster, b"events", 2, 1)
        self.servers = c_char_p(self.call("mock_cluster_bootstraps", cluster).value).value.decode()
        self.uri = f"kafka://{self.servers}/events"
        self.topic = self.call("topic_new", self.client, b"events", None)

    def call(self, name, *arguments):
        function = getattr(self.library, f"rd_kafka_{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def send(self, *values, partition=0, key=None):
        copy = 2
        for value in values:
            data = json.dumps(value).encode() if isinstance(value, dict) else value
            sized = (data, c_size_t(len(data or b"")), key, c_size_t(len(key or b"")))
            self.call("produce", self.topic, partition, copy, *sized, None)
        self.call("flush", self.client, 10_000)


def served_topic():
    topic = Topic()
    yield topic
    topic.call("topic_destroy", topic.topic)
    topic.call("destroy", topic.client)


topic = pytest.fixture(served_topic, name="topic")
other_topic = pytest.fixture(served_topic, name="other_topic")


@pytest.fixture
def registry():
    def answer(path, headers, _):
        if headers.get("Authorization") != "Basic bWU6cHc=":
            return 401, {}, b"who are you?"
        number = len(service.schemas) if "/subjects/" in path else int(path.rpartition("/")[2])
        if number > len(service.schemas):
            return 404, {}, b"no such schema"
        return 200, {}, json.dumps({"schema": json.dumps(service.schemas[number - 1])}).encode()

    service = Service(answer)
    service.schemas = []
    service.flags = (f"-cschema.registry.url={service.address}", "-cbasic.auth.user.info=me:pw")
    with service.running():
        yield service


def encode(schema, value, number=None):
    sink = io.BytesIO()
    fastavro.schemaless_writer(sink, schema, value)
    return (b"" if number is None else number.to_bytes(5)) + sink.getvalue()


def test_json_in_limited_rounds(parka, topic):
    topic.send(*({"id": n} for n in range(5)))
    topic.send({"id": 5, "late": "x"}, partition=1, key=b"k")
    command = ("ingest", "t", "--source", topic.uri, f"-c{KAFKA}append.offsets=true")
    rounds = parka.json(*command, "--source-limit", 4, *parka.until_idle)
    assert [(r["checkpoint"], r["lag"], r["inserted"]) for r in rounds] == [
        ("events,0:3,1:1", 2, 4),
        ("events,0:5,1:1", 0, 2),
        ("events,0:5,1:1", 0, 0),
    ]
    columns = ",".join(f"_hoodie_kafka_source_{name}" for name in ("partition", "offset", "key"))
    found = [tuple(row.values()) for row in parka.rows("t", "--columns", f"id,{columns}")]
    assert sorted(found) == [*((n, 0, n, None) for n in range(5)), (5, 1, 0, "k")]

    parka("checkpoint", "t", "--set", "events,0:4")
    assert parka.json(*command)[0]["rows"] == 2
    assert "past its end" in parka(*command, "--checkpoint", "events,0:9", code=1)
    assert "not one of this topic" in parka(*command, "--checkpoint", "other,0:1", code=1)


def test_streamers_class_starts_at_the_latest_offset(parka, topic):
    topic.send({"id": 1})
    parka.file("s.avsc", json.dumps(record("r", id="int")))
    command = ("ingest", "t", "--source-class", "JsonKafkaSource", "--schema", "s.avsc")
    command += (f"-cbootstrap.servers={topic.servers}", f"-c{KAFKA}topic=events")
    assert parka.json(*command)[0]["checkpoint"] == "events,0:1,1:0"
    topic.send({"id": 2}, {"id": None})
    assert "events, partition 0, offset 2, column id" in parka(*command, code=1)
    parka(*command, "--error-table", "bad")
    assert parka.rows("t") == [{"id": 2}]


def test_tombstones_and_bad_messages(parka, topic):
    command = ("ingest", "t", "--source", topic.uri, "--key", "id", "--error-table", "bad")
    topic.send({"id": 1}, b"{oops", {"id": 2}, {"v": 1}, b"", {"id": 3}, {"id": 4})
    topic.send(None, key=b"1")
    topic.send(None, key=b'{"other": 2}')
    parka(*command)
    origins = sorted(row["origin"] for row in parka.rows("bad"))
    assert origins == [f"events, partition 0, offset {n}" for n in (1, 3, 4, 8)]
    topic.send(None, key=b"2")
    topic.send(None, key=b'{"schema": {}, "payload": {"id": 3}}')
    assert parka.json(*command)[0]["deleted"] == 2
    topic.send(None, key=b"4")
    parka(*command, "-cparka.kafka.tombstones=skip")
    assert ids(parka) == [4]


@pytest.mark.parametrize("kind", ["cow", "mor"])
@pytest.mark.parametrize("encoding", ["json", "avro"])
def test_a_tombstone_needs_only_the_key(parka, topic, registry, kind, encoding):
    schema, key_schema = record("r", id="int", ts="int", p="string"), record("k", id="int")
    registry.schemas += [schema, key_schema]

    def send(id, ts=None):
        value = ts and {"id": id, "ts": ts, "p": "a"}
        if encoding == "json":
            topic.send(value, key=str(id).encode())
        else:
            topic.send(value and encode(schema, value, 1), key=encode(key_schema, {"id": id}, 2))

    command = ("ingest", "t", "--source", topic.uri, *registry.flags)
    shape = ("--key", "id", "--order-by", "ts", "--partition-by", "q", "--type", kind)
    for id in (1, 2, 3):
        send(id, 5)
    parka(*command, *shape, "--format", encoding, "--sql", "SELECT id, ts, upper(p) q FROM <SRC>")
    for change in ((1,), (2,), (2, 1), (3, 9), (3,), (4, 1), (4,), (5,), (5, 1)):
        send(*change)
    parka(*command)
    assert parka.rows("t") == [{"id": id, "ts": 1, "q": "A"} for id in (2, 5)]


def test_a_round_ends_before_its_tombstones_outgrow_memory(parka, topic):
    command = ("ingest", "t", "--source", topic.uri, "--key", "id", "--memory", "16M")
    topic.send(*({"id": f"{n:02}" + "x" * 40_000} for n in (0, 59, 60)))
    parka(*command)
    for n in range(60):
        topic.send(None, key=b"%02d" % n + b"x" * 40_000)
    rounds = parka.json(*command, *parka.until_idle)
    assert 0 < rounds[0]["lag"] < 60
    assert [row["id"][:2] for row in parka.rows("t")] == ["60"]


def test_a_tombstone_deletes_no_row_that_only_shares_its_number(parka, topic):
    command = ("ingest", "t", "--source", topic.uri, "--key", "id")
    topic.send({"id": 1, "customer": 2}, {"id": 2, "customer": 7}, key=b"7")
    parka(*command)
    topic.send(None, key=b"2")
    assert "are not the table's key" in parka(*command, code=1)


def test_a_topic_is_known_by_its_id(parka, topic, other_topic):
    topic.send({"id": 1})
    other_topic.send({"id": 2})
    renamed = topic.uri.replace("/events", f",{topic.servers}/events")
    found = [
        parka.json("ingest", "t", "--source", u) for u in (topic.uri, other_topic.uri, renamed)
    ]
    assert [rounds[0]["rows"] for rounds in found] == [1, 1, 0]


def test_a_registry_with_references_and_several_addresses(parka, topic):
    place = record("geo.Place", city="string")
    schemas = {
        "/subjects/a%2Fplace/versions/2": {"schema": json.dumps(place)},
        "/schemas/ids/1": {
            "schema": json.dumps(record("r", id="int", at="geo.Place")),
            "references": [{"name": "geo.Place", "subject": "a/place", "version": 2}],
        },
    }
    registry = Service(lambda path, *_: (200, {}, json.dumps(schemas[path]).encode()))
    topic.send(encode(record("r", id="int", at=place), {"id": 1, "at": {"city": "ely"}}, 1))
    with registry.running(), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = (
            f"-cschema.registry.url=http://127.0.0.1:{closed.getsockname()[1]},{registry.address}"
        )
        parka("ingest", "t", "--source", topic.uri, "--format", "avro", urls)
    assert parka.rows("t") == [{"id": 1, "at": {"city": "ely"}}]


def test_debeziums_types_come_from_the_registry(parka, topic, registry):
    schema, change = connect_avro()
    registry.schemas.append(schema)
    topic.send(encode(schema, change, 1))
    shape = ("--format", "debezium-postgres", "--key", "id")
    parka("ingest", "t", "--source", topic.uri, *shape, *registry.flags)
    [row] = parka.rows("t")
    assert (row["price"], row["at"]) == ("19.99", "1970-01-01T00:00:00.000001")


def test_avro_with_a_schema_file(parka, topic):
    schema = record("r", id="long", v="string")
    topic.send(encode(schema, {"id": 1, "v": "a"}))
    parka.file("s.avsc", json.dumps(schema))
    parka("ingest", "t", "--source", topic.uri, "--format", "avro", "--schema", "s.avsc")
    assert parka.rows("t") == [{"id": 1, "v": "a"}]


@pytest.mark.parametrize("default", [None, "none"])
def test_avro_with_a_registry_whose_schema_evolves(parka, topic, registry, default):
    old, new = record("r", id="int"), record("r", id="long", v="string")
    new["fields"][1]["default"] = "none"
    registry.schemas += [old, new]
    first = encode(old, {"id": 1}, 1)
    topic.send(first, encode(new, {"id": 2**40, "v": "b"}, 2), first + b"x", b"\0\0\0\0\x09", b"x")
    command = ("ingest", "t", "--source", topic.uri, "--format", "avro", "--error-table", "bad")
    assert "status 401" in parka(*command, registry.flags[0], code=1)
    # Only a stated schema gives older messages its defaults.
    latest = f"-choodie.streamer.schemaprovider.registry.url={registry.address}/subjects/r/latest"
    parka(*command, *registry.flags, *([latest] if default else []))
    assert parka.rows("t") == [{"id": 1, "v": default}, {"id": 2**40, "v": "b"}]
    assert len(parka.rows("bad")) == 3


@pytest.mark.parametrize("encoding", ["json", "avro"])
@pytest.mark.parametrize("database", ["postgres", "mysql"])
def test_debezium(parka, topic, registry, database, encoding):
    place = {"postgres": {"lsn": "long"}, "mysql": {"file": "string", "pos": "long"}}[database]
    row = record("Value", id="int", v=["null", "string"])
    schema = record(
        "Envelope",
        before=["null", row],
        after=["null", "Value"],
        source=record("Source", name="string", **place),
        op="string",
    )
    registry.schemas.append(schema)

    def send(op, at, id, v=None):
        images = {
            "before": None,
            "after": None,
            "before" if op == "d" else "after": {"id": id, "v": v},
        }
        source = {"name": "shop", "lsn": at, "file": "bin.000003", "pos": at}
        event = images | {"op": op, "source": source}
        topic.send(encode(schema, event, 1) if encoding == "avro" else {"payload": event})

    command = ("ingest", "t", "--source", topic.uri, "--format", f"debezium-{database}")
    command += ("--key", "id", *(registry.flags if encoding == "avro" else ()))
    for id in (1, 2, 3):
        send("r", 10, id, "old")
    parka(*command)
    send("u", 100, 1, "new")
    send("u", 99, 1, "stale")
    send("d", 101, 2)
    topic.send(None)
    if database == "postgres":
        send("u", 102, 3, "__debezium_unavailable_value")
    assert parka.start(*command).communicate()[1] == ""
    rows = {row["id"]: row for row in parka.rows("t")}
    assert {id: row["v"] for id, row in rows.items()} == {1: "new", 3: "old"}
    position = {"postgres": ("_event_lsn", 100), "mysql": ("_event_seq", "000003.100")}[database]
    assert {position, ("db_shard_source_partition", "shop")} <= rows[1].items()


def test_a_broker_that_is_down_is_named(parka):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        command = ("ingest", "t", "--source", f"kafka://127.0.0.1:{closed.getsockname()[1]}/events")
        assert "Connection refused" in parka(*command, "-cdefault.api.timeout.ms=1", code=1)
        assert "export it as PEM" in parka(*command, "-cssl.keystore.location=a.jks", code=1)
