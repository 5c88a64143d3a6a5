"""A copy that is kept by a table's changes stays equal to it, whatever statements change it."""

import json
from collections import Counter

import pytest
from command_support import wait_for

KEY = ", PRIMARY KEY (id, p) NOT ENFORCED"
VECTORS = "'deletion-vectors.enabled' = 'true'"
TABLES = [
    ("", "'bucket' = '-1'"),
    ("", VECTORS),
    (KEY, "'dynamic-bucket.target-row-num' = '2'"),
    (KEY, "'bucket' = '2', 'changelog-producer' = 'lookup'"),
    (KEY, VECTORS),
]
STATEMENTS = [
    "INSERT INTO t SELECT CAST(value AS INT), CAST(value % 2 AS INT), MAP['n', value] FROM generate_series(1, 9)",
    "UPDATE t SET m = MAP['n', 0] WHERE id = 3",
    "DELETE FROM t WHERE id = 4",
    "INSERT OVERWRITE t SELECT id, p, MAP['n', m['n'] / 5] FROM t WHERE p = 1 AND id > 1 ORDER BY id DESC",
    "ALTER TABLE t DROP PARTITION (p = 0)",
    "TRUNCATE TABLE t",
]


def create(paimon, key, options):
    columns = f"id INT, p INT, m MAP<STRING, BIGINT>{key}"
    paimon.rows(f"CREATE TABLE t ({columns}) PARTITIONED BY (p) WITH ({options})")


def tail(paimon):
    lines = paimon.run("tail", "t", "--consumer-id=copy", "--no-follow").splitlines()
    return [(row["rowkind"], row["id"], row["m"]["n"]) for row in map(json.loads, lines)]


@pytest.mark.parametrize("key, options", TABLES)
def test_a_copy_follows_overwrites_and_edits(paimon, key, options):
    create(paimon, key, options)
    copy = Counter()
    for statement in STATEMENTS:
        paimon.rows(statement)
        for kind, id, value in tail(paimon):
            if key:
                copy = Counter({row: 1 for row in copy if row[0] != id})
            copy[id, value] += 1 if kind[0] == "+" else 0 if key else -1
            copy = +copy if key else copy
        assert copy == Counter(paimon.rows("SELECT id, m['n'] FROM t")), statement


@pytest.mark.parametrize("key, options", TABLES[:2])
def test_an_edit_of_an_append_table_gives_only_its_rows(paimon, key, options):
    create(paimon, key, options)
    paimon.rows(STATEMENTS[0])
    tail(paimon)
    paimon.rows(";".join(STATEMENTS[1:3]))
    assert tail(paimon) == [("-D", 3, 3), ("+I", 3, 0), ("-D", 4, 4)]

    between = "SELECT rowkind, id FROM t$audit_log /*+ OPTIONS('incremental-between' = '1,3'{}) */"
    assert paimon.rows(between.format("")) == []
    changes = paimon.rows(between.format(", 'incremental-between-overwrites' = 'true'"))
    assert sorted(changes) == [("+I", 3), ("-D", 3), ("-D", 4)]


def test_a_sort_or_a_rescale_is_no_change(paimon):
    create(paimon, KEY, "'bucket' = '1'")
    paimon.rows(STATEMENTS[0])
    tail(paimon)
    paimon.rows("CALL sys.rescale(`table` => 'default.t', bucket_num => 3, `partition` => 'p=1')")
    assert (paimon.snapshots("t"), tail(paimon)) == (2, [])


def test_streaming_sql_follows_an_overwrite(paimon):
    create(paimon, "", "'bucket' = '-1'")
    paimon.rows(STATEMENTS[0] + "; CREATE TABLE ids (id INT PRIMARY KEY NOT ENFORCED)")
    streaming = "SET 'execution.runtime-mode' = 'streaming'; INSERT INTO ids SELECT id FROM t"
    job = paimon.start("sql", "-c", streaming)
    try:
        wait_for(lambda: paimon.rows("SELECT COUNT(*) FROM ids") == [(9,)])
        paimon.rows("INSERT OVERWRITE t SELECT id * 2, p, m FROM t WHERE id IN (1, 6)")
        wait_for(lambda: paimon.rows("SELECT id FROM ids ORDER BY id") == [(2,), (12,)])
    finally:
        job.kill()
