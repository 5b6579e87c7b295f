"""ClickHouse and Daft read parka's tables, as far as they read Hudi's."""

import os
from itertools import count

import pytest
from cases import cases
from minio_server import BUCKET
from objects import upload
from other_readers import ReaderError, read_with
from tables import TRIPS, assert_rows, trips

COPIES = count()


class ClickHouse:
    def __repr__(self):
        return "ClickHouse"

    def read(self, table):
        folder = f"{next(COPIES)}/trips"
        upload(table.path, folder)
        return read_with("clickhouse", f"{os.environ['AWS_ENDPOINT_URL']}/{BUCKET}/{folder}/")


class Daft:
    def __repr__(self):
        return "Daft"

    def read(self, table):
        return read_with("daft", table.path)


@pytest.fixture
def clickhouse(store):
    return ClickHouse()


@pytest.fixture
def daft(private):
    return Daft()


def write_history(table, parka):
    table.write(parka, "upsert", trips(range(12), 1))
    table.write(parka, "upsert", trips(range(8, 16), 2))
    table.write(parka, "delete", trips([0, 9], 3))


@cases(types=("cow",))
def test_clickhouse_reads_copy_on_write(new_table, parka, clickhouse):
    write_history(table := new_table(), parka)
    table.check(clickhouse)


@cases(types=("mor",))
def test_clickhouse_reads_the_base_files_of_merge_on_read(new_table, parka, clickhouse):
    write_history(table := new_table(), parka)
    base_rows = parka.read(table, view="optimized").select(TRIPS.names).to_pylist()
    assert trips([0], 1)[0] in base_rows
    assert_rows(clickhouse.read(table), base_rows, clickhouse)
    parka.run("compact", table.path)
    table.check(clickhouse)


@cases(types=("cow",), versions=(6,))
@pytest.mark.parametrize("partition_by", [("city",), ()], ids=["partitioned", "flat"])
def test_daft_reads_copy_on_write_of_version_6(new_table, parka, daft, partition_by):
    write_history(table := new_table(partition_by=partition_by), parka)
    table.check(daft)


@cases(without=["cow6"])
def test_daft_refuses_the_rest(new_table, parka, daft):
    table = new_table()
    table.write(parka, "upsert", trips(range(4), 1))
    with pytest.raises(ReaderError, match=r"Only support (COPY_ON_WRITE|table version 5 and 6)"):
        daft.read(table)


def replace_files(table, parka):
    table.write(parka, "upsert", trips(range(4), 1))
    table.write(parka, "overwrite", trips(range(2, 6), 2))
    table.write(parka, "upsert", trips([6], 3))


@cases(types=("cow",))
def test_clickhouse_leaves_out_replaced_files(new_table, parka, clickhouse):
    replace_files(table := new_table(), parka)
    table.check(clickhouse)


@cases(types=("cow",), versions=(6,))
def test_daft_reads_replaced_files_until_they_are_cleaned(new_table, parka, daft):
    replace_files(table := new_table(), parka)
    assert_rows(daft.read(table), table.model.rows(0) + table.model.rows(), daft)
    keep_one = {"hoodie.clean.policy": "KEEP_LATEST_FILE_VERSIONS"}
    parka.run("clean", table.path, settings=keep_one | {"hoodie.clean.fileversions.retained": 1})
    table.check(daft)


@cases(types=("cow",), versions=(6,))
def test_daft_finds_no_columns_after_an_empty_commit(new_table, parka, daft):
    """It takes them from a file of the last commit, and a change of settings writes none."""
    write_history(table := new_table(), parka)
    parka.run("config", table.path, "hoodie.clean.commits.retained=7")
    assert daft.read(table).shape == (0, 0)
    table.write(parka, "upsert", trips([1], 4))
    table.check(daft)
