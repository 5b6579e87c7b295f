"""A value is stored as it was meant, or refused."""

import io
import json
import os
import pty
import struct
import uuid
from datetime import UTC, date, datetime

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

BIG = 2**53 + 1
INGEST = ("ingest", "t", "--source", "in")


@pytest.fixture(params=["cow", "mor"])
def kind(request):
    return request.param


@pytest.fixture
def put(parka, kind):
    """Upserts text or an Arrow table into the table t, whose key is id."""

    def upsert(rows, *words, code=0):
        name = "in.parquet" if isinstance(rows, pa.Table) else "in.txt"
        if isinstance(rows, pa.Table):
            pq.write_table(rows, parka.folder / name)
        else:
            parka.file(name, rows)
        return parka("upsert", "t", name, "--key", "id", "--type", kind, *words, code=code)

    return upsert


def parquet(columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


def record(name, *fields):
    return {"type": "record", "name": name, "fields": list(fields)}


def field(name, kind, **more):
    return {"name": name, "type": kind, **more}


def avro(schema, rows, **options):
    out = io.BytesIO()
    fastavro.writer(out, schema, rows, **options)
    return out.getvalue()


def avsc(parka, schema):
    return parka.file("s.avsc", json.dumps(schema))


def test_a_padded_number_needs_a_declared_type(parka, put):
    put("id,zip\n870,10115\n")
    for row in ("0870,1", "1,01067", "1,+49", "87E1,1"):
        assert "--column-type" in put(f"id,zip\n{row}\n", code=1)
    assert "cast the column" in put(pa.table({"id": ["0870"], "zip": [1]}), code=1)
    assert parka.rows("t") == [{"id": 870, "zip": 10115}]
    put("id,zip\n1,01067\n", "--column-type", "zip=long")
    assert parka.rows("t")[0] == {"id": 1, "zip": 1067}


def test_a_table_made_from_a_schema_has_declared_types(parka):
    parka("create", "t", "--key", "id", "--schema", avsc(parka, record("r", field("id", "long"))))
    parka("upsert", "t", parka.file("a.csv", "id\n007\n"))
    parka("upsert", "t", parka.file("a.csv", "id,zip\n8,10115\n"), "--evolve")
    assert "column zip" in parka("upsert", "t", parka.file("a.csv", "id,zip\n8,01067\n"), code=1)
    assert parka.rows("t") == [{"id": 7, "zip": None}, {"id": 8, "zip": 10115}]


def test_no_promotion_rounds_a_stored_value(parka, put):
    put(f'{{"id":1,"v":{BIG},"s":{{"n":[{BIG}]}},"small":5}}')
    for name, row in (("v", '"v":1.5,"s":null'), ("s.n.element", '"v":1,"s":{"n":[1.5]}')):
        told = put(f'{{"id":2,{row},"small":1}}', "--evolve", code=1)
        assert f"column {name}" in told and f'round the stored "{BIG}"' in told
    told = put(
        '{"id":2,"v":1.5,"s":null,"small":0.5}', "--evolve", "--column-type", "v=decimal(20,1)"
    )
    assert "promotes column small from long to double" in told
    assert parka.rows("t") == [
        {"id": 1, "v": f"{BIG}.0", "s": {"n": [BIG]}, "small": 5.0},
        {"id": 2, "v": "1.5", "s": None, "small": 0.5},
    ]


def test_ingest_changes_types_only_without_loss(parka, inbox, kind):
    inbox("a.csv", f"id,big,small\n1,{BIG},1\n")
    parka(*INGEST, "--key", "id", "--type", kind)
    inbox("b.csv", "id,big,small,note\n2,2,2.5,x\n")
    told = parka(*INGEST)
    assert "promotes column small from long to double" in told and "adds column note" in told
    inbox("c.csv", "id,big,small,note\n3,1.5,3,\n4,4,4,\n")
    assert "row 2, column big" in parka(*INGEST, code=1)
    parka(*INGEST, "--error-table", "bad")
    inbox(
        "d.parquet",
        parquet({"id": [5, 6], "big": [5, 6], "small": ["n/a", "6.5"], "note": ["", ""]}),
    )
    parka(*INGEST, "--error-table", "bad")
    rows = [
        (row["id"], row["big"], row["small"])
        for row in parka.rows("t", "--columns", "id,big,small")
    ]
    assert sorted(rows) == [(1, BIG, 1.0), (2, 2, 2.5), (4, 4, 4.0), (6, 6, 6.5)]
    assert len(parka.rows("bad")) == 2


def test_a_column_of_nulls_takes_the_type_of_its_first_value(parka, inbox, kind):
    inbox("a.json", [{"id": 1, "items": [], "tip": None, "s": {"a": 1, "b": None}, "code": None}])
    parka(*INGEST, "--key", "id", "--type", kind)
    inbox("b.json", [{"id": 1, "s": {"a": 2}, "items": [], "code": "x"}])
    parka(*INGEST)
    inbox("c.json", [{"id": 2, "items": [{"n": 2}], "tip": 5, "s": {"b": True}, "code": 7}])
    assert "gives column tip the type long" in parka(*INGEST)
    expected = [
        {"id": 2, "items": [{"n": 2}], "tip": 5, "s": {"a": None, "b": True}, "code": "7"},
        {"id": 1, "items": [], "tip": None, "s": {"a": 2, "b": None}, "code": "x"},
    ]
    assert parka.rows("t") == parka.rows("t", "--since", "earliest") == expected
    assert parka.rows("t", "--where", "tip = 5") == expected[:1]
    parka("verify", "t")


def test_null_strings_give_no_type_but_a_declared_one_stays(parka, put):
    put("id,a,b\n1,,\n", "--column-type", "b=string")
    parka("read", "t", "-o", "out.parquet")
    parka("upsert", "t", "out.parquet")
    parka("sql", "-e", "UPDATE t SET b = NULL")
    put("id,a,b\n2,1.50,1.50\n")
    assert parka.rows("t")[0] == {"id": 2, "a": 1.5, "b": "1.50"}


@pytest.mark.parametrize(
    "value", ["31/01/2024", "9", "1.5", "Jan 31, 2024", "1/5/24", "2024-01-31T09:30:00+02:00"]
)
def test_text_that_sorts_wrongly_orders_no_new_table(parka, value):
    pq.write_table(pa.table({"id": [1], "at": [value]}), parka.folder / "a.parquet")
    told = parka("upsert", "t", "a.parquet", "--key", "id", "--order-by", "at", code=1)
    assert "column at orders rows" in told and not (parka.folder / "t").exists()


def test_the_newer_row_wins_once_the_ordering_column_has_a_type(parka, put):
    flags = ("--order-by", "at", "--column-type", "at=date", "--date-order", "dmy")
    assert "--column-type" in put('{"id":1,"at":"31/01/2024"}', "--order-by", "at", code=1)
    put('{"id":1,"at":"31/01/2024"}', *flags)
    put('{"id":1,"at":"03/02/2024"}', *flags)
    for evolve in ((), ("--evolve",)):
        told = put(pa.table({"id": [1], "at": ["soon"]}), *evolve, code=1)
        assert "orders rows" in told and "--evolve" not in told
    assert parka.rows("t") == [{"id": 1, "at": "2024-02-03"}]


def test_one_key_has_one_row_however_it_is_spelled(parka, put):
    assert "--column-type id=string" in put("id,v\n1.5,a\n2.5,b\n", code=1)
    put("id,v\n1.0,a\n2.0,b\n")
    put("id,v\n1,c\n")
    put(pa.table({"id": [2.0], "v": ["d"]}), "--evolve")
    assert parka.rows("t") == [{"id": 1, "v": "c"}, {"id": 2, "v": "d"}]


@pytest.mark.parametrize("index", ["SIMPLE", "GLOBAL_SIMPLE", "RECORD_INDEX"])
def test_a_column_that_an_upsert_lacks_keeps_its_values(parka, put, index):
    shape = ("--partition-by", "p", "-c", f"hoodie.index.type={index}")
    moves = ("-c", "hoodie.record.index.update.partition.path=true")
    stored = [{"id": n, "p": "x", "a": 1, "b": f"keep{n}", "s": {"c": 1, "d": n}} for n in (1, 2)]
    put(pa.Table.from_pylist(stored), *shape, *moves)
    to = "x" if index == "SIMPLE" else "y"
    rows = pa.table({"id": [1, 2, 3], "p": ["x", to, "x"], "a": [2] * 3, "s": [{"c": 2}] * 3})
    assert "--evolve" in put(rows, code=1)
    put(rows, "--evolve", *moves)
    assert [(row["id"], row["p"], row["b"], row["s"]) for row in parka.rows("t")] == [
        (1, "x", "keep1", {"c": 2, "d": 1}),
        (2, to, "keep2", {"c": 2, "d": 2}),
        (3, "x", None, {"c": 2, "d": None}),
    ]
    put("id,p\n1,x\n", "--evolve", "-c", "hoodie.write.set.null.for.missing.columns=true")
    assert parka.rows("t", "--where", "id = 1")[0]["b"] is None


def test_a_file_that_lacks_a_column_of_the_next_nulls_nothing(parka, put):
    put("id,a,b\n1,1,keep\n")
    files = parka.file("a.csv", "id,a\n1,2\n"), parka.file("b.csv", "id,a,b\n2,2,x\n")
    assert "one by one" in parka("upsert", "t", *files, "--evolve", code=1)


def test_uuids_are_text(parka, put):
    one = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
    ids = pa.array([one.bytes], pa.uuid())
    rows = pa.table({"id": ids, "more": pa.ListArray.from_arrays([0, 1], ids)})
    put(rows)
    pq.write_table(rows, parka.folder / "bare.parquet", store_schema=False)
    parka("upsert", "t", "bare.parquet")
    fixed = {"type": "fixed", "name": "u", "size": 16, "logicalType": "uuid"}
    schema = record("r", field("id", fixed), field("more", {"type": "array", "items": "u"}))
    (parka.folder / "a.avro").write_bytes(avro(schema, [{"id": one.bytes, "more": [one.bytes]}]))
    parka("upsert", "t", "a.avro")
    assert parka.rows("t") == [{"id": str(one), "more": [str(one)]}]


def test_other_logical_types_are_refused_by_name(parka):
    duration = {"type": "fixed", "name": "d", "size": 12, "logicalType": "duration"}
    schema = record("r", field("id", "int"), field("d", duration))
    (parka.folder / "a.avro").write_bytes(avro(schema, [{"id": 1, "d": bytes(12)}]))
    assert "duration" in parka("insert", "t", "a.avro", code=1)
    assert "duration" in parka("create", "t", "--schema", avsc(parka, schema), code=1)
    period = pa.field("p", pa.int64(), metadata={"ARROW:extension:name": "pandas.period"})
    pq.write_table(pa.table([[648]], pa.schema([period])), parka.folder / "a.parquet")
    assert "pandas.period" in parka("insert", "t", "a.parquet", code=1)


def test_int96_reads_as_spark_wrote_it(parka):
    def write(nanos, day):
        epoch = datetime(1970, 1, 1, tzinfo=UTC)
        rows = pa.table({"at": [None, [None, epoch]]})
        plain = {"use_dictionary": False, "compression": "none", "write_statistics": False}
        out = io.BytesIO()
        pq.write_table(rows, out, use_deprecated_int96_timestamps=True, store_schema=False, **plain)
        old, new = struct.pack("<qi", 0, 2440588), struct.pack("<qi", nanos, day)
        (parka.folder / "a.parquet").write_bytes(out.getvalue().replace(old, new))

    write(1, 2440588)
    assert "row 2, column element" in parka("insert", "t", "a.parquet", code=1)
    # Spark's sum of the year 290000 and the Julian epoch wraps around.
    days, micros = divmod(2**64 - 9089380393200000000 - 2440588 * 86_400_000_000, 86_400_000_000)
    write(-micros * 1000, -days)
    parka("insert", "t", "a.parquet")
    assert parka.rows("t")[0] == {"at": [None, "+290000-12-30T23:00:00.000000"]}


def test_avro_files_follow_schema_resolution(parka, inbox):
    suit = {"type": "enum", "name": "suit", "symbols": ["A", "B"]}
    writer = record(
        "r",
        field("id", ["null", "int", "long"]),
        field("old", "string"),
        field("inner", record("i", field("was", ["float", "double"]), field("e", suit))),
        field("junk", ["int", "string"]),
    )
    known = suit | {"symbols": ["A", "OTHER"], "default": "OTHER"}
    reader = record(
        "r",
        field("id", ["null", "int", "long"]),
        field("new", "string", aliases=["old"]),
        field("inner", record("i", field("now", "double", aliases=["was"]), field("e", known))),
        field("n", "int", default=7),
    )
    rows = [{"id": n, "old": "x", "inner": {"was": 0.5, "e": "B"}, "junk": "j"} for n in (1, BIG)]
    inbox("a.avro", avro(writer, rows, codec="xz"))
    assert "column junk" in parka(*INGEST, "--key", "id", code=1)
    parka(*INGEST, "--key", "id", "--schema", avsc(parka, reader))
    assert parka.rows("t") == [
        {"id": n, "new": "x", "inner": {"now": 0.5, "e": "OTHER"}, "n": 7} for n in (1, BIG)
    ]
    odd = parka.file("a.json", '{"id":2,"new":"","inner":{"now":1,"e":"C"},"n":1}')
    assert "not a symbol" in parka("upsert", "t", odd, code=1)


def test_avro_files_in_sparks_old_calendar(parka):
    schema = record("r", field("day", {"type": "int", "logicalType": "date"}))
    legacy = {"org.apache.spark.version": "3.5.0", "org.apache.spark.legacyDateTime": ""}
    (parka.folder / "a.avro").write_bytes(avro(schema, [{"day": -719164}], metadata=legacy))
    parka("insert", "t", "a.avro")
    assert parka.rows("t") == [{"day": date.min.isoformat()}]


def test_a_spreadsheets_habits(parka, put):
    rows = 'id,amount,qty\n1,"1,234.5","1,200"\n'
    assert "row of totals" in put(rows + "Total,,1200\n", code=1)
    assert "--null-value 'NA'" in put(rows + "2,NA,5\n", code=1)
    put(rows + "2,NA,5\n", "--null-value", "NA")
    assert parka.rows("t") == [
        {"id": 1, "amount": 1234.5, "qty": 1200},
        {"id": 2, "amount": None, "qty": 5},
    ]


def test_ingest_takes_the_flags_that_its_errors_name(parka, inbox):
    inbox("a.csv", 'id,day,n,zip\n1,01/02/2024,"1,5",7\n2,NA,NA,NA\n')
    flags = ("--date-order", "dmy", "--decimal-mark", ",", "--null-value", "NA")
    parka(*INGEST, "--key", "id", *flags, "--column-type", "zip=string")
    assert parka.rows("t")[0] == {"id": 1, "day": "2024-02-01", "n": 1.5, "zip": "7"}


def test_csv_output_guards_formulas(parka):
    texts = ["=1+1", "@SUM(A1)", "'=x", "-5", "+a|b", "'tis", "@home"]
    pq.write_table(pa.table({"id": range(7), "v": texts}), parka.folder / "a.parquet")
    parka("upsert", "t", "a.parquet", "--key", "id")
    for flags in ((), ("--exact-text",)):
        text = parka("read", "t", "--format", "csv", *flags)
        cells = [line[2:] for line in sorted(text.splitlines()[1:])]
        guarded = ["'=1+1", "'@SUM(A1)", "''=x", "-5", "'+a|b", "'tis", "@home"]
        assert cells == (texts if flags else guarded)
        parka("upsert", "t", parka.file("out.csv", text), *flags)
        assert [row["v"] for row in parka.rows("t")] == texts


def test_no_text_drives_the_terminal(parka):
    odd = "a\u009b\u202eb"
    parka(
        "upsert", "t", parka.file("a.csv", f"id,p\n1,{odd}\n"), "--key", "id", "--partition-by", "p"
    )
    formats = [("read", "t", "--format", name) for name in ("table", "csv", "jsonl")]
    for words in (*formats, ("files", "t"), ("files", "t", "--json"), ("read", odd), (odd,)):
        ours, theirs = pty.openpty()
        process = parka.start(*words, stdout=theirs, stderr=theirs)
        os.close(theirs)
        process.wait()
        shown = os.read(ours, 1 << 16).decode()
        os.close(ours)
        assert "a\\u009b\\u202eb" in shown and odd not in shown, words


def sql(parka, script, code=0):
    declare = f"CREATE TABLE IF NOT EXISTS t USING hudi LOCATION '{parka.folder}/t'"
    return parka("sql", "--warehouse", "lake", "-e", f"{declare}; {script}", code=code)


@pytest.mark.parametrize("flags", [(), ("--evolve",)])
def test_files_of_other_formats_or_structs_null_nothing(parka, put, flags):
    put("id,a,b\n1,1,keep\n")
    short = parka.file("a.csv", "id,a\n1,2\n"), parka.file("a.json", '{"id":1,"a":2}')
    whole = parka.file("b.json", '{"id":2,"a":2,"b":"x"}'), parka.file("b.csv", "id,a,b\n2,2,x\n")
    for files in zip(short, whole, strict=True):
        assert "lacks the column b" in parka("upsert", "t", *files, *flags, code=1)
    parka("upsert", "t", *whole, *flags)
    assert [row["b"] for row in parka.rows("t")] == ["keep", "x"]
    (parka.folder / "a.parquet").write_bytes(parquet({"id": [1], "s": [{"a": 2}]}))
    (parka.folder / "b.parquet").write_bytes(parquet({"id": [1], "s": [{"a": 1, "b": "keep"}]}))
    parka("upsert", "u", "b.parquet", "--key", "id")
    assert "column s.b" in parka("upsert", "u", "b.parquet", "a.parquet", *flags, code=1)
    assert parka.rows("u") == [{"id": 1, "s": {"a": 1, "b": "keep"}}]


def test_sql_makes_a_number_of_a_code_only_by_cast(parka, put):
    put('{"id":870,"zip":10115,"s":{"l":[1]}}')
    parka.file("b.csv", "id,zip\n0870,01067\n")
    parka.file("c.csv", "id,zip\n870,01067\n")
    merge = "MERGE INTO t USING csv.`{}` s ON t.id = s.id WHEN MATCHED THEN {}".format
    for statement in (
        merge("b.csv", "UPDATE SET *"),
        merge("b.csv", "DELETE"),
        merge("c.csv", "UPDATE SET zip = s.zip"),
        "UPDATE t SET zip = '0123'",
        "UPDATE t SET zip = '+123'",
        "UPDATE t SET s = named_struct('l', array('007'))",
    ):
        assert "leading zero" in sql(parka, statement, code=1)
    sql(parka, "UPDATE t SET zip = '123', s.l = array('0')")
    assert parka.rows("t") == [{"id": 870, "zip": 123, "s": {"l": [0]}}]
    sql(parka, merge("c.csv", "UPDATE SET zip = CAST(s.zip AS long)"))
    assert parka.rows("t")[0]["zip"] == 1067


@pytest.mark.parametrize("cell", ["1.10", "12345678.90", "31/01/2024"])
def test_sql_respells_no_cell_for_a_string_column(parka, put, inbox, cell):
    put("id,v\n1,text\n")
    inbox("a.csv", f"id,v\n2,{cell}\n")
    merge = "MERGE INTO t USING {} s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *".format
    for statement in ("INSERT INTO t SELECT * FROM csv.`in/a.csv`", merge("csv.`in/a.csv`")):
        assert "inferSchema" in sql(parka, statement, code=1)
    view = "CREATE TEMPORARY VIEW a USING csv OPTIONS (path 'in/a.csv', inferSchema 'false')"
    sql(parka, f"{view}; {merge('a')}")
    parka.file("same.csv", "id,v\n3,2024-01-31\n4,\n")
    sql(parka, "INSERT INTO t SELECT * FROM csv.`same.csv`")
    feed = (*INGEST, "--sql", "select id + 3 as id, v from <SRC>")
    assert "--column-type v=string" in parka(*feed, code=1)
    parka(*feed, "--column-type", "v=string")
    assert [row["v"] for row in parka.rows("t")] == ["text", cell, "2024-01-31", None, cell]


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        ("v", None),
        ("coalesce(v, 0)", None),
        ("upper(trim(v))", None),
        ("concat('v', v)", None),
        ("CASE WHEN id > 0 THEN v END", None),
        ("max(v) OVER ()", None),
        ("array(v)[0]", None),
        ("transform(filter(array(v), x -> x > 0), x -> concat(x, ''))[0]", None),
        ("(SELECT min(v) FROM {0})", None),
        ("0 AS v FROM {0} UNION ALL SELECT id + 1, v", None),
        ("CAST(v AS STRING)", "1.1"),
        ("if(v > 1, 'large', 'small')", "large"),
        ("format_number(v, 3)", "1.100"),
    ],
)
@pytest.mark.parametrize("way", ["sql", "ingest"])
def test_no_expression_respells_a_cell(parka, put, inbox, way, value, stored):
    put("id,v\n1,text\n")
    inbox("a.csv", "id,v\n2,1.10\n")
    query = f"SELECT id, {value} AS v FROM {{0}}"
    if way == "sql":
        told = sql(parka, "INSERT INTO t " + query.format("csv.`in/a.csv`"), code=int(not stored))
    else:
        told = parka(*INGEST, "--sql", query.format("<SRC>"), code=int(not stored))
    assert stored or "CAST it to STRING" in told
    assert [row["v"] for row in parka.rows("t")] == ["text", stored][: 1 + bool(stored)]


