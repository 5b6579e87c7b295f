"""Files whose pages were copied and patched, and reads that skip pages, against a model."""

import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "ts": pa.int64(),
        "fare": pa.float64(),
        "state": pa.string(),
        "note": pa.string(),
        "paid": pa.bool_(),
        "sum": pa.decimal128(30, 2),
        "stop": pa.struct({"at": pa.int32(), "codes": pa.list_(pa.string())}),
    }
)
LONG = "é" * 40
FILTERS = {
    "id = 1234": lambda row: row["id"] == 1234,
    "id in (5, 777, 2999)": lambda row: row["id"] in (5, 777, 2999),
    "id between 500 and 520 or fare < 0": (
        lambda row: 500 <= row["id"] <= 520 or (row["fare"] or 0) < 0
    ),
    "fare is null": lambda row: row["fare"] is None,
    "state = 'lost' and id > 1000": lambda row: row["state"] == "lost" and row["id"] > 1000,
    f"note >= '{LONG}2990'": lambda row: row["note"] >= f"{LONG}2990",
    "stop.at > 2950": lambda row: row["stop"] is not None and row["stop"]["at"] > 2950,
}
SMALL_PAGES = ("-c", "hoodie.parquet.page.size=400", "-c", "hoodie.parquet.block.size=300K")


def loaded(number):
    return {
        "id": number,
        "ts": 5,
        "fare": None if 300 <= number < 420 else number / 4,
        "state": ("new", "paid")[number % 2],
        "note": f"{LONG}{number:04}",
        "paid": number % 3 == 0,
        "sum": Decimal(number - 1500),
        "stop": None if number % 7 == 0 else {"at": number, "codes": ["a", None][: number % 3]},
    }


def changed(number, dice):
    other = loaded(dice.randrange(3000)) | {"state": dice.choice(["lost", f"only {number}"])}
    other["fare"] = dice.choice([other["fare"], -1.5, None])
    columns = dice.sample(SCHEMA.names[2:], 3)
    return loaded(number) | {name: other[name] for name in columns} | {"ts": dice.randrange(4, 9)}


def check_filters(parka, model):
    for where, passes in FILTERS.items():
        expected = [row["id"] for row in model if passes(row)]
        assert expected, where
        found = parka.rows("t", "--where", where)
        assert sorted((row["id"], row["note"], row["stop"]) for row in found) == [
            (number, model[number]["note"], model[number]["stop"]) for number in expected
        ], where


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_filters_find_patched_rows(parka, kind):
    def write(command, rows, *words):
        pq.write_table(pa.Table.from_pylist(rows, SCHEMA), parka.folder / "rows.parquet")
        parka(command, "t", "rows.parquet", *SMALL_PAGES, *words)

    dice = random.Random(kind)
    model = [loaded(number) for number in range(3000)]
    write("bulk-insert", model, "--key", "id", "--order-by", "ts", "--type", kind)
    for size in (3, 200, 20):
        rows = [changed(number, dice) for number in dice.sample(range(3000), size)]
        write("upsert", rows)
        for row in rows:
            if row["ts"] >= model[row["id"]]["ts"]:
                model[row["id"]] = row
    check_filters(parka, model)
    if kind == "mor":
        updated = rows[0]["id"]
        assert [row["ts"] for row in parka.rows("t", "--where", f"id = {updated}")] == [
            model[updated]["ts"]
        ]
        parka("compact", "t", *SMALL_PAGES)
        check_filters(parka, model)

    newest = max((parka.folder / "t").glob("*.parquet"), key=lambda path: path.name[-25:])
    group = pq.read_metadata(newest).row_group(0)
    assert all(group.column(leaf).has_offset_index for leaf in range(group.num_columns))
    stored = pq.read_table(newest, columns=SCHEMA.names, page_checksum_verification=True)
    assert stored.sort_by("id").to_pylist() == model


def test_changes_are_found_by_position_and_after_a_delete(parka):
    def write(command, rows, *words):
        pq.write_table(pa.Table.from_pylist(rows, SCHEMA), parka.folder / "rows.parquet")
        return parka.json(command, "t", "rows.parquet", *SMALL_PAGES, *words)[0]["instant"]

    def changes(since):
        found = parka.rows("t", "--cdc", "--since", since, "--columns", "id,ts")
        return {
            (row["op"], *(row[side] and tuple(row[side].values()) for side in ("before", "after")))
            for row in found
        }

    keys_only = "hoodie.table.cdc.supplemental.logging.mode=OP_KEY_ONLY"
    shape = ("--key", "id", "--order-by", "ts", "-c", "hoodie.table.cdc.enabled=true")
    first = write("bulk-insert", list(map(loaded, range(3000))), *shape, "-c", keys_only)
    second = write("upsert", [loaded(number) | {"ts": 6} for number in (0, 1700, 2999, 3000)])
    updates = {("u", (number, 5), (number, 6)) for number in (0, 1700, 2999)}
    assert changes(first) == updates | {("i", None, (3000, 6))}
    assert {row["id"] for row in parka.rows("t", "--since", first)} == {0, 1700, 2999, 3000}
    write("delete", [loaded(1000) | {"ts": 7}])
    assert changes(second) == {("d", (1000, 5), None)}
