"""Lays out the wheel's files, or makes the relocatable archive, from what ./dev has built."""

import json
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bundling import (
    PYTHON_PACKAGES,
    ROOT,
    TOOLCHAIN,
    closure,
    copy,
    library,
    needed_by,
    private_name,
    run,
)

BUILT = ROOT / "build" / "python"
STAGE = ROOT / "build" / "package"
DIST = ROOT / "dist"
LIBRARY, PROGRAM = BUILT / "libparka.so", BUILT / "parka"
# Loaded by name when first needed, so they keep it.
LOADED_LATER = ["libduckdb.so", "libpq.so.5", "librdkafka.so.1", "libpdfium.so"]

# Also loaded later, but looked for under its private name first.
ICU = "libicui18n.so.78"


def dependencies() -> list[str]:
    return closure([*needed_by(LIBRARY), *needed_by(PROGRAM), *LOADED_LATER, ICU])


def copy_libraries(names: list[str], folder: Path, renamed: dict[str, str]) -> None:
    targets = {library(name): folder / renamed.get(name, name) for name in names}
    targets[LIBRARY] = folder / renamed.get(LIBRARY.name, LIBRARY.name)
    for stale in set(folder.glob("*.so*")) - set(targets.values()):
        stale.unlink()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda source: copy(source, targets[source], "$ORIGIN", renamed), targets))


def notices(names: list[str]) -> str:
    bundled = {str(library(name).relative_to(TOOLCHAIN)) for name in names}
    lines = ["parka comes with libraries of these conda-forge packages, under their licences:", ""]
    for path in sorted((TOOLCHAIN / "conda-meta").glob("*.json")):
        package = json.loads(path.read_text())
        if bundled.intersection(package["files"]):
            lines.append(f"{package['name']} {package['version']}: {package.get('license')}")
    for path in sorted(PYTHON_PACKAGES.glob("pypdfium2-*/licenses/data/*/BUILD_LICENSES/*")):
        lines += ["", f"== In PDFium, {path.stem}", "", path.read_text(errors="replace")]
    return "\n".join(lines) + "\n"


def stage_wheel() -> None:
    wheel, names = STAGE / "wheel", dependencies()
    package = wheel / "parka"
    for stale in package.glob("*.py*"):
        stale.unlink()
    for name in ("parka", "parka_command"):
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "python" / name, wheel / name, dirs_exist_ok=True, ignore=skipped)
    renamed = {n: private_name(n) for n in [*names, LIBRARY.name] if n not in LOADED_LATER}
    copy_libraries(names, package / "lib", renamed)
    copy(PROGRAM, package / "bin" / "parka", "$ORIGIN/../lib", renamed)
    for module in BUILT.glob("_native.*.so"):
        copy(module, package / module.name, "$ORIGIN/lib", renamed)
    (package / "THIRD-PARTY.txt").write_text(notices(names))


def make_archive() -> None:
    """Its libraries keep their names and symbols, since a C++ program shares types with them."""
    version, names = run(PROGRAM, "--version").split()[1], dependencies()
    top = STAGE / f"parka-{version}-linux-x86_64"
    copy_libraries(names, top / "lib", {})
    copy(PROGRAM, top / "bin" / "parka", "$ORIGIN/../lib", {})
    shutil.rmtree(top / "include", ignore_errors=True)
    shutil.copytree(ROOT / "include", top / "include")
    shutil.copytree(TOOLCHAIN / "include" / "arrow", top / "include" / "arrow")
    files = {
        "THIRD-PARTY.txt": notices(names),
        "share/bash-completion/completions/parka": run(PROGRAM, "completion", "bash"),
        "share/fish/vendor_completions.d/parka.fish": run(PROGRAM, "completion", "fish"),
        "lib/cmake/parka/parka-config.cmake": (ROOT / "tools" / "parka-config.cmake").read_text(),
        "lib/cmake/parka/parka-config-version.cmake": (BUILT / "version.cmake").read_text(),
    }
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    DIST.mkdir(exist_ok=True)
    archive = DIST / f"{top.name}.tar.gz"
    run("tar", "-I", "gzip -3", "--owner=0", "--group=0", "-cf", archive, "-C", STAGE, top.name)
    describe(archive, sum(path.stat().st_size for path in top.rglob("*") if path.is_file()))
    for wheel in DIST.glob("*.whl"):
        describe(wheel, sum(entry.file_size for entry in zipfile.ZipFile(wheel).infolist()))


def describe(package: Path, unpacked: int) -> None:
    size = package.stat().st_size
    print(f"{package.relative_to(ROOT)}: {size / 1e6:.0f} MB, {unpacked / 1e6:.0f} MB unpacked")


if __name__ == "__main__":
    {"wheel": stage_wheel, "archive": make_archive}[sys.argv[1]]()
