"""Each engine runs the other's plans, and Hudi goes on after every service of parka's."""

from cases import IN_TURNS, cases
from tables import assert_rows, trips

LOCKS = "org.apache.hudi.client.transaction.lock"
# Each test says which engine runs which service, and when.
BY_HAND = {
    "hoodie.compact.inline": "false",
    "hoodie.clean.automatic": "false",
    "hoodie.archive.automatic": "false",
}
# With the defaults, archival would take 30 commits.
SHORT_TIMELINE = {
    "hoodie.cleaner.commits.retained": "1",
    "hoodie.keep.min.commits": "3",
    "hoodie.keep.max.commits": "4",
    "hoodie.commits.archival.batch": "1",
    "hoodie.compact.inline.max.delta.commits": "1",
    "hoodie.metadata.compact.max.delta.commits": "1",
}
# Logs then stay on storage after their commits have been archived.
ARCHIVES_UNCLEANED = SHORT_TIMELINE | {"hoodie.clean.automatic": "false"}


def loaded(new_table, parka):
    table = new_table(settings=BY_HAND)
    table.write(parka, "bulk-insert", trips(range(8), 1))
    table.write(parka, "bulk-insert", trips(range(8, 16), 1))
    table.write(parka, "upsert", trips([0, 1, 8, 9], 2))
    table.write(parka, "delete", trips([2, 11], 3))
    return table


def hudi_goes_on(table, parka, spark, settings=None):
    table.check(parka, spark)
    table.write(spark, "upsert", trips([0, 3, 8, 40], 90), settings)
    table.check(parka, spark)
    parka.run("verify", table.path)


@cases(
    ("parka", *IN_TURNS),
    types=("mor",),
    short=["mor9-hudi+parka"],
)
def test_one_plans_a_compaction_and_one_runs_it(new_table, writers, parka, spark, hudi_rs):
    table = loaded(new_table, parka)
    next(writers).schedule_compaction(table)
    assert [instant.action for instant in table.pending()] == ["compaction"]
    table.write(parka, "upsert", trips([0, 5], 4))
    table.check(parka, spark)
    next(writers).run_compaction(table)
    assert table.completed("commit") and not table.pending()
    for reader in (parka, spark):
        assert_rows(reader.read(table, view="optimized"), table.model.rows(3), reader)
        assert_rows(reader.read(table, since=1), table.model.changed(1), reader)
    table.check(hudi_rs)
    hudi_goes_on(table, parka, spark)


@cases(("parka", *IN_TURNS), short=["mor9-parka+hudi"])
def test_one_plans_a_clustering_and_one_runs_it(new_table, writers, parka, spark, hudi_rs):
    table = loaded(new_table, parka)
    next(writers).schedule_clustering(table, "fare")
    assert len(table.pending()) == 1
    table.check(parka, spark)
    next(writers).run_clustering(table)
    assert table.completed("replacecommit") and not table.pending()
    rows = parka.read(table).to_pylist()
    files = {row["_hoodie_file_name"] for row in rows}
    assert len(files) == 2
    for name in files:
        fares = [row["fare"] for row in rows if row["_hoodie_file_name"] == name]
        assert fares == sorted(fares)
    assert_rows(parka.read(table, since=1), table.model.changed(1), parka)
    table.check(hudi_rs)
    hudi_goes_on(table, parka, spark)


@cases(versions=(9,), variants=("joined", "z-order", "hilbert"), short=["cow9-joined"])
def test_hudi_finds_keys_in_clustered_files(case, new_table, parka, spark):
    table = loaded(new_table, parka)
    layout = [] if case.variant == "joined" else ["--sort-by", "fare,ts", "--layout", case.variant]
    parka.run("cluster", table.path, *layout)
    assert table.completed("replacecommit")
    hudi_goes_on(table, parka, spark, {"hoodie.index.type": "BLOOM"})


@cases(IN_TURNS)
def test_one_plans_a_clean_and_one_runs_it(case, new_table, writers, parka, spark):
    table = loaded(new_table, parka)
    for ts in (4, 5, 6):
        table.write(parka, "upsert", trips([0, 1, 8, 9], ts))
        if case.type == "mor":
            parka.run("compact", table.path)
    files = set(table.data_files("*_*"))
    next(writers).schedule_clean(table, {"hoodie.cleaner.commits.retained": "2"})
    assert [instant.action for instant in table.pending()] == ["clean"]
    assert set(table.data_files("*_*")) == files
    # The runner retains 10 commits, so only the plan can make it delete anything.
    next(writers).run_clean(table)
    assert len(table.completed("clean")) == 1 and not table.pending()
    assert set(table.data_files("*_*")) < files
    assert_rows(parka.read(table, as_of=6), table.model.rows(6), parka)
    hudi_goes_on(table, parka, spark)


