"""Plain Python values as Arrow arrays.

PyArrow guesses one type from the first values, and then cuts the others to it or fails. Here the
column's type says what a dict or a tuple stands for, and core judges each kind of value by itself.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from itertools import accumulate, chain
from typing import Any
from uuid import UUID

import pyarrow as pa

from paimon_lake._data import is_a, to_table
from paimon_lake._native import Type
from paimon_lake.errors import InvalidInputError

_SIMPLE = {bool, int, str, bytes, date}
_LONGS = range(-(2**63), 2**63)
# PyArrow cannot reorder views.
_TAKEABLE = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Says whose values could not be converted."""
    try:
        yield
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise InvalidInputError(f"{subject}: {error}") from error


def to_array(values: Sequence[Any], target: Type | None, *, from_pandas: bool = False) -> pa.Array:
    """`target` is the type of the column, if that exists. To pandas, any NaN is a missing value."""
    shape = target.shape if target else None
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 and kinds <= _SIMPLE and (int not in kinds or _are_longs(values)):
        return pa.array(values)
    keeps_nan = not from_pandas and holds_nan(target)
    if kinds == {float}:
        return pa.array(values, from_pandas=not keeps_nan)
    plain = [_plain(value, shape, keeps_nan) for value in values]
    present = [value for value in plain if value is not None]
    if not present:
        return pa.nulls(len(plain))
    parts = dict(target.parts) if target else {}
    if shape in (None, "array") and all(map(_is_list, present)):
        return _arrays(plain, parts.get("element"), from_pandas)
    if all(_is_list(value) or isinstance(value, Mapping) for value in present):
        if shape == "map":
            return _maps(plain, parts, from_pandas)
        if shape in (None, "row"):
            return _rows(plain, parts, from_pandas)
    return _leaves(plain, target)


def holds_nan(target: Type | None) -> bool:
    """For any other column, NaN can only stand for a missing value."""
    return target is None or target.shape == "float"


def converted(values: pa.Array, target: Type) -> pa.Array:
    """In the column's own type. A value that would change is an error."""
    return to_table(target.convert(pa.table({"values": values}))).column(0).combine_chunks()


def _are_longs(values: Sequence[int | None]) -> bool:
    return all(extreme(filter(None, values), default=0) in _LONGS for extreme in (min, max))


def _is_list(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def _plain(value: Any, shape: str | None, keeps_nan: bool) -> Any:
    if isinstance(value, Enum):
        value = value.value
    elif isinstance(value, pa.Scalar):
        value = value.as_py()
    elif is_a(value, "numpy", "datetime64") and not value.dtype.name.endswith("s]"):
        # Arrow has no unit between days and seconds.
        value = value.item()
    match value:
        case None | bool() | str() | bytes():
            return value
        case int():
            return value if int(value) in _LONGS else Decimal(value)
        case bytearray() | memoryview():
            return bytes(value)
        case UUID() if shape is not None:
            return value.bytes if shape == "bytes" else str(value)
        case time() if value.tzinfo is not None:
            raise InvalidInputError(f"Paimon has no type for a time with a zone, such as {value}")
        case tuple() if shape == "row" and hasattr(value, "_asdict"):
            return value._asdict()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, float | Decimal) or is_a(value, "numpy", "floating"):
        return value if keeps_nan or value == value else None  # noqa: PLR0124
    return None if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant") else value


def _lists(lists: Sequence[Collection[Any] | None], elements: pa.Array) -> pa.Array:
    ends = accumulate((0 if each is None else len(each) for each in lists), initial=0)
    return pa.ListArray.from_arrays(pa.array(ends, pa.int32()), elements, mask=_missing(lists))


def _missing(values: Sequence[Any]) -> pa.Array:
    return pa.array([value is None for value in values], pa.bool_())


def _arrays(values: list[Any], element: Type | None, from_pandas: bool) -> pa.Array:
    present = [value for value in values if value is not None]
    # Not a masked array, whose mask PyArrow would pass over.
    if all(type(value).__name__ == "ndarray" and value.ndim == 1 for value in present):
        dtypes = {value.dtype for value in present}
        # Embeddings need not be taken apart.
        if len(dtypes) == 1 and dtypes.pop().kind in "biuf":
            return pa.array(values, from_pandas=from_pandas)
    elements = list(chain.from_iterable(present))
    return _lists(values, to_array(elements, element, from_pandas=from_pandas))


def _maps(values: list[Any], sides: dict[str, Type], from_pandas: bool) -> pa.Array:
    pairs = [value.items() if isinstance(value, Mapping) else value for value in values]
    entries = list(chain.from_iterable(each for each in pairs if each is not None))
    return _lists(pairs, _rows(entries, sides, from_pandas))


def _rows(values: list[Any], fields: dict[str, Type], from_pandas: bool) -> pa.Array:
    def named(value: Any) -> Mapping[Any, Any]:
        if value is None or isinstance(value, Mapping):
            return value or {}
        if not isinstance(value, tuple | list) or len(value) != len(fields):
            raise InvalidInputError(f"{value!r} is not a ({', '.join(fields)})")
        return dict(zip(fields, value, strict=True))

    rows = [named(value) for value in values]
    names = list(dict.fromkeys(chain.from_iterable(rows))) or list(fields)
    in_any_case = {name.lower(): field for name, field in fields.items()}
    children = []
    for name in names:
        with naming(f"field `{name}`"):
            field = fields.get(name) or in_any_case.get(str(name).lower())
            children.append(to_array([r.get(name) for r in rows], field, from_pandas=from_pandas))
    return pa.StructArray.from_arrays(children, names, mask=_missing(values))


def _leaves(values: list[Any], target: Type | None) -> pa.Array:
    """Values of one kind lose nothing to the type that PyArrow gives them."""
    kinds: dict[object, list[int]] = defaultdict(list)
    for row, value in enumerate(values):
        if isinstance(value, datetime):
            kinds[value.utcoffset(), bool(getattr(value, "nanosecond", 0))].append(row)
        elif value is not None:
            kinds[type(value), str(getattr(value, "dtype", ""))].append(row)
    if len(kinds) == 1:
        return _alike(values)
    common = target or Type(pa.table({"values": pa.array(values)}))
    arrays = [converted(_alike([values[row] for row in rows]), common) for rows in kinds.values()]
    places = {row: place for place, row in enumerate(chain.from_iterable(kinds.values()))}
    joined = pa.concat_arrays(arrays)
    order = pa.array(map(places.get, range(len(values))), pa.int64())
    return joined.cast(_TAKEABLE.get(joined.type, joined.type)).take(order)


def _alike(values: list[Any]) -> pa.Array:
    array = pa.array(values)
    has_nanoseconds = getattr(next(v for v in values if v is not None), "nanosecond", 0)
    return pa.array(values, pa.timestamp("ns", array.type.tz)) if has_nanoseconds else array
