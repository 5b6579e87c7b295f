"""Makes copies of shared libraries that work wherever they are put."""

import re
import struct
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLCHAIN = (ROOT / ".dev").resolve() / "env"
LIBRARIES = TOOLCHAIN / "lib"
PYTHON_PACKAGES = LIBRARIES / "python3.12" / "site-packages"
# A process must have only one unwinder, and every system's will do.
OF_THE_SYSTEM = ("libgcc_s.so.1",)
CERTIFICATES = b"/etc/ssl/certs/ca-certificates.crt"

DYNSYM, VERDEF, VERNEED = 11, 0x6FFFFFFD, 0x6FFFFFFE
WEAK, UNIQUE = 2, 10


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def library(name: str) -> Path:
    return (PYTHON_PACKAGES / "pypdfium2_raw" if name == "libpdfium.so" else LIBRARIES) / name


def needed_by(path: Path) -> list[str]:
    return run("patchelf", "--print-needed", path).split()


def closure(names: Iterable[str]) -> list[str]:
    """Those of the libraries, and of what they need, that come from the toolchain."""
    found: set[str] = set()
    queue = list(names)
    while queue:
        name = queue.pop()
        if name not in found and name not in OF_THE_SYSTEM and library(name).exists():
            found.add(name)
            queue += needed_by(library(name))
    return sorted(found)


def private_name(name: str) -> str:
    """The loader takes any loaded library of the same name, such as pyarrow's libarrow."""
    return name.replace(".so", "-parka.so", 1)


def relocate(content: bytes) -> bytes:
    """Points the paths that conda wrote into a library at the system's files, as conda would."""
    prefix = bytes(TOOLCHAIN)

    def moved(match: re.Match[bytes]) -> bytes:
        text = re.sub(re.escape(prefix) + rb"/ssl/(cacert|cert)\.pem", CERTIFICATES, match[1])
        text = text.replace(prefix + b"/ssl/certs", b"/etc/ssl/certs").replace(prefix, b"/usr")
        if len(text) >= len(match[0]):
            raise ValueError(f"no room for {text!r}")
        return text.ljust(len(match[0]), b"\0")

    return re.sub(b"(" + re.escape(prefix) + rb"[^\0]*)\0+", moved, content)


def elf_hash(name: bytes) -> int:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ ((value >> 24) & 0xF0)) & 0x0FFFFFFF
    return value


def isolate(content: bytearray) -> None:
    """Keeps our C++ runtime apart from the system's, which pyarrow, DuckDB and Ray load.

    Two things would join them. A unique symbol is shared by the whole process, so it becomes weak.
    A library that was loaded globally serves everyone, so the symbols' versions get other names.
    """

    def read(form: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from("<" + form, content, offset)

    def chain(offset: int, link: int) -> Iterator[int]:
        yield offset
        while step := read("I", offset + link)[0]:
            offset += step
            yield offset

    def rename(name_at: int, hash_at: int) -> None:
        name = bytes(content[name_at : content.index(0, name_at)])
        name = name.replace(b"GLIBCXX_", b"PARKAXX_").replace(b"CXXABI_", b"PRKABI_")
        content[name_at : name_at + len(name)] = name
        struct.pack_into("<I", content, hash_at, elf_hash(name))

    (table,), (size, count) = read("Q", 0x28), read("HH", 0x3A)
    sections = [read("IIQQQQI", table + number * size) for number in range(count)]
    for _, kind, _, _, start, length, linked in sections:
        strings = sections[linked][4]
        if kind == DYNSYM:
            for info in range(start + 4, start + length, 24):
                if content[info] >> 4 == UNIQUE:
                    content[info] = WEAK << 4 | content[info] & 0xF
        elif kind == VERDEF:
            for entry in chain(start, 16):
                rename(strings + read("I", entry + read("I", entry + 12)[0])[0], entry + 8)
        elif kind == VERNEED:
            for entry in chain(start, 12):
                for version in chain(entry + read("I", entry + 8)[0], 12):
                    rename(strings + read("I", version + 8)[0], version)


def copy(source: Path, target: Path, search: str, renamed: dict[str, str]) -> None:
    """`search` is where it finds its libraries. With any `renamed`, it is also isolated."""
    if target.exists() and target.stat().st_mtime > max(
        source.stat().st_ctime, Path(__file__).stat().st_mtime
    ):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(target.name + ".part")
    run(TOOLCHAIN / "bin/x86_64-conda-linux-gnu-strip", "--strip-unneeded", "-o", draft, source)
    changes = [
        w for n in needed_by(draft) if n in renamed for w in ("--replace-needed", n, renamed[n])
    ]
    if source.name in renamed:
        changes += ["--set-soname", renamed[source.name]]
    if changes:
        run("patchelf", *changes, draft)
    # Unlike a RUNPATH, this also outranks LD_LIBRARY_PATH.
    run("patchelf", "--force-rpath", "--set-rpath", search, draft)
    content = bytearray(relocate(draft.read_bytes()))
    if renamed:
        isolate(content)
    draft.write_bytes(content)
    draft.chmod(0o755)
    draft.rename(target)
