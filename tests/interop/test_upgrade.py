"""Table versions 2 to 5 as Hudi 0.12 writes them, and `parka upgrade`."""

import json
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from cases import cases
from engines import ParkaError, Spark
from releases import RELEASES
from tables import MARKED, assert_rows, assert_same, trips, user_columns

PAYLOAD = "hoodie.datasource.write.payload.class"
EVENT_TIME = {PAYLOAD: "org.apache.hudi.common.model.DefaultHoodieRecordPayload"}
OLD_JOB = {
    "hoodie.metadata.enable": "true",
    "hoodie.upsert.shuffle.parallelism": "1",
    "hoodie.delete.shuffle.parallelism": "1",
}
SHORT_MEMORY = {
    "hoodie.cleaner.commits.retained": "1",
    "hoodie.keep.min.commits": "2",
    "hoodie.keep.max.commits": "3",
    "hoodie.metadata.compact.max.delta.commits": "2",
}
SKIPPING = {"hoodie.metadata.enable": "true", "hoodie.enable.data.skipping": "true"}
ORDERINGS = {
    "long": (pa.int64(), int),
    "text": (pa.string(), "{:03d}".format),
    "decimal": (pa.decimal128(10, 2), lambda n: Decimal(n) / 4),
    "date": (pa.date32(), lambda n: date(2024, 1, n)),
}


@pytest.fixture
def old_spark(sessions):
    return Spark(sessions, "0.12.2")


def rows_of(engine, table, **options):
    return [user_columns(row) for row in engine.read(table, **options).to_pylist()]


def upgrade(parka, table, version):
    if "version=5" not in (table.path / ".hoodie/hoodie.properties").read_text():
        parka.adopt(table)
    (line,) = parka.run(
        "upgrade", table.path, "--to", version, "--json", settings=table.settings
    ).splitlines()
    assert json.loads(line)["items"][1] == str(version)
    table.version = version
    parka.run("verify", table.path)


def goes_on(table, parka, spark):
    """Hudi reads through the metadata table, and both write, a stale row included."""
    assert_rows(spark.session.read(table.path, SKIPPING), table.model.rows(), spark)
    table.write(spark, "upsert", trips([1, 20], 30) + trips([2], 0))
    table.write(parka, "upsert", trips([3, 21], 31) + trips([1], 0))
    table.check(parka, spark)
    assert f"hoodie.table.version={table.version}" in (
        (table.path / ".hoodie/hoodie.properties").read_text().splitlines()
    )
    parka.run("verify", table.path)


@cases(versions=(6,), variants=("to6", "to9"))
def test_version_5_is_read_and_upgraded(case, new_table, parka, old_spark, sessions):
    table = new_table(settings=OLD_JOB | EVENT_TIME)
    table.write(old_spark, "upsert", trips(range(8), 1))
    table.write(old_spark, "upsert", trips(range(6, 12), 2))
    table.write(old_spark, "delete", trips([0, 4, 11], 3))
    table.write(old_spark, "upsert", trips([1, 12], 4))
    properties = table.path / ".hoodie/hoodie.properties"
    assert "hoodie.table.version=5" in properties.read_text()
    table.check(parka, old_spark)
    assert_rows(parka.read(table, as_of=1), table.model.rows(1), parka)
    assert_rows(parka.read(table, since=1), table.model.changed(1), parka)
    parka.run("verify", table.path)
    with pytest.raises(ParkaError, match="parka upgrade"):
        parka.run("upsert", table.path, table.stage(trips([1], 5), "refused"))

    version = int(case.variant[2:])
    upgrade(parka, table, version)
    assert_rows(parka.read(table, as_of=1), table.model.rows(1), parka)
    if case.type == "mor":
        # Later versions would weigh the logged deletes by another rule.
        with pytest.raises(ParkaError, match="before its upgrade"):
            parka.read(table, as_of=2)
    else:
        assert_rows(parka.read(table, as_of=2), table.model.rows(2), parka)
    goes_on(table, parka, Spark(sessions, {6: "0.14.0", 9: RELEASES[9]}[version]))


@cases(versions=(6,), variants=("4", "3", "2"))
def test_versions_that_hudi_downgrades_to_are_read(case, new_table, parka, old_spark):
    table = new_table(settings=OLD_JOB)
    table.write(old_spark, "upsert", trips(range(6), 1))
    table.write(old_spark, "delete", trips([0, 3], 2))
    name = f"old_{case.type}_{case.variant}"
    old_spark.sql(f"CREATE TABLE {name} USING hudi LOCATION '{table.path}'")
    version = {"4": "FOUR", "3": "THREE", "2": "TWO"}[case.variant]
    old_spark.sql(f"CALL downgrade_table(table => '{name}', to_version => '{version}')")
    stored = (table.path / ".hoodie/hoodie.properties").read_text()
    assert f"hoodie.table.version={case.variant}" in stored
    table.check(parka)
    expected = [row for row in table.model.rows() if row["city"] == "oslo"]
    assert_rows(parka.read(table, where="city = 'oslo'"), expected, parka)
    parka.run("verify", table.path)


