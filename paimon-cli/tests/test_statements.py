"""Computed columns, exports, replacements, temporary tables, statement sets, settings and tags."""

import json
import sqlite3
from datetime import datetime

import pyarrow.parquet as pq
import pytest
from command_support import wait_for

ORDERS = """CREATE TABLE t (id INT, cost AS price * qty COMMENT 'in all', price INT, qty INT,
    ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND);
    INSERT INTO t VALUES (1, 3, 4, NULL), (2, 5, 6, NULL);"""
PAIRS = "CREATE TABLE t (k INT, v STRING); INSERT INTO t VALUES (1, 'a'), (2, 'b');"
TYPED = """CREATE TABLE t (k INT, s STRING, d DECIMAL(20, 2), f DOUBLE, b BYTES, day DATE,
    ts TIMESTAMP(0), z TIMESTAMP_LTZ(6), a ARRAY<INT>, m MAP<STRING, INT>, r ROW<x INT, y STRING>);
    INSERT INTO t VALUES (1, 'a,"b";
c', 123456789012345678.90, 1.5E300, X'00ff', DATE '2026-01-02', TIMESTAMP '2026-01-02 03:04:05',
    TIMESTAMP '2026-01-02 03:04:05.123456', ARRAY[1, 2], MAP['k', 1], ROW(1, 'y'));
    INSERT INTO t (k, s) VALUES (2, ''), (3, NULL), (4, '007');"""


def refusal(paimon, sql):
    return paimon.error("sql", given=sql)


def newest_schema(paimon):
    return max(paimon.folder.glob("warehouse/default.db/t/schema/schema-*"))


def test_a_computed_column_is_stored_as_flink_stores_it(paimon):
    assert paimon.rows(ORDERS + "SELECT * FROM t WHERE cost > 12") == [(2, 30, 5, 6, None)]
    # As Flink 1.20 with Paimon 1.3 wrote them.
    assert json.loads(newest_schema(paimon).read_text())["options"] == {
        "schema.1.name": "cost",
        "schema.1.expr": "`price` * `qty`",
        "schema.1.data-type": "INT",
        "schema.1.comment": "in all",
        "schema.watermark.0.rowtime": "ts",
        "schema.watermark.0.strategy.expr": "`ts` - INTERVAL '5' SECOND",
        "schema.watermark.0.strategy.data-type": "TIMESTAMP(3)",
    }
    assert list(paimon.types("t")) == ["id", "cost", "price", "qty", "ts"]
    [(shown,)] = paimon.rows("SHOW CREATE TABLE t")
    assert "`cost` AS `price` * `qty`" in shown and "schema." not in shown
    assert paimon.rows(f"DROP TABLE t; {shown}; SHOW CREATE TABLE t") == [(shown,)]


def test_edits_and_copies_see_computed_columns(paimon):
    paimon.rows(ORDERS + "UPDATE t SET qty = cost WHERE cost = 12; DELETE FROM t WHERE cost = 30")
    assert paimon.rows("SELECT id, cost FROM t") == [(1, 36)]
    paimon.rows("CREATE TABLE u (half AS n / 2, n INT) LIKE t (EXCLUDING OPTIONS)")
    assert list(paimon.types("u")) == ["id", "cost", "price", "qty", "ts", "half", "n"]
    paimon.rows("CREATE TABLE w LIKE t (EXCLUDING GENERATED EXCLUDING WATERMARKS)")
    assert paimon.rows("SHOW TBLPROPERTIES w") == []


def test_alterations_keep_computed_columns_in_place_and_working(paimon):
    paimon.rows(ORDERS + "ALTER TABLE t ADD (a INT FIRST, b INT AFTER cost, c AS -id AFTER id)")
    assert list(paimon.types("t")) == ["a", "id", "c", "cost", "b", "price", "qty", "ts"]
    for change in ["DROP price", "RENAME qty TO n", "DROP ts", "ADD cost INT", "MODIFY id AS 1"]:
        refusal(paimon, f"ALTER TABLE t {change}")
    paimon.rows(
        """ALTER TABLE t DROP (a, b, c); ALTER TABLE t MODIFY cost AS price + qty;
        ALTER TABLE t RENAME cost TO total; ALTER TABLE t MODIFY WATERMARK FOR ts AS ts;
        ALTER TABLE t DROP WATERMARK; ALTER TABLE t DROP ts"""
    )
    assert paimon.rows("SELECT * FROM t ORDER BY total") == [(1, 7, 3, 4), (2, 11, 5, 6)]


