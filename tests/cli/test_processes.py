"""Real processes that race, are killed, are interrupted or run out of room."""

import random
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from emulators import LONG, emulated, only_long

ROUNDS = 10 if LONG else 1
SHAPE = ("--key", "id", "--order-by", "v")


def on_stores(*short):
    """Each table type in each place. Without PARKA_LONG, the disk and the cases named."""
    cases = [(store, kind) for store in ("disk", "s3", "azure", "gcs") for kind in ("cow", "mor")]
    return pytest.mark.parametrize(
        ("store", "kind"),
        [c if c[0] == "disk" or c in short else pytest.param(*c, marks=only_long) for c in cases],
    )


@pytest.fixture
def place(parka, store):
    with emulated(store, parka.folder) as found:
        yield found


def version(parka, v, rows=100_000):
    ids = np.arange(rows)
    columns = {"id": ids, "v": np.full(rows, v), "p": ids % 4, "x": np.sin(ids + v)}
    pq.write_table(pa.table(columns), parka.folder / "rows.parquet")
    return "rows.parquet"


def stored_version(parka, uri="t", rows=100_000):
    parka("read", uri, "-o", "out.parquet")
    table = pq.read_table(parka.folder / "out.parquet")
    assert np.array_equal(np.sort(table["id"]), np.arange(rows))
    [v] = table["v"].unique().to_pylist()
    return v


def start_writing(parka, place, *words):
    """Returns once the command has an inflight instant."""

    def inflight():
        return {path for path in place.paths("t/.hoodie/timeline") if path.endswith("inflight")}

    known = inflight()
    process = parka.start(*words)
    while not inflight() - known and process.poll() is None:
        time.sleep(0.01 if place.address else 0.001)
    return process


@on_stores(("s3", "cow"), ("azure", "mor"))
def test_eight_racing_processes_lose_and_double_nothing(parka, store, place, kind):
    table = f"{place.uri}/t"
    # These emulators are slow.
    commits = 3 * ROUNDS if store in ("disk", "s3") else 4 if LONG else 1
    flags = (*SHAPE, "--type", kind, "-c", "hoodie.time.generator.max_expected_clock_skew_ms=1")

    def race(writer):
        for n in range(commits):
            # A key of its own, and one that every writer inserts.
            text = f"id,v\n{1000 * (writer + 1) + n},0\n{n},{writer}\n"
            parka("upsert", table, parka.file(f"{writer}.csv", text), *flags)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(race, range(8)))
    found = sorted((row["id"], row["v"]) for row in parka.rows(table))
    parka("verify", table)
    own = [(1000 * (writer + 1) + n, 0) for writer in range(8) for n in range(commits)]
    assert found == [(n, 7) for n in range(commits)] + own


@on_stores(("s3", "mor"), ("azure", "cow"))
def test_kill_9_leaves_the_old_rows_or_the_new(parka, place, kind):
    table = f"{place.uri}/t"
    dice = random.Random(5)
    spill = parka.folder / "spill"
    spill.mkdir()
    tight = ("--memory", "8M", "--spill-dir", spill)
    parka("upsert", table, version(parka, 0), *SHAPE, "--partition-by", "p", "--type", kind)
    stored, kills = 0, 0
    # A commit to a store takes longer, and fewer are tried.
    rounds, span = (9 if LONG else 3, 8) if place.address else (9 * ROUNDS, 1)
    for v in range(1, 1 + rounds):
        words = (
            ("upsert", table, version(parka, v)) if v % 3 else ("cluster", table, "--sort-by", "x")
        )
        process = start_writing(parka, place, *words, *tight)
        time.sleep(span * dice.choice([0, 0.01, 0.1]) * dice.random())
        process.kill()
        kills += process.wait() == -signal.SIGKILL
        previous, stored = stored, stored_version(parka, table)
        assert stored in (previous, v)
        assert not list(spill.iterdir())
    assert kills
    parka("upsert", table, version(parka, 999))
    parka("cluster", table, "--execute-only")
    parka("compact", table)
    assert stored_version(parka, table) == 999
    parka("verify", table)


@pytest.mark.parametrize("store", ["disk"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_rolls_back(parka, place, number):
    rows = 1_500_000
    parka("upsert", "t", version(parka, 0, rows), *SHAPE, "--partition-by", "p")
    files = set(parka.folder.glob("t/*/*.parquet"))
    process = start_writing(parka, place, "upsert", "t", version(parka, 1, rows), "--threads", "1")
    process.send_signal(number)
    assert "interrupted" in process.communicate()[1] and process.returncode == 1
    assert len(parka.json("timeline", "t")) == 1
    assert set(parka.folder.glob("t/*/*.parquet")) == files


@pytest.mark.parametrize("memory", ["1M", "1G"])
def test_running_out_of_room_changes_nothing(parka, memory):
    parka("upsert", "t", version(parka, 0), *SHAPE)
    message = parka(
        *("upsert", "t", version(parka, 1), "--memory", memory),
        code=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert "File too large" in message
    assert stored_version(parka) == 0
    parka("verify", "t")


def test_many_partitions_need_few_open_files(parka):
    pq.write_table(pa.table({"id": range(500), "v": range(500)}), parka.folder / "wide.parquet")
    for words in (("upsert", "t", "wide.parquet", *SHAPE, "--partition-by", "v"), ("read", "t")):
        out = parka(
            *words,
            *("--threads", "4"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        )
    assert len(out.splitlines()) == 2 + 500
