"""Replication from a real PostgreSQL: every copy is compared with what the database holds."""

import os
import random
import re
import signal
import subprocess
import threading
import time

import pytest
from postgres_copies import (
    LARGE,
    LONG,
    ORDERS,
    SALES,
    SECRETS,
    Copy,
    arrow_of,
    assert_same,
    slot_of,
    slow,
)


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_every_kind_of_change(parka, db, kind):
    copy = Copy(parka, db, "public.orders", "--type", kind, "--partition-by", "town")
    assert copy.follow(ORDERS)["inserted"] == 9
    assert parka.json("info", "copy")[0]["key"] == ["id"]
    copy.follow(f"""
        INSERT INTO orders VALUES (10, 't0', 1, {LARGE}), (11, NULL, NULL, NULL);
        UPDATE orders SET n = 0 WHERE id IN (1, 10);
        UPDATE orders SET town = 'moved' WHERE id = 2;
        UPDATE orders SET id = 30 WHERE id = 3;
        UPDATE orders SET id = 3, town = 'far' WHERE id = 4;
        UPDATE orders SET id = 4 WHERE id = 30;
        DELETE FROM orders WHERE id IN (5, 6);
        INSERT INTO orders VALUES (6, 'back', 6, {LARGE});
        UPDATE orders SET id = 5 WHERE id = 6;
        UPDATE orders SET note = NULL WHERE id = 7;
        BEGIN; DELETE FROM orders; ROLLBACK;
    """)
    copy.follow("UPDATE orders SET n = 2, town = 't1'; DELETE FROM orders WHERE id = 8")
    copy.follow(f"""
        UPDATE orders SET n = 3; TRUNCATE orders;
        INSERT INTO orders VALUES (1, 't2', 1, {LARGE}); UPDATE orders SET id = 2;
    """)
    copy.follow("ALTER TABLE orders REPLICA IDENTITY FULL; UPDATE orders SET id = 7, town = 'x'")
    copy.follow("TRUNCATE orders")
    assert copy.run()["instant"] in ("", None)
    parka("verify", "copy")


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_a_round_counts_rows_as_its_commit_does(parka, db, kind):
    copy = Copy(parka, db, "orders", "--type", kind, "--partition-by", "town")
    copy.follow(ORDERS)
    result = copy.follow("TRUNCATE orders; INSERT INTO orders VALUES (1, 't1'), (2, 'moved')")
    [shown] = parka.json("show", "copy", result["instant"])
    for counts in (result, shown):
        assert (counts["inserted"], counts["updated"], counts["deleted"]) == (1, 1, 8)
    assert result["ignored"] == 0


def test_large_keys_and_arrays_that_the_log_leaves_out(parka, db):
    copy = Copy(parka, db, "t")
    copy.follow(f"""
        CREATE TABLE t (a text, b int, n int, list int[], PRIMARY KEY (b, a) INCLUDE (n));
        ALTER TABLE t ALTER list SET STORAGE EXTERNAL, ALTER a SET STORAGE EXTERNAL;
        INSERT INTO t SELECT left({LARGE}, 2200), i, 0, array(SELECT generate_series(i, 900))
        FROM generate_series(1, 3) i;
    """)
    assert parka.json("info", "copy")[0]["key"] == ["b", "a"]
    copy.follow("UPDATE t SET n = 1; UPDATE t SET b = 9 WHERE b = 1; DELETE FROM t WHERE b = 2")


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("bytea", ("\\xfd", "\\xfe", "\\xff")),
        ("numeric(9,8)", ("0", "1e-8", "-1")),
        ("timestamptz", [f"2024-01-15 09:30:00.00000{n}" for n in (1, 2, 3)]),
    ],
)
def test_keys_of_other_types(parka, db, kind, keys):
    first, second, third = (f"'{key}'" for key in keys)
    copy = Copy(parka, db, "t")
    db(f"""CREATE TABLE t (id {kind} PRIMARY KEY, n int, note text);
        INSERT INTO t VALUES ({first}, 1, {LARGE}), ({second}, 2, '')""")
    copy.run()
    db(f"UPDATE t SET id = {third} WHERE n = 1; UPDATE t SET n = 3 WHERE n = 2")
    assert not copy.run()["warned"]
    rows = [f"{row['n']}|{row['note']}" for row in parka.rows("copy", "--columns", "n,note")]
    assert rows == db("SELECT n, note FROM t ORDER BY n").splitlines()


