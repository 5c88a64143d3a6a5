"""A writer that commits without a pause while a test does something long."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

# Work that is still not done after this many commits is starving. It is a count and not a time, so
# that a slow machine gives the work as much longer as it needs.
MOST_COMMITS = 400


class SteadyWriter:
    def __init__(self, commit: Callable[[], None]) -> None:
        self.commit = commit
        self.commits = 0
        self.has_ended = False
        self.stopping = threading.Event()
        self.progress = threading.Condition()

    def run(self) -> None:
        try:
            while self.commits < MOST_COMMITS and not self.stopping.is_set():
                self.commit()
                with self.progress:
                    self.commits += 1
                    self.progress.notify_all()
        finally:
            with self.progress:
                self.has_ended = True
                self.progress.notify_all()

    def wait_for_a_commit(self) -> None:
        with self.progress:
            seen = self.commits
            assert self.progress.wait_for(lambda: self.commits > seen or self.has_ended, 300)


@contextmanager
def steady_writer(commit: Callable[[], None]) -> Iterator[SteadyWriter]:
    """Calls `commit` from before the block until after it. The block must end while it does."""
    writer = SteadyWriter(commit)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(writer.run)
        try:
            writer.wait_for_a_commit()
            yield writer
            assert writer.commits < MOST_COMMITS, "the work ended only when the writer had stopped"
        finally:
            writer.stopping.set()
            running.result()
