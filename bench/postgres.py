"""A snapshot against COPY TO STDOUT, and the lag and memory of following pgbench."""

import json
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import pyarrow as pa
from digest import after_upserts, digest
from harness import MIB, PARKA, Bench, Cost, check_rows, measure, parka, require
from postgres_server import Database, postgres_server
from pyarrow import csv
from report import Report
from workload import Workload, batches

from ingest import resident_bytes

SQL_TYPES = {
    pa.string(): "text",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float64(): "float8",
    pa.timestamp("us", "UTC"): "timestamptz",
}
# Each with its key and the column that pgbench changes. Its history has no key.
BANK = {"accounts": "aid, abalance", "branches": "bid, bbalance", "tellers": "tid, tbalance"}


def snapshot(bench: Bench, report: Report) -> None:
    rows = bench.workload.rows * 2 // 5
    base = Workload(bench.workload.cache, rows).base()
    schema = next(batches(base)).schema
    with postgres_server(max_wal_size="8GB", autovacuum="off") as server:
        database = server.admin
        columns = ", ".join(f"{field.name} {SQL_TYPES[field.type]}" for field in schema)
        load = ["-1", "-c", f"CREATE TABLE trips ({columns})"]
        load += ["-c", "COPY trips FROM STDIN (FORMAT csv, HEADER, FREEZE)"]
        with (
            subprocess.Popen([*database.psql, *load], stdin=subprocess.PIPE) as psql,
            csv.CSVWriter(psql.stdin, schema) as writer,
        ):
            for batch in batches(base):
                writer.write_batch(batch)
        require(psql.returncode == 0, "the trips were not loaded")
        database("ALTER TABLE trips ADD PRIMARY KEY (trip_id); CHECKPOINT")

        def plain() -> Cost:
            return measure(*database.psql, "-c", "COPY trips TO STDOUT", "-o", "/dev/null")

        def copied() -> Cost:
            source = ("--source", database.uri, "--source-table", "trips")
            cost = parka("ingest", bench.fresh("replica"), *source)
            parka("slot", "--source", database.uri, "--drop", slot_name(database))
            return cost

        baseline, cost = bench.in_turns(plain, copied)
    check_rows(bench.scratch / "replica", after_upserts(base))
    report.ratio(f"snapshot of {rows:,} rows", cost, "COPY TO STDOUT", baseline, 1.5)


def slot_name(database: Database) -> str:
    return database("SELECT pubname FROM pg_publication")


def check_bank(database: Database, folder: str) -> None:
    for name, columns in BANK.items():
        text = database(
            f"COPY (SELECT {columns} FROM pgbench_{name}) TO STDOUT (FORMAT csv, HEADER)"
        )
        expected = digest(csv.read_csv(pa.BufferReader(text.encode())).to_batches())
        read = [str(PARKA), "read", f"{folder}/public/pgbench_{name}", "--format", "arrow"]
        found = subprocess.check_output([*read, "--columns", columns])
        require(digest(pa.ipc.open_stream(found)) == expected, f"wrong rows in the copy of {name}")


def peak_resident_bytes(process: int) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def report_memory(sizes: Sequence[int], compactions: int, report: Report) -> None:
    """`sizes` has the process's memory after each commit."""
    third = len(sizes) // 3
    parts = (sizes[:1], sizes[third : 2 * third], sizes[-third:])
    first, middle, last = (median(part) / MIB for part in parts)
    report.line(
        f"  memory over {len(sizes):,} commits",
        None,
        f"{first:.0f} MiB at first, {middle:.0f} in the middle third, {last:.0f} in the last; "
        f"{compactions} compactions of the accounts",
    )
    if compactions < 2:
        report.line("  growth", None, "not judged: that takes two compactions")
        return
    # The first bound catches what a compaction leaves behind. It has room for the cache, which
    # fills while each table's timeline grows to 100 commits. The second catches what grows on.
    for name, growth, limit in [("first commit", last - first, 32), ("middle", last - middle, 8)]:
        remark = f"{growth:+.0f} MiB, {report.verdict(growth, limit)}"
        report.line(f"  growth since the {name}", None, remark)


def behind_pgbench(bench: Bench, report: Report) -> None:
    seconds, folder = bench.scaled(60, 6), str(bench.fresh("bank"))
    # Each round that committed: its lag, and the process's memory.
    rounds: list[tuple[float, int]] = []
    compactions: list[str] = []
    with postgres_server(fsync="on") as server:
        database = server.admin
        create = ["pgbench", "-iq", f"-s{bench.scaled(10, 1)}", database.uri]
        subprocess.run(create, capture_output=True, check=True)
        tables = ",".join(f"pgbench_{name}" for name in BANK)
        job = [
            "ingest",
            folder,
            "--source",
            database.uri,
            "--source-table",
            tables,
            "--type",
            "mor",
        ]
        parka(*job)
        command = [str(PARKA), *job, "--continuous", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:

            def watch() -> None:
                for result in map(json.loads, follower.stdout or ()):
                    if result["rows"]:
                        size = resident_bytes(follower.pid)
                        rounds.append((result["lag_seconds"], size))
                    for service in result["services"]:
                        if service["service"] == "compaction" and "accounts" in result["table"]:
                            compactions.extend(service["completed"])

            watcher = threading.Thread(target=watch)
            watcher.start()
            try:
                load = ["pgbench", "-n", "-c4", f"-T{seconds}", database.uri]
                printed = subprocess.check_output(load, text=True)
                # Whatever is not in the tables by then has lagged too long.
                time.sleep(2)
                peak = peak_resident_bytes(follower.pid)
            finally:
                follower.terminate()
                watcher.join()
        require(follower.returncode == 0 and len(rounds) >= 5, "the job failed")
        left = parka(*job).summary["lag_seconds"]
        check_bank(database, folder)
    rate = float(printed.partition("tps = ")[2].split()[0])
    lags, sizes = zip(*rounds, strict=True)
    report.line(
        f"behind pgbench, {rate:,.0f} transactions a second",
        Cost(seconds, peak, {}),
        f"median lag {median(lags):.2f} s, worst {max(*lags, left):.2f} s, "
        f"{report.verdict(max(*lags, left), 2)}",
    )
    report_memory(sizes, len(compactions), report)


STEPS = [snapshot, behind_pgbench]
