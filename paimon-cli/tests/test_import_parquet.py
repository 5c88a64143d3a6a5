"""Parquet files of other programs, through `paimon import` and SQL's `FROM 'file'`."""

import struct
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def write(paimon, name, columns, **options):
    path = paimon.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


@pytest.fixture(params=["import", "sql"])
def load(request, paimon):
    """Makes the table `t` of a file or folder, and gives its rows."""

    def load(name):
        if request.param == "import":
            paimon.run("import", "default.t", name)
        else:
            paimon.rows(f"CREATE TABLE t AS SELECT * FROM '{name}'")
        return paimon.rows("SELECT * FROM t ORDER BY id")

    return load


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_keeps_any_year(paimon, load, store_schema):
    times = [datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(1, 1, 1), None]
    columns = {"id": [1, 2, 3], "at": times, "all": [[{"at": time}] for time in times]}
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    write(paimon, "a.parquet", columns, **options)
    texts = ["9999-12-31T23:59:59.999999", "0001-01-01T00:00:00", None]
    assert load("a.parquet") == [(n, text, [{"at": text}]) for n, text in enumerate(texts, 1)]


def test_int96_keeps_nanoseconds(paimon, load):
    columns = {"id": [1, 2], "at": pa.array([1, 1000], pa.timestamp("ns"))}
    write(paimon, "a.parquet", columns, use_deprecated_int96_timestamps=True)
    times = [(1, "1970-01-01T00:00:00.000000001"), (2, "1970-01-01T00:00:00.000001")]
    assert load("a.parquet") == times


def test_int96_that_no_type_holds_is_refused(paimon):
    int96 = {"use_deprecated_int96_timestamps": True}
    write(paimon, "a.parquet", {"at": pa.array([1], pa.timestamp("ns"))}, **int96)
    write(paimon, "b.parquet", {"at": [datetime(9999, 12, 31)]}, **int96)
    for message in [
        paimon.error("import", "default.t", "a.parquet", "b.parquet"),
        paimon.error("sql", given="SELECT * FROM '*.parquet'"),
    ]:
        assert "b.parquet" in message and "9999-12-31" in message, message


def miscount(path, rows):
    """Puts 0 for the total in the footer, which is field 3 and comes before the row groups."""
    data = path.read_bytes()
    start = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
    at = data.index(bytes([0x16, rows * 2, 0x19]), start)
    path.write_bytes(data[: at + 1] + b"\0" + data[at + 2 :])
    assert pq.read_metadata(path).num_rows == 0


def test_row_groups_count_and_not_the_footers_total(paimon, load):
    miscount(write(paimon, "a.parquet", {"id": range(6)}), 6)
    assert load("a.parquet") == [(n,) for n in range(6)]
    assert paimon.rows("SELECT COUNT(*) FROM 'a.parquet'") == [(6,)]


def test_folders_are_columns(paimon, load):
    write(paimon, "out.parquet/dt=2026-01-02/city=Z%C3%BCrich/v=3.1/a.parquet", {"id": [1]})
    write(paimon, "out.parquet/dt=2026-01-03/city=a%2Fb/v=3.10/a.parquet", {"id": [2]})
    write(paimon, "out.parquet/dt=__HIVE_DEFAULT_PARTITION__/city=7/v=4/a.parquet", {"id": [3]})
    paimon.write("out.parquet/_SUCCESS", "")
    paimon.write("out.parquet/.a.parquet.crc", "checksum")
    assert load("out.parquet") == [
        (1, "2026-01-02", "Zürich", "3.1"),
        (2, "2026-01-03", "a/b", "3.10"),
        (3, None, "7", "4"),
    ]
    assert paimon.types("t")["dt"] == "DATE"


