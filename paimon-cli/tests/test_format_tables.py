"""A format table reads its files' values as they are, and deletes only its own files."""

import gzip
import json
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from test_import_parquet import miscount
from test_import_printed import COLUMNS, fill, lines

FORMATS = ["csv", "json", "orc", "parquet"]


def create(paimon, columns, form, rest="", options=""):
    paimon.rows(f"""CREATE TABLE t ({columns}) {rest}
        WITH ('type' = 'format-table', 'file.format' = '{form}', 'path' = 'data' {options})""")
    (paimon.folder / "data").mkdir(exist_ok=True)
    return paimon.folder / "data"


def write(path, value, name="v"):
    if path.suffix == ".csv":
        path.write_text(f"{value}\n")
    elif path.suffix == ".json":
        path.write_text(json.dumps({name: value}, default=str))
    else:
        (orc if path.suffix == ".orc" else pq).write_table(pa.table({name: [value]}), path)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("kind", "fits", "read", "misfits"),
    [
        ("INT", 10.0, 10, [1.9, 5_000_000_000]),
        ("DECIMAL(3, 1)", Decimal("1.20"), "1.2", [Decimal("12345.6"), Decimal("1.25")]),
        ("VARCHAR(3)", "abc", "abc", ["abcdef"]),
        ("DATE", datetime(2026, 1, 2), "2026-01-02", [datetime(2026, 1, 2, 3), 20260102]),
        (
            "TIMESTAMP(3)",
            datetime(9999, 12, 31, 0, 0, 0, 1000),
            "9999-12-31T00:00:00.001",
            [datetime(2026, 1, 2, 0, 0, 0, 1)],
        ),
    ],
)
def test_a_value_is_read_as_it_is_or_refused(paimon, form, kind, fits, read, misfits):
    path = create(paimon, f"v {kind}", form) / f"a.{form}"
    write(path, fits, name="V")
    assert paimon.rows("SELECT * FROM t") == [(read,)]
    for misfit in misfits:
        write(path, misfit)
        message = paimon.error("sql", given="SELECT * FROM t")
        assert all(word in message for word in [path.name, "`v`", "does not fit"]), message


@pytest.mark.parametrize("form", ["json", "orc", "parquet"])
def test_nested_values_too(paimon, form):
    path = create(paimon, "v ARRAY<ROW<n INT, absent STRING>>", form) / f"a.{form}"
    write(path, [{"N": 1.0, "extra": "x"}])
    assert paimon.rows("SELECT * FROM t") == [([{"n": 1, "absent": None}],)]
    write(path, [{"n": 1.9}])
    assert "1.9" in paimon.error("sql", given="SELECT * FROM t")


@pytest.mark.parametrize("form", FORMATS)
def test_what_is_written_comes_back(paimon, form):
    # CSV has no nested values or line breaks, and ORC no fraction of the second before 1970.
    lacking = {"csv": ("ARRAY", "MAP", "MULTISET", "ROW", "STRING"), "orc": ("TIMESTAMP(6)",)}
    fill(paimon, [kind for kind in COLUMNS if not kind.startswith(lacking.get(form, ()))])
    paimon.rows(f"""CREATE TABLE f WITH ('type' = 'format-table', 'file.format' = '{form}',
        'csv.null-literal' = '\\N') AS SELECT * FROM t""")
    assert lines(paimon, "f") == lines(paimon, "t")


def test_a_broken_escape_is_no_text(paimon):
    (create(paimon, "v STRING", "json") / "a.json").write_text('{"v":"\\ud800"}')
    assert "a.json" in paimon.error("sql", given="SELECT * FROM t")


def test_folders_are_read_as_their_writers_mean_them(paimon):
    data = create(paimon, "v INT, city STRING, dt DATE", "csv", "PARTITIONED BY (city, dt)")
    folders = ["city=Z%C3%BCrich/dt=20260102", "city=__HIVE_DEFAULT_PARTITION__/dt=1"]
    for number, folder in enumerate(folders):
        (data / folder).mkdir(parents=True)
        write(data / folder / "a.csv", number)
    rows = [(0, "Zürich", "2026-01-02"), (1, None, "1970-01-02")]
    assert paimon.rows("SELECT * FROM t ORDER BY v") == rows
    paimon.rows("INSERT OVERWRITE t VALUES (2, 'Zürich', DATE '2026-01-02')")
    assert paimon.rows("SELECT v FROM t ORDER BY v") == [(1,), (2,)]
    for blank in ["", " "]:
        assert "`city`" in paimon.error("sql", given=f"INSERT INTO t VALUES (3, '{blank}', NULL)")


