"""Other libraries' frames as Arrow streams, and the native module's results as PyArrow's.

Libraries are imported where they are needed, so that Polars' users do not wait for PyArrow.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from paimon_lake.errors import InvalidInputError

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from paimon_lake import _native


class ArrowStream(Protocol):
    """A frame, table, relation or reader that follows Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data: TypeAlias = "ArrowStream | pl.LazyFrame"
Consumer: TypeAlias = Callable[[ArrowStream], None]

_SIGNAL_SECONDS = 0.05


def is_a(value: object, library: str, name: str) -> bool:
    """`isinstance`, for a library that need not be installed."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def in_pieces(data: Any) -> tuple[ArrowStream, Callable[[Consumer], None]]:
    """The columns with no rows, and a function that passes on the rows, in order."""
    if is_a(data, "polars", "LazyFrame"):
        header = data.collect_schema().to_frame()
        return _from_polars(header), lambda consume: _sink(data, consume)
    if is_a(data, "polars", "DataFrame"):
        return _from_polars(data.clear()), lambda consume: consume(_from_polars(data))
    reader = _reader(data)

    def feed(consume: Consumer) -> None:
        for batch in reader:
            consume(batch)

    return header_of(reader.schema), feed


def in_memory(data: Any) -> ArrowStream:
    """All rows, for work that may read them more than once."""
    if is_a(data, "polars", "LazyFrame"):
        data = data.collect()
    if is_a(data, "polars", "DataFrame"):
        return _from_polars(data)
    rows: ArrowStream = _reader(data).read_all()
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


def _reader(data: Any) -> pa.RecordBatchReader:
    import pyarrow as pa

    if is_a(data, "pandas", "DataFrame"):
        # pandas' own export adds a column for an unnamed index, and leaves out a named range.
        named = [name for name in data.index.names if name is not None and name not in data.columns]
        data = pa.Table.from_pandas(
            data.reset_index(named) if named else data, preserve_index=False
        )
    # Through the C interface, an exception of the reader's source would arrive as text.
    if isinstance(data, pa.RecordBatchReader):
        return data
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "expected a Polars, pandas or PyArrow frame, or anything else with "
            f"`__arrow_c_stream__`, not {type(data).__name__}"
        )
    return pa.RecordBatchReader.from_stream(data)


def _from_polars(frame: pl.DataFrame) -> ArrowStream:
    import polars as pl

    def leaves(dtype: Any) -> list[Any]:
        if isinstance(dtype, pl.Struct):
            return [leaf for field in dtype.fields for leaf in leaves(field.dtype)]
        return leaves(dtype.inner) if isinstance(dtype, (pl.List, pl.Array)) else [dtype]

    kinds = [(name, leaf) for name, dtype in frame.schema.items() for leaf in leaves(dtype)]
    for name, kind in kinds:
        # Arrow has no such integers, and an object would arrive as its address.
        if kind in (pl.Int128, pl.UInt128, pl.Object):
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
                consume(_from_polars(rows))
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
