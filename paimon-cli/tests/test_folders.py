"""Creating, dropping and cleaning up touch only the table's own files."""

import os
import shutil
import signal

import pytest
from command_support import wait_for

UUID = "0d5b3a6e-51c4-4b1f-9f0a-7c2e8d4a6b13"
OTHERS = [
    "notes.txt",
    "bucket-0/report.parquet",
    f"bucket-0/part-00000-{UUID}-c000.snappy.parquet",
    f"bucket-0/data-{UUID}-0.parquet.bak",
    f"backup/bucket-0/data-{UUID}-0.parquet",
    "index/index.html",
    "manifest/shipping.csv",
    "metadata/v1.metadata.json",
    "schema/orders.sql",
    "snapshot/.draft.tmp",
    "statistics/2024.xlsx",
]
FAILING = "SELECT 1 / (3 - value) AS n FROM generate_series(1, 5)"
ENDLESS = "SELECT value AS n FROM generate_series(1, 100000000000)"
FORMAT = "'type' = 'format-table', 'file.format' = 'csv'"


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("n\n1\n")
        os.utime(folder / name, (0, 0))


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def database(paimon):
    folder = paimon.folder / "warehouse/default.db"
    folder.mkdir(parents=True)
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        ["sql", "-c", "CREATE TABLE sales (n INT)"],
        ["sql", "-c", f"CREATE TABLE sales (n INT) WITH ({FORMAT})"],
        ["sql", "-c", "CREATE TABLE sales AS SELECT 1 / (n - 1) FROM '{}'"],
        ["sql", "-c", "CREATE MATERIALIZED TABLE sales FRESHNESS = INTERVAL '1' DAY AS SELECT 1"],
        ["sql", "-c", "ALTER TABLE other RENAME TO sales"],
        ["import", "sales", "{}"],
    ],
)
def test_a_folder_in_use_takes_no_table(paimon, database, arguments):
    paimon.rows("CREATE TABLE other (n INT)")
    put(database, "sales/2024/a.csv")
    source = database / "sales/2024/a.csv"
    assert "already holds 2024/a.csv" in paimon.error(*[a.format(source) for a in arguments])
    assert files(database) == ["other/schema/schema-0", "sales/2024/a.csv"]


def test_hidden_files_leave_a_folder_free(paimon, database):
    put(database, "t/.gitkeep", "t/.DS_Store")
    assert paimon.rows("CREATE TABLE t AS SELECT 1 AS n; SELECT * FROM t; DROP TABLE t") == [(1,)]
    assert files(database) == ["t/.DS_Store", "t/.gitkeep"]


@pytest.mark.parametrize(
    "start",
    [
        "CREATE TABLE t",
        f"CREATE TABLE t WITH ({FORMAT})",
        "CREATE MATERIALIZED TABLE t FRESHNESS = INTERVAL '1' DAY",
    ],
)
def test_a_failed_query_creates_nothing(paimon, database, start):
    assert "zero" in paimon.error("sql", "-c", f"{start} AS {FAILING}")
    assert list(database.iterdir()) == []
    assert paimon.rows(f"{start} AS SELECT 7 AS n; SELECT * FROM t") == [(7,)]
    assert "already exists" in paimon.error("sql", "-c", f"{start} AS SELECT 8 AS n")


def test_a_killed_query_creates_nothing(paimon, database):
    start = "CREATE TABLE IF NOT EXISTS t WITH ('write-buffer-size' = '1 mb') AS"
    process = paimon.start("sql", "-c", f"{start} {ENDLESS}")
    try:
        wait_for(lambda: any(database.glob("t/bucket-0/*")))
    finally:
        process.send_signal(signal.SIGKILL)
        process.communicate()
    assert paimon.rows("SHOW TABLES") == []
    assert paimon.rows(f"{start} SELECT 7 AS n; {start} SELECT 8 AS n; SELECT * FROM t") == [(7,)]


def test_a_table_that_a_crash_left_unfilled_is_filled_by_the_next_run(paimon, database):
    statement = "CREATE TABLE IF NOT EXISTS t AS SELECT 7 AS n"
    paimon.rows(statement)
    # As after a crash between the schema and the first snapshot.
    shutil.rmtree(database / "t/snapshot")
    put(database, "t/.unfilled")
    assert "drop it first" in paimon.error("sql", "-c", f"{statement}, 8 AS m")
    assert paimon.rows(f"{statement}; {statement}; SELECT * FROM t") == [(7,)]
    assert not (database / "t/.unfilled").exists()


def test_a_query_with_no_rows_creates_its_table_for_good(paimon):
    start = "CREATE TABLE IF NOT EXISTS t AS SELECT 7 AS n"
    assert paimon.rows(f"{start} WHERE FALSE; {start}; SELECT COUNT(*) FROM t") == [(0,)]


def test_of_rivals_that_create_one_table_one_fills_it(paimon):
    statement = "CREATE TABLE IF NOT EXISTS t AS SELECT * FROM generate_series(1, 1000)"
    for process in [paimon.start("sql", "-c", statement) for _ in range(6)]:
        process.communicate()
    assert paimon.rows("SELECT COUNT(*) FROM t") == [(1000,)]


