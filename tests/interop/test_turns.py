"""parka and Hudi, with its defaults, take turns at random. PARKA_SEED and PARKA_STEPS vary it."""

import os

import pyarrow as pa
import pytest
from cases import ALONE, cases
from engines import SCHEMA_ON_READ
from tables import TRIPS
from turns import Turns, TurnsWithAlter

SCHEMA = TRIPS.insert(3, pa.field("seats", pa.int32()))
# Without these, Hudi neither renames nor drops a column.
ALTERABLE = {
    SCHEMA_ON_READ: "true",
    "hoodie.datasource.write.schema.allow.auto.evolution.column.drop": "true",
}


@pytest.fixture
def seed(case):
    return f"{case} {os.environ.get('PARKA_SEED', 0)}"


@pytest.fixture
def steps():
    return int(os.environ.get("PARKA_STEPS", 20))


@cases(ALONE)
def test_random_turns(new_table, writers, parka, spark, seed, steps):
    """The case's writer only creates the table."""
    Turns(new_table(schema=SCHEMA), parka, spark, seed).run(next(writers), steps)


@cases(ALONE)
def test_random_turns_with_alter(case, new_table, writers, parka, spark, seed, steps, request):
    if case.version == 6:
        # Hudi 0.15 crashes in Spark's vectorized reader on a renamed column.
        request.addfinalizer(lambda: spark.sql("RESET"))
        spark.sql("SET spark.sql.parquet.enableVectorizedReader=false")
    table = new_table(schema=SCHEMA, settings=ALTERABLE)
    TurnsWithAlter(table, parka, spark, seed).run(next(writers), steps)
