"""Typed filters keep the rows that their text does."""

import operator
import pickle
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import reduce

import numpy as np
import pandas as pd
import parka
import pyarrow as pa
import pytest
from parka import col

NOON = datetime(2024, 1, 15, 12, tzinfo=UTC)
AWKWARD = "it's\0 ') OR true --"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rows = {
        "id": [0, 1, 2, 3],
        "n": [1, 2, 2**63 - 1, None],
        "x": [0.1, float("nan"), -0.0, None],
        "f": pa.array([0.1, 0.2, 2, None], pa.float32()),
        "fee": [Decimal("0.10"), Decimal("417.25"), Decimal("-0.05"), None],
        "memo": ["ok", AWKWARD, "é 5%", None],
        "raw": [b"\xff\x00", b"a", b"", None],
        "ok": [True, False, True, None],
        "day": [date(2024, 1, 15), date(1969, 12, 31), date(2024, 1, 16), None],
        "at": [NOON, NOON + timedelta(microseconds=1), datetime(1969, 1, 1, tzinfo=UTC), None],
        "t": [time(9, 30), time(9, 30, 0, 500), time(0), None],
        "s": [{"k": 1}, {"k": None}, {"k": 3}, None],
    }
    path = tmp_path_factory.mktemp("filters") / "t"
    parka.write(path, pa.table(rows), key="id")
    return parka.Table(path)


def ids(table, where):
    return "".join(sorted(str(row["id"]) for row in table.read(where=where).to_pylist()))


