"""PostgreSQL's slots, publications and passwords."""

import os
import re
import shutil
import time

import pytest
from postgres_copies import (
    LONG,
    ORDERS,
    SECRETS,
    Copy,
    assert_same,
    eventually,
    has_passed,
    slot_of,
    slow,
)
from postgres_server import postgres_server


def test_the_fault_of_a_publication_is_named(parka, db):
    db(SECRETS)
    name = f"p{time.monotonic_ns()}"
    copy = Copy(parka, db, "u", "--slot", name)
    for clause, fault in [
        ("ALL TABLES", "FOR ALL TABLES"),
        ("TABLE u (id)", "no column list for public.u"),
        ("TABLE u WHERE (id > 0)", "no WHERE for public.u"),
        ("TABLE u WITH (publish_via_partition_root)", "publish_via_partition_root = false"),
    ]:
        db(f"CREATE PUBLICATION {name} FOR {clause}")
        assert fault in copy.refusal()
        db(f"DROP PUBLICATION {name}")
    copy.follow(f"CREATE PUBLICATION {name} FOR TABLE u")
    copy.follow("UPDATE u SET pw = 'x'")
    db("ALTER TABLE u ADD twice int GENERATED ALWAYS AS (id * 2) STORED")
    remedy = re.search("generated column public.u.twice; run (.*)", copy.refusal())[1]
    copy.follow(remedy, again="published anew")


@slow
def test_the_slot_follows_commits_and_idle_time(parka, db):
    copy = Copy(parka, db, "orders")
    copy.follow(ORDERS + "CREATE TABLE other (id int)")
    position = copy.follow("UPDATE orders SET n = 0")["checkpoint"]
    assert slot_of(parka, db)["position"] == position
    db("INSERT INTO other SELECT generate_series(1, 5000)")
    assert slot_of(parka, db)["held_bytes"] >= slot_of(parka, db)["unread_bytes"] > 100_000
    commits = parka.json("timeline", "copy")
    end = db("SELECT pg_current_wal_flush_lsn()")
    job = parka.start(*copy.job, "--continuous")
    try:
        eventually(lambda: has_passed(db, end))
        assert slot_of(parka, db)["state"] == "active"
    finally:
        job.terminate()
    assert job.wait() == 0
    assert parka.json("timeline", "copy") == commits

    # A round that cannot commit leaves the slot where it is.
    end = db("UPDATE orders SET n = 1, town = 'a:b'; SELECT pg_current_wal_flush_lsn()")
    (parka.folder / "copy/.hoodie/.temp").mkdir(exist_ok=True)
    shutil.rmtree(parka.folder / "copy/.hoodie/.temp")
    parka.file("copy/.hoodie/.temp", "")
    assert parka.start(*copy.job).wait() != 0
    assert not has_passed(db, end)
    (parka.folder / "copy/.hoodie/.temp").unlink()
    copy.run()
    assert_same(parka, "copy", db, "orders")


@slow
def test_a_lost_slot_says_how_to_start_again(parka, db):
    copy = Copy(parka, db, "orders")
    copy.follow(ORDERS)
    name = slot_of(parka, db)["name"]
    parka("slot", "--source", db.uri, "--drop", name)
    assert db("SELECT count(*) FROM pg_publication; DELETE FROM orders WHERE id = 1") == "0"
    assert re.search(f"slot {name} is gone.*--ignore-checkpoint", copy.refusal())
    copy.follow("", "--ignore-checkpoint", "1")

    db(f"""SELECT pg_drop_replication_slot('{name}'); DELETE FROM orders WHERE id = 2;
        SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')""")
    assert "has been made anew" in copy.refusal()
    saved = copy.follow("", "--ignore-checkpoint", "2")["instant"]

    parka("savepoint", "copy", saved)
    copy.follow("DELETE FROM orders WHERE id = 3")
    parka("restore", "copy", saved, "--yes")
    assert "has moved on without this table" in copy.refusal()
    copy.follow("", "--ignore-checkpoint", "3")
    unpublished = f"ALTER PUBLICATION {name} DROP TABLE orders; DELETE FROM orders WHERE id = 4"
    copy.follow(unpublished, again="published anew")
    narrowed = f"ALTER PUBLICATION {name} SET (publish = '{{}}');"
    db(narrowed.format("insert") + "DELETE FROM orders WHERE id = 5")
    assert "publish every change" in copy.refusal()
    copy.follow(narrowed.format("insert, update, delete, truncate"), again="published anew")


