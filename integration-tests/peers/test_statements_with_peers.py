"""Computed columns beside real Flink, and the statements that depend on a catalog or a storage."""

import json

import pytest
from command_support import Paimon
from servers import SOURCES, Conversation, java

COMPUTED = """(price DECIMAL(10, 2), cost AS price * qty COMMENT 'in all', qty INT, `day` STRING,
    loud AS UPPER(`day`), ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)"""


def on(*kinds):
    return pytest.mark.parametrize("lake", kinds, indirect=True)


def test_each_side_reads_and_alters_the_others_computed_columns(tmp_path):
    paimon = Paimon(tmp_path)
    engine = Conversation(java(["flink", "hadoop"], SOURCES / "Flink.java"), tmp_path)

    def flink(sql):
        engine.send(warehouse=str(tmp_path / "warehouse"), sql=sql)
        return [tuple(json.loads(row)) for row in engine.answer()[0]]

    try:
        paimon.rows(f"CREATE TABLE ours {COMPUTED}")
        flink(f"CREATE TABLE theirs {COMPUTED}")
        assert paimon.rows("SHOW TBLPROPERTIES ours") == paimon.rows("SHOW TBLPROPERTIES theirs")
        for table in ["ours", "theirs"]:
            paimon.rows(
                f"""INSERT INTO {table} VALUES (2.50, 4, 'mon', TIMESTAMP '2026-01-01 00:00:00');
                ALTER TABLE {table} ADD (n INT FIRST, twice AS qty + qty AFTER n)"""
            )
            flink(f"ALTER TABLE {table} ADD negated AS -qty AFTER qty")
            query = f"SELECT twice, CAST(cost AS INT), loud, negated FROM {table}"
            assert flink(query) == paimon.rows(query) == [(8, 10, "MON", -4)]
            assert [row[0] for row in flink(f"DESCRIBE {table}")] == list(paimon.types(table))
    finally:
        engine.stop()


@on("s3", "hdfs", "azure")
def test_an_export_replaces_a_file_or_leaves_it(lake):
    file = f"{lake.options['warehouse']}/{lake.db}.csv"
    rows = "SELECT value AS n, REPEAT('x', 200) AS s FROM generate_series(1, 50000)"
    read = f"""CREATE TEMPORARY TABLE f (n STRING, s STRING)
        WITH ('connector' = 'filesystem', 'path' = '{file}', 'format' = 'csv');
        SELECT COUNT(*) FROM f"""
    lake.sql(f"COPY ({rows} LIMIT 1) TO '{file}'")
    assert "zero" in lake.error(f"COPY ({rows} WHERE 1 / (50000 - value) < 9) TO '{file}'")
    assert lake.sql(read) == [(2,)]
    assert lake.sql(f"COPY ({rows}) TO '{file}'; {read}") == [(50001,)]


@on("s3", "sqlite", "hive")
def test_a_table_is_replaced(lake):
    lake.sql("CREATE TABLE t (k INT, v STRING); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    lake.error("CREATE OR REPLACE TABLE t AS SELECT CAST(v AS INT) AS n FROM t")
    lake.sql("CREATE OR REPLACE TABLE t AS SELECT * FROM t WHERE k = 2")
    narrow, state = "CREATE OR REPLACE TABLE t AS SELECT v FROM t", "SHOW TABLES; SELECT * FROM t"
    assert lake.sql(f"{narrow}; {state}") == [("t",), ("b",)]


@on("rest")
def test_a_server_that_loses_renamed_tables_keeps_the_old_one(lake):
    lake.sql("CREATE TABLE t (k INT); INSERT INTO t VALUES (1)")
    assert "loses track" in lake.error("CREATE OR REPLACE TABLE t AS SELECT 'a' AS v")
    assert lake.sql("SHOW TABLES; SELECT * FROM t") == [("t",), (1,)]


@on("hive", "rest")
def test_a_server_takes_the_properties_of_a_database(lake):
    lake.sql(f"ALTER DATABASE {lake.db} SET ('a' = '1'); ALTER DATABASE {lake.db} RESET ('a')")
    assert "does not exist" in lake.error("ALTER DATABASE nothing SET ('a' = '1')")
