import os
import re
import shutil
import subprocess

import pytest
from embedding_server import CountingService
from postgres_server import postgres_server


def commands_of(parka):
    return re.findall(r"^  ([a-z][a-z-]+)  ", parka("--help"), re.MULTILINE)


def in_shell(parka, script, shell="bash"):
    environment = os.environ | {"PATH": f"{parka.program.parent}:{os.environ['PATH']}"}
    options = {"cwd": parka.folder, "env": environment, "capture_output": True, "text": True}
    result = subprocess.run([shell, "-c", script], **options)
    assert result.returncode == 0, f"{script}\n{result.stderr}"
    return result.stdout


@pytest.fixture
def notes(parka):
    service = CountingService()
    model = ("--embed-model", "m", "--embed-url", service.url)
    with service.running():
        parka("ingest", "notes", "--source", "examples/handbook", "--format", "documents", *model)
        yield


@pytest.fixture
def database(monkeypatch):
    with postgres_server() as server:
        monkeypatch.setenv("DATABASE_URL", server.database("shop").uri)
        yield


def test_every_command_has_examples_that_run(parka, trips, notes, database):
    commands = commands_of(parka)
    assert len(commands) > 20
    for command in commands:
        examples = re.findall(
            r"^  (parka .*)", parka(command, "--help").partition("\nExample")[2], re.M
        )
        assert examples, command
        latest = [i["requested"] for i in parka.json("timeline", trips) if i["operation"]][-1]
        if command == "rollback":
            alone = ("-c", "hoodie.compact.inline=false")
            latest = parka.json("upsert", trips, "examples/changes.csv", *alone)[0]["instant"]
        for example in examples:
            in_shell(parka, example.replace("20260301120000000", latest))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("parka ups", "upsert"),
        ("parka read trips --as", "--as-of"),
        ("parka read trips --format ''", "table csv jsonl parquet arrow"),
        ("parka cluster trips --layout z", "z-order"),
        ("parka upsert trips exa", ""),
    ],
)
def test_bash_completes(parka, typed, offered):
    ask = f"COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _parka"
    script = f'source <(parka completion bash); {ask}; echo "${{COMPREPLY[*]}}"'
    assert in_shell(parka, script) == offered + "\n"


@pytest.mark.skipif(not shutil.which("fish"), reason="fish is not installed")
def test_fish_completes(parka):
    script = "parka completion fish | source; complete -C 'parka cluster trips --layout z'"
    assert in_shell(parka, script, "fish").startswith("z-order")
