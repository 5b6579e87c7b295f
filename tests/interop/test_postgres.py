"""Copies of PostgreSQL's tables beside real Hudi and Streamer, and from the wheel's Python."""

import json
import re
import subprocess
import sys
import time
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from cases import IN_TURNS, cases
from engines import ParkaError, Spark
from postgres_server import postgres_server
from releases import STATE, ZONE
from spark_hudi import Sessions
from tables import META_COLUMNS, user_columns

ORDERS = """
    CREATE TABLE orders (
        id int PRIMARY KEY, town text, n bigint, few smallint, price numeric(10, 2), share numeric,
        paid boolean, day date, at timestamp, at_zone timestamptz, token uuid, bytes bytea,
        sizes int[], due timestamp[]
    );
"""
# In summer, and where the clocks of ZONE go forward and back.
DUE = "'{2026-07-01 12:00, 2026-03-08 02:30, 2026-11-01 01:30}'"


def put(db, ids, turn):
    """Writes those rows. `n` and the times grow with each turn."""
    at = f"timestamp '2026-03-01 12:00:00.25' + (100 * {turn} + i) * interval '1.5 s'"
    db(f"""
        DELETE FROM orders WHERE id IN ({", ".join(map(str, ids))});
        INSERT INTO orders
        SELECT i, 't' || i % 2, 100 * {turn} + i, i, i + {turn} / 4.0, i / 8.0, nullif(i, 2) > 3,
            date '2026-01-01' + i, {at}, ({at}) AT TIME ZONE 'UTC', md5(i::text)::uuid,
            int4send(i), ARRAY[i, {turn}], {DUE}
        FROM unnest(ARRAY{list(ids)}) i
    """)


def spelt(row):
    """A row of the table, as `in_database` gives it."""
    row = user_columns(row)
    return row | {
        **{name: float(row[name]) for name in ("price", "share")},
        **{name: row[name].isoformat()[:26] for name in ("day", "at", "at_zone")},
        "bytes": row["bytes"].hex(),
        "due": [time.isoformat()[:19] for time in row["due"]],
    }


def in_database(db, zone="UTC"):
    """With times in UTC. Those without a zone are taken to be in `zone`."""
    in_utc = f"AT TIME ZONE '{zone}' AT TIME ZONE 'UTC'"
    form = 'YYYY-MM-DD"T"HH24:MI:SS.US'
    lines = db(f"""
        SELECT to_jsonb(o) || jsonb_build_object('bytes', encode(bytes, 'hex'),
            'due', ARRAY(SELECT unnest(due) {in_utc}), 'at', to_char(at {in_utc}, '{form}'),
            'at_zone', to_char(at_zone AT TIME ZONE 'UTC', '{form}'))
        FROM orders o ORDER BY id
    """)
    return [json.loads(line) for line in lines.splitlines()]


def check(table, expected, *readers):
    for reader in readers:
        found = reader.read(table).sort_by("id").to_pylist()
        assert [spelt(row) for row in found] == expected, f"read by {reader}"


@pytest.fixture(scope="module")
def server(private):
    with postgres_server(ssl="on") as running:
        yield running


@pytest.fixture
def db(server):
    database = server.database(f"d{time.monotonic_ns()}")
    database(ORDERS)
    return database


@pytest.fixture(scope="module")
def streamers(private, tmp_path_factory):
    jars = (STATE / "debezium.classpath").read_text().strip().split(":")
    jars = [STATE / "streamer/streamer.jar", *(jar for jar in jars if "/org/postgresql/" in jar)]
    with closing(Sessions(tmp_path_factory.mktemp("spark"), jars)) as sessions:
        yield sessions


