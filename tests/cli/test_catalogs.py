"""Catalog sync, on Glue. tests/interop has the real metastores."""

import json
import os
import shutil
import socket
import threading
import time

import pytest
from glue_server import Glue, error
from minio_server import minio

H = "hoodie.datasource.hive_sync."
GLUE = ("--catalog", "glue", "--database", "lake")
SHAPE = ("--key", "id", "--partition-by", "day")
META = [f"_hoodie_{name}" for name in ("commit_time", "commit_seqno", "record_key")]
META += ["_hoodie_partition_path", "_hoodie_file_name"]
UNSYNCED = ("-c", f"{H}enable=false")
NO_INDEX = ("-c", "hoodie.metadata.enable=false")


@pytest.fixture
def glue(monkeypatch):
    service = Glue()
    with service.running() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield service


def rows(parka, *days, start=0, name="rows.jsonl", **more):
    made = [{"id": start + i, "day": day, "n": 1} | more for i, day in enumerate(days)]
    return parka.file(name, "".join(json.dumps(row) + "\n" for row in made))


def columns(described):
    described = described.get("StorageDescriptor", described)
    return {c["Name"]: c["Type"] for c in described["Columns"] if c["Name"] not in META}


def commits(parka, table="t"):
    return [i["requested"] for i in parka.json("timeline", table) if i["operation"]]


def sql(parka, script, *words, code=0):
    out = parka("sql", *words, "--format", "jsonl", "-e", script, code=code)
    return out if code else [list(json.loads(line).values()) for line in out.splitlines()]


def test_entries_of_a_merge_on_read_table(parka, glue):
    shape = ("--key", "id", "--order-by", "ts", "--partition-by", "city", "--type", "mor")
    process = parka.start("upsert", "Trips", "examples/trips.csv", *shape, *GLUE)
    assert "version 6, the only one that Athena reads" in process.communicate()[1]
    assert process.returncode == 0
    assert parka.json("info", "Trips")[0]["table_version"] == 6
    assert glue.tables() == ["trips", "trips_ro", "trips_rt"]
    base = f"file:{parka.folder}/Trips"
    for name in glue.tables():
        table = glue.table(name)
        storage, properties = table["StorageDescriptor"], table["Parameters"]
        assert storage["Location"] == base
        assert ("Realtime" in storage["InputFormat"]) == (name != "trips_ro")
        assert storage["SerdeInfo"]["Parameters"] == {
            "serialization.format": "1",
            "path": base,
            "hoodie.query.as.ro.table": str(name == "trips_ro").lower(),
        }
        assert [c["Name"] for c in storage["Columns"]][:5] == META
        assert columns(table) == {
            "id": "bigint",
            "ts": "bigint",
            "rider": "string",
            "fare": "double",
        }
        assert [(k["Name"], k["Type"]) for k in table["PartitionKeys"]] == [("city", "string")]
        assert (table["TableType"], properties["EXTERNAL"]) == ("EXTERNAL_TABLE", "TRUE")
        assert properties["last_commit_time_sync"] == commits(parka, "Trips")[-1]
        fields = json.loads(properties["spark.sql.sources.schema.part.0"])["fields"][5:]
        assert [f["type"] for f in fields] == ["long", "timestamp", "string", "double", "string"]
        assert fields[-1]["name"] == properties["spark.sql.sources.schema.partCol.0"] == "city"
        assert {value: one["Location"] for value, one in glue.partitions(name).items()} == {
            city: f"{base}/{city}" for city in ("faro", "lisbon", "porto")
        }
    assert "up to date" in parka("sync", "Trips")
    parka("verify", "Trips")