def test_the_slot_of_another_program_is_left_alone(parka, db):
    db(ORDERS + "SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')")
    assert "another program's" in Copy(parka, db, "orders", "--slot", "theirs").refusal()
    assert "no slot theirs" in parka("slot", "--source", db.uri, "--drop", "theirs", code=1)
    assert db("SELECT count(*) FROM pg_replication_slots WHERE slot_name = 'theirs'") == "1"


@pytest.mark.skipif(not LONG, reason="it needs a server of its own")
def test_a_slot_that_the_server_has_invalidated(parka):
    with postgres_server(max_slot_wal_keep_size="0") as own:
        copy = Copy(parka, own.admin, "orders")
        copy.follow(ORDERS)
        own.admin("UPDATE orders SET n = n + 1; SELECT pg_switch_wal(); CHECKPOINT;" * 3)
        assert slot_of(parka, own.admin)["state"] == "lost"
        assert "has been invalidated" in copy.refusal()
        copy.follow("", "--ignore-checkpoint", "1")


def test_a_server_that_requires_tls(parka):
    with postgres_server(ssl="on", shared_buffers="16MB") as server:
        db, stranger = server.admin, server.certify("stranger")
        db(ORDERS)

        def job(options, host="127.0.0.1", code=0, **env):
            source = f"{db.uri.replace('127.0.0.1', host)}?{options}"
            words = ("ingest", "copy", "--source", source, "--source-table", "orders")
            return parka(*words, code=code, env=os.environ | env)

        checked = f"sslmode=verify-full&sslrootcert={server.authority}"
        assert "no encryption" in job("sslmode=disable", code=1)
        assert "verify failed" in job(f"sslmode=verify-full&sslrootcert={stranger}", code=1)
        assert "does not match host name" in job(f"{checked}&hostaddr=127.0.0.1", "other", code=1)
        job(checked)
        # The value is larger than a TLS record.
        db("UPDATE orders SET note = repeat(note, 20) WHERE id = 1")
        job("sslmode=require")
        db("DELETE FROM orders WHERE id = 2")
        job("sslrootcert=system", SSL_CERT_FILE=str(server.authority))
        assert_same(parka, "copy", db, "orders")

        jdbc = f"jdbc:{db.uri}?ssl=true&sslrootcert="
        poll = ("ingest", "polled", "--source-class", "JdbcSource", "--source-table", "orders")
        assert "verify failed" in parka(*poll, "--source", f"{jdbc}{stranger}", code=1)
        parka(*poll, "--source", f"{jdbc}{server.authority}")
        assert_same(parka, "polled", db, "orders")


def test_passwords_are_neither_stored_nor_printed(parka, db):
    role, word = f"r{time.monotonic_ns()}", "hunter2hunter2"
    db(f"""
        CREATE ROLE {role} REPLICATION LOGIN PASSWORD '{word}'; {ORDERS}
        GRANT SELECT ON orders TO {role};
        CREATE PUBLICATION {role} FOR TABLE orders WITH (publish_generated_columns = stored);
    """)

    def job(user, code=0, **env):
        words = ("--source", db.uri.replace("admin", user), "--source-table", "orders")
        process = parka.start("ingest", "copy", *words, "--slot", role, env=os.environ | env)
        printed = "".join(process.communicate())
        assert (process.returncode, "hunter2" in printed) == (code, False), printed
        return printed

    job(f"{role}:{word}")
    db("UPDATE orders SET n = 0")
    job(role, PGPASSWORD=word)
    (parka.folder / parka.file("pass", f"*:*:*:{role}:{word}\n")).chmod(0o600)
    job(role, PGPASSFILE="pass")
    assert "authentication failed" in job(f"{role}:{word}x", code=1)
    for malformed in (f"{word}%zz", f"a@{word}", f"1/{word}"):
        assert "percent-encode" in job(f"{role}:{malformed}", code=2)
    assert_same(parka, "copy", db, "orders")
    assert word not in parka("checkpoint", "copy", "--json")
    for path in filter(os.path.isfile, (parka.folder / "copy").rglob("*")):
        assert word.encode() not in path.read_bytes(), path
