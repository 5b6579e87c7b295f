"""Real Hive metastores: parka's entries against Hudi's, and engines that read them by name."""

import json
import os
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import cycle

import pyarrow as pa
import pytest
from cases import cases
from catalog_entries import differences, metastore_entries
from engines import Spark
from metastore import METASTORES, metastore
from minio_server import BUCKET
from releases import RELEASES, ZONE, classpath, s3a_settings
from spark_hudi import Sessions
from tables import TRIPS, assert_same, trips, user_columns
from test_types import COLUMNS, typed_table, typed_trips
from trino_server import trino_server

SYNC = "hoodie.datasource.hive_sync."
SYNC_TIMES = ("last_commit_time_sync", "last_commit_completion_time_sync")
# Spark's own client is of this release.
SPARKS_METASTORE = METASTORES[0]
LAYOUTS = {"flat": (), "by_city": ("city",), "by_two": ("city", "id")}


@pytest.fixture(scope="module")
def metastores(store, tmp_path_factory):
    """From a release to its address. Each starts when it is first asked for."""

    @cache
    def address(release):
        folder = tmp_path_factory.mktemp("hive")
        return stack.enter_context(metastore(release, folder, os.environ["AWS_ENDPOINT_URL"]))

    with ExitStack() as stack:
        yield address


@pytest.fixture(scope="module")
def sessions(metastores, tmp_path_factory):
    hadoop = s3a_settings(os.environ["AWS_ENDPOINT_URL"])
    hadoop["hive.metastore.uris"] = metastores(SPARKS_METASTORE)
    options = {f"spark.hadoop.{key}": value for key, value in hadoop.items()}
    options["spark.sql.catalogImplementation"] = "hive"
    folder = tmp_path_factory.mktemp("spark")
    with closing(Sessions(folder, [classpath("s3a")], options)) as sessions:
        yield sessions


@pytest.fixture(scope="module")
def trino(store, tmp_path_factory):
    with trino_server(tmp_path_factory.mktemp("trino")) as query:
        yield query


@pytest.fixture
def database(tmp_path_factory):
    return tmp_path_factory.mktemp("db").name


def to_metastore(address, database):
    settings = {"enable": "true", "mode": "hms", "metastore.uris": address, "database": database}
    return {SYNC + key: value for key, value in settings.items()}


class Metastore:
    tool = "org.apache.hudi.hive.HiveSyncTool"
    ignored = ()

    def __init__(self, address):
        self.settings = partial(to_metastore, address)
        self.entries = partial(metastore_entries, address)


def typed_history(table):
    """The writes that a sync must follow: new partitions, a new column, a dropped partition."""
    yield "upsert", typed_trips(COLUMNS, range(4), 1), {}
    yield "upsert", [row | {"city": "new york"} for row in typed_trips(COLUMNS, [5], 2)], {}
    table.schema = table.schema.append(pa.field("tip", pa.int32()))
    yield "upsert", [row | {"tip": 3} for row in typed_trips(COLUMNS, [1], 3)], {"evolve": True}
    if table.partition_by:
        yield "drop-partition", typed_trips(COLUMNS, [0], 4), {}
    yield "upsert", typed_trips(COLUMNS, [3], 5), {}


def follow_hudis_entries(catalog, database, table, writers, parka, spark):
    """Whoever writes syncs to `database`. Only Hudi syncs to a second one, until the end."""
    reference = f"{database}_of_hudi"

    def hudi_syncs(name):
        settings = catalog.settings(name) | {f"{SYNC}table": table.path.name}
        spark.session.sync(catalog.tool, table.path, settings)

    def compare(step, but=()):
        entries = catalog.entries(database), catalog.entries(reference)
        found = differences(*entries, ignored=catalog.ignored + but)
        assert not found, "\n".join([f"after {step}", *found])

    for at, (operation, rows, options) in enumerate(typed_history(table)):
        writer = next(writers)
        settings = catalog.settings(database) if writer is parka else {}
        table.write(writer, operation, rows, settings, **options)
        if writer is not parka:
            hudi_syncs(database)
        hudi_syncs(reference)
        # To save a call, a commit may leave the times of one of three names behind.
        compare(f"write {at}, by {writer}", but=SYNC_TIMES if table.type == "mor" else ())
    parka.run("sync", table.path, settings=catalog.settings(database))
    hudi_syncs(reference)
    compare("a full pass")

    names = {"trips"} | ({"trips_ro", "trips_rt"} if table.type == "mor" else set())
    partitions = {table.model.partition(row) for row in table.model.rows()} - {()}
    found = {name: set(entry["partitions"]) for name, entry in catalog.entries(database).items()}
    assert found == dict.fromkeys(names, partitions)

    rows = [row | {"city": "rome"} for row in typed_trips(COLUMNS, [6], 6)]
    table.write(parka, "upsert", rows, catalog.settings(reference))
    parka.run("sync", table.path)
    hudi_syncs(database)
    compare("the two changed places")


