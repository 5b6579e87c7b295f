"""States that only Hudi's own failures, SQL and services leave, read and then written by parka."""

import json

import pytest
from cases import ALONE, cases
from engines import ParkaError
from tables import assert_rows, trips
from test_services import SHORT_TIMELINE

COMMAND_BLOCK = 0
COMPACTED_BLOCK_TIMES, IS_PARTIAL = 4, 7
# By default the next write runs a pending plan, and every fifth compacts.
NO_COMPACTION = {"hoodie.compact.inline": "false"}
# The markers of a write that was made to look failed are gone.
BY_LISTING = {"hoodie.rollback.using.markers": "false"}


def goes_on(table, parka, spark):
    table.check(parka, spark)
    table.write(parka, "upsert", trips([0, 1, 4, 30], 90))
    table.check(parka, spark)


def compacts(table, parka, spark):
    parka.run("compact", table.path)
    assert_rows(spark.read(table, view="optimized"), table.model.rows(), spark)


def with_logs(table, spark):
    table.write(spark, "insert", trips(range(6), 1))
    table.write(spark, "upsert", trips([0, 1], 2))
    return table


def fail_last_commit(table):
    """Leaves the table as a writer does that dies just before it publishes."""
    failed = table.commits[-1]
    for path in table.timeline_folder.glob(f"{failed.requested}*.{failed.action}"):
        path.unlink()
    (table.path / ".hoodie/.temp" / failed.requested).mkdir(parents=True)
    table.forget_after(len(table.commits) - 2)


@cases(short=["mor6"])
def test_failed_write_and_its_rollback(case, new_table, parka, spark):
    table = with_logs(new_table(), spark)
    table.write(spark, "upsert", trips([0, 2, 9], 3))
    fail_last_commit(table)
    table.check(parka)
    table.write(spark, "upsert", trips([3], 4), BY_LISTING)
    assert table.completed("rollback")
    if (case.type, case.version) == ("mor", 6):
        assert COMMAND_BLOCK in {kind for kind, _ in table.block_kinds()}
    goes_on(table, parka, spark)


@cases(types=("mor",))
def test_torn_block_of_a_failed_write(new_table, parka, spark):
    table = with_logs(new_table(), spark)
    logs = set(table.data_files(".*.log.*"))
    table.write(spark, "upsert", trips([0, 2], 3))
    failed = table.commits[-1]
    fail_last_commit(table)
    (torn,) = set(table.data_files(".*.log.*")) - logs
    torn.write_bytes(torn.read_bytes()[:-40])
    torn.with_name(f".{torn.name}.crc").unlink(missing_ok=True)
    table.check(parka)
    with pytest.raises(ParkaError, match="parka rollback"):
        table.write(parka, "upsert", trips([1], 4))
    parka.run("rollback", table.path, failed.requested, "--yes")
    goes_on(table, parka, spark)


@cases()
def test_hudi_rolls_back_a_failed_write_of_parka(new_table, parka, spark):
    table = with_logs(new_table(), parka)
    table.write(parka, "upsert", trips([0, 2, 9], 3))
    fail_last_commit(table)
    table.check(spark)
    table.write(spark, "upsert", trips([3], 4), BY_LISTING)
    assert not table.pending()
    goes_on(table, parka, spark)


@cases(short=["mor6"])
def test_hudi_goes_on_after_a_rollback_by_parka(new_table, parka, spark):
    table = with_logs(new_table(), parka)
    table.write(parka, "upsert", trips([0, 2], 3))
    parka.run("rollback", table.path, table.commits[-1].requested, "--yes")
    table.forget_after(1)
    table.check(parka, spark)
    table.write(spark, "upsert", trips([2, 3], 2))
    table.check(parka, spark)


@cases(types=("mor",), versions=(9, 8))
def test_partial_blocks(new_table, parka, spark):
    table = with_logs(new_table(settings=NO_COMPACTION), spark)
    changes = [row | {"ts": 3, "note": "merged"} for row in table.model.rows()[:3]]
    source = table.stage(changes, "merge")
    spark.sql(f"create table target using hudi location '{table.path}'")
    try:
        spark.sql(
            f"merge into target t using parquet.`{source}` s on t.id = s.id"
            " when matched then update set t.ts = s.ts, t.note = s.note",
            NO_COMPACTION,
        )
    finally:
        spark.sql("drop table target")
    table.model.apply("upsert", changes)
    assert any(IS_PARTIAL in keys for _, keys in table.block_kinds())
    goes_on(table, parka, spark)
    compacts(table, parka, spark)