@pytest.mark.parametrize(
    "element, message",
    [
        ("c AS nothing", "computed column `c`: there is no column `nothing`"),
        ("c AS SUM(k)", "one row"),
        ("c AS (SELECT 1)", "subquery"),
        ("k AS 1", "given twice"),
        ("WATERMARK FOR k AS k", "not INT"),
        ("ts TIMESTAMP(6), WATERMARK FOR ts AS ts", "precision 0 to 3"),
    ],
)
def test_a_definition_that_flink_could_not_read_is_refused(paimon, element, message):
    assert message in refusal(paimon, f"CREATE TABLE t (k INT, {element})")


def test_a_column_of_an_unknown_function_fails_only_where_it_is_used(paimon):
    paimon.rows(ORDERS)
    schema = newest_schema(paimon)
    schema.write_text(schema.read_text().replace("`price` * `qty`", "`my_udf`(`price`)"))
    assert paimon.rows("SELECT id FROM t ORDER BY id") == [(1,), (2,)]
    assert "computed column `cost`" in refusal(paimon, "SELECT * FROM t")


@pytest.mark.parametrize("ending", ["parquet", "csv", "tsv", "jsonl"])
def test_an_export_imports_as_the_same_rows(paimon, ending):
    paimon.rows(TYPED + f"COPY t TO 'out/t.{ending}'; CREATE TABLE u LIKE t")
    paimon.rows(f"INSERT INTO u SELECT * FROM 'out/t.{ending}'")
    assert paimon.rows("SELECT * FROM u ORDER BY k") == paimon.rows("SELECT * FROM t ORDER BY k")


def test_other_programs_read_an_export(paimon):
    paimon.rows(TYPED + "COPY (SELECT k, ts FROM t WHERE k = 1) TO 'one' (FORMAT parquet)")
    expected = [{"k": 1, "ts": datetime.fromisoformat("2026-01-02 03:04:05")}]
    assert pq.read_table(paimon.folder / "one").to_pylist() == expected
    paimon.rows("COPY (SELECT k, s FROM t WHERE k > 1 ORDER BY k) TO 'a.csv' (DELIMITER ';')")
    assert (paimon.folder / "a.csv").read_text() == 'k;s\n2;""\n3;\n4;007\n'


def test_a_failed_export_keeps_the_old_file_and_leaves_no_other(paimon):
    paimon.rows("COPY (SELECT 1 AS n) TO 'out/n.csv'")
    late = "SELECT REPEAT('x', 200), 1 / (100000 - value) FROM generate_series(1, 100000)"
    assert "zero" in refusal(paimon, f"COPY ({late}) TO 'out/n.csv'")
    assert {path.name: path.read_text() for path in (paimon.folder / "out").iterdir()} == {
        "n.csv": "n\n1\n"
    }
    assert "is a folder" in refusal(paimon, "COPY (SELECT 1) TO 'out' (FORMAT csv)")
    assert "PARTITION_BY" in refusal(paimon, "COPY (SELECT 1) TO 'a.csv' (PARTITION_BY (a))")


