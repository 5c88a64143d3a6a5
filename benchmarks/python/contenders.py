"""The benchmark's Python contenders. Each serves the requests of ../src/protocol.rs.

A method is named after its operation and takes the request's fields. Each contender imports its
library itself, so that a process holds only the one that it measures.
"""

# The linters run without the peers.
# mypy: disable-error-code="import-not-found, no-any-return"

from __future__ import annotations

import json
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sized
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

BATCH_ROWS = 65_536
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

DIFFERENCES = "SELECT a.id FROM {0} a JOIN {0} b ON a.id = b.id WHERE a.amount <> b.amount"

Answer = dict[str, Any]
T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = perf_counter()
    result = work()
    return result, perf_counter() - start


def read_commits(path: str, commit_rows: int) -> list[pa.Table]:
    rows = pq.read_table(path).combine_chunks()
    return [rows.slice(start, commit_rows) for start in range(0, len(rows), commit_rows)]


def rows_answer(warehouse: Path, rows: pa.Table, seconds: list[float]) -> Answer:
    """Leaves the rows in a file, for the benchmark to compare with its model."""
    path = warehouse / "result"
    with path.open("wb") as file:
        pq.write_table(rows, file, compression="none", use_dictionary=False)
        file.flush()
        # Left to the kernel, the write-back would slow whoever is timed next.
        os.fsync(file.fileno())
    return {"seconds": seconds, "rows_file": str(path)}


class Engine(ABC):
    """Reads the table through `paimon_lake`, or its files through the engine's own reader."""

    def __init__(self, warehouse: Path) -> None:
        self.warehouse = warehouse
        self.table = warehouse / "default.db" / "t"

    def query(self, question: str, files: list[str] | None) -> Answer:
        # Paimon's own columns start with an underscore.
        columns = [n for n in pq.read_schema(files[0]).names if n[0] != "_"] if files else ["*"]
        result, seconds = timed(self.prepare(question == "sum", files, columns))
        rows = pa.table(result)
        if question == "scan":
            return rows_answer(self.warehouse, rows, [seconds])
        return {"seconds": [seconds], "sums": dict(zip(*rows.to_pydict().values(), strict=True))}

    def self_join(self, runs: int) -> Answer:
        differences = self.prepare_self_join()
        return {"mixed_runs": sum(len(differences()) > 0 for _ in range(runs))}

    @abstractmethod
    def prepare_self_join(self) -> Callable[[], Sized]:
        """A query for the rows that differ between two mentions of the table."""

    @abstractmethod
    def prepare(self, sums: bool, files: list[str] | None, columns: list[str]) -> Callable[[], Any]:
        """The work to time, which opens the source and computes all of the result."""

    @staticmethod
    def sql(sums: bool, source: str, columns: list[str]) -> str:
        if sums:
            return f"SELECT status, sum(amount) FROM {source} GROUP BY status"
        return f"SELECT {', '.join(columns)} FROM {source}"


class DuckDb(Engine):
    @staticmethod
    def connect() -> Any:
        from paimon_lake import duckdb_connect

        connection = duckdb_connect(config={"autoinstall_known_extensions": False})
        return connection.execute("SET enable_progress_bar = false")

    def prepare_self_join(self) -> Callable[[], Sized]:
        connection, query = self.connect(), DIFFERENCES.format("paimon_scan($1)")
        return lambda: connection.execute(query, [str(self.table)]).fetchall()

    def prepare(self, sums: bool, files: list[str] | None, columns: list[str]) -> Callable[[], Any]:
        connection = self.connect()
        query = self.sql(sums, "read_parquet(?)" if files else "paimon_scan(?)", columns)
        return lambda: connection.sql(query, params=[files or str(self.table)]).to_arrow_table()


class DataFusion(Engine):
    def prepare_self_join(self) -> Callable[[], Sized]:
        from datafusion import SessionContext
        from paimon_lake import Table

        context = SessionContext()
        context.register_table("t", Table(self.table))
        return lambda: context.sql(DIFFERENCES.format("t")).to_pylist()

    def prepare(self, sums: bool, files: list[str] | None, columns: list[str]) -> Callable[[], Any]:
        from datafusion import SessionConfig, SessionContext
        from paimon_lake import Table

        # Parquet files lie in the buckets' folders.
        nested = {"datafusion.execution.listing_table_ignore_subdirectory": "false"}
        context = SessionContext(SessionConfig(nested))

        def work() -> pa.Table:
            if files:
                context.register_parquet("t", self.table)
            else:
                context.register_table("t", Table(self.table))
            return context.sql(self.sql(sums, "t", columns)).to_arrow_table()

        return work


class Polars(Engine):
    def prepare_self_join(self) -> Callable[[], Sized]:
        import polars as pl
        from paimon_lake import scan_paimon

        def differences() -> pl.DataFrame:
            joined = scan_paimon(self.table).join(scan_paimon(self.table), on="id")
            return joined.filter(pl.col("amount") != pl.col("amount_right")).collect()

        return differences

    def prepare(self, sums: bool, files: list[str] | None, columns: list[str]) -> Callable[[], Any]:
        import polars as pl
        from paimon_lake import scan_paimon

        def work() -> pl.DataFrame:
            rows = pl.scan_parquet(files).select(columns) if files else scan_paimon(self.table)
            return (rows.group_by("status").agg(pl.sum("amount")) if sums else rows).collect()

        return work

    def write_parquet(self, input: str) -> Answer:
        import polars as pl

        frame, path = pl.read_parquet(input), self.warehouse / "plain.parquet"

        def write() -> None:
            frame.write_parquet(path, compression="zstd", compression_level=1)
            with path.open("rb+") as file:
                os.fsync(file.fileno())

        return {"seconds": [timed(write)[1]], "rows_file": str(path)}


