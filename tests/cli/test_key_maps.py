"""Key maps in an object store, where they are fetched whole or by ranges."""

import json
import random

import pytest
from emulators import emulated

ROWS = 800


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_whole_ranged_cut_and_lost_maps_find_the_same_rows(parka, kind):
    noise = random.Random(1)
    rows = [{"id": n, "ts": 10, "note": noise.randbytes(3000).hex()} for n in range(ROWS)]

    def upsert(rows, *words):
        name = parka.file("rows.jsonl", "\n".join(map(json.dumps, rows)))
        return parka.json("upsert", table, name, *words)[0]

    with emulated("s3", parka.folder) as place:
        table = f"{place.uri}/t"
        upsert(rows, "--key", "id", "--order-by", "ts", "--type", kind)
        (path,) = place.paths("t/.hoodie/parka/keys")
        # With so little memory, the base file is too large for its map to be fetched whole.
        by_ranges = ("--memory", "32M", "--threads", "8")
        steps = [(fault, words) for fault in (None, "cut", "lost") for words in ((), by_ranges)]
        for ts, (fault, words) in enumerate(steps, 11):
            if fault == "cut":
                with place.files.open_input_stream(path) as file:
                    place.put(path, file.read(200))
            if fault == "lost":
                place.files.delete_file(path)
            batch = [{"id": 5, "ts": ts, "note": "new"}, {"id": 700, "ts": 9, "note": "stale"}]
            result = upsert(batch, *words)
            assert (result["inserted"], result["updated"], result["ignored"]) == (0, 1, 1)
            assert path in place.paths("t/.hoodie/parka/keys", least_size=2 * ROWS)
        rows[5] = {"id": 5, "ts": 16, "note": "new"}
        assert sorted(parka.rows(table), key=lambda row: row["id"]) == rows
