"""Random statements for MySQL and MariaDB, and what the lake must then hold, by the server's word."""

from __future__ import annotations

import json
import random
import struct
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import paimon_lake
from mysql_servers import Database

Literal = Callable[[random.Random], str]


def between(low: int, high: int) -> Literal:
    return lambda r: str(r.choice([low, high, 0, r.randint(low, high), r.randint(max(low, -9), min(high, 9))]))


def one_of(*literals: str) -> Literal:
    return lambda r: r.choice(literals)


def decimal(whole: int, scale: int, signs: str = "-+") -> Literal:
    def digits(r: random.Random, count: int) -> str:
        return "".join(r.choices("0123456789", k=r.choice([count, r.randint(0, count)])))

    return lambda r: f"{r.choice(signs)}0{digits(r, whole)}.{digits(r, scale)}"


def text(longest: int, alphabet: str = "ab Z'\\\n\"é€語😀") -> Literal:
    def literal(r: random.Random) -> str:
        chosen = r.choices(alphabet, k=r.choice([0, longest, r.randint(0, min(longest, 9))]))
        return "'" + "".join(chosen).replace("\\", "\\\\").replace("'", "''") + "'"

    return literal


def binary(longest: int) -> Literal:
    return lambda r: f"x'{bytes(r.choices([0, 0, 32, 65, 255], k=r.randint(0, longest))).hex()}'"


def clock(r: random.Random, hours: int = 23) -> str:
    fraction = r.choice([0, 1, 10_000, r.randint(0, 499_999)])
    return f"{r.choice([0, r.randint(0, hours)])}:{r.randint(0, 59)}:{r.randint(0, 59)}.{fraction:06}"


def moment(first: int, last: int) -> Literal:
    return lambda r: f"'{r.randint(first, last):04}-{r.randint(1, 12)}-{r.randint(1, 28)} {clock(r)}'"


def real(largest: int) -> Literal:
    return lambda r: f"{r.choice([0, 1, r.uniform(-1, 1)]):.17f}e{r.choice([0, 15, r.randint(-largest, largest)])}"


def document(r: random.Random, depth: int = 0) -> str:
    parts = range(r.randint(0, 3))
    match r.randrange(0 if depth < 3 else 2, 7 if depth else 2):
        case 0:
            return f"JSON_ARRAY({', '.join(document(r, depth + 1) for _ in parts)})"
        case 1:
            return f"JSON_OBJECT({', '.join(f'{text(4)(r)}, {document(r, depth + 1)}' for _ in parts)})"
        case 2:
            return r.choice([real(20), decimal(12, 11), between(-(2**63), 2**64 - 1), between(-70_000, 70_000)])(r)
        case 3:
            return f"CAST({moment(1000, 9999)(r)} AS {r.choice(['DATE', 'DATETIME(6)', 'TIME(6)'])})"
        case 4:
            return r.choice(["NULL", "TRUE", "FALSE", "REPEAT('long', 20000)", "CAST('-1:2:3.5' AS TIME(1))"])
        case _:
            return text(200)(r)