@cases(types=("mor",), versions=(6,), variants=(*ORDERINGS, "last_wins"))
def test_kryo_deletes_weigh_as_in_hudi(case, new_table, parka, old_spark, sessions):
    kind, value = ORDERINGS.get(case.variant, ORDERINGS["long"])
    payload = {} if case.variant == "last_wins" else EVENT_TIME
    table = new_table(schema=MARKED.set(1, pa.field("ts", kind)), settings=OLD_JOB | payload)

    def changes(numbers, ts, deleted=False):
        return [
            row | {"ts": value(ts), "city": "oslo", "_hoodie_is_deleted": deleted}
            for row in trips(numbers, ts)
        ]

    table.write(old_spark, "upsert", changes(range(9), 10))
    table.write(
        old_spark,
        "upsert",
        changes([0], 5)
        + changes([1], 5, True)
        + changes([2, 3], 20)
        + changes([4, 5, 6], 20, True),
    )
    table.write(
        old_spark,
        "upsert",
        changes([2], 25, True) + changes([3], 15, True) + changes([4], 15) + changes([5], 5),
    )
    expected = rows_of(old_spark, table)
    # Hudi 0.x holds a delete's date or decimal in another class than a row's, so the delete wins.
    kept = "04578" if case.variant in ("decimal", "date") else "034578"
    assert {row["id"][-1] for row in expected} == set(kept)
    assert_same(rows_of(parka, table), expected, parka)
    upgrade(parka, table, 6)
    for reader in (parka, Spark(sessions, RELEASES[6])):
        assert_same(rows_of(reader, table), expected, reader)


@cases(types=("mor",), versions=(6,))
def test_kryo_deletes_that_hudis_upgrade_leaves_are_read(new_table, parka, old_spark, spark):
    table = new_table(settings=OLD_JOB | EVENT_TIME)
    table.write(old_spark, "upsert", trips(range(6), 1))
    table.write(old_spark, "delete", trips([0, 4], 2))
    table.write(spark, "upsert", trips([1], 3))
    table.write(parka, "upsert", trips([2], 4))
    table.check(parka, spark)
    parka.run("compact", table.path)
    table.check(parka, spark)


@cases(versions=(6,), variants=("to8", "to9"), short=["mor6-to9"])
def test_hudi_goes_on_after_an_upgrade_of_version_6(case, new_table, parka, spark, sessions):
    indexes = {
        "hoodie.metadata.enable": "true",
        "hoodie.metadata.index.column.stats.enable": "true",
    }
    table = new_table(settings=indexes | EVENT_TIME)
    table.write(spark, "upsert", trips(range(6), 1))
    table.write(spark, "delete", trips([0, 5], 2))
    version = int(case.variant[2:])
    upgrade(parka, table, version)
    later = Spark(sessions, RELEASES[version])
    assert_rows(later.read(table, as_of=0), table.model.rows(0), later)
    goes_on(table, parka, later)


@cases(versions=(6,), variants=("to8", "to9"))
def test_an_upgrade_takes_the_archive_and_plans_along(case, new_table, parka, spark, sessions):
    table = new_table(settings={"hoodie.metadata.enable": "true"} | EVENT_TIME)
    inline = {
        "hoodie.compact.inline": str(case.type == "mor").lower(),
        "hoodie.compact.inline.max.delta.commits": "2",
    }
    for ts in range(1, 8):
        table.write(spark, "upsert", trips(range(ts, ts + 4), ts), SHORT_MEMORY | inline)
    spark.schedule_clustering(table, "fare")
    archived = parka.archived_instants(table)
    assert archived
    assert table.pending()

    version = int(case.variant[2:])
    upgrade(parka, table, version)
    assert not table.pending()
    assert not list(table.path.glob(".hoodie/[0-9]*"))
    later = Spark(sessions, RELEASES[version])
    assert parka.archived_instants(table) == later.archived_instants(table) == archived
    goes_on(table, parka, later)
    # Hudi's own archiver must be able to read the converted instants.
    for ts in (40, 41):
        table.write(later, "upsert", trips([1], ts), SHORT_MEMORY | inline)
    assert later.archived_instants(table) > archived
    table.check(parka, later)


@cases(versions=(8,), variants=("plain", "partial"))
def test_hudi_goes_on_after_an_upgrade_of_version_8(case, new_table, parka, spark, newest_spark):
    settings = {"hoodie.metadata.enable": "true", "hoodie.metadata.record.index.enable": "true"}
    if case.variant == "partial":
        settings[PAYLOAD] = "org.apache.hudi.common.model.PartialUpdateAvroPayload"
    table = new_table(settings=settings)
    table.model.fill_nulls = case.variant == "partial"
    table.write(spark, "upsert", trips(range(6), 1))
    table.write(spark, "delete", trips([0, 5], 2))
    upgrade(parka, table, 9)
    assert "version=9" in (table.path / ".hoodie/metadata/.hoodie/hoodie.properties").read_text()
    goes_on(table, parka, newest_spark)
