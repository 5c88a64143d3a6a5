"""One suite for every kind of catalog, with Java on the other side."""

import json
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pyarrow as pa
import pytest
from paimon_lake import Catalog, scan_paimon, write_paimon
from servers import SECRET, TOOLS, free_port

WITH_VIEWS = ["sqlite", "postgres", "mariadb", "hive", "rest"]
KEYED = "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v STRING) WITH ('bucket' = '2')"


def on(*kinds):
    return pytest.mark.parametrize("lake", kinds, indirect=True)


@on("disk", *WITH_VIEWS)
def test_each_side_sees_and_changes_the_others_tables(lake):
    lake.sql(f"{KEYED}; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    assert lake.db in lake.java("databases")
    lake.java_op("write", rows=[[2, "c"]])
    lake.sql("""ALTER TABLE t ADD n INT FIRST; ALTER TABLE t RENAME v TO w;
        ALTER TABLE t MODIFY n BIGINT COMMENT 'count'; ALTER TABLE t MODIFY n BIGINT AFTER w;
        ALTER TABLE t SET ('snapshot.num-retained.min' = '20'); INSERT INTO t VALUES (3, 'd', 7)""")
    rows = [(1, "a", None), (2, "c", None), (3, "d", 7)]
    assert lake.java_op("read") == lake.sql("SELECT * FROM t ORDER BY k") == rows

    lake.java_op("create", "j", columns="x INT")
    lake.java_op("write", "j", rows=[[5]])
    lake.sql("INSERT INTO j VALUES (6); ALTER TABLE j RENAME TO moved; CREATE TABLE j (y INT)")
    assert sorted(lake.java("tables")) == lake.names("SHOW TABLES") == ["j", "moved", "t"]
    # Java's REST server moves a renamed table's folder, and goes on giving out the old path.
    if "token" not in lake.options:
        assert (
            lake.java_op("read", "moved")
            == lake.sql("SELECT * FROM moved ORDER BY x")
            == [(5,), (6,)]
        )
    assert "already exists" in lake.error("CREATE TABLE t (x INT)")
    assert "already exists" in lake.error("ALTER TABLE j RENAME TO t")
    assert "did you mean `moved`" in lake.error("SELECT * FROM movd")

    lake.java("drop", "j")
    assert lake.sql("DROP TABLE moved; CREATE TABLE moved (z INT); SELECT * FROM moved") == []
    assert "CASCADE" in lake.error(f"DROP DATABASE {lake.db}")
    lake.sql(f"DROP DATABASE {lake.db} CASCADE")
    assert lake.db not in lake.java("databases")
    lake.java_op("create", columns="x INT")
    assert lake.db in lake.names("SHOW DATABASES")


@on(*WITH_VIEWS)
def test_history_goes_through_the_catalog(lake):
    lake.sql(f"""{KEYED}; INSERT INTO t VALUES (1, 'a'); CALL sys.create_tag('t', 'one');
        INSERT INTO t VALUES (2, 'b'); CALL sys.rollback_to('t', 'one');
        INSERT INTO t VALUES (3, 'c'); UPDATE t SET v = 'z' WHERE k = 1; CALL sys.compact('t')""")
    lake.java_op("write", rows=[[4, "d"]])
    rows = [(1, "z"), (3, "c"), (4, "d")]
    assert lake.java_op("read") == lake.sql("SELECT * FROM t ORDER BY k") == rows
    # Java's REST server gives a new branch the id of main's newest snapshot, if Java wrote that.
    lake.sql("INSERT INTO t VALUES (5, 'e')")
    lake.sql("""CALL sys.create_branch('t', 'fix', 'one'); INSERT INTO t$branch_fix VALUES (9, 'x');
        CALL sys.fast_forward('t', 'fix'); INSERT INTO t VALUES (8, 'y');
        CALL sys.delete_branch('t', 'fix')""")
    rows = [(1, "a"), (8, "y"), (9, "x")]
    assert lake.java_op("read") == lake.sql("SELECT * FROM t ORDER BY k") == rows


@on(*WITH_VIEWS)
def test_each_side_sees_the_others_views(lake):
    lake.sql(f"""{KEYED}; INSERT INTO t VALUES (1, 'it''s'), (2, 'b');
        CREATE VIEW quoted (id, text) COMMENT 'few' AS SELECT * FROM t WHERE v = 'it''s'""")
    query = f"SELECT * FROM `{lake.db}`.t WHERE v = 'it''s'"
    assert lake.java("view", "quoted") == [query, ["id", "text"]]
    # As Flink stores it, under the catalog's name in that session.
    query = f"SELECT COUNT(*) FROM `theirs`.`{lake.db}`.`quoted` AS `quoted`"
    lake.java("create view", "counted", query=query)
    assert sorted(lake.java("views")) == lake.names("SHOW VIEWS") == ["counted", "quoted"]
    assert lake.names("SHOW TABLES") == ["t"]
    joined = f"USE `default`; SELECT n, text FROM {lake.db}.counted, {lake.db}.quoted"
    assert lake.sql(joined) == [(1, "it's")]
    [statement] = lake.names("SHOW CREATE VIEW quoted")
    assert lake.names(f"DROP VIEW quoted; {statement}; SHOW CREATE VIEW quoted") == [statement]
    assert "already exists" in lake.error("CREATE VIEW t AS SELECT 1")
    assert "already exists" in lake.error("CREATE TABLE quoted (x INT)")
    circle = "CREATE OR REPLACE VIEW quoted AS SELECT * FROM counted; SELECT * FROM quoted"
    assert "circle" in lake.error(circle)
    lake.sql("DROP VIEW counted; DROP VIEW IF EXISTS counted")
    assert lake.java("views") == ["quoted"]


@on("postgres", "hive", "rest", "hdfs", "azure", "oss", "gs")
def test_python_polars_and_duckdb_reach_it(lake):
    catalog = Catalog(options=lake.options)
    table = catalog.create_table(f"{lake.db}.t", pa.schema({"k": pa.int64()}), primary_key="k")
    write_paimon(table, pa.table({"k": [1, 2]}))
    pairs = ", ".join(f"'{key}': '{value}'" for key, value in lake.options.items())
    extension = (
        lake.paimon.environment["PATH"].split(":")[0] + "/duckdb-tests/paimon.duckdb_extension"
    )
    script = f"""SET autoinstall_known_extensions = false; LOAD '{extension}';
        SET paimon_catalog = MAP {{{pairs}}};
        COPY (SELECT 3 AS k) TO '{lake.db}.t' (FORMAT paimon); SELECT sum(k) AS n FROM {lake.db}.t"""
    duckdb = [TOOLS / "python/bin/duckdb", "-unsigned", "-no-init", "-json", "-c", script]
    done = subprocess.run(duckdb, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert int(json.loads(done.stdout)[0]["n"]) == 6
    assert sorted(scan_paimon(table).collect()["k"]) == [1, 2, 3]


@on("postgres+s3", "mariadb+locked", "hive+locked", "hdfs")
def test_a_running_java_writer_and_native_ones_lose_nothing(lake):
    lake.sql("""CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, version INT) WITH ('bucket' = '2',
        'sequence.field' = 'version', 'write-only' = 'true', 'commit.max-retries' = '1000',
        'commit.max-retry-wait' = '200 ms')""")
    # Each writer has keys of its own, and all share key 0.
    writers = [[(w * 100 + i if i % 4 else 0, i * 3 + w) for i in range(1, 13)] for w in range(3)]
    lake.java_op("read")
    lake.send("catalog", "t", words="commit each", rows=writers[0])
    scripts = [";".join(f"INSERT INTO t VALUES {row}" for row in rows) for rows in writers[1:]]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lake.sql, scripts))
    lake.sql("CALL sys.compact('t')")
    lake.jvm.answer()
    model = sorted(dict(sorted(row for rows in writers for row in rows)).items())
    assert sorted(lake.java_op("read")) == lake.sql("SELECT * FROM t ORDER BY k") == model
    assert lake.sql("SELECT COUNT(*) FROM t$snapshots WHERE commit_kind = 'APPEND'") == [(36,)]


