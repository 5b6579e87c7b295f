"""Compaction and clustering against plain Parquet, and how cost grows with groups and commits."""

from statistics import fmean

import pyarrow.parquet as pq
from digest import after_upserts, digest
from harness import Bench, Cost, check_rows, file_slices, parka, require
from memory import LIMIT, PEAK_MIB, partitioned_trips
from report import Report
from workload import DAYS, SHAPE, Dice

NO_COMPACTION = ("-c", "hoodie.compact.inline=false")
# Long enough to hold the same share of cleaning and archival wherever it falls.
COMMIT_WINDOW = 20


def compaction(bench: Bench, report: Report) -> None:
    table = bench.copy(bench.loaded("mor")).rename(bench.fresh("logs"))
    upserts = [bench.workload.spread(revision) for revision in range(1, 6)]
    for path in upserts:
        parka("upsert", table, path, *NO_COMPACTION)
    require(any(group["log_files"] for group in file_slices(table)), "no logs to compact")
    expected = after_upserts(bench.workload.base(), *upserts)
    cost = bench.on_copy(table, expected, "compact")
    require(not any(group["log_files"] for group in file_slices(bench.last_copy)), "logs remain")
    report.ratio("compact after 5 upserts", cost, "plain rewrite", bench.plain("rewrite"), 0.8)
    report.peak("  with --memory 512M", bench.on_copy(table, expected, "compact", *LIMIT), PEAK_MIB)


def sorting(bench: Bench, report: Report) -> None:
    table, expected = bench.loaded("cow"), after_upserts(bench.workload.base())
    command = ("cluster", "--sort-by", "city,ts")
    cost = bench.on_copy(table, expected, *command)
    for group in file_slices(bench.last_copy):
        path = next((bench.last_copy / group["partition"]).glob(f"{group['file_id']}_*.parquet"))
        rows = pq.read_table(path, columns=["city", "ts"])
        in_order = rows.sort_by([("city", "ascending"), ("ts", "ascending")])
        require(rows.equals(in_order), f"{path} is not sorted")
    report.ratio("sort-cluster by city, ts", cost, "plain rewrite", bench.plain("rewrite"), 2.5)
    report.peak("  with --memory 512M", bench.on_copy(table, expected, *command, *LIMIT), PEAK_MIB)


def joining(bench: Bench, report: Report) -> None:
    base = pq.read_table(bench.workload.base())
    table, part = bench.fresh("small"), bench.scratch / "part.parquet"
    step = -(-base.num_rows // (bench.scaled(1_000, 100) // len(DAYS)))
    for start in range(0, base.num_rows, step):
        pq.write_table(base.slice(start, step), part)
        parka("bulk-insert", table, part, *SHAPE, "-c", "parka.join.min.files=0")
    plain = bench.plain_on("rewrite", table)
    cost = bench.on_copy(table, after_upserts(bench.workload.base()), "cluster")
    require(len(file_slices(bench.last_copy)) == len(DAYS), "the files were not all joined")
    title = f"join {len(file_slices(table)):,} small files"
    report.ratio(title, cost, "plain rewrite of them", plain, 0.4)


def cluster_groups(bench: Bench, groups: int) -> Cost:
    table = bench.fresh("groups")
    sources = [bench.scratch / f"groups-{groups}-{seed}.parquet" for seed in range(2)]
    for seed, source in enumerate(sources):
        parka("bulk-insert", table, partitioned_trips(source, groups, 100, seed), *SHAPE)
    setting = f"hoodie.clustering.plan.strategy.max.num.groups={groups}"
    expected = after_upserts(*sources)
    cost = bench.on_copy(table, expected, "cluster", "--sort-by", "ts", "-c", setting)
    require(len(file_slices(bench.last_copy)) == groups, "not every group was clustered")
    return cost


def many_groups(bench: Bench, report: Report) -> None:
    groups = bench.scaled(400, 20)
    few, many = cluster_groups(bench, groups), cluster_groups(bench, groups * 10)
    report.line(f"cluster {groups:,} groups", few)
    report.ratio(f"cluster {groups * 10:,} groups", many, "the time", few, 12)
    growth = many.peak_bytes / few.peak_bytes
    report.line("", None, f"{growth:.2f} x the memory, {report.verdict(growth, 1.3)}")


def many_commits(bench: Bench, report: Report) -> None:
    table, source = bench.fresh("commits"), bench.scratch / "commit.parquet"
    dice = Dice(100, 4)
    trips = dice.trips()
    costs = []
    for revision in range(bench.scaled(2_000, 100)):
        latest = dice.revised(trips, revision)
        pq.write_table(latest, source)
        costs.append(parka("upsert", table, source, *SHAPE))
    check_rows(table, digest(latest.to_batches()))

    def mean_up_to(commit: int) -> Cost:
        window = costs[commit - COMMIT_WINDOW : commit]
        peak_bytes = max(cost.peak_bytes for cost in window)
        return Cost(fmean(cost.seconds for cost in window), peak_bytes, {})

    early, late = mean_up_to(50), mean_up_to(len(costs))
    report.line(f"commit 50 (mean of {COMMIT_WINDOW})", early)
    report.ratio(f"commit {len(costs):,} (mean of {COMMIT_WINDOW})", late, "the time", early, 1.5)


STEPS = (compaction, sorting, joining, many_groups, many_commits)
