"""What a catalog's options and its server ask for is honoured, or refused by name."""

import json
import subprocess
import threading
import time
from email.utils import formatdate
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import servers
from conftest import options_of


def on(*kinds):
    return pytest.mark.parametrize("lake", kinds, indirect=True)


def attempt(lake, query):
    """The error, or nothing if it connects."""
    lake.options["uri"] = f"{lake.options['uri'].split('?')[0]}?{query}"
    return lake.paimon.start("sql", *lake.flags, "-c", "SHOW DATABASES").communicate()[1]


@on("postgres")
def test_a_url_that_asks_for_tls_gets_no_plain_text(lake):
    for query in ["ssl", "ssl=", "ssl=true", "ssl=false&sslmode=require"]:
        assert "does not support TLS" in attempt(lake, query), query
    for query in ["ssl=false", "ssl=true&sslmode=disable", "ApplicationName=a&sslmode=allow"]:
        assert attempt(lake, query) == "", query
    for query in ["ssl=on", "sslmode=full", "sslrootcert=ca.pem", "user=other", "sslfactory=x"]:
        assert f"'{query.split('=')[0]}'" in attempt(lake, query)


def mariadb_with_tls(folder):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=other -keyout key -out cert"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    return servers.mariadb(folder, f"--ssl-cert={folder}/cert", f"--ssl-key={folder}/key")


def test_a_url_that_asks_for_verification_gets_it(open_lake, running):
    lake = open_lake("mariadb")
    address = f"//127.0.0.1:{running('tls', mariadb_with_tls).port}/lake"
    lake.options["uri"] = f"jdbc:mysql:{address}"
    for query in ["useSSL=true", "sslMode=REQUIRED&allowPublicKeyRetrieval=false"]:
        assert attempt(lake, query) == "", query
    for query in ["sslMode=VERIFY_IDENTITY&useSSL=true", "useSSL=false&sslMode=VERIFY_CA"]:
        assert "certificate" in attempt(lake, query), query
    assert "'allowPublicKeyRetrieval'" in attempt(lake, "allowPublicKeyRetrieval=false")
    lake.options["uri"] = f"jdbc:mariadb:{address}"
    assert "certificate" in attempt(lake, "useSSL=true")
    assert attempt(lake, "sslMode=trust") == ""


@on("hive")
def test_hives_default_lock_goes_by_the_warehouse(lake, running, tmp_path):
    lake.sql("CREATE TABLE t (k INT)")
    lake.options |= options_of("s3", running, tmp_path)
    locks = 'SELECT "NL_NEXT" FROM "NEXT_LOCK_ID"'
    before = servers.psql(running("postgres"), locks)
    lake.sql("INSERT INTO t VALUES (1)")
    assert servers.psql(running("postgres"), locks) != before


class Proxy(ThreadingHTTPServer):
    """Stands before Java's REST server, to edit its answers or to turn a request away once."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Relay)
        self.port, self.edit, self.busy, self.arrivals = port, lambda answer: None, {}, []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        last, wait = self.path.split("?")[0].rsplit("/", 1)[1], None
        self.server.arrivals.append((last, time.time()))
        if last in self.server.busy:
            (status, wait), data = self.server.busy.pop(last), b""
        else:
            server = HTTPConnection("127.0.0.1", self.server.port)
            server.request(self.command, self.path, body, dict(self.headers))
            response = server.getresponse()
            status, answer = response.status, json.loads(response.read() or "{}")
            self.server.edit(answer)
            data = json.dumps(answer).encode()
            server.close()
        self.send_response(status)
        if wait:
            self.send_header("Retry-After", wait())
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *arguments):
        pass


@pytest.fixture
def proxy(lake, running):
    with Proxy(running("rest").port) as proxy:
        lake.options["uri"] = f"http://127.0.0.1:{proxy.server_port}"
        yield proxy
        proxy.shutdown()


def with_options(options):
    return lambda answer: answer.get("schema", {}).get("options", {}).update(options)


@on("rest")
def test_the_servers_options_hold_over_the_schema_files(lake, proxy):
    lake.sql("CREATE TABLE t AS SELECT 1 AS k; CALL sys.create_branch('t', 'fix')")
    proxy.edit = with_options({"query-auth.enabled": "true"})
    for table in ["t", "t VERSION AS OF 1", "t$branch_fix", "t$audit_log"]:
        assert "query-auth.enabled" in lake.error(f"SELECT * FROM {table}"), table
    proxy.edit = with_options({"file.format": "avro"})
    lake.sql("INSERT INTO t VALUES (2)")
    assert lake.names("SELECT file_format FROM t$files ORDER BY 1") == ["avro", "parquet"]


@on("rest")
def test_columns_that_only_the_server_has_are_refused(lake, proxy):
    lake.sql("CREATE TABLE t AS SELECT 1 AS k")
    column = {"id": 1, "name": "v", "type": "INT"}
    proxy.edit = lambda answer: answer.get("schema", {}).get("fields", []).append(column)
    assert "the catalog's schema" in lake.error("SELECT * FROM t")
    assert lake.sql("DROP TABLE t; SHOW TABLES") == []


@on("rest")
def test_a_format_table_whose_partitions_the_server_lists_is_refused(lake, proxy):
    key = "metastore.partitioned-table"
    create = "CREATE TABLE t (k INT, p INT) PARTITIONED BY (p) WITH ('type' = 'format-table'"
    assert key in lake.error(f"{create}, '{key}' = 'true')")
    lake.sql(f"{create})")
    proxy.edit = with_options({key: "true"})
    assert key in lake.error("SELECT * FROM t")
    assert key in lake.error("INSERT INTO t VALUES (1, 1)")


@on("rest")
def test_the_servers_defaults_yield_to_the_users_and_its_overrides_do_not(lake, proxy):
    def configure(answer):
        answer.get("defaults", {}).update({"table-default.a": "server", "table-default.b": "server"})
        if "defaults" in answer:
            answer["overrides"] = {"table-default.c": "server"}

    proxy.edit = configure
    lake.options |= {"table-default.b": "user", "table-default.c": "user"}
    rows = lake.sql("CREATE TABLE t (k INT); SELECT * FROM t$options WHERE length(key) = 1")
    assert sorted(rows) == [("a", "server"), ("b", "user"), ("c", "server")]


@on("rest")
@pytest.mark.parametrize(
    ("request_", "status", "wait"),
    [
        ("config", 503, lambda: formatdate(time.time() + 2, usegmt=True)),
        ("tables", 429, lambda: "1"),
        ("commit", 503, lambda: "1"),
    ],
)
def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(lake, proxy, request_, status, wait):
    lake.sql("CREATE TABLE t AS SELECT 1 AS k")
    proxy.arrivals, proxy.busy = [], {request_: (status, wait)}
    assert lake.sql("CREATE TABLE u (k INT); INSERT INTO t VALUES (2); SELECT SUM(k) FROM t") == [(3,)]
    first, second, *_ = [at for last, at in proxy.arrivals if last == request_]
    assert second - first >= 0.9


@on("rest")
def test_a_wait_of_hours_is_an_error(lake, proxy):
    proxy.busy["config"] = (429, lambda: "7200")
    assert "asks for no request" in lake.error("SHOW TABLES")
