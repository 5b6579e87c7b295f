"""ClickHouse and Daft, each read in a process of its own, since they bring their own Arrow."""

import os
import subprocess
import sys
import tempfile

import pyarrow as pa
import pyarrow.parquet as pq
from releases import STATE

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DAFT_ANALYTICS_ENABLED": "0", "SCARF_NO_ANALYTICS": "1"}
NO_CRASH_REPORTS = """<clickhouse>
<send_crash_reports><enabled>false</enabled></send_crash_reports>
</clickhouse>"""


class ReaderError(Exception):
    pass


def read_with(reader, location):
    result = subprocess.run(
        [sys.executable, __file__, reader, str(location)],
        env=os.environ | NO_TELEMETRY | {"PYTHONPATH": str(STATE / "readers")},
        capture_output=True,
        timeout=300,
    )
    if result.returncode != 0:
        raise ReaderError(result.stderr.decode(errors="replace"))
    return pq.read_table(pa.BufferReader(result.stdout))


def clickhouse(url):
    """It reads Hudi only from S3."""
    import chdb

    keys = {"id": os.environ["AWS_ACCESS_KEY_ID"], "secret": os.environ["AWS_SECRET_ACCESS_KEY"]}
    query = "SELECT * FROM hudi({url:String}, {id:String}, {secret:String})"
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as config:
        print(NO_CRASH_REPORTS, file=config, flush=True)
        with chdb.connect(f":memory:?config-file={config.name}") as connection:
            return connection.query(query, "ArrowTable", params=keys | {"url": url})


def daft(path):
    import daft

    return daft.read_hudi(path).to_arrow()


if __name__ == "__main__":
    rows = {"clickhouse": clickhouse, "daft": daft}[sys.argv[1]](sys.argv[2])
    pq.write_table(rows, file := pa.BufferOutputStream())
    sys.stdout.buffer.write(file.getvalue())
