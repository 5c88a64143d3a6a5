"""Computes the expressions of `sql/expressions` in real Flink and in the command, and compares.

Each line is an expression over the table `edges`, whose rows are seeded mixtures of edge values and
nulls. One that starts with `GROUP ` is an aggregate by `g`. A line `ZONE name` sets the time zone.

Values and result types must agree. The differences that `docs/sql.md` states are marked, and must
be there: after ` => ` comes the type that the result has here, or `other values`.
"""

from __future__ import annotations

import json
import math
import random
import re
import runpy
import subprocess
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).parent.parent / "sql" / "expressions"
RUNNER = runpy.run_path(str(FOLDER.parent / "run"))
ROWS = 48
TOGETHER = 25
OTHER_VALUES = "other values"

MOMENTS = [
    datetime.fromisoformat(text)
    for text in [
        "2024-02-29 23:59:58.123",
        "1970-01-01 00:00:00.000",
        "1969-12-31 23:59:59.999",
        "2021-01-03 12:00:00.000",
        "2024-12-30 00:30:07.050",
        "2023-03-12 07:15:00.000",
        "2023-11-05 06:00:00.500",
        "2000-01-31 13:05:09.000",
        "2999-12-31 23:59:59.000",
    ]
]
WORDS = [
    "",
    " ",
    "a",
    "abc",
    "Hello World",
    "  pad  ",
    "a,b,,c",
    "aXbXc",
    "ÄÖß straße",
    "湖水 lake",
    "4111-1111-1111-1234",
    "100%_sure",
    "tab\there",
    "it's",
    "k1=v1,k2=v2",
    "a.b|c",
]
NUMERALS = ["0", "12", "-7", " 42 ", "+5", "1.5", "-0.25", "1e3", "007", "abc", "", "true", "No"]
DOCUMENTS = [
    '{"a": 1, "b": {"c": [1, 2.5, "x", null]}, "t": true}',
    '{"a": "text", "b": null}',
    "[1, [2], {}]",
    '{"a": {"k": "é\\n"}}',
    '"word"',
    "12",
    "null",
    "{broken",
    "",
]
TIMES = [
    "2024-02-29 23:59:58",
    "2021-01-03 01:02:03.456",
    "2024-02-29",
    "1969-12-31 23:59:59",
    "soon",
]
WHOLE = [0, 1, -1, 2, 7, -7, 10, 100, 255, -128, 12345]
REALS = [0.0, 1.0, -1.0, 0.5, -2.5, 2.5, 3.14159, 100.0, 1e-5, 1234567.875, 1e10, -0.1]
PRICES = ["0", "1", "-1", "0.05", "2.5", "-2.5", "3.45", "99.99", "12345678.91", "-0.01"]

