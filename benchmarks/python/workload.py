"""The main workload's files and queries: TPC-H's `lineitem`, a load, and then upserts."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

KEY = ["l_orderkey", "l_linenumber"]
UPSERTS = 10
# Each is followed by one timed query.
SMALL_UPSERTS = 5
SMALL_ROWS = 100
READS = 7
GROUP_BY, FILTER, COUNT = "Group by", "Filter on values", "count(*)"
QUERIES = {
    GROUP_BY: """SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), count(*)
        FROM {} GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus""",
    FILTER: """SELECT sum(l_extendedprice * l_discount) FROM {}
        WHERE l_shipdate BETWEEN DATE '1994-01-01' AND DATE '1994-12-31'
        AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    COUNT: "SELECT count(*) FROM {}",
    "Top 10 by key": "SELECT * FROM {} ORDER BY l_orderkey DESC, l_linenumber LIMIT 10",
    "Join with 20 keys": """SELECT * FROM {} JOIN orders USING (l_orderkey)
        ORDER BY l_orderkey, l_linenumber""",
}

Rows = list[tuple[Any, ...]]
Query = Callable[[], Rows]
# By label: the seconds in the lake, and those of plain Parquet.
Seconds = dict[str, tuple[float, float | None]]
T = TypeVar("T")


def text(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def side_by_side(
    label: str, own: Query, plain: Query, before_each: Sequence[Callable[[], object]] = ()
) -> tuple[float, float]:
    """The median seconds of each, run by turns. Their answers must agree."""
    runs = []
    for prepare in before_each or [lambda: None] * READS:
        prepare()
        (ours, answer), (floor, expected) = timed(own), timed(plain)
        if answer != expected:
            raise ValueError(f"{label} has another answer than on plain Parquet")
        runs.append((ours, floor))
    return statistics.median(s for s, _ in runs), statistics.median(s for _, s in runs)


def upsert_files(folder: Path) -> list[Path]:
    return [folder / f"upsert-{number}.parquet" for number in range(UPSERTS)]


def plain_file(folder: Path, engine: str) -> Path:
    """The live rows, with Zstandard level 1, as that engine writes them; for SQL, as Arrow does."""
    return folder / f"plain-{engine}.parquet"


def prepare(source: Path, folder: Path) -> None:
    """Writes the upserts, the live rows after them, and the keys to join with.

    An upsert has 2% of the rows, in no order. A fifth are new, and come after all keys so far. The
    rest replace rows, half of those in the newest eighth of the table.
    """
    import duckdb
    import polars as pl
    import pyarrow.parquet as pq

    rows = pl.read_parquet(source).sort(KEY)
    rows.write_parquet(folder / "load.parquet", compression_level=1)
    count, size = len(rows), len(rows) // 50
    for number, path in enumerate(upsert_files(folder)):
        draws = pl.int_range(size * 4 // 5, eager=True).hash(number) / 2**64
        places = ((1 - draws**3) * (len(rows) - 1)).cast(pl.Int64).unique().sort()
        last = pl.lit(rows["l_orderkey"].max())
        new = rows.head(size - len(places)).with_columns(pl.col("l_orderkey") + last)
        changed = rows[places].with_columns(pl.col("l_quantity") + number + 1).cast(rows.schema)
        upsert = pl.concat([changed, new])
        upsert.sample(fraction=1, shuffle=True, seed=number).write_parquet(path)
        rows = pl.concat([rows.filter(~pl.int_range(pl.len()).is_in(places.implode())), upsert])
        rows = rows.sort(KEY)
    rows.write_parquet(plain_file(folder, "Polars"), compression_level=1)
    copy = f"COPY rows TO {text(plain_file(folder, 'DuckDB'))}"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.register("rows", rows)
        connection.execute(f"{copy} (COMPRESSION zstd, COMPRESSION_LEVEL 1)")
    pq.write_table(
        rows.to_arrow(), plain_file(folder, "SQL"), compression="zstd", compression_level=1
    )
    # Rows that are written again as they are, so that the answers stay the same.
    rows.sample(min(count, SMALL_ROWS), seed=0).write_parquet(folder / "small.parquet")
    orders = rows.select("l_orderkey").unique(maintain_order=True).sample(20, seed=0)
    orders.write_parquet(folder / "orders.parquet")
