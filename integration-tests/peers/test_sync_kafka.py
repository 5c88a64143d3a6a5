"""`paimon sync kafka://`, against two real brokers."""

import itertools
import json
import socket
import struct
import threading
from contextlib import suppress

import pytest
from change_events import canal, event
from kafka_cluster import MODULES, Kafka, record
from servers import SECRET
from syncing import Sync

NUMBERS = itertools.count()
SUMS = ["--table_conf=merge-engine=aggregation", "--table_conf=fields.n.aggregate-function=sum"]


@pytest.fixture
def kafka(running):
    return running("kafka", Kafka)


@pytest.fixture
def topic():
    return f"topic{next(NUMBERS)}"


@pytest.fixture
def job(kafka, topic, tmp_path):
    return Sync(f"kafka://{kafka.address}/{topic}", tmp_path, "--format=debezium-json")


def insert(topic, key, table="t", partition=None, time=None, **values):
    value = event("c", {"id": key} | values, db="shop", table=table)
    return record(topic, value, {"id": key}, partition, time)


def conf(**settings):
    return [f"--kafka_conf={key.replace('_', '.')}={value}" for key, value in settings.items()]


def ids(job, table="t"):
    return sorted(key for (key,) in job.rows(table, "id"))


def test_many_tables_in_one_topic_with_every_compression(kafka, topic, job):
    kafka.create(topic, [1, 2])
    for key, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        rows = [insert(topic, key, table, text=codec * 20_000) for table in ["a", "b"]]
        kafka.produce(*rows, settings={"compression.type": codec})
    gone = event("d", None, {"id": 0}, db="shop", table="a")
    heartbeat, ddl = {"ts_ms": 1}, {"source": {}, "ddl": "DROP TABLE x", "tableChanges": []}
    kafka.produce(*[record(topic, value, {"id": 0}) for value in [gone, None, heartbeat, ddl]])
    job.once()
    assert (ids(job, "a"), ids(job, "b")) == ([1, 2, 3, 4], [0, 1, 2, 3, 4])
    assert job.rows("b", "text")[0] == ("gzip" * 20_000,)
    before = job.snapshots("a"), job.snapshots("b")
    job.once()
    assert (job.snapshots("a"), job.snapshots("b")) == before


def test_aborted_and_open_transactions_are_not_applied(kafka, topic, job):
    kafka.create(topic)
    kafka.produce(insert(topic, 1), name="one", steps="begin abort")
    kafka.produce(insert(topic, 2), name="other", steps="begin")
    kafka.produce(insert(topic, 3), name="one", steps="begin commit")
    kafka.produce(insert(topic, 4))
    kafka.produce(insert(topic, 5), name="other", steps="abort")
    kafka.produce(insert(topic, 6), name="one", steps="begin abort")
    kafka.produce(insert(topic, 7), name="other", steps="begin")
    with job:
        job.wait_for(lambda: ids(job) == [3, 4])
    job.once()
    kafka.produce(name="other", steps="commit")
    with job:
        job.wait_for(lambda: ids(job) == [3, 4, 7])


def test_removed_records_are_never_passed_over(kafka, topic, job):
    kafka.create(topic)
    kafka.produce(insert(topic, 0, "idle"), insert(topic, 1))
    job.once()
    kafka.produce(insert(topic, 2), insert(topic, 3, "idle") | {"value": None})
    job.once()
    kafka.ask("expire", name=topic, offset=4)
    job.once()
    kafka.produce(insert(topic, 4), insert(topic, 5))
    kafka.ask("expire", name=topic, offset=5)
    error = job.refusal(*conf(auto_offset_reset="earliest"))
    assert f"offsets 4 to 4 of topic {topic}" in error
    flag = error.split()[-2:]
    assert "going on although" in job.once(*flag)
    assert ids(job) == [1, 2, 5]
    kafka.produce(insert(topic, 6))
    kafka.ask("expire", name=topic, offset=7)
    assert "offsets 6 to 6" in job.refusal(*flag)