@on("sqlite+locked")
def test_javas_lock_holds_a_commit_back_until_it_expires(lake, tmp_path):
    lake.sql(KEYED)
    lake.options["lock-acquire-timeout"] = "1 s"
    with sqlite3.connect(tmp_path / "catalog.sqlite", isolation_level=None) as database:
        held = (f"jdbc.{lake.db}.t",)
        database.execute("INSERT INTO paimon_distributed_locks VALUES (?, datetime(), 600)", held)
        assert "holds the lock" in lake.error("INSERT INTO t VALUES (1, 'a')")
        database.execute("UPDATE paimon_distributed_locks SET acquired_at = '2020-01-01 00:00:00'")
        assert lake.sql("INSERT INTO t VALUES (2, 'b'); SELECT k FROM t") == [(2,)]
        assert database.execute("SELECT * FROM paimon_distributed_locks").fetchall() == []


@on("postgres", "mariadb")
def test_names_are_bound_and_catalog_keys_are_apart(lake):
    name = "x'); DROP TABLE paimon_tables; --"
    lake.sql(f"CREATE TABLE `{name}` (k INT)")
    assert lake.names("SHOW TABLES") == lake.java("tables") == [name]
    lake.options["catalog-key"] = "other"
    assert "no database" in lake.error("SHOW TABLES")