@slow
def test_a_transaction_beyond_the_memory_limit_is_one_commit(parka, db):
    copy = Copy(parka, db, "orders", "--memory", "1M", "--source-limit", "1")
    copy.follow(ORDERS)
    result = copy.follow(f"""
        BEGIN;
        INSERT INTO orders SELECT i, 't', 0, i || {LARGE} FROM generate_series(10, 1500) i;
        UPDATE orders SET id = -id; UPDATE orders SET n = id WHERE id % 2 = 0;
        COMMIT;
    """)
    assert result["rows"] == 1491 + 1500 + 750
    db("DELETE FROM orders WHERE id < -5; DELETE FROM orders WHERE id = -1")
    first = copy.run()
    assert (first["deleted"], first["lag"] > 0, first["lag_unit"]) == (1495, True, "bytes")
    assert copy.follow()["deleted"] == 1


def test_connections_share_the_snapshot_of_a_large_table(parka, server, db):
    db(SALES + "INSERT INTO sales SELECT i, 1 + i % 2, md5(i::text) FROM generate_series(7, 2e4) i")
    db(f"ALTER DATABASE {db.uri.rpartition('/')[2]} SET log_statement = 'all'")
    Copy(parka, db, "sales", "--memory", "1M", "--threads", "3").follow()
    log = (server.folder / "log").read_text()
    assert len(set(re.findall(r"\[(\d+)\] LOG:  statement: COPY .*ctid", log))) > 1


@slow
def test_a_partitioned_source(parka, db):
    copy = Copy(parka, db, "sales", "--partition-by", "year")
    copy.follow(SALES)
    copy.follow(f"""
        UPDATE sales SET note = {LARGE}; UPDATE sales SET year = 3 - year WHERE id < 3;
        DELETE FROM sales2 WHERE id = 3; CREATE TABLE sales3 PARTITION OF sales FOR VALUES IN (3);
    """)
    copy.follow("INSERT INTO sales VALUES (1, 3, 'new')")
    copy.follow("TRUNCATE sales1", again="truncated")
    copy.follow("ALTER TABLE sales DETACH PARTITION sales2", again="detached")
    copy.follow("ALTER TABLE sales ATTACH PARTITION sales2 FOR VALUES IN (2)", again="sales2")
    brief = "CREATE TABLE s4 PARTITION OF sales FOR VALUES IN (4);"
    copy.follow(brief + "UPDATE sales SET year = 4 WHERE year = 3; DROP TABLE s4", again="is gone")


