import json
import re
from itertools import product
from pathlib import Path

import pytest
from sql_scripts import SCRIPTS, has_shapes, statements_of, text_of

SHAPES = list(product(("cow", "mor"), (9, 8, 6)))
RUNS = [
    (script, *shape) for script in SCRIPTS for shape in SHAPES[: 6 if has_shapes(script) else 1]
]


def outcomes(out, err):
    """The rows, error and warnings of each statement, from what --json prints."""
    rows = iter(out.splitlines())
    warnings = []
    for line in err.splitlines():
        if line.startswith("parka: warning: "):
            warnings.append(line)
            continue
        if line.startswith("{"):
            yield [values(next(rows)) for _ in range(json.loads(line).get("rows", 0))], "", warnings
        elif not re.fullmatch(r"parka: \d+ statements? failed", line):
            yield [], line, warnings
        warnings = []


def values(line):
    """Column names may repeat, so they cannot go through a dict."""
    objects = []
    json.loads(line, object_pairs_hook=lambda pairs: objects.append(pairs) or dict(pairs))
    return [value for _, value in objects[-1]]


@pytest.mark.parametrize(
    ("script", "table_type", "version"), RUNS, ids=[f"{s.stem}-{t}{v}" for s, t, v in RUNS]
)
def test_script(parka, script, table_type, version):
    text = text_of(script, table_type, version)
    flags = ("--keep-going", "--json", "--format", "jsonl", "--warehouse", "warehouse")
    out, err = parka.start("sql", "-f", parka.file("script.sql", text), *flags).communicate()
    statements, found = statements_of(text), list(outcomes(out, err))
    assert len(found) == len(statements), err

    faults = []
    for statement, (rows, error, warnings) in zip(statements, found, strict=True):
        lines = range(statement.line, statement.line + statement.text.count("\n") + 1)
        is_located = any(error.startswith(f"parka: line {line}, column ") for line in lines)
        if not (
            statement.gives(rows)
            and (statement.error in error and is_located if statement.error else not error)
            and [statement.warning in w for w in warnings] == [True] * bool(statement.warning)
        ):
            faults.append(f"{script.name}:{statement.line}: {json.dumps(rows)} {error} {warnings}")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def test_the_manuals_examples(parka):
    """They go on from the first one. A comment says which of them are refused."""
    docs = Path(__file__).resolve().parents[2] / "docs"
    pages = (docs / "sql.md").read_text() + (docs / "sql-dialect.md").read_text()
    first = re.search(r'-e "(.*?)"\n```', pages, re.DOTALL)[1].replace("\\`", "`")
    text = (
        first + ";\n" + "".join(re.findall(r"^```sql\n(.*?)^```", pages, re.MULTILINE | re.DOTALL))
    )
    flags = ("--keep-going", "--warehouse", "lake")
    _, err = parka.start("sql", "-f", parka.file("manual.sql", text), *flags).communicate()
    refused = [n for n, line in enumerate(text.splitlines(), 1) if "-- refused" in line]
    assert refused
    assert list(map(int, re.findall(r"^parka: line (\d+)", err, re.MULTILINE))) == refused, err
