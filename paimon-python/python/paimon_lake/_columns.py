"""Frames that hold Python's own objects, and plain lists and dicts, as PyArrow tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import Any

import pyarrow as pa

from paimon_lake._data import Types, from_polars, is_a
from paimon_lake._values import holds_nan, naming, to_array
from paimon_lake.errors import InvalidInputError

_UNMIXED = ("string", "bytes", "boolean")


def of_pandas(frame: Any, types: Types) -> pa.Table:
    # pandas' own export adds a column for an unnamed index, and leaves out a named range.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return of_columns(list((frame.reset_index(named) if named else frame).items()), types)


def of_columns(columns: Sequence[tuple[Any, Any]], types: Types) -> pa.Table:
    for name, values in columns:
        if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__"):
            raise TypeError(
                f"column `{name}` must be a list of values, not {type(values).__name__}; "
                "give a single row as `[row]`"
            )
    arrays = []
    for name, values in columns:
        with naming(f"column `{name}`"):
            if len(values) != len(columns[0][1]):
                raise InvalidInputError(f"its length is not that of `{columns[0][0]}`")
            arrays.append(_column(values, str(name), types))
    return pa.table(arrays, [str(name) for name, _ in columns])


def of_rows(rows: Sequence[Mapping[str, Any]], types: Types) -> pa.Table:
    """Null where a row lacks a key."""
    names = dict.fromkeys(chain.from_iterable(rows))
    return of_columns([(name, [row.get(name) for row in rows]) for name in names], types)


def with_own_keys(rows: Sequence[Mapping[str, Any]], table: pa.Table) -> Iterator[pa.Table]:
    """The `table` of these rows in stretches, each with only the columns that its rows have."""
    start = 0
    for names, stretch in groupby(rows, key=frozenset):
        length = len(list(stretch))
        yield table.slice(start, length).select([str(name) for name in names])
        start += length


def _column(values: Any, name: str, types: Types) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if is_a(values, "pandas", "Series"):
        return _pandas_column(values, name, types)
    if is_a(values, "polars", "Series") and not values.dtype.is_object():
        return pa.table(from_polars(values.to_frame(name))).column(0)
    target = types().get(name)
    if is_a(values, "numpy", "ndarray") and values.ndim == 1 and values.dtype.kind in "biuf":
        return pa.array(values, from_pandas=not holds_nan(target))
    return to_array(list(values), target)


def _pandas_column(values: Any, name: str, types: Types) -> pa.Array | pa.ChunkedArray:
    import pandas as pd

    if isinstance(values.dtype, pd.PeriodDtype):
        # It would arrive as its ordinal number.
        raise InvalidInputError("Paimon has no type for periods; use `.dt.to_timestamp()`")
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if pd.api.types.is_object_dtype(values) and pd.api.types.infer_dtype(values) not in _UNMIXED:
        return to_array(values.tolist(), types().get(name), from_pandas=True)
    return pa.array(values, from_pandas=True)
