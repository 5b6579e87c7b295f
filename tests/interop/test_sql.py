"""The scripts of tests/sql give the same rows on Spark, and leave the same tables."""

import json

import pytest
from cases import cases
from spark_hudi import HudiError
from sql_scripts import SCRIPTS, has_shapes, runs_on_spark, statements_of, text_of

SHARED = {script.stem: script for script in SCRIPTS if runs_on_spark(script)}
ANSI = {"spark.sql.ansi.enabled": "true"}


def user_rows(session, table):
    columns = [row["col_name"] for row in session.sql(f"DESCRIBE QUERY TABLE {table}", {})]
    listed = ", ".join(name for name in columns if not name.startswith("_hoodie_"))
    return columns, sorted(map(repr, session.sql(f"SELECT {listed} FROM {table}", {}, True)))


def compares_table(statement):
    """Before a plain DROP TABLE, Hudi reads parka's table of that name too."""
    return statement.text.startswith("DROP TABLE") and "IF EXISTS" not in statement.text


def run_on_both(case, parka, spark, warehouse):
    statements = statements_of(text_of(SHARED[case.variant], case.type, case.version))
    kept = [s.text for s in statements if not s.error and not compares_table(s)]
    parka.run("sql", "--warehouse", warehouse, "-e", ";\n".join(kept))
    session, faults = spark.session, []
    try:
        for statement in (s for s in statements if not s.departs):
            verb, *words = statement.text.split()
            if compares_table(statement):
                session.sql(f"CREATE TABLE ours USING hudi LOCATION '{warehouse / words[1]}'", {})
                assert user_rows(session, "ours") == user_rows(session, words[1])
                session.sql("DROP TABLE ours", {})
            try:
                rows = session.sql(statement.text, ANSI, True)
                if statement.error or (verb != "SET" and not statement.gives(rows)):
                    faults.append(f"line {statement.line}: {json.dumps(rows, default=repr)}")
            except HudiError as error:
                if not statement.error:
                    faults.append(f"line {statement.line}: {str(error)[:500]}")
    finally:
        session.sql("RESET", {})
        for view in session.sql("SHOW VIEWS", {}):
            session.sql(f"DROP VIEW {view['viewName']}", {})
        for table in session.sql("SHOW TABLES", {}):
            session.sql(f"DROP TABLE {table['tableName']}", {})
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


@cases(
    variants=[name for name, script in SHARED.items() if has_shapes(script)],
    short=["mor9-types"],
    without=["mor6-settings", "cow6-settings"],
)
def test_tables(case, parka, spark, tmp_path):
    run_on_both(case, parka, spark, tmp_path)


@cases(
    types=("cow",),
    versions=(9,),
    variants=[name for name, script in SHARED.items() if not has_shapes(script)],
    short=["cow9-dialect"],
)
def test_queries(case, parka, spark, tmp_path):
    run_on_both(case, parka, spark, tmp_path)
