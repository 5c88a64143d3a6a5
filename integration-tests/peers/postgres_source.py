"""A PostgreSQL database that a test fills and `paimon sync` follows."""

from __future__ import annotations

import itertools
import json
import signal
import subprocess
from decimal import Decimal
from pathlib import Path
from typing import Any

import servers
from servers import PEERS, SECRET, Server
from syncing import Sync

PROGRAMS = PEERS / "postgres" / "bin"
NUMBERS = itertools.count()
READY = "ready to accept connections"


def start(folder: Path) -> Server:
    return servers.postgres(folder, "--wal_level=logical", "--max_replication_slots=20")


def restart(server: Server, crashes: bool) -> None:
    server.process.send_signal(signal.SIGQUIT if crashes else signal.SIGINT)
    server.process.wait(30)
    server.start(says=READY)


def in_order(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: repr(sorted(row.items())))


class Database:
    def __init__(self, server: Server, folder: Path, name: str | None = None) -> None:
        self.server, self.folder, self.name = server, folder, name or f"source{next(NUMBERS)}"
        self.warehouse = folder / "warehouse"
        self.jobs: list[Sync] = []
        servers.psql(server, f"CREATE DATABASE {self.name}")

    def url(self, user: str = "paimon") -> str:
        return f"postgres://{user}@127.0.0.1:{self.server.port}/{self.name}"

    def session(self, program: str, *arguments: str, user: str = "paimon") -> subprocess.Popen[str]:
        return subprocess.Popen(
            [PROGRAMS / program, *arguments, self.url(user)],
            env={"PGPASSWORD": SECRET, "PGTZ": "UTC", "PGCLIENTENCODING": "UTF8"}, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )

    def run(self, script: str, user: str = "paimon") -> str:
        """Each statement is a transaction, unless the script begins one."""
        psql = self.session("psql", "-XAtq", "--set=ON_ERROR_STOP=1", user=user)
        printed, errors = psql.communicate(script, timeout=600)
        assert psql.returncode == 0, errors
        return printed.strip()

    def job(self, *flags: str, user: str = "paimon") -> Sync:
        job = Sync(self.url(user), self.warehouse, *flags)
        job.environment |= {"PGPASSWORD": SECRET, "HOME": str(self.folder)}
        self.jobs.append(job)
        return job

    def rows(self, table: str) -> list[dict[str, Any]]:
        found = self.run(f"SELECT coalesce(json_agg(found), '[]') FROM {table} found")
        return in_order(json.loads(found, parse_float=Decimal))

    def differences(self, job: Sync, *tables: str) -> list[str]:
        """The tables that the lake does not have as they are here."""

        def in_lake(table: str) -> list[dict[str, Any]]:
            return in_order(job.sql(f"SELECT * FROM shop.`{table.replace('.', '_')}`"))

        return [table for table in tables if in_lake(table) != self.rows(table)]

    def slot(self, column: str = "slot_name") -> str:
        where = f"database = '{self.name}' AND NOT temporary"
        return self.run(f"SELECT {column} FROM pg_replication_slots WHERE {where}")

    def close(self) -> None:
        for job in self.jobs:
            job.kill()
        slots = f"pg_replication_slots WHERE database = '{self.name}'"
        servers.psql(self.server, f"SELECT pg_terminate_backend(active_pid, 10000) FROM {slots}")
        servers.psql(self.server, f"DROP DATABASE {self.name} WITH (FORCE)")
