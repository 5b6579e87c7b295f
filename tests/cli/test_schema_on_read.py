"""Columns that ALTER TABLE renames, drops, adds again and retypes keep their own values."""

import copy
import json
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SCOPES = ("", "s.", "items.element.", "tags.value.")
WIDER = {"int": "bigint", "bigint": "string"}
ARROW = {"int": pa.int32(), "bigint": pa.int64(), "string": pa.string()}


def sql(parka, text, **options):
    return parka("sql", "--warehouse", ".", "-e", text, **options)


def ordered(rows):
    return sorted(rows, key=lambda row: json.dumps(row, sort_keys=True))


class Model:
    """Values by each column's identity, whatever it is called."""

    def __init__(self):
        self.made = 0
        self.columns = {scope: {name: self.new_column() for name in "ab"} for scope in SCOPES}
        self.values = {}

    def new_column(self):
        self.made += 1
        return {"id": self.made, "type": "int"}

    def fields(self, scope, key):
        def typed(column):
            value = self.values[key].get(column["id"])
            return str(value) if value is not None and column["type"] == "string" else value

        return {name: typed(column) for name, column in self.columns[scope].items()}

    def row(self, key):
        top, struct, item, tag = (self.fields(scope, key) for scope in SCOPES)
        return {
            "id": key,
            "p": f"p{key % 2}",
            "s": struct,
            "items": [item],
            "tags": {"k": tag},
        } | top

    def rows(self):
        return ordered(map(self.row, self.values))

    def schema(self):
        top, struct, item, tag = (
            {name: ARROW[column["type"]] for name, column in self.columns[scope].items()}
            for scope in SCOPES
        )
        nested = {"s": pa.struct(struct), "items": pa.list_(pa.struct(item))}
        nested["tags"] = pa.map_(pa.string(), pa.struct(tag))
        return pa.schema({"id": pa.int32(), "p": pa.string()} | nested | top)

    def set(self, key, step):
        # Each column has a range of its own, so another's bounds would rule its rows out.
        ids = [column["id"] for scope in SCOPES for column in self.columns[scope].values()]
        self.values[key] = {n: 1000 * n + (step if n % 2 else 0) for n in ids}

    def nested_fields(self):
        return {
            (scope + name, column["id"])
            for scope in filter(None, SCOPES)
            for name, column in self.columns[scope].items()
        }

    def alter(self, chance):
        scope = chance.choice(("", *SCOPES))
        columns = self.columns[scope]
        name, free = chance.choice(sorted(columns)), sorted(set("abc") - set(columns))
        kind = chance.choice(["rename", "rename", "add", "drop", "retype", "move"])
        if kind == "rename" and free:
            columns[free[0]] = columns.pop(name)
            return f"RENAME COLUMN {scope}{name} TO {free[0]}"
        if kind == "add" and free:
            columns[free[0]] = self.new_column()
            return f"ADD COLUMNS ({scope}{free[0]} int)"
        if kind == "retype" and columns[name]["type"] in WIDER:
            columns[name]["type"] = WIDER[columns[name]["type"]]
            return f"ALTER COLUMN {scope}{name} TYPE {columns[name]['type']}"
        if kind != "move" and len(columns) > 1:
            del columns[name]
            return f"DROP COLUMN {scope}{name}"
        return f"ALTER COLUMN {scope}{name} FIRST"


def upsert(parka, model, keys, step, *flags):
    for key in keys:
        model.set(key, step)
    rows = pa.Table.from_pylist([model.row(key) for key in keys], model.schema())
    pq.write_table(rows, parka.folder / "rows.parquet")
    parka("upsert", "t", "rows.parquet", *flags)


def last_write(parka):
    writes = [i for i in parka.json("timeline", "t") if i["state"] == "completed"]
    return max(i["requested"] for i in writes if i["action"].endswith("commit"))


