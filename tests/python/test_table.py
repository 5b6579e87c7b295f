import dataclasses
import json
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import parka
import polars as pl
import pyarrow as pa
import pytest


def ids(rows):
    return sorted(row["id"] for row in rows.to_pylist())


def trip(number, city="faro", **more):
    ts = datetime(2026, 4, 1, tzinfo=UTC)
    return {"id": number, "ts": ts, "city": city, "rider": "zoe", "fare": 1.5} | more


def test_every_write(trips):
    result = trips.upsert("examples/changes.csv")
    assert (result.inserted, result.updated, result.attempts) == (1, 2, 1)
    assert trips.insert([trip(20)]).inserted == 1
    assert trips.bulk_insert([trip(21, "evora")]).inserted == 1
    assert trips.delete({"id": [1, 2, 99]}).deleted == 2
    assert trips.drop_partitions("lisbon").file_groups_replaced == 1
    assert ids(trips.read()) == [4, 5, 7, 8, 10, 20, 21]
    trips.overwrite_partitions([trip(30)])
    trips.overwrite_partitions([trip(31, "porto")], ["porto", "evora"])
    assert ids(trips.read()) == [30, 31]
    trips.overwrite([trip(40, tip=2)], evolve=True)
    assert trips.read(columns="id,tip").to_pylist() == [{"id": 40, "tip": 2}]
    assert trips.upsert([]).instant == ""


def test_every_read():
    settings = {"hoodie.table.cdc.enabled": True}
    first = parka.write("t", [trip(1), trip(2)], key="id", type="mor", settings=settings)
    table = parka.Table("t")
    between = datetime.now(UTC)
    table.upsert([trip(2, fare=9.0), trip(3, "porto")])
    assert ids(table.read(where="fare > 5")) == [2]
    assert ids(table.read(as_of=first.instant)) == ids(table.read(as_of=between)) == [1, 2]
    assert ids(table.read(since=first.completed)) == [2, 3]
    assert ids(table.read(since="earliest", until=first.completed)) == [1, 2]
    changes = table.read(cdc=True, since=first.completed).to_pylist()
    assert sorted(change["op"] for change in changes) == ["i", "u"]
    assert table.read(meta=True).schema.names[0] == "_hoodie_commit_time"
    assert sum(batch.num_rows for batch in table.read().batches()) == 3


def test_revert_and_erase(trips):
    first = trips.info().latest_commit
    trips.upsert("examples/changes.csv")
    assert trips.revert(first, dry_run=True).instant == ""
    reverted = trips.revert(first)
    assert (reverted.updated, reverted.deleted) == (2, 1)
    assert ids(trips.read()) == list(range(1, 11))
    assert trips.erase(parka.col("rider") == "gus", dry_run=True).commits_lost[0] == first
    erased = trips.erase("rider = 'gus'")
    info = trips.info()
    assert (erased.rows, info.rows, info.earliest_readable) == (1, 9, erased.instant)
    assert info.retention.startswith("7 days")


def test_services_and_inspection(trips):
    saved = trips.upsert("examples/changes.csv").instant
    assert ids(trips.read(read_optimized=True, where="fare = 28")) == []
    assert trips.compact(dry_run=True).items
    (plan,) = trips.compact(schedule_only=True).scheduled
    assert trips.compact(execute_only=True).completed == [plan]
    assert ids(trips.read(read_optimized=True, where="fare = 28")) == [7]
    trips.savepoint(saved)
    assert trips.cluster("fare").files_written == 3
    trips.rollback(trips.insert([trip(50)]).instant)
    trips.restore(saved)
    trips.release_savepoint(saved)
    assert ids(trips.read()) == list(range(1, 12))
    assert trips.clean(dry_run=True).service == "clean"
    assert trips.archive().service == "archive"

    trips.create_index("by_rider", on="rider")
    assert ["rider"] in [index.columns for index in trips.indexes()]
    trips.rebuild_indexes()
    checked = trips.verify()
    assert (checked.rows, checked.faults) == (11, [])
    trips.drop_index("all")
    assert trips.indexes() == []
    info = trips.info()
    assert (info.type, info.key, info.partition_by) == ("mor", ["id"], ["city"])
    assert trips.schema().names == ["id", "ts", "city", "rider", "fare"]
    assert {group.partition for group in trips.files()} == {"faro", "lisbon", "porto"}
    assert trips.timeline()[0].inserted == 10
    assert "<html" in trips.report()


def test_info_is_that_of_the_command_line(trips):
    command = ["parka", "info", "trips", "--json"]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    expected = json.loads(printed)
    expected["uri"] = expected.pop("table")
    assert dataclasses.asdict(trips.info()) == expected
    assert trips.info().uri == trips.uri


AVRO = {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}


@pytest.mark.parametrize(
    "schema",
    [pa.schema({"id": pa.int64()}), pl.Schema({"id": pl.Int64}), [{"id": 1}], AVRO, Path("s.avsc")],
    ids=["pyarrow", "polars", "rows", "avro", "file"],
)
def test_create(schema):
    Path("s.avsc").write_text(json.dumps(AVRO))
    table = parka.Table.create("t", schema, key="id", table_version=6)
    assert table.info().table_version == 6
    assert table.read().to_arrow().num_rows == 0
    assert table.upsert({"id": [1, 1]}).inserted == 1
    with pytest.raises(parka.AlreadyExistsError):
        parka.Table.create("t", schema)


