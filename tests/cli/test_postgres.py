"""Replication from a real PostgreSQL: every copy is compared with what the database holds."""

import json
import math
import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from postgres_server import postgres_server

LONG = bool(os.environ.get("PARKA_LONG"))
slow = pytest.mark.skipif(not LONG, reason="it takes many rounds")
# Too random to compress, so PostgreSQL stores it outside the row.
LARGE = "(SELECT string_agg(md5(random()::text || n), '') FROM generate_series(1, 100) n)"
ORDERS = f"""
    CREATE TABLE orders (id int PRIMARY KEY, town text, n bigint, note text);
    ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
    INSERT INTO orders SELECT i, 't' || i % 3, i, i || {LARGE} FROM generate_series(1, 9) i;
"""
SALES = """
    CREATE TABLE sales (id int, year int, note text, PRIMARY KEY (id, year))
        PARTITION BY LIST (year);
    CREATE TABLE sales1 PARTITION OF sales FOR VALUES IN (1);
    CREATE TABLE sales2 (note text, year int NOT NULL, id int NOT NULL);
    ALTER TABLE sales ATTACH PARTITION sales2 FOR VALUES IN (2);
    INSERT INTO sales SELECT i, 1 + i % 2, 'n' FROM generate_series(1, 6) i;
"""


@pytest.fixture(scope="module")
def server():
    with postgres_server(shared_buffers="16MB") as running:
        yield running


@pytest.fixture
def db(server):
    name = f"d{time.monotonic_ns()}"
    yield server.database(name)
    # Files that go before they have reached the disk cost nothing.
    eventually(lambda: not server.admin("SELECT 1 FROM pg_replication_slots WHERE active"))
    server.admin(f"DROP DATABASE {name} WITH (FORCE)")


class Copy:
    """One table of the database, and the job that copies it."""

    def __init__(self, parka, db, name, *flags):
        self.parka, self.db, self.name = parka, db, name
        self.job = ("ingest", "copy", "--source", db.uri, "--source-table", name, *flags)

    def run(self, *flags):
        """The round, with what it warned of."""
        job = self.parka.start(*self.job, *flags, "--json")
        out, err = job.communicate(timeout=120)
        assert job.returncode == 0, err
        return json.loads(out) | {"warned": err}

    def follow(self, sql="", *flags, again=""):
        """Checks the copy after the statements, and that it was made again only for this reason."""
        self.db(sql)
        result = self.run(*flags)
        assert again in result["warned"] if again else not result["warned"]
        assert_same(self.parka, "copy", self.db, self.name)
        return result

    def refusal(self, *flags, code=1):
        return self.parka(*self.job, *flags, code=code)


def assert_same(parka, table, db, name):
    def plain(rows):
        # The copy keeps a dropped column, as null.
        kept = ({key: value for key, value in row.items() if value is not None} for row in rows)
        return sorted(json.dumps(row, sort_keys=True) for row in kept)

    expected = map(json.loads, db(f"SELECT row_to_json(t) FROM {name} t").splitlines())
    assert plain(parka.rows(table)) == plain(expected)


def arrow_of(parka, table):
    out, _ = parka.start("read", table, "--format", "arrow", text=False).communicate()
    return pa.ipc.open_stream(out).read_all().sort_by("id")


def slot_of(parka, db):
    [slot] = parka.json("slot", "--source", db.uri)
    return slot


def has_passed(db, lsn):
    query = "SELECT confirmed_flush_lsn >= '{}' FROM pg_replication_slots WHERE database = {}"
    return db(query.format(lsn, "current_database()")) == "t"


def eventually(test):
    for _ in range(1200):
        if test():
            return
        time.sleep(0.05)
    pytest.fail("it never came to that")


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


