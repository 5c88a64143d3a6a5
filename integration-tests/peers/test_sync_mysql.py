"""`paimon sync` from real MySQL and MariaDB servers."""

import itertools
import os
import random
import re
import subprocess
import time
from contextlib import contextmanager

import mysql_servers
import pytest
from mysql_model import History, differences, lake_table
from servers import SECRET
from syncing import IS_FULL, Sync

RELEASE = os.environ.get("PAIMON_TEST_MYSQL", "mysql")
SMALL = ["--performance-schema=OFF", "--default-time-zone=+05:30"]
SERVERS = {
    "mysql": lambda folder: mysql_servers.mysql(folder, *SMALL, release=RELEASE),
    "gtids": lambda folder, *more: mysql_servers.mysql(
        folder, *SMALL, *more, "--gtid-mode=ON", "--enforce-gtid-consistency", "--binlog-transaction-compression",
        release=RELEASE,
    ),
    "mariadb": lambda folder, *more: mysql_servers.mariadb(
        folder, *SMALL, *more, "--log-bin=log", "--binlog-format=ROW", "--log-bin-compress", "--log-bin-compress-min-len=900"
    ),
}
NUMBERS = itertools.count()
everywhere = pytest.mark.parametrize("shop", SERVERS, indirect=True)
in_both = pytest.mark.parametrize("shop", ["mysql", "mariadb"], indirect=True)


class Shop:
    """A database of its own, and the job that follows it."""

    def __init__(self, kind, server, folder):
        self.kind, self.server, self.folder = kind, server, folder
        self.name, self.warehouse = f"shop{next(NUMBERS)}", folder / "lake"
        server.sql(f"CREATE DATABASE {self.name} CHARSET utf8mb4")
        self.sync = self.job(server.url(self.name))

    def job(self, url, *flags):
        sync = Sync(url, self.warehouse, *flags, database=self.name)
        sync.environment |= {"MYSQL_PWD": SECRET, "HOME": str(self.folder)}
        return sync

    def sql(self, script):
        return self.server.sql(script, self.name)

    def table(self, name):
        return lake_table(self.warehouse, f"{self.name}.{name}")

    def catch_up(self, script=""):
        """Checks the lake against the source, and gives the number of rows that were copied."""
        self.sql(script)
        said = self.sync.once()
        assert differences(self.server, self.name, self.warehouse) == [], said
        return int(re.search(r"copied ([\d,]+) row", said)[1].replace(",", ""))

    @contextmanager
    def running(self, script, clients=1):
        """Clients that run the script until the block ends, or the server does."""
        command = [*self.server.command(self.name), "--execute", script]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.server.sql("CREATE DATABASE IF NOT EXISTS control; CREATE TABLE IF NOT EXISTS control.go (n INT PRIMARY KEY)")
        self.server.sql("REPLACE INTO control.go VALUES (1)")
        started = [subprocess.Popen(command, env=self.server.environment, **quiet) for _ in range(clients)]
        try:
            yield
        finally:
            self.server.sql("DELETE FROM control.go")
            for client in started:
                client.wait(60)


@pytest.fixture
def shop(request, running, tmp_path):
    kind = getattr(request, "param", "mysql")
    shop = Shop(kind, running(f"sync-{kind}", SERVERS[kind]), tmp_path)
    yield shop
    shop.sync.kill()


BANK = """
CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL);
CREATE TABLE transfers (source INT, amount INT);
SET SESSION {recursion} = 1000000;
INSERT INTO accounts WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {size} - 1) SELECT i, 100 FROM n;
DELIMITER //
CREATE PROCEDURE trade(pause DOUBLE) WHILE EXISTS (SELECT * FROM control.go) DO
  SET @a = FLOOR(RAND() * ({size} - 1)), @amount = FLOOR(RAND() * 50);
  SET @b = @a + 1 + FLOOR(RAND() * ({size} - 1 - @a));
  START TRANSACTION;
  UPDATE accounts SET balance = balance - @amount WHERE id = @a;
  UPDATE accounts SET balance = balance + @amount WHERE id = @b;
  INSERT INTO transfers VALUES (@a, @amount);
  COMMIT;
  DO SLEEP(pause);
END WHILE //
"""


