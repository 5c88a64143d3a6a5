import base64
import hmac
import itertools
import json
import urllib.request
from email.utils import formatdate

import postgres_source
import pytest
import servers
from command_support import Paimon
from mock_store import MockStore
from servers import SECRET, TOOLS

NUMBERS = itertools.count()
AZURE_KEY = base64.b64encode(SECRET.encode()).decode()


class Lake:
    """One catalog, with a database of its own, as the command and Java see it."""

    def __init__(self, folder, options, java):
        self.paimon, self.options, self.jvm = Paimon(folder), options, java
        # A client that fell through to a metadata server would ask a closed port here.
        self.paimon.environment |= dict.fromkeys(
            ["GCE_METADATA_HOST", "GCE_METADATA_IP"], "127.0.0.1:1"
        )
        self.db = f"db{next(NUMBERS)}"

    @property
    def flags(self):
        return [f"--catalog_conf={key}={value}" for key, value in self.options.items()]

    def create(self):
        self.paimon.run("sql", *self.flags, given=f"CREATE DATABASE {self.db}")
        return self

    def sql(self, script):
        given = f"USE {self.db}; {script}"
        lines = self.paimon.run("sql", "--format", "json", *self.flags, given=given).splitlines()
        return [tuple(json.loads(line).values()) for line in lines]

    def names(self, script):
        return [name for (name,) in self.sql(script)]

    def error(self, script):
        return self.paimon.error("sql", *self.flags, given=f"USE {self.db}; {script}")

    def send(self, op, table, **request):
        where = {"catalog": self.options, "warehouse": self.options["warehouse"]}
        self.jvm.send(op=op, table=f"{self.db}.{table}", **where, **request)

    def java(self, words, table="t", **request):
        self.send("catalog", table, words=words, **request)
        return self.jvm.answer()[1]

    def java_rows(self, op, table="t", **request):
        self.send(op, table, **request)
        return [tuple(json.loads(row)) for row in self.jvm.answer()[0]]

    def java_op(self, op, table="t", **request):
        return sorted(self.java_rows(op, table, **request), key=repr)


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """Starts each server when a test first asks for it."""
    started = {}

    def get(name, start=None):
        if name not in started:
            started[name] = (start or getattr(servers, name))(tmp_path_factory.mktemp(name))
        return started[name]

    yield get
    for server in reversed(started.values()):
        server.stop()


def reference(folder, release="2.1.0"):
    jars = [TOOLS / "reference" / "classes", TOOLS / f"paimon-{release}" / "jars" / "*", "clients"]
    return servers.Conversation(servers.java(jars, "reference.Main"), folder)


def azure(folder):
    server = servers.azurite(folder, "account", AZURE_KEY)
    headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
    lines = [f"{name}:{value}" for name, value in headers.items()]
    signed = "\n".join(["PUT", *[""] * 11, *lines, "/account/account/lake", "restype:container"])
    signature = base64.b64encode(hmac.digest(SECRET.encode(), signed.encode(), "sha256")).decode()
    headers["authorization"] = f"SharedKey account:{signature}"
    url = f"http://127.0.0.1:{server.port}/account/lake?restype=container"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(urllib.request.Request(url, headers=headers, method="PUT")).close()
    return server


def s3_options(endpoint, scheme="s3"):
    return {
        "warehouse": f"{scheme}://lake/warehouse",
        "s3.endpoint": endpoint,
        "s3.endpoint.region": "us-east-1",
        "s3.access-key": "paimon",
        "s3.secret-key": SECRET,
        "s3.path.style.access": "true",
    }


def options_of(part, running, folder):
    login = {"metastore": "jdbc", "jdbc.user": "paimon", "jdbc.password": SECRET}

    def address(name, start=None):
        return f"127.0.0.1:{running(name, start).port}"

    def mock():
        return running(part, lambda _: MockStore(part)).url

    match part:
        case "disk":
            return {}
        case "locked":
            return {"lock.enabled": "true", "lock-check-max-sleep": "50 ms"}
        case "sqlite":
            return {"metastore": "jdbc", "uri": f"jdbc:sqlite:{folder}/catalog.sqlite"}
        case "postgres":
            return login | {"uri": f"jdbc:postgresql://{address(part)}/postgres"}
        case "mariadb":
            return login | {"uri": f"jdbc:mysql://{address(part)}/lake"}
        case "hive":
            server = address(part, lambda folder: servers.hive(folder, running("postgres")))
            return {"metastore": "hive", "uri": f"thrift://{server}"}
        case "rest":
            token = {"token.provider": "bear", "token": SECRET, "warehouse": "lake"}
            return token | {"metastore": "rest", "uri": f"http://{address(part)}"}
        case "s3" | "s3a":
            return s3_options(f"http://{address('minio')}", part)
        case "careless":
            return s3_options(mock())
        case "hdfs":
            return {"warehouse": f"hdfs://{address(part)}/warehouse"}
        case "oss":
            keys = {"fs.oss.accessKeyId": "paimon", "fs.oss.accessKeySecret": SECRET}
            return keys | {"warehouse": "oss://lake/warehouse", "fs.oss.endpoint": mock()}
        case "gs":
            where = {"warehouse": "gs://lake/warehouse", "fs.gs.storage.root.url": mock()}
            return where | {"fs.gs.auth.type": "UNAUTHENTICATED"}
        case "azure":
            return {
                "warehouse": "abfss://lake@account.dfs.core.windows.net/warehouse",
                "fs.azure.account.key.account.dfs.core.windows.net": AZURE_KEY,
                "fs.azure.abfs.endpoint": f"http://{address(part, azure)}/account",
            }


@pytest.fixture
def shop(running, tmp_path):
    """An empty PostgreSQL database to follow."""
    database = postgres_source.Database(running("logical", postgres_source.start), tmp_path)
    yield database
    database.close()


@pytest.fixture
def open_lake(running, tmp_path):
    def opened(kind):
        """`kind` joins a catalog, a storage and more with `+`."""
        options = {"warehouse": str(tmp_path / "warehouse")}
        for part in kind.split("+"):
            options |= options_of(part, running, tmp_path)
        return Lake(tmp_path, options, running("java", reference))

    return opened


@pytest.fixture
def lake(request, open_lake):
    return open_lake(getattr(request, "param", "disk")).create()
