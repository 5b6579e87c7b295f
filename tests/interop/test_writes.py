"""Every write operation and kind of query, on tables that one engine or both wrote."""

import pyarrow.parquet as pq
from cases import ALONE, IN_TURNS, cases
from tables import META_COLUMNS, assert_rows, trips


def upsert_after_delete(table, writer, numbers, deleted, ts):
    """Brings deleted keys back, except where Hudi 1.0.2 could not read its own log afterwards."""
    unreadable = table.type == "mor" and repr(writer) == "Hudi 1.0.2"
    table.write(writer, "upsert", trips(numbers if unreadable else numbers + deleted, ts))


def write_history(table, writers):
    table.write(next(writers), "bulk-insert", trips(range(10), 1))
    table.write(next(writers), "upsert", trips([0, 1, 2, 10], 2))
    table.write(next(writers), "delete", trips([2, 3], 3))
    upsert_after_delete(table, next(writers), [0, 4, 11], [3], 4)


@cases(
    ALONE,
    short=["cow9-parka", "mor9-parka", "mor6-parka"],
)
def test_snapshot_time_travel_and_incremental(new_table, writers, parka, spark, hudi_rs):
    table = new_table()
    write_history(table, writers)
    model = table.model
    for reader in (parka, spark, hudi_rs):
        table.check(reader)
        for commit in (0, 2):
            assert_rows(reader.read(table, as_of=commit), model.rows(commit), reader)
        assert_rows(reader.read(table, since=0), model.changed(0), reader)
        assert_rows(reader.read(table, since=0, until=1), model.changed(0, 1), reader)


@cases(ALONE, short=["mor9-parka"])
def test_meta_columns_filters_and_read_optimized(case, new_table, writers, parka, spark):
    table = new_table()
    table.write(next(writers), "insert", trips(range(10), 1))
    table.write(next(writers), "upsert", trips([0, 1], 40))

    def meta(reader):
        return reader.read(table).select(META_COLUMNS).sort_by("_hoodie_record_key").to_pylist()

    found = meta(spark)
    assert meta(parka) == found
    assert len({row["_hoodie_commit_seqno"] for row in found}) == 10
    stamped = {(row["_hoodie_record_key"], row["_hoodie_commit_time"]) for row in found}
    held = table.model.states[-1].values()
    assert stamped == {(row["id"], table.commits[commit].requested) for row, commit in held}

    dear = [row for row in table.model.rows() if row["fare"] > 8 and row["city"] == "oslo"]
    optimized = table.model.rows(0 if case.type == "mor" else 1)
    for reader in (parka, spark):
        assert_rows(reader.read(table, where="fare > 8 and city = 'oslo'"), dear, reader)
        assert_rows(reader.read(table, view="optimized"), optimized, reader)


@cases(IN_TURNS, types=("cow",), versions=(9,))
def test_filters_on_patched_pages(new_table, writers, parka, spark, hudi_rs):
    """Spark skips pages by the column index. Small pages give each chunk many."""
    codec = {"hoodie.parquet.compression.codec": "zstd"}
    table = new_table(settings=codec | {"hoodie.parquet.page.size": "1024"})
    long = "é" * 40
    table.write(next(writers), "bulk-insert", trips(range(3000), 1))
    table.write(parka, "upsert", trips([10, 1500], 2, fare=-1.0) + trips([2000], 2, note=long))
    table.write(parka, "upsert", trips([10], 3) + trips([77, 2999], 3, fare=None))
    table.check(parka, spark, hudi_rs)
    for where, passes in {
        "fare < 3": lambda row: row["fare"] is not None and row["fare"] < 3,
        "fare is null": lambda row: row["fare"] is None,
        "ts > 1": lambda row: row["ts"] > 1,
        f"note = '{long}'": lambda row: row["note"] == long,
        "id = 't1500'": lambda row: row["id"] == "t1500",
    }.items():
        for reader in (parka, spark):
            expected = list(filter(passes, table.model.rows()))
            assert_rows(reader.read(table, where=where), expected, reader)