SHAPES = {
    "POINT": "POINT(1 -2.5)",
    "LINESTRING": "LINESTRING(0 0, 1.25 1)",
    "POLYGON": "POLYGON((0 0, 9 0, 9 9, 0 0), (5 1, 7 1, 7 3, 5 1))",
    "MULTIPOINT": "MULTIPOINT(1 1, 2 2)",
    "MULTILINESTRING": "MULTILINESTRING((0 0, 1 1), (2 2, 3 3))",
    "MULTIPOLYGON": "MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))",
    "GEOMETRYCOLLECTION": "GEOMETRYCOLLECTION(POINT(1 1), LINESTRING(0 0, 1 1))",
}
MANY_LABELS = ", ".join(f"'l{number}'" for number in range(300))
INTEGERS = {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64}
TYPES: dict[str, Literal] = {
    **{name: between(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for name, bits in INTEGERS.items()},
    **{f"{name} UNSIGNED": between(0, 2**bits - 1) for name, bits in INTEGERS.items()},
    "BOOLEAN": between(0, 1),
    "INT(5) ZEROFILL": between(0, 999),
    "FLOAT": real(30),
    "FLOAT(7,2)": decimal(4, 2),
    "DOUBLE": real(300),
    **{f"DECIMAL({w + s},{s})": decimal(w, s) for w, s in [(10, 0), (0, 5), (8, 2), (20, 18), (35, 30), (40, 0)]},
    "DECIMAL(45,3) ZEROFILL": decimal(42, 3, "+"),
    **{f"BIT({bits})": between(0, 2**bits - 1) for bits in (1, 8, 13, 64)},
    "YEAR": one_of("0", "1901", "2024", "2155"),
    "DATE": moment(1, 9999),
    **{f"TIME({digits})": lambda r: f"'{clock(r)}'" for digits in (0, 1, 3)},
    **{f"TIME({digits})": lambda r: f"'{r.choice(['', '-'])}{clock(r, 837)}'" for digits in (4, 6)},
    **{f"DATETIME({digits})": moment(1, 9999) for digits in (0, 2, 3, 5, 6)},
    **{f"TIMESTAMP({digits}) NULL": moment(1971, 2037) for digits in (0, 3, 6)},
    **{f"{name}({size})": text(size) for name in ("CHAR", "VARCHAR") for size in (3, 100)},
    **{name: text(size) for name, size in [("TINYTEXT", 60), ("TEXT", 300), ("MEDIUMTEXT", 9), ("LONGTEXT", 30_000)]},
    **{
        f"{name} CHARACTER SET {charset}": text(9, "a ?" + letters)
        for name, charset, letters in [
            ("VARCHAR(9)", "latin1", "é€"), ("TEXT", "cp850", "é░"), ("CHAR(9)", "gbk", "語言"),
            ("VARCHAR(9)", "sjis", "語ｱ"), ("VARCHAR(9)", "ujis", "語ｱé"), ("CHAR(9)", "ucs2", "é語"),
            ("VARCHAR(9)", "utf16", "é😀"), ("TEXT", "utf16le", "é😀"), ("CHAR(9)", "utf32", "é😀"),
            ("VARCHAR(9)", "utf8mb3", "é語"),
        ]
    },
    **{name: binary(5) for name in ("BINARY(5)", "VARBINARY(5)", "TINYBLOB", "MEDIUMBLOB", "LONGBLOB")},
    **{name: binary(300) for name in ("VARBINARY(300)", "BLOB")},
    "ENUM('a''b', 'c\\\\d', 'x,y', 'é', '')": one_of("1", "2", "3", "4", "5"),
    f"ENUM({MANY_LABELS})": one_of("'l0'", "'l255'", "'l299'"),
    "SET('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'ü')": between(0, 511),
    "JSON": document,
    "GEOMETRY": one_of(*(f"ST_GeomFromText('{shape}', 3857)" for shape in SHAPES.values())),
    **{name: one_of(f"ST_GeomFromText('{shape}')") for name, shape in SHAPES.items()},
}
MARIADB_TYPES: dict[str, Literal] = {
    "UUID": one_of("UUID()", "'123e4567-e89b-42d3-a456-426614170000'", "'00000000-0000-0000-0000-000000000000'"),
    "INET4": one_of("'10.0.0.0'", "'192.0.2.255'"),
    "INET6": one_of("'::'", "'2001:db8::'", "'2001:db8:1:2:3:4:5:6'", "'::ffff:192.0.2.1'"),
}
# What a column may become. The first of each keeps its values, and the last does not.
RETYPED = {
    "TINYINT": ["INT", "VARCHAR(100)"],
    "SMALLINT": ["BIGINT", "DECIMAL(10,2)"],
    "INT UNSIGNED": ["BIGINT", "DOUBLE"],
    "FLOAT": ["DOUBLE"],
    "DECIMAL(10,2)": ["DECIMAL(38,18)", "DECIMAL(10,0)"],
    "VARCHAR(3)": ["VARCHAR(100)", "CHAR(3)"],
    "VARCHAR(100)": ["TEXT", "BLOB"],
    "DATETIME(2)": ["DATETIME(6)", "DATE"],
    "VARCHAR(9) CHARACTER SET latin1": ["VARCHAR(100)"],
}


class History:
    """Each statement is valid after those before it."""

    def __init__(self, seed: int, is_mariadb: bool) -> None:
        self.random, self.names = random.Random(seed), iter(range(10**9))
        self.types = TYPES | (MARIADB_TYPES if is_mariadb else {})
        self.tables: dict[str, dict[str, str]] = {}

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self.names)}"

    def value(self, kind: str) -> str:
        return "NULL" if self.random.random() < 0.15 else self.types[kind](self.random)

    def create(self, kinds: list[str], has_key: bool = True) -> str:
        table = self.name("t")
        self.tables[table] = {self.name("c"): kind for kind in kinds}
        columns = ", ".join(f"{name} {kind}" for name, kind in self.tables[table].items())
        key = "PRIMARY KEY" if has_key else ""
        return f"CREATE TABLE {table} (id INT {key}, {columns}) CHARSET utf8mb4;\n" + self.insert(table)

    def every_type(self) -> str:
        kinds = list(self.types)
        return "".join(self.create(kinds[start::3]) for start in range(3))

    def insert(self, table: str, count: int = 4) -> str:
        columns = self.tables[table]
        rows = [[str(self.random.randrange(40)), *map(self.value, columns.values())] for _ in range(count)]
        listed = ", ".join(f"({', '.join(row)})" for row in rows)
        return f"REPLACE INTO {table} (id, {', '.join(columns)}) VALUES {listed};\n"

    def change_rows(self) -> str:
        table, r = self.random.choice(list(self.tables)), self.random
        column, kind = r.choice(list(self.tables[table].items()))
        some = f"id % 5 = {r.randrange(5)}"
        return r.choice([
            self.insert(table),
            self.insert(table),
            f"UPDATE {table} SET {column} = {self.value(kind)} WHERE {some};\n",
            f"UPDATE IGNORE {table} SET id = id + {r.randint(-2, 2)} WHERE {some};\n",
            f"DELETE FROM {table} WHERE {some} AND id < 30;\n",
        ])

    def transaction(self) -> str:
        first, second, third = (self.change_rows() for _ in range(3))
        xid = f"'{self.name('x')}'"
        prepared = f"XA START {xid}; {first} {second} XA END {xid}; XA PREPARE {xid};"
        return self.random.choice([
            first,
            f"BEGIN; {first} {second} {third} COMMIT;\n",
            f"BEGIN; {first} ROLLBACK;\n",
            f"BEGIN; {first} SAVEPOINT s; {second} ROLLBACK TO s; {third} COMMIT;\n",
            f"{prepared} XA {self.random.choice(['COMMIT', 'ROLLBACK'])} {xid};\n",
        ])

    def change_table(self) -> str:
        table, r = self.random.choice(list(self.tables)), self.random
        columns, new = self.tables[table], self.name("n")
        column, other = r.choice(list(columns)), r.choice(list(columns))
        place = r.choice(["", "FIRST", "AFTER id", f"AFTER {other}" * (other != column)])
        retyped = [name for name, kind in columns.items() if kind in RETYPED]
        match r.randrange(14):
            case 0 | 1:
                columns[new] = r.choice([*self.types, *RETYPED, *RETYPED])
                return f"ALTER TABLE {table} ADD {new} {columns[new]} {place};\n"
            case 2:
                columns[new] = "SMALLINT"
                return f"ALTER TABLE {table} ADD COLUMN {new} SMALLINT DEFAULT 7 {place};\n"
            case 3 if len(columns) > 2:
                del columns[column]
                return f"ALTER TABLE `{table}` DROP COLUMN `{column}`;\n"
            case 4 if columns[column] != "JSON":
                columns[new] = columns.pop(column)
                return f"ALTER TABLE {table} CHANGE {column} {new} {columns[new]} {place};\n"
            case 5 if column != other and "JSON" not in (columns[column], columns[other]):
                columns[column], columns[other] = columns[other], columns[column]
                return f"ALTER TABLE {table} RENAME COLUMN {column} TO {other}, RENAME COLUMN {other} TO {column};\n"
            case 6 | 7 if retyped:
                column = r.choice(retyped)
                columns[column] = r.choice(RETYPED[columns[column]])
                return f"ALTER TABLE {table} MODIFY {column} {columns[column]};\n"
            case 8:
                return f"TRUNCATE {table};\n"
            case 9:
                self.tables[new] = self.tables.pop(table)
                return r.choice([f"RENAME TABLE {table} TO {new};\n", f"ALTER TABLE {table} RENAME {new};\n"])
            case 10:
                shadow = f"CREATE TABLE {new} LIKE {table}; INSERT INTO {new} SELECT * FROM {table} WHERE id > 5;"
                return f"{shadow} RENAME TABLE {table} TO {new}_old, {new} TO {table}; DROP TABLE {new}_old;\n"
            case 11 if len(self.tables) > 4:
                del self.tables[table]
                return f"DROP TABLE {table};\n"
            case 12 if len(self.tables) < 7:
                return self.create(r.sample([*self.types, *RETYPED], 4), has_key=r.random() < 0.6)
            case _:
                return f"/* a remark */ ALTER TABLE {table} COMMENT 'é', FORCE; FLUSH BINARY LOGS;\n"

    def statements(self, count: int) -> str:
        return "".join(self.change_table() if self.random.random() < 0.25 else self.transaction() for _ in range(count))