def test_a_table_from_a_query_respells_no_cell(parka, inbox):
    inbox("a.csv", "id,v\n2,1.10\n")
    create = "CREATE TABLE made USING hudi AS SELECT id, {} AS v FROM csv.`in/a.csv`"
    assert "CAST it to STRING" in parka("sql", "-e", create.format("concat(v, 'x')"), code=1)
    parka("sql", "-e", create.format("v"))
    assert [row["v"] for row in parka.rows("made")] == [1.1]


def test_nulls_get_no_type_from_a_transformer(parka, inbox, kind):
    feed = (*INGEST, "--key", "id", "--type", kind, "--sql", "select * from <SRC>")
    inbox("a.json", [{"id": 1, "a": None, "b": None, "c": [], "d": {"e": None}}])
    parka(*feed)
    row = {"id": 2, "a": "x", "b": {"n": 1}, "c": ["y"], "d": {"e": "z"}}
    inbox("b.json", [row])
    parka(*feed)
    assert row in parka.rows("t")


def test_sql_gives_a_column_of_nulls_the_type_of_its_first_value(parka, put):
    put(
        "".join(
            json.dumps({"id": n, "a": None, "b": None, "c": None, "s": {"f": None}}) + "\n"
            for n in (1, 2)
        )
    )
    assert "only been null" in sql(parka, "UPDATE t SET s.f = 1", code=1)
    sql(
        parka,
        """MERGE INTO t USING (SELECT 1 AS id, 10 AS a) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET a = s.a WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);
        UPDATE t SET b = 1.5 WHERE id = 2; INSERT INTO t (id, c) VALUES (3, true)""",
    )
    assert [(row["a"], row["b"], row["c"]) for row in parka.rows("t")] == [
        (10, None, None),
        (None, 1.5, None),
        (None, None, True),
    ]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        *[
            ([value], 1)
            for value in (
                "Jan-2024",
                "March 2024",
                "Q4-2024",
                "4Q24",
                "W05 2024",
                "v9",
                "1.9.0",
                "V1.2",
            )
        ],
        (["batch9", "batch10"], 1),
        (["2024-01-31T10:00:00.5", "2024-01-31T10:00:00.25"], 0),
        (["12abc34d-4455-6677-8899-aabbccddeeff", "dec20241", "12e45678", "feb2024a"], 0),
        (["v009", "v010", "A100", "B200", "bin-000012", "marker", "2024-Q4", "q1"], 0),
    ],
)
def test_months_and_versions_order_no_new_table(parka, values, code):
    (parka.folder / "a.parquet").write_bytes(parquet({"id": [1] * len(values), "at": values}))
    told = parka("upsert", "t", "a.parquet", "--key", "id", "--order-by", "at", code=code)
    assert ("column at orders rows" in told) == (code == 1) != (parka.folder / "t").exists()


