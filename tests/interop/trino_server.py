"""Real Trino in one JVM. It listens on every interface, so it starts only in a private network."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from private_network import only_loopback
from releases import STATE, classpath

JAVA = [
    *(STATE / "java25/bin/java", "-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
    *("--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED"),
]


class TrinoError(Exception):
    pass


@contextmanager
def trino_server(folder):
    """Yields a function from a query to its rows."""
    assert only_loopback(), "Trino starts only in a private network"
    command = [*JAVA, "-cp", classpath("trino"), Path(__file__).with_name("Trino.java")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with (
        open(folder / "trino.log", "w") as log,
        subprocess.Popen(command, cwd=folder, stderr=log, **pipes) as server,
    ):

        def query(text):
            print(text, file=server.stdin, flush=True)
            line = server.stdout.readline()
            assert line, f"Trino has stopped: see {log.name}"
            answer = json.loads(line)
            if "error" in answer:
                raise TrinoError(answer["error"])
            return answer["rows"]

        try:
            yield query
        finally:
            server.kill()