def test_types_and_a_schema_in_parts(parka, glue):
    script = f"""CREATE TABLE t (id int, a array<map<string, decimal(9, 2)>>, d date, b binary,
        s struct<At: timestamp, ok: boolean>, f float) USING hudi
        TBLPROPERTIES ('{H}schema_string_length_thresh' = '100', '{H}table_properties' = 'a=b=c')"""
    sql(parka, "CREATE DATABASE lake", "--catalog", "glue")
    sql(parka, script, *GLUE)
    table = glue.table("t")
    assert columns(table) == {
        "id": "int",
        "a": "array<map<string,decimal(9,2)>>",
        "d": "date",
        "b": "binary",
        "s": "struct<at:timestamp,ok:boolean>",
        "f": "float",
    }
    properties = table["Parameters"]
    assert (table["PartitionKeys"], properties["a"]) == ([], "b=c")
    count = int(properties["spark.sql.sources.schema.numParts"])
    text = "".join(properties[f"spark.sql.sources.schema.part.{i}"] for i in range(count))
    assert count > 5
    assert json.loads(text)["fields"][6]["type"]["elementType"]["valueType"] == "decimal(9,2)"


@pytest.mark.parametrize(("kind", "version"), [("cow", 6), ("mor", 9)])
def test_a_commit_without_a_new_partition_takes_three_calls(parka, glue, kind, version):
    shape = (*SHAPE, "--type", kind, "--table-version", version, *NO_INDEX)
    parka("upsert", "t", rows(parka, "a", "b", "c"), *shape, *GLUE)
    glue.page_size = 3
    for command in ("upsert", "bulk-insert", "overwrite", "upsert", "insert"):
        glue.take_calls()
        dynamic = ("--dynamic",) * (command == "overwrite")
        parka(command, "t", rows(parka, "a", "b", n=2), *dynamic)
        assert 0 < len(glue.take_calls()) <= 3, command
    parka("upsert", "t", rows(parka, "a", "d"))
    assert "GetPartitions" not in glue.take_calls()
    for name in glue.tables():
        assert list(glue.partitions(name)) == ["a", "b", "c", "d"]


def test_batches_and_pages(parka, glue):
    days = [f"d{i:03}" for i in range(105)]
    glue.page_size = 40
    parka("bulk-insert", "t", rows(parka, *days), *SHAPE, *GLUE, *NO_INDEX)
    assert glue.take_calls().count("BatchCreatePartition") == 2
    assert "up to date" in parka("sync", "t")
    assert glue.take_calls().count("GetPartitions") == 3
    parka("drop-partition", "t", *days[:55])
    calls = glue.take_calls()
    assert (calls.count("BatchGetPartition"), calls.count("BatchDeletePartition")) == (2, 3)
    assert sorted(glue.partitions("t")) == days[55:]


def item_error(code):
    detail = {"ErrorCode": code, "ErrorMessage": "no"}
    return 200, {"Errors": [{"PartitionValues": ["b"], "ErrorDetail": detail}]}


def test_passing_failures_are_tried_again(parka, glue):
    parka("upsert", "t", rows(parka, "a"), *SHAPE, *GLUE)
    faults = {
        "GetTable": [error("ThrottlingException"), error("Unavailable", 503)],
        "BatchCreatePartition": [item_error("InternalServiceException")],
    }
    glue.fault = lambda operation, _: faults.get(operation) and faults[operation].pop()
    parka("upsert", "t", rows(parka, "b"))
    assert not any(faults.values())
    assert list(glue.partitions("t")) == ["a", "b"]


@pytest.mark.parametrize(
    ("operation", "fault", "message"),
    [
        ("GetTable", error("ThrottlingException"), "ThrottlingException"),
        ("BatchCreatePartition", item_error("InvalidInputException"), 'partition ["b"]'),
        ("UpdateTable", error("AccessDeniedException"), "UpdateTable: AccessDeniedException"),
    ],
)
def test_the_commit_stands_and_the_next_catches_up(parka, glue, operation, fault, message):
    parka("insert", "t", rows(parka, "a"), *SHAPE, *GLUE)
    glue.fault = lambda called, _: called == operation and fault
    out = parka("insert", "t", rows(parka, "b", start=1), code=5)
    assert message in out and f"commit {commits(parka)[-1]} stands" in out
    glue.fault = lambda *_: None
    parka("upsert", "t", rows(parka, "a"))
    assert list(glue.partitions("t")) == ["a", "b"]
    assert len(parka.rows("t")) == 2


