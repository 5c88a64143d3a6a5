"""Temporary views, and format, object and materialized tables."""

import gzip
import signal

import polars as pl
import pytest
from command_support import wait_for
from conftest import reference
from paimon_lake import duckdb_connect, scan_paimon, write_paimon

FORMATS = ["csv", "json", "orc", "parquet"]


def test_a_filesystem_catalog_has_temporary_views(lake):
    view = (
        "VIEW odd (n) AS SELECT k FROM t /*+ OPTIONS('scan.snapshot-id' = '1') */ WHERE k % 2 = 1"
    )
    lake.sql("CREATE TABLE t (k INT); INSERT INTO t VALUES (1), (2); INSERT INTO t VALUES (3)")
    assert "TEMPORARY" in lake.error(f"CREATE {view}")
    query = f"USE `default`; SELECT n, k FROM odd, {lake.db}.t WHERE k > 2"
    assert lake.sql(f"CREATE TEMPORARY {view}; {query}") == [(1, 3)]
    assert lake.names(f"CREATE TEMPORARY {view}; SHOW VIEWS; DROP VIEW odd; SHOW VIEWS") == ["odd"]


@pytest.mark.parametrize("lake", ["hive", "rest"], indirect=True)
@pytest.mark.parametrize("form", FORMATS)
def test_java_shares_a_format_table(lake, form):
    options = {"type": "format-table", "file.format": form}
    options |= {"field-delimiter": ";"} if form == "csv" else {}
    columns = "k INT, s STRING, d DOUBLE, day DATE, seen TIMESTAMP(6), b BYTES, p STRING"
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    lake.sql(f"CREATE TABLE t ({columns}) PARTITIONED BY (p) WITH ({pairs})")
    lake.java_op("create", "j", columns=columns, partition_keys=["p"], options=options)
    for table in "tj":
        lake.sql(f"""INSERT INTO {table} VALUES (2, NULL, NULL, NULL, NULL, NULL, 'b'),
            (1, 'a;"b\\', 1.5, DATE '2026-01-02', TIMESTAMP '2026-01-02 03:04:05.678', X'00ff', 'a/b')""")
        theirs = [3, 'c;"d\\', 2.5, "2026-03-04", "2026-03-04 05:06:07.891", "01", "b"]
        lake.java("insert", table, rows=[theirs])
        rows = [
            (1, 'a;"b\\', 1.5, "2026-01-02", "2026-01-02 03:04:05.678", "00ff", "a/b"),
            (2, None, None, None, None, None, "b"),
            tuple(theirs),
        ]

        def spelled(found):
            return [
                (k, s, d and float(d), day, seen and seen.replace("T", " ").rstrip("0"), b, p)
                for k, s, d, day, seen, b, p in found
            ]

        assert spelled(lake.sql(f"SELECT * FROM {table} ORDER BY k")) == rows
        assert spelled(lake.java_op("read", table)) == rows


@pytest.mark.parametrize("form", FORMATS)
def test_a_format_table_is_filtered_overwritten_and_truncated(lake, form):
    lake.sql(f"""CREATE TABLE t (p DATE, k INT) PARTITIONED BY (p)
        WITH ('type' = 'format-table', 'file.format' = '{form}');
        INSERT INTO t VALUES (DATE '2026-01-01', 1), (DATE '2026-01-02', 2), (NULL, 3), (NULL, NULL);
        INSERT OVERWRITE t VALUES (DATE '2026-01-02', 4)""")
    assert lake.names("SELECT k FROM t ORDER BY k") == [None, 1, 3, 4]
    assert lake.names("SELECT k FROM t WHERE p > DATE '2026-01-01' OR k = 3 ORDER BY k") == [3, 4]
    assert lake.names("SELECT COUNT(*) FROM t WHERE p IS NULL") == [2]
    assert "does not fit" in lake.error(
        "INSERT OVERWRITE t SELECT NULL, value * 1000000 FROM generate_series(1, 9000)"
    )
    assert "no snapshots" in lake.error("DELETE FROM t WHERE k = 1")
    assert lake.names("TRUNCATE TABLE t PARTITION (p = '2026-01-01'); SELECT COUNT(*) FROM t") == [
        3
    ]
    assert lake.sql("TRUNCATE TABLE t; SELECT * FROM t") == []


def test_polars_and_duckdb_read_and_write_a_format_table(lake):
    lake.sql("CREATE TABLE t (k BIGINT) WITH ('type' = 'format-table', 'file.format' = 'csv')")
    folder, duckdb = f"{lake.options['warehouse']}/{lake.db}.db/t", duckdb_connect()
    write_paimon(folder, pl.DataFrame({"k": [1, 2]}))
    duckdb.execute(f"COPY (SELECT 3 AS k) TO '{folder}' (FORMAT paimon)")
    assert sorted(scan_paimon(folder).filter(pl.col("k") > 1).collect()["k"]) == [2, 3]
    assert duckdb.sql(f"SELECT sum(k) FROM paimon_scan('{folder}')").fetchall() == [(6,)]


def test_json_holds_nested_values_and_exact_decimals(lake):
    lake.sql("""CREATE TABLE t (a ARRAY<ROW<x INT>>, m MAP<STRING, DECIMAL(30, 2)>)
        WITH ('type' = 'format-table', 'file.format' = 'json'); CREATE TABLE u LIKE t""")
    folder = lake.paimon.folder / "warehouse" / f"{lake.db}.db"
    (folder / "t" / "rows").write_text('{"a":[{"x":1},null],"m":{"k":12345678901234567890.12}}\n{}')
    lake.sql("INSERT INTO u SELECT * FROM t")
    [written] = (folder / "u").glob("*.json")
    assert written.read_text().splitlines() == [
        '{"a":[{"x":1},null],"m":{"k":"12345678901234567890.12"}}',
        '{"a":null,"m":null}',
    ]


