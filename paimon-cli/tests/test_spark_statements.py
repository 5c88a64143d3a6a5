"""The statements of Java Paimon's Spark pages that go beyond tables and queries."""

import re

import pytest

PEOPLE = "CREATE TABLE people (id INT, name STRING);"
LOAD = "COPY INTO people FROM 'in' FILE_FORMAT = (TYPE = CSV, NULL_IF = ('-'))"


def statuses(paimon, statement):
    found = re.findall(r"(\w+\.csv) +\| (\w+) +\| +(\d+)", paimon.run("sql", "-c", statement))
    return [(name, status, int(rows)) for name, status, rows in found]


def test_copy_into_loads_each_file_once_and_all_or_nothing(paimon):
    (paimon.folder / "in").mkdir()
    paimon.write("in/a.csv", '1,"Ada, A."\n2,-\n')
    assert statuses(paimon, PEOPLE + LOAD) == [("a.csv", "LOADED", 2)]
    paimon.write("in/b.csv", "3,Cleo\n")
    paimon.write("in/c.csv", "x,Dev\n")
    assert "c.csv" in paimon.error("sql", "-c", LOAD)
    assert statuses(paimon, LOAD + " PATTERN = '[ab].*'") == [
        ("a.csv", "SKIPPED", 0),
        ("b.csv", "LOADED", 1),
    ]
    assert statuses(paimon, LOAD + " PATTERN = 'b.*' FORCE = TRUE") == [("b.csv", "LOADED", 1)]
    expected = [(1, "Ada, A."), (2, None), (3, "Cleo"), (3, "Cleo")]
    assert paimon.rows("SELECT * FROM people ORDER BY id") == expected
    assert "ON_ERROR" in paimon.error("sql", "-c", LOAD + " ON_ERROR = CONTINUE")


@pytest.mark.parametrize("kind", ["CSV", "JSON", "PARQUET"])
def test_copy_into_reads_what_it_wrote(paimon, kind):
    unload = f"COPY INTO 'out' FROM people FILE_FORMAT = (TYPE = {kind})"
    paimon.rows(f"""{PEOPLE} INSERT INTO people VALUES (1, 'a"b'), (2, NULL); {unload}""")
    assert "OVERWRITE" in paimon.error("sql", "-c", unload)
    nulls = ", EMPTY_FIELD_AS_NULL = TRUE" if kind == "CSV" else ""
    paimon.rows(f"""{unload} OVERWRITE = TRUE; CREATE TABLE back LIKE people;
        COPY INTO back FROM 'out' FILE_FORMAT = (TYPE = {kind}{nulls})""")
    assert paimon.rows("SELECT * FROM back ORDER BY id") == [(1, 'a"b'), (2, None)]


def test_a_function_is_kept_with_its_database(paimon):
    paimon.rows("""CREATE DATABASE d; USE d; CREATE TABLE pay (team INT, amount INT);
        INSERT INTO pay VALUES (1, 10), (1, 30), (2, 5);
        CREATE FUNCTION area(w INT, h INT DEFAULT 2) RETURNS INT RETURN w * h;
        CREATE FUNCTION top(t INT) RETURN SELECT area(MAX(amount)) FROM pay WHERE team = t""")
    assert paimon.rows("SELECT d.area(1 + 2, 4), d.AREA(5), d.top(1)") == [(12, 10, 60)]
    listed = "USE d; CREATE TEMPORARY FUNCTION one() RETURN 1; SHOW USER FUNCTIONS"
    assert paimon.rows(listed) == [("area",), ("one",), ("top",)]
    for refused, why in [
        ("CREATE FUNCTION area() RETURN 1", "exists"),
        ("CREATE FUNCTION upper() RETURN 1", "built-in"),
        ("CREATE FUNCTION f(a INT) RETURN b", "b"),
        ("CREATE FUNCTION f(team INT) RETURN SELECT MAX(team) FROM pay", "both"),
        ("SELECT area()", "area"),
    ]:
        assert why in paimon.error("sql", "-c", "USE d;" + refused)
    again = "DROP DATABASE d CASCADE; CREATE DATABASE d; USE d; SHOW USER FUNCTIONS"
    assert paimon.rows(again) == []


