"""Rows in and out, through Arrow's PyCapsule interface."""

import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from parka import _native
from parka._display import SHOWN_ROWS, Preview
from parka._filter import Filter, where_field
from parka._session import Location, Reply, Session, library_of
from parka.errors import InvalidError, ParkaError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    import pyarrow.dataset


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


#: A pyarrow, pandas, Polars or DuckDB object, or any other Arrow stream; files; batches; a list of
#: dicts or a dict of lists; or a Spark DataFrame or Ray Dataset.
Data: TypeAlias = (
    ArrowStream | Location | Sequence[Location] | Iterable[Any] | Mapping[str, Any] | Any
)


def files_of(data: Data) -> list[str]:
    """Empty unless the data names files."""
    listed: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    named = all(isinstance(item, str | os.PathLike) for item in listed)
    return [os.path.expanduser(item) for item in listed] if named else []


def value_options(options: Mapping[str, Any]) -> dict[str, list[str]]:
    """`null_values` and `column_types` as the command line's flags give them."""
    nulls = options.get("null_values") or []
    types = options.get("column_types") or {}
    return {
        "null_values": [nulls] if isinstance(nulls, str) else list(nulls),
        "column_types": [f"{name}={kind}" for name, kind in types.items()],
    }


class Source:
    """An Arrow stream of any data that lies in this process."""

    def __init__(self, data: Data, schema: Callable[[], Any] = lambda: None) -> None:
        """`schema` gives the table's, or None. It tells maps from structs in Python's values."""
        self._schema = cache(schema)
        self._failure: BaseException | None = None
        self.stream = self._arrow_of(data).__arrow_c_stream__()

    def __enter__(self) -> object:
        return self.stream

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        # A C stream turns the exception of a generator into text.
        if self._failure is not None and error is not None:
            raise self._failure from None

    def _arrow_of(self, data: Any) -> Any:
        library = library_of(data)
        if library == "polars" and not hasattr(data, "__arrow_c_stream__"):
            return data.collect()
        if library != "pandas" and hasattr(data, "__arrow_c_stream__"):
            return data
        if isinstance(data, str | bytes) or not isinstance(data, Iterable):
            raise TypeError(f"parka cannot take rows from {type(data).__name__}")
        import pyarrow as pa

        from parka import _values

        if library == "pandas":
            return _values.table_of_frame(data, self._schema)
        if isinstance(data, Mapping):
            return _values.table_of(data.items(), self._schema)
        items = iter(data)
        first = next(items, None)
        if first is None:
            return pa.table({})
        if isinstance(first, Mapping):
            return _values.table_of_records([first, *items], self._schema)
        head = pa.table(self._arrow_of(first))
        # A column without values does not show its type, which later batches may need.
        for position, field in enumerate(head.schema):
            if pa.types.is_null(field.type):
                stored = _values.field_hint(self._schema, field.name)() or field.type
                head = head.set_column(position, field.name, pa.nulls(len(head), stored))
        batches = chain(head.to_batches(), self._batches_of(items, head.schema))
        return pa.RecordBatchReader.from_batches(head.schema, batches)

    def _batches_of(self, items: Iterator[Any], schema: Any) -> Iterator[Any]:
        import pyarrow as pa

        from parka._values import conformed

        try:
            for item in items:
                rows = pa.table(self._arrow_of(item))
                yield from (rows if rows.schema == schema else conformed(rows, schema)).to_batches()
        except GeneratorExit:
            raise
        except BaseException as error:
            self._failure = error
            raise


