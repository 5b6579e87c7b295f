import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from postgres_copies import eventually
from postgres_server import postgres_server

ROOT = Path(__file__).resolve().parents[2]


class Parka:
    """Runs the built program in a test's own folder."""

    program = Path(os.environ.get("PARKA", ROOT / "build/parka"))
    until_idle = (
        *(
            "--continuous",
            "--post-write-termination-strategy-class",
            "NoNewDataTerminationStrategy",
        ),
        *("--hoodie-conf", "max.rounds.without.new.data.to.shutdown=1"),
    )

    def __init__(self, folder):
        self.folder = folder

    def start(self, *words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [self.program, *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, **pipes | options)

    def __call__(self, *words, code=0, stdin=None, **options):
        """Standard output if the command should succeed, and otherwise all that it printed."""
        process = self.start(*words, stdin=subprocess.PIPE, **options)
        out, err = process.communicate(stdin, timeout=300)
        assert process.returncode == code, out + err
        return out if code == 0 else out + err

    def with_peak(self, *words):
        """Standard output, and the peak memory in MiB."""
        # A child starts with its parent's peak, so a small parent stands in between.
        measure = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, end='')"
        )
        command = [sys.executable, "-S", "-c", measure, self.program, *map(str, words)]
        out, end, peak = subprocess.check_output(command, cwd=self.folder, text=True).rpartition(
            "\n"
        )
        return out + end, int(peak) / 1024

    def json(self, *words, **options):
        return [json.loads(line) for line in self(*words, "--json", **options).splitlines()]

    def rows(self, table, *words):
        lines = self("read", table, "--format", "jsonl", *words).splitlines()
        return sorted(map(json.loads, lines), key=lambda row: json.dumps(row, sort_keys=True))

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return name


@pytest.fixture
def parka(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    return Parka(tmp_path)


@pytest.fixture
def trips(parka):
    shape = ("--key", "id", "--order-by", "ts", "--partition-by", "city", "--type", "mor")
    parka("upsert", "trips", "examples/trips.csv", *shape)
    return "trips"


@pytest.fixture
def inbox(parka):
    """Puts text, bytes or rows as JSON Lines into the folder `in`, all at once."""
    (parka.folder / "in").mkdir()

    def put(name, content, modified=None):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        draft, path = parka.folder / "draft", parka.folder / "in" / name
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())
        if modified is not None:
            os.utime(draft, (modified, modified))
        path.parent.mkdir(exist_ok=True)
        draft.rename(path)

    return put


@pytest.fixture(scope="module")
def server():
    with postgres_server(shared_buffers="16MB") as running:
        yield running


@pytest.fixture
def db(server):
    name = f"d{time.monotonic_ns()}"
    yield server.database(name)
    # Files that go before they have reached the disk cost nothing.
    eventually(lambda: not server.admin("SELECT 1 FROM pg_replication_slots WHERE active"))
    server.admin(f"DROP DATABASE {name} WITH (FORCE)")
