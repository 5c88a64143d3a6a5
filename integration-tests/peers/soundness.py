"""What must hold of a primary-key table, however its writers took turns."""

from __future__ import annotations

import datetime as dt
import struct
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paimon_lake import Table


def folder_of(lake: Any, table: str = "t") -> Path:
    return Path(lake.options["warehouse"], f"{lake.db}.db", table)


def tuples(frame: Any) -> list[tuple[Any, ...]]:
    return list(zip(*frame.to_pydict().values(), strict=True))


def assert_same_rows(found: Iterable[Any], expected: Iterable[Any], reader: str) -> None:
    """Names a few rows, since pytest takes minutes to compare long lists."""
    here, there = Counter(found), Counter(expected)
    extra, missing = list((here - there).elements()), list((there - here).elements())
    assert (len(extra), len(missing)) == (0, 0), f"{reader} has {extra[:5]}, not {missing[:5]}"


def assert_sound(lake: Any, expected: Iterable[tuple[Any, ...]], name: str = "t") -> None:
    """Both sides read the rows, each once, and would send the next version of each to its bucket."""
    folder, rows = folder_of(lake, name), list(expected)
    table = Table(folder)
    assert_same_rows(tuples(table.to_arrow()), rows, "this project")
    assert_same_rows(lake.java_op("read", name), rows, "Java")
    assert tuples(table.call("check")) == []
    lake.java_op("verify", name)

    # Java takes whichever bucket it loads last for a hash that is in two.
    places: Counter[tuple[str, int]] = Counter()
    for index in table.system_table("table_indexes").to_arrow().to_pylist():
        if index["index_type"] == "HASH":
            hashes = struct.iter_unpack(">i", (folder / "index" / index["file_name"]).read_bytes())
            places.update((index["partition"], value) for (value,) in hashes)
    assert [place for place, count in places.items() if count > 1][:5] == []

    now = dt.datetime.now(dt.timezone.utc).isoformat(" ", "milliseconds")
    assert tuples(table.call("remove_orphan_files", older_than=now, dry_run=True)) == []