def reading(column: str, full_type: str) -> tuple[str, Callable[[str], Any]]:
    """An expression for the column as text, and what the lake's value is for that text."""
    kind, _, rest = full_type.partition("(")
    kind, size = kind.split()[0], rest.split(")")[0].split(",")[0]
    if full_type == "tinyint(1)" or full_type == "bit(1)":
        return f"{column} + 0", lambda it: it == "1"
    if kind.upper() in (*INTEGERS, "YEAR"):
        return column, int
    if kind == "bit":
        return f"CAST({column} AS UNSIGNED)", lambda it: int(it).to_bytes((int(size) + 7) // 8, "big")
    if kind == "float":
        return f"CAST({column} AS DOUBLE)", lambda it: struct.unpack("f", struct.pack("f", float(it)))[0]
    if kind == "decimal":
        return column, Decimal if int(size) <= 38 else lambda it: f"{Decimal(it):f}"
    if kind == "time" and int(size or 0) <= 3:
        return column, time.fromisoformat
    if "blob" in kind or "binary" in kind:
        return f"HEX({column})", bytes.fromhex
    if kind.upper() in (*SHAPES, "GEOMETRY", "GEOMCOLLECTION"):
        return f"JSON_SET(ST_AsGeoJSON({column}), '$.srid', ST_SRID({column}))", json.loads
    others: dict[str, Callable[[str], Any]] = {
        "double": float,
        "date": date.fromisoformat,
        "datetime": datetime.fromisoformat,
        "timestamp": lambda it: datetime.fromisoformat(it).replace(tzinfo=UTC),
        "set": lambda it: it.split(",") if it else [],
        "inet6": ip_address,
    }
    return column, others.get(kind, str)


def lake_table(warehouse: Path, name: str) -> paimon_lake.Table:
    return paimon_lake.Table(warehouse / f"{name.replace('.', '.db/')}")


def differences(server: Database, database: str, warehouse: Path) -> list[str]:
    """Between every table of the database and the lake's of the same name."""
    described = server.sql(
        "SELECT table_name, column_name, LEFT(column_type, 20) FROM information_schema.columns "
        f"WHERE table_schema = '{database}' ORDER BY table_name, ordinal_position"
    )
    tables: dict[str, dict[str, tuple[str, Callable[[str], Any]]]] = {}
    for table, column, full_type in described:
        tables.setdefault(table, {})[column] = reading(f"`{column}`", full_type)
    queries = "SET time_zone = '+00:00';"
    for table, columns in tables.items():
        texts = ", ".join(f"HEX(CONVERT({expression} USING utf8mb4))" for expression, _ in columns.values())
        queries += f"SELECT '{table}', {texts} FROM `{table}`;"
    answers, found = server.sql(queries, database), []
    for table, columns in tables.items():
        parsers = [parse for _, parse in columns.values()]
        expected = [
            [None if it == "NULL" else parse(bytes.fromhex(it).decode()) for parse, it in zip(parsers, row[1:], strict=True)]
            for row in answers
            if row[0] == table
        ]
        stored = lake_table(warehouse, f"{database}.{table}").to_arrow()
        if sorted(stored.column_names) != sorted(columns):
            found.append(f"{table} has the columns {stored.column_names}, not {list(columns)}")
            continue
        actual = [
            [parse(row[name]) if parse in (json.loads, ip_address) and row[name] else row[name] for name, (_, parse) in columns.items()]
            for row in stored.to_pylist()
        ]
        found += [f"{table}: {fault}"[:600] for fault in unequal(list(columns), expected, actual)]
    return found


def unequal(columns: list[str], expected: list[list[Any]], actual: list[list[Any]]) -> list[str]:
    if len(expected) != len(actual):
        return [f"{len(actual)} rows, not {len(expected)}"]

    def order(row: list[Any]) -> list[str]:
        plain = [f"{it:.30f}" if isinstance(it, int | Decimal) else json.dumps(it, sort_keys=True, default=str) for it in row]
        return [plain[columns.index("id")] if "id" in columns else "", *plain]

    pairs = zip(sorted(expected, key=order), sorted(actual, key=order), strict=True)
    values = (triple for pair in pairs for triple in zip(columns, *pair, strict=True))
    return [f"{column} is {got!r:.250}, not {wanted!r:.250}" for column, wanted, got in values if wanted != got][:5]
