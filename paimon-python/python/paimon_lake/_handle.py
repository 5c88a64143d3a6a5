"""Native handles that survive pickling and forking."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class PerProcess(Generic[T]):
    """A value that each process makes for itself, since connections and threads are not shared."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        # A parent's value stays, because dropping it here could close the parent's connections.
        self._values: dict[int, T] = {}

    def get(self) -> T:
        value = self._values.get(os.getpid())
        return self.renew() if value is None else value

    def renew(self) -> T:
        return self.set(self._make())

    def set(self, value: T) -> T:
        self._values[os.getpid()] = value
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return PerProcess, (self._make,)
