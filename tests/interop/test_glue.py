"""parka's entries in Glue against those of Hudi's own sync. Glue is moto's."""

import os
from contextlib import closing
from functools import partial
from itertools import cycle
from unittest.mock import patch

import pytest
from cases import cases
from catalog_entries import glue_entries
from engines import Spark
from releases import STATE, bundle, classpath, compiled
from spark_hudi import Sessions
from test_catalogs import LAYOUTS, SYNC, follow_hudis_entries
from test_types import COLUMNS, typed_table

RELEASE = "0.14.0"


class Glue:
    tool = "PatientGlueSync"
    # Unlike 1.1.1, this release says of every array that it holds no null, and stores one time.
    ignored = ("containsNull", "last_commit_completion_time_sync")

    def __init__(self, client):
        self.entries = partial(glue_entries, client)

    def settings(self, database):
        return {
            f"{SYNC}enable": "true",
            f"{SYNC}database": database,
            "hoodie.meta.sync.client.tool.class": "org.apache.hudi.aws.sync.AwsGlueCatalogSyncTool",
            # Later releases do so by default.
            "hoodie.meta.sync.sync_snapshot_with_table_name": "true",
        }


@pytest.fixture(scope="module")
def glue(private):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment |= {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with patch.dict(os.environ, environment, clear=True):
        yield Glue(boto3.client("glue", "us-east-1", endpoint_url=endpoint))
    server.stop()


@pytest.fixture(scope="module")
def sessions(glue, tmp_path_factory):
    folder, jars = tmp_path_factory.mktemp("spark"), [classpath("glue")]
    sparks = STATE / "spark3.3/pyspark/jars/*"
    jars.append(compiled("PatientGlueSync.java", [bundle(RELEASE), sparks, *jars], folder))
    with closing(Sessions(folder, jars)) as sessions:
        yield sessions


@cases(versions=(6,), variants=tuple(LAYOUTS))
def test_the_entries_are_hudis(case, new_table, glue, parka, sessions):
    table = typed_table(new_table, COLUMNS, partition_by=LAYOUTS[case.variant])
    database, spark = f"{case.type}_{case.variant}", Spark(sessions, RELEASE)
    follow_hudis_entries(glue, database, table, cycle([parka]), parka, spark)