class PypaimonRust:
    def __init__(self, warehouse: Path) -> None:
        from pypaimon_rust.datafusion import PaimonCatalog, SQLContext

        self.warehouse = warehouse
        self.catalog = PaimonCatalog({"warehouse": str(warehouse)})
        self.context = SQLContext()
        self.context.register_catalog("paimon", {"warehouse": str(warehouse)})

    def create(
        self,
        columns: list[tuple[str, str]],
        primary_keys: list[str],
        partition_keys: list[str],
        options: dict[str, str],
    ) -> Answer:
        if partition_keys:
            raise NotImplementedError("partitions")
        definitions = ", ".join(f"{name} {sql}" for name, sql in columns)
        settings = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
        self.context.sql(
            f"CREATE TABLE paimon.default.t ({definitions}, "
            f"PRIMARY KEY ({', '.join(primary_keys)})) WITH ({settings})"
        )
        return {}

    def write(self, input: str, commit_rows: int, long_lived: bool) -> Answer:
        if long_lived:
            raise NotImplementedError("a long-lived writer")
        table = self.catalog.get_table("default.t")

        def commit(rows: pa.Table) -> None:
            builder = table.new_batch_write_builder()
            writer = builder.new_write()
            for batch in rows.to_batches(BATCH_ROWS):
                writer.write_arrow(batch)
            builder.new_commit().commit(writer.prepare_commit())
            writer.close()

        commits = read_commits(input, commit_rows)
        return {"seconds": [timed(partial(commit, rows))[1] for rows in commits]}

    def scan(self) -> Answer:
        builder = self.catalog.get_table("default.t").new_read_builder()

        def read() -> list[pa.RecordBatch]:
            splits = builder.new_scan().plan().splits()
            with ThreadPoolExecutor(CORES) as pool:
                parts = pool.map(lambda split: builder.new_read().read([split]), splits)
                return [batch for part in parts for batch in part]

        batches, seconds = timed(read)
        return rows_answer(self.warehouse, pa.Table.from_batches(batches), [seconds])

    def sum(self) -> Answer:
        query = "SELECT status, sum(amount) AS total FROM paimon.default.t GROUP BY status"
        batches, seconds = timed(lambda: self.context.sql(query))
        sums = {row["status"]: row["total"] for batch in batches for row in batch.to_pylist()}
        return {"seconds": [seconds], "sums": sums}

    def lookup(self, keys: list[int]) -> Answer:
        table = self.catalog.get_table("default.t")

        def read(key: int) -> list[pa.RecordBatch]:
            by_key = {"method": "equal", "field": "id", "literals": [key]}
            builder = table.new_read_builder().with_filter(by_key)
            return builder.new_read().read(builder.new_scan().plan().splits())

        results = [timed(partial(read, key)) for key in keys]
        rows = pa.Table.from_batches([batch for batches, _ in results for batch in batches])
        return rows_answer(self.warehouse, rows, [seconds for _, seconds in results])


class Deltalake:
    """The first write makes the table, and the later ones merge into it by `id`."""

    def __init__(self, warehouse: Path) -> None:
        self.warehouse = warehouse
        self.path = warehouse / "t"

    def create(self, **_definition: object) -> Answer:
        return {}

    def write(self, input: str, commit_rows: int, long_lived: bool) -> Answer:
        from deltalake import DeltaTable, WriterProperties, write_deltalake

        zstd = WriterProperties(compression="ZSTD", compression_level=1)

        def commit(rows: pa.Table) -> None:
            if not self.path.exists():
                write_deltalake(self.path, rows, writer_properties=zstd)
                return
            merge = DeltaTable(self.path).merge(
                rows, "t.id = s.id", source_alias="s", target_alias="t", writer_properties=zstd
            )
            merge.when_matched_update_all().when_not_matched_insert_all().execute()

        commits = read_commits(input, commit_rows)
        return {"seconds": [timed(partial(commit, rows))[1] for rows in commits]}

    def scan(self) -> Answer:
        from deltalake import DeltaTable, QueryBuilder

        query = QueryBuilder().register("t", DeltaTable(self.path))
        rows, seconds = timed(lambda: query.execute("SELECT * FROM t").read_all())
        return rows_answer(self.warehouse, pa.table(rows), [seconds])


def main() -> None:
    contender = {
        "polars": Polars,
        "duckdb": DuckDb,
        "datafusion": DataFusion,
        "pypaimon-rust": PypaimonRust,
        "deltalake": Deltalake,
    }[sys.argv[1]]
    for line in sys.stdin:
        request = json.loads(line)
        operation = getattr(contender(Path(request.pop("warehouse"))), request.pop("op"))
        print(json.dumps(operation(**request)), flush=True)


if __name__ == "__main__":
    main()
