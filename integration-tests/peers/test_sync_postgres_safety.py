"""`paimon sync` from a real PostgreSQL: kills, outages, logins, and what it does to the source."""

import os
import random
import re
import shutil
import subprocess
import sys
import textwrap
import threading
import time

import paimon_lake
import postgres_source
import pytest
import servers
from command_support import ROOT
from conftest import s3_options
from servers import SECRET
from syncing import COMMAND, IS_FULL

ONE_TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2);"
ACCOUNTS = 50_000 if IS_FULL else 300
BANK = f"""CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL, note text);
    INSERT INTO accounts SELECT n, 100 FROM generate_series(1, {ACCOUNTS}) n;
    CREATE TABLE history (account int, amount int); CREATE TABLE shapes (id int PRIMARY KEY, c0 int);"""


class Workload:
    """Seeded statements: transfers between accounts, and any DML and DDL on `shapes`."""

    def __init__(self, seed):
        self.random, self.columns, self.names, self.table = random.Random(seed), ["c0"], 0, "shapes"

    def transfer(self):
        one, other = self.random.sample(range(1, ACCOUNTS + 1), 2)
        amount, pick = self.random.randint(1, 50), self.random.random()
        large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"
        more = [
            f"UPDATE accounts SET id = -id WHERE abs(id) = {one};",
            f"UPDATE accounts SET note = {large} WHERE abs(id) = {other};",
            f"SAVEPOINT s; DELETE FROM accounts WHERE abs(id) = {one}; ROLLBACK TO s;",
            "UPDATE accounts SET balance = balance + 1; UPDATE accounts SET balance = balance - 1;" * (pick < 0.1),
        ]
        return f"""BEGIN; UPDATE accounts SET balance = balance - {amount} WHERE id IN ({one}, -{one});
            {self.random.choice(more)} INSERT INTO history VALUES ({one}, {amount});
            UPDATE accounts SET balance = balance + {amount} WHERE id IN ({other}, -{other}); COMMIT;"""

    def row(self):
        key, column, value = self.random.randint(1, 30), self.random.choice(self.columns), self.random.randint(0, 99)
        upsert = f"""INSERT INTO {self.table} (id, {column}) VALUES ({key}, '{value}')
            ON CONFLICT (id) DO UPDATE SET {column} = excluded.{column};"""
        return self.random.choice([upsert, upsert, upsert, f"DELETE FROM {self.table} WHERE id = {key};"])

    def definition(self):
        self.names += 1
        old, new, alter = self.random.choice(self.columns), f"c{self.names}", f"ALTER TABLE {self.table}"
        match self.random.randrange(9):
            case 0 | 1:
                self.columns.append(new)
                return f"{alter} ADD {new} {self.random.choice(['int', 'int DEFAULT 7', 'varchar(9)'])};"
            case 2 | 3:
                self.columns[self.columns.index(old)] = new
                return f"{alter} RENAME {old} TO {new};"
            case 4 if len(self.columns) > 1:
                self.columns.remove(old)
                return f"{alter} DROP {old};"
            case 5:
                kind = self.random.choice(["bigint", "text"])
                return f"{alter} ALTER {old} DROP DEFAULT, ALTER {old} TYPE {kind} USING {old}::{kind};"
            case 6:
                self.table = f"shapes{self.names}"
                return f"{alter} RENAME TO {self.table};"
            case 7:
                return f"DELETE FROM history WHERE amount = {self.random.randint(1, 50)};"
        return f"TRUNCATE {self.table};"

    def script(self):
        steps = self.random.choices([self.transfer, self.row, self.definition], [5, 6, 1], k=15)
        is_one = self.random.random() < 0.3
        statements = "\n".join(step() for step in steps if not (is_one and step == self.transfer))
        return f"BEGIN; {statements} COMMIT;" if is_one else statements


