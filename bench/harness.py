"""Runs parka and the baselines as processes, measures them and checks the rows they leave."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from digest import Digest, digest
from workload import SHAPE, Workload

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
PARKA = Path(os.environ.get("PARKA") or BUILD / "parka")
FULL_ROWS = 5_000_000
MIB = 1 << 20

Word = str | int | Path


class BenchError(Exception):
    """A command failed or left the wrong rows."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    # The command's own JSON summary.
    summary: dict[str, Any]
    cpu_seconds: float = 0


def measure(*command: Word, rows_on_stdout: bool = False) -> Cost:
    """parka's time is that of its whole process. A baseline reports its own, without its start."""
    words = [str(word) for word in command]
    # What an earlier command left for the disk must not slow this one.
    os.sync()
    with tempfile.NamedTemporaryFile("r") as report:
        result = subprocess.run(
            [sys.executable, "-IS", HERE / "launcher.py", report.name, *words],
            stdout=subprocess.DEVNULL if rows_on_stdout else subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        if result.returncode != 0:
            raise BenchError(f"{shlex.join(words)}\n{result.stderr.strip()}")
        seconds, peak_bytes, cpu_seconds = report.read().split()
    lines = (result.stderr if rows_on_stdout else result.stdout).splitlines()
    summary = json.loads(lines[-1]) if lines else {}
    if Path(words[0]).name != PARKA.name:
        seconds = summary.get("seconds", seconds)
    return Cost(float(seconds), int(peak_bytes), summary, float(cpu_seconds))


def parka(*arguments: Word) -> Cost:
    return measure(PARKA, *arguments, "--json")


def read(table: Word, *flags: Word) -> Cost:
    return measure(PARKA, "read", table, "--format", "arrow", "--json", *flags, rows_on_stdout=True)


def file_slices(table: Path) -> list[dict[str, Any]]:
    listing = subprocess.run([PARKA, "files", table, "--json"], stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in listing.stdout.splitlines()]


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise BenchError(fault)


def check_rows(table: Word, expected: Digest) -> None:
    command = [str(PARKA), "read", str(table), "--format", "arrow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        found = digest(pa.ipc.open_stream(process.stdout))
    require(process.returncode == 0, f"{shlex.join(command)} failed")
    require(found == expected, f"wrong rows in {table}: {found}, expected {expected}")


@dataclass
class Bench:
    workload: Workload
    scratch: Path
    repeats: int
    ten_times: bool
    _baselines: dict[str, Cost] = field(default_factory=dict)

    def scaled(self, count: int, least: int) -> int:
        """A count of files, groups or commits, shrunk along with a small --rows."""
        return max(least, min(count, count * self.workload.rows // FULL_ROWS))

    def fresh(self, name: str) -> Path:
        path = self.scratch / name
        if path.exists():
            shutil.rmtree(path)
        return path

    def copy(self, table: Path) -> Path:
        """Data files never change, so a copy of a table can share them."""

        def share(source: str, target: str) -> None:
            (shutil.copy2 if "/.hoodie/" in source else os.link)(source, target)

        return Path(shutil.copytree(table, self.fresh("copy"), copy_function=share))

    def in_turns(self, *runs: Callable[[], Cost]) -> list[Cost]:
        """The median of each. They take turns, so that a drift of the machine slows them alike."""
        rounds = [[run() for run in runs] for _ in range(self.repeats)]
        return [
            sorted(costs, key=lambda cost: cost.seconds)[self.repeats // 2]
            for costs in zip(*rounds, strict=True)
        ]

    def median(self, run: Callable[[], Cost]) -> Cost:
        return self.in_turns(run)[0]

    def on_copy(self, table: Path, expected: Digest, verb: str, *arguments: Word) -> Cost:
        """Measures a command on fresh copies of a table. The last stays at `self.last_copy`."""
        cost = self.median(lambda: parka(verb, self.copy(table), *arguments))
        check_rows(self.last_copy, expected)
        return cost

    def on_copies(self, expected: Digest, *runs: Callable[[], Cost]) -> list[Cost]:
        """Runs in turns that each change a fresh copy, which is checked before it is replaced."""

        def checked(run: Callable[[], Cost]) -> Cost:
            cost = run()
            check_rows(self.last_copy, expected)
            return cost

        return self.in_turns(*(partial(checked, run) for run in runs))

    def upsert_spread(self, table: Path) -> Cost:
        return parka("upsert", self.copy(table), self.workload.spread())

    @property
    def last_copy(self) -> Path:
        return self.scratch / "copy"

    def loaded(self, table_type: str) -> Path:
        """A table that holds the base load. Callers change only copies of it."""
        table = self.scratch / f"loaded-{table_type}"
        if not table.exists():
            parka("bulk-insert", table, self.workload.base(), *SHAPE, "--type", table_type)
        return table

    def plain_on(self, job: str, source: Path) -> Cost:
        script = HERE / "baseline.py"
        return self.median(lambda: measure(sys.executable, script, job, source, self.fresh(job)))

    def plain(self, job: str) -> Cost:
        """A baseline on the base load; rewrite and scan work on what load wrote."""
        if job not in self._baselines:
            source = self.workload.base()
            if job != "load":
                self.plain("load")
                source = self.scratch / "load"
            self._baselines[job] = self.plain_on(job, source)
        return self._baselines[job]
