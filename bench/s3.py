"""Loading, upserting and scanning against delta-rs, on a MinIO whose requests are delayed."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

from digest import after_upserts
from harness import HERE, Bench, Cost, check_rows, parka, read, require
from minio_server import BUCKET, minio
from race.native import DeltaRs
from race.shapes import Shape, trips
from race.worker import Worker, fingerprint, run_job
from report import Report
from workload import SHAPE

DELAY_SECONDS = 0.03
CAP_SECONDS = 600
# By what --rows is divided by: the jobs, with cow's and mor's limits.
JOBS: dict[int, dict[str, tuple[float | None, float | None]]] = {
    10: {"load": (None, None), "tiny": (1.5, 1.0)},
    1: {"load": (0.7, 0.7), "spread": (0.5, 0.5), "scan": (0.7, 0.7)},
}
KINDS = ("cow", "mor")


@contextmanager
def slow_link() -> Iterator[Callable[[], int]]:
    """Puts the delay in front of the MinIO. Gives what counts the requests so far."""
    port = os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2]
    command = [sys.executable, str(HERE / "slow_link.py"), port, str(DELAY_SECONDS)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as proxy:

        def answer(question: bytes = b"\n") -> int:
            assert proxy.stdin and proxy.stdout
            os.write(proxy.stdin.fileno(), question)
            return int(proxy.stdout.readline())

        try:
            address = f"http://127.0.0.1:{answer(b'')}"
            with patch.dict(os.environ, AWS_ENDPOINT_URL=address, AWS_ALLOW_HTTP="true"):
                yield answer
        finally:
            proxy.terminate()


class DeltaOnS3(DeltaRs):
    def __init__(self, shape: Shape, uri: str) -> None:
        super().__init__(shape, Path())
        self.location = uri


class Lake:
    """Each load makes a new table, which the later jobs of that engine work on."""

    def __init__(self, bench: Bench, shape: Shape, requests: Callable[[], int]) -> None:
        self.shape, self.requests = shape, requests
        self.log = bench.workload.cache / "peers.log"
        self.numbers = count()
        self.tables: dict[str, str] = {}

    def run(self, job: str, engine: str) -> Cost:
        if job == "load":
            self.tables[engine] = (
                f"s3://{BUCKET}/{engine}-{self.shape.files['load'].parent.name}-{next(self.numbers)}"
            )
        before = self.requests()
        cost = self.delta(job) if engine == DeltaRs.name else self.parka(job, engine)
        return replace(cost, summary={"requests": self.requests() - before})

    def parka(self, job: str, kind: str) -> Cost:
        if job == "scan":
            return read(self.tables[kind])
        verb = "bulk-insert" if job == "load" else "upsert"
        return parka(verb, self.tables[kind], self.shape.files[job], *SHAPE, "--type", kind)

    def delta(self, job: str) -> Cost:
        with closing(Worker(self.log, CAP_SECONDS)) as worker:
            usage = worker.ask(run_job, DeltaOnS3(self.shape, self.tables[DeltaRs.name]), job)
        return Cost(usage.seconds, usage.peak_bytes, {}, usage.cpu_seconds)

    def check(self, jobs: Iterable[str]) -> None:
        expected = after_upserts(*(self.shape.files[job] for job in jobs if job != "scan"))
        for kind in KINDS:
            check_rows(self.tables[kind], expected)
        with closing(Worker(self.log, CAP_SECONDS)) as worker:
            found = worker.ask(fingerprint, DeltaOnS3(self.shape, self.tables[DeltaRs.name]))
        require(found[0] == expected.rows, f"delta-rs left {found[0]} rows")


def s3(bench: Bench, report: Report) -> None:
    with minio(bench.fresh("minio")), slow_link() as requests:
        for divisor, jobs in JOBS.items():
            rows = bench.workload.rows // divisor
            lake = Lake(bench, trips(bench.workload.cache, rows), requests)
            for job, limits in jobs.items():
                runs = (partial(lake.run, job, name) for name in (DeltaRs.name, *KINDS))
                peer, *costs = bench.in_turns(*runs)
                title = f"{job}, {rows:,} rows"
                report.line(f"delta-rs {title}, {peer.summary['requests']} requests", peer)
                for kind, limit, cost in zip(KINDS, limits, costs, strict=True):
                    name = f"{kind} {title}, {cost.summary['requests']} requests"
                    report.ratio(name, cost, DeltaRs.name, peer, limit)
            lake.check(jobs)
