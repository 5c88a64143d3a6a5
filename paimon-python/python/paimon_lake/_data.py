"""Other libraries' frames as Arrow streams, and the native module's results as PyArrow's.

Libraries are imported where they are needed, so that Polars' users do not wait for PyArrow.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from paimon_lake.errors import InvalidInputError

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from paimon_lake import _native


class ArrowStream(Protocol):
    """A frame, table, relation or reader that follows Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data: TypeAlias = "ArrowStream | pl.LazyFrame | Sequence[Mapping[str, Any]] | Mapping[str, Any]"
Types: TypeAlias = "Callable[[], Mapping[str, _native.Type]]"
"""Gives the types of a table's columns. It is called only for values that have none of their own."""
Consumer: TypeAlias = Callable[[ArrowStream], None]

_SIGNAL_SECONDS = 0.05


def is_a(value: object, library: str, name: str) -> bool:
    """`isinstance`, for a library that need not be installed."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def in_pieces(data: Any, types: Types = dict) -> tuple[ArrowStream, Callable[[Consumer], None]]:
    """The columns with no rows, and a function that passes on the rows, in order."""
    if is_a(data, "polars", "LazyFrame"):
        header = data.collect_schema().to_frame()
        return from_polars(header), lambda consume: _sink(data, consume)
    if _is_polars_without_objects(data):
        return from_polars(data.clear()), lambda consume: consume(from_polars(data))
    pieces = reader = _reader(data, types)
    if _is_rows(data):
        from paimon_lake._columns import with_own_keys

        pieces = with_own_keys(data, reader.read_all())

    def feed(consume: Consumer) -> None:
        for piece in pieces:
            consume(piece)

    return header_of(reader.schema), feed


def in_memory(data: Any, types: Types = dict) -> ArrowStream:
    """All rows, for work that may read them more than once."""
    if is_a(data, "polars", "LazyFrame"):
        data = data.collect()
    if _is_polars_without_objects(data):
        return from_polars(data)
    if _is_rows(data):
        for name in {name for row in data for name in row.keys() ^ data[0].keys()}:
            raise InvalidInputError(f"some rows lack `{name}`; give it as None where it is null")
    rows: ArrowStream = _reader(data, types).read_all()
    return rows


def header_of(schema: Any) -> ArrowStream:
    import pyarrow as pa

    header: ArrowStream = pa.Table.from_batches([], pa.schema(schema))
    return header


def schema_of(rows: ArrowStream) -> pa.Schema:
    import pyarrow as pa

    return pa.RecordBatchReader.from_stream(rows).schema


def to_table(rows: _native.Batches) -> pa.Table:
    import pyarrow as pa

    return pa.RecordBatchReader.from_stream(rows).read_all()


def to_batches(chunks: Iterator[_native.Batches]) -> Iterator[pa.RecordBatch]:
    import pyarrow as pa

    for chunk in chunks:
        yield from pa.RecordBatchReader.from_stream(chunk)


def to_reader(reader: _native.Reader) -> pa.RecordBatchReader:
    import pyarrow as pa

    return pa.RecordBatchReader.from_batches(schema_of(reader.header()), to_batches(reader))


def _is_rows(data: Any) -> bool:
    return isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data)


def _is_polars_without_objects(data: Any) -> bool:
    return is_a(data, "polars", "DataFrame") and not any(t.is_object() for t in data.dtypes)


def _reader(data: Any, types: Types) -> pa.RecordBatchReader:
    import pyarrow as pa

    from paimon_lake import _columns

    if is_a(data, "pandas", "DataFrame"):
        data = _columns.of_pandas(data, types)
    elif is_a(data, "polars", "DataFrame"):
        data = _columns.of_columns([(column.name, column) for column in data], types)
    elif isinstance(data, Mapping):
        data = _columns.of_columns(list(data.items()), types)
    elif _is_rows(data):
        data = _columns.of_rows(data, types)
    # Through the C interface, an exception of the reader's source would arrive as text.
    if isinstance(data, pa.RecordBatchReader):
        return data
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "expected a Polars, pandas or PyArrow frame, a list of dicts, a dict of columns, or "
            f"anything with `__arrow_c_stream__`, not {type(data).__name__}"
        )
    return pa.RecordBatchReader.from_stream(data)


def from_polars(frame: pl.DataFrame) -> ArrowStream:
    import polars as pl

    def leaves(dtype: Any) -> list[Any]:
        if isinstance(dtype, pl.Struct):
            return [leaf for field in dtype.fields for leaf in leaves(field.dtype)]
        return leaves(dtype.inner) if isinstance(dtype, (pl.List, pl.Array)) else [dtype]

    # Arrow has no such integers, and an object would arrive as its address.
    widest = (pl.Int128, pl.UInt128)
    for name in [name for name, dtype in frame.schema.items() if dtype in widest]:
        try:
            frame = frame.with_columns(frame[name].cast(pl.Decimal(38, 0)))
        except pl.exceptions.PolarsError as error:
            raise InvalidInputError(f"column `{name}`: a value has more than 38 digits") from error
    kinds = [(name, leaf) for name, dtype in frame.schema.items() for leaf in leaves(dtype)]
    for name, kind in kinds:
        if kind in (*widest, pl.Object):
            raise InvalidInputError(f"column `{name}`: Paimon has no type for {kind}")
    # Polars' own export gives a column of nulls a buffer, which the C interface forbids.
    rows: ArrowStream = frame.to_arrow() if any(kind == pl.Null for _, kind in kinds) else frame
    return rows


def _sink(frame: pl.LazyFrame, consume: Consumer) -> None:
    failures: list[BaseException] = []
    done = threading.Event()

    def take(rows: pl.DataFrame) -> bool:
        """True stops the query. Polars would turn an exception into one of its own."""
        try:
            if not failures:
                consume(from_polars(rows))
        except Exception as failure:  # noqa: BLE001
            failures.append(failure)
        return bool(failures)

    def run() -> None:
        try:
            frame.sink_batches(take, maintain_order=True, lazy=False, engine="streaming")
        except BaseException as failure:  # noqa: BLE001
            failures.append(failure)
        done.set()

    # A thread that waits inside Polars does not see Ctrl-C.
    threading.Thread(target=run, daemon=True).start()
    try:
        while not done.wait(_SIGNAL_SECONDS):
            pass
    except BaseException as interruption:
        failures.append(interruption)
        raise
    if failures:
        raise failures[0]