def test_a_partition_that_a_failed_sync_dropped_comes_back(parka, glue):
    parka("upsert", "t", rows(parka, "a", "b"), *SHAPE, *GLUE)
    glue.fault = lambda called, _: called == "UpdateTable" and error("AccessDeniedException")
    parka("drop-partition", "t", "b", code=5)
    assert list(glue.partitions("t")) == ["a"]
    glue.fault = lambda *_: None
    parka("upsert", "t", rows(parka, "a", "b"))
    assert list(glue.partitions("t")) == ["a", "b"]


def test_a_write_that_completes_after_a_later_one_was_synced(parka, glue):
    parka("upsert", "t", rows(parka, "a"), *SHAPE, *GLUE, "--table-version", 9, *NO_INDEX)
    parka("upsert", "t", rows(parka, "slow"))
    parka("upsert", "t", rows(parka, "quick"))
    # As if the slow one had completed last, and died before its sync.
    timeline = parka.folder / "t/.hoodie/timeline"
    slow, quick = (next(timeline.glob(f"{time}_*.commit")) for time in commits(parka)[1:])
    later = int(quick.stem.partition("_")[2]) + 1
    slow.rename(timeline / f"{slow.name.partition('_')[0]}_{later}.commit")
    glue.moto("DeletePartition", DatabaseName="lake", TableName="t", PartitionValues=["slow"])
    glue.take_calls()
    parka("upsert", "t", rows(parka, "a"))
    assert "GetPartitions" not in glue.take_calls()
    assert sorted(glue.partitions("t")) == ["a", "quick", "slow"]


def test_a_sync_from_before_the_active_timeline_is_caught_up(parka, glue):
    keeps = ("hoodie.keep.min.commits=2", "hoodie.keep.max.commits=3")
    keeps = [word for one in (*keeps, "hoodie.clean.commits.retained=1") for word in ("-c", one)]
    parka("upsert", "t", rows(parka, "a"), *SHAPE, *GLUE, *NO_INDEX, *keeps)
    for day in "bcdef":
        parka("upsert", "t", rows(parka, day), *UNSYNCED)
    assert len(commits(parka)) < 5
    parka("upsert", "t", rows(parka, "a"))
    assert sorted(glue.partitions("t")) == list("abcdef")


def test_glue_gets_s3_locations(parka, glue):
    place = ("-c", f"hoodie.aws.glue.endpoint={os.environ['AWS_ENDPOINT_URL_GLUE']}")
    place += ("-c", "hoodie.aws.glue.region=eu-west-1")
    with minio(parka.folder / "minio"):
        glue.account = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        parka("upsert", "s3a://lake/t", rows(parka, "a"), *SHAPE, *GLUE, *NO_INDEX, *place)
        assert glue.table("t")["StorageDescriptor"]["Location"] == "s3://lake/t"
        assert glue.partitions("t")["a"]["Location"] == "s3://lake/t/a"
        hidden = {"Values": ["a"], "StorageDescriptor": {"Location": "s3a://lake/t/a"}}
        about = {"DatabaseName": "lake", "TableName": "t", "PartitionValueList": ["a"]}
        glue.moto("UpdatePartition", **about, PartitionInput=hidden)
        assert "move partition a" in parka("sync", "s3://lake/t")
        assert glue.partitions("t")["a"]["Location"] == "s3://lake/t/a"