@pytest.mark.parametrize("seed", range(8 if IS_FULL else 1))
def test_kills_and_restarts_lose_and_double_nothing(shop, seed):
    shop.run(BANK)
    work, job, rounds = Workload(seed), shop.job(), 60 if IS_FULL else 14
    job.start()
    for step in range(rounds):
        shop.run(work.script())
        time.sleep(work.random.random() * 0.4)
        if step in (rounds // 3, rounds * 2 // 3):
            job.wait_for(lambda: not shop.differences(job, "accounts"))
            shop.run(work.script())
            postgres_source.restart(shop.server, crashes=step > rounds // 2)
        elif work.random.random() < 0.4:
            assert job.process.poll() is None, job.output()
            job.kill()
            job.start()
    shop.run(work.transfer())
    job.wait_for(lambda: not shop.differences(job, "accounts", "history", work.table))
    assert "is stopped" not in job.output()
    total = "SELECT COUNT(*) AS n, SUM(balance) AS total FROM shop.accounts VERSION AS OF {}"
    totals = job.sql(" UNION ALL ".join(total.format(row["snapshot_id"]) for row in job.snapshots("accounts")))
    assert len(totals) > 2 and all(row == {"n": ACCOUNTS, "total": ACCOUNTS * 100} for row in totals)


def test_a_killed_copy_does_not_start_finished_tables_again(shop):
    shop.run(ONE_TABLE + "CREATE TABLE slow AS SELECT generate_series(1, 200000) AS n")
    job = shop.job().start()
    while not (shop.warehouse / "shop.db/t/snapshot/snapshot-1").exists():
        assert job.process.poll() is None, job.output()
        time.sleep(0.002)
    job.kill()
    shop.run("UPDATE t SET v = 5; INSERT INTO slow VALUES (0)")
    assert "copied 200001 rows, applied 2 changes" in job.once()
    assert shop.differences(job, "t") == []
    assert job.rows("slow", "COUNT(*), SUM(n)") == [(200_001, 200_001 * 100_000)]


def test_an_outage_of_the_storage_is_waited_out(shop, running):
    shop.run(ONE_TABLE)
    store, job = running("minio"), shop.job()
    options = s3_options(f"http://127.0.0.1:{store.port}") | {"warehouse": f"s3://lake/{shop.name}"}
    job.catalog = [f"--catalog_conf={key}={value}" for key, value in options.items()]
    with job:
        job.wait_for(lambda: job.rows("t"))
        store.stop()
        try:
            end = shop.run("UPDATE t SET v = 7; SELECT pg_current_wal_lsn()")
            job.wait_for(lambda: "waiting" in job.output())
            assert shop.slot(f"confirmed_flush_lsn < '{end}'") == "t"
        finally:
            store.start(says="API:")
        job.wait_for(lambda: job.rows("t") == [(1, 7), (2, 7)])


def test_no_statement_fails_at_the_source_and_all_is_removed(shop):
    shop.run(
        ONE_TABLE
        + """CREATE TABLE loose AS TABLE t; CREATE UNLOGGED TABLE scratch AS TABLE t; CREATE TABLE other (n int);
        CREATE TABLE whole AS TABLE t; ALTER TABLE whole REPLICA IDENTITY FULL"""
    )
    job, tables = shop.job("--excluding_tables", "other"), ["t", "loose", "scratch", "whole"]
    assert "loose has no replica identity" in job.once()
    shop.run("INSERT INTO loose VALUES (3, 3); INSERT INTO whole VALUES (3, 3)")
    assert "copied 0 rows, applied 2 changes" in job.once()
    shop.run("ALTER TABLE t DROP CONSTRAINT t_pkey;" + "".join(f"UPDATE {t} SET v = 9 WHERE id = 1;" for t in tables))
    job.once()
    assert shop.differences(job, *tables) == []

    job.once()
    snapshots = [job.snapshots(table) for table in tables]
    end = shop.run("INSERT INTO other SELECT generate_series(1, 1000); SELECT pg_current_wal_lsn()")
    job.once()
    assert shop.slot(f"confirmed_flush_lsn >= '{end}'") == "t"
    assert "copied 0 rows" in job.once() and [job.snapshots(table) for table in tables] == snapshots

    assert "Removed the slot paimon_" in job.run("--remove").stdout
    left = """SELECT pubname FROM pg_publication UNION SELECT evtname FROM pg_event_trigger
        UNION SELECT nspname FROM pg_namespace WHERE nspname LIKE 'paimon%'"""
    assert (shop.slot(), shop.run(left)) == ("", "")


def test_changes_that_the_slot_no_longer_has_are_copied(shop, tmp_path):
    shop.run(ONE_TABLE)
    job = shop.job()
    job.once()
    slot = shop.slot()
    shutil.copytree(shop.warehouse, tmp_path / "backup")
    shop.run("UPDATE t SET v = v + 1")
    job.once()
    shutil.rmtree(shop.warehouse)
    shutil.move(tmp_path / "backup", shop.warehouse)
    for harm, warning in [
        ("SELECT 'the lake is from a backup'", "is further on than the lake"),
        (f"SELECT pg_replication_slot_advance('{slot}', pg_current_wal_lsn())", "is further on than the lake"),
        (f"SELECT pg_drop_replication_slot('{slot}')", "is gone"),
        (f"DROP PUBLICATION {slot}", "has lost its publications"),
    ]:
        shop.run(f"UPDATE t SET v = v + 1 WHERE id = 1; {harm}")
        assert f"the slot {slot} {warning}, so every table is copied again" in job.once()
        assert shop.differences(job, "t") == []


def test_a_second_copy_is_refused(shop):
    shop.run(ONE_TABLE)
    job = shop.job()
    with job:
        job.wait_for(lambda: job.rows("t"))
        assert "another copy of this job is running" in shop.job().refusal()
        shop.run("DELETE FROM t WHERE id = 1")
        job.wait_for(lambda: job.rows("t") == [(2, 2)])


def test_what_is_missing_is_said_before_anything_is_written(shop):
    user = f"{shop.name}_user"
    shop.run(
        f"""CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY); INSERT INTO s.t VALUES (1);
        ALTER TABLE s.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE USER {user} PASSWORD '{SECRET}'"""
    )
    job = shop.job(user=user)
    statements = job.refusal().split("run:\n")[1]
    assert shop.slot() == "" and not shop.warehouse.exists()
    shop.run(statements)
    assert "no table can be followed" in job.refusal("--table_conf", "bucket=-7")
    assert shop.slot() == ""
    job.once()
    assert job.rows("s_t") == [(1,)]


def test_passwords_and_tls_work_as_in_psql(shop, tmp_path):
    shop.run(ONE_TABLE)
    job = shop.job()
    job.environment["PGPASSWORD"] = "not-the-password"
    said = job.refusal()
    assert "password authentication failed" in said and "not-the" not in said
    del job.environment["PGPASSWORD"]
    assert "needs a password" in job.refusal()
    (tmp_path / ".pgpass").write_text(f"elsewhere:*:*:*:no\n127.0.0.1:*:*:paimon:{SECRET}\n")
    assert "no TLS" in job.refusal("--postgres_conf", "sslmode=require")

    for name in ["server", "stranger"]:
        subprocess.run(
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN={name} "
            f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt".split(),
            cwd=shop.server.folder / "data", capture_output=True, check=True,
        )
    shop.run("ALTER SYSTEM SET ssl = on; SELECT pg_reload_conf()")
    trusting = f"?sslmode=verify-full&channel_binding=require&sslrootcert={shop.server.folder}/data/"
    job.wait_for(lambda: shop.run("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == "t")
    job.url = shop.url() + trusting + "stranger.crt"
    assert "invalid peer certificate" in job.refusal()
    job.url = shop.url() + trusting + "server.crt"
    job.once()
    (tmp_path / ".pgpass").unlink()
    job.url = job.url.replace("paimon@", f"paimon:{SECRET.replace('%', '%25')}@")
    shop.run("UPDATE t SET v = 0")
    job.once()
    assert shop.differences(job, "t") == []


def test_python_has_the_same_call(shop):
    shop.run(ONE_TABLE)
    where = shop.url(), shop.warehouse
    options = {"database": "shop", "source_conf": {"password": SECRET}, "table_prefix": "ods_"}
    assert paimon_lake.sync(*where, once=True, **options).copied_rows == 2
    shop.run("INSERT INTO t VALUES (3, 3)")
    stop = threading.Event()
    end = paimon_lake.sync(
        *where, commit_interval="50ms", stop=stop, progress=lambda now: now.changes and stop.set(), **options
    )
    assert (end.tables, end.changes, shop.job().rows("ods_t")) == (1, 1, [(1, 1), (2, 2), (3, 3)])
    with pytest.raises(ZeroDivisionError):
        paimon_lake.sync(*where, progress=lambda _: 1 / 0, **options)
    paimon_lake.sync(*where, remove=True, **options)
    assert shop.slot() == ""


def test_the_manual_leads_from_an_empty_server_to_duckdb(tmp_path):
    page = (ROOT / "docs/sync.md").read_text().replace("@localhost", "@127.0.0.1")
    restart, *steps, remove = map(textwrap.dedent, re.findall(r"^   ```sh\n(.*?)^   ```", page, re.DOTALL | re.MULTILINE))
    call = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[0]
    server = servers.postgres(tmp_path)
    folders = [os.path.dirname(COMMAND), os.path.dirname(sys.executable), postgres_source.PROGRAMS, os.environ["PATH"]]
    login = {"PGHOST": "127.0.0.1", "PGPORT": str(server.port), "PGUSER": "paimon", "PGDATABASE": "postgres"}
    environment = os.environ | login | {"PGPASSWORD": SECRET, "PATH": os.pathsep.join(map(str, folders))}

    def shell(script):
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    try:
        assert "ALTER SYSTEM SET wal_level = logical;" in postgres_source.Database(server, tmp_path).job().refusal()
        shell(restart.replace("pg_ctl restart", ""))
        postgres_source.restart(server, crashes=False)
        printed = shell("".join([*steps, f"python - <<'END'\n{call}END\n", remove]))
    finally:
        server.process.terminate()
        server.process.wait()
    shown = re.findall(r"^# (.*)", "".join(steps), re.MULTILINE)
    assert len(shown) == 3 and set(shown) <= set(printed), printed
    assert printed[-2] == "1 0 0" and printed[-1].startswith("Removed the slot")
