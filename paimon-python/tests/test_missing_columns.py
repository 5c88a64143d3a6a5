"""An upsert is refused exactly where the columns that it lacks would lose their stored values."""

import polars as pl
import pytest
from paimon_lake import Catalog, InvalidInputError, sink_paimon, write_paimon
from support import rows

STORED = (1, "Oslo", 10, 5)
PARTIAL = "'merge-engine' = 'partial-update'"
GROUPED = f"{PARTIAL}, 'fields.seen.sequence-group' = 'city'"
SUMS = "'merge-engine' = 'aggregation', 'fields.amount.aggregate-function' = 'sum'"
LAST = f"{SUMS}, 'fields.city.aggregate-function' = 'last_value'"


def create(tmp_path, options="'bucket' = '1'", city="STRING"):
    catalog = Catalog(tmp_path)
    catalog.sql(
        f"CREATE TABLE t (id INT PRIMARY KEY, city {city}, amount INT, seen INT) WITH ({options});"
        f"INSERT INTO t VALUES {STORED}"
    )
    return catalog.table("t")


@pytest.mark.parametrize(
    ("options", "city", "given", "named", "allowed"),
    [
        ("'bucket' = '1'", "STRING", "amount", "columns `city`, `seen`,", (1, None, 11, None)),
        (PARTIAL, "STRING DEFAULT 'none'", "amount", "column `city`,", (1, "none", 11, 5)),
        (GROUPED, "STRING", "seen", "column `city`,", (1, None, 10, 11)),
        (LAST, "STRING", "amount", "column `city`,", (1, None, 21, 5)),
    ],
)
def test_erasing_needs_consent(tmp_path, options, city, given, named, allowed):
    table, frame = create(tmp_path, options, city), pl.LazyFrame({"id": [1], given: [11]})
    with pytest.raises(InvalidInputError, match=named):
        sink_paimon(frame, table)
    assert rows(table) == [STORED]
    sink_paimon(frame, table, allow_missing_columns=True)
    assert rows(table) == [allowed]


@pytest.mark.parametrize(
    ("options", "merged"),
    [
        (PARTIAL, (1, "Oslo", 11, 5)),
        (GROUPED, (1, "Oslo", 11, 5)),
        (SUMS, (1, "Oslo", 21, 5)),
        ("'merge-engine' = 'first-row'", STORED),
    ],
)
def test_columns_that_the_engine_keeps_may_be_missing(tmp_path, options, merged):
    table = create(tmp_path, options)
    write_paimon(table, pl.DataFrame({"id": [1], "amount": [11]}))
    assert rows(table) == [merged]


def test_only_deletes_may_have_a_bare_key(tmp_path):
    table = create(tmp_path)
    with pytest.raises(InvalidInputError, match="`city`"):
        write_paimon(table, pl.DataFrame({"rowkind": ["-D", "+I"], "id": [2, 1]}))
    assert rows(table) == [STORED]
    write_paimon(table, pl.DataFrame({"rowkind": ["-D"], "id": [1]}))
    assert rows(table) == []


def test_an_overwrite_and_an_append_table_take_missing_columns(tmp_path):
    table = create(tmp_path)
    write_paimon(table, pl.DataFrame({"id": [2]}), mode="overwrite")
    assert rows(table) == [(2, None, None, None)]
    log = Catalog(tmp_path).create_table("log", table.schema)
    write_paimon(log, pl.DataFrame({"id": [2]}))
    assert rows(log) == [(2, None, None, None)]
