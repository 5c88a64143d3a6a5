"""The main workload's steps on other keys, columns and sizes, beside Polars' Parquet file.

`other_data.py ROWS FOLDER` prints each step's seconds in the lake and on the floor, as JSON.
"""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl
import workload
from paimon_lake import duckdb_connect, scan_paimon, write_paimon
from upserts import load
from workload import Query, Seconds, side_by_side, text, timed

ID = pl.col("id")
VALUES = ["status", "amount", "x", "note"]
IN_DUCKDB = {
    "group by": "SELECT status, sum(amount) FROM {} GROUP BY 1 ORDER BY 1",
    "filter": "SELECT sum(amount) FROM {} WHERE x BETWEEN 10 AND 200 AND status = '1state'",
}

# A name, the rows, their key and their partition columns.
Shape = tuple[str, pl.DataFrame, list[str], list[str]]


def digits(seed: int, below: int | None = None) -> pl.Expr:
    return (ID.hash(seed) if below is None else ID.hash(seed) % below).cast(pl.String)


def plain(rows: int) -> pl.DataFrame:
    return pl.select(id=pl.int_range(rows)).with_columns(
        status=digits(1, 5) + "state",
        amount=(ID.hash(2) % 100_000).cast(pl.Int64),
        x=ID.hash(3) % 1_000_000 / 100,
        note=digits(4),
    )


def shapes(rows: int) -> Iterator[Shape]:
    usual = rows * 3 // 5
    for count in [usual, rows * 10, max(rows // 500, 100)]:
        yield f"{count:,} rows", plain(count), ["id"], []
    long_key = digits(7).str.zfill(20) + digits(8).str.slice(0, 16)
    yield "A key of 36 characters", plain(usual).with_columns(id=long_key), ["id"], []
    tenants = plain(usual).with_columns(tenant="tenant-" + digits(5, 500))
    yield "A key of a text and an integer", tenants, ["tenant", "id"], []
    holes = [pl.when(ID.hash(9 + n) % 3 > 0).then(pl.col(name)) for n, name in enumerate(VALUES)]
    yield "Nulls", plain(usual).with_columns(holes), ["id"], []
    more = {f"c{n}": (ID.hash(n) % 10 ** (n % 6 + 1)).cast(pl.Int64) for n in range(100)}
    yield "100 more columns", plain(usual // 10).with_columns(**more), ["id"], []
    nested = {"list": pl.concat_list("amount", "amount", "id"), "pair": pl.struct("x", "status")}
    yield "A list and a struct", plain(rows * 2 // 5).with_columns(**nested), ["id"], []
    day = (ID * min(200, usual // 200) // usual).cast(pl.Int32)
    yield "Partitions", plain(usual).with_columns(day=day), ["day", "id"], ["day"]


def steps(rows: pl.DataFrame, key: list[str], partition: list[str], folder: Path) -> Seconds:
    table, floor = folder / "table", folder / "plain.parquet"
    write = partial(write_paimon, primary_key=key, partition_by=partition)
    seconds: Seconds = {"Load": load(write, table, rows)}
    rows.write_parquet(floor, compression_level=1)
    # The rows are written again as they are, so that the answers stay the same.
    changes = [rows.sample(max(len(rows) // 50, 1), seed=n) for n in range(workload.UPSERTS)]
    seconds["Ten upserts"] = (sum(timed(partial(write, table, c))[0] for c in changes), None)
    connection = duckdb_connect(config={"autoinstall_known_extensions": False})
    sources = [f"paimon_scan({text(table)})", text(floor)]

    def in_duckdb(query: str, source: str) -> Query:
        return lambda: connection.execute(query.format(source)).fetchall()

    def in_polars(query: Callable[[pl.LazyFrame], Query]) -> tuple[float, float]:
        return side_by_side("Polars", query(scan_paimon(table)), query(pl.scan_parquet(floor)))

    first, _ = timed(in_duckdb(IN_DUCKDB["group by"], sources[0]))
    for label, query in IN_DUCKDB.items():
        own, other = (in_duckdb(query, source) for source in sources)
        seconds[f"DuckDB, {label}"] = side_by_side(label, own, other)
    seconds["DuckDB, first scan"] = (first, seconds["DuckDB, group by"][1])
    totals = pl.sum("amount")
    seconds["Polars, group by"] = in_polars(
        lambda scan: lambda: scan.group_by("status").agg(totals).sort("status").collect().rows()
    )
    seconds["Polars, all columns"] = in_polars(lambda scan: lambda: [scan.collect().shape])
    return seconds


def main(rows: str, folder: str) -> None:
    found = [
        (f"{name}: {label}", seconds)
        for name, frame, key, partition in shapes(int(rows))
        for label, seconds in steps(frame, key, partition, Path(folder)).items()
    ]
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