def open_bank(shop, size):
    recursion = "max_recursive_iterations" if shop.kind == "mariadb" else "cte_max_recursion_depth"
    shop.sql(BANK.format(size=size, recursion=recursion))


def audit(shop, size):
    accounts = shop.table("accounts")
    snapshots = [it["snapshot_id"] for it in accounts.history() if it["commit_kind"] != "COMPACT"]
    assert snapshots
    for snapshot in snapshots:
        balances = accounts.at(snapshot=snapshot).to_arrow("balance")["balance"].to_pylist()
        assert (len(balances), sum(balances)) == (size, 100 * size), f"in snapshot {snapshot}"


@everywhere
@pytest.mark.parametrize("seed", range(6 if IS_FULL else 1))
def test_the_lake_equals_the_source_after_a_random_history_with_kills_and_restarts(shop, seed):
    seed += 100 * list(SERVERS).index(shop.kind)
    history, chance = History(seed, shop.kind == "mariadb"), random.Random(seed)
    open_bank(shop, 50)
    shop.sql(history.every_type())
    for life in range(3 if IS_FULL else 2):
        with shop.running("CALL trade(0.02)"):
            for _ in range(4 if IS_FULL else 2):
                shop.sync.kill()
                shop.sql(history.statements(8))
                shop.sync.start()
                shop.sql(history.statements(12))
                time.sleep(chance.uniform(0, 2 if IS_FULL else 0.8))
                assert shop.sync.process.poll() is None, shop.sync.output()
            if life % 2 == 0:
                shop.sync.wait_for(lambda: shop.sync.rows("transfers"))
                shop.server.stop()
                shop.server.start()
                shop.sql("INSERT INTO transfers VALUES (-1, 0)")
                count = len(shop.sql("SELECT * FROM transfers"))
                shop.sync.wait_for(lambda count=count: len(shop.sync.rows("transfers")) == count)
    shop.sync.kill()
    shop.catch_up()
    audit(shop, 50)
    assert "stopped" not in shop.sync.output() and "lost" not in shop.sync.output()


@in_both
def test_every_type_reads_the_same_from_a_copy_and_from_the_log(shop):
    history = History(1, shop.kind == "mariadb")
    assert shop.catch_up(history.every_type() + "".join(history.insert(it, 12) for it in history.tables)) > 30
    assert shop.catch_up("".join(history.insert(it, 200 if IS_FULL else 30) for it in history.tables)) == 0


@everywhere
def test_a_copy_beside_writers_that_never_pause_is_exact(shop):
    size = 250_000 if IS_FULL else 20
    open_bank(shop, size)
    with shop.running("CALL trade(0)", clients=4):
        while not shop.sql("SELECT 1 FROM transfers LIMIT 1"):
            pass
        shop.sync.once()
    assert shop.catch_up() == 0
    audit(shop, size)


def test_types_are_those_of_java(shop):
    types = {
        "TINYINT(1)": "BOOLEAN", "TINYINT": "TINYINT", "TINYINT UNSIGNED": "SMALLINT", "MEDIUMINT": "INT",
        "MEDIUMINT UNSIGNED": "BIGINT", "BIGINT UNSIGNED": "DECIMAL(20, 0)", "BIT(1)": "BOOLEAN", "BIT(9)": "BINARY(2)",
        "YEAR": "INT", "DECIMAL(39, 2)": "STRING", "CHAR(4)": "CHAR(4)", "VARCHAR(5)": "VARCHAR(5)",
        "BINARY(3)": "VARBINARY(3)", "LONGTEXT": "STRING", "BLOB": "BYTES", "SET('a')": "ARRAY<STRING>",
        "DATETIME(2)": "TIMESTAMP(2)",
        # Java's would change these values.
        "TIME(3)": "TIME(3)", "TIME(6)": "STRING", "TIMESTAMP(6)": "TIMESTAMP(6) WITH LOCAL TIME ZONE",
    }
    shop.catch_up(f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(f'c{n} {kind}' for n, kind in enumerate(types))})")
    described = [list(row.values())[1] for row in shop.sync.sql(f"DESCRIBE {shop.name}.t")]
    assert described[1:] == list(types.values())