def test_a_topic_that_is_made_anew_is_noticed(kafka, topic, job):
    kafka.create(topic)
    kafka.produce(insert(topic, 1), insert(topic, 2))
    with job:
        job.wait_for(lambda: ids(job) == [1, 2])
        kafka.ask("delete", name=topic)
        kafka.create(topic)
        kafka.produce(*[insert(topic, key) for key in [3, 4, 5]])
        assert job.process.wait(120) == 1
    assert "made anew" in job.said
    job.once(*job.said.split()[-2:])
    kafka.produce(insert(topic, 6))
    job.once()
    assert ids(job) == [1, 2, 3, 4, 5, 6]


def test_new_topics_and_partitions_are_found_and_a_moved_key_keeps_its_order(kafka, topic, job):
    job.url += r"\..*"
    kafka.create(f"{topic}.a", [1, 2])
    kafka.produce(*[insert(f"{topic}.a", 1, partition=n % 2, time=n, v=n) for n in range(1, 5)])
    with job.start("--kafka_conf=scan.topic-partition-discovery.interval=200ms"):
        job.wait_for(lambda: job.rows("t") == [(1, 4)])
        kafka.ask("grow", name=f"{topic}.a", count=3)
        kafka.create(f"{topic}.b")
        kafka.produce(insert(f"{topic}.a", 1, partition=2, v=5), insert(f"{topic}.b", 7, "u"))
        job.wait_for(lambda: job.rows("t") == [(1, 5)] and ids(job, "u") == [7])
        assert job.stop() == 0


def test_each_event_counts_once_after_kills_a_second_copy_and_a_broker_restart(kafka, topic, job):
    kafka.create(topic, [1, 2, 2])
    job.flags += SUMS
    rival, rounds = Sync(job.url, job.catalog[1], *job.flags), 6

    def total():
        return sum(n for table in "ab" for (n,) in job.rows(table, "n"))

    for turn in range(rounds):
        job.start("--commit-interval", "1ms")
        if turn == 2:
            rival.start("--commit-interval", "1ms")
        for _ in range(5):
            kafka.produce(*[insert(topic, key % 7, "ab"[key % 2], n=1) for key in range(40)])
        if turn == 4:
            kafka.ask("stop", name=2)
            job.wait_for(lambda: "waiting" in job.output())
            kafka.start(2)
            kafka.produce(insert(topic, 9, "a", partition=1, n=0))
            job.wait_for(lambda: 9 in ids(job, "a"))
        job.kill()
        rival.kill()
    job.once()
    assert total() == rounds * 200


def test_a_bad_value_stops_only_its_table_and_nothing_is_lost(kafka, topic, job, tmp_path):
    kafka.create(topic)
    kafka.produce(insert(topic, 1, n=1), insert(topic, 1, "u"))
    job.once()
    kafka.produce(insert(topic, 2, n=2), insert(topic, 3, n="many"), insert(topic, 4, n=4))
    kafka.produce(insert(topic, 2, "u"))
    for _ in range(2):
        error = job.refusal()
        assert all(part in error for part in ["shop.t is stopped", "offset 3", "column `n`"])
        assert (ids(job), ids(job, "u")) == ([1], [1, 2])
    kafka.produce(record(topic, b"no event"))
    assert "offset 6" in job.refusal()
    job.once(f"--rejects={tmp_path / 'bad.jsonl'}")
    assert ids(job) == [1, 2, 4]
    rejects = map(json.loads, (tmp_path / "bad.jsonl").read_text().splitlines())
    assert sorted((it["topic"], it["offset"]) for it in rejects) == [(topic, 3), (topic, 6)]


def test_a_table_that_is_taken_later_or_dropped_gets_the_earlier_events(kafka, topic, job):
    kafka.create(topic)
    job.flags += SUMS
    kafka.produce(insert(topic, 1, n=1), insert(topic, 1, "u", n=1))
    job.once("--including_tables=t")
    kafka.produce(insert(topic, 1, n=10), insert(topic, 1, "u", n=10))
    job.once()
    assert job.rows("t") == job.rows("u") == [(1, 11)]
    job.sql("DROP TABLE shop.u")
    job.once()
    assert job.rows("t") == job.rows("u") == [(1, 11)]


