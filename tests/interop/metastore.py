"""Real Hive metastores on Derby.

They listen on every interface, so they start only where loopback is the only one. To run a command
beside one, with its address in $METASTORE:

    python metastore.py 2.3.9|3.1.3|4.0.1 COMMAND...
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from private_network import only_loopback, private_network
from releases import classpath, s3a_settings

METASTORES = ("2.3.9", "3.1.3", "4.0.1")
JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
LOGGING = """<Configuration>
<Appenders><Console name="out"/></Appenders>
<Loggers><Root level="warn"><AppenderRef ref="out"/></Root></Loggers>
</Configuration>"""


def jars(release):
    if release == "2.3.9":
        return str(Path(find_spec("pyspark").origin).with_name("jars") / "*")
    return classpath(f"metastore{release[0]}")


def site(folder, s3_endpoint):
    settings = {
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        # Hive's scripts that create its database are in none of its jars.
        "datanucleus.schema.autoCreateAll": "true",
        "hive.metastore.schema.verification": "false",
        "hive.metastore.warehouse.dir": (folder / "managed").as_uri(),
        "hive.metastore.warehouse.external.dir": (folder / "external").as_uri(),
        # The defaults of these name classes of Hive's query engine.
        "metastore.expression.proxy": (
            "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy"
        ),
        "metastore.task.threads.always": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
    }
    if s3_endpoint:
        settings |= s3a_settings(s3_endpoint)
    entries = (
        f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items()
    )
    return f"<configuration>{''.join(entries)}</configuration>"


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def metastore(release, folder, s3_endpoint=None):
    """Yields the address of an empty metastore. It looks at each location that it is given."""
    assert only_loopback(), "a metastore starts only in a private network"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "hive-site.xml").write_text(site(folder, s3_endpoint))
    (folder / "log4j2.xml").write_text(LOGGING)
    main = ["org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", str(port)]
    path = [str(folder), jars(release), *([classpath("s3a")] if s3_endpoint else [])]
    command = [*JAVA, "-Dlog4j.configurationFile=log4j2.xml", "-cp", ":".join(path), *main]
    with (
        open(folder / "metastore.log", "w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + 300
            while not answers(port):
                alive = server.poll() is None and time.monotonic() < deadline
                assert alive, f"metastore {release} did not start: see {log.name}"
                time.sleep(0.2)
            yield f"thrift://127.0.0.1:{port}"
        finally:
            server.kill()


if __name__ == "__main__":
    if not only_loopback() and private_network():
        os.execvp("unshare", [*private_network(), sys.executable, *sys.argv])
    with metastore(sys.argv[1], Path(tempfile.mkdtemp(prefix="metastore-"))) as address:
        sys.exit(subprocess.call(sys.argv[2:], env=os.environ | {"METASTORE": address}))
