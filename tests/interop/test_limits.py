"""Faults of the judges on tables that Hudi alone wrote. Each explains an exception elsewhere."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cases import cases
from engines import ParkaError
from ranks import write_ranked
from spark_hudi import HudiError
from tables import MARKED, TRIPS, trips
from test_indexes import INDEXES, PARTITIONED, SKIPPING
from test_services import ARCHIVES_UNCLEANED, delete_return_and_archive
from test_takeover import JOBS, SCHEMA, written_by
from turns import SHORT_MEMORY


@cases(types=("mor",), versions=(8,))
def test_hudi_1_0_cannot_read_a_record_after_a_delete(new_table, parka, spark):
    table = new_table()
    table.write(spark, "upsert", trips(range(4), 1))
    table.write(spark, "delete", trips([0], 2))
    table.write(spark, "upsert", trips([0], 3))
    with pytest.raises(HudiError, match="ClassCastException"):
        spark.read(table)
    table.check(parka)
    parka.run("compact", table.path)
    table.check(spark)


@cases(types=("mor",), versions=(8,))
def test_hudi_1_0_cannot_log_a_null_date(new_table, spark):
    table = new_table(schema=TRIPS.insert(2, pa.field("day", pa.date32())))
    table.write(spark, "upsert", trips(range(2), 1, day=None))
    with pytest.raises(HudiError, match="NullPointerException"):
        table.write(spark, "upsert", trips([0], 2, day=None))


@cases(types=("mor",), versions=(6,))
def test_hudi_0_15_lets_a_late_delete_win_where_later_releases_do_not(
    new_ordered_table, parka, spark, newest_spark
):
    table = new_ordered_table(schema=MARKED)
    table.write(spark, "upsert", trips(range(4), 5, _hoodie_is_deleted=False))
    table.write(spark, "upsert", trips([0], 4, _hoodie_is_deleted=True))
    assert len(spark.read(table)) == 3
    table.check(parka, newest_spark)


@cases(versions=(6,))
def test_hudi_0_15_cannot_read_days_that_it_took_from_a_number(new_table, parka, spark):
    table = written_by(spark, new_table(schema=SCHEMA, **JOBS["days"]))
    with pytest.raises(HudiError, match="Failed to cast value `2024-02-29`"):
        spark.read(table)
    assert sorted(parka.read(table)["ts"].to_pylist()) == [4] * 10 + [5] * 2


@cases(versions=(6,))
def test_hudi_0_15_cannot_overwrite_by_an_upsert_with_no_ordering_field(case, spark):
    shape = f"type = '{case.type}', primaryKey = 'id'"
    spark.sql(f"CREATE TABLE unordered (id INT, v INT) USING hudi TBLPROPERTIES ({shape})")
    spark.sql("INSERT INTO unordered VALUES (1, 1)")
    upserts = {"hoodie.datasource.write.operation": "upsert"}
    try:
        with pytest.raises(HudiError, match="field not found in record"):
            spark.sql("INSERT OVERWRITE TABLE unordered VALUES (2, 2)", upserts)
    finally:
        spark.sql("DROP TABLE unordered")


@cases(types=("mor",), versions=(9, 8))
def test_hudi_1_cannot_log_a_delete_that_a_date_orders(new_table, spark):
    with pytest.raises(HudiError, match="UnresolvedUnionException"):
        write_ranked(new_table, spark, "date")


@cases(types=("mor",), versions=(8,))
def test_hudi_1_0_cannot_read_its_delete_that_a_decimal_orders(new_table, parka, spark):
    table = write_ranked(new_table, spark, "decimal")
    with pytest.raises(HudiError, match="ClassCastException"):
        spark.read(table)
    table.check(parka)


@cases(types=("mor",), versions=(6,))
def test_hudi_1_1_cannot_read_an_old_delete_that_a_date_orders(
    new_ordered_table, parka, spark, newest_spark
):
    table = write_ranked(new_ordered_table, spark, "date")
    with pytest.raises(HudiError, match="ClassCastException"):
        newest_spark.read(table)
    table.check(parka)


@cases(types=("cow",), versions=(6,))
def test_hudi_0_15_drops_the_zone_and_payload_of_a_table_it_registers(new_table, parka, spark):
    table = new_table()
    table.write(parka, "upsert", trips(range(4), 5))
    assert table.timeline_zone == "UTC"
    spark.sql(f"CREATE TABLE registered USING hudi LOCATION '{table.path}'")
    assert table.timeline_zone == "LOCAL"
    with pytest.raises(ParkaError, match="does not say which wins"):
        parka.run("upsert", table.path, table.stage(trips([0], 4), "stale"))


@cases(types=("cow",), versions=(6,))
def test_hudi_0_15_skips_changes_when_it_saves_them(new_table, spark, tmp_path):
    table = new_table(settings={"hoodie.table.cdc.enabled": "true"})
    table.write(spark, "insert", trips(range(6), 1))
    table.write(spark, "upsert", trips(range(6), 2))
    start = table.commits[0].requested
    changes = f"select * from hudi_table_changes('{table.path}', 'cdc', '{start}')"
    spark.sql(f"insert overwrite directory '{tmp_path}/saved' using parquet {changes}")
    assert len(pq.read_table(tmp_path / "saved")) < len(spark.sql(changes)) == 6


@cases(types=("cow",), versions=(8,))
def test_hudi_1_0_misses_a_secondary_value_with_a_dollar(new_table, parka, spark):
    table = new_table(settings=INDEXES)
    table.write(spark, "upsert", trips(range(4), 1, note="a$1"))
    spark.sql(f"create table dollars using hudi location '{table.path}'", INDEXES)
    spark.sql("create index by_note on dollars (note)", INDEXES)
    spark.sql("drop table dollars", INDEXES)
    assert len(spark.session.read(table.path, SKIPPING, "note = 'a$1'")) == 0
    assert len(parka.read(table, where="note = 'a$1'")) == 4
    parka.run("verify", table.path)


@cases(types=("cow",), versions=(9,))
def test_hudi_1_1_mixes_up_one_key_in_two_partitions(new_table, parka, spark):
    table = new_table(settings=PARTITIONED)
    for ts in (1, 3):
        table.write(spark, "upsert", trips([0], ts + 1, city="oslo") + trips([0], ts, city="lima"))
    assert spark.read(table)["ts"].to_pylist() == [4, 4]
    assert parka.read(table)["city"].to_pylist() == ["oslo", "oslo"]


@cases(types=("cow",))
def test_hudis_procedures_ignore_the_zone_of_the_timeline(new_table, spark):
    table = new_table(settings={"hoodie.table.timeline.timezone": "UTC"})
    for numbers in (range(4), range(4, 8)):
        table.write(spark, "bulk-insert", trips(numbers, 1))
    spark.sql(f"call run_clustering(path => '{table.path}', op => 'schedule')")
    (plan,) = table.pending()
    assert plan.requested < table.commits[0].requested


@cases(types=("cow",), versions=(9, 8))
def test_hudi_1_restores_past_a_clustering_and_leaves_it_pending(new_table, parka, spark):
    table = new_table()
    table.write(spark, "bulk-insert", trips(range(4), 1))
    spark.savepoint(table, 0)
    table.write(spark, "bulk-insert", trips(range(4, 8), 1))
    spark.call("run_clustering", table)
    spark.restore(table, 0)
    table.forget_after(0)
    assert [(i.action, i.state) for i in table.pending()] == [("clustering", "inflight")]
    # The plan names files that are gone.
    parka.run_clustering(table)
    assert not table.pending()
    table.check(parka, spark)


@cases(types=("cow",), versions=(6,))
def test_hudi_0_15_cannot_restore_past_a_metadata_compaction(new_table, parka, spark):
    table = new_table()
    table.write(spark, "upsert", trips(range(4), 1))
    spark.savepoint(table, 0)
    for ts in range(2, 6):
        table.write(spark, "upsert", trips([1], ts), settings=SHORT_MEMORY)
    with pytest.raises(HudiError, match="no base file in MDT"):
        spark.restore(table, 0)
    parka.run("restore", table.path, table.commits[0].requested, "--yes")
    table.forget_after(0)
    assert not table.pending()
    parka.run("verify", table.path)
    table.write(spark, "upsert", trips([2], 6))
    table.check(parka, spark)


@cases(types=("mor",), versions=(9,))
def test_hudi_1_1_applies_old_logs_again_after_archiving_past_a_restore(new_table, parka, spark):
    table = new_table()
    table.write(spark, "upsert", trips(range(4), 1))
    spark.savepoint(table, 0)
    table.write(spark, "upsert", trips([1], 2))
    spark.restore(table, 0)
    table.forget_after(0)
    if table.completed("savepoint"):
        spark.call("delete_savepoint", table, instant_time=table.commits[0].requested)
    table.settings = ARCHIVES_UNCLEANED
    delete_return_and_archive(table, spark)
    assert len(spark.read(table)) == 3
    table.check(parka)
    parka.change("archive", table)
    table.check(parka, spark)
