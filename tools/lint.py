"""Runs every linter. `--fix` reformats first; folders as arguments limit the slow ones to them."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from sources import FLAGS, ROOT, WORK, cpp_files, includes, precompile, stamp_of
from standalone import compile_alone

# A layer may include only those before it.
LAYERS = [
    *("parka", "base", "storage", "types", "keys", "expr", "format", "timeline", "merge"),
    *("metadata", "job", "locate", "scan", "write", "conventions", "metadata_write", "txn"),
    *("services", "catalog", "engine", "input", "sql", "ingest", "cli"),
]


def layer_violations(files: list[Path]) -> list[str]:
    problems = []
    for path in files:
        relative = path.relative_to(ROOT)
        if relative.parts[0] not in ("include", "src"):
            continue
        layer = relative.parts[1]
        if layer not in LAYERS:
            problems.append(f"{relative}: {layer} is not a layer")
            continue
        allowed = LAYERS[: LAYERS.index(layer) + 1]
        problems += [
            f"{relative}: {layer} may not include {header}"
            for header in includes(path)
            if header.startswith('"') and header[1:].split("/")[0] not in allowed
        ]
    return problems


def unexplained_headers(files: list[Path]) -> list[str]:
    folders = (ROOT / "include", ROOT / "src", ROOT / "python" / "native")
    return [
        f"{path.relative_to(ROOT)}: a header opens with a comment on its job"
        for path in files
        if path.suffix == ".h"
        and any(path.is_relative_to(folder) for folder in folders)
        and not path.read_text().startswith("// ")
    ]


def build_setting(name: str) -> list[str]:
    """The words that CMakeLists.txt sets a variable to."""
    listed = (ROOT / "CMakeLists.txt").read_text().partition(f"set({name}")[2]
    return listed.partition(")\n")[0].replace('"', "").split()


def unit_of(path: Path) -> str:
    folder = path.parent.relative_to(ROOT).as_posix()
    if folder == "bench":  # Each source there is a program.
        return path.stem
    for unit in ("parser", "front"):
        if re.match(build_setting(f"{unit}_folders")[0], f"{folder}/"):
            return unit
    return "core" if folder.startswith("src/") else folder.replace("/", "_")


def tidy(preamble: list[str], name: str, sources: list[Path]) -> bool:
    """Checks sources as one unit, because they share most of their templates."""
    passed, unit = stamp_of("tidy", sources), WORK / f"{name}.cc"
    unit.write_text("".join(f'#include "{source}"\n' for source in sources))
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", str(unit), "--"]
    command += [*FLAGS, *preamble]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout, result.stderr, file=sys.stderr)
        return False
    passed.touch()
    return True


def tidy_units(files: list[Path]) -> dict[str, list[Path]]:
    units: dict[str, list[Path]] = {}
    for path in files:
        if path.suffix == ".cc":
            units.setdefault(unit_of(path), []).append(path)
    return {
        name: sources for name, sources in units.items() if not stamp_of("tidy", sources).exists()
    }


def run(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true")
    parser.add_argument("--no-tidy", action="store_true", help="skip the slow ones, which compile")
    parser.add_argument("folders", nargs="*")
    args = parser.parse_args()

    files = cpp_files()
    names = [str(path) for path in files]
    if args.fix:
        run("clang-format", "-i", *names)
        run("ruff", "check", "--quiet", "--fix-only")
        run("ruff", "format", "--quiet")
    violations = layer_violations(files) + unexplained_headers(files)
    for violation in violations:
        print(violation, file=sys.stderr)
    results = [
        not violations,
        run("clang-format", "--dry-run", "--Werror", *names),
        run("ruff", "check", "--quiet"),
        run("ruff", "format", "--check", "--quiet"),
        run("mypy", "--no-error-summary"),
    ]
    if not args.no_tidy:
        chosen = [
            path
            for path in files
            if not args.folders or path.parent.relative_to(ROOT).as_posix() in args.folders
        ]
        with ThreadPoolExecutor(int(os.environ.get("PARKA_JOBS", os.cpu_count() or 1))) as pool:
            results.append(compile_alone(chosen, pool))
            if units := tidy_units(chosen):
                preamble = precompile("common", build_setting("common_headers"))
                results += pool.map(partial(tidy, preamble), units.keys(), units.values())
    print("lint passed" if all(results) else "lint failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