def test_what_the_log_cannot_tell_is_refused_before_anything_is_published(parka, db):
    db("""
        CREATE TABLE keyless (id int); CREATE VIEW shown AS SELECT 1 id;
        CREATE TABLE late (id int PRIMARY KEY DEFERRABLE);
        CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY);
        CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent);
        CREATE TABLE virtual (id int PRIMARY KEY, v int GENERATED ALWAYS AS (id) VIRTUAL);
        CREATE TABLE t (id int NOT NULL, v int); CREATE UNIQUE INDEX by_id ON t (id);
        ALTER TABLE t REPLICA IDENTITY USING INDEX by_id; INSERT INTO t VALUES (1, 1), (2, 2);
    """)
    for name, flags, message in [
        ("keyless", (), "public.keyless has no key"),
        ("late", (), "public.late has no key"),
        ("shown", (), "public.shown is a view"),
        ("unlogged", (), "public.unlogged is not logged"),
        ("parent", (), "public.heir inherits"),
        ("virtual", (), "generated column public.virtual.v"),
        ("absent", (), "no table absent"),
        ("t", ("--key", "v"), "the table's key is (v)"),
        ("t", ("--order-by", "v"), "rules out --order-by"),
        ("t", ("--sql", "SELECT 1"), "rules out --sql"),
        ("t", ("--checkpoint", "0/1"), "cannot be set by hand"),
    ]:
        job = parka.start(*Copy(parka, db, name, *flags).job)
        assert message in job.communicate()[1]
        assert job.returncode != 0
    virtual = Copy(parka, db, "virtual", "-c", "parka.postgres.exclude=public.virtual.v")
    db("ALTER TABLE virtual REPLICA IDENTITY FULL")
    assert "would refuse updates" in virtual.refusal()
    assert db("SELECT count(*) FROM pg_publication") == "0"
    copy = Copy(parka, db, "t")
    parka("upsert", "copy", parka.file("own.csv", "id,v\n5,5\n"), "--key", "id")
    assert "rows that did not come from public.t" in copy.refusal()
    copy.follow("", "--ignore-checkpoint", "1")
    copy.follow("UPDATE t SET id = 3 WHERE id = 1")


def test_a_schema_shares_one_slot_and_names_stay_names(parka, db):
    odd = '"Sh\'op"."a,b""; DROP TABLE c; --"'
    db(f"""
        CREATE SCHEMA "Sh'op"; SET search_path = "Sh'op"; {ORDERS} {SALES}
        CREATE TABLE {odd} ("the ""id" int PRIMARY KEY, v text);
        INSERT INTO {odd} VALUES (1, 'one'); CREATE TABLE keyless (id int);
    """)
    job = ("ingest", "lake", "--source", db.uri, "--sanitize-names", "--source-table")
    whole = (*job, '"Sh\'op".*', "-c", "parka.postgres.exclude=Sh'op.keyless,Sh'op.orders.n")
    rounds = parka.json(*whole)
    assert [result["inserted"] for result in rounds] == [1, 9, 6]
    db(f"""SET search_path = "Sh'op"; BEGIN; DELETE FROM sales WHERE id = 1;
        UPDATE orders SET town = 'x'; INSERT INTO {odd} VALUES (2); COMMIT""")
    assert [result["rows"] for result in parka.json(*whole)] == [1, 9, 1]
    copied = parka.rows(rounds[0]["table"])
    assert sorted(tuple(row.values()) for row in copied) == [(1, "one"), (2, None)]
    assert_same(parka, "lake/Sh__op/sales", db, '"Sh\'op".sales')
    assert_same(parka, "lake/Sh__op/orders", db, '(SELECT id, town, note FROM "Sh\'op".orders)')
    assert len(slot_of(parka, db)["tables"]) == 3
    assert "also feeds Sh'op.orders" in parka(*job, f'{odd},"Sh\'op".sales', code=1)


def without(entries):
    return "-c", f"parka.postgres.exclude={entries}"


def test_an_excluded_column_stays_out(parka, db):
    db(SECRETS)
    copy = Copy(parka, db, "u")
    for entry in ("u.pww", "public.v.pw", "audit.id", "pw", "u.'; --"):
        assert f"lists {entry}, which is no table or column" in copy.refusal(*without(entry))
    assert "no table or column" in copy.refusal("--source-class", "JdbcSource", *without("u.pww"))
    copy.run(*without("u.pw"))
    db("ALTER TABLE u RENAME pw TO pwd")
    assert "lists u.pw," in copy.refusal()
    db("ALTER TABLE u ADD pw text")
    assert "public.u.pwd was left out as public.u.pw," in copy.refusal()
    assert "was left out" in copy.refusal("--ignore-checkpoint", "1", *without("public.u.pw"))
    copy.run(*without("u.pw,U.PWD"))
    db("INSERT INTO u VALUES (2, 'secret', 'secret')")
    copy.run()
    assert parka.rows("copy") == [{"id": 1}, {"id": 2}]
    copy.follow("", *without(""), again="copying")


