"""Other libraries' predicates as filters that keep at least the same rows.

The library still tests each row, so a part that has no exact match here is left out.
"""

import io
import json
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import reduce
from typing import Any

from parka._filter import Filter, col

Path = tuple[str, ...]
#: The Python type of a column's values, or None if a comparison with it is not passed on.
KindOf = Callable[[Path], type | None]


@dataclass(frozen=True)
class Call:
    """`name` is "and", "or", "not", "in", "null" or one of _COMPARISONS; any other is unknown."""

    name: str
    #: Each is a Call, a Path or a list of values.
    operands: Sequence[Any] = ()


_COMPARISONS = {
    "==": (operator.eq, "=="),
    "!=": (operator.ne, "!="),
    "<": (operator.lt, ">"),
    "<=": (operator.le, ">="),
    ">": (operator.gt, "<"),
    ">=": (operator.ge, "<="),
}
_UNKNOWN = Call("?")
_EXACT_IN_DOUBLE = 2**53


def _compares_alike(value: object, kind: type | None) -> bool:
    if kind is float:
        return isinstance(value, int | float) and abs(value) < _EXACT_IN_DOUBLE
    return type(value) is kind or (kind is Decimal and type(value) is int)


def _test(call: Call, kind_of: KindOf, negated: bool) -> Filter | None:
    name, operands = call.name, list(call.operands)
    if name in _COMPARISONS and isinstance(operands[0], list):
        name, operands = _COMPARISONS[name][1], operands[::-1]
    if not operands or not isinstance(operands[0], tuple):
        return None
    column, kind = col(".".join(operands[0])), kind_of(operands[0])
    if name == "null" and kind is not None:
        return ~column.is_null() if negated else column.is_null()
    # The libraries differ on where NaN stands.
    if len(operands) != 2 or not isinstance(operands[1], list) or (kind is float and negated):
        return None
    values = [value for value in operands[1] if value is not None]
    if kind is None or not all(_compares_alike(value, kind) for value in values):
        return None
    if name == "in":
        # To them, null is in a list that has it, and is not in any other.
        found = ~column.isin(values) if negated else column.isin(values)
        return found | column.is_null() if negated or None in operands[1] else found
    if name not in _COMPARISONS or len(values) != 1:
        return None
    compared: Filter = _COMPARISONS[name][0](column, values[0])
    return ~compared if negated else compared


def covering(node: object, kind_of: KindOf, negated: bool = False) -> Filter | None:
    """None keeps every row."""
    if isinstance(node, tuple):
        node = Call("==", [node, [True]])
    if not isinstance(node, Call):
        return None
    if node.name == "not":
        return covering(node.operands[0], kind_of, not negated)
    if node.name not in ("and", "or"):
        return _test(node, kind_of, negated)
    parts = [covering(operand, kind_of, negated) for operand in node.operands]
    known = [part for part in parts if part is not None]
    if (node.name == "and") != negated:
        return reduce(operator.and_, known) if known else None
    return reduce(operator.or_, known) if len(known) == len(parts) else None


# Polars

