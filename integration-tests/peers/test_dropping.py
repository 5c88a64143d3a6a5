"""Dropping and renaming lose no file, whatever the catalog and the store answer."""

import signal
import sqlite3
from pathlib import Path

import pytest
from command_support import wait_for
from pyarrow.fs import FileSelector, S3FileSystem
from servers import SECRET, psql

FILLED = "CREATE TABLE t (k INT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)"
FAILING = "SELECT 1 / (3 - value) AS n FROM generate_series(1, 5)"


def on(*kinds):
    return pytest.mark.parametrize("lake", kinds, indirect=True)


def database_folder(lake):
    return Path(lake.options["warehouse"]) / f"{lake.db}.db"


@on("sqlite", "hive", "rest", "s3", "hdfs")
def test_a_failed_query_creates_nothing(lake):
    for start in ["CREATE TABLE t", "CREATE MATERIALIZED TABLE t FRESHNESS = INTERVAL '1' DAY"]:
        assert "zero" in lake.error(f"{start} AS {FAILING}")
        assert lake.sql("SHOW TABLES") == []
    lake.sql("CREATE TABLE t AS SELECT 7 AS n; CREATE TABLE IF NOT EXISTS t AS SELECT 8 AS n")
    assert lake.java_op("read") == [(7,)]


@on("rest")
def test_the_table_of_a_killed_query_is_filled_by_the_next_run(lake, running):
    start = f"CREATE TABLE IF NOT EXISTS {lake.db}.t AS SELECT value FROM generate_series(1, "
    process = lake.paimon.start("sql", *lake.flags, "-c", f"{start} 100000000000)")
    try:
        wait_for(lambda: any(running("rest").folder.glob(f"tables/{lake.db}.db/t/.unfilled")))
    finally:
        process.send_signal(signal.SIGKILL)
        process.communicate()
    assert lake.sql(f"{start} 2); {start} 3); SELECT COUNT(*) FROM t") == [(2,)]


@on("postgres", "postgres+s3")
def test_a_role_that_may_only_read_changes_nothing(lake, running):
    lake.sql(FILLED)
    role, owner = f"reader_{lake.db}", dict(lake.options)
    psql(running("postgres"), f"CREATE USER {role} PASSWORD '{SECRET}' IN ROLE pg_read_all_data")
    lake.options["jdbc.user"] = role
    for statement in ["DROP TABLE t", "ALTER TABLE t RENAME TO u", f"DROP DATABASE {lake.db} CASCADE"]:
        assert "permission denied" in lake.error(statement)
    lake.options = owner
    assert lake.sql("CREATE TABLE u (v INT); SELECT SUM(k) FROM t") == [(3,)]


@on("hive")
def test_a_drop_that_the_metastore_refuses_leaves_the_files(lake, running):
    lake.sql(FILLED)
    psql(running("postgres"), f"""CREATE TABLE holder (id BIGINT REFERENCES "TBLS"); INSERT INTO holder
        SELECT "TBL_ID" FROM "TBLS" JOIN "DBS" USING ("DB_ID") WHERE "NAME" = '{lake.db}'""")
    try:
        assert "the metastore" in lake.error("DROP TABLE t")
    finally:
        psql(running("postgres"), "DROP TABLE holder")
    assert lake.sql("SELECT SUM(k) FROM t") == [(3,)]


@on("sqlite", "hive")
def test_a_drop_takes_javas_files_and_leaves_the_users(lake):
    lake.java_op("create", columns="k INT")
    lake.java_op("write", rows=[[1]])
    folder = database_folder(lake) / "t"
    (folder / "bucket-0/notes.txt").write_text("mine")
    assert lake.sql("DROP TABLE t; SHOW TABLES") == []
    assert sorted(path.name for path in folder.rglob("*")) == ["bucket-0", "notes.txt"]
    assert "already holds" in lake.error("CREATE TABLE IF NOT EXISTS t (k INT)")


@on("sqlite")
def test_if_not_exists_does_not_take_an_unlisted_table_for_its_own(lake, tmp_path):
    lake.sql(FILLED)
    with sqlite3.connect(tmp_path / "catalog.sqlite") as database:
        database.execute("DELETE FROM paimon_tables")
    for rest in ["(k INT)", "AS SELECT 1 AS k"]:
        assert "does not list" in lake.error(f"CREATE TABLE IF NOT EXISTS t {rest}")


@on("hive")
@pytest.mark.parametrize("key", ["external", "EXTERNAL"])
def test_a_table_that_is_declared_external_keeps_its_files(lake, key):
    create = f"CREATE TABLE t (k INT) WITH ('{key}' = 'true')"
    lake.sql(f"{create}; INSERT INTO t VALUES (1); DROP TABLE t; {create}")
    lake.java("drop")
    assert lake.sql(f"{create}; SELECT * FROM t") == [(1,)]
    assert "cannot be changed" in lake.error(f"ALTER TABLE t SET ('{key}' = 'false')")


