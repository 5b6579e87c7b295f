"""Checks that each file compiles by itself, which the build's units of whole folders would hide."""

import subprocess
import sys
from concurrent.futures import Executor
from itertools import combinations
from pathlib import Path

from sources import CLANG, FLAGS, INCLUDE_ROOTS, ROOT, includes, precompile, stamp_of, with_includes

Preamble = tuple[str, ...]

# How many of the project's own headers each of these takes as long to parse as.
SLOW_HEADERS = {"<arrow/api.h>": 50, "<nlohmann/json.hpp>": 60, "<chrono>": 20}
# Precompiling headers takes this many times as long as parsing them.
PRECOMPILING = 3


def reached_from(paths: list[Path]) -> set[str]:
    return {name for source in with_includes(paths) for name in includes(source)}


def choose_preambles(files: list[Path]) -> dict[Path, Preamble]:
    """Parsing headers is most of the work, so files start from shared precompiled ones.

    A file gets only headers that it includes anyway, so that it is given nothing that it lacks.
    """
    reached = {path: reached_from([path]) for path in files}
    slow_sets = [both for size in range(4) for both in combinations(SLOW_HEADERS, size)]
    offers: dict[Preamble, tuple[int, list[Path]]] = {}
    for header in sorted({name for names in reached.values() for name in names if name[0] == '"'}):
        own = reached_from([p for root in INCLUDE_ROOTS if (p := root / header[1:-1]).exists()])
        for slow in slow_sets:
            saving = sum(SLOW_HEADERS.get(name, 1) for name in own.union(slow))
            preamble = (header, *slow)
            offers[preamble] = (
                saving,
                [path for path in files if reached[path].issuperset(preamble)],
            )

    chosen: dict[Path, Preamble] = dict.fromkeys(files, ())
    saved = dict.fromkeys(files, 0)

    def gain(preamble: Preamble) -> int:
        saving, takers = offers[preamble]
        return sum(max(saving - saved[path], 0) for path in takers) - PRECOMPILING * saving

    while offers and gain(best := max(offers, key=gain)) > 0:
        saving, takers = offers[best]
        for path in takers:
            if saving > saved[path]:
                chosen[path], saved[path] = best, saving
    return chosen


def compile_alone(files: list[Path], pool: Executor) -> bool:
    # A header with a source of its own is the first that this includes. Tests are not shipped.
    due = choose_preambles(
        [
            path
            for path in files
            if (path.suffix == ".cc" or not path.with_suffix(".cc").exists())
            and not path.is_relative_to(ROOT / "tests")
            and not stamp_of("alone", [path]).exists()
        ]
    )
    needed = sorted(set(due.values()) - {()})
    names = [f"preamble{number}" for number in range(len(needed))]
    flags = dict(zip(needed, pool.map(precompile, names, needed), strict=True))

    def compiles(path: Path) -> bool:
        command = [CLANG, *FLAGS, *flags.get(due[path], []), "-w", "-fsyntax-only", "-xc++"]
        result = subprocess.run([*command, str(path)], capture_output=True, text=True)
        if result.returncode == 0:
            stamp_of("alone", [path]).touch()
        print(result.stderr, end="", file=sys.stderr)
        return result.returncode == 0

    return all(list(pool.map(compiles, due)))
