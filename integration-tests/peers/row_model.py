"""A primary-key table as a dict, which takes writes one after another."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class Row(NamedTuple):
    id: int
    part: int
    n: int
    # Two writers each fill one of these, so that a merge of their rows shows in the result.
    a: int | None
    b: int | None


class Model:
    """`aggregation` sums `n`, and is `partial-update` in the other columns."""

    def __init__(self, engine: str, crosses_partitions: bool) -> None:
        self.engine, self.crosses_partitions = engine, crosses_partitions
        self.rows: dict[int, Row] = {}

    def merged(self, old: Row | None, new: Row) -> Row:
        if old is None or self.engine == "deduplicate":
            return new
        row = Row._make(was if now is None else now for was, now in zip(old, new, strict=True))
        if self.engine == "aggregation":
            row = row._replace(n=old.n + new.n)
        return row._replace(part=old.part) if self.crosses_partitions else row

    def write(self, kind: str, row: Row) -> None:
        if kind == "-D":
            self.rows.pop(row.id, None)
        else:
            self.rows[row.id] = self.merged(self.rows.get(row.id), row)

    def replay(self, changelog: Iterable[Sequence[Any]], has_old_rows: bool) -> list[Row]:
        """The rows that a changelog leaves. With old rows, each must be the row that it retracts."""
        rows: dict[tuple[int, int], Row] = {}
        for kind, *values in changelog:
            row = Row(*values)
            # Changes are in order only within a bucket, so a move's halves come in any order.
            key = (row.part if self.crosses_partitions else 0, row.id)
            old, retracts = rows.pop(key, None), kind.startswith("-")
            if has_old_rows:
                assert old == (row if retracts else None), f"{kind} {row} meets {old}"
            if not retracts:
                rows[key] = self.merged(old, row)
        return list(rows.values())