@on("hive")
def test_a_managed_table_whose_schema_says_external_keeps_its_files(lake):
    lake.sql("CREATE TABLE t (k INT) WITH ('note' = 'true'); INSERT INTO t VALUES (1)")
    schema = database_folder(lake) / "t/schema/schema-0"
    schema.write_text(schema.read_text().replace("note", "EXTERNAL"))
    assert lake.sql("DROP TABLE t; CREATE TABLE t WITH ('external' = 'true'); SELECT * FROM t") == [(1,)]


def leave_to_hive(lake, running):
    psql(running("postgres"), f"""DELETE FROM "TABLE_PARAMS" WHERE "PARAM_KEY" = 'type' AND "TBL_ID" IN
        (SELECT "TBL_ID" FROM "TBLS" JOIN "DBS" USING ("DB_ID") WHERE "NAME" = '{lake.db}')""")


@on("hive")
def test_hives_own_text_has_no_quotes(lake, running):
    lake.sql("""CREATE TABLE t WITH ('type' = 'format-table', 'file.format' = 'csv')
        AS SELECT 'a' AS x, 'b' AS y""")
    leave_to_hive(lake, running)
    (database_folder(lake) / "t/000000_0").write_text('"c,d"\n')
    lake.sql("""INSERT INTO t VALUES ('"e"', 'f')""")
    assert sorted(lake.sql("SELECT * FROM t")) == [('"c', 'd"'), ('"e"', "f"), ("a", "b")]
    assert "has no quotes" in lake.error("INSERT INTO t VALUES ('g,h', 'i')")


@on("hive")
def test_hives_own_text_table_is_read_as_it_is_set_up_or_refused(lake, running):
    lake.sql("""CREATE TABLE t WITH ('type' = 'format-table', 'file.format' = 'csv',
        'skip.footer.line.count' = '1') AS SELECT 1 AS k""")
    leave_to_hive(lake, running)
    assert "skip.footer.line.count" in lake.error("SELECT * FROM t")
    (database_folder(lake) / "t/000000_0").write_text("2\n")
    lake.sql("DROP TABLE t")
    assert list(database_folder(lake).iterdir()) == []


@on("hive")
def test_a_rename_updates_the_location_that_java_keeps_in_a_property(lake):
    lake.options["location-in-properties"] = "true"
    lake.db += "_java"
    lake.java_op("create", columns="k INT")
    lake.java_op("write", rows=[[1]])
    del lake.options["location-in-properties"]
    assert lake.sql("ALTER TABLE t RENAME TO u; CREATE TABLE t (v INT); SELECT * FROM u") == [(1,)]
    assert sorted(path.name for path in database_folder(lake).iterdir()) == ["t", "u"]
    lake.options["location-in-properties"] = "true"
    assert lake.java_op("read", "u") == [(1,)]


@on("sqlite+careless")
@pytest.mark.parametrize("refused", ["/u/manifest/", "/u/snapshot/snapshot-2", "/u/schema/schema-1"])
def test_a_rename_that_the_store_cuts_short_changes_nothing(lake, running, refused):
    store = running("careless")
    lake.sql(f"{FILLED}; ALTER TABLE t ADD v INT")
    before, store.read_only = dict(store.objects), f"{lake.db}.db{refused}"
    assert "cannot copy" in lake.error("ALTER TABLE t RENAME TO u")
    assert store.objects == before
    assert lake.sql("SHOW TABLES; SELECT SUM(k) FROM t") == [("t",), (3,)]
    # As if it had been killed, and so had not taken the copies back.
    store.read_only = None
    store.objects |= {key.replace("/t/", "/u/"): data for key, data in before.items() if "snap" in key}
    assert lake.sql("ALTER TABLE t RENAME TO u; SELECT SUM(k) FROM u") == [(3,)]
    assert not any(f"{lake.db}.db/t/" in key for key in store.objects)


@on("s3", "sqlite+s3")
def test_directory_markers_go_with_their_folders(lake):
    store = S3FileSystem(
        access_key="paimon", secret_key=SECRET, region="us-east-1",
        endpoint_override=lake.options["s3.endpoint"],
    )
    root = f"lake/warehouse/{lake.db}.db"
    store.create_dir(f"{root}/t/snapshot")
    lake.sql(f"{FILLED}; CALL sys.create_branch('t', 'fix')")
    for folder in ["t/bucket-0", "t/empty/a b%", "t/branch/branch-fix/schema", "u"]:
        store.create_dir(f"{root}/{folder}")
    assert lake.sql("CALL sys.delete_branch('t', 'fix'); SELECT * FROM t$branches") == []
    assert lake.sql("ALTER TABLE t RENAME TO u; SELECT SUM(k) FROM u") == [(3,)]
    store.create_dir(f"{root}/u/manifest")
    assert lake.db not in lake.names(f"DROP TABLE u; DROP DATABASE {lake.db}; SHOW DATABASES")
    assert store.get_file_info(FileSelector(root, recursive=True, allow_not_found=True)) == []
