"""Brings the ways in which callers spell an argument to the one that the native module takes."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path
from typing import TypeAlias

Location: TypeAlias = str | os.PathLike[str]
Options: TypeAlias = Mapping[str, str | int | float | bool]
Names: TypeAlias = str | Sequence[str]
Timestamp: TypeAlias = datetime | date | str | int
Argument: TypeAlias = str | int | float | bool | datetime | None

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def absolute(location: Location) -> str:
    """A handle must name the same folder after `chdir`, and in another process."""
    text = os.fspath(location)
    # `Path` turns `s3://` into `s3:/`, which must not become a local folder.
    is_url = "://" in text or re.match(r"file:|\w{2,}:/", text, re.IGNORECASE)
    return text if is_url else str(Path(text).expanduser().absolute())


def option_texts(options: Options | None) -> dict[str, str]:
    def text(key: str, value: object) -> str:
        if not isinstance(value, str | int | float):
            found = type(value).__name__
            raise TypeError(f"option '{key}' must be a str, a number or a bool, not {found}")
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {key: text(key, value) for key, value in (options or {}).items()}


def name_list(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def epoch_millis(timestamp: Timestamp | None) -> str | int | None:
    """A time without a zone is local, as everywhere in Python. Text is left for core to parse."""
    if not isinstance(timestamp, date):
        return timestamp
    moment = timestamp if isinstance(timestamp, datetime) else datetime.combine(timestamp, time())
    return (moment.astimezone(timezone.utc) - _EPOCH) // timedelta(milliseconds=1)


def procedure_arguments(
    positional: Sequence[Argument], named: Mapping[str, Argument]
) -> list[tuple[str | None, object]]:
    given = [*((None, value) for value in positional), *named.items()]
    return [(name, str(value) if isinstance(value, datetime) else value) for name, value in given]


def quoted(name: str) -> str:
    """An identifier in SQL."""
    return "`" + name.replace("`", "``") + "`"