def test_a_wider_key_at_the_source_stops_its_table(kafka, topic, job):
    kafka.create(topic)
    kafka.produce(insert(topic, 1, n=1))
    job.once()
    kafka.produce(insert(topic, 2, n=1), insert(topic, 1, n=2) | {"key": '{"id": 1, "n": 2}'})
    assert "the source's is (id,n)" in job.refusal()
    assert job.rows("t") == [(1, 1)]
    job.once("--primary_keys=id")
    assert job.rows("t") == [(1, 2), (2, 1)]


def test_debeziums_transaction_is_committed_once_its_mark_and_all_its_events_have_come(kafka, topic, job):
    def part(table, key, number):
        row = insert(f"{topic}.shop.{table}", key, table)
        return row | {"value": json.dumps(json.loads(row["value"]) | {"transaction": {"id": f"{number}:{key}"}})}

    def mark(status, number, **counts):
        tables = [{"data_collection": f"shop.{name}", "event_count": n} for name, n in counts.items()]
        return record(f"{topic}.transaction", {"status": status, "id": f"{number}:0", "data_collections": tables})

    for name in ["shop.a", "shop.b", "transaction"]:
        kafka.create(f"{topic}.{name}")
    job.url += f".shop.a,{topic}.shop.b"
    kafka.produce(mark("BEGIN", 1), part("a", 1, 1), part("b", 1, 1), mark("END", 1, a=1, b=1, unread=5))
    kafka.produce(mark("BEGIN", 2), part("a", 2, 2), part("b", 2, 2), mark("END", 2, a=1, b=2))
    with job:
        job.wait_for(lambda: ids(job, "a") == ids(job, "b") == [1])
        assert job.stop() == 0
    assert ids(job, "a") == [1]
    kafka.produce(part("b", 3, 2))
    job.once()
    assert (ids(job, "a"), ids(job, "b")) == ([1, 2], [1, 2, 3])


def test_a_shard_cannot_join_a_table_that_has_passed_its_events(kafka, topic, job):
    kafka.create(topic)
    kafka.produce(insert(topic, 1, "t1"), insert(topic, 2, "t2"), insert(topic, 3, "t1"))
    job.once("--table=t", "--including_tables=t1")
    for _ in range(2):
        assert "shop.t2 would join" in job.refusal("--table=t")
    job.sql("DROP TABLE shop.t")
    job.once("--table=t")
    assert ids(job) == [1, 2, 3]


def test_a_tombstone_deletes_once_compaction_has_removed_its_delete(kafka, topic, job):
    topic += ".shop.t"
    job.url += ".shop.t"
    kafka.create(topic, cleanup_policy="compact", segment_ms=1, min_cleanable_dirty_ratio=0)
    kafka.produce(insert(topic, 1), insert(topic, 2))
    job.once()
    kafka.produce(record(topic, event("d", None, {"id": 1}, db="shop", table="t", mark="gone"), {"id": 1}))
    kafka.produce(record(topic, None, {"id": 1}))

    def is_compacted():
        kafka.produce(insert(topic, 3))
        with suppress(FileNotFoundError):
            return all(b"gone" not in log.read_bytes() for log in kafka.folder.glob(f"data1/{topic}-0/*.log"))

    job.wait_for(is_compacted)
    job.once()
    assert ids(job) == [2, 3]


def test_canal_with_shards_computed_and_metadata_columns(kafka, topic, job):
    kafka.create(topic)
    types = {"id": "bigint unsigned", "at": "datetime", "day_time": "time(6)"}

    def message(kind, shard, key, at, old=None):
        row = {"id": key, "at": f"{at} 10:00:00", "day_time": "10:00:00.000001"}
        return record(topic, canal(kind, row, old, database=shard, table="t", mysqlType=types, es=1000))

    kafka.produce(
        message("INSERT", "eu", 1, "2026-01-01"),
        message("INSERT", "us", 2, "2026-01-01"),
        message("UPDATE", "eu", 1, "2027-01-01", {"at": "2026-01-01 10:00:00"}),
    )
    job.flags = [
        *["--format=canal-json", "--table_prefix=ods_", "--computed_column=year=year(at)"],
        *["--primary_keys=id,year", "--partition_keys=year", "--type_mapping=bigint-unsigned-to-bigint"],
        *["--metadata_column=database_name,topic,partition,offset,timestamp_type,op_ts", "--metadata_column_prefix=_"],
    ]
    job.once()
    same = ("10:00:00.000001", topic, 0, "CreateTime", "1970-01-01T00:00:01Z")
    columns = "id, `year`, _database_name, _offset, day_time, _topic, _partition, _timestamp_type, _op_ts"
    assert job.rows("ods_t", columns) == [(1, 2027, "eu", 2, *same), (2, 2026, "us", 1, *same)]


