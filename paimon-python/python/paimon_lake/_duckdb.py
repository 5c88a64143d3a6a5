"""The bundled DuckDB extension."""

from __future__ import annotations

import ctypes
import importlib.util
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paimon_lake._arguments import Location
from paimon_lake.errors import UnsupportedError

if TYPE_CHECKING:
    import duckdb

# An extension ends with the release of DuckDB, two more fields and a signature.
_FIELD_BYTES = 32
_RELEASE_FROM_END = 3 * _FIELD_BYTES + 256


def duckdb_extension() -> Path:
    """The bundled extension's file, for `LOAD` in a connection of your own.

    That of a wheel from `cargo xtask dist` also loads into the DuckDB CLI.
    """
    path = Path(__file__).with_name("paimon.duckdb_extension")
    if not path.exists():
        raise UnsupportedError(
            "this build of paimon-lake lacks the DuckDB extension; "
            "build it with pip or `cargo xtask dist`, not with maturin alone"
        )
    _share_duckdb()
    return path


def _share_duckdb() -> None:
    """The extension that pip builds has none of DuckDB's code, and finds it in Python's module."""
    module = importlib.util.find_spec("_duckdb")
    if module is not None and module.origin is not None:
        ctypes.CDLL(module.origin, os.RTLD_GLOBAL)


def duckdb_connect(
    database: Location = ":memory:",
    *,
    read_only: bool = False,
    config: Mapping[str, Any] | None = None,
) -> duckdb.DuckDBPyConnection:
    """As `duckdb.connect`, with `paimon_scan` and the rest of the bundled extension loaded.

    The extension is not signed, so the connection allows unsigned extensions.
    """
    import duckdb

    extension = duckdb_extension()
    release = _duckdb_release(extension)
    if duckdb.__version__ != release:
        raise UnsupportedError(
            f"the Paimon extension loads only into duckdb {release}, but the version in use is "
            f"{duckdb.__version__}; install that, or use `connection.register(name, Table(path))`"
        )
    settings = {**(config or {}), "allow_unsigned_extensions": True}
    connection = duckdb.connect(os.fspath(database), read_only=read_only, config=settings)
    connection.load_extension(str(extension))
    return connection


def _duckdb_release(extension: Path) -> str:
    with extension.open("rb") as file:
        file.seek(-_RELEASE_FROM_END, os.SEEK_END)
        return file.read(_FIELD_BYTES).rstrip(b"\0").decode().removeprefix("v")