def test_a_replacement_may_read_the_old_table_and_never_loses_it(paimon):
    paimon.rows(PAIRS)
    refusal(paimon, "CREATE OR REPLACE TABLE t AS SELECT CAST(v AS INT) AS n FROM t")
    refusal(paimon, "CREATE OR REPLACE TABLE t (k INT) WITH ('bucket' = 'x')")
    assert paimon.rows("SHOW TABLES; SELECT COUNT(*) FROM t") == [("t",), (2,)]
    paimon.rows("CREATE OR REPLACE TABLE t AS SELECT * FROM t WHERE k = 1")
    assert paimon.rows("SELECT * FROM t; SELECT COUNT(*) FROM t VERSION AS OF 1") == [(1, "a"), (2,)]
    paimon.rows("CREATE OR REPLACE TABLE t AS SELECT v FROM t")
    assert paimon.rows("SHOW TABLES; SELECT * FROM t") == [("t",), ("a",)]
    assert paimon.rows("REPLACE TABLE t (v STRING); SELECT * FROM t; SHOW TABLES") == [("t",)]
    assert paimon.rows("REPLACE TABLE t (n INT); SHOW TABLES") == [("t",)]
    assert paimon.types("t") == {"n": "INT"}
    assert "does not exist" in refusal(paimon, "REPLACE TABLE u (n INT)")


@pytest.mark.parametrize("format", ["csv", "json", "orc", "parquet"])
def test_a_filesystem_table_is_written_and_read(paimon, format):
    table = f"""CREATE TEMPORARY TABLE f (k INT, v STRING, twice AS k * 2) PARTITIONED BY (k)
        WITH ('connector' = 'filesystem', 'path' = 'f', 'format' = '{format}');"""
    paimon.rows(PAIRS + table + "INSERT INTO f SELECT * FROM t; INSERT OVERWRITE f VALUES (2, 'c')")
    assert paimon.rows(table + "SELECT * FROM f ORDER BY k") == [(1, "a", 2), (2, "c", 4)]
    assert paimon.rows(table + "DROP TEMPORARY TABLE f; SHOW TABLES") == [("t",)]
    assert sorted(path.name for path in (paimon.folder / "f").iterdir()) == ["k=1", "k=2"]


def test_a_temporary_table_over_one_file_hides_a_stored_table(paimon):
    paimon.write("t.csv", '7,"C:\\dir ""x"""\n,\n')
    table = """CREATE TEMPORARY TABLE t (k INT, v STRING)
        WITH ('connector' = 'filesystem', 'path' = 't.csv', 'format' = 'csv');"""
    assert paimon.rows(PAIRS + table + "SELECT * FROM t") == [(7, 'C:\\dir "x"'), (None, "")]
    assert "is a file" in refusal(paimon, table + "INSERT OVERWRITE t VALUES (1, 'a')")
    assert "DROP TEMPORARY TABLE" in refusal(paimon, table + "DROP TABLE t")
    assert paimon.rows("SELECT COUNT(*) FROM t") == [(2,)]


def test_generated_rows_keep_to_their_options(paimon):
    script = """CREATE TEMPORARY TABLE g (id INT, n TINYINT, s STRING, d DECIMAL(3, 1), f FLOAT,
        gone BOOLEAN, ts TIMESTAMP_LTZ(3), day DATE, clock TIME, b BYTES) WITH (
        'connector' = 'datagen', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1',
        'fields.id.end' = '5000', 'fields.n.min' = '3', 'fields.n.max' = '4',
        'fields.s.length' = '2', 'fields.gone.null-rate' = '1');
        CREATE TABLE t AS SELECT * FROM g;
        SELECT SUM(id), MIN(n), MAX(n), MAX(CHAR_LENGTH(s)), COUNT(gone), COUNT(ts) FROM t"""
    assert paimon.rows(script) == [(12502500, 3, 4, 2, 0, 5000)]


@pytest.mark.parametrize(
    "options, message",
    [
        ("'connector' = 'kafka'", "the connector 'kafka' is not supported"),
        ("'connector' = 'datagen'", "number-of-rows"),
        ("'connector' = 'datagen', 'fields.j.max' = '1'", "'fields.j.max' = '1' is not supported"),
        ("'connector' = 'print', 'standard-error' = 'true'", "'standard-error'"),
        ("'connector' = 'blackhole'", "takes INSERT only"),
        ("'connector' = 'filesystem', 'path' = 'a', 'format' = 'raw'", "the format 'raw'"),
    ],
)
def test_what_a_connector_cannot_do_is_refused_by_name(paimon, options, message):
    script = f"CREATE TEMPORARY TABLE g (k INT) WITH ({options}); SELECT * FROM g"
    assert message in refusal(paimon, script)