@cases(short=["mor9"])
def test_hudi_goes_on_after_clean_and_archive(case, new_table, parka, spark, hudi_rs):
    table = loaded(new_table, parka)
    parka.run("cluster", table.path)
    for ts in range(4, 10):
        table.write(parka, "upsert", trips([ts, ts + 1], ts))
        if case.type == "mor" and ts % 2 == 0:
            parka.run("compact", table.path)
    files = table.data_files("*.parquet")
    parka.run("clean", table.path, settings=SHORT_TIMELINE)
    assert table.completed("clean") and len(table.data_files("*.parquet")) < len(files)
    parka.run("archive", table.path, settings=SHORT_TIMELINE)
    assert table.commits[0] not in table.timeline()
    table.check(hudi_rs)
    assert table.commits[0].requested in spark.archived_instants(table)

    # Hudi's cleaner starts from parka's record, and its archiver extends parka's history.
    oldest = table.timeline()[0]
    automatic = SHORT_TIMELINE | dict.fromkeys(BY_HAND, "true")
    automatic["hoodie.compact.inline"] = str(case.type == "mor").lower()
    for ts in (10, 11):
        table.write(spark, "upsert", trips([0, 1], ts), automatic)
    assert len(table.completed("clean")) > 1 and oldest not in table.timeline()
    assert {table.commits[0].requested, oldest.requested} <= spark.archived_instants(table)
    table.write(parka, "upsert", trips([0, 1], 12), automatic)
    hudi_goes_on(table, parka, spark)


def delete_return_and_archive(table, writer):
    """Leaves a key in a base file, and its earlier delete in a log whose commit is archived."""
    table.write(writer, "delete", trips([0], 3))
    deleted = table.commits[-1]
    table.write(writer, "upsert", trips([0], 4))
    for ts in range(5, 15):
        if deleted in table.timeline():
            table.write(writer, "upsert", trips([1], ts))
    assert deleted not in table.timeline()


@cases(types=("mor",), versions=(9, 8), variants=("clean", "indexing"), short=["mor9-clean"])
def test_archival_leaves_no_older_instant_behind(case, new_table, parka, newest_spark):
    """From such an instant on, Hudi 1.1 takes every archived log for a new one."""
    table = new_table(settings=ARCHIVES_UNCLEANED)
    for ts in (0, 1, 2):
        table.write(parka, "upsert", trips(range(4), ts))
    if case.variant == "clean":
        parka.run("clean", table.path)
    else:
        options = newest_spark.options(table)
        newest_spark.sql(f"create table indexed using hudi location '{table.path}'", options)
        options["hoodie.metadata.record.index.enable"] = "true"
        options["hoodie.write.lock.provider"] = f"{LOCKS}.InProcessLockProvider"
        newest_spark.sql("create index record_index on indexed (id)", options, table)
        newest_spark.sql("drop table indexed")
    assert table.completed(case.variant)
    delete_return_and_archive(table, parka)
    table.check(parka, newest_spark)
    assert table.commits[0].requested in newest_spark.archived_instants(table)


@cases(("parka", *IN_TURNS), short=["mor9-parka"])
def test_one_makes_a_savepoint_and_one_restores_it(new_table, writers, parka, spark):
    table = loaded(new_table, parka)
    next(writers).savepoint(table, 2)
    table.write(parka, "upsert", trips([0, 1, 20], 4))
    table.write(parka, "overwrite-dynamic", trips([0, 22], 5))
    next(writers).restore(table, 2)
    table.forget_after(2)
    assert table.completed("restore") and not table.pending()
    hudi_goes_on(table, parka, spark)


@cases(types=("cow",))
def test_hudis_cleaner_spares_a_savepoint_of_parka(new_table, parka, spark):
    table = loaded(new_table, parka)
    parka.savepoint(table, 1)
    for ts in (4, 5):
        table.write(parka, "upsert", trips([0, 1, 8, 9], ts))
    cleaning = {"hoodie.clean.automatic": "true", "hoodie.cleaner.commits.retained": "1"}
    table.write(spark, "upsert", trips([0, 1], 6), cleaning)
    assert table.completed("clean")
    parka.restore(table, 1)
    table.forget_after(1)
    hudi_goes_on(table, parka, spark)
