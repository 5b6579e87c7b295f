"""pyarrow, pandas, Polars and DuckDB, in one process with parka's own Arrow and DuckDB."""

import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import parka
import polars as pl
import pyarrow as pa
import pytest

NOON = datetime(2026, 3, 1, 12, 0, 0, 123456)
ROWS = [
    {"id": "a", "kind": "x", "at": NOON, "n": 1, "tags": ["p", "q"]},
    {"id": "a long key, beyond a view's twelve bytes", "kind": "y", "at": None, "n": 2, "tags": []},
]


def in_pyarrow(text):
    types = {"id": text, "kind": pa.dictionary(pa.int8(), pa.string()), "at": pa.timestamp("ns")}
    schema = pa.schema(types | {"n": pa.uint32(), "tags": pa.large_list(text)})
    return pa.Table.from_pylist(ROWS, schema)


def in_pandas():
    frame = pd.DataFrame([ROWS[0], ROWS[0], ROWS[0] | {"n": 0}, ROWS[1]]).iloc[[0, 3]]
    frame.index = [7, 3]
    return frame.astype({"kind": "category", "at": "datetime64[ns]"})


def in_polars():
    return pl.DataFrame(ROWS).cast({"kind": pl.Categorical, "at": pl.Datetime("ns")})


def in_duckdb():
    rows = pa.Table.from_pylist(ROWS)
    columns = "id, kind::ENUM('x', 'y') AS kind, \"at\"::TIMESTAMP_NS AS \"at\", n, tags"
    return duckdb.from_arrow(rows).project(columns)


FORMS = {
    "large strings": lambda: in_pyarrow(pa.large_string()),
    "string views": lambda: in_pyarrow(pa.string_view()),
    "reader": lambda: in_pyarrow(pa.string()).to_reader(1),
    "pandas": in_pandas,
    "polars": in_polars,
    "lazy polars": lambda: in_polars().lazy(),
    "duckdb": in_duckdb,
}


@pytest.mark.parametrize("form", FORMS)
def test_everyday_types(form):
    parka.write("t", FORMS[form](), key="id", partition_by="kind", type="mor")
    table = parka.Table("t")
    for other in FORMS.values():
        assert table.upsert(other()).updated == 2
    assert sorted(table.read().to_pylist(), key=lambda row: row["n"]) == ROWS


def test_nanoseconds_are_not_lost_silently():
    frame = pd.DataFrame({"id": [1], "at": [pd.Timestamp("2026-03-01 12:00:00.000000001")]})
    with pytest.raises(parka.InvalidError, match=r"row 1, column at.* round_timestamps=True"):
        parka.write("t", frame, key="id")
    parka.write("t", frame, key="id", round_timestamps=True)
    assert parka.Table("t").read().to_pandas()["at"][0] == frame["at"][0].floor("us")


def test_a_named_index_is_a_column():
    parka.write("t", pd.DataFrame({"id": [1], "v": [2]}).set_index("id"), key="id")
    assert parka.Table("t").read().to_pylist() == [{"id": 1, "v": 2}]


def test_each_reads_parka_directly():
    row = {"id": 1, "day": date(2026, 3, 1), "at": NOON.replace(tzinfo=UTC), "sum": Decimal("1.50")}
    parka.write("t", [row], key="id")
    table = parka.Table("t")
    assert pa.table(table).to_pylist() == [row]
    assert pl.DataFrame(table.read()).to_dicts() == [row]
    assert table.read().to_pandas().to_dict("records") == [row]
    joined = duckdb.sql('SELECT a.day, b.sum FROM "table" a JOIN "table" b USING (id)')
    assert joined.fetchall() == [(row["day"], row["sum"])]


def test_a_write_takes_buffers_without_copying_them():
    """While parka holds a batch, pyarrow's memory stays allocated; afterwards it is given back."""
    before, held = pa.total_allocated_bytes(), []

    def batches():
        for start in range(0, 30_000, 10_000):
            held.append(pa.total_allocated_bytes() - before)
            yield pa.record_batch({"id": pa.array(range(start, start + 10_000))})

    schema = pa.schema({"id": pa.int64()})
    parka.write("t", pa.RecordBatchReader.from_batches(schema, batches()), key="id")
    assert held[2] >= 160_000
    assert pa.total_allocated_bytes() <= before


EXERCISE = """
import duckdb, pandas, parka, polars, pyarrow, pyarrow.parquet, ssl
frame = polars.DataFrame({"id": [1, 2], "fare": [1.5, 2.5]})
parka.write("t", frame, key="id")
table = parka.Table("t")
doubled = table.sql("SELECT id, fare * 2 AS fare FROM t").to_arrow()
pyarrow.parquet.write_table(doubled, "d.parquet")
table.upsert(duckdb.sql("FROM 'd.parquet'"))
assert duckdb.sql('SELECT sum(fare) FROM "table"').fetchall() == [(8.0,)]
assert "<html" in table.report()
for wrong in (lambda: table.sql("SELECT 'x' :: y"), lambda: pyarrow.array([1.5]).cast("int8")):
    try:
        wrong()
    except ValueError as error:
        print(error)
    else:
        raise AssertionError
"""
FIRST = {
    "parka": "import parka; parka.sql('SELECT 1')",
    "the others": "import duckdb, polars, pyarrow.parquet, pandas; duckdb.sql('SELECT 1').show()",
    # As Ray and PyTorch do, this offers the system's C++ runtime to all that is loaded later.
    "a global C++ runtime": "import ctypes; ctypes.CDLL('libstdc++.so.6', ctypes.RTLD_GLOBAL)",
}


@pytest.mark.parametrize("first", FIRST)
def test_import_order(first):
    subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", FIRST[first] + EXERCISE], check=True
    )