def test_a_stale_update_does_not_undo_another_writers(parka, glue):
    parka("upsert", "t", rows(parka, "a"), *SHAPE, *GLUE)
    other = [rows(parka, "b", name="other.jsonl", tip=1)]

    def overtake(operation, _):
        if operation == "UpdateTable" and other:
            parka("upsert", "t", other.pop(), "--evolve")

    glue.fault = overtake
    parka("upsert", "t", rows(parka, "a", n=2))
    assert "tip" in columns(glue.table("t"))
    assert glue.table("t")["Parameters"]["last_commit_time_sync"] == commits(parka)[-1]


def test_a_signal_after_the_commit_lets_the_sync_finish(parka, glue):
    parka("upsert", "t", rows(parka, "a"), *SHAPE, *GLUE)
    glue.fault = lambda operation, _: process.terminate() if operation == "GetTable" else None
    process = parka.start("upsert", "t", rows(parka, "b"))
    assert process.wait() == 0, process.communicate()
    assert list(glue.partitions("t")) == ["a", "b"]


def test_racing_writers(parka, glue):
    parka("create", "t", "--like", rows(parka, "a"), *SHAPE, "--type", "mor")
    files = [rows(parka, day, start=i, name=f"{day}.jsonl") for i, day in enumerate("abcd")]
    for process in [parka.start("upsert", "t", file, *GLUE) for file in files]:
        assert process.wait() == 0, process.communicate()
    assert [sorted(glue.partitions(name)) for name in glue.tables()] == [list("abcd")] * 3


def test_changes_of_columns_keep_what_others_added(parka, glue):
    create = "CREATE TABLE t (id int, n int, day string) USING hudi PARTITIONED BY (day)"
    sql(parka, f"{create} TBLPROPERTIES (primaryKey = 'id'); INSERT INTO t VALUES (1, 1, 'a')")
    parka("sync", "t", *GLUE)
    theirs = {key: glue.table("t")[key] for key in ("Name", "StorageDescriptor", "PartitionKeys")}
    theirs |= {"Description": "ours", "Parameters": {"team": "x"}}
    theirs["StorageDescriptor"]["Columns"][5] |= {"Comment": "key", "Parameters": {"pii": "no"}}
    glue.moto("UpdateTable", DatabaseName="lake", TableInput=theirs)
    sql(parka, "ALTER TABLE t ADD COLUMNS (tip double)")
    assert list(columns(glue.table("t"))) == ["id", "n", "tip"]
    sql(parka, "SET hoodie.schema.on.read.enable=true; ALTER TABLE t ALTER COLUMN n TYPE bigint")
    table = glue.table("t")
    assert columns(table)["n"] == columns(glue.partitions("t")["a"])["n"] == "bigint"
    assert glue.partitions("t")["a"]["Location"].endswith("/t/day=a")
    assert (table["Description"], table["Parameters"]["team"]) == ("ours", "x")
    assert table["StorageDescriptor"]["Columns"][5] == theirs["StorageDescriptor"]["Columns"][5]


def test_dry_run_verify_sync_and_undoing(parka, glue):
    parka("upsert", "t", rows(parka, "a", "b"), *SHAPE, *GLUE)
    parka("savepoint", "t", first := commits(parka)[0])
    parka("upsert", "t", rows(parka, "c", tip=1), "--evolve", *UNSYNCED)
    parka("drop-partition", "t", "a", *UNSYNCED)
    found = {(c["action"], c["detail"]) for c in parka.json("sync", "t", "--dry-run")}
    assert found > {
        ("add partition", "c"),
        ("drop partition", "a"),
        ("change columns", "+tip bigint"),
    }
    assert "catalog behind: lake.t: `parka sync` would add" in parka("verify", "t", code=1)
    assert list(glue.partitions("t")) == ["a", "b"]
    parka("sync", "t")
    assert list(glue.partitions("t")) == ["b", "c"]
    parka("restore", "t", first, "--yes")
    assert sorted(glue.partitions("t")) == ["a", "b"]
    assert "tip" not in columns(glue.table("t"))
    parka("verify", "t")


