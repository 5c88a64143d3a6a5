"""Long jobs wait when storage fails, say so, and lose or repeat nothing."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
from change_events import DEBEZIUM, event, lines
from command_support import wait_for

SUMS = """(id INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('merge-engine' = 'aggregation',
    'fields.n.aggregate-function' = 'sum', 'changelog-producer' = 'input',
    'continuous.discovery-interval' = '50 ms')"""
STREAMING = "SET 'execution.runtime-mode' = 'streaming';"
ONE_MORE = lines(event("c", {"id": 1, "n": 1}))


class Relay(ThreadingTCPServer):
    """Stands before MinIO. From the request that `trigger` picks, it drops every connection."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Connection)
        self.minio = urlsplit(os.environ["PAIMON_TEST_S3_ENDPOINT"])
        self.is_cut, self.trigger, self.loses_reply = False, None, False
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Connection(BaseRequestHandler):
    def handle(self):
        minio = self.server.minio
        with socket.create_connection((minio.hostname, minio.port)) as upstream:
            threading.Thread(target=self.copy, args=[upstream, self.request], daemon=True).start()
            self.copy(self.request, upstream)

    def copy(self, source, sink):
        relay = self.server
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and not relay.is_cut:
                if relay.trigger and relay.trigger(data.partition(b"\r\n")[0]):
                    relay.is_cut, relay.trigger = True, None
                    if not relay.loses_reply:
                        break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


class Lake:
    """Jobs reach the storage through the relay, and everything else directly."""

    def __init__(self, paimon):
        self.paimon, self.relay, self.warehouse = paimon, Relay(), paimon.use_minio()
        self.jobs = []

    def sql(self, script):
        return self.paimon.rows(script, self.warehouse)

    def start(self, *arguments):
        direct = self.paimon.environment
        port = self.relay.server_address[1]
        self.paimon.environment = direct | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}
        no_retries = "--catalog_conf=s3.retry.limit=0"
        self.jobs.append(self.paimon.start(*arguments, self.warehouse, no_retries))
        self.paimon.environment = direct
        return self.jobs[-1]

    def cut_at(self, method, path):
        self.relay.trigger = lambda line: line.startswith(method.encode()) and path.encode() in line

    def mend_after_warning(self, job, warning="waiting for the storage"):
        assert any(warning in line for line in job.stderr)
        self.relay.is_cut = False

    def wait_for_sum(self, table, n):
        wait_for(lambda: self.sql(f"SELECT n FROM {table}") == [(n,)])


@pytest.fixture
def lake(paimon):
    lake = Lake(paimon)
    lake.sql(f"CREATE TABLE t {SUMS}; CREATE TABLE other {SUMS}")
    yield lake
    for job in lake.jobs:
        job.kill()
    lake.relay.shutdown()


def send(job, text):
    job.stdin.write(text)
    job.stdin.flush()


def started_ingest(lake):
    job = lake.start(*DEBEZIUM, "--commit-interval=10ms")
    send(job, ONE_MORE)
    lake.wait_for_sum("t", 1)
    return job


@pytest.mark.parametrize("path", ["/data-", "/index-", "/manifest-", "/snapshot-", "/schema-"])
@pytest.mark.parametrize("loses_reply", [False, True])
def test_ingest_applies_each_event_once(lake, path, loses_reply):
    job = started_ingest(lake)
    lake.relay.loses_reply = loses_reply
    lake.cut_at("PUT", path)
    more = {"note": "x"} if path == "/schema-" else {}
    send(job, ONE_MORE + lines(event("c", {"id": 2, "n": 5} | more)))
    lake.mend_after_warning(job)
    job.communicate(ONE_MORE)
    assert job.returncode == 0
    assert sorted(lake.sql("SELECT id, n FROM t")) == [(1, 3), (2, 5)]