def test_clean_up_and_dropping_leave_the_files_of_others(paimon, database):
    paimon.rows("""CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT)
        WITH ('deletion-vectors.enabled' = 'true', 'changelog-producer' = 'lookup');
        INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO t VALUES (1, 3);
        CALL sys.create_tag('t', 'one'); CALL sys.create_branch('t', 'fix', 'one');
        CALL sys.reset_consumer('t', 'job', 1); ANALYZE TABLE t COMPUTE STATISTICS""")
    orphans = [f"bucket-0/data-{UUID}-0.parquet", f"snapshot/.snapshot-9.{UUID}.tmp"]
    put(database / "t", *OTHERS, *orphans)
    before = files(database / "t")
    paimon.rows("CALL sys.remove_orphan_files('t')")
    assert files(database / "t") == [name for name in before if name not in orphans]
    assert "not the table's" in paimon.error("sql", "-c", "ALTER TABLE t RENAME TO u")
    assert paimon.rows("DROP TABLE t; SHOW TABLES") == []
    assert files(database / "t") == sorted(OTHERS)


def test_dropping_takes_every_file_that_the_metadata_lists(paimon, database):
    paimon.rows("""CREATE TABLE t (n INT, p INT) PARTITIONED BY (p) WITH (
        'data-file.path-directory' = 'a/b', 'metadata.iceberg.storage' = 'table-location');
        INSERT INTO t /*+ OPTIONS('data-file.prefix' = 'once-') */ VALUES (1, 1);
        INSERT INTO t VALUES (2, 2); DROP TABLE t""")
    assert list(database.iterdir()) == []


def test_a_damaged_table_can_be_dropped(paimon, database):
    paimon.rows("CREATE TABLE t PARTITIONED BY (p) AS SELECT 1 AS n, 2 AS p")
    (database / "t/schema/schema-0").write_text("{")
    paimon.rows("DROP TABLE t")
    assert list(database.iterdir()) == []


def test_dropping_follows_no_link(paimon, database):
    paimon.rows("CREATE TABLE t (n INT); CREATE TABLE u AS SELECT 1 AS n")
    (database / "t/bucket-0").symlink_to(database / "u/bucket-0")
    assert paimon.rows("DROP TABLE t; SELECT * FROM u") == [(1,)]


def test_a_format_table_leaves_the_files_that_it_did_not_write(paimon, database):
    paimon.rows(f"CREATE TABLE t WITH ({FORMAT}) AS SELECT 'x' AS n")
    put(database, "t/theirs.csv")
    paimon.rows("DROP TABLE t")
    assert files(database) == ["t/theirs.csv"]
    over_it = f"CREATE TABLE t (n STRING) WITH ({FORMAT}, 'path' = '{database}/t')"
    assert paimon.rows(f"{over_it}; SELECT COUNT(*) FROM t; DROP TABLE t") == [(2,)]
    assert files(database) == ["t/theirs.csv"]


@pytest.mark.parametrize("name", ["raw/a.parquet", "notes.txt", "t/notes.txt"])
def test_a_database_with_the_files_of_others_is_not_dropped(paimon, name):
    shop = paimon.folder / "warehouse/shop.db"
    paimon.rows("CREATE DATABASE shop; CREATE TABLE shop.t AS SELECT 1 AS n")
    put(shop, name)
    assert name in paimon.error("sql", "-c", "DROP DATABASE shop CASCADE")
    assert paimon.rows("SELECT * FROM shop.t; DROP TABLE shop.t") == [(1,)]
    assert name in paimon.error("sql", "-c", "DROP DATABASE shop")
    assert files(shop) == [name]


def test_cascade_takes_what_a_killed_write_has_left(paimon):
    paimon.rows("CREATE DATABASE shop")
    put(paimon.folder / "warehouse/shop.db", f"t/p=1/bucket-0/data-{UUID}-0.parquet", ".DS_Store")
    assert paimon.rows("DROP DATABASE shop CASCADE; SHOW DATABASES") == [("default",)]


@pytest.mark.parametrize("option", ["'path' = 'elsewhere'", "'external' = 'true'"])
def test_an_option_that_this_catalog_cannot_honour_is_refused(paimon, database, option):
    message = paimon.error("sql", "-c", f"CREATE TABLE t (n INT) WITH ({option})")
    assert option.split()[0] in message
    assert list(database.iterdir()) == []


@pytest.mark.parametrize("statement", ["SHOW TABLES", "SHOW DATABASES", "SELECT * FROM shop.t"])
@pytest.mark.parametrize(
    ("path", "fault"),
    [
        ("warehuose", "does not exist"),
        ("warehouse/shop.db", "is the folder of a database"),
        ("warehouse/shop.db/t", "is the folder of a table"),
    ],
)
def test_a_mistyped_warehouse_is_named(paimon, statement, path, fault):
    paimon.rows("CREATE DATABASE shop; CREATE TABLE shop.t (n INT)")
    assert f"{path} {fault}" in paimon.error("sql", "--warehouse", path, "-c", statement)
    assert [entry.name for entry in paimon.folder.iterdir()] == ["warehouse"]


def test_creating_something_starts_a_warehouse(paimon):
    script = "USE `default`; DROP TABLE IF EXISTS t; CREATE TABLE t (n INT); DROP TABLE t"
    for flags in [[], [paimon.use_minio()]]:
        assert "does not exist" in paimon.error("sql", *flags, "-c", "SHOW TABLES")
        assert paimon.rows(f"{script}; SHOW TABLES", *flags) == []
