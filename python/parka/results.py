"""What calls return. Times are Hudi's instants, such as "20260301120000000"."""

from dataclasses import dataclass, is_dataclass
from typing import Any, Literal, TypeVar, cast, get_args

from parka._spelling import respelled


@dataclass(frozen=True)
class ServiceResult:
    """What a table service did, or in a dry run, would do."""

    service: str
    scheduled: list[str]
    completed: list[str]
    #: File groups, files, index names or instants, as the service works on.
    items: list[str]
    files_written: int
    bytes_written: int
    files_deleted: int


@dataclass(frozen=True)
class EraseResult:
    """What an erase did, or in a dry run, would do."""

    #: Its commit. Empty in a dry run, and if no live file had to be rewritten.
    instant: str
    #: The live rows that match, and the files in which some version of one was found.
    rows: int
    files_holding: int
    files_written: int
    files_deleted: int
    bytes_deleted: int
    #: The table can no longer be read as of these.
    commits_lost: list[str]
    #: Those in the way. Outside a dry run, one makes the erase fail.
    savepoints: list[str]
    error_tables: list[str]
    bad_records: int


@dataclass(frozen=True)
class WriteResult:
    #: The commit's requested and completion times. Empty when there was nothing to commit.
    instant: str
    completed: str
    inserted: int
    updated: int
    deleted: int
    #: Input rows that changed nothing: superseded, stale, or deletes of absent keys.
    ignored: int
    duplicates: int
    files_written: int
    bytes_written: int
    file_groups_replaced: int
    #: More than 1 after conflicts with other writers.
    attempts: int
    #: The table services that the write set off.
    services: list[ServiceResult]
    #: How it changed the schema, such as "adds column tip".
    schema_changes: list[str]
    #: If the job's run had committed already, that commit. Nothing was written then.
    repeat_of: str = ""


@dataclass(frozen=True)
class Job:
    """A committed run of a job."""

    job: str
    run: int
    #: Its last commit. Empty unless the run has finished in this table.
    instant: str
    watermark: str


@dataclass(frozen=True)
class Commit:
    """What one instant did. A text that does not apply is empty."""

    instant: str
    completed: str
    action: str
    state: Literal["requested", "inflight", "completed"]
    archived: bool
    operation: str
    writer: str
    #: With a ? for each literal.
    statement: str
    job: str
    run: int | None
    watermark: str
    inserted: int
    updated: int
    #: None if it replaced logs that have since been cleaned away.
    deleted: int | None
    files_written: int
    bytes_written: int
    file_groups_replaced: int
    schema_changes: list[str]
    #: For a round of ingestion.
    source: str
    position: str
    details: list[str]


@dataclass(frozen=True)
class Round:
    """One round of ingestion."""

    #: The table that it fed.
    table: str
    #: Rows that the source gave, and bad records that went to the error table.
    rows: int
    errors: int
    #: What the source held beyond this round.
    lag: int
    lag_unit: Literal["files", "events", "commits", "rows", "bytes"]
    #: The age of the oldest of that, if the source tells. For PostgreSQL, the age of the round's
    #: oldest transaction when the round committed.
    lag_seconds: float
    #: Texts sent to the model, and rows that got a vector without that.
    embedded: int
    reused: int
    seconds: float
    checkpoint: str
    #: Its instant is empty if the source had nothing new.
    write: WriteResult


@dataclass(frozen=True)
class Slot:
    """A replication slot of PostgreSQL, with the publication of the same name."""

    name: str
    state: Literal["active", "idle", "lost"]
    position: str
    #: The log that the server keeps for it, and the part of that after its position.
    held_bytes: int
    unread_bytes: int
    tables: list[str]


@dataclass(frozen=True)
class Checkpoint:
    #: In Hudi Streamer's form: a time in milliseconds, "topic,0:12,1:7" or an instant.
    position: str
    #: The commit that holds it.
    instant: str
    #: An absolute path or URI. Empty if Hudi Streamer or an earlier release wrote it.
    source: str = ""


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    #: As Arrow prints it.
    type: str
    nullable: bool


@dataclass(frozen=True)
class TableInfo:
    uri: str
    name: str
    type: Literal["cow", "mor"]
    table_version: int
    key: list[str]
    order_by: list[str]
    partition_by: list[str]
    merge_mode: str
    columns: list[ColumnInfo]
    avro_schema: str
    #: All of hoodie.properties.
    properties: dict[str, str]
    #: Empty before the first.
    latest_commit: str
    partitions: int
    file_groups: int
    #: The bytes of the live base files, and of their logs.
    base_size: int
    log_size: int
    #: -1, with a warning, if they cannot be read.
    rows: int
    #: In words, such as "10 commits".
    retention: str
    #: The table can be read as of this commit and every later one.
    earliest_readable: str


@dataclass(frozen=True)
class Instant:
    requested: str
    completed: str
    action: str
    state: Literal["requested", "inflight", "completed"]
    archived: bool
    operation: str
    inserted: int
    updated: int
    deleted: int


@dataclass(frozen=True)
class FileSlice:
    partition: str
    file_id: str
    base_instant: str
    base_file: str
    base_size: int
    log_files: list[str]
    log_size: int


@dataclass(frozen=True)
class Index:
    name: str
    state: Literal["ready", "unbuilt", "unverified", "damaged", "unsupported"]
    columns: list[str]


@dataclass(frozen=True)
class Setting:
    key: str
    value: str
    origin: str


@dataclass(frozen=True)
class CatalogChange:
    #: A database, or "database.table".
    name: str
    #: Such as "add partition".
    action: str
    detail: str


@dataclass(frozen=True)
class Fault:
    kind: str
    message: str


@dataclass(frozen=True)
class Verification:
    #: What was read.
    rows: int
    files: int
    faults: list[Fault]


_Result = TypeVar("_Result")


def _made(kind: type[_Result], form: Any) -> _Result:
    """A result, or a list of them, from its JSON form: that of the command line's --json."""
    value: Any = "" if form is None and type(None) not in get_args(kind) else form
    if isinstance(form, list):
        value = [_made(get_args(kind)[0], item) for item in form]
    elif is_dataclass(kind):
        # The form of a round is that of its write, with more fields.
        fields = {"write": form, "position": form.get("checkpoint"), **form}
        for name in ("message", "origin", "retention"):
            if fields.get(name):
                fields[name] = respelled(fields[name])
        value = kind(**{n: _made(own, fields[n]) for n, own in kind.__annotations__.items()})
    return cast(_Result, value)