MOMENT = datetime(2024, 1, 15, 9, 30, 0, 120000)
# The type, what the copy has, and pairs of a literal and its value there.
TYPES = [
    ("bool", pa.bool_(), {"t": True, "f": False}),
    ("smallint", pa.int32(), {"-32768": -32768}),
    ("bigint", pa.int64(), {"-9223372036854775808": -(2**63)}),
    ("oid", pa.int64(), {"4294967295": 2**32 - 1}),
    ("real", pa.float32(), {"0.5": 0.5, "-Infinity": -math.inf, "1e-45": 2.0**-149}),
    ("float8", pa.float64(), {"NaN": math.nan, "5e-324": 5e-324, "0.30000000000000004": 0.1 + 0.2}),
    (
        "numeric(12,3)",
        pa.decimal128(12, 3),
        {x: Decimal(x) for x in ("-0.001", "0.000", "10000.100")},
    ),
    ("numeric(38,0)", pa.decimal128(38, 0), {"-" + "9" * 38: Decimal("-" + "9" * 38)}),
    ("numeric(38,38)", pa.decimal128(38, 38), {"." + "9" * 38: Decimal("." + "9" * 38)}),
    ("numeric(3,-2)", pa.decimal128(5, 0), {"12345": Decimal(12300)}),
    ("numeric(2,4)", pa.decimal128(4, 4), {"0.0012": Decimal("0.0012")}),
    ("numeric(50,1)", pa.string(), {"1": "1.0"}),
    ("numeric", pa.string(), {x: x for x in ("1.50", "NaN", "-Infinity")}),
    ("text", pa.string(), {"": "", "é\t'\\N\n": "é\t'\\N\n"}),
    ("char(3)", pa.string(), {"a": "a  "}),
    ("bytea", pa.binary(), {"\\x00ff": b"\0\xff", "": b""}),
    ("date", pa.date32(), {"0001-01-01": date.min, "2024-02-29": date(2024, 2, 29)}),
    ("time", pa.string(), {"24:00": "24:00:00", "1:2:3.5": "01:02:03.5"}),
    ("timetz", pa.string(), {"1:00+05:30": "01:00:00+05:30"}),
    ("timestamp", pa.timestamp("us"), {str(MOMENT): MOMENT, "0001-01-01": datetime.min}),
    (
        "timestamptz",
        pa.timestamp("us", "UTC"),
        {"2024-01-15 15:00:00.12+05:30": MOMENT.replace(tzinfo=UTC)},
    ),
    ("interval", pa.string(), {"1 year -2 days 3.5 s": "P1Y-2DT3.5S"}),
    (
        "uuid",
        pa.string(),
        {"A0EEBC999C0B4EF8BB6D6BB9BD380A11": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
    ),
    ("json", pa.string(), {'{"a":  1}': '{"a":  1}'}),
    ("jsonb", pa.string(), {'{"a":  1}': '{"a": 1}'}),
    ("inet", pa.string(), {"10.0.0.1": "10.0.0.1"}),
    ("int4range", pa.string(), {"[1,2]": "[1,3)"}),
    ("mood", pa.string(), {"so so": "so so"}),
    ("pair", pa.string(), {"(,)": "(,)"}),
    ("price", pa.decimal128(6, 2), {"1.5": Decimal("1.50")}),
    ("price[]", pa.list_(pa.decimal128(6, 2)), {"{1,NULL}": [Decimal("1.00"), None]}),
    ("counts", pa.list_(pa.int32()), {"{}": [], "{1,-2}": [1, -2]}),
    (
        "text[]",
        pa.list_(pa.string()),
        {r'{"NULL",NULL,"","{a,\"\\}"}': ["NULL", None, "", '{a,"\\}']},
    ),
    ("bytea[]", pa.list_(pa.binary()), {r'{"\\x01"}': [b"\1"]}),
    ("timestamp[]", pa.list_(pa.timestamp("us")), {f'{{"{MOMENT}"}}': [MOMENT]}),
    ("box[]", pa.list_(pa.string()), {"{(1,1),(0,0);(2,2),(0,0)}": ["(1,1),(0,0)", "(2,2),(0,0)"]}),
]


def test_types_arrive_alike_from_the_snapshot_and_the_log(parka, db):
    def insert(first):
        for row in range(4):
            literals = [[*values, None, None, None][row] for _, _, values in TYPES]
            cells = ", ".join("NULL" if text is None else f"$${text}$$" for text in literals)
            db(f"INSERT INTO t VALUES ({first + row}, {cells})")

    columns = ", ".join(f"c{i} {name}" for i, (name, _, _) in enumerate(TYPES))
    db(f"""
        CREATE TYPE mood AS ENUM ('so so'); CREATE TYPE pair AS (a int, b int);
        CREATE DOMAIN cents AS numeric(6, 2); CREATE DOMAIN price AS cents;
        CREATE DOMAIN counts AS int[]; CREATE TABLE t (id int PRIMARY KEY, {columns});
    """)
    copy = Copy(parka, db, "t")
    hostile = "-cDateStyle=German -cTimeZone=Japan -cbytea_output=escape -cextra_float_digits=-9"
    for first in (0, 4):
        insert(first)
        parka(*copy.job, env=os.environ | {"PGOPTIONS": hostile})
    table = arrow_of(parka, "copy")
    for i, (name, kind, values) in enumerate(TYPES):
        expected = pa.array([*values.values(), None, None, None][:4] * 2, kind)
        assert table[f"c{i}"].type == kind, name
        assert str(table[f"c{i}"].to_pylist()) == str(expected.to_pylist()), name


def test_distant_and_infinite_dates(parka, db):
    def insert(first):
        db(f"""INSERT INTO t SELECT {first} + n, v::date, v::timestamptz FROM
            unnest('{{0044-03-15 BC,200000-01-01,infinity,-infinity}}'::text[])
            WITH ORDINALITY given (v, n)""")

    db("CREATE TABLE t (id int PRIMARY KEY, day date, at timestamptz)")
    copy = Copy(parka, db, "t")
    insert(0)
    assert re.search("public.t, row 3: id 3, column day: .*infinity=nearest", copy.refusal())
    # A slot that nothing uses would fill the server's disk.
    assert parka.json("slot", "--source", db.uri) == []
    copy.run("-c", "parka.postgres.infinity=nearest")
    insert(4)
    copy.run()
    table = arrow_of(parka, "copy")
    spelt = "0044-03-15 BC,200000-01-01,9999-12-31,0001-01-01"
    days = db(f"SELECT unnest('{{{spelt}}}'::date[]) - '1970-01-01'").split()
    days = [int(day) for day in days] * 2
    assert table["day"].cast(pa.int32()).to_pylist() == days
    micros = [(day + (day == days[2])) * 86400 * 10**6 - (day == days[2]) for day in days]
    assert table["at"].cast(pa.int64()).to_pylist() == micros


@pytest.mark.parametrize(
    ("kind", "value"), [("numeric(5,2)", "NaN"), ("int[]", "{{1},{2}}"), ("int[]", "[0:0]={1}")]
)
def test_a_value_without_a_counterpart_is_refused(parka, db, kind, value):
    copy = Copy(parka, db, "t")
    copy.follow(f"CREATE TABLE t (id int PRIMARY KEY, v {kind})")
    db(f"INSERT INTO t VALUES (7, '{value}')")
    assert re.search("id 7, column v: .*--column-type v=string", copy.refusal())
    assert "id 7, column v" in copy.refusal("--ignore-checkpoint", "1")
    shutil.rmtree(parka.folder / "copy")
    copy.run("--column-type", "v=string")
    assert parka.rows("copy") == [{"id": 7, "v": value}]


def test_a_numeric_can_be_given_a_decimal_type(parka, db):
    db("CREATE TABLE t (id int PRIMARY KEY, v numeric); INSERT INTO t VALUES (1, 1.500)")
    copy = Copy(parka, db, "t")
    copy.run("--column-type", "v=decimal(4,1)")
    assert arrow_of(parka, "copy")["v"].to_pylist() == [Decimal("1.5")]
    db("UPDATE t SET v = 1.55")
    assert "'1.55' does not fit the type decimal(4,1)" in copy.refusal().replace('"', "'")


@slow
def test_changes_of_columns(parka, db):
    copy = Copy(parka, db, "orders")
    copy.follow(ORDERS + "CREATE TYPE mood AS ENUM ('a')")
    copy.follow("ALTER TABLE orders ADD tip int")
    assert "tip" in parka.rows("copy")[0]
    copy.follow("""
        UPDATE orders SET tip = 1 WHERE id = 1; ALTER TABLE orders ADD m mood;
        UPDATE orders SET m = 'a' WHERE id = 2; ALTER TYPE mood ADD VALUE 'b';
    """)
    for change, reason in [
        ("ALTER TABLE orders ADD five int DEFAULT 5", "a value for every row"),
        ("ALTER TABLE orders ADD serial serial", "rewritten"),
        ("ALTER TABLE orders ADD twice bigint GENERATED ALWAYS AS (n * 2) STORED", "rewritten"),
        ("ALTER TABLE orders ALTER five TYPE int USING five + id", "rewritten"),
        ("ALTER TABLE orders ALTER five TYPE bigint USING five * 1e10", "another type"),
        ("ALTER TABLE orders DROP tip", "dropped"),
        ("ALTER TABLE orders DROP serial, ADD serial int", "dropped"),
        ("ALTER TABLE orders RENAME town TO city", "renamed"),
        ("ALTER TYPE mood RENAME VALUE 'a' TO 'c'", "altered"),
    ]:
        copy.follow(f"UPDATE orders SET n = n + 1 WHERE id = 3; {change}", again=reason)
    copy.follow("UPDATE orders SET n = 77 WHERE id = 4; VACUUM FULL orders")
    db("ALTER TABLE orders ALTER five TYPE text")
    assert "column five of public.orders is now string" in copy.refusal()
    copy.follow("", "--evolve", again="another type")
    db("ALTER TABLE orders ALTER serial TYPE bool USING true")
    assert "column serial of public.orders is now" in copy.refusal()
    db("ALTER TABLE orders DROP serial, DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, n)")
    assert "by (id, n), but the table's key is (id)" in copy.refusal()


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


SECRETS = """
    CREATE TABLE u (id int PRIMARY KEY, pw text); INSERT INTO u VALUES (1, 'secret');
    CREATE TABLE audit (id int PRIMARY KEY);
"""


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
    assert parka.json(*job, "-c", "hoodie.streamer.jdbc.incr.pull=false")[0]["rows"] == 8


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
