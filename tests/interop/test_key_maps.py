"""Key maps beside Hudi, which neither sees them nor keeps them up."""

import random

from cases import cases
from tables import trips

ROWS = 1600


@cases(versions=(9,))
def test_key_maps_outlast_hudis_commits(new_table, parka, spark):
    table = new_table()
    noise = random.Random(1)
    # Large enough for its map to be stored. Hudi gets the bounds of longer text wrong.
    rows = [row | {"note": noise.randbytes(800).hex()} for row in trips(range(0, 2 * ROWS, 2), 5)]
    table.write(spark, "upsert", rows)
    table.write(parka, "upsert", trips([10, 20], 6) + trips([30], 4))
    assert len(list(table.path.rglob("*.keys"))) == 1
    table.write(spark, "delete", trips([0, 20], 7))
    table.write(spark, "upsert", trips([40], 9))
    table.write(parka, "upsert", trips([10, 40, 50, 2 * ROWS], 8))
    table.check(parka, spark)
    parka.run("verify", table.path)
