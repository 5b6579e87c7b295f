"""Write, read and maintain Apache Hudi tables, with no JVM."""

from parka import _native
from parka._changes import Merge as Merge
from parka._changes import expr as expr
from parka._executor import Executor as Executor
from parka._filter import Filter as Filter
from parka._filter import col as col
from parka._ingest import drop_slot as drop_slot
from parka._ingest import ingest as ingest
from parka._ingest import slots as slots
from parka._ray import RayExecutor as RayExecutor
from parka._rows import Rows as Rows
from parka._spark import SparkExecutor as SparkExecutor
from parka._sql import SqlResult as SqlResult
from parka._sql import SqlSession as SqlSession
from parka._sql import sql as sql
from parka._table import Table as Table
from parka._writing import write as write
from parka.errors import AlreadyExistsError as AlreadyExistsError
from parka.errors import CancelledError as CancelledError
from parka.errors import ConflictError as ConflictError
from parka.errors import CorruptError as CorruptError
from parka.errors import InternalError as InternalError
from parka.errors import InvalidError as InvalidError
from parka.errors import NotFoundError as NotFoundError
from parka.errors import OutcomeUnknownError as OutcomeUnknownError
from parka.errors import ParkaError as ParkaError
from parka.errors import ParkaWarning as ParkaWarning
from parka.errors import StorageError as StorageError
from parka.errors import SyncError as SyncError
from parka.errors import UnsupportedError as UnsupportedError
from parka.results import Round as Round
from parka.results import ServiceResult as ServiceResult
from parka.results import WriteResult as WriteResult

__version__ = _native.version
