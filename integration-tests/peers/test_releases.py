"""Tables that old releases of Java Paimon write, and Iceberg's view of a table."""

import datetime as dt
import subprocess
from decimal import Decimal

import pytest
from pyiceberg.table import StaticTable
from servers import PEERS, SOURCES, java

RELEASES = sorted(folder.name for folder in PEERS.glob("[0-9]*"))
SEEN = "1970-01-02T00:00:00.123456"


def test_all_releases_are_installed():
    assert len(RELEASES) == 8


@pytest.mark.parametrize("release", RELEASES)
def test_a_release_writes_and_reads_what_is_added(open_lake, release):
    lake = open_lake("disk")
    lake.db = "db"
    command = java([release, "hadoop"], SOURCES / "Release.java", lake.options["warehouse"])
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as jvm:
        try:
            assert "written\n" in jvm.stdout, jvm.stderr.read()
            keyed = [(2, "c"), (3, None)]
            tables = {"log": [(1, "a"), (2, "b"), *keyed], "keyed": keyed, "wide": keyed}
            for name, rows in tables.items():
                found = lake.sql(f"SELECT id, text, seen FROM {name} ORDER BY 1, 2")
                assert [(*row[:2], row[2].replace(" ", "T")) for row in found] == [
                    (*row, SEEN) for row in rows
                ]
                lake.sql(f"INSERT INTO {name} (id, part, text, seen) VALUES (4, 0, 'd', '{SEEN}')")
            assert lake.sql("SELECT price = -1.25, tags FROM wide WHERE id = 3") == [
                (True, [3, None])
            ]
            assert lake.sql("SELECT COUNT(*) FROM keyed VERSION AS OF 1") == [(3,)]
            lake.sql("CALL sys.compact('keyed')")
            assert lake.names("SELECT id FROM keyed ORDER BY id") == [2, 3, 4]
            if release >= "0.9":
                output, errors = jvm.communicate("\n", timeout=300)
                expected = [
                    f"row {name} {key} {text or 'null'} {SEEN}"
                    for name, rows in tables.items()
                    for key, text in [*rows, (4, "d")]
                ]
                assert sorted(output.splitlines()) == sorted(expected), errors[-3000:]
        finally:
            jvm.kill()


def iceberg(folder):
    version = (folder / "metadata" / "version-hint.text").read_text()
    return StaticTable.from_metadata(str(folder / "metadata" / f"v{version}.metadata.json"))


def keys(scan):
    return sorted(scan.to_arrow()["k"].to_pylist())


def test_pyiceberg_reads_an_append_table_that_java_writes_to_in_turn(lake, tmp_path):
    lake.sql("""CREATE TABLE t (k BIGINT, p STRING, day DATE, price DECIMAL(9, 2), seen TIMESTAMP(6),
        tags ARRAY<INT>, pairs MAP<STRING, ROW<x INT>>) PARTITIONED BY (p, day)
        WITH ('metadata.iceberg.storage' = 'table-location');
        INSERT INTO t VALUES (1, 'a', DATE '2026-01-02', -1.28, TIMESTAMP '2026-01-02 03:04:05.000006',
            ARRAY[1], MAP['m', ROW(2)]);
        INSERT INTO t (k, price) VALUES (2, 1.28)""")
    folder = tmp_path / "warehouse" / f"{lake.db}.db" / "t"
    assert iceberg(folder).scan(row_filter="p = 'a' and price < 0").to_arrow().to_pylist() == [
        {
            "k": 1,
            "p": "a",
            "day": dt.date(2026, 1, 2),
            "price": Decimal("-1.28"),
            "seen": dt.datetime.fromisoformat("2026-01-02 03:04:05.000006"),
            "tags": [1],
            "pairs": [("m", {"x": 2})],
        }
    ]
    assert keys(iceberg(folder).scan(row_filter="p is null and price > 1")) == [2]
    assert len(iceberg(folder).scan(row_filter="k > 1").plan_files()) == 1
    assert keys(iceberg(folder).scan(snapshot_id=1)) == [1]
    lake.java_op("write", rows=[[3, "b", "2026-01-03", None, None, None, None]])
    assert keys(iceberg(folder).scan()) == [1, 2, 3]
    lake.sql("ALTER TABLE t RENAME price TO cost; DELETE FROM t WHERE k = 1")
    assert keys(iceberg(folder).scan(row_filter="cost > 1 or k = 3")) == [2, 3]
    lake.sql("CALL sys.rollback_to(`table` => 't', snapshot_id => 1)")
    assert keys(iceberg(folder).scan()) == [1]


def test_pyiceberg_reads_a_primary_key_table_as_of_its_last_full_compaction(lake, tmp_path):
    lake.sql("""CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v STRING) WITH ('bucket' = '2',
        'metadata.iceberg.storage' = 'hadoop-catalog', 'snapshot.num-retained.min' = '1',
        'snapshot.num-retained.max' = '1');
        INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO t VALUES (2, 'c'); DELETE FROM t WHERE k = 1;
        CALL sys.compact('t'); INSERT INTO t VALUES (2, 'later')""")
    folder = tmp_path / "warehouse" / "iceberg" / lake.db / "t"
    assert iceberg(folder).scan().to_arrow().to_pylist() == [{"k": 2, "v": "c"}]
    assert len(list((folder / "metadata").iterdir())) <= 6
    assert "hive-catalog" in lake.error(
        "ALTER TABLE t SET ('metadata.iceberg.storage' = 'hive-catalog')"
    )
