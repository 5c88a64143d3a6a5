"""What can be done with a path alone."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

from paimon_lake import _data, _native
from paimon_lake._arguments import (
    Location,
    Names,
    Options,
    Timestamp,
    absolute,
    name_list,
    option_texts,
)
from paimon_lake._table import Table, run_sql
from paimon_lake.errors import InvalidInputError, NotFoundError, StorageError

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

    from paimon_lake._data import Data


@dataclass(frozen=True)
class Commit:
    """What a write did."""

    snapshot_id: int | None
    """The snapshot that holds the rows; `None` if there was nothing to commit."""
    rows: int
    """The number of rows that were given."""


def write_paimon(
    path: Location | Table,
    data: Data,
    *,
    primary_key: Names | None = None,
    partition_by: Names | None = None,
    options: Options | None = None,
    mode: Literal["append", "overwrite"] = "append",
    allow_missing_columns: bool = False,
    write_options: Options | None = None,
    storage_options: Options | None = None,
) -> Commit:
    """Writes rows in one commit, and creates the table if it is missing.

    Args:
        path: The table's folder or URL, or a `Table`.
        data: Anything that exports an Arrow stream, a Polars `LazyFrame`, a list of dicts or a
            dict of columns. Columns match by name.
        primary_key: A new table's key. An existing table must have it.
        partition_by: A new table's partition columns. An existing table must have them.
        options: A new table's options. An existing table must have them.
        mode: `append` inserts, or upserts where there is a key. `overwrite` replaces the
            partitions that `data` has rows for, or the whole of an unpartitioned table.
        allow_missing_columns: Lets an upsert lack columns although it erases their stored values.
        write_options: Table options for this write alone.
        storage_options: How to reach a URL, such as `s3.endpoint`.
    """
    if isinstance(path, Table):
        address = _as_table(path, storage_options)._open().address()
    else:
        address = _native.Address(absolute(path), option_texts(storage_options))

    @cache
    def types() -> dict[str, _native.Type]:
        with suppress(NotFoundError):
            return dict(address.open().with_options(option_texts(write_options)).columns)
        return {}

    header, feed = _data.in_pieces(data.to_batches() if isinstance(data, Table) else data, types)
    write = _native.Write(
        address,
        header,
        mode,
        name_list(primary_key),
        name_list(partition_by),
        option_texts(options),
        option_texts(write_options),
        allow_missing_columns,
    )
    try:
        feed(write.write)
    except BaseException:
        # Files that cannot be deleted are orphans; the cause matters more.
        with suppress(StorageError):
            write.abort()
        raise
    return Commit(*write.commit())


def sink_paimon(
    lazy_frame: pl.LazyFrame,
    path: Location | Table,
    *,
    primary_key: Names | None = None,
    partition_by: Names | None = None,
    options: Options | None = None,
    mode: Literal["append", "overwrite"] = "append",
    allow_missing_columns: bool = False,
    write_options: Options | None = None,
    storage_options: Options | None = None,
) -> Commit:
    """Runs a query on Polars' streaming engine and writes its rows, as `write_paimon` does.

    The rows need not fit in memory. If the query fails, nothing is committed.
    """
    if not _data.is_a(lazy_frame, "polars", "LazyFrame"):
        raise TypeError(f"expected a polars.LazyFrame first, not {type(lazy_frame).__name__}")
    return write_paimon(
        path,
        lazy_frame,
        primary_key=primary_key,
        partition_by=partition_by,
        options=options,
        mode=mode,
        allow_missing_columns=allow_missing_columns,
        write_options=write_options,
        storage_options=storage_options,
    )


def scan_paimon(
    path: Location | Table,
    *,
    snapshot: int | None = None,
    tag: str | None = None,
    timestamp: Timestamp | None = None,
    branch: str | None = None,
    options: Options | None = None,
    storage_options: Options | None = None,
) -> pl.LazyFrame:
    """A table as a Polars `LazyFrame`, with projection, predicate and limit pushdown.

    This call fixes the columns. Each `collect` reads the snapshot that is the newest then, unless
    one of `snapshot`, `tag` and `timestamp` names another, as for `Table.at`. `options` are table
    options for this scan alone.
    """
    from paimon_lake._polars_scan import lazy_frame

    table = _as_table(path, storage_options)
    table = table.at(snapshot=snapshot, tag=tag, timestamp=timestamp, branch=branch)
    return lazy_frame(table.with_options(options) if options else table)


def sql(query: str, tables: Mapping[str, Data | Table | Location] = {}) -> pa.Table:
    """Runs statements as the `paimon` command does, and returns the last one's rows.

    `tables` gives names to Paimon tables and their paths, which statements can also change, and to
    frames. A statement that writes returns its number of rows as `count`.
    """
    return run_sql(query, None, tables)


def _as_table(path: Location | Table, storage_options: Options | None) -> Table:
    if not isinstance(path, Table):
        return Table(path, storage_options=storage_options)
    if storage_options:
        raise InvalidInputError(
            f"table {path.name} is already open, so `storage_options` would have no effect"
        )
    return path
