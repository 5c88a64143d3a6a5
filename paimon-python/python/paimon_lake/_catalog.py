"""`Catalog`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from paimon_lake import _data, _native
from paimon_lake._arguments import (
    Argument,
    Location,
    Names,
    Options,
    absolute,
    name_list,
    option_texts,
    procedure_arguments,
)
from paimon_lake._handle import PerProcess
from paimon_lake._table import Table, run_sql
from paimon_lake.errors import AlreadyExistsError, NotFoundError

if TYPE_CHECKING:
    import pyarrow as pa

    from paimon_lake._data import Data


class Catalog:
    """Databases of tables. A table's name is `database.table`, or just `table` in `default`."""

    def __init__(self, warehouse: Location | None = None, options: Options | None = None) -> None:
        """Opens a catalog, and creates nothing.

        `options` are Java Paimon's catalog options, those of the storage among them.
        """
        settings = option_texts(options)
        warehouse = settings.get("warehouse") if warehouse is None else warehouse
        if warehouse is not None:
            # To a REST server it is a name.
            is_name = settings.get("metastore", "").lower() == "rest"
            settings["warehouse"] = str(warehouse) if is_name else absolute(warehouse)
        self._warehouse = settings.get("warehouse")
        self._native = PerProcess(partial(_open_catalog, settings))
        self._native.get()

    def list_databases(self) -> list[str]:
        """The databases' names, sorted."""
        return self._native.get().list_databases()

    def create_database(self, name: str, *, if_not_exists: bool = False) -> None:
        """Creates an empty database."""
        with _excusing(AlreadyExistsError, if_not_exists):
            self._native.get().create_database(name)

    def drop_database(self, name: str, *, cascade: bool = False, if_exists: bool = False) -> None:
        """Drops a database, which must have no tables unless `cascade` is set."""
        with _excusing(NotFoundError, if_exists):
            self._native.get().drop_database(name, cascade)

    def list_tables(self, database: str = "default") -> list[str]:
        """The names of a database's tables, sorted."""
        return self._native.get().list_tables(database)

    def table(self, name: str) -> Table:
        """Opens a table."""
        return Table._of(PerProcess(partial(_open_table, self._native, name)))

    def create_table(
        self,
        name: str,
        schema: Any,
        *,
        primary_key: Names | None = None,
        partition_by: Names | None = None,
        options: Options | None = None,
        if_not_exists: bool = False,
    ) -> Table:
        """Creates an empty table. `schema` is PyArrow's or Polars', or a frame to take it from."""
        is_schema = hasattr(schema, "__arrow_c_schema__") or isinstance(schema, Mapping)
        header = _data.header_of(schema) if is_schema else _data.in_pieces(schema)[0]
        keys = name_list(primary_key), name_list(partition_by)
        with _excusing(AlreadyExistsError, if_not_exists):
            self._native.get().create_table(_split(name), header, *keys, option_texts(options))
        return self.table(name)

    def rename_table(self, name: str, new_name: str) -> None:
        """Renames a table. Nothing may write to it meanwhile."""
        self._native.get().rename_table(_split(name), _split(new_name))

    def drop_table(self, name: str, *, if_exists: bool = False) -> None:
        """Drops a table and deletes its files."""
        with _excusing(NotFoundError, if_exists):
            self._native.get().drop_table(_split(name))

    def call(self, procedure: str, /, *arguments: Argument, **named: Argument) -> pa.Table:
        """Calls a procedure with the arguments that `CALL sys.procedure(...)` takes."""
        given = procedure_arguments(arguments, named)
        return _data.to_table(self._native.get().call(procedure.removeprefix("sys."), given))

    def sql(self, query: str, tables: Mapping[str, Data | Table | Location] = {}) -> pa.Table:
        """As `paimon_lake.sql`, with this catalog's tables too. Each call starts in `default`."""
        return run_sql(query, self._native.get(), tables)

    def __repr__(self) -> str:
        return f"<paimon_lake.Catalog {self._warehouse}>"


def _open_catalog(options: dict[str, str]) -> _native.Catalog:
    return _native.Catalog(options)


def _open_table(catalog: PerProcess[_native.Catalog], name: str) -> _native.Table:
    return catalog.get().address(_split(name)).open()


def _split(name: str) -> tuple[str, str]:
    database, dot, table = name.partition(".")
    return (database, table) if dot else ("default", name)


def _excusing(error: type[Exception], is_excused: bool) -> AbstractContextManager[None]:
    return suppress(error) if is_excused else nullcontext()
