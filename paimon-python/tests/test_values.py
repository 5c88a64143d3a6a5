"""A value is stored as it was given, or refused by name."""

import random
from collections import Counter, namedtuple
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import ROUND_HALF_UP, Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from paimon_lake import Catalog, InvalidInputError, Table, write_paimon
from support import LATEST, rows

DAY, NOON = date(2024, 2, 29), datetime.fromisoformat("2024-02-29 12:00")
MIDNIGHT = datetime.combine(DAY, time())
IN_UTC = NOON.replace(tzinfo=timezone.utc)
IN_OSLO = IN_UTC.astimezone(timezone(timedelta(hours=1)))
FINE = pd.Timestamp("2024-02-29 12:00:00.000000001")
AN_ID = UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
AB = {"a": 10, "b": 20}
Pair = namedtuple("Pair", "b a")
Colour = Enum("Colour", {"RED": "red"})


@dataclass
class Point:
    b: int
    a: int


@pytest.fixture
def table_of(tmp_path):
    def create(kind):
        catalog = Catalog(tmp_path)
        catalog.sql(f"CREATE TABLE t (c {kind})")
        return catalog.table("t")

    return create


def stored(table):
    return table.to_arrow()["c"].to_pylist()


PLAIN = {
    "rows": lambda values: [{"c": value} for value in values],
    "columns": lambda values: {"c": values},
    "pandas": lambda values: pd.DataFrame({"c": pd.Series(values, dtype=object)}),
    "polars": lambda values: pl.Series("c", values, pl.Object).to_frame(),
}

# A type, values that fit it, and how they read back.
FITTING = [
    ("BOOLEAN", [True, np.False_, np.nan, pd.NA], [True, False, None, None]),
    ("TINYINT", [1, 2.0, Decimal(3), np.uint64(4), "5"], [1, 2, 3, 4, 5]),
    ("BIGINT", [2**63 - 1, 1.0, np.nan], [2**63 - 1, 1, None]),
    ("FLOAT", [0.1, 2**24, np.float16(1.5)], [float(np.float32(0.1)), 2**24, 1.5]),
    ("DOUBLE", [2**70, 10**23, Decimal("0.1"), np.float32(0.5)], [2.0**70, 1e23, 0.1, 0.5]),
    ("DECIMAL(38, 0)", [10**37, -1], [10**37, -1]),
    ("DECIMAL(38, 18)", [1.1, np.float32(0.1)], [Decimal("1.1"), Decimal("0.1")]),
    ("DECIMAL(5, 2)", [Decimal("1.2500"), 1.25, "1.250"], [Decimal("1.25")] * 3),
    ("STRING", ["a", 1, AN_ID, Colour.RED, np.nan], ["a", "1", str(AN_ID), "red", None]),
    ("BYTES", [bytearray(b"a"), memoryview(b"b"), AN_ID, "c"], [b"a", b"b", AN_ID.bytes, b"c"]),
    ("DATE", [DAY, MIDNIGHT, np.datetime64(DAY), "2024-02-29", pd.NaT], [DAY] * 4 + [None]),
    ("TIME(3)", [time(1, 2, 3, 4000), "01:02:03.004000"], [time(1, 2, 3, 4000)] * 2),
    ("TIMESTAMP(0)", [DAY, NOON, IN_UTC, np.datetime64(NOON, "m")], [MIDNIGHT] + [NOON] * 3),
    ("TIMESTAMP(6)", [datetime.max, np.datetime64("NaT", "s")], [datetime.max, None]),
    ("TIMESTAMP(9)", [NOON, FINE, FINE.to_datetime64()], [NOON, FINE, FINE]),
    ("TIMESTAMP_LTZ(3)", [IN_OSLO, IN_UTC, NOON, IN_OSLO.isoformat()], [IN_UTC] * 4),
    ("ARRAY<INT>", [(1, None), {2}, np.array([3.0]), [], np.nan], [[1, None], [2], [3], [], None]),
    ("ARRAY<FLOAT>", [np.array([0.5]), None], [[0.5], None]),
    ("MAP<STRING, INT>", [{"a": None}, [("b", 2)], {}], [[("a", None)], [("b", 2)], []]),
    ("MAP<INT, ARRAY<DATE>>", [{1: [DAY, MIDNIGHT]}, None], [[(1, [DAY, DAY])], None]),
    ("MULTISET<STRING>", [Counter("aab")], [[("a", 2), ("b", 1)]]),
    ("ROW<a INT, b INT>", [(10, 20), Pair(20, 10), Point(20, 10), None], [AB] * 3 + [None]),
    ("ROW<a INT, b MAP<INT, INT>>", [{"B": {1: 2}}], [{"a": None, "b": [(1, 2)]}]),
    ("ROW<a INT, b INT>", [{}], [{"a": None, "b": None}]),
]