@in_both
def test_changes_that_keep_values_are_followed_without_a_copy(shop):
    shop.catch_up("""
        CREATE TABLE t (id INT PRIMARY KEY, a SMALLINT, b VARCHAR(3), c ENUM('x', 'y'), d INT, e INT AS (id + 1));
        INSERT INTO t (id, a, b, c, d) VALUES (1, 1, 'one', 'y', 1), (2, 2, 'two', 'x', 2);
        CREATE TABLE emptied (n INT); INSERT INTO emptied VALUES (1);
        CREATE TABLE gone (id INT NOT NULL UNIQUE, n INT); INSERT INTO gone VALUES (1, 1)""")
    copied = shop.catch_up("""
        ALTER TABLE t ADD first TEXT FIRST, MODIFY a BIGINT, CHANGE b name VARCHAR(30) COMMENT 'a, b', DROP d, ADD INDEX (a);
        INSERT INTO t (first, id, a, name, c) VALUES ('f', 3, 9999999999, 'a longer one', 'x');
        SET sql_mode = 'ANSI_QUOTES';
        ALTER TABLE "t" /*!50000 MODIFY c ENUM('new', 'x', 'y') */, ADD "d" DATE; -- the old values must not return
        SET NAMES latin1; ALTER TABLE t ADD `é` INT; SET NAMES utf8mb4;
        UPDATE t SET c = 'new', id = 4 WHERE id = 1;
        RENAME TABLE t TO u; DELETE FROM u WHERE id = 2;
        TRUNCATE emptied; INSERT INTO emptied VALUES (2), (2);
        UPDATE gone SET n = 2; DROP TABLE gone""")
    assert copied == 0
    assert sorted(path.name for path in (shop.warehouse / f"{shop.name}.db").iterdir()) == ["emptied", "gone", "u"]
    assert shop.sync.rows("gone") == [(1, 2)]


@in_both
def test_what_the_log_does_not_show_copies_only_that_table_again(shop):
    shop.catch_up("""
        CREATE TABLE a (id INT PRIMARY KEY, n INT, label ENUM('😀', 'a 😎', 'plain')); INSERT INTO a VALUES (1, 0, 1), (2, 0, 1), (3, 0, 3);
        CREATE TABLE b (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE);
        CREATE TABLE c (id INT PRIMARY KEY, b INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE SET NULL);
        INSERT INTO b VALUES (1, 1), (2, 2); INSERT INTO c VALUES (1, 1), (2, 2), (3, 2), (4, 2);
        CREATE TABLE plain (n INT) ENGINE MyISAM; INSERT INTO plain VALUES (1), (1), (2), (3), (4), (5), (6), (7);
        CREATE TABLE parts (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (5), PARTITION q VALUES LESS THAN (9));
        INSERT INTO parts VALUES (1), (7)""")
    for script, copied in [
        ("UPDATE a SET n = 1; INSERT INTO plain VALUES (1)", 0),
        ("UPDATE a SET id = 5 WHERE id = 2", 2),
        ("DELETE FROM a WHERE id = 1", 1 + 4),
        ("ALTER TABLE c ADD seven INT NOT NULL DEFAULT 7; ALTER TABLE parts DROP PARTITION p", 4 + 1),
        ("SET binlog_row_image = MINIMAL; UPDATE c SET seven = 8; DELETE FROM plain WHERE n = 1 LIMIT 1", 4 + 8),
        ("UPDATE a SET label = 2 WHERE id = 3", 2),
        ("SET binlog_format = STATEMENT; UPDATE c SET seven = 9", 2 + 1 + 4 + 8 + 1),
    ]:
        assert shop.catch_up(script) == copied, script


@pytest.mark.parametrize("shop", ["mariadb"], indirect=True)
def test_statements_with_hidden_effects_are_not_taken_for_harmless(shop):
    shop.catch_up("""
        CREATE TABLE listed (id INT PRIMARY KEY) PARTITION BY LIST (id) (PARTITION p VALUES IN (1, 2), PARTITION q VALUES IN (3));
        CREATE TABLE numbered (id INT PRIMARY KEY, e ENUM('a', 'b'), n INT AS (e + 0));
        INSERT INTO listed VALUES (1), (2), (3); INSERT INTO numbered (id, e) VALUES (1, 'a');
        SET foreign_key_checks = 0;
        CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO child VALUES (1)""")
    shop.catch_up("""
        ALTER TABLE listed REORGANIZE PARTITION p INTO (PARTITION p VALUES IN (1));
        ALTER TABLE numbered MODIFY e ENUM('b', 'a');
        CREATE TABLE root (id INT PRIMARY KEY); INSERT INTO root VALUES (1);
        CREATE TABLE parent (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES root (id) ON DELETE CASCADE);
        INSERT INTO parent VALUES (1)""")
    shop.catch_up("DELETE FROM root")
    shop.catch_up("SET binlog_format = STATEMENT; ANALYZE DELETE FROM listed")


