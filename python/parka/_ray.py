"""parka's tasks on Ray. Every node needs this package."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from parka import errors
from parka._executor import Executor, Job, Stage, run_task, scan_slices, store_rows
from parka._session import Progress, library_of


class RayExecutor(Executor):
    """Runs on the cluster that `ray.init` connected to. `task_memory` limits each task."""

    def __init__(self, *, task_memory: str | int = "1G") -> None:
        import ray

        super().__init__(task_memory)
        if not ray.is_initialized():
            raise errors.InvalidError("call ray.init() first, to choose the cluster")

    def _parallelism(self) -> int:
        import ray

        return int(ray.cluster_resources().get("CPU", 1))

    def _start(self) -> Job:
        return _RayJob()

    def _scan(self, schema: Any, context: bytes, tasks: list[bytes]) -> Any:
        import pyarrow as pa
        import ray.data

        if not tasks:
            return ray.data.from_arrow(schema.empty_table())
        each = ray.data.from_arrow([pa.table({"task": [task]}) for task in tasks])
        return each.map_batches(
            partial(_scan, schema, context), batch_size=None, batch_format="pyarrow"
        )


def _scan(schema: Any, context: bytes, tasks: Any) -> Iterator[Any]:
    import pyarrow as pa

    yield schema.empty_table()
    for task in tasks["task"].to_pylist():
        yield from (pa.table(rows) for rows in scan_slices(context, task))


@cache
def _remote_task() -> Any:
    import ray

    return ray.remote(retry_exceptions=[errors.StorageError])(run_task)


@contextmanager
def _typed_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause: Any = error
        while getattr(cause, "cause", None) is not None:
            cause = cause.cause
        if isinstance(cause, errors.ParkaError) and cause is not error:
            raise type(cause)(*cause.args) from error
        raise


def _storing_sink(context: bytes) -> Any:
    from ray.data import Datasink
    from ray.data.block import BlockAccessor

    # A sink's task has one result, so that one attempt at it counts, whole.
    class StoreRows(Datasink):  # type: ignore[misc]
        def write(self, blocks: Iterable[Any], ctx: Any) -> tuple[int, list[bytes]]:
            tables = (BlockAccessor.for_block(block).to_arrow() for block in blocks)
            return ctx.task_idx, [store_rows(context, rows) for rows in tables if rows.num_columns]

        def on_write_complete(self, write_result: Any) -> None:
            self.results = [item for _, part in sorted(write_result.write_returns) for item in part]

    return StoreRows()


class _RayJob(Job):
    def __init__(self) -> None:
        self._running: list[Any] = []

    def store(self, context: bytes, data: Any) -> list[bytes]:
        if library_of(data) != "ray" or not hasattr(data, "write_datasink"):
            raise errors.InvalidError(f"Ray writes a Dataset, not {type(data).__name__}")
        sink = _storing_sink(context)
        # Of two rows with one key and ordering value, the later wins.
        execution = data.context.execution_options
        was_preserved, execution.preserve_order = execution.preserve_order, True
        try:
            with _typed_errors():
                data.write_datasink(sink)
        finally:
            execution.preserve_order = was_preserved
        return list(sink.results)

    def run(self, stage: Stage, progress: Progress) -> list[bytes]:
        import ray

        context, count = ray.put(stage.context), len(stage.tasks)
        results = [_remote_task().remote(context, task) for task in stage.tasks]
        waiting = self._running = results
        with _typed_errors():
            while waiting:
                done, waiting = ray.wait(waiting, num_returns=len(waiting), timeout=0.2)
                ray.get(done)
                progress(stage.name, count - len(waiting), count)
            collected: list[bytes] = ray.get(results)
        self._running = []
        return collected

    def close(self) -> None:
        import ray

        for task in self._running:
            ray.cancel(task)
        self._running = []