@on("postgres")
def test_a_password_in_the_url_works_and_is_not_shown(lake):
    lake.options["uri"] += f"?password={quote(lake.options.pop('jdbc.password'))}"
    assert lake.names("SELECT value FROM sys.catalog_options WHERE key = 'uri'") == ["******"]


@on("rest")
def test_a_listing_spans_pages(lake):
    catalog, names = Catalog(options=lake.options), [f"t {n:03}+" for n in range(120)]
    for name in names:
        catalog.create_table(f"{lake.db}.{name}", pa.schema({"k": pa.int64()}))
    assert lake.names("SHOW TABLES") == names


@on("hive")
def test_the_metastore_lists_partitions(lake):
    lake.sql("""CREATE TABLE t (k INT, dt STRING) PARTITIONED BY (dt)
        WITH ('metastore.partitioned-table' = 'true');
        INSERT INTO t VALUES (1, 'mon'), (2, 'a/b'), (3, 'wed'); INSERT INTO t VALUES (4, 'mon');
        ALTER TABLE t DROP PARTITION (dt = 'wed')""")
    lake.java_op("write", rows=[[5, "thu"]])
    assert lake.java("hive partitions") == ["dt=a%2Fb", "dt=mon", "dt=thu"]


@on("hive")
def test_the_metastore_follows_the_folders_of_a_format_table(lake, tmp_path):
    lake.sql(f"""CREATE TABLE t (k INT, dt STRING) PARTITIONED BY (dt)
        WITH ('type' = 'format-table', 'file.format' = 'csv', 'path' = '{tmp_path}/t');
        INSERT INTO t VALUES (1, 'mon'); ALTER TABLE t ADD PARTITION (dt = 'tue') PARTITION (dt = 'wed');
        ALTER TABLE t DROP PARTITION (dt = 'mon'), PARTITION (dt = 'tue')""")
    (tmp_path / "t/dt=thu").mkdir()
    (tmp_path / "t/dt=thu/rows.csv").write_text("2\n")
    lake.sql("MSCK REPAIR TABLE t")
    assert lake.java("hive partitions") == ["dt=thu", "dt=wed"]


@on("hive")
def test_an_external_table_keeps_its_files(lake, tmp_path):
    with_path = f"WITH ('path' = '{tmp_path}/outside')"
    lake.sql(f"CREATE TABLE t (k INT) {with_path}; INSERT INTO t VALUES (1); DROP TABLE t")
    assert "another definition" in lake.error(f"CREATE TABLE u (v STRING) {with_path}")
    assert lake.sql(f"CREATE TABLE u {with_path}; SELECT * FROM u") == [(1,)]


@on("disk", *WITH_VIEWS)
def test_no_name_reaches_outside_its_folder(lake, tmp_path):
    lake.sql("CREATE TABLE t (k INT, p STRING) PARTITIONED BY (p); INSERT INTO t VALUES (1, 'a')")
    for name in ["..", "../../escaped", "/escaped"]:
        for statement in [
            "CREATE DATABASE `{}`",
            "DROP DATABASE `{}` CASCADE",
            "CREATE TABLE `{}` (k INT)",
            "ALTER TABLE t RENAME TO `{}`",
            "DROP TABLE `{}`",
            "CALL sys.create_tag('t', '{}')",
            "CALL sys.create_branch('t', '{}')",
            "CALL sys.delete_branch('t', '{}')",
        ]:
            # A tag's file and a branch's folder have a prefix.
            if "/" in name or "CALL" not in statement:
                assert name in lake.error(statement.format(name))
    lake.sql("INSERT INTO t VALUES (2, '../../../escaped')")
    assert lake.java_op("read") == [(1, "a"), (2, "../../../escaped")]
    assert list(tmp_path.parent.glob("**/escaped")) == []


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "hive", "rest", "s3", "hdfs", "azure"])
def test_a_wrong_key_or_a_dead_server_is_named_and_the_secret_is_not(open_lake, kind):
    lake = open_lake(kind)
    working = dict(lake.options)
    key = next(key for key, value in working.items() if "127.0.0.1" in value)
    address = working[key].split("//")[1].split("/")[0]
    dead = f"127.0.0.1:{free_port()}"
    faults = [({key: working[key].replace(address, dead)}, dead)]
    faults += [({k: SECRET + "x"}, address) for k, value in working.items() if value == SECRET]
    if kind == "s3":
        faults.append(({"warehouse": "s3://absent/warehouse"}, address))
    for fault, named in faults:
        lake.options = working | fault
        message = lake.paimon.error("sql", *lake.flags, "-c", "SHOW DATABASES")
        assert named in message and SECRET not in message, message
