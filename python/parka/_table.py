import copy
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, overload

from parka._changes import Expression, Merge, Values, path_of, set_clause
from parka._display import Preview
from parka._filter import Filter, where_field
from parka._ingest import IngestOptions, Model, ingest, model_hooks
from parka._options import CreateOptions, ReadOptions, Steps, Where, WriteOptions
from parka._rows import Data, Rows, Source, files_of, row_limit, shown, value_options
from parka._session import (
    Columns,
    JobRun,
    Location,
    Options,
    Reply,
    Running,
    Session,
    Time,
    check_keywords,
    job_fields,
    names,
    setting_texts,
)
from parka._spelling import without_sql
from parka._sql import SqlResult, SqlSession, identifier, quoted
from parka._writing import describe, executor_of, run_on, write_data
from parka.errors import InvalidError, ParkaError
from parka.results import (
    CatalogChange,
    Checkpoint,
    Commit,
    EraseResult,
    FileSlice,
    Index,
    Instant,
    Job,
    Round,
    ServiceResult,
    Setting,
    TableInfo,
    Verification,
    WriteResult,
    _made,
)

if TYPE_CHECKING:
    import polars
    import pyarrow
    import pyarrow.dataset


def _paths(partitions: str | Sequence[str]) -> list[str]:
    return [os.fspath(p) for p in ([partitions] if isinstance(partitions, str) else partitions)]


def _condition(where: str | Filter) -> str | Filter:
    if isinstance(where, str) and not where.strip():
        raise InvalidError('where is empty; to change every row, pass where="true"')
    return where