def test_a_folder_remembers_what_stays_out(parka, db):
    db(SECRETS)
    job = ("ingest", "lake", "--source", db.uri, "--source-table", "public.*")
    assert "lists audits," in parka(*job, *without("audits"), code=1)
    for flags in (without("audit,u.pw"), (), without("public.audit,public.u.pw")):
        assert len(parka.json(*job, *flags)) == 1
    db("ALTER TABLE audit RENAME TO trail")
    assert "public.trail was left out as public.audit," in parka(*job, code=1)
    db("CREATE TABLE audit (id int PRIMARY KEY)")
    assert "public.trail was left out" in parka(*job, *without("audit,u.pw"), code=1)
    parka(*job, *without("audit,trail,u.pw"))
    db("ALTER TABLE u RENAME TO v")
    assert "public.v.pw was left out as public.u.pw," in parka(*job, code=1)
    parka(*job, *without("audit,trail,v.pw"))
    assert sorted(os.listdir(parka.folder / "lake/public")) == ["u", "v"]
    assert parka.rows("lake/public/u") == parka.rows("lake/public/v") == [{"id": 1}]


@pytest.mark.parametrize("kind", ["cow", "mor"] if LONG else ["mor"])
def test_other_writes_to_the_copy_mix_no_rows(parka, db, kind):
    copy = Copy(parka, db, "orders", "--type", kind)
    first = copy.follow(ORDERS)["instant"]
    copy.follow(f"UPDATE orders SET note = {LARGE} WHERE id = 1")
    parka("revert", "copy", "--to", first, "--yes")
    db("UPDATE orders SET n = 0 WHERE id = 1")
    assert re.search("reverted the copy of public.orders.*--ignore-checkpoint", copy.refusal())
    copy.follow("", "--ignore-checkpoint", "1")

    parka("upsert", "copy", parka.file("own.csv", "id,town,n,note\n2,t2,2,mine\n"))
    for row in (3, 4):
        db(f"UPDATE orders SET n = 0 WHERE id = {row}")
        assert not copy.run()["warned"]
    copy.follow("UPDATE orders SET n = 0 WHERE id = 2", again="another writer")

    parka("erase", "copy", "--where", "id = 5", "--yes")
    copy.follow("DELETE FROM orders WHERE id = 5; UPDATE orders SET n = 7")


@slow
def test_an_archived_revert_is_noticed(parka, db):
    copy = Copy(parka, db, "orders")
    first = copy.follow(ORDERS)["instant"]
    copy.follow("UPDATE orders SET n = 0")
    revert = parka.json("revert", "copy", "--to", first, "--yes")[0]["instant"]
    few = ("clean.commits.retained=1", "keep.min.commits=2", "keep.max.commits=3")
    few += ("commits.archival.batch=1", "metadata.compact.max.delta.commits=1")
    flags = [word for setting in few for word in ("-c", f"hoodie.{setting}")]
    for n in range(7):
        parka("upsert", "copy", parka.file("own.csv", f"id,town,n,note\n2,t,{n},x\n"), *flags)
    assert not list((parka.folder / "copy/.hoodie/timeline").glob(f"{revert}*"))
    assert f"commit {revert} has reverted" in copy.refusal()


def test_a_key_that_hudi_cannot_hold_is_named(parka, db):
    copy = Copy(parka, db, "t")
    copy.follow("CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t VALUES ('a,j:')")
    db("INSERT INTO t VALUES ('')")
    assert re.search(r'public.t: the key \(k ""\).*--ignore-checkpoint', copy.refusal())
    copy.follow("UPDATE t SET k = 'b' WHERE k = ''", "--ignore-checkpoint", "1")
    db("CREATE TABLE c AS SELECT k, 1 j FROM t; ALTER TABLE c ADD PRIMARY KEY (k, j)")
    refusal = parka("ingest", "c", "--source", db.uri, "--source-table", "c", code=1)
    assert 'public.c: the key (k "a,j:", j 1) cannot be stored' in refusal


