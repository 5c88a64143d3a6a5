"""The fields of a ROW match by name in every interface, and by position only if they have none."""

import os
import subprocess

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from paimon_lake import Catalog, duckdb_connect, write_paimon

GIVEN = {"k": [1], "r": [{"B": 20, "A": 10}], "deep": [[{"INNER": {"B": 20, "A": 10}}]]}
STORED = [{"k": 1, "r": {"a": 10, "b": 20}, "deep": [{"inner": {"a": 10, "b": 20}}]}]
NAMED = "named_struct('B', 20, 'A', 10)"
DEEP = f"ARRAY[named_struct('INNER', {NAMED})]"


def copied(query):
    return lambda table, folder: duckdb_connect().execute(
        f"COPY ({query}) TO '{folder}/default.db/t' (FORMAT paimon)"
    )


def in_sql(statements):
    return lambda table, folder: table.sql(statements, {"given": pa.table(GIVEN)})


def imported(table, folder):
    pq.write_table(pa.table(GIVEN), folder / "given.parquet")
    arguments = ["import", "default.t", "given.parquet", "--warehouse", folder]
    subprocess.run([os.environ["PAIMON_TEST_COMMAND"], *arguments], cwd=folder, check=True)


WRITERS = {
    "plain": lambda table, folder: write_paimon(table, GIVEN),
    "pandas": lambda table, folder: write_paimon(table, pd.DataFrame(GIVEN)),
    "polars": lambda table, folder: write_paimon(table, pl.DataFrame(GIVEN)),
    "pyarrow": lambda table, folder: write_paimon(table, pa.table(GIVEN)),
    "duckdb": copied("SELECT 1 k, {B: 20, A: 10} r, [{'INNER': r}] deep"),
    "duckdb without names": copied("SELECT 1 k, row(10, 20) r, [row(r)] deep"),
    "import": imported,
    "values": in_sql(f"INSERT INTO self VALUES (1, {NAMED}, {DEEP})"),
    "values without names": in_sql(
        "INSERT INTO self SELECT 1, ROW(10, 20), ARRAY[ROW(ROW(10, 20))]"
    ),
    "select": in_sql("INSERT INTO self SELECT * FROM given"),
    "update": in_sql(
        f"INSERT INTO self (k) VALUES (1); UPDATE self SET r = {NAMED}, deep = {DEEP}"
    ),
    "merge": in_sql(
        "MERGE INTO self USING given ON self.k = given.k WHEN NOT MATCHED THEN INSERT *"
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_fields_reach_their_place(tmp_path, writer):
    catalog, pair = Catalog(tmp_path), "ROW<a INT, b INT>"
    catalog.sql(f"CREATE TABLE t (k INT PRIMARY KEY, r {pair}, deep ARRAY<ROW<`inner` {pair}>>)")
    WRITERS[writer](catalog.table("t"), tmp_path)
    assert catalog.table("t").to_arrow().to_pylist() == STORED


def test_a_row_without_names_goes_by_position_whatever_the_fields_are_called(tmp_path):
    found = Catalog(tmp_path).sql(
        """CREATE TABLE t (x ROW<c1 INT, c0 INT>, y ROW<c1 INT, c2 INT>);
        INSERT INTO t VALUES (ROW(1, 2), ROW(1, 2)); SELECT * FROM t"""
    )
    assert found.to_pylist() == [{"x": {"c1": 1, "c0": 2}, "y": {"c1": 1, "c2": 2}}]