def test_writes_by_name_add_columns_when_told_to(paimon):
    insert = "INSERT INTO t BY NAME SELECT 1 AS id, 'x' AS note;"
    paimon.rows("CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED)")
    assert "note" in paimon.error("sql", "-c", insert)
    paimon.rows("SET 'spark.paimon.write.merge-schema' = 'true';" + insert)
    paimon.rows("""MERGE WITH SCHEMA EVOLUTION INTO t
        USING (VALUES (1, TRUE), (2, FALSE)) AS s (id, flag) ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
    assert paimon.rows("SELECT * FROM t ORDER BY id") == [(1, "x", True), (2, None, False)]


def test_nested_columns_have_defaults(paimon):
    assert paimon.rows("""CREATE TABLE t (id INT, a ARRAY<INT> DEFAULT ARRAY(1, 2),
            m MAP<STRING, INT> DEFAULT MAP('k', 3), r STRUCT<x: INT, y: STRING> DEFAULT STRUCT(4, 'z'));
        INSERT INTO t (id) VALUES (1); SELECT a[2], m['k'], r.x, r.y FROM t""") == [(2, 3, 4, "z")]


def test_rows_with_forbidden_nulls_can_be_dropped(paimon):
    assert paimon.rows("""CREATE TABLE t (id INT NOT NULL);
        SET 'table.exec.sink.not-null-enforcer' = 'DROP';
        INSERT INTO t VALUES (1), (NULL); SELECT * FROM t""") == [(1,)]


def test_a_format_table_has_partition_statements(paimon):
    paimon.rows("""CREATE TABLE t (v INT, dt STRING) PARTITIONED BY (dt)
        WITH ('type' = 'format-table', 'file.format' = 'csv');
        INSERT INTO t VALUES (1, 'a'), (2, 'a'); ALTER TABLE t ADD PARTITION (dt = 'b');
        MSCK REPAIR TABLE t""")
    assert paimon.rows("SHOW PARTITIONS t") == [("dt=a",), ("dt=b",)]
    assert "exists" in paimon.error("sql", "-c", "ALTER TABLE t ADD PARTITION (dt = 'a')")
    assert paimon.rows("ANALYZE TABLE t PARTITION (dt = 'a') COMPUTE STATISTICS") == [(1, 4, 2)]
    assert paimon.rows("ALTER TABLE t DROP PARTITION (dt = 'b'); SHOW PARTITIONS t") == [("dt=a",)]


def test_hidden_columns_and_details_say_where_rows_are(paimon):
    paimon.rows("""CREATE TABLE t (v INT, dt STRING) PARTITIONED BY (dt);
        INSERT INTO t VALUES (5, 'a'), (6, 'a')""")
    [file] = (paimon.folder / "warehouse/default.db/t").glob("dt=a/bucket-0/*")
    hidden = "SELECT *, __paimon_file_path, __paimon_row_index, __paimon_bucket FROM t WHERE v = 6"
    assert paimon.rows(hidden) == [(6, "a", str(file), 1, 0)]
    assert ("Location", str(file.parents[2]), None) in paimon.rows("DESCRIBE EXTENDED t")
    [shown] = paimon.rows("SHOW TABLE EXTENDED LIKE 't' PARTITION (dt = 'a')")
    assert f"Partition Statistics: {file.stat().st_size} bytes" in shown[3]


def test_changes_are_read_up_to_an_automatic_tag(paimon):
    paimon.rows("""CREATE TABLE t (v INT);
        INSERT INTO t VALUES (1); ALTER TABLE t CREATE TAG `2026-01-01`;
        INSERT INTO t VALUES (2); ALTER TABLE t CREATE TAG `2026-01-02x`;
        INSERT INTO t VALUES (3); ALTER TABLE t CREATE TAG `2026-01-04`""")
    for day, expected in [(1, []), (3, []), (4, [(2,), (3,)])]:
        query = f"SELECT v FROM paimon_incremental_to_auto_tag('t', '2026-01-0{day}') ORDER BY v"
        assert paimon.rows(query) == expected
