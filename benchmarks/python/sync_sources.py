"""The databases that `sync.py` follows, with pgbench's table of accounts."""

from __future__ import annotations

import os
import subprocess
import time
from abc import ABC, abstractmethod
from pathlib import Path

import mysql_servers
import servers
from servers import PEERS, SECRET, Server

COLUMNS = "aid INT NOT NULL, bid INT, abalance INT, filler CHAR(84), PRIMARY KEY (aid)"


class Source(ABC):
    title: str
    server: Server
    url: str
    # The command of its own client, which reads statements from its input.
    client: list[str]
    # What Flink's table needs besides the address.
    connector: dict[str, str]
    # An expression for the time, as text in seconds since 1970.
    now: str

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | {"PGPASSWORD": SECRET, "MYSQL_PWD": SECRET}

    def sql(self, script: str) -> list[str]:
        """Every value of every row."""
        return subprocess.check_output(self.client, input=script, env=self.environment, text=True).split()

    def session(self) -> subprocess.Popen[str]:
        return subprocess.Popen(self.client, stdin=subprocess.PIPE, env=self.environment, text=True)

    @abstractmethod
    def load(self, rows: int) -> None: ...

    def keep_log(self) -> None:
        """Lets `time_to_receive` read the log from here on."""

    def time_to_receive(self) -> float | None:
        """The seconds that the server's own tool takes for the log, without decoding it."""
        return None


class Postgres(Source):
    title, now = "PostgreSQL", "EXTRACT(EPOCH FROM clock_timestamp())"

    def __init__(self, folder: Path) -> None:
        settings = ["wal_level=logical", "wal_sender_timeout=0", "max_wal_size=8GB", "autovacuum=off"]
        self.server = servers.postgres(folder, *(f"--{setting}" for setting in settings))
        servers.psql(self.server, "CREATE DATABASE shop")
        self.url = f"postgres://paimon@127.0.0.1:{self.server.port}/shop"
        self.client = [str(PEERS / "postgres/bin/psql"), "-XAtq", "-F", " ", "-v", "ON_ERROR_STOP=1", self.url]
        self.connector = {
            "connector": "postgres-cdc",
            "username": "paimon",
            "schema-name": "public",
            "slot.name": "flink",
            "decoding.plugin.name": "pgoutput",
            "scan.incremental.snapshot.enabled": "true",
        }

    def load(self, rows: int) -> None:
        # Without whole old rows Flink would keep the table in its state, at twice the cost.
        self.sql(f"""CREATE TABLE accounts ({COLUMNS}); ALTER TABLE accounts REPLICA IDENTITY FULL;
            INSERT INTO accounts SELECT n, n / 100000, 0, '' FROM generate_series(0, {rows} - 1) n;
            VACUUM ANALYZE accounts; CREATE PUBLICATION dbz_publication FOR TABLE accounts;""")

    def keep_log(self) -> None:
        self.sql("SELECT pg_create_logical_replication_slot('tool', 'pgoutput');")

    def time_to_receive(self) -> float:
        (end,) = self.sql("SELECT pg_current_wal_flush_lsn();")
        command = [str(PEERS / "postgres/bin/pg_recvlogical"), "--dbname", self.url, "--slot=tool", "--start"]
        command += [f"--endpos={end}", "--file=/dev/null", "--fsync-interval=0", "--no-loop"]
        command += ["--option=proto_version=1", "--option=publication_names=dbz_publication"]
        began = time.monotonic()
        subprocess.run(command, env=self.environment, check=True)
        return time.monotonic() - began


class MySql(Source):
    title, now = "MySQL", "UNIX_TIMESTAMP(NOW(6))"

    def __init__(self, folder: Path, release: str) -> None:
        settings = ["--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--innodb-buffer-pool-size=1G"]
        settings += ["--net-write-timeout=3600", "--performance-schema=OFF", "--default-time-zone=+00:00"]
        database = mysql_servers.mysql(folder, *settings, "--innodb-redo-log-capacity=1G", release=release)
        database.sql("CREATE DATABASE shop")
        self.server, self.url, self.client = database.server, database.url("shop"), database.command("shop")
        self.connector = {
            "connector": "mysql-cdc",
            "username": "owner",
            "server-time-zone": "UTC",
            "jdbc.properties.allowPublicKeyRetrieval": "true",
        }

    def load(self, rows: int) -> None:
        self.sql(f"""CREATE TABLE accounts ({COLUMNS}); SET cte_max_recursion_depth = {rows};
            INSERT INTO accounts WITH RECURSIVE numbers (n) AS
              (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows} - 1)
            SELECT n, n DIV 100000, 0, '' FROM numbers;""")
