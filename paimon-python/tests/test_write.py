"""`write_paimon` and `sink_paimon`."""

import logging
import os
import uuid

import datafusion
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from paimon_lake import (
    Catalog,
    Commit,
    InvalidInputError,
    NotFoundError,
    Table,
    scan_paimon,
    sink_paimon,
    write_paimon,
)
from support import FIRST, LATEST, rows

COLUMNS = {"amount": [11, 40, 41], "id": [1, 4, 4]}
SOURCES = {
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "pandas": pd.DataFrame,
    "pandas with a shuffled index": lambda columns: pd.DataFrame(columns, index=[7, 2, 5]),
    "pandas with the key as index": lambda columns: pd.DataFrame(columns).set_index("id"),
    "pyarrow table": pa.table,
    "pyarrow batch": pa.record_batch,
    "pyarrow reader": lambda columns: pa.table(columns).to_reader(1),
    "duckdb": lambda columns: duckdb.from_arrow(pa.table(columns)),
    "datafusion": lambda columns: datafusion.SessionContext().from_pydict(columns),
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_arrow_stream_upserts_by_name_and_its_last_duplicate_wins(orders, path, source):
    with pytest.raises(InvalidInputError, match="column `status`.*allow_missing_columns"):
        write_paimon(path, SOURCES[source](COLUMNS))
    assert rows(orders) == LATEST
    commit = write_paimon(path, SOURCES[source](COLUMNS), allow_missing_columns=True)
    assert commit == Commit(snapshot_id=3, rows=3)
    assert rows(orders) == [(1, None, 11), *LATEST[1:], (4, None, 41)]


def test_a_missing_table_is_created(path):
    data = pl.DataFrame({"day": ["a", "b"], "id": [1, 2]})
    options = {"bucket": 2, "write-only": True}
    write_paimon(path, data, primary_key=["day", "id"], partition_by="day", options=options)
    table = Table(path)
    assert (table.primary_key, table.partition_by) == (["day", "id"], ["day"])
    assert table.options == {"bucket": "2", "write-only": "true"}
    assert rows(table) == [("a", 1), ("b", 2)]


def test_no_rows_create_an_empty_table(path):
    assert write_paimon(path, pl.DataFrame(schema={"id": pl.Int32})).rows == 0
    assert scan_paimon(path).collect().to_dict(as_series=False) == {"id": []}


def test_overwrite_replaces_a_table_or_the_partitions_written(orders, tmp_path):
    write_paimon(orders, scan_paimon(orders).filter(pl.col("id") > 2), mode="overwrite")
    assert rows(orders) == LATEST[2:]
    days = tmp_path / "days"
    write_paimon(days, pl.DataFrame({"day": [1, 2], "n": [1, 2]}), partition_by=["day"])
    write_paimon(days, pl.DataFrame({"day": [2], "n": [3]}), mode="overwrite")
    assert rows(Table(days)) == [(1, 1), (2, 3)]


def test_a_table_is_a_source_and_a_catalogs_table_a_target(orders, tmp_path):
    copy = Catalog(tmp_path / "warehouse").create_table("copy", orders.schema, primary_key="id")
    write_paimon(copy, orders.at(snapshot=1))
    assert rows(scan_paimon(copy)) == FIRST


def test_a_rowkind_column_deletes(orders):
    write_paimon(orders, pl.DataFrame({"rowkind": ["-D"], "id": [1]}))
    assert rows(orders) == LATEST[1:]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        ({"id": [9], "amout": [1]}, {}, "no column `amout`; did you mean `amount`"),
        ({"id": [9, None]}, {}, "`id`"),
        ({"id": [9], "amount": [2.0**70]}, {}, "`amount`"),
        ({"id": [9]}, {"mode": "upsert"}, "upsert"),
        ({"id": [9]}, {"primary_key": ["status"]}, r"primary key \(id\)"),
        ({"id": [9]}, {"options": {"bucket": 3}}, "'bucket' = '2'"),
        ({"id": [9]}, {"storage_options": {"s3.region": "x"}}, "already open"),
    ],
)
def test_a_wrong_write_names_its_cause_and_commits_nothing(
    orders, columns, arguments, message, lazy
):
    with pytest.raises(InvalidInputError, match=message):
        write_paimon(orders, (pl.LazyFrame if lazy else pl.DataFrame)(columns), **arguments)
    assert len(orders.history()) == 2


def test_what_is_no_frame_is_refused(path):
    with pytest.raises(TypeError, match="not list"):
        write_paimon(path, [1, 2])
    with pytest.raises(TypeError, match="LazyFrame first"):
        sink_paimon(path, pl.LazyFrame({"id": [1]}))