def test_patterns_reach_into_partition_folders(paimon):
    write(paimon, "out/dt=a/x.parquet", {"id": [1]})
    write(paimon, "out/dt=b/x.parquet", {"id": [2]})
    for pattern in ["out/*.parquet", "out/*/*.parquet", "out/dt=*/x.parquet", "**/x.parquet"]:
        assert paimon.rows(f"SELECT * FROM '{pattern}' ORDER BY id") == [(1, "a"), (2, "b")]
    assert paimon.rows("SELECT id FROM 'out/*.parquet' WHERE dt = 'b'") == [(2,)]
    assert paimon.rows("SELECT dt FROM 'out/dt=a/x.parquet'") == [("a",)]
    write(paimon, "out/y.parquet", {"id": [3], "dt": ["own"]})
    rows = [(1, "a"), (2, "b"), (3, "own")]
    assert paimon.rows("SELECT * FROM 'out/*.parquet' ORDER BY id") == rows


def test_a_pattern_takes_the_folders_that_match_and_nothing_else(paimon):
    for number, name in enumerate(["a.parquet", "b.parquet/part-0", "other/c.parquet"]):
        write(paimon, name, {"id": [number]})
    (paimon.folder / "broken").symlink_to("nowhere")
    assert paimon.rows("SELECT * FROM '*.parquet' ORDER BY id") == [(0,), (1,)]
    assert paimon.rows("SELECT COUNT(*) FROM (SELECT * FROM '*.parquet' LIMIT 1)") == [(1,)]
    assert paimon.rows("SELECT COUNT(*) FROM '*.parquet' WHERE id > 0") == [(1,)]


def test_a_folder_fills_the_tables_column_or_is_refused(paimon):
    paimon.rows("CREATE TABLE t (id INT, hh INT); CREATE TABLE u (id INT)")
    write(paimon, "hh=08/a.parquet", {"id": [1]})
    paimon.write("hh=08/b.csv", "id\n2\n")
    paimon.run("import", "default.t", "hh=08/a.parquet", "hh=08/b.csv")
    assert paimon.rows("SELECT * FROM t ORDER BY id") == [(1, 8), (2, 8)]
    assert "no column `hh`" in paimon.error("import", "default.u", "hh=08/a.parquet")


@pytest.mark.parametrize(
    ("kind", "fits", "misfit"),
    [
        ("INT", 1.0, 1.9),
        ("DECIMAL(3, 1)", Decimal("1.20"), Decimal("1.25")),
        ("DECIMAL(38, 18)", 19.99, 1e-19),
        ("DECIMAL(3, 1)", "1.20", "1.25"),
        ("DOUBLE", 2**53, 2**53 + 1),
        ("DATE", datetime(2026, 1, 2), datetime(2026, 1, 2, 3)),
        ("TIMESTAMP(0)", datetime(2026, 1, 2), datetime(2026, 1, 2, 0, 0, 0, 5000)),
        ("ARRAY<DATE>", [datetime(2026, 1, 2)], [datetime(2026, 1, 2, 3)]),
        ("ROW<a DECIMAL(3, 1)>", {"A": 1.5}, {"A": 1.55}),
    ],
)
def test_no_value_is_rounded_or_cut_to_fit(paimon, kind, fits, misfit):
    paimon.rows(f"CREATE TABLE t (v {kind})")
    write(paimon, "a.parquet", {"v": [fits, misfit]})
    message = paimon.error("import", "default.t", "a.parquet")
    assert "row 2, column `v`" in message and paimon.snapshots("t") == 0, message
    write(paimon, "a.parquet", {"v": [fits]})
    assert "Imported 1 row" in paimon.run("import", "default.t", "a.parquet")


def test_a_float_goes_into_a_decimal_as_it_prints(paimon):
    paimon.rows("CREATE TABLE t (v DECIMAL(38, 18), d DATE)")
    write(paimon, "a.parquet", {"v": [19.99], "d": [date(2026, 1, 2)]})
    paimon.run("import", "default.t", "a.parquet")
    assert paimon.rows("SELECT * FROM t") == [("19.99" + "0" * 16, "2026-01-02")]


def test_statistics_do_not_answer_for_values(paimon):
    write(paimon, "a.parquet", {"x": [1.0, float("nan")]})
    assert paimon.rows("SELECT MAX(x) FROM 'a.parquet'") == [("NaN",)]