@pytest.mark.parametrize("form", PLAIN)
@pytest.mark.parametrize(("kind", "values", "expected"), FITTING)
def test_plain_values_that_fit_are_taken(table_of, form, kind, values, expected):
    table = table_of(kind)
    write_paimon(table, PLAIN[form](values))
    assert stored(table) == expected


@pytest.mark.parametrize(("kind", "values", "expected"), FITTING)
def test_an_update_takes_the_same_values(table_of, kind, values, expected):
    table = table_of(kind)
    write_paimon(table, {"c": [None]})
    for value, wanted in zip(values, expected, strict=True):
        table.update(values={"c": value})
        assert stored(table) == [wanted]


@pytest.mark.parametrize("kind", sorted({kind for kind, *_ in FITTING}))
def test_a_column_without_values_fits_every_type(table_of, kind):
    table = table_of(kind)
    write_paimon(table, pd.DataFrame({"c": [np.nan]}))
    write_paimon(table, pd.DataFrame({"c": [pd.NaT]}))
    write_paimon(table, pl.DataFrame({"c": [None]}, {"c": pl.String}))
    assert stored(table) == [None] * 3


@pytest.mark.parametrize(
    ("kind", "column", "expected"),
    [
        ("INT", pd.Series([1, None]), [1, None]),
        ("INT", pd.Series([1, 0], dtype="Sparse[int]"), [1, 0]),
        ("INT", np.array([1.0, np.nan]), [1, None]),
        ("INT", pa.RunEndEncodedArray.from_arrays([2], [7]), [7, 7]),
        ("BIGINT", pl.Series([1], dtype=pl.Int128), [1]),
        ("BOOLEAN", pd.Series([True, np.nan]), [True, None]),
        ("DATE", pd.Series([MIDNIGHT, None]), [DAY, None]),
        ("DATE", pd.Series([MIDNIGHT]).dt.tz_localize("Asia/Tokyo"), [DAY]),
        ("DATE", np.array([DAY], "datetime64[D]"), [DAY]),
        ("DATE", pa.array([DAY], pa.date64()), [DAY]),
        ("STRING", np.array(["a"]), ["a"]),
        ("ARRAY<INT>", [np.ma.array([1, 2], mask=[False, True])], [[1, None]]),
        ("ROW<a INT NOT NULL>", pa.array([{"a": "1"}, None]), [{"a": 1}, None]),
        ("ARRAY<INT>", np.array([[1, 2]]), [[1, 2]]),
        ("MAP<STRING, INT>", pl.Series([AB, None]), [list(AB.items()), None]),
        ("MAP<INT, INT>", pl.Series([[{"value": 2, "key": 1}]]), [[(1, 2)]]),
    ],
)
def test_the_libraries_own_columns_are_taken(table_of, kind, column, expected):
    table = table_of(kind)
    write_paimon(table, {"c": column})
    assert stored(table) == expected


