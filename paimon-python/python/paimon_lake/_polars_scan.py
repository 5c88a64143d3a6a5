"""The source that Polars calls when a frame is collected."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
from polars.io.plugins import register_io_source

from paimon_lake._polars_filter import translate
from paimon_lake._table import Table
from paimon_lake.errors import ConflictError


def lazy_frame(table: Table) -> pl.LazyFrame:
    native = table._open()
    schema = pl.DataFrame(native.header()).schema
    return register_io_source(
        _Source(table, schema),
        schema=schema,
        is_pure=True,
        explain_name="PAIMON",
        explain_detail=native.name,
    )


@dataclass
class _Source:
    table: Table
    schema: pl.Schema

    def __call__(
        self,
        columns: list[str] | None,
        predicate: pl.Expr | None,
        limit: int | None,
        _batch_size: int | None,
    ) -> Iterator[pl.DataFrame]:
        columns = self.schema.names() if columns is None else columns
        pushed, is_whole = None, predicate is None
        # Polars means its row limit to come before its predicate; core's comes after.
        if predicate is not None and limit is None:
            pushed, is_whole = translate(predicate, self.schema)
        table = self.table._open()
        reader = table.scan(columns, pushed, limit)
        for name, found in pl.DataFrame(reader.header()).schema.items():
            if found != self.schema[name]:
                raise ConflictError(
                    f"table {table.name}: column `{name}` changed its type after `scan_paimon` "
                    "was called; call it again"
                )
        for chunk in reader:
            rows = pl.DataFrame(chunk)
            yield rows if is_whole or predicate is None else rows.filter(predicate)
