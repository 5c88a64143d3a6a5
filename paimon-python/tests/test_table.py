"""`Table`, `Catalog` and `sql`."""

import itertools
import shutil
from datetime import date

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from paimon_lake import (
    AlreadyExistsError,
    Catalog,
    InvalidInputError,
    NotFoundError,
    StorageError,
    Table,
    sql,
    write_paimon,
)
from support import FIRST, LATEST, rows


def test_definition_history_and_system_tables(orders, path):
    assert orders.name == str(path)
    assert orders.schema.names == ["id", "status", "amount"]
    assert orders.column_types == {"id": "BIGINT NOT NULL", "status": "STRING", "amount": "BIGINT"}
    history = [(row["snapshot_id"], row["commit_kind"]) for row in orders.history()]
    assert history == [(2, "APPEND"), (1, "APPEND")]
    assert rows(orders.system_table("options")) == [("bucket", "2")]
    assert (
        sum(orders.at(snapshot=1).system_table("files").to_arrow()["record_count"].to_pylist()) == 2
    )
    with pytest.raises(NotFoundError, match="did you mean `files`"):
        orders.system_table("file")


def test_procedures(orders):
    assert rows(orders.system_table("ro")) == []
    orders.call("compact")
    assert rows(orders.system_table("ro")) == LATEST
    orders.call("rollback_to", snapshot_id=1)
    assert rows(orders) == FIRST
    with pytest.raises(TypeError, match="not list"):
        orders.call("create_tag", ["a"])


def test_reading_some_columns_and_rows(orders):
    assert rows(orders.to_arrow(["amount", "id"])) == [(10, 1), (25, 2), (30, 3)]
    assert rows(orders.to_batches("id", where="status = 'open' -- so far")) == [(1,), (3,)]
    assert orders.to_arrow(limit=2).num_rows == 2
    assert orders.to_arrow(where="id > 0", limit=1).num_rows == 1
    with pytest.raises(InvalidInputError, match="did you mean `status`"):
        orders.to_arrow("stats")


def test_a_damaged_file_is_named(orders, path):
    file = next(path.rglob("*.parquet"))
    file.write_bytes(b"x" * file.stat().st_size)
    with pytest.raises(StorageError, match=file.name):
        orders.to_arrow()


@pytest.mark.parametrize(
    "keys",
    [
        [3, 9, 2],
        [(3,), (9,), (2,)],
        [{"id": 3}, {"id": 2, "amount": 0}],
        pl.Series([3, 2]),
        pd.Series([3, 2]),
        pa.array([3, 2]),
        pl.DataFrame({"id": [3, 2]}),
    ],
)
def test_get_gives_rows_in_the_order_of_their_keys(orders, keys):
    assert orders.get(keys)["amount"].to_pylist() == [30, 25]


def test_get_with_one_key_none_or_a_composite_one(orders, tmp_path):
    assert (rows(orders.get(2)), rows(orders.get([]))) == (LATEST[1:2], [])
    visits = pl.DataFrame({"who": ["a", "a"], "day": [date(2025, 1, 1), date(2025, 1, 2)]})
    write_paimon(tmp_path / "visits", visits, primary_key=["who", "day"])
    table = Table(tmp_path / "visits")
    assert rows(table.get([("a", date(2025, 1, 2))])) == [("a", date(2025, 1, 2))]
    with pytest.raises(InvalidInputError, match=r"'a' is not a \(who, day\)"):
        table.get(["a"])


def changed(batches) -> list[tuple]:
    return sorted(row for batch in batches for row in rows(batch.select(["id", "rowkind"])))


def test_a_consumer_resumes_after_what_it_has_asked_past(orders):
    assert changed(orders.changes(consumer_id="billing")) == [(1, "+I"), (2, "+I"), (3, "+I")]
    assert changed(orders.changes(consumer_id="billing")) == []
    orders.delete("id = 1")
    assert changed([next(orders.changes(consumer_id="billing"))]) == [(1, "-D")]
    assert changed(orders.changes(consumer_id="billing")) == [(1, "-D")]
    assert rows(orders.system_table("consumers")) == [("billing", 4)]


def test_following_waits_for_later_commits(orders):
    options = {"scan.snapshot-id": 3, "continuous.discovery-interval": "10 ms"}
    changes = orders.changes(follow=True, options=options)
    for key in [7, 8]:
        write_paimon(orders, pl.DataFrame({"id": [key]}), allow_missing_columns=True)
        assert changed(itertools.islice(changes, 1)) == [(key, "+I")]


def test_changes_between_snapshots(orders):
    assert changed(orders.changes_between(1).to_batches()) == [(2, "+I"), (3, "+I")]


@pytest.fixture(params=["with a key", "without"])
def editable(request, orders, tmp_path):
    if request.param == "with a key":
        return orders
    write_paimon(tmp_path / "appended", orders)
    return Table(tmp_path / "appended")


