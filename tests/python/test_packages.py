import os
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import parka


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_the_wheel_fits_lambda(dist):
    (wheel,) = dist.glob("*.whl")
    assert sum(entry.file_size for entry in zipfile.ZipFile(wheel).infolist()) < 250e6


def test_nothing_leads_back_to_the_toolchain(trips):
    assert trips.sql("SELECT count(*) AS n FROM trips").to_pylist() == [{"n": 10}]
    toolchain = os.environ["TOOLCHAIN"]
    assert toolchain not in Path("/proc/self/maps").read_text()
    libraries = list((Path(parka.__file__).parent / "lib").iterdir())
    assert len(libraries) > 10
    assert [path.name for path in libraries if toolchain.encode() in path.read_bytes()] == []


def test_nothing_bundled_is_under_the_plain_gpl():
    notices = (Path(parka.__file__).parent / "THIRD-PARTY.txt").read_text()
    licences = dict(line.split(": ") for line in notices.split("\n\n")[1].splitlines())
    assert any(name.startswith("pypdfium2") for name in licences)
    for name, licence in licences.items():
        choices = re.split(" or ", licence, flags=re.IGNORECASE)
        binding = [one for one in choices if re.search(r"\bA?GPL", one) and " WITH " not in one]
        assert licence != "None" and binding != choices, name


def test_the_command_is_in_the_wheel(trips):
    assert output("parka", "--version") == f"parka {parka.__version__}\n"
    assert (
        output("parka", "sql", "-e", "SELECT count(*) n FROM trips", "--format", "csv") == "n\n10\n"
    )
    assert subprocess.run(["parka", "read"], capture_output=True).returncode == 2


def test_an_outside_project_links_the_archive(dist):
    (archive,) = dist.glob("*.tar.gz")
    with tarfile.open(archive) as packed:
        packed.extractall(filter="data")
    home = Path(archive.name.removesuffix(".tar.gz")).rename("moved elsewhere").resolve()
    project = shutil.copytree(Path(__file__).parent / "outside", Path("project"))
    manual = "".join(page.read_text() for page in sorted((dist.parent / "docs").glob("*.md")))
    examples = re.findall(r"^```cpp\n(.*?)^```", manual, re.M | re.S)
    assert examples
    with (project / "main.cpp").open("a") as source:
        source.writelines(examples)
    output("cmake", "-S", project, "-B", "build", f"-DCMAKE_PREFIX_PATH={home}")
    output("cmake", "--build", "build")
    assert output("build/outside") == "loaded twice, and ingested\n"
    query = ("sql", "-e", "SELECT sum(ts) AS s FROM narrow", "--format", "csv")
    assert output(home / "bin/parka", *query) == "s\n3\n"