class Rows:
    """A stream of rows, which pyarrow, Polars and DuckDB take as it is.

    They can be read again and again. Those of a table are always those that it had when `read` was
    called.
    """

    def __init__(self, rows: _native.Rows, read_by: Session | None = None) -> None:
        """`read_by` can read the same rows with fewer columns and a further filter."""
        self._rows = rows
        self._read_by = read_by
        self._lock = threading.Lock()

    def _narrowed(self, columns: Sequence[str], where: Filter | None = None) -> "Rows":
        """At least these columns, and at least the rows that the filter keeps."""
        if self._read_by is None:
            return self
        with self._lock:
            try:
                return Rows(
                    self._read_by.call("narrow", columns=columns, where=where_field(where)).rows
                )
            except InvalidError:
                if where is None:
                    raise
        # The filter is past one of parka's limits, and its library tests the rows anyway.
        return self._narrowed(columns)

    def _ask(self, request: str, **fields: object) -> Reply:
        with self._typed_errors():
            return Session({"progress": False}).call(request, self.__arrow_c_stream__(), **fields)

    def head(self, n: int = 5) -> "Rows":
        """The first rows."""
        return Rows(self._ask("head", limit=row_limit(n)).rows)

    def count(self) -> int:
        return int(self._narrowed([])._ask("count").value)

    def _title(self) -> str:
        return "parka.Rows"

    def __repr__(self) -> str:
        return shown(self._title(), lambda: self, Preview.text)

    def _repr_html_(self) -> str:
        return shown(self._title(), lambda: self, Preview.html)

    def __arrow_c_schema__(self) -> object:
        return self._rows.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream()

    @property
    def schema(self) -> "pyarrow.Schema":
        import pyarrow

        return pyarrow.schema(self)

    def batches(self) -> Iterator["pyarrow.RecordBatch"]:
        """Holds only a few batches in memory at a time."""
        import pyarrow

        with self._typed_errors():
            yield from pyarrow.RecordBatchReader.from_stream(self)

    def to_arrow(self) -> "pyarrow.Table":
        import pyarrow

        with self._typed_errors():
            return pyarrow.RecordBatchReader.from_stream(self).read_all()

    def to_pandas(self, **options: Any) -> "pandas.DataFrame":
        """The options are those of pyarrow.Table.to_pandas.

        Without a `types_mapper`, a column whose values NumPy would change, such as integers with a
        null, gets a nullable or Arrow type.
        """
        from parka._values import frame_of

        frame: pandas.DataFrame = frame_of(self.to_arrow(), options)
        return frame

    def to_polars(self) -> "polars.DataFrame":
        import polars

        with self._typed_errors():
            return polars.DataFrame(self)

    def scan_polars(self) -> "polars.LazyFrame":
        """Reads when it is collected, and then only the columns and files that the query needs."""
        import polars
        from polars.io.plugins import register_io_source

        from parka._pushdown import of_polars

        schema = self.head(0).to_polars().schema

        def source(
            columns: list[str] | None, predicate: Any, limit: int | None, _batch_rows: int | None
        ) -> Iterator["polars.DataFrame"]:
            given = list(schema) if columns is None else columns
            tested = [] if predicate is None else predicate.meta.root_names()
            # Polars' limit counts the rows before its predicate.
            passes_on = predicate is not None and limit is None
            where = of_polars(predicate, schema) if passes_on else None
            rows = self._narrowed(list(dict.fromkeys([*given, *tested])), where)
            for part in (rows if limit is None else rows.head(limit))._parts():
                frame = polars.DataFrame(part)
                yield (frame if predicate is None else frame.filter(predicate)).select(given)

        return register_io_source(source, schema=schema)

    def _parts(self) -> Iterator["Rows"]:
        """A batch at a time, without pyarrow."""
        session = Session({"progress": False})
        with self._typed_errors():
            part = session.call("next", self.__arrow_c_stream__()).rows
            while part is not None:
                yield Rows(part)
                part = session.call("next").rows

    def to_dataset(self) -> "pyarrow.dataset.Dataset":
        """For pyarrow and DuckDB. A scan reads only the columns and files that it needs."""
        from parka._dataset import Dataset

        return Dataset(self)

    def to_pylist(self) -> list[dict[str, Any]]:
        return list(self.to_arrow().to_pylist())

    @contextmanager
    def _typed_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            try:
                self._rows.check()
            except Exception as typed:
                raise typed from None
            raise error


def row_limit(count: Any) -> int:
    if operator.index(count) < 0:
        raise InvalidError(f"a count of rows cannot be negative, as {count} is")
    return min(operator.index(count), 2**62)


def shown(title: str, rows: Callable[[], Rows], form: Callable[[Preview, str], str]) -> str:
    """Showing an object never raises, or a debugger would fail on it."""
    try:
        return form(Preview(**rows()._ask("preview", limit=SHOWN_ROWS + 1).value), title)
    except ParkaError as error:
        return form(Preview([], [], []), f"{title} cannot be read: {error}")