class Table:
    """A Hudi table at a local path or a URI in S3, Azure or GCS.

    Every call sees the table as it is then. A write commits all of its rows or none. A Table can be
    shared by threads, and pickled.
    """

    def __init__(self, uri: Location, **options: Unpack[Options]) -> None:
        """Raises NotFoundError if there is no table."""
        self._options: dict[str, Any] = dict(options)
        self.uri: str = Session(options).call("open", uri=uri).value

    @classmethod
    def create(cls, uri: Location, schema: Any, **options: Unpack[CreateOptions]) -> Self:
        """Creates an empty table.

        `schema` is a pyarrow or Polars schema, an Avro schema as a dict, JSON text or .avsc file,
        or any data or file with the columns.
        """
        check_keywords(options, CreateOptions)
        reading: dict[str, Any] = dict(options)
        shape = {name: reading.pop(name) for name in options if name in Options.__annotations__}
        session = Session(shape)
        if reading and not files_of(schema):
            raise InvalidError(f"{next(iter(reading))}= is for a table that is made like a file")
        if isinstance(schema, dict) and schema.get("type") == "record":
            schema = json.dumps(schema)
        if isinstance(schema, str | os.PathLike) and os.fspath(schema).endswith(".avsc"):
            schema = Path(schema).expanduser().read_text(encoding="utf-8-sig")
        if isinstance(schema, str) and schema.lstrip().startswith("{"):
            session.call("create", uri=uri, avro=schema)
        elif files := files_of(schema):
            session.call("create", uri=uri, files=files, **reading | value_options(reading))
        else:
            declared = type(schema).__name__ == "Schema"
            for empty in ("empty_table", "to_frame"):
                schema = getattr(type(schema), empty, lambda same: same)(schema)
            with Source(schema) as stream:
                session.call("create", stream, uri=uri, declared=declared)
        return cls(uri, **shape)

    def with_options(self, **options: Unpack[Running]) -> Self:
        """The same table, with these options over its own, and these settings added to its own."""
        check_keywords(options, Running)
        table = copy.copy(self)
        settings = {**(self._options.get("settings") or {}), **(options.get("settings") or {})}
        table._options = {**self._options, **options, "settings": settings}
        return table

    def __repr__(self) -> str:
        return shown(f"parka.Table({self.uri!r})", self.read, Preview.text)

    def _repr_html_(self) -> str:
        return shown(f"parka.Table({self.uri!r})", self.read, Preview.html)

    def _call(self, request: str, /, **fields: object) -> Reply:
        return Session(self._options).call(request, uri=self.uri, **fields)

    # Writing

    def _write(self, mode: str, data: Data, options: Mapping[str, Any], **more: Any) -> WriteResult:
        return write_data(mode, self.uri, self._options, data, {**options}, **more)

    def upsert(self, data: Data, **options: Unpack[WriteOptions]) -> WriteResult:
        """Merges each row with the stored row of its key, and inserts the others."""
        return self._write("upsert", data, options)

    def insert(self, data: Data, **options: Unpack[WriteOptions]) -> WriteResult:
        """Appends without looking keys up, filling small files first."""
        return self._write("insert", data, options)

    def bulk_insert(self, data: Data, **options: Unpack[WriteOptions]) -> WriteResult:
        """Appends without looking keys up, into new files."""
        return self._write("bulk-insert", data, options)

    def delete(
        self,
        keys: Data = None,
        *,
        where: str | Filter | None = None,
        **options: Unpack[WriteOptions],
    ) -> WriteResult:
        """Deletes by key, or the rows that `where` keeps.

        Where keys come without the partition columns, every partition is searched.
        """
        if (keys is None) == (where is None):
            raise InvalidError("delete takes either keys or where=")
        if where is None:
            return self._write("delete", keys, options)
        return self._change("DELETE FROM {}", {}, options, _condition(where))

    def update(
        self, values: Values, *, where: str | Filter | None = None, **job: Unpack[JobRun]
    ) -> WriteResult:
        """Sets columns in the rows that `where` keeps, or in all.

        Each gets a value, another column as parka.col("tip"), or parka.expr("fare * 2").
        """
        views: dict[str, Data] = {}
        text = "UPDATE {} " + set_clause(values, views)
        return self._change(text, views, job, where if where is None else _condition(where))

    def merge(self, source: Data, on: Columns | Expression | None = None) -> Merge:
        """Starts a MERGE INTO. Rows match by these columns, by default the key, or by a parka.expr.

        table.merge(frame).when_matched_update().when_not_matched_insert().execute()
        """
        if isinstance(on, Expression):
            condition = f"({on.text}\n)"
        elif paths := [path_of(name) for name in names(on) or self._call("info").value["key"]]:
            condition = " AND ".join(f"target.{path} = source.{path}" for path in paths)
        else:
            raise InvalidError("the table has no key, so a merge needs on=")
        text = f"MERGE INTO {{}} target USING parka_source source ON {condition}"
        return Merge(partial(self._change, where=None), {"parka_source": source}, text)

    def _change(
        self, text: str, views: dict[str, Data], options: Mapping[str, Any], where: Any
    ) -> WriteResult:
        """The first {} in the text stands for the table."""
        check_keywords(options, JobRun)
        session, name = self._sql_session()
        statement = text.replace("{}", name, 1)
        fields = {"one": True, "where": where_field(where), **job_fields(options)}
        try:
            written = session._execute(statement, views, **fields).write
        except ParkaError as error:
            error.args = (without_sql(str(error)),)
            raise
        assert written is not None
        return written

    def overwrite(self, data: Data, **options: Unpack[WriteOptions]) -> WriteResult:
        """Replaces all rows."""
        return self._write("overwrite", data, options)

    def overwrite_partitions(
        self,
        data: Data,
        partitions: str | Sequence[str] | None = None,
        **options: Unpack[WriteOptions],
    ) -> WriteResult:
        """Replaces the partitions with these paths, or else those that the rows fall in."""
        if partitions is not None and not _paths(partitions):
            raise InvalidError("the list of partitions is empty")
        paths = _paths(() if partitions is None else partitions)
        return self._write("overwrite-partitions", data, options, partitions=paths)

    def drop_partitions(
        self, partitions: str | Sequence[str], **job: Unpack[JobRun]
    ) -> WriteResult:
        """Takes paths, as `files` shows them."""
        check_keywords(job, JobRun)
        reply = self._call("drop-partition", partitions=_paths(partitions), **job_fields(job))
        return _made(WriteResult, reply.value)

    def ingest(self, source: Location | None = None, **options: Unpack[IngestOptions]) -> Round:
        """As parka.ingest."""
        check_keywords(options, IngestOptions)
        return ingest(self.uri, source, **{**self._options, **options})

    def checkpoints(self) -> list[Checkpoint]:
        """How far each source has been read."""
        return _made(list[Checkpoint], self._call("checkpoint", all=True).value)

    def checkpoint(self, source: Location | None = None) -> Checkpoint | None:
        """That of a source, or else of the latest round, if anything has been ingested."""
        fields = self._call("checkpoint", source=source).value
        return _made(Checkpoint, fields) if fields else None

    def set_checkpoint(self, position: str, source: Location | None = None) -> Checkpoint:
        """Commits a position, and no rows. Name the source if the table has several."""
        return _made(
            Checkpoint, self._call("checkpoint", position=str(position), source=source).value
        )

    # Reading

    @overload
    def read(
        self, *, executor: Literal["threads"] | None = None, **options: Unpack[ReadOptions]
    ) -> Rows: ...
    @overload
    def read(self, *, executor: Where, **options: Unpack[ReadOptions]) -> Any: ...
    def read(self, *, executor: Where = None, **options: Unpack[ReadOptions]) -> Any:
        """Streams the present rows. On Spark this gives a DataFrame, and on Ray a Dataset."""
        check_keywords(options, ReadOptions)
        fields = {**options, "columns": names(options.get("columns"))}
        fields["where"] = where_field(options.get("where"))
        if (limit := options.get("limit")) is not None:
            fields["limit"] = row_limit(limit)
        if (cluster := executor_of(executor)) is None:
            session = Session(self._options)
            narrows = limit is None and not options.get("cdc")
            return Rows(
                session.call("read", uri=self.uri, **fields).rows, session if narrows else None
            )
        _, rows, messages = self._call("read", executor=describe(cluster), **fields)
        return cluster._scan(Rows(rows).schema, messages[0], messages[1:])

    def head(self, n: int = 5, **options: Unpack[ReadOptions]) -> Rows:
        """Some rows, for a look at the table."""
        return self.read(**options).head(n)

    def count(self, **options: Unpack[ReadOptions]) -> int:
        """How many rows `read` would give."""
        return self.read(**options).count()

    def scan_polars(self, **options: Unpack[ReadOptions]) -> "polars.LazyFrame":
        """The present rows. Polars' columns and filters decide what is read."""
        return self.read(**options).scan_polars()

    def to_dataset(self, **options: Unpack[ReadOptions]) -> "pyarrow.dataset.Dataset":
        """The present rows. The columns and filters of pyarrow and DuckDB decide what is read."""
        return self.read(**options).to_dataset()

    def search(
        self,
        query: str | Iterable[float],
        limit: int = 5,
        *,
        metric: Literal["cosine", "l2", "dot_product"] = "cosine",
        columns: Columns | None = None,
        where: str | Filter | None = None,
        vector_column: str | None = None,
        **model: Unpack[Model],
    ) -> Rows:
        """The rows nearest to a question or a vector, nearest first, with `_hudi_distance` last.

        A question goes to the model and endpoint that ingestion recorded, unless others are given.
        """
        check_keywords(model, Model)
        fields: dict[str, Any] = {**model, "limit": limit, "metric": metric}
        fields["where"] = where_field(where)
        fields["query"] = query if isinstance(query, str) else [float(value) for value in query]
        fields |= {"uri": self.uri, "columns": names(columns), "vector_column": vector_column}
        hooks = model_hooks(fields)
        return Rows(Session(self._options).call("search", None, hooks, **fields).rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.read().__arrow_c_stream__()

    def __arrow_c_schema__(self) -> object:
        return self._call("info").rows.schema()

    def schema(self) -> "pyarrow.Schema":
        return Rows(self._call("info").rows).schema

    def sql(self, script: str, /, **views: Data) -> SqlResult:
        """Runs Hudi's Spark SQL, in which this table has its own name, and each keyword's data too.

        table.sql("MERGE INTO trips t USING fares f ON t.id = f.id ...", fares=frame)
        """
        return self._sql_session()[0].execute(script, **views)

    def _sql_session(self) -> tuple[SqlSession, str]:
        running = {k: v for k, v in self._options.items() if k in Running.__annotations__}
        session = SqlSession(None, **running)
        name = identifier(self._call("info").value["name"])
        session.execute(f"CREATE TABLE {name} USING hudi LOCATION {quoted(self.uri)}")
        return session, name

    def info(self) -> TableInfo:
        summary = self._call("summary").value
        summary["uri"] = summary.pop("table")
        return _made(TableInfo, summary)

    def timeline(self, *, archived: bool = False) -> list[Instant]:
        """Oldest first."""
        return _made(list[Instant], self._call("timeline", archived=archived).value)

    def show(self, instant: str = "latest") -> Commit:
        """What one instant did, active or archived."""
        return _made(Commit, self._call("show", instant=instant).value)

    def jobs(self, job: str | None = None, run: int | None = None) -> list[Job]:
        """The highest committed run of each job, or of one. Its `instant` is empty unless it has
        finished in this table. With `run`, only that one, and only if it has."""
        return _made(list[Job], self._call("jobs", **job_fields({"job": job, "run": run})).value)

    def watermark(self, job: str) -> str | None:
        """That of the job's highest run that stored one."""
        return next((one.watermark or None for one in self.jobs(job) if one.job == job), None)

    def files(self, *, as_of: Time | None = None) -> list[FileSlice]:
        """The latest slice of each live file group."""
        return _made(list[FileSlice], self._call("files", as_of=as_of).value)

    def verify(self) -> Verification:
        """Reads every live file, and looks for duplicate keys, damaged files and wrong indexes."""
        return _made(Verification, self._call("verify").value)

    def report(self) -> str:
        """One self-contained HTML page on the table's health."""
        return str(self._call("report").value)

    # Table services

    def _service(self, request: str, where: Where = None, /, **fields: object) -> ServiceResult:
        session = Session(self._options)
        reply = run_on(executor_of(where), None, session, request, uri=self.uri, **fields)
        return _made(ServiceResult, reply.value)

    def compact(self, *, executor: Where = None, **steps: Unpack[Steps]) -> ServiceResult:
        """Merges logs into base files."""
        check_keywords(steps, Steps)
        return self._service("compact", executor, **steps)

    def cluster(
        self,
        sort_by: Columns | None = None,
        *,
        layout: Literal["linear", "z-order", "hilbert"] | None = None,
        executor: Where = None,
        **steps: Unpack[Steps],
    ) -> ServiceResult:
        """Joins small files, and sorts their rows if asked."""
        check_keywords(steps, Steps)
        return self._service("cluster", executor, sort_by=names(sort_by), layout=layout, **steps)

    def clean(self, **steps: Unpack[Steps]) -> ServiceResult:
        """Deletes the file versions that are no longer kept."""
        check_keywords(steps, Steps)
        return self._service("clean", **steps)

    def archive(self, *, dry_run: bool = False) -> ServiceResult:
        """Moves old instants to the history."""
        return self._service("archive", dry_run=dry_run)

    def savepoint(self, instant: str, *, dry_run: bool = False) -> ServiceResult:
        """Keeps the files of the table as of a write, until the savepoint is released."""
        return self._service("savepoint", instant=instant, dry_run=dry_run)

    def release_savepoint(self, instant: str, *, dry_run: bool = False) -> ServiceResult:
        return self._service("release", instant=instant, dry_run=dry_run)

    def restore(self, savepoint: str, *, dry_run: bool = False) -> ServiceResult:
        """Undoes every write after a savepoint, and deletes their files."""
        return self._service("restore", instant=savepoint, dry_run=dry_run)

    def rollback(self, instant: str, *, dry_run: bool = False) -> ServiceResult:
        """Undoes the latest write, a failed one or a pending plan, and deletes its files."""
        return self._service("rollback", instant=instant, dry_run=dry_run)

    def revert(self, to: Time, *, dry_run: bool = False, **job: Unpack[JobRun]) -> WriteResult:
        """Gives the table the rows that it had then, by a new commit. No history is lost."""
        check_keywords(job, JobRun)
        reply = self._call("revert", instant=to, dry_run=dry_run, **job_fields(job))
        return _made(WriteResult, reply.value)

    def erase(
        self,
        where: str | Filter,
        *,
        dry_run: bool = False,
        error_tables: Sequence[Location] = (),
        keep_bad_records: bool = False,
    ) -> EraseResult:
        """Removes rows for good from every file, at the cost of the table's history."""
        if isinstance(error_tables, str):
            error_tables = [error_tables]
        reply = self._call(
            "erase",
            where=where_field(where),
            dry_run=dry_run,
            error_tables=[os.fspath(table) for table in error_tables],
            keep_bad_records=keep_bad_records,
        )
        return _made(EraseResult, reply.value)

    def config(
        self, settings: Mapping[str, object] | None = None, *, unset: Columns | None = None
    ) -> dict[str, Setting]:
        """Every setting with its origin. Given some, changes the table's own with a commit, and
        returns those."""
        if not settings and not unset:
            return self._settings("config")
        return self._settings(
            "configure", entries=setting_texts(settings or {}), unset=names(unset)
        )

    def adopt(
        self, job_options: Mapping[str, object] | None = None, *, dry_run: bool = False
    ) -> dict[str, Setting]:
        """Checks a Spark job's options against the table and keeps them. What they leave out has
        Hudi's default. Returns each convention with its evidence."""
        return self._settings("adopt", entries=setting_texts(job_options or {}), dry_run=dry_run)

    def _settings(self, request: str, /, **fields: object) -> dict[str, Setting]:
        return {one.key: one for one in _made(list[Setting], self._call(request, **fields).value)}

    def upgrade(self, to: int, *, dry_run: bool = False) -> ServiceResult:
        """Takes the table to version 6, 8 or 9, for good, or finishes an interrupted upgrade."""
        return self._service("upgrade", to=to, dry_run=dry_run)

    def sync(self, *, dry_run: bool = False) -> list[CatalogChange]:
        """Compares all of the table with its catalog, and brings that in line."""
        return _made(list[CatalogChange], self._call("sync", dry_run=dry_run).value)

    def sync_statements(self) -> list[str]:
        """The statements that register the table by hand, in Hive or Athena."""
        return list(self._call("sync-statements").value)

    def indexes(self) -> list[Index]:
        return _made(list[Index], self._call("indexes").value)

    def create_index(
        self, name: str, on: Columns | None = None, *, executor: Where = None
    ) -> ServiceResult:
        """Builds "files", "column_stats", "partition_stats", "bloom_filters" or "record_index", or
        under any other name a secondary index on one column."""
        return self._service("create-index", executor, name=name, on=names(on))

    def drop_index(self, name: str) -> ServiceResult:
        """The name "all" drops the metadata table."""
        return self._service("drop-index", name=name)

    def rebuild_indexes(self, *, executor: Where = None) -> ServiceResult:
        return self._service("rebuild-indexes", executor)
