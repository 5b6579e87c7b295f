"""Resident memory stays within 1.25 x --memory + 256 MiB, however wide the rows are."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

BOUND_MIB = 1.25 * 32 + 256


def run_within_bound(parka, *words):
    assert parka.with_peak(*words, "--memory", "32M")[1] < BOUND_MIB, words


def write(parka, batches):
    first = next(batches)
    with pq.ParquetWriter(parka.folder / "rows.parquet", first.schema, store_schema=False) as file:
        for batch in (first, *batches):
            file.write(batch)


@pytest.mark.parametrize("sort_by", ["id", "text"])
def test_sorting_wide_rows_that_lie_together(parka, sort_by):
    wide, narrow = 300, 20_000
    order = np.random.default_rng(1).permutation(wide)

    def batches():
        for part in np.split(order, 30):
            yield pa.table({"id": part, "text": [f"{n:05}" + "x" * (1 << 20) for n in part]})
        ids = np.arange(wide, wide + narrow)[::-1]
        yield pa.table({"id": ids, "text": [f"{n:05}" for n in ids]})

    write(parka, batches())
    run_within_bound(parka, "bulk-insert", "t", "rows.parquet", "--key", "id")
    run_within_bound(parka, "cluster", "t", "--sort-by", sort_by)
    (path,) = (one["base_file"] for one in parka.json("files", "t"))
    ids = pq.read_table(parka.folder / "t" / path, columns=["id"])["id"]
    assert ids.to_pylist() == list(range(wide + narrow))


def test_freed_buffers_do_not_add_up(parka):
    """Each leaves a hole in the heap that is just too small for the next."""
    parts = np.split(np.random.default_rng(1).permutation(1000), 100)
    write(parka, (pa.table({"id": ids, "text": ["x" * (1 << 20)] * len(ids)}) for ids in parts))
    run_within_bound(parka, "bulk-insert", "t", "rows.parquet", "--key", "id")
    run_within_bound(parka, "cluster", "t", "--sort-by", "id")


@pytest.mark.parametrize("is_nested", [False, True])
def test_one_long_value_in_every_row(parka, is_nested):
    rows = 4000
    text = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * 100_000])
    column = (
        pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32), text) if is_nested else text
    )
    write(parka, iter([pa.table({"id": np.arange(rows), "text": column})]))
    run_within_bound(parka, "upsert", "t", "rows.parquet", "--key", "id")
    run_within_bound(parka, "cluster", "t", "--sort-by", "id")
    run_within_bound(parka, "read", "t", "--format", "arrow", "-o", os.devnull)


def test_indexes_follow_a_file_whose_keys_do_not_fit_in_memory(parka):
    def rows(ids, v):
        write(parka, iter([pa.table({"id": ids, "v": (ids + v) % 7})]))
        return "rows.parquet"

    parka(
        "upsert",
        "t",
        rows(np.arange(5000), 0),
        "--key",
        "id",
        "-c",
        "hoodie.index.type=RECORD_INDEX",
    )
    parka("index", "t", "--add", "by_v", "--on", "v")
    parka("upsert", "t", rows(np.arange(4000, 5100), 1), "--memory", "1M")
    parka("delete", "t", rows(np.arange(100), 0), "--memory", "1M")
    assert "No faults in 5,000 rows" in parka("verify", "t")


@pytest.mark.parametrize("name", ["rows.csv.gz", "rows.jsonl.zst", "rows.arrows.gz", "rows.arrow"])
def test_a_small_file_that_inflates_is_refused(parka, name):
    path, piece = str(parka.folder / name), b"x" * (20 << 20)
    with pa.output_stream(path) as file:
        if "arrow" in name:
            rows = pa.table({"text": [piece] * 12})
            if name.endswith(".gz"):
                writer = pa.ipc.new_stream(file, rows.schema)
            else:
                packed = pa.ipc.IpcWriteOptions(compression="zstd")
                writer = pa.ipc.new_file(file, rows.schema, options=packed)
            with writer:
                writer.write(rows)
        else:
            file.write(b"text\n" if "csv" in name else b'{"text": "')
            file.writelines([piece] * 2)
    told = parka("insert", "t", name, "--memory", "32M", code=1)
    assert name in told
    assert ("inflates beyond --memory" if "arrow" in name else "limit of 16 MiB") in told
