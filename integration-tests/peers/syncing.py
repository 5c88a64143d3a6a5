"""Runs `paimon sync`, and reads what it has written."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

COMMAND = os.environ["PAIMON_TEST_COMMAND"]
IS_FULL = os.environ.get("PAIMON_TEST_FULL") == "1"
WAIT_SECONDS = 120


class Sync:
    """One job. As a context manager, it is started, and killed at the end."""

    def __init__(self, url: str, warehouse: Path | str, *flags: str, database: str = "shop") -> None:
        self.url, self.database, self.flags = url, database, list(flags)
        self.catalog = ["--warehouse", str(warehouse)]
        self.environment = dict(os.environ)
        self.process: subprocess.Popen[str] | None = None
        self.said = ""

    def command(self, *flags: str) -> list[str]:
        return [COMMAND, "sync", self.url, *self.catalog, "--database", self.database, *self.flags, *flags]

    def run(self, *flags: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self.command(*flags),
            env=self.environment, capture_output=True, text=True, timeout=WAIT_SECONDS, check=False,
        )

    def once(self, *flags: str) -> str:
        """Catches up, and gives all that it printed."""
        done = self.run("--once", *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def refusal(self, *flags: str) -> str:
        """The message of a run that fails."""
        done = self.run("--once", *flags)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def start(self, *flags: str) -> Sync:
        """It commits every 100 ms, unless the flags say otherwise."""
        often = [] if "--commit-interval" in (*self.flags, *flags) else ["--commit-interval", "100ms"]
        self.process = subprocess.Popen(
            self.command(*often, *flags),
            env=self.environment, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )
        assert self.process.stdout
        os.set_blocking(self.process.stdout.fileno(), False)
        return self

    def output(self) -> str:
        """All that the started runs have printed so far."""
        if self.process and self.process.stdout:
            try:
                while piece := os.read(self.process.stdout.fileno(), 1 << 16):
                    self.said += piece.decode(errors="replace")
            except BlockingIOError:
                pass
        return self.said

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self._end()

    def stop(self) -> int:
        """Asks it to stop, and gives its exit status."""
        assert self.process
        self.process.terminate()
        return self._end()

    def _end(self) -> int:
        assert self.process and self.process.stdout
        status = self.process.wait(WAIT_SECONDS)
        self.output()
        self.process.stdout.close()
        self.process = None
        return status

    def wait_for(self, condition: Callable[[], object]) -> None:
        """A query that fails counts as false, since its table may not exist yet."""
        deadline, failure = time.monotonic() + WAIT_SECONDS, ""
        while time.monotonic() < deadline:
            try:
                if condition():
                    return
            except subprocess.CalledProcessError as error:
                failure = error.stderr
            self.output()
            assert not self.process or self.process.poll() is None, f"it has ended:\n{self.output()}"
            time.sleep(0.1)
        raise AssertionError(f"it did not happen: {failure}\n{self.output()}")

    def sql(self, statement: str) -> list[dict[str, Any]]:
        """Fractions come as decimals."""
        done = subprocess.run(
            [COMMAND, "sql", *self.catalog, "--format", "json", "-c", statement],
            env=self.environment | {"TZ": "UTC"}, capture_output=True, text=True, check=True,
        )
        return [json.loads(line, parse_float=Decimal) for line in done.stdout.split("\n") if line[:1] == "{"]

    def rows(self, table: str, columns: str = "*") -> list[tuple[Any, ...]]:
        """In the order of their text."""
        found = self.sql(f"SELECT {columns} FROM `{self.database}`.`{table}`")
        return sorted((tuple(row.values()) for row in found), key=repr)

    def snapshots(self, table: str) -> list[dict[str, Any]]:
        return self.sql(f"SELECT * FROM `{self.database}`.`{table}$snapshots` ORDER BY snapshot_id")

    def __enter__(self) -> None:
        if not self.process:
            self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
