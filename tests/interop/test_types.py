"""Every column type through base files and both kinds of log block, and changes of schema."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
from cases import ALONE, cases
from tables import TRIPS, assert_rows, trips

POINT = pa.struct({"x": pa.int32(), "price": pa.decimal128(12, 3), "tags": pa.list_(pa.string())})
# For each column: its type, an ordinary value and an extreme one.
COLUMNS = {
    "flag": (pa.bool_(), True, False),
    "small": (pa.int32(), 7, -(2**31)),
    "big": (pa.int64(), 300, 2**63 - 1),
    "single": (pa.float32(), 1.5, float("-inf")),
    "wide": (pa.float64(), -2.25e-300, float("nan")),
    "text": (pa.string(), "naïve 🚀", ""),
    "raw": (pa.binary(), b"\x00\xff", b""),
    "cents": (pa.decimal128(7, 2), Decimal("417.25"), Decimal("-0.05")),
    "huge": (pa.decimal128(38, 10), Decimal("1.0000000001"), Decimal(f"-{'9' * 28}.{'9' * 10}")),
    "day": (pa.date32(), date(2024, 2, 29), date(1969, 12, 31)),
    "moment": (
        pa.timestamp("us", "UTC"),
        datetime(2024, 2, 29, 1, 2, 3, 456789, UTC),
        datetime(1969, 12, 31, 23, 59, 59, 999999, UTC),
    ),
    "point": (
        POINT,
        {"x": 1, "price": Decimal("-1.250"), "tags": ["a", "b"]},
        {"x": None, "price": None, "tags": []},
    ),
    "stops": (pa.list_(pa.int64()), [1, 2, 3], []),
    "legs": (pa.list_(pa.struct({"km": pa.int32(), "via": pa.string()})), [{"km": 4}], [{}]),
    "grid": (pa.list_(pa.list_(pa.int32())), [[1], [2, 3]], [[]]),
    "counts": (pa.map_(pa.string(), pa.int32()), [("a", 1)], [("", None)]),
}
LOCAL_TIME = (pa.timestamp("us"), datetime(2024, 3, 31, 2, 30), datetime(1950, 1, 1))


def typed_table(new_table, columns, **shape):
    fields = [pa.field(name, column[0]) for name, column in columns.items()]
    return new_table(schema=pa.schema([*list(TRIPS)[:-1], *fields, TRIPS.field("city")]), **shape)


def typed_trips(columns, numbers, ts):
    """Ordinary, extreme and null values, which move from key to key as ts grows."""
    return [
        row | {name: (*column[1:], None)[(n + ts) % 3] for name, column in columns.items()}
        for n, row in zip(numbers, trips(numbers, ts), strict=True)
    ]


def settings_for(case):
    """With statistics, Hudi 1.0.2 cannot log a null date, as test_limits.py shows."""
    logs = (case.type, case.version) == ("mor", 8) and case.writers.endswith("hudi")
    return {"hoodie.metadata.index.column.stats.enable": "false"} if logs else {}


def write_typed(table, columns, writers):
    table.write(next(writers), "upsert", typed_trips(columns, range(6), 1))
    table.write(next(writers), "upsert", typed_trips(columns, range(3), 2))


@cases(
    (*ALONE, "parka+hudi", "hudi+parka"),
    short=["mor9-parka", "mor6-parka", "cow9-hudi+parka"],
)
def test_all_types(case, new_table, writers, parka, spark):
    columns = COLUMNS | ({"local": LOCAL_TIME} if case.version == 9 else {})
    table = typed_table(new_table, columns, settings=settings_for(case))
    write_typed(table, columns, writers)
    table.check(parka, spark)


@cases(ALONE, versions=(9, 6), short=["mor9-parka"])
def test_all_types_in_hudi_rs(new_table, writers, hudi_rs):
    table = typed_table(new_table, COLUMNS)
    write_typed(table, COLUMNS, writers)
    table.check(hudi_rs)


@cases(ALONE, types=("mor",), short=["mor9-hudi"])
def test_parquet_log_blocks(case, new_table, writers, parka, spark):
    settings = settings_for(case) | {"hoodie.logfile.data.block.format": "parquet"}
    table = typed_table(new_table, COLUMNS, settings=settings)
    write_typed(table, COLUMNS, writers)
    assert {kind for kind, _ in table.block_kinds()} == {5}
    table.check(parka, spark)


@cases(("parka",), versions=(9, 6))
def test_null_list_elements(new_table, writers, parka, spark):
    columns = {
        "stops": (pa.list_(pa.string()), ["elm", None], [None]),
        "legs": (COLUMNS["legs"][0], [None, {"km": None}], []),
    }
    table = typed_table(new_table, columns)
    write_typed(table, columns, writers)
    table.check(parka, spark)


def with_column(name, column_type):
    return TRIPS.insert(len(TRIPS) - 1, pa.field(name, column_type))


@cases(ALONE, short=["mor9-parka", "cow6-parka"])
def test_added_and_promoted_columns(new_table, writers, parka, spark):
    table = new_table(schema=with_column("kg", pa.int32()))
    table.write(next(writers), "upsert", trips(range(6), 1, kg=12))
    table.write(next(writers), "upsert", trips([1], 2, kg=13))
    # Only one partition is written, so the other keeps files of the old schema.
    table.schema = with_column("kg", pa.int64()).append(pa.field("tag", pa.string()))
    table.write(next(writers), "upsert", trips([0, 6], 3, kg=2**40, tag="new"), evolve=True)
    table.check(parka, spark)
    table.write(spark, "upsert", trips([3], 4, kg=14, tag="old file"))
    table.check(parka, spark)


@cases(("parka", "hudi+parka"), versions=(9, 6))
def test_widened_decimal(new_table, writers, parka, spark):
    table = new_table(schema=with_column("fee", pa.decimal128(7, 2)))
    table.write(next(writers), "upsert", trips(range(4), 1, fee=Decimal("-417.25")))
    table.schema = with_column("fee", pa.decimal128(22, 5))
    added = trips([4], 2, fee=Decimal("123456789012345.67891"))
    table.write(parka, "upsert", added, evolve=True)
    expected = trips(range(4), 1, fee=Decimal("-417.25000")) + added
    for reader in (parka, spark):
        assert_rows(reader.read(table), expected, reader)
