"""Measures parka against its targets. Exits 1 if a command fails or leaves the wrong rows."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import postgres
from comparisons import adoption, against
from harness import FULL_ROWS, HERE, Bench, BenchError
from indexes import STEPS as INDEX_STEPS
from memory import memory
from race.run import race
from race.shapes import SHAPES
from report import Report
from s3 import s3
from scale_out import task_sizes
from speed import avro, speed
from stream import stream
from workload import Workload

import ingest
import services
from sql import sql

GROUPS: dict[str, Sequence[Callable[[Bench, Report], None]]] = {
    "speed": [speed],
    "stream": [stream],
    "sql": [sql],
    "avro": [avro],
    "s3": [s3],
    "memory": [memory],
    "services": services.STEPS,
    "indexes": INDEX_STEPS,
    "adoption": [adoption],
    "ingest": ingest.STEPS,
    "postgres": postgres.STEPS,
    "scale-out": [task_sizes],
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}")
    parser.add_argument("--rows", type=int, default=FULL_ROWS, help="rows of the base load")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--ten-times", action="store_true", help="also at 10 x rows")
    parser.add_argument("--peers", nargs="*", choices=SHAPES, help="race on these tables, or all")
    parser.add_argument("--cap", type=float, default=60, help="--peers: a native job's seconds")
    parser.add_argument("--without", action="append", default=[], help="--peers: skip this peer")
    parser.add_argument("--against", type=Path, help="compare with this build of parka")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"unknown group {min(unknown)}; choose from {', '.join(GROUPS)}")
    if arguments.rows < 1_000 or arguments.repeats < 1:
        parser.error("--rows must be at least 1000 and --repeats at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    cache = (HERE.parent / ".dev" / "bench").resolve()
    cache.mkdir(parents=True, exist_ok=True)
    print(f"{arguments.rows:,} rows, {os.cpu_count()} cores, median of {arguments.repeats}")
    if arguments.rows != FULL_ROWS:
        print(f"The targets are set for {FULL_ROWS:,} rows.")

    report, failed = Report(), 0
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as scratch:
        workload = Workload(cache, arguments.rows)
        bench = Bench(workload, Path(scratch), arguments.repeats, arguments.ten_times)
        if arguments.peers is not None:
            shapes = arguments.peers or SHAPES
            print("\nResults are in", race(bench, report, shapes, arguments.cap, arguments.without))
        if arguments.against:
            report.heading("against another build")
            against(arguments.against, bench, report)
        runs_all = arguments.peers is None and not arguments.against
        for group in arguments.groups or (GROUPS if runs_all else ()):
            report.heading(group)
            for step in GROUPS[group]:
                try:
                    step(bench, report)
                except BenchError as error:
                    failed += 1
                    print(f"{step.__name__} FAILED: {error}", flush=True)
    print(f"\n{report.met} targets met, {report.missed} missed; {failed} measurements failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
