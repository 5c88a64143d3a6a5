"""The main workload in one lake, beside each engine on plain Parquet.

`upserts.py prepare SOURCE FOLDER` makes the workload's files. `upserts.py LAKE FOLDER` then prints
each step's seconds in the lake and on the floor, as JSON.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import lineitem
import workload
from workload import COUNT, FILTER, GROUP_BY, KEY, QUERIES, Query, Seconds, text, timed

ENGINES = {
    "DuckDB": list(QUERIES),
    "Polars": [GROUP_BY, FILTER, COUNT],
    "SQL": [GROUP_BY, FILTER, COUNT, "Top 10 by key"],
}

# Gives a query on the lake's table, or else on plain Parquet.
Engine = Callable[[str, bool], Query]


def in_duckdb(connection: Any, folder: Path, table: str) -> Engine:
    plain = text(workload.plain_file(folder, "DuckDB"))
    connection.execute(f"CREATE TEMP TABLE orders AS FROM {text(folder / 'orders.parquet')}")

    def query(label: str, is_lake: bool) -> Query:
        sql = QUERIES[label].format(table if is_lake else plain)
        return lambda: list(connection.execute(sql).fetchall())

    return query


def in_polars(scan: Callable[[], Any], folder: Path) -> Engine:
    import polars as pl

    plain = workload.plain_file(folder, "Polars")
    flags = ["l_returnflag", "l_linestatus"]
    is_wanted = (
        pl.col("l_shipdate").is_between(date(1994, 1, 1), date(1994, 12, 31))
        & pl.col("l_discount").is_between(Decimal("0.05"), Decimal("0.07"))
        & (pl.col("l_quantity") < 24)
    )
    sums = [pl.sum("l_quantity"), pl.sum("l_extendedprice"), pl.len()]
    revenue = (pl.col("l_extendedprice") * pl.col("l_discount")).sum()
    queries: dict[str, Callable[[pl.LazyFrame], pl.LazyFrame]] = {
        GROUP_BY: lambda rows: rows.group_by(flags).agg(sums).sort(flags),
        FILTER: lambda rows: rows.filter(is_wanted).select(revenue),
        COUNT: lambda rows: rows.select(pl.len()),
    }

    def query(label: str, is_lake: bool) -> Query:
        rows = scan if is_lake else partial(pl.scan_parquet, plain)
        return lambda: queries[label](rows()).collect().rows()

    return query


def in_sql(table: Path, folder: Path) -> Engine:
    import paimon_lake

    def query(label: str, is_lake: bool) -> Query:
        sql = QUERIES[label].format("lake" if is_lake else text(workload.plain_file(folder, "SQL")))
        tables = {"lake": table} if is_lake else {}
        return lambda: [tuple(row.values()) for row in paimon_lake.sql(sql, tables).to_pylist()]

    return query


def paimon_engine(name: str, folder: Path) -> Engine:
    import paimon_lake

    table = folder / "paimon/default.db/keyed"
    if name == "DuckDB":
        return in_duckdb(lineitem.connect("paimon", folder / "paimon"), folder, "lake.keyed")
    if name == "Polars":
        return in_polars(lambda: paimon_lake.scan_paimon(table), folder)
    return in_sql(table, folder)


def reads(engine: Engine, name: str) -> Seconds:
    labels = {f"{label}, {name}": label for label in ENGINES[name]}
    return {
        shown: workload.side_by_side(shown, engine(label, True), engine(label, False))
        for shown, label in labels.items()
    }


def first_scan(name: str, side: str, folder: str) -> None:
    """Prints the seconds of a process's first query, once its engine has read another file."""
    import paimon_lake
    import polars as pl

    other = Path(folder) / "orders.parquet"
    engine = paimon_engine(name, Path(folder))
    if name == "Polars":
        pl.scan_parquet(other).select(pl.sum("l_orderkey")).collect()
    elif name == "SQL":
        paimon_lake.sql(f"SELECT sum(l_orderkey) FROM {text(other)}")
    print(timed(engine(GROUP_BY, side == "lake"))[0])


def in_new_processes(name: str, folder: Path) -> tuple[float, float]:
    def run(side: str) -> float:
        return float(
            subprocess.check_output([sys.executable, __file__, "first", name, side, folder])
        )

    return run("lake"), run("plain")