def test_sinks_take_rows_in_their_own_types(paimon):
    sinks = """CREATE TEMPORARY TABLE p (d DECIMAL(3, 1), v STRING) WITH ('connector' = 'print');
        CREATE TEMPORARY TABLE b WITH ('connector' = 'blackhole') LIKE p (EXCLUDING OPTIONS);"""
    inserts = "INSERT INTO b SELECT * FROM t; INSERT INTO p (d) SELECT MAX(k) FROM t"
    assert paimon.rows(PAIRS + sinks + inserts) == [("2.0", None)]
    assert "column `d`" in refusal(paimon, sinks + "INSERT INTO b SELECT k * 100, v FROM t")


@pytest.mark.parametrize("start", ["EXECUTE STATEMENT SET BEGIN", "BEGIN STATEMENT SET;"])
def test_a_statement_set_reads_the_tables_as_they_were(paimon, start):
    paimon.rows(PAIRS + "CREATE TABLE u LIKE t")
    first = "INSERT INTO t VALUES (3, 'c');"
    assert "nothing" in refusal(paimon, f"{start} {first} INSERT INTO nothing VALUES (1); END;")
    assert "INSERT or END" in refusal(paimon, f"{start} {first}")
    second = "INSERT INTO u SELECT k, CASE WHEN k = 1 THEN v END FROM t;"
    counts = "SELECT COUNT(*) FROM t; SELECT COUNT(*) FROM u"
    assert paimon.rows(f"{start} {first} {second} END; {counts}") == [(3,), (2,)]


def test_set_gives_tables_options(paimon):
    paimon.rows(PAIRS + "INSERT INTO t VALUES (3, 'c'); INSERT INTO t VALUES (4, 'd')")
    count = "SELECT COUNT(*) FROM t;"
    script = f"""SET 'paimon.*.default.other.scan.snapshot-id' = '1'; {count}
        SET spark.paimon.scan.snapshot-id=1; {count}
        SET spark.paimon.*.*.t.scan.snapshot-id=2; {count}
        SELECT COUNT(*) FROM t /*+ OPTIONS('scan.snapshot-id' = '3') */;
        INSERT INTO t VALUES (5, 'e');
        RESET spark.paimon.*.*.t.scan.snapshot-id; {count} RESET; {count}
        SET 'scan.snapshot-id' = '1'; {count}"""
    assert paimon.rows(script) == [(4,), (2,), (3,), (4,), (2,), (5,), (2,)]
    assert "scan.snapshot-id" in refusal(paimon, "SET 'paimon.scan.snapshot-di' = '1'")


def test_sparks_statements_on_tags(paimon):
    script = """INSERT INTO t VALUES (3, 'c');
        ALTER TABLE t CREATE TAG `a-1` AS OF VERSION 1 RETAIN 7 DAYS;
        ALTER TABLE t CREATE TAG IF NOT EXISTS `a-1`;
        ALTER TABLE t CREATE OR REPLACE TAG b AS OF VERSION 1; ALTER TABLE t REPLACE TAG b;
        ALTER TABLE t RENAME TAG b TO c; ALTER TABLE t CREATE TAG d; ALTER TABLE t DELETE TAG d;
        SHOW TAGS t; SELECT tag_name, snapshot_id FROM t$tags ORDER BY 1"""
    assert paimon.rows(PAIRS + script) == [("a-1",), ("c",), ("a-1", 1), ("c", 2)]
    assert "already exists" in refusal(paimon, "ALTER TABLE t CREATE TAG c")
    assert "no tag" in refusal(paimon, "ALTER TABLE t REPLACE TAG e")
    paimon.rows("ALTER TABLE t RENAME v TO tag; ALTER TABLE t RENAME tag TO label")
    assert list(paimon.types("t")) == ["k", "label"]


