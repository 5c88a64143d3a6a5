"""MySQL and MariaDB with a binary log, on loopback, and their own client."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

import servers
from servers import PEERS, SECRET, Server

# What the manual asks for, and no more.
GRANTS = f"""CREATE USER IF NOT EXISTS app@'127.0.0.1' IDENTIFIED BY '{SECRET}';
GRANT SELECT, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO app@'127.0.0.1';
CREATE USER IF NOT EXISTS owner@'127.0.0.1' IDENTIFIED BY '{SECRET}';
GRANT ALL ON *.* TO owner@'127.0.0.1' WITH GRANT OPTION;
"""


class Database:
    """A server with the users `app`, who may only follow it, and `owner`."""

    def __init__(self, server: Server, client: Path, ready: str) -> None:
        self.server, self.client, self.ready = server, client, ready
        self.port = server.port

    def command(self, database: str = "") -> list[str]:
        return [
            *[str(self.client), "--no-defaults", "--protocol=tcp", "--host=127.0.0.1"],
            *[f"--port={self.port}", "--user=owner", "--default-character-set=utf8mb4"],
            *["--batch", "--skip-column-names", "--unbuffered", "--comments", *[database][: bool(database)]],
        ]

    @property
    def environment(self) -> dict[str, str]:
        return self.server.environment | {"MYSQL_PWD": SECRET}

    def sql(self, script: str, database: str = "") -> list[list[str]]:
        done = subprocess.run(
            self.command(database),
            input=script, env=self.environment, capture_output=True, encoding="utf-8", check=False,
        )
        assert done.returncode == 0, done.stderr
        return [line.split("\t") for line in done.stdout.split("\n")[:-1]]

    def url(self, database: str, user: str = "app") -> str:
        return f"mysql://{user}@127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        self.server.start(says=self.ready)

    def stop(self) -> None:
        self.server.stop()


def mysql(folder: Path, *settings: str, release: str = "mysql") -> Database:
    """`release` is a folder of the tools."""
    server, programs = Server(folder), PEERS / release / "bin"
    shared = [programs / "mysqld", "--no-defaults", f"--datadir={folder}/data"]
    shared += ["--user=root"] * (os.geteuid() == 0)
    server.prepare(*shared, "--initialize-insecure")
    (folder / "start.sql").write_text("SET sql_log_bin = 0;\n" + GRANTS)
    ready = f"port: {server.port}"
    server.start(
        *[*shared, "--bind-address=127.0.0.1", f"--port={server.port}", "--socket=socket"],
        *["--mysqlx=OFF", "--skip-name-resolve", f"--init-file={folder}/start.sql", *settings],
        says=ready,
    )
    return Database(server, programs / "mysql", ready)


def mariadb(folder: Path, *settings: str) -> Database:
    (folder / "users.sql").write_text("SET sql_log_bin = 0;\n" + GRANTS)
    server = servers.mariadb(folder, f"--init-file={folder}/users.sql", *settings)
    return Database(server, PEERS / "mariadb/usr/bin/mariadb", "ready for connections")
