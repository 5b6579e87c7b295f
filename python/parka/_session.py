"""Options, and how a call reaches C++ and hears back from it."""

import json
import operator
import os
import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, NamedTuple, TypedDict

from parka import _native
from parka._spelling import respelled
from parka.errors import InvalidError, OutcomeUnknownError, ParkaError, ParkaWarning

Location = str | os.PathLike[str]
#: One name, several with commas between them, or a list.
Columns = str | Sequence[str]
#: An instant, an ISO date and time, or a date or datetime.
Time = str | date
#: Gets a stage's name, how much of it is done, and its total, or 0 if that is unknown.
Progress = Callable[[str, int, int], object]
Hooks = Mapping[str, Callable[..., Any]]


class Running(TypedDict, total=False):
    #: Any setting, under Hudi's own name.
    settings: Mapping[str, str | int | float | bool] | None
    #: Default: all cores.
    threads: int | None
    #: Such as "2G". Rows beyond it spill. Default: half of what is available.
    memory: str | int | None
    spill_dir: Location | None
    #: Default: a line on stderr, if that is a terminal.
    progress: bool | Progress | None


class Options(Running, total=False):
    """The shape of a new table. For an existing one, a contradiction is an error."""

    key: Columns | None
    order_by: Columns | None
    partition_by: Columns | None
    type: Literal["cow", "mor"] | None
    table_version: Literal[6, 8, 9] | None
    #: "glue" or "thrift://HOST:PORT", and a database in it. The table remembers them.
    catalog: str | None
    database: str | None


class JobRun(TypedDict, total=False):
    #: A job's name and a run of it. A repeat of a run that has committed does nothing.
    job: str | None
    run: int | None
    #: Stored as text with the commit, for Table.watermark.
    watermark: str | int | float | date | None


class Reply(NamedTuple):
    value: Any
    rows: Any
    messages: list[bytes]


def names(columns: Columns | None) -> list[str]:
    listed = columns.split(",") if isinstance(columns, str) else list(columns or ())
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"columns are named by strings, not as {columns!r}")
    return [name.strip() for name in listed]


def library_of(value: object) -> str:
    """Tells pandas, Spark and others apart without importing them."""
    homes = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    return next((home for home in homes if home in ("pandas", "polars", "pyspark", "ray")), "")


def check_keywords(given: Mapping[str, object], *known: type) -> None:
    for keyword in given:
        if not any(keyword in kind.__annotations__ for kind in known):
            raise TypeError(f"unexpected keyword argument {keyword!r}")


def _plain(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"parka takes no {type(value).__name__} here")


def job_fields(given: Mapping[str, Any]) -> dict[str, object]:
    job, run, mark = given.get("job"), given.get("run"), given.get("watermark")
    if not isinstance(job, str | None):
        raise TypeError(f"a job is named by a string, not as {job!r}")
    if run is not None and not 0 <= (run := operator.index(run)) < 2**63:
        raise InvalidError(f"a run number is 0 or more, and fits 63 bits, unlike {run}")
    if mark is not None:
        mark = mark.isoformat() if isinstance(mark, date) else str(mark)
    return {"job": job, "run": run, "watermark": mark}


def setting_texts(settings: Mapping[str, object]) -> dict[str, str]:
    return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in settings.items()}


class _ProgressLine:
    def __init__(self) -> None:
        self._from = time.monotonic() + 0.25
        self._is_shown = False

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() >= self._from:
            self._is_shown = True
            out_of = f" of {total:,}" if total else ""
            print(f"\r\033[K{stage}: {done:,}{out_of}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._is_shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


class Session:
    """Runs one call at a time."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        check_keywords(options, Options)
        fields = {name: value for name, value in options.items() if value is not None}
        self._progress = fields.pop("progress", sys.stderr is not None and sys.stderr.isatty())
        for name in ("key", "order_by", "partition_by"):
            fields[name] = names(fields.get(name))
        for name in ("threads", "table_version"):
            fields[name] = int(fields.get(name, 0))
        fields["memory"] = str(fields.get("memory", ""))
        fields["settings"] = setting_texts(fields.get("settings", {}))
        self.native = _native.Session(json.dumps(fields, default=_plain))

    def call(
        self, request: str, rows: object = None, hooks: Hooks | None = None, /, **fields: object
    ) -> Reply:
        """An exception of a hook comes back as itself, once the call has cleared up."""
        line = _ProgressLine()
        warned: list[str] = []
        raised: list[Exception] = []
        report = line if self._progress is True else self._progress or (lambda *_: None)
        handlers: Hooks = {"warn": warned.append, "progress": report, **(hooks or {})}

        def tell() -> None:
            line.clear()
            for message in dict.fromkeys(warned.pop(0) for _ in range(len(warned))):
                warnings.warn(respelled(message), ParkaWarning, stacklevel=_depth_of_user())

        def hook(name: str, *arguments: Any) -> object:
            try:
                if name == "run":
                    return handlers[name](report, *arguments)
                if name == "round":
                    tell()
                    return handlers[name](json.loads(*arguments))
                return handlers[name](*arguments)
            except Exception as error:
                if name in ("progress", "round"):
                    self.native.stop()
                if name == "round" or not isinstance(error, ParkaError):
                    raised.append(error)
                raise

        for name, value in fields.items():
            if isinstance(value, int | float) and name in ("instant", "as_of", "since", "until"):
                raise InvalidError(f"{name} must be text or a datetime, not {value!r}")
        try:
            text = json.dumps({"do": request, **fields}, default=_plain)
            value, out, messages = self.native.call(text, rows, hook)
        except ParkaError as error:
            if not raised or isinstance(error, OutcomeUnknownError):
                raise
        else:
            # Ingestion that is stopped ends without an error of its own.
            if not (raised and "round" in handlers):
                return Reply(json.loads(value), out, messages)
        finally:
            tell()
        raise raised[0]


def _depth_of_user() -> int:
    depth, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        depth, frame = depth + 1, frame.f_back
    return depth
