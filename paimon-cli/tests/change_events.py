"""Builds the events that `paimon ingest` reads."""

import json

DEBEZIUM = ["ingest", "default.t", "--format", "debezium-json", "--primary-key", "id"]


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def event(op, after=None, before=None, **source):
    return {"before": before, "after": after, "op": op} | ({"source": source} if source else {})


def with_schema(fields, payload):
    rows = [{"type": "struct", "field": side, "fields": fields} for side in ["before", "after"]]
    return {"schema": {"type": "struct", "fields": rows}, "payload": payload}


def canal(kind, row, old=None, **more):
    def text(values):
        return [{name: value if value is None else str(value) for name, value in values.items()}]

    return {"type": kind, "pkNames": ["id"], "data": text(row), "old": old and text(old)} | more


def create(paimon, columns, options="", partition=""):
    """Makes the table `t` with the key `id`. `options` are words of the form `key=value`."""
    pairs = ", ".join("'{}' = '{}'".format(*option.split("=")) for option in options.split())
    paimon.rows(
        f"CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, {columns})"
        + (f" PARTITIONED BY ({partition})" if partition else "")
        + (f" WITH ({pairs})" if pairs else "")
    )


def table(paimon):
    return sorted(paimon.rows("SELECT * FROM t"), key=lambda row: row[0])


def ingest(paimon, *runs):
    """Applies each list of Debezium events in a run of its own, and gives the rows."""
    for events in runs:
        paimon.run(*DEBEZIUM, given=lines(*events))
    return table(paimon)


def groupings(events):
    """All in one commit, the first apart from the rest, and each in its own."""
    return [[events], [events[:1], events[1:]], [[one] for one in events]]