def test_an_entry_that_points_elsewhere_is_left_alone(parka, glue):
    parka("upsert", "t", rows(parka, "a"), *SHAPE, *GLUE)
    before = glue.table("t"), glue.partitions("t")
    shutil.copytree(parka.folder / "t", parka.folder / "t2")
    assert "lake.t points at" in parka("upsert", "t2", rows(parka, "b"), code=5)
    assert "lake.t points at" in parka("sync", "t2", code=5)
    assert "lake.t is partitioned by (day string)" in parka(
        "sync", "t", "-c", f"{H}partition_fields=other", code=5
    )
    assert (glue.table("t"), glue.partitions("t")) == before
    parka("config", "t2", f"{H}table=copy")
    assert list(glue.partitions("copy")) == ["a", "b"]


@pytest.mark.parametrize(
    ("fields", "setting", "values"),
    [
        ("day", "hoodie.datasource.write.hive_style_partitioning=false", "2026-1-02"),
        ("day", "hoodie.datasource.write.hive_style_partitioning=true", "2026/1/02"),
        (
            "day",
            f"{H}partition_extractor_class=SlashEncodedDayPartitionValueExtractor",
            "2026-01-02",
        ),
        ("day", f"{H}partition_fields=y,m,d", "2026/1/02"),
        ("n,id", "hoodie.datasource.write.hive_style_partitioning=true", "1/0"),
    ],
)
def test_partition_values(parka, glue, fields, setting, values):
    parka("insert", "t", rows(parka, "2026/1/02"), "--partition-by", fields, "-c", setting, *GLUE)
    assert list(glue.partitions("t")) == [values]


def test_partitions_that_cannot_be_told_apart_hold_up_no_others(parka, glue):
    parka("insert", "t", rows(parka, "a/b"), "--partition-by", "day", *GLUE)
    assert "have the same values" in parka("insert", "t", rows(parka, "a-b", "c"), code=5)
    found = glue.partitions("t")
    assert list(found) == ["a-b", "c"] and found["a-b"]["Location"].endswith("t/a/b")
    assert "have the same values" in parka("sync", "t", "--ddl", code=1)


def test_a_value_keeps_its_equals_sign(parka, glue):
    parka("insert", "t", rows(parka, "x=y"), "--partition-by", "day,n", *GLUE)
    assert list(glue.partitions("t")) == ["x=y/1"]


def test_ddl_asks_no_catalog_and_keeps_text_as_text(parka, glue):
    parka("insert", "t", rows(parka, "it's; ${x}"), "--partition-by", "day")
    database, table, partition = parka("sync", "t", "--ddl", *GLUE).splitlines()
    assert database == "CREATE DATABASE IF NOT EXISTS `lake`;"
    assert "`id` bigint, `n` bigint) PARTITIONED BY (`day` string) ROW FORMAT SERDE" in table
    assert r"ADD IF NOT EXISTS PARTITION (`day`='it\'s\073 \044{x}') LOCATION 'file:/" in partition
    assert glue.calls == []
    assert "syncs to no catalog" in parka("sync", "t", code=1)


def test_ingestion_goes_on_while_the_catalog_fails(parka, glue, inbox):
    tool = "org.apache.hudi.aws.sync.AwsGlueCatalogSyncTool"
    flags = ("--enable-sync", "--sync-tool-classes", tool, "--hoodie-conf", f"{H}database=lake")
    ingest = ("ingest", "t", "--source", "in", "--partition-by", "day", "--op", "insert")
    inbox("1.json", [{"day": "a"}])
    glue.fault = lambda *_: error("AccessDeniedException")
    parka(*ingest, *flags, code=5)
    glue.fault = lambda *_: None
    assert "Nothing new" in parka(*ingest)
    assert list(glue.partitions("t")) == ["a"]

    glue.fault = lambda *_: error("AccessDeniedException")
    with parka.start(*ingest, "--continuous") as process:
        try:
            for day in "bc":
                inbox(f"{day}.json", [{"day": day}])
                while "Committed" not in (line := process.stdout.readline()):
                    assert line
            glue.fault = lambda *_: None
            while len(glue.partitions("t")) < 3:
                assert process.poll() is None
                time.sleep(0.05)
        finally:
            process.terminate()
        assert "the catalog is behind" in process.communicate()[1]
    assert process.returncode == 0
    assert [row["day"] for row in parka.rows("t")] == ["a", "b", "c"]


