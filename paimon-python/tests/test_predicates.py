"""Random predicates give the same rows pushed into a table as applied to its rows in memory.

`PAIMON_TEST_SEED=n` draws other ones.
"""

import functools
import math
import operator
import os
import random
from datetime import date, datetime, time, timezone
from decimal import Decimal

import datafusion
import polars as pl
import pyarrow as pa
import pytest
from datafusion import functions
from paimon_lake import Table, _polars_scan, scan_paimon, write_paimon

SEED = int(os.environ.get("PAIMON_TEST_SEED", "1"))
PREDICATES = 150
FLOATS = [-math.inf, -1.5, -0.0, 0.0, 0.1, 1.0, 16_777_217.0, math.inf, math.nan]
TIMES = [
    datetime.fromisoformat(text)
    for text in ["1969-12-31 23:59:59.999", "1970-01-01", "2024-02-29 12:00:00.001"]
]
BETWEEN_MILLISECONDS = [moment.replace(microsecond=moment.microsecond + 500) for moment in TIMES]
INSTANTS = [moment.replace(tzinfo=timezone.utc) for moment in TIMES + BETWEEN_MILLISECONDS]

# Each column's type, its values, and constants that it cannot hold.
COLUMNS = {
    "part": (pa.int32(), [0, 1, 2], [1.5, 2**40]),
    "id": (pa.int64(), list(range(0, 60, 7)), [-1, 7.5]),
    "tiny": (pa.int8(), [-128, 0, 5, 127], [128, -1000, 4.5]),
    "big": (pa.int64(), [-(2**63), -1, 2**53, 2**53 + 1, 2**63 - 1], [float(2**53)]),
    "single": (pa.float32(), FLOATS, [1, 16_777_217]),
    "double": (pa.float64(), FLOATS, [1, 0.1 + 2**-56]),
    "money": (
        pa.decimal128(9, 2),
        [Decimal(text) for text in ["-1.50", "0.00", "1.25", "1.26"]],
        [Decimal("1.255"), 1, 1.25],
    ),
    "text": (pa.string(), ["", "a", "ab", "b", "é", "a" * 20 + "b", "a" * 20 + "c"], ["a" * 20]),
    "bytes": (pa.binary(), [b"", b"\x00", b"a", b"\xff"], [b"\x80"]),
    "flag": (pa.bool_(), [False, True], []),
    "day": (pa.date32(), [moment.date() for moment in TIMES], [date(2000, 1, 1), *TIMES]),
    "clock": (pa.time32("ms"), [moment.time() for moment in TIMES], [time(12, 0, 0, 500)]),
    "moment": (pa.timestamp("ms"), TIMES, BETWEEN_MILLISECONDS),
    "instant": (pa.timestamp("us", "UTC"), INSTANTS, []),
}
SCHEMA = pa.schema([("serial", pa.int64()), *((name, spec[0]) for name, spec in COLUMNS.items())])
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
TABLES = {
    "upserted": {"primary_key": ["part", "id"], "options": {"bucket": 2, "write-only": True}},
    "appended": {},
}


@pytest.fixture(scope="module", params=TABLES)
def table_and_rows(request, tmp_path_factory):
    """Each commit draws on a few values, so that files' statistics differ. `serial` names a row."""
    chance, path, live = random.Random(SEED), tmp_path_factory.mktemp("table"), {}
    for commit in range(5):
        drawn = {name: chance.sample([*spec[1], None], 2) for name, spec in COLUMNS.items()}
        batch = []
        for serial in range(commit * 30, commit * 30 + 30):
            row = {name: chance.choice(values) for name, values in drawn.items()}
            row |= {"serial": serial, "id": chance.randrange(60)}
            row["part"] = row["id"] % 3
            batch.append(row)
            live[row["id"] if request.param == "upserted" else serial] = row
        data = pa.Table.from_pylist(batch, SCHEMA)
        write_paimon(path, data, partition_by="part", **TABLES[request.param])
    return Table(path), pa.Table.from_pylist(list(live.values()), SCHEMA)


