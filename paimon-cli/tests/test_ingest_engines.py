"""An ingested update or delete has the same effect however its events fall into commits."""

import pytest
from change_events import DEBEZIUM, canal, create, event, groupings, ingest, lines, table
from command_support import wait_for

SUM = "fields.n.aggregate-function=sum"
GROUP = "merge-engine=partial-update fields.g.sequence-group=n"
ENGINES = [
    "changelog-producer=input",
    "sequence.field=g",
    "merge-engine=partial-update",
    GROUP,
    f"{GROUP} {SUM}",
    f"{GROUP} {SUM} ignore-delete=true",
    f"{GROUP} fields.default-aggregate-function=sum",
    f"{GROUP} fields.n.aggregate-function=max",
    f"merge-engine=aggregation {SUM}",
    f"merge-engine=aggregation {SUM} ignore-delete=true",
    f"merge-engine=aggregation {SUM} ignore-update-before=true",
]
TEN, TWELVE, FIVE = ({"id": 1, "g": g, "n": n} for g, n in enumerate([10, 12, 5], 1))
FORMATS = {
    "debezium-json": [event("c", TEN), event("u", TWELVE, TEN)],
    "canal-json": [canal("INSERT", TEN), canal("UPDATE", TWELVE, {"g": 1, "n": 10})],
}


@pytest.mark.parametrize("options", ENGINES)
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("grouping", [0, 1])
def test_an_update_from_10_to_12_gives_12(paimon, options, form, grouping):
    create(paimon, "g INT, n INT", options)
    for events in groupings(FORMATS[form])[grouping]:
        paimon.run("ingest", "t", "--format", form, given=lines(*events))
    assert table(paimon) == [(1, 2, 12)]


@pytest.mark.parametrize("options", [f"{GROUP} {SUM}", f"merge-engine=aggregation {SUM}"])
@pytest.mark.parametrize("grouping", range(3))
def test_a_delete_is_taken_out_of_a_sum(paimon, options, grouping):
    create(paimon, "g INT, n DECIMAL(5, 1)", options)
    events = [event("c", TEN), event("d", None, TEN), event("c", FIVE)]
    assert ingest(paimon, *groupings(events)[grouping]) == [(1, 3, "5.0")]


@pytest.mark.parametrize("options", [f"{GROUP} {SUM}", f"merge-engine=aggregation {SUM}"])
@pytest.mark.parametrize(
    "change",
    [event("u", TWELVE), event("u", TWELVE, {"id": 1}), event("d", None, {"id": 1, "g": 0, "n": 0})],
)
def test_a_sum_refuses_a_change_without_its_old_row(paimon, options, change):
    create(paimon, "g INT, n INT", options)
    assert "REPLICA IDENTITY FULL" in paimon.error(*DEBEZIUM, given=lines(event("c", TEN), change))
    assert table(paimon) == [(1, 1, 10)]


@pytest.mark.parametrize("engine", [GROUP, "merge-engine=aggregation"])
def test_a_product_takes_only_updates_that_leave_it_alone(paimon, engine):
    create(paimon, "g INT, n INT", f"{engine} fields.n.aggregate-function=product")
    assert ingest(paimon, [event("c", TEN)], [event("u", TEN | {"g": 2}, TEN)]) == [(1, 2, 10)]
    assert "column `n`: product" in paimon.error(*DEBEZIUM, given=lines(event("u", TWELVE, TEN)))


@pytest.mark.parametrize("kind", ["INT", "INT NOT NULL"])
@pytest.mark.parametrize("grouping", [0, 2])
def test_a_removed_row_leaves_nothing_to_its_successor(paimon, kind, grouping):
    options = f"merge-engine=aggregation {SUM} aggregation.remove-record-on-delete=true"
    create(paimon, f"g INT, n {kind}", options)
    events = [event("c", TEN), event("d", None, TEN), event("c", {"id": 1, "n": 5})]
    assert ingest(paimon, *groupings(events)[grouping]) == [(1, None, 5)]


def test_a_delete_in_another_sequence_group_leaves_the_row(paimon):
    remover = "fields.h.sequence-group=m partial-update.remove-record-on-sequence-group=h"
    create(paimon, "g INT, n INT, h INT, m INT", f"{GROUP} {remover}")
    inserts = [event("c", TEN), event("c", {"id": 1, "h": 1, "m": 7})]
    assert ingest(paimon, inserts, [event("d", None, TEN)]) == [(1, 1, None, 1, 7)]


@pytest.mark.parametrize("kind", ["INT", "INT NOT NULL"])
def test_a_streaming_insert_updates_a_sum_too(paimon, kind):
    create(paimon, f"g INT, n {kind}", f"{GROUP} {SUM}")
    paimon.rows("CREATE TABLE s (id INT PRIMARY KEY NOT ENFORCED, g INT, n INT)")
    script = "SET 'execution.runtime-mode' = 'streaming'; INSERT INTO t SELECT * FROM s"
    job = paimon.start("sql", "-c", script)
    try:
        for g, n in [(1, 10), (2, 12)]:
            paimon.rows(f"INSERT INTO s VALUES (1, {g}, {n})")
            wait_for(lambda g=g: job.poll() is not None or paimon.rows("SELECT g FROM t") == [(g,)])
            assert table(paimon) == [(1, g, n)]
    finally:
        job.kill()