def test_sql(trips):
    fares = pl.DataFrame({"id": [1, 2], "fare": [100.0, 200.0]})
    merge = "MERGE INTO trips t USING f ON t.id = f.id WHEN MATCHED THEN UPDATE SET fare = f.fare"
    assert trips.sql(merge, f=fares).write.updated == 2
    total = parka.sql("SELECT sum(fare) AS s FROM t WHERE id < 3", t=trips)
    assert duckdb.sql("SELECT s FROM total").fetchall() == [(300.0,)]
    assert total.to_pylist() == [{"s": 300.0}]

    # The stream outlives its session, and the view's temporary copy must too.
    many = parka.sql("SELECT id FROM v", v={"id": range(300_000)}).__arrow_c_stream__()
    assert pa.RecordBatchReader._import_from_c_capsule(many).read_all().num_rows == 300_000

    session = parka.SqlSession("warehouse")
    session.execute("CREATE TABLE t (id INT) USING hudi; INSERT INTO t VALUES (7)")
    assert parka.sql("SELECT id FROM t", "warehouse").to_pylist() == [{"id": 7}]
    with pytest.raises(parka.InvalidError, match="line 1"):
        session.execute("SELECT nothing FROM t")
    session.register("it's `odd`", {"x": [1]})
    assert session.execute("SELECT x FROM `it's ``odd```").to_pylist() == [{"x": 1}]


def test_errors_are_typed(trips):
    with pytest.raises(parka.NotFoundError, match="no Hudi table"):
        parka.Table("nowhere")
    with pytest.raises(parka.InvalidError, match="row 2, column id"):
        trips.upsert([trip(1), trip(None)])
    with pytest.raises(parka.InvalidError, match="evolve="):
        trips.upsert([trip(1, tip=1)])
    with pytest.raises(parka.InvalidError, match="exclude"):
        trips.compact(dry_run=True, execute_only=True)
    with pytest.raises(parka.InvalidError, match="empty"):
        trips.overwrite_partitions([trip(1)], [])
    with pytest.raises(parka.UnsupportedError, match="hdfs://"):
        parka.Table("hdfs://host/table")
    for wrong in (lambda: trips.read(filter="id = 1"), lambda: trips.upsert(7)):
        with pytest.raises(TypeError):
            wrong()
    with pytest.warns(parka.ParkaWarning, match="no.such.key") as warned:
        parka.Table("trips", settings={"hoodie.no.such.key": 1})
    assert warned[0].filename == __file__

    group = trips.files()[0]
    damaged = Path("trips", group.partition, group.base_file)
    damaged.write_bytes(bytes(damaged.stat().st_size))
    for convert in (parka.Rows.to_arrow, parka.Rows.to_polars):
        with pytest.raises(parka.CorruptError, match=group.base_file):
            convert(trips.read())


def test_a_generator_keeps_its_exception(trips):
    def batches():
        yield pa.Table.from_pylist([trip(20)])
        raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine"):
        trips.upsert(batches())
    assert len(trips.timeline()) == 1


def test_threads_share_a_table_that_pickles(trips):
    copy = pickle.loads(pickle.dumps(trips))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: copy.upsert([trip(20), trip(21 + n)]), range(4)))
    assert ids(trips.read(where="id >= 20")) == [20, 21, 22, 23, 24]


def test_settings(trips):
    key = "hoodie.clean.commits.retained"
    assert trips.adopt({"hoodie.cleaner.commits.retained": 40}, dry_run=True)[key].value == "40"
    assert (trips.config()[key].value, trips.config()[key].origin) == ("10", "default")
    assert trips.config({key: 50, "hoodie.compact.inline": False})[key].value == "50"
    assert parka.Table("trips").config()["hoodie.compact.inline"].value == "false"
    assert trips.config(unset=key)[key].value == "10"
    with pytest.raises(parka.InvalidError, match="but the table has 'id'"):
        trips.adopt({"hoodie.datasource.write.recordkey.field": "rider"})


def test_a_run_of_a_job_commits_once(trips):
    first = trips.insert([trip(20)], job="j", run=0, watermark=datetime(2026, 4, 1))
    assert trips.insert([trip(21)], job="j", run=0).repeat_of == first.instant
    assert (trips.watermark("j"), trips.watermark("other")) == ("2026-04-01T00:00:00", None)
    for _ in range(2):
        trips.drop_partitions("porto", job="j", run=1)
        trips.sql("UPDATE trips SET fare = fare + 1 WHERE id = 20", job="j", run=2, watermark=7)
    assert trips.read(where="id >= 20", columns="fare").to_pylist() == [{"fare": 2.5}]
    commit = trips.show()
    assert (commit.statement, commit.run) == ("UPDATE trips SET fare = fare + ? WHERE id = ?", 2)
    assert trips.show(trips.timeline()[0].requested).run is None
    assert [(job.run, job.watermark) for job in trips.jobs()] == [(2, "7")]
    assert trips.sql("SELECT * FROM job", job=[{"n": 1}]).to_pylist() == [{"n": 1}]
    with pytest.raises(parka.InvalidError, match="run number"):
        trips.insert([trip(22)], job="j")
