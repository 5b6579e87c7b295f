"""parka's tasks on PySpark. It needs no Hudi jar, only this package on every worker."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

from parka import errors
from parka._executor import Executor, Job, Stage, run_task, scan_slices, store_rows
from parka._session import Progress, library_of


class SparkExecutor(Executor):
    """Runs on a SparkSession, by default the active one. `task_memory` limits each task."""

    def __init__(self, session: Any = None, *, task_memory: str | int = "1G") -> None:
        from pyspark.sql import SparkSession

        super().__init__(task_memory)
        self.session = session or SparkSession.getActiveSession()
        if self.session is None:
            raise errors.InvalidError("there is no active SparkSession")
        if ".connect." in type(self.session).__module__:
            raise errors.UnsupportedError("Spark Connect cannot run parka's tasks: it has no RDDs")

    def _parallelism(self) -> int:
        return int(self.session.sparkContext.defaultParallelism)

    def _start(self) -> Job:
        return _SparkJob(self.session.sparkContext)

    def _scan(self, schema: Any, context: bytes, tasks: list[bytes]) -> Any:
        from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

        columns = from_arrow_schema(_in_spark_types(schema), prefer_timestamp_ntz=True)
        if not tasks:
            return self.session.createDataFrame([], columns)
        spark = self.session.sparkContext
        each = spark.parallelize([(bytearray(task),) for task in tasks], len(tasks))
        scan = partial(_scan, spark.broadcast(context), to_arrow_schema(columns))
        return self.session.createDataFrame(each, "task binary").mapInArrow(scan, columns)


def _in_spark_types(schema: Any) -> Any:
    import pyarrow as pa

    def field_of(field: Any, column: str) -> Any:
        kind = field.type
        if pa.types.is_time(kind):
            raise errors.UnsupportedError(f"Spark has no type for the times in column {column}")
        if pa.types.is_fixed_size_binary(kind):
            kind = pa.binary()
        elif pa.types.is_map(kind):
            kind = pa.map_(kind.key_type, field_of(kind.item_field, column))
        elif pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
            kind = pa.list_(field_of(kind.value_field, column))
        elif pa.types.is_struct(kind):
            kind = pa.struct([field_of(child, column) for child in kind])
        return field.with_type(kind)

    return pa.schema([field_of(field, field.name) for field in schema])


# These run on the workers. They close over a broadcast and nothing else, so that the task binary
# stays the same whatever the plan.


def _scan(context: Any, schema: Any, batches: Iterator[Any]) -> Iterator[Any]:
    for tasks in batches:
        for task in tasks.column(0).to_pylist():
            yield from (rows.cast(schema) for rows in scan_slices(context.value, task))


def _store(context: Any, batches: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa

    if (first := next(batches, None)) is not None:
        result = store_rows(context.value, chain([first], batches))
        yield pa.record_batch({"result": [result]})


def _run(context: Any, task: bytes) -> bytes:
    return run_task(context.value, task)


@contextmanager
def _typed_errors() -> Iterator[None]:
    """A worker's exception reaches the driver as the text of its traceback."""
    try:
        yield
    except Exception as error:
        found = re.findall(r"^\s*parka\.errors\.(\w+Error): (.*)$", str(error), re.MULTILINE)
        if not found:
            raise
        raise getattr(errors, found[-1][0])(found[-1][1]) from error


class _SparkJob(Job):
    def __init__(self, spark: Any) -> None:
        self._spark = spark
        self._contexts: list[Any] = []

    def _share(self, context: bytes) -> Any:
        self._contexts.append(self._spark.broadcast(context))
        return self._contexts[-1]

    def store(self, context: bytes, data: Any) -> list[bytes]:
        from pyspark.sql.pandas.types import to_arrow_schema

        if library_of(data) != "pyspark" or not hasattr(data, "mapInArrow"):
            raise errors.InvalidError(f"Spark writes a DataFrame, not {type(data).__name__}")
        with _typed_errors():
            stored = data.mapInArrow(partial(_store, self._share(context)), "result binary")
            results = [bytes(row.result) for row in stored.collect()]
        return results or [store_rows(context, to_arrow_schema(data.schema).empty_table())]

    def run(self, stage: Stage, progress: Progress) -> list[bytes]:
        progress(stage.name, 0, len(stage.tasks))
        tasks = self._spark.parallelize(stage.tasks, len(stage.tasks))
        with _typed_errors():
            results: list[bytes] = tasks.map(partial(_run, self._share(stage.context))).collect()
        progress(stage.name, len(results), len(results))
        return results

    def close(self) -> None:
        for context in self._contexts:
            context.destroy()