def test_maxwell_commits_whole_transactions(kafka, topic, job):
    def row(kind, key, xid, commit=False, **more):
        value = {"database": "shop", "table": "t", "type": kind, "ts": 1, "xid": xid, "data": {"id": key}}
        name = {"database": "shop", "table": "t", "pk.id": key}
        return record(topic, value | ({"commit": True} if commit else {}) | more, name)

    kafka.create(topic)
    job.flags = ["--format=maxwell-json"]
    kafka.produce(row("insert", 1, 1), row("insert", 2, 1, True), row("update", 3, 2, old={"id": 1}))
    with job:
        job.wait_for(lambda: ids(job) == [1, 2])
        kafka.produce(row("table-alter", 0, 3), row("delete", 2, 2, True))
        job.wait_for(lambda: ids(job) == [3])
    assert len(job.snapshots("t")) == 2


def test_a_large_transaction_that_adds_a_column_is_committed_whole(kafka, topic, job):
    def row(key, commit=False, **values):
        value = {"database": "shop", "table": "t", "type": "insert", "xid": min(key, 1), "commit": commit}
        return record(topic, value | {"data": {"id": key} | values, "primary_key_columns": ["id"]})

    kafka.create(topic)
    job.flags = ["--format=maxwell-json", "--commit-interval", "1ms"]
    large = [row(key, text="x" * 500_000) for key in range(1, 30)]
    kafka.produce(row(0, True, text=""), *large, row(30, True, more=1), settings={"compression.type": "lz4"})
    job.once()
    assert {snapshot["total_record_count"] for snapshot in job.snapshots("t")} <= {0, 1, 31}
    assert job.rows("t", "count(*), sum(more)") == [(31, 1)]


def test_the_first_run_starts_where_flinks_options_say(kafka, topic, job, tmp_path):
    kafka.create(topic)
    kafka.produce(*[insert(topic, key, time=1000 * key) for key in range(4)])
    kafka.ask("commit", group=topic, name=topic, offset=1)
    for first, flags in [
        (1, conf(properties_group_id=topic)),
        (2, [*conf(scan_startup_mode="timestamp"), "--kafka_conf=scan.startup.timestamp-millis=1500"]),
        (3, [*conf(scan_startup_mode="specific-offsets"), "--kafka_conf=scan.startup.specific-offsets=partition:0,offset:3"]),
    ]:
        job.catalog = ["--warehouse", str(tmp_path / str(first))]
        job.once(*flags)
        assert ids(job) == list(range(first, 4))
    kafka.produce(insert(topic, 4))
    job.once(*conf(scan_startup_mode="latest-offset"))
    assert ids(job) == [3, 4]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (conf(properties_fetch_min_bytes=1), "'properties.fetch.min.bytes' is not supported"),
        (conf(properties_isolation_level="read_uncommitted"), "read_committed"),
        (conf(value_format="canal-json"), "both debezium-json and canal-json"),
        (conf(properties_security_protocol="SSL", properties_ssl_truststore_type="JKS"), "keytool"),
        (conf(properties_security_protocol="SASL_SSL", properties_sasl_mechanism="GSSAPI"), "SCRAM"),
        ([], "has no topic"),
    ],
)
def test_what_cannot_work_is_refused_by_name(kafka, topic, job, tmp_path, flags, words):
    assert words in job.refusal(*flags)
    assert topic not in kafka.ask("topics")
    assert not list(tmp_path.glob("*.db/*"))