@cases(("parka", "hudi+parka"), versions=(9, 6), variants=tuple(LAYOUTS))
def test_the_entries_are_hudis(case, new_table, metastores, database, parka, sessions):
    # On version 6 Hudi takes the completion time from a file's, in the JVM's zone.
    in_utc = case.version == 6 and case.writers == "parka"
    spark = Spark(sessions, RELEASES[9], "UTC" if in_utc else ZONE)
    table = typed_table(new_table, COLUMNS, partition_by=LAYOUTS[case.variant])
    writers = cycle({"parka": parka, "hudi": spark}[n] for n in case.writers.split("+"))
    catalog = Metastore(metastores(SPARKS_METASTORE))
    follow_hudis_entries(catalog, database, table, writers, parka, spark)


def write_history(table, location, parka, address, database):
    """Only the first write is told of the catalog."""

    def write(operation, rows, *words):
        source = table.stage(rows, len(table.model.states))
        parka.run(operation, location, source, *words)
        table.model.apply(operation, rows)

    write(
        *("upsert", trips(range(8), 1) + (rome := trips([8], 1, city="rome"))),
        *("--key", "id", "--order-by", "ts", "--partition-by", "city", "--type", table.type),
        *("--table-version", table.version, "--catalog", address, "--database", database),
    )
    table.schema = TRIPS.append(pa.field("tip", pa.int32()))
    write("upsert", trips([9], 2, city="new york", tip=3), "--evolve")
    parka.run("drop-partition", location, "rome")
    table.model.apply("drop-partition", rome)
    write("upsert", trips(range(2, 5), 4, tip=1))
    write("delete", trips([0], 5))


def base_rows(location, parka):
    lines = parka.run("read", location, "--read-optimized", "--format", "jsonl").splitlines()
    rows = list(map(json.loads, lines))
    assert "t000" in [row["id"] for row in rows], "its delete should be in a log"
    return rows


def check_query(query, name, rows):
    assert_same([user_columns(row) for row in query(f"SELECT * FROM {name}")], rows, name)
    assert query(f"SELECT id FROM {name} WHERE city = 'new york'") == [{"id": "té009"}]


@cases()
def test_spark_sql_reads_by_name(new_table, metastores, database, parka, newest_spark):
    table, location = new_table(), f"s3://{BUCKET}/{database}/trips"
    write_history(table, location, parka, metastores(SPARKS_METASTORE), database)
    check_query(newest_spark.sql, f"{database}.trips", table.model.rows())
    if table.type == "mor":
        check_query(newest_spark.sql, f"{database}.trips_rt", table.model.rows())
        check_query(newest_spark.sql, f"{database}.trips_ro", base_rows(location, parka))


@cases(variants=METASTORES)
def test_trino_reads_by_name(case, new_table, metastores, database, parka, trino):
    table, location = new_table(), f"s3://{BUCKET}/{database}/trips"
    write_history(table, location, parka, metastores(case.variant), database)
    settings = {
        "hive.metastore.uri": metastores(case.variant),
        "fs.s3.enabled": "true",
        "s3.endpoint": os.environ["AWS_ENDPOINT_URL"],
        "s3.region": os.environ["AWS_REGION"],
        "s3.path-style-access": "true",
        "s3.aws-access-key": os.environ["AWS_ACCESS_KEY_ID"],
        "s3.aws-secret-key": os.environ["AWS_SECRET_ACCESS_KEY"],
    }
    pairs = ", ".join(f"\"{key}\" = '{value}'" for key, value in settings.items())
    trino(f"CREATE CATALOG {database} USING hudi WITH ({pairs})")
    name = f"{database}.{database}.trips"
    if table.type == "mor":
        # It reads no logs, under any of the three names.
        for suffix in ("_ro", "_rt", ""):
            check_query(trino, name + suffix, base_rows(location, parka))
        parka.run("compact", location)
    check_query(trino, name, table.model.rows())
    parka.run("verify", location)


@cases(versions=(9,))
def test_parka_and_spark_sql_find_each_others_tables(
    case, metastores, database, parka, newest_spark, tmp_path
):
    def ours(statement):
        words = ("--catalog", metastores(SPARKS_METASTORE), "--format", "jsonl")
        return list(map(json.loads, parka.run("sql", *words, "-e", statement).splitlines()))

    def create(name):
        return (
            f"CREATE TABLE {database}.{name} (id INT, ts BIGINT, city STRING) USING hudi "
            f"PARTITIONED BY (city) LOCATION 'file:{tmp_path / name}' "
            f"TBLPROPERTIES (type = '{case.type}', primaryKey = 'id', preCombineField = 'ts')"
        )

    def check(name, *rows):
        for query in (ours, theirs):
            found = query(f"SELECT id, ts, city FROM {database}.{name} ORDER BY id")
            assert [tuple(row.values()) for row in found] == list(rows)

    theirs = newest_spark.sql
    theirs(f"CREATE DATABASE {database}")
    theirs(create("of_spark"))
    theirs(f"INSERT INTO {database}.of_spark VALUES (1, 1, 'oslo'), (2, 1, 'lima')")
    check("of_spark", (1, 1, "oslo"), (2, 1, "lima"))

    parka.run("sql", "--catalog", metastores(SPARKS_METASTORE), "-e", create("of_parka"))
    theirs(f"INSERT INTO {database}.of_parka VALUES (3, 1, 'rome')")
    check("of_parka", (3, 1, "rome"))