# The name, the type in SQL and in Arrow, and the values.
COLUMNS: list[tuple[str, str, Any, list[Any]]] = [
    ("flag", "BOOLEAN", pa.bool_(), [True, False]),
    ("tiny", "TINYINT", pa.int8(), [0, 1, -1, 5, 11, -11]),
    ("n", "INT", pa.int32(), [0, 1, 2, 3, 5, -1, -2, -4, 20]),
    ("m", "INT", pa.int32(), [0, 1, 2, 3, 4, -1, 10]),
    ("i", "INT", pa.int32(), WHOLE),
    ("big", "BIGINT", pa.int64(), [*WHOLE, 1_700_000_000, -86_401, 4_000_000_000]),
    ("f", "FLOAT", pa.float32(), REALS),
    ("x", "DOUBLE", pa.float64(), REALS),
    ("y", "DOUBLE", pa.float64(), REALS),
    ("price", "DECIMAL(10, 2)", pa.decimal128(10, 2), [Decimal(text) for text in PRICES]),
    (
        "rate",
        "DECIMAL(7, 4)",
        pa.decimal128(7, 4),
        [Decimal(t) for t in ["1", "0.0005", "-3", "7.1255"]],
    ),
    ("wide", "DECIMAL(38, 18)", pa.decimal128(38, 18), [Decimal(text) for text in PRICES]),
    ("s", "STRING", pa.string(), WORDS),
    ("t", "STRING", pa.string(), ["", "a", "b", "X", ",", " ", "ab", "1", "l"]),
    ("numeral", "STRING", pa.string(), NUMERALS),
    ("doc", "STRING", pa.string(), DOCUMENTS),
    ("written", "STRING", pa.string(), TIMES),
    ("bin", "BYTES", pa.binary(), [b"", b"abc", "é".encode(), b"\x00\x7f"]),
    ("d", "DATE", pa.date32(), [moment.date() for moment in MOMENTS] + [date(2024, 3, 31)]),
    ("clock", "TIME(0)", pa.time32("ms"), [time(0), time(23, 59, 59), time(12, 30, 5)]),
    ("ts", "TIMESTAMP(3)", pa.timestamp("ms"), MOMENTS),
    ("ts2", "TIMESTAMP(6)", pa.timestamp("us"), MOMENTS),
    (
        "ltz",
        "TIMESTAMP_LTZ(3)",
        pa.timestamp("ms", "UTC"),
        [m.replace(tzinfo=timezone.utc) for m in MOMENTS],
    ),
    (
        "ints",
        "ARRAY<INT>",
        pa.list_(pa.int32()),
        [[], [1], [3, 1, 2], [1, None, 1], [None], [2, 2, 5, 0]],
    ),
    ("ints2", "ARRAY<INT>", pa.list_(pa.int32()), [[], [1, 2], [None, 5], [9]]),
    (
        "words",
        "ARRAY<STRING>",
        pa.list_(pa.string()),
        [[], ["a"], ["b", None, "a", "b"], ["", "X"]],
    ),
    (
        "pairs",
        "MAP<STRING, INT>",
        pa.map_(pa.string(), pa.int32()),
        [[], [("a", 1)], [("a", None), ("b", 2)]],
    ),
    (
        "point",
        "ROW<px INT, py STRING>",
        pa.struct({"px": pa.int32(), "py": pa.string()}),
        [{"px": 1, "py": "a"}, {"px": None, "py": None}],
    ),
]

# Takes a query and a zone, and gives the rows as JSON and the columns' types.
Flink = Callable[[str, str], tuple[list[str], list[str]]]


