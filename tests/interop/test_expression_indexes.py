"""Expression indexes. Hudi skips files and whole partitions by them, so wrong bounds lose rows."""

import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from cases import cases
from tables import TRIPS, trips

ZONE = "America/Los_Angeles"
INDEXED = {
    "hoodie.metadata.enable": "true",
    "hoodie.metadata.index.column.stats.enable": "false",
    "hoodie.write.lock.provider": "org.apache.hudi.client.transaction.lock.InProcessLockProvider",
}
SKIPPING = {
    "hoodie.metadata.enable": "true",
    "hoodie.enable.data.skipping": "true",
    "hoodie.fileIndex.dataSkippingFailureMode": "strict",
}
# Around midnight in that zone, in its summer, just after its clocks jump, and before 1970.
SECONDS = [1_709_279_999, 1_709_280_000, 1_719_817_200, 1_710_064_800, -1, None]
VALUES = {
    pa.int64(): SECONDS,
    pa.timestamp("us", "UTC"): [s and datetime.fromtimestamp(s, UTC) for s in SECONDS],
    pa.date32(): [date(2024, 2, 29), date(1969, 12, 31), date(2024, 3, 10), None],
    pa.string(): ["  Straße 12 ", "İx😀yx", "xxaé-7x", "", "ΟΔΟΣ", None],
    "time": ["2024-03-10 02:30:00", "2024-11-03 01:30:00", "2024-07-01 23:59:59", "soon", None],
    "any time": ["2024-03-01T05:00:00Z", "2024-3-1", "2024-07-01 23:00+05:30", "2024-02-30", None],
}
NUMBER, STAMP, DAY, TEXT, TIME, ANY_TIME = VALUES
FUNCTIONS = [
    *((name, TEXT, {}) for name in ("lower", "upper", "length", "trim", "ltrim", "rtrim")),
    ("substring", TEXT, {"pos": 2, "len": 3}),
    ("substring", TEXT, {"pos": -5, "len": 2}),
    ("substring", NUMBER, {"pos": 0, "len": 4}),
    ("regexp_extract", TEXT, {"pattern": "([0-9]+)", "idx": 1}),
    ("regexp_replace", TEXT, {"pattern": "x(.)", "replacement": "<$1>"}),
    ("trim", TEXT, {"trimString": "xİ"}),
    *((name, kind, {}) for name in ("year", "month", "day") for kind in (STAMP, DAY, ANY_TIME)),
    *((name, kind, {}) for name in ("hour", "to_date", "to_timestamp") for kind in (STAMP, DAY)),
    *((name, ANY_TIME, {}) for name in ("hour", "to_date", "to_timestamp")),
    *(("unix_timestamp", kind, {}) for kind in (STAMP, DAY, TIME)),
    *(("date_format", kind, {"format": "dd/MM/yyyy HH"}) for kind in (STAMP, DAY, TIME)),
    *((name, TIME, {"format": "yyyy-MM-dd HH:mm:ss"}) for name in ("to_date", "to_timestamp")),
    ("from_unixtime", NUMBER, {}),
    ("from_unixtime", NUMBER, {"format": "yyyy-MM-dd"}),
    ("date_add", DAY, {"days": 10}),
    ("date_sub", STAMP, {"days": 1}),
]


@pytest.fixture
def in_zone(spark):
    """Runs a statement in a Spark session of that zone."""
    yield lambda text, settings=None: spark.sql(
        text, {"spark.sql.session.timeZone": ZONE} | (settings or {})
    )
    spark.sql("SET spark.sql.session.timeZone=UTC")


def create_index(target, name, kind, column, function, options):
    listed = "".join(f", {key} = '{value}'" for key, value in options.items())
    return (
        f"CREATE INDEX {name} ON {target} USING {kind} ({column})"
        f" OPTIONS (expr = '{function}'{listed})"
    )


def in_parka(parka, table, statements, settings=None):
    script = "; ".join(statements)
    parka.run("sql", "--warehouse", table.path.parent, "-e", script, settings=settings)


def in_sparks_catalog(spark, table):
    name = f"indexed_{table.type}{table.version}_{abs(hash(table.path))}"
    spark.sql(f"CREATE TABLE {name} USING hudi LOCATION '{table.path}'")
    return name


def view_of(in_zone, table):
    """The table as it is now, read with data skipping."""
    options = "".join(f", '{key}' '{value}'" for key, value in SKIPPING.items())
    in_zone(f"CREATE OR REPLACE TEMP VIEW seen USING hudi OPTIONS (path '{table.path}'{options})")
    return "seen"


def stored_bounds(in_zone, table):
    """The least and the greatest value by column and file, as Hudi's own reader finds them."""
    rows = in_zone(
        "SELECT c.columnName, c.fileName, to_json(c.minValue) least, to_json(c.maxValue) most FROM"
        f" (SELECT ColumnStatsMetadata c FROM hudi_metadata('{table.path}') WHERE type = 3)"
    )

    def unwrapped(text):
        return text and next(iter(json.loads(text).values()))["value"]

    return {
        (row["columnName"], row["fileName"]): (unwrapped(row["least"]), unwrapped(row["most"]))
        for row in rows
    }


def spark_call(function, column, options):
    arguments = [column, *map(repr, options.values())]
    call = f"{function}({', '.join(arguments)})"
    if "trimString" in options:
        call = f"trim(BOTH {arguments[1]} FROM {column})"
    if function == "to_timestamp":
        return f"unix_micros({call})"
    return f"unix_date({call})" if function in ("to_date", "date_add", "date_sub") else call


