"""Every kind of storage, under the filesystem catalog."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import servers
from conftest import s3_options
from servers import SECRET

STORES = ["s3a", "hdfs", "azure", "oss", "gs"]


def on(*kinds):
    return pytest.mark.parametrize("lake", kinds, indirect=True)


def race(lake):
    scripts = [";".join(f"INSERT INTO t VALUES ({w * 6 + i})" for i in range(6)) for w in range(3)]
    lake.sql("CREATE TABLE t (k INT) WITH ('write-only' = 'true')")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lake.sql, scripts))
    assert lake.names("SELECT k FROM t ORDER BY k") == list(range(18))


@on(*STORES)
def test_a_table_is_written_kept_renamed_and_dropped(lake):
    lake.sql("""CREATE TABLE t (k INT, p STRING, v INT, PRIMARY KEY (p, k) NOT ENFORCED)
        PARTITIONED BY (p); INSERT INTO t VALUES (1, 'a b:%', 1), (2, 'c', 1);
        CALL sys.create_tag('t', 'one'); UPDATE t SET v = 2 WHERE k = 1; CALL sys.compact('t');
        CALL sys.expire_snapshots(`table` => 't', retain_max => 1, retain_min => 1);
        CALL sys.remove_orphan_files('t'); ALTER TABLE t RENAME TO u""")
    assert lake.sql("SELECT * FROM u ORDER BY k") == [(1, "a b:%", 2), (2, "c", 1)]
    assert lake.sql("SELECT SUM(v) FROM u VERSION AS OF 'one'") == [(2,)]
    assert lake.names("SHOW TABLES") == ["u"]
    assert lake.sql("DROP TABLE u; SHOW TABLES") == []
    assert lake.db not in lake.names(f"DROP DATABASE {lake.db}; SHOW DATABASES")


@on(*STORES)
def test_rivals_lose_no_commit(lake):
    race(lake)


@on("s3", "hdfs", "azure")
def test_a_large_file_goes_up_in_parts(lake):
    lake.sql("""CREATE TABLE t (k BIGINT, v STRING) WITH ('file.compression' = 'none');
        INSERT INTO t SELECT value, repeat(CAST(value AS STRING), 1000) FROM generate_series(1000, 5999)""")
    assert lake.sql("SELECT MAX(file_size_in_bytes) > 8000000 FROM t$files") == [(True,)]
    assert lake.sql("SELECT SUM(length(v)) FROM t") == [(20_000_000,)]
    if "azure" not in str(lake.options):
        assert len(lake.java_op("read", columns=["k"])) == 5000


@on("s3")
def test_listing_and_deleting_go_past_a_thousand_objects(lake):
    location = f"s3://lake/warehouse/{lake.db}.db/t"
    lake.sql(f"""CREATE TABLE t (k BIGINT, p BIGINT) PARTITIONED BY (p) WITH ('type' = 'format-table',
        'file.format' = 'csv'); INSERT INTO t SELECT value, value FROM generate_series(1, 1100);
        CREATE TABLE files WITH ('type' = 'object-table', 'path' = '{location}')""")
    assert lake.sql("SELECT COUNT(*) FROM files") == [(1100,)]
    assert lake.sql("DROP TABLE t; SELECT COUNT(*) FROM files") == [(0,)]


@on("s3")
def test_the_usual_variables_and_profiles_give_the_keys(lake):
    lake.sql("CREATE TABLE t (k INT); INSERT INTO t VALUES (1)")
    endpoint, plain = lake.options["s3.endpoint"], dict(lake.paimon.environment)
    lake.options = {"warehouse": lake.options["warehouse"]}
    plain |= {"AWS_ENDPOINT_URL": endpoint}
    keys = {"AWS_ACCESS_KEY_ID": "paimon", "AWS_SECRET_ACCESS_KEY": SECRET}
    lake.paimon.environment = plain | keys | {"AWS_REGION": "us-east-1"}
    assert lake.sql("SELECT * FROM t") == [(1,)]
    lines = "".join(f"{key.lower()} = {value}\n" for key, value in keys.items())
    lake.paimon.write("keys", f"[default]\naws_access_key_id = no\n[lake]\n{lines}region=us-east-1")
    lake.paimon.environment = plain | {"AWS_SHARED_CREDENTIALS_FILE": "keys", "AWS_PROFILE": "lake"}
    assert lake.sql("SELECT * FROM t") == [(1,)]


def test_a_store_with_no_conditional_put_needs_a_lock(open_lake):
    assert "no conditional put" in open_lake("careless").create().error("CREATE TABLE t (k INT)")
    for catalog in ["postgres", "sqlite"]:
        race(open_lake(f"{catalog}+careless").create())


def test_a_restart_during_writes_leaves_whole_commits(open_lake, tmp_path):
    (tmp_path / "minio").mkdir()
    server, lake = servers.minio(tmp_path / "minio"), open_lake("disk")
    try:
        lake.options = s3_options(f"http://127.0.0.1:{server.port}")
        lake.create().sql("CREATE TABLE t (batch INT, k BIGINT)")
        insert = (
            "INSERT INTO {}.t SELECT {}, value FROM generate_series(1, 1000); SELECT {} AS done;"
        )
        for first, pause in [(0, 0), (100, 0.03), (200, 0.07)]:
            script = "".join(insert.format(lake.db, n, n) for n in range(first, first + 12))
            writer = lake.paimon.start("sql", "--format", "json", *lake.flags, "-c", script)
            acknowledged = len([writer.stdout.readline() for _ in range(2)])
            time.sleep(pause)
            server.stop()
            server.start(says="API:")
            acknowledged += len(writer.stdout.readlines())
            writer.wait()
            found = lake.sql(
                f"SELECT batch, COUNT(*) FROM t WHERE batch >= {first} GROUP BY 1 ORDER BY 1"
            )
            assert found == [(first + n, 1000) for n in range(len(found))]
            is_unsure = "may or may not" in writer.stderr.read()
            assert acknowledged <= len(found) <= acknowledged + is_unsure
    finally:
        server.stop()
