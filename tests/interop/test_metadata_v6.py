"""The metadata table of version 6, beside each release that writes it."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from cases import IN_TURNS, cases
from engines import Spark
from tables import TRIPS, assert_rows, trips

RELEASES = ("0.15.0", "0.14.0", "1.1.1")
INDEXES = {
    "hoodie.metadata.enable": "true",
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.metadata.index.bloom.filter.enable": "true",
    "hoodie.metadata.record.index.enable": "true",
    "hoodie.metadata.record.index.min.filegroup.count": "2",
    "hoodie.metadata.record.index.max.filegroup.count": "2",
    "hoodie.index.type": "RECORD_INDEX",
}
BY_BLOOM_FILTERS = INDEXES | {
    "hoodie.index.type": "BLOOM",
    "hoodie.bloom.index.use.metadata": "true",
}
SKIPPING = {
    "hoodie.metadata.enable": "true",
    "hoodie.enable.data.skipping": "true",
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.metadata.record.index.enable": "true",
    # Otherwise Hudi reads every file when it cannot use an index.
    "hoodie.fileIndex.dataSkippingFailureMode": "strict",
}
COMPACTS = {"hoodie.metadata.compact.max.delta.commits": "1"}


@pytest.fixture
def hudi(case, sessions):
    return Spark(sessions, case.variant)


@pytest.fixture
def in_turns(case, parka, hudi):
    return (parka, hudi) if case.writers == "parka+hudi" else (hudi, parka)


def check(table, parka, hudi, more_filters=None, dropped=()):
    rows = table.model.rows()
    last = max(rows, key=lambda row: (row["ts"], row["id"]))
    filters = {
        None: lambda row: True,
        f"ts >= {last['ts']}": lambda row: row["ts"] >= last["ts"],
        f"id = '{last['id']}'": lambda row: row["id"] == last["id"],
    }
    for where, test in (filters | (more_filters or {})).items():
        expected = list(filter(test, rows))
        assert_rows(hudi.session.read(table.path, SKIPPING, where), expected, hudi)
        assert_rows(parka.read(table, where=where), expected, parka)
    parka.run("verify", table.path)
    listed = map(json.loads, parka.run("index", table.path, "--json").splitlines())
    built = {index["name"] for index in listed if index["state"] != "unbuilt"}
    assert built | set(dropped) == {"files", "column_stats", "bloom_filters", "record_index"}


def restore_markers(table, instant):
    """A writer removes them once it has committed."""
    (commit,) = table.timeline_folder.glob(f"{instant}.*commit")
    for stats in json.loads(commit.read_text())["partitionToWriteStats"].values():
        for path in (stat["path"] for stat in stats):
            kind = "CREATE" if path.endswith(".parquet") else "APPEND"
            marker = table.path / f".hoodie/.temp/{instant}/{path}.marker.{kind}"
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def own_instants(table, pattern):
    return sorted(path.name for path in (table.path / ".hoodie/metadata/.hoodie").glob(pattern))


@cases(IN_TURNS, versions=(6,), variants=RELEASES, short=["mor6-hudi+parka-0.15.0"])
def test_writers_take_turns(new_table, in_turns, parka, hudi):
    first, second = in_turns
    table = new_table(settings=INDEXES)
    table.write(first, "upsert", trips(range(6), 1))
    built = own_instants(table, "0000*.deltacommit")
    table.write(second, "upsert", trips(range(4, 9), 2), COMPACTS)
    table.write(second, "delete", trips([0, 8], 3))
    table.write(first, "upsert", trips(range(7, 11), 4))
    check(table, parka, hudi)
    assert own_instants(table, "*001.commit")
    assert own_instants(table, "0000*.deltacommit") == built, "neither built it anew"


@cases(versions=(6,), variants=RELEASES)
def test_hudi_goes_on_after_parkas_services(case, new_table, parka, hudi):
    table = new_table(settings=BY_BLOOM_FILTERS)
    short_memory = {
        "hoodie.compact.inline": str(case.type == "mor").lower(),
        "hoodie.clean.commits.retained": "2",
        "hoodie.keep.min.commits": "3",
        "hoodie.keep.max.commits": "4",
    }
    for ts in range(1, 30):
        table.write(parka, "upsert", trips(range(ts, ts + 3), ts), short_memory)
        if ts == 20:
            parka.run("cluster", table.path, "--sort-by", "fare")
    assert own_instants(table, "*002.clean")
    assert own_instants(table, "archived/.commits_.archive.*")
    check(table, parka, hudi)

    table.write(hudi, "upsert", trips(range(0, 34, 3), 30), COMPACTS | short_memory)
    table.write(parka, "overwrite-dynamic", trips([2, 40], 31))
    table.write(hudi, "upsert", trips([1, 2, 4, 40], 32), COMPACTS)
    check(table, parka, hudi)


@cases(IN_TURNS, versions=(6,), variants=RELEASES)
def test_one_restores_what_the_other_wrote(new_table, in_turns, parka, hudi):
    writer, restorer = in_turns
    table = new_table(settings=INDEXES)
    table.write(writer, "upsert", trips(range(4), 1))
    restorer.savepoint(table, 0)
    table.write(writer, "delete", trips([0], 2))
    table.write(writer, "upsert", trips(range(2, 8), 3))
    restorer.restore(table, 0)
    table.forget_after(0)
    # Hudi's procedure lacks the job's options, and 1.x drops an index that its options do not name.
    is_hudi_1 = restorer is hudi and hudi.release.startswith("1.")
    check(table, parka, hudi, dropped=["bloom_filters"] if is_hudi_1 else [])
    table.write(writer, "upsert", trips([0, 7], 4))
    table.write(restorer, "upsert", trips([1, 6, 7], 5))
    check(table, parka, hudi)


@cases(IN_TURNS, versions=(6,), variants=RELEASES)
def test_one_rolls_back_what_the_other_left_unfinished(new_table, in_turns, parka, hudi):
    """The write dies between its two commits, and then also before that of the metadata table."""
    dying, next_writer = in_turns
    table = new_table(settings=INDEXES)
    table.write(dying, "upsert", trips(range(4), 1))
    for ts, folders in ((2, [".hoodie"]), (4, [".hoodie", ".hoodie/metadata/.hoodie"])):
        # A write that dies sets off no compaction.
        table.write(dying, "upsert", trips([0, 1, 10 * ts], ts), {"hoodie.compact.inline": "false"})
        lost = table.commits[-1].requested
        table.forget_after(len(table.commits) - 2)
        restore_markers(table, lost)
        for folder in folders:
            (completed,) = (table.path / folder).glob(f"{lost}.*commit")
            completed.unlink()
        if next_writer is parka:
            parka.run("rollback", table.path, lost, "--yes")
        table.write(next_writer, "upsert", trips([1, 10 * ts, 10 * ts + 1], ts + 1))
        assert not table.pending()
        table.check(parka)
        # Hudi 0.x gives its rollback a later time than the write that sets it off, and reads no log
        # past that rollback's block until another commit follows, with or without a metadata table.
        table.write(dying, "upsert", trips([2, 10 * ts + 1], ts + 1, note="after"))
        check(table, parka, hudi)


@cases(versions=(6,), variants=RELEASES)
def test_statistics_of_every_type(new_table, parka, hudi):
    extra = {
        "price": pa.decimal128(9, 2),
        "day": pa.date32(),
        "seen": pa.timestamp("us", "UTC"),
        "paid": pa.bool_(),
    }
    schema = pa.schema([*map(pa.field, extra, extra.values()), *TRIPS])
    table = new_table(schema=schema, settings=INDEXES | {"hoodie.parquet.small.file.limit": "0"})

    def rows(numbers, ts):
        values = {
            "price": Decimal(25 * ts).scaleb(-2),
            "day": date(2024, 1, ts),
            "seen": datetime(2024, 1, ts, tzinfo=UTC),
            "paid": ts % 2 == 0,
        }
        return trips(numbers, ts, **values)

    filters = {
        "price > 0.3 and ts < 9": lambda row: row["price"] > Decimal("0.3"),
        "day <= '2024-01-02' and fare > 0": lambda row: row["day"] <= date(2024, 1, 2),
        "seen > '2024-01-01 12:00:00' and paid = true": lambda row: row["ts"] > 1 and row["paid"],
    }
    table.write(parka, "upsert", rows(range(4), 1))
    table.write(parka, "upsert", rows(range(3, 6), 2))
    check(table, parka, hudi, filters)
    table.write(hudi, "upsert", rows([0, 6], 3), COMPACTS)
    table.write(parka, "upsert", rows([1, 7], 4), COMPACTS)
    check(table, parka, hudi, filters)


@cases(versions=(6,), variants=("1.1.1",))
def test_parka_goes_on_after_hudis_upgrade(new_table, parka, hudi, sessions):
    table = new_table(settings=INDEXES)
    table.write(Spark(sessions, "0.15.0"), "upsert", trips(range(6), 1))
    table.write(parka, "upsert", trips(range(4, 8), 2))
    table.version = 9
    table.write(hudi, "upsert", trips([0], 3))
    assert "hoodie.table.version=9" in (table.path / ".hoodie/hoodie.properties").read_text()
    table.write(parka, "upsert", trips([1, 5, 9], 4), COMPACTS)
    table.check(parka, hudi)
    parka.run("verify", table.path)
    table.write(hudi, "upsert", trips([1, 2, 9], 5))
    table.check(parka, hudi)
