"""`paimon ingest`"""

import base64
import json
import signal

import pytest
from change_events import DEBEZIUM, create, event, ingest, lines, with_schema
from command_support import wait_for


def test_debeziums_logical_types_are_decoded(paimon):
    decimal = {"scale": "2", "connect.decimal.precision": "10"}
    fields = [
        {"field": "id", "type": "int32"},
        {
            "field": "price",
            "type": "bytes",
            "name": "org.apache.kafka.connect.data.Decimal",
            "parameters": decimal,
        },
        {"field": "born", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "ms", "type": "int64", "name": "io.debezium.time.Timestamp"},
        {"field": "us", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "zoned", "type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        {"field": "raw", "type": "bytes"},
    ]
    row = {
        "id": 1,
        "price": base64.b64encode((-12345).to_bytes(2, "big", signed=True)).decode(),
        "born": -1,
        "ms": 1767225600123,
        "us": 1767225600123456,
        "zoned": "2026-01-01T02:00:00+02:00",
        "raw": "AP8=",
    }
    paimon.run(*DEBEZIUM, given=lines(with_schema(fields, event("r", row))))
    times = ("2026-01-01T00:00:00.123", "2026-01-01T00:00:00.123456", "2026-01-01T00:00:00Z")
    assert paimon.rows("SELECT * FROM t") == [(1, "-123.45", "1969-12-31", *times, "00ff")]


def test_columns_are_added_and_widened_as_the_source_changes(paimon):
    def source(kind, *more):
        return [{"field": "id", "type": "int32"}, {"field": "n", "type": kind}, *more]

    note = {"field": "note", "type": "string"}
    events = [
        with_schema(source("int16"), event("c", {"id": 1, "n": 5})),
        with_schema(source("int64"), event("c", {"id": 2, "n": 2**40})),
        with_schema(source("int64", note), event("c", {"id": 3, "n": 7, "note": "x"})),
    ]
    paimon.run(*DEBEZIUM, given=lines(*events))
    assert paimon.types("t") == {"id": "INT", "n": "BIGINT", "note": "STRING"}
    assert sorted(paimon.rows("SELECT * FROM t")) == [(1, 5, None), (2, 2**40, None), (3, 7, "x")]


def test_updates_deletes_and_changed_keys_apply_in_order(paimon):
    events = [
        event("c", {"id": 1, "v": "a"}),
        event("c", {"id": 2, "v": "b"}),
        event("u", {"id": 3, "v": "a"}, {"id": 1, "v": "a"}),
        event("d", None, {"id": 2, "v": "b"}),
        None,
        event("u", {"id": 3, "v": "c"}),
    ]
    paimon.run(*DEBEZIUM, given=lines(*events))
    assert paimon.rows("SELECT * FROM t") == [(3, "c")]


def test_canal_names_its_own_key_and_types(paimon):
    types = {"id": "bigint(20)", "price": "decimal(8,2)", "at": "datetime", "size": "enum('S','L')"}

    def message(kind, data, old=None):
        return {"type": kind, "pkNames": ["id"], "mysqlType": types, "data": data, "old": old}

    def row(key, price):
        return {"id": key, "price": price, "at": "2026-01-01 08:00:00", "size": "2"}

    events = [
        message("INSERT", [row("1", "4.50"), row("2", "7.00")]),
        {"type": "ALTER", "isDdl": True, "data": None},
        message("UPDATE", [row("3", "5.00")], [{"id": "1", "price": "4.50"}]),
        message("DELETE", [row("2", "7.00")]),
    ]
    paimon.run("ingest", "default.t", "--format", "canal-json", given=lines(*events))
    assert paimon.rows("SELECT * FROM t") == [(3, "5.00", "2026-01-01T08:00:00", "L")]


@pytest.mark.parametrize(
    "bad", ['{"op": "c", "after": {"id": 2', '{"op": "x"}', '{"op": "c", "after": {"v": "no key"}}']
)
def test_a_bad_event_stops_the_run_or_is_set_aside(paimon, bad):
    first, last = (lines(event("c", {"id": key, "v": "a"})) for key in [1, 3])
    paimon.write("events.jsonl", f"{first}{bad}\n{last}")
    assert "line 2" in paimon.error(*DEBEZIUM, "events.jsonl")
    assert paimon.rows("SELECT id FROM t") == [(1,)]

    paimon.run(*DEBEZIUM, "events.jsonl", "--rejects", "bad.jsonl")
    assert sorted(paimon.rows("SELECT id FROM t")) == [(1,), (3,)]
    reject = json.loads((paimon.folder / "bad.jsonl").read_text())
    assert (reject["line"], reject["event"]) == (2, bad)


def test_a_file_is_applied_once_however_often_the_run_is_killed(paimon):
    """The table adds up, so an event that is lost or repeated shows."""
    paimon.rows(
        "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('bucket' = '2',"
        " 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')"
    )
    count, padding = 60_000, {"source": "x" * 600}
    events = (event("c", {"id": n % 10, "n": n}) | padding for n in range(count))
    paimon.write("events.jsonl", lines(*events))
    statuses = []
    for _ in range(3):
        before = paimon.snapshots("t")
        run = paimon.start(*DEBEZIUM, "events.jsonl", "--commit-interval", "1ms")
        wait_for(lambda run=run, n=before: paimon.snapshots("t") > n or run.poll() is not None)
        run.kill()
        statuses.append(run.wait())
    assert -signal.SIGKILL in statuses
    paimon.run(*DEBEZIUM, "events.jsonl")
    assert "Applied 0 events" in paimon.run(*DEBEZIUM, "events.jsonl")
    expected = [(key, sum(range(key, count, 10))) for key in range(10)]
    assert sorted(paimon.rows("SELECT * FROM t")) == expected


def test_a_grown_file_resumes_and_an_edited_one_is_refused(paimon):
    events = [event("c", {"id": key, "v": "a"}) for key in range(3)]
    paimon.write("events.jsonl", lines(*events[:2]))
    paimon.run(*DEBEZIUM, "events.jsonl")
    paimon.write("events.jsonl", lines(*events))
    assert "Applied 1 event " in paimon.run(*DEBEZIUM, "events.jsonl")
    paimon.write("events.jsonl", lines(events[0], events[2], events[1]))
    assert "--from-start" in paimon.error(*DEBEZIUM, "events.jsonl")


def test_a_quiet_stream_is_committed_on_time_and_a_signal_ends_it(paimon):
    run = paimon.start(*DEBEZIUM, "--commit-interval", "50ms")
    run.stdin.write(lines(event("c", {"id": 1})))
    run.stdin.flush()
    wait_for(lambda: paimon.snapshots("t") == 1)
    run.terminate()
    assert run.wait(60) == 0
    assert paimon.rows("SELECT * FROM t") == [(1,)]


def test_a_date_or_time_goes_into_a_text_column_as_text(paimon):
    create(paimon, "dt STRING, at STRING, noon STRING")
    names = {"dt": "Date", "at": "MicroTimestamp", "noon": "MicroTime"}
    fields = [{"field": "id", "type": "int32"}] + [
        {"field": field, "type": "int64", "name": f"io.debezium.time.{name}"}
        for field, name in names.items()
    ]
    row = {"id": 1, "dt": 20454, "at": 1767225600000001, "noon": 43200000001}
    assert ingest(paimon, [with_schema(fields, event("c", row))]) == [
        (1, "2026-01-01", "2026-01-01 00:00:00.000001", "12:00:00.000001")
    ]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("TIME(3)", '"12:00:00.000001"'),
        ("TIME(0)", '"12:00:00.5"'),
        ("DOUBLE", "9007199254740993"),
        ("DOUBLE", "0.12345678901234567890"),
    ],
)
def test_a_value_is_refused_and_not_rounded(paimon, kind, value):
    create(paimon, f"v {kind}")
    given = f'{{"op": "c", "after": {{"id": 1, "v": {value}}}}}'
    assert "column `v`" in paimon.error(*DEBEZIUM, given=given)


def test_a_float_column_widens_for_a_double(paimon):
    create(paimon, "v FLOAT")
    ingest(paimon, [event("c", {"id": 1, "v": 1.2345678})])
    assert paimon.types("t")["v"] == "FLOAT"
    assert ingest(paimon, [event("c", {"id": 1, "v": 0.123456789012})]) == [(1, "0.123456789012")]
