"""The native peers, each set up as its documentation advises, with zstd throughout."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from race.entrant import Entrant, UnableError


def stream(path: Path) -> pa.RecordBatchReader:
    file = pq.ParquetFile(path)
    return pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches())


class DeltaRs(Entrant):
    name = "delta-rs"
    kind = "cow"
    package = "deltalake"

    def start(self) -> None:
        import deltalake

        self.delta: Any = deltalake
        self.zstd = deltalake.WriterProperties(compression="ZSTD")

    def load(self, source: Path) -> None:
        self.delta.write_deltalake(
            self.location,
            stream(source),
            partition_by=[self.shape.partition],
            writer_properties=self.zstd,
        )

    def upsert(self, source: Path) -> None:
        rows, partition = pq.read_table(source), self.shape.partition
        # Naming the partitions in the predicate lets it skip the others.
        values = ", ".join(f"'{value}'" for value in rows[partition].unique())
        equal = [f"t.{column} = s.{column}" for column in (*self.shape.key, partition)]
        predicate = " AND ".join([*equal, f"t.{partition} IN ({values})"])
        merge = self.delta.DeltaTable(self.location).merge(
            rows, predicate, source_alias="s", target_alias="t", writer_properties=self.zstd
        )
        merge.when_matched_update_all("s.ts >= t.ts").when_not_matched_insert_all().execute()

    def cluster(self) -> None:
        optimize = self.delta.DeltaTable(self.location).optimize
        optimize.z_order(self.shape.cluster_by, writer_properties=self.zstd)

    def rows(self) -> Iterable[pa.RecordBatch]:
        dataset = self.delta.DeltaTable(self.location).to_pyarrow_dataset()
        return dataset.to_batches()  # type: ignore[no-any-return]


class PyIceberg(Entrant):
    name = "pyiceberg"
    kind = "cow"
    package = "pyiceberg"

    def start(self) -> None:
        from pyiceberg.catalog.sql import SqlCatalog

        self.table.mkdir(exist_ok=True)
        uri = f"sqlite:///{self.table}/catalog.db"
        self.catalog: Any = SqlCatalog("race", uri=uri, warehouse=self.table.as_uri())

    def load(self, source: Path) -> None:
        self.catalog.create_namespace("race")
        table = self.catalog.create_table("race.t", self.shape.schema)
        with table.update_spec() as spec:
            spec.add_identity(self.shape.partition)
        table.append(pq.read_table(source))

    def upsert(self, source: Path) -> None:
        table = self.catalog.load_table("race.t")
        table.upsert(pq.read_table(source), join_cols=list(self.shape.key))

    def rows(self) -> Iterable[pa.RecordBatch]:
        scan = self.catalog.load_table("race.t").scan()
        return scan.to_arrow_batch_reader()  # type: ignore[no-any-return]


class Lance(Entrant):
    """Has no partitions. Its load includes the index on the key that merge_insert uses."""

    name = "Lance"
    kind = "mor"
    package = "pylance"

    def start(self) -> None:
        import lance

        self.lance: Any = lance
        zstd = {"lance-encoding:compression": "zstd"}
        self.schema = pa.schema(field.with_metadata(zstd) for field in self.shape.schema)

    def load(self, source: Path) -> None:
        dataset = self.lance.write_dataset(stream(source), self.table, schema=self.schema)
        if len(self.shape.key) == 1:
            dataset.create_scalar_index(self.shape.key[0], "BTREE")

    def upsert(self, source: Path) -> None:
        merge = self.lance.dataset(self.table).merge_insert(list(self.shape.key))
        merge.when_matched_update_all("source.ts >= target.ts").when_not_matched_insert_all()
        merge.execute(pq.read_table(source))

    def compact(self) -> None:
        self.lance.dataset(self.table).optimize.compact_files(materialize_deletions_threshold=0.0)

    def rows(self) -> Iterable[pa.RecordBatch]:
        return self.lance.dataset(self.table).to_batches()  # type: ignore[no-any-return]


class HudiRs(Entrant):
    """Reads the table that parka left, as this release cannot write one."""

    name = "hudi-rs"
    package = "hudi"

    def start(self) -> None:
        import hudi

        self.hudi: Any = hudi

    def load(self, source: Path) -> None:
        raise UnableError

    def rows(self) -> Iterator[pa.RecordBatch]:
        yield from self.hudi.HudiTable(str(self.table)).read()
