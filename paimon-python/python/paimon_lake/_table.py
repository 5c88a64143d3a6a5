"""`Table`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from paimon_lake import _data, _native
from paimon_lake._arguments import (
    Argument,
    Location,
    Names,
    Options,
    Timestamp,
    absolute,
    epoch_millis,
    name_list,
    option_texts,
    procedure_arguments,
    quoted,
)
from paimon_lake._handle import PerProcess
from paimon_lake._merge import Merge
from paimon_lake.errors import InvalidInputError, NotFoundError, UnsupportedError

if TYPE_CHECKING:
    import pyarrow as pa

    from paimon_lake._data import Data

_DISCOVERY_INTERVAL = "continuous.discovery-interval"


class Table:
    """A Paimon table, from a path or from `Catalog.table`.

    Each call sees the newest columns and rows, unless the handle names a version. A table can be
    shared by threads, pickled, read as an Arrow stream, and registered in DataFusion.
    """

    def __init__(
        self,
        path: Location,
        *,
        snapshot: int | None = None,
        tag: str | None = None,
        timestamp: Timestamp | None = None,
        branch: str | None = None,
        storage_options: Options | None = None,
    ) -> None:
        """Opens the table in a folder or at a URL. `Table.at` describes the versions.

        `storage_options` has Java Paimon's keys, such as `s3.endpoint`.
        """
        self._base = PerProcess(partial(_open_path, absolute(path), option_texts(storage_options)))
        self._views: tuple[Callable[[_native.Table], _native.Table], ...] = ()
        self._views = self.at(snapshot=snapshot, tag=tag, timestamp=timestamp, branch=branch)._views

    @property
    def name(self) -> str:
        """`database.table`, or the location of a table that was opened without a catalog."""
        return self._open().name

    @property
    def schema(self) -> pa.Schema:
        """The columns, with the Arrow types in which they are read."""
        return _data.schema_of(self._open().header())

    @property
    def column_types(self) -> dict[str, str]:
        """Each column's Paimon type, as SQL spells it."""
        return dict(self._open().column_types)

    @property
    def primary_key(self) -> list[str]:
        """The columns of the primary key; none for an append table."""
        return self._open().primary_key

    @property
    def partition_by(self) -> list[str]:
        """The partition columns."""
        return self._open().partition_by

    @property
    def options(self) -> dict[str, str]:
        """The table options that are set. Keys, passwords and tokens show as `******`."""
        return self._open().options

    def at(
        self,
        *,
        snapshot: int | None = None,
        tag: str | None = None,
        timestamp: Timestamp | None = None,
        branch: str | None = None,
    ) -> Table:
        """The table on a branch, as of one of a snapshot, a tag and a time, or both.

        A time is local unless it has a zone; an integer is milliseconds since 1970.
        """
        return self._view("at", snapshot, tag, epoch_millis(timestamp), branch)

    def with_options(self, options: Options) -> Table:
        """The table with options that hold for this handle alone."""
        return self._view("with_options", option_texts(options))

    def system_table(self, name: str) -> Table:
        """A system table such as `files`, `tags` or `audit_log`."""
        return self._view("system_table", name.removeprefix("$"))

    def changes_between(self, start: int | str, end: int | str | None = None) -> Table:
        """The changes after one snapshot or tag and up to another, each with its `rowkind`."""
        return self._view("changes_between", start, end)

    def history(self) -> list[dict[str, Any]]:
        """The snapshots that have not expired, newest first, as rows of `$snapshots`."""
        snapshots = self.system_table("snapshots").to_arrow().to_pylist()
        return sorted(snapshots, key=lambda snapshot: snapshot["snapshot_id"], reverse=True)

    def to_arrow(
        self, columns: Names | None = None, *, where: str | None = None, limit: int | None = None
    ) -> pa.Table:
        """Reads the rows into memory. `where` is a condition in SQL."""
        return self.to_batches(columns, where=where, limit=limit).read_all()

    def to_batches(
        self, columns: Names | None = None, *, where: str | None = None, limit: int | None = None
    ) -> pa.RecordBatchReader:
        """As `to_arrow`, but only a few batches are in memory at a time."""
        names = None if columns is None else name_list(columns)
        if limit is not None and limit < 0:
            raise InvalidInputError(f"`limit` cannot be {limit}")
        if where is None:
            return _data.to_reader(self._open().scan(names, None, limit))
        selected = "*" if names is None else ", ".join(map(quoted, names))
        query = f"SELECT {selected} FROM self WHERE ({where}\n)"
        query += "" if limit is None else f" LIMIT {limit:d}"
        return _data.to_reader(_native.sql(query, None, {"self": self._open()}))

    def get(self, keys: Data | Iterable[Any]) -> pa.Table:
        """The rows of some primary keys, in the keys' order. An absent key gives no row.

        `keys` is a frame with the key's columns, or a list of values, tuples or dicts.
        """
        table = self._open()
        return _data.to_table(table.lookup(_key_frame(keys, table)))

    def changes(
        self,
        *,
        consumer_id: str | None = None,
        follow: bool = False,
        columns: Names | None = None,
        options: Options | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """The table's rows and then its changes, with `rowkind` as the first column.

        The iterator ends when it has caught up, unless `follow` is set. With a `consumer_id` it
        resumes after the last snapshot whose batches were all taken and asked past. `options` such
        as `scan.mode` choose another start.
        """
        table, settings = self._open(), option_texts(options)
        if consumer_id is not None:
            settings["consumer-id"] = consumer_id
        # Java's ten seconds are too long for a script that waits.
        if _DISCOVERY_INTERVAL not in table.options:
            settings.setdefault(_DISCOVERY_INTERVAL, "500 ms")
        names = None if columns is None else name_list(columns)
        return _data.to_batches(table.changes(names, settings, follow))

    def delete(self, where: str) -> int:
        """Deletes the rows for which a condition in SQL holds, and returns their number."""
        return self._change(f"DELETE FROM self WHERE ({where}\n)", {})

    def update(
        self,
        expressions: Mapping[str, str] | None = None,
        *,
        values: Mapping[str, Any] | None = None,
        where: str | None = None,
    ) -> int:
        """Sets columns to `expressions` in SQL or to Python `values`; returns the number of rows."""
        assigned, frames = list((expressions or {}).items()), {}
        if values:
            # As a frame, values need no spelling in SQL.
            frames["new_values"] = _one_row(values, self._types())
            assigned += [(name, f"(SELECT {quoted(name)} FROM new_values)") for name in values]
        if not assigned:
            raise InvalidInputError("an update needs `expressions` or `values`")
        assignments = ", ".join(f"{quoted(name)} = ({value}\n)" for name, value in assigned)
        condition = "" if where is None else f" WHERE ({where}\n)"
        return self._change(f"UPDATE self SET {assignments}{condition}", frames)

    def merge(
        self, source: Data | Table, on: Names | None = None, *, condition: str | None = None
    ) -> Merge:
        """Starts a `MERGE` of a frame's or a table's rows. Add clauses, then call `execute`.

        Rows match where the columns `on` are equal and `condition` holds; by default, by primary
        key. Conditions and expressions are SQL, in which the sides are `source` and `target`.
        """
        keys = self.primary_key if on is None and condition is None else name_list(on)
        tests = [f"target.{quoted(key)} = source.{quoted(key)}" for key in keys]
        tests += [] if condition is None else [f"({condition}\n)"]
        if not tests:
            raise InvalidInputError(f"table {self.name}: a merge needs `on` or `condition`")
        start = f"MERGE INTO self AS target USING source ON {' AND '.join(tests)}"

        def run(clauses: str) -> int:
            rows = source if isinstance(source, Table) else _data.in_memory(source, self._types)
            return self._change(f"{start} {clauses}", {"source": rows})

        return Merge(run)

    def sql(self, query: str, tables: Mapping[str, Data | Table | Location] = {}) -> pa.Table:
        """As `paimon_lake.sql`, with this table under the name `self`."""
        return run_sql(query, None, {"self": self, **tables})

    def call(self, procedure: str, /, *arguments: Argument, **named: Argument) -> pa.Table:
        """Calls a procedure such as `compact` or `create_tag`, with the arguments after `table`."""
        given = procedure_arguments(arguments, named)
        return _data.to_table(self._open().call(procedure.removeprefix("sys."), given))

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_batches().__arrow_c_stream__(requested_schema)

    def __datafusion_table_provider__(self, session: object = None) -> object:
        # The two sides share structures whose layout changes with the major version.
        found = getattr(sys.modules.get("datafusion"), "__version__", "none")
        if found.partition(".")[0] != str(_native.DATAFUSION_MAJOR):
            raise UnsupportedError(
                f"a Paimon table registers in datafusion {_native.DATAFUSION_MAJOR}, but the "
                f"version in use is {found}; install that, or use `context.from_arrow(table, name)`"
            )
        return self._open().provider(session)

    def __repr__(self) -> str:
        return f"<paimon_lake.Table {self._base.get().name}>"

    @classmethod
    def _of(
        cls,
        base: PerProcess[_native.Table],
        views: tuple[Callable[[_native.Table], _native.Table], ...] = (),
    ) -> Table:
        table = cls.__new__(cls)
        table._base, table._views = base, views
        # So that a wrong name or version is reported where it was given.
        table._open()
        return table

    def _view(self, method: str, *arguments: object) -> Table:
        return self._of(self._base, (*self._views, methodcaller(method, *arguments)))

    def _open(self, pins: _native.Pins | None = None) -> _native.Table:
        known = self._base.get()
        try:
            table = self._base.set(known.refresh())
        except NotFoundError:
            table = None
        table = table or self._base.renew()
        table = table if pins is None else table.with_pins(pins)
        for view in self._views:
            table = view(table)
        return table

    def _types(self) -> dict[str, _native.Type]:
        return dict(self._open().columns)

    def _change(self, statement: str, frames: Mapping[str, Data | Table]) -> int:
        return int(self.sql(statement, frames)["count"][0].as_py())


def run_sql(
    query: str, catalog: _native.Catalog | None, tables: Mapping[str, Data | Table | Location]
) -> pa.Table:
    def native(value: Any) -> _native.Table | _data.ArrowStream:
        if isinstance(value, str) or hasattr(value, "__fspath__"):
            value = Table(value)
        return value._open() if isinstance(value, Table) else _data.in_memory(value)

    registered = {name: native(value) for name, value in tables.items()}
    return _data.to_reader(_native.sql(query, catalog, registered)).read_all()


def _open_path(location: str, storage_options: dict[str, str]) -> _native.Table:
    return _native.Address(location, storage_options).open()


def _one_row(values: Mapping[str, Any], types: Mapping[str, _native.Type]) -> pa.Table:
    """In the columns' own types, because SQL's assignment would round what does not fit."""
    import pyarrow as pa

    from paimon_lake._values import converted, naming, to_array

    columns = {}
    for name, value in values.items():
        with naming(f"column `{name}`"):
            column = to_array([value], types.get(name))
            columns[name] = converted(column, types[name]) if name in types else column
    return pa.table(columns)


def _key_frame(keys: Any, table: _native.Table) -> _data.ArrowStream:
    import pyarrow as pa

    names = table.primary_key
    if _data.is_a(keys, "polars", "Series") or _data.is_a(keys, "pandas", "Series"):
        keys = pa.chunked_array(keys)
    if isinstance(keys, pa.Array | pa.ChunkedArray) and len(names) == 1:
        keys = pa.table([keys], names)
    if hasattr(keys, "__arrow_c_stream__") or _data.is_a(keys, "polars", "LazyFrame"):
        return _data.in_memory(keys)
    if isinstance(keys, str | bytes | Mapping) or not isinstance(keys, Iterable):
        keys = [keys]

    def parts(key: Any) -> tuple[Any, ...]:
        if isinstance(key, Mapping):
            found = tuple(key[name] for name in names if name in key)
        else:
            found = tuple(key) if isinstance(key, tuple | list) else (key,)
        if names and len(found) != len(names):
            raise InvalidInputError(f"table {table.name}: {key!r} is not a ({', '.join(names)})")
        return found

    rows = [parts(key) for key in keys]
    columns = {name: [row[at] for row in rows] for at, name in enumerate(names)}
    return _data.in_memory(columns, lambda: dict(table.columns))