def test_delete_and_update(editable):
    assert editable.delete("amount > 25") == 1
    assert editable.update({"amount": "amount * 2"}, values={"status": "it's"}, where="id = 2") == 1
    assert rows(editable) == [(1, "open", 10), (2, "it's", 50)]
    assert editable.update(values={"status": None}) == 2
    assert rows(editable) == [(1, None, 10), (2, None, 50)]
    with pytest.raises(InvalidInputError, match="nope"):
        editable.update(values={"nope": 1})


def test_merge_upserts_a_frame(editable):
    source = pd.DataFrame({"amount": [11, 40], "status": ["paid", "open"], "id": [1, 4]})
    merge = editable.merge(source, None if editable.primary_key else "id")
    assert merge.when_matched_update_all().when_not_matched_insert_all().execute() == 2
    assert rows(editable) == [(1, "paid", 11), *LATEST[1:], (4, "open", 40)]


def test_merge_applies_the_first_clause_that_holds(editable):
    source = pl.LazyFrame({"order": [1, 2, 4, 5], "extra": [0, 5, 7, 0]})
    merge = (
        editable.merge(source, condition="target.id = source.`order`")
        .when_matched_delete(condition="source.extra = 0")
        .when_matched_update({"amount": "target.amount + source.extra"})
        .when_not_matched_insert({"id": "source.`order`"}, condition="source.extra > 0")
        .when_not_matched_by_source_delete(condition="target.amount > 99")
        .when_not_matched_by_source_update({"status": "'stale'"})
    )
    assert merge.execute() == 4
    assert rows(editable) == [(2, "paid", 30), (3, "stale", 30), (4, None, None)]


def test_sql_joins_and_changes_tables_paths_and_frames(orders, path):
    rates = pl.DataFrame({"status": ["open", "paid"], "rate": [2, 3]})
    query = "SELECT id, amount * rate FROM o JOIN rates ON o.status = rates.status"
    assert rows(sql(query, tables={"o": path, "rates": rates})) == [(1, 20), (2, 75), (3, 60)]
    assert rows(orders.sql("SELECT max(id) FROM self VERSION AS OF 1")) == [(2,)]
    insert = "INSERT INTO o SELECT rate + 10, status, 0 FROM rates"
    assert sql(insert, {"o": orders, "rates": rates}).to_pylist() == [{"count": 2}]
    assert rows(orders) == [*LATEST, (12, "open", 0), (13, "paid", 0)]


def test_sql_names_what_is_wrong(orders):
    with pytest.raises(NotFoundError, match=r"no table `other` among \[self\]"):
        orders.sql("SELECT * FROM other")
    with pytest.raises(InvalidInputError, match="`frame` is not a Paimon table"):
        sql("DELETE FROM frame", {"frame": pl.DataFrame({"id": [1]})})
    with pytest.raises(InvalidInputError, match="zero"):
        orders.sql("SELECT id / (id - id) FROM self; DELETE FROM self")
    assert rows(orders) == LATEST


def test_catalog(tmp_path):
    catalog = Catalog(tmp_path, {"table-default.bucket": 3})
    catalog.create_database("shop")
    catalog.create_database("shop", if_not_exists=True)
    table = catalog.create_table("shop.t", pa.schema({"id": pa.int32()}), primary_key="id")
    assert (table.name, table.options) == ("shop.t", {"bucket": "3"})
    with pytest.raises(AlreadyExistsError, match="shop.t"):
        catalog.create_table("shop.t", pl.DataFrame({"id": [1]}))
    catalog.sql("INSERT INTO shop.t SELECT * FROM new", {"new": pl.DataFrame({"id": [1]})})
    catalog.call("create_tag", table="shop.t", tag="one")
    assert rows(table.at(tag="one")) == [(1,)]
    assert rows(catalog.table("sys.all_table_options")) == [("shop", "t", "bucket", "3")]
    catalog.rename_table("shop.t", "u")
    assert (catalog.list_tables("shop"), catalog.list_tables()) == ([], ["u"])
    catalog.drop_table("u")
    catalog.drop_table("u", if_exists=True)
    catalog.drop_database("shop")
    assert catalog.list_databases() == ["default"]
    with pytest.raises(NotFoundError, match="default.u"):
        catalog.table("u")


def test_a_handle_sees_new_columns_and_a_table_that_was_made_again(tmp_path):
    catalog = Catalog(tmp_path)
    table = catalog.create_table("t", pl.DataFrame({"a": [1]}))
    catalog.sql("ALTER TABLE t ADD b INT")
    assert table.schema.names == ["a", "b"]
    shutil.rmtree(tmp_path / "default.db")
    with pytest.raises(NotFoundError):
        table.to_arrow()
    write_paimon(tmp_path / "default.db" / "t", pl.DataFrame({"c": [5]}))
    assert table.to_arrow().to_pylist() == [{"c": 5}]
