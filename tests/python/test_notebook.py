"""Lazy frames and datasets, showing rows, and changing them without SQL."""

import math
import operator
import random
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import parka
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

VALUES = {
    "whole": [-1, 0, 7, 2**40],
    "real": [-0.0, 0.0, 1.5, math.nan, math.inf],
    "text": ["", "a", "A", "é", "a'b"],
    "day": [date(1999, 12, 31), date(2024, 2, 29)],
    "moment": [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, 0, 0, 0, 1, tzinfo=UTC)],
    "price": [Decimal("-1.50"), Decimal("2.00")],
    "flag": [True, False],
}
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.fixture
def months():
    rows = [{"id": n, "month": f"2024-0{n % 3 + 1}", "fare": n / 2} for n in range(9)]
    parka.write("months", rows, key="id", partition_by="month")
    return parka.Table("months")


def ids(rows):
    return sorted(pa.table(rows)["id"].to_pylist())


def random_predicate(dice, depth):
    """The same in Polars and in pyarrow."""
    if depth > 0 and dice.random() < 0.7:
        a, b = random_predicate(dice, depth - 1), random_predicate(dice, depth - 1)
        join = dice.choice([operator.and_, operator.or_, lambda one, _: ~one])
        return join(a[0], b[0]), join(a[1], b[1])
    name = dice.choice(list(VALUES))
    left, right, value = pl.col(name), pc.field(name), dice.choice(VALUES[name])
    form = dice.randrange(5)
    if form == 0:
        return left.is_null(), right.is_null()
    if form == 1:
        listed = [value, dice.choice([*VALUES[name], None])]
        return left.is_in(listed, nulls_equal=dice.random() < 0.5), right.isin(listed)
    if form == 2:
        return pl.col("id") % 2 == 0, pc.field("id") * 2 > 30
    compare = dice.choice(COMPARISONS)
    return compare(left, value), compare(right, value)


def test_other_libraries_get_what_they_would_from_all_rows():
    dice = random.Random(1)
    rows = [
        {"id": n} | {name: dice.choice([*values, None]) for name, values in VALUES.items()}
        for n in range(60)
    ]
    parka.write("t", rows, key="id", type="mor")
    table = parka.Table("t")
    whole, frame = table.read().to_arrow(), table.read().to_polars()
    lazy, dataset = table.scan_polars(), table.to_dataset()
    for _ in range(150):
        in_polars, in_arrow = random_predicate(dice, 2)
        assert ids(lazy.filter(in_polars).select("id").collect()) == ids(frame.filter(in_polars))
        assert ids(dataset.to_table(["id"], in_arrow)) == ids(whole.filter(in_arrow)), in_arrow


def test_their_filters_skip_files(months):
    lazy, dataset = months.scan_polars(), months.to_dataset()
    for path in Path("months").glob("*2024-0[23]/*.parquet"):
        path.write_bytes(b"?" * path.stat().st_size)
    assert ids(lazy.filter(pl.col("month") == "2024-01", pl.col("id") % 2 == 0).collect()) == [0, 6]
    assert ids(dataset.to_table(filter=pc.field("month").isin(["2024-01"]))) == [0, 3, 6]
    assert dataset.filter(pc.field("month") < "2024-02").count_rows() == 3
    query = "SELECT sum(fare) FROM dataset WHERE month = '2024-01'"
    assert duckdb.sql(query).fetchall() == [(4.5,)]
    with pytest.raises(Exception, match="2024-02"):
        lazy.collect()


def test_lazy_rows_stay_those_of_their_time(months):
    lazy, dataset = months.scan_polars(), months.to_dataset(where="id > 0")
    months.delete(where="id > 3")
    assert lazy.select(pl.len()).collect().item() == 9
    assert lazy.head(3).filter(pl.col("id") > 0).collect().height == 2
    assert dataset.count_rows() == 8
    assert (
        dataset.to_table({"twice": pc.field("id") * 2}, pc.field(0) > 7)["twice"][0].as_py() == 16
    )
    assert dataset.sort_by("id").to_table()["id"].to_pylist() == list(range(1, 9))
    assert ids(dataset.filter(pc.field("id") > 6).sort_by("id").to_table()) == [7, 8]


def test_head_count_and_limit(months):
    assert months.count() == 9
    assert months.count(where=parka.col("fare") >= 2) == 5
    assert [months.read(limit=n).count() for n in (0, 4, 99)] == [0, 4, 9]
    assert months.head(2).to_pylist() == months.read().to_pylist()[:2]
    with pytest.raises(parka.InvalidError, match="negative"):
        months.read(limit=-1)


