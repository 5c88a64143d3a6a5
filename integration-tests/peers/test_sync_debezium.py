"""Events of real Debezium, through Kafka, with schemas, without, and as Avro."""

import random
import time
from collections import Counter
from decimal import Decimal

import mysql_servers
import postgres_source
import pytest
from conftest import Lake, reference
from kafka_cluster import Kafka
from servers import SECRET, psql
from syncing import IS_FULL, Sync

FORMS = ["json", "bare", "avro"]
ACCOUNTS = 20
# The type, a value, and what a query of the lake prints for it.
TYPES = [
    ("smallint", "-7", -7),
    ("bigint", "9007199254740993", 9007199254740993),
    ("real", "1.1", Decimal("1.1")),
    ("float8", "'NaN'", "NaN"),
    ("numeric(12, 3)", "-123.456", Decimal("-123.456")),
    ("numeric", "1.25", Decimal("1.25")),
    ("boolean", "true", True),
    ("text", "E'\\u00e9\"\\n'", 'é"\n'),
    ("bytea", "'\\x00ff'", "00ff"),
    ("date", "'1969-12-31'", "1969-12-31"),
    ("time", "'12:00:00.000001'", "12:00:00.000001"),
    ("time(3)", "'12:00:00.5'", "12:00:00.500"),
    ("timestamp", "'2026-01-01 00:00:00.123456'", "2026-01-01T00:00:00.123456"),
    ("timestamptz", "'2026-01-01 02:00:00+02'", "2026-01-01T00:00:00Z"),
    ("uuid", "'00000000-0000-0000-0000-000000000001'", "00000000-0000-0000-0000-000000000001"),
    ("jsonb", "'{\"a\": 1}'", '{"a": 1}'),
    ("int[]", "'{1,NULL}'", [1, None]),
]


@pytest.fixture(scope="module")
def source(running, tmp_path_factory):
    kafka, database = running("kafka", Kafka), postgres_source.start(tmp_path_factory.mktemp("source"))
    columns = ", ".join(f"c{n} {kind}" for n, (kind, _, _) in enumerate(TYPES))
    psql(
        database,
        f"""CREATE TABLE typed (id int PRIMARY KEY, {columns});
        INSERT INTO typed VALUES (1, {", ".join(value for _, value, _ in TYPES)});
        CREATE TABLE checking (id int PRIMARY KEY, money int NOT NULL);
        CREATE TABLE savings (LIKE checking INCLUDING ALL);
        CREATE TABLE history (amount int);
        CREATE TABLE notes (id int PRIMARY KEY, n smallint, body text);
        ALTER TABLE notes ALTER body SET STORAGE EXTERNAL""",
    )
    settings = {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.port": database.port,
        "database.user": "paimon",
        "database.dbname": "postgres",
        "plugin.name": "pgoutput",
        "provide.transaction.metadata": "true",
        "skipped.operations": "none",
    }
    kafka.follow("bank", FORMS, settings)
    yield kafka, database
    kafka.ask("unfollow", name="bank")
    database.stop()


def job_of(kafka, form, topics, folder):
    flags = ["--format=debezium-json"]
    if form == "avro":
        registry = [f"schema.registry.url={kafka.web_url}", f"basic.auth.user.info=app:{SECRET}"]
        flags = ["--format=debezium-avro", *(f"--kafka_conf={pair}" for pair in registry)]
    flags.append("--kafka_conf=scan.topic-partition-discovery.interval=300ms")
    return Sync(rf"kafka://{kafka.address}/{form}-bank\.public\.({topics})", folder / form, *flags)


def source_rows(database, query):
    lines = psql(database, query).splitlines()
    return sorted((tuple(int(x) if x else None for x in line.split("|")) for line in lines), key=repr)