@cases(types=("cow",), versions=(9,), variants=("zone", "no_zone"))
def test_each_function_gives_sparks_value(case, new_table, parka, in_zone):
    columns = {f"c{n}": function for n, function in enumerate(FUNCTIONS)}
    types = {
        name: TEXT if kind in (TIME, ANY_TIME) else kind for name, (_, kind, _) in columns.items()
    }
    settings = {key: value for key, value in INDEXED.items() if "lock" not in key}
    table = new_table(schema=pa.schema([*TRIPS, *types.items()]), settings=settings)
    # A file for each row, so that its bounds are its value.
    rows = [
        row | {name: VALUES[kind][n % len(VALUES[kind])] for name, (_, kind, _) in columns.items()}
        for n in range(6)
        for row in trips([n], 1, city=f"city{n}")
    ]
    table.write(parka, "upsert", rows[:3])
    zone = {"parka.index.timezone": ZONE} if case.variant == "zone" else {}
    creating = [
        create_index("trips", name, "column_stats", name, function, options)
        for name, (function, _, options) in columns.items()
    ]
    in_parka(parka, table, creating, zone)
    table.write(parka, "upsert", rows[3:], zone)
    parka.run("verify", table.path, settings={"parka.index.timezone": ZONE})

    bounds = stored_bounds(in_zone, table)
    calls = [f"{spark_call(f, name, options)} {name}" for name, (f, _, options) in columns.items()]
    results = in_zone(
        f"SELECT _hoodie_file_name, {', '.join(calls)} FROM {view_of(in_zone, table)}"
    )
    assert len(results) == len(rows)
    for result in results:
        for name, function in columns.items():
            least, most = bounds[name, result["_hoodie_file_name"]]
            if zone or result[name] is None:
                assert least == most == result[name], function
            else:
                assert least <= result[name] <= most, function


def timed_trips(numbers, ts):
    """An hour apart, from just before midnight in Los Angeles."""
    return [
        row | {"at": 1_709_276_400 + 3600 * n + 86_400 * 3 * ts, "rider": f"Rider{n}At{ts}"}
        for n, row in zip(numbers, trips(numbers, ts), strict=True)
    ]


@cases(("hudi", "parka"), versions=(9, 8))
def test_hudi_finds_parkas_rows_through_the_index(case, new_table, writers, parka, spark, in_zone):
    schema = pa.schema([*TRIPS, ("at", pa.int64()), ("rider", pa.string())])
    table = new_table(schema=schema, settings={k: v for k, v in INDEXED.items() if "lock" not in k})
    creator = next(writers)
    table.write(creator, "upsert", timed_trips(range(4), 1))
    name = in_sparks_catalog(spark, table)
    indexes = [
        ("hours", "column_stats", "at", "from_unixtime", {"format": "yyyy-MM-dd HH"}),
        ("riders", "bloom_filters", "rider", "upper", {}),
    ]
    if creator is parka:
        in_parka(parka, table, [create_index("trips", *index) for index in indexes])
    else:
        for index in indexes:
            in_zone(create_index(name, *index), INDEXED)

    def check():
        rows = table.model.rows()
        newest = max(rows, key=lambda row: row["at"])
        source = f"SELECT id FROM {view_of(in_zone, table)} WHERE"
        (hour,) = in_zone(f"SELECT from_unixtime({newest['at']}, 'yyyy-MM-dd HH') h")
        for condition in (
            f"from_unixtime(at, 'yyyy-MM-dd HH') = '{hour['h']}'",
            f"upper(rider) = '{newest['rider'].upper()}'",
        ):
            assert in_zone(f"{source} {condition}", SKIPPING) == [{"id": newest["id"]}], condition
        parka.run("verify", table.path, settings={"parka.index.timezone": ZONE})

    table.write(parka, "upsert", timed_trips([1, 5], 2))
    check()
    if creator is spark:
        # parka has found the zone. Three days before its clocks jump, it allows for that hour too.
        assert max(most for _, most in stored_bounds(in_zone, table).values()) == "2024-03-07 05"
    parka.savepoint(table, 1)
    table.write(parka, "upsert", [row | {"city": "bern"} for row in timed_trips([6], 3)])
    parka.run("compact", table.path)
    parka.run("cluster", table.path, "--sort-by", "fare")
    parka.run("clean", table.path, settings={"hoodie.clean.commits.retained": "1"})
    check()
    parka.restore(table, 1)
    table.forget_after(1)
    check()


@cases(types=("cow",), versions=(9,))
def test_hudi_keeps_up_an_index_of_parkas_and_would_show_a_wrong_one(new_table, parka, spark):
    table = new_table(settings={"hoodie.metadata.enable": "true"})
    table.write(parka, "upsert", trips(range(4), 1, note="Early"))
    in_parka(parka, table, [create_index("trips", "low", "column_stats", "note", "lower", {})])
    table.write(spark, "upsert", trips([0], 2, note="Late"))
    parka.run("verify", table.path)
    assert spark.session.read(table.path, SKIPPING, "lower(note) = 'late'").num_rows == 1
    assert spark.session.read(table.path, SKIPPING, "lower(note) = 'early'").num_rows == 3

    definitions = table.path / ".hoodie/.index_defs/index.json"
    definitions.write_text(definitions.read_text().replace('"lower"', '"upper"'))
    definitions.with_name(".index.json.crc").unlink(missing_ok=True)
    assert spark.session.read(table.path, SKIPPING, "upper(note) = 'LATE'").num_rows == 0
    with pytest.raises(Exception, match="expr_index_low has a wrong entry"):
        parka.run("verify", table.path)
    parka.run("verify", table.path, "--repair")
    assert spark.session.read(table.path, SKIPPING, "upper(note) = 'LATE'").num_rows == 1