def check(parka, model, chance, *flags):
    assert parka.rows("t", *flags) == model.rows()
    scope = chance.choice(SCOPES[:2])
    name, key = chance.choice(sorted(model.columns[scope])), chance.choice(sorted(model.values))
    value = model.fields(scope, key)[name]
    where = f"{scope}{name} " + ("IS NULL" if value is None else f"= {value!r}")
    expected = [model.row(k) for k in model.values if model.fields(scope, k)[name] == value]
    assert parka.rows("t", "--where", where, *flags) == ordered(expected), where


@pytest.mark.parametrize(
    ("table_type", "version", "blocks"),
    [("cow", 9, "avro"), ("mor", 9, "avro"), ("mor", 8, "parquet"), ("mor", 6, "avro")],
)
def test_random_history(parka, table_type, version, blocks):
    chance, model = random.Random(f"{table_type}{version}"), Model()
    shape = ["--key", "id", "--partition-by", "p", "--type", table_type, "--table-version", version]
    shape += ["-c", f"hoodie.logfile.data.block.format={blocks}"]
    shape += ["-c", "hoodie.clean.commits.retained=100", "-c", "hoodie.keep.min.commits=101"]
    shape += ["-c", "hoodie.keep.max.commits=102"]
    statistics = "partition" if version > 6 else "column"
    shape += ["-c", f"hoodie.metadata.index.{statistics}.stats.enable=true"]
    upsert(parka, model, range(6), 0, *shape)
    past, fields = [], model.nested_fields()
    for step in range(1, 17):
        for _ in range(chance.choice([1, 2])):
            altered = copy.deepcopy(model)
            change = altered.alter(chance)
            new = altered.nested_fields() - model.nested_fields()
            takes_a_name = any(a[0] == b[0] and a != b for a in new for b in fields)
            if version < 9 and change.startswith("RENAME") and takes_a_name:
                assert "another field's name" in sql(parka, f"ALTER TABLE t {change}", code=1)
                continue
            sql(parka, f"ALTER TABLE t {change}")
            model, fields = altered, fields | new
        check(parka, model, chance)
        past.append((last_write(parka), copy.deepcopy(model)))
        if step % 8 == 0:
            parka("cluster", "t", "--sort-by", "id")
        elif step % 5 == 0 and table_type == "mor":
            parka("compact", "t", *["--schedule-only"] * (step % 2))
        elif step % 2 == 0:
            upsert(parka, model, chance.sample(range(8), 2), step)
    check(parka, model, chance)
    parka("verify", "t")
    for instant, then in past[::3]:
        check(parka, then, chance, "--as-of", instant)


@pytest.fixture(params=["cow", "mor"])
def pair(parka, request):
    """Columns a and b, with rows in a base file and, on merge-on-read, in a log."""
    sql(
        parka,
        f"""CREATE TABLE t (id INT, a INT COMMENT 'first', b INT, v STRING NOT NULL) USING hudi
        TBLPROPERTIES (primaryKey = 'id', type = '{request.param}',
          hoodie.table.cdc.enabled = 'true');
        INSERT INTO t VALUES (1, 10, 100, '1.255'), (2, 20, 200, '-2.5');
        UPDATE t SET b = 201 WHERE id = 2""",
    )
    return parka


def swap(parka):
    for old, new in ["ac", "ba", "cb"]:
        sql(parka, f"ALTER TABLE t RENAME COLUMN {old} TO {new}")


def test_changes_come_under_the_current_names(pair):
    swap(pair)
    columns = ("--columns", "a,b")
    assert pair.rows("t", "--since", "earliest", *columns) == [
        {"a": 100, "b": 10},
        {"a": 201, "b": 20},
    ]
    [update] = pair.rows("t", "--cdc", "--where", "op = 'u'", *columns)
    assert (update["before"], update["after"]) == ({"a": 200, "b": 20}, {"a": 201, "b": 20})


@pytest.mark.parametrize("undo", ["rollback", "restore"])
def test_undoing_brings_the_columns_back(pair, undo):
    before, instant = pair.rows("t"), last_write(pair)
    pair("savepoint", "t", instant)
    sql(pair, "ALTER TABLE t DROP COLUMN a")
    if undo == "restore":
        sql(pair, "ALTER TABLE t RENAME COLUMN b TO a; UPDATE t SET a = 0")
    pair(undo, "t", instant if undo == "restore" else last_write(pair), "--yes")
    assert pair.rows("t") == before
    assert pair.rows("t", "--where", "a = 10") == before[:1]
    sql(pair, "ALTER TABLE t RENAME COLUMN b TO c; UPDATE t SET c = 7 WHERE id = 1")
    assert pair.rows("t", "--columns", "a,c") == [{"a": 10, "c": 7}, {"a": 20, "c": 201}]
    pair("verify", "t")


