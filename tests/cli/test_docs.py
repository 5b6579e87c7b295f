"""The manual's shell examples run, its links lead somewhere, and its generated page is current."""

import os
import re
import subprocess
from contextlib import nullcontext

import pytest
import settings_page
from embedding_server import CountingService
from minio_server import minio

ROOT = settings_page.ROOT
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DATABASE = "postgresql://etl@db.example.com/shop"


def shell_examples(page):
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))
    script = script.replace("./dev run ", "parka ")
    # The test has its own build and its own S3.
    return re.sub(r"^(\./dev |export AWS_).*\n", "", script, flags=re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(shell_examples, PAGES)), ids=lambda page: page.stem)
def test_shell_examples(parka, page, request):
    script = shell_examples(page)
    if page.stem != "README":
        # The pages go on from the README's table.
        script = shell_examples(PAGES[0]).partition("\n")[0] + "\n" + script
    if DATABASE in script:
        script = script.replace(DATABASE, request.getfixturevalue("db").uri)
    service = CountingService()
    script = script.replace("http://127.0.0.1:8000", service.address)
    with service.running(), minio(parka.folder / "minio") if "s3://" in script else nullcontext():
        path = {"PATH": f"{parka.program.parent}:{os.environ['PATH']}"}
        result = subprocess.run(
            ["bash", "-exo", "pipefail", "-c", script],
            cwd=parka.folder,
            env=os.environ | path,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert result.returncode == 0, result.stderr
    assert "parka: warning" not in result.stderr
    for shown in re.findall(r"^```csv\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        assert shown in result.stdout


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_page_of_all_settings_is_current():
    assert settings_page.PAGE.read_text() == settings_page.render(), "run tools/settings_page.py"
