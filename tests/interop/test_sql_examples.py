"""Scores parka on the examples that Spark gives for its own functions."""

import re

import pytest
from test_sql_expressions import Failure, agree, on_parka, on_spark, shown

MOST_REFUSED = 129
# Only their types can agree.
VARYING = re.compile(
    r"\b(rand|randn|random|uuid|shuffle|now|curdate|localtimestamp|current_date|current_timestamp)\b"
    r"|unix_timestamp\(\)|aes_encrypt\((?!.*('ECB'|unhex))"
)


def examples_of(session):
    found = []
    for (name,) in session.sql("SHOW SYSTEM FUNCTIONS", {}, True):
        lines = on_spark(session, f"DESCRIBE FUNCTION EXTENDED `{name}`", "UTC")
        text = "\n".join(line for (line,) in lines) if isinstance(lines, list) else ""
        found += re.findall(r"^\s*> (SELECT\b.*?);\s*$", text, re.MULTILINE | re.DOTALL)
    return list(dict.fromkeys(found))


def with_answer(session, example):
    """A query for the type and the text of each column, and what Spark gives for it."""
    columns = on_spark(session, f"DESCRIBE QUERY {example}", "UTC")
    if isinstance(columns, Failure):
        return example, columns
    names = [f"c{n}" for n in range(len(columns))]
    items = [
        f"typeof(c{n})" if VARYING.search(example) else shown(f"c{n}", "x" * (kind == "binary"), n)
        for n, (_, kind, _) in enumerate(columns)
    ]
    query = f"SELECT {', '.join(items)} FROM ({example}) example({', '.join(names)})"
    return query, on_spark(session, query, "UTC")


def score(answers):
    """The examples that only parka refuses, and those for which it gives something else."""
    refused, differing = [], []
    outcomes = on_parka([query for query, _ in answers], "UTC")
    for (query, theirs), ours in zip(answers, outcomes, strict=True):
        if isinstance(ours, Failure):
            refused += [f"{query}\n    {ours}"] * (not isinstance(theirs, Failure))
        elif isinstance(theirs, Failure) or not agree(
            sorted(ours, key=repr), sorted(theirs, key=repr), is_exact=False
        ):
            differing.append(f"{query}\n    parka: {ours!r}\n    Spark: {theirs!r}")
    return refused, differing


@pytest.mark.covering
def test_sparks_own_examples(newest_spark):
    session = newest_spark.session
    examples = examples_of(session)
    assert len(examples) > 800
    refused, differing = score([with_answer(session, example) for example in examples])
    print(f"Of {len(examples)} examples, {len(refused)} are refused and {len(differing)} differ.")
    assert not differing, "\n".join(differing)
    assert len(refused) <= MOST_REFUSED, "\n".join(refused)
