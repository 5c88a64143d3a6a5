"""`paimon ingest` keeps the events of different source tables apart."""

import pytest
from change_events import DEBEZIUM, canal, create, event, ingest, lines, table


def of(name, op, key, db="shop"):
    row = {"id": key, "v": name}
    return event(op, *([None, row] if op == "d" else [row]), db=db, table=name)


ORDER, CUSTOMER_GONE = of("orders", "c", 1), of("customers", "d", 1)


def test_a_second_table_is_refused_in_this_run_and_the_next(paimon):
    for events in [[ORDER, CUSTOMER_GONE], [CUSTOMER_GONE]]:
        error = paimon.error(*DEBEZIUM, given=lines(*events))
        assert all(word in error for word in ["shop.customers", "shop.orders", "including_tables"])
        assert table(paimon) == [(1, "orders")]
        paimon.rows("INSERT INTO t VALUES (1, 'orders')")


def test_canal_and_other_databases_count_too(paimon):
    shards = [canal("INSERT", {"id": 1}, database=name, table="orders") for name in ["eu", "us"]]
    assert "us.orders" in paimon.error("ingest", "t", "--format=canal-json", given=lines(*shards))


def test_rows_from_elsewhere_are_not_touched_by_a_mixed_stream(paimon):
    create(paimon, "v STRING")
    paimon.rows("INSERT INTO t VALUES (1, 'imported')")
    assert "line 2" in paimon.error(*DEBEZIUM, given=lines(CUSTOMER_GONE, of("orders", "c", 2)))
    assert ingest(paimon, [of("orders", "c", 2)]) == [(1, "imported"), (2, "orders")]


@pytest.mark.parametrize(
    "flag",
    [
        "--including_tables=orders",
        "--including_tables=shop.ord.*",
        "--excluding_tables=customers|orders_old",
    ],
)
def test_a_flag_selects_a_table(paimon, flag):
    emptied = event("t", db="shop", table="customers")
    old = of("orders_old", "d", 1, db="archive")
    output = paimon.run(*DEBEZIUM, flag, given=lines(CUSTOMER_GONE, ORDER, emptied, old))
    assert "skipped 3 events" in output
    assert table(paimon) == [(1, "orders")]


def test_a_pattern_merges_shards(paimon):
    events = [of("orders_1", "c", 1), of("orders_2", "c", 2, db="us"), CUSTOMER_GONE]
    paimon.run(*DEBEZIUM, r"--including_tables=orders_\d", given=lines(*events))
    assert table(paimon) == [(1, "orders_1"), (2, "orders_2")]


def test_a_refused_file_goes_on_with_the_flag(paimon):
    paimon.write("events.jsonl", lines(ORDER, CUSTOMER_GONE, of("orders", "c", 2)))
    paimon.error(*DEBEZIUM, "events.jsonl")
    assert "Applied 1 event " in paimon.run(*DEBEZIUM, "events.jsonl", "--including_tables=orders")
    assert table(paimon) == [(1, "orders"), (2, "orders")]


def test_events_that_a_mistyped_pattern_skipped_are_not_passed_over(paimon):
    create(paimon, "v STRING")
    paimon.write("events.jsonl", lines(ORDER))
    paimon.run(*DEBEZIUM, "events.jsonl", "--including_tables=order")
    again = [*DEBEZIUM, "events.jsonl", "--including_tables=orders"]
    assert "--including_tables 'order'" in paimon.error(*again)
    paimon.run(*again, "--from-start")
    assert table(paimon) == [(1, "orders")]
