"""Layouts and indexes that only Java writes."""

import pytest

ROWS = [[1, -5, "a"], [2, 9, "z"], [3, None, None]]


def java_table(lake, options, **keys):
    lake.java_op("create", columns="k INT NOT NULL, n BIGINT, s STRING", options=options, **keys)
    lake.java("insert", rows=ROWS)
    lake.java("insert", rows=[[4, 2, "m"]])


@pytest.mark.parametrize("kind", ["bsi", "range-bitmap"])
def test_an_index_of_ranges_gives_the_rows_in_range(lake, kind):
    java_table(lake, {f"file-index.{kind}.columns": "n"})
    for test, keys in [("n > 2", [2]), ("n <= 2", [1, 4]), ("n = 3", []), ("n IS NULL", [3])]:
        assert lake.names(f"SELECT k FROM t WHERE {test} ORDER BY k") == keys
    assert kind in lake.error("INSERT INTO t VALUES (5, 5, 'e')")


@pytest.mark.parametrize("keys", [[], ["k"]])
def test_files_outside_the_tables_folder_are_read(lake, tmp_path, keys):
    options = {"data-file.external-paths": f"file://{tmp_path}/far"}
    options |= {"data-file.external-paths.strategy": "round-robin"} | (
        {"bucket": "1"} if keys else {}
    )
    java_table(lake, options, primary_keys=keys)
    assert len(list((tmp_path / "far").glob("**/*.parquet"))) == 2
    assert lake.sql("SELECT * FROM t ORDER BY k") == lake.java_op("read")


def test_postponed_rows_stay_hidden_as_in_java(lake):
    java_table(lake, {"bucket": "-2"}, primary_keys=["k"])
    assert lake.sql("SELECT * FROM t ORDER BY k") == lake.java_op("read")
    assert "postponed" in lake.error("INSERT INTO t VALUES (5, 5, 'e')")


@pytest.mark.parametrize("evolves", ["false", "true"])
def test_tracked_rows_have_javas_ids(lake, evolves):
    java_table(lake, {"row-tracking.enabled": "true", "data-evolution.enabled": evolves})
    theirs = lake.java_op("read", "t$row_tracking")
    assert lake.sql("SELECT * FROM t$row_tracking ORDER BY k") == theirs
    assert [row[3] for row in theirs] == [0, 1, 2, 3]


def test_variants_are_read_and_only_a_query_that_touches_geometry_is_refused(lake):
    lake.java_op("create", columns="k INT, v VARIANT, g GEOMETRY")
    lake.java("insert", rows=[[1, '{"a":[1,true]}', None], [2, None, None]])
    assert lake.sql("SELECT k, v FROM t ORDER BY k") == [(1, '{"a":[1,true]}'), (2, None)]
    assert "GEOMETRY" in lake.error("SELECT * FROM t")


def test_blobs_are_read(lake):
    options = {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}
    lake.java_op("create", columns="k INT, image BLOB", options=options)
    lake.java("insert", rows=[[1, "00ff"], [2, "01"]])
    assert lake.sql("SELECT * FROM t ORDER BY k") == [(1, "00ff"), (2, "01")]
