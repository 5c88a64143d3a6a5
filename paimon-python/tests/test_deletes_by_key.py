"""A key is enough to delete a row, from each kind of frame."""

import polars as pl
import pyarrow as pa
import pytest
from paimon_lake import Catalog, Table, duckdb_connect, sink_paimon, write_paimon
from support import rows

OFFLINE = {"autoinstall_known_extensions": False}
DELETE = {"rowkind": ["-D"], "id": [1]}


def with_duckdb(path):
    with duckdb_connect(config=OFFLINE) as connection:
        connection.execute("COPY (SELECT '-D' AS rowkind, 1 AS id) TO ? (FORMAT paimon)", [str(path)])


@pytest.mark.parametrize(
    "delete",
    [
        lambda path: write_paimon(path, pa.table(DELETE)),
        lambda path: write_paimon(path, pl.DataFrame(DELETE | {"v": [None], "city": [None]})),
        lambda path: sink_paimon(pl.LazyFrame(DELETE), path),
        with_duckdb,
    ],
)
@pytest.mark.parametrize("layout", ["WITH ('sequence.field' = 'v')", "PARTITIONED BY (city)"])
def test_a_key_deletes_its_row(tmp_path, delete, layout):
    catalog = Catalog(tmp_path)
    catalog.sql(
        f"CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL, city STRING NOT NULL) {layout};"
        "INSERT INTO t VALUES (1, 5, 'Oslo'), (2, 5, 'Rome')"
    )
    delete(tmp_path / "default.db/t")
    assert rows(catalog.table("t").to_arrow()) == [(2, 5, "Rome")]


def test_a_key_deleted_under_another_partition_comes_back_to_its_bucket(path):
    """In another bucket, a stream could see the new row before the delete."""
    options = {"dynamic-bucket.target-row-num": 1, "changelog-producer": "input"}
    first = {"id": [0, 1, 2], "part": [1, 1, 1]}
    write_paimon(path, first, primary_key=["id"], partition_by=["part"], options=options)
    write_paimon(path, {"rowkind": ["-D", "+I"], "id": [2, 2], "part": [0, 1]})
    files = rows(Table(f"{path}$files").to_arrow().select(["partition", "bucket"]))
    assert {bucket for partition, bucket in files if "1" in partition} == {0, 1, 2}
    assert rows(Table(path)) == [(0, 1), (1, 1), (2, 1)]
