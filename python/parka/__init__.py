"""Write, read and maintain Apache Hudi tables, with no JVM."""

from parka import _native
from parka._executor import Executor
from parka._filter import Filter, col
from parka._ingest import ingest
from parka._ray import RayExecutor
from parka._rows import Rows
from parka._spark import SparkExecutor
from parka._sql import SqlResult, SqlSession, sql
from parka._table import Table, write
from parka.errors import (
    AlreadyExistsError,
    CancelledError,
    ConflictError,
    CorruptError,
    InternalError,
    InvalidError,
    NotFoundError,
    OutcomeUnknownError,
    ParkaError,
    ParkaWarning,
    StorageError,
    SyncError,
    UnsupportedError,
)
from parka.results import Round, ServiceResult, WriteResult

__version__ = _native.version
__all__ = [
    "AlreadyExistsError",
    "CancelledError",
    "ConflictError",
    "CorruptError",
    "Executor",
    "Filter",
    "InternalError",
    "InvalidError",
    "NotFoundError",
    "OutcomeUnknownError",
    "ParkaError",
    "ParkaWarning",
    "RayExecutor",
    "Round",
    "Rows",
    "ServiceResult",
    "SparkExecutor",
    "SqlResult",
    "SqlSession",
    "StorageError",
    "SyncError",
    "Table",
    "UnsupportedError",
    "WriteResult",
    "col",
    "ingest",
    "sql",
    "write",
]