@cases(types=("mor",))
def test_compacted_log_blocks(new_table, parka, spark):
    table = with_logs(new_table(settings=NO_COMPACTION), spark)
    table.write(spark, "delete", trips([2, 3], 3))
    log_compaction = {
        "hoodie.log.compaction.enable": "true",
        "hoodie.log.compaction.inline": "true",
        "hoodie.log.compaction.blocks.threshold": "2",
    }
    table.write(spark, "upsert", trips([0, 5], 4), log_compaction)
    assert any(COMPACTED_BLOCK_TIMES in keys for _, keys in table.block_kinds())
    goes_on(table, parka, spark)
    compacts(table, parka, spark)


@cases(types=("mor",))
def test_pending_compaction(new_table, parka, spark):
    table = with_logs(new_table(settings=NO_COMPACTION), spark)
    spark.schedule_compaction(table)
    table.write(spark, "upsert", trips([0, 3], 3))
    goes_on(table, parka, spark)
    assert [instant.action for instant in table.pending()] == ["compaction"]
    spark.run_compaction(table)
    assert not table.pending()
    table.check(parka, spark)


@cases(types=("mor",))
def test_deleted_key_returns_while_a_compaction_is_pending(new_table, parka, spark):
    table = with_logs(new_table(settings=NO_COMPACTION), parka)
    table.write(parka, "delete", trips([0], 3))
    spark.schedule_compaction(table)
    table.write(parka, "upsert", trips([0, 2], 4))
    table.write(spark, "upsert", trips([0, 4], 5))
    table.check(parka, spark)
    spark.run_compaction(table)
    goes_on(table, parka, spark)


@cases(ALONE)
def test_spark_sql_and_parka_share_a_table(case, new_table, parka, spark):
    """Either creates it, with no rows."""
    table = new_table()
    create = f"create table shared using hudi location '{table.path}'"
    if case.writers == "parka":
        shape = ["--key", "id", "--order-by", "ts", "--partition-by", "city", "--type", case.type]
        like = table.stage([], "like")
        parka.run("create", table.path, "--like", like, "--table-version", case.version, *shape)
    else:
        create = (
            "create table shared (id string, ts long, fare double, note string, city string)"
            f" using hudi partitioned by (city) location '{table.path}'"
            f" tblproperties (type = '{case.type}', primaryKey = 'id', preCombineField = 'ts')"
        )
    spark.sql(create)
    try:
        rows = trips(range(6), 1)
        spark.sql(f"insert into shared select * from parquet.`{table.stage(rows, 'rows')}`")
        table.model.apply("insert", rows)
        table.write(parka, "upsert", trips([0, 1, 6], 2))
        spark.sql("refresh table shared")
        spark.sql("update shared set note = 'changed' where fare = 6.5")
        table.model.apply("upsert", trips([6], 2, note="changed"))
        spark.sql("delete from shared where fare = 1.5")
        table.model.apply("delete", trips([1], 2))
    finally:
        spark.sql("drop table shared")
    goes_on(table, parka, spark)


@cases(types=("cow",), versions=(9, 6))
def test_a_run_outlives_the_archival_of_hudi(new_table, parka, spark):
    table = new_table()
    table.write(parka, "insert", trips(range(4), 1))
    job = ("--job", "j", "--run", 1, "--watermark", "w", "--json")
    nothing = ("overwrite", table.path, table.stage([], "none"), "--dynamic", *job)
    instant = json.loads(parka.run(*nothing))["instant"]
    for ts in range(2, 7):
        table.write(spark, "upsert", trips([0], ts), SHORT_TIMELINE)
    shown = json.loads(parka.run("show", table.path, instant, "--json"))
    assert (shown["archived"], shown["watermark"]) == (True, "w")
    assert json.loads(parka.run(*nothing))["repeat_of"] == instant
    table.check(parka, spark)


@cases()
def test_archived_timeline(new_table, parka, spark):
    table = with_logs(new_table(), parka)
    for ts in range(3, 7):
        table.write(parka, "upsert", trips([ts, ts + 4], ts))
    for ts in (7, 8):
        table.write(spark, "upsert", trips([0, 1], ts), SHORT_TIMELINE)
    assert table.commits[0] not in table.timeline()
    assert parka.archived_instants(table) == spark.archived_instants(table)
    for commit in (0, 6):
        assert_rows(parka.read(table, since=commit), table.model.changed(commit), parka)
    goes_on(table, parka, spark)
