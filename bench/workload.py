"""The trips workload: a base load and batches of changes, made from a seed and cached on disk."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

SHAPE = ("--key", "trip_id", "--order-by", "ts", "--partition-by", "day")
FIRST_MS = int(np.datetime64("2026-03-01", "ms").astype(np.int64))
SPAN_MS = 10 * 86_400_000
CHUNK_ROWS = 1_000_000
COMMIT_ROWS = 100

DAYS = pa.array(np.arange("2026-03-01", "2026-03-11", dtype="datetime64[D]")).cast(pa.string())
CITIES = pa.array(f"city_{number:03}" for number in range(200))
STATUSES = pa.array(["requested", "accepted", "driving", "paid", "refunded"])


class Dice:
    """Random columns of one length."""

    def __init__(self, rows: int, *seed: int) -> None:
        self.rows = rows
        self.random = np.random.default_rng(seed)

    def between(self, low: int, high: int) -> np.ndarray:
        return self.random.integers(low, high, self.rows)

    def one_of(self, values: pa.Array) -> pa.Array:
        return values.take(self.between(0, len(values)))

    def person(self, role: str, population: int) -> pa.Array:
        numbers = pa.array(self.between(0, population)).cast(pa.string())
        return pc.binary_replace_slice(numbers, 0, 0, f"{role}-")

    def uuid(self) -> pa.Array:
        digits = np.frombuffer(self.random.bytes(16 * self.rows).hex().encode(), "S32")
        text = pa.array(digits).cast(pa.string())
        for position in (20, 16, 12, 8):
            text = pc.binary_replace_slice(text, position, position, "-")
        return text

    def trips(self) -> pa.Table:
        milliseconds = self.between(FIRST_MS, FIRST_MS + SPAN_MS)
        columns = dict(
            trip_id=self.uuid(),
            ts=milliseconds,
            rider=self.person("rider", 2_000_000),
            driver=self.person("driver", 50_000),
            city=self.one_of(CITIES),
            status=self.one_of(STATUSES),
            begin_lat=self.random.random(self.rows) * 180 - 90,
            begin_lon=self.random.random(self.rows) * 360 - 180,
            distance_m=self.between(100, 60_000).astype(np.int32),
            fare=self.between(300, 20_000) / 100,
            tip=pc.if_else(self.between(0, 10) < 4, None, self.between(0, 2_000) / 100),
            started_at=pa.array(milliseconds * 1000).cast(pa.timestamp("us", "UTC")),
            day=self.one_of(DAYS),
        )
        return pa.table(columns)

    def revised(self, trips: pa.Table, revision: int) -> pa.Table:
        """The same trips with four columns changed. A later revision has the later ts."""
        return with_columns(
            trips,
            ts=pc.add(trips["ts"], revision * SPAN_MS),
            status=self.one_of(STATUSES),
            fare=pc.add(trips["fare"], float(revision)),
            tip=pa.array(self.between(0, 2_000) / 100),
        )


def with_columns(table: pa.Table, **columns: pa.Array) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def batches(path: Path) -> Iterator[pa.RecordBatch]:
    yield from pq.ParquetFile(path).iter_batches(CHUNK_ROWS)


def cached(path: Path, chunks: Iterator[pa.Table]) -> Path:
    """Draws on `chunks` only if the file is missing."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished, first = path.with_suffix(".unfinished"), next(chunks)
        with pq.ParquetWriter(unfinished, first.schema) as writer:
            for chunk in chain([first], chunks):
                writer.write_table(chunk)
        unfinished.rename(path)
    return path


@dataclass(frozen=True)
class Workload:
    cache: Path
    rows: int

    def base(self) -> Path:
        starts = range(0, self.rows, CHUNK_ROWS)
        chunks = (Dice(min(CHUNK_ROWS, self.rows - start), 0, start).trips() for start in starts)
        return self._cached("base", chunks)

    def spread(self, revision: int = 1) -> Path:
        """1% of the rows, over every partition: four updates to each insert."""
        size = self.rows // 100
        return self._cached(f"spread{revision}", self._changes(size, size // 5, revision, DAYS))

    def recent(self) -> Path:
        """The same mix in the two newest partitions."""
        size = self.rows // 100
        return self._cached("recent", self._changes(size, size // 5, 1, DAYS[-2:]))

    def tiny(self) -> Path:
        return self._cached("tiny", self._changes(100, 0, 1, DAYS))

    def stream(self) -> Path:
        """The rows of 200 small commits, in the mix of `spread`. No key comes twice."""
        size = min(200 * COMMIT_ROWS, self.rows)
        return self._cached("stream", self._changes(size, size // 5, 1, DAYS))

    def _changes(
        self, size: int, inserts: int, revision: int, days: pa.Array
    ) -> Iterator[pa.Table]:
        base = pq.read_table(self.base(), filters=pc.field("day").isin(days))
        updates = Dice(size - inserts, 1, revision, size, len(days))
        chosen = base.take(updates.random.permutation(base.num_rows)[: updates.rows])
        new = Dice(inserts, 2, revision, size, len(days))
        parts = [updates.revised(chosen, revision), with_columns(new.trips(), day=new.one_of(days))]
        yield pa.concat_tables(parts).take(new.random.permutation(size))

    def _cached(self, name: str, chunks: Iterator[pa.Table]) -> Path:
        return cached(self.cache / f"trips-{self.rows}" / f"{name}.parquet", chunks)