def test_a_signal_ends_a_waiting_ingest(lake):
    job = started_ingest(lake)
    lake.cut_at("PUT", "/data-")
    send(job, ONE_MORE)
    assert any("waiting for the storage" in line for line in job.stderr)
    job.terminate()
    assert job.wait(60) == 1
    assert "not committed" in job.stderr.read()
    assert lake.sql("SELECT n FROM t") == [(1,)]


@pytest.mark.parametrize(
    "call", [("GET", "/snapshot-"), ("GET", "/changelog-"), ("PUT", "/consumer-")]
)
def test_tail_prints_each_change_once(lake, call):
    lake.sql("INSERT INTO t VALUES (1, 1)")
    job = lake.start("tail", "t", "--consumer-id=c")
    printed = [job.stdout.readline()]
    lake.cut_at(*call)
    lake.sql("INSERT INTO t VALUES (1, 2)")
    lake.mend_after_warning(job)
    lake.sql("INSERT INTO t VALUES (1, 3)")
    printed += [job.stdout.readline(), job.stdout.readline()]
    assert [json.loads(line)["n"] for line in printed] == [1, 2, 3]


@pytest.mark.parametrize(
    "call", [("GET", "/changelog-"), ("PUT", "/other/bucket"), ("PUT", "/other/snapshot/snap")]
)
def test_a_streaming_insert_copies_each_change_once_and_a_signal_ends_its_wait(lake, call):
    lake.sql("INSERT INTO t VALUES (1, 1)")
    job = lake.start("sql", "-c", f"{STREAMING} INSERT INTO other SELECT * FROM t")
    lake.wait_for_sum("other", 1)
    lake.relay.loses_reply = True
    lake.cut_at(*call)
    lake.sql("INSERT INTO t VALUES (1, 10)")
    lake.mend_after_warning(job)
    lake.sql("INSERT INTO t VALUES (1, 100)")
    lake.wait_for_sum("other", 111)

    lake.cut_at(*call)
    lake.sql("INSERT INTO t VALUES (1, 1000)")
    assert any("waiting for the storage" in line for line in job.stderr)
    job.terminate()
    assert job.wait(60) == 0


def test_pythons_changes_go_on(lake):
    lake.sql("INSERT INTO t VALUES (1, 1)")
    script = """if True:
        import sys, paimon_lake
        options = {"s3.endpoint": sys.argv[2], "s3.retry.limit": "0"}
        for batch in paimon_lake.Catalog(sys.argv[1], options).table("t").changes(follow=True):
            print(*batch["n"].to_pylist(), flush=True)"""
    endpoint = f"http://127.0.0.1:{lake.relay.server_address[1]}"
    job = subprocess.Popen(
        [sys.executable, "-c", script, lake.warehouse.partition("=")[2], endpoint],
        env=lake.paimon.environment | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    lake.jobs.append(job)
    assert job.stdout.readline() == "1\n"
    lake.cut_at("GET", "/changelog-")
    lake.sql("INSERT INTO t VALUES (1, 2)")
    lake.mend_after_warning(job)
    assert job.stdout.readline() == "2\n"


def test_a_watching_refresh_goes_on(lake):
    lake.sql(
        "INSERT INTO t VALUES (1, 1);"
        "CREATE MATERIALIZED TABLE m FRESHNESS = INTERVAL '1' SECOND AS SELECT n FROM t"
    )
    job = lake.start("refresh", "m", "--watch")
    job.stdout.readline()
    lake.cut_at("PUT", "/m/")
    lake.sql("INSERT INTO t VALUES (1, 1)")
    lake.mend_after_warning(job, "was not refreshed")
    lake.wait_for_sum("m", 2)


def test_a_watching_compaction_goes_on(lake):
    lake.sql("ALTER TABLE t SET ('write-only' = 'true');" + "INSERT INTO t VALUES (1, 1);" * 6)
    lake.cut_at("PUT", "/data-")
    job = lake.start("compact", "--table=t", "--watch")
    lake.mend_after_warning(job, "trying again")
    wait_for(lambda: lake.sql("SELECT COUNT(*) FROM t$files") == [(1,)])
    assert lake.sql("SELECT n FROM t") == [(6,)]
