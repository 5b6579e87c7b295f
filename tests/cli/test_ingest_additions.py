"""What ingestion adds to rows, its limit on bad records, and its metrics."""

import http.client
import json
import random
import socket

import pytest
from embedding_server import CountingService, vector_of
from test_ingest import INGEST, ids

SMALL = tuple(
    f"-choodie.streamer.source.unstructured.chunk.{setting}"
    for setting in ("size.chars=4", "overlap.chars=0")
)


def texts(parka, table="t"):
    whole = {}
    for row in sorted(parka.rows(table), key=lambda row: row["chunk_id"]):
        assert row["char_start"] == len(whole.get(row["id"], ""))
        whole[row["id"]] = whole.get(row["id"], "") + row["body"]
    return whole


def test_each_row_names_its_file(parka, inbox):
    inbox("a.csv", "id\n1\n2\n")
    inbox("day/b.json", [{"id": 3}])
    parka(*INGEST, "--source-file-column", "file")
    inbox("a.csv", "id\n1\n2\n4\n")
    inbox("c.json", [{"id": 5}])
    parka(*INGEST)
    names = {1: "a.csv", 2: "a.csv", 3: "day/b.json", 4: "a.csv", 5: "c.json"}
    found = {row["id"]: row["file"] for row in parka.rows("t")}
    assert found == {n: str(parka.folder / "in" / name) for n, name in names.items()}
    inbox("d.json", [{"id": 6, "file": "mine"}])
    assert "have a column file" in parka(*INGEST, code=1)
    assert "folder" in parka("ingest", "u", "--source", "t", "--source-file-column", "f", code=1)


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_chunks_are_those_of_the_version_that_wins(parka, inbox, kind):
    dice, model = random.Random(1), {}
    shape = ("--key", "id", "--order-by", "ts", "--type", kind, "--partition-by", "p")
    for step in range(5):
        rows = []
        for n in dice.choices(range(4), k=5):
            body = dice.choice("abcdef") * dice.randrange(14)
            rows.append({"id": n, "ts": dice.randrange(3 + step), "p": n % 2, "body": body})
            if rows[-1]["ts"] >= model.get(n, rows[-1])["ts"]:
                model[n] = rows[-1]
        inbox(f"{step}.json", rows)
        parka(*INGEST, *shape, "--chunk-column", "body", *SMALL)
        assert texts(parka) == {n: row["body"] for n, row in model.items()}
    inbox("gone.json", [{"id": 1, "ts": 99, "p": 1, "_hoodie_is_deleted": True}])
    inbox("null.json", [{"ts": 99, "p": 1, "body": "x"}])
    assert parka.json(*INGEST, "--error-table", "bad")[0]["errors"] == 1
    assert sorted(texts(parka)) == [0, 2, 3]


def test_the_chunks_of_a_table_follow_it_and_are_embedded(parka):
    def write(how, text, *words):
        parka(how, "from", parka.file("rows.csv", "id,body\n" + text), *words)

    write("upsert", "1,aaaabbbbc\n2,ddddee\n", "--key", "id")
    service = CountingService()
    with service.running():
        model = ("--embed-model", "m", "--embed-url", service.url)
        parka("ingest", "t", "--source", "from", "--chunk-column", "body", *SMALL, *model)
        write("upsert", "1,aaaaf\n")
        write("delete", "2,\n")
        [result] = parka.json("ingest", "t", "--source", "from")
    assert (texts(parka), result["embedded"]) == ({1: "aaaaf"}, 1)
    for row in parka.rows("t"):
        assert row["embedding"] == pytest.approx(vector_of(row["body"]))
    assert "chunk_id" in parka("ingest", "from", "--source", "t", "--chunk-column", "body", code=1)


def test_a_round_fails_above_a_share_of_bad_records(parka, inbox):
    inbox("a.json", [{"id": 0}])
    parka(*INGEST, "--key", "id")
    # One is bad to the reader, and one to the table.
    inbox("b.json", [{"id": n} for n in (1, 2, 3, 4, 5, 6, "x", None)])
    limited = (*INGEST, "--error-table", "bad", "--max-bad-share")
    assert "2 of the round's 8 records" in parka(*limited, "24%", code=1)
    assert ids(parka) == [0]
    assert not (parka.folder / "bad/.hoodie").exists()
    parka(*limited, "0.25")
    assert (len(ids(parka)), len(parka.rows("bad"))) == (7, 2)
    inbox("c.json", [{"id": "y"}])
    assert "c.json" in parka(*limited, "0.99", code=1)
    parka(*limited, "5", code=2)
    parka(*INGEST, "--max-bad-share", "0.1", code=2)


def test_metrics_are_served_while_ingestion_runs(parka, inbox):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    inbox("a.json", [{"id": 1}, {"id": 2}, {"id": None}], 1000)
    inbox("b.json", [{"id": 3}], 2000)
    served = (*INGEST, "--metrics-address", f"127.0.0.1:{port}")
    slowly = ("--continuous", "--source-limit", 1, "--min-sync-interval-seconds", 600)
    job = parka.start(*served, *slowly, "--key", "id", "--error-table", "bad", "--json")
    try:
        assert json.loads(job.stdout.readline())["inserted"] == 2
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
        connection.close()
        assert "cannot serve metrics" in parka(*served, code=1)
    finally:
        job.terminate()
        job.communicate()
    assert job.returncode == 0
    found = dict(line[13:].split() for line in lines if line.startswith("parka_ingest_"))
    assert float(found.pop('lag_seconds{table="t"}')) > 1e9
    assert float(found.pop('last_commit_timestamp_seconds{table="t"}')) > 1e9
    totals = {"rows": "3", "bad_records": "1", "rounds": "1", "commits": "1"}
    assert found == {
        'backlog{table="t",unit="files"}': "1",
        **{f'{name}_total{{table="t"}}': value for name, value in totals.items()},
    }
    parka(*INGEST, "--metrics-address", "127.0.0.1", code=2)