def test_a_jdbc_catalog_keeps_the_properties_of_a_database(paimon):
    paimon.rows(
        f"""CREATE CATALOG c WITH ('metastore' = 'jdbc', 'warehouse' = 'lake',
        'uri' = 'jdbc:sqlite:{paimon.folder}/names.db'); CREATE DATABASE c.d;
        ALTER DATABASE c.d SET ('own.a' = '1', 'own.b' = '2');
        ALTER SCHEMA c.d SET DBPROPERTIES ('own.a' = '3'); ALTER DATABASE c.d RESET ('own.b')"""
    )
    query = """SELECT property_key, property_value FROM paimon_database_properties
        WHERE property_key LIKE 'own.%'"""
    assert sqlite3.connect(paimon.folder / "names.db").execute(query).fetchall() == [("own.a", "3")]
    assert "JDBC" in refusal(paimon, "ALTER DATABASE default SET ('a' = '1')")


@pytest.mark.parametrize("key", ["", "PRIMARY KEY NOT ENFORCED"])
def test_one_field_of_a_row_is_set(paimon, key):
    script = f"""CREATE TABLE t (k INT {key}, r ROW<a INT, b ROW<c STRING, d INT>>);
        INSERT INTO t VALUES (1, ROW(1, ROW('x', 2))), (2, NULL);
        UPDATE t SET r.b.d = r.a + 10, t.r.a = NULL WHERE k = 1;
        MERGE INTO t o USING (VALUES (2, 'y')) AS s (k, r) ON o.k = s.k
        WHEN MATCHED THEN UPDATE SET o.r.b.c = s.r;
        SELECT r FROM t ORDER BY k"""
    assert paimon.rows(script) == [
        ({"a": None, "b": {"c": "x", "d": 11}},),
        ({"a": None, "b": {"c": "y", "d": None}},),
    ]
    assert "no column `r.e`" in refusal(paimon, "UPDATE t SET r.e = 1")
    assert "given twice" in refusal(paimon, "UPDATE t SET r = NULL, r.a = 1")
    assert "does not fit" in refusal(paimon, "UPDATE t SET r.a = 3000000000")


def test_sparks_functions_on_snapshots_and_partitions(paimon):
    paimon.rows(
        """CREATE TABLE t (v STRING, p INT) PARTITIONED BY (p); REFRESH TABLE t;
        INSERT INTO t VALUES ('a', 9); INSERT INTO t VALUES ('b', 10); INSERT INTO t VALUES ('c', 2)"""
    )
    assert paimon.rows("SELECT x.v FROM paimon_incremental_query('default.t', 1, 2) x") == [("b",)]
    query = "SELECT v, sys.max_pt('t') FROM t WHERE p = CAST(sys.max_pt('t') AS INT)"
    assert paimon.rows(query) == [("b", "10")]
    assert "start, end" in refusal(paimon, "SELECT * FROM paimon_incremental_query('t', 1)")
    assert "no partition" in refusal(paimon, "TRUNCATE TABLE t; SELECT sys.max_pt('t')")


def test_a_streaming_statement_set_runs_its_inserts_side_by_side(paimon):
    paimon.write("names.csv", "1,one\n")
    script = """CREATE TABLE a LIKE t; CREATE TABLE b LIKE t; CREATE TABLE c LIKE t;
        CREATE TEMPORARY TABLE f WITH ('connector' = 'filesystem', 'path' = 'names.csv',
        'format' = 'csv') LIKE t; SET 'execution.runtime-mode' = 'streaming';
        EXECUTE STATEMENT SET BEGIN INSERT INTO a SELECT * FROM t WHERE k = 1;
        INSERT INTO b SELECT * FROM t WHERE k = 2; INSERT INTO c SELECT * FROM f; END"""
    job = paimon.start("sql", "-c", PAIRS + script)
    wait_for(lambda: all(map(paimon.snapshots, "abc")) or job.poll() is not None)
    job.terminate()
    assert job.wait(60) == 0, job.stderr.read()
    rows = paimon.rows("SELECT * FROM a; SELECT * FROM b; SELECT * FROM c")
    assert rows == [(1, "a"), (2, "b"), (1, "one")]
