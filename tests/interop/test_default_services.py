"""Hudi goes on with what parka's default compaction and joining leave."""

import json

from cases import cases
from tables import assert_changes, assert_rows, trips

# With the defaults, archival would take over 100 commits.
ARCHIVES_SOON = {
    "hoodie.cleaner.commits.retained": "1",
    "hoodie.keep.min.commits": "3",
    "hoodie.keep.max.commits": "4",
    "hoodie.commits.archival.batch": "1",
}


def cities_with_logs(parka, table):
    lines = parka.run("files", table.path, "--json").splitlines()
    return {group["partition"] for group in map(json.loads, lines) if group["log_files"]}


@cases(types=("mor",), versions=(9, 6))
def test_logs_outlive_their_commits(case, new_table, parka, spark, hudi_rs):
    table = new_table(settings=ARCHIVES_SOON)
    table.write(parka, "bulk-insert", trips(range(12), 1))
    table.write(parka, "upsert", trips([0, 1, 3], 2))
    table.write(parka, "delete", trips([2, 5], 3))
    logged = table.commits[1:]
    for ts in range(4, 16):
        table.write(parka, "upsert", trips([4], ts))
    assert not table.completed("commit") and not set(logged) & set(table.timeline())
    table.check(parka, spark, hudi_rs)

    # A large log makes one group due, and the other's logs stay older than that compaction.
    table.write(parka, "upsert", trips([4], 16, note="x" * 1_200_000))
    assert cities_with_logs(parka, table) == {"lima"}
    table.check(parka, spark, hudi_rs)

    oldest = table.timeline()[0]
    for ts in range(17, 21):
        table.write(
            spark, "upsert", trips([4], ts), {"hoodie.metadata.compact.max.delta.commits": "1"}
        )
    assert oldest not in table.timeline()
    table.check(parka, spark)
    spark.schedule_compaction(table)
    spark.run_compaction(table)
    assert not cities_with_logs(parka, table)
    table.check(parka, spark)
    parka.run("verify", table.path)


@cases(versions=(9,))
def test_joined_files_are_no_change_and_stop_once_spark_writes(
    case, new_table, parka, spark, hudi_rs
):
    table = new_table(settings={"hoodie.table.cdc.enabled": "true"})
    for number in range(17):
        table.write(parka, "bulk-insert", trips([2 * number], 1))
        assert len(table.completed("replacecommit")) == (number >= 15)
    table.check(parka, spark, hudi_rs)
    for reader in (parka, spark):
        assert_rows(reader.read(table, since=13), trips([28, 30, 32], 1), reader)
        assert_changes(reader.read(table, since=13, view="cdc"), table, [14, 15, 16], reader)

    table.write(spark, "upsert", trips([0, 32], 2))
    for number in range(17, 34):
        table.write(parka, "bulk-insert", trips([2 * number], 1))
    assert len(table.completed("replacecommit")) == 1
    table.check(parka, spark)
