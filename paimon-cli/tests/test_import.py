"""`paimon import`"""

import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

CLEAN = """id,zip,name,paid,day
9007199254740993,01234,Zoë,1234.50,2026-02-13
2,99999,"Ben, Jr.",0.10,2026-03-01
"""
ROWS = [
    (2, "99999", "Ben, Jr.", "0.10", "2026-03-01"),
    (9007199254740993, "01234", "Zoë", "1234.50", "2026-02-13"),
]
GERMAN = """ID;Zip;Name;Paid;Day
9007199254740993;01234;Zoë;1.234,50;13.02.2026
2;99999;Ben, Jr.;0,10;01.03.2026
"""


def dated(first, second):
    return CLEAN.replace("2026-02-13", first).replace("2026-03-01", second)


SAVED = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t").replace("Ben\t", "Ben,"),
    "decimal commas": GERMAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title": "Payments of 2026\n\n" + CLEAN,
    "day first": dated("13/02/2026", "01/03/2026"),
    "month first": dated("2/13/2026", "3/1/2026"),
    "month names": dated("13 Feb 2026", "1 March 2026"),
}


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_gives_the_same_rows_however_it_was_saved(paimon, form, exists):
    if exists:
        paimon.rows(
            "CREATE TABLE t (id BIGINT PRIMARY KEY NOT ENFORCED, zip STRING, name STRING,"
            " paid DECIMAL(8, 2), `day` DATE)"
        )
    paimon.write("a.csv", SAVED[form])
    paimon.run("import", "default.t", "a.csv", "--primary-key", "id")
    assert sorted(paimon.rows("SELECT * FROM t")) == ROWS


def test_files_of_each_format_upsert_in_one_commit(paimon):
    day = datetime.date(2026, 1, 1)
    first = pa.table({"id": [1, 2, 3], "dt": [day] * 3, "v": ["a", "b", "c"]})
    pq.write_table(first, paimon.folder / "a.parquet")
    paimon.write("b.csv", "v,id,dt\nB,2,2026-01-01\nx,3,2026-01-01\n")
    paimon.write("c.jsonl", '{"id": 3, "dt": "2026-01-01", "v": "C"}\n')
    flags = ["--primary-key", "dt,id", "--partition-by", "dt", "--table_conf", "bucket=2"]
    paimon.run("import", "shop.t", "a.parquet", "b.csv", "c.jsonl", *flags)
    assert paimon.rows("SELECT id, v FROM shop.t ORDER BY id") == [(1, "a"), (2, "B"), (3, "C")]
    assert paimon.rows("SELECT * FROM shop.t$options") == [("bucket", "2")]
    assert paimon.snapshots("t") == 1


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("id,n,day\n1,5,2026-01-01\n2,five,2026-01-01\n", ["line 3", "`n`", "five"]),
        ("id,n,day\n1,3000000000,2026-01-01\n", ["line 2", "`n`"]),
        ("id,n,day\n1,1.5,2026-01-01\n", ["line 2", "`n`"]),
        ("id,n,day\n1,5,01/02/2026\n", ["line 2", "`day`", "--date-order"]),
        ("id,n,day\n1,5,2026-02-30\n", ["line 2", "`day`"]),
        ("id,n,day\n,5,2026-01-01\n", ["line 2", "`id`"]),
        ("id,n,colour\n1,5,red\n", ["`colour`", "--ignore-extra-columns"]),
    ],
)
def test_a_doubtful_value_is_located_and_nothing_is_committed(paimon, contents, words):
    paimon.rows("CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, n INT, `day` DATE)")
    paimon.write("good.csv", "id,n,day\n7,7,2026-01-01\n")
    paimon.write("bad.csv", contents)
    message = paimon.error("import", "default.t", "good.csv", "bad.csv")
    assert [word for word in ["bad.csv", *words] if word not in message] == [], message
    assert paimon.snapshots("t") == 0


def test_a_failed_import_leaves_no_table_or_database(paimon):
    paimon.write("a.csv", "id,v\n1,a\n,b\n")
    assert "line 3" in paimon.error("import", "shop.t", "a.csv", "--primary-key", "id")
    assert paimon.rows("SHOW DATABASES") == [("default",)]


def test_flags_that_contradict_the_table_are_refused(paimon):
    paimon.write("a.csv", "id,v\n1,a\n")
    paimon.run("import", "default.t", "a.csv", "--primary-key", "id")
    assert "exists with (id)" in paimon.error("import", "default.t", "a.csv", "--primary-key", "v")


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.csv", "id,amount\n1,11\n"),
        ("a.jsonl", '{"id":2,"city":"Rome","amount":20}\n{"id":1,"amount":11}\n'),
    ],
)
def test_an_upsert_erases_columns_only_when_allowed(paimon, name, contents):
    columns = "id INT PRIMARY KEY NOT ENFORCED, city STRING, amount INT"
    paimon.rows(f"""CREATE TABLE t ({columns}); INSERT INTO t VALUES (1, 'Oslo', 10);
        CREATE TABLE p ({columns}) WITH ('merge-engine' = 'partial-update');
        INSERT INTO p SELECT * FROM t""")
    paimon.write(name, contents)
    message = paimon.error("import", "default.t", name)
    assert all(word in message for word in [name, "`city`", "--allow-missing-columns"]), message
    assert paimon.rows("SELECT * FROM t") == [(1, "Oslo", 10)]
    paimon.run("import", "default.t", name, "--allow-missing-columns")
    assert paimon.rows("SELECT * FROM t WHERE id = 1") == [(1, None, 11)]
    paimon.run("import", "default.p", name)
    assert paimon.rows("SELECT * FROM p WHERE id = 1") == [(1, "Oslo", 11)]


def test_a_key_is_enough_to_delete(paimon):
    paimon.rows("""CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, city STRING NOT NULL);
        INSERT INTO t VALUES (1, 'Oslo'), (2, 'Rome')""")
    paimon.write("a.csv", "rowkind,id\n-D,1\n")
    paimon.write("b.jsonl", '{"rowkind":"-D","id":2}\n{"rowkind":"+I","id":3,"city":"Bern"}\n')
    paimon.run("import", "default.t", "a.csv", "b.jsonl")
    assert paimon.rows("SELECT * FROM t") == [(3, "Bern")]
