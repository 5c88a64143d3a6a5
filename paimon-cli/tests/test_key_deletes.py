"""A key is enough to delete a row."""

import json
import random

import pytest
from change_events import create, event, groupings, ingest, table, with_schema

REQUIRED = "v INT NOT NULL, city STRING NOT NULL"
PARTIAL = "merge-engine=partial-update partial-update.remove-record-on"
TABLES = [
    ("v INT, city STRING", "sequence.field=v", ""),
    ("v INT DEFAULT 1, city STRING", "sequence.field=v bucket=2", ""),
    (REQUIRED, "", ""),
    (REQUIRED, "sequence.field=v deletion-vectors.enabled=true", ""),
    (REQUIRED, "sequence.field=v,city changelog-producer=lookup", ""),
    (REQUIRED, "", "city"),
    ("v INT, city STRING", "", "city"),
    (REQUIRED, f"{PARTIAL}-delete=true sequence.field=v", ""),
    ("v INT, city STRING", f"{PARTIAL}-sequence-group=v fields.v.sequence-group=city", ""),
]
ROW = {"id": 1, "v": 5, "city": "Oslo"}


def load(paimon, rows):
    paimon.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    paimon.run("import", "t", "rows.jsonl")


@pytest.mark.parametrize("definition", TABLES)
@pytest.mark.parametrize("rest", [{}, {"v": None, "city": None}, {"v": 0, "city": ""}])
def test_debezium_deletes_by_key_and_the_key_can_return(paimon, definition, rest):
    create(paimon, *definition)
    insert, delete = event("c", ROW), event("d", None, {"id": 1} | rest)
    absent = event("d", None, {"id": 9} | rest)
    assert ingest(paimon, [insert], [absent, delete]) == []
    assert ingest(paimon, [insert]) == [(1, 5, "Oslo")]
    assert ingest(paimon, [event("u", ROW | {"v": 6}), delete]) == []
    assert "is sound" in paimon.run("check", "t")


@pytest.mark.parametrize("definition", TABLES)
def test_import_deletes_by_key(paimon, definition):
    create(paimon, *definition)
    paimon.rows("INSERT INTO t VALUES (1, 5, 'Oslo'), (2, 5, 'Rome')")
    paimon.write("gone.csv", "rowkind,id\n-D,1\n")
    paimon.run("import", "t", "gone.csv")
    assert table(paimon) == [(2, 5, "Rome")]


def test_sql_deletes_by_key_with_a_rowkind_field(paimon):
    create(paimon, f"{REQUIRED}, op STRING NOT NULL", "sequence.field=v rowkind.field=op")
    paimon.rows("INSERT INTO t VALUES (1, 5, 'Oslo', '+I'), (2, 5, 'Rome', '+I')")
    paimon.rows("INSERT INTO t (id, op) VALUES (1, '-D')")
    paimon.rows("INSERT INTO t VALUES (2, NULL, NULL, '-D')")
    assert table(paimon) == []
    assert "NOT NULL" in paimon.error("sql", given="INSERT INTO t (id, op) VALUES (1, '+I')")


def test_other_rows_still_need_their_values_and_get_their_defaults(paimon):
    create(paimon, "v INT NOT NULL DEFAULT 7, city STRING NOT NULL", "sequence.field=v")
    paimon.write("rows.csv", "rowkind,id,v,city\n-D,1,,\n+I,2,,\n")
    assert "column `city`" in paimon.error("import", "t", "rows.csv")
    paimon.write("rows.csv", "rowkind,id,v,city\n-D,1,,\n+I,2,,Rome\n")
    paimon.run("import", "t", "rows.csv")
    assert table(paimon) == [(2, 7, "Rome")]


@pytest.mark.parametrize("late", [{"v": 3, "city": "Oslo"}, {"v": 3}, {"v": 0, "city": "Oslo"}])
@pytest.mark.parametrize("grouping", range(2))
def test_a_delete_of_an_older_version_loses(paimon, late, grouping):
    create(paimon, REQUIRED, "sequence.field=v")
    events = [event("c", ROW), event("d", None, {"id": 1} | late)]
    assert ingest(paimon, *groupings(events)[grouping]) == [(1, 5, "Oslo")]


def test_a_delete_that_comes_before_its_row_still_wins(paimon):
    create(paimon, f"{REQUIRED}, p ROW<x INT NOT NULL> NOT NULL", "sequence.field=v")
    events = [event("d", None, {"id": 1, "v": 7}), event("c", ROW | {"p": {"x": 1}})]
    assert ingest(paimon, *groupings(events)[2]) == []


def test_the_sources_defaults_say_nothing_of_the_deleted_row(paimon):
    create(paimon, REQUIRED, "sequence.field=v")
    paimon.rows("INSERT INTO t VALUES (1, 5, 'Oslo'), (2, 5, 'Rome')")
    fields = [
        {"field": "id", "type": "int32"},
        {"field": "v", "type": "int32", "default": 1},
        {"field": "city", "type": "string", "default": "Bern"},
    ]
    declared = with_schema(fields, event("d", None, {"id": 1, "v": 1, "city": "Bern"}))
    undeclared = event("d", None, {"id": 2, "v": 0, "city": "Bern"}, connector="postgresql")
    assert ingest(paimon, [declared, undeclared]) == []


def test_the_changelog_has_the_values_that_were_deleted(paimon):
    create(paimon, REQUIRED, "changelog-producer=input")
    ingest(paimon, [event("c", ROW)], [event("d", None, {"id": 1, "v": 0, "city": ""})])
    printed = paimon.run("tail", "t", "-o", "scan.snapshot-id=2", "--no-follow")
    assert json.loads(printed) == {"rowkind": "-D"} | ROW


@pytest.mark.parametrize("order", ["ascending", "descending"])
@pytest.mark.parametrize("buffer", ["4kb", "64mb"])
def test_random_changes_match_a_map(paimon, order, buffer):
    options = f"sequence.field=v sequence.field.sort-order={order} write-buffer-size={buffer}"
    # No compaction, which would drop the deletes that late rows lose to.
    create(paimon, REQUIRED, f"{options} bucket=3 write-only=true")
    draw, newest, sign = random.Random(3), {}, 1 if order == "ascending" else -1
    for _ in range(3):
        rows = []
        for step in range(400):
            key, version, action = draw.randrange(150), draw.randrange(20), draw.random()
            row = {"rowkind": "+I" if action < 0.6 else "-D", "id": key, "v": version}
            row["city"] = f"c{step}"
            if action > 0.75:
                rows.append(row | {"v": None, "city": None})
                if key in newest:
                    newest[key] = newest[key] | {"rowkind": "-D"}
                continue
            rows.append(row)
            if key not in newest or sign * version >= sign * newest[key]["v"]:
                newest[key] = row
        load(paimon, rows)
        live = [row for _, row in sorted(newest.items()) if row["rowkind"] == "+I"]
        assert table(paimon) == [(row["id"], row["v"], row["city"]) for row in live]
