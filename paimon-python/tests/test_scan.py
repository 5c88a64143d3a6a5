"""`scan_paimon`."""

import shutil
from datetime import datetime, timedelta, timezone

import polars as pl
import pyarrow.parquet as pq
import pytest
from paimon_lake import (
    Catalog,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    PaimonError,
    Table,
    scan_paimon,
    write_paimon,
)
from polars.testing import assert_frame_equal
from support import FIRST, LATEST, rows

n, part, text = pl.col("n"), pl.col("part"), pl.col("text")
QUERIES = {
    "all": lambda rows: rows,
    "columns out of order": lambda rows: rows.select("text", "n"),
    "count": lambda rows: rows.select(pl.len()),
    "count of a filter": lambda rows: rows.filter(n > 7).select(pl.len()),
    "limit": lambda rows: rows.head(40_000),
    "no rows": lambda rows: rows.head(0),
    "limit, then filter": lambda rows: rows.head(10).filter(n > 7),
    "filter, then limit": lambda rows: rows.filter(n > 7).head(10),
    "filter on a dropped column": lambda rows: rows.filter(part == 3).select("n"),
    "filter that is half pushed": lambda rows: rows.filter(n < 900, text.str.contains("7")),
    "filter by a Python function": lambda rows: rows.filter(
        n < 900, n.map_batches(lambda values: values % 2 == 0, pl.Boolean, is_elementwise=True)
    ),
    "filter by an aggregate": lambda rows: rows.filter(n > n.mean()),
    "filter by an empty list": lambda rows: rows.filter(~n.is_in([])),
    "slice": lambda rows: rows.slice(50_000, 3),
    "tail": lambda rows: rows.tail(3),
    "row index": lambda rows: rows.with_row_index().filter(n > 99_990),
    "top rows": lambda rows: rows.sort("n", descending=True).head(3),
    "top rows of a filter": lambda rows: rows.filter(part == 1).sort("n").head(3),
    "self join": lambda rows: rows.join(rows.filter(n < 3), on="n").sort("n"),
}


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    """An append table of several splits, and its rows."""
    frame = pl.select(n=pl.int_range(100_000)).with_columns(part=n % 5, text=n.cast(pl.String))
    path = tmp_path_factory.mktemp("numbers")
    write_paimon(path, frame)
    return path, frame


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("name", QUERIES)
def test_a_query_gives_what_it_gives_on_the_frame(numbers, name, engine):
    path, frame = numbers
    query = QUERIES[name]
    assert_frame_equal(
        query(scan_paimon(path)).collect(engine=engine), query(frame.lazy()).collect()
    )


def test_filters_and_limits_leave_files_unread(path):
    write_paimon(path, pl.DataFrame({"part": [1, 1], "n": [1, 2]}), partition_by="part")
    write_paimon(path, pl.DataFrame({"part": [2], "n": [3]}))
    shutil.rmtree(path / "part=2")
    scan = scan_paimon(path)
    for query in [scan.filter(part == 1), scan.filter(n < 3, n % 7 > 0), scan.head(2)]:
        assert rows(query) == [(1, 1), (1, 2)]
    with pytest.raises(NotFoundError, match="part=2"):
        scan.collect()


def test_a_projection_leaves_columns_unread(tmp_path):
    write_paimon(tmp_path, pl.DataFrame({"n": [1], "word": ["one"]}))
    [file] = tmp_path.glob("bucket-0/*")
    word = pq.read_metadata(file).row_group(0).column(1)
    with file.open("r+b") as damaged:
        damaged.seek(word.dictionary_page_offset or word.data_page_offset)
        damaged.write(b"\xff" * word.total_compressed_size)
    scan = scan_paimon(tmp_path)
    assert rows(scan.select("n")) == [(1,)]
    with pytest.raises(PaimonError, match=file.name):
        scan.collect()


def test_each_collect_reads_the_newest_snapshot(orders):
    scan = scan_paimon(orders)
    assert rows(scan) == LATEST
    orders.delete("id = 1")
    assert rows(scan) == LATEST[1:]


def test_a_column_that_changed_its_type_is_an_error(tmp_path):
    catalog = Catalog(tmp_path)
    scan = scan_paimon(catalog.create_table("t", pl.Schema({"n": pl.Int32})))
    catalog.sql("ALTER TABLE t MODIFY n BIGINT")
    with pytest.raises(ConflictError, match="`n` changed its type"):
        scan.collect()


def test_versions(orders, path):
    orders.call("create_tag", "first", snapshot_id=1)
    orders.call("create_branch", "fix", "first")
    write_paimon(orders.at(branch="fix"), pl.DataFrame({"id": [9]}), allow_missing_columns=True)
    second, first = (snapshot["commit_time"] for snapshot in orders.history())
    assert first < second
    elsewhere = first.astimezone(timezone(timedelta(hours=-7)))
    for version in [
        {"snapshot": 1},
        {"tag": "first"},
        {"timestamp": first},
        {"timestamp": elsewhere},
        {"timestamp": elsewhere.isoformat()},
        {"timestamp": round(first.timestamp() * 1000)},
        {"branch": "fix", "snapshot": 1},
    ]:
        assert rows(scan_paimon(path, **version)) == FIRST, version
        assert rows(Table(path, **version)) == FIRST, version
    assert rows(scan_paimon(path, options={"scan.snapshot-id": 1})) == FIRST
    assert rows(scan_paimon(path, branch="fix")) == [*FIRST, (9, None, None)]
    assert rows(scan_paimon(path, timestamp=datetime.now(timezone.utc))) == LATEST


def test_a_wrong_path_or_version_is_reported_at_once(orders, path):
    with pytest.raises(NotFoundError, match="no Paimon table"):
        scan_paimon(path / "missing")
    with pytest.raises(NotFoundError, match="7"):
        scan_paimon(path, snapshot=7)
    with pytest.raises(InvalidInputError, match="only one of"):
        scan_paimon(path, snapshot=1, tag="first")