@cases(versions=(9,))
def test_hudi_reads_a_copy_and_takes_a_turn(case, new_table, db, parka, spark, tmp_path):
    table = new_table(order_by=(), partition_by=("town",))
    job = ("ingest", table.path, "--source", db.uri, "--source-table", "orders")
    put(db, range(1, 8), 0)
    parka.run(*job, "--type", case.type, "--partition-by", "town")
    put(db, [1, 8], 1)
    db("UPDATE orders SET town = 'moved' WHERE id = 2; UPDATE orders SET id = 9 WHERE id = 3")
    db("DELETE FROM orders WHERE id = 4")
    parka.run(*job)
    check(table, in_database(db), parka, spark)

    rows = parka.read(table).drop_columns(META_COLUMNS).sort_by("id").slice(0, 2)
    place = rows.schema.get_field_index("n")
    pq.write_table(rows.set_column(place, "n", [[-1, -1]]), tmp_path / "turn.parquet")
    spark.write(table, "upsert", tmp_path / "turn.parquet", {})
    # Of Hudi's two rows, the one that the database leaves alone stays changed.
    db("UPDATE orders SET town = 'far' WHERE id IN (1, 5); DELETE FROM orders WHERE id = 6")
    assert json.loads(parka.run(*job, "--json"))["rows"] == 3
    expected = [row | {"n": -1} if row["id"] == 2 else row for row in in_database(db)]
    check(table, expected, parka, spark)
    parka.run("verify", table.path)


@cases(IN_TURNS, types=("cow",), versions=(6,), variants=("n", "at", "at_zone"))
def test_turns_with_streamers_jdbc_source(case, new_table, db, parka, streamers):
    table, names = new_table(), case.writers.split("+")
    # Beside a table of parka's, it has to run in UTC, as test_streamer.py shows.
    zone = "UTC" if names[0] == "parka" else ZONE
    streamer = Spark(streamers, "0.14.0", zone)
    jdbc = {
        "url": "jdbc:" + db.uri.replace("admin@", ""),
        "user": "admin",
        "password": "unused",
        "driver.class": "org.postgresql.Driver",
        "table.name": "orders",
        "incr.pull": "true",
        "table.incr.column.name": case.variant,
    }
    settings = {f"hoodie.streamer.jdbc.{key}": value for key, value in jdbc.items()} | {
        "hoodie.datasource.write.recordkey.field": "id",
        "hoodie.datasource.write.partitionpath.field": "town",
    }
    properties = table.path.with_name("job.properties")
    properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    words = [
        *("--target-base-path", table.path, "--target-table", "trips", "--props", properties),
        *("--table-type", "COPY_ON_WRITE", "--source-ordering-field", "n"),
        *("--source-class", "org.apache.hudi.utilities.sources.JdbcSource"),
        *("--payload-class", "org.apache.hudi.common.model.DefaultHoodieRecordPayload"),
    ]
    latest = ""
    for turn, name in enumerate(names * 2):
        ids = range(2 * turn + 1, 2 * turn + 5)
        put(db, ids, turn)
        if name == "hudi":
            streamer.session.streamer(words)
        elif turn == 0:
            parka.run("ingest", *words, "--table-version", 6)
        elif zone != "UTC" and case.variant != "n":
            # Streamer's checkpoint is in the session's zone, which here is UTC and not the JVM's.
            with pytest.raises(ParkaError, match="do not confirm it") as refusal:
                parka.run("ingest", *words)
            greatest = re.search("in the table is '(.*)'", str(refusal.value))[1]
            parka.run("ingest", *words, "--checkpoint", greatest)
        else:
            parka.run("ingest", *words)
        check(table, in_database(db, zone), parka)
        # An upsert leaves no double, but a row that is read again gets a new commit time.
        times = {row["id"]: row["_hoodie_commit_time"] for row in parka.read(table).to_pylist()}
        assert {id for id, time in times.items() if time > latest} == set(ids), name
        latest = max(times.values())
    check(table, in_database(db, zone), streamer)
    parka.run("verify", table.path)


FROM_PYTHON = """
import sys
import parka

def loaded():
    return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}

before = loaded()
parka.ingest(sys.argv[1], sys.argv[2], source_table="orders", slot="wheel")
parka.drop_slot(sys.argv[2], "wheel")
print(*loaded() - before, sep="\\n")
"""


@cases(types=("cow",), versions=(9,))
def test_the_wheel_copies_over_tls_with_its_own_libraries(new_table, server, db, parka):
    table = new_table()
    put(db, range(1, 4), 0)
    source = f"{db.uri}?sslmode=verify-full&sslrootcert={server.authority}"
    command = [sys.executable, "-c", FROM_PYTHON, table.path, source]
    libraries = subprocess.check_output(command, text=True).split()
    assert any("/parka/lib/libpq.so" in path for path in libraries)
    assert [path for path in libraries if path.startswith(str(STATE.resolve()))] == []
    check(table, in_database(db), parka)
