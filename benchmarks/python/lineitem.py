"""TPC-H `lineitem` in DuckDB: in Paimon or DuckLake, beside DuckDB on plain Parquet.

`lineitem.py LAKE SOURCE FOLDER` prints each step's seconds in the lake and on the floor, as JSON.
"""

import json
import statistics
import sys
import time
from importlib import resources
from pathlib import Path
from typing import Any

import duckdb
from workload import text

KEY = "l_orderkey, l_linenumber"
QUERIES = {
    "Group by": """SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), count(*)
        FROM {} GROUP BY ALL ORDER BY ALL""",
    "Filter on values": """SELECT sum(l_extendedprice * l_discount) FROM {}
        WHERE l_shipdate BETWEEN '1994-01-01' AND '1994-12-31'
        AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    "count(*)": "SELECT count(*) FROM {}",
    "Top 10 by key": "FROM {} ORDER BY l_orderkey DESC, l_linenumber LIMIT 10",
    "Top 10 by price": f"FROM {{}} ORDER BY l_extendedprice DESC, {KEY} LIMIT 10",
    "Join with 20 orders": f"FROM {{}} JOIN orders USING (l_orderkey) ORDER BY {KEY}",
    "Join with 20 parts": "SELECT count(*), sum(l_quantity) FROM {} JOIN parts USING (l_partkey)",
}
CLAUSES = {
    "MERGE that upserts": "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
    "MERGE that only updates": "WHEN MATCHED THEN UPDATE",
}
READS = 7
MERGES = 5

Seconds = dict[str, list[float | None]]


def connect(lake: str, folder: Path) -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {"autoinstall_known_extensions": False}
    if lake == "paimon":
        import paimon_lake

        connection: duckdb.DuckDBPyConnection = paimon_lake.duckdb_connect(config=config)
        target, options = str(folder), "TYPE paimon"
    else:
        connection = duckdb.connect(config=config)
        files = Path(str(resources.files("duckdb_extension_ducklake")))
        connection.load_extension(str(next(files.rglob("*.duckdb_extension"))))
        target, options = f"ducklake:{folder}/catalog.ducklake", f"DATA_PATH {text(folder)}"
    connection.execute(f"ATTACH {text(target)} AS lake ({options})")
    return connection


def timed(connection: duckdb.DuckDBPyConnection, sql: str) -> tuple[float, list[Any]]:
    start = time.perf_counter()
    rows = connection.execute(sql).fetchall()
    return time.perf_counter() - start, rows


def reads(connection: duckdb.DuckDBPyConnection, folder: Path) -> Seconds:
    plain = text(folder / "plain.parquet")
    write, _ = timed(connection, f"COPY source TO {plain} (COMPRESSION zstd, COMPRESSION_LEVEL 1)")
    load, _ = timed(connection, "CREATE TABLE lake.appended AS FROM source")
    for name, column in [("orders", "l_orderkey"), ("parts", "l_partkey")]:
        keys = f"SELECT DISTINCT {column} FROM source ORDER BY hash({column}) LIMIT 20"
        connection.execute(f"CREATE TABLE {name} AS {keys}")
    seconds: Seconds = {"CREATE TABLE AS": [load, write]}
    for label, query in QUERIES.items():
        own, floor = [], []
        for _ in range(READS):
            own.append(timed(connection, query.format("lake.appended")))
            floor.append(timed(connection, query.format(plain)))
            if own[-1][1] != floor[-1][1]:
                raise ValueError(f"{label} has another answer than on plain Parquet")
        seconds[label] = [statistics.median(s for s, _ in runs) for runs in (own, floor)]
    return seconds


def merges(connection: duckdb.DuckDBPyConnection, has_keys: bool, clauses: str) -> float:
    """Each has 2% of the rows, from all over the table. A tenth of them have new keys."""
    columns = [f"{name} {kind}" for name, kind, *_ in connection.sql("DESCRIBE source").fetchall()]
    columns += [f"PRIMARY KEY ({KEY})"] if has_keys else []
    connection.execute(f"CREATE TABLE lake.keyed ({', '.join(columns)})")
    connection.execute("INSERT INTO lake.keyed FROM source; CREATE TABLE model AS FROM source")
    total = 0.0
    for number in range(1, MERGES + 1):
        line = f"if(l_partkey % 10 = 0, l_linenumber + 10 * {number}, l_linenumber)"
        connection.execute(
            f"""CREATE OR REPLACE TABLE fixes AS
            SELECT * REPLACE ({line} AS l_linenumber, l_quantity + {number} AS l_quantity)
            FROM source WHERE (l_partkey // 10 + l_orderkey) % 50 = {number}"""
        )
        total += timed(connection, f"MERGE INTO lake.keyed USING fixes USING ({KEY}) {clauses}")[0]
        connection.execute(f"MERGE INTO model USING fixes USING ({KEY}) {clauses}")
    check = f"SELECT count(*), sum(hash({KEY}, l_quantity, l_comment)) FROM "
    if timed(connection, check + "lake.keyed")[1] != timed(connection, check + "model")[1]:
        raise ValueError("MERGE has left other rows than in a table of DuckDB's own")
    connection.execute("DROP TABLE lake.keyed; DROP TABLE model")
    return total / MERGES


def main(lake: str, source: str, scratch: str) -> None:
    folder = Path(scratch)
    connection = connect(lake, folder)
    connection.execute(f"CREATE TABLE source AS FROM {text(source)}")
    seconds = reads(connection, folder)
    for label, clauses in CLAUSES.items():
        seconds[label] = [merges(connection, lake == "paimon", clauses), None]
    json.dump(list(seconds.items()), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