# A type, a value that it cannot hold, and a part of the message.
MISFITS = [
    ("DECIMAL(5, 2)", Decimal("1.005"), "after the point"),
    ("DECIMAL(5, 2)", "1.005", "after the point"),
    ("DECIMAL(5, 2)", 0.1 + 0.2, "0.30000000000000004"),
    ("DOUBLE", 2**53 + 1, "last digits"),
    ("DOUBLE", str(2**53 + 1), "last digits"),
    ("DOUBLE", "1e-400", "last digits"),
    ("FLOAT", Decimal(2**24 + 1), "last digits"),
    ("FLOAT", 1e-60, "last digits"),
    ("BIGINT", 2**63, "does not fit"),
    ("DATE", NOON, "time of day"),
    ("DATE", "2024-02-29 12:00:00", "time of day"),
    ("TIME(3)", "12:00:00.0001", "does not fit"),
    ("TIME(3)", "0830", "does not fit"),
    ("TIME(3)", time(12, tzinfo=timezone.utc), "zone"),
    ("TIMESTAMP(0)", NOON.replace(microsecond=1000), "after the point"),
    ("TIMESTAMP(3)", "2024-02-29 12:00:00.0001", "after the point"),
    ("TIMESTAMP(6)", FINE, "after the point"),
    ("TIMESTAMP(6)", IN_OSLO, "time zone"),
    ("TIMESTAMP(6)", IN_OSLO.isoformat(), "time zone"),
    ("ARRAY<DECIMAL(3, 1)>", [1, 0.25], "0.25"),
    ("MAP<STRING, INT>", [("a", 1), ("a", 2)], "'a' twice"),
    ("MAP<INT, INT>", {**dict.fromkeys(range(20), 0), "7": 1}, "'7' twice"),
    ("ROW<a INT, b INT>", {"y": 20, "x": 10}, "field `y`"),
    ("ROW<a INT, b INT>", {"a": 1, "A": 2}, "`a` is given twice"),
    ("ROW<a INT, b INT>", (1, 2, 3), r"not a \(a, b\)"),
    ("ROW<ab INT, AB INT>", {"Ab": 1}, "field `Ab`"),
]


@pytest.mark.parametrize(("kind", "value", "reason"), MISFITS)
def test_a_value_that_would_change_is_refused(table_of, kind, value, reason):
    table = table_of(kind)
    write_paimon(table, {"c": [None]})
    for form in PLAIN.values():
        with pytest.raises(InvalidInputError, match=f"column `c`.*{reason}"):
            write_paimon(table, form([None, value]))
    with pytest.raises(InvalidInputError, match=f"column `c`.*{reason}"):
        table.update(values={"c": value})
    assert stored(table) == [None]


@pytest.mark.parametrize(
    ("kind", "column", "reason"),
    [
        ("BIGINT", pd.Series(pd.period_range("2024-01", periods=1, freq="M")), "periods"),
        ("BOOLEAN", pd.Series([np.nan, 0.5]), "DOUBLE does not fit BOOLEAN"),
        ("MAP<STRING, INT>", pa.array([{"a": 1}, {"b": 2}]), "absent key"),
        ("MAP<STRING, INT>", pa.array([{"c0": 1, "c1": 2}]), "does not fit"),
        ("MAP<INT, INT>", pa.array([[(1, 1), (1, 2)]], pa.map_(pa.int32(), pa.int32())), "twice"),
    ],
)
def test_a_column_that_would_change_is_refused(table_of, kind, column, reason):
    with pytest.raises(InvalidInputError, match=f"column `c`.*{reason}"):
        write_paimon(table_of(kind), {"c": column})


def test_a_new_table_is_not_cut_to_its_first_value(path):
    with pytest.raises(InvalidInputError, match=r"column `c`.*time of day"):
        write_paimon(path, {"c": [DAY, NOON]})
    write_paimon(path, [{"n": 1, "at": FINE, "r": {"x": [1]}}, {"n": 2.5, "r": None}])
    assert rows(Table(path)) == [(1, FINE, {"x": [1]}), (2.5, None, None)]


