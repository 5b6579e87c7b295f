"""Random expressions give Spark's value and type, or an error.

PARKA_SEED picks other expressions.
"""

import json
import math
import os
import re
import subprocess
from itertools import batched
from pathlib import Path
from random import Random

import pytest
from engines import PARKA
from spark_hudi import HudiError
from sql_expressions import AGGREGATES, QUERIES, TEMPLATES, TIME_TEMPLATES, WINDOWS, Generator
from sql_more_expressions import MORE_AGGREGATES, MORE_QUERIES, MORE_TEMPLATES, MORE_TIME_TEMPLATES
from sql_values import ZONES

SEED = int(os.environ.get("PARKA_SEED", "1"))
BATCH = 60
# parka may fail where Spark answers only in these ways.
REFUSALS = re.compile(
    "|".join(
        [
            "is not supported",
            "from_json cannot read|Malformed JSON",
            "could not convert blob to UTF8",
            # DuckDB takes the last day of 32 bits for infinity.
            "Date out of range",
            # Spark wraps around or saturates.
            r"(time is|microseconds) out of range|\* 1000000\)|to INT64|destination type INT64",
        ]
    )
)
SIZES = [pytest.param(1, marks=pytest.mark.short), pytest.param(8, marks=pytest.mark.covering)]


class Failure(str):
    pass


def on_parka(statements, zone):
    """The rows or the failure of each."""
    flags = [
        "--keep-going",
        "--json",
        "--format",
        "jsonl",
        "-c",
        f"spark.sql.session.timeZone={zone}",
    ]
    script = ";\n".join(statements).encode()
    done = subprocess.run([PARKA, "sql", *flags], input=script, capture_output=True, timeout=900)
    lines, outcomes = iter(done.stdout.split(b"\n")), []
    for line in done.stderr.decode(errors="replace").split("\n"):
        if line.startswith("parka: line "):
            outcomes.append(Failure(line.split(": ", 2)[2]))
        elif line.startswith('{"statement"'):
            rows = [json.loads(next(lines)) for _ in range(json.loads(line)["rows"])]
            outcomes.append([list(row.values()) for row in rows])
    assert len(outcomes) == len(statements), done.stderr[-2000:]
    return outcomes


def on_spark(session, statement, zone):
    options = {"spark.sql.ansi.enabled": "true", "spark.sql.session.timeZone": zone}
    # Otherwise try_to_timestamp fails on text that only Spark 2 would have parsed.
    options["spark.sql.legacy.timeParserPolicy"] = "CORRECTED"
    try:
        return session.sql(statement, options, True)
    except HudiError as error:
        return Failure(str(error)[:300])
    finally:
        session.sql("SET TIME ZONE 'UTC'", {})


def shown(text, kind, number):
    value = f"hex({text})" if kind == "x" else f"CAST({text} AS STRING)"
    return f"typeof({text}) AS t{number}, {value} AS v{number}"


def agree(ours, theirs, is_exact):
    if isinstance(ours, list):
        pairs = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(agree(a, b, is_exact) for a, b in pairs)
    if ours == theirs or is_exact:
        return ours == theirs
    try:
        return math.isclose(float(ours), float(theirs), rel_tol=1e-13, abs_tol=1e-13)
    except (TypeError, ValueError):
        return False


def skips_a_bad_cast(ours, theirs):
    """Spark does not evaluate what a null is compared with. The manual says that parka does."""
    is_bad_cast = isinstance(ours, Failure) and ours.startswith("cannot cast '")
    return is_bad_cast and theirs == [["boolean", None]]