@everywhere
def test_a_purged_or_reset_log_copies_every_table_again(shop):
    shop.catch_up("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE idle LIKE t; INSERT INTO t VALUES (1)")
    shop.sql("UPDATE t SET id = 2; FLUSH BINARY LOGS")
    while len(logs := shop.sql("SHOW BINARY LOGS")) > 1:
        shop.sql(f"PURGE BINARY LOGS TO '{logs[-1][0]}'")
    assert "binary log is lost" in shop.sync.once()
    assert shop.sync.rows("t") == [(2,)]
    is_new = shop.kind != "mariadb" and shop.sql("SELECT VERSION() >= '8.2'") == [["1"]]
    for _ in range(2):
        # The second time, the new log has the old one's name, and soon its length.
        time.sleep(1)
        reset = "RESET BINARY LOGS AND GTIDS;" if is_new else "RESET MASTER;"
        assert shop.catch_up("DELETE FROM t;" + reset + "INSERT INTO t SELECT COUNT(*) + 9 FROM t;" * 5) == 5
    assert shop.catch_up("DELETE FROM t LIMIT 1") == 0


def test_a_value_that_does_not_fit_stops_only_its_table(shop):
    shop.catch_up("CREATE TABLE odd (id INT PRIMARY KEY, flag BOOL, day DATE, span TIME); CREATE TABLE t (id INT PRIMARY KEY)")
    shop.sql("INSERT INTO odd VALUES (1, 2, NULL, NULL); INSERT INTO t VALUES (1)")
    assert re.search("odd is stopped: column `flag`: '2' does not fit BOOLEAN.*tinyint1-not-bool", shop.sync.refusal())
    assert (shop.sync.rows("odd"), shop.sync.rows("t")) == ([], [(1,)])
    shop.sync.once("--type_mapping", "tinyint1-not-bool")
    assert shop.sync.rows("odd") == [(1, 2, None, None)]
    shop.sql("SET sql_mode = ''; UPDATE odd SET day = '0000-00-00', span = '-30:00:00'")
    assert "'0000-00-00' does not fit DATE" in shop.sync.refusal("--type_mapping", "tinyint1-not-bool")
    shop.sync.once("--type_mapping", "to-string")
    assert shop.sync.rows("odd") == [("1", "2", "0000-00-00", "-30:00:00")]


@in_both
def test_what_is_missing_is_reported_with_the_statements_that_mend_it(shop):
    user = f"new{shop.name}"
    shop.sql(f"CREATE TABLE t (id INT PRIMARY KEY); CREATE USER {user}@'127.0.0.1' IDENTIFIED BY '{SECRET}'")
    shop.sync = shop.job(shop.server.url(shop.name, user))
    shop.sql("SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL")
    try:
        statements = re.findall(r"run (.*?;)", shop.sync.refusal())
        assert len(statements) == 4 and not list(shop.warehouse.glob("*.db"))
        shop.catch_up("".join(statements))
    finally:
        shop.sql("SET GLOBAL binlog_format = ROW, GLOBAL binlog_row_image = FULL")


