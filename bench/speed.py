"""Loading, upserting and reading against plain Parquet, and the Avro decoder against itself."""

from functools import partial
from pathlib import Path

from digest import after_upserts
from harness import BUILD, Bench, Cost, check_rows, measure, parka, read, require
from report import Report
from workload import SHAPE

# What a copy-on-write upsert may take of the time that copying its table does.
OF_A_COPY = {"tiny": 2.0, "spread": 3.5}


def copy_and_sync(bench: Bench, table: Path) -> Cost:
    return measure("sh", "-c", 'cp -r "$0" "$1" && sync', table, bench.fresh("cp"))


def speed(bench: Bench, report: Report) -> None:
    workload = bench.workload
    base = workload.base()
    for job in ("load", "rewrite", "scan"):
        report.line(f"plain {job}", bench.plain(job))

    cost = bench.median(lambda: parka("bulk-insert", bench.fresh("bulk"), base, *SHAPE))
    check_rows(bench.scratch / "bulk", after_upserts(base))
    report.ratio("bulk-insert base", cost, "plain load", bench.plain("load"), 1.0)

    for table_type, name, target in (("cow", "copy-on-write", 0.5), ("mor", "merge-on-read", 0.12)):
        table = bench.loaded(table_type)
        for batch, path, limit in (
            ("tiny", workload.tiny(), None),
            ("recent", workload.recent(), None),
            ("spread", workload.spread(), target),
        ):
            cost = bench.on_copy(table, after_upserts(base, path), "upsert", path)
            title = f"{name} upsert of {batch}"
            report.ratio(title, cost, "plain rewrite", bench.plain("rewrite"), limit)
            if table_type == "cow" and batch in OF_A_COPY:
                floor = bench.median(partial(copy_and_sync, bench, table))
                other = f"cp -r and sync ({floor.seconds:.3f} s)"
                report.ratio("", cost, other, floor, OF_A_COPY[batch])

    cost = bench.median(lambda: read(bench.last_copy))
    rows = after_upserts(base, workload.spread()).rows
    require(cost.summary["rows"] == rows, f"read {cost.summary['rows']} rows, expected {rows}")
    report.ratio("snapshot read after that upsert", cost, "plain scan", bench.plain("scan"), 1.3)


def avro(_bench: Bench, report: Report) -> None:
    summary = measure(BUILD / "avro_bench").summary
    narrow, wide = summary["ns_per_value_20"], summary["ns_per_value_1000"]
    report.line("Avro to columns, reordered, 20 fields", None, f"{narrow:.2f} ns a value")
    remark = f"{wide:.2f} ns a value, {wide / narrow:.2f} x, {report.verdict(wide / narrow, 1.3)}"
    report.line("Avro to columns, reordered, 1,000 fields", None, remark)
