"""Stores that differ from S3, or do not answer."""

import os
import re
import signal
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from emulators import answering, clean_environment
from minio_server import BUCKET, minio

TABLE = f"s3://{BUCKET}/t"
OBJECT_LOCK_ERROR = (
    b"<Error><Code>InvalidRequest</Code><Message>Content-MD5 OR x-amz-checksum- HTTP header is "
    b"required for Put Object requests with Object Lock parameters</Message></Error>"
)


@contextmanager
def store(answer):
    """MinIO behind `answer`, which may replace the status and body of each of its replies."""
    with answering(answer, urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc) as url:
        yield {"env": os.environ | {"AWS_ENDPOINT_URL": url}}


def test_a_store_that_ignores_conditions_is_read_but_not_written(parka):
    with minio(parka.folder / "minio"):
        parka("upsert", TABLE, "-", "--key", "id", stdin="id\n1\n")
        for header in ("If-None-Match", "If-Match"):

            def ignore(request, forward, header=header):
                status, content = forward()
                return (
                    (200, b"") if status == 412 and header in request.headers else (status, content)
                )

            with store(ignore) as lax:
                for table in (TABLE, TABLE + "2"):
                    error = parka(
                        "upsert", table, "-", "--key", "id", stdin="id\n2\n", code=1, **lax
                    )
                    assert f"does not honour {header}" in error
                assert parka("read", TABLE, "--format", "csv", **lax).split() == ["id", "1"]
        assert "no Hudi table" in parka("read", TABLE + "2", code=1)


def test_a_bucket_with_object_lock_gets_checksums(parka):
    def demand(request, forward):
        is_bare = request.command == "PUT" and "Content-MD5" not in request.headers
        return (400, OBJECT_LOCK_ERROR) if is_bare else forward()

    # Large enough for an upload in parts. MinIO checks each sum.
    rows = pa.table(
        {"id": range(10), "v": [np.random.default_rng(n).bytes(1 << 20) for n in range(10)]}
    )
    pq.write_table(rows, parka.folder / "rows.parquet")
    with minio(parka.folder / "minio"), store(demand) as locked:
        parka("upsert", TABLE, "rows.parquet", "--key", "id", **locked)
        parka("read", TABLE, "-o", "out.parquet", **locked)
    assert pq.read_table(parka.folder / "out.parquet").sort_by("id").to_pylist() == rows.to_pylist()


def test_a_key_with_two_slashes_is_read(parka):
    """MinIO stores no such key, so its one key is given that name on the way."""
    content = b"id\n1\n"

    def rename(request, forward):
        path = urlsplit(request.path).path
        if request.command == "GET" and path.startswith(f"/{BUCKET}/in/"):
            return (200, content) if path == f"/{BUCKET}/in/day=mon//a.csv" else (404, b"")
        status, body = forward()
        entry = rb"<Contents><Key>in/day=mon//a.csv</Key><Size>5</Size></Contents>\g<0>"
        return status, re.sub(b"</ListBucketResult>", entry, body)

    with minio(parka.folder / "minio"), store(rename) as odd:
        parka("upsert", "t", f"s3://{BUCKET}/in", "--key", "id", **odd)
    assert parka.rows("t") == [{"id": 1, "day": "mon"}]


@pytest.mark.parametrize("scheme", ["s3", "az", "gs"])
@pytest.mark.parametrize("outage", ["hangs up", "is silent"])
def test_an_interrupt_does_not_wait_for_a_store_that_is_down(parka, outage, scheme):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        settings = {
            "STORAGE_EMULATOR_HOST": url,
            "AZURE_STORAGE_CONNECTION_STRING": f"AccountName=a;AccountKey=test;BlobEndpoint={url}",
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "100",
        }
        process = parka.start("read", f"{scheme}://{BUCKET}/t", env=clean_environment(settings))
        try:
            with server.accept()[0] as connection:
                process.send_signal(signal.SIGINT)
                if outage == "hangs up":
                    connection.close()
                # The attempts alone would take minutes.
                assert "interrupted" in process.communicate(timeout=25)[1]
        finally:
            process.kill()
