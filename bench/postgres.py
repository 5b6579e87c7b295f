"""A snapshot against COPY TO STDOUT, and the lag and memory of following pgbench."""

import json
import subprocess
import threading
import time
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


def behind_pgbench(bench: Bench, report: Report) -> None:
    seconds, folder = bench.scaled(36, 6), str(bench.fresh("bank"))
    # Each round that committed: its lag, and the process's memory.
    rounds: list[tuple[float, int]] = []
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

            watcher = threading.Thread(target=watch)
            watcher.start()
            try:
                load = ["pgbench", "-n", "-c4", f"-T{seconds}", database.uri]
                printed = subprocess.check_output(load, text=True)
                # Whatever is not in the tables by then has lagged too long.
                time.sleep(2)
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
        Cost(seconds, max(sizes), {}),
        f"median lag {median(lags):.2f} s, worst {max(*lags, left):.2f} s, "
        f"{report.verdict(max(*lags, left), 2)}",
    )
    # Memory takes one step up in the first ten seconds or so, and should then stay level.
    quarter = len(sizes) // 4
    early, late = median(sizes[2 * quarter : 3 * quarter]), median(sizes[-quarter:])
    report.line(
        f"  memory over {len(sizes):,} commits",
        None,
        f"{sizes[0] / MIB:.0f} MiB at first, {early / MIB:.0f} in the third quarter, "
        f"{late / MIB:.0f} in the last; "
        f"ratio {report.verdict(late / early, 1.1)}",
    )


STEPS = [snapshot, behind_pgbench]
