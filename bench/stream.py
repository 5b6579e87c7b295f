"""A stream of small upserts in one process, with the services that they set off, against Lance."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import fmean

import pyarrow as pa
import pyarrow.parquet as pq
from digest import after_upserts, digest
from harness import Bench, Cost, check_rows, parka, read, require
from race.native import Lance
from race.shapes import trips
from race.worker import Worker, run_job
from report import Report
from workload import COMMIT_ROWS, SHAPE, Workload

CAP_SECONDS = 900
EARLY_COMMITS = 30

Upsert = Callable[[pa.Table], object]


def into_parka(table: Path) -> Upsert:
    import parka as package

    return package.Table(table).upsert


def into_lance(table: Path) -> Upsert:
    import lance

    dataset = lance.dataset(table)

    def upsert(rows: pa.Table) -> object:
        merge = dataset.merge_insert("trip_id").when_matched_update_all("source.ts >= target.ts")
        return merge.when_not_matched_insert_all().execute(rows)

    return upsert


def time_commits(opened: Callable[[Path], Upsert], table: Path, source: Path) -> list[float]:
    upsert, rows, seconds = opened(table), pq.read_table(source), []
    for start in range(0, rows.num_rows, COMMIT_ROWS):
        began = time.perf_counter()
        upsert(rows.slice(start, COMMIT_ROWS))
        seconds.append(time.perf_counter() - began)
    return seconds


def worker(bench: Bench) -> closing[Worker]:
    return closing(Worker(bench.workload.cache / "peers.log", CAP_SECONDS))


def of_parka(bench: Bench, workload: Workload) -> list[float]:
    """Leaves the table at `streamed`."""
    table = bench.fresh("streamed")
    parka("bulk-insert", table, workload.base(), *SHAPE, "--type", "mor")
    with worker(bench) as process:
        seconds = process.ask(time_commits, into_parka, table, workload.stream())
    check_rows(table, after_upserts(workload.base(), workload.stream()))
    return seconds


def of_lance(bench: Bench) -> list[float]:
    workload = bench.workload
    lance = Lance(trips(workload.cache, workload.rows), bench.fresh("lance"))
    with worker(bench) as process:
        process.ask(run_job, lance, "load")
    with worker(bench) as process:
        seconds = process.ask(time_commits, into_lance, lance.table, workload.stream())
    lance.start()
    expected = after_upserts(workload.base(), workload.stream())
    require(digest(lance.rows()) == expected, "Lance left the wrong rows")
    return seconds


def compare(report: Report, name: str, own: list[float], other: list[float], limit: float) -> None:
    for commits in sorted({min(EARLY_COMMITS, len(own)), len(own)}):
        mean, base = (Cost(fmean(seconds[:commits]), 0, {}) for seconds in (own, other))
        title = f"mean of {commits} upserts of {COMMIT_ROWS} rows"
        report.ratio(title, mean, f"{name} ({base.seconds:.4f} s)", base, limit)


def stream(bench: Bench, report: Report) -> None:
    cache, rows = bench.workload.cache, bench.workload.rows
    tenth, own = of_parka(bench, Workload(cache, rows // 10)), of_parka(bench, bench.workload)
    compare(report, "Lance", own, of_lance(bench), 0.5)
    compare(report, "a tenth of the rows", own, tenth, 1.5)

    table = bench.scratch / "streamed"
    parka("compact", bench.copy(table))
    compacted, cost = bench.in_turns(lambda: read(bench.last_copy), lambda: read(table))
    report.ratio("scan after them", cost, "the compacted table", compacted, 1.5)
    if bench.ten_times:
        large = of_parka(bench, Workload(cache, rows * 10))
        compare(report, f"{rows:,} rows, at ten times", large, own, 1.5)
