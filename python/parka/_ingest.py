"""Streaming ingestion, and the Python functions that take part in it."""

import os
import threading
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from parka._rows import Data, Rows, Source, value_options
from parka._session import Hooks, Location, Options, Session, check_keywords
from parka.errors import CancelledError
from parka.results import Round, Slot, _made

if TYPE_CHECKING:
    import pyarrow

#: Gets each batch of a round, and returns any rows.
Transform = Callable[["pyarrow.Table"], Data]
#: Gets texts, and returns a vector for each, such as the rows of a NumPy array.
Embed = Callable[[list[str]], Iterable[Iterable[float]]]


class Model(TypedDict, total=False):
    #: Its name. Stored vectors are reused only under the same one.
    embed_model: str | None
    #: Its OpenAI-compatible endpoint, and the environment variable with the key to that.
    embed_url: str | None
    embed_key_env: str | None
    #: The length of the vectors to ask for, from a model that can shorten them.
    embed_dimensions: int | None
    #: In place of an endpoint. One thread calls it at a time, unless a setting asks for more.
    embed: Embed | None


class IngestOptions(Model, total=False):
    #: Of a database: "public.orders". With several, or "public.*", `uri` is their folder.
    source_table: str | Sequence[str] | None
    #: Their replication slot and publication. Default: one of parka's.
    slot: str | None
    #: "json", "csv", "parquet", "avro", "documents", "dms", "debezium-postgres" or
    #: "debezium-mysql". Default: by the files' names, and JSON for Kafka.
    format: str | None
    #: The source's Avro schema file. Default: inferred.
    schema: Location | None
    sanitize_names: bool
    #: These eight are those of a write.
    delimiter: str | None
    encoding: str | None
    date_order: Literal["dmy", "mdy"] | None
    decimal_mark: str | None
    null_values: str | Sequence[str] | None
    column_types: Mapping[str, str] | None
    exact_text: bool
    round_timestamps: bool
    #: Lets a column become a string or binary. Changes that lose nothing need no asking.
    evolve: bool
    #: Bytes of files, such as "256M", or events of Kafka, in one round.
    source_limit: int | str | None
    #: A query over <SRC>. It runs first, then `transform`, then embedding.
    sql: str | None
    transform: Transform | Sequence[Transform] | None
    #: Default: a document's or chunk's text, or else "text".
    embed_column: str | None
    per_chunk: bool
    #: A row for each chunk of this column's text.
    chunk_column: str | None
    #: Adds a column of this name with each row's file.
    source_file_column: str | None
    op: Literal["upsert", "insert", "bulk_insert", "insert_overwrite", "delete"] | str | None
    #: Takes bad records. Without it, one fails the round.
    error_table: Location | None
    #: From 0 to 1. A round with a greater share of bad records fails.
    max_bad_share: float | None
    #: Each acts once for each value: start from this position, or from the beginning.
    checkpoint: str | None
    ignore_checkpoint: str | None
    #: Takes the format, transformers and model as given, not as the table remembers them.
    reconfigure: bool
    #: Go on until `stop` is set, or for so many rounds in a row without new data.
    continuous: bool
    stop: threading.Event | None
    max_idle_rounds: int | None
    min_sync_interval_seconds: float | None
    #: Called after each round. Its exception ends the run.
    on_round: Callable[[Round], object] | None
    #: "HOST:PORT", at which /metrics is served to Prometheus during the call.
    metrics_address: str | None
    #: Hudi Streamer's command line, such as ["--props", "kafka.properties"].
    streamer: Sequence[Location] | None


class _IngestToAny(Options, IngestOptions):
    pass


_STREAMER_FLAGS = (
    "source_limit",
    "op",
    "checkpoint",
    "ignore_checkpoint",
    "min_sync_interval_seconds",
)


def model_hooks(fields: dict[str, Any]) -> Hooks:
    """Takes the function `embed` out of a request's fields, and leaves whether there is one."""
    embed = fields.get("embed")
    fields["embed"] = embed is not None
    if embed is None:
        return {}
    return {"embed": lambda texts: [array("f", vector).tobytes() for vector in embed(texts)]}


def _settings_for(fields: Mapping[str, Any]) -> dict[str, str]:
    settings = {}
    if schema := fields.get("schema"):
        settings["schemaprovider.source.schema.file"] = os.fspath(schema)
    if fields.get("sanitize_names"):
        settings["source.sanitize.invalid.schema.field.names"] = "true"
    for keyword, key in (("delimiter", "csv.sep"), ("encoding", "csv.encoding")):
        if fields.get(keyword):
            settings[key] = fields[keyword]
    if fields.get("embed"):
        # Models in this process are seldom thread-safe.
        settings["transformer.embedding.max.inflight.requests"] = "1"
    return {f"hoodie.streamer.{key}": value for key, value in settings.items()}


def ingest(uri: Location, source: Location | None = None, **options: Unpack[_IngestToAny]) -> Round:
    """Takes what is new in a folder, another table, "kafka://HOST:PORT/TOPIC" or
    "postgresql://USER@HOST:PORT/DATABASE" into a table, exactly once, creating the table if there
    is none. Returns the last round."""
    check_keywords(options, _IngestToAny)
    fields: dict[str, Any] = {k: v for k, v in options.items() if v is not None}
    shape = {name: fields.pop(name) for name in Options.__annotations__ if name in fields}
    shape["settings"] = {**_settings_for(fields), **shape.get("settings", {})}
    arguments = [*fields.pop("streamer", ())]
    for name in filter(fields.__contains__, _STREAMER_FLAGS):
        arguments += ["--" + name.replace("_", "-"), str(fields.pop(name))]
    if fields.pop("continuous", False):
        arguments.append("--continuous")
    tables = fields.get("source_table", ())
    fields["source_table"] = [tables] if isinstance(tables, str) else list(tables)
    transform = fields.pop("transform", ())
    transforms = [transform] if callable(transform) else list(transform)
    on_round, stop = fields.pop("on_round", None), fields.pop("stop", None)
    session = Session(shape)

    def apply(number: int, rows: Any) -> object:
        return Source(transforms[number](Rows(rows).to_arrow())).stream

    def end_round(result: dict[str, Any]) -> None:
        if on_round is not None:
            on_round(_made(Round, result))
        if stop is not None and stop.is_set():
            session.native.stop()

    hooks: Hooks = {"transform": apply, "round": end_round, **model_hooks(fields)}
    fields |= value_options(fields)
    fields |= {"uri": uri, "source": source, "transformers": len(transforms)}
    last = session.call("ingest", None, hooks, arguments=arguments, **fields).value
    if last is None:
        raise CancelledError("interrupted")
    return _made(Round, last)


def slots(source: str) -> list[Slot]:
    """The replication slots of "postgresql://USER@HOST:PORT/DATABASE"."""
    return _made(list[Slot], Session({}).call("slot", None, {}, source=source).value)


def drop_slot(source: str, name: str) -> None:
    """Drops a slot and its publication. Its tables can then go on only by a new copy."""
    Session({}).call("slot", None, {}, source=source, drop=name)
