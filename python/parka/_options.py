"""The keywords of a table's reads, writes and services."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from parka._executor import Executor
from parka._filter import Filter
from parka._session import (
    Columns,
    JobRun,
    Options,
    Time,
)

#: None or "threads" for this process; "spark" or a SparkSession; "ray"; or an Executor.
Where = Executor | Literal["threads", "spark", "ray"] | Any
Mode = Literal["upsert", "insert", "bulk_insert", "overwrite"]


class FileOptions(TypedDict, total=False):
    """How to read files. What is left out is detected."""

    format: Literal["parquet", "csv", "json", "jsonl", "avro", "arrow"]
    delimiter: str
    encoding: str
    date_order: Literal["dmy", "mdy"]
    decimal_mark: str
    #: Such as "NA".
    null_values: str | Sequence[str]
    #: Keeps the apostrophe before a formula in CSV.
    exact_text: bool
    #: These three also serve data that is no file. A type is a word such as "string" or "long".
    sanitize_names: bool
    round_timestamps: bool
    column_types: Mapping[str, str]


class WriteOptions(FileOptions, JobRun, total=False):
    #: Lets the write add columns, leave some out and promote types.
    evolve: bool
    #: Lets an overwrite with no rows empty the table or the partitions.
    allow_empty: bool
    #: Default: that of a Spark DataFrame or a Ray Dataset, and otherwise threads.
    executor: Where


class ReadOptions(TypedDict, total=False):
    columns: Columns | None
    #: Such as "fare > 10" or parka.col("fare") > 10. It also skips partitions and files.
    where: str | Filter | None
    as_of: Time | None
    #: Only the rows that changed after this, or "earliest", and up to `until`.
    since: Time | None
    until: Time | None
    #: Each change, with the row before and after it.
    cdc: bool
    read_optimized: bool
    #: With the _hoodie_* columns.
    meta: bool
    #: At most this many rows.
    limit: int | None


class Steps(TypedDict, total=False):
    dry_run: bool
    schedule_only: bool
    execute_only: bool


class CreateOptions(Options, FileOptions):
    pass


class WriteToAny(Options, WriteOptions):
    pass
