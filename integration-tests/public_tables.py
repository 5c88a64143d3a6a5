"""Reads the public tables in ../shared/tables in all three engines: each must give Java's rows.

The checker that comes with the tables reads the output of `paimon sql`, so Polars and DuckDB write
their answers as Parquet, which the command then prints.
"""

import json
import re
import runpy
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from paimon_lake import duckdb_connect, scan_paimon

TABLES = Path("../shared/tables")
QUERY = re.compile(r"SELECT \* FROM db\.t(?: /\*\+ .* = '(\d+)'\) \*/)?(?: WHERE (.*))?")


def with_polars(table: Path, snapshot: str | None, condition: str, answer: Path) -> None:
    rows = scan_paimon(table, snapshot=int(snapshot) if snapshot else None)
    rows.filter(pl.sql_expr(condition)).collect().write_parquet(answer)


def problems(checker: dict[str, Any], binary: str, duckdb: Any, expected: Any) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as warehouse:
        table, answer = Path(warehouse, "db.db", "t"), Path(warehouse, "answer.parquet")
        shutil.copytree(TABLES / expected["table"], table)
        for query in expected["queries"]:
            parts = QUERY.fullmatch(query["sql"])
            if parts is None:
                raise ValueError(f"a new kind of query: {query['sql']}")
            snapshot, condition = parts[1], parts[2] or "1 = 1"
            printed = query | {"sql": f"SELECT * FROM '{answer}'"}
            outcomes = {"DataFusion": checker["run_query"](binary, warehouse, query)}
            with_polars(table, snapshot, condition, answer)
            outcomes["Polars"] = checker["run_query"](binary, warehouse, printed)
            scan = f"paimon_scan('{table}'{f', snapshot := {snapshot}' if snapshot else ''})"
            duckdb.execute(f"COPY (FROM {scan} WHERE {condition}) TO '{answer}'")
            outcomes["DuckDB"] = checker["run_query"](binary, warehouse, printed)
            yield from (f"{engine}, {query['name']}: {it}" for engine, it in outcomes.items() if it)


def main(binary: str) -> int:
    if not TABLES.is_dir():
        print(f"skipped: {TABLES} is absent")
        return 0
    checker, duckdb = runpy.run_path(str(TABLES / "check")), duckdb_connect()
    passed = failed = 0
    for path in sorted(TABLES.glob("expected/**/*.json")):
        expected = json.loads(path.read_bytes())
        if problem := next(problems(checker, binary, duckdb, expected), None):
            print(f"FAIL {expected['table']}\n  {problem}", flush=True)
        passed, failed = passed + (not problem), failed + bool(problem)
    print(f"{passed} read as Java does in all three engines, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