@cases(versions=(8, 6))
def test_newest_hudi_reads_and_writes_older_versions(new_table, parka, newest_spark):
    table = new_table()
    write_history(table, iter([parka, parka, parka, newest_spark]))
    table.write(parka, "upsert", trips([0, 11, 12], 5))
    table.check(parka, newest_spark)


@cases(ALONE, short=["cow9-parka", "mor6-parka"])
def test_overwrite_and_drop_partition(new_table, writers, parka, spark, hudi_rs):
    table = new_table()
    table.write(next(writers), "insert", trips(range(6), 1))
    table.write(next(writers), "upsert", trips([0, 1], 2))
    for operation, rows in (
        ("overwrite-dynamic", trips([0, 8], 1)),
        ("drop-partition", trips([1], 1)),
        ("overwrite", trips([1, 7], 1, city="kyiv")),
    ):
        table.write(next(writers), operation, rows)
        table.check(parka, spark, hudi_rs)
    for reader in (parka, spark):
        assert_rows(reader.read(table, as_of=1), table.model.rows(1), reader)


@cases(
    IN_TURNS,
    variants=("SIMPLE", "BLOOM"),
    short=["cow9-parka+hudi-BLOOM"],
)
def test_taking_turns(case, new_table, writers, parka, spark, hudi_rs):
    table = new_table(settings={"hoodie.index.type": case.variant})
    table.write(next(writers), "upsert", trips(range(20), 1))
    # Each commit updates keys that the other engine inserted, and inserts more.
    for ts in (2, 3, 4):
        table.write(next(writers), "upsert", trips(range(ts * 10 - 18, ts * 10 + 10), ts))
    table.write(next(writers), "delete", trips([0, 21, 48], 5))
    upsert_after_delete(table, next(writers), [1, 49], [0, 21], 6)
    table.check(parka, spark, hudi_rs)


@cases(IN_TURNS, versions=(9, 6))
def test_global_index_moves_rows_between_partitions(new_table, writers, parka, spark):
    settings = {
        "hoodie.index.type": "GLOBAL_SIMPLE",
        "hoodie.simple.index.update.partition.path": "true",
    }
    table = new_table(settings=settings)
    table.model.global_keys = True
    table.write(next(writers), "upsert", trips(range(6), 1))
    table.write(next(writers), "upsert", trips([0, 1], 2, city="kyiv"))
    table.write(next(writers), "upsert", trips([0, 2], 3, city="lima"))
    table.check(parka, spark)


@cases(("parka", "hudi+parka"), versions=(9, 6), short=["cow9-parka"])
def test_without_meta_columns(new_table, writers, parka, spark):
    settings = {"hoodie.populate.meta.fields": "false", "hoodie.index.type": "SIMPLE"}
    table = new_table(settings=settings)
    table.write(next(writers), "insert", trips(range(6), 1))
    table.write(next(writers), "upsert", trips([0, 1, 6], 2))
    table.check(parka, spark)
    for path in table.data_files("*.parquet"):
        assert set(pq.read_table(path)["_hoodie_record_key"].to_pylist()) == {None}


@cases(types=("cow", "mor"), versions=(9,), short=["mor9"])
def test_many_row_groups_and_record_positions(new_table, parka, spark, hudi_rs):
    # Small row groups, so that positions must be counted across them.
    table = new_table(settings={"hoodie.parquet.block.size": "100000"})
    table.write(parka, "bulk-insert", trips(range(30_000), 1))
    table.write(parka, "upsert", trips(range(29_000, 100, -97), 2))
    table.write(parka, "delete", trips(range(5, 9_000, 41), 3))
    table.write(parka, "upsert", trips(range(29_900, 30_100), 4))
    table.check(parka, spark, hudi_rs)
    by_position = spark.session.read(table.path, {"hoodie.merge.use.record.positions": "true"})
    assert_rows(by_position, table.model.rows(), "Hudi, merging by position")