@pytest.mark.parametrize(
    ("stored", "later", "code"),
    [
        ("batch9", "batch10", 1),
        ("s9e10", "s10e1", 1),
        ("0999", "10000", 1),
        ("2024-01-31 10:00:00", "2024-01-31T09:00:00", 1),
        ("2024-01-31T10:00:00Z", "2024-01-31T10:00:00.5Z", 1),
        ("2024-01-31", "31/01/2025", 1),
        ("099", "100", 0),
        ("batch8", "batch9", 0),
        ("2024-01-31 10:00:00", "2024-01-31 10:00:00.5", 0),
    ],
)
def test_later_text_must_sort_beside_the_stored(parka, kind, stored, later, code):
    def upsert(value, *words, code=0):
        (parka.folder / "a.parquet").write_bytes(parquet({"id": [1], "at": [value]}))
        return parka("upsert", "t", "a.parquet", *words, code=code)

    upsert(stored, "--key", "id", "--order-by", "at", "--type", kind)
    assert ("column at orders rows" in upsert(later, code=code)) == bool(code)
    assert parka.rows("t")[0]["at"] == (stored if code else later)
    upsert(later, "-cparka.types.declared=true")
    assert parka.rows("t")[0]["at"] == max(stored, later)


def test_the_files_of_one_write_must_sort_together(parka):
    for name, value in (("a", "batch9"), ("b", "batch10")):
        (parka.folder / f"{name}.parquet").write_bytes(parquet({"id": [1], "at": [value]}))
    told = parka("upsert", "t", "a.parquet", "b.parquet", "--key", "id", "--order-by", "at", code=1)
    assert "batch9" in told
    assert "batch10" in told


@pytest.mark.parametrize("form", ["csv", "parquet", "int96"])
def test_nanoseconds_are_rounded_down_when_asked(parka, form):
    parka("upsert", "t", parka.file("a.csv", "id,at\n1,2020-01-01T00:00:00Z\n"), "--key", "id")
    path = parka.file("b.csv", "id,at\n1,1969-12-31T23:59:59.999999999Z\n")
    if form != "csv":
        path = parka.folder / "b.parquet"
        rows = pa.table({"id": [1], "at": pa.array([-1], pa.timestamp("ns", "UTC"))})
        pq.write_table(rows, path, use_deprecated_int96_timestamps=form == "int96")
    assert "pass --round-timestamps" in parka("upsert", "t", path, code=1)
    parka("upsert", "t", path, "--round-timestamps")
    assert parka.rows("t")[0]["at"].replace("T", " ").startswith("1969-12-31 23:59:59.999999")
