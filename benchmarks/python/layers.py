"""What the benchmarks of materialized tables and streaming SQL share.

Each script takes the command, a folder, a number of rows and perhaps Flink's class path. It prints
its figures as JSON: a label, a value, and the most that it may be.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb

COMMAND, FOLDER, ROWS = sys.argv[1], Path(sys.argv[2]).resolve(), int(sys.argv[3])
FLINK = sys.argv[4] if len(sys.argv) > 4 else None
IS_TINY = ROWS < 100_000
ENGINES = ["ours", "Flink"] if FLINK else ["ours"]
OPENED = "lang util nio net time util.concurrent.atomic"
PATIENCE_SECONDS = 900

figures: list[tuple[str, float, float | None]] = []
# Makes the data, and gives the right answers.
model = duckdb.connect(config={"autoinstall_known_extensions": False})


def report(label: str, value: float, most: float | None = None) -> None:
    figures.append((label, value, most))
    print(f"  {label}: {value:.3f}", file=sys.stderr)


def finish() -> None:
    json.dump(figures, sys.stdout)


def saved(query: str) -> str:
    """The rows of one of DuckDB's queries, as a file that SQL can name."""
    with tempfile.NamedTemporaryFile(suffix=".parquet", dir=FOLDER, delete=False) as file:
        model.sql(query).write_parquet(file.name)
    return "'" + file.name.replace("'", "''") + "'"


class Lake:
    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(dir=FOLDER)
        self.path = Path(self.folder.name)

    def command(self, *arguments: str) -> list[str]:
        return [COMMAND, *arguments, "--warehouse", str(self.path)]

    def sql(self, script: str) -> list[tuple[Any, ...]]:
        done = subprocess.check_output(self.command("sql", "--format", "json", "-c", script))
        return [tuple(json.loads(line).values()) for line in done.splitlines()]

    def check(self, ours: str, theirs: str) -> None:
        found, expected = self.sql(ours), model.sql(theirs).fetchall()
        if found != expected:
            raise ValueError(f"{ours} gives {found}, and DuckDB {expected}")

    def newest(self, table: str) -> str:
        hint = self.path / "default.db" / table / "snapshot" / "LATEST"
        try:
            return hint.read_text()
        except FileNotFoundError:
            return ""


class Job:
    """Streaming inserts in one process. Flink's start is not counted in its CPU time."""

    def __init__(self, engine: str, lake: Lake, inserts: str) -> None:
        self.lake, self.counted = lake, 0.0
        command = lake.command(
            "sql", "-c", f"SET 'execution.runtime-mode' = 'streaming'; {inserts}"
        )
        if engine == "Flink":
            script = lake.path / "script.sql"
            script.write_text(
                f"CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '{lake.path}');"
                f"USE CATALOG lake; {inserts}"
            )
            opened = [f"java.{name}" for name in OPENED.split()] + ["sun.nio.ch"]
            command = [
                "java",
                "-Xmx4g",
                *[f"--add-opens=java.base/{p}=ALL-UNNAMED" for p in opened],
            ]
            command += ["-cp", str(FLINK), "benchmarks/java/Script.java", str(script)]
        self.log = tempfile.TemporaryFile("w+", dir=FOLDER)  # noqa: SIM115
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log
        )
        if engine == "Flink" and self.process.stdout:
            self.process.stdout.readline()
            self.spent()

    def __enter__(self) -> "Job":  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()
        self.log.close()

    def spent(self) -> float:
        """The CPU seconds since the last call."""
        stat = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        before, self.counted = self.counted, sum(map(int, stat[11:13])) / os.sysconf("SC_CLK_TCK")
        return self.counted - before

    def megabytes(self, kind: str = "VmHWM") -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) / 1000 for line in lines if line.startswith(kind))

    def wait(self, table: str, holds: Callable[[], bool]) -> float:
        """When the commit to `table` was seen after which the condition holds."""
        seen, deadline = "", time.monotonic() + PATIENCE_SECONDS
        while True:
            newest, now = self.lake.newest(table), time.monotonic()
            if newest != seen and holds():
                return now
            if self.process.poll() is not None or now > deadline:
                self.log.seek(0)
                raise RuntimeError(f"{table} never had the right rows: {self.log.read()[-3000:]}")
            seen = newest
            time.sleep(0.005)

    def reach(self, table: str, totals: str, query: str) -> None:
        """Waits until these totals are the same over the table and over DuckDB's query."""
        expected = model.sql(f"SELECT {totals} FROM ({query})").fetchall()
        self.wait(table, lambda: self.lake.sql(f"SELECT {totals} FROM {table}") == expected)


def compare(label: str, by_engine: dict[str, float], most: float | None = None) -> None:
    for engine, value in by_engine.items():
        report(f"{label}, {engine}", value)
    if "Flink" in by_engine:
        report(f"{label}, as a share of Flink's", by_engine["ours"] / by_engine["Flink"], most)