@pytest.mark.parametrize(
    ("typed", "text", "expected"),
    [
        (col("N") == 2, "n = 2", "1"),
        (col("n") != 2, "n <> 2", "02"),
        (col("n") < 1.5, "n < 1.5", "0"),
        (col("n") <= np.int8(2), "n <= 2", "01"),
        (col("n") > 2**63 - 2, "n > 9223372036854775806", "2"),
        (operator.le(2, col("n")), "2 <= n", "12"),
        (col("n") < 10**50, "n < 1e50", "012"),
        (col("n") == "2", "n = '2'", "1"),
        (col("n") > col("id"), "n > id", "012"),
        (col("n").between(1, 2), "n between 1 and 2", "01"),
        (col("n").isin(pa.array([1, None])), "n in (1, null)", "0"),
        (~col("n").isin([1, None]), "n not in (1, null)", ""),
        (col("n").isin([]), "false", ""),
        (~col("n").isin([]), "true", "0123"),
        (col("n").is_null() | (col("id") == 0), "n is null or id = 0", "03"),
        (~((col("n") == 1) & (col("id") == 0)), "not (n = 1 and id = 0)", "123"),
        (col("x") == float("nan"), "x = 'NaN'", "1"),
        (col("x") < float("inf"), "x < 'Infinity'", "02"),
        (col("f") == 0.1, "f = 0.1", "0"),
        (col("fee") == 0.1, "fee = 0.1", "0"),
        (col("fee") > Decimal("-0.051"), "fee > -0.051", "012"),
        (col("memo") == AWKWARD, "memo like 'it%'", "1"),
        (col("memo").like("_ 5!%", escape="!"), "memo like '_ 5!%' escape '!'", "2"),
        (col("raw") == b"\xff\x00", "raw > 'z'", "0"),
        (col("ok") == np.False_, "not ok", "1"),
        (col("day") == date(1969, 12, 31), "day = '1969-12-31'", "1"),
        (col("day") > NOON, "day > '2024-01-15 12:00:00'", "2"),
        (col("at") == datetime(2024, 1, 15, 12), "at = '2024-01-15 12:00:00'", "0"),
        (col("at") == NOON.astimezone(timezone(timedelta(hours=-13))), "id = 0", "0"),
        (col("at") >= pd.Timestamp(NOON) + pd.Timedelta(1), "id = 1", "1"),
        (col("at") != pd.NaT, "at <> null", ""),
        (col("n") != pd.NA, "n <> null", ""),
        (col("at") != np.datetime64("NaT", "s"), "at <> null", ""),
        (col("at") > np.datetime64("2024-01-15T12:00:00.000000999"), "id = 1", "1"),
        (operator.eq(np.datetime64("1969-12-31"), col("day")), "day = '1969-12-31'", "1"),
        (col("at").isin(np.array(["1969"], "datetime64[Y]")), "at = '1969-01-01'", "2"),
        (col("n").isin(pd.Series([1, None])), "n in (1, null)", "0"),
        (col("n").isin(pd.Series([2, None], dtype="Int64")), "n in (2, null)", "1"),
        (col("memo").isin(["ok", float("nan")]), "memo in ('ok', null)", "0"),
        (col("x").isin([float("nan")]), "x = 'NaN'", "1"),
        (col("at") < date(1970, 1, 1), "at < '1970-01-01'", "2"),
        (col("t") == time(9, 30, 0, 500), "t = '09:30:00.0005'", "1"),
        (col("s.k").is_null(), "s.k is null", "13"),
    ],
)
def test_a_filter_keeps_the_rows_of_its_text(table, typed, text, expected):
    assert ids(table, typed) == ids(table, text) == expected


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (col("nope") == 1, "no column nope"),
        (col("memo") == 7, "column memo"),
        (col("memo") == date(2024, 1, 15), "column memo"),
        (col("n") == "abc", "abc"),
        (col("n") == float("nan"), "column n"),
        (col("n") == NOON, "column n"),
        (col("at") > 2024, "column at"),
        (col("at") > time(9), "column at"),
        (col("t") > NOON, "column t"),
        (col("ok") == 1, "column ok"),
        (col("s") == 1, "IS NULL"),
        (reduce(lambda f, _: ~f, range(300), col("n") == 1), "deeper"),
    ],
)
def test_what_does_not_fit_is_refused(table, typed, message):
    with pytest.raises(parka.InvalidError, match=message):
        table.read(where=typed)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda _: (col("n") > 1) and (col("n") < 3),
        lambda _: 1 < col("n") < 3,
        lambda _: (col("n") > 1) & col("ok"),
        lambda _: col("n") == [1],
        lambda _: col("n") == np.timedelta64(1, "ns"),
        lambda _: col("memo").isin("ok"),
        lambda _: col("t") == time(9, tzinfo=UTC),
        lambda table: table.read(where=col("ok")),
    ],
)
def test_mistakes_are_type_errors(table, mistake):
    with pytest.raises(TypeError):
        mistake(table)


def test_a_value_that_no_filter_takes_is_named_with_its_column():
    with pytest.raises(TypeError, match=r"column n: .* list \[1\]; for several values use isin"):
        _ = col("n") == [1]
    with pytest.raises(TypeError, match="column n: isin takes a list of values, not 1"):
        col("n").isin(1)


def test_a_search_takes_a_filter():
    parka.sql(
        "CREATE TABLE t (id INT, v VECTOR(2)) USING hudi LOCATION 't';"
        "INSERT INTO t VALUES (1, array(1.0F, 0.0F)), (2, array(0.0F, 1.0F))"
    )
    assert parka.Table("t").search([1, 0], where=col("id") > 1).to_arrow()["id"].to_pylist() == [2]


def test_a_long_chain_stays_shallow_and_pickles(table):
    chain = reduce(operator.or_, (col("n") == n for n in range(2, 2000)))
    assert ids(table, pickle.loads(pickle.dumps(chain))) == "1"


@pytest.mark.parametrize("tenth", [np.float32(0.1), pa.scalar(0.1, pa.float32())])
def test_a_32_bit_float_stands_for_its_own_shortest_digits(tenth):
    parka.write("t", [{"id": 1, "m": Decimal("0.10"), "d": 0.1}], key="id")
    where = (col("m") == tenth) & (col("d") == tenth)
    assert len(parka.Table("t").read(where=where).to_pylist()) == 1