def test_streamers_jdbc_settings(parka, db):
    role = f"r{time.monotonic_ns()}"
    db(f"""
        CREATE ROLE {role} LOGIN PASSWORD 'hunter2' IN ROLE pg_read_all_data; CREATE SCHEMA s;
        CREATE TABLE s.t (id int PRIMARY KEY, v text, at timestamptz);
        INSERT INTO s.t SELECT i, 'a', to_timestamp(i / 3) FROM generate_series(0, 6) i;
        INSERT INTO s.t VALUES (7, 'undated');
    """)
    settings = {
        "url": "jdbc:" + db.uri.replace("admin@", "") + "?currentSchema=s",
        "user": role,
        "password.file": parka.file("word", "hunter2\n"),
        "driver.class": "org.postgresql.Driver",
        "table.name": "t",
        "incr.pull": "true",
        "table.incr.column.name": "at",
        "extra.options.fetchsize": "9",
    }
    lines = "".join(f"hoodie.deltastreamer.jdbc.{key}={text}\n" for key, text in settings.items())
    job = ("--source-class", "org.apache.hudi.utilities.sources.JdbcSource", "--props")
    job = ("ingest", "--target-base-path", "copy", *job, parka.file("job.properties", lines))
    # The limit falls among rows of one time.
    [first] = parka.json(*job, "--source-limit", "4")
    assert (first["rows"], first["lag"], first["checkpoint"]) == (7, 1, "1970-01-01 00:00:01+00")
    db("UPDATE s.t SET v = 'b', at = to_timestamp(9) WHERE id = 1")
    assert [parka.json(*job)[0]["rows"] for _ in range(2)] == [2, 0]
    assert [row["v"] for row in arrow_of(parka, "copy").to_pylist()] == [*"abaaaaa", "undated"]
    moved = f"jdbc:postgresql://localhost:{db.uri.rpartition(':')[2]}?currentSchema=s"
    assert "parka.source.moved.from=jdbc:" in parka(*job, "--source", moved, code=1)
    assert "names no time zone" in parka(*job, "--checkpoint", "1970-01-01 00:00:01", code=2)
    broken = (*job, "--checkpoint", "'; DROP TABLE s.t; --")
    assert "invalid input syntax" in parka(*broken, code=1)
    fallback = "hoodie.streamer.jdbc.incr.fallback.to.full.fetch=true"
    assert parka.json(*broken, "-c", fallback)[0]["rows"] == 8
    # Streamer 0.x knows only this key, and would otherwise go on from an older checkpoint.
    commit = max((parka.folder / "copy/.hoodie/timeline").glob("*_*.commit")).read_bytes()
    assert b"deltastreamer.checkpoint.key" in commit
    assert parka.json(*job, "-c", "hoodie.streamer.jdbc.incr.pull=false")[0]["rows"] == 8


def test_jdbc_times_need_the_zone_of_the_job_that_stored_them_as_instants(parka, db):
    db("""
        CREATE TABLE t (id int PRIMARY KEY, at timestamp);
        INSERT INTO t VALUES (1, '2026-07-01 12:00'), (2, '2026-01-01 12:00'), (3, NULL);
    """)
    parka("sql", "-e", "CREATE TABLE t (id INT, at TIMESTAMP) USING hudi OPTIONS (primaryKey 'id')")
    # Without parka's marks, it is another job's table.
    (parka.folder / "t/.hoodie/parka.properties").unlink()
    stored = parka.folder / "t/.hoodie/hoodie.properties"
    stored.write_text(re.sub(r"(?m)^(#|parka\.).*\n", "", stored.read_text()))
    source = ("--source-class", "JdbcSource", "--source", f"jdbc:{db.uri}", "--source-table", "t")
    assert "set parka.jvm.timezone" in parka("ingest", "t", *source, code=2)
    parka("ingest", "t", *source, "-cparka.jvm.timezone=Europe/Berlin")
    parka("ingest", "t", *source)
    assert [time and time.hour for time in arrow_of(parka, "t")["at"].to_pylist()] == [10, 11, None]