def test_a_result_can_be_read_again_and_after_the_next_statement():
    session = parka.SqlSession(None)
    few, many = session.execute("SELECT 1 AS id"), session.execute("SELECT * FROM range(3000000)")
    assert many.head(1).to_pylist() == [{"id": 0}]
    session.execute("SELECT 2")
    assert few.to_pylist() == few.to_pylist() == [{"id": 1}]
    for _ in range(2):
        assert pc.sum(many.to_arrow()["id"]).as_py() == 2999999 * 3000000 // 2


def test_tables_and_results_show_themselves():
    parka.write("t", [{"id": n, "note": "<b>\n" if n else None} for n in range(12)], key="id")
    table = parka.Table("t")
    assert repr(table.sql("SELECT id, note FROM t WHERE id < 2 ORDER BY id")).splitlines() == [
        *("SELECT", "id     note", "int64  string", "-----  ------"),
        *("0      null", "1      <b>\\n", "(2 rows)"),
    ]
    assert repr(table).endswith("(first 10 rows)")
    assert "<td>&lt;b&gt;\\n</td>" in table._repr_html_()
    Path("t/.hoodie/hoodie.properties").unlink()
    assert "cannot be read" in repr(table)


def test_delete_and_update_where(months):
    assert months.delete(where=parka.col("month") != "2024-01").deleted == 6
    assert months.update({"fare": parka.expr("fare + 1")}, where="id >= 3").updated == 2
    assert months.update({"fare": 0.1}, where=parka.col("id") == 6).updated == 1
    assert sorted(row["fare"] for row in months.read().to_pylist()) == [0, 0.1, 2.5]
    assert months.delete(where="id > 99").deleted == 0
    for wrong in ({}, {"where": " "}, {"where": "nothing = 1"}):
        with pytest.raises(parka.InvalidError):
            months.delete(**wrong)
    assert months.count() == 3


def test_a_value_stays_a_value():
    parka.write("t", [{"id": 1, "note": "", "at": datetime(2020, 1, 1, tzinfo=UTC)}], key="id")
    new = {"note": "'); DROP TABLE t; -- ${x} {}", "at": datetime(2024, 5, 6, 7, tzinfo=UTC)}
    parka.Table("t").update(new)
    assert parka.Table("t").read().to_pylist() == [{"id": 1, **new}]


def test_merge(months):
    source = [
        {"id": n, "month": f"2024-0{n % 3 + 1}", "fare": fare}
        for n, fare in ((0, 9.0), (1, -1.0), (20, 2.0))
    ]
    merge = months.merge(source).when_matched_delete(where="source.fare < 0")
    merge = merge.when_matched_update({"fare": parka.col("source.fare")}).when_not_matched_insert()
    merge = merge.when_not_matched_by_source_update({"fare": 0.5}, where="target.id = 2")
    result = merge.when_not_matched_by_source_delete().execute()
    assert (result.inserted, result.updated, result.deleted) == (1, 2, 7)
    assert {row["id"]: row["fare"] for row in months.read().to_pylist()} == {0: 9, 2: 0.5, 20: 2}
    with pytest.raises(parka.InvalidError, match="needs a clause"):
        months.merge(source).execute()


def test_messages_use_the_words_of_python_and_sql(months):
    Path("d.csv").write_text("id,day\n1,01/02/2024\n")
    with pytest.raises(parka.InvalidError, match='pass date_order="dmy" if'):
        parka.write("t", "d.csv", key="id")
    with pytest.raises(parka.ParkaError, match=r"table\.indexes\(\) lists"):
        months.drop_index("none")
    with pytest.raises(parka.InvalidError, match="pass the option dateOrder 'dmy'"):
        parka.sql("SELECT * FROM csv.`d.csv`").to_pylist()
    view = "CREATE TEMPORARY VIEW d USING csv OPTIONS (path 'd.csv', dateOrder 'dmy')"
    assert parka.sql(f"{view}; SELECT day FROM d").to_pylist() == [{"day": date(2024, 2, 1)}]


def test_each_call_takes_the_keywords_that_its_messages_name():
    Path("in").mkdir()
    Path("in/a.csv").write_bytes(b"id,name\n1,Jos\xe9\n")
    for call, uri in ((parka.Table.create, "made"), (parka.ingest, "fed")):
        with pytest.raises(parka.InvalidError, match="with encoding=, such as"):
            call(uri, "in", key="id")
        call(uri, "in", key="id", encoding="windows-1252")
        assert parka.Table(uri).schema().names == ["id", "name"]
    assert parka.Table("fed").read().to_pylist() == [{"id": 1, "name": "José"}]
    with pytest.raises(parka.NotFoundError, match=r"table\.timeline\(archived=True\) lists"):
        parka.Table("fed").show("20200101000000000")
