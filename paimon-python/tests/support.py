"""What the `orders` fixture holds, and rows in a form that compares."""

import polars as pl
import pyarrow as pa

FIRST = [(1, "open", 10), (2, "open", 20)]
LATEST = [(1, "open", 10), (2, "paid", 25), (3, "open", 30)]


def rows(source) -> list[tuple]:
    """Sorted by the first column."""
    table = pa.table(source.collect() if isinstance(source, pl.LazyFrame) else source)
    return sorted(zip(*table.to_pydict().values(), strict=True), key=lambda row: row[0])
