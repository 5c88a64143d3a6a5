"""Apache Paimon tables for Polars, DuckDB, DataFusion, pandas and PyArrow, without a JVM.

Start from a path: `write_paimon` creates or upserts, `scan_paimon` gives a Polars `LazyFrame`, and
`Table` does everything else.
"""

from paimon_lake import _native
from paimon_lake._catalog import Catalog
from paimon_lake._duckdb import duckdb_connect, duckdb_extension
from paimon_lake._functions import Commit, scan_paimon, sink_paimon, sql, write_paimon
from paimon_lake._merge import Merge
from paimon_lake._sync import SyncProgress, sync
from paimon_lake._table import Table
from paimon_lake.errors import (
    AlreadyExistsError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    OutcomeUnknownError,
    PaimonError,
    StorageError,
    UnsupportedError,
)

__version__: str = _native.VERSION

__all__ = [
    "AlreadyExistsError",
    "Catalog",
    "Commit",
    "ConflictError",
    "InvalidInputError",
    "Merge",
    "NotFoundError",
    "OutcomeUnknownError",
    "PaimonError",
    "StorageError",
    "SyncProgress",
    "Table",
    "UnsupportedError",
    "duckdb_connect",
    "duckdb_extension",
    "scan_paimon",
    "sink_paimon",
    "sql",
    "sync",
    "write_paimon",
]
