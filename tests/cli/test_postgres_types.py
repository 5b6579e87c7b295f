"""PostgreSQL's types, and changes of its columns."""

import math
import os
import re
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from postgres_copies import (
    ORDERS,
    Copy,
    arrow_of,
    slow,
)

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