_POLARS_NAMES = {
    **{"Eq": "==", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="},
    **{"And": "and", "LogicalAnd": "and", "Or": "or", "LogicalOr": "or"},
    **{"Not": "not", "IsNull": "null"},
}


def _polars_values(form: Any) -> object:
    import polars as pl

    try:
        values = pl.select(pl.Expr.deserialize(io.StringIO(json.dumps(form)), format="json"))[:, 0]
    except pl.exceptions.PolarsError:  # JSON has no NaN or infinity.
        return _UNKNOWN
    if values.dtype == pl.List and len(values) == 1:
        values = values[0]
    if values is None or getattr(values.dtype, "time_unit", "") == "ns":
        return _UNKNOWN
    # Python has no dates outside the years 1 to 9999.
    if values.dtype in (pl.Date, pl.Datetime) and not values.dt.year().is_between(2, 9998).all():
        return _UNKNOWN
    return values.to_list()


def _polars_function(function: Any, operands: list[Any]) -> object:
    match function:
        case {"StructExpr": {"FieldByName": str(field)}} if isinstance(operands[0], tuple):
            return (*operands[0], field)
        case {"Boolean": "IsNotNull"}:
            return Call("not", [Call("null", operands)])
        case {"Boolean": {"IsIn": _}}:
            return Call("in", operands)
        case {"Boolean": {"IsBetween": {"closed": closed}}}:
            low = Call(">=" if closed in ("Both", "Left") else ">", operands[:2])
            high = Call("<=" if closed in ("Both", "Right") else "<", operands[::2])
            return Call("and", [low, high])
        case {"Boolean": str(name)}:
            return Call(_POLARS_NAMES.get(name, "?"), operands)
    return _UNKNOWN


def _polars_node(form: Any) -> object:
    match form:
        case {"Column": str(name)}:
            return (name,)
        case {"Literal": _}:
            return _polars_values(form)
        case {"BinaryExpr": {"left": left, "op": str(name), "right": right}}:
            return Call(_POLARS_NAMES.get(name, "?"), [_polars_node(left), _polars_node(right)])
        case {"Function": {"input": list(operands), "function": function}}:
            return _polars_function(function, [_polars_node(operand) for operand in operands])
    return _UNKNOWN


def of_polars(predicate: Any, schema: Any) -> Filter | None:
    import polars as pl

    def kind_of(path: Path) -> type | None:
        dtype = schema.get(path[0])
        for name in path[1:]:
            dtype = dtype.to_schema().get(name) if dtype == pl.Struct else None
        return None if dtype is None or dtype == pl.Float32 else _compared(dtype.to_python())

    try:
        form = json.loads(predicate.meta.serialize(format="json"))
    except pl.exceptions.PolarsError:  # It holds a function of the user's.
        return None
    return covering(_polars_node(form), kind_of)


def _compared(kind: type) -> type | None:
    return kind if kind in (bool, int, float, Decimal, str, bytes, date, datetime) else None


# pyarrow, through which DuckDB's filters come too

_ARROW_NAMES = {
    **{"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="},
    **{"greater": ">", "greater_equal": ">=", "invert": "not"},
    **{"and": "and", "and_kleene": "and", "or": "or", "or_kleene": "or"},
}


def _arrow_values(values: Any) -> object:
    if getattr(values.type, "unit", "") == "ns":
        try:
            import pyarrow as pa

            values = values.cast(pa.timestamp("us", getattr(values.type, "tz", None)))
        except (ValueError, NotImplementedError):
            return _UNKNOWN
    try:
        return values.to_pylist()
    except (OverflowError, ValueError):
        return _UNKNOWN


class ArrowExpression:
    """Reads the form in which pyarrow pickles an expression: a row of constants, whose metadata
    lists the calls and columns in prefix order."""

    def __init__(self, expression: Any, entries_of: Callable[[Any], list[list[str]]]) -> None:
        """Raises NotImplementedError if it names a column by position."""
        import pyarrow as pa

        self._constants = pa.ipc.open_file(expression.__reduce__()[1][0]).read_all()
        self._entries: Iterator[list[str]] = iter(entries_of(self._constants))
        self.columns: set[str] = set()
        self.root = self._node(*next(self._entries))

    def _node(self, kind: str, text: str) -> object:
        if kind == "literal":
            return _arrow_values(self._constants.column(int(text)))
        if kind == "call":
            return self._call(text)
        names = (
            [text] if kind == "field_ref" else [next(self._entries)[1] for _ in range(int(text))]
        )
        self.columns.add(names[0])
        return tuple(names)

    def _call(self, name: str) -> Call:
        operands, options = [], None
        while (entry := next(self._entries))[0] != "end":
            if entry[0] == "options":
                options = self._constants.column(int(entry[1]))[0]
            else:
                operands.append(self._node(*entry))
        if name == "is_in" and options is not None:
            return Call("in", [*operands, _arrow_values(options["value_set"].values)])
        if name == "is_null" and not (options is not None and options["nan_is_null"].as_py()):
            return Call("null", operands)
        if name == "is_valid":
            return Call("not", [Call("null", operands)])
        return Call(_ARROW_NAMES.get(name, "?"), operands)


def arrow_kinds(schema: Any) -> KindOf:
    import pyarrow as pa

    kinds = {
        pa.types.is_boolean: bool,
        pa.types.is_integer: int,
        pa.types.is_float64: float,
        pa.types.is_decimal: Decimal,
        pa.types.is_string: str,
        pa.types.is_binary: bytes,
        pa.types.is_date: date,
        pa.types.is_timestamp: datetime,
    }

    def kind_of(path: Path) -> type | None:
        found = pa.struct(schema)
        for name in path:
            if not pa.types.is_struct(found) or found.get_field_index(name) < 0:
                return None
            found = found.field(name).type
        return next((kind for fits, kind in kinds.items() if fits(found)), None)

    return kind_of
