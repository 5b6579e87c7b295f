import json
from html.parser import HTMLParser

import pyarrow.parquet as pq
import pytest


def test_upsert_reports_and_changes_rows(parka, trips):
    assert "1 row inserted, 2 rows updated" in parka("upsert", trips, "examples/changes.csv")
    found = parka.rows(trips, "--columns", "id,fare", "--where", "city = 'faro' and fare > 9")
    assert found == [{"id": 7, "fare": 28.0}, {"id": 4, "fare": 9.4}]
    [info] = parka.json("info", trips)
    assert (info["type"], info["key"], info["partitions"]) == ("mor", ["id"], 3)
    assert [i["action"] for i in parka.json("timeline", trips)] == ["deltacommit"] * 2
    assert sum(len(group["log_files"]) for group in parka.json("files", trips)) == 2


def test_a_delete_reports_every_row_of_its_keys(parka):
    parka("insert", "t", parka.file("a.csv", "id\n1\n1\n1\n2\n"), "--key", "id")
    said = parka("delete", "t", parka.file("b.csv", "id\n1\n"))
    assert "1 row deleted, 2 more rows of the same keys changed with them;" in said
    assert parka.rows("t") == [{"id": 2}]


def test_rows_go_through_files_and_pipes(parka, trips):
    parka("read", trips, "-o", "all.parquet")
    assert pq.read_table(parka.folder / "all.parquet").num_rows == 10
    parka("create", "copy", "--like", "all.parquet", "--key", "id")
    parka("insert", "copy", "-", stdin=parka("read", trips, "--format", "csv"))
    assert parka.rows("copy") == parka.rows(trips)
    assert parka.json("delete", "copy", "-", stdin='{"id": 3}\n{"id": 99}')[0]["deleted"] == 1


def test_text_is_cast_to_the_tables_types(parka):
    fields = [{"name": "code", "type": "string"}, {"name": "n", "type": ["null", "int"]}]
    schema = parka.file("t.avsc", json.dumps({"type": "record", "name": "t", "fields": fields}))
    parka("create", "t", "--schema", schema, "--key", "code")
    parka("upsert", "t", parka.file("a.csv", "N;Code\n7;007\n"))
    assert parka.rows("t") == [{"code": "007", "n": 7}]


@pytest.mark.parametrize(
    ("row", "parts"),
    [
        (",2026-03-02T07:00:00Z,porto,x,1", ["column id", "null"]),
        ("9,2026-03-02T07:00:00Z,porto,x,cheap", ["column fare", "cheap"]),
        ("9,01/02/2026 07:00,porto,x,1", ["column ts", "--date-order"]),
    ],
)
def test_a_bad_row_is_named_and_nothing_changes(parka, trips, row, parts):
    before = parka.rows(trips)
    text = f"id,ts,city,rider,fare\n1,2026-04-01T00:00:00Z,lisbon,ok,1\n{row}\n"
    message = parka("upsert", trips, parka.file("bad.csv", text), code=1)
    assert all(part in message for part in ["bad.csv, row 3", *parts]), message
    assert parka.rows(trips) == before and len(parka.json("timeline", trips)) == 1


def test_odd_column_names_are_refused_or_renamed(parka):
    source = parka.file("a.csv", "id,unit price,unit-price\n1,2,3\n")
    assert "unit_price_2" in parka("upsert", "t", source, "--key", "id", code=1)
    parka("upsert", "t", source, "--key", "id", "--sanitize-names")
    assert parka.rows("t") == [{"id": 1, "unit_price": 2, "unit_price_2": 3}]


def test_empty_files_commit_nothing(parka, trips):
    for text in ("", "id,ts,city,rider,fare\n"):
        assert "Nothing to commit" in parka("upsert", trips, parka.file("empty.csv", text))
    parka("overwrite", trips, "empty.csv", "--partition", "faro", "--allow-empty")
    assert {row["city"] for row in parka.rows(trips)} == {"lisbon", "porto"}


@pytest.mark.parametrize(
    ("words", "code", "part"),
    [
        (["frobnicate"], 2, "no command"),
        (["upsert", "trips"], 2, "FILE"),
        (["read", "trips", "--memory", "lots"], 2, "--memory"),
        (["read", "trips", "--where", "fare >"], 2, "expected a column"),
        (["read", "nowhere"], 1, "no Hudi table"),
        (["read", "hdfs://host/t"], 1, "hdfs"),
        (["read", "trips", "--cdc"], 1, "hoodie.table.cdc.enabled"),
        (["upsert", "trips", "examples/trips.csv", "--type", "cow"], 1, "--type"),
        (["upsert", "trips", "examples/trips.csv", "-c", "hoodie.index.type=BUCKET"], 1, "BUCKET"),
        (["index", "trips", "--add", "by_fare"], 2, "needs its column"),
        (["index", "trips", "--drop", "record_index"], 1, "no index"),
    ],
)
def test_refusals_have_their_exit_codes(parka, trips, words, code, part):
    assert part in parka(*words, code=code)


def test_a_conflict_exits_with_3(parka, trips):
    parka("cluster", trips, "--sort-by", "fare", "--schedule-only")
    reject = "hoodie.clustering.updates.strategy=SparkRejectUpdateStrategy"
    assert "clustering" in parka("upsert", trips, "examples/changes.csv", "-c", reject, code=3)


@pytest.mark.parametrize("command", ["restore", "rollback"])
def test_undoing_says_what_it_will_do_and_needs_yes(parka, trips, command):
    before, first = parka.rows(trips), parka.json("timeline", trips)[0]["requested"]
    parka("savepoint", trips, first)
    second = parka.json("upsert", trips, "examples/changes.csv")[0]["instant"]
    instant = first if command == "restore" else second
    message = parka(command, trips, instant, code=1)
    assert f"{second} upsert" in message and "--yes" in message
    assert parka.rows(trips) != before
    parka(command, trips, instant, "--yes")
    assert parka.rows(trips) == before


def test_verify_exits_with_1_on_a_fault(parka, trips):
    assert "No faults in 10 rows" in parka("verify", trips)
    parka("insert", trips, "examples/changes.csv")
    assert "duplicate key: 7" in parka("verify", trips, code=1)


def test_the_report_keeps_names_as_text_and_loads_nothing(parka):
    name = '<img src=x onerror="alert(1)">'
    rows = "\n".join(json.dumps({"id": n, "p": name}) for n in range(3))
    shape = ("--key", "id", "--partition-by", "p", "-c", "hoodie.table.name=<b id=x>")
    for _ in range(2):
        parka("bulk-insert", "t", parka.file("a.jsonl", rows), *shape)
    parka("report", "t", "-o", "t.html")
    attributes, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, pairs: attributes.update(dict(pairs))
    parser.handle_data = texts.append
    parser.feed((parka.folder / "t.html").read_text())
    assert name in texts and "<b id=x>" in texts
    assert not attributes & {"src", "href", "onerror", "id"}
    assert any(text.startswith("parka cluster ") for text in texts)


def test_read_stops_at_a_limit(parka, trips):
    assert [len(parka.rows("trips", "--limit", count)) for count in ("0", "3", "99")] == [0, 3, 10]


def test_the_report_has_a_json_form(parka):
    for _ in range(2):
        parka("bulk-insert", "t", parka.file("a.csv", "id,p\n1,a\n"), "--partition-by", "p")
    findings = json.loads(parka("report", "t", "--json"))
    assert (findings["base_files"], findings["partitions"][0]["small_files"]) == (2, 2)
    assert findings["advice"][0]["command"].startswith("parka cluster")