class Polars:
    column, literal = staticmethod(pl.col), staticmethod(pl.lit)

    @staticmethod
    def is_in(column, values, arrow_type):
        return column.is_in(pl.Series(pa.array(values, arrow_type)).implode())

    @staticmethod
    def between(column, low, high, chance):
        return column.is_between(low, high, chance.choice(["both", "left", "right", "none"]))

    @staticmethod
    def starts_with(column, prefix):
        return column.str.starts_with(prefix)


class DataFusion:
    column, literal = staticmethod(datafusion.col), staticmethod(datafusion.lit)
    starts_with = staticmethod(functions.starts_with)

    @staticmethod
    def is_in(column, values, arrow_type):
        return functions.in_list(column, [datafusion.lit(pa.scalar(v, arrow_type)) for v in values])

    @staticmethod
    def between(column, low, high, chance):
        return column.between(low, high, negated=chance.random() < 0.3)


def predicate(engine, chance, depth=2):
    if depth > 0 and chance.random() < 0.6:
        join = chance.choice([operator.and_, operator.or_])
        joined = functools.reduce(join, (predicate(engine, chance, depth - 1) for _ in range(2)))
        return ~joined if chance.random() < 0.3 else joined
    name = chance.choice(list(COLUMNS))
    (arrow_type, values, misfits), column = COLUMNS[name], engine.column(name)

    def constant():
        value = chance.choice(misfits if misfits and chance.random() < 0.3 else values)
        # DataFusion compares times only of one unit.
        is_typed = engine is DataFusion and name == "clock"
        return engine.literal(pa.scalar(value, arrow_type) if is_typed else value)

    match chance.randrange(8):
        case 0:
            return chance.choice([column.is_null(), column.is_not_null()])
        case 1:
            listed = engine.is_in(column, chance.sample([*values, None], 2), arrow_type)
            return chance.choice([listed, ~listed])
        case 2:
            return engine.between(column, constant(), constant(), chance)
        case 3 | 4 if name == "text":
            return engine.starts_with(column, constant())
        case 3 | 4 if name == "flag":
            return chance.choice([column, ~column])
    return chance.choice(COMPARISONS)(*chance.sample([column, constant()], 2))


def test_polars(table_and_rows, monkeypatch):
    table, model = table_and_rows
    translate, wholly_pushed = _polars_scan.translate, []

    def counted(*arguments):
        pushed, is_whole = translate(*arguments)
        wholly_pushed.append(is_whole)
        return pushed, is_whole

    monkeypatch.setattr(_polars_scan, "translate", counted)
    chance, scan, frame, sizes = random.Random(SEED), scan_paimon(table), pl.DataFrame(model), set()
    for _ in range(PREDICATES):
        test, engine = predicate(Polars, chance), chance.choice(["in-memory", "streaming"])
        found = scan.filter(test).select("serial").collect(engine=engine)["serial"]
        assert sorted(found) == sorted(frame.filter(test)["serial"]), f"seed {SEED}: {test}"
        sizes.add(len(found))
    assert sum(wholly_pushed) > PREDICATES / 2 and len(sizes) > 20


def test_datafusion(table_and_rows):
    table, model = table_and_rows
    context = datafusion.SessionContext()
    context.register_table("paimon", table)
    context.register_record_batches("memory", [model.cast(table.schema).to_batches()])
    chance, pushed, sizes = random.Random(SEED), 0, set()
    for _ in range(PREDICATES):
        test = predicate(DataFusion, chance)
        query, plain = (
            context.table(t).filter(test).select("serial") for t in ["paimon", "memory"]
        )
        found, expected = (sorted(rows.to_pydict()["serial"]) for rows in [query, plain])
        assert found == expected, f"seed {SEED}: {test}"
        pushed += "full_filters" in query.optimized_logical_plan().display_indent()
        sizes.add(len(found))
    assert pushed > PREDICATES / 2 and len(sizes) > 20