def test_sql_keeps_its_names_in_the_catalog(parka, glue):
    def run(script, code=0):
        return sql(parka, script, "--catalog", "glue", code=code)

    run("""CREATE DATABASE lake; USE lake;
        CREATE TABLE t (id int COMMENT 'key', day string) USING hudi PARTITIONED BY (day)
          TBLPROPERTIES (type = 'mor', primaryKey = 'id', team = 'x') COMMENT 'mine';
        INSERT INTO t VALUES (1, 'a'), (2, 'b'); DELETE FROM t_rt WHERE id = 2""")
    assert not (parka.folder / ".parka").exists()
    assert [row[1] for row in run("SHOW TABLES IN lake")] == ["t", "t_ro", "t_rt"]
    counts = "SELECT (SELECT count(*) FROM lake.t) a, (SELECT count(*) FROM lake.t_ro) b"
    assert run(counts) == [[1, 2]]
    assert ["id", "int", "key"] in run("DESCRIBE lake.t")
    assert glue.table("t")["Parameters"].items() >= {"team": "x", "comment": "mine"}.items()
    assert "syncs as lake.t" in run("CREATE TABLE lake.x USING hudi LOCATION 'lake.db/t'", 1)
    run("ALTER TABLE lake.t RENAME TO u; INSERT INTO lake.u VALUES (3, 'c')")
    assert glue.tables() == ["u", "u_ro", "u_rt"]
    assert list(glue.partitions("u_ro")) == ["a", "b", "c"]
    assert "already a table at" in run("CREATE TABLE lake.t (id int) USING hudi", 1)

    plain = {"Name": "plain", "StorageDescriptor": {"Location": f"{parka.folder}/examples"}}
    glue.moto("CreateTable", DatabaseName="lake", TableInput=plain)
    assert "not a Hudi table" in run("DROP DATABASE lake CASCADE", 1)
    run("DROP TABLE lake.u")
    assert glue.tables() == ["plain"]
    assert not (parka.folder / "lake.db/t/.hoodie").exists()


def test_sql_on_a_table_that_others_registered(parka, glue):
    parka("upsert", "t", rows(parka, "a"), *SHAPE, "--type", "mor")
    shutil.copytree(parka.folder / "t", parka.folder / "bare")
    parka("sync", "t", *GLUE, "-c", f"{H}skip_ro_suffix=true")
    shutil.rmtree(parka.folder / "t")
    (parka.folder / "bare").rename(parka.folder / "t")
    sql(parka, "INSERT INTO t_rt VALUES (5, 1, 'b')", *GLUE)
    assert list(glue.partitions("t")) == list(glue.partitions("t_rt")) == ["a", "b"]
    assert "Realtime" not in glue.table("t")["StorageDescriptor"]["InputFormat"]
    sql(parka, "DROP TABLE t", *GLUE)
    parka("upsert", "t", rows(parka, "c"))
    assert glue.tables() == []
    sql(parka, "CREATE TABLE again USING hudi LOCATION 't'", *GLUE)
    assert list(glue.partitions("again")) == ["a", "b", "c"]


