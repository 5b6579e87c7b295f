"""Filters from columns and Python's values, in the form that src/expr/filter_json.cc reads."""

from array import array
from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NoReturn
from uuid import UUID

from parka._session import library_of

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _timestamp(value: date) -> dict[str, int]:
    if not isinstance(value, datetime):
        value = datetime.combine(value, time())
    # Not pandas' own subtraction, which overflows.
    plain = datetime.combine(value.date(), value.time(), UTC)
    since = plain - _EPOCH
    if offset := value.utcoffset():
        since -= offset
    nanos = since.microseconds * 1000 + getattr(value, "nanosecond", 0)
    return {"seconds": since.days * 86_400 + since.seconds, "nanos": nanos}


def _shortest_single(value: float) -> float:
    """The double with the fewest digits that is the same 32-bit float."""
    roundings = (float(f"{value:.{digits}e}") for digits in range(9))
    return next((r for r in roundings if array("f", [r])[0] == value), value)


def _numpy_timestamp(value: Any) -> dict[str, int]:
    seconds = value.astype("datetime64[s]")
    nanos = (value - seconds).astype("timedelta64[ns]")
    return {"seconds": int(seconds.astype("int64")), "nanos": int(nanos.astype("int64"))}


def _operand(value: Any) -> object:
    if value is None or type(value).__name__ == "NAType":
        return None
    if isinstance(value, bool):
        return value
    if isinstance(value, Column):
        return {"column": value.name.split(".")}
    if isinstance(value, str):
        return _operand(value.encode())
    if isinstance(value, bytes | bytearray):
        return {"bytes": value.hex().upper()}
    if isinstance(value, UUID):
        return _operand(str(value))
    if isinstance(value, date):
        # pandas' NaT is a date that differs from itself.
        return _timestamp(value) if value == value else None
    if isinstance(value, time) and value.tzinfo is None:
        seconds = (value.hour * 60 + value.minute) * 60 + value.second
        return {"time": seconds * 10**9 + value.microsecond * 1000}
    if hasattr(value, "as_py"):
        is_single = value.is_valid and value.type == "float32"
        return _operand(_shortest_single(value.as_py()) if is_single else value.as_py())
    # NumPy's booleans are no numbers, and its durations pass for integers.
    numpy_kind = getattr(getattr(value, "dtype", None), "kind", "")
    if numpy_kind == "M" and value.ndim == 0:
        return _numpy_timestamp(value) if value == value else None
    if numpy_kind == "b" and value.ndim == 0:
        return bool(value)
    if isinstance(value, Decimal) or (numpy_kind == "f" and value.ndim == 0):
        return {"number": str(value)}
    if isinstance(value, Real) and numpy_kind != "m":
        return {"number": str(int(value) if isinstance(value, Integral) else float(value))}
    hint = "; for several values use isin" if isinstance(value, Iterable) else ""
    if isinstance(value, time):
        hint = ", since Hudi's times have no zone"
    raise TypeError(f"a filter cannot compare with the {type(value).__name__} {value!r:.60}{hint}")


class Filter:
    """A condition on rows, for `where`. It comes from `col`, and combines with &, | and ~."""

    def __init__(self, kind: str, *parts: Any) -> None:
        self._form = (kind, *parts)

    def _joined(self, kind: str, other: object) -> "Filter":
        if not isinstance(other, Filter):
            raise TypeError(
                f"a filter cannot be joined with {other!r}; "
                'put each comparison in parentheses, as in (col("a") > 1) & (col("b") < 2)'
            )
        # A long chain stays shallow.
        a, b = (f._form[1:] if f._form[0] == kind else (f._form,) for f in (self, other))
        return Filter(kind, *a, *b)

    def __and__(self, other: "Filter") -> "Filter":
        return self._joined("and", other)

    def __or__(self, other: "Filter") -> "Filter":
        return self._joined("or", other)

    def __invert__(self) -> "Filter":
        return Filter("not", self._form)

    def __bool__(self) -> NoReturn:
        raise TypeError("join filters with &, | and ~, not with and, or, not or a < b < c")

    def __repr__(self) -> str:
        return f"Filter{self._form!r}"


class Column:
    """What `col` gives. Comparing it with a value or another column makes a Filter."""

    # NumPy's and pandas' values then leave `value < column` to the column.
    __array_ufunc__ = None

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a column is named by a string, not as {name!r}")
        self.name = name

    def _test(self, kind: str, *values: object) -> Filter:
        try:
            return Filter(kind, *map(_operand, (self, *values)))
        except TypeError as error:
            raise TypeError(f"column {self.name}: {error}") from None

    def __eq__(self, value: object) -> Filter:  # type: ignore[override]
        return self._test("in", value)

    def __ne__(self, value: object) -> Filter:  # type: ignore[override]
        return ~self._test("in", value)

    def __lt__(self, value: object) -> Filter:
        return self._test("less", value)

    def __ge__(self, value: object) -> Filter:
        return ~self._test("less", value)

    def __gt__(self, value: object) -> Filter:
        return self._test("greater", value)

    def __le__(self, value: object) -> Filter:
        return ~self._test("greater", value)

    def isin(self, values: Iterable[object]) -> Filter:
        """With no values, it keeps no row. A pandas object's NaN is null, as in a write."""
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise TypeError(f"column {self.name}: isin takes a list of values, not {values!r}")
        listed = list(values)
        # Among text or dates too, NaN is how a frame spells null.
        if library_of(values) == "pandas" or any(isinstance(v, str | bytes | date) for v in listed):
            listed = [None if isinstance(v, float) and v != v else v for v in listed]
        return self._test("in", *listed)

    def between(self, low: object, high: object) -> Filter:
        """Both ends count."""
        return (self >= low) & (self <= high)

    def like(self, pattern: str, escape: str | None = None) -> Filter:
        """In the pattern, % is any text and _ any character."""
        if not isinstance(pattern, str) or (escape is not None and len(escape.encode()) != 1):
            raise TypeError("like takes a string, and as its escape one ASCII character")
        return self._test("like", pattern, *(escape or ""))

    def is_null(self) -> Filter:
        return self._test("is_null")

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} is no condition; compare it, as in {self!r} == True")

    def __repr__(self) -> str:
        return f"col({self.name!r})"


def col(name: str) -> Column:
    """A column in any letter case, or as in "address.city", a field of a struct."""
    return Column(name)


def where_field(where: str | Filter | None) -> object:
    """`where` as a request holds it."""
    if isinstance(where, Filter):
        return where._form
    if where is None or isinstance(where, str):
        return where
    raise TypeError('where must be text, such as "fare > 10", or a filter: parka.col("fare") > 10')
