"""Merge modes: the same changes must leave the same rows, whoever writes and whoever reads."""

import pytest
from cases import ALONE, IN_TURNS, cases
from engines import PAYLOAD
from ranks import RANKS, write_ranked
from tables import MARKED, trips

MODELS = "org.apache.hudi.common.model"


@pytest.fixture
def judge_of_late_deletes(case, spark, newest_spark):
    """Hudi 0.15 lets every delete that it logs win; see test_limits.py."""
    return (
        newest_spark
        if (case.type, case.version) == ("mor", 6) and "hudi" in case.writers
        else spark
    )


@cases((*ALONE, "parka+hudi"), short=["mor9-parka", "mor6-parka"])
def test_event_time_keeps_the_greater_and_on_a_tie_the_later(
    new_ordered_table, writers, parka, spark
):
    table = new_ordered_table()
    table.write(next(writers), "upsert", trips(range(6), 5) + trips([0], 7) + trips([0], 6))
    table.write(next(writers), "upsert", trips([0, 1], 4) + trips([2], 5, note="tie"))
    table.write(next(writers), "upsert", trips([2], 3) + trips([3], 9))
    table.check(parka, spark)


@cases((*ALONE, "parka+hudi"), short=["mor9-parka"])
def test_commit_time_keeps_the_later(case, new_table, writers, parka, spark):
    settings = {PAYLOAD: f"{MODELS}.OverwriteWithLatestAvroPayload"}
    if case.version > 6:
        settings = {"hoodie.write.record.merge.mode": "COMMIT_TIME_ORDERING"}
    table = new_table(settings=settings)
    table.model.order_by = ()
    table.write(next(writers), "upsert", trips(range(6), 5))
    table.write(next(writers), "upsert", trips([0, 1], 4))
    table.write(next(writers), "delete", trips([2], 1))
    table.check(parka, spark)


@cases(ALONE, versions=(6,))
def test_a_named_commit_time_class_orders_a_batch(new_table, writers, parka, spark):
    table = new_table(settings={PAYLOAD: f"{MODELS}.OverwriteWithLatestAvroPayload"})
    table.write(next(writers), "upsert", trips([0], 7) + trips([0], 6) + trips([1], 9))
    table.write(next(writers), "upsert", trips([1], 3) + trips([1], 2))
    for reader in (parka, spark):
        assert sorted(reader.read(table)["ts"].to_pylist()) == [3, 7], f"read by {reader}"


@cases(("hudi", "hudi+parka"), versions=(6,))
def test_the_default_of_0_x_orders_only_within_a_batch_and_a_log(
    case, new_table, writers, parka, spark
):
    table = new_table()
    table.write(next(writers), "upsert", trips(range(3), 5))
    writer = next(writers)
    table.write(writer, "upsert", trips([0, 1], 4) + trips([2], 7) + trips([2], 6))
    table.write(writer, "upsert", trips([1, 4], 3))
    for reader in (parka, spark):
        found = reader.read(table).sort_by("fare")["ts"].to_pylist()
        assert found == [4, 4 if case.type == "mor" else 3, 7, 3], f"read by {reader}"


@cases((*ALONE, "parka+hudi"), versions=(9,))
def test_several_ordering_fields(new_table, writers, parka, spark):
    table = new_table(order_by=("ts", "fare"))
    table.write(next(writers), "upsert", trips(range(6), 5, fare=2.0))
    changes = trips([0], 5, fare=1.0) + trips([1], 5, fare=3.0) + trips([2], 6, fare=0.0)
    table.write(next(writers), "upsert", changes + trips([3], 4, fare=9.0))
    table.check(parka, spark)


@cases((*ALONE, "parka+hudi"), short=["mor9-parka"])
def test_partial_update_fills_nulls(new_table, writers, parka, spark):
    table = new_table(settings={PAYLOAD: f"{MODELS}.PartialUpdateAvroPayload"})
    table.model.fill_nulls = True
    table.write(next(writers), "upsert", trips(range(4), 1, note="first"))
    table.write(next(writers), "upsert", trips([0, 1], 2, note=None))
    table.write(next(writers), "upsert", trips([1, 2], 3, note="third", fare=None))
    table.check(parka, spark)


@cases((*ALONE, "parka+hudi"), short=["mor9-parka"])
def test_delete_markers_obey_the_ordering(new_ordered_table, writers, parka, judge_of_late_deletes):
    table = new_ordered_table(schema=MARKED)
    live, deleted = {"_hoodie_is_deleted": False}, {"_hoodie_is_deleted": True}
    table.write(next(writers), "upsert", trips(range(6), 5, **live))
    markers = trips([0], 6, **deleted) + trips([1], 5, **deleted) + trips([2], 4, **deleted)
    table.write(next(writers), "upsert", markers + trips([3], 6, **live))
    table.check(parka, judge_of_late_deletes)


@cases(("parka", IN_TURNS[1]), short=["mor9-parka"])
def test_deleted_key_returns_with_a_lower_ordering_value(new_ordered_table, writers, parka, spark):
    table = new_ordered_table()
    table.write(next(writers), "upsert", trips(range(4), 5))
    table.write(parka, "delete", trips([0, 1], 6))
    table.write(parka, "upsert", trips([0], 2))
    table.check(parka, spark)


@cases(
    ALONE,
    types=("mor",),
    variants=RANKS,
    without=["mor9-hudi-date", "mor8-hudi-date", "mor8-hudi-decimal", "mor6-hudi-date"],
)
def test_ordering_field_of_another_type(
    case, new_ordered_table, writers, parka, judge_of_late_deletes
):
    table = write_ranked(new_ordered_table, next(writers), case.variant)
    table.check(parka, judge_of_late_deletes)