def test_the_history_outlives_archival(pair):
    swap(pair)
    keep = ["clean.commits.retained=1", "keep.min.commits=2", "keep.max.commits=3"]
    flags = [word for setting in keep for word in ("-c", f"hoodie.{setting}")]
    flags += ["-c", "hoodie.parquet.small.file.limit=0"]
    for key in range(3, 13):
        pair("insert", "t", pair.file("row.csv", f"id,a,b,v\n{key},0,0,x\n"), *flags)
    assert pair.rows("t", "--where", "a = 100", "--columns", "a,b") == [{"a": 100, "b": 10}]
    assert len(list((pair.folder / "t/.hoodie/.schema").iterdir())) < 10


def test_a_column_that_evolution_adds_again_is_new(pair):
    sql(pair, "ALTER TABLE t DROP COLUMN a")
    pair("upsert", "t", pair.file("row.csv", "id,a,b,v\n3,30,300,x\n"), "--evolve")
    assert pair.rows("t", "--where", "a IS NULL", "--columns", "id") == [{"id": 1}, {"id": 2}]
    assert pair.rows("t", "--where", "a > 0", "--columns", "id") == [{"id": 3}]
    pair("verify", "t")


def test_stored_values_must_fit_a_new_type(pair):
    assert '" is no date' in sql(pair, "ALTER TABLE t ALTER COLUMN v TYPE date", code=1)
    assert "column b" in sql(pair, "ALTER TABLE t ALTER COLUMN b TYPE decimal(2,0)", code=1)
    sql(pair, "ALTER TABLE t ALTER COLUMN v TYPE decimal(4,2)")
    assert sql(pair, "SELECT string(min(v)) || string(max(v)) AS x FROM t").count("-2.501.26") == 1


def test_only_a_change_that_needs_it_starts_a_history(pair):
    folder = pair.folder / "t/.hoodie/.schema"
    sql(pair, "ALTER TABLE t ALTER COLUMN b COMMENT 'second'; ALTER TABLE t ALTER v DROP NOT NULL")
    sql(pair, "ALTER TABLE t DROP COLUMN IF EXISTS z; INSERT INTO t VALUES (3, 0, 0, NULL)")
    assert not list(folder.iterdir())
    process = pair.start("sql", "--warehouse", ".", "-e", "ALTER TABLE t CHANGE a c bigint AFTER b")
    assert "hoodie.schema.on.read.enable=true" in process.communicate()[1]
    described = "b int COMMENT 'second', c bigint COMMENT 'first', v string)"
    assert described in sql(pair, "SHOW CREATE TABLE t")
    shutil.rmtree(folder)
    assert "lost the schema's history" in pair("read", "t", code=1)


def test_the_file_of_an_undone_change_still_gives_the_history(pair):
    folder = pair.folder / "t/.hoodie/.schema"
    sql(pair, "ALTER TABLE t RENAME COLUMN a TO c")
    rows, kept = ordered(pair.rows("t")), pair.json("timeline", "t")[-1]["requested"]
    pair("savepoint", "t", kept)
    sql(pair, "ALTER TABLE t RENAME COLUMN b TO a")
    undone = max(folder.glob("*.schemacommit"))
    content = undone.read_bytes()
    pair("restore", "t", kept, "--yes")
    # As Hudi 1.0's restore leaves the folder.
    for file in folder.glob("*.schemacommit"):
        file.unlink()
    undone.write_bytes(content)
    assert ordered(pair.rows("t")) == rows
    sql(pair, "ALTER TABLE t RENAME COLUMN c TO d")
    assert sorted(row["d"] for row in pair.rows("t")) == sorted(row["c"] for row in rows)