def login(kafka, mechanism, password=SECRET):
    module = {
        "PLAIN": f'plain.PlainLoginModule required username="app" password="{password}"',
        "OAUTHBEARER": f'oauthbearer.OAuthBearerLoginModule required clientId="app" clientSecret="{password}"',
    }.get(mechanism, f"scram.ScramLoginModule required username='app' password='{password}'")
    issuer = {"sasl_oauthbearer_token_endpoint_url": f"{kafka.web_url}/token"}
    settings = {
        "security_protocol": "SASL_SSL",
        "ssl_truststore_location": kafka.folder / "ca.crt",
        "sasl_mechanism": mechanism,
        "sasl_jaas_config": f"{MODULES}.{module};",
    } | (issuer if mechanism == "OAUTHBEARER" else {})
    return conf(**{f"properties_{key}": value for key, value in settings.items()})


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_logins(kafka, topic, job, mechanism):
    kafka.create(topic)
    kafka.produce(insert(topic, 1))
    job.url = f"kafka://127.0.0.1:{kafka.ports['LOGIN']}/{topic}"
    error = job.refusal(*login(kafka, mechanism, "wrong-word"))
    assert "refused the login" in error or "401" in error
    assert "wrong-word" not in error
    job.once(*login(kafka, mechanism))
    assert ids(job) == [1]


def test_a_missing_right_is_reported_with_its_remedy(kafka, topic, job):
    kafka.create(topic)
    kafka.ask("reserve", name=topic)
    job.url = f"kafka://127.0.0.1:{kafka.ports['LOGIN']}/{topic}"
    job.wait_for(lambda: "kafka-acls.sh --add" in job.run("--once", *login(kafka, "PLAIN")).stderr)


def test_tls_checks_the_broker_and_shows_a_certificate(kafka, topic, job):
    kafka.create(topic)
    kafka.produce(insert(topic, 1))
    job.url = f"kafka://127.0.0.1:{kafka.ports['TLS']}/{topic}"
    assert "security.protocol" in job.refusal()
    job.flags += conf(properties_security_protocol="SSL")
    assert "certificate" in job.refusal()
    job.flags += conf(properties_ssl_truststore_location=kafka.folder / "ca.crt")
    job.refusal()
    job.once(*conf(properties_ssl_keystore_location=kafka.folder / "client.pem"))
    assert ids(job) == [1]


def relay_as_old_broker(listener, port):
    """Tells each client that the broker has the versions of Fetch and Metadata of Kafka 2.1."""

    def copy(source, target, edits):
        with suppress(OSError), source, source.makefile("rb") as frames:
            while head := frames.read(4):
                frame = bytearray(frames.read(int.from_bytes(head, "big")))
                for at in range(10, len(frame), 6) if edits else []:
                    api, _, newest = struct.unpack_from(">hhh", frame, at)
                    struct.pack_into(">h", frame, at + 4, {1: 10, 3: 7}.get(api, newest))
                edits = False
                target.sendall(head + frame)

    with suppress(OSError):
        while client := listener.accept()[0]:
            broker = socket.create_connection(("127.0.0.1", port))
            for ends in [(client, broker, False), (broker, client, True)]:
                threading.Thread(target=copy, args=ends, daemon=True).start()


def test_a_broker_without_topic_ids(kafka, topic, job):
    kafka.create(topic, [1, 1])
    kafka.produce(insert(topic, 1), name="one", steps="begin abort")
    kafka.produce(*[insert(topic, key) for key in range(2, 6)])
    job.url = f"kafka://127.0.0.1:{kafka.ports['relay']}/{topic}"
    with socket.create_server(("127.0.0.1", kafka.ports["relay"])) as listener:
        threading.Thread(target=relay_as_old_broker, args=(listener, kafka.ports["RELAYED"]), daemon=True).start()
        with job:
            job.wait_for(lambda: ids(job) == [2, 3, 4, 5])
        assert f"{topic}@=" in job.snapshots("t")[-1]["commit_user"]
        kafka.ask("delete", name=topic)
        kafka.create(topic, [1, 1])
        kafka.produce(insert(topic, 1))
        assert "ends before" in job.refusal()