def random_transaction(rng):
    """Each keeps the sum of `n` in each table at 0."""
    table = rng.choice(["a", "b"])
    one, other, town = rng.randrange(40), rng.randrange(40), rng.randrange(3)
    is_free = f"NOT EXISTS (SELECT FROM {table} WHERE id = {other})"
    changes = [
        f"INSERT INTO {table} VALUES ({one}, 't{town}', 0, {LARGE}) ON CONFLICT DO NOTHING",
        f"INSERT INTO {table} VALUES ({other}, 't{town}', 0, 'short') ON CONFLICT DO NOTHING",
        f"UPDATE {table} SET n = n + {other} WHERE id = {one}",
        f"UPDATE {table} SET town = 't{town}' WHERE id % 7 = {one % 7} AND id >= 0",
        f"UPDATE {table} SET id = {other} WHERE id = {one} AND {is_free}",
        f"UPDATE {table} SET note = {LARGE} WHERE id = {one}",
        f"DELETE FROM {table} WHERE id = {one}",
    ]
    steps = rng.sample(changes, rng.randint(1, 5))
    if rng.random() < 0.01:
        steps.insert(1, f"TRUNCATE {table}; INSERT INTO {table} VALUES (-1, 't0', 0)")
    if rng.random() < 0.01:
        steps.append(f"ALTER TABLE {table} ADD IF NOT EXISTS c{one} int DEFAULT nullif({town}, 0)")
    steps.append(f"UPDATE {table} SET n = n - (SELECT sum(n) FROM {table}) WHERE id = -1")
    return f"BEGIN; {'; '.join(steps)}; {'ROLLBACK' if rng.random() < 0.1 else 'COMMIT'};\n"


SEEDS = [int(os.environ["PARKA_SEED"])] if "PARKA_SEED" in os.environ else range(6 if LONG else 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_workload_with_kills_of_both_sides(parka, server, db, seed):
    rng, workload = random.Random(seed), random.Random(-seed - 1)
    for table in "ab":
        db(ORDERS.replace("orders", table) + f"UPDATE {table} SET n = 0")
        db(f"INSERT INTO {table} VALUES (-1, 't0', 0)")
    job = ("ingest", "lake", "--source", db.uri, "--source-table", "a,b", "--partition-by", "town")
    job += ("--type", ["mor", "cow"][seed % 2], "-c", "parka.source.retry.seconds=0")
    job += ("-c", "parka.source.retry.count=100000")
    is_done = threading.Event()

    def work():
        while not is_done.is_set():
            script = "".join(random_transaction(workload) for _ in range(10))
            subprocess.run(db.psql, input=script, text=True, capture_output=True)

    worker = threading.Thread(target=work)
    worker.start()
    try:
        for turn in range(30 if LONG else 4):
            process = parka.start(*job, "--continuous", "--json", stderr=subprocess.DEVNULL)
            try:
                for _ in range(rng.randrange(4) if turn else 0):
                    assert process.stdout.readline()
                time.sleep(rng.random() * 0.1)
                if turn % 3 == 2:
                    assert process.stdout.readline()
                    server.crash()
                    # It goes on by itself.
                    assert all(process.stdout.readline() for _ in range(4))
            finally:
                process.send_signal(signal.SIGKILL)
                process.communicate()
            for table in ("lake/public/a", "lake/public/b"):
                if (parka.folder / table / ".hoodie/hoodie.properties").exists():
                    assert sum(row["n"] for row in parka.rows(table, "--columns", "n")) == 0
    finally:
        is_done.set()
        worker.join()
    parka(*job)
    for table in "ab":
        assert_same(parka, f"lake/public/{table}", db, table)