def load(write: Callable[[Path, Any], object], table: Path, rows: Any) -> tuple[float, float]:
    """Each side writes twice and the second time counts, so that the order of steps does not matter."""
    floor = table.with_name("floor.parquet")
    table.parent.mkdir(parents=True, exist_ok=True)
    for _ in range(2):
        shutil.rmtree(table, ignore_errors=True)
        plain, _ = timed(lambda: rows.write_parquet(floor, compression_level=1))
        floor.unlink()
        ours, _ = timed(lambda: write(table, rows))
    return ours, plain


def upserts(write: Callable[[Any], object], read: Callable[[Path], Any], folder: Path) -> Seconds:
    changes = [read(path) for path in workload.upsert_files(folder)]
    return {"Ten upserts": (sum(timed(partial(write, rows))[0] for rows in changes), None)}


def paimon(folder: Path) -> Seconds:
    import polars as pl
    from paimon_lake import write_paimon

    table, rows = folder / "paimon/default.db/keyed", pl.read_parquet(folder / "load.parquet")
    keyed = partial(write_paimon, primary_key=KEY)
    with_vectors = partial(keyed, options={"deletion-vectors.enabled": "true"})
    seconds: Seconds = {
        "Load, shuffled": load(keyed, table, rows.sample(fraction=1, shuffle=True, seed=0)),
        "Load, append table": load(write_paimon, table, rows),
        "Load, deletion vectors": load(with_vectors, table, rows),
        "Load": load(keyed, table, rows),
    }
    del rows
    seconds |= upserts(partial(write_paimon, table), pl.read_parquet, folder)
    engines = {name: paimon_engine(name, folder) for name in ENGINES}
    for name, engine in engines.items():
        seconds |= reads(engine, name)
        seconds[f"{GROUP_BY}, {name}, new process"] = in_new_processes(name, folder)
    small = [partial(write_paimon, table, pl.read_parquet(folder / "small.parquet"))]
    for name, engine in engines.items():
        label = f"{GROUP_BY}, {name}, after a small upsert"
        own, plain = engine(GROUP_BY, True), engine(GROUP_BY, False)
        seconds[label] = workload.side_by_side(label, own, plain, small * workload.SMALL_UPSERTS)
    return seconds


def deltalake(folder: Path) -> Seconds:
    import polars as pl
    from deltalake import DeltaTable, write_deltalake

    table = folder / "delta/keyed"
    seconds: Seconds = {
        "Load": load(write_deltalake, table, pl.read_parquet(folder / "load.parquet"))
    }
    same_key = " AND ".join(f"old.{column} = new.{column}" for column in KEY)

    def merge(rows: Any) -> None:
        merger = DeltaTable(table).merge(rows, same_key, source_alias="new", target_alias="old")
        merger.when_matched_update_all().when_not_matched_insert_all().execute()

    seconds |= upserts(merge, pl.read_parquet, folder)
    return seconds | reads(in_polars(lambda: pl.scan_delta(str(table)), folder), "Polars")


def ducklake(folder: Path) -> Seconds:
    shutil.rmtree(folder / "ducklake", ignore_errors=True)
    (folder / "ducklake").mkdir()
    connection = lineitem.connect("ducklake", folder / "ducklake")

    def read(path: Path) -> str:
        name = path.stem.replace("-", "_")
        connection.execute(f"CREATE TABLE {name} AS FROM {text(path)}")
        return name

    def merge(name: str) -> None:
        connection.execute(
            f"""MERGE INTO lake.keyed USING {name} USING ({", ".join(KEY)})
            WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"""
        )

    create = f"CREATE TABLE lake.keyed AS FROM {read(folder / 'load.parquet')}"
    seconds: Seconds = {"Load": (timed(lambda: connection.execute(create))[0], None)}
    seconds |= upserts(merge, read, folder)
    return seconds | reads(in_duckdb(connection, folder, "lake.keyed"), "DuckDB")


def main(job: str, *arguments: str) -> None:
    if job == "prepare":
        workload.prepare(*map(Path, arguments))
    elif job == "first":
        first_scan(*arguments)
    else:
        lake = {"paimon": paimon, "deltalake": deltalake, "ducklake": ducklake}[job]
        json.dump(list(lake(Path(arguments[0])).items()), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
