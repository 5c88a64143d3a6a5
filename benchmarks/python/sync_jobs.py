"""The two programs that `sync.py` compares, and what each has committed."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import servers
from servers import PEERS, SECRET
from sync_sources import COLUMNS, Source

COMMAND = os.environ["PAIMON_TEST_COMMAND"]
WAIT_SECONDS = 1800


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


class Job:
    def __init__(self, source: Source, warehouse: Path) -> None:
        self.source, self.warehouse, self.log = source, warehouse, warehouse.with_suffix(".log")
        self.process: subprocess.Popen[bytes] | None = None

    def launch(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, env=self.source.environment, stdin=subprocess.PIPE, stdout=log, stderr=log
            )
        return self.process

    def end(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def send(self, number: signal.Signals) -> None:
        assert self.process
        self.process.send_signal(number)

    def cpu_seconds(self) -> float:
        assert self.process
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        assert self.process
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000

    def wait_until(self, condition: Callable[[], object], pause: float = 0.02) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while not condition():
            is_running = self.process and self.process.poll() is None and time.monotonic() < deadline
            assert is_running, f"the job has failed:\n{self.log.read_text()[-4000:]}"
            time.sleep(pause)

    def snapshot_file(self, number: int, table: str = "accounts") -> Path:
        return self.warehouse / "shop.db" / table / "snapshot" / f"snapshot-{number}"

    def newest(self, table: str = "accounts") -> dict[str, Any]:
        """Empty before the first commit."""
        files = self.snapshot_file(0, table).parent.glob("snapshot-*")
        numbers = [int(number) for file in files if (number := file.name.removeprefix("snapshot-")).isdigit()]
        return dict(json.loads(self.snapshot_file(max(numbers), table).read_text())) if numbers else {}

    def query(self, sql: str) -> list[str]:
        command = [COMMAND, "sql", "--warehouse", str(self.warehouse), "--format", "json", "-c", sql]
        lines = subprocess.check_output(command, text=True).splitlines()
        return [str(value) for line in lines for value in json.loads(line).values()]

    def check(self, table: str = "accounts") -> None:
        totals = "SELECT COUNT(*) AS a, SUM(abalance) AS b, SUM(aid % 1000 * abalance) AS c FROM "
        found, expected = self.query(f"{totals} shop.{table}"), self.source.sql(f"{totals} {table};")
        assert found == expected, f"the lake has {found}, and the source {expected}"


class Ours(Job):
    def start(self, *flags: str) -> subprocess.Popen[bytes]:
        return self.launch([COMMAND, "sync", self.source.url, "--warehouse", str(self.warehouse), *flags])

    def once(self, *flags: str) -> Cost:
        """From the start of the process to its end."""
        began, process = time.monotonic(), self.start("--once", *flags)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        assert status == 0, self.log.read_text()
        return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)


class Flink(Job):
    def start(self) -> None:
        """Returns once its job is submitted."""
        options = self.source.connector | {
            "hostname": "127.0.0.1",
            "port": str(self.source.server.port),
            "password": SECRET,
            "database-name": "shop",
            "table-name": "accounts",
            "scan.incremental.snapshot.chunk.size": "100000",
        }
        columns = f"{COLUMNS} NOT ENFORCED"
        statements = [
            f"CREATE TABLE origin ({columns}) WITH ({', '.join(f'{k!r} = {v!r}' for k, v in options.items())})",
            f"CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '{self.warehouse}')",
            "CREATE DATABASE lake.shop",
            f"CREATE TABLE lake.shop.accounts ({columns})",
            "INSERT INTO lake.shop.accounts SELECT * FROM origin",
        ]
        jars = os.pathsep.join(str(PEERS / name / "*") for name in ("flink", "hadoop", "flink-cdc"))
        # The tests' JVM is tuned to start quickly, which would slow this one down.
        java = [argument for argument in servers.JAVA if not argument.startswith("-XX")]
        program, script = Path(__file__).parents[1] / "java/Script.java", self.warehouse.with_suffix(".sql")
        script.write_text(";".join(statements))
        self.launch([*java, "-Xmx2g", "-cp", jars, str(program), str(script)])
        self.wait_until(lambda: "started\n" in self.log.read_text())

    def cost_until(self, condition: Callable[[], object]) -> Cost:
        """Lets it run, and pauses it again."""
        began, before = time.monotonic(), self.cpu_seconds()
        self.send(signal.SIGCONT)
        self.wait_until(condition, pause=0.1)
        self.send(signal.SIGSTOP)
        return Cost(time.monotonic() - began, self.cpu_seconds() - before, self.peak_megabytes())
