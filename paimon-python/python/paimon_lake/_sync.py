"""`sync`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from threading import Event

from paimon_lake import _native
from paimon_lake._arguments import Location, Names, Options, name_list, option_texts
from paimon_lake._catalog import Catalog


@dataclass(frozen=True)
class SyncProgress:
    """How far a `sync` has come."""

    tables: int
    """The tables that are followed."""
    copied_rows: int
    """The rows of the copies that this call has committed."""
    changes: int
    """The changes from the log that this call has committed."""
    lag: float | None
    """In seconds; `None` until the log is being read."""
    stopped: dict[str, str]
    """The tables that are not followed, each with the reason."""
    copying: tuple[int, int] | None
    """During a copy: the rows that have been read, and the source's guess at all."""


def sync(
    source: str,
    warehouse: Location | Catalog = "warehouse",
    *,
    database: str | None = None,
    once: bool = False,
    commit_interval: str | timedelta = "10s",
    stop: Event | None = None,
    progress: Callable[[SyncProgress], object] | None = None,
    format: str | None = None,
    rejects: Location | None = None,
    source_conf: Options | None = None,
    name: str | None = None,
    overwrite: bool = False,
    remove: bool = False,
    including_tables: str | None = None,
    excluding_tables: str | None = None,
    including_dbs: str | None = None,
    excluding_dbs: str | None = None,
    table: str | None = None,
    merge_shards: bool | None = None,
    table_mapping: Options | None = None,
    table_prefix: str = "",
    table_suffix: str = "",
    table_prefix_db: Options | None = None,
    table_suffix_db: Options | None = None,
    ignore_incompatible: bool = False,
    primary_keys: Names | None = None,
    sync_primary_keys_from_source_schema: bool = True,
    partition_keys: Names | None = None,
    multiple_table_partition_keys: Mapping[str, Names] | None = None,
    computed_column: Names | None = None,
    metadata_column: Names | None = None,
    metadata_column_prefix: str = "",
    type_mapping: Names | None = None,
    table_conf: Options | None = None,
) -> SyncProgress:
    """Keeps a database of the lake in step with PostgreSQL, MySQL or Kafka, as `paimon sync` does.

    The other arguments are the command's flags of the same names.

    Args:
        source: A URL such as `postgres://app@db/shop`.
        warehouse: Its folder or URL, or a `Catalog` if it needs options.
        once: Returns after catching up with the moment of the call.
        stop: Once it is set, the call commits and returns. Ctrl-C ends it too, and loses nothing.
        progress: Is called a few times a second.
    """
    if isinstance(commit_interval, timedelta):
        commit_interval = f"{commit_interval // timedelta(milliseconds=1)}ms"
    partitions = multiple_table_partition_keys or {}
    request = {
        "source": source,
        "source_conf": option_texts(source_conf),
        "format": format,
        "rejects": rejects,
        "database": database,
        "name": name,
        "once": once,
        "remove": remove,
        "commit_interval": commit_interval,
        "overwrite": overwrite,
        "ignore_incompatible": ignore_incompatible,
        "including_tables": including_tables,
        "excluding_tables": excluding_tables,
        "including_dbs": including_dbs,
        "excluding_dbs": excluding_dbs,
        "table": table,
        "merge_shards": merge_shards,
        "table_mapping": option_texts(table_mapping),
        "table_prefix": table_prefix,
        "table_suffix": table_suffix,
        "table_prefix_db": option_texts(table_prefix_db),
        "table_suffix_db": option_texts(table_suffix_db),
        "primary_keys": name_list(primary_keys),
        "sync_primary_keys_from_source_schema": sync_primary_keys_from_source_schema,
        "partition_keys": name_list(partition_keys),
        "multiple_table_partition_keys": {key: name_list(names) for key, names in partitions.items()},
        "computed_column": name_list(computed_column),
        "metadata_column": name_list(metadata_column),
        "metadata_column_prefix": metadata_column_prefix,
        "type_mapping": name_list(type_mapping),
        "table_conf": option_texts(table_conf),
    }

    def goes_on(now: _native._Progress) -> bool:
        if progress:
            progress(SyncProgress(*now))
        return not (stop and stop.is_set())

    catalog = warehouse if isinstance(warehouse, Catalog) else Catalog(warehouse)
    return SyncProgress(*_native.sync(catalog._native.get(), request, goes_on))