def compare(session, zone, items, statement_of, is_exact):
    """`statement_of` makes one query of several items, with two columns for each."""

    def faults_in(batch):
        theirs = on_spark(session, statement_of([item for item, _ in batch]), zone)
        if isinstance(theirs, Failure) and len(batch) > 1:
            return faults_in(batch[: len(batch) // 2]) + faults_in(batch[len(batch) // 2 :])
        faults = []
        # Its optimiser fails on a constant null index.
        if isinstance(theirs, Failure) and "INTERNAL_ERROR" in theirs:
            return faults
        for n, (item, ours) in enumerate(batch):
            failed = isinstance(theirs, Failure)
            own = theirs if failed else [row[2 * n : 2 * n + 2] for row in theirs]
            if skips_a_bad_cast(ours, own):
                continue
            if failed != isinstance(ours, Failure) or not (
                failed or agree(ours, own, is_exact(item))
            ):
                faults.append(f"{zone}: {item}\n    parka: {ours!r}\n    Spark: {own!r}")
        return faults

    outcomes = list(zip(items, on_parka([statement_of([i]) for i in items], zone), strict=True))
    answered = [pair for pair in outcomes if not isinstance(pair[1], Failure)]
    assert len(answered) > len(items) * 0.7
    failed = [[(i, o)] for i, o in outcomes if isinstance(o, Failure) and not REFUSALS.search(o)]
    return [fault for batch in [*batched(answered, BATCH), *failed] for fault in faults_in(batch)]


def select(expressions):
    items = ", ".join(shown(e.text, e.kind, n) for n, e in enumerate(expressions))
    columns = dict(pair for e in expressions for pair in e.columns) | {"one": "1"}
    return f"SELECT {items} FROM VALUES ({', '.join(columns.values())}) t({', '.join(columns)})"


def scalar_faults(session, zone, templates, count, seed):
    expressions = list(dict.fromkeys(Generator(Random(seed)).expressions(templates, count)))
    return compare(session, zone, expressions, select, lambda e: e.kind != "inexact")


def usable_rows(session, generator, kinds):
    """The decimals of one column may have no common type that holds them all."""
    while True:
        table = generator.rows(kinds)
        query = f"{table} SELECT string(struct(*)) AS r FROM rows"
        if not isinstance(on_spark(session, query, "UTC"), Failure):
            return table
        assert isinstance(on_parka([query], "UTC")[0], Failure), query


def row_faults(session, seed, aggregates=AGGREGATES, queries=QUERIES):
    generator, faults = Generator(Random(seed)), []
    for templates, order in ((aggregates, ""), (WINDOWS, "ORDER BY k")):
        table = usable_rows(session, generator, sorted({kind for _, kind in templates}))

        def statement_of(texts, table=table, order=order):
            items = ", ".join(shown(text, "", n) for n, text in enumerate(texts))
            return f"{table} SELECT {items} FROM rows {order}"

        texts = [generator.over_rows(*template) for template in templates]
        faults += [
            f"{table}\n{fault}"
            for fault in compare(session, "UTC", texts, statement_of, is_sum_free)
        ]
    for template, kind in queries:
        query = f"({generator.over_rows(template, kind)})"
        text = f"{generator.rows([kind])} SELECT string(struct(*)) AS r FROM {query} ORDER BY r"
        ours, theirs = on_parka([text], "UTC")[0], on_spark(session, text, "UTC")
        faults += [f"{text}\n    parka: {ours!r}\n    Spark: {theirs!r}"] * (ours != theirs)
    return faults


def is_sum_free(text):
    """A sum of doubles depends on its order."""
    return not re.match(
        r"(sum|avg)\(v_num|stddev|var|co[rv]|regr|skew|kurt|percentile\(|median", text
    )


def check(faults):
    if faults:
        pytest.fail(f"seed {SEED}\n" + "\n".join(faults), pytrace=False)


@pytest.mark.parametrize("size", SIZES)
def test_scalar_functions(newest_spark, size):
    check(scalar_faults(newest_spark.session, "UTC", TEMPLATES, 2 * size, SEED))


@pytest.mark.parametrize("size", SIZES)
def test_times_in_each_zone(newest_spark, size):
    session, zones = newest_spark.session, ZONES[: size + 1]
    check(
        [
            f
            for z in zones
            for f in scalar_faults(session, z, TIME_TEMPLATES, size + 1, f"{SEED}{z}")
        ]
    )


@pytest.mark.parametrize("size", SIZES)
def test_aggregates_and_windows(newest_spark, size):
    check(
        [fault for n in range(size) for fault in row_faults(newest_spark.session, SEED * 100 + n)]
    )


@pytest.mark.covering
def test_less_common_functions(newest_spark):
    session = newest_spark.session
    check(
        scalar_faults(session, "UTC", MORE_TEMPLATES, 10, SEED)
        + scalar_faults(session, ZONES[0], MORE_TIME_TEMPLATES, 10, SEED)
        + row_faults(session, SEED, MORE_AGGREGATES, MORE_QUERIES)
    )


@pytest.mark.short
@pytest.mark.covering
def test_every_documented_function_has_a_template():
    page = (Path(__file__).resolve().parents[2] / "docs/sql-dialect.md").read_text()
    documented = set(re.findall(r"`(\w+)`", page.split("## Functions")[1].split("\n## ")[0]))
    templates = [TEMPLATES, TIME_TEMPLATES, AGGREGATES, WINDOWS, QUERIES]
    templates += [MORE_TEMPLATES, MORE_TIME_TEMPLATES, MORE_AGGREGATES, MORE_QUERIES]
    used = set(re.findall(r"(\w+)\(", repr(templates)))
    assert documented - used == {
        *("current_catalog", "current_database", "current_date", "current_timestamp"),
        *("current_timezone", "input_file_name", "localtimestamp", "rand", "randn", "uuid"),
    }