def test_each_dict_of_a_list_is_judged_by_its_own_keys(orders):
    whole = {"id": 4, "status": None, "amount": 40}
    with pytest.raises(InvalidInputError, match="lack its column `status`"):
        write_paimon(orders, [whole, {"id": 1, "amount": 11}])
    with pytest.raises(InvalidInputError, match="lack `status`"):
        orders.merge([whole, {"id": 1, "amount": 11}]).when_matched_update_all().execute()
    with pytest.raises(TypeError, match="single row"):
        write_paimon(orders, whole)
    assert write_paimon(orders, []).rows == 0
    assert rows(orders) == LATEST
    write_paimon(orders, [{"rowkind": "-D", "id": 4}, whole, {"rowkind": "-D", "id": 1}])
    assert rows(orders) == [*LATEST[1:], (4, None, 40)]


@pytest.mark.parametrize("scale", [0, 2, 7, 18, 24])
@pytest.mark.parametrize("width", [np.float32, np.float64])
def test_a_float_is_the_decimal_that_it_prints_as(table_of, scale, width):
    seeded, table = random.Random(scale), table_of(f"DECIMAL(38, {scale})")
    digits = (seeded.randint(-(10**n), 10**n) for n in [1, 3, 4, 9] * 500)
    floats = np.array([float(f"{n}e-{seeded.randint(0, scale + 2)}") for n in digits], width)
    printed = [Decimal(str(value)) for value in floats]
    fits = [-value.normalize().as_tuple().exponent <= scale for value in printed]
    write_paimon(table, {"c": floats[fits]})
    assert stored(table) == [value for value, fit in zip(printed, fits, strict=True) if fit]
    table.sql("INSERT OVERWRITE self SELECT * FROM given", {"given": {"c": floats}})
    rounded = [value.scaleb(scale).to_integral_value(ROUND_HALF_UP) for value in printed]
    assert [value.scaleb(scale) for value in stored(table)] == rounded


def test_a_write_that_began_before_a_type_changed_must_fit_the_new_type(tmp_path):
    catalog = Catalog(tmp_path)
    catalog.sql("CREATE TABLE t (c BIGINT)")

    def write_across(change, value):
        def batches():
            catalog.sql(f"ALTER TABLE t MODIFY c {change}")
            yield pa.record_batch({"c": [value]})

        reader = pa.RecordBatchReader.from_batches(pa.schema({"c": pa.int64()}), batches())
        write_paimon(catalog.table("t"), reader)

    with pytest.raises(InvalidInputError, match=r"`c` changed during the write.*5000000000"):
        write_across("INT", 5_000_000_000)
    write_across("SMALLINT", 5)
    assert stored(catalog.table("t")) == [5]


def test_sql_assigns_by_its_own_rule(tmp_path):
    catalog = Catalog(tmp_path)
    catalog.sql(
        """CREATE TABLE t (k INT PRIMARY KEY, d DECIMAL(5, 2), ts TIMESTAMP(0));
        INSERT INTO t VALUES (1, 1.005, TIMESTAMP '2024-02-29 12:00:00.9');
        INSERT INTO t SELECT 2, 1.005, TIMESTAMP '2024-02-29 12:00:00.9';
        UPDATE t SET d = d * 1.1 WHERE k = 2;
        MERGE INTO t USING (SELECT 3 AS k) s ON t.k = s.k
        WHEN NOT MATCHED THEN INSERT VALUES (3, 1.005, TIMESTAMP '2024-02-29 12:00:00.9')"""
    )
    assert [(str(d), ts) for _, d, ts in rows(catalog.table("t"))] == [
        ("1.01", NOON),
        ("1.11", NOON),
        ("1.01", NOON),
    ]
