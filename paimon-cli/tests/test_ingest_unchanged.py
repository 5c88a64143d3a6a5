"""A value that Debezium leaves out as unchanged stays as it is stored."""

import base64
import hashlib
import json
import random
import uuid

import pytest
from change_events import DEBEZIUM, create, event, groupings, ingest, lines, table, with_schema
from command_support import wait_for

MARK = "__debezium_unavailable_value"
BYTES = MARK.encode()
BASE64 = base64.b64encode(BYTES).decode()
UUID = str(uuid.UUID(bytes=hashlib.md5(BYTES).digest(), version=3))


def array(kind, **more):
    return {"type": "array", "items": {"type": kind, **more}}


FORMS = [
    ({"type": "string"}, "long", MARK),
    ({"type": "bytes"}, "AP8=", BASE64),
    ({"type": "string"}, "00ff", BYTES.hex()),
    (array("string"), ["a", "b"], [MARK]),
    (array("bytes"), ["AP8="], [BASE64]),
    (array("string", name="io.debezium.data.Uuid"), [str(uuid.UUID(int=1))], [UUID]),
    (array("int32"), [1, 2], list(BYTES)),
    (array("int64"), [1, 2], list(BYTES)),
    (array("int32", name="io.debezium.time.Date"), [20454], list(BYTES)),
    ({"type": "map"}, {"a": "b"}, {MARK: MARK}),
    ({"type": "string"}, '{"a":"b"}', json.dumps({MARK: MARK}, separators=(",", ":"))),
]


@pytest.mark.parametrize(("kind", "value", "mark"), FORMS)
@pytest.mark.parametrize("has_schema", [True, False])
def test_each_form_keeps_the_stored_value(paimon, kind, value, mark, has_schema):
    def change(op, n, big):
        fields = [{"field": name, "type": "int32"} for name in ["id", "n"]]
        payload = event(op, {"id": 1, "n": n, "big": big})
        return with_schema([*fields, {"field": "big", **kind}], payload) if has_schema else payload

    [(_, _, stored)] = ingest(paimon, [change("c", 1, value)])
    assert ingest(paimon, [change("u", 2, mark)]) == [(1, 2, stored)]


@pytest.mark.parametrize(
    ("options", "partition"),
    [
        ("bucket=2 write-buffer-size=1kb", ""),
        ("deletion-vectors.enabled=true", ""),
        ("sequence.field=n", ""),
        ("merge-engine=partial-update", ""),
        ("", "part"),
    ],
)
def test_random_updates_match_a_map(paimon, options, partition):
    create(paimon, "n INT, part INT, a STRING NOT NULL, b STRING", options, partition)
    draw, model, runs = random.Random(7), {}, [[], [], []]
    for n in range(900):
        key = draw.randrange(40)
        row = {"id": key, "n": n, "part": draw.randrange(3), "a": f"a{n}", "b": f"b{n}"}
        kept = [name for name in "ab" if key in model and draw.random() < 0.7]
        runs[n // 300].append(event("u", row | dict.fromkeys(kept, MARK)))
        model[key] = row | {name: model[key][name] for name in kept}
    assert ingest(paimon, *runs) == [tuple(model[key].values()) for key in sorted(model)]


@pytest.mark.parametrize("grouping", range(3))
def test_a_late_event_does_not_supply_the_value(paimon, grouping):
    create(paimon, "n INT, big STRING", "sequence.field=n")
    values = [(5, "new"), (3, "old"), (6, MARK)]
    events = [event("u", {"id": 1, "n": n, "big": big}) for n, big in values]
    assert ingest(paimon, *groupings(events)[grouping]) == [(1, 6, "new")]


OLD_KEY = event("d", None, {"id": 1, "big": None}, lsn=7)
NEW_KEY = event("c", {"id": 2, "big": MARK}, lsn=7)


@pytest.mark.parametrize(
    "events", [[OLD_KEY, None, NEW_KEY], [event("u", {"id": 2, "big": MARK}, {"id": 1})]]
)
def test_a_changed_key_takes_its_values_along(paimon, events):
    assert ingest(paimon, [event("c", {"id": 1, "big": "long"})], events) == [(2, "long")]


def test_the_events_of_a_changed_key_may_arrive_apart(paimon):
    ingest(paimon, [event("c", {"id": 1, "big": "long"})])
    run = paimon.start(*DEBEZIUM, "--commit-interval=1h", "--rejects=bad.jsonl")
    # A reject this long is written at once, which shows that the delete was applied.
    run.stdin.write(lines(OLD_KEY) + "x" * 100_000 + "\n")
    run.stdin.flush()
    rejects = paimon.folder / "bad.jsonl"
    wait_for(lambda: rejects.exists() and rejects.stat().st_size)
    run.communicate(lines(NEW_KEY))
    assert table(paimon) == [(2, "long")]


def test_a_value_that_nobody_has_is_a_bad_event(paimon):
    other_place = event("d", None, {"id": 1}, lsn=6)
    given = lines(event("c", {"id": 1, "big": "long"}), other_place, NEW_KEY, event("c", {"id": 3}))
    assert "line 3: column `big`" in paimon.error(*DEBEZIUM, given=given)
    paimon.run(*DEBEZIUM, "--rejects=bad.jsonl", given=given)
    assert table(paimon) == [(3, None)]
