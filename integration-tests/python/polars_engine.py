"""Python's Polars as a writer and a reader of the conformance matrix.

It serves `../src/engines/python.rs`: a JSON request a line, each answered by `{"ok": ...}` or by
`{"error": ...}`. Rows and constants travel in files of Arrow's stream format.
"""

from __future__ import annotations

import json
import logging
import operator
import sys
from collections.abc import Callable
from functools import reduce
from itertools import starmap
from typing import Any, Literal

import paimon_lake
import polars as pl
from paimon_lake import Table, scan_paimon, sink_paimon, write_paimon

COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def write(path: str, file: str, mode: Literal["append", "overwrite"]) -> None:
    rows = pl.read_ipc_stream(file)
    # Both ways in, by a rule that a failing case repeats.
    if rows.height % 2:
        write_paimon(path, rows, mode=mode)
    else:
        sink_paimon(rows.lazy(), path, mode=mode)


def call(path: str, procedure: str, arguments: list[tuple[str, str]]) -> None:
    def value(sql: str) -> str | int | None:
        if sql.startswith("'"):
            return sql[1:-1].replace("''", "'")
        return None if sql == "NULL" else int(sql)

    Table(path).call(procedure, **{name: value(sql) for name, sql in arguments})


def read(
    path: str,
    file: str,
    options: dict[str, str],
    columns: list[str] | None,
    barrier: int | None,
    alternatives: list[list[tuple[str, str, str]]],
) -> None:
    rows = scan_paimon(path, options=options)
    if barrier is not None:
        rows = rows.head(barrier)
    if alternatives:
        each = (reduce(operator.and_, starmap(expression, tests)) for tests in alternatives)
        rows = rows.filter(reduce(operator.or_, each))
    (rows if columns is None else rows.select(columns)).collect().write_ipc_stream(file)


def expression(name: str, test: str, file: str) -> pl.Expr:
    column, values = pl.col(name), pl.read_ipc_stream(file).to_series()
    match test:
        case "is null":
            return column.is_null()
        case "is not null":
            return column.is_not_null()
        case "in":
            return column.is_in(values.implode())
        case "not in":
            return ~column.is_in(values.implode())
        case "starts with":
            return column.str.starts_with(values.item())
    # Python's own datetime would drop nanoseconds.
    plain = values.to_physical() if values.dtype.is_temporal() else values
    compared: pl.Expr = COMPARISONS[test](
        column, pl.lit(plain.item(), plain.dtype).cast(values.dtype)
    )
    return compared


def evaluate(code: str) -> list[str]:
    """An expression that gives a list, in the names of this module and of `paimon_lake`."""
    return [str(item) for item in eval(code, {**globals(), **vars(paimon_lake)})]


def main() -> None:
    logging.getLogger("paimon_lake").setLevel(logging.ERROR)
    operations: dict[str, Callable[..., object]] = {
        "write": write, "call": call, "read": read, "evaluate": evaluate}
    for line in sys.stdin:
        request: dict[str, Any] = json.loads(line)
        try:
            answer = {"ok": operations[request.pop("op")](**request) or []}
        except (Exception, pl.exceptions.PanicException) as error:  # noqa: BLE001
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
