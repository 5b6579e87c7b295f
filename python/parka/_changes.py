"""UPDATE and MERGE statements from Python's values. A value never becomes SQL text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

from parka._filter import Column
from parka._rows import Data
from parka._session import JobRun
from parka._sql import identifier
from parka.errors import InvalidError
from parka.results import WriteResult


@dataclass(frozen=True)
class Expression:
    text: str


def expr(text: str) -> Expression:
    """A Spark SQL expression as a column's new value, such as expr("fare * 2")."""
    return Expression(text)


#: By column, a value, a parka.col or a parka.expr.
Values = Mapping[str, Any]


def path_of(name: str) -> str:
    return ".".join(map(identifier, name.split(".")))


def _enclosed(text: str) -> str:
    # The new line ends a comment.
    return f"({text}\n)"


def assigned(values: Values, views: dict[str, Data]) -> dict[str, str]:
    """The SQL of each column and of its value. Constants are added to `views`, as tables."""
    if not values:
        raise InvalidError("name at least one column to set")
    texts = {}
    for name, value in values.items():
        if isinstance(value, Expression):
            text = _enclosed(value.text)
        elif isinstance(value, Column):
            text = path_of(value.name)
        elif value is None:
            text = "NULL"
        else:
            view = f"parka_value_{len(views)}"
            views[view] = {"value": [value]}
            text = f"(SELECT value FROM {view})"
        texts[path_of(name)] = text
    return texts


def set_clause(values: Values, views: dict[str, Data]) -> str:
    return "SET " + ", ".join(f"{name} = {text}" for name, text in assigned(values, views).items())


@dataclass(frozen=True)
class Merge:
    """A MERGE INTO, in which the table is `target` and the data `source`.

    Each `when_…` gives a new Merge, and a row takes the first clause that fits it. A condition is
    Spark SQL, such as "source.ts > target.ts".
    """

    _run: Callable[[str, dict[str, Data], Mapping[str, Any]], WriteResult]
    _views: dict[str, Data]
    _text: str
    _has_clause: bool = False

    def _with(self, when: str, condition: str | None, action: str, views: dict[str, Data]) -> Self:
        if not isinstance(condition, str | None):
            raise TypeError('a condition is SQL text, such as "source.ts > target.ts"')
        test = "" if condition is None else f" AND {_enclosed(condition)}"
        text = f"{self._text}\nWHEN {when}{test} THEN {action}"
        return replace(self, _views=views, _text=text, _has_clause=True)

    def when_matched_update(
        self, values: Values | None = None, *, where: str | None = None
    ) -> Self:
        """Without values, every column takes the source's."""
        views = dict(self._views)
        action = "UPDATE " + ("SET *" if values is None else set_clause(values, views))
        return self._with("MATCHED", where, action, views)

    def when_matched_delete(self, *, where: str | None = None) -> Self:
        return self._with("MATCHED", where, "DELETE", self._views)

    def when_not_matched_insert(
        self, values: Values | None = None, *, where: str | None = None
    ) -> Self:
        """Without values, every column takes the source's."""
        views, action = dict(self._views), "INSERT *"
        if values is not None:
            texts = assigned(values, views)
            action = f"INSERT ({', '.join(texts)}) VALUES ({', '.join(texts.values())})"
        return self._with("NOT MATCHED", where, action, views)

    def when_not_matched_by_source_update(
        self, values: Values, *, where: str | None = None
    ) -> Self:
        views = dict(self._views)
        action = "UPDATE " + set_clause(values, views)
        return self._with("NOT MATCHED BY SOURCE", where, action, views)

    def when_not_matched_by_source_delete(self, *, where: str | None = None) -> Self:
        return self._with("NOT MATCHED BY SOURCE", where, "DELETE", self._views)

    def execute(self, **job: Unpack[JobRun]) -> WriteResult:
        if not self._has_clause:
            raise InvalidError("a merge needs a clause, such as when_matched_update()")
        return self._run(self._text, self._views, job)

    def __repr__(self) -> str:
        return f"parka.Merge, which runs on execute():\n{self._text}"
