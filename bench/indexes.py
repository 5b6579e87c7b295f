"""What the metadata table costs, and what its indexes save."""

import os
from functools import partial
from pathlib import Path

from digest import after_upserts
from harness import BUILD, Bench, Cost, check_rows, measure, parka, read, require
from report import Report
from workload import SHAPE, Workload, batches

# Does the work twice and times the second, as the targets are for a running process.
RUNNING = BUILD / "running_bench"
WITHOUT = ("-c", "hoodie.metadata.enable=false")
INDEXES = {
    "record index": ("-c", "hoodie.index.type=RECORD_INDEX"),
    "buckets": ("-c", "hoodie.index.type=BUCKET", "-c", "hoodie.bucket.index.num.buckets=2"),
}


def default_cost(bench: Bench, report: Report) -> None:
    base, spread = bench.workload.base(), bench.workload.spread()

    def load(name: str, *flags: str) -> Cost:
        return parka("bulk-insert", bench.fresh(name), base, *SHAPE, *flags)

    for kind in ("cow", "mor"):
        without, cost = bench.in_turns(
            partial(load, "bare", "--type", kind, *WITHOUT),
            partial(load, "indexed", "--type", kind),
        )
        report.ratio(f"{kind}: base with a metadata table", cost, "without", without, 1.1)
        without, cost = bench.on_copies(
            after_upserts(base, spread),
            partial(bench.upsert_spread, bench.scratch / "bare"),
            partial(bench.upsert_spread, bench.scratch / "indexed"),
        )
        report.ratio(f"{kind}: spread with a metadata table", cost, "without", without, 1.1)


def tiny_upsert(bench: Bench, workload: Workload, flags: tuple[str, ...]) -> Cost:
    table, base, tiny = bench.fresh("indexed"), workload.base(), workload.tiny()
    parka("bulk-insert", table, base, *SHAPE, "--type", "mor", *flags)

    def run() -> Cost:
        warm_up = bench.copy(table).rename(bench.fresh("warm-up"))
        return measure(RUNNING, "upsert", tiny, warm_up, bench.copy(table))

    cost = bench.median(run)
    check_rows(bench.last_copy, after_upserts(base, tiny))
    return cost


def small_work(bench: Bench, report: Report) -> None:
    tenth = Workload(bench.workload.cache, bench.workload.rows // 10)
    for name, flags in INDEXES.items():
        small = tiny_upsert(bench, tenth, flags)
        large = tiny_upsert(bench, bench.workload, flags)
        report.ratio(f"tiny upsert, {name}", large, "a tenth of the rows", small, 1.5)
        report.ratio(f"tiny upsert, {name}", large, "plain rewrite", bench.plain("rewrite"), 0.01)
        if name == "record index":
            one_key(bench, report, bench.scratch / "indexed")


def one_key(bench: Bench, report: Report, table: Path) -> None:
    key = next(batches(bench.workload.tiny()))["trip_id"][0].as_py()
    cost = bench.median(lambda: measure(RUNNING, "read", f"trip_id = '{key}'", table, table))
    require(cost.summary["rows"] == 1, f"read {cost.summary['rows']} rows of one key")
    report.ratio("one key through the record index", cost, "plain scan", bench.plain("scan"), 0.03)


def pruned_read(bench: Bench, partitions: int) -> Cost:
    """Each partition has 100 files: one that parka wrote, and links to it under other file ids."""
    table, source = bench.fresh("many"), bench.scratch / "many.csv"
    source.write_text("id,p,v\n" + "".join(f"{n},p{n},{n}\n" for n in range(partitions)))
    parka("bulk-insert", table, source, "--key", "id", "--partition-by", "p", *WITHOUT)
    for path in list(table.glob("p*/*.parquet")):
        for copy in range(1, 100):
            os.link(path, path.with_name(path.name.replace("-0_", f"-{copy}_", 1)))
    parka("index", table, "--add", "column_stats", "--on", "v")
    cost = bench.median(lambda: read(table, "--where", "v = 0"))
    require(cost.summary["rows"] == 100, f"read {cost.summary['rows']} rows, expected 100")
    return cost


def planning(bench: Bench, report: Report) -> None:
    partitions = bench.scaled(100, 1)
    few, many = pruned_read(bench, partitions), pruned_read(bench, 10 * partitions)
    report.ratio(f"pruned read of {1000 * partitions:,} files", many, "a tenth of them", few, 10)


STEPS = [default_cost, small_work, planning]