def test_a_hive_style_folder_is_read_in_place(lake, tmp_path):
    folder = tmp_path / "logs" / "dt=mon"
    folder.mkdir(parents=True)
    (folder / "a.csv").write_text('1|"x|y"\r\n')
    (folder / "b.csv.gz").write_bytes(gzip.compress(b"2|z\n"))
    (folder / "_SUCCESS").write_text("not rows")
    lake.sql(f"""CREATE TABLE t (k INT, v STRING, dt STRING) PARTITIONED BY (dt) WITH ('type' =
        'format-table', 'file.format' = 'csv', 'field-delimiter' = '|', 'path' = '{folder.parent}')""")
    assert lake.sql("SELECT * FROM t ORDER BY k") == [(1, "x|y", "mon"), (2, "z", "mon")]
    for contents, fault in [("3|a\n4\n", "line 2 has 1 fields"), ("three|a\n", "three")]:
        (folder / "c.csv").write_text(contents)
        message = lake.error("SELECT * FROM t")
        assert "c.csv" in message and fault in message
    (folder / "c.csv").unlink()
    [statement] = lake.names("SHOW CREATE TABLE t")
    assert lake.sql(f"DROP TABLE t; {statement}; SELECT COUNT(*) FROM t") == [(2,)]


def test_a_stored_listing_changes_on_refresh_and_travels_in_time(lake, tmp_path, running):
    (tmp_path / "photos" / "old").mkdir(parents=True)
    (tmp_path / "photos" / "old" / "a.png").write_text("abc")
    refresh = "CALL sys.refresh_object_table('t'); SELECT COUNT(*) FROM t"
    lake.sql(
        f"CREATE TABLE t WITH ('type' = 'object-table', 'object-location' = '{tmp_path}/photos')"
    )
    assert len(lake.sql("DESCRIBE t")) == 13
    assert lake.sql(refresh) == [(1,)]
    (tmp_path / "photos" / "b.png").write_text("")
    first = [(f"file:{tmp_path}/photos/old/a.png", f"file:{tmp_path}/photos/old", "a.png", 3)]
    assert lake.sql("SELECT path, parent_path, name, length FROM t") == first
    assert lake.sql(refresh) == [(2,)]
    assert lake.names("SELECT name FROM t VERSION AS OF 1") == ["a.png"]
    assert "cannot be written" in lake.error("DELETE FROM t WHERE length = 0")
    lake.jvm = running("old-java", lambda folder: reference(folder, "1.0.1"))
    assert lake.java_op("read", columns=["name", "length"]) == [("a.png", 3), ("b.png", 0)]
    [statement] = lake.names("SHOW CREATE TABLE t")
    assert lake.sql(f"DROP TABLE t; {statement}; {refresh}") == [(2,)]


@pytest.mark.parametrize("lake", ["rest"], indirect=True)
def test_a_later_object_table_lists_on_each_read_as_javas_does(lake, running):
    lake.sql("CREATE TABLE t WITH ('type' = 'object-table')")
    folder = running("rest").folder / "tables" / f"{lake.db}.db" / "t" / "inner"
    folder.mkdir(parents=True)
    (folder / "a.png").write_text("abc")
    theirs = lake.java_op("read", columns=["path", "name", "length", "mtime"])
    assert (
        lake.sql("SELECT path, name, length, mtime FROM t")
        == [row for row in theirs if "png" in row[1]]
        != []
    )


@pytest.fixture
def totals(lake):
    lake.sql("""CREATE TABLE sales (day STRING, n INT); INSERT INTO sales VALUES ('mon', 1), ('tue', 2);
        CREATE MATERIALIZED TABLE totals PARTITIONED BY (day) FRESHNESS = INTERVAL '1' SECOND
        AS SELECT day, SUM(n) AS total FROM sales GROUP BY day""")
    return lambda: dict(lake.sql("SELECT * FROM totals"))


def test_a_materialized_table_is_refreshed_only_when_due(lake, totals):
    def refresh():
        return lake.paimon.run("refresh", *lake.flags)

    assert totals() == dict(lake.java_op("read", "totals")) == {"mon": 1, "tue": 2}
    options = dict(lake.java_op("read", "totals$options"))
    assert options["type"] == "materialized-table"
    assert options["materialized-table.interval-freshness.time-unit"] == "SECOND"
    assert "up to date" in refresh()
    lake.sql("""INSERT INTO sales VALUES ('mon', 10), ('tue', 10);
        ALTER MATERIALIZED TABLE totals REFRESH PARTITION (day = 'mon');
        ALTER MATERIALIZED TABLE totals SUSPEND""")
    assert "suspended" in refresh()
    assert totals() == {"mon": 11, "tue": 2}
    lake.sql("ALTER MATERIALIZED TABLE totals RESUME; DELETE FROM sales WHERE day = 'mon'")
    assert "in full" in refresh()
    assert totals() == {"tue": 12}
    assert "not a materialized table" in lake.error("ALTER MATERIALIZED TABLE sales REFRESH")
    assert lake.names("DROP MATERIALIZED TABLE totals; SHOW TABLES") == ["sales"]


def test_a_watch_follows_the_sources_and_stops_cleanly(lake, totals):
    watch = lake.paimon.start("refresh", "--watch", *lake.flags)
    assert "up to date" in watch.stdout.readline()
    lake.sql("INSERT INTO sales VALUES ('wed', 3)")
    wait_for(lambda: "wed" in totals())
    watch.send_signal(signal.SIGTERM)
    assert (watch.wait(), lake.paimon.snapshots("totals")) == (0, 2)