@pytest.mark.parametrize("form", ["json", "avro"])
def test_types_arrive_unchanged(source, tmp_path, form):
    job = job_of(source[0], form, "typed", tmp_path)
    with job:
        job.wait_for(lambda: job.rows("typed"))
    assert job.rows("typed") == [(1, *(shown for _, _, shown in TYPES))]


def test_a_registry_that_refuses_is_named(source, tmp_path):
    job = job_of(source[0], "avro", "typed", tmp_path)
    error = job.refusal("--kafka_conf=basic.auth.user.info=app:wrong-word")
    assert "schema registry" in error and "401" in error and "wrong-word" not in error


def test_large_values_changed_keys_new_columns_and_truncation(source, tmp_path):
    kafka, database = source
    jobs = [job_of(kafka, form, "notes", tmp_path) for form in FORMS]
    for change, columns in [
        ("INSERT INTO notes VALUES (99, 0, '')", "id, n"),
        (
            """TRUNCATE notes; INSERT INTO notes SELECT n, 0, repeat('x', 5000 + n) FROM generate_series(1, 9) n;
            UPDATE notes SET n = 1; UPDATE notes SET id = id + 10 WHERE id > 2""",
            "id, n, length(body)",
        ),
        (
            """ALTER TABLE notes ADD more int, ALTER n TYPE int;
            UPDATE notes SET more = id, n = 100000 WHERE id < 15; DELETE FROM notes WHERE id = 1""",
            "id, n, length(body), more",
        ),
    ]:
        psql(database, change)
        expected = source_rows(database, f"SELECT {columns} FROM notes")
        for job in jobs:
            with job:
                job.wait_for(lambda job=job, columns=columns, expected=expected: job.rows("notes", columns) == expected)


@pytest.mark.parametrize(("form", "key"), [("json", "PRIMARY KEY"), ("avro", "")])
def test_older_rows_get_the_default_of_a_new_column(source, tmp_path, form, key):
    kafka, database = source
    table = f"grown_{form}"
    job = job_of(kafka, form, table, tmp_path)
    job.flags.append("--metadata_column=offset,op_ts")
    psql(database, f"CREATE TABLE {table} (id int {key}, old int DEFAULT 1); INSERT INTO {table} VALUES (1)")
    with job:
        job.wait_for(lambda: job.rows(table, "id") == [(1,)])
    origin = job.rows(table, "`offset`, op_ts")
    psql(database, f"INSERT INTO {table} VALUES (2)")
    psql(database, f"ALTER TABLE {table} ADD n numeric(3, 1) DEFAULT 7, ADD at timestamp DEFAULT now()")
    psql(database, f"INSERT INTO {table} VALUES (3, 1, 3, NULL)")
    with job:
        job.wait_for(lambda: job.rows(table, "id, n") == [(1, 7), (2, 7), (3, 3)])
        assert job.rows(table, "id, `at`")[0] == (1, None)
        assert job.rows(table, "id, `offset`, op_ts")[0][1:] == origin[0]
        psql(database, f"ALTER TABLE {table} RENAME old TO renamed; INSERT INTO {table} VALUES (4, 4)")
        expected = [(1, 1, None), (2, 1, None), (3, 1, None), (4, None, 4)]
        job.wait_for(lambda: job.rows(table, "id, `old`, renamed") == expected)
    assert "may be `old` renamed" in job.said