@pytest.mark.parametrize("form", ["orc", "parquet"])
def test_a_file_that_is_replaced_is_read_anew(paimon, form):
    path = create(paimon, "v BIGINT", form) / f"a.{form}"
    save = (orc if form == "orc" else pq).write_table
    save(pa.table({"v": [1]}), path)
    # The query in the middle fills the pipe, and so holds the run back until the file is replaced.
    count, long = "SELECT COUNT(*) AS n FROM t", "SELECT REPEAT('x', 4000000)"
    with paimon.start("sql", "--format", "json", "-c", f"{count}; {long}; {count}") as run:
        assert json.loads(run.stdout.readline()) == {"n": 1}
        save(pa.table({"v": [1, 2, 3]}), path)
        assert json.loads(run.stdout.readlines()[-1]) == {"n": 3}


def test_a_footer_that_says_no_rows_hides_none(paimon):
    path = create(paimon, "v BIGINT", "parquet") / "a.parquet"
    pq.write_table(pa.table({"v": range(6)}), path)
    miscount(path, 6)
    assert paimon.rows("SELECT SUM(v) FROM t") == [(15,)]


@pytest.mark.parametrize("other", ["notes.txt", "README", "old/a.parquet"])
@pytest.mark.parametrize("statement", ["INSERT OVERWRITE t VALUES (2)", "TRUNCATE TABLE t"])
def test_no_file_of_another_kind_is_deleted(paimon, other, statement):
    data = create(paimon, "v INT", "csv")
    (data / "old").mkdir()
    own = {"a.csv": b"1\n", "000000_0": b"1\n", "part-0.CSV.gz": gzip.compress(b"1\n")}
    for name, contents in (own | {other: b"mine", "empty.md": b""}).items():
        (data / name).write_bytes(contents)
    before = sorted(data.rglob("*"))
    assert other in paimon.error("sql", given=statement)
    assert sorted(data.rglob("*")) == before
    (data / other).unlink()
    paimon.rows(statement)
    assert paimon.rows("SELECT * FROM t WHERE v = 1") == [] and (data / "empty.md").exists()


def test_text_never_turns_into_null(paimon):
    data = create(paimon, "n INT, s STRING", "csv")
    message = paimon.error("sql", given="INSERT INTO t VALUES (1, '')")
    assert "`s`" in message and "csv.null-literal" in message and list(data.iterdir()) == []
    (data / "a.csv").write_text('1,""\n2,\n')
    assert paimon.rows("SELECT * FROM t") == [(1, ""), (2, None)]


def test_another_null_literal_makes_room_for_empty_values(paimon):
    create(paimon, "s STRING, b BYTES", "csv", options=", 'csv.null-literal' = 'NA'")
    paimon.rows("INSERT INTO t VALUES ('', X''), (NULL, NULL)")
    assert paimon.rows("SELECT * FROM t") == [("", ""), (None, None)]
    assert "'NA'" in paimon.error("sql", given="INSERT INTO t VALUES ('NA', NULL)")


def test_an_empty_line_is_a_row_of_one_column(paimon):
    (create(paimon, "s STRING", "csv") / "a.csv").write_bytes(b'a\r\n\r\n""\r\nb')
    assert paimon.rows("SELECT * FROM t") == [("a",), (None,), (None,), ("b",)]


@pytest.mark.parametrize(
    ("text", "fault"),
    [('1,"open\n2,b\n', "never closed"), ('1,"C:\\dir"\n', "csv.escape-character")],
)
def test_quotes_swallow_nothing(paimon, text, fault):
    (create(paimon, "n INT, s STRING", "csv") / "a.csv").write_text(text)
    assert fault in paimon.error("sql", given="SELECT * FROM t")