def test_passwords_and_tls_work_as_in_the_client(shop):
    data, url = shop.server.server.folder / "data", shop.server.url(shop.name, "secure")
    shop.sql("""CREATE TABLE t (id INT PRIMARY KEY); CREATE USER secure@'127.0.0.1' IDENTIFIED BY 'p#s s' REQUIRE X509;
        GRANT SELECT, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO secure@'127.0.0.1'""")
    (shop.folder / ".my.cnf").write_text(
        f"[client]\npassword = 'p#s s'\nssl_cert={data}/client-cert.pem\nssl-key={data}/client-key.pem # mine\n"
        "[mysqldump]\npassword=another\n"
    )
    shop.job(url).once()
    shop.job(f"{url}?ssl-ca={data}/ca.pem").once()
    assert "certificate" in shop.job(f"{url}?ssl-ca={data}/client-cert.pem").refusal()
    assert "not valid for name" in shop.job(url, f"--mysql_conf=ssl-ca={data}/ca.pem", "--mysql_conf=ssl-mode=VERIFY_IDENTITY").refusal()
    assert "Access denied" in shop.job(f"{url}?ssl-mode=DISABLED").refusal()
    refusal = shop.job(url.replace("secure@", "secure:wr0ng@")).refusal()
    assert "Access denied" in refusal and "wr0ng" not in refusal
    assert "no setting `sslmode`" in shop.job(f"{url}?sslmode=require").refusal()
    # The server has forgotten the password's hash, so without TLS it must be sent under RSA.
    (shop.folder / ".my.cnf").unlink()
    shop.sql("FLUSH PRIVILEGES")
    shop.job(f"{shop.server.url(shop.name)}?ssl-mode=DISABLED").once()


def test_shards_of_several_databases_are_merged(shop):
    shards = [f"{shop.name}_{number}" for number in range(3)]

    def shard(number):
        name = shards[number]
        return f"CREATE DATABASE {name}; CREATE TABLE {name}.t (id INT PRIMARY KEY); INSERT INTO {name}.t VALUES ({number});"

    sync = shop.job(shop.server.url(""), "--including_dbs", f"{shop.name}_.*", "--metadata_column", "database_name")
    shop.sql(shard(0) + shard(1))
    sync.once()
    shop.sql(f"UPDATE {shards[0]}.t SET id = 5; {shard(2)}")
    sync.once()
    assert sync.rows("t") == [(1, shards[1]), (2, shards[2]), (5, shards[0])]


def test_java_reads_what_was_copied_and_followed(shop, open_lake):
    history, lake = History(2, is_mariadb=False), open_lake("disk")
    lake.options["warehouse"], lake.db = str(shop.warehouse), shop.name
    shop.catch_up(history.every_type())
    shop.catch_up(history.statements(20))
    for table in history.tables:
        index = shop.table(table).to_arrow().column_names.index("id")
        expected = sorted(int(key) for (key,) in shop.sql(f"SELECT id FROM {table}"))
        assert sorted(row[index] for row in lake.java_rows("read", table)) == expected


if IS_FULL:

    @pytest.mark.parametrize("shop", ["gtids", "mariadb"], indirect=True)
    def test_gtids_carry_the_job_over_to_a_replica(shop, tmp_path_factory):
        replica = SERVERS[shop.kind](tmp_path_factory.mktemp("replica"), "--server-id=2", "--log-slave-updates")
        try:
            if shop.kind == "mariadb":
                ((gtids,),) = shop.sql("SELECT @@gtid_binlog_pos")
                setup = f"SET GLOBAL gtid_slave_pos = '{gtids}'; CHANGE MASTER TO MASTER_USE_GTID = slave_pos, "
                word, wait = "MASTER", "MASTER_GTID_WAIT"
            else:
                ((gtids,),) = shop.sql("SELECT @@gtid_executed")
                setup = f"SET GLOBAL gtid_purged = '{gtids}'; CHANGE REPLICATION SOURCE TO SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1, "
                word, wait = "SOURCE", "WAIT_FOR_EXECUTED_GTID_SET"
            login = {"HOST": "'127.0.0.1'", "PORT": shop.server.port, "USER": "'app'", "PASSWORD": f"'{SECRET}'"}
            setup += ", ".join(f"{word}_{key} = {value}" for key, value in login.items())
            replica.sql(f"SET sql_log_bin = 0; CREATE DATABASE {shop.name}; {setup}; START REPLICA")
            shop.catch_up("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
            shop.catch_up("INSERT INTO t VALUES (2)")
            variable = "gtid_binlog_pos" if shop.kind == "mariadb" else "gtid_executed"
            ((gtids,),) = shop.sql(f"INSERT INTO t VALUES (3); SELECT @@{variable}")
            replica.sql(f"SELECT {wait}('{gtids}', 60); STOP REPLICA")
            shop.server, shop.sync = replica, shop.job(replica.url(shop.name))
            assert shop.catch_up("INSERT INTO t VALUES (4)") == 0
            assert shop.sync.rows("t") == [(1,), (2,), (3,), (4,)]
        finally:
            replica.stop()