@pytest.mark.parametrize("form", FORMS if IS_FULL else ["json"])
def test_a_banks_total_holds_in_every_round_across_kills(source, running, tmp_path, form):
    kafka, database = source
    draw, tables = random.Random(form), ["checking", "savings"]
    opening = "INSERT INTO {} SELECT n, 100 FROM generate_series(1, {}) n ON CONFLICT DO NOTHING;"
    psql(database, "".join(opening.format(table, ACCOUNTS) for table in tables))

    def transfer():
        amount, (one, other) = draw.randrange(50), draw.choices(tables, k=2)
        last = ACCOUNTS if draw.random() < 0.1 else 1
        keys = [draw.randint(1, ACCOUNTS - last + 1) for _ in range(2)]
        change = "UPDATE {} SET money = money + {} WHERE id BETWEEN {} AND {};"
        both = [change.format(t, n, k, k + last - 1) for t, n, k in zip([one, other], [amount, -amount], keys, strict=True)]
        return f"BEGIN; {''.join(both)} INSERT INTO history VALUES ({amount}); COMMIT;"

    job = job_of(kafka, form, "checking|savings|history", tmp_path)
    job.flags += ["--commit-interval", "20ms", "--table_conf=snapshot.num-retained.min=10000"]
    for _ in range(30 if IS_FULL else 4):
        with job:
            for _ in range(5):
                psql(database, "".join(transfer() for _ in range(20)))
                time.sleep(draw.random() / 5)
    with job:
        for table in [*tables, "history"]:
            expected = source_rows(database, f"SELECT * FROM {table}")
            job.wait_for(lambda table=table, expected=expected: job.rows(table) == expected)
    assert "only a part" not in job.said

    # A kill can leave a round in one table alone; a round that both have is whole.
    rounds = {}
    for table in tables:
        for it in job.snapshots(table):
            if it["commit_kind"] == "APPEND":
                rounds.setdefault((it["commit_user"], it["commit_identifier"]), []).append((table, it["snapshot_id"]))
    shared = [pair for pair in rounds.values() if len(pair) == 2]
    assert shared
    sums = [
        f"SELECT {n} AS round, sum(money) AS money FROM shop.{table} VERSION AS OF {snapshot};"
        for n, pair in enumerate(shared)
        for table, snapshot in pair
    ]
    totals = Counter()
    for row in job.sql("".join(sums)):
        totals[row["round"]] += row["money"] or 0
    assert set(totals.values()) == {2 * ACCOUNTS * 100}

    java = Lake(tmp_path, {"warehouse": job.catalog[1]}, running("java", reference))
    java.db = "shop"
    assert java.java_op("read", "savings") == source_rows(database, "SELECT * FROM savings")


def test_mysql_with_its_messages_about_definitions(running, tmp_path, tmp_path_factory):
    kafka = running("kafka", Kafka)
    database = mysql_servers.mysql(tmp_path_factory.mktemp("mysql"), "--gtid-mode=ON", "--enforce-gtid-consistency")
    columns = "id INT UNSIGNED PRIMARY KEY, took TIME, at DATETIME(6), size ENUM('S', 'L'), price DECIMAL(5, 2)"
    values = "'-100:00:01', '2026-01-01 10:00:00.000001', 'L', 1.5"
    try:
        database.sql(f"CREATE DATABASE shop; CREATE TABLE shop.t ({columns}); INSERT INTO shop.t VALUES (1, {values})")
        settings = {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.port": database.port,
            "database.user": "owner",
            "database.server.id": 77,
            "database.include.list": "shop",
            "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
            "provide.transaction.metadata": "true",
            "heartbeat.interval.ms": 200,
        }
        kafka.follow("my", ["json"], settings)
        job = Sync(f"kafka://{kafka.address}/json-.*my.*", tmp_path, "--format=debezium-json")
        job.flags.append("--kafka_conf=scan.topic-partition-discovery.interval=300ms")
        with job:
            job.wait_for(lambda: job.rows("t", "id") == [(1,)])
            database.sql("ALTER TABLE t ADD n INT DEFAULT 7; INSERT INTO t (id) VALUES (2), (3)", "shop")
            database.sql("BEGIN; UPDATE t SET id = 4 WHERE id = 3; DELETE FROM t WHERE id = 2; COMMIT", "shop")
            first = (1, "-100:00:01", "2026-01-01T10:00:00.000001", "L", Decimal("1.50"), 7)
            job.wait_for(lambda: job.rows("t") == [first, (4, None, None, None, None, 7)])
        assert "only a part" not in job.said
        kafka.ask("unfollow", name="my")
    finally:
        database.stop()
