"""Ten much-used functions of Flink in `paimon_lake.sql`, beside their equivalents in DuckDB.

`functions.py SOURCE` prints each one's seconds here and in DuckDB, as JSON. Both engines read the
same rows of TPC-H's `lineitem` from memory, and give the greatest result.
"""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import duckdb
import paimon_lake

COLUMNS = """l_comment AS words, l_shipmode AS mode, l_extendedprice AS price, l_orderkey AS id,
    l_shipdate::TIMESTAMP + to_seconds(l_partkey) AS ts, ts::TEXT AS written,
    format('{{"id": {}, "mode": "{}"}}', l_partkey, l_shipmode) AS doc"""
CALLS = {
    "DATE_FORMAT(ts, 'yyyy-MM-dd')": "strftime(ts, '%Y-%m-%d')",
    "TO_TIMESTAMP(written)": "written::TIMESTAMP",
    "SUBSTR(words, 3, 8)": "substr(words, 3, 8)",
    "CONCAT(mode, '-', words)": "mode || '-' || words",
    "UPPER(words)": "upper(words)",
    "REGEXP_REPLACE(words, '[aeiou]', '*')": "regexp_replace(words, '[aeiou]', '*', 'g')",
    "REGEXP_EXTRACT(words, '([a-z]+)ly', 1)": "regexp_extract(words, '([a-z]+)ly', 1)",
    "JSON_VALUE(doc, '$.mode')": "doc ->> '$.mode'",
    "ROUND(price, 1)": "round(price, 1)",
    "CAST(id AS STRING)": "id::TEXT",
}
RUNS = 3


def timed(query: Callable[[str], Any], call: str) -> tuple[float, Any]:
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        answer = query(f"SELECT max({call}) FROM t")
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), answer


def in_paimon(rows: Any, sql: str) -> Any:
    return paimon_lake.sql(sql, {"t": rows})[0][0].as_py()


def main(source: str) -> None:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.read_parquet(source).select(COLUMNS).create("t")
    rows = connection.table("t").to_arrow_table(batch_size=8192)
    steps = []
    for ours, theirs in CALLS.items():
        # DuckDB touches no other column, and PyArrow takes longer to hand them over than to round.
        used = rows.select([name for name in rows.column_names if name in re.findall(r"\w+", ours)])
        own, found = timed(partial(in_paimon, used), ours)
        peer, expected = timed(lambda sql: connection.execute(sql).fetchall()[0][0], theirs)
        if found != expected:
            raise ValueError(f"{ours} gives {found!r}, and DuckDB {expected!r}")
        steps.append((ours, (own, peer)))
    json.dump(steps, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