class Comparison:
    def __init__(self, binary: str, warehouse: Path, flink: Flink) -> None:
        self.binary, self.warehouse, self.flink = binary, warehouse, flink

    def create_table(self, seed: int) -> None:
        draws = random.Random(seed)
        columns = {"id": pa.array(range(ROWS)), "g": pa.array(row % 5 for row in range(ROWS))}
        for name, _, kind, values in COLUMNS:
            column = ([*values, None] * ROWS)[:ROWS]
            columns[name] = pa.array(draws.sample(column, ROWS), kind)
        self.warehouse.mkdir(parents=True, exist_ok=True)
        file = self.warehouse.with_suffix(".parquet")
        pq.write_table(pa.table(columns), file)
        declared = ", ".join(f"{name} {kind}" for name, kind, *_ in COLUMNS)
        source = str(file).replace("'", "''")
        self.run(
            f"CREATE TABLE edges (id INT, g INT, {declared}); INSERT INTO edges SELECT * FROM '{source}'"
        )

    def run(self, sql: str) -> list[list[Any]]:
        command = [self.binary, "sql", "--warehouse", str(self.warehouse), "--format", "json"]
        done = subprocess.run(
            [*command, "-c", sql], check=False, capture_output=True, encoding="utf-8"
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        return [list(parsed(line).values()) for line in done.stdout.split("\n") if line]

    def differences(self, file: Path) -> Iterator[str]:
        zone = "UTC"
        groups: dict[tuple[str, bool], list[str]] = {}
        for line in file.read_text(encoding="utf-8").splitlines():
            if line.startswith("ZONE "):
                zone = line.removeprefix("ZONE ")
            elif line.strip() and not line.startswith("#"):
                is_aggregate = line.startswith("GROUP ")
                groups.setdefault((zone, is_aggregate), []).append(line.removeprefix("GROUP "))
        if not groups:
            yield f"{file.name} has no expression"
        for (zone, is_aggregate), lines in groups.items():
            for start in range(0, len(lines), TOGETHER):
                yield from self.compare(lines[start : start + TOGETHER], zone, is_aggregate)

    def compare(self, expressions: list[str], zone: str, is_aggregate: bool) -> Iterator[str]:
        marked = [line.partition(" => ")[::2] for line in expressions]
        items = ", ".join(f"{text} AS c{number}" for number, (text, _) in enumerate(marked))
        key = "g" if is_aggregate else "id"
        sql = f"SELECT {key}, {items} FROM edges" + (" GROUP BY g" if is_aggregate else "")
        side = "here"
        try:
            ours = self.run(
                f"SET 'table.local-time-zone' = '{zone}'; "
                f"CREATE TEMPORARY VIEW v AS {sql}; DESCRIBE v; {sql}"
            )
            side = "in Flink"
            lines, types = self.flink(sql, zone)
        except RuntimeError as error:
            if len(expressions) == 1:
                yield f"{expressions[0]} fails {side}: {str(error)[:300]}"
                return
            half = len(expressions) // 2
            for part in (expressions[:half], expressions[half:]):
                yield from self.compare(part, zone, is_aggregate)
            return
        own_types, ours = [row[1] for row in ours[: len(types)]], ours[len(types) :]
        theirs = sorted(map(parsed, lines), key=lambda row: row[0])
        pairs = list(zip(theirs, sorted(ours, key=lambda row: row[0]), strict=True))
        for column, (text, mark) in enumerate(marked, 1):
            wrong = [
                f"{key} {want[0]}: {want[column]!r} in Flink, {got[column]!r} here"
                for want, got in pairs
                if not same(want[column], got[column], types[column])
            ]
            if bool(wrong) != (mark == OTHER_VALUES):
                yield f"{text} ({types[column]}, {zone}), {len(wrong)} rows: {'; '.join(wrong[:3])}"
            own, flinks = carried(own_types[column]), carried(types[column])
            if (own if own != flinks else "") != mark.removesuffix(OTHER_VALUES):
                yield f"{text} is {flinks} in Flink, and {own} here"


def carried(kind: str) -> str:
    """A type without what a result does not carry here: lengths, exact digits and nullability."""
    for pattern, plain in [
        (r" NOT NULL|`", ""),
        (r"\b(VAR)?CHAR\(\d+\)", "STRING"),
        (r"\b(VAR)?BINARY\(\d+\)", "BYTES"),
        (r"TIMESTAMP(\(\d\)) WITH LOCAL TIME ZONE", r"TIMESTAMP_LTZ\1"),
        (r"(TIME\w*)\([0-2]\)", r"\1(3)"),
        (r"MULTISET<(.*)>", r"MAP<\1, INT>"),
    ]:
        kind = re.sub(pattern, plain, kind)
    return kind


def parsed(line: str) -> Any:
    """Gson writes the floats that JSON lacks as bare words, and the command as text."""
    return json.loads(line, parse_float=Decimal, parse_constant=str)


def same(want: Any, got: Any, kind: str) -> bool:
    """Only spelling may differ. A decimal must have the same scale."""
    if isinstance(want, list):
        return (
            isinstance(got, list)
            and len(want) == len(got)
            and all(same(one, other, kind) for one, other in zip(want, got, strict=True))
        )
    if isinstance(want, dict):
        found = RUNNER["members"](got)
        return (
            found is not None
            and found.keys() == want.keys()
            and all(same(value, found[key], kind) for key, value in want.items())
        )
    if want is None or got is None or isinstance(want, bool):
        return want is got
    if kind.startswith(("FLOAT", "DOUBLE")) or (
        isinstance(want, Decimal) and "DECIMAL" not in kind
    ):
        one, other = float(want), float(got)
        close = 1e-6 if "FLOAT" in kind else 1e-9
        return str(one) == str(other) or math.isclose(one, other, rel_tol=close)
    if isinstance(want, Decimal):
        return (
            RUNNER["NUMBER"].fullmatch(str(got)) is not None
            and want.compare_total(Decimal(got)) == 0
        )
    if "TIME" in kind and isinstance(want, str) and isinstance(got, str):
        return instant(want) == instant(got)
    return bool(want == got) or (kind.startswith("DECIMAL") and str(want) == got)


def instant(text: str) -> object:
    """A time with an offset is compared as the moment that it names."""
    parts = RUNNER["clock"](text[:-6] + "Z" if text[-6:-5] in "+-" and len(text) > 19 else text)
    if isinstance(parts, str) or not parts[3]:
        return parts
    offset = "+00:00" if text.endswith("Z") else text[-6:]
    return datetime.fromisoformat(f"{parts[0]} {parts[1]}{offset}"), parts[2]
