"""Starts real servers on loopback, from what `cargo xtask` has installed."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

TOOLS = Path(os.environ["PAIMON_TEST_TOOLS"])
PEERS = TOOLS / "peers"
SOURCES = Path(__file__).parent / "java"
SECRET = "s3cr3t-p%ss"
START_SECONDS = 300
OPENED = "lang lang.invoke util nio net time util.concurrent.atomic"
JAVA = [
    *["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=UTC"],
    *["-Dfile.encoding=UTF-8", "-Dlog4j.configurationFile=none"],
    *[f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in OPENED.split()],
    *[f"--add-opens=java.base/sun.{name}=ALL-UNNAMED" for name in ("nio.ch", "util.calendar")],
]
NO_METADATA = {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}


def java(jars: Iterable[str | Path], *arguments: object) -> list[str]:
    """A name stands for the jars of that profile, and a path for itself."""
    entries = [str(jar if isinstance(jar, Path) else PEERS / jar / "*") for jar in jars]
    return [*JAVA, "-cp", os.pathsep.join(entries), *map(str, arguments)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as held:
        return int(held.getsockname()[1])


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port, self.log = folder, free_port(), folder / "log"
        self.command: list[str] = []
        self.environment = dict(os.environ)

    def prepare(self, *command: object) -> None:
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder, env=self.environment, capture_output=True, text=True, check=False,
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]

    def start(self, *command: object, says: str | None = None) -> Server:
        """Waits until it `says` something, or else until it listens. No command is the last one."""
        self.command = list(map(str, command)) or self.command
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder, env=self.environment,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )
        self.wait_until(lambda: says in self.log.read_text() if says else self.listens())
        return self

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"it did not start:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.05)

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def minio(folder: Path) -> Server:
    server = Server(folder)
    (folder / "data" / "lake").mkdir(parents=True)
    server.environment |= {"MINIO_ROOT_USER": "paimon", "MINIO_ROOT_PASSWORD": SECRET}
    server.environment |= {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
    return server.start(
        *[os.environ["PAIMON_TEST_MINIO"], "server", "data", "--certs-dir", "certs"],
        *["--address", f"127.0.0.1:{server.port}", "--console-address", f"127.0.0.1:{free_port()}"],
        says="API:",
    )


def postgres(folder: Path, *settings: str) -> Server:
    server, programs = Server(folder), PEERS / "postgres" / "bin"
    # It refuses to run as root.
    as_user = ["unshare", "--user", "--map-user=65534"] if os.geteuid() == 0 else []
    (folder / "password").write_text(SECRET)
    server.prepare(
        *[*as_user, programs / "initdb", "data", "--username=paimon", "--pwfile=password"],
        *["--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"],
    )
    return server.start(
        *[*as_user, programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", server.port],
        *["-k", "", "-F", *settings],
        says="ready to accept connections",
    )


def psql(server: Server, script: str) -> str:
    url = f"postgresql://paimon@127.0.0.1:{server.port}/postgres"
    command = [str(PEERS / "postgres/bin/psql"), "-XAt", url, "-c", script]
    return subprocess.check_output(command, env={"PGPASSWORD": SECRET}, text=True)


def mariadb(folder: Path, *settings: str) -> Server:
    server, root = Server(folder), PEERS / "mariadb" / "usr"
    server.environment["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, root.parent.glob("**/lib/*-linux-gnu")))
    shared = ["--no-defaults", f"--basedir={root}", f"--datadir={folder}/data", "--skip-name-resolve"]
    shared += ["--user=root"] * (os.geteuid() == 0)
    server.prepare(root / "bin" / "mariadb-install-db", *shared, "--force", "--skip-test-db")
    (folder / "start.sql").write_text(
        "CREATE DATABASE lake CHARACTER SET utf8mb4;\n"
        f"GRANT ALL ON lake.* TO paimon@'127.0.0.1' IDENTIFIED BY '{SECRET}';\n"
    )
    return server.start(
        *[root / "sbin" / "mariadbd", *shared, "--bind-address=127.0.0.1", f"--port={server.port}"],
        *["--socket=socket", f"--init-file={folder}/start.sql", *settings],
        says="ready for connections",
    )


def hive(folder: Path, database: Server) -> Server:
    """On PostgreSQL, because Derby deadlocks when writers ask for a lock at once."""
    server, package = Server(folder), "org.apache.hadoop.hive.metastore"
    settings = {
        "javax.jdo.option.ConnectionURL": f"jdbc:postgresql://127.0.0.1:{database.port}/postgres",
        "javax.jdo.option.ConnectionDriverName": "org.postgresql.Driver",
        "javax.jdo.option.ConnectionUserName": "paimon",
        "javax.jdo.option.ConnectionPassword": SECRET,
        "metastore.warehouse.dir": f"file:{folder}/warehouse",
        "metastore.thrift.bind.host": "127.0.0.1",
        "metastore.expression.proxy": f"{package}.DefaultPartitionExpressionProxy",
        "metastore.task.threads.always": f"{package}.events.EventCleanerTask",
        "metastore.task.threads.remote": f"{package}.events.EventCleanerTask",
    }
    entries = [f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items()]
    (folder / "metastore-site.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")
    archive = next((PEERS / "hive-server").glob("*.tar.gz"))
    server.prepare("tar", "xzf", archive, "--strip-components=1", "--wildcards", "*/scripts")
    server.environment |= {"METASTORE_HOME": str(folder)}
    driver = next((PEERS / "clients").glob("postgresql-*"))
    jars: list[str | Path] = [folder, "hive-server", "hadoop", "hdfs", driver]
    tool = f"{package}.tools.schematool.MetastoreSchemaTool"
    server.prepare(*java(jars, tool, "-dbType", "postgres", "-initSchema"))
    return server.start(*java(jars, f"{package}.HiveMetaStore", "-p", server.port))


def rest(folder: Path) -> Server:
    server = Server(folder)
    program = java(["rest", "hadoop"], SOURCES / "Rest.java", folder / "tables", SECRET, "lake")
    server.start(*program, says="/\n")
    server.port = int(server.log.read_text().split("ready ")[1].split(":")[2].split("/")[0])
    return server


def hdfs(folder: Path) -> Server:
    server = Server(folder)
    return server.start(*java(["hadoop", "hdfs"], SOURCES / "Hdfs.java", server.port), says="ready\n")


def azurite(folder: Path, account: str, key: str) -> Server:
    server = Server(folder)
    server.environment["AZURITE_ACCOUNTS"] = f"{account}:{key}"
    return server.start(
        *[PEERS / "azurite" / "node_modules" / ".bin" / "azurite-blob", "--inMemoryPersistence"],
        *["--blobHost", "127.0.0.1", "--blobPort", server.port],
        *["--disableTelemetry", "--skipApiVersionCheck", "--silent"],
    )


class Conversation:
    """A JVM that answers each line of JSON with rows, and then `ok` or `error`."""

    def __init__(self, command: list[str], folder: Path) -> None:
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder, env=os.environ | NO_METADATA | {"LC_ALL": "C.UTF-8"}, encoding="utf-8",
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
            )

    def send(self, **request: object) -> None:
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self) -> str:
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise RuntimeError(f"Java has ended:\n{self.log.read_text()[-4000:]}")
        return str(line)

    def answer(self) -> tuple[list[str], Any]:
        """The rows as JSON, and what came with `ok`."""
        rows = []
        while (line := self.receive()).startswith("["):
            rows.append(line)
        if "error" in (outcome := json.loads(line)):
            raise RuntimeError(outcome["error"][:3000])
        return rows, outcome["ok"]

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()
