"""The source that Polars calls when a frame is collected."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import polars as pl
from polars.io.plugins import register_io_source

from paimon_lake import _native
from paimon_lake._polars_filter import translate
from paimon_lake._table import Table
from paimon_lake.errors import ConflictError

# Polars numbers the rows of a frame with 32 bits.
_COUNTED_ROWS = 1 << 30


def lazy_frame(table: Table) -> pl.LazyFrame:
    native = table._open()
    schema = pl.DataFrame(native.header()).schema
    return pl.LazyFrame(schema=schema).pipe_with_schema(_Planner(table, native.name, schema))


class _Planning(threading.local):
    """The query that a thread planned last.

    Polars tells a source nothing of its query. But each `collect` plans all scans on one thread
    before it runs any, so those that are planned before the next read share their pins.
    """

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self.pins = _native.Pins()
        # Polars reads equal subplans once, and tells sources by their identity.
        self.frames: WeakKeyDictionary[_Planner, pl.LazyFrame] = WeakKeyDictionary()


_planning = _Planning()


@dataclass(eq=False)
class _Planner:
    table: Table
    name: str
    schema: pl.Schema

    def __call__(self, *_placeholder: object) -> pl.LazyFrame:
        # A plan that was made for its schema is kept, and may run at any later time.
        if any(call.f_code.co_name == "collect_schema" for call, _ in traceback.walk_stack(None)):
            return self.frame(None)
        if _planning.pins.is_used:
            _planning.renew()
        if self not in _planning.frames:
            _planning.frames[self] = self.frame(_planning.pins)
        return _planning.frames[self]

    def frame(self, pins: _native.Pins | None) -> pl.LazyFrame:
        blank = "_" * (1 + max(map(len, self.schema), default=0))
        source = register_io_source(
            _Source(self.table, self.schema, blank, pins),
            schema={blank: pl.Null(), **self.schema},
            is_pure=True,
            explain_name="PAIMON",
            explain_detail=self.name,
        )
        return source.drop(blank)


@dataclass
class _Source:
    table: Table
    schema: pl.Schema
    # To count rows, Polars asks for the first column. This one is first, and costs nothing.
    blank: str
    pins: _native.Pins | None

    def __call__(
        self,
        columns: list[str] | None,
        predicate: pl.Expr | None,
        limit: int | None,
        _batch_size: int | None,
    ) -> Iterator[pl.DataFrame]:
        wanted = [self.blank, *self.schema] if columns is None else columns
        pushed, is_whole = None, predicate is None
        # Polars means its row limit to come before its predicate; core's comes after.
        if predicate is not None and limit is None:
            pushed, is_whole = translate(predicate, self.schema)
        table = self.table._open(self.pins)
        if wanted == [self.blank] and is_whole:
            count = table.count(pushed, limit)
            for start in range(0, count, _COUNTED_ROWS):
                yield self.blanks(min(count - start, _COUNTED_ROWS)).to_frame()
            return
        reader = table.scan([name for name in wanted if name != self.blank], pushed, limit)
        for name, found in pl.DataFrame(reader.header()).schema.items():
            if found != self.schema[name]:
                raise ConflictError(
                    f"table {table.name}: column `{name}` changed its type after `scan_paimon` "
                    "was called; call it again"
                )
        for chunk in reader:
            rows = pl.DataFrame(chunk)
            if self.blank in wanted:
                rows.insert_column(wanted.index(self.blank), self.blanks(rows.height))
            yield rows if is_whole or predicate is None else rows.filter(predicate)

    def blanks(self, rows: int) -> pl.Series:
        return pl.repeat(None, rows, dtype=pl.Null, eager=True).alias(self.blank)
