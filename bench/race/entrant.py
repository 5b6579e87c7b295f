"""What every engine of the race can be asked to do."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

from race.shapes import Shape


class UnableError(Exception):
    """The engine has no such operation."""


class Entrant:
    name: str
    # "cow" rewrites the files that an upsert touches, and "mor" leaves the merging to readers.
    kind: str
    package: str
    # Whether one process serves all jobs. Otherwise each has its own, for its own peak memory.
    stays_warm = False

    def __init__(self, shape: Shape, table: Path, kind: str | None = None) -> None:
        self.shape = shape
        self.table = table
        self.location = str(table)
        self.kind = kind or self.kind

    def release(self) -> str:
        return version(self.package)

    def start(self) -> None:
        """Loads libraries, before the clock starts."""

    def load(self, source: Path) -> None:
        raise UnableError

    def upsert(self, source: Path) -> None:
        raise UnableError

    def compact(self) -> None:
        raise UnableError

    def cluster(self) -> None:
        raise UnableError

    def rows(self) -> Iterable[pa.RecordBatch]:
        raise UnableError

    def scan(self) -> None:
        for _ in self.rows():
            pass