@pytest.fixture
def port():
    """One that is taken, and accepts nothing until it is told to listen."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield taken, f"thrift://127.0.0.1:{taken.getsockname()[1]}"


def test_a_statement_is_finished_before_its_sync_fails(parka, port):
    sync = f"'{H}enable' = 'true', '{H}metastore.uris' = '{port[1]}', '{H}password' = 'hunter2'"
    script = f"""SET {H}jdbcurl=hunter2; CREATE TABLE t USING hudi LOCATION 'there'
        TBLPROPERTIES ({sync}) AS SELECT 1 id; INSERT INTO t VALUES (2); SHOW CREATE TABLE t; SET"""
    out = sql(parka, script, "--keep-going", code=5)
    assert "cannot connect" in out and "hunter2" not in out
    assert sql(parka, "SELECT id FROM t ORDER BY id") == [[1], [2]]
    assert not any(b"hunter2" in f.read_bytes() for f in parka.folder.rglob("*.properties"))
    parka("insert", "there", parka.file("3.csv", "id\n3\n"), "-c", f"{H}ignore_exceptions=true")
    parka("insert", "there", "3.csv", code=5)


def test_a_metastore_that_wants_sasl_is_named(parka, port):
    def refuse():
        with port[0].accept()[0] as client:
            client.recv(4096)
            client.sendall(b"\x04\x00\x00\x00\x13Invalid status -128")

    port[0].listen()
    threading.Thread(target=refuse, daemon=True).start()
    assert "Kerberos (SASL)" in parka("insert", "t", rows(parka, "a"), "--catalog", port[1], code=5)


@pytest.mark.parametrize(
    ("setting", "code", "message"),
    [
        (f"{H}mode=jdbc", 1, "mode=jdbc without a metastore's URI is not supported"),
        (f"{H}mode=hms", 1, "pass --catalog"),
        ("hoodie.meta.sync.client.tool.class=a.DataHubSyncTool", 1, "a.DataHubSyncTool is not"),
        (f"{H}partition_extractor_class=com.acme.Days", 1, "com.acme.Days is not supported"),
        (f"{H}create_managed_table=true", 1, "create_managed_table=true is not supported"),
        ("hive.metastore.sasl.enabled=true", 1, "Kerberos"),
        (f"{H}metastore.uris=thrift://me:hunter2@127.0.0.1:1", 2, "without a user or password"),
        (f"{H}metastore.uris=127.0.0.1", 2, "thrift://HOST:PORT"),
    ],
)
def test_refusals_come_before_the_write(parka, setting, code, message):
    out = parka("insert", "t", rows(parka, "a"), "-c", f"{H}enable=true", "-c", setting, code=code)
    assert message in out and "hunter2" not in out
    assert not (parka.folder / "t").exists()


def test_adopting_a_job_that_syncs(parka, glue):
    parka("upsert", "t", rows(parka, "a"), *SHAPE)
    options = ["enable=true", "mode=jdbc", "database=lake", "table=Sales", "password=hunter2"]
    job = (
        "".join(f"{H}{option}\n" for option in options) + "hoodie.datasource.meta.sync.enable=false"
    )
    adopt = ("adopt", "t", "--props", parka.file("job", job))
    assert "pass --catalog" in parka(*adopt, code=1)
    parka(*adopt, "--catalog", "glue", "--dry-run")
    assert glue.calls == []
    assert "hunter2" not in parka(*adopt, "--catalog", "glue") + parka("config", "t")
    parka("upsert", "t", rows(parka, "b"))
    assert list(glue.partitions("sales")) == ["a", "b"]


def test_keys_that_a_warehouse_stored_as_unknown_stay_without_effect(parka):
    sql(parka, "CREATE TABLE t (id int) USING hudi")
    with (parka.folder / ".parka/default/t.properties").open("a") as entry:
        entry.write(f"property.{H}enable=true\nproperty.{H}table.strategy=odd\n")
        entry.write(f"property.{H}password=hunter2\n")
    assert sql(parka, "INSERT INTO t VALUES (1); SELECT id FROM t") == [[1]]
    assert "hunter2" not in str(sql(parka, "SHOW TBLPROPERTIES t"))
