"""Tables in DuckDB and in Python's DataFusion."""

from decimal import Decimal

import datafusion
import duckdb
import polars as pl
import pyarrow as pa
import pytest
from paimon_lake import Table, UnsupportedError, duckdb_connect, write_paimon
from support import FIRST, LATEST, rows

OFFLINE = {"autoinstall_known_extensions": False}


def test_duckdb_connect_loads_the_extension(orders, path, tmp_path):
    with duckdb_connect(tmp_path / "file.duckdb", config=OFFLINE) as connection:
        assert rows(connection.sql("FROM paimon_scan(?)", params=[str(path)])) == LATEST
        write_paimon(
            orders, connection.sql(f"FROM paimon_scan('{path}') WHERE id = 1"), mode="overwrite"
        )
    assert rows(orders) == LATEST[:1]


def test_duckdb_attaches_a_warehouse_and_changes_its_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new = pl.DataFrame({"id": [1, 2], "city": ["Oslo", "Rome"], "amount": [10.5, 20]})
    new.write_parquet("new.parquet")
    with duckdb_connect(config=OFFLINE) as connection:
        connection.register("fixes", new.tail(1).with_columns(city=pl.lit("Lima")))
        connection.execute(
            """ATTACH 'warehouse' AS lake (TYPE paimon); CREATE SCHEMA lake.shop; USE lake.shop;
            CREATE TABLE orders (id BIGINT PRIMARY KEY, city VARCHAR, amount DECIMAL(10, 2));
            INSERT OR REPLACE INTO orders FROM 'new.parquet';
            MERGE INTO orders USING fixes USING (id) WHEN MATCHED THEN UPDATE"""
        )
        assert rows(connection.sql("FROM orders AT (VERSION => 1)")) == new.rows()
    assert rows(Table("warehouse/shop.db/orders")) == [(1, "Oslo", 10.5), (2, "Lima", 20)]


def test_a_duckdb_merge_that_runs_again_keeps_the_rows_of_a_stream(tmp_path):
    folder = tmp_path / "default.db" / "t"
    write_paimon(folder, {"id": [1, 2], "n": [0, 0]}, primary_key=["id"])
    source = pa.record_batch({"id": [1, 2], "n": [1, 1]})

    def batches():
        yield source
        write_paimon(folder, {"id": [1], "n": [100]})

    with duckdb_connect(config=OFFLINE) as connection:
        connection.register("s", pa.RecordBatchReader.from_batches(source.schema, batches()))
        connection.execute(
            f"""ATTACH '{tmp_path}' AS lake (TYPE paimon);
            MERGE INTO lake.t USING s USING (id) WHEN MATCHED THEN UPDATE SET n = t.n + s.n"""
        )
    assert rows(Table(folder)) == [(1, 101), (2, 1)]


def test_duckdb_gets_short_strings_in_every_chunk_of_a_batch(path):
    ids = range(20_000)
    short = [None if i % 7 == 0 else "湖" * (i % 2) + str(i * i)[: i % 10] for i in ids]
    # One batch has a string that is too long to lie in its view.
    mixed = ["thirteen long" if i == 10_000 else text for i, text in enumerate(short)]
    write_paimon(path, pl.DataFrame({"id": ids, "short": short, "mixed": mixed}))
    with duckdb_connect(config=OFFLINE) as connection:
        query = "FROM paimon_scan(?) ORDER BY id"
        found = connection.execute(query, [str(path)]).fetchall()
        assert found == list(zip(ids, short, mixed, strict=True))
        query = "SELECT count(*) FROM paimon_scan(?) WHERE short || '' = '湖1'"
        assert connection.execute(query, [str(path)]).fetchone() == (short.count("湖1"),)


def test_duckdb_converts_a_file_whose_decimals_have_another_scale_than_its_schema(path):
    write_paimon(path, pa.table({"a": pa.array([Decimal("1.25")], pa.decimal128(9, 2))}))
    schema = path / "schema/schema-0"
    schema.write_text(schema.read_text().replace("DECIMAL(9, 2)", "DECIMAL(9, 4)"))
    with duckdb_connect(config=OFFLINE) as connection:
        found = connection.sql("SELECT a::VARCHAR FROM paimon_scan(?)", params=[str(path)])
        assert found.fetchall() == [("1.2500",)]


def test_another_duckdb_is_refused_and_reads_the_arrow_stream(orders, monkeypatch):
    monkeypatch.setattr(duckdb, "__version__", "1.4.0")
    with pytest.raises(UnsupportedError, match=r"only into duckdb 2\.0\.1.* 1\.4\.0"):
        duckdb_connect(config=OFFLINE)
    connection = duckdb.connect(config=OFFLINE).register("t", orders)
    assert rows(connection.sql("FROM t")) == LATEST
    assert rows(connection.sql("SELECT count(*) FROM t a JOIN t b USING (id)")) == [(3,)]


def test_datafusion_inserts_no_value_that_its_column_would_cut(orders):
    context = datafusion.SessionContext()
    context.register_table("t", orders)
    context.from_pydict({"id": [7, 8], "amount": [2.0, 1.5]}, "new")
    insert = "INSERT INTO t SELECT id, 'open', amount FROM new"
    with pytest.raises(Exception, match=r"`amount`.*1\.5"):
        context.sql(insert).collect()
    context.sql(f"{insert} WHERE id = 7").collect()
    assert rows(context.sql("SELECT * FROM t")) == [*LATEST, (7, "open", 2)]


def test_datafusion_reads_the_newest_snapshot_and_inserts(orders):
    context = datafusion.SessionContext()
    context.register_table("t", orders)
    context.catalog().schema().register_table("first", orders.at(snapshot=1))
    assert rows(context.sql("SELECT * FROM first")) == FIRST
    context.sql("INSERT INTO t VALUES (4, 'open', 1), (4, 'paid', 2)").collect()
    assert rows(context.sql("SELECT * FROM t")) == [*LATEST, (4, "paid", 2)]
    assert rows(context.sql("SELECT count(*) FROM t WHERE upper(status) = 'PAID'")) == [(2,)]
    plan = context.sql("SELECT id FROM t WHERE amount > 20").optimized_logical_plan()
    assert "projection=[id], full_filters=[t.amount > " in plan.display_indent()


def test_another_datafusion_is_refused_and_reads_the_arrow_stream(orders, monkeypatch):
    monkeypatch.setattr(datafusion, "__version__", "54.1.0")
    context = datafusion.SessionContext()
    with pytest.raises(UnsupportedError, match=r"datafusion 55.* 54\.1\.0"):
        context.register_table("t", orders)
    context.from_arrow(orders, "t")
    assert rows(context.table("t")) == LATEST


def test_polars_reads_the_arrow_stream(orders, path):
    assert rows(pl.DataFrame(Table(path))) == LATEST
