"""Takes a write, or other work on a table, to threads or to a cluster."""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Unpack

from parka._executor import Executor, Stage
from parka._options import Mode, Where, WriteOptions, WriteToAny
from parka._ray import RayExecutor
from parka._rows import Data, Rows, Source, files_of, value_options
from parka._session import (
    Location,
    Options,
    Reply,
    Session,
    check_keywords,
    job_fields,
    library_of,
)
from parka._spark import SparkExecutor
from parka.errors import InvalidError, NotFoundError
from parka.results import (
    WriteResult,
    _made,
)

if TYPE_CHECKING:
    import pyarrow


def executor_of(where: Where, data: Any = None) -> Executor | None:
    library = library_of(data)
    if where is None and library in ("pyspark", "ray"):
        where = data.sparkSession if library == "pyspark" else "ray"
    if where is None or where == "threads":
        if library in ("pyspark", "ray"):
            raise InvalidError(f"a {type(data).__name__} is written on its own cluster")
        return None
    if isinstance(where, Executor):
        return where
    if where == "ray":
        return RayExecutor()
    if where == "spark" or library_of(where) == "pyspark":
        return SparkExecutor(None if where == "spark" else where)
    raise InvalidError(f'executor must be "threads", "spark", "ray" or a session, not {where!r}')


def write(
    uri: Location, data: Data, mode: Mode = "upsert", **options: Unpack[WriteToAny]
) -> WriteResult:
    """Writes to a table, creating it from the data's columns if there is none."""
    if mode not in ("upsert", "insert", "bulk_insert", "overwrite"):
        raise InvalidError(f"mode must be upsert, insert, bulk_insert or overwrite, not {mode!r}")
    rest: dict[str, Any] = dict(options)
    shape = {name: rest.pop(name) for name in options if name in Options.__annotations__}
    return write_data(mode.replace("_", "-"), uri, shape, data, rest, creates=True)


def write_data(
    operation: str,
    uri: Location,
    shape: Mapping[str, Any],
    data: Data,
    options: dict[str, Any],
    **fields: object,
) -> WriteResult:
    check_keywords(options, WriteOptions)
    session = Session(shape)
    executor = executor_of(options.pop("executor", None), data)
    options |= value_options(options) | job_fields(options)
    fields |= options | {"uri": uri, "writes": True}

    def stored_schema() -> "pyarrow.Schema | None":
        try:
            return Rows(Session(shape).call("info", uri=uri).rows).schema
        except NotFoundError:
            return None

    if executor is not None:
        if any(
            options.get(name) for name in ("column_types", "sanitize_names", "round_timestamps")
        ):
            raise InvalidError("on a cluster, rename, cast and round columns before the write")
        reply = run_on(executor, data, session, operation, **fields)
    elif files := files_of(data):
        reply = session.call(operation, files=files, **fields)
    else:
        with Source(data, stored_schema) as stream:
            reply = session.call(operation, stream, **fields)
    return _made(WriteResult, reply.value)


def describe(executor: Executor) -> dict[str, object]:
    return {"parallelism": executor._parallelism(), "task_memory": str(executor.task_memory)}


def run_on(
    executor: Executor | None, data: Any, session: Session, request: str, /, **fields: object
) -> Reply:
    if executor is None:
        return session.call(request, **fields)
    with closing(executor._start()) as job:
        hooks: dict[str, Callable[..., Any]] = {
            "store": lambda context: job.store(context, data),
            "run": lambda progress, *stage: job.run(Stage(*stage), progress),
        }
        return session.call(request, None, hooks, executor=describe(executor), **fields)