def test_a_source_that_fails_raises_its_own_error_and_leaves_no_table(path):
    batch = pa.record_batch({"id": [1]})

    def batches():
        yield batch
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        write_paimon(path, pa.RecordBatchReader.from_batches(batch.schema, batches()))
    failing = pl.LazyFrame({"id": ["1"] * 200_000 + ["x"]}).cast(pl.Int64)
    with pytest.raises(pl.exceptions.InvalidOperationError):
        sink_paimon(failing, path)
    with pytest.raises(NotFoundError):
        Table(path)
    assert [file for file in path.rglob("*") if file.is_file()] == []


def test_a_sink_keeps_the_order_of_its_rows(path):
    counted = pl.select(n=pl.int_range(300_000)).lazy().with_columns(id=pl.col("n") % 3)
    assert sink_paimon(counted, path, primary_key="id") == Commit(snapshot_id=1, rows=300_000)
    assert rows(Table(path)) == [(299_997, 0), (299_998, 1), (299_999, 2)]


def test_warnings_reach_logging(path, caplog):
    write_paimon(path, pl.DataFrame({"id": [1]}))
    with caplog.at_level(logging.WARNING, "paimon_lake"):
        Table(path).call("delete_tag", "gone")
    assert "no tag `gone`" in caplog.text


def test_storage_options_reach_s3():
    bucket, endpoint, key, secret = (
        os.environ[f"PAIMON_TEST_S3_{name}"]
        for name in ["BUCKET", "ENDPOINT", "ACCESS_KEY", "SECRET_KEY"]
    )
    storage = {
        "s3.endpoint": endpoint,
        "s3.access-key": key,
        "s3.secret-key": secret,
        "s3.region": "us-east-1",
    }
    warehouse = f"s3://{bucket}/{uuid.uuid4()}"
    url = f"{warehouse}/default.db/t"
    write_paimon(url, pl.DataFrame({"id": [1, 2]}), storage_options=storage)
    assert rows(scan_paimon(url, storage_options=storage)) == [(1,), (2,)]
    catalog = Catalog(warehouse, storage)
    assert rows(catalog.table("t")) == [(1,), (2,)]
    assert (
        secret
        not in f"{catalog!r} {catalog.table('t')!r} {scan_paimon(catalog.table('t')).explain()}"
    )


@pytest.mark.parametrize(
    ("values", "dtype", "created"),
    [
        ([255], pl.UInt8, "SMALLINT"),
        ([2**64 - 1], pl.UInt64, "DECIMAL(20, 0)"),
        ([2**100], pl.Int128, "DECIMAL(38, 0)"),
        (["b", None], pl.Categorical, "STRING"),
        (["b"], pl.Enum(["a", "b"]), "STRING"),
        ([[1, None]], pl.Array(pl.Int32, 2), "ARRAY<INT>"),
        ([1.5], pl.Float16, "FLOAT"),
    ],
)
def test_polars_other_types_keep_their_values(path, values, dtype, created):
    write_paimon(path, pl.Series("c", values, dtype).to_frame())
    assert Table(path).column_types == {"c": created}
    assert Table(path).to_arrow()["c"].to_pylist() == values


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([1], dtype=pl.Duration),
        pl.Series([1], dtype=pl.Time),
        pl.Series([2**127 - 1], dtype=pl.Int128),
        pl.Series([None]),
        pl.Series([object()], dtype=pl.Object),
    ],
    ids=lambda column: str(column.dtype),
)
def test_what_paimon_cannot_hold_is_refused(path, column):
    with pytest.raises(InvalidInputError, match="`c`"):
        write_paimon(path, pl.DataFrame({"c": column}))


def test_a_column_of_nulls_fits_any_type(orders):
    write_paimon(orders, pl.DataFrame({"id": [1], "status": [None], "amount": [None]}))
    assert rows(orders)[0] == (1, None, None)


def test_pandas_types(path):
    moment = pd.Timestamp("2025-06-01 12:00:00.000000001", tz="Europe/Oslo")
    columns = {"n": pd.array([1, None]), "kind": pd.Categorical(["a", None]), "at": [moment, None]}
    write_paimon(path, pd.DataFrame(columns))
    types = ["BIGINT", "STRING", "TIMESTAMP(9) WITH LOCAL TIME ZONE"]
    assert list(Table(path).column_types.values()) == types
    assert Table(path).to_arrow().to_pylist() == [
        {"n": 1, "kind": "a", "at": moment},
        {"n": None, "kind": None, "at": None},
    ]
